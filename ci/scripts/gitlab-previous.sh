#!/usr/bin/env bash
# Downloads the bundles of the newest full release but $RELEASE_TAG into plugsmith-ci/previous.
set -eo pipefail

project=$CI_API_V4_URL/projects/$CI_PROJECT_ID
files=$(curl -fsS --retry 3 --header "JOB-TOKEN: $CI_JOB_TOKEN" --url "$project/releases?per_page=100" | jq -r '
  map(select(.tag_name | . != env.RELEASE_TAG and (contains("-") | not))
    | [(.tag_name | @uri) + "/" + (.assets.links[].name | select(endswith(".tar.zst")) | @uri)] | select(length > 0))
  | .[0] // [] | .[]')
[[ -n $files ]] || echo "There is no earlier release to compare with."
for file in $files; do
  # With --user and not --header, the token does not follow a redirect to another host.
  curl -fsSL --retry 3 --user "gitlab-ci-token:$CI_JOB_TOKEN" --create-dirs \
    -o "plugsmith-ci/previous/${file##*/}" --url "$project/packages/generic/release/$file"
done
