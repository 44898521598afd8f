//! The flags that every recipe compiles and links with.

use std::path::{Path, PathBuf};

use plugsmith_toolchains::Family;

use super::{Done, Job, prefix};
use crate::plan::Cell;
use crate::words::{is_library, values, word};

/// A plugin finds its variant's libraries beside it, and the bundle's two folders up.
const RUN_PATH: &str = "-Wl,-rpath,$ORIGIN:$ORIGIN/../../lib";

/// How a recipe names paths.
#[derive(Clone, Copy, PartialEq)]
pub enum Paths {
    /// From the manifest's folder, in which the compiler runs.
    Relative,
    Absolute,
}

/// A cell's settings as flags.
#[derive(Debug)]
pub struct Flags {
    /// Ours: the variant, line tables, and paths that are the same on every machine.
    pub base: Vec<String>,
    pub include: Vec<String>,
    pub defines: Vec<(String, String)>,
    /// The manifest's, for every language.
    pub common: Vec<String>,
    pub c: Vec<String>,
    pub cxx: Vec<String>,
    /// For a program, before its objects.
    pub program: Vec<String>,
    /// For a shared library, before its objects.
    pub link: Vec<String>,
    /// After its objects.
    pub libraries: Vec<String>,
}

impl Flags {
    /// All that follows the compiler when it compiles.
    pub fn compile(&self, is_cxx: bool) -> Vec<String> {
        let include = self.include.iter().map(|folder| format!("-I{folder}"));
        let own = if is_cxx { &self.cxx } else { &self.c };
        let manifests = include
            .chain(self.define_options())
            .chain(self.common.iter().chain(own).cloned());
        self.base.iter().cloned().chain(manifests).collect()
    }

    pub fn define_options(&self) -> impl Iterator<Item = String> {
        let defines = self.defines.iter();
        defines.map(|(name, value)| format!("-D{name}={value}"))
    }

    /// The manifest's flags that may choose a CPU.
    pub fn users(&self) -> Vec<String> {
        [self.common.as_slice(), &self.c, &self.cxx].concat()
    }
}

