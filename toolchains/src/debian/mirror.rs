//! Files of Debian's archive by their paths, from any mirror: no list of packages is needed.

use std::path::Path;
use std::process::Command;

use crate::process::output;
use crate::setup::HostTool;
use crate::{Error, Result, Setup, pinned, watch, web};

/// Addresses that hold Debian's `pool/`, separated by spaces.
const SETTING: &str = "PLUGSMITH_DEBIAN_MIRROR";

/// apt's own program, which knows the machine's proxy and credentials.
const APT_HELPER: &str = "/usr/lib/apt/apt-helper";

/// A path in the archive, the file's SHA-256, and where to put it.
pub(crate) type Wanted<'a> = (&'a str, &'a str, &'a Path);

fn named() -> Vec<String> {
    let named = std::env::var(SETTING).unwrap_or_default();
    let mirrors = named.split_whitespace();
    mirrors
        .map(|it| format!("{}/", it.trim_end_matches('/')))
        .collect()
}

/// The addresses of this machine's sources, each with the release that is taken from it.
pub(super) fn sources() -> Vec<(String, String)> {
    let mut list = Command::new("apt-get");
    list.args(["indextargets", "--no-release-info", "--format"]);
    let listed = output(list.args(["$(REPO_URI) $(RELEASE)", "Created-By: Packages"]));
    let listed = listed.unwrap_or_default();
    let lines = listed.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
}

/// Those that hold this machine's own release, its main archive first.
fn apts() -> Vec<String> {
    let releases = [
        super::system::codename(),
        "stable".into(),
        "oldstable".into(),
    ];
    let mut sources = sources();
    sources.retain(|(_, it)| releases.iter().any(|own| it.split('-').next() == Some(own)));
    sources.sort_by_key(|(_, release)| release.contains('-'));
    let mut mirrors = Vec::new();
    for (address, _) in sources {
        if !mirrors.contains(&address) {
            mirrors.push(address);
        }
    }
    mirrors
}

/// Gets each file from the first mirror that has it: those that the user names, or else apt's.
pub(crate) fn download(
    files: &[Wanted<'_>],
    (what, help): (&str, &str),
    host_tool: HostTool,
    setup: &Setup,
) -> Result<()> {
    let named = named();
    let by_apt = named.is_empty() && super::available();
    let (mut absent, mut said) = (files.to_vec(), String::new());
    for mirror in if by_apt { apts() } else { named } {
        let mut lacks = Vec::new();
        for (index, &(path, sha256, file)) in absent.iter().enumerate() {
            let address = format!("{mirror}{path}");
            let part = match absent.len() {
                1 => what.to_owned(),
                count => format!("{what}: file {} of {count}", index + 1),
            };
            let fetched = match by_apt {
                true => with_apt(&address, file, &part, setup),
                false => web::from_web(&address, file, &part, host_tool, setup),
            };
            match fetched {
                Err(Error::Command { output, .. }) => {
                    let _ = std::fs::remove_file(file);
                    let line = output.lines().find(|line| line.starts_with("E:"));
                    if said.is_empty() {
                        said = format!("\n  note: {}", line.unwrap_or(&output));
                    }
                    lacks.push((path, sha256, file));
                }
                other => other.and_then(|()| pinned::verify(file, path, sha256))?,
            }
        }
        absent = lacks;
    }
    let Some((path, ..)) = absent.first() else {
        return Ok(());
    };
    let name = format!("set {SETTING} to the address of a Debian mirror that has {path}");
    Err(Error::missing(what, format!("{name}; or {help}{said}")))
}

fn with_apt(address: &str, file: &Path, what: &str, setup: &Setup) -> Result<()> {
    let mut helper = Command::new(APT_HELPER);
    helper.args(["download-file", address]).arg(file);
    let (doing, folder) = (format!("downloading {what}"), file.with_file_name(""));
    watch::output(&mut helper, &doing, &folder, setup).map(drop)
}
