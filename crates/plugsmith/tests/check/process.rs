//! A file is judged as part of the process and the package that it is in.

use crate::{ANDROID, ARM64, ATOMIC, Bench, PLAIN, USES_PLAIN, assert_has, skipped};

const WHEEL: &str = "-1-py3-none-manylinux_2_28_aarch64.whl";
const EXTENSION: &str = "int plain(void); int PyInit_e(void) { return plain(); }";

#[test]
fn an_extension_has_the_libraries_of_its_interpreter() {
    let bench = Bench::new();
    let source = "double cos(double); double NAME(double x) { return cos(x); }";
    bench.library("gcc", "e.so", &source.replace("NAME", "PyInit_e"), "");
    bench.library("gcc", "libplain.so", &source.replace("NAME", "entry"), "");
    bench.expect("e.so --sysroot / --only dep", 0, &[]);
    bench.expect(
        "libplain.so --sysroot / --only dep",
        1,
        &["error dep-symbol cos"],
    );
}

#[test]
fn a_plugin_has_the_symbols_of_a_program_in_its_system() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "root/usr/lib/plugin.so", USES_PLAIN, "");
    bench.expect("root --only dep", 1, &["error dep-symbol plain"]);
    bench.write("host.c", format!("{PLAIN} int main(void) {{}}"));
    bench.tool(&format!("{ARM64} -rdynamic host.c -o root/usr/lib/host"));
    assert_has(
        &bench.expect("root --only dep", 0, &[]).to_string(),
        "a plugin of host",
    );
}

#[test]
fn a_wheel_must_bring_what_neither_its_tag_nor_a_requirement_has() {
    let bench = Bench::new();
    bench.library(ARM64, "base/libplain.so", PLAIN, "");
    bench.library(ARM64, "acme/e.so", EXTENSION, "base/libplain.so");
    bench.write("base-1.dist-info/METADATA", "Name: Acme.Base\n");
    bench.zip(&format!("base{WHEEL}"), "base base-1.dist-info");
    for (requires, inputs, status, findings) in [
        ("", "", 1, &["error dep-missing libplain.so"][..]),
        (
            "Requires-Dist: acme_base>=1\n",
            "",
            0,
            &["warning dep-missing libplain.so"],
        ),
        (
            "Requires-Dist: acme_base>=1\n",
            &format!("base{WHEEL}"),
            0,
            &[],
        ),
        (
            "",
            &format!("base{WHEEL}"),
            1,
            &["error dep-missing libplain.so"],
        ),
    ] {
        bench.write(
            "acme-1.dist-info/METADATA",
            format!("Name: acme\n{requires}"),
        );
        bench.zip(&format!("acme{WHEEL}"), "acme acme-1.dist-info");
        bench.expect(
            &format!("acme{WHEEL} {inputs} --only dep"),
            status,
            findings,
        );
    }
}

#[test]
fn an_installed_python_package_has_the_libraries_of_other_packages_only() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "site-packages/base/lib/libplain.so", PLAIN, "");
    bench.library(
        ARM64,
        "site-packages/acme/e.so",
        EXTENSION,
        "site-packages/base/lib/libplain.so",
    );
    bench.write("site-packages/acme-1.dist-info/METADATA", "");
    bench.expect("site-packages --sysroot root --only dep", 0, &[]);
    bench.copy("site-packages/acme/e.so", "site-packages/base/e.so");
    bench.expect(
        "site-packages --sysroot root --only dep",
        1,
        &["error dep-missing libplain.so"],
    );
}

#[test]
fn one_build_of_several_must_run() {
    let (bench, lse) = (Bench::new(), ["error isa-required lse"]);
    let check = |status, findings: &[&str]| {
        bench.expect("in --cpu cortex-a53 --only isa", status, findings)
    };
    bench.library(ARM64, "in/libk_armv8_2.so", ATOMIC, "-march=armv8.2-a");
    bench.library(ARM64, "in/libother.so", PLAIN, "");
    check(1, &lse);
    bench.library(ARM64, "in/libk.so", ATOMIC, "");
    assert_has(&check(0, &[]).to_string(), "is taken to check the CPU");
    bench.library(ARM64, "in/libuser.so", USES_PLAIN, "in/libk_armv8_2.so");
    check(1, &lse);
}

