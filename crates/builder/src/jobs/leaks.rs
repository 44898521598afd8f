//! Things that must not be in a compile or link line, and flags that override the variant.

use std::path::{Component, Path, PathBuf};

use plugsmith_cpu::{Cpu, strip_tune_flags};
use plugsmith_os::shell;
use plugsmith_toolchains::Libc;

use super::{Done, Job};
use crate::words::{is_library, normalise, values};

const HOST_HEADERS: &[&str] = &["/usr/include", "/usr/local/include"];
const HOST_LIBRARIES: &[&str] = &[
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/local/lib64",
];

impl Job<'_> {
    /// Whether `path`, which lies in one of `folders`, is the build host's and not the target's.
    fn is_the_hosts(&self, path: &Path, folders: &[&str]) -> bool {
        let path = normalise(path);
        let toolchain = &self.platform.toolchain;
        let arch = toolchain.target().arch().name();
        let libc = match toolchain.target().libc() {
            Libc::Glibc => "-linux-gnu",
            Libc::Musl => "-linux-musl",
            Libc::Bionic => "-linux-android",
        };
        // Debian keeps another architecture's files in folders such as /usr/lib/aarch64-linux-gnu.
        let is_multiarch = |part: Component<'_>| {
            let part = part.as_os_str().to_string_lossy();
            part.starts_with(arch) && part.contains(libc) && toolchain.device_sysroot().is_none()
        };
        let is_ours = |folder: &Path| {
            let folder = normalise(folder);
            path.starts_with(&folder)
                && !folders
                    .iter()
                    .any(|hosts| Path::new(hosts).starts_with(&folder))
        };
        !toolchain.is_native()
            && folders.iter().any(|folder| path.starts_with(folder))
            && !path.components().any(is_multiarch)
            && !is_ours(self.root())
            && !is_ours(self.session.folder)
            && !is_ours(self.platform.sysroot())
            && !toolchain
                .library_dirs()
                .iter()
                .any(|folder| is_ours(folder))
    }

    fn leaked(&self, what: &str, path: &Path, command: Option<String>) -> super::Stop {
        let message = format!(
            "{} is {what} of the build host, and this is a cross build\n  \
             help: name the target's package in `packages`, or use a path below `{{sysroot}}`",
            normalise(path).display()
        );
        self.fail(message, command, String::new())
    }

    /// Checks a compile or link line that is to run in `folder`.
    pub(super) fn check_line(&self, words: &[String], folder: &Path) -> Done<()> {
        if let Some(word) = words.iter().find(|word| word.contains("-NOTFOUND")) {
            let message = format!(
                "`{word}` is in a compile or link line: a dependency was not found\n  \
                 help: name its package in `packages`, or give its path in `options`"
            );
            return Err(self.fail(message, Some(shell::join(words)), String::new()));
        }
        let includes =
            ["-I", "-isystem", "-idirafter", "-iquote"].map(|option| values(words, option));
        let libraries = words
            .iter()
            .map(String::as_str)
            .filter(|word| is_library(word));
        let paths = (includes
            .into_iter()
            .flatten()
            .map(|path| (path, "a header folder", HOST_HEADERS)))
        .chain(values(words, "-L").map(|path| (path, "a library folder", HOST_LIBRARIES)))
        .chain(libraries.map(|path| (path, "a library", HOST_LIBRARIES)));
        for (path, what, folders) in paths {
            if self.is_the_hosts(&folder.join(path), folders) {
                return Err(self.leaked(what, &folder.join(path), Some(shell::join(words))));
            }
        }
        Ok(())
    }

    /// Checks the headers that were really read: a cross compiler may look in `/usr/include` unasked.
    pub(super) fn check_headers<'a>(
        &self,
        mut read: impl Iterator<Item = &'a PathBuf>,
    ) -> Done<()> {
        match read.find(|path| self.is_the_hosts(path, HOST_HEADERS)) {
            Some(path) => Err(self.leaked("a header", path, None)),
            None => Ok(()),
        }
    }

    /// The warning, if `words`, which follow the variant's flags, choose another CPU.
    pub(super) fn overriding(&self, words: &[String]) -> Option<String> {
        let chooses_cpu =
            |word: &&String| strip_tune_flags([word]).is_empty() && !word.starts_with("-mtune=");
        let chosen: Vec<_> = words.iter().filter(chooses_cpu).collect();
        let theirs: Vec<_> = chosen
            .iter()
            .filter(|word| !self.variant.flags.contains(word))
            .collect();
        if theirs.is_empty() {
            return None;
        }
        let cpu = &self.variant.cpu;
        let all = shell::join(cpu.compiler_flags().iter().chain(chosen.iter().copied()));
        let has_core = theirs.iter().any(|word| word.starts_with("-mcpu="));
        let is_same = Cpu::from_cflags(cpu.arch(), &all)
            .is_ok_and(|actual| actual.features() == cpu.features());
        (has_core || !is_same).then(|| {
            format!(
                "`{}` overrides the variant in {}; the scan decides whether that code is guarded",
                shell::join(theirs),
                self.label
            )
        })
    }
}
