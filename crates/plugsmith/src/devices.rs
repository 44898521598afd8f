//! The options that describe devices.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use plugsmith_audit::{
    Board, CpuSpec, Device, DeviceReport, Error, Options, PageSize, Predicate, Profile, Request,
    System, Version, glibc_release,
};
use plugsmith_cpu::Arch;
use plugsmith_gpu::Gpu;
use plugsmith_input::{Limits, is_image_folder, printable};
use tempfile::TempDir;

use crate::fleet_file::{MOST_DEVICES, parse_fleet};
use crate::render::Judged;

const HEADING: &str = "The device (by default, what the input claims)";

#[derive(Parser, Clone)]
#[command(no_binary_name = true, about = None, long_about = None)]
#[group(id = "devices")]
pub struct Args {
    /// A board, phone or cloud machine, such as raspberry-pi-4 or graviton4; each is one device
    #[arg(long, help_heading = HEADING, value_name = "NAME", value_delimiter = ',', value_parser = Board::named)]
    board: Vec<&'static Board>,
    /// Its operating system, such as ubuntu-20.04, rhel-8 or manylinux_2_28; each is tried on each board
    #[arg(long, help_heading = HEADING, value_name = "NAME", value_delimiter = ',', value_parser = System::named)]
    system: Vec<&'static System>,
    /// Named devices, each with any of these options
    #[arg(long, help_heading = HEADING, value_name = "FILE")]
    fleet: Option<PathBuf>,
    /// A core (cortex-a53), a level (armv8.2-a+dotprod, x86-64-v3) or a Yocto tune
    #[arg(long, help_heading = HEADING, conflicts_with = "cflags")]
    cpu: Option<String>,
    /// That CPU, and every CPU that has all of its features
    #[arg(long, help_heading = HEADING, value_name = "CPU", conflicts_with_all = ["cpu", "cflags"])]
    at_least: Option<String>,
    /// The CPU as compiler flags state it, such as Yocto's TUNE_CCARGS
    #[arg(long, help_heading = HEADING, allow_hyphen_values = true, value_name = "FLAGS")]
    cflags: Option<String>,
    /// Its root file system, as a folder or an image, or an SDK's sysroot; `/` asks for this machine
    #[arg(long, help_heading = HEADING, value_name = "PATH")]
    sysroot: Option<PathBuf>,
    /// Its version of glibc, such as 2.28
    #[arg(long, help_heading = HEADING, value_name = "VERSION", value_parser = glibc_release)]
    glibc: Option<Version>,
    /// Its page size: 4k, 16k or 64k
    #[arg(long, help_heading = HEADING, value_name = "SIZE")]
    page_size: Option<PageSize>,
    /// Its GPUs, such as sm_75 or gfx90a
    #[arg(long, help_heading = HEADING, value_delimiter = ',')]
    gpu: Vec<Gpu>,
    /// The CUDA version of its driver, such as 12.4
    #[arg(long, help_heading = HEADING, value_name = "VERSION")]
    cuda: Option<plugsmith_gpu::Version>,
    /// A library that the host application has loaded already, or the path of that application
    #[arg(long, help_heading = HEADING, value_delimiter = ',', value_name = "SONAME")]
    provided: Vec<String>,
    /// All of these, as `plugsmith-doctor --capture` wrote them on the board; each is one device
    #[arg(long, help_heading = HEADING, value_name = "FILE")]
    device: Vec<PathBuf>,
}

/// One device.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub device: Device,
    pub at_least: bool,
    pub system: Option<&'static System>,
}

/// At least one device.
pub struct Devices {
    pub all: Vec<Named>,
    /// They are to be reported by name.
    pub is_fleet: bool,
    /// The folder in which each image stands as a sysroot for an architecture.
    unpacked: BTreeMap<(PathBuf, Option<&'static str>), TempDir>,
}

impl Args {
    pub fn resolve(&self) -> Result<Devices> {
        let mut all = Vec::new();
        if let Some(file) = &self.fleet {
            let entries = read(file, "the fleet", |text| {
                parse_fleet::<Self>(text).map_err(|error| format!("{error:#}"))
            })?;
            for (name, entry) in entries {
                let mut own = entry.relative_to(file).with_defaults(self).expand()?;
                let is_one = own.len() == 1;
                for device in &mut own {
                    device.name = if is_one {
                        name.clone()
                    } else {
                        format!("{name} ({})", device.name)
                    };
                }
                all.extend(own);
            }
        }
        if self.fleet.is_none() || !self.board.is_empty() || !self.device.is_empty() {
            all.extend(self.expand()?);
        }
        ensure!(
            all.len() <= MOST_DEVICES,
            "refused: more than the limit of {MOST_DEVICES} devices"
        );
        let mut devices = Devices {
            is_fleet: all.len() > 1 || self.fleet.is_some(),
            all,
            unpacked: BTreeMap::new(),
        };
        devices.unpack_sysroots()?;
        Ok(devices)
    }

    /// The devices of a fleet file, and no others.
    pub fn of_fleet(file: &Path) -> Result<Devices> {
        let mut args = Self::try_parse_from([""; 0])?;
        args.fleet = Some(file.to_owned());
        args.resolve()
    }

    fn relative_to(mut self, file: &Path) -> Self {
        let folder = file.parent().unwrap_or(Path::new(""));
        for path in self.sysroot.iter_mut().chain(&mut self.device) {
            *path = folder.join(&*path);
        }
        self
    }

