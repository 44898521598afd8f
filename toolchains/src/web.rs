//! Downloads one file with curl or wget.

use std::path::Path;
use std::process::Command;

use crate::process::which;
use crate::setup::HostTool;
use crate::{Result, Setup, watch};

/// Downloads with curl, or with wget on a machine that has only that.
pub(crate) fn from_web(
    address: &str,
    file: &Path,
    what: &str,
    host_tool: HostTool,
    setup: &Setup,
) -> Result<()> {
    let mut command;
    if let (None, Some(wget)) = (which("curl"), which("wget")) {
        command = Command::new(wget);
        command.args(["--no-verbose", "--timeout=60", "--tries=2"]);
        command.arg("--output-document").arg(file).arg("--");
    } else {
        command = Command::new(host_tool("curl", setup)?);
        command.args(["--fail", "--silent", "--show-error", "--location"]);
        command.args(["--globoff", "--proto", "=http,https,file"]);
        command.args(["--connect-timeout", "30", "--speed-time", "60"]);
        command.arg("--output").arg(file).arg("--url");
    }
    let (doing, folder) = (format!("downloading {what}"), file.with_file_name(""));
    watch::output(command.arg(address), &doing, &folder, setup).map(drop)
}
