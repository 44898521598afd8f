//! Meson as a build system.

use plugsmith_testkit::run;

use crate::project::*;

#[test]
fn options_and_their_defaults_take_effect_when_they_change() {
    let files = [
        ("meson.build", "project('acme', 'c')\nsubdir('src')\n"),
        (
            "meson_options.txt",
            "option('base', type: 'integer', value: 10)\noption('twice', type: 'boolean', value: false)\n",
        ),
        (
            "src/meson.build",
            "base = get_option('base') * (get_option('twice') ? 2 : 1)\n\
             part = shared_library('part', 'part.c', c_args: '-DBASE=@0@'.format(base))\n\
             shared_module('theirs', 'a.c', link_with: part)\n",
        ),
        ("src/part.c", "int part(void) { return BASE; }\n"),
        (
            "src/a.c",
            "int part(void);\nint answer(void) { return part() + MORE; }\n",
        ),
    ];
    let plugin = "[plugin.acme]\nmeson = '.'\nmeson-target = 'theirs'\ndefines = { MORE = 1 }\n\
        options = { base = 20, twice = true }";
    let project = Project::new(&[plugin, ARM_FLOOR], &files);
    let answer = || {
        project.build();
        project.answer(ARM, "armv8-a/libacme.so")
    };
    assert_eq!(answer(), 41);
    project.edit("plugsmith.toml", "base = 20, ", "");
    assert_eq!(answer(), 21);
    project.write_as_old("meson_options.txt", &files[1].1.replace("10", "30"));
    assert_eq!(answer(), 61);

    project.edit("plugsmith.toml", "'theirs'", "'other'");
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stderr,
        &["built no libother.so"],
    );
}

#[test]
fn a_dependency_is_found_in_the_library_that_installs_it() {
    let files = [
        (
            "fft/meson.build",
            "project('fft', 'c')\nfft = library('fft', 'fft.c', install: true)\n\
             install_headers('fft.h', subdir: 'fft-1')\n\
             import('pkgconfig').generate(fft, subdirs: 'fft-1')\n",
        ),
        ("fft/fft.c", "int fft(void) { return 5; }\n"),
        ("fft/fft.h", "int fft(void);\n"),
        (
            "acme/meson.build",
            "project('acme', 'c')\nshared_module('acme', 'a.c', dependencies: dependency('fft'))\n",
        ),
        (
            "acme/a.c",
            "#include <fft.h>\nint answer(void) { return fft(); }\n",
        ),
    ];
    let manifest = "[library.fft]\nmeson = 'fft'\n[plugin.acme]\nmeson = 'acme'\nlink = ['fft']";
    let project = Project::new(&[manifest, ARM_FLOOR], &files);
    project.build();
    assert_eq!(project.answer(ARM, "armv8-a/libacme.so"), 5);
}

#[test]
fn meson_and_nasm_are_fetched() {
    let files = [
        (
            "meson.build",
            "project('acme', 'c', 'nasm')\nshared_module('acme', 'a.c', 'seven.asm')\n",
        ),
        (
            "a.c",
            "int seven(void);\nint answer(void) { return seven(); }\n",
        ),
        (
            "seven.asm",
            "global seven:function\nsection .text\nseven: mov eax, 7\nret\n\
             section .note.GNU-stack noalloc noexec\n",
        ),
    ];
    let plugin = "[plugin.acme]\nmeson = '.'\ntools = ['nasm']";
    let project = Project::new(&[plugin, X86_FLOOR], &files);
    let bin = project.outside("bin");
    let script = r#"mkdir "$0" && ln -s /usr/bin/* "$0" && rm -f "$0/meson" "$0/nasm""#;
    project.tool("sh", &["-c", script, bin.to_str().unwrap()]);
    run(project.command(&["build"]).env("PATH", &bin)).exits(0);
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 7);
}
