//! Manifests, plans and their errors. Nothing here touches the disk.

use plugsmith_build::{Floor, Manifest, Plan, Selection, plan};

const FILES: &[&str] = &[
    "src/a.c",
    "src/b.c",
    "src/arm/sdot.c",
    "cl/host.cpp",
    "vk/CMakeLists.txt",
    "k.cl",
    "k.cu",
    "add.comp",
];

const SMALL: &str = r#"[package]
name = "acme-gpu"
version = "1.2.0"

[plugin.acme]
sources = ["src/*.c"]
cflags = ["-O2"]
link = ["ze_loader"]

[target.aarch64-unknown-linux-gnu]
variants = ["armv8-a", "armv8.2-a+dotprod"]

[target.x86_64-unknown-linux-gnu]
variants = ["x86-64", "x86-64-v3"]
"#;

const FULL: &str = r#"manifest-version = 1
[package]
name = "acme"
version = "2.0.0"

[target.aarch64-unknown-linux-gnu]
variants = ["armv8-a", "armv8.2-a+dotprod"]
[target.x86_64-unknown-linux-gnu]
variants = ["x86-64"]

[plugin.ops]
backends = ["opencl", "cuda"]
sources = ["src/*.c", "!src/b.c"]
defines = { TILE = 4, PORTABLE = true, WHO = '"{name} {version}"' }

[[plugin.ops.when]]
feature = "dotprod"
sources = ["src/arm/sdot.c"]
defines = { TILE = 8, PORTABLE = false }

[plugin.vk]
cmake = "vk"
targets = ["aarch64"]
options = { NATIVE = false, LEVEL = "{variant}", SHADERS = "{step.shader}" }

[backend.opencl]
packages = ["opencl"]
sources = ["cl/*.cpp"]
dlopen = ["libextra.so.1"]

[backend.cuda]
optional = true
targets = ["x86_64-*"]
gpus = ["sm_75", "sm_90"]
steps = ["cubins"]

[step.shader]
command = ["glslangValidator", "-V", "add.comp", "-o", "{out}/add.spv"]
outputs = ["add.spv"]

[step.cubins]
command = ["nvcc", "-ccbin={cxx}", "-gencode=arch=compute_{gpu.number},code={gpu}", "k.cu"]
"#;

fn planned(text: impl AsRef<[u8]>, selection: &Selection) -> Result<Plan, String> {
    let matches = |pattern: &str| {
        let options = glob::MatchOptions {
            require_literal_separator: true,
            ..Default::default()
        };
        let pattern = glob::Pattern::new(pattern);
        let is_match = |file: &&&str| {
            pattern
                .as_ref()
                .is_ok_and(|pattern| pattern.matches_with(file, options))
        };
        FILES
            .iter()
            .filter(is_match)
            .map(|file| (*file).to_owned())
            .collect()
    };
    let manifest = Manifest::parse(text.as_ref(), "plugsmith.toml", "/project".into());
    manifest
        .and_then(|manifest| plan(&manifest, selection, &matches))
        .map_err(|error| error.to_string())
}

fn json(text: impl AsRef<[u8]>) -> String {
    serde_json::to_string_pretty(&planned(text, &Selection::default()).unwrap()).unwrap()
}

