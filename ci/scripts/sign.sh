#!/usr/bin/env bash
# Gathers the files of release $RELEASE_TAG in plugsmith-ci/release.
set -eo pipefail

(
  options=(--tag="$RELEASE_TAG" --out plugsmith-ci/release)
  if [[ $RELEASE_SIGN == true ]]; then
    if [[ -z ${PLUGSMITH_SECRET_KEY:-} ]]; then
      echo "error: set the secret PLUGSMITH_SECRET_KEY, or sign = false in [ci]" >&2
      exit 1
    fi
    key=$(mktemp)
    trap 'rm -f "$key"' EXIT
    printenv PLUGSMITH_SECRET_KEY > "$key"
    options+=(--sign-key "$key")
  fi
  plugsmith release plugsmith-ci/dist "${options[@]}"
)
