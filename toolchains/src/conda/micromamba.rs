//! micromamba, which solves, downloads and installs: the machine's, or else a pinned one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_cpu::Arch;
use plugsmith_os::At;
use serde_json::Value;

use super::{Record, channel};
use crate::process::{output, which};
use crate::pypi::{self, Wheels};
use crate::setup::HostTool;
use crate::{Error, Result, Setup, Target, hash, pinned, store, watch, web};

const PACKAGE: &str = "micromamba-2.9.0-0.tar.bz2";

/// conda's own library. It knows the channel's usual address.
const RATTLER: &str = "py-rattler==0.30.0";

const FETCH_WITH_RATTLER: &str = "
import asyncio, os, sys
sys.path.insert(0, sys.argv[1])
from rattler import Channel
from rattler.networking import Client
from rattler.package_streaming import download_to_path
address = Channel(sys.argv[2]).base_url.rstrip('/') + '/' + sys.argv[3]
asyncio.run(download_to_path(Client.default_client(), address, sys.argv[4]))
os._exit(0)
";

pub(super) struct Micromamba {
    program: PathBuf,
    /// Where it keeps the channel's index.
    root: PathBuf,
}

impl Micromamba {
    pub fn find(host_tool: HostTool, setup: &Setup) -> Result<Self> {
        let is_recent = |program: &PathBuf| {
            let version = output(Command::new(program).arg("--version")).unwrap_or_default();
            let major = version.split('.').next().and_then(|it| it.parse().ok());
            major.is_some_and(|major: u32| major >= 2)
        };
        let installed = which("micromamba").filter(is_recent);
        let program = installed.map_or_else(|| fetch(host_tool, &setup.unlocked()), Ok)?;
        let root = setup.root()?.join("micromamba/root");
        Ok(Self { program, root })
    }

    fn command(&self, specs: &[String], prefix: &Path, packages: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args([
            "create",
            "--yes",
            "--json",
            "--no-pin",
            "--no-pyc",
            "--override-channels",
        ]);
        let channel = channel::address().unwrap_or_else(|| channel::NAME.to_owned());
        command.arg(format!("--channel={channel}"));
        command.arg("--root-prefix").arg(&self.root);
        command.arg("--prefix").arg(prefix);
        // The index is read from any of these folders, and downloads go to the first.
        let folders = [packages, &self.root.join("pkgs")].map(|it| it.display().to_string());
        command.env("CONDA_PKGS_DIRS", folders.join(","));
        // The same answer on every machine, and programs that run on all of them.
        // A sysroot asks for its own glibc of the machine too, though nothing in it runs here.
        let sysroot = specs.iter().find(|spec| spec.starts_with("sysroot_"));
        let glibc = sysroot.and_then(|spec| spec.split('=').find(|part| part.starts_with("2.")));
        command.env("CONDA_OVERRIDE_GLIBC", glibc.unwrap_or("2.17"));
        command.env("CONDA_OVERRIDE_CUDA", "");
        command.env("CONDA_OVERRIDE_ARCHSPEC", Target::host().names().machine);
        command.env_remove("CONDA_SUBDIR").args(specs);
        command
    }

    /// The packages that `specs` would install.
    pub fn solve(&self, specs: &[String], doing: &str, setup: &Setup) -> Result<Vec<Record>> {
        #[derive(serde::Deserialize)]
        struct Answer {
            actions: Actions,
        }
        #[derive(serde::Deserialize)]
        struct Actions {
            #[serde(rename = "LINK")]
            link: Vec<Record>,
        }
        let packages = self.root.join("pkgs");
        fs::create_dir_all(&packages).at("create", &packages)?;
        let _lock = store::lock(&self.root, setup)?;
        let mut command = self.command(specs, &self.root.join("unmade"), &packages);
        if setup.catalog.lock().is_some_and(|lock| lock.is_updating()) {
            command.arg("--repodata-ttl=0");
        }
        let printed = watch::output(command.arg("--dry-run"), doing, &packages, setup)?;
        match serde_json::from_str::<Answer>(&printed) {
            Ok(answer) => Ok(answer.actions.link),
            Err(_) => Err(Error::Command {
                command: "micromamba create".into(),
                output: printed,
            }),
        }
    }

