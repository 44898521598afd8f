//! What the readers of all formats share: where we are, and what becomes of a member.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::claim::Claims;
use crate::limits::Budget;
use crate::sniff::{self, Archive, Interest};
use crate::stream::plain_format;
use crate::{Bytes, Cause, Claim, Container, Entry, Error, Format, Kind, Location, Member, names};

/// A loader's configuration is a few lines.
const LARGEST_CONFIG: u64 = 64 << 10;

pub(crate) type Visit<'a, T> = &'a (dyn Fn(&[Member<'_>]) -> Vec<T> + Sync);

/// Reads an archive in the format that was recognised. Archives nest, so each reader needs all the others.
pub(crate) type Open<T> = fn(Scope<'_, T>, Archive, &[u8]) -> Result<Container<T>, Error>;

/// One container that is being read.
pub(crate) struct Scope<'a, T> {
    pub location: Location,
    pub format: Format,
    pub claims: Claims,
    pub budget: &'a Budget<'a>,
    visit: Visit<'a, T>,
    open: Open<T>,
    /// How many archives we are in.
    depth: u32,
}

impl<T> Clone for Scope<'_, T> {
    fn clone(&self) -> Self {
        Self {
            location: self.location.clone(),
            claims: self.claims.clone(),
            ..*self
        }
    }
}

impl<'a, T: Send> Scope<'a, T> {
    pub fn new(path: &Path, budget: &'a Budget<'a>, visit: Visit<'a, T>, open: Open<T>) -> Self {
        Self {
            location: Location::of_file(path),
            format: Format::File,
            claims: Claims::default(),
            budget,
            visit,
            open,
            depth: 0,
        }
    }

    /// The container's own file name.
    pub fn name(&self) -> String {
        match &self.location.member {
            Some(member) => names::split(member).1.to_owned(),
            None => {
                let name = self.location.file.file_name().unwrap_or_default();
                names::decode(name.as_encoded_bytes())
            }
        }
    }

    pub fn fail(&self, cause: Cause) -> Error {
        cause.at(&self.location)
    }

    pub fn finish(self, entries: BTreeMap<String, Entry<T>>) -> Container<T> {
        Container {
            location: self.location,
            format: self.format,
            entries,
        }
    }

    /// Reads a file that the user named, and so takes it for an archive whatever it is called.
    pub fn whole_file(self, bytes: &[u8]) -> Result<Container<T>, Error> {
        let name = self.name();
        let interest = match (sniff::interest(&name, bytes), sniff::archive(bytes)) {
            (binary @ Interest::Binary(_), _) => binary,
            (_, Some(archive)) => return self.open(archive, bytes),
            _ if bytes.is_empty() => return Err(self.fail(Cause::damaged("the file is empty"))),
            (Interest::None | Interest::LoaderConfig, _) => {
                Interest::Skipped(sniff::describe_non_elf(bytes))
            }
            (other, _) => other,
        };
        let entry = self.examine(self.location.clone(), &name, interest, bytes)?;
        Ok(self.finish(BTreeMap::from([(name, entry)])))
    }

    fn open(mut self, archive: Archive, bytes: &[u8]) -> Result<Container<T>, Error> {
        self.depth += 1;
        self.budget.nest(self.depth).map_err(|e| self.fail(e))?;
        (self.open)(self, archive, bytes)
    }

    /// Unpacks as much of a member as is of interest: for most, only the first bytes.
    pub fn take(
        &self,
        path: &str,
        size: u64,
        reader: &mut dyn Read,
    ) -> Result<(Interest, Option<Bytes>), Error> {
        let mut take = || {
            let head = sniff::head(reader).map_err(Cause::decoding)?;
            let interest = sniff::interest(path, &head);
            let wanted = match interest {
                Interest::Image if self.budget.hold(size).is_err() => {
                    let reason = "an image above the limit for one member; name it by itself";
                    return Ok((Interest::Skipped(reason), None));
                }
                Interest::Binary(_) | Interest::Archive(_) | Interest::Image => true,
                Interest::LoaderConfig => size <= LARGEST_CONFIG,
                _ => false,
            };
            if !wanted {
                return Ok((interest, None));
            }
            self.budget.hold(size)?;
            Ok((interest, Some(Bytes::unpack(&head, reader, size)?)))
        };
        take().map_err(|cause: Cause| cause.at(&self.location.of_member(path)))
    }

    /// Makes the entry for a member of an archive.
    pub fn member(&self, path: &str, interest: Interest, bytes: &[u8]) -> Result<Entry<T>, Error> {
        self.examine(self.location.of_member(path), path, interest, bytes)
    }

    /// Shows binaries to the visitor together, and gives their entries.
    pub fn binaries(
        &self,
        all: &[(Location, &str, Kind, &[u8])],
    ) -> impl Iterator<Item = Entry<T>> + use<T> {
        let claims: Vec<_> = all
            .iter()
            .map(|it| self.claims.of(it.1, self.format))
            .collect();
        let members = all
            .iter()
            .zip(&claims)
            .map(|((location, path, kind, bytes), claim)| Member {
                location,
                path,
                format: self.format,
                claim,
                kind: *kind,
                bytes,
            });
        (self.visit)(&members.collect::<Vec<_>>())
            .into_iter()
            .map(Entry::Binary)
    }

    pub fn examine(
        &self,
        location: Location,
        path: &str,
        interest: Interest,
        bytes: &[u8],
    ) -> Result<Entry<T>, Error> {
        Ok(match interest {
            Interest::Binary(kind) => {
                let entry = self.binaries(&[(location, path, kind, bytes)]).next();
                entry.unwrap_or(Entry::Other)
            }
            Interest::Archive(archive) => return self.nested(location, path, archive, bytes),
            Interest::Image => match plain_format(bytes).and(sniff::archive(bytes)) {
                // A boot loader's first sector has a partition table, and no partitions.
                Some(Archive::Disk) if bytes.len() == 512 => Entry::Other,
                Some(archive) => return self.nested(location, path, archive, bytes),
                None => Entry::Skipped("named like an image, but in no format that is read"),
            },
            Interest::LoaderConfig if bytes.len() as u64 <= LARGEST_CONFIG => {
                self.budget.keep(bytes.len()).map_err(|e| e.at(&location))?;
                Entry::LoaderConfig(String::from_utf8_lossy(bytes).into_owned())
            }
            Interest::Skipped(reason) => Entry::Skipped(reason),
            Interest::Truncated => {
                Entry::Damaged("truncated: it is shorter than an ELF header".to_owned())
            }
            Interest::LoaderConfig | Interest::None => Entry::Other,
        })
    }

    fn nested(
        &self,
        location: Location,
        path: &str,
        archive: Archive,
        bytes: &[u8],
    ) -> Result<Entry<T>, Error> {
        let claim = match self.claims.of(path, self.format) {
            // A bundle's manifest speaks of paths in the bundle, not in an archive among its data.
            Claim::Bundle(_) => Claim::None,
            claim => claim,
        };
        let inner = Self {
            location: location.clone(),
            claims: Claims::new(claim),
            ..*self
        };
        nested_entry(&location, inner.open(archive, bytes))
    }
}

/// The entry for a container in another. Damage to it leaves the rest to be read.
pub(crate) fn nested_entry<T>(
    location: &Location,
    read: Result<Container<T>, Error>,
) -> Result<Entry<T>, Error> {
    match read {
        Ok(container) => Ok(Entry::Nested(Box::new(container))),
        Err(error) if matches!(error.cause, Cause::Limit(_) | Cause::Io(_)) => Err(error),
        Err(error) if error.location == *location => Ok(Entry::Damaged(error.cause.to_string())),
        Err(error) => {
            let member = error.location.member.unwrap_or_default();
            let member = member.rsplit("!/").next().unwrap_or_default();
            Ok(Entry::Damaged(format!("{member}: {}", error.cause)))
        }
    }
}

/// Runs `work` on every job, the largest first, with at most one job for each thread under way.
/// A parallel iterator would not bound that: a visitor that waits in rayon takes up more jobs.
pub(crate) fn in_parallel<J: Sync, T: Send>(
    mut jobs: Vec<J>,
    size: impl Fn(&J) -> u64,
    work: impl Fn(&J) -> Result<(String, Entry<T>), Error> + Sync,
) -> Result<BTreeMap<String, Entry<T>>, Error> {
    jobs.sort_by_key(|job| Reverse(size(job)));
    let next = AtomicUsize::new(0);
    let worker = |_| {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else {
                return done;
            };
            let result = work(job);
            if result.is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let workers = rayon::current_num_threads().min(jobs.len());
    let done = (0..workers).into_par_iter().flat_map_iter(worker);
    let mut done: Vec<_> = done.collect();
    // Every job before a failed one has run, so the error that is reported is always the same.
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