fn labels(plan: &Plan) -> Vec<String> {
    plan.cells.iter().map(|cell| cell.label()).collect()
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

#[test]
fn the_matrix_expands_with_backends_conditions_and_steps() {
    insta::assert_snapshot!(json(FULL));
}

#[test]
fn what_windows_editors_write_reads_like_a_clean_manifest() {
    let windows = format!("\u{feff}{}", FULL.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(json(&windows), json(FULL));
    assert_eq!(json(utf16), json(FULL));
    let error =
        |text: &str| planned(text.replace("sources", "sorces"), &Selection::default()).unwrap_err();
    assert_eq!(error(&windows), error(FULL));
}

#[test]
fn mistakes_point_at_their_place_and_suggest_the_fix() {
    let with = |more: &str| format!("{SMALL}\n{more}\n");
    let plugin = |more: &str| SMALL.replace("link = [\"ze_loader\"]", more);
    let cases = [
        SMALL.replace("sources", "source"),
        SMALL.replace("[plugin.", "[plugins."),
        SMALL.replace("aarch64-unknown-linux-gnu", "aarch64-unknown-linux-gun"),
        SMALL.replace("+dotprod", "+dotprd"),
        SMALL.replace("x86-64-v3", "armv8-a"),
        SMALL.replace("\"x86-64\", \"x86-64-v3\"", "\"x86-64-v3\", \"x86-64\""),
        SMALL.replace("\"x86-64-v3\"", "\"x86-64\""),
        SMALL.replace("src/*.c", "scr/*.c"),
        SMALL.replace("src/*.c", "src/*.cpp"),
        SMALL.replace("src/*.c", "k.cl"),
        SMALL.replace("[\"-O2\"]", "\"-O2 -Wall\""),
        SMALL.replace("\"1.2.0\"", "1.2"),
        SMALL.replace("\"1.2.0\"", "\"1.2.0"),
        SMALL.replace("acme-gpu", "../acme"),
        SMALL.replace("version = \"1.2.0\"\n", ""),
        SMALL.replace("sources = [\"src/*.c\"]", ""),
        SMALL.replace("sources = [\"src/*.c\"]", "cmake = \"vulkan\""),
        format!("manifest-version = 2\nfuture = true\n{SMALL}"),
        plugin("cmake = \"vk\""),
        plugin("options = { A = 1 }"),
        plugin("include = [\"gen/{varient}\"]"),
        plugin("backends = [\"opncl\"]") + "[backend.opencl]\n",
        plugin("targets = [\"aarch46\"]"),
        plugin("gpus = [\"sm75\"]"),
        plugin("data = [{ from = \"a\", to = \"../b\" }]"),
        plugin("steps = [\"a\"]") + "[step.a]\ncommand = [\"cp\", \"{step.a}\"]\n",
        plugin("steps = [\"a\"]") + "[step.a]\ncommand = [\"echo\", \"{variant}\"]\n",
        with("[[plugin.acme.when]]\nfeature = \"dotprd\""),
        with("page-size = \"8k\""),
        with("[[policy]]\nsoname = \"libx.so\"\naction = \"bundel\"\nreason = \"ours\""),
        with("[[waiver]]\nrule = \"isa-unproven\""),
        String::new(),
        SMALL.replace("cflags =", "cflags\u{a0}="),
    ];
    let errors = cases.map(|text| planned(text, &Selection::default()).unwrap_err());
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn no_prefix_of_a_manifest_panics() {
    let text = FULL.replace("acme", "acmé");
    let refused = (0..text.len())
        .filter(|&end| planned(&text.as_bytes()[..end], &Selection::default()).is_err());
    assert_eq!(refused.count(), text.len());
}

#[test]
fn names_on_the_command_line_select_cells() {
    let cuda = Selection {
        backends: names(&["cuda"]),
        plugins: names(&["ops"]),
        ..Selection::default()
    };
    let plan = planned(FULL, &cuda).unwrap();
    assert_eq!(
        labels(&plan),
        ["ops-cuda (x86-64, x86_64-unknown-linux-gnu)"]
    );
    assert!(
        !plan.cells[0].optional,
        "a backend that is asked for cannot be skipped"
    );

    let sdk = Selection {
        targets: names(&["aarch64-oe-linux"]),
        variants: names(&["armv8-a"]),
        ..Selection::default()
    };
    assert_eq!(
        labels(&planned(SMALL, &sdk).unwrap()),
        ["acme (armv8-a, aarch64-oe-linux)"]
    );
}

#[test]
fn wrong_names_on_the_command_line_get_a_suggestion() {
    let select = |targets: &[&str], plugins: &[&str], variants: &[&str], backends: &[&str]| {
        let [targets, plugins, variants, backends] =
            [targets, plugins, variants, backends].map(names);
        planned(
            FULL,
            &Selection {
                targets,
                plugins,
                variants,
                backends,
                ..Selection::default()
            },
        )
        .unwrap_err()
    };
    let errors = [
        select(&["aarch64-unknown-linux-gun"], &[], &[], &[]),
        select(&["riscv64gc-unknown-linux-gnu"], &[], &[], &[]),
        select(&[], &["opps"], &[], &[]),
        select(&[], &[], &["armv8.2-a+dotprd"], &[]),
        select(&["x86_64"], &[], &["armv8-a"], &[]),
        select(&[], &[], &[], &["opncl"]),
        select(&["aarch64"], &[], &[], &["cuda"]),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn shards_hold_every_cell_once_and_only_their_own_steps() {
    let whole = planned(FULL, &Selection::default()).unwrap();
    for count in 1..=8 {
        let mut seen = Vec::new();
        for index in 1..=count {
            let shard = whole
                .clone()
                .shard(format!("{index}/{count}").parse().unwrap());
            let has_shader = shard.steps.iter().any(|step| step.name.value == "shader");
            assert_eq!(has_shader, shard.cells.iter().any(|cell| cell.name == "vk"));
            seen.extend(labels(&shard));
        }
        let mut all = labels(&whole);
        all.sort();
        seen.sort();
        assert_eq!(seen, all);
    }
}

#[test]
fn a_machine_takes_the_place_of_the_floor() {
    let cells = |target: &str, flags: &str, variants: &[&str]| {
        let selection = Selection {
            targets: names(&[target]),
            variants: names(variants),
            floor: Some(Floor::Flags(flags.to_owned())),
            ..Selection::default()
        };
        let cells = planned(SMALL, &selection).unwrap().cells.into_iter();
        let cells = cells.map(|cell| format!("{}: {}", cell.variant, cell.cpu_flags.join(" ")));
        cells.collect::<Vec<_>>()
    };
    let (arm, a53) = (
        "aarch64-oe-linux",
        " -mcpu=cortex-a53+crc+crypto -mabi=lp64",
    );
    let floor = "armv8-a: -mcpu=cortex-a53+crc+crypto";
    assert_eq!(cells(arm, a53, &["floor"]), [floor]);
    let both = [
        floor,
        "armv8.2-a+dotprod: -march=armv8.2-a+aes+sha2+dotprod",
    ];
    assert_eq!(cells(arm, a53, &[]), both);
    assert_eq!(cells(arm, a53, &["armv8.2-a+dotprod"]), both);
    assert_eq!(
        cells(arm, "-mcpu=cortex-a76", &["armv8-a"]),
        ["armv8.2-a+dotprod: -mcpu=cortex-a76"]
    );
    assert_eq!(
        cells(
            "x86_64-oe-linux",
            "-m64 -march=core2 -mtune=core2 -msse3",
            &[]
        ),
        [
            "x86-64: -march=core2 -mtune=core2 -msse3",
            "x86-64-v3: -march=x86-64-v3"
        ]
    );
    // The manifest has nothing for this architecture.
    assert_eq!(
        cells("riscv64-oe-linux", "", &[]),
        ["rv64gc: -march=rv64gc"]
    );
}
