#!/usr/bin/env bash
# Uploads plugsmith-ci/release as a generic package, and then makes the release $RELEASE_TAG that links to it.
set -eo pipefail

project=$CI_API_V4_URL/projects/$CI_PROJECT_ID
package=$project/packages/generic/release/$(jq -nr 'env.RELEASE_TAG | @uri')
cd plugsmith-ci/release
for file in *; do
  curl -fsS --retry 3 --globoff --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file "./$file" -o /dev/null --url "$package/"
done
jq -n --arg package "$package" '{tag_name: env.RELEASE_TAG, name: env.RELEASE_TAG,
    assets: {links: [$ARGS.positional[][2:] | {name: ., url: "\($package)/\(@uri)", link_type: "package"}]}}' --args ./* |
  curl -fsS --header "JOB-TOKEN: $CI_JOB_TOKEN" --header "Content-Type: application/json" \
    --data-binary @- -o /dev/null --url "$project/releases"
