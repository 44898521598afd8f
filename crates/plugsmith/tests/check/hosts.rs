//! What an interpreter, a wheel's requirements and the other libraries of a process bring.

use super::*;

const TAG: &str = "manylinux_2_28_x86_64";
const STREAM: &str = "#include <sstream>\nvoid entry() { std::ostringstream() << 1; }";
const LINKED: &str = "-Wl,--no-as-needed,-rpath,$ORIGIN";

/// Packs the folder `name` as a wheel, and returns the wheel's name.
fn wheel(bench: &Bench, name: &str, tag: &str, metadata: &str) -> String {
    let (info, file) = (
        format!("{name}-1.dist-info"),
        format!("{name}-1-py3-none-{tag}.whl"),
    );
    bench.write(
        &format!("{info}/METADATA"),
        format!("Name: {name}\n{metadata}\n"),
    );
    bench.zip(&file, &format!("{name} {info}"));
    file
}

/// The source of a function that calls some others.
fn calling(name: &str, others: &str) -> String {
    let calls = others
        .split(' ')
        .map(|it| format!("void {it}(void); {it}();"));
    format!("void {name}(void) {{ {} }}", String::from_iter(calls))
}

#[test]
fn only_a_requirement_that_a_user_may_install_can_supply_a_library() {
    let bench = Bench::new();
    bench.library("gcc", "libplain.so", PLAIN, "");
    bench.library("gcc", "acme/e.so", USES_PLAIN, "libplain.so");
    let unused = [
        r#"extra == "test""#,
        r#"sys_platform == "win32""#,
        "platform_system!='Linux'",
        r#"python_version < "3.11" and extra == 'docs'"#,
        r#"(os_name == "nt" or sys_platform == "darwin") and extra == "cuda""#,
        r#"extra == "dev" and (os_name == "posix" or (python_version < "4"))"#,
    ];
    let used = [
        r#"extra == "with-cuda""#,
        r#"platform_system == "Linux" and platform_machine == "x86_64""#,
        r#"sys_platform != "win32""#,
        r#"extra == "test" or extra == "cuda""#,
        r#"sys_platform == "linux" or os_name == "nt" and extra == "test""#,
        r#"("linux" in sys_platform) and (extra == "cuda" or extra == "dev")"#,
        ") or (( and",
    ];
    for (markers, status, severity) in [(&unused[..], 1, "error"), (&used, 0, "warning")] {
        for marker in markers {
            let file = wheel(
                &bench,
                "acme",
                TAG,
                &format!("Requires-Dist: b>=1; {marker}"),
            );
            let finding = format!("{severity} dep-missing libplain.so");
            bench.expect(&format!("{file} --only dep"), status, &[&finding]);
        }
    }
}

#[test]
fn a_musllinux_tag_allows_only_zlib() {
    let bench = Bench::new();
    for (soname, findings) in [
        ("libz.so.1", &[][..]),
        ("libX11.so.6", &["error dep-missing libX11.so.6"]),
    ] {
        bench.library("gcc", soname, PLAIN, "-nostdlib");
        bench.library(
            "gcc",
            "acme/e.so",
            USES_PLAIN,
            &format!("-nostdlib {soname}"),
        );
        let [musl, glibc] = ["musllinux_1_2_x86_64", TAG].map(|tag| wheel(&bench, "acme", tag, ""));
        bench.expect(
            &format!("{musl} --only dep"),
            findings.len() as i32,
            findings,
        );
        bench.expect(&format!("{glibc} --only dep"), 0, &[]);
    }
}

#[test]
fn an_extension_has_all_that_its_interpreter_exports() {
    let bench = Bench::new();
    for (name, uses) in [
        ("start", "napi_module_register napi_create_object uv_run"),
        ("start", "node_module_register _ZN2v87Isolate10GetCurrentEv"),
        (
            "napi_register_module_v1",
            "EVP_sha256 deflate inflateInit2_",
        ),
        ("boot_Acme", "perl_alloc"),
    ] {
        let source = calling(name, &format!("{uses} absent"));
        bench.library("gcc", "e.so", &source, "");
        bench.expect(
            "e.so --sysroot / --only dep",
            1,
            &["error dep-symbol absent"],
        );
    }
    bench.library("gcc", "e.so", &calling("start", "deflate"), "");
    bench.expect(
        "e.so --sysroot / --only dep",
        1,
        &["error dep-symbol deflate"],
    );
}

