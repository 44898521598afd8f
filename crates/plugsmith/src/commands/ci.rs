//! `plugsmith ci`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plugsmith_build::Manifest;
use plugsmith_ci::Pipeline;
use plugsmith_toolchains::LockMode;

use crate::lock_file::LockFile;
use crate::outcome::Outcome;
use crate::output::{self, ERROR, nearby};
use crate::progress;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Who runs the pipeline
    #[arg(value_enum, default_value_t)]
    provider: Provider,
    /// Write nothing, and fail if the file is stale
    #[arg(long)]
    check: bool,
    /// The file to write [default: the provider's, at the root of the repository]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    project: Project,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Provider {
    /// .github/workflows/release.yml
    #[default]
    Github,
    /// .gitlab-ci.yml
    Gitlab,
}

pub fn run(args: Args) -> Result<Outcome> {
    let manifest = args.project.load()?;
    let mut folders = manifest.root.ancestors();
    let root = folders.find(|folder| folder.join(".git").exists());
    let root = root.unwrap_or(&manifest.root);
    let (provider, usual) = match args.provider {
        Provider::Github => (
            plugsmith_ci::Provider::Github,
            ".github/workflows/release.yml",
        ),
        Provider::Gitlab => (plugsmith_ci::Provider::Gitlab, ".gitlab-ci.yml"),
    };
    let file = args.out.clone().unwrap_or_else(|| root.join(usual));
    let pipeline = Pipeline::new(
        &manifest,
        &within(root, &args.project.path()?)?,
        &within(root, &file)?,
    )?;
    let text = pipeline.render(provider);

    let shown = nearby(&file).display();
    let old = match fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read.with_context(|| format!("cannot read {shown}"))?),
    };
    // Git may have given the file other line ends.
    let old = old.map(|bytes| String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
    if old.as_ref() == Some(&text) {
        output::note(&format!("{shown} is up to date"));
        return Ok(Outcome::Pass);
    }
    if args.check {
        let state = old.map_or("is missing".to_owned(), |old| {
            let same = old.lines().zip(text.lines()).take_while(|(a, b)| a == b);
            format!("is stale from line {}", same.count() + 1)
        });
        output::note(&format!(
            "{ERROR}error{ERROR:#}: {shown} {state}; run this command without --check"
        ));
        return Ok(Outcome::Fail);
    }
    ensure!(
        old.is_none_or(|old| plugsmith_ci::is_generated(&old)),
        "{shown} was not written by plugsmith; move it away, or name another file with --out"
    );
    fs::create_dir_all(file.parent().unwrap_or(root))
        .and_then(|()| fs::write(&file, text))
        .with_context(|| format!("cannot write {shown}"))?;
    output::note(&format!(
        "wrote {shown}; its first lines name the variables and secrets that it needs"
    ));
    warn_of_lock(&manifest)?;
    Ok(Outcome::Pass)
}

/// The pipeline builds with `--locked`, in an image that is not this machine.
fn warn_of_lock(manifest: &Manifest) -> Result<()> {
    let file = LockFile::open(manifest, None, LockMode::Extend)?;
    let (name, entries) = (nearby(&file.path).display(), file.lock.machine_entries());
    if !file.exists {
        output::note(&format!(
            "it builds with --locked: run `plugsmith lock`, and commit {name}"
        ));
    } else if !entries.is_empty() {
        output::note(&progress::warning(&format!(
            "the pipeline builds with --locked, and {name} records this machine's {}\n  \
             help: give each target a `system`; or run `plugsmith lock` in the image {}",
            entries.join(", "),
            manifest.ci.image
        )));
    }
    Ok(())
}

/// A file's path from the root of the repository. The file and its folders need not exist.
fn within(root: &Path, file: &Path) -> Result<String> {
    let absolute = std::path::absolute(file)?;
    let resolve = |folder: &Path| {
        let rest = absolute.strip_prefix(folder).ok()?;
        Some(folder.canonicalize().ok()?.join(rest))
    };
    let resolved = absolute.ancestors().skip(1).find_map(resolve);
    let inside = resolved
        .as_deref()
        .and_then(|it| it.strip_prefix(root).ok());
    let inside = inside.filter(|path| path.iter().all(|part| part != ".."));
    let text = inside.and_then(Path::to_str).with_context(|| {
        let (file, root) = (file.display(), root.display());
        format!("{file} is not a UTF-8 path inside the repository {root}")
    })?;
    Ok(text.to_owned())
}
