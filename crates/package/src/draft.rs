//! A package that has been written and audited, and does not have its name yet.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use plugsmith_audit::{Device, Family, Options, Report};
use plugsmith_os::At;

use crate::error::{Error, Result};

/// The rules that depend on where a file lies. The others look only at its bytes, which have passed
/// them in the bundle, and are by far the slower.
pub const LOADING: &[Family] = &[Family::Dep, Family::Abi];

/// What one format has made of some bundles.
#[derive(Default)]
pub struct Drafts {
    /// Each has the file name that it is to be given.
    pub files: Vec<PathBuf>,
    pub reports: Vec<Report>,
    pub warnings: Vec<String>,
}

/// Creates a file with what `fill` writes to it.
pub fn create(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        fill(&mut file)?;
        file.flush()
    };
    Ok(write().at("write", path)?)
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Drafts {
    /// Takes a package of a bundle's files, if they load from it on `device`.
    pub fn admit(&mut self, file: PathBuf, device: Device) -> Result<()> {
        self.audit(&file, &file_name(&file), LOADING, device)?;
        self.files.push(file);
        Ok(())
    }

    /// Audits a package or a part of one. The report calls it `name`.
    pub fn audit(
        &mut self,
        file: &Path,
        name: &str,
        families: &[Family],
        device: Device,
    ) -> Result<()> {
        let options = Options {
            device,
            families: families.to_vec(),
            ..Options::default()
        };
        let mut report = plugsmith_audit::check(&[file.to_owned()], &options)?;
        for file in &mut report.files {
            name.clone_into(&mut file.path);
        }
        if report.failed() {
            let (name, report) = (name.to_owned(), Box::new(report));
            return Err(Error::Refused { name, report });
        }
        self.reports.push(report);
        Ok(())
    }
}
