//! How much an archive may make us do.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::Cause;

/// What an archive may unpack to. The limits apply to each archive on disk, with all that is
/// nested in it; files on disk are not limited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Unpacked bytes in all.
    pub unpacked: u64,
    /// Unpacked bytes of one binary or nested archive.
    pub member: u64,
    /// Members in all.
    pub entries: u64,
    /// Archives within one another, counting the outermost.
    pub nesting: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            unpacked: 16 << 30,
            member: 4 << 30,
            entries: 1_000_000,
            nesting: 4,
        }
    }
}

/// Names, link targets and manifests stay in memory to the end, unlike members.
const KEPT_BYTES: u64 = 128 << 20;

/// What one archive has used of its limits.
pub(crate) struct Budget<'a> {
    limits: &'a Limits,
    unpacked: AtomicU64,
    entries: AtomicU64,
    kept: AtomicU64,
}

impl<'a> Budget<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self {
            limits,
            unpacked: AtomicU64::new(0),
            entries: AtomicU64::new(0),
            kept: AtomicU64::new(0),
        }
    }

    /// The same limits, with nothing used.
    pub fn renewed(&self) -> Self {
        Self::new(self.limits)
    }

    pub fn unpack(&self, bytes: u64) -> Result<(), Cause> {
        let limit = self.limits.unpacked;
        spend(&self.unpacked, bytes, limit, || {
            format!("it unpacks to more than the limit of {}", size(limit))
        })
    }

    pub fn most_unpacked(&self) -> u64 {
        self.limits.unpacked
    }

    /// Counts one name of a file system, with what it holds.
    pub fn count(&self, path: &str, target: &str, size: u64) -> Result<(), Cause> {
        self.enter(1)?;
        self.keep(path.len() + target.len())?;
        self.unpack(size)
    }

    pub fn enter(&self, entries: u64) -> Result<(), Cause> {
        let limit = self.limits.entries;
        spend(&self.entries, entries, limit, || {
            format!("it has more than the limit of {limit} entries")
        })
    }

    pub fn keep(&self, bytes: usize) -> Result<(), Cause> {
        spend(&self.kept, bytes as u64, KEPT_BYTES, || {
            let limit = size(KEPT_BYTES);
            format!("its names and metadata exceed the limit of {limit}")
        })
    }

    /// Parsed JSON takes several times the room of its text.
    pub fn keep_parsed(&self, text: &[u8]) -> Result<(), Cause> {
        self.keep(text.len() * 8)
    }

    pub fn hold(&self, bytes: u64) -> Result<(), Cause> {
        if bytes <= self.limits.member {
            return Ok(());
        }
        Err(Cause::Limit(format!(
            "it unpacks to {}, more than the limit of {} for one member",
            size(bytes),
            size(self.limits.member)
        )))
    }

    pub fn nest(&self, depth: u32) -> Result<(), Cause> {
        if depth <= self.limits.nesting {
            return Ok(());
        }
        Err(Cause::Limit(format!(
            "archives are nested deeper than the limit of {}",
            self.limits.nesting
        )))
    }
}

fn spend(
    used: &AtomicU64,
    amount: u64,
    limit: u64,
    message: impl FnOnce() -> String,
) -> Result<(), Cause> {
    let within = |used: u64| used.checked_add(amount).filter(|sum| *sum <= limit);
    match used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within) {
        Ok(_) => Ok(()),
        Err(_) => Err(Cause::Limit(message())),
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        0..0x10_0000 => format!("{bytes} bytes"),
        0x10_0000..0x4000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)).replace(".0 ", " "),
    }
}
