//! What holds for every format: the same bytes, the audit, and the user's files.

use crate::{PLUGIN, Sandbox};

const ALL: &str = "--as wheel,deb,ipk,rpm,oci";

#[test]
fn the_same_bundle_gives_the_same_bytes() {
    let sandbox = Sandbox::with_bundles();
    sandbox.ok(&format!(
        "plugsmith package $X86 {ALL} --out first; (cd first; sha256sum -c *.sha256)
        umask 077; mkdir moved; cp $X86 dist/debug/*x86_64* moved; sleep 1
        TZ=Asia/Tokyo RAYON_NUM_THREADS=1 plugsmith package moved/*gnu.tar.zst {ALL} --out second; diff -r first second
        tar xf $X86; plugsmith package acme-gpu-*/ {ALL} --out third; rm first/*-{{dbg,debuginfo}}*; diff -r first third"
    ));
}

#[test]
fn a_bundle_that_has_changed_or_fails_its_audit_gets_no_package() {
    let sandbox = Sandbox::with_bundles();
    sandbox.write("acme.c", PLUGIN);
    sandbox.ok(
        "tar xf $X86; mv acme-gpu-* bundle; sha256sum <bundle/plugins/x86-64/libacme.so >old
        gcc -shared -fPIC -O3 -march=x86-64-v3 acme.c -o bundle/plugins/x86-64/libacme.so",
    );
    sandbox.fails(
        "plugsmith package bundle --as deb --out pkg",
        1,
        "plugins/x86-64/libacme.so has changed",
    );
    sandbox.ok(r#"new=$(sha256sum <bundle/plugins/x86-64/libacme.so); old=$(<old)
        sed "s/${old%% *}/${new%% *}/" bundle/manifest.json | jq 'del(.files[].size)' >new; mv new bundle/manifest.json"#);
    sandbox.fails(
        &format!("plugsmith package bundle {ALL} --out pkg"),
        1,
        "error[isa-required]",
    );
    // Vouching for a bundle spares neither its hashes, nor what is added to it.
    let added = "--audited --as wheel --python bundle/plugins/x86-64/libacme.so --out pkg";
    sandbox.fails(
        &format!("plugsmith package $X86 {added}"),
        1,
        "error[isa-required]",
    );
    sandbox.fails(
        "echo >>bundle/sbom.cdx.json; plugsmith package bundle --audited --as deb --out pkg",
        1,
        "sbom.cdx.json has changed",
    );
    sandbox.ok("cp dist/debug/*aarch64*.zst dist/debug/*x86_64*.zst; rm dist/debug/*.sha256");
    sandbox.fails(
        "plugsmith package $X86 --as deb --out pkg",
        2,
        "describes no file of the bundle",
    );
    sandbox.fails(
        "plugsmith package acme.c --as deb --out pkg",
        2,
        "not a folder or tar archive",
    );
    sandbox.fails(
        "plugsmith package $X86 --out pkg",
        2,
        "choose one with --as",
    );
    sandbox.fails(
        "plugsmith package $X86 --as aar --out pkg",
        2,
        "the format `aar` is for Android",
    );
    sandbox.fails(
        "plugsmith package $X86 --as deb --base . --out pkg",
        2,
        "--base needs --as oci",
    );
    sandbox.ok("test ! -e pkg");
}

#[test]
fn only_an_unchanged_package_of_ours_is_replaced() {
    let sandbox = Sandbox::with_bundles();
    let package = "plugsmith package $X86 --as ipk,oci --out pkg";
    sandbox.ok(&format!("minisign -G -W -p key.pub -s key; {package} --sign-key key; minisign -V -p key.pub -m pkg/*.tar"));
    // A signature of the earlier bytes must not stay.
    assert_eq!(
        sandbox.ok(&format!(
            "{package} --description other >&2; find pkg -name '*.minisig'"
        )),
        ""
    );
    sandbox.ok("echo mine >>pkg/acme-gpu-1.2.0.oci.tar; cp -R pkg before");
    sandbox.fails(package, 2, "is in the way");
    sandbox.ok("diff -r pkg before");
}