#[test]
fn builds_are_told_by_their_names_and_folders() {
    const KERNEL: &str = r#"void run(void) { __asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0"); }"#;
    const V3: &str = "glibc-hwcaps/x86-64-v3/libk.so";
    const V2: &str = "glibc-hwcaps/x86-64-v2/libk.so";
    let (error, warning) = (["error isa-required avx2"], ["warning isa-required avx2"]);
    let bench = Bench::new();
    let cases = [
        ("libk_def.so.2", "libk_avx2.so.2", &[][..]),
        ("libk-generic.so", "libk-avx2.so", &[]),
        ("noavx/libk.so", "avx2/libk.so", &[]),
        ("libk.so", V3, &[]),
        // The CPU has what these names ask for.
        ("libk.so", "libk_avx.so", &warning),
        ("libk.so", V2, &error),
        // These are no builds of one thing for two CPUs.
        ("libk.so", "libk_generic.so", &error),
        ("one/libk.so", "avx2/libk.so", &error),
        ("libk.so", "svelte/libk.so", &error),
        ("libk_base.so", "libk_sserver.so", &error),
        ("libk.so.1", "avx2/libk.so.2", &error),
    ];
    for (case, (plain, tuned, findings)) in cases.into_iter().enumerate() {
        bench.library("gcc", &format!("{case}/{plain}"), PLAIN, "");
        bench.library("gcc", &format!("{case}/{tuned}"), KERNEL, "");
        let command = format!("{case} --cpu sandybridge --only isa");
        bench.expect(&command, (findings == error).into(), findings);
    }
    bench.expect("3 --at-least x86-64 --only isa", 0, &[]);
    bench.expect("5 --cpu x86-64 --only isa", 0, &[]);
    bench.expect("5 --at-least x86-64 --only isa", 1, &error);
    // glibc chooses even for a file that needs the library.
    bench.library("gcc", "3/libuser.so", USES_PLAIN, "3/libk.so");
    bench.expect("3 --cpu sandybridge --only isa", 0, &[]);
    bench.library(ARM64, "mixed/libk_neon.so", PLAIN, "");
    bench.library("gcc", "mixed/libk_avx2.so", KERNEL, "");
    bench.expect("mixed --cpu sandybridge --only isa", 1, &error);
}

#[test]
fn nothing_need_link_a_static_library_in_a_larger_input() {
    let bench = Bench::new();
    bench.library(ARM64, "in/libplain.so", PLAIN, "");
    bench.write("a.c", ATOMIC);
    bench.tool(&format!("{ARM64} -O1 -march=armv8.2-a -c a.c"));
    bench.tool("ar rc in/liba.a a.o");
    let device = "--cpu cortex-a53 --only isa";
    bench.expect(&format!("in {device}"), 0, &["warning isa-required lse"]);
    bench.expect(
        &format!("in/liba.a {device}"),
        1,
        &["error isa-required lse"],
    );
}

#[test]
fn an_installed_environment_is_taken_to_have_x86_64_v2_until_a_cpu_is_named() {
    let (bench, file) = (Bench::new(), "venv/lib/python3.11/site-packages/acme/e.so");
    let using = |instruction| format!("void run(void) {{ __asm__ volatile(\"{instruction}\"); }}");
    bench.library("gcc", file, &using("haddps %xmm0, %xmm0"), "");
    bench.copy(file, "folder/e.so");
    bench.expect("venv --only isa", 0, &["warning isa-required sse3"]);
    let condensed = bench.check("venv --only isa --system debian-11 --system debian-12");
    assert_has(&condensed.exits(0).stdout, "no CPU was named");
    for other in ["venv --cpu x86-64", "folder", file] {
        bench.expect(
            &format!("{other} --only isa"),
            1,
            &["error isa-required sse3"],
        );
    }
    bench.library("gcc", file, &using("vzeroupper"), "");
    bench.expect("venv --only isa", 1, &["error isa-required avx"]);
}

