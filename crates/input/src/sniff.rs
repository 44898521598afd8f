//! What a file is, from its name and first bytes.

use std::io::{self, Read};

use crate::{CONTAINER_MARK, Kind, names};

/// Enough for a tar header.
const HEAD: u64 = 512;

const ARCHIVE_SUFFIXES: [&str; 20] = [
    ".whl", ".zip", ".aar", ".apk", ".aab", ".jar", ".tar", ".tar.gz", ".tgz", ".tar.bz2",
    ".tar.xz", ".txz", ".tar.zst", ".tzst", ".deb", ".udeb", ".ipk", ".a", ".rpm", ".conda",
];

/// A compressor's suffix may follow. The second line's formats are not read, and get a note.
const IMAGE_SUFFIXES: &str = "img wic sdimg rpi-sdimg hddimg ext2 ext3 ext4 squashfs sqfs oci \
    btrfs cpio erofs f2fs iso jffs2 qcow2 simg ubi ubifs vmdk";

const COMPRESSOR_SUFFIXES: [&str; 7] = ["gz", "bz2", "xz", "zst", "lz4", "lzo", "lzma"];

const WINDOWS: &str = "a Windows file; only ELF is read";

/// Firmware and kernels begin as Windows' binaries do, so those are known by their names too.
const WINDOWS_SUFFIXES: [&str; 8] = [
    ".dll", ".exe", ".pyd", ".node", ".sys", ".ocx", ".drv", ".cpl",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Archive {
    Zip,
    Ar,
    Tar(Compression),
    Rpm,
    Ext4,
    Squashfs,
    /// It has a partition table.
    Disk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// What is to be done with a member.
#[derive(Clone, Copy)]
pub(crate) enum Interest {
    Binary(Kind),
    Archive(Archive),
    /// It is named like an image, which its first bytes cannot confirm.
    Image,
    LoaderConfig,
    Skipped(&'static str),
    Truncated,
    None,
}

pub(crate) fn head(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD as usize);
    reader.take(HEAD).read_to_end(&mut head)?;
    Ok(head)
}

/// Members are opened as archives only if they are named as such: `.npz` and `.docx` are zip
/// files too.
pub(crate) fn interest(path: &str, head: &[u8]) -> Interest {
    let head = &head[..head.len().min(HEAD as usize)];
    let name = names::split(path).1;
    if let Some(kind) = binary(head) {
        return Interest::Binary(kind);
    }
    // PTX is text, which opens with its compiler's comment or with its version.
    if name.ends_with(".ptx")
        && [&b"//"[..], b".version"]
            .iter()
            .any(|start| head.trim_ascii_start().starts_with(start))
    {
        return Interest::Binary(Kind::DeviceCode);
    }
    if ARCHIVE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        && let Some(archive) = archive(head)
    {
        return Interest::Archive(archive);
    }
    if is_loader_config(path) {
        return Interest::LoaderConfig;
    }
    // macOS archivers put `._name` beside each file, for its extended attributes.
    if name.starts_with("._") {
        return Interest::None;
    }
    if head.starts_with(b"!<thin>\n") {
        return Interest::Skipped("a thin archive, whose objects lie outside it");
    }
    if let Some(what) = foreign(head) {
        let name = name.to_ascii_lowercase();
        if what != WINDOWS || WINDOWS_SUFFIXES.iter().any(|it| name.ends_with(it)) {
            return Interest::Skipped(what);
        }
    }
    if is_image_name(name) {
        return Interest::Image;
    }
    if name == "oci-layout" {
        return Interest::Skipped("a container image's folder in an archive; unpack it first");
    }
    if !is_library_name(name) && !name.ends_with(".o") {
        return Interest::None;
    }
    if b"\x7fELF".starts_with(head) {
        return Interest::Truncated;
    }
    Interest::Skipped(describe_non_elf(head))
}

fn binary(head: &[u8]) -> Option<Kind> {
    const DEVICE_CODE: [&[u8]; 6] = [
        b"KPAK\x01\0\0\0",
        b"\x03\x02\x23\x07",
        b"\x07\x23\x02\x03",
        b"\x50\xed\x55\xba",
        b"__CLANG_OFFLOAD_BUNDLE__",
        b"CCOB",
    ];
    if head.starts_with(b"\x7fELF") {
        return Some(Kind::Elf);
    }
    let is_device_code = DEVICE_CODE.iter().any(|magic| head.starts_with(magic));
    is_device_code.then_some(Kind::DeviceCode)
}

pub(crate) fn archive(head: &[u8]) -> Option<Archive> {
    Some(match head {
        // A tar archive begins with a file's name, which may look like any of the others.
        _ if head.get(257..262) == Some(b"ustar") && tar_checksum_holds(head) => {
            Archive::Tar(Compression::None)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Archive::Zip,
        [0x1f, 0x8b, ..] => Archive::Tar(Compression::Gzip),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Archive::Tar(Compression::Bzip2),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Archive::Tar(Compression::Xz),
        // The second is a skippable frame, with which `pzstd` begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Archive::Tar(Compression::Zstd)
        }
        _ if head.starts_with(b"!<arch>\n") => Archive::Ar,
        [0xed, 0xab, 0xee, 0xdb, ..] => Archive::Rpm,
        [b'h', b's', b'q', b's', ..] => Archive::Squashfs,
        _ if tar_checksum_holds(head) => Archive::Tar(Compression::None),
        // The superblock lies at 1024. Its magic is short, so the block size is looked at too.
        _ if head.get(1080..1082) == Some(b"\x53\xef")
            && matches!(head[1048..1052], [0..=6, 0, 0, 0]) =>
        {
            Archive::Ext4
        }
        _ if has_partitions(head) => Archive::Disk,
        _ => return None,
    })
}

/// FAT and boot code end their first sector as a partition table does.
fn has_partitions(head: &[u8]) -> bool {
    let rows = || head[446..510].chunks(16);
    head.get(510..512) == Some(b"\x55\xaa")
        && !head.starts_with(b"MZ")
        && rows().all(|row| matches!(row[0], 0 | 0x80))
        && rows().any(|row| row[4] != 0)
}

/// Yocto writes both `.wic.gz` and `.squashfs-xz`.
fn is_image_name(name: &str) -> bool {
    let name = match name.rsplit_once(['.', '-']) {
        Some((stem, last)) if COMPRESSOR_SUFFIXES.contains(&last) => stem,
        _ => name,
    };
    let suffix = name.rsplit_once('.').map(|it| it.1);
    IMAGE_SUFFIXES.split(' ').any(|it| Some(it) == suffix)
}

pub(crate) fn tar_checksum_holds(head: &[u8]) -> bool {
    let Some(block) = head.get(..512) else {
        return false;
    };
    let bytes = block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]);
    let sum: u32 = bytes.map(|byte| u32::from(*byte)).sum();
    let stated = tar::Header::from_byte_slice(block).cksum();
    stated.is_ok_and(|stated| stated == sum)
}

