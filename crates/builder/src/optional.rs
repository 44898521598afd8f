//! Leaves out the optional backends whose SDK is absent.

use plugsmith_toolchains::Setup;
use serde::{Deserialize, Serialize};

use crate::manifest::TargetSettings;
use crate::plan::Cell;
use crate::toolchain::needs;
use crate::{Error, Manifest};

/// An optional backend that was left out.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Skipped {
    /// For which target.
    pub target: String,
    /// The backend.
    pub backend: String,
    /// The packages, tools and headers that were absent.
    pub lacks: Vec<String>,
}

impl Skipped {
    pub(crate) fn covers(&self, cell: &Cell) -> bool {
        cell.target == self.target && cell.backend.as_ref() == Some(&self.backend)
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            target,
            backend,
            lacks,
        } = self;
        write!(
            f,
            "backend `{backend}` for {target} lacks {}; `--backend {backend}` asks for it",
            lacks.join(", ")
        )
    }
}

/// The optional backends among `cells` whose SDK is neither on this machine nor needed by the
/// rest of the `whole` matrix. It downloads nothing for them.
pub(crate) fn skipped(
    manifest: &Manifest,
    target: &TargetSettings,
    choice: Option<&str>,
    (cells, whole): (&[Cell], &[Cell]),
    setup: &Setup,
) -> Result<Vec<Skipped>, Error> {
    let required = whole
        .iter()
        .filter(|cell| cell.target == target.name && !cell.optional);
    let anyway = needs(target, required);
    let mut skipped = Vec::new();
    for backend in &manifest.backends {
        let is_its = |cell: &&Cell| {
            cell.target == target.name && cell.backend.as_ref() == Some(&backend.name.value)
        };
        let mut cells = cells.iter().filter(is_its).peekable();
        if cells.peek().is_none() || !cells.clone().all(|cell| cell.optional) {
            continue;
        }
        let needs = needs(target, cells);
        let mut own = needs.clone();
        // Set-up gets the build systems for anyone; they are no part of an SDK.
        let is_general =
            |tool: &str| ["cmake", "ninja", "make", "meson", "pkg-config"].contains(&tool);
        own.tools
            .retain(|tool| !is_general(tool) && !anyway.tools.contains(tool));
        own.packages.retain(|name| !anyway.packages.contains(name));
        let mut lacks = plugsmith_toolchains::lacking(&target.target, choice, &own, setup)?;
        if lacks.is_empty() && !backend.headers.is_empty() {
            let toolchain = plugsmith_toolchains::resolve(&target.target, choice, &needs, setup)?;
            let headers = backend.headers.iter().map(|header| header.value.clone());
            lacks.extend(headers.filter(|header| !toolchain.has_header(header)));
        }
        if !lacks.is_empty() {
            let (target, backend) = (target.name.clone(), backend.name.value.clone());
            skipped.push(Skipped {
                target,
                backend,
                lacks,
            });
        }
    }
    Ok(skipped)
}
