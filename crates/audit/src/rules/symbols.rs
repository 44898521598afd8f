//! `dep-symbol`: every reference is bound as `RTLD_NOW` would bind it.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use plugsmith_elf::loader::{Object, Request, defines};
use plugsmith_elf::{Facts, Kind, Symbol};
use plugsmith_input::Format;

use super::versions;
use super::words::some;
use crate::load::{Load, Remarks};
use crate::target::Packaging;
use crate::{Family, Finding, Libc, Origin, Rule, Severity, Skipped, policy};

pub(crate) fn check(load: &Load, remarks: &mut Remarks) {
    let closure = load.closure;
    let Some(root) = closure.objects[0].facts() else {
        return;
    };
    let host = LazyCell::new(|| load.root.host(root));
    for (object, facts) in load.loaded() {
        let leftovers = leftovers(load, object, facts);
        if leftovers.is_empty() {
            continue;
        }
        let late = closure.objects[object].late;
        let scope: Vec<usize> = (0..closure.objects.len())
            .filter(|&other| late || !closure.objects[other].late)
            .collect();
        let libraries: Vec<_> = scope
            .iter()
            .filter_map(|&other| closure.objects[other].facts())
            .collect();
        let imports: Vec<_> = facts.symbols.imports().collect();
        let unbound = leftovers
            .iter()
            .map(|&position| imports[position])
            .filter(|symbol| {
                !libraries
                    .iter()
                    .any(|library| defines(load.libc, library, symbol))
                    && !host.has(symbol.name)
            });

        let gap = absent_host(load, facts).or_else(|| gap(load, &scope));
        let (mut undefined, mut undecided) = (Vec::new(), false);
        for symbol in unbound {
            match versioned_home(load, object, facts, &symbol) {
                Some(Home::LacksVersion) if load.inputs.session.options.runs(Family::Abi) => {}
                Some(Home::Seen | Home::LacksVersion) => undefined.push(symbol),
                None if gap.is_none() => undefined.push(symbol),
                // Even a reference without a version may be glibc's: many files leave out -lm.
                _ => undecided = true,
            }
        }
        if let Some(reason) = gap.filter(|_| undecided && load.origins[object] != Origin::Device) {
            remarks
                .skipped
                .push((load.owner(object), Skipped::new(Rule::DepSymbol, reason)));
        }
        let opener = opener(load, &undefined);
        if let Some((program, Kind::Program)) = opener {
            let note = format!(
                "{} is taken for a plugin of {program}, which has the symbols that it lacks",
                load.name(object)
            );
            remarks.notes.push((load.owner(object), note));
            continue;
        }
        undefined.sort_by_key(|symbol| symbol.name);
        for symbol in &undefined {
            let mut finding = finding(load, object, symbol);
            if let Some((library, _)) = opener {
                finding.severity = Severity::Warning;
                let note = format!(
                    "it is assumed to be a module of {library}, which lies beside it and has that symbol"
                );
                finding.notes.insert(0, note);
            }
            load.blame(object, finding, remarks);
        }
    }
}

/// The name and kind of a file that may open this library as its plugin: a program of the same
/// system, or else a library in the same folder. It exports some of these symbols, and its own
/// libraries have the rest.
fn opener<'a>(load: &Load<'a>, undefined: &[Symbol]) -> Option<(&'a str, Kind)> {
    let (inputs, root) = (load.inputs, load.root);
    let own = root.file.loadable().filter(|it| it.kind == Kind::Library)?;
    let serves = |host: &Facts| {
        let libraries =
            || (host.needed.iter()).filter_map(|name| inputs.named(root, name)?.file.loadable());
        let has = |symbol: &Symbol| defines(load.libc, host, symbol);
        host.machine == own.machine
            && undefined.iter().any(has)
            && (undefined.iter())
                .all(|it| has(it) || libraries().any(|library| defines(load.libc, library, it)))
    };
    let of_kind = |kind: Kind| {
        let mut tried = HashSet::new();
        let hosts = undefined.iter();
        let mut hosts = hosts.flat_map(|it| inputs.neighbours.hosts_with(root.home.tree, it.name));
        let host = hosts.find(|&file| {
            (kind == Kind::Program || file.folder() == root.file.folder())
                && tried.insert(std::ptr::from_ref(file))
                && file
                    .loadable()
                    .is_some_and(|it| it.kind == kind && serves(it))
        })?;
        Some((host.name(), kind))
    };
    let may_be_module = root.is_among_others() || load.target().packaging == Packaging::Package;
    of_kind(Kind::Program).or_else(|| may_be_module.then(|| of_kind(Kind::Library))?)
}

