//! Which package a library came from, and under what licence.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::conda;
use crate::debian::unpack::INDEX;
use crate::folder::{children, descendants, file_name};
use crate::process::{output, word};

/// The package that a file came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The package's name.
    pub package: String,
    /// Its version.
    pub version: String,
    /// Its package URL, such as `pkg:deb/debian/libze1@1.8.12-1`.
    pub purl: String,
    /// Its licence files: the package's own first, then the standard texts that it refers to.
    pub licenses: Vec<PathBuf>,
}

impl Origin {
    /// Looks a file up in the cache's packages and wheels, then in this machine's packages.
    pub fn of(file: &Path) -> Option<Self> {
        let file = file.canonicalize().ok()?;
        let in_tree = |root| {
            let found = unpacked(root, &file).or_else(|| wheel(root, &file));
            found.or_else(|| in_environment(root, &file))
        };
        file.ancestors()
            .skip(1)
            .find_map(in_tree)
            .or_else(|| installed(&file))
    }

    fn debian(root: &Path, package: &str, version: &str) -> Self {
        let copyright = root.join("usr/share/doc").join(package).join("copyright");
        let licenses = with_common(
            copyright
                .is_file()
                .then_some(copyright)
                .into_iter()
                .collect(),
        );
        Self {
            purl: format!("pkg:deb/debian/{package}@{}", version.replace('+', "%2B")),
            package: package.to_owned(),
            version: version.to_owned(),
            licenses,
        }
    }
}

/// Adds the common licences that these files refer to and do not quote (Debian Policy 12.5).
fn with_common(mut licenses: Vec<PathBuf>) -> Vec<PathBuf> {
    let text: Vec<u8> = licenses.iter().flat_map(fs::read).flatten().collect();
    let text = String::from_utf8_lossy(&text);
    let referred = |licence: &PathBuf| {
        let ends = |rest: &str| !rest.starts_with('-') && !rest.starts_with(".1");
        text.split(&word(licence)).skip(1).any(ends)
    };
    let common = children(Path::new("/usr/share/common-licenses"));
    licenses.extend(common.into_iter().filter(referred));
    licenses
}

fn unpacked(root: &Path, file: &Path) -> Option<Origin> {
    let name = format!("./{}", word(file.strip_prefix(root).ok()?));
    let lists = |list: &PathBuf| {
        fs::read_to_string(list).is_ok_and(|it| it.lines().any(|line| line == name))
    };
    let list = file_name(&children(&root.join(INDEX)).into_iter().find(lists)?);
    let (package, version) = list.split_once('_')?;
    Some(Origin::debian(root, package, version))
}

fn wheel(root: &Path, file: &Path) -> Option<Origin> {
    use std::os::unix::fs::MetadataExt;
    let inode = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    // By inode, because the catalog may have given the file a second name.
    let lists = |info: &PathBuf| {
        let record = fs::read_to_string(info.join("RECORD")).unwrap_or_default();
        let mut files = record
            .lines()
            .filter_map(|line| Some(root.join(line.split(',').next()?)));
        files.any(|listed| inode(&listed) == inode(file))
    };
    let info = crate::pypi::records(root).into_iter().find(lists)?;
    let (package, version) = info.file_stem()?.to_str()?.split_once('-')?;
    let package = package.replace('_', "-").to_lowercase();
    let mut licenses = descendants(&info);
    licenses.retain(|path| {
        let name = word(path.strip_prefix(&info).unwrap_or(path)).to_uppercase();
        ["LICEN", "COPYING", "NOTICE"]
            .iter()
            .any(|start| name.starts_with(start))
    });
    let purl = format!("pkg:pypi/{package}@{version}");
    Some(Origin {
        package,
        version: version.to_owned(),
        purl,
        licenses: with_common(licenses),
    })
}

fn in_environment(root: &Path, file: &Path) -> Option<Origin> {
    let within = file.strip_prefix(root).ok()?;
    let record = conda::installed(root).find(|it| it.files.iter().any(|own| own == within))?;
    Some(Origin {
        purl: conda::purl(&record.pin()),
        licenses: record.licenses(root),
        package: record.name,
        version: record.version,
    })
}

fn installed(file: &Path) -> Option<Origin> {
    let query = |args: &[&str]| output(Command::new("dpkg-query").args(args)).ok();
    // dpkg knows a file by the path in its package, which may be the one before /usr was merged.
    let path = word(file);
    let inside = path.strip_prefix("/usr")?;
    let owners = query(&["-S", &path]).or_else(|| query(&["-S", inside]))?;
    let owner = owners
        .lines()
        .last()?
        .split_once(": ")?
        .0
        .split(", ")
        .next()?;
    let fields = query(&["-W", "-f=${Package} ${Version}", owner])?;
    let (package, version) = fields.split_once(' ')?;
    Some(Origin::debian(Path::new("/"), package, version))
}
