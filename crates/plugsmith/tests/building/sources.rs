//! A new project, and plugins that are built from a list of sources.

use plugsmith_testkit::run;

use crate::project::*;

#[test]
fn a_new_project_plans_builds_and_checks() {
    let project = Project::empty();
    project.plugsmith(&["init"]).exits(0);
    assert_says(
        &project.plugsmith(&["init"]).exits(2).stderr,
        &["plugsmith.toml exists already"],
    );

    insta::assert_snapshot!(project.plugsmith(&["plan"]).exits(0).stdout);
    let matrix = json(&project.plugsmith(&["plan", "--format", "github"]).exits(0));
    assert_eq!(matrix["include"][3]["shard"], "4/4");
    assert_eq!(matrix["include"][3]["variant"], "x86-64-v3");
    assert!(
        !project.root.join(".plugsmith").exists(),
        "planning writes nothing"
    );

    let built = run(project
        .command(&["build"])
        .current_dir(project.root.join("src")))
    .exits(0);
    assert!(
        !built.stderr.contains("warning") && !built.stderr.contains('\u{1b}'),
        "{}",
        built.stderr
    );
    assert_says(
        &built.stdout,
        &[
            "variant",
            "features found",
            "libraries bundled",
            "size",
            "path",
            "avx2",
        ],
    );
    let row = built
        .stdout
        .lines()
        .find(|line| line.contains("armv8.2-a+dotprod"))
        .unwrap();
    assert_eq!(row.split_whitespace().nth(1), Some("dotprod"));
    for target in [ARM, X86] {
        let bundle = format!("dist/my-project-0.1.0-{target}.tar.zst");
        assert_says(&built.stdout, &[&bundle]);
        project.plugsmith(&["check", &bundle]).exits(0);
    }
}

#[test]
fn bad_input_is_status_2() {
    let project = Project::new(
        &["[plugin.acme]\nsources = [\"src/*.c\"]", X86_FLOOR],
        &[("source/a.c", "")],
    );
    let stderr = project.plugsmith(&["build"]).exits(2).stderr;
    assert_says(
        &stderr,
        &[
            "error: `src/*.c` matches no file",
            "plugsmith.toml:5:12",
            "did you mean `source/*.c`?",
        ],
    );
    project.write("src/a.c", "");
    for (args, message) in [
        (["--plugin", "acne"], "did you mean `acme`?"),
        (["--toolchain", "clnag"], "did you mean `clang`?"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["--jobs", "0"], "--jobs"),
        (["--out", "src/a.c"], "is not a folder"),
        (
            ["--manifest-path", "nowhere.toml"],
            "cannot read nowhere.toml",
        ),
    ] {
        assert_says(
            &project
                .plugsmith(&[&["build"], &args[..]].concat())
                .exits(2)
                .stderr,
            &[message],
        );
    }
    assert_says(
        &Project::empty().plugsmith(&["plan"]).exits(2).stderr,
        &["`plugsmith init` writes one"],
    );
}

#[test]
fn a_compilers_error_is_shown_whole_with_its_variant() {
    let source = "#ifdef __AVX2__\n#error first\n#error second\n#endif\n#warning careful\nint a;\n";
    let project = Project::new(
        &["[plugin.acme]\nsources = [\"a.c\"]", X86_BOTH],
        &[("a.c", source)],
    );
    let ran = project
        .plugsmith(&["build", "-j1", "--format", "json"])
        .exits(1);
    let heading = "error: acme (x86-64-v3, x86_64-unknown-linux-gnu): compiling a.c failed";
    assert_says(
        &ran.stderr,
        &[
            heading,
            "-march=x86-64-v3",
            "a.c:2:2: error: #error first",
            "3 | #error second",
            "#warning careful",
        ],
    );
    assert_says(
        json(&ran)["failures"][0]["output"].as_str().unwrap(),
        &["#error second"],
    );
    assert_eq!(project.dist(), [""; 0]);
}

