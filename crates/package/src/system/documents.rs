//! What Debian Policy asks every package to hold besides its own files.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use plugsmith_os::At;

use super::package::Package;
use crate::entry::Entry;
use crate::error::Result;
use crate::source::Source;

/// Words from the head of each licence that Policy 12.5 wants referred to and not quoted.
const COMMON: [&str; 4] = [
    "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION",
    "GNU GENERAL PUBLIC LICENSE",
    "GNU LESSER GENERAL PUBLIC LICENSE",
    "GNU Free Documentation License",
];

/// Where a bundle departs from Debian's own packages on purpose.
const OVERRIDES: &str = "\
# The files are those that were audited, and `plugsmith verify` holds them to their hashes.
# They keep their symbol tables, for backtraces.
@NAME@: unstripped-binary-or-object
# A bundle carries the libraries that a system may lack.
@NAME@: embedded-library
# The stubs that prefer the system's GPU loader have no code, and a plugin need not call the C library.
@NAME@: library-not-linked-against-libc
";

pub fn of(package: &Package<'_>, source: &Source) -> Result<Vec<Entry>> {
    let name = &package.name;
    let changelog = format!(
        "{name} ({}-1) unstable; urgency=medium\n\n  * Packaged from a plugsmith bundle.\n\n -- {}  Sat, 01 Jan 2000 00:00:00 +0000\n",
        package.version,
        package.maintainer.unwrap_or_default()
    );
    let path = format!("usr/share/doc/{name}/changelog.Debian.gz");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    let changelog = gzip
        .write_all(changelog.as_bytes())
        .and_then(|()| gzip.finish());
    Ok(vec![
        Entry::given(&path, changelog.at("write", Path::new(&path))?),
        Entry::given(
            format!("usr/share/doc/{name}/copyright"),
            copyright(package, source)?,
        ),
        Entry::given(
            format!("usr/share/lintian/overrides/{name}"),
            OVERRIDES.replace("@NAME@", name),
        ),
    ])
}

/// Quotes the project's own terms, and lists every licence file of the bundle.
fn copyright(package: &Package<'_>, source: &Source) -> Result<String> {
    let mut text = match &package.license {
        Some(license) => format!("The licence of {} is {license}.\n", package.name),
        None => format!("{} states no licence by name.\n", package.name),
    };
    text.extend(
        package
            .homepage
            .map(|address| format!("It comes from {address}\n")),
    );
    text += "Debian has the texts of the common licences in /usr/share/common-licenses.\n";
    let files = source.moved("licenses/", "");
    if !files.is_empty() {
        text += "\nThese files have the terms of the package and of all that it holds:\n\n";
    }
    text.extend(
        files
            .iter()
            .map(|file| format!("  /usr/lib/{}/licenses/{}\n", package.name, file.path)),
    );
    for file in files.iter().filter(|file| !file.path.contains('/')) {
        let terms = String::from_utf8(file.read()?).unwrap_or_default();
        let is_common = |line: &str| COMMON.contains(&line.trim());
        if !terms.is_empty() && !terms.lines().take(10).any(is_common) {
            text += &format!(
                "\n{}:\n\n{}\n",
                file.path,
                terms.replace('\r', "").trim_end()
            );
        }
    }
    Ok(text)
}
