//! Toolchains that are described by environment variables: an OpenEmbedded SDK's, or our own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_cpu::strip_tune_flags;

use super::{BINUTILS, Compiler, Root};
use crate::process::{find_in, folders, output, search_path, word, wrapper};
use crate::{Error, Result, Setup, Target, folder, store};

type Variables = BTreeMap<String, String>;

/// What describes a compiler. Jobs get these for their variant, not as they stood.
const DESCRIPTIVE: [&str; 8] = [
    "CC",
    "CXX",
    "CPP",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "OECORE_TUNE_CCARGS",
];

/// What the shell and `output` set for themselves.
const INCIDENTAL: [&str; 6] = ["_", "SHLVL", "PWD", "OLDPWD", "LC_ALL", "PATH"];

fn current() -> Variables {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

/// An SDK, by running its `environment-setup-*` file in a shell.
pub(super) fn open_embedded(file: &Path, setup: &Setup) -> Result<Compiler> {
    let file = &setup_file(file)?;
    let shell = find_in(&search_path(), &["bash", "sh"]).unwrap_or_else(|| "/bin/sh".into());
    let mut command = Command::new(shell);
    command
        .args(["-c", r#". "$1" >&2; exec /usr/bin/env -0"#, "sh"])
        .arg(file);
    // The file refuses to run under LD_LIBRARY_PATH, which `cargo run` sets.
    for name in DESCRIPTIVE
        .iter()
        .chain(&["LD_LIBRARY_PATH", "SDKTARGETSYSROOT"])
    {
        command.env_remove(name);
    }
    let printed = output(&mut command)?;
    let pairs = printed
        .split('\0')
        .filter_map(|entry| entry.split_once('='));
    let variables: Variables = pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    if let Some(name) = ["CC", "SDKTARGETSYSROOT"]
        .iter()
        .find(|name| !variables.contains_key(**name))
    {
        return Err(Error::Invalid(format!(
            "{} is not an SDK's environment-setup file: it does not export {name}",
            file.display()
        )));
    }
    let line = |program: &str, flags: &str| -> Result<Vec<String>> {
        let parts = [program, "CPPFLAGS", flags].map(|name| words(&variables, name));
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
    };
    let cxx = variables
        .contains_key("CXX")
        .then(|| line("CXX", "CXXFLAGS"))
        .transpose()?;
    let mut compiler = assemble(line("CC", "CFLAGS")?, cxx, &variables, setup)?;

    let (before, had) = (current(), search_path());
    compiler.path = folders(variables.get("PATH").map_or("", String::as_str));
    compiler.path.retain(|folder| !had.contains(folder));
    compiler.env = variables;
    compiler.env.retain(|name, value| {
        let ours = DESCRIPTIVE.contains(&name.as_str()) || INCIDENTAL.contains(&name.as_str());
        !ours && before.get(name) != Some(value)
    });
    Ok(compiler)
}

/// The file itself, or the only one in an SDK's folder.
fn setup_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let mut files = folder::children(path);
    files.retain(|file| folder::file_name(file).starts_with("environment-setup-"));
    match <[_; 1]>::try_from(files) {
        Ok([file]) => Ok(file),
        Err(files) => Err(Error::Invalid(format!(
            "{} is a folder with {} environment-setup-* files; name one file",
            path.display(),
            files.len()
        ))),
    }
}

/// The compiler that the `cc` crate would give a build script: `CC_<target>`, `TARGET_CC`, `CC`,
/// or else the usual name for the target, with the `CFLAGS` of the same forms.
pub(super) fn environment(target: &Target, setup: &Setup) -> Result<Compiler> {
    let discover = |cpp: bool| {
        let mut build = cc::Build::new();
        build
            .target(&target.rust_triple())
            .host(&Target::host().rust_triple());
        build
            .cpp(cpp)
            .opt_level(2)
            .debug(false)
            .no_default_flags(true);
        build.inherit_rustflags(false).shell_escaped_flags(true);
        build
            .cargo_metadata(false)
            .cargo_warnings(false)
            .cargo_output(false);
        let tool = build
            .try_get_compiler()
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let command = tool.to_command();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let mut words: Vec<_> = words
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        // The crate adds these when no flags are set; they are not the user's.
        let flags = if cpp { "CXXFLAGS" } else { "CFLAGS" };
        if !current().keys().any(|name| name.contains(flags)) {
            words.retain(|word| word != "-Wall" && word != "-Wextra");
        }
        Ok::<_, Error>(words)
    };
    let variables = current();
    // With CC set and CXX not, the usual C++ compiler would belong to another toolchain.
    let has_cxx = variables
        .keys()
        .any(|name| name.starts_with("CXX_") || name.ends_with("CXX"))
        || !variables.contains_key("CC");
    let cxx = has_cxx.then(|| discover(true)).transpose()?;
    assemble(discover(false)?, cxx, &variables, setup)
}

/// A variable as a shell would split it. The sysroot's path stands in it unquoted.
fn words(variables: &Variables, name: &str) -> Result<Vec<String>> {
    let mut text = variables.get(name).cloned().unwrap_or_default();
    if let Some(sysroot) = variables
        .get("SDKTARGETSYSROOT")
        .filter(|path| path.contains(' '))
    {
        text = text.replace(sysroot, &sysroot.replace(' ', "\u{1}"));
    }
    let words = shlex::split(&text)
        .ok_or_else(|| Error::Invalid(format!("a quote in {name} is not closed")))?;
    Ok(words
        .iter()
        .map(|word| word.replace('\u{1}', " "))
        .collect())
}

/// Makes a compiler of two command lines, without the flags that choose a CPU.
fn assemble(
    cc: Vec<String>,
    cxx: Option<Vec<String>>,
    variables: &Variables,
    setup: &Setup,
) -> Result<Compiler> {
    let path = folders(variables.get("PATH").map_or("", String::as_str));
    let split = |line: Vec<String>, variable: &str| {
        let mut programs = line;
        let first_flag = programs.iter().position(|word| word.starts_with('-'));
        let flags = strip_tune_flags(programs.split_off(first_flag.unwrap_or(programs.len())));
        let name = programs.first().cloned().unwrap_or_default();
        let program = find_in(&path, &[&name]).ok_or_else(|| {
            Error::missing(
                format!("the compiler `{name}`"),
                format!("set {variable} to one that is on PATH"),
            )
        })?;
        // `ccache gcc` or `zig cc`: build systems want one program.
        let Some(last) = programs.last().filter(|_| programs.len() > 1) else {
            return Ok((program, flags));
        };
        let name = format!(
            "{}-{}",
            folder::file_name(&program),
            folder::file_name(last.as_ref())
        );
        let script = [(name.clone(), wrapper(&program, &programs[1..]))];
        Ok::<_, Error>((store::scripts(&script, setup)?.join(name), flags))
    };
    let (cc, cflags) = split(cc, "CC")?;
    let (cxx, cxxflags) = cxx.and_then(|line| split(line, "CXX").ok()).unzip();

    let stated = cflags.iter().enumerate().rev().find_map(|(at, flag)| {
        match flag.strip_prefix("--sysroot")? {
            "" => cflags.get(at + 1).cloned(),
            rest => Some(rest.strip_prefix('=')?.to_owned()),
        }
    });
    let root = match stated
        .or_else(|| variables.get("SDKTARGETSYSROOT").cloned())
        .map(PathBuf::from)
    {
        Some(sysroot) if sysroot.is_dir() => Root::Device(sysroot),
        Some(sysroot) => {
            let help = "an SDK that was moved must be installed again, in its new place";
            return Err(Error::missing(
                format!("the sysroot {}", word(&sysroot)),
                help,
            ));
        }
        None => Root::Fixed,
    };
    let binutil = |name: &'static str| {
        let program = words(variables, &name.to_uppercase())
            .ok()?
            .into_iter()
            .next()?;
        Some((name, find_in(&path, &[program])?))
    };
    Ok(Compiler {
        cc,
        cxx,
        binutils: BINUTILS.into_iter().filter_map(binutil).collect(),
        cflags,
        cxxflags: cxxflags.unwrap_or_default(),
        ldflags: strip_tune_flags(words(variables, "LDFLAGS")?),
        root,
        aims_pkg_config: ["PATH", "LIBDIR", "SYSROOT_DIR"]
            .iter()
            .any(|name| variables.contains_key(&format!("PKG_CONFIG_{name}"))),
        ..Compiler::default()
    })
}
