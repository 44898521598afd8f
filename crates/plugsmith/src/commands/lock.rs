//! `plugsmith lock`.

use anyhow::Result;
use plugsmith_build::Selection;
use plugsmith_toolchains::LockMode;

use crate::lock_file::LockFile;
use crate::outcome::Outcome;
use crate::output::{self, nearby};
use crate::project::{Locking, Project};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: Project,
    #[command(flatten)]
    locking: Locking,
    /// Move to the newest versions that the sources have
    #[arg(long, conflicts_with_all = ["offline", "locked"])]
    update: bool,
    /// Also lock this optional backend, even if it must be set up first
    #[arg(long, value_name = "B", value_delimiter = ',')]
    backend: Vec<String>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let manifest = args.project.load()?;
    let mode = match (args.locking.locked, args.update) {
        (true, _) => LockMode::Frozen,
        (_, true) => LockMode::Update,
        _ => LockMode::Rewrite,
    };
    let file = LockFile::open(&manifest, args.locking.lock_file, mode)?;
    let setup = file.over(&args.project.consent.setup());
    let mut skipped = plugsmith_build::lock(&manifest, &Selection::default(), &setup)?;
    if !args.backend.is_empty() {
        // Together with the rest, because one tree holds the packages of all backends.
        let usual =
            plugsmith_build::plan(&manifest, &Selection::default(), &|it| manifest.matches(it))?;
        let required = usual.cells.into_iter().filter(|cell| !cell.optional);
        let selection = Selection {
            backends: required
                .filter_map(|cell| cell.backend)
                .chain(args.backend.clone())
                .collect(),
            ..Selection::default()
        };
        plugsmith_build::lock(&manifest, &selection, &setup)?;
        skipped.retain(|it| !args.backend.contains(&it.backend));
    }
    // What no target asked for may be what a skipped backend needs on another machine.
    if mode == LockMode::Frozen || !skipped.is_empty() && !args.update {
        file.lock.keep_unused();
    }
    let mut lines = file.lock.changes();
    lines.retain(|_| file.exists);
    lines.extend(skipped.iter().map(|skipped| format!("skipped: {skipped}")));
    let name = nearby(&file.path).display();
    if file.lock.has_changed() || !file.exists {
        file.write()?;
        lines.push(format!("wrote {name}"));
    } else {
        lines.push(format!("{name} is up to date"));
    }
    output::report(&(lines.join("\n") + "\n"))?;
    Ok(Outcome::Pass)
}
