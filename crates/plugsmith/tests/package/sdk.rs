//! Hosts in C, Rust and Python, each built with nothing but a bundle or a package.

use crate::{Sandbox, has};

const C: &str = r#"#include <acme/acme.h>
#include <dlfcn.h>
#include <plugsmith_select.h>
#include <stdio.h>
int main(void) {
    plugsmith_choice *choice = plugsmith_load(plugsmith_bundle_open(BUNDLE, 0, 0), "acme", 0);
    return printf("%d\n", ((acme_level)dlsym(choice->library, "level"))()) < 0;
}
"#;

const CMAKE: &str = r#"cmake_minimum_required(VERSION 3.19)
project(host C)
foreach(other 1.3 2 0.9 1.0...<1.2)
  find_package(acme-gpu ${other} QUIET)
  if(acme-gpu_FOUND)
    message(FATAL_ERROR "it passes for ${other}")
  endif()
endforeach()
find_package(acme-gpu 1.1 REQUIRED)
add_executable(host host.c)
target_link_libraries(host acme-gpu::acme-gpu)
target_compile_definitions(host PRIVATE "BUNDLE=\"${acme-gpu_BUNDLE_DIR}\"")
"#;

const BUILD_SCRIPT: &str = r#"fn main() {
    let asked = std::process::Command::new("pkg-config").args(["--variable=bundledir", "acme-gpu"]).output();
    let bundle = String::from_utf8(asked.unwrap().stdout).unwrap().trim().replace('\\', "");
    println!("cargo::rustc-link-search={bundle}/lib/plugsmith");
    println!("cargo::rustc-link-lib=plugsmith_select");
    println!("cargo::rustc-env=BUNDLE={bundle}");
}"#;

const RUST: &str = r#"use std::ffi::{CString, c_char, c_void};
use std::ptr::null;
#[repr(C)]
struct Choice { variant: *const c_char, path: *const c_char, library: *const c_void }
unsafe extern "C" {
    fn plugsmith_bundle_open(folder: *const c_char, error: *const c_char, size: usize) -> *const c_void;
    fn plugsmith_load(bundle: *const c_void, plugin: *const c_char, options: *const c_void) -> *const Choice;
    fn dlsym(library: *const c_void, name: *const c_char) -> Option<extern "C" fn() -> i32>;
}
fn main() {
    let folder = CString::new(env!("BUNDLE")).unwrap();
    let level = unsafe {
        let bundle = plugsmith_bundle_open(folder.as_ptr(), null(), 0);
        dlsym((*plugsmith_load(bundle, c"acme".as_ptr(), null())).library, c"level".as_ptr())
    };
    println!("{}", level.unwrap()());
}"#;

#[test]
fn each_host_loads_the_variant_of_its_cpu() {
    let project = Sandbox::project();
    project.describe("headers = [{ from = \"api/*.h\", to = \"acme\" }]");
    project.write("api/acme.h", "typedef int (*acme_level)(void);\n");
    project.ok(
        "plugsmith build; plugsmith package $X86 --as wheel,deb --out dist; plugsmith verify $X86",
    );

    let sandbox = Sandbox::empty();
    sandbox.ok(&format!("cp -R '{}/dist' .", project.0.path().display()));
    drop(project);
    sandbox.ok("tar xf $X86; mv acme-gpu-* 'moved here'; tar xf $ARM; mv acme-gpu-* arm; dpkg-deb -x dist/acme-gpu_*.deb root");
    for (name, text) in [
        ("host.c", C),
        ("CMakeLists.txt", CMAKE),
        (
            "rust/Cargo.toml",
            "[package]\nname = \"host\"\nedition = \"2024\"\n[workspace]\n",
        ),
        ("rust/build.rs", BUILD_SCRIPT),
        ("rust/src/main.rs", RUST),
        (
            "host.py",
            "import acme_gpu\nprint(acme_gpu.load('acme').level())\n",
        ),
    ] {
        sandbox.write(name, text);
    }
    sandbox.ok(r#"cmake -B moved -DCMAKE_PREFIX_PATH="$PWD/moved here"; cmake --build moved
        cmake -B installed -DCMAKE_PREFIX_PATH="$PWD/root/usr"; cmake --build installed
        compile() (
            export PKG_CONFIG_PATH=$2
            $1 host.c "-DBUNDLE=\"$(pkg-config --variable=bundledir acme-gpu)\"" $(pkg-config --cflags --libs 'acme-gpu >= 1.2') -o $3
        )
        compile gcc root/usr/share/pkgconfig plain; compile aarch64-linux-gnu-gcc arm/lib/pkgconfig cross
        PKG_CONFIG_PATH="$PWD/moved here/lib/pkgconfig" cargo build --offline --manifest-path rust/Cargo.toml --target-dir rust/target
        python3 -m pip install -q --no-index --target site dist/*.whl"#);
    let python = "\"$(python3 -c 'import sys; print(sys.executable)')\" host.py";
    for host in [
        "moved/host",
        "installed/host",
        "plain",
        "rust/target/debug/host",
        python,
    ] {
        let levels = format!(
            "for cpu in Nehalem Haswell; do PYTHONPATH=site qemu-x86_64 -cpu $cpu {host}; done"
        );
        assert_eq!(sandbox.ok(&levels), "1\n2\n", "{host}");
    }
    let levels = "for cpu in cortex-a53 cortex-a76; do qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu $cpu cross; done";
    assert_eq!(sandbox.ok(levels), "1\n2\n");
    // A host must start without the bundle, so the selector is part of it.
    assert!(
        !sandbox
            .ok("readelf -d plain moved/host")
            .contains("plugsmith_select")
    );
    has(
        &sandbox.ok("cat arm/sbom.cdx.json"),
        &["lib/plugsmith/libplugsmith_select.a"],
    );
}

#[test]
fn the_shared_selector_loads_on_32_bit_arm_and_riscv() {
    let sandbox = Sandbox::project();
    sandbox.write(
        "host.c",
        &C.replace("#include <acme/acme.h>", "typedef int (*acme_level)(void);"),
    );
    sandbox.write(
        "plugsmith.toml",
        r#"package = { name = "acme", version = "1", headers = [], formats = ["wheel"] }
plugin.acme.sources = ["acme.c"]
target.armv7-unknown-linux-gnueabihf.variants = ["armv7-a", "armv7-a+neon"]
target.riscv64gc-unknown-linux-gnu.variants = ["rv64gc"]"#,
    );
    sandbox.ok("plugsmith build");
    for (gnu, tag, best) in [
        ("arm-linux-gnueabihf", "2_17_armv7l", "2\n"),
        ("riscv64-linux-gnu", "2_31_riscv64", "1\n"),
    ] {
        let level = sandbox.ok(&format!(
            r#"gnu={gnu}; unzip -q dist/*manylinux_{tag}.whl -d $gnu
            $gnu-gcc host.c -I$gnu/acme/bundle/include "-DBUNDLE=\"$gnu/acme/bundle\"" $gnu/acme/libplugsmith_select.so -o host
            qemu-${{gnu%%-*}} -L /usr/$gnu -E LD_LIBRARY_PATH=$gnu/acme -E LD_BIND_NOW=1 host"#
        ));
        assert_eq!(level, best, "{gnu}");
    }
}