/// Says so if a library in a larger input is known to get symbols from files that cannot be told.
fn absent_host(load: &Load, facts: &Facts) -> Option<String> {
    if load.root.home.tree.format == Format::File {
        return None;
    }
    if policy::is_layer(facts) {
        return Some("it is one layer of a library, and the application chooses the others".into());
    }
    let program = policy::only_host(facts)?;
    let is_absent = load.inputs.named(load.root, program).is_none();
    is_absent
        .then(|| format!("a plugin of {program} needs that program, which is not in the input"))
}

/// Why a scope's symbols are not all known, if they are not.
fn gap(load: &Load, scope: &[usize]) -> Option<String> {
    let objects = &load.closure.objects;
    // What the application lacks may hold symbols, unlike what an SDK's libraries lack.
    let askers = scope
        .iter()
        .filter(|&&from| load.counts(from) || load.origins[from] == Origin::Provided);
    let mut links = askers.flat_map(|&from| &objects[from].links);
    if let Some(lost) = links.find(|link| link.request == Request::Needed && link.outcome.is_err())
    {
        return Some(format!(
            "{} was not found, so its symbols are unknown",
            lost.name
        ));
    }
    let unseen = scope
        .iter()
        .copied()
        .find(|&object| objects[object].file.is_none())?;
    let options = load.inputs.session.options;
    let has_libraries =
        options.device.sysroot.is_some() || !options.device.library_folders.is_empty();
    Some(
        if has_libraries || load.origins[unseen] == Origin::Provided {
            format!("the symbols of {} are unknown", load.name(unseen))
        } else {
            "no sysroot was given".to_owned()
        },
    )
}

fn leftovers(load: &Load, object: usize, facts: &Arc<Facts>) -> Arc<[usize]> {
    let libraries: Vec<_> = load
        .closure
        .needed_by(object)
        .filter_map(Object::facts)
        .collect();
    let key = libraries
        .iter()
        .chain([&facts])
        .map(|facts| Arc::as_ptr(facts).addr())
        .collect();
    load.inputs.leftovers.get((load.libc, key), || {
        let is_left = |symbol: &Symbol| {
            !symbol.weak
                && !libraries
                    .iter()
                    .any(|library| defines(load.libc, library, symbol))
        };
        facts
            .symbols
            .imports()
            .enumerate()
            .filter(|(_, symbol)| is_left(symbol))
            .map(|(position, _)| position)
            .collect()
    })
}

/// The state of the library that a versioned reference was linked to.
enum Home {
    Seen,
    Unseen,
    /// `abi-version` reports this.
    LacksVersion,
}

fn versioned_home(load: &Load, object: usize, facts: &Facts, symbol: &Symbol) -> Option<Home> {
    let version = symbol.version.filter(|_| load.libc != Libc::Musl)?;
    let mut home = None;
    for need in facts
        .version_needs
        .iter()
        .filter(|need| need.version == version)
    {
        let answer = load.closure.answer(object, &need.library);
        match answer.and_then(|answer| load.closure.objects[answer].facts()) {
            None => return Some(Home::Unseen),
            Some(library)
                if !need.weak && versions::lacks(&library.version_definitions, version) =>
            {
                home = Some(Home::LacksVersion)
            }
            Some(_) => home = home.or(Some(Home::Seen)),
        }
    }
    home
}

fn finding(load: &Load, object: usize, symbol: &Symbol) -> Finding {
    let spelled = symbol.version.map_or_else(
        || symbol.name.to_owned(),
        |version| format!("{}@{version}", symbol.name),
    );
    let message = format!(
        "{} needs the symbol `{spelled}`, which no library in its closure defines",
        load.name(object)
    );
    let mut finding = Finding::new(Rule::DepSymbol, symbol.name, message);
    let demangled = plugsmith_gpu::demangle(symbol.name);
    if demangled != symbol.name {
        finding.notes.push(format!("that is {demangled}"));
    }
    for (other, facts) in load
        .closure
        .objects
        .iter()
        .enumerate()
        .filter_map(|(index, other)| Some((index, other.facts()?)))
    {
        let versions: Vec<_> = facts
            .symbols
            .definitions(symbol.name)
            .filter_map(|other| other.version)
            .collect();
        if !versions.is_empty() {
            finding.notes.push(format!(
                "{} has it only as {}",
                load.name(other),
                some(&versions, 4)
            ));
        }
    }
    let places = load
        .closure
        .needed_by(object)
        .filter_map(|library| library.file.as_ref());
    let paths: Vec<_> = places.map(|(place, _)| load.show(place)).collect();
    if !paths.is_empty() {
        finding
            .notes
            .push(format!("its libraries are {}", some(&paths, 6)));
    }
    finding.help("use a version of the library that defines it, or link to the one that does; name a library that the host application loads with --provided")
}
