//! debs, ipks and rpms, with dpkg, lintian and rpm.

use crate::{Sandbox, TERMS, has};

/// dpkg in a root of its own, whose one package is a `libc6` of the version `$1`.
const DPKG: &str = r#"
dpkg() { command dpkg --root="$PWD/root" --log=/dev/null --force-not-root "$@"; }
system() {
    rm -rf root; mkdir -p root/var/lib/dpkg/{info,updates}; touch root/var/lib/dpkg/info/libc6.list
    printf 'Package: libc6\nStatus: install ok installed\nMaintainer: a\nArchitecture: amd64\nVersion: %s\nDescription: a\n' "$1" >root/var/lib/dpkg/status
}
"#;

const WORKS: &str =
    "root/usr/lib/acme-gpu/bin/plugsmith-doctor; plugsmith verify root/usr/lib/acme-gpu";

/// Succeeds if the debug information of a plugin is where its build ID says.
const HAS_DEBUG: &str = r#"id=$(readelf -n root/usr/lib/acme-gpu/plugins/x86-64/libacme.so | sed -n 's/.*Build ID: //p')
    test -s "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug""#;

#[test]
fn dpkg_installs_and_removes_a_deb_that_lintian_accepts() {
    let sandbox = Sandbox::with_bundles();
    let written = sandbox.ok("plugsmith package $X86 $ARM --as deb --out pkg");
    has(
        &written,
        &[
            "pkg/acme-gpu_1.2.0-1_amd64.deb",
            "pkg/acme-gpu-dbgsym_1.2.0-1_arm64.deb",
        ],
    );
    sandbox.ok("lintian --fail-on error pkg/*_amd64.deb pkg/acme-gpu_*_arm64.deb");
    sandbox.fails(
        &format!("{DPKG} system 2.1; dpkg -i pkg/acme-gpu_*_amd64.deb"),
        1,
        "depends on libc6 (>= 2.2.5)",
    );
    let ran = sandbox.ok(&format!(
        "{DPKG} system 2.17-1; dpkg -i pkg/*_amd64.deb; {WORKS}; {HAS_DEBUG}"
    ));
    has(&ran, &["acme: x86-64", "files match the manifest"]);
    assert_eq!(sandbox.ok(&format!("{DPKG} dpkg --verify acme-gpu")), "");
    has(
        &sandbox.ok("cat root/usr/share/doc/acme-gpu/copyright"),
        &["is MIT.", TERMS],
    );
    sandbox.ok(&format!(
        "{DPKG} dpkg -r acme-gpu-dbgsym acme-gpu; test ! -e root/usr"
    ));
}

#[test]
fn dpkg_installs_and_removes_an_ipk() {
    let sandbox = Sandbox::with_bundles();
    sandbox.ok("plugsmith package $X86 --as ipk --out pkg --arch corei7-64");
    let ipk = "pkg/acme-gpu_1.2.0-1_corei7-64.ipk";
    assert_eq!(
        sandbox.ok(&format!("ar t {ipk}")),
        "debian-binary\ncontrol.tar.gz\ndata.tar.gz\n"
    );
    assert_eq!(
        sandbox.ok(&format!("ar p {ipk} control.tar.gz | tar tz")),
        "./\n./control\n"
    );
    let install = "system 2.17; dpkg --force-architecture --force-depends -i pkg/*.ipk";
    has(
        &sandbox.ok(&format!("{DPKG} {install}; {WORKS}; {HAS_DEBUG}")),
        &["acme: x86-64"],
    );
    assert_eq!(
        sandbox.ok("cat root/usr/share/licenses/acme-gpu/LICENSE"),
        TERMS
    );
    sandbox.ok(&format!(
        "{DPKG} dpkg -r acme-gpu-dbg acme-gpu; test ! -e root/usr"
    ));

    has(
        &sandbox.ok("plugsmith package $ARM --as ipk --out pkg"),
        &["acme-gpu_1.2.0-1_aarch64.ipk"],
    );
    sandbox.fails(
        "plugsmith package $X86 --as ipk --out pkg --arch cortexa53",
        2,
        "is for x86_64",
    );
}

