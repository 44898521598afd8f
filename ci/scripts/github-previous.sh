#!/usr/bin/env bash
# Downloads the bundles of the newest full release but $RELEASE_TAG into plugsmith-ci/previous.
set -eo pipefail

last=$(gh api "repos/$GH_REPO/releases?per_page=100" --jq '
  map(select((.draft or .prerelease or .tag_name == env.RELEASE_TAG | not) and any(.assets[]; .name | endswith(".tar.zst"))))
  | .[0].tag_name // ""')
if [[ -n $last ]]; then
  gh release download --pattern '*.tar.zst' --dir plugsmith-ci/previous -- "$last"
else
  echo "There is no earlier release to compare with."
fi