#[test]
fn a_build_that_is_asked_for_its_score_must_survive_that() {
    let bench = Bench::new();
    bench.library(
        ARM64,
        "in/libggml-cpu-old.so",
        "int ggml_backend_score(void) { return 1; }",
        "",
    );
    for (more, findings) in [
        ("int ggml_backend_score(void) { return 0; }", &[][..]),
        ("int ggml_backend_score(void) { return __atomic_add_fetch(&count, 2, 5); }", &["error isa-required lse"]),
        (
            "int ggml_backend_score(void) { return 0; }
            __attribute__((constructor)) static void start(void) { __atomic_add_fetch(&count, 2, 5); }",
            &["error isa-required lse"],
        ),
        ("int ggml_backend_score(void) { return helper(); }", &["error isa-required lse"]),
        (
            "int ggml_backend_score(void) { return 0; }
            __attribute__((constructor)) static void start(void) { helper(); }",
            &["error isa-required lse"],
        ),
        (
            "int ggml_backend_score(void) { return 0; }
            __attribute__((constructor)) void start(void) { __atomic_add_fetch(&count, 2, 5); }",
            &["error isa-required lse"],
        ),
        (
            "int ggml_backend_score(void) { return 0; }
            __attribute__((destructor)) static void end(void) { helper(); }",
            &["error isa-required lse"],
        ),
        (
            "int ggml_backend_score(void) { return 0; } static int (*volatile table[])(void) = { helper };
            __attribute__((constructor)) static void start(void) { table[0](); }",
            &["error isa-required lse"],
        ),
    ] {
        let helper = "int helper(void) { return __atomic_add_fetch(&count, 3, 5); }";
        let source = format!("{ATOMIC} {helper} {more}");
        bench.library(ARM64, "in/libggml-cpu-new.so", &source, "-march=armv8.2-a");
        bench.expect("in --cpu cortex-a53 --only isa", findings.len() as i32, findings);
    }
}

#[test]
fn nothing_runs_an_object_in_a_root_file_system_or_one_for_another_machine() {
    let bench = Bench::new();
    bench.sysroot();
    bench.write("a.c", ATOMIC);
    bench.tool(&format!(
        "{ARM64} -O1 -march=armv8.2-a -c a.c -o root/lib/a.o"
    ));
    bench.tool("ar rc root/lib/liba.a root/lib/a.o");
    let report = bench.expect("root --cpu cortex-a53 --only abi", 0, &[]);
    assert_eq!(report["ignored"].as_array().unwrap().len(), 2);
    bench.expect(
        "root/lib/liba.a --cpu cortex-a53 --only isa",
        1,
        &["error isa-required lse"],
    );

    bench.library(ARM64, "in/liba.so", PLAIN, "");
    bench.tool("gcc -c a.c -o in/a.o");
    bench.expect("in --cpu cortex-a53 --only abi", 0, &[]);
    bench.expect(
        "in/a.o --cpu cortex-a53 --only abi",
        1,
        &["error abi-arch x86_64"],
    );
}

#[test]
fn an_image_can_be_the_sysroot() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "root/usr/lib/libplain.so", PLAIN, "");
    bench.library(ARM64, "libuser.so", USES_PLAIN, "root/usr/lib/libplain.so");
    bench.tool("tar -C root -cf whole.tar .");
    bench.tool("tar -C root --exclude libplain.so -cf less.tar .");
    bench.expect("libuser.so --sysroot whole.tar --only dep", 0, &[]);
    bench.expect(
        "libuser.so --sysroot less.tar --only dep",
        1,
        &["error dep-missing libplain.so"],
    );
}

#[test]
fn code_for_other_gpus_is_a_fault_only_where_it_would_be_used() {
    let bench = Bench::new();
    bench.write(
        "k.hip",
        "__attribute__((global)) void k(float *p) { *p = 1; }",
    );
    for gpu in ["gfx90a", "gfx1030"] {
        bench.tool(&format!("clang-22 -x hip --offload-arch={gpu} --offload-device-only -nogpuinc -nogpulib -O2 k.hip -o k.bin"));
        let source = "__asm__(\".section .rodata; .balign 4096; .incbin \\\"k.bin\\\"; .text\");";
        bench.library("gcc", &format!("{gpu}/libk.so"), source, "");
        bench.tool(&format!("gcc -c source.c -o {gpu}.o"));
    }
    bench.expect(
        "gfx90a --gpu sm_90 --only gpu",
        0,
        &["warning gpu-no-image sm_90"],
    );
    bench.expect(
        "gfx90a --gpu gfx1030 --only gpu",
        1,
        &["error gpu-no-image gfx1030"],
    );
    bench.expect(
        "gfx90a/libk.so --gpu sm_90 --only gpu",
        1,
        &["error gpu-no-image sm_90"],
    );
    bench.tool("ar rc libk.a gfx90a.o gfx1030.o");
    bench.expect("libk.a --gpu gfx1030 --only gpu", 0, &[]);
    bench.expect(
        "libk.a --gpu gfx1100 --only gpu",
        1,
        &["error gpu-no-image gfx1100"],
    );
}

