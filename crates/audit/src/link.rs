//! The second pass: load each file as its device would, and judge what the loader did.
//!
//! A library that another input loads is judged as part of that load, since it may rely on the
//! other's run path and symbols. Every other file is loaded by itself.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use plugsmith_elf::Kind;
use plugsmith_elf::loader::{
    Closure, Entry, FileSystem, Host, Loader, Object, Place, Reason, Root,
};
use plugsmith_input::Format;
use rayon::prelude::*;

use crate::layout::{Input, Inputs, host_place};
use crate::load::{Load, Remarks};
use crate::remark::FileRemarks;
use crate::rules::closure_isa::{self, Closures, Library};
use crate::rules::{self, abi, gpu};
use crate::target::Packaging;
use crate::view::View;
use crate::{Error, Family, Finding, Libc, Options, Origin, Skipped, claim, policy, tree};

/// Loads run side by side in batches, so that the remarks in memory at once stay few.
const BATCH: usize = 64;

/// In a larger closure only the first file gets a tree: trees for all grow with its square.
const MOST_WITH_TREES: usize = 512;

/// The families that judge what a CPU would load and run.
const HOST_FAMILIES: [Family; 3] = [Family::Isa, Family::Dep, Family::Abi];

/// Runs the rules, and gives what they say of each input.
pub(crate) fn judge(inputs: &Inputs) -> Result<Vec<FileRemarks>, Error> {
    let options = inputs.session.options;
    let mut remarks: Vec<_> = inputs.all.iter().map(|it| inputs.judge_alone(it)).collect();
    if HOST_FAMILIES.into_iter().any(|family| options.runs(family)) {
        // `--only isa` asks about the inputs alone, unless a sysroot says that the closure matters.
        let beyond_inputs = options.runs(Family::Dep) || inputs.session.sysroot.is_some();
        let libraries = inputs.judge_loads(&mut remarks, beyond_inputs);
        if options.runs(Family::Isa) {
            Closures::read(inputs, &libraries)?.judge(&mut remarks);
        }
    }
    for rule in chosen(rules::OF_ALL, options) {
        rule(inputs, &mut remarks);
    }
    Ok(remarks)
}

/// The rules of a table whose family is to run.
fn chosen<'a, T>(table: &'a [(Family, T)], options: &Options) -> impl Iterator<Item = &'a T> {
    let rows = table.iter().filter(|(family, _)| options.runs(*family));
    rows.map(|(_, rule)| rule)
}

