#!/usr/bin/env bash
# Runs `plugsmith check` with the inputs of action.yml, and leaves its status and SARIF as outputs.
set -eo pipefail

words=()
for option in cpu cflags sysroot glibc page-size gpu cuda provided device only waivers; do
  variable=INPUT_${option^^}
  variable=${variable//-/_}
  [[ -z ${!variable} ]] || words+=("--$option=${!variable}")
done
[[ $INPUT_STRICT != true ]] || words+=(--strict)

words+=(--)
shopt -s globstar
while IFS=$' \t\r' read -r pattern; do
  [[ -n $pattern ]] || continue
  # Expanded as a pattern and as nothing else. One that matches nothing stays, and is an error.
  IFS=
  # shellcheck disable=SC2206
  words+=($pattern)
  unset IFS
done <<< "$INPUT_PATHS"

# A name in a checked file must not pass for one of the runner's commands.
token=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-32)
echo "::stop-commands::$token"
status=0
plugsmith check "${words[@]}" 2>&1 || status=$?
echo "::$token::"

sarif=$(mktemp "$RUNNER_TEMP/plugsmith-XXXXXX.sarif")
plugsmith check --format sarif "${words[@]}" > "$sarif" 2> /dev/null || true
[[ -s $sarif ]] || sarif=
printf 'status=%s\nsarif=%s\n' "$status" "$sarif" >> "$GITHUB_OUTPUT"