impl Job<'_> {
    /// What a link takes after its objects for the `search`, `link` and `pkg-config` of this job's
    /// cell, with `ldflags` among them. `spell` names a path for the job that links.
    fn libraries(
        &self,
        cell: &Cell,
        ldflags: Vec<String>,
        spell: &dyn Fn(&Path) -> String,
    ) -> Done<Vec<String>> {
        let mut libraries = Vec::new();
        for folder in &cell.settings.search {
            libraries.push(format!("-L{}", spell(&self.existing(folder)?)));
        }
        libraries.extend(ldflags);
        for library in &cell.settings.link {
            libraries.push(match self.text(library)? {
                flag if flag.starts_with('-') => flag,
                path if path.contains('/')
                    || self.root().join(&path).is_file() && is_library(&path) =>
                {
                    spell(&self.existing(library)?)
                }
                file if is_library(&file) => format!("-l:{file}"),
                name => format!("-l{name}"),
            });
        }
        libraries.extend(self.pkg_config(cell, "--libs")?);
        Ok(libraries)
    }

    /// Adds the manifest's libraries that the job needs: their headers, and what the static ones
    /// leave to its link. Returns the flags that find them, which go before the toolchain's.
    fn add_libraries(
        &self,
        include: &mut Vec<String>,
        libraries: &mut Vec<String>,
        spell: &dyn Fn(&Path) -> String,
    ) -> Done<Vec<String>> {
        let (mut folders, mut needs_cxx) = (Vec::new(), false);
        for library in self.links.iter().rev() {
            let job = self.session.job(library);
            include.extend(job.header_folders().iter().map(|folder| spell(folder)));
            for folder in &library.settings.include {
                include.push(spell(&job.existing(folder)?));
            }
            let lib = spell(&job.prefix().join("lib"));
            folders.push(format!("-L{lib}"));
            // GNU ld also looks for the libraries that a library needs, and not where -L says.
            if self.platform.toolchain.family() != Family::Zig {
                folders.extend(["-Xlinker".to_owned(), format!("-rpath-link={lib}")]);
            }
            if let Some(archive) = job.static_library(library) {
                libraries.extend(job.libraries(library, Vec::new(), spell)?);
                needs_cxx |= prefix::holds_cxx(&archive);
            }
        }
        if needs_cxx {
            let is_android = self.platform.settings.target.android_api().is_some();
            let runtime = if is_android { "-lc++" } else { "-lstdc++" };
            libraries.extend([runtime, "-lm"].map(String::from));
        }
        Ok(folders)
    }

    pub(super) fn flags(&self, cell: &Cell, paths: Paths) -> Done<Flags> {
        let settings = &cell.settings;
        let spell = |path: &Path| {
            if paths == Paths::Relative {
                self.relative(path)
            } else {
                word(path)
            }
        };
        let mut include = Vec::new();
        for folder in &settings.include {
            include.push(spell(&self.existing(folder)?));
        }
        let steps = cell
            .listed_steps
            .iter()
            .map(|step| self.session.step_folder(&step.value));
        include.extend(steps.map(|folder| spell(&folder.join("out"))));

        let mut libraries = self.libraries(cell, self.words(&settings.ldflags)?, &spell)?;
        let mut program = self.add_libraries(&mut include, &mut libraries, &spell)?;
        program.extend_from_slice(self.platform.toolchain.ldflags());
        let mut common = self.pkg_config(cell, "--cflags")?;
        common.extend(self.words(&settings.cflags)?);

        let mut link = program.clone();
        link.extend([RUN_PATH, "-Wl,--enable-new-dtags", "-Wl,--build-id"].map(String::from));
        link.extend(
            self.platform
                .settings
                .page_size
                .map(|size| format!("-Wl,-z,max-page-size={size}")),
        );
        let flags = Flags {
            base: [
                self.variant.flags.clone(),
                vec!["-fPIC".into()],
                self.debug_flags(cell),
            ]
            .concat(),
            include,
            defines: self.table(&settings.defines)?,
            common,
            c: self.words(&settings.conlyflags)?,
            cxx: self.words(&settings.cxxflags)?,
            program,
            link,
            libraries,
        };
        let include: Vec<_> = flags
            .include
            .iter()
            .map(|folder| format!("-I{folder}"))
            .collect();
        self.check_line(
            &[include, flags.users(), flags.libraries.clone()].concat(),
            self.root(),
        )?;
        if let Some(warning) = self.overriding(&flags.users()) {
            self.session.warn(warning);
        }
        Ok(flags)
    }

    /// Folders that differ between machines, and the names under which they are recorded.
    /// Compilers take the last that applies.
    pub(super) fn prefixes(&self) -> Vec<(String, &str)> {
        // Without the plugin's name, two trees that build one library give the same bytes.
        let (out, root) = (self.out(), self.session.manifest.root.as_path());
        let ours = [
            (out.as_path(), "out"),
            (root, "."),
            (self.session.folder, crate::folder::NAME),
        ];
        let theirs = self
            .platform
            .prefixes
            .iter()
            .map(|(folder, name)| (folder.as_path(), *name));
        let mut prefixes: Vec<_> = theirs
            .chain(ours)
            .map(|(folder, name)| (word(folder), name))
            .collect();
        // Sources beside the project, as in `../core`, are recorded whole by CMake.
        prefixes.extend(
            root.parent()
                .filter(|parent| self.is_private(parent))
                .map(|parent| (word(parent), "..")),
        );
        prefixes.retain(|(folder, _)| folder != "/");
        prefixes.sort_by_key(|(folder, _)| folder.len());
        prefixes
    }

    /// Whether a folder is no prefix of the system's headers, whose names must stay as they are.
    fn is_private(&self, folder: &Path) -> bool {
        !["/usr/include", "/usr/lib"]
            .iter()
            .any(|system| word(Path::new(system)).starts_with(&word(folder)))
    }

    /// A distribution has its own, and its packager looks for sources where those say.
    fn debug_flags(&self, cell: &Cell) -> Vec<String> {
        match self.session.system_package {
            true => Vec::new(),
            false => [vec!["-g1".into()], self.prefix_maps(cell)].concat(),
        }
    }

    fn prefix_maps(&self, cell: &Cell) -> Vec<String> {
        let is_sccache = self.session.sccache().is_some();
        let map = |(folder, name): (String, &str)| {
            if !is_sccache {
                return vec![format!("-ffile-prefix-map={folder}={name}")];
            }
            // sccache hashes every flag but the preprocessor's, so a plain map would make each
            // checkout miss. The compiler proper gets the flag either way.
            let flags =
                ["macro", "debug"].map(|kind| format!("-f{kind}-prefix-map={folder}={name}"));
            flags
                .into_iter()
                .flat_map(|flag| ["-Xpreprocessor".to_owned(), flag])
                .collect()
        };
        let by_meson = cell.meson.iter().map(|_| (root_from_meson(self), "."));
        self.prefixes()
            .into_iter()
            .chain(by_meson)
            .flat_map(map)
            .collect()
    }

    fn pkg_config(&self, cell: &Cell, option: &str) -> Done<Vec<String>> {
        if cell.settings.pkg_config.is_empty() {
            return Ok(Vec::new());
        }
        let mut command = self.program("pkg-config");
        command
            .arg(option)
            .args(self.words(&cell.settings.pkg_config)?);
        command.envs(self.table(&cell.settings.env)?);
        let flags = self.ask(command, "pkg-config")?;
        let unbalanced = "pkg-config printed flags with an unbalanced quote".to_owned();
        shlex::split(&flags).ok_or_else(|| self.fail(unbalanced, None, flags))
    }

    /// Every file that a link line, run in `folder`, may read: also those that are absent now,
    /// and would be preferred if they appeared.
    pub(super) fn linked_files(&self, words: &[String], folder: &Path) -> Vec<PathBuf> {
        let given = values(words, "-L").map(|path| folder.join(path));
        let folders: Vec<_> = given
            .chain(self.platform.toolchain.library_dirs().iter().cloned())
            .collect();
        let mut files = Vec::new();
        for name in values(words, "-l").chain(["c", "m", "stdc++", ":libc.so.6", ":crti.o"]) {
            let names = match name.strip_prefix(':') {
                Some(file) => vec![file.to_owned()],
                None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
            };
            let candidates = folders
                .iter()
                .flat_map(|folder| names.iter().map(|name| folder.join(name)));
            let candidates: Vec<_> = candidates.collect();
            let found = candidates.iter().position(|path| path.is_file());
            // `-Bstatic` would pass over the shared library for the archive beside it.
            files.extend(
                candidates
                    .into_iter()
                    .take(found.map_or(usize::MAX, |at| at + 2)),
            );
        }
        files.extend(named_files(words, folder));
        files
    }
}

/// The existing files that the words name, alone or within options such as `-Wl,--version-script=`.
pub fn named_files(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let parts = words.iter().flat_map(|word| {
        [word.as_str()]
            .into_iter()
            .chain(word.split([',', '=', '@']))
    });
    let mut files: Vec<_> = parts
        .map(|part| folder.join(part))
        .filter(|path| path.is_file())
        .collect();
    files.dedup();
    files
}

/// The manifest's folder as Meson names it to a compiler: from its own.
fn root_from_meson(job: &Job<'_>) -> String {
    let (build, root) = (job.out().join("build"), &job.session.manifest.root);
    let shared = build.iter().zip(root).take_while(|(a, b)| a == b).count();
    let up = build.iter().skip(shared).map(|_| "..".as_ref());
    word(&up.chain(root.iter().skip(shared)).collect::<PathBuf>())
}
