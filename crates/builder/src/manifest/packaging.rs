//! The keys of `[package]` and `[target.TRIPLE]` that concern packages and the SDK.

use plugsmith_package::{Format, Settings, check_name, check_version};
use plugsmith_toolchains::Target;

use super::table::{Read, Table, Value};
use super::{Data, Text, settings, suggest};

pub(super) const KEYS: &[&str] = &[
    "description",
    "maintainer",
    "homepage",
    "formats",
    "headers",
    "python",
    "providers",
];

/// What a project says of its packages and its SDK.
#[derive(Debug)]
pub(crate) struct Packaging {
    /// Its `formats` are for the targets that name none.
    pub settings: Settings,
    /// The public headers. With them, even with none, the bundle has an SDK.
    pub headers: Option<Vec<Data>>,
    /// Files for a wheel's module.
    pub python: Vec<Data>,
}

impl Packaging {
    /// The settings of one target's bundle. `own` are the formats that the target names.
    pub fn of(&self, target: &Target, own: Option<&[Format]>) -> Settings {
        let mut settings = self.settings.clone();
        settings.formats = own.unwrap_or(&self.settings.formats).to_vec();
        settings.formats.retain(|format| format.suits(target));
        settings
    }
}

type Set<'a> = &'a dyn Fn(&mut Settings, String);

/// Refuses a name or version that one of the formats cannot have, before anything is built.
pub(super) fn check_identity<'f>(
    formats: impl IntoIterator<Item = &'f Format>,
    name: &Text,
    version: &Text,
) -> Read<()> {
    for &format in formats {
        check_name(format, &name.value).map_err(|why| name.mistake(why.to_string()))?;
        check_version(format, &version.value).map_err(|why| version.mistake(why.to_string()))?;
    }
    Ok(())
}

pub(super) fn read(package: &Table<'_>, targets: &[&Target]) -> Read<Packaging> {
    let mut settings = Settings::default();
    settings.formats = package.or_default("formats", |value| formats(value, targets))?;
    // Each value is checked as it is added, so that a mistake has its place.
    let mut add = |value: &Value<'_>, set: Set<'_>| {
        set(&mut settings, value.text()?.value);
        settings
            .check()
            .map_err(|error| value.mistake(error.to_string()))
    };
    let texts: [(_, Set<'_>); 3] = [
        ("description", &|it, text| it.description = Some(text)),
        ("maintainer", &|it, text| it.maintainer = Some(text)),
        ("homepage", &|it, text| it.homepage = Some(text)),
    ];
    for (key, set) in texts {
        package.get(key).map_or(Ok(()), |value| add(value, set))?;
    }
    let mut python = Vec::new();
    if let Some(table) = package.optional("python", |it| it.table(&[&["files", "requires"]]))? {
        python = table.each("files", settings::data)?;
        for value in table.or_default("requires", Value::list)? {
            add(&value, &|it, text| it.requires.push(text))?;
        }
    }
    let providers = package.optional("providers", |it| it.table(&[&["deb", "ipk", "rpm"]]))?;
    for (table, &format) in providers
        .iter()
        .flat_map(|it| Format::ALL.iter().map(move |format| (it, format)))
    {
        for value in table.or_default(format.name(), Value::entries)? {
            add(&value, &|it, package| {
                it.providers
                    .entry(format)
                    .or_default()
                    .insert(value.key.value.clone(), package);
            })?;
        }
    }
    let headers = package.optional("headers", |_| package.each("headers", settings::data))?;
    Ok(Packaging {
        settings,
        headers,
        python,
    })
}

/// A list of formats, each of which suits one of the targets.
pub(super) fn formats(value: &Value<'_>, targets: &[&Target]) -> Read<Vec<Format>> {
    let format = |name: &Text| {
        let Ok(format) = name.value.parse::<Format>() else {
            let known = Format::ALL.iter().map(|format| format.name());
            return Err(name
                .mistake(format!("unknown format `{name}`"))
                .help(suggest(&name.value, known)));
        };
        match targets.iter().any(|target| format.suits(target)) {
            true => Ok(format),
            false => Err(name
                .mistake(format!("`{name}` suits no target here"))
                .help("`aar` is for Android, and the other formats are for Linux")),
        }
    };
    value.texts()?.iter().map(format).collect()
}
