//! Decides which libraries a bundle takes, and which it leaves to the device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plugsmith_audit::{
    Device, Family, FileClaim, Libc, Options, Policy, Priority, Treatment, Version, check,
};
use plugsmith_cpu::Triple;
use plugsmith_elf::Facts;

use crate::{Dlopen, Error, Extras, Plugin, Spec};

/// Finds libraries with the audit's own simulation of the loader.
pub(crate) struct Resolver<'a> {
    spec: &'a Spec<'a>,
    policy: Policy,
    leaves_new_loaders: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(spec: &'a Spec<'a>, extras: &Extras) -> Self {
        Self {
            spec,
            policy: Policy::new(spec.policy.clone()),
            leaves_new_loaders: extras.leave_new_loaders,
        }
    }

    pub fn libc(&self) -> Libc {
        Libc::of_triple(&Triple::split(&self.spec.target)).unwrap_or_default()
    }

    pub fn prefers_the_devices(&self, soname: &str) -> bool {
        self.policy.prefers_the_devices(soname)
    }

    /// The glibc that a GPU loader needs, if that is a reason to leave it to the device.
    pub fn too_new(&self, soname: &str, loader: &Facts) -> Option<Version> {
        let newest = loader.newest_needed("GLIBC")?;
        let is_left = self.leaves_new_loaders && self.prefers_the_devices(soname);
        (is_left && newest > self.spec.device.glibc?).then_some(newest)
    }

    pub fn treatment(&self, soname: &str) -> Treatment {
        match self
            .spec
            .device
            .provided
            .iter()
            .any(|provided| provided == soname)
        {
            true => Treatment::Expect,
            false => self.policy.treatment(soname, self.libc()),
        }
    }

    /// The file of each library that `file` would load, with the plugin's folders, the bundle's
    /// and its own standing for `LD_LIBRARY_PATH`. The floor's CPU decides among `glibc-hwcaps`.
    pub fn resolve(
        &self,
        plugin: &Plugin,
        file: &Path,
        dlopen: &[Dlopen],
    ) -> Result<Vec<(String, PathBuf)>, Error> {
        let folders = [
            &plugin.build_folders,
            &plugin.variant_search,
            &plugin.search,
            &self.spec.search,
        ];
        let own = [std::path::absolute(file), file.canonicalize()]
            .into_iter()
            .flatten();
        let own = own.filter_map(|file| Some(file.parent()?.to_owned()));
        let declared = dlopen
            .iter()
            .map(|dlopen| opened(&dlopen.soname, dlopen.optional));
        let claim = FileClaim {
            dlopen: declared.collect(),
            ..FileClaim::default()
        };
        let name = file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let options = Options {
            device: Device {
                cpu: Some(self.spec.variants[0].cpu.clone().into()),
                target: Some(self.spec.target.clone()),
                ..self.spec.device.clone()
            },
            families: vec![Family::Dep],
            policy: self.policy.clone(),
            search: folders.into_iter().flatten().cloned().chain(own).collect(),
            files: BTreeMap::from([(name, claim)]),
            ..Options::default()
        };
        let closure = check(&[file.to_owned()], &options)?
            .files
            .into_iter()
            .flat_map(|file| file.closure);
        Ok(closure
            .filter_map(|library| Some((library.soname, library.location?)))
            .collect())
    }
}

pub(crate) fn opened(soname: &str, optional: bool) -> plugsmith_audit::Dlopen {
    plugsmith_audit::Dlopen {
        sonames: vec![soname.to_owned()],
        priority: if optional {
            Priority::Recommended
        } else {
            Priority::Required
        },
        description: None,
    }
}