impl Inputs<'_> {
    /// Why the file cannot run on the device at all.
    fn wrong_system(&self, input: &Input) -> Option<Finding> {
        let (file, target) = (input.file, &input.file.target);
        let facts = file
            .facts
            .as_ref()
            .filter(|facts| !facts.machine.is_coprocessor())?;
        let own = claim::nearest(input.home.systems(), facts);
        let finding = abi::wrong_system(file.name(), facts, target)
            .or_else(|| abi::unsuited(file.name(), facts, own?))?;
        Some(match input.is_set_apart {
            true => abi::set_apart(finding),
            false => finding,
        })
    }

    /// The rules that need no other file.
    fn judge_alone(&self, input: &Input) -> FileRemarks {
        let (file, options) = (input.file, self.session.options);
        let mut remarks = FileRemarks::default();
        if file.target.passed_over {
            let note =
                "this device would choose another variant; this one was held to its own claim";
            remarks.notes.push(note.into());
        }
        gpu::raise(input, options.bundle, &mut remarks);
        remarks.skipped.extend(file.gpu.skipped.clone());
        remarks.notes.extend(file.gpu.notes.clone());
        if let Some(facts) = file.facts.as_ref().filter(|it| it.machine.is_coprocessor()) {
            let reason = format!(
                "not analysed: it is {} code, for a coprocessor",
                facts.machine
            );
            let families = HOST_FAMILIES.into_iter().filter(|&it| options.runs(it));
            remarks
                .skipped
                .extend(families.map(|it| Skipped::new(it.name(), &reason)));
        }
        if options.runs(Family::Isa) {
            remarks.skipped.extend(file.target.unknown_tune());
        }
        let wrong = self.wrong_system(input);
        if let Some(finding) = &wrong
            && options.runs(Family::Dep)
            && file.loadable().is_some()
        {
            remarks
                .skipped
                .push(Skipped::new(Family::Dep.name(), &finding.message));
        }
        if options.runs(Family::Abi) {
            remarks.raise(wrong.or_else(|| self.no_abi_folder(input)));
        }
        if let Some(facts) = file.loadable().filter(|_| !input.is_set_apart) {
            for rule in chosen(rules::OF_FILE, options) {
                rule(self, input, facts, &mut remarks);
            }
        }
        remarks
    }

    /// An APK may hold folders for other ABIs, but not only those.
    fn no_abi_folder(&self, input: &Input) -> Option<Finding> {
        let in_folder = input.file.target.packaging == Packaging::Android;
        (in_folder && !input.home.has_abi_folder).then(|| abi::no_abi_folder(input.file))
    }

    /// Also gives the libraries whose instructions bear on each load.
    fn judge_loads(&self, files: &mut [FileRemarks], beyond_inputs: bool) -> Vec<Library> {
        let loadable = |index: &usize| {
            self.all[*index].file.loadable().is_some()
                && self.wrong_system(&self.all[*index]).is_none()
        };
        let mut pending: Vec<usize> = (0..self.all.len()).filter(loadable).collect();
        let mut libraries = Vec::new();
        let mut loaded = vec![false; self.all.len()];
        // A library is in many loads, and most of them say the same of it.
        let mut said = HashSet::new();
        let mut cycle_breakers = 1;
        while !pending.is_empty() {
            let mut roots = self.roots(&pending);
            if roots.is_empty() {
                roots.extend(pending.iter().take(cycle_breakers));
                cycle_breakers *= 2;
            }
            for batch in roots.chunks(BATCH) {
                let load = |&root: &usize| self.judge_load(root, beyond_inputs, &loaded);
                for (remarks, loads) in batch.par_iter().filter_map(load).collect::<Vec<_>>() {
                    for (index, is_root, closure) in remarks.closures {
                        if !std::mem::replace(&mut loaded[index], true) || is_root {
                            files[index].closure = closure;
                        }
                    }
                    for (index, raised) in remarks.findings {
                        let Finding {
                            severity, message, ..
                        } = &raised.finding;
                        if said.insert((index, Some(*severity), message.clone())) {
                            files[index].raised.push(raised);
                        }
                    }
                    for (index, skipped) in remarks.skipped {
                        if !files[index].skipped.contains(&skipped) {
                            files[index].skipped.push(skipped);
                        }
                    }
                    for (index, note) in remarks.notes {
                        if said.insert((index, None, note.clone())) {
                            files[index].notes.push(note);
                        }
                    }
                    libraries.extend(loads);
                }
            }
            pending.retain(|&index| !loaded[index]);
        }
        libraries
    }

    /// The files that were named by themselves, are plugins, or that none of the others needs.
    fn roots(&self, pending: &[usize]) -> Vec<usize> {
        let facts = |&index: &usize| self.all[index].file.loadable();
        let needed: HashSet<&str> = pending
            .iter()
            .filter_map(facts)
            .flat_map(|facts| &facts.needed)
            .map(String::as_str)
            .collect();
        let is_root = |index: &usize| {
            let file = self.all[*index].file;
            let soname = facts(index).and_then(|facts| facts.soname.as_deref());
            self.all[*index].home.tree.format == Format::File
                || file
                    .target
                    .bundle
                    .as_ref()
                    .is_some_and(|bundle| bundle.is_plugin(&file.key))
                || !soname
                    .into_iter()
                    .chain([file.name()])
                    .any(|name| needed.contains(name))
        };
        pending.iter().copied().filter(is_root).collect()
    }

    fn judge_load(
        &self,
        root: usize,
        beyond_inputs: bool,
        loaded: &[bool],
    ) -> Option<(Remarks, Vec<Library>)> {
        let (input, options) = (&self.all[root], self.session.options);
        let (facts, target) = (input.file.loadable()?, &input.file.target);
        let mut view = self.view(input, facts);
        let is_loose = target.packaging == Packaging::Loose && !view.complete;
        let strays = |soname: &str| {
            let other = self.named(input, soname)?;
            let visible = other.place.root == Root::Host || other.shares_home(input);
            (is_loose && visible || input.imports(other)).then(|| other.place.clone())
        };
        view.strays = Some(&strays);
        let platform = view.platform(target, facts);
        let on_host = |folders: &[PathBuf]| {
            folders
                .iter()
                .filter_map(|folder| host_place(folder))
                .collect::<Vec<_>>()
        };
        let mut library_path = on_host(&options.search);
        library_path.extend(view.library_path());
        // Android puts an app's libraries in one folder, and searches it.
        if platform.libc == Libc::Bionic
            && facts.kind == Kind::Library
            && target.packaging != Packaging::Bundle
        {
            library_path.push(input.place.parent());
        }
        let mut device_folders = on_host(&options.device.library_folders);
        device_folders.extend(view.root.and_then(|root| root.loader_folder.clone()));

        let mut loader = Loader::new(&view, platform, &device_folders);
        // That a toolchain has a GPU loader does not show that the device has one.
        if options.bundle && self.session.sysroot.is_none() {
            loader = loader.without_auxiliaries();
        }
        let provided = target
            .provided
            .iter()
            .map(|name| self.provided(input, name));
        let host = Host {
            library_path,
            loaded: provided
                .chain(self.of_interpreter(input, &view, &loader))
                .collect(),
        };
        let closure = loader.load(&input.place, facts, &host, &target.file.dlopen);

        let origins = self.origins(&closure, &device_folders);
        let load = Load {
            inputs: self,
            root: input,
            view: &view,
            libc: loader.platform().libc,
            closure: &closure,
            origins,
        };
        let libraries = options
            .runs(Family::Isa)
            .then(|| closure_isa::gather(&load, beyond_inputs));
        Some((run_rules(&load, loaded), libraries.unwrap_or_default()))
    }

    /// The libraries that an interpreter has loaded before its extension. Those that it links to
    /// count if they lie beside the device's C library.
    fn of_interpreter(
        &self,
        input: &Input,
        view: &View,
        loader: &Loader,
    ) -> Vec<(String, Option<Place>)> {
        let Some(facts) = input
            .file
            .loadable()
            .filter(|_| !self.session.options.bundle)
        else {
            return Vec::new();
        };
        let host = input.host(facts);
        let linked = host
            .links()
            .filter(|name| !facts.needed.contains(name))
            .filter_map(|name| {
                let place = loader.c_library()?.0.parent().join(name);
                matches!(view.open(&place), Entry::Elf(_)).then(|| (name.clone(), Some(place)))
            });
        let brought = host.brings().filter(|name| facts.needed.contains(name));
        // A JDK's own libraries lie just above the virtual machine, which the launcher loads first.
        let is_part = facts.kind == Kind::Library
            && policy::of_interpreters().any(|name| facts.needed.contains(name));
        let own = policy::of_interpreters().filter(|_| is_part);
        let own = own
            .filter_map(|name| Some((name.clone(), Some(self.below(input, name)?.place.clone()))));
        (own.chain(linked))
            .chain(brought.map(|name| self.provided(input, name)))
            .collect()
    }

    /// What `--provided` names: a soname, or the path of the application or of one of its libraries.
    fn provided(&self, input: &Input, name: &str) -> (String, Option<Place>) {
        let Some((_, file)) = name.rsplit_once('/') else {
            let other = self
                .named(input, name)
                .filter(|other| other.place.root == Root::Host || other.shares_home(input));
            return (name.to_owned(), other.map(|other| other.place.clone()));
        };
        let sysroot = self.session.sysroot.as_ref();
        let on_device = name.starts_with('/')
            && sysroot.is_some_and(|top| self.session.disk.resolve(top, name).is_some());
        let here = host_place(Path::new(name)).filter(|_| !on_device);
        (
            file.to_owned(),
            here.or_else(|| Some(Place::new(Root::Device, name))),
        )
    }

    fn origins(&self, closure: &Closure, device_folders: &[Place]) -> Vec<Origin> {
        let origin = |object: &Object| match &object.file {
            _ if object.reason == Reason::Provided => Origin::Provided,
            Some((_, facts)) if self.find(facts).is_some() => Origin::Input,
            Some((place, _))
                if place.root != Root::Device && !device_folders.contains(&place.parent()) =>
            {
                Origin::Beside
            }
            _ => Origin::Device,
        };
        closure.objects.iter().map(origin).collect()
    }
}

/// `loaded` tells which inputs have been in an earlier load.
fn run_rules(load: &Load, loaded: &[bool]) -> Remarks {
    let options = load.inputs.session.options;
    let mut remarks = Remarks::default();
    for (object, _) in load.loaded() {
        if let Some(index) = load
            .input(object)
            .filter(|&index| object == 0 || !loaded[index])
        {
            let drawn = object == 0 || load.closure.objects.len() <= MOST_WITH_TREES;
            let tree = if drawn {
                tree::of(load, object)
            } else {
                Vec::new()
            };
            remarks.closures.push((index, object == 0, tree));
        }
    }
    for rule in chosen(rules::OF_LOAD, options) {
        rule(load, &mut remarks);
    }
    remarks
}
