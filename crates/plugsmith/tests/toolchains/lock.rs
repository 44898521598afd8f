//! `plugsmith.lock`, and a cache that can be trusted. Debian's mirror is a folder here.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use plugsmith_testkit::{Ran, run, tool};

use crate::{AARCH64, Project, assert_says, script};

const LOCK: &str = "plugsmith.lock";

fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path().join(name)).unwrap()
}

fn edit(project: &Project, name: &str, from: &str, to: &str) {
    let text = read(project, name);
    assert!(text.contains(from), "no `{from}` in:\n{text}");
    project.write(name, &text.replace(from, to));
}

fn sh(project: &Project, script: &str) -> String {
    tool(project.path(), "sh", ["-ec", script]).stdout
}

/// A project whose lock names two packages that only its own mirror has.
struct Mirrored(Project);

impl Mirrored {
    fn new() -> Self {
        let project = Project::new(AARCH64, &["armv8-a"], "packages = [\"one-dev\"]", "");
        project.write(
            "src/a.c",
            "#include <one.h>\n#include <two.h>\nint a = one + two;\n",
        );
        let make = r#". /etc/os-release; mkdir -p mirror/pool
            printf 'version = 1\n[[fetched]]\nsource = "debian"\nplatform = "%s arm64 sysroot"\n' "$ID$VERSION_ID"
            echo 'wanted = ["libc6-dev", "libgomp1", "libstdc++6", "one-dev", "two-dev"]'; echo 'files = ['
            for name in one two; do
                mkdir -p $name/DEBIAN $name/usr/include $name/usr/lib; file=pool/$name-dev_1_all.deb
                printf 'Package: %s-dev\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n' $name >$name/DEBIAN/control
                echo "enum { $name = 1 };" >$name/usr/include/$name.h
                dpkg-deb -Zxz --build $name mirror/$file >/dev/null 2>&1
                echo "{ name = '$name-dev', version = '1', file = '$file', sha256 = '$(sha256sum mirror/$file | cut -c1-64)' },"
            done; echo ']'"#;
        project.write(LOCK, &sh(&project, make));
        Self(project)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mirror = self.0.path().join("mirror").display().to_string();
        let mut command = self.0.build(args);
        command.env("PLUGSMITH_CACHE", self.0.path().join("cache"));
        command.env(
            "PLUGSMITH_DEBIAN_MIRROR",
            format!("file://{}", mirror.replace(' ', "%20")),
        );
        command
    }