    /// Installs `specs` somewhere in `work`, as they must be to lie at `path`, and says where.
    /// The downloads are kept in `work` too, so no later installation can meet a damaged one.
    pub fn create(
        &self,
        specs: &[String],
        (work, path): (&Path, &Path),
        doing: &str,
        setup: &Setup,
    ) -> Result<PathBuf> {
        // micromamba lists each environment in the user's home folder, unless its name starts so.
        let (prefix, packages) = (work.join("skeleton_prefix"), work.join("pkgs"));
        fs::create_dir_all(&packages).at("create", &packages)?;
        let mut command = self.command(specs, &prefix, &packages);
        command.arg("--relocate-prefix").arg(path);
        watch::output(&mut command, doing, work, setup)?;
        Ok(prefix)
    }
}

/// The lines that matter of what micromamba printed as it failed: its report, or else its last words.
pub(super) fn complaints(printed: &str) -> Vec<String> {
    let mut values = serde_json::Deserializer::from_str(printed).into_iter::<Value>();
    let report = values.next().and_then(Result::ok).unwrap_or_default();
    let list = |key: &str| report[key].as_array().into_iter().flatten();
    let logged = list("log_history").map(|entry| &entry["message"]);
    let said = list("solver_problems")
        .chain(logged)
        .filter_map(Value::as_str);
    let mut lines: Vec<_> = said.flat_map(str::lines).collect();
    if lines.is_empty() {
        lines.extend(printed.lines().rev().take(8));
        lines.reverse();
    }
    let mut seen = std::collections::BTreeSet::new();
    lines.retain(|line| !line.trim().is_empty() && seen.insert(*line));
    lines.into_iter().take(8).map(str::to_owned).collect()
}

fn fetch(host_tool: HostTool, setup: &Setup) -> Result<PathBuf> {
    let arch = Target::host().arch();
    let sha256 = match arch {
        Arch::Aarch64 => "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f",
        _ => "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
    };
    let package = format!("{}/{PACKAGE}", super::platform(arch).unwrap_or_default());
    let path = setup
        .root()?
        .join("micromamba")
        .join(hash::digest([sha256]));
    let root = store::entry(path, setup, |root| {
        let file = root.join(PACKAGE);
        let fetched = match channel::address() {
            Some(at) => web::from_web(
                &format!("{at}/{package}"),
                &file,
                "micromamba",
                host_tool,
                setup,
            ),
            None => with_rattler(&package, &file, host_tool, setup),
        };
        fetched.map_err(|error| match error {
            Error::Command { .. } | Error::Missing { .. } => Error::missing(
                "micromamba",
                format!(
                    "put it on PATH; or install Python 3.10 or later with pip; or install curl, \
                     and set {} to the address of conda-forge\n  note: {error}",
                    channel::SETTING
                ),
            ),
            other => other,
        })?;
        pinned::verify(&file, &package, sha256)?;
        let decoder = bzip2::read::MultiBzDecoder::new(File::open(&file).at("read", &file)?);
        tar::Archive::new(decoder)
            .unpack(root)
            .at("unpack", &file)?;
        Ok(fs::remove_file(&file).at("remove", &file)?)
    })?;
    Ok(root.join("bin/micromamba"))
}

fn with_rattler(package: &str, file: &Path, host_tool: HostTool, setup: &Setup) -> Result<()> {
    let wheels = Wheels {
        requirements: &[RATTLER.to_owned()],
        target: &Target::host(),
        links: BTreeMap::new(),
        notice: None,
    };
    let library = wheels.fetch("py-rattler", "install pip", host_tool, setup)?;
    let mut python = Command::new(pypi::python(host_tool, setup)?);
    python.args(["-B", "-c", FETCH_WITH_RATTLER]).arg(library);
    python.args([channel::NAME, package]).arg(file);
    let fetched = watch::output(
        &mut python,
        "downloading micromamba",
        &file.with_file_name(""),
        setup,
    );
    fetched.map(drop).map_err(|error| match error {
        Error::Command { output, .. } => Error::Command {
            command: "py-rattler".into(),
            output: output.lines().last().unwrap_or_default().to_owned(),
        },
        other => other,
    })
}
