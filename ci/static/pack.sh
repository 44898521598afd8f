#!/usr/bin/env bash
# Packs the program $1, with the notices in the folder $3, into an archive in the folder $2.
set -eo pipefail

program=$(realpath "${1:?usage: ci/static/pack.sh PROGRAM OUT [NOTICES]}")
version=$("$program" --version)
name=plugsmith-${version##* }-$(uname -m)-unknown-linux-static
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name

install -D "$program" "$root/bin/plugsmith"
cp "$(dirname "$0")"/../../LICENSE-{APACHE,MIT} "$root"
mkdir -p "$root"/share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$program" man > "$root/share/man/man1/plugsmith.1"
"$program" completions bash > "$root/share/bash-completion/completions/plugsmith"
"$program" completions zsh > "$root/share/zsh/site-functions/_plugsmith"
"$program" completions fish > "$root/share/fish/vendor_completions.d/plugsmith.fish"
if [[ -n ${3:-} ]]; then
  mkdir -p "$root/share/doc/plugsmith"
  cp -r "$3" "$root/share/doc/plugsmith/third-party"
  find "$root/share/doc" -type f -exec chmod -x {} +
fi

mkdir -p "${2:?the folder for the archive is missing}"
# The same files give the same bytes, whoever packs them and when.
tar -C "$stage" -c --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX \
  --mtime="@${SOURCE_DATE_EPOCH:-315532800}" "$name" | gzip -n > "$stage/archive"
mv "$stage/archive" "$2/$name.tar.gz"
echo "$2/$name.tar.gz"
