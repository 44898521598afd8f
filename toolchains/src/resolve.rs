//! From a target, a toolchain's name and a build's needs to a toolchain that works.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::compiler::{self, Compiler, Root, probe};
use crate::needs::Needs;
use crate::packages::{self, Packages};
use crate::process::{find_in, which, wrapper};
use crate::tools::{locate, names};
use crate::{
    Error, Family, Kind, Libc, Lock, Result, Setup, Target, Toolchain, ToolchainSpec, hash, lock,
    store,
};

/// Finds the toolchain, and fetches into the cache what this machine lacks. `choice` is a name
/// from the catalog or the path of an SDK's `environment-setup-*` file. Without one, the
/// toolchain is one that reaches [`Needs::glibc`].
pub fn resolve(
    target: &Target,
    choice: Option<&str>,
    needs: &Needs,
    setup: &Setup,
) -> Result<Toolchain> {
    resolve_wanting(target, choice, needs, false, setup)
}

/// As [`resolve`], with a C++ compiler too if one can be had: for a build that may want one.
pub fn resolve_preferring_cxx(
    target: &Target,
    choice: Option<&str>,
    needs: &Needs,
    setup: &Setup,
) -> Result<Toolchain> {
    resolve_wanting(target, choice, needs, true, setup)
}

/// Does without C++ only if that is missing, or the lock may not gain it. Any other error stands.
fn find_preferring_cxx(
    spec: &ToolchainSpec,
    target: &Target,
    needs: &Needs,
    setup: &Setup,
) -> Result<Compiler> {
    let with_cxx = Needs {
        cxx: true,
        ..needs.clone()
    };
    let is_frozen = setup.catalog.lock().is_some_and(Lock::is_frozen);
    // The other kinds come with the same languages whatever is asked for.
    let is_separate = matches!(spec.kind, Kind::Gcc | Kind::Clang);
    match compiler::find(spec, target, &with_cxx, setup) {
        Err(Error::Missing { .. }) if is_separate => compiler::find(spec, target, needs, setup),
        Err(error) if is_separate && is_frozen => {
            compiler::find(spec, target, needs, setup).or(Err(error))
        }
        found => found,
    }
}

fn resolve_wanting(
    target: &Target,
    choice: Option<&str>,
    needs: &Needs,
    prefers_cxx: bool,
    setup: &Setup,
) -> Result<Toolchain> {
    let choice = choice.or_else(|| setup.catalog.fallback(target, needs.glibc.as_deref()));
    let (name, spec) = setup.catalog.choose(target, choice)?;
    let mut compiler = match prefers_cxx && !needs.cxx {
        true => find_preferring_cxx(&spec, target, needs, setup)?,
        false => compiler::find(&spec, target, needs, setup)?,
    };
    if needs.cxx && compiler.cxx.is_none() {
        let what = format!("a C++ compiler in the toolchain `{name}`");
        return Err(Error::missing(what, "set CXX to one that is on PATH"));
    }
    let version = probe::identify(&mut compiler, target)?;
    if compiler.family == Family::Zig && !needs.variants.is_empty() {
        compiler::zig::announce(&compiler, needs.cxx || prefers_cxx, setup);
    }
    for cpu in &needs.variants {
        probe::check_variant(&compiler, &version, cpu)?;
    }
    if target.libc() == Libc::Glibc && needs.glibc.is_some() {
        compiler.limits.glibc.clone_from(&needs.glibc);
    }
    let packages = packages::add(&mut compiler, target, needs, setup)?;
    probe::find_binutils(&mut compiler, target);

    let tools = add_tools(&mut compiler, target, &needs.tools, setup)?;
    let library_dirs = library_dirs(&compiler, &packages, target);

    let parts = compiler.parts();
    record(&compiler, &version, (&parts, &library_dirs), target, setup)?;
    let stamps = [&compiler.cc]
        .into_iter()
        .chain(&compiler.cxx)
        .chain(&parts)
        .chain(tools.values())
        .map(|it| stamp(it));
    let identity = hash::digest(stamps.chain([format!("{version} {compiler:?} {packages:?}")]));
    let (target, setup) = (target.clone(), setup.clone());
    Ok(Toolchain {
        name,
        target,
        version,
        identity,
        compiler,
        packages,
        library_dirs,
        tools,
        setup,
    })
}

