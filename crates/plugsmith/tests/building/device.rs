//! CUDA and HIP as languages.

use plugsmith_testkit::run;
use plugsmith_toolchains::{Setup, host_tool};

use crate::project::*;

/// Its answer tells the variant, the manifest's macro and the header's. A kernel without a name
/// outside its file is given one after the file's path.
const SOURCE: &str = r#"#include "tile.h"
namespace { __global__ void add(float *a) { a[threadIdx.x] += TILE; } }
extern "C" const char *launch(float *a) { add<<<1, 32>>>(a); return __FILE__; }
static_assert(__cplusplus == 202002L, "the manifest's dialect");
extern "C" int answer() {
#if defined __ARM_FEATURE_DOTPROD || defined __AVX2__
    return 100 + BASE + TILE;
#else
    return BASE + TILE;
#endif
}
"#;

const SETTINGS: &str = "defines = { BASE = 20 }\ninclude = ['inc']";
const JETSON: &str = "[target.aarch64-unknown-linux-gnu]\nvariants = ['armv8.2-a+dotprod']";

/// The plugin serves its GPUs, has the variant's host code, and follows its header.
fn compiles(project: &Project, target: &str, variant: &str, serves: &[&str]) {
    let plugin = format!("{variant}/libacme.so");
    project.write("inc/tile.h", "#define TILE 1\n");
    project.build();
    assert_eq!(project.answer(target, &plugin), 121);
    let manifest = std::fs::read_to_string(project.unpack(target).join("manifest.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap();
    assert_says(&manifest["plugins"][0]["serves"].to_string(), serves);
    assert_eq!(compiled(&project.build()), [""; 0]);

    project.write_as_old("inc/tile.h", "#define TILE 2\n");
    project.build();
    assert_eq!(project.answer(target, &plugin), 122);
    project.assert_same_as_clean(target);
}

#[test]
fn cuda_sources_are_cross_compiled_for_a_jetson() {
    let plugin = "[plugin.acme]\nsources = ['*.cu']\ngpus = ['sm_87']\ncxxflags = ['-std=c++20']";
    let project = Project::new(&[plugin, SETTINGS, JETSON], &[("k.cu", SOURCE)]);
    compiles(&project, ARM, "armv8.2-a+dotprod", &["sm_87"]);

    // The build host's toolkit has no run-time library for the target.
    let nvcc = host_tool("nvcc", &Setup::default()).unwrap();
    let home = nvcc.ancestors().nth(2).unwrap();
    project.edit("plugsmith.toml", "BASE = 20", "BASE = 30");
    run(project.command(&["build"]).env("CUDA_HOME", home)).exits(0);
    assert_eq!(project.answer(ARM, "armv8.2-a+dotprod/libacme.so"), 132);
}

#[test]
fn cuda_in_a_cmake_tree_is_compiled_alike() {
    let plugin =
        "[plugin.acme]\ncmake = '.'\ntools = ['nvcc']\npackages = ['cuda']\ngpus = ['sm_87']";
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(acme CXX CUDA)\n\
        set(CMAKE_CUDA_FLAGS -std=c++20)\nadd_library(acme MODULE k.cu)\n";
    let files = [("k.cu", SOURCE), ("CMakeLists.txt", lists)];
    let project = Project::new(&[plugin, SETTINGS, JETSON], &files);
    compiles(&project, ARM, "armv8.2-a+dotprod", &["sm_87"]);
}

#[test]
fn hip_sources_are_compiled_for_each_gpu() {
    let manifest = [
        "[plugin.acme]\nsources = ['*.hip']\ngpus = ['gfx90a', 'gfx1030']\ncxxflags = ['-std=c++20']",
        SETTINGS,
        "[target.x86_64-unknown-linux-gnu]\nvariants = ['x86-64-v3']",
        "[[policy]]\nsoname = 'libamdhip64.so.5'\naction = 'expect'\nreason = 'it comes with ROCm'",
    ];
    let source = format!("#include <hip/hip_runtime.h>\n{SOURCE}");
    let project = Project::new(&manifest, &[("k.hip", &source)]);
    compiles(&project, X86, "x86-64-v3", &["gfx90a", "gfx1030"]);
}

#[test]
fn device_code_needs_a_gpu_of_its_maker() {
    for (source, gpu, example) in [("k.cu", "gfx90a", "sm_87"), ("k.hip", "sm_87", "gfx90a")] {
        let plugin = format!("[plugin.acme]\nsources = ['{source}']\ngpus = ['{gpu}']");
        let project = Project::new(&[&plugin, X86_FLOOR], &[(source, "")]);
        assert_says(
            &project.plugsmith(&["plan"]).exits(2).stderr,
            &["names no GPU", example],
        );
    }
}
