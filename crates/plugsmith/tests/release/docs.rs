//! The commands, manifests and links of the README and the manual. xtask tests its own commands.

use std::fs;

use plugsmith_testkit::manual::{Page, Shown, assert_parses, pages, simple_commands};
use plugsmith_testkit::{repository, run, tool};
use plugsmith_toolchains::Setup;

use crate::schemas::closed_schema;
use crate::{Desk, NEEDS_LSE, says};

const TUTORIAL: &str = "docs/tutorial.md";

/// A line is run if it has only these programs. Others need a board, a forge or a long build.
const RUN: &[&str] = &[
    "plugsmith",
    "./plugsmith-doctor",
    "bin/plugsmith-doctor",
    "cc",
    "cd",
    "minisign",
    "mkdir",
    "sha256sum",
];

/// Lines that are only parsed all the same, by a part of each.
const NOT_RUN: &[(&str, &str)] = &[
    ("environment-setup-", "it needs an SDK"),
    (
        "dpcpp/",
        "it needs Intel's wheels; an ignored test of `bundle` runs it",
    ),
    (
        "--only gpu",
        "it needs a library from nvcc, as the tests of device code build",
    ),
];

#[test]
fn every_command_parses() {
    assert!(assert_parses("plugsmith", &plugsmith::command()) > 50);
    for page in pages() {
        for shown in page.commands() {
            tool(repository(), "bash", ["-n", "-c", &shown.line]);
        }
        for (arguments, _) in page.uses_of("cargo xtask build") {
            let words = ["plugsmith", "build"]
                .into_iter()
                .chain(arguments.iter().map(String::as_str));
            plugsmith::command()
                .try_get_matches_from(words)
                .expect(&page.name);
        }
    }
}

#[test]
fn every_command_is_in_the_readme() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    for command in plugsmith::command().get_subcommands() {
        says(&readme, &format!("`{}`", command.get_name()));
    }
}

/// A built project, and small stand-ins for the files that the pages name.
fn examples() -> Desk {
    let desk = Desk::project();
    desk.edit("plugsmith.toml", "0.1.0", "1.2.0");
    desk.library("libacme.so", "armv8-a", "int plain;");
    desk.library("libarrow.so.2100", "armv8.1-a", NEEDS_LSE);
    let prepare = r#"ln -s "$0/crates" "$0/plugins" .; ln -s /usr/aarch64-linux-gnu rootfs
        cp libarrow.so.2100 libLiteRtWebGpuAccelerator.so; tar -czf vendor-sdk.tar.gz libacme.so
        wheel() { cp "$2" libarrow.so; zip -qm "pyarrow-$1-cp311-cp311-manylinux_2_28_aarch64.whl" libarrow.so; }
        wheel 21.0.0 libarrow.so.2100; wheel 22.0.0 libacme.so
        aarch64-linux-gnu-gcc -shared -xc /dev/null -Wl,-soname,libze_loader.so.1 -o ../ze.so
        aarch64-linux-gnu-gcc -shared -Wl,--no-as-needed ../ze.so -o libacme_gpu.so
        plugsmith build; plugsmith build --target aarch64 --install ../arm; plugsmith build --target x86_64 --install ../x86
        ln -s ../x86/bin .; qemu-aarch64 -L rootfs ../arm/bin/plugsmith-doctor --capture > board.json"#;
    run(desk.command(prepare).arg(repository())).exits(0);
    desk
}

fn is_run(shown: &Shown) -> bool {
    let commands = simple_commands(&shown.line);
    commands
        .iter()
        .all(|words| RUN.contains(&words[0].as_str()))
        && NOT_RUN.iter().all(|(part, _)| !shown.line.contains(part))
}