    fn build(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    fn tree(&self) -> PathBuf {
        self.0
            .path()
            .join(sh(&self.0, "ls -d cache/v1/sysroot/arm64-*/").trim_end())
    }
}

#[test]
fn the_locks_files_are_taken_and_a_damaged_cache_is_mended_in_one_run() {
    let project = Mirrored::new();
    let said = project.build(&[]).exits(0).stderr;
    assert_says(&said, &["file 2 of 2", "unpacking the package `one-dev`"]);
    // As Debian 13's packages, these have nothing outside /usr.
    assert_eq!(
        fs::read_link(project.tree().join("lib")).unwrap(),
        PathBuf::from("usr/lib")
    );
    project.build(&["--locked", "--offline"]).exits(0);

    sh(
        &project.0,
        "for deb in cache/v1/debs/*.deb; do printf X | dd of=$deb bs=1 seek=200 conv=notrunc; done 2>&1",
    );
    fs::write(project.tree().join("usr/include/one.h"), "").unwrap();
    fs::remove_file(project.tree().join("usr/include/two.h")).unwrap();
    assert_says(
        &project.build(&["--offline"]).exits(2).stderr,
        &["without --offline"],
    );
    assert_says(
        &project.build(&["--locked"]).exits(0).stderr,
        &["which is damaged"],
    );
    assert!(!project.build(&[]).exits(0).stderr.contains("set-up"));
}

#[test]
fn a_download_with_another_hash_is_refused() {
    let project = Mirrored::new();
    sh(
        &project.0,
        "cp mirror/pool/one-dev_1_all.deb mirror/pool/two-dev_1_all.deb",
    );
    let said = project.build(&[]).exits(2).stderr;
    assert_says(
        &said,
        &["pool/two-dev_1_all.deb is refused: its SHA-256 is"],
    );
    assert_eq!(said.matches("file 2 of 2").count(), 1, "{said}");
    assert_eq!(sh(&project.0, "find cache -name 'two*'"), "");

    let project = Project::new(AARCH64, &["armv8-a"], "", "glibc = \"2.28\"");
    assert_says(
        &run(&mut project.plugsmith(&["lock"])).exits(0).stdout,
        &["wrote plugsmith.lock"],
    );
    let lock = read(&project, LOCK);
    let line = lock
        .lines()
        .find(|line| line.contains("name = \"patchelf\""))
        .unwrap();
    edit(
        &project,
        LOCK,
        line.rsplit('"').nth(1).unwrap(),
        &"0".repeat(64),
    );
    assert_says(
        &run(&mut project.build(&[])).exits(2).stderr,
        &["/patchelf-", "is refused"],
    );

    let moved = run(&mut project.plugsmith(&["lock", "--update"]))
        .exits(0)
        .stdout;
    assert_says(
        &moved,
        &[
            "moved patchelf",
            "000000000000) -> ",
            "wrote plugsmith.lock",
        ],
    );
    run(&mut project.build(&["--locked"])).exits(0);
}

#[test]
fn a_full_disk_ends_set_up_with_a_clear_error() {
    let project = Mirrored::new();
    // As apt-get does, this one goes on trying when it cannot write.
    let bin = project.0.path().join("bin");
    script(
        &bin,
        "curl",
        "cat /dev/zero >\"$PLUGSMITH_CACHE/big\"; exec sleep 600",
    );
    for room in ["8m", "64k"] {
        let build = project.command(&[]);
        let mount = r#"mkdir -p cache; mount -t tmpfs -o size=$0 none cache; PATH=$PWD/bin:$PATH; exec timeout 100 "$@""#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", mount, room]);
        command.arg(build.get_program()).args(build.get_args());
        command.envs(
            build
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        let said = run(command.current_dir(project.0.path())).exits(2).stderr;
        assert_says(&said, &["no space left on the disk", "PLUGSMITH_CACHE"]);
    }
}

#[test]
fn the_machine_is_recorded_for_all_targets_and_a_difference_is_named() {
    let x86 = "[target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\"]";
    let project = Project::new(AARCH64, &["armv8-a"], "tools = [\"acme-tool\"]", x86);
    let bin = project.path().join("bin");
    script(&bin, "acme-tool", "echo 1");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let plugsmith = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        run(project.plugsmith(&words).env("PATH", &path))
    };
    assert_says(
        &plugsmith("build --locked").exits(2).stderr,
        &["does not exist", "plugsmith lock"],
    );
    plugsmith("build --target aarch64").exits(0);
    let lock = read(&project, LOCK);
    assert_says(
        &lock,
        &[
            "name = \"compiler\"\nversion = \"GCC ",
            "name = \"sysroot\"",
            "name = \"acme-tool\"",
        ],
    );
    assert!(!lock.contains('/'), "{lock}");
    plugsmith("build --target x86_64 --locked").exits(0);
    assert_says(&plugsmith("lock").exits(0).stdout, &["is up to date"]);

    assert_says(
        &plugsmith("build --locked --toolchain clang")
            .exits(2)
            .stderr,
        &["compiler", "is Clang"],
    );
    script(&bin, "acme-tool", "echo 2");
    let difference = "this machine's acme-tool for aarch64-unknown-linux-gnu is SHA-256";
    assert_says(&plugsmith("build --locked").exits(2).stderr, &[difference]);
    assert_says(
        &plugsmith("build --target aarch64").exits(0).stderr,
        &[difference],
    );
    assert_eq!(read(&project, LOCK), lock);
    assert_says(
        &plugsmith("lock").exits(0).stdout,
        &["moved this machine's acme-tool"],
    );

    let lock = read(&project, LOCK);
    project.write(LOCK, &format!("\u{feff}{}\r\n", lock.replace('\n', "\r\n")));
    plugsmith("lock --locked").exits(0);
    edit(
        &project,
        "plugsmith.toml",
        "\"acme-tool\"",
        "\"acme-tool\", \"ninja\"",
    );
    assert_says(
        &plugsmith("build --locked").exits(2).stderr,
        &["no entry for this machine's ninja"],
    );
    plugsmith("build --target aarch64").exits(0);
    assert_says(&read(&project, LOCK), &["name = \"ninja\""]);
}

#[test]
fn a_lock_that_cannot_be_used_is_refused_and_kept() {
    let project = Mirrored::new();
    let lock = read(&project.0, LOCK);
    for (text, message) in [
        (
            lock.replace("version = 1", "version = 2"),
            "its version is 2",
        ),
        (lock.replace("pool/one", "../one"), "no plain name"),
        (lock.replace("'one-dev'", "'--one'"), "no plain name"),
        (lock.replace("sha256 = '", "sha256 = 'x"), "is no SHA-256"),
        (format!("<<<<<<< HEAD\n{lock}"), "line 1"),
        (String::new(), "plugsmith did not write it"),
    ] {
        project.0.write(LOCK, &text);
        assert_says(&project.build(&[]).exits(2).stderr, &[LOCK, message]);
        assert_eq!(read(&project.0, LOCK), text);
    }
}

#[test]
fn a_read_only_project_builds() {
    let (project, out) = (
        Project::new(AARCH64, &["armv8-a"], "", ""),
        plugsmith_testkit::scratch(),
    );
    let script = r#"mount --bind -o ro "$PWD" "$PWD"; cd "$PWD"; ! touch probe
        exec "$0" build --build-dir "$1/build" --out "$1/dist""#;
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        script,
        env!("CARGO_BIN_EXE_plugsmith"),
    ]);
    run(command.arg(out.path()).current_dir(project.path())).exits(0);
    assert!(out.path().join("dist").is_dir() && !project.path().join(LOCK).exists());
}
