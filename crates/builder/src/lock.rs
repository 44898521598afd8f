//! Setting up for a whole matrix and building none of it, which is how a lock is filled.

use plugsmith_toolchains::Setup;

use crate::manifest::TargetSettings;
use crate::optional::{self, Skipped};
use crate::plan::{Plan, Selection, plan, plan_with};
use crate::platform::Platform;
use crate::{Error, Manifest, built_in};

/// Sets up all that a build of `selection` would, so that the lock in `setup` learns of it.
/// Returns the optional backends that such a build would leave out.
pub fn lock(
    manifest: &Manifest,
    selection: &Selection,
    setup: &Setup,
) -> Result<Vec<Skipped>, Error> {
    let matches = |pattern: &str| manifest.matches(pattern);
    let mut setup = setup.clone();
    manifest.extend_setup(&mut setup)?;
    let targets = selection.targets(manifest)?;
    let whole = plan(manifest, selection, &matches)?;
    let installed = built_in::installed(manifest, &whole, &targets, (None, false), &setup)?;
    let whole = plan_with(manifest, selection, &matches, &installed)?;
    let each = targets
        .iter()
        .map(|target| set_up(manifest, target, &whole, &setup));
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

fn set_up(
    manifest: &Manifest,
    target: &TargetSettings,
    whole: &Plan,
    setup: &Setup,
) -> Result<Vec<Skipped>, Error> {
    let choice = manifest.toolchain(target, None, &setup.catalog)?;
    let all = (&whole.cells[..], &whole.cells[..]);
    let skipped = optional::skipped(manifest, target, choice.as_deref(), all, setup)?;
    let cells = whole.cells.iter().filter(|cell| cell.target == target.name);
    let cells: Vec<_> = cells
        .filter(|cell| !skipped.iter().any(|it| it.covers(cell)))
        .collect();
    if !cells.is_empty() {
        Platform::set_up(manifest, target, choice.as_deref(), &cells, setup)?;
    }
    Ok(skipped)
}
