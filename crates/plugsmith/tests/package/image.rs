//! Container images, with skopeo and umoci.

use crate::{Sandbox, has};

/// Unpacks the image `$1` for the architecture `$2` into `$2/rootfs`.
const UNPACK: &str = r#"unpack() {
    skopeo --insecure-policy --override-arch "$2" copy -q "oci-archive:$1" "oci:$2-layout:it"
    umoci unpack --rootless --image "$2-layout:it" "$2"
};"#;

/// Writes the layout `base`, for aarch64, with these files of the C library.
fn base(sandbox: &Sandbox, files: &str) {
    sandbox.ok(&format!(
        "rm -rf base tree; mkdir -p tree/lib; cp -L /usr/aarch64-linux-gnu/lib/{{{files}}} tree/lib
        umoci init --layout base; umoci new --image base:it; umoci insert --rootless --image base:it tree /
        umoci config --image base:it --architecture arm64 --config.env KEPT=yes --config.cmd /app"
    ));
}

#[test]
fn one_index_has_an_image_for_each_bundle() {
    let sandbox = Sandbox::with_bundles();
    assert_eq!(
        sandbox.ok("plugsmith package $X86 $ARM --as oci --out pkg"),
        "pkg/acme-gpu-1.2.0.oci.tar\n"
    );
    let platforms = "skopeo inspect --raw oci-archive:pkg/acme-gpu-1.2.0.oci.tar:1.2.0 | jq -r '.manifests[].platform.architecture'";
    assert_eq!(sandbox.ok(platforms), "arm64\namd64\n");
    sandbox.ok(&format!(
        "{UNPACK} unpack pkg/*.tar amd64; unpack pkg/*.tar arm64"
    ));
    has(
        &sandbox.ok("amd64/rootfs/usr/lib/acme-gpu/bin/plugsmith-doctor"),
        &["acme: x86-64"],
    );
    sandbox.ok("plugsmith verify arm64/rootfs/usr/lib/acme-gpu; test -s arm64/rootfs/usr/share/licenses/acme-gpu/LICENSE");
    sandbox.fails(
        "plugsmith package $X86 $X86 --as oci --out pkg",
        2,
        "for the same architecture",
    );
}

#[test]
fn the_doctor_runs_on_the_c_library_of_the_base() {
    let sandbox = Sandbox::with_bundles();
    base(&sandbox, "ld-linux-aarch64.so.1,libc.so.6,libdl.so.2");
    sandbox.ok("plugsmith package $ARM --as oci --base base --out pkg");
    let run = "qemu-aarch64 -cpu cortex-a76 -L arm64/rootfs arm64/rootfs/usr/lib/acme-gpu/bin/plugsmith-doctor";
    has(
        &sandbox.ok(&format!("{UNPACK} unpack pkg/*.tar arm64; {run}")),
        &["acme: armv8.2-a+dotprod loads"],
    );
    has(
        &sandbox.ok("cat arm64/config.json"),
        &["KEPT=yes", "\"/app\"", "image.licenses\": \"MIT\""],
    );
    sandbox.ok("tar -C base -czf base.tar.gz .; plugsmith package $ARM --as oci --base base.tar.gz --out again; diff -r pkg again");

    sandbox.fails(
        "plugsmith package $X86 --as oci --base base --out other",
        2,
        "has 0 images for linux/amd64",
    );
    sandbox.fails(
        "plugsmith package $ARM --as oci --base $X86 --out other",
        2,
        "is no OCI layout",
    );
    sandbox.ok("for blob in base/blobs/sha256/*; do echo >>$blob; done");
    sandbox.fails(
        "plugsmith package $ARM --as oci --base base --out other",
        2,
        "has other contents",
    );
    base(&sandbox, "ld-linux-aarch64.so.1,libc.so.6");
    sandbox.fails(
        "plugsmith package $ARM --as oci --base base --out other",
        1,
        "needs libdl.so.2",
    );
    sandbox.ok("test ! -e other");
}
