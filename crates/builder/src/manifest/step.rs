//! Steps, and how they are read.

use std::collections::BTreeMap;

use serde::Serialize;

use super::table::{Read, Value, file_name};
use super::{Text, plugin, settings, stays_inside};

/// `[step.NAME]`: work that does not depend on the CPU variant.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Step {
    /// Its name. In a plan, it also tells apart the runs of one step.
    pub name: Text,
    /// The program and its arguments; empty for a step that only embeds.
    pub command: Vec<Text>,
    /// Patterns of the files that it reads.
    pub inputs: Vec<Text>,
    /// The files that it writes in its folder.
    pub outputs: Vec<Text>,
    /// Where it lists what else it read.
    pub depfile: Option<Text>,
    /// Files to turn into C arrays, by the array's name.
    pub embed: BTreeMap<String, Text>,
    /// Programs that the build host must have.
    pub tools: Vec<Text>,
    /// Environment variables.
    pub env: BTreeMap<String, Text>,
}

pub(super) fn step(value: &Value<'_>) -> Read<Step> {
    let table = value.table(&[&[
        "command", "inputs", "outputs", "depfile", "embed", "tools", "env",
    ]])?;
    let env = table.named("env", settings::variable)?.into_iter();
    let step = Step {
        name: file_name(value.key.clone())?,
        command: table.or_default("command", plugin::command)?,
        inputs: table.texts("inputs")?,
        outputs: table
            .texts("outputs")?
            .into_iter()
            .map(in_out)
            .collect::<Read<_>>()?,
        depfile: table.optional("depfile", |value| in_out(value.text()?))?,
        embed: table.named("embed", array)?.into_iter().collect(),
        tools: table.texts("tools")?,
        env: env
            .filter_map(|(name, value)| Some((name, value?)))
            .collect(),
    };
    if step.command.is_empty() && step.embed.is_empty() {
        let name = &step.name;
        return Err(name
            .mistake(format!("step `{name}` does nothing"))
            .help("add `command` or `embed`"));
    }
    Ok(step)
}

/// The name of a file in a step's folder, which may be written with or without `{out}/`.
fn in_out(text: Text) -> Read<Text> {
    let name = text.value.strip_prefix("{out}/").unwrap_or(&text.value);
    if !stays_inside(name) {
        return Err(text
            .mistake("a step writes only in `{out}`")
            .help("give a path relative to that folder"));
    }
    Ok(text.with(name))
}

fn array(value: &Value<'_>) -> Read<(String, Text)> {
    let name = &value.key;
    let is_identifier = name.value.starts_with(|c: char| !c.is_ascii_digit())
        && name
            .value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        return Err(name.mistake(format!("`{name}` is not a name in C")));
    }
    Ok((name.value.clone(), value.text()?))
}
