#!/usr/bin/env bash
# Publishes plugsmith-ci/release as $RELEASE_TAG. gh keeps it a draft until every file is there.
set -eo pipefail

options=(--verify-tag --generate-notes --title="$RELEASE_TAG")
[[ $RELEASE_TAG != *-* ]] || options+=(--prerelease)
gh release create "${options[@]}" -- "$RELEASE_TAG" plugsmith-ci/release/*
