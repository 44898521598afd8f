//! Where each input lies, as the simulated loader sees it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use plugsmith_elf::loader::{Place, Root};
use plugsmith_elf::{Facts, Kind, Libc};
use plugsmith_input::{Entry, Format};

use crate::binary::File;
use crate::claim::{self, System};
use crate::disk::Memo;
use crate::neighbours::Neighbours;
use crate::python::{self, Distribution};
use crate::root;
use crate::session::Session;
use crate::target::{Packaging, Target};
use crate::view::{Layer, RootFs, Tree, View, files};
use crate::{Service, policy};

/// An input, and where the loader sees it.
pub(crate) struct Input<'a> {
    pub file: &'a File,
    pub place: Place,
    pub home: Arc<Home<'a>>,
    /// It is for another machine than its neighbours, and its path suggests that this is meant.
    pub is_set_apart: bool,
}

/// How a container lies in the loader's trees.
pub(crate) struct Home<'a> {
    pub tree: &'a Tree,
    /// It is laid out as it will be on the device, from `/`.
    pub installed: bool,
    /// The system that it is, if it takes the place of the device's.
    pub root: Option<RootFs>,
    /// It is a root file system: that, or the sysroot.
    pub is_root: bool,
    /// It is one, or an archive in one.
    pub lies_in_root: bool,
    /// It lies in another container.
    pub is_nested: bool,
    /// Python's packages are installed at its top.
    pub is_environment: bool,
    /// What it says of itself, if it is a wheel.
    pub distribution: Option<Distribution>,
    /// The GPUs of the device for which one of its files has code.
    pub served: HashSet<String>,
    /// It has an Android ABI folder that the device would take.
    pub has_abi_folder: bool,
    /// Its `subdir`, if it is a conda package.
    conda: Option<&'a str>,
    /// Its folders that end up at its top.
    tops: Vec<String>,
}

/// The imports of a library that its own libraries do not define, by position. The key holds the
/// addresses of all their facts. In a root file system, a library is in thousands of loads.
type Leftovers = Memo<(Libc, Vec<usize>), Arc<[usize]>>;

/// The inputs, and what the loads share.
pub(crate) struct Inputs<'a> {
    pub session: &'a Session<'a>,
    pub all: Vec<Input<'a>>,
    pub leftovers: Leftovers,
    pub neighbours: Neighbours<'a>,
    homes: Vec<Arc<Home<'a>>>,
    by_facts: HashMap<usize, usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl Input<'_> {
    pub fn shares_home(&self, other: &Input) -> bool {
        std::ptr::eq(self.home.tree, other.home.tree)
    }

    /// Whether it is one file of a folder, archive or image that makes no promise for it.
    pub fn is_among_others(&self) -> bool {
        self.home.tree.format != Format::File && self.file.target.packaging == Packaging::Loose
    }

    /// Whether `other` lies in a Python package that is imported before this file's, as far as can be told.
    pub fn imports(&self, other: &Input) -> bool {
        if let Some((own, theirs)) = self
            .home
            .distribution
            .as_ref()
            .zip(other.home.distribution.as_ref())
        {
            return own.requires.contains(&theirs.name);
        }
        let [own, theirs] = [self.file, other.file]
            .map(|file| python::package(&file.key, self.home.is_environment));
        self.shares_home(other) && own.zip(theirs).is_some_and(|(own, theirs)| own != theirs)
    }
}

/// The files of some trees and of those nested in them, and the home of each tree.
pub(crate) type Laid<'a> = (Vec<Input<'a>>, Vec<Arc<Home<'a>>>);

pub(crate) fn inputs<'a>(session: &Session, trees: &'a [Tree]) -> Laid<'a> {
    let mut laid = Laid::default();
    trees
        .iter()
        .for_each(|tree| lay(session, tree, None, &mut laid));
    laid
}

