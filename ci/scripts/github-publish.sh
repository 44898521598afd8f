#!/usr/bin/env bash
# Publishes plugsmith-ci/release as $TAG. gh keeps it a draft until every file is there.
set -eo pipefail

options=(--verify-tag --generate-notes --title="$TAG")
[[ $TAG != *-* ]] || options+=(--prerelease)
gh release create "${options[@]}" -- "$TAG" plugsmith-ci/release/*
