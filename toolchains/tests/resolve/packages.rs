//! Packages reach the compiler, CMake, pkg-config and Make, and know their licences.

use std::path::PathBuf;
use std::process::Command;

use plugsmith_cpu::Cpu;
use plugsmith_testkit::{run, scratch, write};
use plugsmith_toolchains::{
    Emulator, Needs, Origin, Setup, Target, Toolchain, install_on_system, lacking, not_installed,
    resolve,
};

use crate::{program, strings, target};

const OPENCL: &str = r#"
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main(void) { return clReleaseContext(0) == CL_INVALID_CONTEXT ? 0 : 1; }
"#;

fn with(triple: &str, packages: &[&str]) -> Toolchain {
    let needs = Needs {
        packages: strings(packages),
        ..Needs::default()
    };
    resolve(&target(triple), None, &needs, &Setup::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn origin(toolchain: &Toolchain, library: &str) -> Origin {
    let mut files = toolchain
        .library_dirs()
        .iter()
        .map(|folder| folder.join(library));
    Origin::of(&files.find(|file| file.exists()).unwrap()).unwrap()
}

#[test]
fn cmake_pkg_config_and_make_find_the_targets_library() {
    let (folder, toolchain) = (scratch(), with("aarch64-linux-gnu", &["opencl"]));
    let (root, cpu) = (folder.path(), Cpu::parse("armv8-a", None).unwrap());
    write(root, "a.c", OPENCL);
    write(
        root,
        "toolchain.cmake",
        toolchain.cmake_toolchain_file(&cpu),
    );
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nfind_package(OpenCL REQUIRED)\n\
        find_library(M m REQUIRED)\nadd_executable(a a.c)\ntarget_link_libraries(a OpenCL::OpenCL ${M})\n";
    write(root, "CMakeLists.txt", lists);
    write(
        root,
        "Makefile",
        "made: a.c\n\t$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs OpenCL)\n",
    );
    let job = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        run(command
            .args(&words[1..])
            .current_dir(root)
            .envs(toolchain.env()))
        .exits(0)
    };
    job(&[
        "cmake",
        "-GNinja",
        "-Bout",
        "-DCMAKE_TOOLCHAIN_FILE=toolchain.cmake",
    ]);
    job(&["cmake", "--build", "out"]);
    run(Command::new("make")
        .current_dir(root)
        .envs(toolchain.build_env(&cpu).unwrap()))
    .exits(0);

    let emulator = Emulator::for_toolchain(&toolchain, &strings(&["opencl"])).unwrap();
    for built in ["out/a", "made"] {
        run(emulator.command("cortex-a53").arg(root.join(built))).exits(0);
    }
    let loader = origin(&toolchain, "libOpenCL.so.1");
    assert_eq!(loader.package, "ocl-icd-libopencl1");
    assert!(loader.licenses[0].starts_with(toolchain.sysroot().unwrap()));
    let gomp = origin(&toolchain, "libgomp.so.1");
    assert!(
        gomp.licenses
            .iter()
            .any(|file| file.ends_with("common-licenses/GPL")),
        "{gomp:?}"
    );
}

#[test]
fn a_linked_library_brings_its_package() {
    let needs = Needs {
        libraries: strings(&["m", "ze_loader"]),
        ..Needs::default()
    };
    let toolchain = resolve(&target("x86_64-linux-gnu"), None, &needs, &Setup::default()).unwrap();
    let source = "#include <level_zero/ze_api.h>\nint main(void) { return zeInit(0); }\n";
    program(
        &toolchain,
        scratch().path(),
        "a.c",
        source,
        &["-lze_loader"],
    );
    let loader = origin(&toolchain, "libze_loader.so.1");
    assert!(
        loader.purl.starts_with("pkg:deb/debian/libze1@"),
        "{loader:?}"
    );
    assert!(
        std::fs::read_to_string(&loader.licenses[0])
            .unwrap()
            .contains("Intel")
    );
}

#[test]
fn a_wheel_serves_as_a_package() {
    let (folder, toolchain) = (scratch(), with("aarch64-linux-gnu", &["webgpu"]));
    let source = "#include <webgpu/wgpu.h>\nint main(void) { return !wgpuGetVersion(); }\n";
    program(&toolchain, folder.path(), "a.c", source, &["-lwgpu_native"]);
    let wheel = origin(&toolchain, "libwgpu_native.so");
    assert_eq!(wheel.purl, "pkg:pypi/wgpu@0.33.0");
    // The wheel's own licence is the Python binding's.
    let names: Vec<_> = wheel
        .licenses
        .iter()
        .flat_map(|it| it.file_name())
        .collect();
    assert_eq!(names, ["NOTICE.plugsmith", "LICENSE", "Apache-2.0"]);
}

#[test]
fn looking_for_needs_downloads_nothing() {
    let cache = scratch();
    let setup = Setup {
        cache: cache.path().into(),
        ..Setup::default()
    };
    let needs = Needs {
        packages: strings(&["vulkan", "webgpu"]),
        tools: strings(&["cmake", "no-such-tool"]),
        ..Needs::default()
    };
    let target = target("aarch64-linux-gnu");
    let absent = lacking(&target, None, &needs, &setup).unwrap();
    assert_eq!(absent, ["no-such-tool", "vulkan", "webgpu"]);
    assert!(!cache.path().join("v1/apt").exists() && !cache.path().join("v1/pypi").exists());
}

#[test]
fn what_an_earlier_build_fetched_is_still_lacking() {
    let toolchain = with("aarch64-linux-gnu", &["webgpu"]);
    assert!(toolchain.has_header("webgpu/wgpu.h") && !toolchain.has_header("no/such.h"));
    let needs = Needs {
        packages: strings(&["webgpu"]),
        ..Needs::default()
    };
    let absent = lacking(toolchain.target(), None, &needs, &Setup::default());
    assert_eq!(absent.unwrap(), ["webgpu"]);
}

#[test]
fn a_package_that_cannot_be_had_is_named() {
    let cache = scratch();
    let offline = Setup {
        cache: cache.path().into(),
        offline: true,
        ..Setup::default()
    };
    for (package, setup, expected) in [
        ("opencl", &offline, "without --offline"),
        ("--reinstall", &offline, "not the name of a package"),
        ("level-zero", &Setup::default(), "libze-dev"),
    ] {
        let needs = Needs {
            packages: strings(&[package]),
            ..Needs::default()
        };
        let error = resolve(&target("aarch64-linux-gnu"), None, &needs, setup)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(package) && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn a_cache_whose_path_is_syntax_is_refused() {
    let folder = scratch();
    for name in ["a:b", "a$b", "a,b", "it's", "a\nb"] {
        let setup = Setup {
            cache: folder.path().join(name),
            ..Setup::default()
        };
        let error = resolve(
            &target("riscv64-linux-gnu"),
            None,
            &Needs::default(),
            &setup,
        );
        assert!(
            error.unwrap_err().to_string().contains("PLUGSMITH_CACHE"),
            "{name}"
        );
        assert!(!setup.cache.exists());
    }
}

#[test]
fn a_native_build_has_pkg_config_modules_from_the_cache_and_from_this_machine() {
    // zlib1g-dev is installed for the tests, and libogg-dev is small.
    let toolchain = with(Target::host().name(), &["libogg-dev"]);
    let folder = |module| {
        let mut command = Command::new("pkg-config");
        let asked = run(command
            .envs(toolchain.env())
            .args(["--variable=includedir", module]));
        PathBuf::from(asked.exits(0).stdout.trim().replace("\\ ", " "))
    };
    assert!(folder("ogg").join("ogg/ogg.h").exists());
    assert!(folder("ogg").starts_with(toolchain.sysroot().unwrap_or("/".as_ref())));
    assert!(folder("zlib").join("zlib.h").exists());
}

#[test]
fn nothing_is_installed_on_the_system_without_consent() {
    let packages = strings(&["dpkg", "plugsmith-no-such-package"]);
    assert_eq!(not_installed(&packages), packages[1..]);
    let error = install_on_system(&packages[1..], &Setup::default())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("apt-get install plugsmith-no-such-package"),
        "{error}"
    );
    assert!(
        error.contains("--yes") || error.contains("as root"),
        "{error}"
    );
}
