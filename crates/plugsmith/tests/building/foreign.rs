//! Plugins from Cargo, from any command, and from prebuilt files.

use crate::project::*;

const VARIANT: &str = "#ifdef __AVX2__\nint answer(void) { return BASE + 3; }\n#else\nint answer(void) { return BASE + 1; }\n#endif\n";

#[test]
fn a_cdylib_is_found_in_a_workspace_and_built_for_each_variant() {
    let package = |name: &str, kind: &str| {
        format!(
            "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[features]\nmore = []\n[lib]\npath = \"lib.rs\"\ncrate-type = [\"{kind}\"]\n"
        )
    };
    let source = "#[no_mangle]\npub extern \"C\" fn answer() -> i32 {\n    \
        1 + 2 * cfg!(target_feature = \"avx2\") as i32 + 10 * cfg!(feature = \"more\") as i32\n}\n";
    let files = [
        (
            "rust/Cargo.toml",
            "[workspace]\nresolver = \"2\"\nmembers = [\"gpu\", \"plain\"]\n",
        ),
        ("rust/gpu/Cargo.toml", &package("acme-gpu", "cdylib")),
        ("rust/gpu/lib.rs", source),
        ("rust/plain/Cargo.toml", &package("plain", "rlib")),
        ("rust/plain/lib.rs", ""),
    ];
    let project = Project::new(
        &[
            "[plugin.acme]\ncargo = \"rust\"\nfeatures = [\"more\"]",
            X86_BOTH,
        ],
        &files,
    );
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 11);
    assert_eq!(project.answer(X86, "x86-64-v3/libacme.so"), 13);
    assert_eq!(compiled(&project.build()), [""; 0]);

    // Cargo goes by modification times, and would keep the library.
    project.write_as_old("rust/gpu/lib.rs", &source.replace("10 *", "20 *"));
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 21);

    project.edit("rust/gpu/lib.rs", "1 + 2", "one + 2");
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stderr,
        &["error: acme (x86-64", "cannot find value `one`"],
    );
    project.edit("rust/gpu/Cargo.toml", "cdylib", "rlib");
    assert_says(
        &project.plugsmith(&["build"]).exits(2).stderr,
        &["builds no `cdylib`", "plugsmith.toml:5:9"],
    );
}

#[test]
fn a_build_scripts_c_keeps_the_variant_though_the_cc_crate_names_the_baseline() {
    let package = "[package]\nname = 'acme'\nversion = '0.1.0'\nedition = '2021'\n\
        [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n[build-dependencies]\ncc = '1'\n";
    let script = "fn main() { cc::Build::new().file(\"a.c\").define(\"answer\", \"from_c\").compile(\"a\"); }";
    let source = "extern \"C\" { fn from_c() -> i32; }\n\
        #[no_mangle] pub unsafe extern \"C\" fn answer() -> i32 { from_c() }\n";
    let files = [
        ("Cargo.toml", package),
        ("build.rs", script),
        ("lib.rs", source),
        ("a.c", VARIANT),
    ];
    let manifest = [
        "[plugin.acme]\ncargo = '.'\ndefines = { BASE = 0 }",
        X86_BOTH,
    ];
    let project = Project::new(&manifest, &files);
    // This workspace's own build has downloaded the crate.
    let built = project.plugsmith(&["build", "--offline", "--variant", "x86-64-v3"]);
    let stderr = built.exits(0).stderr;
    assert!(!stderr.contains("overrides the variant"), "{stderr}");
    assert_eq!(project.answer(X86, "x86-64-v3/libacme.so"), 3);
}

