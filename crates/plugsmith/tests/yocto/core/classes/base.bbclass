python () {
    import re

    hosts = d.getVar("COMPATIBLE_HOST")
    if hosts and not re.match(hosts, d.getVar("HOST_SYS")):
        raise bb.parse.SkipRecipe("incompatible with host " + d.getVar("HOST_SYS"))
    d.setVar("PACKAGECONFIG_CONFARGS", "")
    for option in (d.getVar("PACKAGECONFIG") or "").split():
        on, _, depends = (d.getVarFlag("PACKAGECONFIG", option) + ",,").split(",")[:3]
        d.appendVar("PACKAGECONFIG_CONFARGS", " " + on)
        d.appendVar("DEPENDS", " " + depends)
}

bbfatal() {
    echo "ERROR: $*"
    exit 1
}

bbfatal_log() {
    bbfatal "$@"
}

# Crates would need the network.
python do_unpack() {
    local = [url for url in d.getVar("SRC_URI").split() if not url.startswith("crate://")]
    if local:
        bb.fetch2.Fetch(local, d).unpack(d.getVar("UNPACKDIR"))
    for url in (d.getVar("LIC_FILES_CHKSUM") or "").split():
        _, _, path, _, _, stated = bb.fetch2.decodeurl(url)
        if bb.utils.md5_file(os.path.join(d.getVar("S"), path)) != stated["md5"]:
            bb.fatal("LIC_FILES_CHKSUM does not match for " + path)
}
do_unpack[cleandirs] = "${UNPACKDIR}"
addtask unpack

base_do_configure() {
    :
}
do_configure[dirs] = "${B}"
addtask configure after do_unpack

base_do_compile() {
    :
}
do_compile[dirs] = "${B}"
addtask compile after do_configure

base_do_install() {
    :
}
do_install[cleandirs] = "${D}"
do_install[dirs] = "${B}"
addtask install after do_compile

EXPORT_FUNCTIONS do_configure do_compile do_install

copy_and_strip() {
    cp -al ${D}/. ${PKGD}
    [ "${INHIBIT_PACKAGE_STRIP}" != 1 ] || return 0
    find ${PKGD} -type f -perm -u+x | while read -r file; do
        aarch64-linux-gnu-strip -o "$file.stripped" "$file" && mv "$file.stripped" "$file"
    done
}

python split_packages() {
    import glob

    for package in d.getVar("PACKAGES").split():
        folder = os.path.join(d.getVar("PKGDEST"), package)
        os.makedirs(folder)
        for pattern in (d.getVar("FILES:" + package) or "").split():
            for path in glob.glob(pattern.lstrip("/"), root_dir=d.getVar("PKGD")):
                os.makedirs(os.path.dirname(os.path.join(folder, path)), exist_ok=True)
                os.rename(os.path.join(d.getVar("PKGD"), path), os.path.join(folder, path))
    # OE's later functions still find the files in PKGD.
    for folder in glob.glob(d.expand("${PKGDEST}/*")):
        bb.process.run(["cp", "-al", folder + "/.", d.getVar("PKGD")])
    for folder, _, files in os.walk(d.getVar("PKGD")):
        for path in (os.path.relpath(os.path.join(folder, name), d.getVar("PKGD")) for name in files):
            if not glob.glob("*/" + glob.escape(path), root_dir=d.getVar("PKGDEST")):
                bb.fatal("installed but not shipped: " + path)
}

python emit_pkgdata() {
    for name in ("PRIVATE_LIBS", d.expand("RDEPENDS:${PN}"), d.expand("RRECOMMENDS:${PN}")):
        bb.note("%s = [%s]" % (name, " ".join((d.getVar(name) or "").split())))
}

python do_package() {
    for function in d.expand("copy_and_strip ${PACKAGESPLITFUNCS} ${PACKAGEFUNCS}").split():
        bb.build.exec_func(function, d)
}
do_package[cleandirs] = "${PKGD} ${PKGDEST}"
addtask package after do_install

python do_package_qa() {
    # Up to scarthgap a check is also given a dictionary for its messages.
    more = [] if d.getVar("SERIES") == "wrynose" else [{}]
    enabled = d.expand("${ERROR_QA} ${WARN_QA}").split()
    for package in d.getVar("PACKAGES").split():
        skipped = "%s %s" % (d.getVar("INSANE_SKIP"), d.getVar("INSANE_SKIP:" + package))
        for check, function in (d.getVarFlags("QAPKGTEST") or {}).items():
            if check in enabled and check not in skipped.split():
                globals()[function](package, d, *more)
}
addtask package_qa after do_package
