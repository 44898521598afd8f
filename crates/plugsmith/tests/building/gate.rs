//! The audit as a gate: the usual leaks stop the build, and what is no leak does not.

use crate::project::*;

const SOURCES: &str = "[plugin.acme]\nsources = [\"*.c\"]";

#[track_caller]
fn assert_refused(project: &Project, evidence: &[&str]) -> String {
    let ran = project.plugsmith(&["build"]).exits(1);
    assert_says(&ran.stdout, &["error[isa-required]"]);
    assert_says(&ran.stdout, evidence);
    assert_eq!(project.dist(), [""; 0]);
    ran.stderr
}

#[test]
fn march_native_stops_the_build_and_takes_the_old_bundles_away() {
    let project = Project::new(
        &[SOURCES, "cflags = [\"-O3\"]", X86_FLOOR],
        &[("dot.c", DOT)],
    );
    project.build();
    assert!(project.bundle(X86).exists());
    project.edit("plugsmith.toml", "\"-O3\"", "\"-O3\", \"-march=native\"");
    let stderr = assert_refused(&project, &["avx", "dot", "dot.c:4"]);
    assert_says(&stderr, &["warning: `-march=native` overrides the variant"]);

    let report = json(&project.plugsmith(&["build", "--format", "json"]).exits(1));
    assert_eq!(report["verdict"], "fail");
    assert!(report["bundles"][0]["path"].is_null());
    let files = report["files"].as_array().unwrap().iter();
    let mut findings = files.flat_map(|file| file["findings"].as_array().unwrap());
    assert!(findings.any(|finding| finding["rule"] == "isa-required"));
}

#[test]
fn march_in_a_cmake_file_stops_the_build() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\n\
        set(CMAKE_C_FLAGS \"${CMAKE_C_FLAGS} -march=armv8.2-a+dotprod\")\nadd_library(acme SHARED dot.c)\n";
    let project = Project::new(
        &["[plugin.acme]\ncmake = \".\"", ARM_FLOOR],
        &[("dot.c", DOT), ("CMakeLists.txt", lists)],
    );
    let stderr = assert_refused(&project, &["`dotprod`", "sdot", "dot.c:4"]);
    assert_says(
        &stderr,
        &["`-march=armv8.2-a+dotprod` overrides the variant in acme (armv8-a,"],
    );
}

#[test]
fn a_target_attribute_on_a_constructor_stops_every_target() {
    let source = "int count;\n#ifdef __aarch64__\n__attribute__((constructor, target(\"arch=armv8.2-a\")))\n#endif\n\
        void warm_up(void) { __atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST); }\n";
    let project = Project::new(&[SOURCES, X86_FLOOR, ARM_FLOOR], &[("start.c", source)]);
    assert_refused(&project, &["`lse`", "warm_up", "start.c:5"]);
}

#[test]
fn a_static_library_for_a_newer_cpu_stops_the_build() {
    let caller = "int dot(const signed char *, const signed char *, int);\nint norm(const signed char *a, int n) { return dot(a, a, n); }\n";
    let manifest = [SOURCES, "link = [\"vendor/libfast.a\"]", ARM_FLOOR];
    let project = Project::new(&manifest, &[("norm.c", caller), ("vendor/fast.c", DOT)]);
    let archive = |march: &str| {
        project.tool(
            "aarch64-linux-gnu-gcc",
            &[
                "-c",
                "-g",
                "-O3",
                "-fPIC",
                march,
                "vendor/fast.c",
                "-o",
                "vendor/fast.o",
            ],
        );
        project.tool(
            "aarch64-linux-gnu-ar",
            &["rcs", "vendor/libfast.a", "vendor/fast.o"],
        );
    };
    archive("-march=armv8-a");
    project.build();
    archive("-march=armv8.2-a+dotprod");
    assert_refused(&project, &["`dotprod`", "fast.c:4"]);
}

#[test]
fn outline_atomics_and_guarded_code_are_no_leak() {
    let guarded = format!(
        "#include <sys/auxv.h>\nint calls;\nstatic __attribute__((noinline)) {}\
         static __attribute__((noinline, target(\"arch=armv8.2-a+dotprod\"))) {}\
         int dot(const signed char *a, const signed char *b, int n) {{\n\
             __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST);\n\
             return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? fast(a, b, n) : slow(a, b, n);\n}}\n",
        DOT.replace("int dot", "int slow"),
        DOT.replace("int dot", "int fast"),
    );
    let project = Project::new(
        &[SOURCES, "cflags = [\"-O3\"]", ARM_FLOOR],
        &[("dot.c", &guarded)],
    );
    let report = json(&project.plugsmith(&["build", "--format", "json"]).exits(0));
    let mut files = report["files"].as_array().unwrap().iter();
    let plugin = files
        .find(|file| file["path"].as_str().unwrap().ends_with("libacme.so"))
        .unwrap();
    assert_eq!(
        plugin["isa"],
        serde_json::json!({"dotprod": "dispatched", "lse": "dispatched"})
    );
}

