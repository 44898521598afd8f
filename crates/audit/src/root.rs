//! Which inputs are root file systems. One is a whole system, and has only hardware from the device.

use std::collections::BTreeSet;
use std::sync::Arc;

use plugsmith_elf::loader::{Place, Root};
use plugsmith_input::{CONTAINER_MARK, Entry, Format};

use crate::binary::Examined;
use crate::claim;
use crate::session::Session;
use crate::target::Packaging;
use crate::view::{self, Layer, RootFs, Tree, View, files};

impl RootFs {
    pub fn of(session: &Session, tree: &Tree) -> Option<Self> {
        let is_bundled = || files(tree).map(|it| it.target.packaging == Packaging::Bundle);
        // An image that holds nothing but bundles is there to be copied into another.
        if !may_be_installed(session, tree) || is_bundled().all(|it| it) {
            return None;
        }
        let mut view = View::of_device(session);
        let is_described = std::mem::take(&mut view.complete);
        view.sysroot = None;
        view.installed.push(Layer { tree, top: "" });
        let systems = view::survey(&view, "the root file system");
        let has = |paths: &[&str]| paths.iter().any(|path| tree.resolve(path).is_some());
        let loaders = files(tree).filter_map(|it| it.facts.as_ref()?.interpreter.as_deref());
        let loader = loaders
            .filter_map(|path| Some((path, tree.resolve(path)?.0)))
            .next();
        let has_libc = !systems.is_empty();
        let has_loader = loader.as_ref().is_some_and(|it| it.0.starts_with("/lib"));
        let is_container = has(&[CONTAINER_MARK, ".dockerenv"]);
        let can_boot = has(&["etc/os-release", "etc/fstab"]) && has(&["sbin/init", "bin/sh"]);
        // Such a tree may as well be an update or an application, which needs the device's other files.
        let seems_root = match tree.is_folder("usr") {
            true => has_libc || has_loader,
            false => has_libc && !is_bundled().any(|it| it),
        };
        let is_root = is_container || can_boot || seems_root && !is_described;
        let loader = loader.filter(|_| !has_libc);
        is_root.then(|| Self {
            systems,
            is_container,
            loader_folder: loader.map(|(_, real)| Place::new(Root::Device, &real).parent()),
        })
    }
}

/// Whether a container says nothing of where it will lie, and is not in the sysroot already.
pub(crate) fn may_be_installed(session: &Session, tree: &Tree) -> bool {
    let in_sysroot = || {
        let both = session
            .sysroot
            .as_ref()
            .zip(tree.location.file.canonicalize().ok());
        both.is_some_and(|(sysroot, folder)| folder.starts_with(sysroot))
    };
    match tree.format {
        Format::Tar if files(tree).any(|it| it.target.conda.is_some()) => false,
        Format::Folder => !in_sysroot(),
        format => matches!(format, Format::Tar | Format::Zip),
    }
}

/// Gives the files of each root file system that system, in the place of the device's.
pub(crate) fn settle(session: &Session, tree: &mut Tree) {
    let root = RootFs::of(session, tree).or_else(|| below_top(session, tree));
    for entry in tree.entries.values_mut() {
        match (entry, &root) {
            (Entry::Nested(inner), _) => settle(session, inner),
            (Entry::Binary(Examined::File(file)), Some(root)) => {
                let facts = file.facts.as_ref();
                let own = facts.and_then(|facts| claim::nearest(&root.systems, facts));
                let glibc = own.and_then(|own| own.glibc);
                Arc::make_mut(file).target.move_to_root(session, glibc);
            }
            _ => {}
        }
    }
}

/// The root file system in an archive's only folder. Links at the top then lead to what it holds.
fn below_top(session: &Session, tree: &mut Tree) -> Option<RootFs> {
    let top = tree.entries.keys().next()?.split_once('/')?.0;
    let has = |folder| tree.is_folder(&format!("{top}/{folder}"));
    if tree.format == Format::Folder || !(has("usr") || has("etc")) {
        return None;
    }
    let names = tree.entries.keys().map(|path| {
        let below = path.strip_prefix(top)?.strip_prefix('/')?;
        below.split('/').next()
    });
    let names: BTreeSet<&str> = names.collect::<Option<_>>()?;
    let links = names.into_iter().filter(|name| *name != top);
    let links: Vec<_> = links
        .map(|it| (it.to_owned(), format!("{top}/{it}")))
        .collect();
    for (name, target) in &links {
        tree.entries
            .insert(name.clone(), Entry::Symlink(target.clone()));
    }
    let root = RootFs::of(session, tree);
    for (name, _) in links.iter().filter(|_| root.is_none()) {
        tree.entries.remove(name);
    }
    root
}
