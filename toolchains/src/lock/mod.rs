//! A project's lock: the files that set-up must take, and a record of what it took.

mod format;
mod machine;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result, Target};

pub(crate) use format::{Contents, Found, Pin, Request};
pub(crate) use machine::record_machine;

/// What set-up does with a lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockMode {
    /// Take what it names, and add what it lacks.
    #[default]
    Extend,
    /// Take what it names, and fail where it lacks something or this machine differs from it.
    Frozen,
    /// Keep its versions, and record this machine anew.
    Rewrite,
    /// Take the newest versions, and record this machine anew.
    Update,
}

/// The contents of a `plugsmith.lock`, which set-up obeys and adds to once it is given to
/// [`Catalog::set_lock`](crate::Catalog::set_lock). Its clones share those contents.
#[derive(Clone, Debug, Default)]
pub struct Lock {
    mode: LockMode,
    old: Arc<Contents>,
    used: Arc<Mutex<Contents>>,
}

impl Lock {
    /// The file's name, beside the manifest.
    pub const FILE_NAME: &str = "plugsmith.lock";

    /// Reads the file's text. `None` stands for a project that has no such file yet.
    pub fn new(text: Option<&str>, mode: LockMode) -> Result<Self> {
        let old = text.map(Contents::parse).transpose();
        Ok(Self {
            mode,
            old: Arc::new(old.map_err(Error::Invalid)?.unwrap_or_default()),
            used: Arc::default(),
        })
    }

    fn used(&self) -> MutexGuard<'_, Contents> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps all that the file had and that set-up has not asked for, where it would be dropped.
    pub fn keep_unused(&self) {
        let mut used = self.used();
        for (request, pins) in &self.old.fetched {
            used.fetched.entry(request.clone()).or_insert(pins.clone());
        }
        for (key, found) in &self.old.machine {
            used.machine.entry(key.clone()).or_insert(found.clone());
        }
    }

    /// The file's text: all that set-up has asked for so far.
    pub fn text(&self) -> String {
        self.used().text()
    }

    /// Whether [`text`](Self::text) says something else than the file did.
    pub fn has_changed(&self) -> bool {
        *self.used() != *self.old
    }

    /// A line for each package that was added, moved or removed.
    pub fn changes(&self) -> Vec<String> {
        self.old.changes(&self.used())
    }

    /// What the file records of a machine, and another machine is therefore likely to differ in.
    pub fn machine_entries(&self) -> Vec<String> {
        let keys = self.old.machine.keys();
        keys.map(|(target, name)| format!("{name} for {target}"))
            .collect()
    }

    /// Whether versions that the cache remembers, and its lists of packages, are to be passed over.
    pub(crate) fn is_updating(&self) -> bool {
        self.mode == LockMode::Update
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.mode == LockMode::Frozen
    }

    /// The files that serve a request, with the request that they were chosen for. With
    /// `may_have_more`, those of a larger request serve too: a build of part of the matrix asks for
    /// only some of the packages that were locked for all of it.
    pub(crate) fn pins(
        &self,
        request: &Request,
        may_have_more: bool,
    ) -> Option<(Request, Vec<Pin>)> {
        let used = self.used();
        let old = Some(&*self.old).filter(|_| !self.is_updating());
        let is_partial = may_have_more && matches!(self.mode, LockMode::Extend | LockMode::Frozen);
        let known = old.into_iter().chain([&*used]).flat_map(|it| &it.fetched);
        let fitting = known.filter(|(it, _)| *it == request || is_partial && it.covers(request));
        let best = fitting.min_by_key(|(known, _)| known.wanted.len());
        best.map(|(request, pins)| (request.clone(), pins.clone()))
    }

    /// Fails if the file may not gain what it lacks.
    pub(crate) fn may_add(&self, what: &dyn std::fmt::Display) -> Result<()> {
        match self.mode {
            LockMode::Frozen => Err(frozen(&format!("it has no entry for {what}"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn record(&self, request: Request, pins: Vec<Pin>) {
        self.used().fetched.insert(request, pins);
    }

    /// Whether fetched files stand for `name`, which this machine's own must then not replace.
    pub(crate) fn has_pinned(&self, request: &Request, target: &Target, name: &str) -> bool {
        let key = (target.name().to_owned(), name.to_owned());
        !self.is_updating()
            && self.old.fetched.contains_key(request)
            && !self.old.machine.contains_key(&key)
    }

    fn record_found(
        &self,
        key: (String, String),
        found: Found,
        progress: &dyn Fn(&str),
    ) -> Result<()> {
        let what = format!("this machine's {} for {}", key.1, key.0);
        let recorded = match (self.old.machine.get(&key), self.mode) {
            (None, _) => self.may_add(&what).map(|()| found)?,
            (Some(old), LockMode::Frozen) if *old != found => {
                return Err(frozen(&format!("{what} is {found}, and it has {old}")));
            }
            // Machines differ, and a build on each should not change a file that they share.
            (Some(old), LockMode::Extend) if *old != found => {
                if !self.used().machine.contains_key(&key) {
                    let file = Self::FILE_NAME;
                    progress(&format!("{what} is {found}, and {file} has {old}"));
                }
                old.clone()
            }
            _ => found,
        };
        self.used().machine.insert(key, recorded);
        Ok(())
    }
}

fn frozen(why: &str) -> Error {
    Error::Invalid(format!(
        "--locked forbids a change to {}, but {why}\n  \
         help: run `plugsmith lock` on this machine; a target with a `system` takes its compiler \
         and tools from the lock, and not from the machine",
        Lock::FILE_NAME
    ))
}
