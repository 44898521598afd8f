//! One job limit for a whole build, sub-builds included.
//!
//! The slots are bytes in a named pipe, as in GNU Make's job server. Our own jobs take one each.
//! Make and Cargo speak that protocol themselves. Ninja before 1.13 does not, so under CMake each
//! compiler and linker is started through a script that waits for a slot.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use plugsmith_os::At;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::sync::locked;
use crate::{Error, folder};

/// Names the pipe to the script.
const VARIABLE: &str = "PLUGSMITH_SLOTS";

/// A shell function that runs its arguments in a slot.
///
/// The pipe is opened for reading alone, so that the wait ends if plugsmith does. A Ninja that is
/// run by hand has no pipe, and a build nested in a compiler must not wait for its parent.
pub const IN_SLOT: &str = r#"in_slot() {
    pipe=$PLUGSMITH_SLOTS
    unset PLUGSMITH_SLOTS
    [ -n "$pipe" ] || exec "$@"
    [ -n "$(dd bs=1 count=1 2>/dev/null 9<>"$pipe" <"$pipe" 9>&-)" ] || exit 1
    trap 'printf + 1<>"$pipe"' EXIT
    trap 'exit 1' HUP INT TERM
    [ ! -e "$pipe.closed" ] || exit 1
    "$@"
}
"#;

pub struct Slots {
    count: usize,
    pipe: File,
    path: PathBuf,
    /// Two jobs that each gathered some of the slots would wait for each other for ever.
    gathering: Mutex<()>,
    _folder: tempfile::TempDir,
}

/// Slots that go back when this is dropped.
pub struct SlotGuard<'a> {
    slots: &'a Slots,
    count: usize,
}

impl Slots {
    /// A pipe holds at least a page, and writing more would block.
    pub const MOST: usize = 4096;

    /// The caller holds the lock on `build_folder`.
    pub fn new(count: usize, build_folder: &Path) -> Result<Self, Error> {
        let pipes = build_folder.join("pipes");
        folder::remove(&pipes)?;
        folder::create(&pipes)?;
        let make = |parent: &Path| {
            let folder = tempfile::tempdir_in(parent)?;
            let path = folder.path().join("slots");
            mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
            let mut pipe = File::options().read(true).write(true).open(&path)?;
            pipe.write_all(&vec![b'+'; count])?;
            std::io::Result::Ok((folder, path, pipe))
        };
        // Shared and foreign file systems often have no named pipes.
        let made = make(&pipes).or_else(|_| make(&std::env::temp_dir()));
        let (folder, path, pipe) = made.at("create a named pipe in", &pipes)?;
        Ok(Self {
            count,
            pipe,
            path,
            gathering: Mutex::default(),
            _folder: folder,
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Waits for one slot.
    pub fn take(&self) -> Result<SlotGuard<'_>, Error> {
        (&self.pipe).read_exact(&mut [0]).at("read", &self.path)?;
        Ok(SlotGuard {
            slots: self,
            count: 1,
        })
    }

    /// Waits for every slot, for a sub-build that can only be told a number.
    pub fn take_all(&self) -> Result<SlotGuard<'_>, Error> {
        let _alone = locked(&self.gathering);
        (&self.pipe)
            .read_exact(&mut vec![0; self.count])
            .at("read", &self.path)?;
        Ok(SlotGuard {
            slots: self,
            count: self.count,
        })
    }

    /// Makes the scripts that wait for a slot give up, so that their Ninja stops.
    pub fn close(&self) {
        // Without the file they only run on to their end.
        let _ = File::create(self.path.with_extension("closed"));
    }

    /// The variable that lets [`IN_SLOT`] find the slots.
    pub fn variable(&self) -> (&str, &Path) {
        (VARIABLE, &self.path)
    }

    /// Turns `command`, which runs `/bin/sh` and has no arguments yet, into one that runs the
    /// arguments that follow as a client of the job server. It must hold one slot while it runs.
    pub fn serve(&self, command: &mut Command) {
        let flags = format!("-j{} --jobserver-auth=8,9", self.count);
        command
            .args(["-c", r#"exec "$@" 8<>"$0" 9<>"$0""#])
            .arg(&self.path);
        command
            .env("MAKEFLAGS", &flags)
            .env("CARGO_MAKEFLAGS", &flags);
    }
}

impl Drop for SlotGuard<'_> {
    fn drop(&mut self) {
        // We hold both ends, and the pipe has room for all the slots.
        let _ = (&self.slots.pipe).write_all(&vec![b'+'; self.count]);
    }
}
