program:
  runs-on: %runner%
  container: %image%
  permissions:
    contents: read
  steps:
    %checkout%
    - name: Install plugsmith
      env:
        PLUGSMITH_RELEASES: ${{ vars.PLUGSMITH_RELEASES }}
        PLUGSMITH_SHA256: ${{ vars.PLUGSMITH_SHA256 }}
        PLUGSMITH_GIT: ${{ vars.PLUGSMITH_GIT }}
      run: |
        %install.sh%
    - name: Check that this file is current
      run: plugsmith-ci/bin/plugsmith ci github --check --manifest-path="$RELEASE_MANIFEST" --out="$RELEASE_PIPELINE"
    - uses: actions/upload-artifact@v7
      with:
        name: plugsmith
        path: plugsmith-ci/bin
        if-no-files-found: error
