//! Libraries whose sources are in an archive.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use plugsmith_testkit::run;

use crate::project::*;

fn project() -> Project {
    let files = [
        (
            "acme.c",
            "#include <fft/fft.h>\nint answer(void) { return fft(); }\n",
        ),
        (".fft/fft-1/src/fft.c", "int fft(void) { return 1; }\n"),
        (".fft/fft-1/fft.h", "int fft(void);\n"),
        (".fft/fft-1/COPYING", "Terms.\n"),
    ];
    Project::new(&[], &files)
}

/// Runs `script` in the folder of the sources to write `$0`, and pins that as `location`.
fn pin(project: &Project, location: &str, script: &str) {
    let script = format!("cd .fft && rm -f \"$0\" && {script} && sha256sum <\"$0\"");
    let sum = project.tool("sh", &["-c", &script, "../fft.tar"]).stdout;
    let manifest = format!(
        "[package]\nname = 'acme'\nversion = '1.0'\n{X86_FLOOR}\
         [plugin.acme]\nsources = ['acme.c']\nlink = ['fft']\n\
         [library.fft]\narchive = '{location}'\nsha256 = '{}'\n\
         sources = ['src/*.c']\nheaders = [{{ from = '*.h', to = 'fft' }}]\n",
        sum[..64].to_uppercase()
    );
    project.write("plugsmith.toml", &manifest);
}

const PACK: &str = r#"tar -czf "$0" fft-1"#;

#[test]
fn an_archive_is_built_with_its_licence_and_held_to_its_hash() {
    let project = project();
    pin(
        &project,
        "fft.tar",
        &format!("ln -s ../fft.h fft-1/src/same.h && {PACK}"),
    );
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 1);
    assert!(project.unpack(X86).join("licenses/fft/COPYING").is_file());
    assert_eq!(compiled(&project.build()), [""; 0]);

    let pinned = project.read("plugsmith.toml");
    project.write(".fft/fft-1/src/new.c", "int fft(void) { return 2; }\n");
    pin(
        &project,
        "fft.tar",
        &format!("rm fft-1/src/fft.c && {PACK}"),
    );
    let repinned = project.read("plugsmith.toml");
    project.write("plugsmith.toml", &pinned);
    let refused = project.plugsmith(&["build"]).exits(2);
    assert_says(
        &refused.stderr,
        &["`fft.tar`", "is refused: its SHA-256 is"],
    );
    assert_eq!(project.dist(), [""; 0]);

    project.write("plugsmith.toml", &repinned);
    project.build();
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 2);
    project.assert_same_as_clean(X86);
}

#[test]
fn an_archive_that_leaves_its_folder_is_refused() {
    let renamed = |to: &str| format!(r#"tar -cPf "$0" --transform "s,.*COPYING,{to}," fft-1"#);
    let linked = |to: &str| format!(r#"ln -s "{to}" fft-1/out && {PACK}"#);
    for (script, name) in [
        (renamed("../../../../../../escaped"), "escaped"),
        (renamed("$PWD/../escaped"), "escaped"),
        (linked("$PWD"), "fft-1/out"),
        (linked(".."), "fft-1/out"),
        (format!("ln -s .. fft-1/src/up && {}", linked("src/up/..")), "fft-1/out"),
        (
            r#"ln -s "$PWD/.." out && tar -cf "$0" --transform 's,.*COPYING,out/escaped,' out fft-1"#.into(),
            "out/escaped",
        ),
    ] {
        let project = project();
        pin(&project, "fft.tar", &script);
        let refused = project.plugsmith(&["build"]).exits(2);
        assert_says(&refused.stderr, &["`fft.tar`", "is refused", name]);
        assert!(!project.root.join("escaped").exists(), "{script}");
    }
}

#[test]
fn a_download_enters_the_cache_only_with_the_right_hash() {
    let project = project();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/fft.tar", server.local_addr().unwrap());
    pin(&project, &address, PACK);
    let served = project.outside("served");
    std::fs::write(&served, "something else").unwrap();
    let source = served.clone();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let body = std::fs::read(&source).unwrap();
            BufReader::new(&client)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            write!(
                client,
                "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            client.write_all(&body).unwrap();
        }
    });
    let build = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        run(command
            .env("PLUGSMITH_CACHE", project.outside("cache"))
            .env("no_proxy", "127.0.0.1"))
    };
    let said = build(&["build"]).exits(2).stderr;
    assert_says(&said, &[&address, "its SHA-256 is"]);
    let downloads = said
        .lines()
        .filter(|line| line.starts_with("set-up: downloading") && line.ends_with('`'));
    assert_eq!(downloads.count(), 1, "{said}");
    assert_says(
        &build(&["build", "--offline"]).exits(2).stderr,
        &[&address, "without --offline"],
    );
    std::fs::copy(project.root.join("fft.tar"), served).unwrap();
    build(&["build"]).exits(0);
    build(&["build", "--offline", "--build-dir", "../other"]).exits(0);
    assert_eq!(project.answer(X86, "x86-64/libacme.so"), 1);
}
