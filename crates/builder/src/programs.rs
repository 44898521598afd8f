//! plugsmith's own code in a bundle: the doctor, and the selector as a library.

use std::path::{Path, PathBuf};

use plugsmith_toolchains::Toolchain;

use crate::jobs::Session;
use crate::kit::Kit;
use crate::stamp::{Begun, Status, digest};
use crate::{Error, Event};

pub(crate) type Compile = fn(&Toolchain, &Path) -> plugsmith_harness::Result<()>;

/// The program that is running: another release may compile, audit and bundle differently.
pub(crate) fn running() -> Option<Status> {
    Status::of(&std::env::current_exe().ok()?)
}

/// Compiles the file `name` for a target, unless it is up to date.
pub(crate) fn compiled(
    session: &Session<'_>,
    kit: &Kit,
    name: &str,
    compile: Compile,
) -> Result<PathBuf, Error> {
    let folder = session.folder.join(&kit.settings.name);
    let (path, stamp) = (folder.join(name), folder.join(format!("{name}.stamp")));
    let key = digest(&(kit.toolchain.identity(), running()));
    if session.stamps.fresh::<()>(&stamp, &key).is_none() {
        let _slot = session.slots.take()?;
        (session.events)(Event::Working(
            "Compiling",
            &format!("{name} ({})", kit.settings.name),
        ));
        let begun = Begun::new(&stamp)?;
        compile(&kit.toolchain, &path)?;
        session
            .stamps
            .finish(begun, key, Vec::new(), [path.clone()], ())?;
    }
    Ok(path)
}

pub(crate) fn doctor(session: &Session<'_>, kit: &Kit) -> Result<Option<PathBuf>, Error> {
    match compiled(
        session,
        kit,
        "plugsmith-doctor",
        plugsmith_harness::build_doctor,
    ) {
        // An app carries libraries and no programs, so its build can do without.
        Err(Error::Doctor(error)) if kit.settings.target.android_api().is_some() => {
            let target = &kit.settings.name;
            session.warn(format!(
                "the bundle for {target} has no plugsmith-doctor: {error}"
            ));
            Ok(None)
        }
        other => other.map(Some),
    }
}
