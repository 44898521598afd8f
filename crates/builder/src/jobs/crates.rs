//! The crates that Cargo has compiled into a library, for the bill of materials.

use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, Metadata, MetadataCommand, Package};
use serde::{Deserialize, Serialize};

use super::{Done, Job};
use crate::{Error, folder};

/// In the job's folder.
const FILE_NAME: &str = "crates.json";

/// What a `Cargo.toml` says of its package.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Crate {
    pub name: String,
    pub version: String,
    pub license: Option<String>,
    pub license_file: Option<PathBuf>,
    #[serde(default)]
    pub folder: PathBuf,
    #[serde(default)]
    pub is_published: bool,
}

/// The members of the workspace around a `Cargo.toml`.
pub(super) fn workspace(job: &Job<'_>, manifest: &Path) -> Done<Metadata> {
    let mut query = job.program("cargo");
    let asked = MetadataCommand::new()
        .manifest_path(manifest)
        .no_deps()
        .cargo_command();
    query
        .args(asked.get_args())
        .current_dir(manifest.with_file_name(""));
    let answer = job.ask(query, "reading the Cargo package")?;
    let unreadable = |error| {
        Error::Input(format!(
            "cannot read Cargo's metadata for {}: {error}",
            job.label
        ))
    };
    Ok(MetadataCommand::parse(answer).map_err(unreadable)?)
}

/// Keeps the list of what `own` depends on. Cargo names every artifact, even one that is up to date.
pub(super) fn record(
    job: &Job<'_>,
    own: &Package,
    workspace: &Metadata,
    artifacts: &[Artifact],
) -> Done<()> {
    // Build scripts, procedural macros and their dependencies are for the build host, and lie elsewhere.
    let for_target = job.out().join(job.platform.settings.target.rust_triple());
    let is_linked = |it: &&Artifact| {
        it.package_id != own.id
            && it
                .filenames
                .iter()
                .any(|file| file.starts_with(&for_target))
    };
    let (mut members, mut crates) = (workspace.packages.clone(), Vec::new());
    for artifact in artifacts.iter().filter(is_linked) {
        let manifest = artifact.manifest_path.as_std_path();
        let is_published = ["registry+", "sparse+"]
            .iter()
            .any(|it| artifact.package_id.repr.starts_with(it));
        let described = match published(manifest).filter(|_| is_published) {
            Some(described) => described,
            None => member(job, manifest, &mut members)?,
        };
        crates.push(Crate {
            folder: manifest.with_file_name(""),
            is_published,
            ..described
        });
    }
    crates.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
    let text = serde_json::to_vec(&crates).unwrap_or_default();
    Ok(folder::update(&job.folder.join(FILE_NAME), text)?)
}

/// A registry's copy of a `Cargo.toml` inherits nothing, so Cargo need not be asked.
fn published(manifest: &Path) -> Option<Crate> {
    let mut document: toml::Table = std::fs::read_to_string(manifest).ok()?.parse().ok()?;
    document.remove("package")?.try_into().ok()
}

/// `members` are those of the workspaces that have been asked about.
fn member(job: &Job<'_>, manifest: &Path, members: &mut Vec<Package>) -> Done<Crate> {
    if members.iter().all(|it| it.manifest_path != manifest) {
        members.extend(workspace(job, manifest)?.packages);
    }
    let found = members.iter().find(|it| it.manifest_path == manifest);
    let package = found
        .ok_or_else(|| Error::Input(format!("Cargo knows no package in {}", manifest.display())))?;
    Ok(Crate {
        name: package.name.to_string(),
        version: package.version.to_string(),
        license: package.license.clone(),
        license_file: package.license_file.clone().map(Into::into),
        folder: PathBuf::new(),
        is_published: false,
    })
}

/// What [`record`] has kept for a job.
pub fn recorded(job: &Job<'_>) -> Result<Vec<Crate>, Error> {
    let path = job.folder.join(FILE_NAME);
    let text = std::fs::read(&path).unwrap_or_default();
    serde_json::from_slice(&text)
        .map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))
}
