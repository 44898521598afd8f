//! `[library.NAME]`: what it has beyond the keys of a plugin.

use toml::de::DeTable;

use super::plugin::{self, Archive, Library};
use super::table::{Read, Table, Value, entries, syntax};
use super::{Plugin, Recipe, Settings, TargetSettings, settings};

const KEYS: &[&str] = &[
    "static", "floor", "headers", "archive", "sha256", "version", "license",
];

/// The libraries that stand in for a package which a target lacks, by that package's name.
const BUILT_IN: &str = include_str!("../../data/libraries.toml");

pub(super) fn read(value: &Value<'_>, targets: &[TargetSettings]) -> Read<Plugin> {
    let table = value.table(&[plugin::RECIPES, plugin::KEYS, KEYS, Settings::KEYS])?;
    let library = Library {
        is_static: table.or_default("static", Value::flag)?,
        floor: table.or_default("floor", Value::flag)?,
        headers: table.each("headers", settings::data)?,
        archive: archive(&table)?,
        version: table.optional("version", |it| Ok(it.text()?.value))?,
        license: table.optional("license", |it| Ok(it.text()?.value))?,
        package: None,
    };
    if let Some(Value { key, .. }) = table.get("kernels") {
        return Err(key
            .mistake("`kernels` has no effect on a library")
            .help("it is a plugin's promise"));
    }
    let is_static = library.is_static;
    let mut read = plugin::from_table(value, &table, targets, &[])?;
    if let Recipe::Command { output, .. } = &mut read.recipe
        && is_static
        && table.get("output").is_none()
    {
        *output = output.with("{out}/lib{name}.a");
    }
    read.library = Some(library);
    Ok(read)
}

fn archive(table: &Table<'_>) -> Read<Option<Archive>> {
    if table.get("archive").is_none() && table.get("sha256").is_none() {
        return Ok(None);
    }
    let location = table.required("archive", "archive = \"fft-1.0.tar.gz\"")?;
    let pin = table.required("sha256", "sha256 = \"…\"")?.text()?;
    if pin.value.len() != 64 || !pin.value.chars().all(|c| c.is_ascii_hexdigit()) {
        return Err(pin
            .mistake("this is no SHA-256")
            .help("give the 64 hexadecimal digits that `sha256sum` prints"));
    }
    Ok(Some(Archive {
        location: location.text()?,
        sha256: pin.value.to_ascii_lowercase(),
    }))
}

/// Checks the manifest's libraries against its plugins, and adds the built-in ones.
pub(super) fn complete(mut libraries: Vec<Plugin>, plugins: &[Plugin]) -> Read<Vec<Plugin>> {
    for Plugin { name, .. } in &libraries {
        if plugins.iter().any(|plugin| plugin.name == *name) {
            return Err(name
                .mistake(format!("`{name}` is both a library and a plugin"))
                .help("give one of them another name"));
        }
    }
    let document = DeTable::parse(BUILT_IN).map_err(|error| syntax(BUILT_IN, &error))?;
    for package in entries(document.get_ref()) {
        for value in package.entries()? {
            let mut own = read(&value, &[])?;
            if let Some(library) = &mut own.library {
                library.package = Some(package.key.value.clone());
            }
            let mut declared = libraries.iter().chain(plugins);
            if declared.all(|declared| declared.name != own.name) {
                libraries.push(own);
            }
        }
    }
    Ok(libraries)
}
