//! No command replaces or removes a file that plugsmith did not write, or changes an input.

use crate::project::*;

const ARCHIVE: &str = "dist/acme-1.0-x86_64-unknown-linux-gnu.tar.zst";
const DEBUG: &str = "dist/debug/acme-1.0-x86_64-unknown-linux-gnu-debug.tar.zst";

pub fn project() -> Project {
    let files = [
        ("src/a.c", "int answer(void) { return 1; }\n"),
        ("LICENSE", "ours"),
        ("data/table", "1"),
    ];
    Project::quick(
        &["[plugin.acme]\nsources = ['src/*.c']\ndata = ['data']"],
        &files,
    )
}

impl Project {
    pub fn sh(&self, script: &str) -> String {
        self.tool("sh", &["-ec", script]).stdout
    }

    /// Everything but the build folder.
    fn snapshot(&self) -> String {
        self.sh("find . -name .plugsmith -prune -o -printf '%p %y %i %s\\n' -type f -exec cksum {} + | sort")
    }

    /// The command must exit with 2, say `message` and change nothing.
    #[track_caller]
    fn refuses(&self, line: &str, message: &str) {
        let before = self.snapshot();
        let words: Vec<_> = line.split(' ').collect();
        assert_says(&self.plugsmith(&words).exits(2).stderr, &[message]);
        assert_eq!(self.snapshot(), before, "{line}");
    }

    #[track_caller]
    pub fn does(&self, line: &str) {
        self.plugsmith(&line.split(' ').collect::<Vec<_>>())
            .exits(0);
    }
}

#[test]
fn a_users_file_in_the_way_stops_every_command() {
    let project = project();
    project.does("build --shard 1/1 --out shards");
    project.does("merge shards --out merged");
    let recipe = format!(
        "recipe {} --license MIT --out in",
        ARCHIVE.replace("dist", "merged")
    );
    for (path, line) in [
        ("in/sbom.cdx.json", "build --install in"),
        ("in/licenses", "build --install in"),
        (&ARCHIVE.replace("dist", "in"), "build --out in"),
        (
            &(DEBUG.replace("dist", "in") + ".sha256"),
            "merge shards --out in",
        ),
        ("in/shard-1-of-1/shard.json", "build --shard 1/1 --out in"),
        (&ARCHIVE.replace("dist", "in/files"), &recipe),
        (
            "in/doctor",
            "doctor --target x86_64-unknown-linux-gnu --out in/doctor",
        ),
        ("in/results.xml", "test --junit in/results.xml"),
    ] {
        project.write(path, "mine");
        project.refuses(line, &format!("{path} is in the way"));
        project.sh("rm -r in");
    }
    project.sh("mkdir in; ln -s ../LICENSE in/sbom.cdx.json");
    project.refuses("build --install in", "in/sbom.cdx.json is in the way");
    project.refuses("release merged --out in", "is not empty");
}

#[test]
fn only_what_is_still_as_written_is_replaced_or_removed() {
    let project = project();
    project.does("build --install app");
    project.sh("echo edited >>app/share/data/table");
    project.refuses("build --install app", "app/share/data/table is in the way");
    project.sh("mv data/table data/other");
    project.does("build --install app");
    assert_eq!(project.read("app/share/data/table"), "1edited\n");

    project.does("build");
    project.does("build --shard 1/1");
    project.sh(&format!(
        "echo mine >{DEBUG}; echo mine >dist/shard-1-of-1/notes; echo mine >{ARCHIVE}.minisig"
    ));
    project.write("src/a.c", "broken");
    project.plugsmith(&["build"]).exits(1);
    project.plugsmith(&["build", "--shard", "1/1"]).exits(1);
    assert_eq!(
        project.sh("find dist -type f | LC_ALL=C sort | xargs"),
        format!("{ARCHIVE}.minisig {DEBUG} {DEBUG}.sha256 dist/shard-1-of-1/notes\n")
    );
}

#[test]
fn no_output_overlaps_an_input() {
    let project = project();
    // The first build writes `plugsmith.lock`.
    project.does("build");
    project.refuses("build --out data/dist", "would change the input");
    project.refuses("build --install data", "would change the input");
    project.refuses(
        "build --out .plugsmith/staging/x",
        "among the intermediate files",
    );
    project.does("build --install app");
    project.refuses(
        "bundle app/plugins/x86-64/libacme.so --name a --version 1 --cpu x86-64 --no-doctor --install app",
        "would change the input",
    );
}

#[test]
fn a_folder_is_a_build_folder_only_by_its_marks() {
    let project = project();
    for folder in ["work", "other/.plugsmith"] {
        let theirs =
            ["plugsmith.lock", ".gitignore", "staging/mine"].map(|it| format!("{folder}/{it}"));
        theirs.iter().for_each(|path| project.write(path, "mine"));
        // It has been prepared by the time that the launcher is found to be wrong.
        project
            .plugsmith(&["build", "--build-dir", folder, "--launcher", "'"])
            .exits(2);
        assert!(
            project
                .root
                .join(folder)
                .join(".plugsmith/CACHEDIR.TAG")
                .exists()
        );
        assert_eq!(theirs.map(|path| project.read(&path)), ["mine"; 3]);
    }
}

#[test]
fn what_the_first_release_left_is_plugsmiths_own() {
    let project = project();
    let written = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/compatibility/0.1.0/written"
    );
    project.edit("plugsmith.toml", "\"1.0\"", "\"1.2.0\"");
    project.sh(&format!(
        "mkdir dist app; cp -r '{written}'/acme-*x86* '{written}'/shards/* dist; chmod -R u+w dist
         tar -C app --strip-components 1 -xf dist/*.zst"
    ));
    for line in [
        "build",
        "build --shard 1/1",
        "build --install app",
        "verify app",
    ] {
        project.does(line);
    }
    project.does("merge dist/shard-1-of-1 --out merged");
    project.sh("cmp dist/*.zst merged/*.zst");
}

#[test]
fn a_release_checks_all_that_a_build_made() {
    let project = project();
    project.does("build --out old");
    project.edit("src/a.c", "1", "2");
    project.does("build --out good");
    for (damage, message) in [
        (format!("echo >>{DEBUG}"), "does not have the checksum"),
        (
            format!("rm {DEBUG}.sha256; truncate -s -9 {DEBUG}"),
            "cannot be read",
        ),
        (
            "cp old/debug/* dist/debug".to_owned(),
            "describes no file of the bundle",
        ),
        (
            format!("rm {DEBUG}"),
            "is missing, though its checksum is there",
        ),
        (
            format!("cp {DEBUG} dist/debug/gone-1-debug.tar.zst"),
            "belongs to no bundle",
        ),
    ] {
        project.sh(&format!("rm -rf dist; cp -r good dist; {damage}"));
        let ran = project
            .plugsmith(&["release", "dist", "--out", "release"])
            .exits(1);
        assert_says(&ran.stdout, &[message]);
        assert!(!project.root.join("release").exists());
    }
    project.write("old/notes.txt", "theirs");
    project.does("release old --out release");
    assert_eq!(project.read("release/notes.txt"), "theirs");
    project.does("release good --out release");
    project.sh("cmp good/*.zst release/*gnu.tar.zst; test ! -e release/notes.txt");
}
