//! Which toolchain a target gets, and what its cells ask of it.

use std::collections::BTreeSet;

use plugsmith_toolchains::{Catalog, Kind, Needs, Setup};

use crate::language::may_be_cxx;
use crate::manifest::{Recipe, TargetSettings, Text, suggest};
use crate::plan::{Cell, needed};
use crate::{Error, Manifest};

impl Manifest {
    /// Adds the project's own toolchains, tools and packages to those that `setup` knows.
    pub fn extend_setup(&self, setup: &mut Setup) -> Result<(), Error> {
        setup.catalog.add_project(&self.root)?;
        for (name, spec) in &self.toolchains {
            setup.catalog.add_toolchain(name, spec.clone(), &self.root);
        }
        Ok(())
    }

    /// The toolchain for a target: `asked`, or else the manifest's choice, or else the default.
    pub fn toolchain(
        &self,
        target: &TargetSettings,
        asked: Option<&str>,
        catalog: &Catalog,
    ) -> Result<Option<String>, Error> {
        let names = || catalog.toolchains().map(|(name, _)| name);
        let is_path =
            |name: &str| name.contains(['/', '{']) || name.starts_with("environment-setup");
        let is_unknown = |name: &str| !is_path(name) && names().all(|known| known != name);
        match (asked, &target.toolchain) {
            (Some(name), _) if is_unknown(name) => Err(Error::Input(format!(
                "unknown toolchain `{name}`: {}",
                suggest(name, names())
            ))),
            (Some(name), _) => Ok(Some(name.to_owned())),
            (None, Some(name)) if is_unknown(&name.value) => {
                let mistake = name.mistake(format!("unknown toolchain `{name}`"));
                Err(self
                    .source
                    .explain(mistake.help(suggest(&name.value, names()))))
            }
            (None, Some(path)) if is_path(&path.value) => {
                Ok(Some(self.path(path)?.to_string_lossy().into_owned()))
            }
            (None, Some(name)) => Ok(Some(name.value.clone())),
            (None, None) => {
                let name = catalog.fallback(&target.target, target.glibc.as_deref());
                Ok(name.map(str::to_owned))
            }
        }
    }
}

/// Whether a target's toolchain is the one that was to reach its floor, or one that always has a
/// floor. Its libraries must then reach that too.
pub(crate) fn is_for_old_systems(
    target: &TargetSettings,
    choice: Option<&str>,
    catalog: &Catalog,
) -> bool {
    let mut known = catalog.toolchains();
    let is_conda = known.any(|(name, spec)| Some(name) == choice && spec.kind == Kind::Conda);
    let fallback = catalog.fallback(&target.target, target.glibc.as_deref());
    is_conda || target.toolchain.is_none() && choice.is_some() && choice == fallback
}

pub(crate) fn needs<'a>(target: &TargetSettings, cells: impl Iterator<Item = &'a Cell>) -> Needs {
    let (mut packages, mut libraries, mut tools) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut variants, mut cxx) = (BTreeSet::new(), false);
    let values = |texts: &'a [Text]| texts.iter().map(|text| text.value.as_str());
    let cells: Vec<_> = cells.collect();
    for cell in cells.iter().copied().chain(needed(cells.iter().copied())) {
        let is_built = |name: &str| cell.links.iter().any(|library| library.name == name);
        packages.extend(values(&cell.settings.packages));
        libraries.extend(values(&cell.settings.link).filter(|name| !is_built(name)));
        tools.extend(cell.meson.iter().flat_map(|_| ["meson", "pkg-config"]));
        tools.extend(values(&cell.settings.tools));
        tools.extend((!cell.settings.pkg_config.is_empty()).then_some("pkg-config"));
        match &cell.recipe {
            Recipe::Cmake { .. } => tools.extend(["cmake", "ninja"]),
            Recipe::Cargo { .. } => tools.extend(["rust"]),
            Recipe::Command { command, .. } => {
                tools.extend(
                    values(command)
                        .take(1)
                        .filter(|program| ["make", "cmake", "ninja", "meson"].contains(program)),
                );
            }
            Recipe::Sources | Recipe::Prebuilt { .. } => {}
        }
        cxx |= values(&cell.settings.sources).any(|source| may_be_cxx(source) == Some(true));
        if !matches!(cell.recipe, Recipe::Prebuilt { .. }) {
            variants.insert(&cell.variant);
        }
    }
    let owned = |names: BTreeSet<&str>| names.into_iter().map(str::to_owned).collect();
    let variants = target
        .variants
        .iter()
        .filter(|variant| variants.contains(&variant.name));
    Needs {
        cxx,
        packages: owned(packages),
        libraries: owned(libraries),
        tools: owned(tools),
        variants: variants.map(|variant| variant.cpu.clone()).collect(),
        glibc: target.glibc.clone(),
    }
}
