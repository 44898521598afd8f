//! Images and RPM packages, from the tools that make them.

use std::path::{Path, PathBuf};

use plugsmith_input::{Claim, Entry, Limits, unpack_sysroot};
use plugsmith_testkit::{TempDir, scratch, write};

use crate::{elf, see, sh};

/// A folder with `root`, which has two libraries, a link and a second name for one of them.
fn with_root() -> TempDir {
    let folder = scratch();
    write(folder.path(), "root/usr/lib/liba.so.1", elf(1));
    write(folder.path(), "root/usr/lib/libb.so.1", elf(2));
    write(folder.path(), "root/etc/motd", "hello");
    sh(
        folder.path(),
        "ln -s usr/lib root/lib; ln root/usr/lib/libb.so.1 root/usr/lib/libc.so.6",
    );
    folder
}

fn contents(image: &Path, path: &str) -> Option<Vec<u8>> {
    match see(image).unwrap().resolve(path)?.1 {
        Entry::Binary(seen) => Some(seen.bytes.clone()),
        other => panic!("{path} is {other:?}"),
    }
}

const FILE_SYSTEMS: &str = "PATH=$PATH:/usr/sbin:/sbin
    mke2fs -q -t ext4 -d root root.ext4 4M
    mke2fs -q -t ext2 -d root root.img 4M
    for packer in gzip xz zstd lz4; do mksquashfs root root.$packer -comp $packer -quiet -no-progress; done
    for label in dos gpt; do
        truncate -s 8M $label.wic
        printf 'label: %s\\n2048,2048\\n4096,8192\\n' $label | sfdisk -q $label.wic
        dd if=root.ext4 of=$label.wic bs=512 seek=4096 conv=notrunc status=none
    done
    tar -C root -czf root.tgz .";

#[test]
fn a_file_system_is_read_alone_in_a_partition_and_as_a_sysroot() {
    let folder = with_root();
    sh(folder.path(), FILE_SYSTEMS);
    let systems =
        ["ext4", "img", "gzip", "xz", "zstd", "lz4", "tgz"].map(|it| format!("root.{it}"));
    for name in systems
        .iter()
        .map(String::as_str)
        .chain(["dos.wic", "gpt.wic"])
    {
        let (image, sysroot) = (folder.path().join(name), scratch());
        unpack_sysroot(&image, None, sysroot.path(), &Limits::default()).unwrap();
        for (path, mark) in [("lib/liba.so.1", 1), ("lib/libc.so.6", 2)] {
            assert_eq!(contents(&image, path), Some(elf(mark)), "{name}");
            assert_eq!(
                std::fs::read(sysroot.path().join(path)).unwrap(),
                elf(mark),
                "{name}"
            );
        }
    }
    let disk = see(&folder.path().join("gpt.wic")).unwrap();
    assert!(matches!(disk.entries["partition-1"], Entry::Skipped(_)));
}

#[test]
fn ext4_is_read_whole_whatever_its_options() {
    let folder = with_root();
    // Blocks of zeros are stored as holes, so this has more extents than an inode holds.
    let mut large = elf(7);
    large.extend((0..600_000).map(|at: u32| (at / 8192 % 2 * (1 + at % 251)) as u8));
    write(folder.path(), "root/usr/lib/liblarge.so", &large);
    write(folder.path(), "root/opt/one/libsmall.so", elf(8));
    for number in 0..300 {
        write(folder.path(), &format!("root/many/{number:040}"), elf(9));
    }
    let far = format!("{}usr/lib/liblarge.so", "./".repeat(40));
    sh(folder.path(), &format!("ln -s {far} root/far.so"));
    let last = format!("many/{:040}", 299);
    for options in [
        "-t ext2 -b 1024",
        "-t ext2 -O ^filetype",
        "-t ext3 -b 4096",
        "-t ext4 -b 1024",
        "-t ext4 -b 4096 -I 128 -O ^64bit,^metadata_csum,uninit_bg",
        "-t ext4 -b 16384",
        "-t ext4 -O inline_data",
        "-t ext4 -O meta_bg,^resize_inode -b 1024 -g 512",
        "-t ext4 -O bigalloc -b 4096 -C 16384",
        "-t ext4 -O large_dir,ea_inode,casefold,encrypt,mmp,quota",
    ] {
        // The second step gives the large folder an index.
        for step in [
            &format!("rm -f image; mke2fs -qF -N 400 {options} -d root image 24M"),
            "debugfs -wR 'feature -mmp' image; e2fsck -fyD image || [ $? = 1 ]",
        ] {
            sh(
                folder.path(),
                &format!("PATH=$PATH:/usr/sbin:/sbin; {step}"),
            );
            let found = |path| contents(&folder.path().join("image"), path);
            assert!(found("far.so").as_ref() == Some(&large), "{options}");
            assert_eq!(found("opt/one/libsmall.so"), Some(elf(8)), "{options}");
            assert_eq!(found(&last), Some(elf(9)), "{options}");
        }
    }
}

