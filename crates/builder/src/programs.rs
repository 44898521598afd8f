//! plugsmith's own code in a bundle: the doctor, and the selector as a library.

use std::path::{Path, PathBuf};

use plugsmith_toolchains::Toolchain;

use crate::jobs::Session;
use crate::platform::Platform;
use crate::stamp::{PendingStamp, Status, digest};
use crate::{Error, Event};

pub(crate) type Compile = fn(&Toolchain, &Path) -> plugsmith_harness::Result<()>;

/// The program that is running: another release may compile, audit and bundle differently.
pub(crate) fn running() -> Option<Status> {
    Status::of(&std::env::current_exe().ok()?)
}

/// Compiles the file `name` for a target, unless it is up to date.
pub(crate) fn compiled(
    session: &Session<'_>,
    platform: &Platform,
    name: &str,
    compile: Compile,
) -> Result<PathBuf, Error> {
    let folder = session.folder.join(&platform.settings.name);
    let (path, stamp) = (folder.join(name), folder.join(format!("{name}.stamp")));
    let key = digest(&(platform.toolchain.identity(), running()));
    if session.stamps.fresh::<()>(&stamp, &key).is_none() {
        let _slot = session.slots.take()?;
        (session.events)(Event::Working(
            "Compiling",
            &format!("{name} ({})", platform.settings.name),
        ));
        let begun = PendingStamp::new(&stamp)?;
        compile(&platform.toolchain, &path)?;
        session
            .stamps
            .finish(begun, key, Vec::new(), [path.clone()], ())?;
    }
    Ok(path)
}

pub(crate) fn doctor(session: &Session<'_>, platform: &Platform) -> Result<Option<PathBuf>, Error> {
    match compiled(
        session,
        platform,
        "plugsmith-doctor",
        plugsmith_harness::build_doctor,
    ) {
        // An app carries libraries and no programs, so its build can do without.
        Err(Error::Doctor(error)) if platform.settings.target.android_api().is_some() => {
            let target = &platform.settings.name;
            session.warn(format!(
                "the bundle for {target} has no plugsmith-doctor: {error}"
            ));
            Ok(None)
        }
        other => other.map(Some),
    }
}
