//! AARs. No test has an NDK or Gradle: Clang builds the libraries against stubs, and nothing runs on Android.

use crate::{PLUGIN, Sandbox, has};

/// Writes a bundle for an architecture, a CPU and a page size into `dist`.
const BUNDLE: &str = r#"bundle() {
    cc() { clang-22 --target=$1-linux-android24 -shared -nostdlib -fuse-ld=lld -fPIC "${@:2}"; }
    mkdir -p $1 vendor
    cc $1 -xc /dev/null -Wl,-soname,libOpenCL.so -o vendor/libOpenCL.so
    cc $1 -O3 -march=$2 acme.c vendor/libOpenCL.so -Wl,-z,max-page-size=$3 -o $1/libacme.so
    plugsmith bundle $1/libacme.so --name acme-gpu --version 1.2.0-rc1 --target $1-linux-android24 \
        --cpu $2 --no-doctor --offline --data acme.c=kernels/acme.cl --out dist
};"#;

#[test]
fn an_aar_has_every_abi_and_passes_check() {
    let sandbox = Sandbox::empty();
    sandbox.write("acme.c", PLUGIN);
    sandbox.ok(&format!(
        "{BUNDLE} bundle aarch64 armv8.2-a+dotprod 16384; bundle x86_64 x86-64-v2 16384"
    ));
    assert_eq!(
        sandbox.ok("plugsmith package dist/*.zst --as aar --out pkg"),
        "pkg/acme-gpu-1.2.0-rc1.aar\n"
    );
    // The library is above the ABI's baseline, and is held to the CPU that the selector will ask for.
    let cpus = sandbox
        .ok("plugsmith check pkg/*.aar --format json | jq -r '.files[] | .member + \" \" + .cpu'");
    assert_eq!(
        cpus,
        "jni/arm64-v8a/libacme.so armv8.2-a+dotprod\njni/x86_64/libacme.so x86-64-v2\n"
    );
    sandbox.ok("unzip -q pkg/*.aar -d aar; cmp acme.c aar/assets/acme-gpu/x86_64/share/kernels/acme.cl; test -f aar/classes.jar");
    let attributes = sandbox.ok("xmllint --xpath '//uses-sdk/@* | //application/uses-native-library/@*' aar/AndroidManifest.xml");
    has(
        &attributes,
        &[
            "minSdkVersion=\"24\"",
            "name=\"libOpenCL.so\"",
            "required=\"false\"",
        ],
    );
    assert_eq!(
        sandbox.ok("jq -c '[.schema_version, .name, .version]' aar/prefab/prefab.json"),
        "[2,\"acme-gpu\",\"1.2.0\"]\n"
    );

    // The module's selector takes the asset, and finds the library in `jni`.
    sandbox.write("selector.c", "#include <plugsmith_select.c>\n");
    sandbox.write(
        "host.c",
        r#"#include <plugsmith_select.h>
#include <stdio.h>
int main(void) {
    static char text[1 << 16];
    size_t size = fread(text, 1, sizeof text, stdin);
    plugsmith_bundle *bundle = plugsmith_bundle_parse(text, size, "aar/jni/x86_64", 0, 0);
    return puts(plugsmith_select(bundle, "acme", 0)->path) < 0;
}"#,
    );
    let chosen = sandbox.ok(
        "gcc -Iaar/prefab/modules/acme-gpu/include selector.c host.c -ldl -o host
        ./host <aar/assets/acme-gpu/x86_64/manifest.json",
    );
    assert!(chosen.ends_with("/aar/jni/x86_64/libacme.so\n"), "{chosen}");

    sandbox.fails(
        "plugsmith package dist/*.zst --as deb --out other",
        2,
        "the format `deb` is for Linux",
    );
    sandbox.ok(&format!("{BUNDLE} bundle x86_64 x86-64-v2 4096"));
    sandbox.fails(
        "plugsmith package dist/*.zst --as aar --out other",
        1,
        "error[abi-page-size]",
    );
}