#[test]
fn an_image_may_lack_its_unused_end_or_be_its_own_partition() {
    let folder = with_root();
    sh(
        folder.path(),
        "PATH=$PATH:/usr/sbin:/sbin; mke2fs -q -t ext4 -b 4096 -O ^has_journal -d root cut 100M
        truncate -s 40M cut",
    );
    assert_eq!(
        contents(&folder.path().join("cut"), "lib/liba.so.1"),
        Some(elf(1))
    );

    // As in a hybrid ISO, the only partition starts at the first sector.
    let mut disk = vec![0; 4096];
    (disk[446], disk[450], disk[458], disk[510], disk[511]) = (0x80, 0x17, 8, 0x55, 0xaa);
    let disk = see(&write(folder.path(), "hybrid.iso", disk)).unwrap();
    assert!(matches!(disk.entries["partition-1"], Entry::Skipped(_)));
}

#[test]
fn an_ext4_journal_is_replayed_and_a_circle_of_folders_is_damage() {
    let folder = with_root();
    write(folder.path(), "newer", &elf(5)[..1024]);
    sh(
        folder.path(),
        r#"PATH=$PATH:/usr/sbin:/sbin
        mke2fs -q -t ext4 -b 1024 -d root dirty 4M; cp dirty circle
        block=$(debugfs -R 'bmap /usr/lib/liba.so.1 0' dirty)
        printf 'jo\njw -b %s newer\njc\n' $block | debugfs -wf - dirty
        debugfs -wR 'ln /usr /usr/lib/again' circle"#,
    );
    let replayed = contents(&folder.path().join("dirty"), "lib/liba.so.1");
    assert!(replayed.unwrap() == [&elf(5)[..1024], &elf(1)[1024..]].concat());
    let error = see(&folder.path().join("circle")).unwrap_err().to_string();
    assert!(error.contains("a folder has two names"), "{error}");
}

#[test]
fn a_damaged_file_system_is_an_error_and_never_a_panic() {
    let folder = with_root();
    sh(folder.path(), FILE_SYSTEMS);
    for name in ["root.ext4", "root.gzip", "dos.wic", "gpt.wic"] {
        let bytes = std::fs::read(folder.path().join(name)).unwrap();
        assert!(
            see(&write(folder.path(), "cut", &bytes[..1500])).is_err(),
            "{name}"
        );
        let used = (0..bytes.len()).filter(|&at| bytes[at] != 0);
        for at in used.clone().step_by(used.count() / 60 + 1) {
            let mut changed = bytes.clone();
            changed[at] ^= 0xf1;
            let _ =
                plugsmith_input::read_bytes(Path::new(name), &changed, &Limits::default(), |_| ());
        }
    }
}