#[test]
fn every_setting_reaches_the_bundle() {
    let manifest = r#"license = "MIT"
[plugin.acme]
backends = ["plain", "absent"]
sources = ["src/**/*", "!src/old.c"]
include = ["my headers"]
defines = { BASE = 1000, NAME = '"a b"' }
conlyflags = ["-std=c11"]
cxxflags = ["-std=c++17"]
search = ["vendor"]
pkg-config = ["vendor"]
env = { PKG_CONFIG_PATH = "{root}/vendor" }
steps = ["table"]
dlopen = [{ soname = "libcuda.so.1", priority = "suggested", feature = "cuda" }]
data = ["models", { from = "my headers/*.h", to = "include" }]
licenses = [{ from = "vendor/COPYING", to = "vendor/" }]

[[plugin.acme.when]]
variant = "x86-64-v3"
defines = { BASE = 2000 }

[backend.plain]
[backend.absent]
optional = true
headers = ["no_such_sdk.h"]

[step.table]
command = ["sh", "-c", 'echo ran >>runs; echo "int made = 20;" >"$0/made.c"', "{out}"]
outputs = ["made.c"]
embed = { table = "table.bin" }
"#;
    let main = "#include \"parts.h\"\n#include \"table.h\"\nextern int made;\n\
        int answer(void) { return BASE + from_cxx() + from_assembly() + vendor() + made + table[1] + (int)table_size + SIZE NAME; }\n";
    let files = [
        ("src/main.c", main),
        ("src/old.c", "#error removed\n"),
        (
            "src/deep/main.cpp",
            "#include <string>\nextern \"C\" int from_cxx() { return std::stoi(\"100\"); }\n",
        ),
        (
            "src/a.S",
            ".globl from_assembly\n.type from_assembly, @function\nfrom_assembly: mov $200, %eax\nret\n",
        ),
        (
            "my headers/parts.h",
            "int from_cxx(void), from_assembly(void), vendor(void);\n",
        ),
        ("vendor/v.c", "int vendor(void) { return 400; }\n"),
        (
            "vendor/vendor.pc",
            "Name: vendor\nDescription:\nVersion: 1\nCflags: -DSIZE=sizeof\nLibs: -lvendor\n",
        ),
        ("table.bin", "\x00\x01\x02"),
        ("models/small/weights.txt", "1"),
        ("LICENSE", "ours"),
        ("vendor/COPYING", "theirs"),
    ];
    let project = Project::new(&[manifest, X86_BOTH, "page-size = \"64k\""], &files);
    project.tool(
        "gcc",
        &[
            "-shared",
            "-fPIC",
            "-Wl,-soname,libvendor.so,-z,max-page-size=65536",
            "vendor/v.c",
            "-o",
            "vendor/libvendor.so",
        ],
    );
    let built = run(project.command(&["build"]).env("CFLAGS", "--not-for-us")).exits(0);
    assert_says(
        &built.stdout,
        &["skipped: backend `absent`", "no_such_sdk.h", "libvendor.so"],
    );
    assert_eq!(
        project.read("runs"),
        "ran\n",
        "a step runs once for all variants"
    );
    std::fs::remove_file(project.root.join("vendor/libvendor.so")).unwrap();
    assert_eq!(project.answer(X86, "x86-64/libacme-plain.so"), 1728);
    assert_eq!(project.answer(X86, "x86-64-v3/libacme-plain.so"), 2728);

    let bundle = project.unpack(X86);
    for path in [
        "lib/libvendor.so",
        "share/models/small/weights.txt",
        "share/include/parts.h",
        "licenses/vendor/COPYING",
        "bin/plugsmith-doctor",
    ] {
        assert!(bundle.join(path).is_file(), "{path}");
    }
    let manifest = plugsmith_bundle::Manifest::read(&bundle).unwrap();
    assert!(
        manifest
            .files
            .iter()
            .any(|file| file.path.starts_with("licenses/") && file.path.ends_with("LICENSE"))
    );
    let plugin = bundle.join("plugins/x86-64/libacme-plain.so");
    assert_says(
        &readelf("-d", &plugin),
        &[
            "runpath: [$ORIGIN:$ORIGIN/../../lib]",
            "soname: [libacme-plain.so]",
        ],
    );
    let segments = readelf("-l", &plugin);
    let is_note_segment = |line: &str| line.contains(".note.dlopen") && !line.contains(".dynsym");
    assert!(segments.lines().any(is_note_segment), "{segments}");
    assert_says(
        &readelf("-p.note.dlopen", &plugin),
        &[r#""soname":["libcuda.so.1"]"#, r#""priority":"suggested""#],
    );
    assert!(!readelf("-S", &plugin).contains(".debug_line"));

    let database: serde_json::Value =
        serde_json::from_str(&project.read(".plugsmith/compile_commands.json")).unwrap();
    let entry = database
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["file"] == "src/main.c")
        .unwrap();
    let words: Vec<_> = entry["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();
    assert!(
        words.contains(&"-march=x86-64"),
        "the floor comes first: {words:?}"
    );
    project.tool(words[0], &words[1..]);

    let asked = project
        .plugsmith(&["build", "--backend", "absent"])
        .exits(2);
    assert_says(&asked.stderr, &["backend `absent` needs `no_such_sdk.h`"]);
}

#[test]
fn the_build_hosts_files_stop_a_cross_build_by_name() {
    let project = Project::new(
        &["[plugin.acme]\nsources = [\"a.c\"]\ncflags = []", ARM_FLOOR],
        &[("a.c", "int a;\n")],
    );
    let original = project.read("plugsmith.toml");
    for (setting, name) in [
        (
            "include = [\"/usr/include\"]",
            "/usr/include is a header folder of the build host",
        ),
        (
            "link = [\"/usr/lib/x86_64-linux-gnu/libm.so\"]",
            "/usr/lib/x86_64-linux-gnu/libm.so is a library of the build host",
        ),
        (
            "ldflags = [\"-L\", \"/usr/lib\"]",
            "/usr/lib is a library folder of the build host",
        ),
        (
            "cflags = [\"-include\", \"/usr/include/sysexits.h\"]",
            "/usr/include/sysexits.h is a header of the build host",
        ),
        (
            "link = [\"OpenCL_LIBRARY-NOTFOUND\"]",
            "OpenCL_LIBRARY-NOTFOUND",
        ),
    ] {
        project.write("plugsmith.toml", &original.replace("cflags = []", setting));
        assert_says(&project.plugsmith(&["build"]).exits(1).stderr, &[name]);
    }
}

#[test]
fn install_writes_the_unpacked_tree_and_no_archive() {
    let project = Project::new(
        &[
            "[plugin.acme]\nsources = [\"a.c\"]\n[build]\ndebug-info = true",
            X86_FLOOR,
        ],
        &[("a.c", DOT)],
    );
    project.write("../objects/staging/theirs", "kept");
    project
        .plugsmith(&["build", "--install", "../opt", "--build-dir", "../objects"])
        .exits(0);
    assert_says(
        &readelf("-S", &project.outside("opt/plugins/x86-64/libacme.so")),
        &[".debug_line"],
    );
    assert_eq!(project.read("../objects/staging/theirs"), "kept");
    project.plugsmith(&["verify", "../opt"]).exits(0);
    assert!(!project.root.join("dist").exists() && !project.root.join(".plugsmith").exists());
}

#[test]
fn a_build_signs_with_the_key_as_it_is_now_and_a_test_needs_none() {
    let manifest = [
        "[plugin.acme]\nsources = ['a.c']\nsteps = ['peek']\n[build]\nsign-key = 'secret.key'",
        r#"[step.peek]
command = ["sh", "-c", 'test -z "$PLUGSMITH_SIGN_PASSWORD"']"#,
        X86_FLOOR,
    ];
    let project = Project::new(&manifest, &[("a.c", "int a;\n")]);
    let bundle = project.bundle(X86);
    for _ in ["first key", "second key"] {
        let generate = ["-G", "-f", "-W", "-p", "public.key", "-s", "secret.key"];
        project.tool("minisign", &generate);
        run(project
            .command(&["build"])
            .env("PLUGSMITH_SIGN_PASSWORD", "hush"))
        .exits(0);
        project.tool(
            "minisign",
            &["-p", "public.key", "-Vm", bundle.to_str().unwrap()],
        );
    }
    std::fs::remove_file(project.root.join("secret.key")).unwrap();
    assert_says(
        &project.plugsmith(&["build"]).exits(2).stderr,
        &["secret.key"],
    );
    project.plugsmith(&["test", "--native"]).exits(0);
}

#[test]
fn a_terminal_gets_a_bar_instead_of_lines() {
    let project = Project::new(
        &["[plugin.acme]\nsources = [\"a.c\"]", X86_FLOOR],
        &[("a.c", DOT)],
    );
    let mut script = std::process::Command::new("script");
    script
        .args([
            "-qec",
            "stty cols 100 rows 30; \"$PLUGSMITH\" build",
            "/dev/null",
        ])
        .current_dir(&project.root);
    let shown = run(script
        .env("PLUGSMITH", env!("CARGO_BIN_EXE_plugsmith"))
        .env("TERM", "xterm"))
    .exits(0)
    .stdout;
    assert_says(
        &shown,
        &["] 0/1 ", "s Compiling a.c", "\u{1b}[2K", "plugins/x86-64/"],
    );
}
