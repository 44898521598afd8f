//! The API level at which Android gained each library, symbol version and symbol. The table is data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::pattern::matches;

/// Patterns, by their level.
type Levels = BTreeMap<u32, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    private: Vec<String>,
    folders: Vec<String>,
    libraries: Levels,
    versions: Levels,
    symbols: Levels,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/android.toml")).expect("the table of API levels is valid")
});

fn level(levels: &Levels, name: &str) -> Option<u32> {
    let mut all = levels.iter();
    Some(
        *all.find(|it| it.1.iter().any(|pattern| matches(pattern, name)))?
            .0,
    )
}

/// Whether a library is known to be part of the platform, and closed to apps.
pub(crate) fn is_private(soname: &str) -> bool {
    TABLE.private.iter().any(|it| it == soname)
}

/// Whether a device could have a library at this path.
pub(crate) fn is_on_device(path: &str) -> bool {
    TABLE.folders.iter().any(|it| matches(it, path))
}

/// Of a public library that not every level has.
pub(crate) fn library_since(soname: &str) -> Option<u32> {
    level(&TABLE.libraries, soname)
}

/// Of one of bionic's symbol versions.
pub(crate) fn version_since(version: &str) -> Option<u32> {
    level(&TABLE.versions, version)
}

/// Of a symbol that has the version `LIBC`, and that not every level has.
pub(crate) fn symbol_since(name: &str) -> Option<u32> {
    level(&TABLE.symbols, name)
}
