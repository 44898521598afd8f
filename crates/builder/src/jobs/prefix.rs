//! A library as those that link it see it: a folder with `include/` and `lib/`, however it was built.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plugsmith_elf::Facts;
use plugsmith_input::Bytes;
use plugsmith_os::At;

use super::{Done, Job, Product};
use crate::manifest::{Library, Recipe};
use crate::plan::{Cell, INSTALLED_AS};
use crate::words::{self, word};
use crate::{Error, folder, pattern};

/// The folder in `{out}` that CMake and Meson install into.
pub const DESTINATION: &str = "installed";

/// The folder of a prefix that has the library's `libraries`.
const BESIDE: &str = "beside";

/// The name by which programs ask for a shared library.
fn soname(library: &Path) -> Option<String> {
    let soname = Facts::parse(&Bytes::map(library).ok()?).ok()?.soname;
    soname.filter(|name| !name.contains('/') && name.contains(".so"))
}

impl Job<'_> {
    pub fn prefix(&self) -> PathBuf {
        self.folder.join("prefix")
    }

    /// Makes the prefix hold what the library's build has made, and nothing else. A file that is
    /// as it was keeps its time, so that other build systems have nothing to do.
    pub(super) fn fill_prefix(&self, cell: &Cell, library: &Library, made: &Product) -> Done<()> {
        let prefix = self.prefix();
        let files = self.installed_files(cell, library, made)?;
        for old in pattern::files_below(&prefix) {
            if !files.contains_key(old.strip_prefix(&prefix).unwrap_or(&old)) {
                folder::remove(&old)?;
            }
        }
        for (to, from) in &files {
            let (to, mut bytes) = (prefix.join(to), std::fs::read(from).at("read", from)?);
            if to.extension().is_some_and(|it| it == "pc") {
                let real = format!("={}", word(&prefix).replace(' ', "\\ "));
                let text = String::from_utf8_lossy(&bytes);
                bytes = text.replace(&format!("={INSTALLED_AS}"), &real).into();
            }
            if to.is_dir() {
                folder::remove(&to)?;
            }
            folder::update(&to, bytes)?;
        }
        Ok(folder::create(&prefix.join("include"))?)
    }

    /// Each path in the prefix, with the file that belongs there.
    fn installed_files(
        &self,
        cell: &Cell,
        library: &Library,
        made: &Product,
    ) -> Result<BTreeMap<PathBuf, PathBuf>, Error> {
        let mut files = BTreeMap::new();
        let mut add = |to: &Path, from: &Path| {
            for file in pattern::files_below(from) {
                let below = file.strip_prefix(from).unwrap_or(&file);
                files.insert(to.iter().chain(below).collect::<PathBuf>(), file);
            }
        };
        let (out, include, lib) = (self.out(), Path::new("include"), Path::new("lib"));
        add(
            Path::new(""),
            &out.join(format!("{DESTINATION}{INSTALLED_AS}")),
        );
        if matches!(cell.recipe, Recipe::Command { .. }) {
            add(include, &out.join(include));
            add(lib, &out.join(lib));
        }
        for entry in &library.headers {
            for found in self.placed(entry)? {
                add(&include.join(found.to), &found.from);
            }
        }
        let beside = made
            .search
            .iter()
            .flat_map(|it| std::fs::read_dir(it).into_iter().flatten());
        let beside = beside.flatten().map(|entry| entry.path());
        let shared = beside.filter(|path| words::is_library(&word(path)) && path.is_file());
        for path in shared {
            add(&lib.join(path.file_name().unwrap_or_default()), &path);
        }
        for path in &made.libraries {
            add(
                &Path::new(BESIDE).join(path.file_name().unwrap_or_default()),
                path,
            );
        }
        // `-lNAME` must find this one, whatever else was installed.
        let [shared, archive] = ["so", "a"].map(|it| lib.join(format!("lib{}.{it}", cell.name)));
        files.remove(&shared);
        let is_archive = Bytes::map(&made.path).is_ok_and(|bytes| bytes.starts_with(b"!<"));
        if library.is_static && !is_archive {
            return Err(Error::Input(format!(
                "{} is to be static, but its build made the shared library {}",
                self.label,
                made.path.display()
            )));
        }
        let soname = soname(&made.path).map(|name| lib.join(name));
        for name in soname
            .into_iter()
            .chain([if is_archive { archive } else { shared }])
        {
            files.insert(name, made.path.clone());
        }
        Ok(files)
    }

    /// Adds to a plugin's libraries those that it or they name, and the sonames of all that are versioned.
    pub(super) fn add_beside(&self, cell: &Cell, product: &mut Product) -> Result<(), Error> {
        let users = cell.links.iter().map(AsRef::as_ref).chain([cell]);
        let named: Vec<_> = users.flat_map(|user| &user.beside).collect();
        for library in &cell.links {
            let prefix = self.session.job(library).prefix();
            if named.iter().any(|name| name.value == library.name) {
                product
                    .libraries
                    .push(prefix.join("lib").join(library.file_name()));
            }
            product
                .libraries
                .extend(pattern::files_below(&prefix.join(BESIDE)));
        }
        // An app takes no library whose name does not end in `.so`.
        if self.platform.settings.target.android_api().is_some() {
            return Ok(());
        }
        let mut links = Vec::new();
        for path in product.libraries.iter().chain([&product.path]) {
            let Some(name) =
                soname(path).filter(|name| name.contains(".so.") && !path.ends_with(name))
            else {
                continue;
            };
            let link = self.folder.join("sonames").join(name);
            if std::fs::read_link(&link).ok().as_ref() != Some(path) {
                folder::remove(&link)?;
                folder::create(&link.with_file_name(""))?;
                std::os::unix::fs::symlink(path, &link).at("write", &link)?;
            }
            links.push(link);
        }
        product.libraries.extend(links);
        Ok(())
    }

    /// `include/`, and the folders in it that its pkg-config modules name. In a cross build,
    /// pkg-config itself would place those in the sysroot.
    pub(super) fn header_folders(&self) -> Vec<PathBuf> {
        let include = self.prefix().join("include");
        let mut folders = vec![include.clone()];
        for module in pattern::files_below(&self.prefix().join("lib/pkgconfig")) {
            let text = std::fs::read_to_string(module).unwrap_or_default();
            let below = text.split_whitespace().filter_map(|word| {
                let starts = ["-I${includedir}/", "-I${prefix}/include/"];
                starts.iter().find_map(|start| word.strip_prefix(start))
            });
            folders.extend(below.map(|name| include.join(name)));
        }
        folders
    }

    /// The file of a library that came out static, asked to or not.
    pub(super) fn static_library(&self, cell: &Cell) -> Option<PathBuf> {
        let file = |extension| {
            self.prefix()
                .join(format!("lib/lib{}.{extension}", cell.name))
        };
        (!file("so").exists()).then(|| file("a"))
    }
}

/// Whether a static library needs the run-time library of C++, which a link of C would leave out.
pub(super) fn holds_cxx(archive: &Path) -> bool {
    let names: [&[u8]; 3] = [b"\0_Z", b"\0__gxx_personality", b"\0__cxa_guard"];
    let holds = |bytes: Bytes| {
        names
            .iter()
            .any(|it| memchr::memmem::find(&bytes, it).is_some())
    };
    Bytes::map(archive).is_ok_and(holds)
}
