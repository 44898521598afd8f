//! Headers and libraries for the target: those that the compiler has, or else fetched ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::catalog::{PackageSpec, expand_path};
use crate::compiler::{Compiler, Root};
use crate::debian::{self, BASE, Purpose, Tree};
use crate::process::word;
use crate::pypi::Wheels;
use crate::{
    Error, Family, Libc, Needs, Result, Setup, Target, folder, host_tool, lock, not_installed,
    store,
};

/// Where a build's packages lie.
#[derive(Clone, Debug, Default)]
pub(crate) struct Packages {
    /// The tree that Debian's packages were unpacked in, or the SDK's sysroot.
    pub sysroot: Option<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    /// Further trees, each of one package.
    pub trees: Vec<PathBuf>,
}

impl Compiler {
    fn has(&self, package: &PackageSpec, target: &Target) -> bool {
        match (&package.header, &package.library, &self.root) {
            (_, _, Root::Cross) if debian::available() && !package.debian.is_empty() => false,
            (None, None, Root::Portable) => false,
            (None, None, Root::Extensible) => {
                self.uses_host(target)
                    && debian::available()
                    && not_installed(&package.debian).is_empty()
            }
            // Nothing shows whether an SDK has a package that only Debian names; its user knows.
            (None, None, _) => true,
            (header, library, _) => {
                header.as_ref().is_none_or(|header| self.has_header(header))
                    && library
                        .as_ref()
                        .is_none_or(|library| self.library(library).is_some())
            }
        }
    }
}

/// The folders of an installation that the user has pointed at.
fn installation(package: &PackageSpec, target: &Target) -> Option<(PathBuf, Option<PathBuf>)> {
    package
        .search
        .iter()
        .filter_map(|prefix| expand_path(prefix, target))
        .find_map(|prefix| {
            let include = prefix.join("include");
            let lib = ["lib64", "lib"]
                .iter()
                .map(|name| prefix.join(name))
                .find(|lib| lib.is_dir());
            let holds = package
                .header
                .as_ref()
                .map_or(prefix.is_dir(), |header| include.join(header).exists());
            // The build host's own toolkit is of no use to a cross build that has wheels to turn to.
            let is_hosts = !package.pypi.is_empty()
                && lib
                    .as_deref()
                    .is_some_and(|lib| is_for_another_machine(lib, target));
            (holds && !is_hosts).then_some((include, lib))
        })
}

/// Whether a folder has libraries for this machine, which is of another architecture than the target.
fn is_for_another_machine(lib: &Path, target: &Target) -> bool {
    let machine = |file: &Path| debian::relocate::header(file).map(|(_, machine)| machine);
    let host = machine(Path::new("/proc/self/exe"));
    let mut machines = folder::children(lib)
        .into_iter()
        .filter_map(|file| machine(&file));
    target.arch() != Target::host().arch() && machines.next().is_some_and(|it| Some(it) == host)
}

fn wheels<'a>(package: &'a PackageSpec, target: &'a Target) -> Wheels<'a> {
    Wheels {
        requirements: &package.pypi,
        target,
        links: package.links.clone(),
        notice: package.notice.as_ref(),
    }
}

/// Whether this machine has the package, outside the cache.
pub(crate) fn is_installed(
    name: &str,
    compiler: &Compiler,
    target: &Target,
    setup: &Setup,
) -> bool {
    let package = setup.catalog.package(name);
    installation(&package, target).is_some() || compiler.has(&package, target)
}

