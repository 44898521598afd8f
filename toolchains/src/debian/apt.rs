//! apt-get with a state folder of its own: the machine's sources and keys, any architecture, no
//! root, and no change to the system.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use plugsmith_os::At;
use plugsmith_spelling::count;

use crate::lock::Pin;
use crate::process::output;
use crate::{Error, Result, Setup, Target, folder, store, watch};

/// The hooks would act on the system's state, and only the lists of packages are of use here.
const CONFIG: &str = r#"#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::DEP-11-icons;
#clear Acquire::IndexTargets::deb::DEP-11-icons-small;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear Acquire::IndexTargets::deb::CNF;
Acquire::ForceHash "SHA256";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Install-Recommends "false";
APT::Install-Suggests "false";
Debug::NoLocking "true";
Dir::State::status "/dev/null";
Dir::State::extended_states "/dev/null";
Dir::Cache::archives "archives";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
"#;

/// Lists that are older than this may name files that an update has replaced.
const FRESH: Duration = Duration::from_secs(60 * 60);

struct Apt<'a> {
    arch: &'a str,
    state: PathBuf,
    setup: &'a Setup,
}

/// The files that installing `packages` on an empty system would take.
pub(super) fn closure(
    arch: &str,
    packages: &[String],
    words: (&str, &str),
    setup: &Setup,
) -> Result<Vec<Pin>> {
    with_lists(arch, words, setup, |apt| apt.closure(packages))
}

/// Downloads packages into `folder`, each under its name in the archive.
pub(super) fn download(
    arch: &str,
    pins: &[&Pin],
    folder: &Path,
    words: (&str, &str),
    setup: &Setup,
) -> Result<()> {
    with_lists(arch, words, setup, |apt| apt.get(pins, folder, words.0))
}

