//! A bundle that has been verified and unpacked, with what is asked of its packages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_audit::Report;
use plugsmith_bundle::Manifest;
use plugsmith_elf::{Facts, FloatAbi, Kind, Libc};
use plugsmith_input::{Bytes, printable};
use plugsmith_os::At;
use plugsmith_toolchains::Target;

use crate::entry::{Contents, Entry};
use crate::error::{Error, Result, ensure};
use crate::format::Format;
use crate::names;
use crate::needs::{self, Needs};
use crate::request::Request;
use crate::settings::Settings;

pub struct Source {
    /// As it was given.
    pub bundle: PathBuf,
    /// A folder for its temporary files.
    pub work: PathBuf,
    pub manifest: Manifest,
    /// Its audit, unless the caller vouches for that.
    pub report: Option<Report>,
    pub target: Target,
    /// The packages' name, as it was written.
    pub name: String,
    pub settings: Settings,
    /// By their paths in the bundle. The manifest is first, so that a reader meets it before a binary.
    pub files: Vec<Entry>,
    /// The libraries and programs for its architecture.
    pub binaries: Vec<(String, Facts)>,
}

impl Source {
    pub fn open(bundle: &Path, work: PathBuf, request: &Request<'_>) -> Result<Self> {
        let verified = match request.is_audited {
            true => plugsmith_bundle::verify_contents(bundle)?,
            false => plugsmith_bundle::verify(bundle, None)?,
        };
        if !verified.mismatches.is_empty() || verified.report.as_ref().is_some_and(Report::failed) {
            return Err(Error::Unverified(Box::new(verified)));
        }
        let manifest = verified.manifest;
        let target = names::target(&manifest.target)?;
        std::fs::create_dir(&work).at("create", &work)?;
        let folder = match bundle.is_dir() {
            true => bundle.to_owned(),
            false => plugsmith_bundle::unpack(bundle, &work.join("unpacked"))?,
        };
        let own = plugsmith_bundle::manifest::FILE_NAME;
        let (mut files, mut binaries) = (vec![Entry::copied(own, &folder.join(own))?], Vec::new());
        let mut settings = Settings::read(&folder)?;
        for file in &manifest.files {
            let from = folder.join(&file.path);
            let bytes = Bytes::map(&from)?;
            let is_loaded = |it: &Facts| {
                it.machine.arch() == Some(target.arch())
                    && matches!(it.kind, Kind::Library | Kind::Program)
            };
            // A damaged file is the audit's to report.
            let facts = Facts::parse(&bytes).ok().filter(is_loaded);
            binaries.extend(facts.map(|facts| (file.path.clone(), facts)));
            files.push(Entry {
                path: file.path.clone(),
                executable: file.executable,
                size: bytes.len() as u64,
                sha256: file.sha256.to_ascii_lowercase(),
                contents: Contents::Copied(from),
            });
        }
        settings.overlay(&request.settings);
        settings.check()?;
        Ok(Self {
            bundle: bundle.to_owned(),
            name: request.name.as_ref().unwrap_or(&manifest.name).clone(),
            report: verified.report,
            work,
            manifest,
            target,
            settings,
            files,
            binaries,
        })
    }

    pub fn file(&self, path: &str) -> Option<&Entry> {
        self.files.iter().find(|file| file.path == path)
    }

    /// The files in one of its folders, with `to` in that folder's place. Both end in `/`, or are empty.
    pub fn moved(&self, from: &str, to: &str) -> Vec<Entry> {
        let moved = |file: &Entry| Some(file.at(format!("{to}{}", file.path.strip_prefix(from)?)));
        self.files.iter().filter_map(moved).collect()
    }

    pub fn libc(&self) -> Libc {
        names::libc(&self.target)
    }

    pub fn needs(&self) -> Needs {
        needs::of(&self.manifest, &self.binaries, self.libc())
    }

    /// The format's usual name for its architecture.
    pub fn architecture(&self, format: Format) -> Result<&'static str> {
        let name = format.architecture(self.target.arch());
        let mut binaries = self.binaries.iter();
        ensure!(
            format == Format::Oci || binaries.all(|(_, it)| it.float_abi != Some(FloatAbi::Soft)),
            "{} passes floats in integer registers, and `{name}` means a system that does not",
            self.bundle.display()
        );
        Ok(name)
    }

    /// One line.
    pub fn summary(&self) -> String {
        let given = self.settings.description.as_deref();
        match given.and_then(|text| text.trim().lines().next()) {
            Some(line) => line.trim().to_owned(),
            None => "Accelerator plugins that choose their CPU variant before they load".to_owned(),
        }
    }

    /// The rest of the description, and then what the bundle holds. It has no control character but newlines.
    pub fn details(&self) -> String {
        let given = self.settings.description.as_deref().unwrap_or_default();
        let rest = given.trim().split_once('\n').unwrap_or_default().1.trim();
        let plugins: BTreeSet<_> = self
            .manifest
            .plugins
            .iter()
            .map(|it| it.name.as_str())
            .collect();
        let variants = self.manifest.variants.iter().map(|it| it.name.as_str());
        let found = format!(
            "Plugins: {}.\nCPU variants, the weakest first: {}.",
            printable(&Vec::from_iter(plugins).join(", ")),
            printable(&Vec::from_iter(variants).join(", "))
        );
        format!("{rest}\n\n{found}").trim_start().to_owned()
    }

    /// The project's licence on one line, if it states one.
    pub fn license(&self) -> Option<String> {
        let stated = self.manifest.license.as_deref().map(str::trim);
        stated
            .filter(|it| !it.is_empty())
            .map(|it| printable(it).into_owned())
    }
}
