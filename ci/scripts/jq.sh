#!/usr/bin/env bash
# Installs jq into a Debian image that lacks it.
set -eo pipefail

command -v jq > /dev/null || { apt-get -qq update && apt-get -qq install --yes jq; }