#[test]
fn two_copies_of_a_runtime_clash() {
    let bench = Bench::new();
    let source = "#include <sstream>\nvoid entry() { std::ostringstream() << 1; }";
    bench.library("g++", "libshared.so", source, "");
    bench.library("g++", "libleaky.so", source, "-static-libstdc++");
    bench.library(
        "g++",
        "libtight.so",
        source,
        "-static-libstdc++ -Wl,--exclude-libs,ALL",
    );
    bench.expect(
        "libleaky.so libshared.so --only dep",
        0,
        &["warning dep-clash libstdc++.so.6"],
    );
    bench.expect("libtight.so libshared.so --only dep", 0, &[]);

    for (runtime, user) in [("libgomp.so.1", "liba.so"), ("libiomp5.so", "libb.so")] {
        bench.library("gcc", &format!("in/{runtime}"), PLAIN, "");
        bench.library(
            "gcc",
            &format!("in/{user}"),
            USES_PLAIN,
            &format!("in/{runtime}"),
        );
    }
    bench.expect("in --only dep", 0, &["warning dep-clash libiomp5.so"]);
}

#[test]
fn nvrtc_needs_its_builtins_by_their_whole_name() {
    let bench = Bench::new();
    let source = "void *dlopen(const char *, int); void *entry(void) { return dlopen(\"libnvrtc-builtins.so.12.4\", 2); }";
    bench.library("gcc", "in/libnvrtc.so.12", source, "-Wl,-rpath,$ORIGIN");
    bench.library("gcc", "in/libnvrtc-builtins.so", PLAIN, "");
    bench.expect(
        "in --sysroot / --only dep",
        1,
        &["error dep-missing libnvrtc-builtins.so.12.4"],
    );
    bench.link("in/libnvrtc-builtins.so.12.4", "libnvrtc-builtins.so");
    bench.expect("in --sysroot / --only dep", 0, &[]);
}

#[test]
fn a_64_bit_android_library_is_held_to_16k_pages() {
    let bench = Bench::new();
    bench.library(
        ANDROID,
        "lib/arm64-v8a/liba.so",
        PLAIN,
        "-Wl,-z,max-page-size=4096",
    );
    bench.zip("a.apk", "lib");
    bench.expect("a.apk --only abi", 1, &["error abi-page-size 4k"]);
    bench.expect("a.apk --only abi --page-size 4k", 0, &[]);
}

#[test]
fn an_old_glibc_holds_a_segment_to_its_stated_alignment() {
    let bench = Bench::new();
    bench.library("gcc", "liba.so", ATOMIC, "");
    let mut bytes = std::fs::read(bench.path("liba.so")).unwrap();
    let headers = (0..usize::from(bytes[56])).map(|index| 64 + 56 * index);
    let last = headers
        .filter(|&at| bytes[at..at + 4] == [1, 0, 0, 0])
        .max()
        .unwrap();
    bytes[last + 48..last + 56].copy_from_slice(&0x20_0000_u64.to_le_bytes());
    bench.write("liba.so", bytes);
    bench.expect(
        "liba.so --glibc 2.31 --only abi",
        1,
        &["error abi-page-size 0x200000"],
    );
    bench.expect("liba.so --glibc 2.35 --only abi", 0, &[]);
}

#[test]
fn a_package_says_when_its_tune_or_its_operating_system_is_not_known() {
    let bench = Bench::new();
    bench.library(ARM64, "in/usr/lib/liba.so", PLAIN, "");
    bench.write(
        "in/DEBIAN/control",
        "Package: a\nVersion: 1\nArchitecture: acme-board\nMaintainer: a\nDescription: a\n",
    );
    bench.tool("dpkg-deb -b in a.ipk");
    assert_eq!(skipped(&bench.expect("a.ipk --only isa", 0, &[])), ["isa"]);
    assert!(skipped(&bench.expect("a.ipk --only isa --cpu cortex-a53", 0, &[])).is_empty());

    bench.write("other/a.dll", "MZ and more");
    assert_has(&bench.check("other").exits(2).stderr, "a Windows file");
}
