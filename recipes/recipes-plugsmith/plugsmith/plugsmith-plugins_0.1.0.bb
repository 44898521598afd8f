SUMMARY = "plugsmith's reference plugins"
DESCRIPTION = "A few tensor operations behind one C ABI, on the CPU, OpenCL and Vulkan."
SECTION = "libs"

require plugsmith-checkout.inc

# plugins/include links to the header.
SRC_URI += "\
    file://crates/harness/c/plugsmith_plugin.h;subdir=${BP} \
    file://plugins;subdir=${BP} \
"

inherit plugsmith

PLUGSMITH_MANIFEST = "${S}/plugins/plugsmith.toml"

# meta-oe has the loader, and has renamed it.
PLUGSMITH_OPENCL_LOADER ??= "${@bb.utils.contains_any('LAYERSERIES_CORENAMES', 'kirkstone scarthgap', 'virtual/opencl-icd', 'virtual/libopencl1', d)}"

PACKAGECONFIG ??= "cpu ${@bb.utils.filter('DISTRO_FEATURES', 'opencl vulkan', d)}"
PACKAGECONFIG[cpu] = "--backend cpu"
PACKAGECONFIG[opencl] = "--backend opencl,,opencl-headers ${PLUGSMITH_OPENCL_LOADER}"
PACKAGECONFIG[vulkan] = "--backend vulkan,,cmake-native glslang-native ninja-native vulkan-headers vulkan-loader"

do_install:append() {
    install -D -m 0644 ${S}/plugins/include/plugsmith_plugin.h ${D}${includedir}/plugsmith_plugin.h
}
