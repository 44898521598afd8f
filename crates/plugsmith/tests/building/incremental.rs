//! Rebuilds do all that is needed and no more, also after an interruption or beside another build.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use plugsmith_testkit::run;

use crate::project::*;

const PLUGIN: &str = "x86-64/libacme.so";
const FILES: [(&str, &str); 3] = [
    (
        "a.c",
        "#include <value.h>\nint other(void);\nint answer(void) { return VALUE + FLAG + other(); }\n",
    ),
    ("b.c", "int other(void) { return 0; }\n"),
    ("second/value.h", "#define VALUE 1\n"),
];
const SETTINGS: &str = "include = [\"first\", \"second\"]\ndefines = { FLAG = 10 }";

fn project(recipe: &str, target: &str) -> Project {
    let project = Project::new(&["[plugin.acme]", recipe, SETTINGS, target], &FILES);
    project.write("first/unused.h", "");
    let lists =
        "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nadd_library(acme SHARED a.c b.c)\n";
    project.write("CMakeLists.txt", lists);
    project
}

fn follows_changes(project: &Project) {
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 11);
    let unchanged = project.build();
    let is_work = |line: &&str| !line.starts_with("warning") && !line.contains("help:");
    assert_eq!(unchanged.stderr.lines().find(is_work), None);
    assert_says(&unchanged.stdout, &["plugins/x86-64/"]);

    project.edit("b.c", "return 0", "return 100");
    assert_eq!(compiled(&project.build()), ["b.c x86-64", "b.c x86-64-v3"]);
    assert_eq!(project.answer(X86, PLUGIN), 111);

    project.write_as_old("second/value.h", "#define VALUE 2\n");
    assert_eq!(compiled(&project.build()), ["a.c x86-64", "a.c x86-64-v3"]);
    assert_eq!(project.answer(X86, PLUGIN), 112);

    // A failed build compiles `a.c` with a header that is then put back.
    project.write("second/value.h", "#define VALUE 3\n");
    project.edit("b.c", "return 100;", "return 100");
    project.plugsmith(&["build", "-j1"]).exits(1);
    project.write_as_old("second/value.h", "#define VALUE 2\n");
    project.edit("b.c", "return 100", "return 100;");
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 112);

    project.edit("plugsmith.toml", "FLAG = 10", "FLAG = 20");
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 122);

    std::fs::remove_dir_all(project.root.join("dist")).unwrap();
    assert_eq!(compiled(&project.build()), [""; 0]);
    assert_eq!(project.answer(X86, PLUGIN), 122);

    // No file that was read has changed, but this one is now found first.
    project.write("first/value.h", "#define VALUE 4\n");
    assert_eq!(compiled(&project.build()), ["a.c x86-64", "a.c x86-64-v3"]);
    assert_eq!(project.answer(X86, PLUGIN), 124);
}

#[test]
fn sources_follow_files_headers_and_flags() {
    let project = project("sources = [\"*.c\"]", X86_BOTH);
    follows_changes(&project);
    project.write("b.c", &project.read("b.c"));
    assert_eq!(compiled(&project.build()), [""; 0], "touched, but the same");
}

#[test]
fn cmake_follows_files_headers_and_flags() {
    follows_changes(&project("cmake = \".\"", X86_BOTH));
}

/// A plugin of each recipe, all built with the compiler, header and library in `sdk/`.
fn every_recipe_on_an_sdk() -> Project {
    let manifest = r#"[plugin.plain]
sources = ["a.c"]
link = ["base"]
[plugin.tree]
cmake = "."
link = ["base"]
[plugin.made]
command = ["make", "-C", "{out}", "-f", "{root}/Makefile", "SOURCE={root}/a.c"]
inputs = ["Makefile", "a.c"]
[plugin.stepped]
sources = ["empty.c"]
steps = ["object"]
link = ["base"]
[step.object]
command = ["{cc}", "-fPIC", "-c", "a.c", "-o", "{out}/a.o"]
outputs = ["a.o"]
[plugin.rusty]
cargo = "."
[toolchain.ours]
cc = ["./sdk/gcc"]
cflags = ["-isystem", "SDK/include"]
ldflags = ["-LSDK/lib"]
"#;
    let lists =
        "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nadd_library(tree SHARED a.c)\n";
    let source =
        "#include <sdk.h>\nint base(void);\nint answer(void) { return COMPILER + SDK + base(); }\n";
    let project = Project::new(
        &[manifest, X86_FLOOR, "toolchain = \"ours\""],
        &[("a.c", source), ("empty.c", ""), ("CMakeLists.txt", lists)],
    );
    // Neither Make nor Cargo is told of the header or the library.
    project.write(
        "Makefile",
        "libmade.so: a.o\n\t$(CC) -shared -o $@ $^ -lbase\na.o:\n\t$(CC) -c '$(SOURCE)'\n",
    );
    project.write(
        "Cargo.toml",
        "[package]\nname = 'rusty'\nversion = '0.1.0'\nedition = '2021'\n\
         [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n",
    );
    project.write(
        "lib.rs",
        "extern \"C\" { fn from_c() -> i32; }\n\
         #[no_mangle] pub unsafe extern \"C\" fn answer() -> i32 { from_c() }\n",
    );
    project.write(
        "build.rs",
        r#"fn main() {
    let object = std::env::var("OUT_DIR").unwrap() + "/a.o";
    let mut cc = std::process::Command::new(std::env::var("CC_x86_64_unknown_linux_gnu").unwrap());
    assert!(cc.args(["-Danswer=from_c", "-c", "a.c", "-o", &object]).status().unwrap().success());
    println!("cargo:rerun-if-changed=a.c\ncargo:rustc-link-arg={object}\ncargo:rustc-link-arg=-lbase");
}"#,
    );
    project.edit(
        "plugsmith.toml",
        "SDK",
        project.root.join("sdk").to_str().unwrap(),
    );
    project
}

