//! `plugsmith bundle`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plugsmith_audit::{Device, LibraryOverride, PageSize, Treatment};
use plugsmith_bundle::{Data, Dlopen, Extras, Plugin, SigningKey, Spec, Staged, Variant};
use plugsmith_cpu::{Arch, Cpu};
use plugsmith_elf::{Facts, FloatAbi, Libc, Version};
use plugsmith_input::{Bytes, printable};
use plugsmith_toolchains::{Needs, Setup, Target, Toolchain};

use super::check::declarations;
use crate::outcome::Outcome;
use crate::output::{self, Format};
use crate::render;

const WITHOUT_DOCTOR: &str = "cannot compile plugsmith-doctor (--no-doctor leaves it out)";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
pub struct Args {
    /// The plugins: shared libraries for one target
    #[arg(required = true, value_name = "LIB")]
    libraries: Vec<PathBuf>,
    /// The bundle's name
    #[arg(long)]
    name: String,
    /// The bundle's version
    #[arg(long)]
    version: String,
    /// The weakest CPU that it must run on: a core, a level or a Yocto tune
    #[arg(long)]
    cpu: String,
    /// Look here for the libraries that the plugins need, before the sysroot
    #[arg(long, value_name = "DIR")]
    search: Vec<PathBuf>,
    /// The target triple [default: the files' own]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The toolchain that compiles the doctor and, without --sysroot, supplies libraries
    #[arg(long, value_name = "NAME|FILE|env")]
    toolchain: Option<String>,
    /// The device's root file system: libraries come from it, and symbols resolve in it
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// Write the archive into this folder
    #[arg(long, value_name = "DIR", group = "destination")]
    out: Option<PathBuf>,
    /// Write the unpacked bundle into this folder instead
    #[arg(long, value_name = "DIR", group = "destination")]
    install: Option<PathBuf>,
    /// A file or folder for share/, under its own name or as TO
    #[arg(long, value_name = "PATH[=TO]", help_heading = "Contents")]
    data: Vec<String>,
    /// A library that the plugins open at run time
    #[arg(long, value_name = "SONAME", help_heading = "Contents")]
    dlopen: Vec<String>,
    /// Bundle, expect of the device, or forbid a library, whatever the default policy says
    #[arg(long, value_name = "SONAME=bundle|expect|forbid:REASON", value_parser = policy, help_heading = "Contents")]
    policy: Vec<LibraryOverride>,
    /// The plugins' licence, for the bill of materials
    #[arg(long, value_name = "SPDX", help_heading = "Contents")]
    license: Option<String>,
    /// A file for licenses/
    #[arg(long, value_name = "FILE", help_heading = "Contents")]
    license_file: Vec<PathBuf>,
    /// Leave out plugsmith-doctor, and so work without a toolchain for the target
    #[arg(long, help_heading = "Contents")]
    no_doctor: bool,
    /// Leave debug information in the libraries
    #[arg(long, help_heading = "Contents")]
    debug_info: bool,
    /// Sign with this minisign secret key; its password is read from PLUGSMITH_SIGN_PASSWORD
    #[arg(
        long,
        value_name = "FILE",
        env = "PLUGSMITH_SIGN_KEY",
        help_heading = "Contents"
    )]
    sign_key: Option<PathBuf>,
    /// The oldest glibc to run on, such as 2.28
    #[arg(long, value_name = "VERSION", help_heading = "Audit", value_parser = plugsmith_audit::glibc_release)]
    glibc: Option<Version>,
    /// The largest page to load on
    #[arg(long, value_name = "4k|16k|64k", help_heading = "Audit")]
    page_size: Option<PageSize>,
    /// A GPU that the device code must serve, such as sm_75 or gfx90a
    #[arg(long, value_name = "GPU", help_heading = "Audit")]
    gpu: Vec<plugsmith_gpu::Gpu>,
    /// The CUDA version of the oldest driver to run on
    #[arg(long, value_name = "VERSION", help_heading = "Audit")]
    cuda: Option<plugsmith_gpu::Version>,
    /// A library that the host application has loaded already
    #[arg(long, value_name = "SONAME", help_heading = "Audit")]
    provided: Vec<String>,
    /// Accepted findings, each with a reason, and predicates
    #[arg(long, value_name = "FILE", help_heading = "Audit")]
    waivers: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    consent: crate::Consent,
}

