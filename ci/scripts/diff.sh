#!/usr/bin/env bash
# Fails if a bundle needs more than the last one of its target did, or a target is gone.
set -eo pipefail

shopt -s nullglob
rose=false
for old in plugsmith-ci/previous/*.tar.zst; do
  [[ $old != *-debug.tar.zst ]] || continue
  new=()
  for target in $RELEASE_TARGETS; do
    [[ $old != *-"$target".tar.zst ]] || new=(plugsmith-ci/dist/*-"$target".tar.zst)
  done
  echo "Since ${old##*/}:"
  status=0
  if ((${#new[@]})); then
    plugsmith diff "$old" "${new[0]}" || status=$?
  else
    echo "its target is gone"
    status=1
  fi
  ((status < 2)) || exit "$status"
  ((status == 0)) || rose=true
done
if [[ $rose == true && $RELEASE_MAY_RAISE_FLOOR != true ]]; then
  echo "error: some device ran the last release and cannot run this one" >&2
  echo "  help: if that is meant, set may-raise-floor in [ci] to this version, and run plugsmith ci" >&2
  exit 1
fi
