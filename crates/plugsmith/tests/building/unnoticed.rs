//! Changes that no compiler or build system reports, and how much is built again for them.

use plugsmith_testkit::run;

use crate::project::*;

const PLUGIN: &str = "x86-64/libacme.so";
const FILES: [(&str, &str); 2] = [
    (
        "src/a.c",
        "#if __has_include(\"option.h\")\n#include \"option.h\"\n#else\n#define OPTION 0\n#endif\n\
         int other(void);\nint answer(void) { return OPTION + FLAG + other(); }\n",
    ),
    ("src/b.c", "int other(void) { return 1; }\n"),
];

/// It builds in the project, as many do, and logs each compilation beside it.
const IN_PLACE: &str = "libacme.so: $(patsubst %.c,%.o,$(wildcard src/*.c))\n\t$(CC) -shared $^ -o $@\n\
    %.o: %.c\n\t@echo $< >>../compiled\n\t$(CC) -DFLAG=10 -c $< -o $@\n";

/// The sources that the Makefile has compiled since the last call.
fn logged(project: &Project) -> Vec<String> {
    let log = project.outside("compiled");
    let text = std::fs::read_to_string(&log).unwrap_or_default();
    std::fs::write(log, "").unwrap();
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn keeps_its_objects_for_an_edit_alone(project: &Project, traced: &str) {
    let answer = || {
        run(project.command(&["build"]).env("PLUGSMITH_TRACE", traced)).exits(0);
        (project.answer(X86, PLUGIN), logged(project).join(" "))
    };
    assert_eq!(answer(), (11, "src/a.c src/b.c".into()));
    project.write("notes.log", "");
    assert_eq!(answer(), (11, String::new()));
    project.edit("src/b.c", "return 1", "return 2");
    assert_eq!(answer(), (12, "src/b.c".into()));
    project.edit("Makefile", "FLAG=10", "FLAG=20");
    assert_eq!(answer(), (22, "src/a.c src/b.c".into()));
    project.write_as_old("src/option.h", "#define OPTION 100\n");
    assert_eq!(answer(), (122, "src/a.c src/b.c".into()));
}

#[test]
fn make_keeps_its_folder_for_an_edit_and_for_nothing_else() {
    let manifest =
        "[plugin.acme]\ncommand = ['make']\noutput = 'libacme.so'\ninputs = ['Makefile', 'src']";
    for traced in ["1", "0"] {
        let project = Project::quick(&[manifest], &FILES);
        project.write("Makefile", IN_PLACE);
        keeps_its_objects_for_an_edit_alone(&project, traced);
    }
}

#[test]
fn a_header_that_was_looked_for_recompiles_only_what_looked() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nadd_library(acme SHARED src/a.c src/b.c)\n";
    for recipe in ["sources = ['src/*.c']", "cmake = '.'"] {
        let project = Project::quick(&["[plugin.acme]\ndefines = { FLAG = 10 }", recipe], &FILES);
        project.write("CMakeLists.txt", lists);
        project.build();
        project.write_as_old("src/option.h", "#define OPTION 100\n");
        assert_eq!(compiled(&project.build()), ["src/a.c x86-64"], "{recipe}");
        assert_eq!(project.answer(X86, PLUGIN), 111);
    }
}

#[test]
fn a_header_that_cmake_no_longer_generates_is_gone() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nconfigure_file(option.in option.h)\n\
        add_library(acme SHARED src/a.c src/b.c)\ntarget_include_directories(acme PRIVATE ${CMAKE_BINARY_DIR})\n";
    let project = Project::quick(
        &["[plugin.acme]\ndefines = { FLAG = 10 }\ncmake = '.'"],
        &FILES,
    );
    project.write("CMakeLists.txt", lists);
    project.write("option.in", "#define OPTION 100\n");
    project.build();
    project.edit("CMakeLists.txt", "project(", "# A comment.\nproject(");
    assert_eq!(compiled(&project.build()), [""; 0]);
    project.edit("CMakeLists.txt", "configure_file", "# configure_file");
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 11);
}

#[test]
fn a_command_that_goes_by_its_own_marks_is_run_again_from_nothing() {
    let script = r#"cd "$PLUGSMITH_OUT"; [ -e built ] && exit
        $CC -DFLAG=10 -shared "$0"/src/*.c -o libacme.so && echo >>built"#;
    let manifest = format!("[plugin.acme]\ncommand = ['sh', '-c', '''{script}''', '{{root}}']");
    let project = Project::quick(&[&manifest], &FILES);
    project.build();
    project.edit("src/b.c", "return 1", "return 2");
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 12);
}

#[test]
fn neither_half_a_file_nor_a_source_that_make_touches_goes_stale() {
    let manifest = "[plugin.acme]\ncommand = ['sh', '-c', 'make -C \"$0\" -f \"$1/Makefile\" \"S=$1/src\"', '{out}', '{root}']\n\
        inputs = ['Makefile', 'src']";
    let makefile = "libacme.so: made.c\n\ttouch '$(S)/a.c'\n\t$(CC) -DFLAG=10 -shared '$(S)/a.c' $< -o $@\n\
        made.c:\n\t(test -z \"$$(printenv full)\" && cat '$(S)/b.c') >$@\n";
    let project = Project::quick(&[manifest], &FILES);
    project.write("Makefile", makefile);
    run(project.command(&["build"]).env("full", "1")).exits(1);
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 11);
    assert!(!project.build().stderr.contains("Building"));
    project.edit("src/a.c", "OPTION 0", "OPTION 100");
    project.build();
    assert_eq!(project.answer(X86, PLUGIN), 111);
}
