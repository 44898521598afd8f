name: plugsmith check
description: Check that libraries, wheels and other artifacts run on a device, and upload the findings as SARIF.

inputs:
  paths:
    description: Files, folders, archives or patterns of them, one on each line.
    required: true
  cpu:
    description: A core, a level or a Yocto tune, such as cortex-a53. By default, what the files claim.
  cflags:
    description: The CPU as compiler flags state it.
  sysroot:
    description: The device's root file system, or an SDK's sysroot.
  glibc:
    description: Its version of glibc, such as 2.28.
  page-size:
    description: Its page size, 4k, 16k or 64k.
  gpu:
    description: Its GPUs, with commas between them.
  cuda:
    description: The CUDA version of its driver.
  provided:
    description: Libraries that the host application has loaded, with commas between them.
  device:
    description: A profile from plugsmith-doctor --capture.
  only:
    description: The rule families to run, with commas between them.
  waivers:
    description: A file of accepted findings.
  strict:
    description: Whether warnings and skipped checks fail too.
    default: "false"
  upload:
    description: "Whether to upload to code scanning, which needs the permission `security-events: write`."
    default: "true"
  category:
    description: What tells this check from the others in code scanning.
    default: plugsmith
  releases:
    description: The address of plugsmith's releases. Without it, a plugsmith on PATH is used, or else Cargo builds this action's own.
  sha256:
    description: The checksum of the static program's archive there.

outputs:
  sarif:
    description: The path of the SARIF file.
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Install plugsmith
      shell: bash
      env:
        PLUGSMITH_RELEASES: ${{ inputs.releases }}
        PLUGSMITH_SHA256: ${{ inputs.sha256 }}
      run: |
        source=$GITHUB_ACTION_PATH/../..
        cd "$RUNNER_TEMP"
        if [[ -n $PLUGSMITH_RELEASES ]]; then
          PLUGSMITH_VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$source/Cargo.toml") bash "$source/ci/scripts/install.sh"
        elif command -v plugsmith; then
          exit 0
        else
          cargo install --locked --root plugsmith-ci --path "$source/crates/plugsmith"
        fi
        echo "$PWD/plugsmith-ci/bin" >> "$GITHUB_PATH"
    - name: Check
      id: check
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CPU: ${{ inputs.cpu }}
        INPUT_CFLAGS: ${{ inputs.cflags }}
        INPUT_SYSROOT: ${{ inputs.sysroot }}
        INPUT_GLIBC: ${{ inputs.glibc }}
        INPUT_PAGE_SIZE: ${{ inputs.page-size }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_CUDA: ${{ inputs.cuda }}
        INPUT_PROVIDED: ${{ inputs.provided }}
        INPUT_DEVICE: ${{ inputs.device }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_WAIVERS: ${{ inputs.waivers }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: bash "$GITHUB_ACTION_PATH/check.sh"
    - if: inputs.upload == 'true' && steps.check.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.sarif }}
        category: ${{ inputs.category }}
    - name: Fail if the check did
      if: ${{ !cancelled() && steps.check.outputs.status != '' }}
      shell: bash
      env:
        STATUS: ${{ steps.check.outputs.status }}
      run: exit "$STATUS"
