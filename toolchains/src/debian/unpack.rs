//! A package's files, with dpkg or without it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;

use plugsmith_os::At;

use crate::Result;
use crate::lock::Pin;
use crate::process::{output, which, word};

/// Unpacks a package into `root`, and lists its files there.
pub(super) fn package(pin: &Pin, deb: &Path, root: &Path) -> Result<()> {
    let listed = match which("dpkg-deb") {
        Some(dpkg) => output(Command::new(dpkg).arg("--vextract").arg(deb).arg(root))?,
        None => without_dpkg(deb, root).at("unpack", deb)?,
    };
    let index = root.join(INDEX);
    fs::create_dir_all(&index).at("create", &index)?;
    let file = index.join(format!("{}_{}", pin.name, pin.version));
    Ok(fs::write(&file, listed).at("write", &file)?)
}

fn without_dpkg(deb: &Path, root: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(deb)?.read_to_end(&mut bytes)?;
    let members = object::read::archive::ArchiveFile::parse(&*bytes).map_err(io::Error::other)?;
    let mut members = members.members().flatten();
    let data = members.find(|member| member.name().starts_with(b"data.tar.xz"));
    let data = data.ok_or_else(|| io::Error::other("only dpkg-deb can unpack its compression"))?;
    let data = data.data(&*bytes).map_err(io::Error::other)?;
    let mut listed = String::new();
    for entry in tar::Archive::new(liblzma::read::XzDecoder::new(data)).entries()? {
        let mut entry = entry?;
        listed += &format!("{}\n", word(&entry.path()?));
        entry.unpack_in(root)?;
    }
    Ok(listed)
}

/// The folder of an unpacked tree that holds a list of files for each `NAME_VERSION`.
pub(crate) const INDEX: &str = ".packages";
