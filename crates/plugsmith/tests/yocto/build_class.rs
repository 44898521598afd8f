//! `inherit plugsmith`.

use crate::{A76, Build, assert_has, assert_lacks};

const MANIFEST: &str = r#"
[package]
name = "acme"
version = "1.0"

[build]
launcher = "sccache"
sign-key = "{env.RELEASE_KEY}"

[target.aarch64-unknown-linux-gnu]
variants = ["armv8-a", "armv8.2-a+dotprod", "armv8.2-a+dotprod+i8mm"]

[plugin.acme]
sources = ["acme.c"]
targets = ["aarch64-unknown-linux-gnu"]

[plugin.acme-npu]
backend = "npu"
sources = ["npu.c"]

[plugin.acme-shader]
backend = "shader"
sources = ["acme.c"]

[backend.npu]
link = ["npu", "vendor/libblob.so"]
dlopen = [{ soname = "libfirmware.so.2", priority = "required" }, "libtrace.so.1", "libcuda.so.1"]

[backend.shader]
tools = ["zig"]
"#;

const SOURCE: &str = r#"
#include <arm_neon.h>
int32x4_t dot(int32x4_t sum, int8x16_t a) {
#if __ARM_FEATURE_MATMUL_INT8
    return vmmlaq_s32(sum, a, a);
#elif __ARM_FEATURE_DOTPROD
    return vdotq_s32(sum, a, a);
#else
    return vpadalq_s16(sum, vpaddlq_s8(a));
#endif
}
"#;

const RECIPE: &str = r#"
SRC_URI = "file://acme-1.0"
inherit plugsmith
PACKAGECONFIG[npu] = "--backend npu,,npu-runtime"
PACKAGECONFIG[shader] = "--backend shader"
"#;

fn project() -> Build {
    let build = Build::new();
    build.write("files/acme-1.0/plugsmith.toml", MANIFEST);
    build.write("files/acme-1.0/acme.c", SOURCE);
    build.write("acme_1.0.bb", RECIPE);
    build
}

fn libraries(build: &Build) -> String {
    let folder = Build::packaged("acme");
    build.sh(&format!("cd {folder}; echo $(find * -name '*.so*' | sort)"))
}

#[test]
fn it_builds_the_machines_floor_with_the_recipes_flags() {
    let build = project();
    build.configure("wrynose", "CFLAGS = '-Os -g3'\nLDFLAGS += '-Wl,-z,now'");
    let ran = build.bake("acme_1.0.bb", &["do_package_qa"]).exits(0);
    assert_lacks(&ran.stderr, "WARNING");
    assert_eq!(libraries(&build), "plugins/armv8-a/libacme.so\n");

    let installed = "work/acme/image/usr/lib/acme";
    let facts = build.sh(&format!(
        "readelf -d --debug-dump=info {installed}/plugins/armv8-a/libacme.so"
    ));
    let producer = facts.lines().find(|line| line.contains("DW_AT_producer"));
    let flags: Vec<_> = producer.unwrap().split(' ').collect();
    let last = |start| *flags.iter().rfind(|flag| flag.starts_with(start)).unwrap();
    assert_eq!(
        ["-O", "-g", "-mcpu", "-mbranch"].map(last),
        [
            "-Os",
            "-g3",
            "-mcpu=cortex-a53+crc",
            "-mbranch-protection=standard"
        ]
    );
    assert_has(&facts, "BIND_NOW");

    // Packaging strips the files, and leaves those that were installed as they were.
    let packaged = Build::packaged("acme");
    for bundle in [installed, &packaged] {
        build.plugsmith(["verify", bundle]).exits(0);
        let sum = build.sh(&format!("sha256sum < {bundle}/plugins/armv8-a/libacme.so"));
        assert_has(&build.read(&format!("{bundle}/sbom.cdx.json")), &sum[..64]);
    }
    let manifest = |bundle| build.read(&format!("{bundle}/manifest.json"));
    assert_ne!(manifest(installed), manifest(&packaged));
}

