//! The Android NDK, as a folder of that shape around Clang. musl stands in for bionic's headers
//! and stubs, so what is built here is looked at and never run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use plugsmith_cpu::Cpu;
use plugsmith_testkit::{TempDir, run, scratch, tool, write};
use plugsmith_toolchains::{Needs, Setup, Target, resolve};

use crate::{Project, assert_says, llvm, script, uses_sdot};

const TARGET: &str = "aarch64-linux-android24";
const VARIANTS: [&str; 2] = ["armv8-a", "armv8.2-a+dotprod"];

/// What the NDK's Clang does by itself and Debian's does not.
const DEFAULTS: &str = "--start-no-unused-arguments --rtlib=compiler-rt --unwindlib=libunwind \
    -stdlib=libc++ --end-no-unused-arguments";

/// The note by which the NDK's start-up files mark a file as Android's.
const IDENT: &str = r#"
    .section .note.android.ident, "a", %note
    .balign 4
    .long 8, 4, 1
    .asciz "Android"
    .long LEVEL
"#;

const DLOPEN: &str = "void *dlopen(const char *name, int flags) { return 0; }";

/// The NDK's compilers and tools, as scripts around this machine's.
fn add_programs(llvm: &Path) {
    let resources = llvm.join("lib/clang/22");
    for name in ["clang", "clang++"] {
        let body = format!(
            "exec {name}-22 {DEFAULTS} -resource-dir '{}' \"$@\"",
            resources.display()
        );
        script(llvm, &format!("bin/{name}"), &body);
    }
    for name in ["ar", "ranlib", "strip", "objcopy"] {
        script(
            llvm,
            &format!("bin/llvm-{name}"),
            &format!("exec llvm-{name}-22 \"$@\""),
        );
    }
    let ask = |program, option| tool(llvm, program, [option]).stdout.trim().to_owned();
    fs::create_dir_all(resources.join("lib/linux")).unwrap();
    symlink(
        ask("clang-22", "-print-resource-dir") + "/include",
        resources.join("include"),
    )
    .unwrap();
    let builtins = resources.join("lib/linux/libclang_rt.builtins-aarch64-android.a");
    symlink(
        ask("aarch64-linux-gnu-gcc", "-print-libgcc-file-name"),
        builtins,
    )
    .unwrap();
}

/// Three kinds of libOpenCL.so, each in a folder of its own.
fn add_opencl(work: &Path, clang: impl Fn(&str, &str, &[&str], &Path)) {
    write(work, "versions", "OPENCL_1.0 { global: clFinish; };");
    for (folder, option) in [
        ("vendor", "-soname,libOpenCL.so"),
        ("mali", "-soname,libGLES_mali.so"),
        ("khronos", "-soname,libOpenCL.so,--version-script=versions"),
    ] {
        clang(
            "stub.c",
            "int clFinish(void *queue) { return 0; }",
            &[
                "-shared",
                "-nostdlib",
                "-fuse-ld=lld",
                &format!("-Wl,{option},-z,max-page-size=16384"),
            ],
            &write(work, &format!("{folder}/libOpenCL.so"), ""),
        );
    }
}