/// Records in the lock the compiler and the C library, as far as they are this machine's own.
fn record(
    compiler: &Compiler,
    version: &str,
    (parts, library_dirs): (&[PathBuf], &[PathBuf]),
    target: &Target,
    setup: &Setup,
) -> Result<()> {
    // Not every part of a matrix needs C++, and a machine may lack it.
    let parts = parts.iter().filter(|part| !part.ends_with("cc1plus"));
    let programs: Vec<_> = [&compiler.cc]
        .into_iter()
        .chain(parts)
        .map(PathBuf::as_path)
        .collect();
    lock::record_machine((target, "compiler"), Some(version), &programs, setup)?;
    let within = |folder: &PathBuf| {
        let files = ["libc.so.6", "libc.so"].map(|name| folder.join(name));
        files.into_iter().find(|file| file.is_file())
    };
    let own = compiler.library_dirs.iter().chain(library_dirs);
    // A tree of packages has a C library too, behind the one that a cross compiler came with.
    let root = setup.root().unwrap_or_default();
    let libc = own
        .filter(|folder| !folder.starts_with(&root))
        .find_map(within);
    match libc.filter(|_| compiler.root != Root::Portable) {
        Some(libc) => lock::record_machine((target, "sysroot"), None, &[&libc], setup),
        None => Ok(()),
    }
}

/// Finds the tools, and puts those that `PATH` does not lead to on the compiler's own path.
fn add_tools(
    compiler: &mut Compiler,
    target: &Target,
    names: &[String],
    setup: &Setup,
) -> Result<BTreeMap<String, PathBuf>> {
    let (mut programs, mut elsewhere) = (BTreeMap::new(), Vec::new());
    for name in names {
        // An SDK brings tools of its own, such as a pkg-config that knows its sysroot.
        let spec = setup.catalog.tool(name);
        match spec
            .program
            .first()
            .zip(find_in(&compiler.path, &spec.program))
        {
            Some((program, path)) => programs.extend([(program.clone(), path)]),
            None => elsewhere.push(name.clone()),
        }
    }
    let is_portable = compiler.root == Root::Portable;
    // It rewrites the bundle's files, so it must be the same on every machine too.
    elsewhere.extend(is_portable.then(|| "patchelf".to_owned()));
    let mut scripts = Vec::new();
    for (name, path) in locate_all(&elsewhere, (target, is_portable), setup)? {
        if which(&name).as_ref() != Some(&path) {
            // Not a symbolic link: nvcc looks for its parts beside the path that it was run by.
            scripts.push((name.clone(), wrapper::<&str>(&path, &[])));
        }
        programs.insert(name, path);
    }
    if !scripts.is_empty() {
        compiler.path.insert(0, store::scripts(&scripts, setup)?);
    }
    Ok(programs)
}

fn library_dirs(compiler: &Compiler, packages: &Packages, target: &Target) -> Vec<PathBuf> {
    // zig has no folders to list, and a device has what its sysroot has and no more.
    let has_none = compiler.family == Family::Zig || matches!(compiler.root, Root::Device(_));
    let mut own = if has_none {
        Vec::new()
    } else {
        compiler.own_library_dirs()
    };
    if !target.is_host() {
        own.retain(|folder| !matches!(folder.parent().and_then(Path::to_str), Some("/" | "/usr")));
    }
    let mut folders = Vec::new();
    for folder in [&packages.library_dirs[..], &compiler.library_dirs, &own].concat() {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// Changes when a program is replaced.
fn stamp(program: &Path) -> String {
    let facts = program
        .metadata()
        .map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
    format!("{program:?} {:?}", facts.ok())
}

/// The programs of these tools and of those that they require, by the names that jobs use.
pub(crate) fn locate_all(
    tools: &[String],
    (target, is_portable): (&Target, bool),
    setup: &Setup,
) -> Result<BTreeMap<String, PathBuf>> {
    let mut programs = BTreeMap::new();
    let mut queue = tools.to_vec();
    let mut done = Vec::new();
    while let Some(tool) = queue.pop() {
        if done.contains(&tool) {
            continue;
        }
        if tool == crate::rust::TOOL {
            programs.extend(crate::rust::locate(target, is_portable, setup)?);
        } else {
            let spec = setup.catalog.tool(&tool);
            let program = locate(&tool, (target, is_portable), setup)?;
            // A package of conda-forge brings what it runs.
            let is_complete = is_portable && !spec.conda.is_empty() && !spec.prefer_installed;
            // Programs that must lie in one folder are not replaced one at a time.
            for sibling in spec.siblings.iter().map(|name| target.expand(name)) {
                let beside = program.with_file_name(&sibling);
                if beside.exists() {
                    programs.entry(sibling).or_insert(beside);
                }
            }
            if let Some(name) = names(&spec, target).into_iter().next() {
                programs.entry(name).or_insert(program);
            }
            let requires = spec.requires.into_iter();
            queue.extend(requires.filter(|name| !is_complete || name != "python"));
        }
        done.push(tool);
    }
    Ok(programs)
}
