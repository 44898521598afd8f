//! One load: the libraries are found breadth first, and each is loaded once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{
    Closure, Entry, Failure, FileSystem, Host, Link, Object, Place, Platform, Reason, Request,
    Root, expand, order,
};
use crate::{Dlopen, Facts, Kind, Libc};

/// How many of the searched folders a [`Failure`] records.
const MOST_RECORDED: usize = 24;

/// How many paths one load may try. Real files need thousands; a crafted one could ask for billions.
const MOST_PROBES: usize = 1 << 20;

/// A dynamic loader on one device.
pub struct Loader<'a> {
    files: &'a dyn FileSystem,
    platform: Platform,
    system_folders: Vec<Arc<Folder>>,
    finds_auxiliaries: bool,
}

/// One load in progress.
struct Process<'a> {
    loader: &'a Loader<'a>,
    library_path: &'a [Place],
    closure: Closure,
    by_name: HashMap<String, usize>,

    probes: usize,
}

/// A file that a search found, or `None` for one that is known to be there.
type Found = (Option<(Place, Arc<Facts>)>, Reason);

/// A folder to search, with its hwcaps subfolders that exist.
struct Folder {
    place: Place,
    existing: Vec<Place>,
    reason: Reason,
}

impl<'a> Loader<'a> {
    /// Reads the device's configuration. `extra_folders` count among its default folders.
    pub fn new(files: &'a dyn FileSystem, platform: Platform, extra_folders: &[Place]) -> Self {
        let mut system_folders = platform.system_folders(files);
        system_folders.extend(
            extra_folders
                .iter()
                .map(|folder| (folder.clone(), Reason::Default)),
        );
        let mut seen = HashSet::new();
        system_folders.retain(|(folder, _)| files.is_folder(folder) && seen.insert(folder.clone()));
        let mut loader = Self {
            files,
            finds_auxiliaries: platform.libc == Libc::Glibc,
            platform,
            system_folders: Vec::new(),
        };
        loader.system_folders = system_folders
            .into_iter()
            .map(|entry| loader.folder(entry))
            .collect();
        loader
    }

    /// Loads as on a device that has none of the libraries that `DT_AUXILIARY` names.
    pub fn without_auxiliaries(mut self) -> Self {
        self.finds_auxiliaries = false;
        self
    }

    fn folder(&self, (place, reason): (Place, Reason)) -> Arc<Folder> {
        let mut existing = Vec::new();
        if self.files.is_folder(&place) {
            let below = self.platform.hwcaps.iter().map(|name| place.join(name));
            existing.extend(below.filter(|folder| self.files.is_folder(folder)));
            existing.push(place.clone());
        }
        Arc::new(Folder {
            place,
            existing,
            reason,
        })
    }

    /// The loader's platform.
    pub fn platform(&self) -> &Platform {
        &self.platform
    }

    /// The device's C library, if its file can be seen.
    pub fn c_library(&self) -> Option<(Place, Arc<Facts>)> {
        let musl = format!("{}.so.1", self.platform.musl_loader());
        let lib = Place::new(Root::Device, "/lib");
        let folders = || {
            [&lib]
                .into_iter()
                .chain(self.system_folders.iter().map(|folder| &folder.place))
        };
        let open = |place: Place| match self.files.open(&place) {
            Entry::Elf(facts) if self.incompatibility(&facts).is_none() => Some((place, facts)),
            _ => None,
        };
        match self.platform.libc {
            Libc::Musl => folders()
                .find_map(|folder| open(folder.join(&musl)))
                .or_else(|| {
                    let mut unlinked = folders().filter_map(|folder| open(folder.join("libc.so")));
                    unlinked.find(|(_, facts)| facts.libc() != Some(Libc::Bionic))
                }),
            _ => folders()
                .skip(1)
                .find_map(|folder| open(folder.join(self.platform.libc_name()))),
        }
    }

    /// Loads a file into a process. `declared` adds to the file's own `.note.dlopen`.
    pub fn load(
        &self,
        place: &Place,
        facts: &Arc<Facts>,
        host: &Host,
        declared: &[Dlopen],
    ) -> Closure {
        let first = Object {
            name: place.name().to_owned(),
            file: Some((place.clone(), facts.clone())),
            reason: Reason::Path,
            parent: None,
            resident: false,
            optional: false,
            late: false,
            links: Vec::new(),
        };
        let mut process = Process {
            loader: self,
            library_path: &host.library_path,
            closure: Closure {
                objects: vec![first],
            },
            by_name: HashMap::new(),
            probes: 0,
        };
        process.register(0, None);
        let folders = process.folders(0);
        let mut loaded = 1;
        if facts.kind != Kind::Program {
            process.start_host(host, &folders);
            loaded = process.load_needed(loaded);
        } else if let Some(path) = &facts.interpreter {
            process.request(0, std::slice::from_ref(path), Request::Interpreter, &[]);
        }
        process.request_needed(0);
        loaded = process.load_needed(loaded);
        let mut opener = 0;
        while let Some(object) = process.closure.objects.get(opener) {
            if let Some(facts) = object.facts().filter(|_| !object.resident).cloned() {
                for entry in declared.iter().filter(|_| opener == 0).chain(&facts.dlopen) {
                    let folders = process.folders(opener);
                    process.request(
                        opener,
                        &entry.sonames,
                        Request::Dlopen(entry.priority),
                        &folders,
                    );
                    loaded = process.load_needed(loaded);
                }
            }
            opener += 1;
        }
        process.closure
    }