fn ndk() -> TempDir {
    let ndk = scratch();
    let work = ndk.path();
    write(
        work,
        "source.properties",
        "Pkg.Desc = Android NDK\nPkg.Revision = 27.2.12479018\n",
    );
    let llvm = work.join("toolchains/llvm/prebuilt/linux-x86_64");
    add_programs(&llvm);
    let musl = Target::parse("aarch64-unknown-linux-musl").unwrap();
    let musl = resolve(&musl, None, &Needs::default(), &Setup::default()).unwrap();
    let flags = musl.cflags(&Cpu::baseline(musl.target().arch()));
    let headers = flags
        .iter()
        .find(|flag| flag.ends_with("include/aarch64-linux-musl"))
        .unwrap();
    let of_musl = |name| {
        musl.library_dirs()
            .iter()
            .map(|it| it.join(name))
            .find(|it| it.exists())
            .unwrap()
    };
    let include = llvm.join("sysroot/usr/include");
    write(&include, "CL/cl.h", "int clFinish(void *queue);\n");
    symlink(headers, include.join("aarch64-linux-android")).unwrap();

    let libraries = llvm.join("sysroot/usr/lib/aarch64-linux-android");
    let clang = |source: &str, text: &str, flags: &[&str], output: &Path| {
        write(work, source, text);
        let words = [
            "--target=aarch64-linux-android21",
            source,
            "-o",
            output.to_str().unwrap(),
        ];
        tool(work, "clang-22", words.iter().chain(flags));
    };
    let stub = |folder: &Path, name: &str, text: &str| {
        let soname = format!("-Wl,-soname,{name},-z,max-page-size=16384");
        clang(
            "stub.c",
            text,
            &["-shared", "-nostdlib", "-fuse-ld=lld", &soname],
            &folder.join(name),
        );
    };
    for level in ["21", "24", "26"] {
        let folder = libraries.join(level);
        write(&folder, "libc++.so", "INPUT(-lc++_shared)\n");
        write(&folder, "libunwind.a", "!<arch>\n");
        fs::copy(of_musl("libc.so"), folder.join("libc.so")).unwrap();
        stub(&folder, "libm.so", "");
        stub(&folder, "libdl.so", DLOPEN);
        let ident = IDENT.replace("LEVEL", level);
        clang("crt.s", &ident, &["-c"], &folder.join("crtbegin_so.o"));
        let start = format!("{ident}.text\n.globl _start\n_start: b main\n");
        clang("crt.s", &start, &["-c"], &folder.join("crtbegin_dynamic.o"));
        for name in ["crtend_so.o", "crtend_android.o"] {
            clang("crt.s", "", &["-c"], &folder.join(name));
        }
    }
    stub(
        &libraries,
        "libc++_shared.so",
        "void *_Znwm(unsigned long size) { return 0; }",
    );
    clang("dl.c", DLOPEN, &["-c"], &work.join("dl.o"));
    let archive = libraries.join("libdl.a");
    tool(
        work,
        "llvm-ar-22",
        ["rc", archive.to_str().unwrap(), "dl.o"],
    );

    add_opencl(work, clang);
    ndk
}

#[test]
fn builds_for_an_api_level_with_16_kib_pages() {
    let ndk = ndk();
    let vendor = format!("link = [\"{}/vendor/libOpenCL.so\"]", ndk.path().display());
    let project = Project::new(TARGET, &VARIANTS, &vendor, "");
    let source = "extern \"C\" {\n#include <CL/cl.h>\n}\n\
        #if __ANDROID_API__ != 24\n#error\n#endif\nint *make() { return new int(clFinish(0)); }\n";
    project.write("src/make.cc", source);
    run(project.build(&[]).env("ANDROID_NDK_HOME", ndk.path())).exits(0);
    run(project
        .plugsmith(&["build", "--out", "app"])
        .env("ANDROID_NDK_HOME", ndk.path()))
    .exits(0);

    assert_eq!(
        VARIANTS.map(|variant| uses_sdot(&project.plugin(variant))),
        [false, true]
    );
    let plugin = project.plugin("armv8-a");
    assert_says(
        &llvm("readelf", "-d", &plugin),
        &["[libc++_shared.so]", "[libOpenCL.so]", "[libacme.so]"],
    );
    let headers = llvm("readelf", "-l", &plugin);
    let loads: Vec<_> = headers
        .lines()
        .filter(|line| line.trim_start().starts_with("LOAD"))
        .collect();
    assert!(
        !loads.is_empty() && loads.iter().all(|line| line.ends_with("0x4000")),
        "{headers}"
    );

    let files = tool(project.path(), "find", ["bundle", "app", "-name", "*.so"]).stdout;
    assert_says(
        &files,
        &[
            "bundle/lib/libc++_shared.so",
            "app/jniLibs/arm64-v8a/libc++_shared.so",
            "app/jniLibs/arm64-v8a/libacme.so",
        ],
    );
    assert!(
        !files.contains("libOpenCL") && !files.contains("libc.so"),
        "{files}"
    );
}

#[test]
fn an_aar_has_every_variant_and_the_public_headers() {
    let (ndk, project) = (
        ndk(),
        Project::new(TARGET, &VARIANTS, "", "formats = [\"aar\"]"),
    );
    let manifest = fs::read_to_string(project.path().join("plugsmith.toml")).unwrap();
    project.write(
        "plugsmith.toml",
        &manifest.replace("[package]", "[package]\nheaders = [\"api\"]"),
    );
    project.write("api/acme.h", "");
    run(project
        .plugsmith(&["build"])
        .env("ANDROID_NDK_HOME", ndk.path()))
    .exits(0);
    let aar = "dist/acme-1.0.0.aar";
    assert_says(
        &tool(project.path(), "unzip", ["-Z1", aar]).stdout,
        &[
            "jni/arm64-v8a/libacme.so",
            "jni/arm64-v8a/libacme.armv8.2-a+dotprod.so",
            "prefab/modules/acme/include/api/acme.h",
        ],
    );
    run(&mut project.plugsmith(&["check", aar, "--cpu", "cortex-a53"])).exits(0);
    run(&mut project.plugsmith(&["release", "dist", "--out", "release"])).exits(0);
}