/// Makes an attempt with the lists of packages, which are read first if they are absent or old.
fn with_lists<T>(
    arch: &str,
    (what, help): (&str, &str),
    setup: &Setup,
    attempt: impl Fn(&Apt<'_>) -> Result<T>,
) -> Result<T> {
    let name = format!("{}-{arch}", super::system::release());
    let state = setup.root()?.join("apt").join(name);
    let apt = Apt { arch, state, setup };
    let lists = apt.state.join("lists");
    if !lists.is_dir() {
        setup.online_for(what)?;
    }
    let _lock = store::lock(&apt.state, setup)?;
    let partial = apt.state.join("archives/partial");
    fs::create_dir_all(&partial).at("create", &partial)?;
    let config = apt.state.join("apt.conf");
    fs::write(&config, CONFIG).at("write", &config)?;

    let is_updating = setup.catalog.lock().is_some_and(|lock| lock.is_updating());
    let limit = if is_updating {
        Duration::from_secs(60)
    } else {
        FRESH
    };
    let age = lists
        .metadata()
        .and_then(|it| it.modified())
        .map(|it| it.elapsed().unwrap_or_default());
    if age.is_ok_and(|age| age < limit || setup.offline) {
        match attempt(&apt) {
            Err(Error::Command { .. }) => setup.online_for(what)?,
            other => return other,
        }
    }
    let failed = |error| match error {
        Error::Command { output, .. } => {
            let said = output.lines().filter(|line| is_complaint(line));
            let said: String = said.map(|line| format!("\n    {}", line.trim())).collect();
            Error::missing(
                what,
                format!("{help}\n  note: apt-get could not get it for {arch}:{said}"),
            )
        }
        other => other,
    };
    match apt.update() {
        // Old lists still serve for what the cache has downloaded.
        Err(error @ Error::Command { .. }) if lists.is_dir() && !is_updating => {
            attempt(&apt).map_err(|_| error)
        }
        updated => updated.and_then(|()| attempt(&apt)),
    }
    .map_err(failed)
}

fn is_complaint(line: &str) -> bool {
    ["E:", "W:", "N:", "Err:"]
        .iter()
        .any(|mark| line.starts_with(mark))
        || line.contains("Depends:")
}

impl Apt<'_> {
    fn command(&self, lists: &Path) -> Command {
        let mut command = Command::new("apt-get");
        command.arg("-q").arg("-c").arg(self.state.join("apt.conf"));
        command.arg(format!("-oAPT::Architecture={}", self.arch));
        command.arg(format!("-oAPT::Architectures::={}", self.arch));
        command.arg(format!("-oDir::Cache={}", self.state.display()));
        command.arg(format!("-oDir::State::Lists={}", lists.display()));
        command
    }

    /// Replaces the lists of packages. A source that fails is no error while another answers:
    /// many have nothing for a foreign architecture.
    fn update(&self) -> Result<()> {
        let doing = format!("reading the list of packages for {}", self.arch);
        let lists = self.state.join("lists");
        let draft = store::draft(&lists)?;
        let partial = draft.path().join("partial");
        fs::create_dir(&partial).at("create", &partial)?;
        let mut command = self.command(draft.path());
        let said = match watch::output(command.arg("update"), &doing, draft.path(), self.setup) {
            Err(full @ Error::Invalid(_)) => return Err(full),
            said => said,
        };
        let index = format!("binary-{}_Packages", self.arch);
        let is_index = |file: &PathBuf| folder::file_name(file).contains(&index);
        if !folder::children(draft.path()).iter().any(is_index) {
            let host = Target::host().names().debian;
            let foreign = if self.arch == host {
                ""
            } else {
                ", or do not carry it"
            };
            return Err(Error::Command {
                command: "apt-get update".into(),
                output: said? + &format!("E: this machine's sources cannot be reached{foreign}"),
            });
        }
        let _ = fs::remove_dir_all(&lists);
        let _ = fs::remove_file(self.state.join("pkgcache.bin"));
        Ok(fs::rename(draft.path(), &lists).at("rename", &lists)?)
    }

    fn closure(&self, packages: &[String]) -> Result<Vec<Pin>> {
        let mut command = self.command(&self.state.join("lists"));
        // Without Pattern-Only, an unknown name with `+` or `.` is tried as a regular expression.
        command.args([
            "-oAPT::Cmd::Pattern-Only=true",
            "install",
            "--print-uris",
            "--yes",
        ]);
        let printed = output(command.args(packages))?;
        let sources = super::mirror::sources();
        // 'URI' NAME_VERSION_ARCH.deb SIZE SHA256:HASH
        let parse = |line: &str| {
            let (address, rest) = line.strip_prefix('\'')?.split_once("' ")?;
            let mut words = rest.split(' ');
            let mut parts = words.next()?.split('_');
            let within = sources
                .iter()
                .filter_map(|(it, _)| address.strip_prefix(it));
            let in_pool = address.find("/pool/").map(|at| &address[at + 1..]);
            let file = within.min_by_key(|path| path.len()).or(in_pool);
            Some(Pin {
                name: parts.next()?.to_owned(),
                version: unescaped(parts.next()?),
                file: unescaped(
                    file.or(address.rsplit('/').next())?
                        .trim_start_matches("./"),
                ),
                sha256: words.nth(1).unwrap_or_default().replace("SHA256:", ""),
            })
        };
        Ok(printed.lines().filter_map(parse).collect())
    }

    fn get(&self, pins: &[&Pin], folder: &Path, what: &str) -> Result<()> {
        let doing = format!("downloading {what}: {}", count(pins.len(), "package"));
        let mut command = self.command(&self.state.join("lists"));
        command.current_dir(folder).arg("download");
        command.args(pins.iter().map(|it| format!("{}={}", it.name, it.version)));
        watch::output(&mut command, &doing, folder, self.setup)?;
        // apt puts a version's epoch in the file's name, and the archive does not.
        for file in folder::children(folder) {
            let name = folder::file_name(&file);
            if let Some(pin) = pins
                .iter()
                .find(|it| name.split('_').next() == Some(&it.name))
            {
                fs::rename(&file, folder.join(pin.file_name())).at("rename", &file)?;
            }
        }
        Ok(())
    }
}

/// apt escapes these of the characters that a version may have.
fn unescaped(text: &str) -> String {
    text.replace("%2b", "+")
        .replace("%3a", ":")
        .replace("%7e", "~")
}
