//! `[library.NAME]`, and sonames.

use crate::project::*;

const PLUGIN: &str = "[plugin.acme]\nsources = [\"acme.c\"]\nlink = [\"fft\"]";
const ACME: &str = "#include <fft.h>\nint answer(void) { return fft() + BONUS; }\n";
const HEADER: &str = "#define BONUS 100\nint fft(void);\n";

/// 1 for the floor, and 2 above it.
const FFT: &str = "int fft(void) {\n#if defined __ARM_FEATURE_DOTPROD || defined __AVX2__\n\
    return 2;\n#else\nreturn 1;\n#endif\n}\n";

const LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(fft C)\nadd_library(fft fft.c)\n\
    set_target_properties(fft PROPERTIES VERSION 3.1.4 SOVERSION 3)\n\
    install(TARGETS fft EXPORT fft INCLUDES DESTINATION include)\n\
    install(EXPORT fft FILE fft-config.cmake DESTINATION lib/cmake/fft)\n\
    install(FILES fft.h DESTINATION include)\n";

const MESON: &str = "project('fft', 'c')\n\
    fft = library('fft', 'fft.c', version: '3.1.4', install: true)\ninstall_headers('fft.h')\n";

fn project(manifest: &[&str]) -> Project {
    let files = [
        ("acme.c", ACME),
        ("fft/fft.c", FFT),
        ("fft/fft.h", HEADER),
        ("fft/CMakeLists.txt", LISTS),
        ("fft/meson.build", MESON),
    ];
    Project::new(manifest, &files)
}

/// Each variant gets its own, under its soname, and neither a source nor a header can go stale.
fn serves_each_variant(recipe: &str) {
    let project = project(&["[library.fft]", recipe, PLUGIN, ARM_BOTH]);
    project.build();
    let expected = ["armv8-a", "armv8.2-a+dotprod"]
        .map(|it| ["libacme.so", "libfft.so.3"].map(|name| format!("plugins/{it}/{name}")));
    assert_eq!(project.binaries(ARM), expected.concat());
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 101);
    assert_eq!(project.answer(ARM, "armv8.2-a+dotprod/libacme.so"), 102);
    let manifest = std::fs::read(project.unpack(ARM).join("manifest.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    assert!(
        manifest["plugins"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["name"] == "acme")
    );

    let again = project.build();
    assert!(
        compiled(&again).is_empty() && !again.stderr.contains("Auditing"),
        "{again:#?}"
    );

    project.write_as_old("fft/fft.h", &HEADER.replace("100", "200"));
    project.write_as_old("fft/fft.c", &FFT.replace("return 1", "return 7"));
    project.build();
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 207);
    project.assert_same_as_clean(ARM);
}

#[test]
fn from_sources() {
    serves_each_variant(
        "sources = ['fft/*.c']\ninclude = ['fft']\nldflags = ['-Wl,-soname,libfft.so.3']",
    );
}

#[test]
fn from_cmake() {
    serves_each_variant("cmake = 'fft'");
}

#[test]
fn from_meson() {
    serves_each_variant("meson = 'fft'");
}

#[test]
fn from_a_command() {
    serves_each_variant(
        "command = ['{cc}', '-shared', '-Wl,-soname,libfft.so.3', 'fft/fft.c', '-o', '{out}/libfft.so']\n\
         inputs = ['fft/fft.c']\nheaders = ['fft/*.h']",
    );
}

#[test]
fn every_recipe_makes_a_static_one() {
    let project = project(&[PLUGIN, X86_FLOOR, "[library.fft]\nstatic = true\n#"]);
    let manifest = project.read("plugsmith.toml");
    project.write(
        "rust/Cargo.toml",
        "[package]\nname = 'fft'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n\
         crate-type = ['staticlib']\n[profile.release]\npanic = 'abort'\n[workspace]\n",
    );
    project.write(
        "rust/lib.rs",
        "#![no_std]\n#[no_mangle] extern \"C\" fn fft() -> i32 { 1 }\n\
         #[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }\n",
    );
    for recipe in [
        "sources = ['fft/*.c']\ninclude = ['fft']",
        "cmake = 'fft'",
        "meson = 'fft'",
        "cargo = 'rust'\nheaders = ['fft/fft.h']",
        "command = ['sh', '-c', 'cd \"$0\"; $CC -c \"$1\"/*.c; $AR rcs libfft.a fft.o; \
         mkdir -p include; cp \"$1\"/*.h include', '{out}', '{root}/fft']",
    ] {
        project.write("plugsmith.toml", &format!("{manifest}\n{recipe}"));
        project.build();
        assert_eq!(
            project.binaries(X86),
            ["plugins/x86-64/libacme.so"],
            "{recipe}"
        );
        assert_eq!(project.answer(X86, "x86-64/libacme.so"), 101, "{recipe}");
    }
}

