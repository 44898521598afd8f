//! The binaries of a larger input that the device will never run. Named alone, each is judged.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use plugsmith_elf::{Kind, Machine};
use plugsmith_input::{Format, Location};

use crate::layout::Input;

/// Takes those files out of `inputs`, and says where each is and why.
pub(crate) fn leave_out(
    inputs: &mut Vec<Input>,
    in_fleet: bool,
) -> BTreeSet<(Location, &'static str)> {
    // An image has a system for each platform, and a release a bundle for each machine.
    let unit = |input: &Input| match &input.file.target.bundle {
        Some(bundle) => in_fleet.then(|| Arc::as_ptr(bundle).addr()),
        None => (input.home.is_root && input.home.is_nested).then(|| container(input)),
    };
    let natives = inputs
        .iter()
        .filter(|it| it.file.loadable().is_some() && !is_foreign(it));
    let suited: HashSet<usize> = natives.clone().filter_map(unit).collect();
    let natives = Natives::new(natives);
    let mut left = BTreeSet::new();
    inputs.retain_mut(|input| {
        let is_unsuited = unit(input).is_some_and(|it| !suited.is_empty() && !suited.contains(&it));
        let why = match is_unsuited {
            true => Some((unit_location(input), "it is for another machine")),
            false => never_run(input, &natives),
        };
        input.is_set_apart = why.is_none() && natives.set_apart(input);
        why.map(|why| left.insert(why)).is_none()
    });
    left
}

fn container(input: &Input) -> usize {
    Arc::as_ptr(&input.home).addr()
}

fn unit_location(input: &Input) -> Location {
    match &input.file.target.bundle {
        Some(bundle) if !bundle.root.is_empty() => input.home.tree.locate(&bundle.root),
        _ => input.home.tree.location.clone(),
    }
}

fn never_run(input: &Input, natives: &Natives) -> Option<(Location, &'static str)> {
    let (file, home) = (input.file, &input.home);
    let is_object = file
        .facts
        .as_ref()
        .is_some_and(|it| it.kind == Kind::Object && !it.machine.is_coprocessor());
    let is_member = home.tree.format == Format::StaticLibrary;
    let is_alone = home.tree.format == Format::File || (is_member && !home.is_nested);
    let reason = if home.lies_in_root && home.tree.format == Format::Package {
        let reason = "a package that is only stored in a root file system";
        return Some((home.tree.location.clone(), reason));
    } else if home.lies_in_root && (is_object || is_member) {
        "a static library or object in a root file system, where nothing runs it"
    } else if is_object && !is_alone && is_foreign(input) {
        "object code for another machine"
    } else if natives.replace(input) {
        "a build for another machine of a file that the input also has for this one"
    } else {
        return None;
    };
    let whole = match is_member {
        true => &home.tree.location,
        false => &file.location,
    };
    Some((whole.clone(), reason))
}

/// The libraries and programs for the device's machine, by container.
#[derive(Default)]
struct Natives<'a> {
    containers: HashSet<usize>,
    folders: HashSet<(usize, &'a str)>,
    names: HashSet<(usize, &'a str)>,
}

impl<'a> Natives<'a> {
    fn new<'b>(inputs: impl Iterator<Item = &'b Input<'a>>) -> Self
    where
        'a: 'b,
    {
        let mut natives = Self::default();
        for input in inputs {
            let (container, file) = (container(input), input.file);
            natives.containers.insert(container);
            natives.folders.insert((container, file.folder()));
            natives.names.insert((container, file.name()));
        }
        natives
    }

    /// Whether this is a library or program for another machine, in a container that has some of these.
    fn surround(&self, input: &Input) -> bool {
        input.is_among_others()
            && input.file.loadable().is_some()
            && is_foreign(input)
            && self.containers.contains(&container(input))
    }

    fn replace(&self, input: &Input) -> bool {
        self.surround(input) && self.names.contains(&(container(input), input.file.name()))
    }

    /// A build that used the wrong compiler lies among the others, under a name like theirs.
    fn set_apart(&self, input: &Input) -> bool {
        let file = input.file;
        self.surround(input)
            && (!self.folders.contains(&(container(input), file.folder()))
                || (file.facts.as_ref()).is_some_and(|it| names(file.name(), it.machine)))
    }
}

/// Whether a name such as `libjni-linux-x86_64.so` says that its file is for this machine.
fn names(name: &str, machine: Machine) -> bool {
    let name = name.replace("x86_64", "amd64").replace("x86-64", "amd64");
    let mut words = name.split(['-', '_', '.']);
    words.any(|word| Machine::from_name(word) == Some(machine))
}

fn is_foreign(input: &Input) -> bool {
    let Some(facts) = &input.file.facts else {
        return false;
    };
    let mut stated = input.file.target.systems.iter().filter_map(|it| it.machine);
    let own = input.home.systems();
    match stated.next() {
        Some(machine) => machine != facts.machine,
        None => !own.is_empty() && own.iter().all(|it| it.machine != Some(facts.machine)),
    }
}