    /// Why a file does not suit this process.
    fn incompatibility(&self, facts: &Facts) -> Option<String> {
        if facts.machine != self.platform.machine {
            return Some(format!("it is for {}", facts.machine));
        }
        match (facts.float_abi, self.platform.float_abi) {
            (Some(own), Some(wanted)) if own != wanted => Some(format!("it is {own}")),
            _ => None,
        }
    }
}

impl Process<'_> {
    /// Adds what is in the process before `dlopen` is called.
    fn start_host(&mut self, host: &Host, folders: &[Arc<Folder>]) {
        self.c_library();
        for (name, place) in &host.loaded {
            let file = match place
                .as_ref()
                .map(|place| (place, self.loader.files.open(place)))
            {
                Some((place, Entry::Elf(facts))) => Some((place.clone(), facts)),
                _ => self.search(0, name, folders).ok().and_then(|found| found.0),
            };
            if !self.by_name.contains_key(name) {
                self.add(0, name, (file, Reason::Provided), Request::Needed);
            }
        }
        for object in &mut self.closure.objects[1..] {
            object.resident = true;
        }
    }

    /// Adds the device's C library, which no run path can replace once a process has it.
    fn c_library(&mut self) -> Option<usize> {
        let name = self.loader.platform.libc_name();
        if let Some(&object) = self.by_name.get(name) {
            return Some(object);
        }
        let found = match self.loader.c_library() {
            Some(file) => (Some(file), Reason::CLibrary),
            None => self
                .loader
                .files
                .has_unseen(name)
                .then_some((None, Reason::Unseen))?,
        };
        Some(self.add(0, name, found, Request::Needed))
    }

    /// Answers the `DT_NEEDED` of every object from `next` on, and returns how many there are then.
    fn load_needed(&mut self, mut next: usize) -> usize {
        while next < self.closure.objects.len() {
            self.request_needed(next);
            next += 1;
        }
        next
    }

    fn request_needed(&mut self, from: usize) {
        if let Some(facts) = self.closure.objects[from].facts().cloned() {
            let folders = self.folders(from);
            let finds = self.loader.finds_auxiliaries;
            for name in facts.symbols.auxiliaries().iter().filter(|_| finds) {
                self.request(from, std::slice::from_ref(name), Request::Needed, &folders);
                // The loader goes on without one that it cannot open.
                let links = &mut self.closure.objects[from].links;
                links.pop_if(|link| link.outcome.is_err());
            }
            for name in &facts.needed {
                self.request(from, std::slice::from_ref(name), Request::Needed, &folders);
            }
        }
    }

    /// Records a request that the first of `names` to be found answers.
    fn request(
        &mut self,
        from: usize,
        names: &[String],
        request: Request,
        folders: &[Arc<Folder>],
    ) {
        let mut chosen = None;
        for name in names {
            let outcome = self.resolve(from, name, request, folders);
            let found = outcome.is_ok();
            if found || chosen.is_none() {
                chosen = Some(Link {
                    from,
                    name: name.clone(),
                    request,
                    outcome,
                });
            }
            if found {
                break;
            }
        }
        self.closure.objects[from].links.extend(chosen);
    }

    fn resolve(
        &mut self,
        from: usize,
        name: &str,
        request: Request,
        folders: &[Arc<Folder>],
    ) -> Result<usize, Failure> {
        if let Some(&object) = self.by_name.get(name) {
            return Ok(object);
        }
        if self.loader.platform.libc == Libc::Musl
            && is_part_of_musl(name)
            && let Some(object) = self.c_library()
        {
            return Ok(object);
        }
        let found = self.search(from, name, folders)?;
        Ok(self.add(from, name, found, request))
    }

    /// Adds what a search found, unless that file is loaded under another name.
    fn add(&mut self, from: usize, name: &str, (file, reason): Found, request: Request) -> usize {
        let objects = &mut self.closure.objects;
        let same_file = |object: &Object| {
            object
                .facts()
                .zip(file.as_ref())
                .is_some_and(|(a, b)| Arc::ptr_eq(a, &b.1))
        };
        let index = objects.iter().position(same_file).unwrap_or(objects.len());
        if index == objects.len() {
            let parent = &objects[from];
            objects.push(Object {
                name: name.to_owned(),
                file,
                reason,
                parent: Some(from),
                resident: parent.resident,
                optional: parent.optional || request.is_optional(),
                late: parent.late || matches!(request, Request::Dlopen(_)),
                links: Vec::new(),
            });
        }
        self.register(index, Some(name));
        index
    }

    /// Lets later requests find an object by name. musl does not look at sonames.
    fn register(&mut self, index: usize, name: Option<&str>) {
        let soname = self.closure.objects[index]
            .facts()
            .and_then(|facts| facts.soname.as_deref());
        for name in name
            .into_iter()
            .chain(soname.filter(|_| self.loader.platform.libc != Libc::Musl))
        {
            self.by_name.entry(name.to_owned()).or_insert(index);
        }
    }

    fn search(
        &mut self,
        from: usize,
        name: &str,
        folders: &[Arc<Folder>],
    ) -> Result<Found, Failure> {
        let files = self.loader.files;
        let mut failure = Failure::default();
        let candidates: Vec<(Place, &Reason)> = if name.contains('/') {
            let origin = self.closure.objects[from]
                .file
                .as_ref()
                .map(|(place, _)| place.parent());
            let places = origin.map(|origin| expand(name, &origin, &self.loader.platform));
            places
                .into_iter()
                .flatten()
                .map(|place| (place, &Reason::Path))
                .collect()
        } else {
            failure.searched.extend(
                folders
                    .iter()
                    .take(MOST_RECORDED)
                    .map(|folder| folder.place.clone()),
            );
            let each = folders.iter().flat_map(|folder| {
                folder
                    .existing
                    .iter()
                    .map(|place| (place.join(name), &folder.reason))
            });
            each.take(MOST_PROBES.saturating_sub(self.probes)).collect()
        };
        self.probes += candidates.len();
        for (place, reason) in candidates {
            let (incompatibility, passes_over) = match files.open(&place) {
                Entry::Absent => continue,
                Entry::Unusable(why) => (why, false),
                Entry::Elf(facts) => match self.loader.incompatibility(&facts) {
                    Some(why) => (why, self.loader.platform.libc == Libc::Glibc),
                    None if facts.kind == Kind::Library || *reason == Reason::Path => {
                        return Ok((Some((place, facts)), reason.clone()));
                    }
                    None => ("it is not a shared library".to_owned(), false),
                },
            };
            if failure.refused.len() < MOST_RECORDED {
                failure.refused.push((place, incompatibility));
            }
            // ldconfig leaves what it cannot use out of the cache, so the loader never meets it.
            let cached =
                self.loader.platform.libc == Libc::Glibc && matches!(reason, Reason::Configured(_));
            if !passes_over && !cached {
                return Err(failure);
            }
        }
        if files.has_unseen(name) {
            return Ok((None, Reason::Unseen));
        }
        let states_layout = self
            .closure
            .files_above(from)
            .any(|(_, _, facts)| !facts.run_path().is_empty());
        if !states_layout
            && let Some(place) = files.stray(name)
            && let Entry::Elf(facts) = files.open(&place)
            && self.loader.incompatibility(&facts).is_none()
        {
            return Ok((Some((place, facts)), Reason::Stray));
        }
        Err(failure)
    }

    /// Where one object's libraries are looked for, in order.
    fn folders(&mut self, from: usize) -> Vec<Arc<Folder>> {
        let loader = self.loader;
        let room = MOST_PROBES.saturating_sub(self.probes);
        let own = order::own_folders(
            &self.closure,
            from,
            &loader.platform,
            self.library_path,
            room,
        );
        self.probes += own.len();
        let facts = self.closure.objects[from].facts();
        let no_defaults = loader.platform.libc == Libc::Glibc
            && facts.is_some_and(|facts| facts.no_default_folders);
        let system = loader
            .system_folders
            .iter()
            .filter(|folder| !no_defaults || folder.reason != Reason::Default);
        own.into_iter()
            .map(|entry| loader.folder(entry))
            .chain(system.cloned())
            .collect()
    }
}

/// The names that musl's loader answers with itself.
fn is_part_of_musl(name: &str) -> bool {
    let stem = name
        .strip_prefix("lib")
        .and_then(|rest| rest.split_once('.'));
    name.starts_with("ld-musl-")
        || stem.is_some_and(|(stem, _)| {
            matches!(stem, "c" | "pthread" | "rt" | "m" | "dl" | "util" | "xnet")
        })
}
