# Builds a plugsmith project with the recipe's compiler, flags and sysroot, and packages its bundle.
#
#     inherit plugsmith
#     PACKAGECONFIG[vulkan] = "--backend vulkan,,vulkan-loader glslang-native"
#
# SPDX-License-Identifier: MIT OR Apache-2.0

PLUGSMITH_MANIFEST ??= "${S}/plugsmith.toml"
# The machine's CPU, which is the floor.
PLUGSMITH_TUNE ??= "${TUNE_CCARGS}"
# The manifest's variants to build above the floor, or "all".
PLUGSMITH_VARIANTS ??= ""
PLUGSMITH_INSTALL_DIR ??= "${libdir}/${BPN}"
EXTRA_OEPLUGSMITH ??= ""

COMPATIBLE_HOST ?= "(aarch64|arm|riscv64|x86_64)-.*linux(-(gnueabi|musl|musleabi))?$"

# patchelf gives a prebuilt library its run path.
DEPENDS:append = " patchelf-native plugsmith-native"

B = "${WORKDIR}/build"
PLUGSMITH_B = "${B}/plugsmith-build"

def plugsmith_variant_option(d):
    names = d.getVar("PLUGSMITH_VARIANTS").split()
    return "" if "all" in names else "--variant " + ",".join(["floor"] + names)

plugsmith_do_configure() {
    :
}
do_configure[cleandirs] += "${PLUGSMITH_B}"

PLUGSMITH_JOBS = "${@oe.utils.parallel_make_argument(d, '--jobs %d')}"
PLUGSMITH_JOBS[vardepvalue] = ""

# The cache starts empty, so nothing that the user's own holds can stand in for a missing DEPENDS.
plugsmith_do_compile() {
    status=0
    PLUGSMITH_CACHE="${PLUGSMITH_B}/cache" plugsmith build \
        --manifest-path "${PLUGSMITH_MANIFEST}" \
        --target ${HOST_SYS} --toolchain env --offline --launcher "" \
        --floor-cflags="${PLUGSMITH_TUNE}" ${@plugsmith_variant_option(d)} \
        --no-default-backends ${PACKAGECONFIG_CONFARGS} \
        --build-dir "${PLUGSMITH_B}/work" --install "${PLUGSMITH_B}/bundle" --system-package \
        ${PLUGSMITH_JOBS} ${EXTRA_OEPLUGSMITH} || status=$?
    case $status in
    0) ;;
    2) bbfatal_log "plugsmith could not build. It downloads nothing here, so a tool or package that it lacks belongs in DEPENDS." ;;
    *) bbfatal_log "plugsmith build failed" ;;
    esac
}

plugsmith_do_install() {
    install -d "${D}${PLUGSMITH_INSTALL_DIR}"
    cp -R "${PLUGSMITH_B}/bundle/." "${D}${PLUGSMITH_INSTALL_DIR}"
}

EXPORT_FUNCTIONS do_configure do_compile do_install

FILES:${PN} += "${PLUGSMITH_INSTALL_DIR}"

def plugsmith_packaged_bundle(d):
    return d.getVar("PKGD") + d.getVar("PLUGSMITH_INSTALL_DIR")

def plugsmith_packaged_manifest(d):
    import json

    with open(os.path.join(plugsmith_packaged_bundle(d), "manifest.json"), encoding="utf-8") as file:
        return json.load(file)

# Stripping has changed the binaries, and `plugsmith verify` is to pass on the device's files.
python plugsmith_rehash() {
    import json

    bundle = plugsmith_packaged_bundle(d)
    manifest = plugsmith_packaged_manifest(d)

    def replace(name, document):
        # The file is a hard link to the one in ${D}.
        path = os.path.join(bundle, name)
        os.remove(path)
        with open(path, "w", encoding="utf-8") as file:
            json.dump(document, file, indent=2)
            file.write("\n")
        os.chmod(path, 0o644)

    def sha256(name):
        return bb.utils.sha256_file(os.path.join(bundle, name))

    # A recipe may have removed a file, such as the doctor.
    files = [entry for entry in manifest["files"] if os.path.exists(os.path.join(bundle, entry["path"]))]
    paths = {entry["path"] for entry in files}
    if "sbom.cdx.json" in paths:
        with open(os.path.join(bundle, "sbom.cdx.json"), encoding="utf-8") as file:
            sbom = json.load(file)
        for component in sbom["components"]:
            if component["bom-ref"] in paths:
                component["hashes"] = [{"alg": "SHA-256", "content": sha256(component["bom-ref"])}]
        replace("sbom.cdx.json", sbom)
    for entry in files:
        entry["sha256"] = sha256(entry["path"])
        entry["size"] = os.path.getsize(os.path.join(bundle, entry["path"]))
    replace("manifest.json", dict(manifest, files=files))
}
PACKAGESPLITFUNCS:prepend = "plugsmith_rehash "

# No other recipe may take the bundle's libraries for the system's.
python plugsmith_private_libs() {
    manifest = plugsmith_packaged_manifest(d)
    sonames = {os.path.basename(entry["path"]) for entry in manifest["plugins"] + manifest["libraries"]}
    d.appendVar("PRIVATE_LIBS", " " + " ".join(sorted(sonames)))
}

# OE finds the packages of the libraries that are linked, but not of those that are opened.
python plugsmith_dlopen_depends() {
    manifest = plugsmith_packaged_manifest(d)
    providers = oe.package.read_shlib_providers(d)
    package = d.getVar("PN")
    opened = {
        (need["soname"], need.get("optional", False))
        for plugin in manifest["plugins"]
        for need in plugin.get("dlopen", [])
        if "path" not in need
    }
    for soname, optional in sorted(opened):
        places = providers.get(soname)
        if not places:
            bb.note("Nothing in DEPENDS provides %s, which the plugins open" % soname)
            continue
        provider, _ = places.get(d.getVar("libdir")) or min(places.values())
        variable = "RRECOMMENDS" if optional else "RDEPENDS"
        d.appendVar("%s:%s" % (variable, package), " " + provider)
}

# Before OE's own functions, which read what these set.
PACKAGEFUNCS:prepend = "plugsmith_private_libs plugsmith_dlopen_depends "
