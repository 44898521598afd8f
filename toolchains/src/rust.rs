//! Cargo and a rustc that has the target's standard library.

use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::At;

use crate::conda::{self, Environment};
use crate::debian::{self, Purpose, Tree};
use crate::folder::{self, children};
use crate::process::{output, which, word, wrapper};
use crate::{Error, Libc, Result, Setup, Target, hash, host_tool, lock, store};

/// The name under which a build asks for it.
pub(crate) const TOOL: &str = "rust";

/// The release to take from conda-forge, whose packages do not tie a standard library to its compiler.
const RELEASE: &str = "1.94.0";

/// Whether the rustc on `PATH` can build for the target.
pub(crate) fn is_installed(target: &Target) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--print",
        "target-libdir",
        "--target",
        &target.rust_triple(),
    ]);
    output(&mut rustc).is_ok_and(|folder| !children(Path::new(folder.trim())).is_empty())
}

/// `cargo` and `rustc`. A standard library serves only the compiler that built it, so when the
/// user's rustc has none for the target, both are fetched and the user's is left alone. Debian's is
/// for its own glibc, so a toolchain that `is_portable` gets conda-forge's.
pub(crate) fn locate(
    target: &Target,
    is_portable: bool,
    setup: &Setup,
) -> Result<Vec<(String, PathBuf)>> {
    let triple = target.rust_triple();
    let help = format!("run: rustup target add {triple}");
    let specs = [
        format!("rust={RELEASE}"),
        format!("rust-std-{triple}={RELEASE}"),
    ];
    let is_locked = setup.has_pinned(&conda::request(&specs), target, "rustc");
    if let (Some(cargo), Some(rustc)) = (which("cargo"), which("rustc"))
        && !is_locked
        && is_installed(target)
    {
        record(&rustc, target, setup)?;
        return Ok(vec![("cargo".into(), cargo), ("rustc".into(), rustc)]);
    }
    let what = format!("Rust's standard library for {triple}");
    if target.libc() != Libc::Glibc {
        return Err(Error::missing(what, help));
    }
    if !is_portable && !is_locked && debian::available() {
        match from_debian(target, (&what, &help), setup) {
            // Not every release has `rustc-web`.
            Err(Error::Missing { .. }) if !setup.offline && conda::available() => {}
            found => return found,
        }
    }
    let environment = Environment {
        specs: &specs,
        what: &format!("Rust for {triple}"),
        help: &help,
        adapt: |_| Ok(()),
        host_tool,
    };
    let bin = environment.fetch(setup)?.0.join("bin");
    let mut programs = vec![
        ("cargo".into(), bin.join("cargo")),
        ("rustc".into(), bin.join("rustc")),
    ];
    // Build scripts are linked for this machine.
    let gcc = bin.join(format!(
        "{}-conda-linux-gnu-gcc",
        Target::host().names().machine
    ));
    programs.extend(which("cc").is_none().then(|| ("cc".into(), gcc)));
    Ok(programs)
}

/// The program on `PATH` may be rustup, which is the same file for every release.
fn record(rustc: &Path, target: &Target, setup: &Setup) -> Result<()> {
    if setup.catalog.lock().is_none() {
        return Ok(());
    }
    let ask = |option| output(Command::new(rustc).arg(option));
    let real = Path::new(ask("--print=sysroot")?.trim()).join("bin/rustc");
    let program = if real.exists() { &real } else { rustc };
    lock::record_machine(
        (target, "rustc"),
        Some(ask("--version")?.trim()),
        &[program],
        setup,
    )
}

fn from_debian(
    target: &Target,
    (what, help): (&str, &str),
    setup: &Setup,
) -> Result<Vec<(String, PathBuf)>> {
    let triple = target.rust_triple();
    let std = Tree::new(Purpose::Overlay, target, &["libstd-rust-web-dev"]);
    let std = std.fetch(what, help, host_tool, setup)?;
    let host = Tree::new(Purpose::Host, target, &["rustc-web", "cargo-web"]);
    let host = host.fetch(&format!("a rustc for {triple}"), help, host_tool, setup)?;

    // One sysroot for both: build scripts and procedural macros are compiled for the host.
    let key = hash::digest([word(&std), word(&host)]);
    let sysroot = store::entry(setup.root()?.join("rust").join(key), setup, |root| {
        let rustlib = root.join("lib/rustlib");
        std::fs::create_dir_all(&rustlib).at("create", &rustlib)?;
        for folder in [&host, &std]
            .into_iter()
            .flat_map(|it| children(&it.join("usr/lib/rustlib")))
        {
            let link = rustlib.join(folder::file_name(&folder));
            if !link.is_symlink() {
                std::os::unix::fs::symlink(&folder, &link).at("create", &link)?;
            }
        }
        Ok(())
    })?;
    let script = wrapper(
        &host.join("usr/bin/rustc"),
        &["--sysroot".into(), word(&sysroot)],
    );
    let rustc = store::scripts(&[("rustc".into(), script)], setup)?.join("rustc");
    Ok(vec![
        ("cargo".into(), host.join("usr/bin/cargo")),
        ("rustc".into(), rustc),
    ])
}