#[test]
fn rpm_installs_and_removes_an_rpm() {
    let sandbox = Sandbox::with_bundles();
    sandbox.ok("plugsmith package $X86 --as rpm --out pkg");
    // Relocated, since only root may change its root.
    let rpm = r#"rpm() { command rpm --dbpath "$PWD/db" "$@"; }
        install() { mkdir -p root; rpm -i --badreloc --relocate "/=$PWD/root" "$@" pkg/*.rpm; };"#;
    sandbox.fails(
        &format!("{rpm} install || exit 1"),
        1,
        "libc.so.6(GLIBC_2.2.5)(64bit) is needed by acme-gpu-1.2.0-1.x86_64",
    );
    let ran = sandbox.ok(&format!(
        "{rpm} rpm -K pkg/*.rpm; install --nodeps; {WORKS}; {HAS_DEBUG}; rpm -qL acme-gpu"
    ));
    has(
        &ran,
        &[
            "digests OK",
            "acme: x86-64",
            "/usr/share/licenses/acme-gpu/LICENSE",
        ],
    );
    sandbox.fails(
        &format!("{rpm} rpm -e acme-gpu"),
        1,
        "acme-gpu = 1.2.0-1 is needed",
    );
    let left = sandbox.ok(&format!(
        "{rpm} rpm -e acme-gpu acme-gpu-debuginfo; find root -type f -o -name 'acme*'"
    ));
    assert_eq!(left, "");
}

#[test]
fn dependencies_are_what_the_files_need() {
    let source = "#include <charconv>\n#include <zlib.h>\n#include <unistd.h>\nextern \"C\" int vendor(), cuInit();\n\
        long f(char *a, double x) { return *std::to_chars(a, a + 9, x).ptr + crc32_z(0, 0, 0) + gettid() + vendor() + cuInit(); }";
    let compile = "echo 'int vendor() { return 0; }' | gcc -shared -xc - -o libvendor.so.2 -Wl,-soname,libvendor.so.2
        echo 'int cuInit() { return 0; }' | gcc -shared -xc - -o libcuda.so.1 -Wl,-soname,libcuda.so.1
        g++ -xc++ solo.c -xnone libvendor.so.2 libcuda.so.1 -lz";
    let sandbox = Sandbox::with_library(
        compile,
        source,
        "--policy libz.so.1=expect:usual --policy libvendor.so.2=expect:board",
    );
    let ran = sandbox
        .sh("plugsmith package dist/*.zst --as deb,ipk,rpm,wheel --out pkg")
        .exits(0);
    has(
        &ran.stderr,
        &[
            "need libvendor.so.2, and no `deb` is known",
            "does not promise libcuda.so.1, libvendor.so.2",
        ],
    );
    let depends = |format: &str| sandbox.ok(&format!("dpkg-deb -f pkg/solo_*.{format} Depends"));
    assert_eq!(
        depends("deb"),
        "libc6 (>= 2.30), libstdc++6 (>= 11), zlib1g (>= 1:1.2.9)\n"
    );
    assert_eq!(
        depends("ipk"),
        "libc6 (>= 2.30), libstdc++6 (>= 11), libz1 (>= 1.2.9)\n"
    );
    sandbox.ok(
        "diff <(rpm -qp --requires pkg/*.rpm | grep -v ^rpmlib | sort) \
        <(/usr/lib/rpm/elfdeps --requires libsolo.so | grep -v 'rtld\\|libcuda' | sort -u)",
    );
    assert_eq!(
        sandbox.ok("rpm -qp --suggests pkg/*.rpm"),
        "libcuda.so.1()(64bit)\n"
    );

    sandbox.ok(
        "plugsmith package dist/*.zst --as deb --out pkg --provider libvendor.so.2=vendor-runtime",
    );
    has(&depends("deb"), &[", vendor-runtime, "]);
    let package = "plugsmith package dist/*.zst --as deb --out pkg --provider";
    sandbox.fails(
        &format!("{package} 'libvendor.so.2=a, b'"),
        2,
        "not the name of a package",
    );
    sandbox.fails(
        &format!("{package} libother.so=a"),
        2,
        "no bundle leaves to the device",
    );
}

#[test]
fn text_and_long_names_stay_what_they_are() {
    let long = format!("{}/é x.txt", "long".repeat(30));
    let options = format!("--data 'solo.c={long}' --license $'MIT\\nEssential: yes'");
    let sandbox = Sandbox::with_library("gcc solo.c", "int f;", &options);
    sandbox.ok(
        r#"plugsmith package dist/*.zst --as deb,ipk,rpm --out pkg --name 'My_Name!' \
        --description $'$(touch x) %{name}\nPre-Depends: evil\n\n.\nPackage: other'"#,
    );
    for format in ["deb", "ipk"] {
        let show = "--showformat '${Package}|${Pre-Depends}|${Essential}|${binary:Summary}'";
        assert_eq!(
            sandbox.ok(&format!("dpkg-deb -W {show} pkg/*.{format}")),
            "my-name||no|$(touch x) %{name}"
        );
        sandbox.ok(&format!("dpkg-deb -x pkg/*.{format} {format}; cmp solo.c '{format}/usr/lib/my-name/share/{long}'"));
    }
    assert_eq!(
        sandbox.ok("rpm -qp --qf '%{NAME}|%{SUMMARY}' pkg/*.rpm"),
        "my-name|$(touch x) %{name}"
    );
    let package = "plugsmith package dist/*.zst --as deb --out pkg";
    sandbox.fails(
        &format!("{package} --maintainer $'A <a@b.org>\\nEssential: yes'"),
        2,
        "is not of the form",
    );
    sandbox.fails(
        &format!("{package} --description $'a\\rb'"),
        2,
        "control character",
    );
}

#[test]
fn a_gpu_loader_and_its_stubs_are_neither_an_error_nor_a_dependency() {
    let source = "int clFinish(void *), puts(const char *);\nint f(void) { return puts(\"\") + clFinish(0); }";
    let sandbox = Sandbox::with_library(
        "gcc solo.c -lOpenCL",
        source,
        "--license Apache-2.0 --license-file /usr/share/common-licenses/Apache-2.0",
    );
    sandbox.ok(
        "plugsmith package dist/*.zst --as deb,wheel --out pkg; lintian --fail-on error pkg/*.deb",
    );
    has(
        &sandbox.ok("dpkg-deb -c pkg/*.deb"),
        &["lib/fallback/libOpenCL.so.1"],
    );
    assert_eq!(
        sandbox.ok("dpkg-deb -f pkg/*.deb Depends"),
        "libc6 (>= 2.34)\n"
    );
    has(
        &sandbox.ok("auditwheel show pkg/*manylinux_2_34_x86_64.whl"),
        &["\"manylinux_2_34_x86_64\""],
    );
}
