//! Plugins that are targets of a CMake tree.

use crate::project::*;

const HEAD: &str = "cmake_minimum_required(VERSION 3.16)\nproject(acme C CXX)\n";

#[test]
fn one_tree_gives_several_plugins_and_their_libraries() {
    let lists = format!(
        "{HEAD}set(CMAKE_C_FLAGS -Wall)\nset(EXTRA 1 CACHE STRING \"\")\nadd_subdirectory(base)\n\
         add_library(first MODULE first.c)\ntarget_link_libraries(first base)\n\
         target_compile_definitions(first PRIVATE EXTRA=${{EXTRA}})\n\
         add_library(other SHARED second.cpp)\nadd_library(api SHARED second.cpp)\nadd_executable(broken broken.c)\n"
    );
    let base = "#ifdef __ARM_FEATURE_DOTPROD\nint base(void) { return 20; }\n#else\nint base(void) { return 10; }\n#endif\n";
    let manifest = r#"[plugin.first]
cmake = "tree"
libraries = ["api"]
options = { EXTRA = 2 }
[plugin.second]
cmake = "tree"
cmake-target = "other"
options = { EXTRA = 2 }
test = ["{step.smoke}/smoke"]
[step.smoke]
command = ["true"]"#;
    let files = [
        ("tree/CMakeLists.txt", lists.as_str()),
        (
            "tree/base/CMakeLists.txt",
            "add_library(base SHARED base.c)\nset_target_properties(base PROPERTIES VERSION 1.2 SOVERSION 1)\n",
        ),
        ("tree/base/base.c", base),
        (
            "tree/first.c",
            "int base(void);\nint answer(void) { return base() + EXTRA; }\n",
        ),
        (
            "tree/second.cpp",
            "extern \"C\" int answer() { return 7; }\n",
        ),
        ("tree/broken.c", "#error not asked for\n"),
    ];
    let project = Project::new(&[manifest, ARM_BOTH], &files);
    assert_eq!(project.build().stderr.matches("Configuring").count(), 2);
    assert_eq!(project.answer(ARM, "armv8-a/libfirst.so"), 12);
    assert_eq!(
        project.answer(ARM, "armv8.2-a+dotprod/libfirst.so"),
        22,
        "the project cannot drop the variant's flags"
    );
    assert_eq!(project.answer(ARM, "armv8-a/libsecond.so"), 7);
    let floor = project.unpack(ARM).join("plugins/armv8-a");
    assert!(floor.join("libbase.so.1").exists() && floor.join("libapi.so").exists());
    assert_says(
        &readelf("-d", &floor.join("libfirst.so")),
        &["runpath: [$ORIGIN:$ORIGIN/../../lib]"],
    );
    assert_says(
        &project.read(".plugsmith/compile_commands.json"),
        &["tree/base/base.c", "aarch64-linux-gnu-gcc"],
    );

    // CMake's cache would keep both an option that was removed and a default that was edited.
    let floor_only = || {
        project
            .plugsmith(&["build", "--variant", "armv8-a"])
            .exits(0)
    };
    project.edit("plugsmith.toml", "options = { EXTRA = 2 }", "");
    assert_eq!(compiled(&floor_only()), ["tree/first.c armv8-a"]);
    assert_eq!(project.answer(ARM, "armv8-a/libfirst.so"), 11);
    project.edit("tree/CMakeLists.txt", "EXTRA 1", "EXTRA 3");
    floor_only();
    assert_eq!(project.answer(ARM, "armv8-a/libfirst.so"), 13);
}

#[test]
fn two_backends_trees_can_both_build_a_library_that_they_have_in_common() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\n\
        add_library(base SHARED base.c)\nadd_library(acme MODULE a.c)\n\
        target_link_libraries(acme base)\ntarget_compile_definitions(acme PRIVATE N=${N})\n";
    let manifest = "[plugin.acme]\ncmake = '.'\nbackends = ['one', 'two']\n\
        [backend.one]\noptions = { N = 1 }\n[backend.two]\noptions = { N = 2 }";
    let files = [
        ("CMakeLists.txt", lists),
        ("base.c", "int base(void) { return 10; }\n"),
        (
            "a.c",
            "int base(void);\nint answer(void) { return base() + N; }\n",
        ),
    ];
    let project = Project::new(&[manifest, X86_FLOOR], &files);
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme-one.so"), 11);
    assert_eq!(project.answer(X86, "x86-64/libacme-two.so"), 12);
}

#[test]
fn failures_are_clean_whole_and_named() {
    let project = Project::new(
        &["[plugin.acme]\ncmake = \".\"", ARM_FLOOR],
        &[
            ("a.c", "int a;\n"),
            ("bad.c", "#error first\n#error second\n"),
        ],
    );
    let library = "add_library(acme SHARED a.c)\n";
    let job = "error: acme (armv8-a, aarch64-unknown-linux-gnu): ";
    let cases: [(String, i32, &[&str]); 7] = [
        (
            "message(FATAL_ERROR \"no SDK here\")".into(),
            1,
            &[job, "configuring with CMake failed", "no SDK here"],
        ),
        (
            "add_library(acme SHARED bad.c)".into(),
            1,
            &[job, "bad.c:1:2: error: #error first", "2 | #error second"],
        ),
        (
            format!(
                "{library}find_library(HIP nothing)\ntarget_link_options(acme PRIVATE -L${{HIP}})"
            ),
            1,
            &[job, "HIP-NOTFOUND` is in a compile or link line"],
        ),
        (
            format!("{library}target_compile_options(acme PRIVATE -I/usr/include)"),
            1,
            &[job, "/usr/include is a header folder of the build host"],
        ),
        (
            format!("{library}target_link_libraries(acme /usr/lib/x86_64-linux-gnu/libm.so)"),
            1,
            &[
                job,
                "/usr/lib/x86_64-linux-gnu is a library folder of the build host",
            ],
        ),
        (
            "add_library(acme_gpu SHARED a.c)".into(),
            2,
            &[
                "no CMake target `acme`",
                "did you mean `acme_gpu`?",
                "plugsmith.toml:4:9",
            ],
        ),
        (
            "add_library(acme a.c)".into(),
            2,
            &["is a STATIC_LIBRARY", "BUILD_SHARED_LIBS"],
        ),
    ];
    for (lists, status, expected) in cases {
        project.write(
            "CMakeLists.txt",
            &format!("{}{lists}\n", HEAD.replace(" CXX", "")),
        );
        let ran = project.plugsmith(&["build"]).exits(status);
        assert_says(&ran.stderr, expected);
        for noise in ["panicked", "cargo:", "build script", "= None"] {
            assert!(
                !ran.stderr.contains(noise) && ran.stdout.is_empty(),
                "{ran:?}"
            );
        }
    }
}
