//! Wheels, with pip, auditwheel, twine and mypy.

use crate::{Sandbox, has};

const ENVIRONMENT: &str = "python3 -m venv --without-pip env
    python3 -m pip --python env/bin/python install -q --no-index --no-deps";

#[test]
fn pip_installs_a_module_that_loads_the_variant_of_each_cpu() {
    let sandbox = Sandbox::with_bundles();
    let written = sandbox.ok("plugsmith package $X86 $ARM --as wheel --out pkg");
    assert_eq!(
        written,
        "pkg/acme_gpu-1.2.0-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.whl\n\
         pkg/acme_gpu-1.2.0-py3-none-manylinux1_x86_64.manylinux_2_5_x86_64.whl\n"
    );
    sandbox.ok("twine check --strict pkg/*.whl; plugsmith check pkg/*.whl");
    has(
        &sandbox.ok("auditwheel show pkg/*x86_64.whl"),
        &["\"manylinux_2_5_x86_64\""],
    );
    has(
        &sandbox.ok("auditwheel show pkg/*aarch64.whl"),
        &["\"manylinux_2_17_aarch64\""],
    );

    sandbox.ok(&format!("{ENVIRONMENT} pkg/*x86_64.whl"));
    sandbox.write(
        "host.py",
        r#"import acme_gpu

choice: acme_gpu.Choice = acme_gpu.select("acme")
with open("/proc/self/maps") as maps:
    assert "libacme.so" not in maps.read()
assert choice.path is not None and choice.path.endswith(f"{choice.variant}/libacme.so")
plugin = acme_gpu.load("acme")
print(choice.variant, [skip.kind for skip in choice.skipped], plugin.level(), plugin.dot(b"\2" * 99, b"\3" * 99, 99))
"#,
    );
    let on = |cpu: &str| sandbox.ok(&format!("qemu-x86_64 -cpu {cpu} env/bin/python host.py"));
    assert_eq!(on("Nehalem"), "x86-64 ['feature'] 1 594\n");
    assert_eq!(on("Haswell"), "x86-64-v3 [] 2 594\n");
    sandbox.ok("mypy --strict --cache-dir=/dev/null --python-executable env/bin/python host.py");

    let python = |code: &str| format!("env/bin/python -c 'import acme_gpu as a; {code}'");
    let capped =
        python(r#"print(a.plugins(), a.load("acme", max_variant="x86-64", probe=20).level())"#);
    assert_eq!(sandbox.ok(&capped), "['acme'] 1\n");
    sandbox.fails(
        &python(r#"a.load("other")"#),
        1,
        "the bundle has no plugin named other",
    );
    has(
        &sandbox.ok("env/bin/acme-gpu-doctor; env/bin/python -m acme_gpu --version"),
        &["acme: x86-64", "plugsmith-doctor 0."],
    );
    sandbox.ok("plugsmith verify env/lib/*/site-packages/acme_gpu/bundle");
    sandbox.ok("truncate -s 600 env/lib/*/site-packages/acme_gpu/bundle/plugins/*/libacme.so");
    sandbox.fails(&python(r#"a.load("acme")"#), 1, "the file is cut short");
}

#[test]
fn the_tag_is_auditwheels_and_follows_the_files() {
    let source = "#include <charconv>\nchar *f(char *a, double x) { return std::to_chars(a, a + 9, x).ptr; }";
    let sandbox = Sandbox::with_library("g++ -xc++ solo.c", source, "");
    let package = "plugsmith package dist/*.zst --as wheel --out pkg";
    assert_eq!(
        sandbox.ok(package),
        "pkg/solo-1.0-py3-none-manylinux_2_34_x86_64.whl\n"
    );
    has(
        &sandbox.ok("auditwheel show pkg/*.whl"),
        &["\"manylinux_2_34_x86_64\""],
    );

    // A wheel of an earlier build must not stay beside the new one, where pip could prefer it.
    sandbox.write(
        "solo.c",
        "#include <string.h>\nvoid f(char *a, char *b, int n) { memcpy(a, b, n); }",
    );
    sandbox.ok("gcc -shared -fPIC solo.c -o libsolo.so
        plugsmith bundle libsolo.so --name solo --version 1.0 --cpu x86-64 --no-doctor --out dist");
    let name = sandbox.ok(package);
    assert!(name.ends_with(".manylinux_2_17_x86_64.whl\n"), "{name}");
    assert_eq!(sandbox.ok("ls pkg/*.whl"), name);
    has(
        &sandbox.ok("auditwheel show pkg/*.whl"),
        &["\"manylinux_2_17_x86_64\""],
    );
    sandbox.ok(&format!("{ENVIRONMENT} pkg/*.whl"));
    assert_eq!(sandbox.ok("env/bin/solo-doctor"), "solo: x86-64 loads\n");
}

#[test]
fn a_bundle_for_musl_gets_musllinux() {
    let sandbox = Sandbox::with_library(
        "musl-gcc solo.c",
        "int puts(const char *); int f(void) { return puts(\"\"); }",
        "--target x86_64-unknown-linux-musl",
    );
    let name = sandbox.ok("plugsmith package dist/*.zst --as wheel --out pkg");
    assert_eq!(name, "pkg/solo-1.0-py3-none-musllinux_1_2_x86_64.whl\n");
    let needs = sandbox.ok("unzip -q pkg/*.whl; readelf -dV solo/libplugsmith_select.so");
    assert!(
        needs.contains("[libc.so]") && !needs.contains("GLIBC"),
        "{needs}"
    );
}

#[test]
fn a_project_adds_files_and_requirements_and_its_text_stays_text() {
    let sandbox = Sandbox::with_bundles();
    sandbox.write(
        "api/__init__.py",
        "from ._plugsmith import load\nfrom .deep.answer import ANSWER\n",
    );
    sandbox.write("api/deep/answer.py", "ANSWER = 42\n");
    sandbox.write("api/deep/a, \"b\".txt", "");
    sandbox.write("api/__pycache__/stale.pyc", "");
    sandbox.ok(r#"plugsmith package $X86 --as wheel --out pkg --python api=. --requires 'numpy>=1.24' \
        --description $'"""; import os\nRequires-Dist: evil\n\nMore.' --maintainer 'Zoë <z@example.org>'"#);
    sandbox.ok(&format!(
        "twine check --strict pkg/*.whl; {ENVIRONMENT} pkg/*.whl"
    ));
    sandbox.write(
        "show.py",
        r#"import base64, hashlib, importlib.metadata as m, acme_gpu
for file in m.files("acme-gpu"):
    assert "stale" not in file.name
    if file.hash:
        assert base64.urlsafe_b64decode(file.hash.value + "=") == hashlib.sha256(file.read_binary()).digest()
print(acme_gpu.ANSWER, m.requires("acme-gpu"), *map(m.metadata("acme-gpu").get, ["Summary", "License-Expression", "License-File"]))
"#,
    );
    assert_eq!(
        sandbox.ok("env/bin/python show.py"),
        "42 ['numpy>=1.24'] \"\"\"; import os MIT LICENSE\n"
    );
    let package = "plugsmith package $X86 --as wheel --out other";
    sandbox.fails(
        &format!("{package} --python api/__init__.py=_plugsmith.py"),
        2,
        "would both be `acme_gpu/_plugsmith.py`",
    );
    sandbox.fails(
        &format!("{package} --python api=../up"),
        2,
        "not a plain path within the module",
    );
    sandbox.fails(
        &format!("{package} --name 3d"),
        2,
        "cannot import a module called `3d`",
    );
}
