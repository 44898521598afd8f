//! Programs for the build host: from `PATH` if they are there, else from the cache.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use crate::catalog::{ToolSpec, expand_path};
use crate::conda::{self, Environment};
use crate::debian::{self, Purpose, Tree};
use crate::lock::{self, Request};
use crate::process::{find_in, output, search_path};
use crate::pypi::{self, Wheels};
use crate::{Error, Result, Setup, Target, install_on_system};

/// The path of a tool that does not depend on the target, such as `patchelf` or `cmake`. If this
/// machine lacks it, it is fetched into the cache.
pub fn host_tool(name: &str, setup: &Setup) -> Result<PathBuf> {
    let host = Target::host();
    let spec = setup.catalog.tool(name);
    // It is pinned if a toolchain has asked for it. Launchers and the like shape no bundle.
    let lock = setup.catalog.lock();
    match lock.is_some_and(|lock| lock.pins(&conda::request(&spec.conda), false).is_some()) {
        true => from_conda(&spec, &host, setup),
        false => locate(name, (&host, false), &setup.unlocked()),
    }
}

/// The folder of ROCm's device libraries, which HIP kernels are linked with: those of `ROCM_PATH`,
/// of `/opt/rocm` or of Debian, which are fetched if this machine has none.
pub fn hip_bitcode(setup: &Setup) -> Result<PathBuf> {
    let host = Target::host();
    let debians = format!("usr/lib/{}/amdgcn/bitcode", host.multiarch());
    let places = [
        "$ROCM_PATH/amdgcn/bitcode",
        "/opt/rocm/amdgcn/bitcode",
        &format!("/{debians}"),
    ];
    let mut places = places.iter().filter_map(|place| expand_path(place, &host));
    if let Some(folder) = places.find(|folder| folder.is_dir()) {
        return Ok(folder);
    }
    let tree = Tree::new(Purpose::Alone, &host, &["rocm-device-libs"]);
    let root = tree.fetch(
        "ROCm's device libraries",
        "install ROCm, and set ROCM_PATH",
        host_tool,
        setup,
    )?;
    Ok(root.join(debians))
}

pub(crate) fn names(spec: &ToolSpec, target: &Target) -> Vec<String> {
    spec.program
        .iter()
        .map(|name| target.expand(name))
        .collect()
}

fn installed(spec: &ToolSpec, target: &Target) -> Option<PathBuf> {
    let mut folders = search_path();
    folders.extend(
        spec.search
            .iter()
            .filter_map(|folder| expand_path(folder, target)),
    );
    find_in(&folders, &names(spec, target))
}

fn wheels<'a>(spec: &'a ToolSpec, host: &'a Target) -> Wheels<'a> {
    Wheels {
        requirements: &spec.pypi,
        target: host,
        links: spec.links.clone(),
        notice: None,
    }
}

/// Whether this machine has the tool, outside the cache.
pub(crate) fn is_installed(name: &str, target: &Target, setup: &Setup) -> bool {
    installed(&setup.catalog.tool(name), target).is_some()
}

/// What to call a tool, and what to do on a machine that cannot fetch it.
fn describe(spec: &ToolSpec, target: &Target) -> (String, String) {
    let names = names(spec, target);
    let what = format!("the program `{}`", names.first().map_or("", String::as_str));
    let mut help = "install it, and put its folder on PATH".to_owned();
    if let Some(variable) = spec
        .search
        .iter()
        .find_map(|folder| folder.strip_prefix('$'))
    {
        help += &format!(" or set {}", variable.split('/').next().unwrap_or(variable));
    }
    (what, help)
}

/// A tool's program. For a toolchain that `is_portable` it is conda-forge's, whatever this machine
/// has. Otherwise it is what the lock names, or this machine's, or one that it can fetch.
pub(crate) fn locate(
    name: &str,
    (target, is_portable): (&Target, bool),
    setup: &Setup,
) -> Result<PathBuf> {
    let (spec, host) = (setup.catalog.tool(name), Target::host());
    let names = names(&spec, target);
    let first = names.first().map_or(name, String::as_str);
    let is_locked = |request: Request| setup.has_pinned(&request, target, first);
    let has_conda = !spec.conda.is_empty() && conda::available();
    let (wheels, tree) = (
        wheels(&spec, &host),
        Tree::new(Purpose::Host, target, &spec.debian),
    );
    if has_conda
        && (is_portable && !spec.prefer_installed || is_locked(conda::request(&spec.conda)))
    {
        return from_conda(&spec, target, setup);
    }
    if let Some(program) = installed(&spec, target)
        && !is_locked(wheels.request())
        && !is_locked(tree.request())
    {
        lock::record_machine((target, first), None, &[&program], setup)?;
        return Ok(program);
    }
    let (what, help) = describe(&spec, target);
    if !spec.pypi.is_empty() {
        let root = wheels.fetch(&what, &help, host_tool, setup)?;
        return find_in(&[root.join(&spec.bin)], &names).ok_or_else(|| Error::missing(what, help));
    }
    if has_conda && (spec.debian.is_empty() || !debian::available()) {
        return from_conda(&spec, target, setup);
    }
    if spec.debian.is_empty() {
        return Err(Error::missing(what, help));
    }
    from_debian(&tree, &names, (&what, &help), setup)
}

fn from_conda(spec: &ToolSpec, target: &Target, setup: &Setup) -> Result<PathBuf> {
    let (what, help) = describe(spec, target);
    let environment = Environment {
        specs: &spec.conda,
        what: &what,
        help: &help,
        adapt: |_| Ok(()),
        host_tool,
    };
    let (root, _) = environment.fetch(setup)?;
    conda::program(&root, &names(spec, target), setup)?
        .ok_or_else(|| Error::Invalid(format!("{what} is not in {}", spec.conda.join(", "))))
}

/// One of the programs `names` from a tree of packages. Where the cache's file system lets no
/// program run, the packages are installed on the system instead, with consent.
pub(crate) fn from_debian(
    tree: &Tree,
    names: &[String],
    (what, help): (&str, &str),
    setup: &Setup,
) -> Result<PathBuf> {
    let fetched = tree.fetch(what, help, host_tool, setup).and_then(|root| {
        let program = find_in(&[root.join("usr/bin"), root.join("bin")], names);
        let program = program.ok_or_else(|| {
            Error::Invalid(format!("{what} is not in {}", tree.packages().join(", ")))
        })?;
        match output(Command::new(&program).arg("--version")) {
            Err(error @ Error::Io { .. }) => Err(error),
            _ => Ok(program),
        }
    });
    match fetched {
        Err(Error::Io { path, cause })
            if cause.kind() == ErrorKind::PermissionDenied
                && crate::process::is_executable(&path) =>
        {
            (setup.progress)(&format!(
                "programs in {} may not run",
                setup.cache.display()
            ));
            install_on_system(tree.packages(), setup)?;
            find_in(&search_path(), names).ok_or_else(|| Error::missing(what, help))
        }
        other => other,
    }
}

/// The folder in the cache that has Debian's `packages` for a target, unpacked without those that
/// they depend on.
pub fn debian_packages(target: &Target, packages: &[String], setup: &Setup) -> Result<PathBuf> {
    let tree = Tree::new(Purpose::Alone, target, packages);
    tree.fetch(
        &packages.join(", "),
        "it takes apt-get and dpkg-deb",
        host_tool,
        setup,
    )
}

/// A command that runs pip, with no arguments yet. Python is fetched if this machine lacks it.
pub fn pip(setup: &Setup) -> Result<Command> {
    pypi::pip(host_tool, setup)
}