#[test]
fn cmake_knows_that_it_builds_for_android() {
    let (ndk, project) = (ndk(), Project::new(TARGET, &["armv8-a"], "", ""));
    project.build_with("cmake = \".\"");
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(acme C)\n\
        find_library(DL dl REQUIRED)\nfind_path(CL CL/cl.h REQUIRED)\n\
        if(ANDROID AND ANDROID_ABI STREQUAL arm64-v8a)\nadd_library(acme SHARED src/open.c)\nendif()\n\
        target_link_libraries(acme ${DL})\n";
    project.write("CMakeLists.txt", lists);
    let source = "#include <dlfcn.h>\nvoid *find(char *name) { return dlopen(name, RTLD_NOW); }\n";
    project.write("src/open.c", source);
    run(project.build(&[]).env("ANDROID_NDK_HOME", ndk.path())).exits(0);
    assert_says(
        &llvm("readelf", "-l", &project.plugin("armv8-a")),
        &["0x4000"],
    );
    // With libdl.a the plugin would have a `dlopen` of its own.
    let imports = llvm("nm", "-Du", &project.plugin("armv8-a"));
    assert_says(&imports, &["U dlopen"]);
}

#[test]
fn an_app_is_told_what_keeps_it_from_the_vendors_opencl() {
    let ndk = ndk();
    let linking = |folder: &str| {
        let link = format!(
            "link = [\"{}/{folder}/libOpenCL.so\"]",
            ndk.path().display()
        );
        let project = Project::new(TARGET, &["armv8-a"], &link, "");
        let source = "#include <CL/cl.h>\nint finish(void) { return clFinish(0); }\n";
        project.write("src/finish.c", source);
        project
    };
    let build = |project: &Project| {
        let mut build = project.plugsmith(&["build", "--out", "app"]);
        run(build.env("ANDROID_NDK_HOME", ndk.path()))
            .exits(0)
            .stderr
    };
    let element = r#"<uses-native-library android:name="libOpenCL.so" android:required="false" />"#;
    let project = linking("vendor");
    for (app, is_told) in [
        (format!("<!-- {element} -->"), true),
        (element.into(), false),
    ] {
        project.write("app/AndroidManifest.xml", &app);
        let said = build(&project);
        assert_eq!(said.contains(element), is_told, "{said}");
        assert_eq!(said.matches("<uses-native").count(), usize::from(is_told));
        assert!(!said.contains("Mali"), "{said}");
    }
    assert_says(
        &build(&linking("mali")),
        &[
            "libacme.so needs libGLES_mali.so",
            "android:name=\"libGLES_mali.so\"",
        ],
    );
    assert_says(
        &build(&linking("khronos")),
        &["libacme.so needs versions of libOpenCL.so"],
    );
}

#[test]
fn a_level_without_libraries_means_the_one_below_and_a_later_one_is_refused() {
    let ndk = ndk();
    let project = Project::new("aarch64-linux-android25", &["armv8-a"], "", "");
    project.write(
        "src/level.c",
        "#if __ANDROID_API__ != 24\n#error\n#endif\nint level;\n",
    );
    run(project.build(&[]).env("ANDROID_NDK_HOME", ndk.path())).exits(0);

    let project = Project::new("aarch64-linux-android30", &["armv8-a"], "", "");
    let built = run(project.build(&[]).env("ANDROID_NDK_HOME", ndk.path())).exits(2);
    assert_says(&built.stderr, &["API level 30", "21 to 26"]);
}

#[test]
fn without_an_ndk_it_says_where_to_point() {
    let project = Project::new(TARGET, &["armv8-a"], "", "");
    let mut build = project.build(&[]);
    for name in ["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK"] {
        build.env_remove(name);
    }
    assert_says(
        &run(&mut build).exits(2).stderr,
        &["the Android NDK is missing", "ANDROID_NDK_HOME"],
    );
    let built = run(build.env("ANDROID_NDK_HOME", project.path())).exits(2);
    assert_says(&built.stderr, &["toolchains/llvm/prebuilt"]);
}
