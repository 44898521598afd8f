//! Fills in the placeholders that a cell decides, and finds the steps that it needs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::manifest::{
    Library, Meson, Mistake, Recipe, Step, TargetSettings, Text, Variant, suggest,
};
use crate::{Manifest, template};

const NAMES: &[&str] = &[
    "root",
    "out",
    "name",
    "version",
    "target",
    "arch",
    "variant",
    "backend",
    "sysroot",
    "cc",
    "cxx",
    "gpu",
    "gpu.number",
    "gpus",
    "jobs",
    "step.NAME",
    "env.NAME",
];

/// What tells one run of a step from another: the placeholders that it names, with their values.
type Qualifiers = BTreeMap<&'static str, String>;

pub(super) struct Scope<'a> {
    manifest: &'a Manifest,
    target: &'a TargetSettings,
    variant: &'a Variant,
    backend: Option<&'a str>,
    name: &'a str,
    gpus: Vec<String>,
    /// The steps being expanded, the outermost first.
    open: RefCell<Vec<(String, Qualifiers)>>,
    steps: RefCell<Vec<Step>>,
}

impl<'a> Scope<'a> {
    pub fn new(
        manifest: &'a Manifest,
        target: &'a TargetSettings,
        variant: &'a Variant,
        backend: Option<&'a str>,
        name: &'a str,
        gpus: &[Text],
    ) -> Self {
        Self {
            manifest,
            target,
            variant,
            backend,
            name,
            gpus: gpus.iter().map(|gpu| gpu.value.clone()).collect(),
            open: RefCell::default(),
            steps: RefCell::default(),
        }
    }

    /// The steps that were named, each after those that it names.
    pub fn into_steps(self) -> Vec<Step> {
        self.steps.into_inner()
    }

    pub fn single(&self, text: &Text) -> Result<Text, Mistake> {
        template::substitute(text, |name| self.value(text, name, None))
    }

    pub fn list(&self, texts: &[Text]) -> Result<Vec<Text>, Mistake> {
        let mut expanded = Vec::new();
        for text in texts {
            if !template::names(&text.value).any(|name| matches!(name, "gpu" | "gpu.number")) {
                expanded.push(self.single(text)?);
                continue;
            }
            if self.gpus.is_empty() {
                return Err(text
                    .mistake(format!("this names a GPU, but `{}` has none", self.name))
                    .help("give the plugin or its backend a list, such as `gpus = [\"sm_75\"]`"));
            }
            for gpu in &self.gpus {
                expanded.push(template::substitute(text, |name| {
                    self.value(text, name, Some(gpu))
                })?);
            }
        }
        Ok(expanded)
    }

    /// The test command, which also knows the bundle.
    pub fn test(&self, words: &[Text]) -> Result<Vec<Text>, Mistake> {
        let word = |text| {
            template::substitute(text, |name| match name {
                "plugin" | "bundle" => Ok(format!("{{{name}}}")),
                _ => self.value(text, name, None),
            })
        };
        words.iter().map(word).collect()
    }

    pub fn recipe(&self, recipe: &Recipe) -> Result<Recipe, Mistake> {
        Ok(match recipe {
            Recipe::Sources => Recipe::Sources,
            Recipe::Cmake {
                folder,
                cmake_target,
            } => Recipe::Cmake {
                folder: self.single(folder)?,
                cmake_target: self.single(cmake_target)?,
            },
            Recipe::Cargo { folder } => Recipe::Cargo {
                folder: self.single(folder)?,
            },
            Recipe::Command {
                command,
                output,
                inputs,
            } => Recipe::Command {
                command: self.list(command)?,
                output: self.single(output)?,
                inputs: self.list(inputs)?,
            },
            Recipe::Prebuilt { file } => Recipe::Prebuilt {
                file: self.single(file)?,
            },
        })
    }

    pub fn meson(&self, meson: &Meson) -> Result<Meson, Mistake> {
        Ok(Meson {
            folder: self.single(&meson.folder)?,
            meson_target: self.single(&meson.meson_target)?,
        })
    }

    pub fn library(&self, library: &Library) -> Result<Library, Mistake> {
        let mut library = library.clone();
        for headers in &mut library.headers {
            headers.from = self.single(&headers.from)?;
            headers.to = headers.to.as_ref().map(|to| self.single(to)).transpose()?;
        }
        Ok(library)
    }