#[test]
fn a_container_image_is_the_sum_of_its_layers() {
    let folder = with_root();
    write(folder.path(), "root/usr/lib/libgone.so", elf(3));
    write(folder.path(), "root/opt/old/libold.so", elf(4));
    write(folder.path(), "opt/libnew.so", elf(5));
    write(folder.path(), "newer", elf(6));
    sh(
        folder.path(),
        "umoci init --layout layout; umoci new --image layout:one
        insert() { umoci insert --rootless --image layout:one \"$@\"; }
        insert root /; insert --whiteout /usr/lib/libgone.so; insert --opaque opt /opt
        insert newer /usr/lib/libb.so.1; umoci gc --layout layout
        copy() { skopeo copy -q --insecure-policy oci:layout:one \"$1\"; }
        copy oci-archive:oci.tar; copy docker-archive:docker.tar; gzip -k docker.tar
        mkdir docker; tar -C docker -xf docker.tar",
    );
    for name in ["layout", "oci.tar", "docker.tar", "docker.tar.gz", "docker"] {
        let image = folder.path().join(name);
        for (path, mark) in [
            ("lib/liba.so.1", Some(1)),
            ("lib/libb.so.1", Some(6)),
            ("lib/libc.so.6", Some(2)),
            ("lib/libgone.so", None),
            ("opt/old/libold.so", None),
            ("opt/libnew.so", Some(5)),
        ] {
            assert_eq!(contents(&image, path), mark.map(elf), "{name}: {path}");
        }
    }
}

#[test]
fn each_platform_of_an_image_is_a_system_of_its_own() {
    let folder = with_root();
    sh(
        folder.path(),
        "umoci init --layout layout
        for arch in amd64 arm64; do
            umoci new --image layout:$arch; umoci insert --rootless --image layout:$arch root /
            umoci config --image layout:$arch --architecture $arch
        done",
    );
    let image = folder.path().join("layout");
    let names: Vec<_> = see(&image).unwrap().entries.into_keys().collect();
    assert_eq!(names, ["linux-amd64", "linux-arm64"]);
    let refusal = unpack_sysroot(&image, None, scratch().path(), &Limits::default()).unwrap_err();
    assert!(refusal.to_string().contains("several systems"), "{refusal}");
}

#[test]
fn a_sysroot_is_not_written_through_its_links() {
    let (folder, outside, sysroot) = (with_root(), scratch(), scratch());
    let script = format!(
        "mkdir -p first second/out; ln -s '{}' first/out; cp root/usr/lib/liba.so.1 second/out; ln -s a second/out/link
        tar -C first -cf root.tar out; tar -C second -rf root.tar out/liba.so.1 out/link",
        outside.path().display()
    );
    sh(folder.path(), &script);
    unpack_sysroot(
        &folder.path().join("root.tar"),
        None,
        sysroot.path(),
        &Limits::default(),
    )
    .unwrap();
    assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 0);
}

/// An rpm of the `root` in `source`, with a payload in the format that rpm calls `payload`.
fn rpm(source: &TempDir, payload: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    // rpmbuild cannot work in a folder whose name has a space.
    sh(
        source.path(),
        &format!("cp -a root '{}'", folder.path().display()),
    );
    let spec = "Name: acme\nVersion: 1\nRelease: 1\nSummary: A test\nLicense: MIT\nAutoReqProv: no
%global __os_install_post %{nil}\n%global _build_id_links none\n%description\nA test.
%install\ncp -a '%{_topdir}/root/.' '%{buildroot}'\n%files\n/usr/lib/*\n/lib\n/etc/motd\n";
    write(
        folder.path(),
        "acme.spec",
        format!("%global _binary_payload {payload}\n{spec}"),
    );
    sh(
        folder.path(),
        "rpmbuild --quiet -bb --target aarch64 --define \"_topdir $PWD\" acme.spec",
    );
    let package = folder.path().join("RPMS/aarch64/acme-1-1.aarch64.rpm");
    (folder, package)
}

#[test]
fn an_rpm_has_its_files_and_its_architecture() {
    let (_folder, package) = rpm(&with_root(), "w9.gzdio");
    for (path, mark) in [
        ("lib/liba.so.1", 1),
        ("lib/libb.so.1", 2),
        ("lib/libc.so.6", 2),
    ] {
        assert_eq!(contents(&package, path), Some(elf(mark)), "{path}");
    }
    assert_eq!(
        see(&package).unwrap().binaries()[0].claim,
        Claim::Package("aarch64".into())
    );
}

#[test]
fn an_rpms_hard_links_go_by_their_inodes_in_any_order() {
    let source = with_root();
    sh(
        source.path(),
        "ln root/usr/lib/liba.so.1 root/usr/lib/liba.so.2",
    );
    let (_folder, package) = rpm(&source, "w.ufdio");
    let bytes = std::fs::read(&package).unwrap();
    // Each of cpio's records starts with a header of 110 bytes, which the name follows.
    let starts =
        Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"07070100")));
    let record = |name: &str| {
        let name = format!("./usr/lib/{name}\0");
        let is_it = |ends: &&[usize]| bytes[ends[0] + 110..].starts_with(name.as_bytes());
        let ends = starts.windows(2).find(is_it).unwrap();
        ends[0]..ends[1]
    };
    // rpmbuild writes them last and in this order, with the contents under the second name of each.
    let [a1, a2, b1, b2] = ["liba.so.1", "liba.so.2", "libb.so.1", "libc.so.6"].map(record);
    let reordered = [0..a1.start, a1, b2.clone(), a2, b1, b2.end..bytes.len()];
    let reordered = reordered.map(|range| &bytes[range]).concat();
    assert_eq!(reordered.len(), bytes.len());
    std::fs::write(&package, reordered).unwrap();
    assert_eq!(contents(&package, "lib/liba.so.1"), Some(elf(1)));
    assert_eq!(contents(&package, "lib/libb.so.1"), Some(elf(2)));
}

#[test]
fn a_compressor_that_is_not_read_is_named() {
    let folder = with_root();
    let (_folder, package) = rpm(&folder, "w9.bzdio");
    assert_eq!(contents(&package, "lib/liba.so.1"), Some(elf(1)));
    let (_folder, package) = rpm(&folder, "w6.lzdio");
    sh(
        folder.path(),
        "for it in lzo lzma; do mksquashfs root $it -comp $it -quiet -no-progress; done",
    );
    for (input, name) in [
        (package, "with lzma"),
        (folder.path().join("lzo"), "with lzo"),
        (folder.path().join("lzma"), "with lzma"),
    ] {
        let error = see(&input).unwrap_err().to_string();
        assert!(
            error.contains(name) && !error.contains("damaged"),
            "{error}"
        );
    }
}

#[test]
fn an_image_is_read_compressed_and_inside_another_input_or_else_noted() {
    let folder = with_root();
    sh(folder.path(), FILE_SYSTEMS);
    sh(
        folder.path(),
        "mkdir in; cp root.ext4 in/a.ext4; cp gpt.wic in/a.img; cp root.xz in/a.squashfs-xz
        gzip <dos.wic >in/a.wic.gz; bzip2 <gpt.wic >in/a.wic.bz2; zstd <root.ext4 >in/a.ext4.zst
        xz -0 <gpt.wic >in/a.img.xz
        umoci init --layout in/layout; umoci new --image in/layout:one
        umoci insert --rootless --image in/layout:one root /
        gzip <root/etc/motd >in/initrd.img; head -c 512 dos.wic >in/boot.img; tar -C in -cf in.tar .",
    );
    let [tree, packed] = ["in", "in.tar"].map(|it| see(&folder.path().join(it)).unwrap());
    for (name, entry) in &tree.entries {
        match (name.as_str(), entry) {
            ("initrd.img", Entry::Skipped(_)) | ("boot.img", Entry::Other) => continue,
            (_, Entry::Nested(inner)) => assert!(inner.resolve("lib/liba.so.1").is_some()),
            other => panic!("{other:?}"),
        }
        assert!(name == "layout" || matches!(packed.entries[name], Entry::Nested(_)));
        let (image, sysroot) = (folder.path().join("in").join(name), scratch());
        assert_eq!(contents(&image, "lib/liba.so.1"), Some(elf(1)), "{name}");
        unpack_sysroot(&image, None, sysroot.path(), &Limits::default()).unwrap();
        assert!(sysroot.path().join("lib/liba.so.1").is_file(), "{name}");
    }
    assert!(matches!(
        packed.entries["layout/oci-layout"],
        Entry::Skipped(_)
    ));

    let read = |name, limits| plugsmith_input::read(&folder.path().join(name), &limits, |_| ());
    let (member, unpacked) = (1 << 20, 1 << 20);
    let tree = read(
        "in.tar",
        Limits {
            member,
            ..Limits::default()
        },
    );
    assert!(matches!(tree.unwrap().entries["a.img"], Entry::Skipped(_)));
    let refusal = read(
        "in/a.img.xz",
        Limits {
            unpacked,
            ..Limits::default()
        },
    );
    assert!(refusal.unwrap_err().to_string().contains("refused"));
}