    /// Takes from the command line whatever a fleet's entry leaves open.
    fn with_defaults(mut self, all: &Self) -> Self {
        let names_cpu = self.cpu().is_some() || !self.board.is_empty() || !self.device.is_empty();
        if !names_cpu {
            (self.cpu, self.at_least, self.cflags) =
                (all.cpu.clone(), all.at_least.clone(), all.cflags.clone());
        }
        if self.system.is_empty() {
            self.system.clone_from(&all.system);
        }
        if self.gpu.is_empty() {
            self.gpu.clone_from(&all.gpu);
        }
        self.provided.extend(all.provided.iter().cloned());
        Self {
            sysroot: self.sysroot.or_else(|| all.sysroot.clone()),
            glibc: self.glibc.or(all.glibc),
            page_size: self.page_size.or(all.page_size),
            cuda: self.cuda.or(all.cuda),
            ..self
        }
    }

    fn cpu(&self) -> Option<CpuSpec> {
        let named = self.cpu.clone().or_else(|| self.at_least.clone());
        (named.map(CpuSpec::Named)).or_else(|| self.cflags.clone().map(CpuSpec::Flags))
    }

    /// Each board and profile, with each system.
    fn expand(&self) -> Result<Vec<Named>> {
        let common = Device {
            cpu: self.cpu(),
            sysroot: self.sysroot.clone(),
            glibc: self.glibc,
            page_size: self.page_size.map(|size| size.0),
            gpus: self.gpu.clone(),
            cuda: self.cuda,
            provided: self.provided.clone(),
            ..Device::default()
        };
        let mut machines = Vec::new();
        for board in &self.board {
            let mut device = common.clone();
            device
                .cpu
                .get_or_insert_with(|| CpuSpec::Named(board.cpu().to_owned()));
            device.page_size = device.page_size.or(board.page_size().map(|size| size.0));
            device
                .gpus
                .extend(board.gpu().filter(|_| self.gpu.is_empty()));
            machines.push((Some(board.name().to_owned()), device));
        }
        for file in &self.device {
            let profile = Some(read(file, "the device profile", Profile::parse)?);
            let name = file
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            machines.push((
                Some(name),
                Device {
                    profile,
                    ..common.clone()
                },
            ));
        }
        if machines.is_empty() {
            machines.push((self.cpu.clone().or_else(|| self.at_least.clone()), common));
        }
        let systems = self.system.iter().copied().map(Some);
        let systems: Vec<_> = systems
            .chain(self.system.is_empty().then_some(None))
            .collect();
        let pairs = machines
            .iter()
            .flat_map(|machine| systems.iter().map(move |&system| (machine, system)));
        let named =
            |((name, device), system): (&(Option<String>, Device), Option<&'static System>)| {
                let words: Vec<&str> = name
                    .as_deref()
                    .into_iter()
                    .chain(system.map(System::name))
                    .collect();
                Named {
                    name: if words.is_empty() {
                        "the device".to_owned()
                    } else {
                        words.join(" with ")
                    },
                    device: device.clone(),
                    at_least: self.at_least.is_some(),
                    system,
                }
            };
        Ok(pairs.map(named).collect())
    }
}

impl Devices {
    /// `common`, for each of them.
    pub fn options(&self, common: &Options) -> Vec<Options> {
        let own = |it: &Named| Options {
            device: it.device.clone(),
            ..common.clone()
        };
        self.all.iter().map(own).collect()
    }

    /// Audits some inputs for each of them, with its [options](Self::options).
    pub fn audit(
        &self,
        paths: &[PathBuf],
        options: &[Options],
        predicates: &[Predicate],
    ) -> Result<Vec<Judged>, Error> {
        let request = |(named, options): (&Named, _)| {
            let mut request = Request::new(options);
            (request.at_least, request.system, request.predicates) =
                (named.at_least, named.system, predicates);
            request
        };
        let examined = AtomicUsize::new(0);
        let mut requests: Vec<_> = self.all.iter().zip(options).map(request).collect();
        if let Some(first) = requests.first_mut() {
            first.examined = Some(&examined);
        }
        let audit = || plugsmith_audit::audit_fleet(paths, &requests);
        let reports = crate::progress::counting(&examined, audit)?;
        let judged = |(named, found): (&Named, DeviceReport)| Judged {
            name: named.name.clone(),
            report: found.report,
            plugins: found.plugins,
        };
        Ok(self.all.iter().zip(reports).map(judged).collect())
    }

    fn unpack_sysroots(&mut self) -> Result<()> {
        let is_image = |path: &&mut PathBuf| path.is_file() || is_image_folder(path);
        for Named { device, .. } in &mut self.all {
            let architecture = oci_architecture(device);
            let Some(image) = device.sysroot.as_mut().filter(is_image) else {
                continue;
            };
            let key = (image.clone(), architecture);
            if !self.unpacked.contains_key(&key) {
                let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
                plugsmith_input::unpack_sysroot(
                    image,
                    architecture,
                    folder.path(),
                    &Limits::default(),
                )
                .context("cannot use the sysroot")?;
                self.unpacked.insert(key.clone(), folder);
            }
            *image = self.unpacked[&key].path().to_owned();
        }
        Ok(())
    }
}

fn oci_architecture(device: &Device) -> Option<&'static str> {
    Some(match device.arch()? {
        Arch::Aarch64 => "arm64",
        Arch::Arm => "arm",
        Arch::Riscv64 => "riscv64",
        Arch::X86_64 => "amd64",
    })
}

/// Reads a small file of the user's.
pub fn read<T>(file: &Path, what: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
    let context = || format!("cannot read {what} in {}", file.display());
    let text = std::fs::read_to_string(file).with_context(context)?;
    let safe = |why: String| anyhow!(why.lines().map(printable).collect::<Vec<_>>().join("\n"));
    parse(&text).map_err(safe).with_context(context)
}
