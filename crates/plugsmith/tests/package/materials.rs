//! The bill of materials, for what is compiled in.

use crate::{Sandbox, has};

const HEAD: &str = "[package]\nname = \"acme\"\nversion = \"1.0\"\nlicense = \"MIT\"\n\
    [target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\"]\n";

/// Builds, and returns the names that were warned of, and a line for each component that is compiled in.
fn bill(sandbox: &Sandbox) -> (Vec<String>, String) {
    let said = sandbox.sh("plugsmith build").exits(0).stderr;
    let names = said.split("no licence was found for ").skip(1);
    let names = names.filter_map(|rest| Some(rest.split_once(',')?.0.to_owned()));
    let lines = sandbox.ok(r#"rm -rf acme-1.0-*; tar xf dist/*.zst
        jq -r '.components[] | select(."bom-ref" | startswith("compiled-in:"))
            | [.name, .licenses[0].expression // .licenses[0].license.name // "none"] | join(": ")' acme-1.0-*/sbom.cdx.json"#);
    (names.collect(), lines)
}

#[test]
fn libraries_from_source_and_static_libraries_are_listed_with_their_terms() {
    let sandbox = Sandbox::empty();
    let manifest = r#"
[library.fft]
sources = ["third_party/fft/src/*.c"]
version = "3.1"
[library.bare]
sources = ["bare/*.c"]
static = true
[plugin.acme]
sources = ["acme.c"]
link = ["fft", "bare", "vendor/libclosed.a", "vendor/libunused.a"]
[plugin.tree]
cmake = "tree"
"#;
    for (name, text) in [
        ("plugsmith.toml", &*format!("{HEAD}{manifest}")),
        ("LICENSE", "the project's"),
        (
            "acme.c",
            "int fft(void), bare(void), closed(void);\nint f(void) { return fft() + bare() + closed(); }",
        ),
        ("third_party/fft/src/fft.c", "int fft(void) { return 1; }"),
        ("third_party/fft/COPYING", "fft's"),
        ("bare/bare.c", "int bare(void) { return 1; }"),
        (
            "tree/tree.c",
            "const char *zlibVersion(void);\nconst char *f(void) { return zlibVersion(); }",
        ),
        (
            "tree/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(tree C)\nadd_library(tree MODULE tree.c)\n\
            target_link_libraries(tree -Wl,--exclude-libs,ALL libz.a)\n",
        ),
    ] {
        sandbox.write(name, text);
    }
    sandbox.ok(r#"mkdir vendor; for name in closed unused; do
        echo "int $name(void) { return 1; }" | gcc -c -fPIC -xc - -o $name.o; ar rcs vendor/lib$name.a $name.o; done"#);
    let (warned, lines) = bill(&sandbox);
    assert_eq!(warned, ["bare", "libclosed"]);
    assert_eq!(
        lines,
        "bare: none\nfft: see licenses/fft/COPYING\nlibclosed: none\nzlib1g-dev: see licenses/zlib1g-dev/copyright\n"
    );
    let of_file = r#"jq -c '.components[] | select(.name == "libfft.so") | [.version, .licenses[].license.name]' acme-1.0-*/sbom.cdx.json"#;
    assert_eq!(
        sandbox.ok(of_file),
        "[\"3.1\",\"see licenses/fft/COPYING\"]\n"
    );
    let needs = r#"jq -r '.dependencies[] | select(.ref | endswith("libtree.so")) | .dependsOn[]' acme-1.0-*/sbom.cdx.json | grep ^compiled"#;
    assert!(sandbox.ok(needs).starts_with("compiled-in:zlib1g-dev@"));

    // A licence that appears is noticed, though nothing that is compiled has changed.
    sandbox.write("vendor/LICENSE.txt", "the vendor's");
    assert_eq!(bill(&sandbox).0, ["bare"]);
    sandbox.ok("sed -i 's/^static = true/&\\nlicense = \"Zlib\"/' plugsmith.toml");
    let (warned, lines) = bill(&sandbox);
    assert!(warned.is_empty(), "{warned:?}");
    has(
        &lines,
        &[
            "bare: Zlib\n",
            "libclosed: see licenses/libclosed/LICENSE.txt\n",
        ],
    );
    assert_eq!(
        sandbox.ok("cat acme-1.0-*/licenses/{fft/COPYING,libclosed/*}"),
        "fft'sthe vendor's"
    );
}

#[test]
fn the_crates_that_are_linked_are_listed_and_those_of_the_build_host_are_not() {
    let sandbox = Sandbox::empty();
    sandbox.write(
        "plugsmith.toml",
        &format!("{HEAD}[plugin.acme]\ncargo = \"acme\"\n"),
    );
    let own = "[lib]\ncrate-type = [\"cdylib\"]\n[build-dependencies]\ntool.path = \"../tool\"\n\
        [dependencies]\ncfg-if = \"1\"\nnamed.path = \"../named\"\n";
    for (name, rest) in [
        ("acme", own),
        (
            "named",
            "license.workspace = true\n[workspace.package]\nlicense = \"MIT/Zlib\"\n[dependencies]\nbare.path = \"../bare\"\n",
        ),
        ("bare", ""),
        ("tool", ""),
    ] {
        sandbox.write(
            &format!("{name}/Cargo.toml"),
            &format!(
                "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{rest}"
            ),
        );
        sandbox.write(&format!("{name}/src/lib.rs"), "");
    }
    sandbox.write("acme/build.rs", "fn main() {}");
    sandbox.write("named/LICENSE-MIT", "named's");
    // plugsmith's own build has fetched that crate.
    sandbox.write(".cargo/config.toml", "net.offline = true\n");
    let (warned, lines) = bill(&sandbox);
    assert_eq!(warned, ["bare"]);
    assert_eq!(
        lines,
        "bare: none\ncfg-if: MIT OR Apache-2.0\nnamed: MIT OR Zlib\nrust-std: MIT OR Apache-2.0\n"
    );
    has(
        &sandbox.ok(
            "cat acme-1.0-*/{sbom.cdx.json,licenses/named-0.1.0/*,licenses/cfg-if-*/LICENSE-MIT}",
        ),
        &["pkg:cargo/cfg-if@1.", "named's", "Permission is"],
    );
    sandbox.ok("rm -r dist");
    assert_eq!(bill(&sandbox), (warned, lines));
}
