//! The packages that a manifest asks for, made of the bundles that have just been written.

use std::path::{Path, PathBuf};

use plugsmith_bundle::{Destination, SigningKey};
use plugsmith_package::{Format, Request, own_packages};
use plugsmith_toolchains::Target;
use serde::{Deserialize, Serialize};

use crate::package::Render;
use crate::stamp::{Name, PendingStamp, Stamps, digest};
use crate::{Error, Event, Failure, programs};

/// A bundle in the output folder.
pub(crate) struct Subject {
    pub name: String,
    pub version: String,
    pub target: Target,
    /// Whether any format is to be made of it.
    pub is_packaged: bool,
}

impl Subject {
    fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.target)
    }
}

/// The packaging of some bundles.
pub(crate) struct Packaging<'a> {
    pub subjects: Vec<Subject>,
    pub out: &'a Path,
    pub key: Option<&'a SigningKey>,
    pub render: Option<Render>,
    pub events: &'a (dyn Fn(Event<'_>) + Sync),
}

/// The packages, and what there is to say of them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Packages {
    paths: Vec<Name>,
    pub warnings: Vec<String>,
}

/// The packages, unless one has failed its audit.
type Audited = Result<Packages, Failure>;

impl Packaging<'_> {
    fn is_wanted(&self) -> bool {
        self.subjects.iter().any(|it| it.is_packaged)
    }

    /// Removes an earlier build's packages, so that they cannot pass for this one's.
    pub fn withdraw(&self) -> Result<(), Error> {
        if !self.is_wanted() {
            return Ok(());
        }
        let mut destination = Destination::new(self.out);
        for it in &self.subjects {
            own_packages(
                &mut destination,
                Format::ALL,
                (&it.name, &it.version, &it.target),
            );
        }
        Ok(destination.commit()?)
    }

    pub fn run(&self) -> Result<Audited, Error> {
        if !self.is_wanted() {
            return Ok(Ok(Packages::default()));
        }
        (self.events)(Event::Working("Packaging", &self.subjects[0].name));
        self.withdraw()?;
        let packaged = self.subjects.iter().filter(|it| it.is_packaged);
        let archives: Vec<_> = packaged
            .map(|it| self.out.join(format!("{}.tar.zst", it.stem())))
            .collect();
        let mut request = Request::default();
        (request.key, request.is_audited) = (self.key, true);
        match plugsmith_package::package(&archives, self.out, &request) {
            Ok(packaged) => Ok(Ok(self.tell(Packages {
                paths: packaged.paths.into_iter().map(Name).collect(),
                warnings: packaged.warnings,
            }))),
            Err(plugsmith_package::Error::Refused { name, report }) => {
                let failure = Failure {
                    job: name,
                    message: "the package fails its audit".to_owned(),
                    command: None,
                    output: self
                        .render
                        .map(|render| render(&report))
                        .unwrap_or_default(),
                };
                (self.events)(Event::Failed(&failure));
                Ok(Err(failure))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The same, unless `stamp` shows that the packages are those of these bundles and this key.
    pub fn update(
        &self,
        stamps: &Stamps,
        stamp: &Path,
        key_file: Option<&Path>,
    ) -> Result<Audited, Error> {
        if !self.is_wanted() {
            return Ok(Ok(Packages::default()));
        }
        let archives = self
            .subjects
            .iter()
            .flat_map(|it| crate::package::archives(self.out, &it.stem()));
        // The checksums stand for the archives, which the build has just seen to be whole.
        let sums = archives.filter(|path| path.extension().is_some_and(|it| it == "sha256"));
        let inputs = sums.chain(key_file.map(Path::to_owned));
        let hashes: Vec<_> = inputs.map(|path| stamps.contents(&path)).collect();
        let key = digest(&(hashes, self.out.as_os_str(), programs::running()));
        if let Some(old) = stamps.fresh(stamp, &key) {
            return Ok(Ok(self.tell(old.result)));
        }
        let begun = PendingStamp::new(stamp)?;
        let made = match self.run()? {
            Ok(made) => made,
            failed => return Ok(failed),
        };
        let with_suffixes = |Name(path): &Name| {
            ["", ".sha256", ".minisig"].map(|suffix| {
                let mut path = path.clone().into_os_string();
                path.push(suffix);
                PathBuf::from(path)
            })
        };
        let outputs: Vec<_> = made.paths.iter().flat_map(with_suffixes).collect();
        stamps.finish(begun, key, Vec::new(), outputs, made).map(Ok)
    }

    fn tell(&self, made: Packages) -> Packages {
        made.paths
            .iter()
            .for_each(|Name(path)| (self.events)(Event::Packaged(path)));
        made
    }
}
