//! The operating systems that have a name, and what each has. The table is data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use plugsmith_spelling::{all_nearest, did_you_mean, normalise};
use serde::Deserialize;

use crate::{Libc, Version, policy};

/// A release of an operating system, or a promise about many such as `manylinux_2_28`.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    name: String,
    #[serde(default)]
    also: Vec<String>,
    #[serde(default)]
    libc: Libc,
    glibc: Option<Version>,
    api: Option<u32>,
    /// The version of Android that has that level.
    release: Option<String>,
    /// The CUDA version of the driver that it comes with.
    cuda: Option<String>,
    /// The newest symbol version of each family, such as `GLIBCXX`.
    #[serde(default)]
    newest: BTreeMap<String, Version>,
    /// Whether it has what the library policy says of a manylinux tag.
    #[serde(default)]
    manylinux: bool,
    #[serde(rename = "source")]
    _source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(rename = "sources")]
    _sources: BTreeMap<String, String>,
    systems: Vec<System>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/systems.toml")).expect("the table of systems is valid")
});

impl System {
    /// All of them, in the table's order.
    pub fn all() -> &'static [Self] {
        &TABLE.systems
    }

    /// The system of this name. Letter case, spaces, hyphens, dots and underscores do not matter.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let wanted = normalise(name);
        let names = || {
            let all = Self::all().iter();
            all.flat_map(|it| {
                [&it.name]
                    .into_iter()
                    .chain(&it.also)
                    .map(move |name| (normalise(name), it))
            })
        };
        if let Some((_, system)) = names().find(|(known, _)| *known == wanted) {
            return Ok(system);
        }
        // Another release is no slip of the finger, so all of the family's are shown.
        let family = |key: &str| String::from_iter(key.chars().take_while(|c| !c.is_ascii_digit()));
        let families = all_nearest(&family(&wanted), names().map(|it| family(&it.0)));
        let near = names().filter(|it| families.contains(&family(&it.0)));
        let mut near: Vec<_> = near.map(|it| it.1.name()).collect();
        near.dedup();
        let hint = android_hint(&wanted).or_else(|| did_you_mean(near));
        let hint = hint.unwrap_or_else(|| {
            "the names are like `ubuntu-22.04`, `debian-11`, `rhel-8`, `jetpack-5`, \
             `yocto-kirkstone`, `android-29` and `manylinux_2_28`"
                .to_owned()
        });
        Err(format!(
            "unknown system `{}`; {hint}",
            plugsmith_input::printable(name)
        ))
    }

    /// Its usual name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its other names.
    pub fn aliases(&self) -> &[String] {
        &self.also
    }

    /// Its C library.
    pub fn libc(&self) -> Libc {
        self.libc
    }

    /// Its release of glibc, if that is its C library.
    pub fn glibc(&self) -> Option<Version> {
        self.glibc
    }

    /// Its API level, if it is Android.
    pub fn android_api(&self) -> Option<u32> {
        self.api
    }

    /// The CUDA version of the driver that it comes with, if it has one.
    pub(crate) fn cuda(&self) -> Option<plugsmith_gpu::Version> {
        self.cuda.as_ref()?.parse().ok()
    }

    /// The newest symbol version that it has of a family such as `GLIBCXX`, if that is known.
    pub(crate) fn newest(&self, family: &str) -> Option<Version> {
        // These have had one version since before any of these systems.
        let is_common = self.manylinux || ["CXXABI_TM", "CXXABI_ARM"].contains(&family);
        match is_common {
            true => policy::manylinux_limit(self.glibc?.min(Version::new(2, 41)), family),
            false => self.newest.get(family).copied(),
        }
    }

    /// Whether it always has a library, apart from those that every system with its C library has.
    pub(crate) fn has(&self, soname: &str) -> bool {
        self.manylinux && policy::manylinux_has(soname)
            || soname == "libz.so.1" && self.newest.contains_key("ZLIB")
    }
}

/// The name to use, if a normalised name gives a version of Android in place of its API level.
fn android_hint(wanted: &str) -> Option<String> {
    let number = wanted.strip_prefix("android")?;
    System::all().iter().find_map(|system| {
        let (release, api) = (system.release.as_ref()?, system.api?);
        matches!(number.strip_prefix(&normalise(release)), Some("" | "0")).then(|| {
            format!(
                "Android {release} is API level {api}, so write `{}`",
                system.name
            )
        })
    })
}

/// Reads a release of glibc, such as `2.28`, and refuses a version that cannot be one.
pub fn glibc_release(text: &str) -> Result<Version, String> {
    let text = text.trim();
    let parts: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
    if let (Ok([2, ..100] | [2, ..100, _]), Ok(version)) = (parts.as_deref(), text.parse()) {
        return Ok(version);
    }
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let hint = match (System::named(text), digits.strip_prefix('2')) {
        (Ok(system), _) => format!("`{}` is a system", system.name),
        (_, Some(minor)) if minor.len() == 2 => format!("did you mean `2.{minor}`?"),
        _ if digits.len() == 2 && ("17".."60").contains(&&*digits) => {
            format!("did you mean `2.{digits}`?")
        }
        _ => "they are like `2.28`".to_owned(),
    };
    Err(format!(
        "`{}` is not a version of glibc; {hint}",
        plugsmith_input::printable(text)
    ))
}

#[test]
fn every_row_has_its_source_and_a_name_of_its_own() {
    assert!(System::all().len() >= 25);
    for system in System::all() {
        assert!(TABLE._sources.contains_key(&system._source), "{system:?}");
        assert_eq!(
            system.glibc.is_some(),
            system.libc == Libc::Glibc,
            "{system:?}"
        );
        assert_eq!(
            system.api.is_some(),
            system.libc == Libc::Bionic,
            "{system:?}"
        );
        assert_eq!(
            system.glibc.is_some(),
            system.newest("GLIBCXX").is_some(),
            "{system:?}"
        );
        assert_eq!(system.cuda.is_some(), system.cuda().is_some(), "{system:?}");
        for name in system.also.iter().chain([&system.name]) {
            assert_eq!(
                System::named(&name.to_uppercase().replace('-', " ")),
                Ok(system)
            );
        }
    }
}
