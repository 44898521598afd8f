//! The libraries that plugsmith builds where a target's package cannot be had.

use plugsmith_cpu::Arch;
use plugsmith_toolchains::{Needs, Setup};

use crate::manifest::TargetSettings;
use crate::plan::{Cell, Installed, Plan, is_packaged};
use crate::{Error, Manifest, toolchain};

/// Where the plan is wrong about a built-in library. One need not be built if the toolchain has its
/// package, or the manifest points at a folder with the library. A distribution has its own.
pub(crate) fn installed(
    manifest: &Manifest,
    plan: &Plan,
    targets: &[TargetSettings],
    (toolchain, system_package): (Option<&str>, bool),
    setup: &Setup,
) -> Result<Installed, Error> {
    let mut installed = Installed::new();
    let (planned, libraries) = (plan.libraries(), manifest.libraries.iter());
    let built_in =
        libraries.filter_map(|it| Some((&it.name.value, it.library.as_ref()?.package.as_ref()?)));
    for ((name, package), target) in
        built_in.flat_map(|it| targets.iter().map(move |target| (it, target)))
    {
        let key = (target.name.clone(), name.clone());
        let choice = manifest.toolchain(target, toolchain, &setup.catalog)?;
        let suits_debians = target.target.arch() == Arch::X86_64
            && !toolchain::is_for_old_systems(target, choice.as_deref(), &setup.catalog);
        let is_it = |cell: &&&Cell| (&cell.target, &cell.name) == (&target.name, name);
        let Some(cell) = planned.iter().find(is_it) else {
            if is_packaged(target) && !suits_debians && !system_package {
                installed.insert(key, false);
            }
            continue;
        };
        let points_at_it = |user: &Cell| {
            let flags = user.settings.ldflags.iter();
            let given = flags.filter_map(|it| Some(it.with(it.value.strip_prefix("-L")?)));
            let mut folders = given.chain(user.settings.search.iter().cloned());
            folders.any(|it| {
                manifest
                    .path(&it)
                    .is_ok_and(|it| it.join(cell.file_name()).exists())
            })
        };
        let needs = Needs {
            packages: vec![package.clone()],
            glibc: target.glibc.clone(),
            ..Needs::default()
        };
        if system_package
            || suits_debians
            || plan
                .cells
                .iter()
                .any(|it| it.target == cell.target && points_at_it(it))
            || plugsmith_toolchains::lacking(&target.target, choice.as_deref(), &needs, setup)?
                .is_empty()
        {
            installed.insert(key, true);
        }
    }
    Ok(installed)
}