/// Runs a page's commands in a copy of the examples. Each block starts in that folder.
fn follow(page: &Page, examples: &Desk) -> usize {
    let desk = Desk::new();
    run(examples
        .command(r#"cp -a ../. "$0""#)
        .arg(desk.scratch.path()))
    .exits(0);
    let mut count = 0;
    for shown in page.commands() {
        if shown.is_first {
            desk.write("../folder", desk.folder.to_str().unwrap());
        }
        if !is_run(&shown) {
            continue;
        }
        let board = match shown.line.ends_with("# on the board") {
            true => "qemu-aarch64 -L rootfs ",
            false => "",
        };
        // `~` is the test's own, and a new key gets no password, which would be asked for.
        let script = format!(
            "HOME=$0; cd \"$(< ~/folder)\"; minisign() {{ command minisign -W \"$@\"; }}\n\
             {board}{}\npwd > ~/folder",
            shown.line
        );
        let mut command = desk.command(&script);
        let ran = run(command
            .env("PLUGSMITH_CACHE", Setup::default().cache)
            .arg(desk.scratch.path()));
        let finding = shown.output.lines().find(|line| line.starts_with("error["));
        let finding = finding.or(shown.output.lines().find(|line| *line == "the floor rose"));
        // A page that shows no output may well check a file for the wrong machine.
        let may_fail = shown.output.is_empty() && shown.line.starts_with("plugsmith check");
        let status = i32::from(finding.is_some() || may_fail && ran.code == Some(1));
        says(&ran.exits(status).stdout, finding.unwrap_or_default());
        count += 1;
    }
    count
}

#[test]
fn the_commands_run_and_give_the_findings_that_are_shown() {
    let (pages, examples) = (pages(), examples());
    let guides = pages.iter().filter(|page| page.name != TUTORIAL);
    let count: usize = guides.map(|page| follow(page, &examples)).sum();
    assert!(count > 35, "{count}");
    let all: Vec<_> = pages.iter().flat_map(Page::commands).collect();
    for (part, _) in NOT_RUN {
        assert!(
            all.iter().any(|shown| shown.line.contains(part)),
            "no page has {part}"
        );
    }
}

#[test]
fn the_tutorial_leads_from_an_empty_folder_to_a_wheel_and_a_fleet_report() {
    let desk = Desk::new();
    let text = fs::read_to_string(repository().join(TUTORIAL)).unwrap();
    let parts = Vec::from_iter(text.split("```"));
    let mut output = String::new();
    for [prose, block] in parts.as_chunks().0 {
        let (language, content) = block.split_once('\n').unwrap();
        let last = prose.trim_end().lines().last().unwrap_or_default();
        if let Some(name) = last.strip_prefix("Save this as `") {
            desk.write(name.trim_end_matches("`:"), content);
        } else if language == "sh" {
            let mut command = desk.command(&format!("set -e\n{content}"));
            output += &run(command.env("PLUGSMITH_CACHE", Setup::default().cache))
                .exits(0)
                .stdout;
        }
    }
    // The other lines that it shows depend on the machine.
    for line in [
        "4 builds of acme 1.2.0",
        "Successfully installed acme-1.2.0",
        "variant: x86-64\ndot: 32",
        "robot   warn     armv8.2-a+dotprod",
        "fail: of 4 devices, 0 passed, 3 passed with doubts and 1 failed",
    ] {
        says(&text, line);
        says(&output, line);
    }
}

#[test]
fn the_parts_of_manifests_validate() {
    let desk = Desk::new();
    closed_schema(&desk, "manifest", |schema| {
        schema["required"] = serde_json::json!([]);
        schema["properties"]["target"]["additionalProperties"]["required"] = serde_json::json!([]);
    });
    for page in pages() {
        let parts = page.blocks().filter(|(language, _)| *language == "toml");
        // Files of waivers and of toolchains have this key, and a manifest has not.
        for (index, (_, text)) in parts
            .filter(|(_, text)| !text.starts_with("schema"))
            .enumerate()
        {
            desk.write(
                &format!("{}-{index}.toml", page.name.replace('/', "-")),
                text,
            );
        }
    }
    desk.sh("check-jsonschema --schemafile schemas/manifest.json *.toml")
        .exits(0);
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        let own = repository().join(&page.name);
        let links = page
            .text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() {
                own.clone()
            } else {
                own.with_file_name(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&file).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                file.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.name
            );
        }
    }
}