#[test]
fn a_changed_compiler_or_sysroot_rebuilds_every_recipe() {
    let project = every_recipe_on_an_sdk();
    let library = |value: i32| {
        project.write(
            "sdk/lib/base.c",
            &format!("int base(void) {{ return {value}; }}\n"),
        );
        project.tool("sh", &["-c", "cd sdk/lib && gcc -c -fPIC base.c && ar rcs libbase.a base.o && touch -d 2001-01-01 libbase.a"]);
    };
    let expect = |value: i32| {
        project.build();
        for name in ["plain", "tree", "made", "stepped", "rusty"] {
            let answer = project.answer(X86, &format!("x86-64/lib{name}.so"));
            assert_eq!(answer, value, "{name}");
        }
    };
    project.script("sdk/gcc", "exec gcc -DCOMPILER=100 \"$@\"");
    project.write_as_old("sdk/include/sdk.h", "#define SDK 10\n");
    library(1);
    expect(111);
    project.script("sdk/gcc", "exec gcc -DCOMPILER=200 \"$@\"");
    expect(211);
    project.write_as_old("sdk/include/sdk.h", "#define SDK 20\n");
    expect(221);
    library(2);
    expect(222);
    let idle = project.build().stderr;
    // Every build says that the lock has the first compiler, and that libbase has no licence.
    let is_notice =
        |line: &str| line.contains("plugsmith.lock has") || line.starts_with("warning: no licence");
    let mut others = idle.lines().filter(|line| !is_notice(line));
    assert!(!others.any(|line| line.contains(" for ")), "{idle}");
}

#[test]
fn a_new_assembler_behind_the_same_driver_rebuilds() {
    let toolchain = "toolchain = 'ours'\n[toolchain.ours]\ncc = ['gcc']\ncflags = ['-BSDK/']";
    let source = "__asm__(\".globl answer\\nanswer: mov $VALUE, %eax\\nret\");\n";
    let manifest = ["[plugin.acme]\nsources = ['a.c']", X86_FLOOR, toolchain];
    let project = Project::new(&manifest, &[("a.c", source)]);
    let sdk = project.root.join("sdk");
    project.edit("plugsmith.toml", "SDK", sdk.to_str().unwrap());
    for value in [1, 20] {
        project.script("sdk/as", &format!("exec as --defsym VALUE={value} \"$@\""));
        project.build();
        assert_eq!(project.answer(X86, PLUGIN), value);
    }
}

#[test]
fn a_file_that_is_saved_while_it_compiles_is_compiled_again() {
    let project = project("sources = [\"*.c\"]", X86_FLOOR);
    project.script(
        "editor",
        "\"$@\" || exit\ncase \"$*\" in *'-c b.c'*) sed -i 's/return 0/return 100/' b.c ;; esac",
    );
    project
        .plugsmith(&["build", "--launcher", "./editor"])
        .exits(0);
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 111);
}

#[test]
fn a_killed_build_leaves_no_bundle_and_the_next_recovers() {
    for recipe in ["sources = [\"*.c\"]", "cmake = \".\""] {
        let project = project(recipe, X86_FLOOR);
        // It leaves half an object, and waits for as long as the marker is there.
        let stall = r#"case "$*" in *b.c*) ;; *) exec "$@" ;; esac
while [ "$1" != -o ]; do shift; done
echo torn >"$2"
touch "$MARKER"
while [ -e "$MARKER" ]; do sleep 0.05; done
exit 1"#;
        project.script("stall", stall);
        let marker = project.outside("marker");
        let mut command = project.command(&["build", "--launcher", "./stall"]);
        let mut build = command
            .env("MARKER", &marker)
            .process_group(0)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !marker.exists() {
            assert_eq!(
                build.try_wait().unwrap(),
                None,
                "it ended before it stalled"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        project.tool("sh", &["-c", &format!("kill -KILL -{}", build.id())]);
        build.wait().unwrap();
        std::fs::remove_file(marker).unwrap();
        assert_eq!(project.dist(), [""; 0]);
        project.build();
        assert_eq!(project.answer(X86, PLUGIN), 11);
    }
}

#[test]
fn two_builds_at_once_give_one_good_bundle() {
    let project = project("sources = [\"*.c\"]", X86_BOTH);
    let runs = std::thread::scope(|scope| {
        let builds = [
            &["build"][..],
            &["build"],
            &["build", "--build-dir", "../elsewhere"],
        ];
        builds
            .map(|args| scope.spawn(|| run(&mut project.command(args)).exits(0)))
            .map(|build| build.join().unwrap())
    });
    assert_eq!(
        compiled(&runs[0]).len() + compiled(&runs[1]).len(),
        4,
        "one waits for the other"
    );
    project
        .plugsmith(&["verify", project.bundle(X86).to_str().unwrap()])
        .exits(0);
    assert_eq!(project.answer(X86, PLUGIN), 11);
}