fn lay<'a>(session: &Session, tree: &'a Tree, outer: Option<&Home>, laid: &mut Laid<'a>) {
    let home = Arc::new(Home::new(session, tree, outer));
    laid.0.extend(files(tree).map(|file| Input {
        file,
        place: home.place(session, file),
        home: home.clone(),
        is_set_apart: false,
    }));
    laid.1.push(home.clone());
    for entry in tree.entries.values() {
        if let Entry::Nested(inner) = entry {
            lay(session, inner, Some(&home), laid);
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(session: &'a Session, (all, homes): Laid<'a>) -> Self {
        let (mut by_facts, mut by_name) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, &Input { file, .. }) in all.iter().enumerate() {
            if let Some(facts) = file.loadable() {
                by_facts.insert(Arc::as_ptr(facts).addr(), index);
                let soname = facts
                    .soname
                    .as_deref()
                    .filter(|&soname| soname != file.name());
                for name in soname.into_iter().chain([file.name()]) {
                    by_name.entry(name).or_default().push(index);
                }
            }
        }
        let inputs = Self {
            session,
            neighbours: Neighbours::new(all.iter().map(|it| (it.home.tree, it.file))),
            all,
            leftovers: Leftovers::default(),
            homes,
            by_facts,
            by_name,
        };
        for input in &inputs.all {
            if let Some((location, facts)) = input.file.on_disk().zip(input.file.loadable()) {
                session.disk.remember(location, facts);
            }
        }
        inputs
    }

    /// The input that has these facts.
    pub fn find(&self, facts: &Arc<Facts>) -> Option<usize> {
        self.by_facts.get(&Arc::as_ptr(facts).addr()).copied()
    }

    /// An input of that name that could serve `root`, wherever it lies.
    pub fn named(&self, root: &Input, soname: &str) -> Option<&Input<'a>> {
        let candidates = self
            .by_name
            .get(soname)?
            .iter()
            .map(|&index| &self.all[index]);
        let suitable = candidates.filter(|other| other.file.arch() == root.file.arch());
        suitable.min_by_key(|other| {
            (
                !other.shares_home(root),
                other.place.parent() != root.place.parent(),
            )
        })
    }

    /// An input of that name in a subfolder of the folder of `root`.
    pub fn below(&self, root: &Input, name: &str) -> Option<&Input<'a>> {
        let named = self.by_name.get(name)?.iter().map(|&it| &self.all[it]);
        let mut beside = named.filter(|it| it.shares_home(root) && !it.file.folder().is_empty());
        beside.find(|it| {
            it.file.folder().rsplit_once('/').unwrap_or_default().0 == root.file.folder()
        })
    }

    /// Whether an input's wheel requires a package that is not among the inputs.
    pub fn lacks_requirement(&self, input: &Input) -> bool {
        let given = || {
            self.homes
                .iter()
                .filter_map(|home| home.distribution.as_ref())
        };
        let mut required = input.home.distribution.iter().flat_map(|it| &it.requires);
        required.any(|name| given().all(|other| other.name != *name))
    }

    /// Whether an input is the C or C++ library that the programs of its root file system use.
    pub fn is_systems_own(&self, input: &Input<'a>) -> bool {
        let Some(facts) = input.file.loadable().filter(|_| input.home.is_root) else {
            return false;
        };
        let (view, name) = (self.view(input, facts), input.file.name());
        let platform = view.platform(&input.file.target, facts);
        let name = facts.soname.as_deref().unwrap_or(name);
        policy::is_system_library(name, platform.libc)
            && view
                .by_default(platform, name)
                .is_some_and(|it| Arc::ptr_eq(&it, facts))
    }

    /// The file system as it is while an input loads.
    pub fn view<'b>(&'b self, input: &'b Input<'a>, facts: &Facts) -> View<'b> {
        let (home, target) = (&input.home, &input.file.target);
        let mut view = View::of_device(self.session);
        let own = claim::nearest(home.systems(), facts).and_then(|system| system.libc);
        view.target = Some((target, own.unwrap_or_else(|| target.libc(facts))));
        // Packages are installed side by side, and so are wheels, and conda's for one platform.
        let shared =
            matches!(home.tree.format, Format::Package | Format::Wheel) || home.conda.is_some();
        let goes_with = |other: &Home| match (home.conda, other.conda) {
            (Some(own), Some(theirs)) => own == theirs || own == "noarch" || theirs == "noarch",
            _ => other.tree.format == home.tree.format && home.conda == other.conda,
        };
        let others = if shared { self.homes.as_slice() } else { &[] };
        let others = others
            .iter()
            .filter(|other| goes_with(other) && !Arc::ptr_eq(other, home));
        let layers = std::iter::once(home).chain(others).flat_map(|home| {
            let tops = target
                .bundle
                .as_ref()
                .map_or(home.tops.as_slice(), |bundle| {
                    std::slice::from_ref(&bundle.root)
                });
            tops.iter().map(|top| Layer {
                tree: home.tree,
                top,
            })
        });
        match input.place.root {
            Root::Artifact => view.artifact = layers.collect(),
            Root::Device if home.installed => view.installed = layers.collect(),
            _ => {}
        }
        if let Some(root) = &home.root {
            (view.root, view.sysroot, view.complete) = (Some(root), None, true);
            view.installed = vec![Layer {
                tree: home.tree,
                top: "",
            }];
        }
        view
    }
}

