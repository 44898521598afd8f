#!/usr/bin/env bash
# Builds the static program for this machine, and writes its archive into the folder $1.
set -eo pipefail

out=$(realpath -m "${1:?usage: ci/static/build.sh OUT}")
cd "$(dirname "$0")/../.."
target=$(uname -m)-unknown-linux-gnu
cargo_home=${CARGO_HOME:-$HOME/.cargo}

# With --target, the flags do not reach build scripts and macros, which cannot be static.
flags=(-Ctarget-feature=+crt-static -Cstrip=symbols "--remap-path-prefix=$cargo_home=cargo" "--remap-path-prefix=$PWD=.")
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
  cargo build --release --locked --package plugsmith --target "$target"
program=${CARGO_TARGET_DIR:-target}/$target/release/plugsmith
headers=$(readelf --program-headers --dynamic --wide "$program")
if grep -E 'INTERP|\(NEEDED\)' <<< "$headers"; then
  echo "error: $program is not static" >&2
  exit 1
fi

# The program holds other people's code, so the archive holds their notices.
notices=$(mktemp -d)
trap 'rm -rf "$notices"' EXIT
cargo tree --locked --package plugsmith --target "$target" --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
  grep -v '^plugsmith' | LC_ALL=C sort -u > "$notices/crates.txt"
while read -r name version _; do
  crate=$name-${version#v}
  sources=("$cargo_home"/registry/src/*/"$crate")
  (cd "${sources[0]}" && mkdir "$notices/$crate" &&
    find . -maxdepth 2 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
      -exec cp --parents -t "$notices/$crate" {} +)
done < "$notices/crates.txt"
find "$notices" -type d -empty -delete
install -D /usr/share/doc/libc6/copyright "$notices/glibc/copyright"
install -D /usr/share/common-licenses/LGPL-2.1 "$notices/glibc/LGPL-2.1"

ci/static/pack.sh "$program" "$out" "$notices"
