//! The packages that are installed on this machine.

use std::process::{Command, Stdio};

use plugsmith_os::process::{self, run_attached};
use plugsmith_os::shell::join;

use crate::process::{output, which};
use crate::{Error, Result, Setup};

/// This machine's distribution and release, such as `debian12`.
pub(crate) fn release() -> String {
    os_release("ID=") + &os_release("VERSION_ID=")
}

/// The name by which apt's sources know that release, such as `bookworm`.
pub(crate) fn codename() -> String {
    os_release("VERSION_CODENAME=")
}

fn os_release(key: &str) -> String {
    let text = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(key));
    value
        .unwrap_or_default()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

/// Those of `packages` that dpkg does not have installed: all of them where there is no dpkg.
pub fn not_installed(packages: &[String]) -> Vec<String> {
    let format = "-f=${db:Status-Status} ${Package}\n";
    // It fails if one name is unknown, and lists the others all the same.
    let listed = match output(
        Command::new("dpkg-query")
            .args(["-W", format, "--"])
            .args(packages),
    ) {
        Ok(listed) | Err(Error::Command { output: listed, .. }) => listed,
        Err(_) => String::new(),
    };
    let installed: Vec<_> = listed
        .lines()
        .filter_map(|it| it.strip_prefix("installed "))
        .collect();
    packages
        .iter()
        .filter(|name| !installed.contains(&name.as_str()))
        .cloned()
        .collect()
}

/// Installs Debian packages for the whole machine, if the user consents. It goes through `sudo`
/// unless it runs as root, and shares this process's terminal.
pub fn install_on_system(packages: &[String], setup: &Setup) -> Result<()> {
    let names = packages.join(" ");
    if !super::available() {
        let help = "install this distribution's packages for the same programs";
        return Err(Error::missing(format!("what Debian has in {names}"), help));
    }
    let missing = |help: &str| Error::missing(format!("what Debian has in {names}"), help);
    if setup.offline {
        return Err(missing("run without --offline to install it"));
    }
    let is_root = output(Command::new("id").arg("-u"))?.trim() == "0";
    if !is_root && which("sudo").is_none() {
        return Err(missing(&format!("as root, run: apt-get install {names}")));
    }
    let sudo: &[&str] = if is_root { &[] } else { &["sudo"] };
    let shown = join(sudo.iter().chain(&["apt-get", "install"]));
    if !(setup.consent)(&format!("run `{shown} {names}`")) {
        return Err(missing(&format!("pass --yes, or run: {shown} {names}")));
    }
    let apt = |args: &[&str], packages: &[String]| {
        let apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"];
        let words = [sudo, &apt, &["-oDPkg::Lock::Timeout=600"], args].concat();
        let mut command = Command::new(words[0]);
        // stdout is for reports.
        command
            .args(&words[1..])
            .args(packages)
            .stdout(Stdio::from(std::io::stderr()));
        run_attached(&mut command)
    };
    // One source that fails makes `update` fail; `install` shows whether that matters.
    let _ = apt(&["update"], &[]);
    match apt(
        &["install", "--yes", "--no-install-recommends", "--"],
        packages,
    ) {
        Err(process::Error::Failed(ended)) => Err(Error::Command {
            command: format!("{shown} {names}"),
            output: ended.status.to_string(),
        }),
        other => Ok(other.map(drop)?),
    }
}

/// Whether this machine can fetch and unpack Debian's packages.
pub(crate) fn available() -> bool {
    which("apt-get").is_some() && which("dpkg-deb").is_some()
}
