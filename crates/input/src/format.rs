//! The kinds of containers, and of the binaries in them.

/// What holds the members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// No container: the one entry is the file itself, under its own name.
    File,
    /// A folder or root file system.
    Folder,
    /// A Python wheel.
    Wheel,
    /// An AAR or APK.
    Android,
    /// Any other zip archive.
    Zip,
    /// A tar archive, compressed or not, or the root file system in an image.
    Tar,
    /// A `.deb`, `.ipk` or `.rpm`. Its entries are the files that it installs.
    Package,
    /// An `ar` archive of objects.
    StaticLibrary,
}

/// What sort of binary a member is, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An ELF file of any type and machine.
    Elf,
    /// A SPIR-V module, PTX, a CUDA fat binary or a Clang offload bundle.
    DeviceCode,
}
