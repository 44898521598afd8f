//! The manifest's `formats`, through `build`, `merge` and `release`.

use crate::{Sandbox, has};

const KEYS: &str = r#"formats = ["wheel", "deb", "oci"]
description = "Acme's kernels"
maintainer = "Acme <gpu@example.org>"
python = { files = ["python/*.py"], requires = ["numpy"] }"#;

#[test]
fn build_merge_and_package_make_the_same_packages_and_release_signs_them() {
    let sandbox = Sandbox::project();
    sandbox.describe(KEYS);
    sandbox.write("python/extra.py", "ANSWER = 42\n");
    sandbox
        .ok("sed -i 's/^variants = .\"armv8.*/&\\nformats = [\"ipk\", \"oci\"]/' plugsmith.toml");
    has(
        &sandbox.sh("plugsmith build").exits(0).stderr,
        &["Packaged dist/acme-gpu-1.2.0.oci.tar"],
    );
    let packages = "acme-gpu-1.2.0.oci.tar\nacme-gpu-dbg_1.2.0-1_aarch64.ipk\nacme-gpu-dbgsym_1.2.0-1_amd64.deb\n\
        acme-gpu_1.2.0-1_aarch64.ipk\nacme-gpu_1.2.0-1_amd64.deb\nacme_gpu-1.2.0-py3-none-manylinux1_x86_64.manylinux_2_5_x86_64.whl\n";
    assert_eq!(
        sandbox.ok("ls dist | grep -v 'sha256$\\|zst$\\|^debug'"),
        packages
    );
    has(
        &sandbox.ok("unzip -p dist/*.whl acme_gpu/extra.py '*/METADATA'"),
        &[
            "ANSWER = 42",
            "Summary: Acme's kernels",
            "Requires-Dist: numpy",
        ],
    );
    let again = sandbox.sh("plugsmith build").exits(0).stderr;
    assert!(
        again.contains("Packaged") && !again.contains("Packaging"),
        "{again}"
    );

    // As in a pipeline, where `merge` has neither the project nor a compiler.
    sandbox.ok(
        r#"plugsmith build --shard 1/2 --out shards; plugsmith build --shard 2/2 --out shards
        plugsmith=$(command -v plugsmith); mkdir away; cd away
        PATH= PLUGSMITH_CACHE=none "$plugsmith" merge ../shards --out merged; diff -r merged ../dist
        PATH= PLUGSMITH_CACHE=none "$plugsmith" package ../dist/*.zst --out alone
        for file in alone/*; do cmp $file ../dist/${file#*/}; done"#,
    );

    sandbox.ok(
        "minisign -G -W -p key.pub -s key; plugsmith release dist --out release --sign-key key",
    );
    has(
        &sandbox.ok("cd release; sha256sum -c SHA256SUMS"),
        &Vec::from_iter(packages.lines()),
    );
    sandbox.ok("for file in release/*.{whl,deb,ipk,tar}; do minisign -V -p key.pub -m $file; done");

    sandbox.ok("cp -R dist old; echo 'int more;' >>acme.c; plugsmith build; plugsmith release dist --out second");
    sandbox.ok("cp old/*.whl old/*.whl.sha256 dist");
    sandbox.fails(
        "plugsmith release dist --out third",
        1,
        "was not made of this build",
    );
    sandbox.ok(
        "plugsmith build; cp -R dist cut; truncate -s 900 cut/*.oci.tar; rm cut/acme-gpu_*.deb",
    );
    sandbox.fails(
        "plugsmith release cut --out third",
        1,
        "oci.tar does not have the checksum",
    );
    sandbox.fails(
        "plugsmith release cut --out third",
        1,
        "amd64.deb is missing",
    );

    sandbox.write("acme.c", "broken");
    sandbox.fails("plugsmith build", 1, "the build failed");
    assert_eq!(sandbox.ok("ls -A dist"), "");
}

#[test]
fn a_mistake_in_the_keys_has_its_place() {
    for (keys, expected) in [
        ("formats = [\"whel\"]", "did you mean `wheel`?"),
        ("formats = [\"aar\"]", "`aar` suits no target here"),
        ("maintainer = \"Acme\"", "is not of the form"),
        ("homepage = \"example org\"", "is not an address"),
        ("python.requires = [\"numpy 2\"]", "is not a requirement"),
        (
            "providers.deb.\"liba.so\" = \"a (>= 1\"",
            "is not the name of a package",
        ),
        ("providers.wheel = {}", "unknown key `wheel`"),
    ] {
        let sandbox = Sandbox::project();
        sandbox.describe(keys);
        has(
            &sandbox.sh("plugsmith plan").exits(2).stderr,
            &[expected, "plugsmith.toml:3:"],
        );
    }
}

#[test]
fn a_version_that_a_format_cannot_have_stops_the_plan() {
    for (format, expected) in [("wheel", "PEP 440"), ("deb", "does not start with a digit")] {
        let sandbox = Sandbox::project();
        sandbox.describe(&format!("formats = [\"{format}\"]"));
        sandbox.fails(
            "sed -i s/1.2.0/nightly/ plugsmith.toml; plugsmith plan",
            2,
            expected,
        );
    }
}