#[test]
fn higher_variants_pass_qa_and_load_only_where_they_run() {
    let build = project();
    build.configure("kirkstone", "PLUGSMITH_VARIANTS = 'armv8.2-a+dotprod'");
    build.bake("acme_1.0.bb", &["do_package_qa"]).exits(0);
    assert_eq!(build.selected("acme", "cortex-a53"), "armv8-a");
    assert_eq!(build.selected("acme", "max"), "armv8.2-a+dotprod");

    build.configure("scarthgap", &format!("{A76}PLUGSMITH_VARIANTS = 'all'"));
    build.bake("acme_1.0.bb", &["do_package_qa"]).exits(0);
    assert_eq!(
        libraries(&build),
        "plugins/armv8.2-a+dotprod+i8mm/libacme.so plugins/armv8.2-a+dotprod/libacme.so\n"
    );
    assert_eq!(build.selected("acme", "cortex-a76"), "armv8.2-a+dotprod");
    assert_eq!(build.selected("acme", "max"), "armv8.2-a+dotprod+i8mm");
}

#[test]
fn the_distributions_libraries_are_depended_on_and_the_projects_are_bundled() {
    let build = project();
    for name in ["libnpu.so.1", "libfirmware.so.2", "libtrace.so.1"] {
        let path = format!("sysroot/usr/lib/{name}");
        build.library(&path, "int npu(void) { return 1; }", "");
    }
    build.sh("ln -s libnpu.so.1 sysroot/usr/lib/libnpu.so");
    let blob = "int blob(void) { return 2; }";
    build.library("files/acme-1.0/vendor/libblob.so", blob, "");
    let source = "int npu(void), blob(void); int run(void) { return npu() + blob(); }";
    build.write("files/acme-1.0/npu.c", source);
    build.configure(
        "wrynose",
        "PACKAGECONFIG = 'npu'\nSHLIBS = 'libfirmware.so.2=firmware libtrace.so.1=trace'",
    );
    let ran = build
        .bake("acme_1.0.bb", &["${DEPENDS}", "do_package_qa"])
        .exits(0);
    assert_has(&ran.stdout, "npu-runtime");
    assert_has(&ran.stdout, "plugsmith-native");
    assert_eq!(
        libraries(&build),
        "lib/libblob.so plugins/armv8-a/libacme-npu.so plugins/armv8-a/libacme.so\n"
    );
    assert_has(&ran.stderr, "RDEPENDS:acme = [firmware]");
    assert_has(&ran.stderr, "RRECOMMENDS:acme = [trace]");
    assert_has(
        &ran.stderr,
        "PRIVATE_LIBS = [libacme-npu.so libacme.so libblob.so]",
    );
    build
        .plugsmith(["verify", &Build::packaged("acme")])
        .exits(0);
}

#[test]
fn a_missing_tool_is_named_and_not_downloaded() {
    let build = project();
    build.write(
        "files/acme-1.0/toolchains/tools.toml",
        "schema = 1\n[tool.zig]\nprogram = ['absent-zig']\npypi = ['ziglang']\n",
    );
    build.configure("wrynose", "PACKAGECONFIG = 'shader'");
    let ran = build.bake("acme_1.0.bb", &["do_compile"]).exits(1);
    assert_has(&ran.stderr, "the program `absent-zig`");
    assert_has(&ran.stderr, "without --offline");
    assert_has(&ran.stderr, "belongs in DEPENDS");
}

#[test]
fn code_above_the_tune_fails_the_compile() {
    let build = project();
    let forced = "#pragma GCC target(\"arch=armv8.2-a+dotprod\")\n";
    build.write("files/acme-1.0/acme.c", &format!("{forced}{SOURCE}"));
    let ran = build.bake("acme_1.0.bb", &["do_compile"]).exits(1);
    assert_has(&ran.stderr, "needs `dotprod`, which cortex-a53+crc lacks");
    assert_lacks(&ran.stderr, "belongs in DEPENDS");
}

#[test]
fn a_system_package_needs_a_sysroot() {
    let build = project();
    build.configure("wrynose", "CC = 'aarch64-linux-gnu-gcc'");
    let ran = build.bake("acme_1.0.bb", &["do_compile"]).exits(1);
    assert_has(&ran.stderr, "a system package needs the system's sysroot");
}