/// `libx.so` or `libx.so.1.2`, but not `ld.so.conf`.
fn is_library_name(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        .ends_with(".so")
}

fn is_loader_config(path: &str) -> bool {
    let (folder, name) = names::split(path);
    name == "ld.so.conf"
        || path == CONTAINER_MARK
        || names::split(folder).1 == "ld.so.conf.d"
        || (name.starts_with("ld-musl-") && name.ends_with(".path"))
}

/// What a file is, that was expected to be ELF.
pub(crate) fn describe_non_elf(head: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(&head[..head.len().min(HEAD as usize)]);
    let script = ["GNU ld script", "GROUP", "INPUT", "OUTPUT_FORMAT"];
    foreign(head).unwrap_or(match head {
        [b'B', b'C', 0xc0, 0xde, ..] => "LLVM bitcode, which is not machine code yet",
        _ if text.starts_with("version https://git-lfs") => {
            "a Git LFS pointer, not the file itself"
        }
        _ if !head.contains(&0) && script.iter().any(|word| text.contains(word)) => {
            "a linker script"
        }
        _ => "not an ELF file",
    })
}

/// What a file is, if it is a binary for another operating system.
fn foreign(head: &[u8]) -> Option<&'static str> {
    match head {
        // A universal binary counts its parts where a Java class has its version, from 45 up.
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..]
        | [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 1..45, ..] => {
            Some("a Mach-O file, for macOS; only ELF is read")
        }
        [b'M', b'Z', ..] => Some(WINDOWS),
        _ => None,
    }
}
