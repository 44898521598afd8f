- uses: actions/download-artifact@v8
  with:
    name: plugsmith
    path: plugsmith-ci/bin
- name: Put plugsmith on PATH
  run: |
    chmod +x plugsmith-ci/bin/plugsmith
    echo "$PWD/plugsmith-ci/bin" >> "$GITHUB_PATH"
