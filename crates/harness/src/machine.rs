//! Where a variant runs: on emulated CPUs that have its features, or on this machine.

use std::path::Path;
use std::process::Command;

use plugsmith_cpu::{Cpu, FeatureSet};
use plugsmith_os::shell;
use plugsmith_toolchains::{Emulator, Target};

use crate::{Model, Models, Result};

/// The ways to run a target's programs here.
#[derive(Debug)]
pub struct Machines {
    target: Target,
    emulated: Option<(Emulator, Models)>,
}

/// One CPU to run on.
pub(crate) enum Machine<'a> {
    Native,
    Emulated(&'a Emulator, &'a Models, String),
}

impl Machines {
    /// Emulated CPUs, and this machine for a variant that qemu cannot emulate.
    pub fn emulated(target: &Target, emulator: Emulator) -> Result<Self> {
        let models = Models::new(emulator.qemu(), target.arch())?;
        Ok(Self {
            target: target.clone(),
            emulated: Some((emulator, models)),
        })
    }

    /// This machine alone, with its real drivers.
    pub fn native(target: &Target) -> Self {
        Self {
            target: target.clone(),
            emulated: None,
        }
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    /// The machine for a variant, or why there is none.
    pub(crate) fn choose(&self, cpu: &Cpu) -> Result<Result<Machine<'_>, String>> {
        let mut reasons = Vec::new();
        if let Some((emulator, models)) = &self.emulated {
            match models.weakest_with(cpu)? {
                Ok(model) => return Ok(Ok(Machine::Emulated(emulator, models, model.name))),
                Err(lacking) => reasons.push(format!("this qemu has no CPU with {lacking}")),
            }
        }
        let absent = |name| plugsmith_runtime::cpu_has(name) != Some(true);
        let lacking: FeatureSet = cpu.requires().iter().filter(|f| absent(f.name())).collect();
        reasons.push(match self.target.is_host() {
            true if lacking.is_empty() => return Ok(Ok(Machine::Native)),
            true => format!("this machine lacks {lacking}"),
            false => format!("this machine is not {}", self.target),
        });
        Ok(Err(reasons.join(", and ")))
    }

    /// The emulated CPUs above the one that [`choose`](Self::choose) gives.
    pub(crate) fn above(&self, cpu: &Cpu) -> Result<Vec<Machine<'_>>> {
        let Some((emulator, models)) = &self.emulated else {
            return Ok(Vec::new());
        };
        let machine = |model: Model| Machine::Emulated(emulator, models, model.name);
        Ok(models.above(cpu)?.into_iter().map(machine).collect())
    }
}

impl Machine<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::Emulated(_, _, model) => model,
        }
    }

    /// qemu with its options and environment, unless programs run by themselves.
    fn emulator(&self) -> Option<Command> {
        match self {
            Self::Native => None,
            Self::Emulated(emulator, models, model) => {
                Some(emulator.command(&models.argument(model)))
            }
        }
    }

    /// A command that runs `program`, with no arguments yet.
    pub fn command(&self, program: &Path) -> Command {
        let Some(mut emulator) = self.emulator() else {
            return Command::new(program);
        };
        emulator.arg(program);
        emulator
    }

    /// A shell script that runs its arguments as [`command`](Self::command) would.
    pub fn script(&self) -> String {
        let (mut script, mut line) = ("#!/bin/sh\n".to_owned(), String::new());
        if let Some(emulator) = self.emulator() {
            for (name, value) in emulator.get_envs() {
                let value = shell::quote(&value.unwrap_or_default().to_string_lossy());
                script += &format!("export {}={value}\n", name.display());
            }
            line = shell::line(&emulator);
        }
        format!("{script}exec {line} \"$@\"\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::Folder;

    /// `env` would take such a path for a variable, print the environment and succeed.
    #[test]
    fn a_native_program_runs_though_its_path_has_an_equals_sign() {
        let folder = Folder::new().unwrap();
        let program = folder
            .write("arch=x86/test", "#!/bin/sh\nexit 3\n")
            .unwrap();
        let mut scripted = Command::new(folder.write("run", Machine::Native.script()).unwrap());
        scripted.arg(&program);
        for mut command in [Machine::Native.command(&program), scripted] {
            let mut child = plugsmith_os::process::spawn(&mut command).unwrap();
            assert_eq!(child.wait().unwrap().code(), Some(3));
        }
    }
}