#[test]
fn a_jvm_has_awt_but_android_has_no_jvm() {
    let bench = Bench::new();
    for (compiler, device, findings) in [
        ("gcc", "--sysroot /", &[][..]),
        (
            ANDROID,
            "--system android-30",
            &["warning dep-missing libjawt.so"],
        ),
    ] {
        bench.library(compiler, "jdk/libjawt.so", PLAIN, "");
        bench.library(
            compiler,
            "libe.so",
            &calling("Java_a_b", "plain"),
            "jdk/libjawt.so",
        );
        bench.expect(&format!("libe.so {device} --only dep"), 0, findings);
    }
}

#[test]
fn a_jdks_own_libraries_have_the_virtual_machine_below_them() {
    let bench = Bench::new();
    let (jvm, check) = ("in/lib/server/libjvm.so", "in --sysroot / --only dep");
    bench.library("gcc", jvm, PLAIN, "");
    bench.library("gcc", "in/lib/libjdwp.so", USES_PLAIN, jvm);
    bench.expect(check, 0, &[]);
    // A library that starts a virtual machine must find it.
    bench.library("gcc", "in/app/libembeds.so", USES_PLAIN, jvm);
    bench.expect(check, 1, &["error dep-missing libjvm.so"]);
}

#[test]
fn the_symbols_of_mkls_layers_are_left_open_in_a_larger_input() {
    let (bench, layer) = (Bench::new(), "in/libmkl_sequential.so.2");
    bench.library("gcc", layer, USES_PLAIN, "");
    let report = bench.expect("in --sysroot / --only dep", 0, &[]);
    assert_has(&report.to_string(), "one layer of a library");
    let alone = format!("{layer} --sysroot / --only dep");
    bench.expect(&alone, 1, &["error dep-symbol plain"]);
}

#[test]
fn any_library_of_an_installed_package_has_pythons_symbols() {
    let bench = Bench::new();
    let installed = "venv/lib/python3.11/site-packages/acme/libhelp.so";
    bench.library("gcc", installed, &calling("help", "PyErr_Clear"), "");
    bench.copy(installed, "target/acme/libhelp.so");
    let check = |input: &str, status, findings: &[&str]| {
        bench.expect(&format!("{input} --sysroot / --only dep"), status, findings);
    };
    check("venv", 0, &[]);
    check(installed, 0, &[]);
    check("target", 1, &["error dep-symbol PyErr_Clear"]);
    bench.write("target/acme-1.dist-info/METADATA", "");
    check("target", 0, &[]);
}

#[test]
fn gccs_own_plugin_is_judged_only_with_its_compiler() {
    let (bench, plugin) = (Bench::new(), "root/lib/libcp1plugin.so.0");
    let error = ["error dep-symbol plain"];
    bench.sysroot();
    bench.library(ARM64, plugin, USES_PLAIN, "");
    let report = bench.expect("root --only dep", 0, &[]);
    assert_has(
        &report.to_string(),
        "a plugin of cc1plus needs that program",
    );
    bench.expect(&format!("{plugin} --sysroot root --only dep"), 1, &error);
    bench.program("root/lib/cc1plus", "", "-rdynamic");
    bench.expect("root --only dep", 1, &error);
}

