//! Whatever ends a command, its jobs end with it, and the next run is neither blocked nor tainted.

use std::process::Stdio;
use std::time::{Duration, Instant};

use plugsmith_testkit::run;

use crate::ownership::project;
use crate::project::*;

/// A zombie counts as ended.
fn is_running(pid: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    status.is_ok_and(|text| !text.contains(") Z "))
}

#[test]
fn jobs_die_with_plugsmith_even_in_a_session_of_their_own() {
    let job = "command = ['setsid', '-w', 'sh', '-c', 'trap \"\" TERM HUP; sleep 60 & echo $! >../p; mv ../p ../pid; wait']";
    for signal in ["TERM", "KILL"] {
        let project = Project::quick(&["[plugin.acme]", job], &[]);
        let mut build = project
            .command(&["build", "-j2"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !project.outside("pid").exists() {
            assert_eq!(
                build.try_wait().unwrap(),
                None,
                "it ended before its job began"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        let pid = project.read("../pid");
        assert!(is_running(&pid));
        project.sh(&format!("kill -{signal} {}", build.id()));
        build.wait().unwrap();
        let has_ended = (0..2000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            !is_running(&pid)
        });
        assert!(has_ended, "a job outlived SIG{signal}");
    }
}

fn kills() -> usize {
    std::env::var("PLUGSMITH_KILLS").map_or(2, |text| text.parse().unwrap())
}

#[test]
fn a_build_that_is_killed_at_any_moment_taints_nothing() {
    let manifest = "[plugin.acme]\nsources = ['a.c']\n[plugin.tree]\ncmake = '.'\n[plugin.made]\n\
        command = ['sh', '-c', '[ \"$0/libmade.so\" -nt a.c ] || $CC -shared a.c -o \"$0/libmade.so\"', '{out}']";
    let lists =
        "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nadd_library(tree SHARED a.c)\n";
    let source = |value: u32| format!("int answer(void) {{ return {value}; }}\n");
    let project = Project::quick(
        &[manifest],
        &[("CMakeLists.txt", lists), ("a.c", &source(0))],
    );
    project.build();
    project.write("a.c", &source(1));
    let started = Instant::now();
    project.build();
    let (whole, expected) = (
        started.elapsed(),
        std::fs::read(project.bundle(X86)).unwrap(),
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..kills() {
        project.write("a.c", &source(2));
        let mut command = project.command(&["build"]);
        let mut build = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole.mul_f64(random.f64()));
        build.kill().unwrap();
        build.wait().unwrap();
        project.write_as_old("a.c", &source(1));
        project.build();
        assert!(std::fs::read(project.bundle(X86)).unwrap() == expected);
    }
}

/// Each writes version `$0` into the folder `$1`.
const WRITERS: [&str; 4] = [
    "merge shards$0 --out $1",
    "release dist$0 --out $1",
    "bundle data/$0.so --name a --version 1 --cpu x86-64 --no-doctor --data src=$0 --install $1",
    "build --shard 1/1 --out $1",
];

/// strace makes one of the calls that write the output fail, or kills the process at it.
#[test]
fn a_kill_or_a_full_disk_while_files_change_places_blocks_nothing() {
    let project = project();
    for version in [1, 2] {
        project.write(
            "src/a.c",
            &format!("int answer(void) {{ return {version}; }}\n"),
        );
        project.sh(&format!("gcc -shared src/a.c -o data/{version}.so"));
        project.does(&format!("build --shard 1/1 --out shards{version}"));
        project.does(&format!("merge shards{version} --out dist{version}"));
    }
    let mut random = fastrand::Rng::with_seed(1);
    for writer in WRITERS {
        let line = |version: &str, out: &str| writer.replace("$0", version).replace("$1", out);
        project.sh("rm -rf whole cut");
        project.does(&line("1", "whole"));
        project.sh("cp -r whole cut");
        for turn in 0..kills() {
            let (calls, fault) = match turn % 3 {
                0 => ("/^rename", "signal=KILL"),
                1 => ("fdatasync", "error=ENOSPC"),
                _ => ("/^rename", "error=ENOSPC"),
            };
            let inject = format!("inject={calls}:{fault}:when={}", random.u32(1..5));
            let mut strace = std::process::Command::new("strace");
            strace.args([
                "-f",
                "-o",
                "/dev/null",
                "-e",
                &inject,
                env!("CARGO_BIN_EXE_plugsmith"),
            ]);
            strace
                .args(line("2", "cut").split(' '))
                .env("TMPDIR", project.outside(""));
            let ran = run(strace
                .current_dir(&project.root)
                .env_remove("PLUGSMITH_SIGN_KEY"));
            match fault {
                "signal=KILL" => assert_eq!(ran.signal, Some(9), "{ran:?}"),
                _ => assert_says(&ran.exits(2).stderr, &["No space left on device"]),
            }
            project.does(&line("1", "cut"));
            project.sh("diff -r whole cut");
        }
    }
}
