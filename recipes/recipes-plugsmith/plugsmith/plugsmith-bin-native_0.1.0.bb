SUMMARY = "Builds, audits and bundles accelerator plugins (prebuilt)"
DESCRIPTION = "The static plugsmith program, for releases whose Rust is too old to compile it."
SECTION = "devel"

require plugsmith-license.inc

PROVIDES += "plugsmith-native"

# The address of plugsmith-<version>-<arch>-unknown-linux-static.tar.gz, and its checksum.
PLUGSMITH_BIN_URI ??= ""
PLUGSMITH_BIN_SHA256 ??= ""

SRC_URI = "${@'${PLUGSMITH_BIN_URI};subdir=${BP};striplevel=1' if d.getVar('PLUGSMITH_BIN_URI') else ''}"
SRC_URI[sha256sum] = "${PLUGSMITH_BIN_SHA256}"

inherit native

INHIBIT_SYSROOT_STRIP = "1"

python () {
    if not d.getVar("PLUGSMITH_BIN_URI") or not d.getVar("PLUGSMITH_BIN_SHA256"):
        raise bb.parse.SkipRecipe("set PLUGSMITH_BIN_URI and PLUGSMITH_BIN_SHA256 to an archive of the static program")
}

# BitBake checks the sum of a download, but not of a local file.
python plugsmith_check_archive() {
    archive = bb.fetch2.localpath(d.getVar("SRC_URI").split()[0], d)
    if bb.utils.sha256_file(archive) != d.getVar("PLUGSMITH_BIN_SHA256"):
        bb.fatal("%s does not have the checksum in PLUGSMITH_BIN_SHA256" % archive)
}
do_unpack[prefuncs] += "plugsmith_check_archive"

do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
    install -D -m 0755 ${S}/bin/plugsmith ${D}${bindir}/plugsmith
    version=$(${D}${bindir}/plugsmith --version) ||
        bbfatal "The archive's program does not run on ${BUILD_ARCH}"
    [ "$version" = "plugsmith ${PV}" ] ||
        bbfatal "The archive holds $version, and this layer needs plugsmith ${PV}"
}