#[test]
fn openmp_runtimes_clash_across_inputs() {
    let (bench, clash) = (Bench::new(), ["warning dep-clash libiomp5.so"]);
    let pack = |name: &str, runtime: &str, tag: &str| {
        let runtime = format!("{name}/{runtime}");
        bench.library("gcc", &runtime, PLAIN, "");
        bench.library(
            "gcc",
            &format!("{name}/e.so"),
            USES_PLAIN,
            &format!("{LINKED} {runtime}"),
        );
        wheel(&bench, name, tag, "")
    };
    let (a, b) = (
        pack("a", "libgomp-a34b3233.so.1", TAG),
        pack("b", "libiomp5.so", TAG),
    );
    for inputs in [&format!("{a} {b}"), "a b", "a/e.so b/e.so"] {
        bench.expect(&format!("{inputs} --only dep"), 0, &clash);
    }
    // Only one build of a package is installed.
    let other = pack("a", "libiomp5.so", "manylinux_2_34_x86_64");
    bench.expect(&format!("{a} {other} --only dep"), 0, &[]);
}

#[test]
fn openmp_runtimes_clash_in_one_closure_unless_they_are_one_file() {
    let bench = Bench::new();
    bench.library("gcc", "libgomp.so.1", PLAIN, "");
    bench.library("gcc", "libiomp5.so", PLAIN, "");
    bench.library("gcc", "libdep.so", "", &format!("{LINKED} libiomp5.so"));
    bench.library(
        "gcc",
        "liba.so",
        "",
        &format!("{LINKED} libdep.so libgomp.so.1"),
    );
    let report = bench.expect("liba.so --only dep", 0, &["warning dep-clash libiomp5.so"]);
    assert_eq!(list(&report["files"][0]["findings"]).count(), 1);
    bench.remove("libiomp5.so");
    bench.link("libiomp5.so", "libgomp.so.1");
    bench.expect("liba.so --only dep", 0, &[]);
}

#[test]
fn an_exported_libstdcxx_clashes_with_the_files_that_load_it() {
    let (bench, clash) = (Bench::new(), ["warning dep-clash libstdc++.so.6"]);
    bench.library("g++", "in/libleak.so", STREAM, "-static-libstdc++");
    bench.write("main.c", "int main() {}");
    let program = |compiler: &str, name: &str, flags: &str| {
        bench.tool(&format!("{compiler} main.c -o in/{name} {LINKED} {flags}"));
    };
    program("gcc", "plain", "in/libleak.so");
    program("g++", "apart", "");
    bench.expect("in --only dep", 0, &[]);
    program("g++", "first", "in/libleak.so");
    program("g++", "second", "in/libleak.so");
    bench.expect("in/first --only dep", 0, &clash);
    let report = bench.expect("in --only dep", 0, &clash);
    let all = list(&report["files"]).flat_map(|file| list(&file["findings"]));
    assert_eq!(all.count(), 1);
    bench.library(
        "g++",
        "in/libuse.so",
        STREAM,
        &format!("{LINKED} in/libleak.so"),
    );
    bench.expect("in/libuse.so --only dep", 0, &clash);
}

#[test]
fn json_has_every_missing_symbol_and_the_text_stays_short() {
    let bench = Bench::new();
    let names = Vec::from_iter((0..1500).map(|number| format!("u{number}")));
    bench.library("gcc", "liba.so", &calling("entry", &names.join(" ")), "");
    let findings = Vec::from_iter(names.iter().map(|it| format!("error dep-symbol {it}")));
    let args = "liba.so --sysroot / --only dep";
    bench.expect(
        args,
        1,
        &Vec::from_iter(findings.iter().map(String::as_str)),
    );
    assert!(bench.check(args).exits(1).stdout.len() < 4000);
}

#[test]
fn the_alternative_nvrtc_needs_builtins_of_its_own() {
    let (bench, builtins) = (Bench::new(), "libnvrtc-builtins.alt.so.12.8");
    let source = USES_DLOPEN.replace("libmaybe.so.3", builtins);
    bench.library(
        "gcc",
        "in/libnvrtc.alt.so.12",
        &source,
        "-Wl,-rpath,$ORIGIN",
    );
    let args = "in --sysroot / --only dep";
    bench.expect(args, 1, &[&format!("error dep-missing {builtins}")]);
    bench.library("gcc", &format!("in/{builtins}"), PLAIN, "");
    bench.expect(args, 0, &[]);
}
