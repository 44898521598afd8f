//! One input as its device would load it, which is what most rules judge.

use std::sync::Arc;

use plugsmith_elf::Facts;
use plugsmith_elf::loader::{Closure, Place, Root};

use crate::layout::{Input, Inputs};
use crate::policy::HostSymbols;
use crate::remark::Raised;
use crate::target::{Packaging, Target};
use crate::view::View;
use crate::{Dependency, Finding, Libc, Origin, Skipped, policy, profile, python};

/// One input, loaded.
pub(crate) struct Load<'a> {
    pub inputs: &'a Inputs<'a>,
    pub root: &'a Input<'a>,
    pub view: &'a View<'a>,
    pub libc: Libc,
    pub closure: &'a Closure,
    /// For each object of the closure.
    pub origins: Vec<Origin>,
}

/// What one load adds to the reports, each part with the index of its input.
#[derive(Default)]
pub(crate) struct Remarks {
    /// Each says too whether that input is the one that was loaded.
    pub closures: Vec<(usize, bool, Vec<Dependency>)>,
    pub findings: Vec<(usize, Raised)>,
    pub skipped: Vec<(usize, Skipped)>,
    pub notes: Vec<(usize, String)>,
}

impl Input<'_> {
    /// The interpreters that it is loaded into. Python also loads a package's plain libraries.
    pub fn host(&self, facts: &Facts) -> HostSymbols {
        let target = &self.file.target;
        let in_python_package = target.packaging == Packaging::Wheel
            || self.home.is_environment
            || python::package(&self.file.full_name(), false).is_some();
        HostSymbols::of(facts, target.libc(facts), in_python_package)
    }
}

impl Load<'_> {
    pub fn target(&self) -> &Target {
        &self.root.file.target
    }

    pub fn name(&self, object: usize) -> &str {
        let name = &self.closure.objects[object].name;
        name.rsplit('/').next().unwrap_or(name)
    }

    /// The input that an object is.
    pub fn input(&self, object: usize) -> Option<usize> {
        self.inputs.find(self.closure.objects[object].facts()?)
    }

    /// The input in whose report an object's faults go: itself, or the nearest that loads it.
    pub fn owner(&self, object: usize) -> usize {
        self.closure
            .ancestry(object)
            .find_map(|object| self.input(object))
            .unwrap_or_default()
    }

    /// Whether an object's faults are this load's. What the host had loaded works. What a build
    /// finds in its SDK only stands in for the device's copy, and serves symbols alone.
    pub fn counts(&self, object: usize) -> bool {
        let stands_in =
            self.inputs.session.options.bundle && self.origins[object] == Origin::Device;
        !self.closure.objects[object].resident && !stands_in
    }

    /// The objects that [count](Self::counts), with their facts.
    pub fn loaded(&self) -> impl Iterator<Item = (usize, &Arc<Facts>)> {
        let objects = self
            .closure
            .objects
            .iter()
            .enumerate()
            .filter(|(index, _)| self.counts(*index));
        objects.filter_map(|(index, object)| Some((index, object.facts()?)))
    }

    /// The libraries that no input's own report covers. The device's C and C++ libraries are left
    /// out: every program on it uses them, so they work there whatever they look like.
    pub fn outsiders(&self) -> impl Iterator<Item = (usize, &Arc<Facts>)> {
        self.loaded()
            .filter(|&(object, _)| match self.origins[object] {
                Origin::Device => !policy::is_system_library(self.name(object), self.libc),
                origin => origin == Origin::Beside,
            })
    }

    pub fn profiled(&self, soname: &str) -> Option<&profile::Library> {
        self.inputs
            .session
            .options
            .device
            .profile
            .as_ref()?
            .libraries
            .as_ref()?
            .get(soname)
    }

    /// A place as a user would write it.
    pub fn show(&self, place: &Place) -> String {
        let mut parts: Vec<&str> = Vec::new();
        for part in place
            .path
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
        {
            match parts.last() {
                Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        match place.root {
            Root::Artifact if parts.is_empty() => ".".to_owned(),
            Root::Artifact => parts.join("/"),
            _ => format!("/{}", parts.join("/")),
        }
    }

    /// The way by which an object comes to be loaded.
    pub fn chain(&self, object: usize) -> String {
        let mut names: Vec<&str> = self
            .closure
            .ancestry(object)
            .map(|object| self.name(object))
            .collect();
        names.reverse();
        format!("loaded through {}", names.join(" → "))
    }

    /// Files a finding about an object.
    pub fn blame(&self, object: usize, mut finding: Finding, remarks: &mut Remarks) {
        if object != 0 {
            finding.notes.push(self.chain(object));
        }
        let raised = Raised {
            optional: self.closure.objects[object].optional && self.input(object).is_none(),
            ..finding.into()
        };
        remarks.findings.push((self.owner(object), raised));
    }
}
