//! The layer in `recipes/` and `plugsmith recipe`, under BitBake's own parser and task runner.
//! `core/` stands in for OE-core.

mod build_class;
mod layer;
mod qa_class;
mod recipe;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_testkit::{Ran, TempDir, repository, run, tool, write};

const PLUGSMITH: &str = env!("CARGO_BIN_EXE_plugsmith");
const RELEASES: [&str; 3] = ["kirkstone", "scarthgap", "wrynose"];
const TESTS: &str = "checkout/crates/plugsmith/tests/yocto";
const RECIPES: &str = "checkout/recipes/recipes-plugsmith/plugsmith";
const A76: &str = "TUNE_CCARGS = ' -mcpu=cortex-a76+crypto'\n";

/// A build folder for a Cortex-A53 machine, in a distribution that inherits the QA class.
struct Build {
    folder: TempDir,
}

impl Build {
    fn new() -> Self {
        // BitBake takes no path with a space, so the checkout is reached through a link.
        let build = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        symlink(repository(), build.path("checkout")).unwrap();
        build.sh("mkdir -p bin files sysroot/lib sysroot/usr/lib
             cp /usr/aarch64-linux-gnu/lib/ld-linux* /usr/aarch64-linux-gnu/lib/libc.so.6 \
                /usr/aarch64-linux-gnu/lib/libdl.so.2 sysroot/lib");
        symlink(PLUGSMITH, build.path("bin/plugsmith")).unwrap();
        build.configure("wrynose", "");
        build
    }

    fn configure(&self, release: &str, local: &str) {
        let layers = format!(
            "SERIES = '{release}'\nBBPATH = '${{TOPDIR}}'\n\
             BBLAYERS = '${{TOPDIR}}/{TESTS}/core ${{TOPDIR}}/checkout/recipes'\n"
        );
        self.write("conf/bblayers.conf", &layers);
        self.write(
            "conf/local.conf",
            &format!("INHERIT += 'plugsmith_qa'\n{local}\n"),
        );
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        write(self.folder.path(), name, text);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        tool(self.folder.path(), "sh", ["-ec", script]).stdout
    }

    /// Compiles an aarch64 library with its own name as its soname.
    fn library(&self, path: &str, source: &str, flags: &str) {
        let name = Path::new(path).file_name().unwrap().display();
        self.write("source.c", source);
        self.sh(&format!(
            "mkdir -p $(dirname {path})
             aarch64-linux-gnu-gcc -shared -fPIC -O2 -Wl,-soname,{name} -o {path} source.c {flags}"
        ));
    }

    fn plugsmith<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Ran {
        let mut command = Command::new(PLUGSMITH);
        command.current_dir(self.folder.path()).args(args);
        run(command.env_remove("PLUGSMITH_SIGN_KEY"))
    }

    /// See `bake.py` for the steps.
    fn bake(&self, recipe: &str, steps: &[&str]) -> Ran {
        let path = std::env::var("PATH").unwrap();
        let mut command = Command::new("python3");
        command.current_dir(self.folder.path()).env_clear();
        command.env("PATH", format!("{}:{path}", self.path("bin").display()));
        command.env("LC_ALL", "C.UTF-8");
        command.args(["-B", &format!("{TESTS}/bake.py"), recipe]);
        run(command.args(steps))
    }

    /// The folder of a recipe's main package that holds its bundle.
    fn packaged(name: &str) -> String {
        format!("work/{name}/packages-split/{name}/usr/lib/{name}")
    }

    /// The variant of the first plugin that the packaged doctor loads on an emulated CPU.
    fn selected(&self, name: &str, cpu: &str) -> String {
        let report = self.sh(&format!(
            "qemu-aarch64 -cpu {cpu} -L sysroot {}/bin/plugsmith-doctor --format json",
            Self::packaged(name)
        ));
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        report["plugins"][0]["selected"].as_str().unwrap().into()
    }

    /// oelint-adv must find nothing, apart from the rules that are named here.
    fn lint(&self, release: &str, files: &str) {
        let suppressed = [
            // Nothing is published, so there is no address to give.
            "oelint.var.mandatoryvar.HOMEPAGE",
            // It knows no variable of a new layer, nor OE's own PRIVATE_LIBS.
            "oelint.vars.mispell.unknown",
            // Nothing else can skip a recipe with a reason, or set a flag for some recipes only.
            "oelint.task.noanonpython",
            // Kirkstone has no `inherit_defer`.
            "oelint.var.inheritdevtool",
            // The sources are this checkout, and only the crates are downloaded.
            "oelint.vars.srcurifile",
        ];
        let suppressed = suppressed
            .map(|rule| format!("--suppress {rule}"))
            .join(" ");
        self.sh(&format!(
            "oelint-adv --quiet --jobs 1 --hide info --release {release} {suppressed} {files}"
        ));
    }
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no `{wanted}` in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "`{unwanted}` in:\n{text}");
}
