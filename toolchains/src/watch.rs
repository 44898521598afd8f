//! Slow steps: they say how far they are, and a full disk ends them.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use plugsmith_os::process;
use rustix::process::{Pid, Signal, kill_process};

use crate::process::untranslated;
use crate::{Error, Result, Setup, folder};

const MEGABYTE: u64 = 1_000_000;

/// With less room than this, a disk counts as full.
const LEAST_ROOM: u64 = MEGABYTE / 4;

/// The bytes that can still be written in a folder, or where it is to be made.
fn room(folder: &Path) -> Option<u64> {
    let disk = folder
        .ancestors()
        .find_map(|it| rustix::fs::statvfs(it).ok())?;
    // Some file systems count neither.
    let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
    let bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    (disk.f_blocks > 0).then_some(if has_inodes { bytes } else { 0 })
}

fn full(folder: &Path, detail: &str) -> Error {
    Error::Invalid(format!(
        "there is no space left on the disk that holds {}: {detail}\n  \
         help: free some, or set PLUGSMITH_CACHE to a folder on another disk",
        folder.display()
    ))
}

/// Fails at once if `what`, which takes at least `bytes`, cannot fit.
pub(crate) fn ensure_room(bytes: u64, what: &str, setup: &Setup) -> Result<()> {
    match room(&setup.root()?) {
        Some(room) if room < bytes.saturating_add(LEAST_ROOM) => Err(full(
            &setup.cache,
            &format!(
                "{what} needs at least {} MB, and {} MB are free",
                bytes.div_ceil(MEGABYTE).max(1),
                room / MEGABYTE
            ),
        )),
        _ => Ok(()),
    }
}

/// A step's error, or the full disk that caused it. Programs blame the network for that.
pub(crate) fn explain(error: Error, doing: &str, setup: &Setup) -> Error {
    let said = error.to_string();
    let is_full = ["No space left on device", "Disk quota exceeded"]
        .iter()
        .any(|words| said.contains(words))
        || room(&setup.cache).is_some_and(|room| room < LEAST_ROOM);
    match error {
        Error::Io { .. } | Error::Command { .. } | Error::Missing { .. } if is_full => {
            full(&setup.cache, &format!("it filled up while {doing}"))
        }
        error => error,
    }
}

/// Tells of a step when it begins, and again at growing intervals.
pub(crate) struct StepProgress<'a> {
    doing: &'a str,
    setup: &'a Setup,
    begun: Instant,
    next: Duration,
}

impl<'a> StepProgress<'a> {
    pub fn start(doing: &'a str, setup: &'a Setup) -> Self {
        (setup.progress)(doing);
        Self {
            doing,
            setup,
            begun: Instant::now(),
            next: Duration::from_secs(3),
        }
    }

    pub fn tick(&mut self, how_far: impl FnOnce() -> String) {
        let elapsed = self.begun.elapsed();
        if elapsed >= self.next {
            let (doing, seconds) = (self.doing, elapsed.as_secs());
            (self.setup.progress)(&format!("{doing} ({} after {seconds} s)", how_far()));
            self.next = elapsed + elapsed.min(Duration::from_secs(15));
        }
    }
}

/// Runs a command that fills `folder`, and returns what it wrote to stdout.
pub(crate) fn output(
    command: &mut Command,
    doing: &str,
    folder: &Path,
    setup: &Setup,
) -> Result<String> {
    ensure_room(0, doing, setup)?;
    let mut progress = StepProgress::start(doing, setup);
    let child = process::spawn_piped(untranslated(command))?;
    let id = Pid::from_child(&child);
    // Not joined: the children of a program that was killed may keep its pipes open.
    let (sender, ended) = channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let ended = loop {
        match ended.recv_timeout(Duration::from_millis(200)) {
            Ok(ended) => break ended,
            Err(RecvTimeoutError::Disconnected) => break Err(std::io::ErrorKind::BrokenPipe.into()),
            // apt-get tries again for minutes.
            Err(_) if room(folder).is_some_and(|room| room < LEAST_ROOM) => {
                let _ = kill_process(id, Signal::KILL);
                return Err(full(&setup.cache, &format!("it filled up while {doing}")));
            }
            Err(_) => progress.tick(|| format!("{} MB on disk", size(folder) / MEGABYTE)),
        }
    };
    let finished = process::finish(command, ended);
    Ok(finished
        .map_err(|error| explain(error.into(), doing, setup))?
        .stdout)
}

fn size(folder: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let files = folder::descendants(folder).into_iter();
    let files = files.filter_map(|file| file.symlink_metadata().ok());
    files.map(|file| file.len() / file.nlink().max(1)).sum()
}
