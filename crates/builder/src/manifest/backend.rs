//! Backends, and how they are read.

use super::table::{Read, Value, file_name};
use super::target::target_patterns;
use super::{Settings, TargetSettings, Text};

/// `[backend.NAME]`.
#[derive(Debug)]
pub(crate) struct Backend {
    pub name: Text,
    pub optional: bool,
    pub headers: Vec<Text>,
    pub targets: Vec<Text>,
    pub settings: Settings,
}

pub(super) fn backend(value: &Value<'_>, targets: &[TargetSettings]) -> Read<Backend> {
    let table = value.table(&[&["optional", "headers", "targets"], Settings::KEYS])?;
    Ok(Backend {
        name: file_name(value.key.clone())?,
        optional: table.or_default("optional", Value::flag)?,
        headers: table.texts("headers")?,
        targets: target_patterns(table.texts("targets")?, targets)?,
        settings: Settings::read(&table)?,
    })
}