/// Gives the compiler the packages that a build needs, and keeps a cross compiler from seeing
/// the build host's.
pub(crate) fn add(
    compiler: &mut Compiler,
    target: &Target,
    needs: &Needs,
    setup: &Setup,
) -> Result<Packages> {
    let mut found = gather(&compiler.bare(setup)?, target, needs, setup)?;
    match &compiler.root {
        Root::Cross => {
            let sysroot = found
                .sysroot
                .take()
                .map_or_else(|| store::empty(setup), Ok)?;
            compiler
                .flags
                .push(format!("--sysroot={}", sysroot.display()));
            found.sysroot = Some(sysroot);
        }
        Root::Device(sysroot) => {
            found.sysroot = Some(sysroot.clone());
            compiler.library_dirs.extend(library_dirs(sysroot, target));
        }
        Root::Extensible | Root::Portable | Root::Fixed => {}
    }
    // Behind the compiler's own headers, so that they cannot displace its C library's.
    for folder in found.include_dirs.iter().filter(|folder| folder.is_dir()) {
        compiler.flags.extend(["-idirafter".into(), word(folder)]);
    }
    for folder in found.library_dirs.iter().map(|folder| folder.display()) {
        compiler.ldflags.push(format!("-L{folder}"));
        // GNU ld also looks for the libraries that a library needs, and not where -L says.
        if compiler.family == Family::Gcc {
            compiler.ldflags.push(format!("-Wl,-rpath-link,{folder}"));
        }
    }
    Ok(found)
}

fn gather(compiler: &Compiler, target: &Target, needs: &Needs, setup: &Setup) -> Result<Packages> {
    let implied = needs
        .libraries
        .iter()
        .filter_map(|library| setup.catalog.package_with(library));
    let names: BTreeSet<_> = needs
        .packages
        .iter()
        .map(String::as_str)
        .chain(implied)
        .collect();
    let mut found = Packages::default();
    let (mut absent, mut present) = (Vec::new(), Vec::new());
    for name in names {
        let package = setup.catalog.package(name);
        let what = describe(&[name], target);
        let pinned = pinned(&package, target).filter(|_| compiler.root == Root::Portable);
        let is_locked = setup.has_pinned(&wheels(&package, target).request(), target, name);
        if let Some((include, lib)) = installation(&package, target).filter(|_| !is_locked) {
            let header = package.header.as_ref().map(|header| include.join(header));
            record(name, header, target, setup)?;
            found.include_dirs.push(include);
            found.library_dirs.extend(lib);
        } else if let Some(tree) = pinned {
            let root = tree.fetch(&what, &advice(name, &package), host_tool, setup)?;
            found.include_dirs.push(root.join("usr/include"));
            found
                .library_dirs
                .extend(library_dirs(&root, target).into_iter().take(1));
            found.trees.push(root);
        } else if !is_locked && compiler.has(&package, target) {
            let library = package
                .library
                .as_ref()
                .filter(|_| setup.catalog.lock().is_some());
            record(
                name,
                library.and_then(|it| compiler.library(it)),
                target,
                setup,
            )?;
            present.push(name);
        } else if !package.pypi.is_empty() {
            let root =
                wheels(&package, target).fetch(&what, &advice(name, &package), host_tool, setup)?;
            found.include_dirs.push(root.join(&package.include));
            found.library_dirs.push(root.join(&package.lib));
        } else if can_take(&package, compiler, target) {
            absent.push(name);
        } else if needs.packages.iter().any(|named| named == name) {
            return Err(Error::missing(what, advice(name, &package)));
        }
    }
    if absent.is_empty() {
        return Ok(found);
    }
    // The installed ones join the tree, so that one sysroot has all that the manifest names.
    let is_installed = |name: &&str| not_installed(&setup.catalog.package(name).debian).is_empty();
    absent.extend(
        present
            .into_iter()
            .filter(|_| compiler.uses_host(target))
            .filter(is_installed),
    );
    add_tree(&mut found, &absent, compiler, target, setup)?;
    Ok(found)
}

/// Fetches the tree of Debian's packages for `names`, and adds its folders.
fn add_tree(
    found: &mut Packages,
    names: &[&str],
    compiler: &Compiler,
    target: &Target,
    setup: &Setup,
) -> Result<()> {
    let purpose = if compiler.root == Root::Cross {
        Purpose::Sysroot
    } else {
        Purpose::Overlay
    };
    let tree = fetch(
        names,
        (purpose, compiler.root == Root::Portable),
        target,
        setup,
    )?;
    if purpose == Purpose::Overlay {
        let include = tree.join("usr/include");
        found
            .include_dirs
            .extend([include.join(target.names().gnu), include]);
    }
    found.library_dirs.extend(library_dirs(&tree, target));
    found.sysroot = Some(tree);
    Ok(())
}

