//! The manifest's libraries that a cell needs, as cells of their own.

use std::sync::Arc;

use plugsmith_cpu::Arch;
use plugsmith_toolchains::Libc;

use super::Cell;
use super::planner::Planner;
use crate::manifest::{Library, Mistake, Plugin, TargetSettings, Text, Variant};

/// Whether Debian's packages stand for the built-in libraries, as far as the manifest tells. It has
/// them for x86-64 alone, and for its own glibc.
pub(crate) fn is_packaged(target: &TargetSettings) -> bool {
    let is_for_old_systems = match &target.toolchain {
        Some(name) => name.value == "conda",
        None => target.glibc.is_some(),
    };
    target.target.arch() == Arch::X86_64 && !is_for_old_systems
}

impl<'a> Planner<'a> {
    /// The library that `is_meant`, if the target has it.
    fn library(
        &self,
        target: &TargetSettings,
        is_meant: impl Fn(&Plugin, &Library) -> bool,
    ) -> Option<(&'a Plugin, &'a Library)> {
        let all = self.manifest.libraries.iter();
        let mut all = all.filter_map(|entry| Some((entry, entry.library.as_ref()?)));
        all.find(|(entry, library)| {
            let key = (target.name.clone(), entry.name.value.clone());
            let is_installed = self.installed.get(&key).copied();
            let is_lacking =
                target.target.libc() == Libc::Glibc && !is_installed.unwrap_or(is_packaged(target));
            is_meant(entry, library)
                && target.is_among(&entry.targets)
                && (library.package.is_none() || is_lacking)
        })
    }

    /// Gives a cell the libraries that it names, and those that they name.
    pub(super) fn add_libraries(
        &mut self,
        cell: &mut Cell,
        target: &TargetSettings,
        variant: &Variant,
    ) -> Result<(), Mistake> {
        let named = |name: &Text| self.library(target, |entry, _| entry.name == *name);
        let instead_of = |name: &Text| {
            self.library(target, |_, library| {
                library.package.as_ref() == Some(&name.value)
            })
        };
        let settings = &mut cell.settings;
        (cell.beside, settings.libraries) = std::mem::take(&mut settings.libraries)
            .into_iter()
            .partition(|name| named(name).is_some());
        let by_name = settings.link.iter().chain(&cell.beside);
        let wanted: Vec<_> = by_name
            .map(|name| (name, named(name)))
            .chain(
                settings
                    .packages
                    .iter()
                    .map(|name| (name, instead_of(name))),
            )
            .filter_map(|(name, found)| Some((name.clone(), found?)))
            .collect();
        let is_for_floor = cell.library.as_ref().is_some_and(|library| library.floor);
        for (name, (entry, library)) in wanted {
            if is_for_floor && !library.floor {
                return Err(name
                    .mistake(format!(
                        "`{}` is built for the floor alone, and `{name}` for each variant",
                        cell.name
                    ))
                    .help(format!("give `{name}` `floor = true` too")));
            }
            if library.is_static && cell.beside.contains(&name) {
                return Err(name
                    .mistake(format!(
                        "`{name}` is a static library, and cannot be bundled"
                    ))
                    .help("name it in `link`"));
            }
            let variant = if library.floor {
                &target.variants[0]
            } else {
                variant
            };
            let built = self.library_cell(target, variant, entry, &name)?;
            // Its note would be in an object that no link takes.
            for opened in built.settings.dlopen.iter().filter(|_| library.is_static) {
                if !cell.settings.dlopen.contains(opened) {
                    cell.settings.dlopen.push(opened.clone());
                }
            }
            for needed in built.links.iter().chain([&built]) {
                if cell.links.iter().all(|known| !Arc::ptr_eq(known, needed)) {
                    cell.links.push(needed.clone());
                }
            }
        }
        Ok(())
    }

    fn library_cell(
        &mut self,
        target: &TargetSettings,
        variant: &Variant,
        entry: &Plugin,
        asker: &Text,
    ) -> Result<Arc<Cell>, Mistake> {
        let name = &entry.name.value;
        let key = [&target.name, &variant.name, name].map(String::clone);
        match self.libraries.get(&key) {
            Some(Some(cell)) => return Ok(cell.clone()),
            Some(None) => {
                return Err(asker
                    .mistake(format!("library `{name}` needs itself"))
                    .help("libraries are built one after another, so they cannot form a circle"));
            }
            None => {}
        }
        self.libraries.insert(key.clone(), None);
        let cell = Arc::new(self.cell(target, variant, entry, None, name)?);
        self.libraries.insert(key, Some(cell.clone()));
        Ok(cell)
    }
}