pub fn run(args: Args) -> Result<Outcome> {
    let key = args.sign_key.as_deref().map(SigningKey::read).transpose()?;
    for folder in args.search.iter().chain(&args.sysroot) {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    let facts = args
        .libraries
        .iter()
        .map(|path| facts(path))
        .collect::<Result<Vec<_>>>()?;
    let target = match &args.target {
        Some(target) => Target::parse(target)?,
        None => Target::parse(&own_target(&facts)?)?,
    };
    let cpu = Cpu::parse(&args.cpu, Some(target.arch()))?;

    let setup = args.consent.setup();
    let toolchain = toolchain(&args, &target, &facts, &setup)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let doctor = (!args.no_doctor).then(|| scratch.path().join("plugsmith-doctor"));
    if let (Some(toolchain), Some(doctor)) = (&toolchain, &doctor) {
        plugsmith_harness::build_doctor(toolchain, doctor).context(WITHOUT_DOCTOR)?;
    }
    let patchelf =
        || plugsmith_toolchains::host_tool("patchelf", &setup).map_err(|error| error.to_string());
    let objcopy = toolchain
        .as_ref()
        .and_then(|toolchain| toolchain.tool("objcopy"))
        .filter(|_| !args.debug_info);

    let declared = args
        .waivers
        .as_deref()
        .map(declarations)
        .transpose()?
        .unwrap_or_default();
    let mut extras = Extras::default();
    extras.predicates = declared.predicates;
    let spec = Spec {
        name: args.name.clone(),
        version: args.version.clone(),
        target: target.name().to_owned(),
        license: args.license.clone(),
        license_files: args.license_file.clone(),
        licenses: Vec::new(),
        variants: vec![Variant {
            name: args.cpu.clone(),
            cpu,
        }],
        plugins: args
            .libraries
            .iter()
            .map(|path| plugin(&args, path))
            .collect::<Result<_>>()?,
        search: args.search.clone(),
        device: device(&args, toolchain.as_ref())?,
        data: args
            .data
            .iter()
            .map(|data| self::data(data))
            .collect::<Result<_>>()?,
        doctor,
        waivers: declared.waivers,
        policy: args.policy.clone(),
        expect_sysroot: false,
        objcopy: objcopy.map(|objcopy| vec![objcopy.into()]),
        patchelf: Some(&patchelf),
        origin: Some(&plugsmith_build::packaged_origin),
        scratch: None,
    };
    let staged = plugsmith_bundle::stage_with(&spec, &extras)?;
    write(&staged, &args, key.as_ref())
}

/// Writes the bundle if it has passed its audit, and reports on it either way.
fn write(staged: &Staged, args: &Args, key: Option<&SigningKey>) -> Result<Outcome> {
    for note in staged.notes() {
        output::note(&format!("note: {}", printable(note)));
    }
    let written = match (&args.out, &args.install) {
        _ if !staged.passed() => None,
        (Some(out), _) => Some(staged.write(out, key)?),
        (_, folder) => {
            folder
                .iter()
                .try_for_each(|folder| staged.install(folder, key))?;
            folder.clone()
        }
    };
    report(staged, written.as_deref(), args.format)?;
    Ok(if written.is_some() {
        Outcome::Pass
    } else {
        Outcome::Fail
    })
}

fn facts(path: &Path) -> Result<Facts> {
    Facts::parse(&Bytes::map(path)?).with_context(|| path.display().to_string())
}

/// The triple of the first library's machine, and of the first C library that any of them names.
fn own_target(facts: &[Facts]) -> Result<String> {
    let first = facts.first().context("there is no library to bundle")?;
    let Some(arch) = first.machine.arch() else {
        bail!("libraries for {} cannot be bundled", first.machine);
    };
    let (cpu, abi) = match arch {
        Arch::Arm if first.float_abi == Some(FloatAbi::Soft) => ("armv7", "eabi"),
        Arch::Arm => ("armv7", "eabihf"),
        Arch::Riscv64 => ("riscv64gc", ""),
        _ => (arch.name(), ""),
    };
    Ok(
        match facts.iter().find_map(Facts::libc).unwrap_or_default() {
            Libc::Glibc => format!("{cpu}-unknown-linux-gnu{abi}"),
            Libc::Musl => format!("{cpu}-unknown-linux-musl{abi}"),
            Libc::Bionic => format!("{cpu}-linux-android{}", abi.trim_end_matches("hf")),
        },
    )
}

fn toolchain(
    args: &Args,
    target: &Target,
    facts: &[Facts],
    setup: &Setup,
) -> Result<Option<Toolchain>> {
    let needs = Needs {
        libraries: unresolved_libraries(args, facts),
        ..Needs::default()
    };
    match plugsmith_toolchains::resolve(target, args.toolchain.as_deref(), &needs, setup) {
        Ok(toolchain) => Ok(Some(toolchain)),
        Err(error) if args.toolchain.is_some() => Err(error.into()),
        Err(error) if args.no_doctor => {
            output::note(&format!("note: going on without a toolchain: {error}"));
            Ok(None)
        }
        Err(error) => Err(error).context(WITHOUT_DOCTOR),
    }
}

/// The `-l` names of the libraries that only the toolchain could supply.
fn unresolved_libraries(args: &Args, facts: &[Facts]) -> Vec<String> {
    let beside = args.libraries.iter().filter_map(|library| library.parent());
    let folders: Vec<&Path> = beside
        .chain(args.search.iter().map(PathBuf::as_path))
        .collect();
    let sonames = facts
        .iter()
        .flat_map(|facts| &facts.needed)
        .chain(&args.dlopen);
    let names = sonames
        .filter(|soname| args.sysroot.is_none() && !args.provided.contains(soname))
        .filter(|soname| !folders.iter().any(|folder| folder.join(soname).exists()))
        .filter_map(|soname| Some(soname.strip_prefix("lib")?.split_once(".so")?.0.to_owned()));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// `libacme.so.1` is the plugin `acme`, and keeps its file name.
fn plugin(args: &Args, path: &Path) -> Result<Plugin> {
    let file = file_name(path)?;
    let stem = file.split_once(".so").map_or(file, |(stem, _)| stem);
    let dlopen = |soname: &String| Dlopen {
        soname: soname.clone(),
        optional: false,
    };
    Ok(Plugin {
        name: stem
            .strip_prefix("lib")
            .filter(|name| !name.is_empty())
            .unwrap_or(stem)
            .to_owned(),
        variant: args.cpu.clone(),
        path: path.to_owned(),
        file_name: Some(file.to_owned()),
        dlopen: args.dlopen.iter().map(dlopen).collect(),
        ..Plugin::default()
    })
}

fn device(args: &Args, toolchain: Option<&Toolchain>) -> Result<Device> {
    let limits = toolchain
        .map(|toolchain| toolchain.limits().clone())
        .unwrap_or_default();
    let own_glibc = limits
        .glibc
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(anyhow::Error::msg)?;
    let sysroot = args.sysroot.clone().or(toolchain
        .and_then(Toolchain::device_sysroot)
        .map(Path::to_owned));
    Ok(Device {
        // A device that the user describes has what it has, whatever the compiler brings along.
        library_folders: match (toolchain, &args.sysroot) {
            (Some(toolchain), None) => toolchain.library_dirs().to_vec(),
            _ => Vec::new(),
        },
        glibc: args.glibc.or(own_glibc.filter(|_| args.sysroot.is_none())),
        sysroot,
        page_size: args.page_size.map(|size| size.0).or(limits.page_size),
        gpus: args.gpu.clone(),
        cuda: args.cuda,
        provided: args.provided.clone(),
        ..Device::default()
    })
}

pub fn data(argument: &str) -> Result<Data> {
    let (from, to) = match argument.rsplit_once('=') {
        Some(pair) if !Path::new(argument).exists() => pair,
        _ => (argument, file_name(Path::new(argument))?),
    };
    Ok(Data {
        from: from.into(),
        to: to.to_owned(),
    })
}

fn file_name(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str());
    name.with_context(|| format!("{} has no file name in UTF-8", path.display()))
}

fn policy(argument: &str) -> Result<LibraryOverride> {
    let (soname, rest) = argument.split_once('=').context("`=` is missing")?;
    let (action, reason) = rest.split_once(':').unwrap_or((rest, ""));
    let action = match action {
        "bundle" => Treatment::Bundle,
        "expect" => Treatment::Expect,
        "forbid" => Treatment::Forbid,
        _ => bail!("`{action}` is not bundle, expect or forbid"),
    };
    ensure!(
        !reason.trim().is_empty(),
        "a reason must follow, as in `{soname}=expect:every board has it`"
    );
    Ok(LibraryOverride {
        soname: soname.to_owned(),
        action,
        reason: reason.trim().to_owned(),
    })
}

/// The report of `check`, with the bundle that was made.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "BundleReport")]
pub struct Report<'a> {
    #[serde(flatten)]
    audit: &'a plugsmith_audit::Report,
    /// Its path, if it was written.
    bundle: Option<String>,
    variants: Vec<plugsmith_bundle::VariantSummary>,
}

fn report(staged: &Staged, written: Option<&Path>, format: Format) -> Result<()> {
    if format == Format::Json {
        return output::json(&Report {
            audit: staged.report(),
            bundle: written.map(|path| path.to_string_lossy().into_owned()),
            variants: staged.summary(),
        });
    }
    let mut text = render::report(staged.report());
    let Some(written) = written else {
        return output::report(&(text + "no bundle was written\n"));
    };
    for library in &staged.manifest().libraries {
        let from = [&library.package, &library.version].into_iter().flatten();
        let from: Vec<&str> = from.map(String::as_str).collect();
        let from = if from.is_empty() {
            String::new()
        } else {
            format!(", from {}", from.join(" "))
        };
        text += &printable(&format!("bundled {}{from}", library.path));
        text.push('\n');
    }
    output::report(&format!("{text}wrote {}\n", written.display()))
}
