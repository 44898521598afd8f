//! One job limit, the same bytes from any folder, and shards.

use std::fs;

use plugsmith_testkit::run;

use crate::project::*;

/// Three recipes, whose sources record their own path.
fn mixed(targets: &str) -> Project {
    let manifest = r#"[plugin.plain]
sources = ["src/*.c"]
[plugin.tree]
cmake = "tree"
[plugin.made]
command = ["sh", "-c", 'cp src/*.c Makefile "$0" && make -C "$0"', "{out}"]"#;
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(acme C)\nfile(GLOB all ../src/*.c)\nadd_library(tree SHARED ${all})\n";
    let makefile = "libmade.so: a.o b.o c.o\n\t$(CC) -shared -o $@ $^\n";
    let project = Project::new(
        &[manifest, targets],
        &[("tree/CMakeLists.txt", lists), ("Makefile", makefile)],
    );
    for name in ["a", "b", "c"] {
        project.write(
            &format!("src/{name}.c"),
            &format!("const char *{name}(void) {{ return __FILE__ __DATE__ __TIME__; }}\n"),
        );
    }
    project
}

#[test]
fn sub_builds_share_the_one_job_limit() {
    let project = mixed(X86_BOTH);
    // Each compiler notes how many are running with it.
    let count = r#"case "$*" in *[/\ ][abc].c*) ;; *) exec "$@" ;; esac
mkdir "$RUNNING/$$"; sleep 0.3; ls "$RUNNING" | wc -l >>"$RUNNING.log"
"$@"; status=$?
rmdir "$RUNNING/$$"; exit $status"#;
    project.script("count", count);
    fs::create_dir(project.root.join("running")).unwrap();
    run(project
        .command(&["build", "--jobs", "3", "--launcher", "./count"])
        .env("RUNNING", project.root.join("running")))
    .exits(0);
    let counts: Vec<u32> = project
        .read("running.log")
        .lines()
        .map(|line| line.trim().parse().unwrap())
        .collect();
    assert_eq!(
        counts.len(),
        18,
        "three files, in three plugins, in two variants"
    );
    assert!(matches!(counts.iter().max(), Some(2..=3)), "{counts:?}");
}

#[test]
fn shards_from_other_folders_merge_into_the_same_bytes() {
    let targets = format!("{X86_BOTH}{ARM_FLOOR}");
    let whole = mixed(&targets);
    whole.build();
    let out = |index: usize| {
        whole
            .outside(&format!("artifacts/{index}"))
            .into_os_string()
            .into_string()
            .unwrap()
    };
    let checkouts = [1, 2].map(|index| {
        let checkout = mixed(&targets);
        checkout
            .plugsmith(&[
                "build",
                "--shard",
                &format!("{index}/2"),
                "--out",
                &out(index),
            ])
            .exits(0);
        checkout
    });

    let elsewhere = Project::empty();
    let merge =
        |folders: &[&str]| elsewhere.plugsmith(&[&["merge", "--out", "dist"], folders].concat());
    assert_says(
        &merge(&[&out(1)]).exits(2).stderr,
        &["shard 2/2 is missing"],
    );
    assert_says(&merge(&[&out(1), "."]).exits(2).stderr, &["holds no shard"]);
    assert_eq!(elsewhere.dist(), [""; 0]);
    assert_says(
        &merge(&[&out(2), &out(1)]).exits(0).stdout,
        &["x86-64-v3", "plugins/armv8-a/"],
    );
    for target in [X86, ARM] {
        assert!(
            fs::read(elsewhere.bundle(target)).unwrap() == fs::read(whole.bundle(target)).unwrap(),
            "{target} differs"
        );
    }
    whole.tool(
        "diff",
        &["-r", "dist", elsewhere.root.join("dist").to_str().unwrap()],
    );

    let second = |shard: &str| {
        fs::remove_dir_all(out(2)).unwrap();
        checkouts[1]
            .plugsmith(&["build", "--shard", shard, "--out", &out(2)])
            .exits(0);
        merge(&[whole.outside("artifacts").to_str().unwrap()])
            .exits(2)
            .stderr
    };
    assert_says(&second("20/20"), &["one is shard 1/2 and the other 20/20"]);
    checkouts[1].edit("src/b.c", "__FILE__", "\"edited\"");
    assert_says(&second("2/2"), &["different versions of src/b.c"]);
    checkouts[1].edit("plugsmith.toml", "\"1.0\"", "\"1.1\"");
    assert_says(&second("2/2"), &["different manifests"]);
}
