//! A file's closure as a tree, with the reason for each choice.

use std::collections::{HashMap, HashSet, VecDeque};

use plugsmith_elf::loader::{Link, Reason, Request};

use crate::load::Load;
use crate::{Dependency, Origin};

/// The libraries below one object. Each appears once, under the first object that asks for it.
pub(crate) fn of(load: &Load, top: usize) -> Vec<Dependency> {
    let mut children: HashMap<usize, Vec<&Link>> = HashMap::new();
    let (mut seen, mut missing) = (HashSet::from([top]), HashSet::new());
    // What is opened later comes last, as it does in the process.
    let (mut needed, mut opened) = (
        VecDeque::from_iter(&load.closure.objects[top].links),
        VecDeque::new(),
    );
    while let Some((link, is_due)) =
        (needed.pop_front().map(|link| (link, false))).or_else(|| Some((opened.pop_front()?, true)))
    {
        if !is_due && matches!(link.request, Request::Dlopen(_)) {
            opened.push_back(link);
            continue;
        }
        let is_new = match link.outcome {
            Ok(object) => seen.insert(object),
            Err(_) => missing.insert(&link.name),
        };
        if is_new {
            children.entry(link.from).or_default().push(link);
            needed.extend(
                link.outcome
                    .iter()
                    .flat_map(|&object| &load.closure.objects[object].links),
            );
        }
    }

    let mut tree: Vec<Dependency> = Vec::new();
    let below = |object| children.get(&object).into_iter().flatten().rev();
    let mut stack: Vec<(&Link, Option<usize>)> = below(top).map(|&link| (link, None)).collect();
    while let Some((link, parent)) = stack.pop() {
        let dependency = describe(load, link, parent.map(|parent| &tree[parent]));
        stack.extend(
            link.outcome
                .iter()
                .flat_map(|&object| below(object))
                .map(|&link| (link, Some(tree.len()))),
        );
        tree.push(dependency);
    }
    tree
}

fn describe(load: &Load, link: &Link, parent: Option<&Dependency>) -> Dependency {
    let object = link.outcome.as_ref().ok().copied();
    let place = object
        .and_then(|object| load.closure.objects[object].file.as_ref())
        .map(|file| &file.0);
    let input = object
        .and_then(|object| load.input(object))
        .map(|index| load.inputs.all[index].file);
    let profiled = || object.and(load.profiled(&link.name))?.path.clone();
    let opened = matches!(link.request, Request::Dlopen(_));
    Dependency {
        soname: link.name.clone(),
        needed_by: load.name(link.from).to_owned(),
        depth: parent.map_or(1, |parent| parent.depth + 1),
        origin: object.map_or(Origin::Missing, |object| load.origins[object]),
        path: place.map(|place| load.show(place)).or_else(profiled),
        reason: object.map_or_else(|| "not found".to_owned(), |object| reason(load, object)),
        dlopen: opened || parent.is_some_and(|parent| parent.dlopen),
        optional: link.request.is_optional() || parent.is_some_and(|parent| parent.optional),
        location: match input {
            Some(file) => file.on_disk().map(Into::into),
            None => place.and_then(|place| load.view.on_disk(place)),
        },
    }
}

/// Why an object was taken when it was first asked for.
fn reason(load: &Load, object: usize) -> String {
    let name = load.name(object);
    match &load.closure.objects[object].reason {
        Reason::Provided => "provided by the host application".into(),
        Reason::CLibrary => "the C library of the process".into(),
        Reason::Path => "named by its path".into(),
        Reason::Rpath(owner, entry) => format!("RPATH {entry} of {}", load.name(*owner)),
        Reason::Runpath(owner, entry) => format!("RUNPATH {entry} of {}", load.name(*owner)),
        Reason::LibraryPath if !load.view.library_path().is_empty() => {
            "the image's LD_LIBRARY_PATH".into()
        }
        Reason::LibraryPath if load.inputs.session.options.search.is_empty() => {
            "the app's library folder".into()
        }
        Reason::LibraryPath => "a search folder".into(),
        Reason::Configured(file) => format!("listed in {file}"),
        Reason::Default => "a default folder".into(),
        Reason::Unseen if load.profiled(name).is_some() => "in the device's profile".into(),
        Reason::Unseen => "expected of the device".into(),
        Reason::Stray => "in the input; it must be installed where the loader looks".into(),
    }
}
