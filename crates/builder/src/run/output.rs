//! After the jobs: audits the bundles, and writes them and their packages.

use std::path::PathBuf;

use plugsmith_bundle::{Destination, Staged};

use super::context::Build;
use crate::contents::Contents;
use crate::formats::{Packaging, Subject};
use crate::jobs::{Done, Product, Session, Stop};
use crate::manifest::TargetSettings;
use crate::outcome::Outcome;
use crate::package::{self, Bundle};
use crate::plan::{Cell, Plan};
use crate::platform::Platform;
use crate::stamp::{PendingStamp, digest};
use crate::surroundings::Surroundings;
use crate::{Error, Event, android, shard};

/// A bundle between its audit and its writing.
pub(super) enum Audited {
    /// It is in the output folder already, and nothing has changed.
    Written(Box<Bundle>),
    Staged {
        staged: Box<Staged>,
        begun: PendingStamp,
        key: String,
        files: Vec<PathBuf>,
        surroundings: Surroundings,
    },
}

impl Build<'_> {
    fn stem(&self, target: &TargetSettings) -> String {
        format!(
            "{}-{}-{}",
            self.manifest.name, self.manifest.version, target.name
        )
    }

    fn writes_archives(&self) -> bool {
        self.options.install.is_none() && self.options.shard.is_none()
    }

    pub(super) fn withdraw(&self) -> Result<(), Error> {
        if let Some(shard) = self.options.shard {
            return shard::ShardOutput::withdraw(&self.out, shard);
        }
        for target in self
            .targets
            .iter()
            .filter(|_| self.options.install.is_none())
        {
            package::withdraw(
                &self.out,
                &self.stem(target),
                &self.manifest.name,
                &target.name,
            )?;
        }
        self.packaging(self.targets.iter()).withdraw()
    }

    /// Only a build that writes archives makes packages.
    fn packaging<'t>(&self, targets: impl Iterator<Item = &'t TargetSettings>) -> Packaging<'_> {
        let subject = |target: &TargetSettings| Subject {
            name: self.manifest.name.clone(),
            version: self.manifest.version.clone(),
            target: target.target.clone(),
            is_packaged: self.writes_archives()
                && !self.manifest.packages(target).formats.is_empty(),
        };
        Packaging {
            subjects: targets.map(subject).collect(),
            out: &self.out,
            key: self.key.as_ref(),
            render: self.options.render,
            events: self.events,
        }
    }

    pub(super) fn make_packages(&self, session: &Session<'_>, outcome: &mut Outcome) -> Done<()> {
        let packaging = self.packaging(session.platforms.iter().map(|platform| &platform.settings));
        let stamp = session.folder.join("packages.stamp");
        match packaging.update(&session.stamps, &stamp, self.key_file.as_deref())? {
            Ok(made) => made.warnings.into_iter().for_each(|it| session.warn(it)),
            Err(failure) => {
                outcome.fail(failure);
                return Err(Stop::Failed);
            }
        }
        Ok(())
    }

    /// Writes the bundles, which have all passed.
    pub(super) fn write(
        &self,
        session: &Session<'_>,
        whole: &Plan,
        audited: Vec<Audited>,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let mut share = (self.options.shard).map(|shard| shard::ShardOutput::new(&self.out, shard));
        let (mut changes, mut written) = (Vec::new(), Vec::new());
        for ((audited, bundle), platform) in audited
            .iter()
            .zip(&mut outcome.bundles)
            .zip(session.platforms)
        {
            match (audited, share.as_mut().zip(self.options.shard)) {
                (Audited::Written(old), _) => *bundle = (**old).clone(),
                (Audited::Staged { staged, .. }, Some((share, shard))) => {
                    share.add(staged)?;
                    bundle.path = Some(shard::folder(&self.out, shard));
                }
                (Audited::Staged { staged, .. }, None) => {
                    let mut change = self.change(staged, &platform.settings, bundle)?;
                    change.protect(session.stamps.inputs());
                    let archives = package::archives(&self.out, &self.stem(&platform.settings));
                    written.push(change.paths().chain(archives).collect::<Vec<_>>());
                    changes.push(change);
                }
            }
        }
        changes.extend(share.map(|share| share.finish(session, whole, &outcome.skipped)));
        package::commit_all(changes)?;
        let mut written = written
            .into_iter()
            .filter(|_| self.options.install.is_none());
        for (audited, bundle) in audited.into_iter().zip(&outcome.bundles) {
            if let Audited::Staged {
                begun,
                key,
                files,
                surroundings,
                ..
            } = audited
                && let Some(written) = written.next()
            {
                session
                    .stamps
                    .finish(begun, key, files, written, (bundle, surroundings))?;
            }
            for warning in
                android::warnings(&self.out, &self.manifest.name, bundle.jni_libs.as_deref())
            {
                session.warn(warning);
            }
        }
        Ok(())
    }

    pub(super) fn audit(
        &self,
        session: &Session<'_>,
        platform: &Platform,
        products: &[(&Cell, Product)],
        doctor: Option<PathBuf>,
    ) -> Result<Audited, Error> {
        let target = &platform.settings;
        let variants = target
            .variants
            .iter()
            .filter(|variant| self.options.selection.wants_variant(variant));
        let mut contents = Contents::gather(
            session,
            platform,
            &variants.collect::<Vec<_>>(),
            products,
            doctor,
        )?;
        let stamp = session.folder.join(&target.name).join("bundle.stamp");
        let key_file = self.key_file.as_ref().map(|it| it.as_os_str());
        let key = digest(&(contents.key(session), self.out.as_os_str(), key_file));

        let old = session.stamps.fresh::<(Bundle, Surroundings)>(&stamp, &key);
        if let Some(old) = old.filter(|old| self.writes_archives() && old.result.1.are_unchanged())
        {
            return Ok(Audited::Written(Box::new(old.result.0)));
        }
        (self.events)(Event::Working("Auditing", &target.name));
        let begun = PendingStamp::new(&stamp)?;
        let archives = contents.add_archives(session, products);
        let mut files = contents.files();
        let (staged, licenses) = contents.stage(&self.setup)?;
        files.extend(
            staged
                .prebuilt()
                .iter()
                .cloned()
                .chain(licenses)
                .chain(self.key_file.clone()),
        );
        Ok(Audited::Staged {
            surroundings: Surroundings::of(&[staged.prebuilt(), &archives].concat()),
            staged: Box::new(staged),
            begun,
            key,
            files,
        })
    }

    /// The change to the output folder that writes one bundle.
    fn change(
        &self,
        staged: &Staged,
        target: &TargetSettings,
        bundle: &mut Bundle,
    ) -> Result<Destination, Error> {
        if let Some(install) = &self.options.install {
            let folder = if self.targets.len() > 1 {
                install.join(self.stem(target))
            } else {
                install.clone()
            };
            let change = staged.as_folder(&folder, self.key.as_ref())?;
            bundle.path = Some(folder);
            return Ok(change);
        }
        (self.events)(Event::Working("Bundling", &target.name));
        package::publication(staged, &self.out, self.key.as_ref(), bundle)
    }
}
