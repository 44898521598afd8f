SUMMARY = "Chooses the variant of a plugin that the CPU can run"
DESCRIPTION = "plugsmith's selector, as a static C library with files for CMake and pkg-config."
SECTION = "libs"

require plugsmith-checkout.inc

SRC_URI += "file://crates/runtime/c;subdir=${BP}"

inherit cmake

OECMAKE_SOURCEPATH = "${S}/crates/runtime/c"

# The -dev package recommends this one, which a static library leaves empty.
ALLOW_EMPTY:${PN} = "1"

BBCLASSEXTEND = "native nativesdk"