#[test]
fn an_assumed_guard_is_a_warning_that_a_predicate_settles_in_shards_too() {
    let source = "__attribute__((weak)) int acme_cpu_has_lse(void);\nint count;\n\
        static __attribute__((noinline, target(\"+lse\"))) int fast(void) { return __atomic_add_fetch(&count, 1, 5); }\n\
        int run(void) { return acme_cpu_has_lse() ? fast() : 0; }\n";
    let project = Project::new(&[SOURCES, ARM_FLOOR], &[("run.c", source)]);
    assert_says(
        &project.build().stdout,
        &["warning[isa-unverified]", "`lse` comes from run.c"],
    );

    let predicate = "[[predicate]]\nfunction = 'acme_cpu_has_lse'\nfeatures = ['lse']\n";
    project.write(
        "plugsmith.toml",
        &(project.read("plugsmith.toml") + predicate),
    );
    for line in [
        "build",
        "build --shard 1/1 --out shards",
        "merge shards --out merged",
        "verify merged/acme-1.0-aarch64-unknown-linux-gnu.tar.zst",
    ] {
        let said = project.plugsmith(&Vec::from_iter(line.split(' '))).exits(0);
        assert!(
            !said.stdout.contains("isa-unverified"),
            "{line}: {}",
            said.stdout
        );
    }
}

#[test]
fn a_crash_that_needs_a_cpu_which_nobody_makes_is_a_warning() {
    let source = "#include <sys/auxv.h>\nint count;\n\
        static __attribute__((noinline, target(\"+lse\"))) int fast(void) { return __atomic_add_fetch(&count, 1, 5); }\n\
        int run(void) { return getauxval(AT_HWCAP2) & HWCAP2_RNG ? fast() : 0; }\n";
    let project = Project::new(&[SOURCES, ARM_FLOOR], &[("run.c", source)]);
    assert_says(
        &project.build().stdout,
        &["warning[isa-unproven]", "no known core is like that"],
    );
}

#[test]
fn a_variant_that_gains_nothing_is_a_warning() {
    let target = ARM_BOTH.replace("dotprod\"", "dotprod\", \"armv8.2-a+dotprod+i8mm\"");
    let project = Project::new(&[SOURCES, "cflags = [\"-O3\"]", &target], &[("dot.c", DOT)]);
    for _ in ["cold", "unchanged"] {
        let stderr = project.build().stderr;
        assert_says(
            &stderr,
            &[
                "variant `armv8.2-a+dotprod+i8mm` of aarch64-unknown-linux-gnu uses nothing beyond `armv8.2-a+dotprod`",
            ],
        );
        assert_eq!(stderr.matches("uses nothing beyond").count(), 1, "{stderr}");
    }
}

#[test]
fn the_glibc_floor_is_enforced_and_a_waiver_accepts_a_finding() {
    let source = "#include <dlfcn.h>\nvoid *find(const char *name) { return dlsym(0, name); }\n";
    let project = Project::new(
        &[SOURCES, X86_FLOOR, "glibc = \"2.28\"\ntoolchain = \"gcc\""],
        &[("find.c", source)],
    );
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stdout,
        &["error[abi-version]", "GLIBC_2.34"],
    );
    let waivers = "[[waiver]]\nrule = \"abi-version\"\nreason = \"a test\"\n[[waiver]]\nrule = \"abi-textrel\"\nreason = \"idle\"\n";
    project.write(
        "plugsmith.toml",
        &(project.read("plugsmith.toml") + "\n" + waivers),
    );
    assert_says(
        &project.build().stderr,
        &["this waiver matches no finding", "abi-textrel"],
    );
}

#[test]
fn the_list_of_gpus_and_kernels_is_a_promise() {
    let manifest = r#"[plugin.acme]
sources = ["host.c"]
steps = ["device"]
gpus = ["gfx90a", "gfx1030"]
kernels = ["add"]

[step.device]
command = ["clang-22", "-x", "hip", "--offload-arch={gpu}", "--offload-device-only", "-nogpuinc", "-nogpulib", "k.hip", "-o", "{out}/k.hipfb"]
outputs = ["k.hipfb"]
embed = { image = "{out}/k.hipfb" }
"#;
    let files = [
        (
            "k.hip",
            "extern \"C\" __attribute__((global)) void add(int *p) { ++*p; }\n",
        ),
        (
            "host.c",
            "#include \"image.h\"\nconst void *code(void) { return image; }\n",
        ),
    ];
    let project = Project::new(&[manifest, X86_FLOOR], &files);
    project.build();
    let bundled = plugsmith_bundle::Manifest::read(&project.unpack(X86)).unwrap();
    assert_eq!(bundled.plugins[0].gpus.len(), 2);
    assert!(bundled.plugins[0].gpus.contains(&"gfx1030".to_owned()));

    project.edit("plugsmith.toml", "[\"add\"]", "[\"add\", \"multiply\"]");
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stdout,
        &["error[gpu-missing-kernel]", "multiply"],
    );
    project.edit("plugsmith.toml", ", \"multiply\"", "");
    project.edit("plugsmith.toml", "{gpu}", "gfx90a");
    assert_says(
        &project.plugsmith(&["build"]).exits(1).stdout,
        &["error[gpu-no-image]", "gfx1030"],
    );
    assert_eq!(project.dist(), [""; 0]);
}