/// Records in the lock a package that this machine has, by one of its files.
fn record(name: &str, file: Option<PathBuf>, target: &Target, setup: &Setup) -> Result<()> {
    file.map_or(Ok(()), |file| {
        lock::record_machine((target, name), None, &[&file], setup)
    })
}

/// The files of Debian's that stand for a package on every machine, if the catalog has some.
fn pinned(package: &PackageSpec, target: &Target) -> Option<Tree> {
    let own = package.pinned.get(target.names().debian);
    let common = package.pinned.get("all");
    let files: BTreeMap<_, _> = own
        .into_iter()
        .chain(common)
        .flat_map(Clone::clone)
        .collect();
    let is_complete = own.is_some() || package.library.is_none() && common.is_some();
    is_complete.then(|| Tree::of_files(target, &files))
}

/// One tree with Debian's packages for all of `names`.
fn fetch(
    names: &[&str],
    (purpose, is_portable): (Purpose, bool),
    target: &Target,
    setup: &Setup,
) -> Result<PathBuf> {
    let mut debs: Vec<_> = names
        .iter()
        .flat_map(|name| setup.catalog.package(name).debian)
        .collect();
    if purpose == Purpose::Sysroot {
        debs.extend(BASE.map(String::from));
    }
    let help: Vec<_> = names
        .iter()
        .map(|name| advice(name, &setup.catalog.package(name)))
        .collect();
    let what = describe(names, target);
    Tree::new(purpose, target, &debs)
        .portable(is_portable)
        .fetch(&what, &help.join("\n  help: "), host_tool, setup)
}

fn describe(names: &[&str], target: &Target) -> String {
    let plural = if names.len() == 1 { "" } else { "s" };
    format!("the package{plural} `{}` for {target}", names.join("`, `"))
}

/// Debian's libraries are for glibc and for its own sysroot; headers alone serve anywhere.
fn can_take(package: &PackageSpec, compiler: &Compiler, target: &Target) -> bool {
    let headers_only = package.header.is_some() && package.library.is_none();
    let is_open = matches!(
        compiler.root,
        Root::Cross | Root::Extensible | Root::Portable
    );
    let is_device = matches!(compiler.root, Root::Device(_));
    !package.debian.is_empty()
        && ((headers_only && !is_device) || (is_open && target.libc() == Libc::Glibc))
}

fn advice(name: &str, package: &PackageSpec) -> String {
    let library = package
        .library
        .iter()
        .map(|library| format!("lib{library}.so"));
    let files: Vec<_> = package
        .header
        .iter()
        .map(|header| format!("<{header}>"))
        .chain(library)
        .collect();
    let files = if files.is_empty() {
        "its files".to_owned()
    } else {
        files.join(" and ")
    };
    let point = match package
        .search
        .iter()
        .find_map(|prefix| prefix.strip_prefix('$'))
    {
        Some(variable) => format!("set {variable} to a folder with include/ and lib/"),
        None => format!(
            "point at a folder with include/ and lib/ by `search = [\"DIR\"]` under \
             [package.{name}] in the project's toolchains/*.toml"
        ),
    };
    format!("install {files} where the target's compiler looks, or {point}")
}

/// The library folders of a root file system.
pub(crate) fn library_dirs(root: &Path, target: &Target) -> Vec<PathBuf> {
    let multiarch = |lib: &str| format!("{lib}/{}", target.names().gnu);
    let names = [
        &multiarch("usr/lib"),
        &multiarch("lib"),
        "usr/lib64",
        "lib64",
        "usr/lib",
        "lib",
    ];
    names
        .iter()
        .map(|name| root.join(name))
        .filter(|folder| folder.is_dir())
        .collect()
}