impl<'a> Home<'a> {
    fn new(session: &Session, tree: &'a Tree, outer: Option<&Home>) -> Self {
        let sysroot = session.sysroot.as_ref();
        let is_sysroot = sysroot.is_some_and(|sysroot| {
            tree.location
                .file
                .canonicalize()
                .is_ok_and(|it| it == *sysroot)
        });
        let targets = || files(tree).map(|file| &file.target);
        let is_bundle = targets().any(|target| target.packaging == Packaging::Bundle);
        let root = RootFs::of(session, tree);
        let installed = tree.format == Format::Package
            || root.is_some()
            || !is_bundle && tree.is_folder("usr") && root::may_be_installed(session, tree);
        let taken = |target: &Target| target.packaging == Packaging::Android && !target.passed_over;
        let is_root = is_sysroot && tree.format == Format::Folder || root.is_some();
        let served = files(tree)
            .flat_map(|file| &file.gpu.gpus)
            .filter(|it| it.served != Service::None);
        Self {
            tree,
            is_root,
            lies_in_root: is_root || outer.is_some_and(|outer| outer.lies_in_root),
            is_nested: outer.is_some(),
            is_environment: python::is_environment(tree),
            distribution: Distribution::of_wheel(tree),
            served: served.map(|it| it.gpu.clone()).collect(),
            installed,
            root,
            has_abi_folder: targets().any(taken),
            conda: targets()
                .find_map(|it| it.conda.as_deref())
                .filter(|_| tree.format == Format::Tar),
            tops: wheel_tops(tree),
        }
    }

    /// The systems of which it is the root file system.
    pub fn systems(&self) -> &[System] {
        self.root.as_ref().map_or(&[], |root| &root.systems)
    }

    fn place(&self, session: &Session, file: &File) -> Place {
        let key = &file.key;
        if let Some(bundle) = &file.target.bundle {
            return Place::new(Root::Artifact, bundle.relative(key));
        }
        if self.installed {
            return Place::new(Root::Device, key);
        }
        // $ORIGIN is the folder that a library was opened in, even if it is a link there.
        let location = file
            .on_disk()
            .filter(|_| file.target.packaging != Packaging::Bundle);
        let real = location.and_then(|location| {
            let location = std::path::absolute(location).ok()?;
            match file.loadable().map(|facts| facts.kind) {
                Some(Kind::Program) => location.canonicalize().ok(),
                _ => Some(
                    location
                        .parent()?
                        .canonicalize()
                        .ok()?
                        .join(location.file_name()?),
                ),
            }
        });
        if let Some(real) = real {
            let inside = session
                .sysroot
                .as_ref()
                .and_then(|sysroot| real.strip_prefix(sysroot).ok());
            match inside {
                Some(path) if session.sysroot.as_deref() != Some(Path::new("/")) => {
                    return Place::new(Root::Device, &path.to_string_lossy());
                }
                _ if inside.is_some() || self.tree.format == Format::File => {
                    return Place::new(Root::Host, &real.to_string_lossy());
                }
                _ => {}
            }
        }
        let below = self
            .tops
            .iter()
            .rev()
            .find_map(|top| key.strip_prefix(top.as_str()));
        Place::new(Root::Artifact, below.unwrap_or(key))
    }
}

/// The folders of a container that end up at its top: a wheel's `platlib` and `purelib` do.
fn wheel_tops(tree: &Tree) -> Vec<String> {
    let mut tops = vec![String::new()];
    if tree.format == Format::Wheel {
        let mut folders = tree
            .entries
            .keys()
            .filter_map(|path| Some(path.split_once('/')?.0));
        let data = folders.find(|folder| folder.ends_with(".data"));
        tops.extend(
            data.into_iter()
                .flat_map(|data| ["platlib", "purelib"].map(|lib| format!("{data}/{lib}"))),
        );
    }
    tops
}

/// A file or folder that the user named.
pub(crate) fn host_place(folder: &Path) -> Option<Place> {
    Some(Place::new(
        Root::Host,
        folder.canonicalize().ok()?.to_str()?,
    ))
}
