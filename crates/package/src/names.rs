//! A bundle's name and version, as each format spells them.

use plugsmith_input::printable;
use plugsmith_toolchains::{Libc, Target};

use crate::error::{Result, bail, ensure};
use crate::format::Format;
use crate::word::Word;

/// Python's keywords that a name in small letters can be.
const KEYWORDS: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";

pub fn target(triple: &str) -> Result<Target> {
    match Target::parse(triple) {
        Ok(target) => Ok(target),
        Err(_) => bail!("unknown target `{}`", printable(triple)),
    }
}

/// A target's C library, as the audit names it.
pub fn libc(target: &Target) -> plugsmith_elf::Libc {
    match target.libc() {
        Libc::Glibc => plugsmith_elf::Libc::Glibc,
        Libc::Musl => plugsmith_elf::Libc::Musl,
        Libc::Bionic => plugsmith_elf::Libc::Bionic,
    }
}

/// For dpkg, opkg, rpm and BitBake, and for the folder that the bundle is installed in.
pub fn system_name(name: &str) -> Result<Word> {
    match Word::reduced(&name.to_lowercase(), ".+", "-") {
        Some(word) => Ok(word),
        None => bail!(
            "the name `{}` has no letter or digit; --name gives another",
            printable(name)
        ),
    }
}

/// Package managers sort 1.0~rc1 before 1.0, as SemVer does 1.0-rc1.
pub fn system_version(version: &str) -> Result<Word> {
    match Word::reduced(&version.replacen('-', "~", 1), ".+~", ".") {
        Some(word) => Ok(word),
        None => bail!("the bundle's version has no letter or digit"),
    }
}

/// The numbers that a version starts with, which is all that CMake and Prefab take.
pub fn numeric_version(version: &str) -> Option<String> {
    let version = version.strip_prefix('v').unwrap_or(version);
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    let numbers = version[..end.unwrap_or(version.len())].split('.');
    let numbers: Vec<_> = numbers.take_while(|it| !it.is_empty()).take(4).collect();
    (!numbers.is_empty()).then(|| numbers.join("."))
}

/// The name that a wheel is imported by, which is also its name in file names (PEP 503, PEP 427).
pub fn module(name: &str) -> Result<String> {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    let module = parts.join("_").to_ascii_lowercase();
    ensure!(
        module.starts_with(|c: char| c.is_ascii_alphabetic())
            && !KEYWORDS.split_whitespace().any(|word| word == module),
        "Python cannot import a module called `{module}`; choose another name"
    );
    Ok(module)
}

pub fn python_version(version: &str) -> Result<String> {
    match version.parse::<pep440_rs::Version>() {
        Ok(version) => Ok(version.to_string()),
        Err(_) => bail!(
            "a wheel cannot have the version `{}`: PEP 440 takes such as 1.2.0, 1.2.0-rc1 and 1.2.0+cuda13",
            printable(version)
        ),
    }
}

/// Refuses a name that a format cannot spell.
pub fn check_name(format: Format, name: &str) -> Result<()> {
    match format {
        Format::Wheel => module(name).map(drop),
        _ => system_name(name).map(drop),
    }
}

/// Refuses a version that a format cannot spell.
pub fn check_version(format: Format, version: &str) -> Result<()> {
    if format == Format::Wheel {
        return python_version(version).map(drop);
    }
    let version = system_version(version)?;
    ensure!(
        !format.conventions().version_starts_with_digit
            || version.as_str().starts_with(|c: char| c.is_ascii_digit()),
        "the version `{version}` does not start with a digit, as that of a `{format}` must"
    );
    Ok(())
}

/// The name of the package that holds the debug information of `name`, if the format has one.
pub fn debug_name(format: Format, name: &Word) -> Option<String> {
    Some(format!("{name}{}", format.conventions().debug_suffix?))
}

/// Whether a file is called as a package of this bundle is. A wheel's tag may be any for its C library.
pub fn is_file_of(
    file: &str,
    format: Format,
    (name, version, target): (&str, &str, &Target),
) -> bool {
    let architecture = format.architecture(target.arch());
    let is_called = || -> Result<bool> {
        if format == Format::Wheel {
            let family = if target.libc() == Libc::Musl {
                "musl"
            } else {
                "many"
            };
            let (module, version) = (module(name)?, python_version(version)?);
            return Ok(
                file.starts_with(&format!("{module}-{version}-py3-none-{family}linux"))
                    && file.ends_with(&format!("_{architecture}.whl")),
            );
        }
        let (name, version) = (system_name(name)?, system_version(version)?);
        let mut names = debug_name(format, &name)
            .into_iter()
            .chain([name.to_string()]);
        Ok(names.any(|name| file == format.file_name(&name, version.as_str(), architecture)))
    };
    format.suits(target) && is_called().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_versions_are_spelled_for_each_format() {
        assert_eq!(module("Acme.GPU--2").unwrap(), "acme_gpu_2");
        assert!(module("3d").is_err() && module("lambda").is_err() && module("+").is_err());
        assert_eq!(python_version("1.2.0-rc1").unwrap(), "1.2.0rc1");
        assert!(python_version("nightly").is_err());
        assert_eq!(system_version("1.2-rc-1").unwrap().as_str(), "1.2~rc.1");
        assert_eq!(numeric_version("v1.2.3.4.5-rc1").unwrap(), "1.2.3.4");
        assert_eq!(numeric_version("nightly"), None);
    }

    #[test]
    fn a_bundle_owns_its_packages_and_not_those_of_a_bundle_with_a_longer_name() {
        let linux = target("aarch64-linux-gnu").unwrap();
        let android = target("aarch64-linux-android24").unwrap();
        for (file, format, target, is_its_own) in [
            ("acme_1.0-rc1-1_arm64.deb", Format::Deb, &linux, true),
            ("acme-dbg_1.0-rc1-1_aarch64.ipk", Format::Ipk, &linux, true),
            ("acme-1.0-rc1.oci.tar", Format::Oci, &linux, true),
            ("acme-dbg-1.0-rc1.oci.tar", Format::Oci, &linux, false),
            ("acme-dbg-1.0-rc1.aar", Format::Aar, &android, false),
        ] {
            let bundle = ("acme", "1.0-rc1", target);
            assert_eq!(is_file_of(file, format, bundle), is_its_own, "{file}");
        }
    }
}
