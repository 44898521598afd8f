#!/usr/bin/env bash
# Puts plugsmith $PLUGSMITH_VERSION into plugsmith-ci/bin.
set -eo pipefail

mkdir -p plugsmith-ci/bin
if [[ -n ${PLUGSMITH_RELEASES:-} ]]; then
  name=plugsmith-$PLUGSMITH_VERSION-$(uname -m)-unknown-linux-static
  from=${PLUGSMITH_RELEASES%/}/v$PLUGSMITH_VERSION
  curl -fsSL --retry 3 -o "plugsmith-ci/$name.tar.gz" --url "$from/$name.tar.gz"
  wanted=${PLUGSMITH_SHA256:-$(curl -fsSL --retry 3 --url "$from/SHA256SUMS" | grep -F "  $name.tar.gz")}
  found=$(sha256sum "plugsmith-ci/$name.tar.gz" | cut -c 1-64)
  if [[ ${wanted,,} != *"$found"* ]]; then
    echo "error: $name.tar.gz has the checksum $found, which is not the expected one" >&2
    exit 1
  fi
  tar -xzf "plugsmith-ci/$name.tar.gz" -C plugsmith-ci/bin --strip-components=2 "$name/bin/plugsmith"
elif [[ -n ${PLUGSMITH_GIT:-} ]]; then
  cargo install --locked --root plugsmith-ci --git="$PLUGSMITH_GIT" --tag="v$PLUGSMITH_VERSION" plugsmith
else
  echo "error: set the variable PLUGSMITH_RELEASES or PLUGSMITH_GIT, to say where plugsmith comes from" >&2
  exit 1
fi
