//! The two ways to install with Cargo. Each program must work once its sources are gone.
//!
//! Both build in the dev profile, and keep their intermediate files with the workspace's, so that
//! most dependencies are compiled already.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use plugsmith_testkit::{repository, run, tool};

use crate::{Desk, NEEDS_LSE, bash, path_with, says};

/// A copy of the working tree as a Git repository. Cargo names what it builds after the path, so
/// that is the same in every run, and leaves less behind.
struct Checkout {
    folder: PathBuf,
    _lock: File,
}

impl Checkout {
    fn new() -> Self {
        let folder = std::env::temp_dir().join(format!("plugsmith-install-{}", key()));
        let lock =
            File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install.lock")).unwrap();
        lock.lock().unwrap();
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();

        // A packaged crate has no profiles, and with other profiles nothing could be shared.
        let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
        let mut config: toml::Table = manifest.parse().unwrap();
        config.retain(|key, _| key == "profile");
        // Our own crates are compiled again in any case, and hardly run.
        let packages = config["profile"]["dev"]["package"].as_table_mut().unwrap();
        for (_, own) in packages
            .iter_mut()
            .filter(|it| it.0.starts_with("plugsmith"))
        {
            own["opt-level"] = 0.into();
        }
        fs::write(folder.join("profile.toml"), config.to_string()).unwrap();

        let checkout = Self {
            folder,
            _lock: lock,
        };
        checkout.sh(
            r#"mkdir "$NAME"; git -C "$REPOSITORY" ls-files -z --cached --others --exclude-standard |
                tar -C "$REPOSITORY" -c --null --ignore-failed-read -T - | tar -x -C "$NAME"
            cd "$NAME"; git init -q; git add .; git -c user.name=a -c user.email=a@localhost commit -qm a"#,
        );
        checkout
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut command = bash(&self.folder, script);
        // What Cargo tells a test about its package must not reach the build scripts.
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
        command
            .env("REPOSITORY", repository())
            .env("NAME", self.folder.file_name().unwrap())
            .env("CARGO_TARGET_DIR", self.folder.join("target"))
            .env("CARGO_BUILD_BUILD_DIR", target)
            .env("CARGO_INCREMENTAL", "0");
        run(&mut command).exits(0);
    }

    /// Deletes everything but the program, Cargo's own clone too, and uses that as a new user would.
    fn program_works_alone(self) {
        let desk = Desk::new();
        let bin = desk.scratch.path().join("bin");
        tool(&self.folder, "mv", [Path::new("root/bin"), &bin]);
        self.sh(r#"rm -rf "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$NAME"-* "$PWD""#);
        assert!(bin.join("plugsmith").exists() && !self.folder.exists());

        desk.library("lse.so", "armv8.1-a", NEEDS_LSE);
        let sh = |script| run(bash(&desk.folder, script).env("PATH", path_with(&bin)));
        sh("plugsmith init && plugsmith build && plugsmith check dist/*.tar.zst").exits(0);
        says(
            &sh("plugsmith check lse.so --cpu cortex-a53")
                .exits(1)
                .stdout,
            "needs `lse`",
        );
        // This text comes through a symbolic link in the sources.
        let explain = "plugsmith explain isa-required";
        assert_eq!(sh(explain).exits(0).stdout, desk.sh(explain).stdout);
        sh("plugsmith test --target x86_64 && plugsmith ci && plugsmith man").exits(0);
    }
}

/// Tells this checkout's copy from another's.
fn key() -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(env!("CARGO_TARGET_TMPDIR"));
    format!("{hash:x}")
}

/// Cargo takes its clones for unchanging, and would reuse the crates of another commit. It keeps
/// a workspace's own crates apart by their wrapper's path, so that path names the contents.
#[test]
fn installs_from_git() {
    let checkout = Checkout::new();
    checkout.sh(
        r#"export RUSTC_WORKSPACE_WRAPPER=$PWD/wrapper-$(git -C "$NAME" write-tree)
        install /dev/stdin "$RUSTC_WORKSPACE_WRAPPER" <<< $'#!/bin/sh\nexec "$@"'
        cargo install --config profile.toml --locked --debug --root root --git "file://$PWD/$NAME" plugsmith"#,
    );
    checkout.program_works_alone();
}

/// No registry has these crates, so each is patched in from its unpacked archive.
#[test]
fn installs_from_packaged_crates() {
    let checkout = Checkout::new();
    checkout.sh(
        r#"(cd "$NAME"; env -u CARGO_BUILD_BUILD_DIR cargo package --workspace --exclude xtask --exclude plugsmith-testkit --locked --no-verify)
        rm -rf "$NAME"; mkdir crates
        echo '[patch.crates-io]' > crates/patch.toml
        for archive in target/package/*.crate; do
            name=$(basename "$archive" | sed 's/-[0-9].*//')
            mkdir "crates/$name"; tar -xzf "$archive" -C "crates/$name" --strip-components=1 --touch
            [[ $name == plugsmith ]] || echo "$name.path = '$PWD/crates/$name'" >> crates/patch.toml
        done
        cargo update --config crates/patch.toml --manifest-path crates/plugsmith/Cargo.toml --workspace
        cargo install --config crates/patch.toml --config profile.toml --locked --debug --root root --path crates/plugsmith"#,
    );
    checkout.program_works_alone();
}
