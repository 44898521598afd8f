//! Fleet files, which describe many devices.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;

pub(crate) const MOST_DEVICES: usize = 1000;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Fleet {
    schema: Option<u32>,
    #[serde(default)]
    device: Vec<toml::Table>,
}

/// An entry's keys are the options' names, so the options' own parser reads them.
pub(crate) fn parse_fleet<Args: Parser>(text: &str) -> Result<Vec<(String, Args)>> {
    let fleet: Fleet = toml::from_str(text.trim_start_matches('\u{feff}'))?;
    if let Some(schema) = fleet.schema.filter(|&schema| schema != 1) {
        bail!("it has schema {schema}, and this plugsmith reads schema 1");
    }
    ensure!(!fleet.device.is_empty(), "it has no [[device]]");
    let mut entries: Vec<(String, Args)> = Vec::new();
    for (number, mut table) in (1..).zip(fleet.device) {
        let Some(toml::Value::String(name)) = table.remove("name") else {
            bail!("device {number} has no `name`");
        };
        ensure!(
            entries.iter().all(|it| it.0 != name),
            "two devices are named `{name}`"
        );
        ensure!(
            entries.len() < MOST_DEVICES,
            "refused: more than the limit of {MOST_DEVICES} devices"
        );
        let entry = parse_entry(table).with_context(|| format!("device `{name}`"))?;
        entries.push((name, entry));
    }
    Ok(entries)
}

fn parse_entry<Args: Parser>(table: toml::Table) -> Result<Args> {
    const KEYS: [&str; 12] = [
        "board",
        "system",
        "cpu",
        "at-least",
        "cflags",
        "sysroot",
        "glibc",
        "page-size",
        "gpu",
        "cuda",
        "provided",
        "device",
    ];
    let mut words = Vec::new();
    for (key, value) in table {
        let option = key.to_lowercase().replace('_', "-");
        ensure!(
            KEYS.contains(&&*option),
            "unknown key `{key}`; the keys are name, {}",
            KEYS.join(", ")
        );
        let values = value.as_array().cloned().unwrap_or_else(|| vec![value]);
        for value in values {
            // As a number, glibc 2.30 would be 2.3.
            let text = value
                .as_str()
                .ok_or_else(|| anyhow!("the value of `{key}` must be in quotes"))?;
            words.push(format!("--{option}={text}"));
        }
    }
    Args::try_parse_from(words).map_err(|error| {
        let text = error.render().to_string();
        anyhow!(
            "{}",
            text.lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })
}
