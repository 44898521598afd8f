//! `plugsmith plan`.

use std::collections::BTreeMap;

use anyhow::Result;
use plugsmith_build::manifest::{Recipe, Text};
use plugsmith_build::{Cell, Plan, Shard};
use plugsmith_spelling::count;

use crate::outcome::Outcome;
use crate::output;
use crate::project::Matrix;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    matrix: Matrix,
    /// Only the builds of shard I of N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The most jobs in the matrix of `--format github`
    #[arg(long, value_name = "N", default_value_t = MOST_JOBS)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_JOBS)))]
    shards: u16,
    /// The form of the plan
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
    /// A job matrix for GitHub Actions, with a shard in each job
    Github,
}

/// Everything that a build would do.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "Plan")]
pub struct Listing<'a> {
    #[serde(flatten)]
    plan: &'a Plan,
    /// The builds of `[library.NAME]` that the cells need, each after those that it needs itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    libraries: Vec<&'a Cell>,
}

/// GitHub refuses a matrix with more.
const MOST_JOBS: u16 = 256;

pub fn run(args: Args) -> Result<Outcome> {
    let manifest = args.matrix.project.load()?;
    let mut setup = args.matrix.project.consent.setup();
    manifest.extend_setup(&mut setup)?;
    let selection = args.matrix.selection();
    let mut plan =
        plugsmith_build::plan(&manifest, &selection, &|pattern| manifest.matches(pattern))?;
    plan.respell(
        &manifest,
        &selection,
        args.matrix.toolchain.as_deref(),
        &setup.catalog,
    )?;
    if let Some(shard) = args.shard {
        plan = plan.shard(shard);
    }
    match args.format {
        Format::Text => output::report(&text(&plan))?,
        Format::Json => output::json(&Listing {
            libraries: plan.libraries(),
            plan: &plan,
        })?,
        Format::Github => output::report(&format!("{}\n", github(&plan, args.shards)))?,
    }
    Ok(Outcome::Pass)
}

/// On one line, as `$GITHUB_OUTPUT` wants it.
fn github(plan: &Plan, most: u16) -> serde_json::Value {
    let shards = plan.shards(most.into());
    let job = |(shard, cells): &(Shard, Vec<&Cell>)| {
        let names = |name: fn(&Cell) -> &str| {
            let mut names: Vec<_> = cells
                .iter()
                .map(|cell| name(cell))
                .filter(|name| !name.is_empty())
                .collect();
            names.sort_unstable();
            names.dedup();
            names.join(",")
        };
        serde_json::json!({
            "shard": shard,
            "target": names(|cell| &cell.target),
            "variant": names(|cell| &cell.variant),
            "plugin": names(|cell| &cell.plugin),
            "backend": names(|cell| cell.backend.as_deref().unwrap_or_default()),
        })
    };
    serde_json::json!({ "include": shards.iter().map(job).collect::<Vec<_>>() })
}

fn text(plan: &Plan) -> String {
    let mut text = String::new();
    for step in &plan.steps {
        text += &format!("step {}\n", step.name);
        let embed = step
            .embed
            .iter()
            .map(|(name, file)| format!("{name}={file}"));
        text += &fields([
            ("command", words(&step.command)),
            ("embed", embed.collect()),
        ]);
    }
    let libraries = plan.libraries().into_iter().map(|cell| (cell, ", library"));
    let plugins = plan
        .cells
        .iter()
        .map(|cell| (cell, if cell.optional { ", optional" } else { "" }));
    let cells: Vec<_> = libraries.chain(plugins).collect();
    for (cell, remark) in &cells {
        text += &format!(
            "{} {} {} ({}{remark})\n",
            cell.target,
            cell.variant,
            cell.file_name(),
            cell.kind()
        );
        text += &describe(cell);
    }
    let builds = count(cells.len(), "build");
    text + &format!("{builds} of {} {}\n", plan.name, plan.version)
}

fn describe(cell: &Cell) -> String {
    let settings = &cell.settings;
    let table = |table: &BTreeMap<String, Option<Text>>, prefix: &str| -> Vec<String> {
        let set = table
            .iter()
            .filter_map(|(name, value)| Some(format!("{prefix}{name}={}", value.as_ref()?)));
        set.collect()
    };
    let include = settings
        .include
        .iter()
        .map(|folder| format!("-I{folder}"))
        .collect();
    let optimisation = if cell.recipe == Recipe::Sources {
        vec!["-O2".to_owned()]
    } else {
        Vec::new()
    };
    let optimisation = if settings
        .cflags
        .iter()
        .any(|flag| flag.value.starts_with("-O"))
    {
        Vec::new()
    } else {
        optimisation
    };
    let flags = [
        cell.cpu_flags.clone(),
        optimisation,
        include,
        table(&settings.defines, "-D"),
        words(&settings.cflags),
    ];
    let library = |name: &Text| {
        if name.value.contains(['/', '.']) {
            name.value.clone()
        } else {
            format!("-l{name}")
        }
    };
    fields([
        (cell.kind(), origin(cell)),
        (
            "flags",
            if matches!(cell.recipe, Recipe::Prebuilt { .. }) {
                Vec::new()
            } else {
                flags.concat()
            },
        ),
        ("C", words(&settings.conlyflags)),
        ("C++", words(&settings.cxxflags)),
        ("options", table(&settings.options, "-D")),
        ("features", words(&settings.features)),
        ("env", table(&settings.env, "")),
        (
            "link",
            words(&settings.ldflags)
                .into_iter()
                .chain(settings.link.iter().map(library))
                .collect(),
        ),
        ("modules", words(&settings.pkg_config)),
        ("steps", words(&settings.steps)),
        ("packages", words(&settings.packages)),
        ("gpus", words(&settings.gpus)),
    ])
}

/// What a cell is made from.
fn origin(cell: &Cell) -> Vec<String> {
    match &cell.recipe {
        Recipe::Sources => words(&cell.settings.sources),
        Recipe::Cmake {
            folder,
            cmake_target,
        } => vec![folder.value.clone(), format!("--target={cmake_target}")],
        Recipe::Cargo { folder: path } | Recipe::Prebuilt { file: path } => {
            vec![path.value.clone()]
        }
        Recipe::Command { command, .. } => match cell.meson_folder() {
            Some(folder) => vec![folder.value.clone()],
            None => words(command),
        },
    }
}

fn words(texts: &[Text]) -> Vec<String> {
    texts.iter().map(|text| text.value.clone()).collect()
}

fn fields<const N: usize>(fields: [(&str, Vec<String>); N]) -> String {
    let quoted = |word: &String| {
        if word.contains(' ') {
            format!("'{word}'")
        } else {
            word.clone()
        }
    };
    let line = |(name, words): &(&str, Vec<String>)| {
        format!(
            "  {name:<9}{}\n",
            words.iter().map(quoted).collect::<Vec<_>>().join(" ")
        )
    };
    fields
        .iter()
        .filter(|(_, words)| !words.is_empty())
        .map(line)
        .collect()
}