#[test]
fn libraries_are_built_in_order_and_static_ones_pass_on_what_they_link() {
    let libraries = "[library.fft]\nstatic = true\nsources = ['top.c']\ninclude = ['fft']\nlink = ['middle']\n\
        [library.middle]\nstatic = true\nsources = ['middle.cc']\nlink = ['base']\nlibraries = ['opened']\n\
        [library.base]\nfloor = true\nsources = ['fft/fft.c']\ndefines = { fft = 'base' }\n\
        [library.opened]\nsources = ['dot.c']\ncflags = ['-O3']";
    let project = project(&[libraries, PLUGIN, X86_BOTH]);
    project.write(
        "top.c",
        "int middle(void);\nint fft(void) { return middle(); }\n",
    );
    project.write("dot.c", DOT);
    project.write(
        "middle.cc",
        "#include <string>\nextern \"C\" int base();\n\
         extern \"C\" int middle() { return std::stoi(std::to_string(base()) + \"0\"); }\n",
    );
    let plan = json(&project.plugsmith(&["plan", "--format", "json"]).exits(0));
    let names = plan["libraries"].as_array().unwrap().iter();
    let names: Vec<_> = names.map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["base", "opened", "middle", "fft", "opened", "middle", "fft"]
    );

    project.build();
    let binaries = project.binaries(X86);
    let has = |path: &str| binaries.iter().any(|it| it == path);
    assert!(
        has("lib/libbase.so") && has("plugins/x86-64-v3/libopened.so"),
        "{binaries:?}"
    );
    assert!(!has("plugins/x86-64/libbase.so"), "{binaries:?}");
    assert_eq!(project.answer(X86, "x86-64-v3/libacme.so"), 110);

    for shard in ["1/2", "2/2"] {
        project
            .plugsmith(&["build", "--shard", shard, "--out", "shards"])
            .exits(0);
    }
    project
        .plugsmith(&["merge", "shards", "--out", "merged"])
        .exits(0);
    let name = format!("acme-1.0-{X86}.tar.zst");
    project.tool("cmp", &[&format!("dist/{name}"), &format!("merged/{name}")]);
}

#[test]
fn a_cmake_plugin_finds_the_package_that_a_library_installs() {
    let plugin = "[plugin.acme]\ncmake = '.'\nlink = ['fft']";
    let project = project(&["[library.fft]\ncmake = 'fft'", plugin, ARM_FLOOR]);
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(acme C)\nfind_package(fft REQUIRED)\n\
         add_library(acme MODULE acme.c)\ntarget_link_libraries(acme fft)\n",
    );
    project.build();
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 101);

    // A header that is no longer installed is gone.
    project.edit("fft/CMakeLists.txt", "install(FILES", "#");
    assert_says(&project.plugsmith(&["build"]).exits(1).stderr, &["fft.h"]);
}

#[test]
fn a_library_for_the_floor_is_held_to_it() {
    let library = "[library.fft]\nfloor = true\nsources = ['fft/*.c', 'dot.c']\ninclude = ['fft']\n\
        cflags = ['-O3', '-march=armv8.2-a+dotprod']";
    let project = project(&[library, PLUGIN, ARM_BOTH]);
    project.write("dot.c", DOT);
    let ran = project.plugsmith(&["build"]).exits(1);
    assert_says(&(ran.stdout + &ran.stderr), &["libfft.so needs `dotprod`"]);
}

#[test]
fn a_plugin_is_there_under_its_soname_too() {
    let project = project(&[X86_FLOOR, "[plugin.fft]"]);
    let manifest = project.read("plugsmith.toml");
    project.write(
        "main.c",
        "int fft(void);\nint main(void) { return fft() - 1; }\n",
    );
    project.tool(
        "gcc",
        &[
            "-shared",
            "-Wl,-soname,libfft.so.3",
            "fft/fft.c",
            "-o",
            "vendor.so",
        ],
    );
    for recipe in [
        "cmake = 'fft'\noptions = { BUILD_SHARED_LIBS = true }",
        "meson = 'fft'",
        "prebuilt = 'vendor.so'",
    ] {
        project.write("plugsmith.toml", &format!("{manifest}\n{recipe}"));
        project.build();
        let folder = project.unpack(X86).join("plugins/x86-64");
        let script = r#"gcc main.c -L"$0" -lfft -o main && LD_LIBRARY_PATH=$0 ./main"#;
        project.tool("sh", &["-c", script, folder.to_str().unwrap()]);
    }
}

#[test]
fn mistakes_are_named() {
    let other = "[library.b]\nsources = ['acme.c']\n";
    for (rest, expected) in [
        (
            format!("link = ['b']\n{other}link = ['fft']"),
            "`fft` needs itself",
        ),
        (
            format!("floor = true\nlink = ['b']\n{other}"),
            "and `b` for each variant",
        ),
        (
            format!("libraries = ['b']\n{other}static = true"),
            "cannot be bundled",
        ),
        (
            "[library.acme]\nsources = ['acme.c']".into(),
            "both a library and a plugin",
        ),
        ("archive = 'a.tar'".into(), "`sha256` is missing"),
        ("archive = 'a.tar'\nsha256 = 'abc'".into(), "no SHA-256"),
        ("backends = []".into(), "unknown key `backends`"),
    ] {
        let project = project(&[
            PLUGIN,
            X86_FLOOR,
            "[library.fft]\nsources = ['fft/*.c']",
            &rest,
        ]);
        assert_says(&project.plugsmith(&["plan"]).exits(2).stderr, &[expected]);
    }
}

#[test]
fn a_loader_that_the_project_points_at_is_not_built() {
    let plugin = "[plugin.acme]\nsources = ['a.c']\nlink = ['ze_loader']";
    let source = "int zeInit(int);\nint answer(void) { return zeInit(0); }\n";
    let project = Project::new(&[plugin, ARM_FLOOR], &[("a.c", source)]);
    assert_says(
        &project.plugsmith(&["plan"]).exits(0).stdout,
        &["libze_loader.so"],
    );

    project.write("ze/ze.c", "int zeInit(int flags) { return 42; }\n");
    project.tool(
        "aarch64-linux-gnu-gcc",
        &["-shared", "ze/ze.c", "-o", "ze/libze_loader.so"],
    );
    project.write(
        "toolchains/ze.toml",
        "[package.level-zero]\nlibrary = 'ze_loader'\n",
    );
    project.edit("plugsmith.toml", "link =", "search = ['ze']\nlink =");
    project.build();
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 42);
}
