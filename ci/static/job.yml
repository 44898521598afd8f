program:
  strategy:
    matrix:
      include:
        - { arch: x86_64, runner: ubuntu-latest }
        - { arch: aarch64, runner: ubuntu-24.04-arm }
  runs-on: ${{ matrix.runner }}
  container: %image%
  permissions:
    contents: read
  steps:
    %checkout%
    - name: Build the static program
      run: ci/static/build.sh plugsmith-ci/static
    - name: Install it from its archive
      run: |
        mkdir -p plugsmith-ci/bin
        tar -xzf plugsmith-ci/static/*.tar.gz -C plugsmith-ci/bin --strip-components=2 --wildcards '*/bin/plugsmith'
    - uses: actions/upload-artifact@v7
      with:
        name: dist-static-${{ matrix.arch }}
        path: plugsmith-ci/static
        if-no-files-found: error
    - if: matrix.arch == 'x86_64'
      uses: actions/upload-artifact@v7
      with:
        name: plugsmith
        path: plugsmith-ci/bin
        if-no-files-found: error
