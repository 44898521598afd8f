//! A finding in compiled code says which file and which flag brought the instruction.

use crate::project::*;

const ANSWER: &str = "int answer(void) { return 42; }\n";

#[track_caller]
fn refusal(project: &Project) -> String {
    project.plugsmith(&["build"]).exits(1).stdout
}

#[test]
fn the_flag_that_counts_is_named_again_when_nothing_is_compiled() {
    let manifest = "[plugin.acme]\nsources = ['src/*.c']\n\
                    cflags = ['-O3', '-mavx2', '-mno-avx', '-mpopcnt', '-mavx512f', '-mbmi']";
    let project = Project::new(
        &[manifest, X86_FLOOR],
        &[("src/dot.c", DOT), ("src/answer.c", ANSWER)],
    );
    for _ in ["cold", "unchanged"] {
        let said = refusal(&project);
        assert_says(
            &said,
            &["`avx2` comes from src/dot.c, which was compiled with `-mavx512f`"],
        );
        assert!(!said.contains("answer.c"), "{said}");
    }
}

#[test]
fn an_attribute_or_assembly_is_told_from_a_flag() {
    let attribute = format!("__attribute__((target(\"arch=armv8.2-a+dotprod\"))) {DOT}");
    let assembly =
        ".arch armv8.1-a\n.globl add\n.type add, %function\nadd: ldadd w0, w0, [x1]\nret\n";
    let manifest = "[plugin.acme]\nsources = ['dot.c', 'add.s']\ncflags = ['-O3']";
    let project = Project::new(
        &[manifest, ARM_FLOOR],
        &[("dot.c", &attribute), ("add.s", assembly)],
    );
    assert_says(
        &refusal(&project),
        &[
            "`dotprod` comes from dot.c, whose flags do not allow it: an attribute",
            "`lse` comes from add.s, whose flags do not allow it",
        ],
    );
}

#[test]
fn without_machine_code_in_an_object_the_line_tables_name_the_source() {
    let by_script = "command = ['sh', 'make.sh', '{out}']\noutput = '{out}/libacme.so'";
    let late = "sources = ['*.c']\ncflags = ['-O3', '-flto', '-mavx2']";
    for recipe in [by_script, late] {
        let project = Project::new(
            &["[plugin.acme]", recipe, X86_FLOOR],
            &[("dot.c", DOT), ("answer.c", ANSWER)],
        );
        project.write(
            "make.sh",
            "$CC -O3 -mavx2 -shared answer.c dot.c -o \"$1/libacme.so\"",
        );
        assert_says(
            &refusal(&project),
            &["`avx2` comes from dot.c, which was compiled with `-mavx2`"],
        );
    }
}

/// Both files use one template, and the one for the newer CPU comes first in the link.
const SHARING: [(&str, &str); 3] = [
    (
        "tally.h",
        "template <class T> __attribute__((noinline)) T tally(const T *p, int n) {\n\
         T sum = 0; while (n--) sum += __builtin_popcount(p[n]); return sum; }\n",
    ),
    (
        "fast.cc",
        "#include \"tally.h\"\n\
         __attribute__((visibility(\"hidden\"))) int fast(const int *p, int n) { return tally(p, n); }\n",
    ),
    (
        "plain.cc",
        "#include \"tally.h\"\nextern \"C\" int run(const int *p, int n) { return tally(p, n); }\n",
    ),
];

#[test]
fn a_template_whose_wide_copy_was_kept_names_both_files() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme CXX)\n\
        add_library(acme SHARED fast.cc plain.cc)\n\
        set_source_files_properties(fast.cc PROPERTIES COMPILE_OPTIONS -mpopcnt)\n";
    let script = "set -e; $CXX -O2 -mpopcnt -c fast.cc -o \"$1/fast.o\"; $CXX -O2 -c plain.cc -o \"$1/plain.o\"\n\
        $CXX -shared \"$1/fast.o\" \"$1/plain.o\" -o \"$1/libacme.so\"\n";
    for recipe in [
        "cmake = '.'",
        "command = ['sh', 'make.sh', '{out}']\noutput = '{out}/libacme.so'",
    ] {
        let project = Project::new(&["[plugin.acme]", recipe, X86_FLOOR], &SHARING);
        project.write("CMakeLists.txt", lists);
        project.write("make.sh", script);
        assert_says(
            &refusal(&project),
            &[
                "`popcnt` comes from fast.cc, which was compiled with `-mpopcnt`",
                "plain.cc has `tally<int>` too, without `popcnt`, but the linker kept the copy of fast.cc",
                "help: give each copy a name of its own",
            ],
        );
        project.edit("tally.h", "__attribute__", "static __attribute__");
        project.edit(
            "fast.cc",
            "__attribute__((visibility(\"hidden\")))",
            "static",
        );
        project.build();
    }
}
