//! The keys that a backend, a plugin and a `when` all accept, and how they add up.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::Serialize;

use super::source::{Text, suggest};
use super::table::{Read, Table, Value};

/// Files for `share/` or `licenses/`.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Data {
    /// A pattern of files and folders.
    pub from: Text,
    /// Where below that folder they go, if not under their own names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Text>,
}

/// A library opened at run time.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Dlopen {
    /// Its soname.
    pub soname: String,
    /// `required`, `recommended` or `suggested`.
    pub priority: String,
    /// The feature that it enables.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature: Option<String>,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// Declares `Settings` and the operations that must treat all its lists and tables alike.
macro_rules! settings {
    (lists { $($list:ident = $list_key:literal),* } tables { $($table:ident = $table_key:literal: $read:expr),* }) => {
        /// How to build a plugin. The fields are the keys of `docs/manifest.md`.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
        pub struct Settings {
            $(
                #[doc = concat!("`", $list_key, "`")]
                #[serde(skip_serializing_if = "Vec::is_empty")]
                pub $list: Vec<Text>,
            )*
            $(
                #[doc = concat!("`", $table_key, "`; `None` withdraws an earlier value.")]
                #[serde(skip_serializing_if = "BTreeMap::is_empty")]
                pub $table: BTreeMap<String, Option<Text>>,
            )*
            /// `dlopen`
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub dlopen: Vec<Dlopen>,
            /// `data`
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub data: Vec<Data>,
            /// `licenses`
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub licenses: Vec<Data>,
        }

        impl Settings {
            pub(super) const KEYS: &[&str] = &[$($list_key,)* $($table_key,)* "dlopen", "data", "licenses"];

            pub(super) fn read(table: &Table<'_>) -> Read<Self> {
                let settings = Self {
                    $($list: table.texts($list_key)?,)*
                    $($table: table.named($table_key, $read)?.into_iter().collect(),)*
                    dlopen: table.each("dlopen", dlopen)?,
                    data: table.each("data", data)?,
                    licenses: table.each("licenses", data)?,
                };
                for gpu in &settings.gpus {
                    plugsmith_gpu::Gpu::parse(&gpu.value).map_err(|error| gpu.mistake(error.to_string()))?;
                }
                Ok(settings)
            }

            /// Adds settings that come later.
            pub(crate) fn extend(&mut self, later: &Self) {
                $(self.$list.extend(later.$list.iter().cloned());)*
                $(self.$table.extend(later.$table.clone());)*
                self.dlopen.extend(later.dlopen.iter().cloned());
                self.data.extend(later.data.iter().cloned());
                self.licenses.extend(later.licenses.iter().cloned());
            }

            /// Rewrites every string that may hold placeholders: `list` those in lists, where
            /// one may become several, and `single` the others.
            pub(crate) fn rewrite<E>(
                &mut self,
                list: impl Fn(&[Text]) -> Result<Vec<Text>, E>,
                single: impl Fn(&Text) -> Result<Text, E>,
            ) -> Result<(), E> {
                $(self.$list = list(&self.$list)?;)*
                $(for value in self.$table.values_mut().flatten() {
                    *value = single(value)?;
                })*
                for data in self.data.iter_mut().chain(&mut self.licenses) {
                    data.from = single(&data.from)?;
                    data.to = data.to.as_ref().map(&single).transpose()?;
                }
                Ok(())
            }
        }
    };
}

settings! {
    lists {
        sources = "sources", cflags = "cflags", conlyflags = "conlyflags", cxxflags = "cxxflags",
        include = "include", link = "link", ldflags = "ldflags", pkg_config = "pkg-config",
        features = "features", steps = "steps", packages = "packages", tools = "tools",
        libraries = "libraries", search = "search", gpus = "gpus", kernels = "kernels"
    }
    tables { defines = "defines": define, options = "options": option, env = "env": variable }
}

type Entry = (String, Option<Text>);

fn entry(value: &Value<'_>, yes: &str, no: Option<&str>) -> Read<Entry> {
    let name = &value.key;
    if name.value.is_empty() || name.value.contains(['=', '\0', ' ']) {
        return Err(name
            .mistake(format!("`{name}` cannot be a name"))
            .help("write `{ NAME = \"value\" }`"));
    }
    let text = match value.as_bool() {
        Some(true) => Some(name.with(yes)),
        Some(false) => no.map(|no| name.with(no)),
        None => Some(value.scalar()?),
    };
    Ok((name.value.clone(), text))
}

fn define(value: &Value<'_>) -> Read<Entry> {
    entry(value, "1", None)
}

fn option(value: &Value<'_>) -> Read<Entry> {
    entry(value, "ON", Some("OFF"))
}

pub(super) fn variable(value: &Value<'_>) -> Read<Entry> {
    entry(value, "1", Some("0"))
}

fn dlopen(value: &Value<'_>) -> Read<Dlopen> {
    const PRIORITIES: [&str; 3] = ["required", "recommended", "suggested"];
    let mut dlopen = Dlopen {
        soname: String::new(),
        priority: "recommended".to_owned(),
        feature: None,
        description: None,
    };
    if !value.is_table() {
        dlopen.soname = value.text()?.value;
        return Ok(dlopen);
    }
    let table = value.table(&[&["soname", "priority", "feature", "description"]])?;
    dlopen.soname = table
        .required("soname", "soname = \"libfoo.so.1\"")?
        .text()?
        .value;
    dlopen.feature = table
        .optional("feature", Value::text)?
        .map(|text| text.value);
    dlopen.description = table
        .optional("description", Value::text)?
        .map(|text| text.value);
    if let Some(priority) = table.optional("priority", Value::text)? {
        if !PRIORITIES.contains(&priority.value.as_str()) {
            let help = suggest(&priority.value, PRIORITIES);
            return Err(priority
                .mistake(format!("unknown priority `{priority}`"))
                .help(help));
        }
        dlopen.priority = priority.value;
    }
    Ok(dlopen)
}

pub(super) fn data(value: &Value<'_>) -> Read<Data> {
    if !value.is_table() {
        let from = value.text()?;
        return Ok(Data { from, to: None });
    }
    let table = value.table(&[&["from", "to"]])?;
    let from = table.required("from", "from = \"path\"")?.text()?;
    let to = table.optional("to", Value::text)?;
    if let Some(to) = to.as_ref().filter(|to| !super::stays_inside(&to.value)) {
        return Err(to.mistake("`to` must be a relative path that stays inside the folder"));
    }
    Ok(Data { from, to })
}

/// Whether a path, joined to a folder, names something in that folder.
pub(crate) fn stays_inside(path: &str) -> bool {
    let mut components = Path::new(path).components();
    components.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