#[test]
fn make_gets_the_toolchain_even_if_it_sets_its_own_flags() {
    let manifest = r#"[plugin.acme]
command = ["sh", "-c", 'ln -sf "$PWD/Makefile" "$PWD/a.c" "$PLUGSMITH_OUT" && make -C "$PLUGSMITH_OUT"']
inputs = ["Makefile", "a.c"]
defines = { BASE = 10 }"#;
    let makefile = "CFLAGS = -O2\nlibacme.so: a.o\n\t$(CC) -shared $(LDFLAGS) -o $@ $^\n";
    let project = Project::new(
        &[manifest, X86_BOTH],
        &[("Makefile", makefile), ("a.c", VARIANT)],
    );
    project.build();
    assert_eq!(project.answer(X86, "x86-64-v3/libacme.so"), 13);
    assert_says(
        &readelf("-d", &project.unpack(X86).join("plugins/x86-64/libacme.so")),
        &["[$ORIGIN:$ORIGIN/../../lib]"],
    );
    assert!(!project.build().stderr.contains("Building"));
    assert_says(
        &project.read(".plugsmith/compile_commands.json"),
        &["\"a.c\"", "-DBASE=10"],
    );

    // Make would notice neither.
    project.edit("plugsmith.toml", "BASE = 10", "BASE = 20");
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 21);
    project.write_as_old("a.c", &VARIANT.replace("+ 1", "+ 2"));
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 22);

    project.edit("Makefile", "$(LDFLAGS)", "-LHIP-NOTFOUND");
    project.edit("a.c", "+ 2", "+ 1");
    for _ in ["first", "again"] {
        assert_says(
            &project.plugsmith(&["build"]).exits(1).stderr,
            &["`-LHIP-NOTFOUND` is in a compile or link line"],
        );
    }
}

#[test]
fn a_build_in_the_source_tree_cannot_pass_one_variant_off_as_another() {
    let manifest =
        "[plugin.acme]\ncommand = [\"make\"]\noutput = \"libacme.so\"\ndefines = { BASE = 0 }";
    let makefile = "libacme.so: a.c\n\t$(CC) $(CFLAGS) -shared -o $@ $^\n";
    let project = Project::new(
        &[manifest, X86_BOTH],
        &[("Makefile", makefile), ("a.c", VARIANT)],
    );
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stderr,
        &["may be another variant's", "make -B"],
    );
    project.edit("plugsmith.toml", "\"make\"", "\"make\", \"-B\"");
    project.build();
    assert_eq!(
        ["x86-64", "x86-64-v3"]
            .map(|variant| project.answer(X86, &format!("{variant}/libacme.so"))),
        [1, 3]
    );
}

#[test]
fn meson_cross_compiles_with_the_file_that_it_is_given() {
    let manifest = r#"[plugin.acme]
command = ["sh", "-c", 'meson setup --cross-file "$PLUGSMITH_MESON_CROSS_FILE" "$0" && ninja -j {jobs} -C "$0"', "{out}"]
tools = ["meson"]
defines = { BASE = 40 }"#;
    let build = "project('acme', 'c')\nshared_library('acme', 'main.c', link_whole: static_library('part', 'a.c'))\n";
    let project = Project::new(
        &[manifest, ARM_FLOOR],
        &[
            ("meson.build", build),
            ("a.c", VARIANT),
            ("main.c", "int unused;\n"),
        ],
    );
    project.build();
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 41);
}

#[test]
fn prebuilt_files_are_audited_and_bundled_with_their_neighbours() {
    let files = [
        ("dep.c", VARIANT),
        (
            "top.c",
            "int answer(void);\nint top(void) { return answer(); }\n",
        ),
        ("dot.c", DOT),
    ];
    let project = Project::new(
        &[
            "[plugin.acme]\nprebuilt = \"vendor/{variant}/acme.so\"",
            X86_BOTH,
        ],
        &files,
    );
    let compile = |variant: &str, march: &str| {
        let line = format!(
            "mkdir -p vendor/{variant} && cd vendor/{variant} && cc='gcc -O3 -shared -fPIC -march={march}' && \
             $cc -DBASE=0 ../../dep.c -o libdep.so && $cc ../../top.c ../../dot.c -L. -ldep -o acme.so"
        );
        project.tool("sh", &["-c", &line]);
    };
    compile("x86-64", "x86-64");
    assert_says(
        &project.plugsmith(&["build"]).exits(2).stderr,
        &["`vendor/x86-64-v3/acme.so` does not exist"],
    );
    compile("x86-64-v3", "x86-64");
    let idle = project.build().stderr;
    assert!(!idle.contains("uses nothing beyond"), "{idle}");
    compile("x86-64-v3", "x86-64-v3");
    project.build();
    assert_eq!(
        ["x86-64", "x86-64-v3"]
            .map(|variant| project.answer(X86, &format!("{variant}/libacme.so"))),
        [1, 3]
    );
    compile("x86-64", "x86-64-v3");
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stdout,
        &["error[isa-required]", "avx2"],
    );
}
