//! Packages, held to the tools that install and judge them.

mod aar;
mod declared;
mod image;
mod inputs;
mod materials;
mod sdk;
mod selector;
mod system;
mod wheel;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use plugsmith_testkit::{Ran, TempDir, run, scratch, write};

const X86: &str = "dist/acme-gpu-1.2.0-x86_64-unknown-linux-gnu.tar.zst";
const ARM: &str = "dist/acme-gpu-1.2.0-aarch64-unknown-linux-gnu.tar.zst";

const MANIFEST: &str = r#"
[package]
name = "acme-gpu"
version = "1.2.0"
license = "MIT"

[target.x86_64-unknown-linux-gnu]
variants = ["x86-64", "x86-64-v3"]

[target.aarch64-unknown-linux-gnu]
variants = ["armv8-a", "armv8.2-a+dotprod"]

[plugin.acme]
sources = ["acme.c"]
cflags = ["-O3"]
"#;

/// `level` tells the variant. `dot` has its instructions, which a weaker CPU dies of.
const PLUGIN: &str = "
int dot(const signed char *a, const signed char *b, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}
#if defined __AVX2__ || defined __ARM_FEATURE_DOTPROD || defined __arm__ && defined __ARM_NEON
int level(void) { return 2; }
#else
int level(void) { return 1; }
#endif
";

const TERMS: &str = "Copyright 2026 Acme\n\nAnyone may use this.\n";

/// A folder away from the checkout, in which a shell has the program under test on its `PATH`.
struct Sandbox(TempDir);

impl Sandbox {
    fn empty() -> Self {
        Self(scratch())
    }

    /// With the sources of the project `acme-gpu`.
    fn project() -> Self {
        let sandbox = Self::empty();
        for (name, text) in [
            ("plugsmith.toml", MANIFEST),
            ("acme.c", PLUGIN),
            ("LICENSE", TERMS),
        ] {
            sandbox.write(name, text);
        }
        sandbox
    }

    /// With that project's bundles in `dist`. They are built once for all the tests.
    fn with_bundles() -> Self {
        static DIST: LazyLock<String> = LazyLock::new(|| {
            let dist = format!("{}/package dist", env!("CARGO_TARGET_TMPDIR"));
            Sandbox::project().ok(&format!("rm -rf '{dist}'; plugsmith build --out '{dist}'"));
            dist
        });
        let sandbox = Self::empty();
        sandbox.ok(&format!("cp -R '{}' dist", *DIST));
        sandbox
    }

    /// With `dist/solo-1.0-….tar.zst`, a bundle of one library for this machine that has no doctor.
    fn with_library(compile: &str, source: &str, options: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.write("solo.c", source);
        sandbox.ok(&format!(
            "{compile} -shared -fPIC -o libsolo.so
            plugsmith bundle libsolo.so --name solo --version 1.0 --cpu x86-64 --no-doctor --out dist {options}"
        ));
        sandbox
    }

    fn write(&self, name: &str, text: &str) {
        write(self.0.path(), name, text);
    }

    /// Adds lines to the manifest's `[package]`.
    fn describe(&self, keys: &str) {
        let manifest = self.ok("cat plugsmith.toml");
        self.write(
            "plugsmith.toml",
            &manifest.replacen("[package]\n", &format!("[package]\n{keys}\n"), 1),
        );
    }

    /// Runs a script, in which `$X86` and `$ARM` are the project's bundles.
    fn sh(&self, script: &str) -> Ran {
        let program = Path::new(env!("CARGO_BIN_EXE_plugsmith"));
        let path = format!(
            "{}:{}:/usr/sbin:/sbin",
            program.with_file_name("").display(),
            std::env::var("PATH").unwrap()
        );
        let mut bash = Command::new("bash");
        bash.current_dir(self.0.path())
            .env_remove("PLUGSMITH_SIGN_KEY");
        bash.envs([
            ("PATH", path.as_str()),
            ("X86", X86),
            ("ARM", ARM),
            ("LC_ALL", "C.UTF-8"),
        ]);
        run(bash.args(["-euo", "pipefail", "-c", script]))
    }

    /// What a script that must succeed prints.
    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.sh(script).exits(0).stdout
    }

    /// Asserts that a script ends with `status` and says this.
    #[track_caller]
    fn fails(&self, script: &str, status: i32, expected: &str) {
        let ran = self.sh(script).exits(status);
        has(&(ran.stdout + &ran.stderr), &[expected]);
    }
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    let absent: Vec<_> = parts.iter().filter(|part| !text.contains(**part)).collect();
    assert!(absent.is_empty(), "no {absent:?} in:\n{text}");
}