    /// Expands the step that `name` names, and returns the name of that run of it.
    pub fn step(&self, name: &Text) -> Result<Text, Mistake> {
        let known = &self.manifest.steps;
        let Some(step) = known.iter().find(|step| step.name == *name) else {
            let help = suggest(&name.value, known.iter().map(|step| &step.name.value));
            return Err(name.mistake(format!("unknown step `{name}`")).help(help));
        };
        if self
            .open
            .borrow()
            .iter()
            .any(|(open, _)| *open == name.value)
        {
            return Err(name.mistake(format!("step `{name}` needs its own output")));
        }
        self.open
            .borrow_mut()
            .push((name.value.clone(), Qualifiers::new()));
        let table = |table: &BTreeMap<String, Text>| {
            let entries = table
                .iter()
                .map(|(key, text)| Ok((key.clone(), self.single(text)?)));
            entries.collect::<Result<_, Mistake>>()
        };
        let mut run = Step {
            name: step.name.clone(),
            command: self.list(&step.command)?,
            inputs: self.list(&step.inputs)?,
            outputs: self.list(&step.outputs)?,
            depfile: step
                .depfile
                .as_ref()
                .map(|text| self.single(text))
                .transpose()?,
            embed: table(&step.embed)?,
            tools: step.tools.clone(),
            env: table(&step.env)?,
        };
        let (_, qualifiers) = self.open.borrow_mut().pop().unwrap_or_default();
        for (key, mut value) in qualifiers {
            if key == "gpus" {
                value = crate::stamp::digest(&value)[..8].to_owned();
            }
            run.name.value = format!("{}@{value}", run.name);
        }
        let name = run.name.clone();
        let mut steps = self.steps.borrow_mut();
        if steps.iter().all(|step| step.name != name) {
            steps.push(run);
        }
        Ok(name)
    }

    /// Notes that the steps being expanded depend on `value`, and returns it.
    fn qualify(&self, key: &'static str, value: &str) -> String {
        for (_, qualifiers) in self.open.borrow_mut().iter_mut() {
            qualifiers.insert(key, value.to_owned());
        }
        value.to_owned()
    }

    fn value(&self, text: &Text, name: &str, gpu: Option<&str>) -> Result<String, Mistake> {
        let later = || format!("{{{name}}}");
        Ok(match (name, gpu) {
            ("root" | "out" | "jobs", _) => later(),
            ("sysroot" | "cc" | "cxx", _) => {
                self.qualify("target", &self.target.name);
                later()
            }
            ("version", _) => self.manifest.version.clone(),
            ("name", _) => self.qualify("name", self.name),
            ("target", _) => self.qualify("target", &self.target.name),
            ("arch", _) => self.qualify("arch", self.target.target.arch().name()),
            ("variant", _) if self.open.borrow().is_empty() => self.variant.name.clone(),
            ("variant", _) => {
                return Err(text
                    .mistake("a step cannot name `{variant}`: it runs once for all variants")
                    .help("work for each variant belongs in a `command` or `cmake` plugin"));
            }
            ("backend", _) => match self.backend {
                Some(backend) => self.qualify("backend", backend),
                None => return Err(text.mistake(format!("`{}` has no backend to name", self.name))),
            },
            ("gpus", _) => self.qualify("gpus", &self.gpus.join(";")),
            ("gpu" | "gpu.number", Some(gpu)) => {
                self.qualify("gpus", &self.gpus.join(";"));
                let number = gpu.trim_start_matches(|c: char| !c.is_ascii_digit());
                if name == "gpu" { gpu } else { number }.to_owned()
            }
            ("gpu" | "gpu.number", None) => {
                return Err(text
                    .mistake(format!(
                        "`{{{name}}}` repeats an item of a list, and this is not one"
                    ))
                    .help("`{gpus}` is all of them in one string"));
            }
            _ => match name.split_once('.') {
                Some(("env", _)) => later(),
                Some(("step", step)) => format!("{{step.{}}}", self.step(&text.with(step))?),
                _ => {
                    let help =
                        format!("{}; a literal brace is written twice", suggest(name, NAMES));
                    let help = help.replace("?; a", "? A");
                    return Err(text
                        .mistake(format!("unknown placeholder `{{{name}}}`"))
                        .help(help));
                }
            },
        })
    }
}
