//! Loads and exercises one variant of one plugin.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_toolchains::Toolchain;

use crate::folder::Folder;
use crate::machine::Machine;
use crate::watchdog::{End, Finished, watch};
use crate::{Case, Machines, Result, Status, Suite, build_runner, gpu};

/// The runner times each case itself, and plans no more than this many.
const MOST_CASES: u32 = 256;

/// The exit status by which a test says that it could not run, as in Automake and Meson.
const SKIP_STATUS: i32 = 77;

/// How many lines of a failed command's output are kept.
const KEPT_LINES: usize = 40;

/// A variant of a plugin in an unpacked bundle.
#[derive(Clone, Debug)]
pub struct Subject {
    /// The plugin's name.
    pub plugin: String,
    /// The variant's name.
    pub variant: String,
    /// The CPU that the variant claims to run on.
    pub cpu: Cpu,
    /// The bundle's folder, as an absolute path.
    pub bundle: PathBuf,
    /// The library, as an absolute path.
    pub library: PathBuf,
    /// The sonames that it needs or opens.
    pub uses: Vec<String>,
    /// The sonames that it needs and that the bundle leaves to the device.
    pub expected: Vec<String>,
    /// The sonames that the host application has loaded already.
    pub provided: Vec<String>,
    /// The project's own test, if it has one: a program and its arguments.
    pub command: Vec<String>,
    /// Where that runs, as an absolute path.
    pub folder: PathBuf,
}

/// Tests the plugins of one target. Threads can share it.
#[derive(Debug)]
pub struct Tester {
    machines: Machines,
    folder: Folder,
    /// How long one case may take.
    pub timeout: Duration,
    /// Start a new process for every case, and not only after a failure.
    pub isolate: bool,
}

impl Tester {
    /// Compiles the conformance runner with `toolchain`.
    pub fn new(toolchain: &Toolchain, machines: Machines) -> Result<Self> {
        let folder = Folder::new()?;
        build_runner(toolchain, &folder.path().join("runner"))?;
        Ok(Self {
            machines,
            folder,
            timeout: Duration::from_secs(120),
            isolate: false,
        })
    }

    /// Runs every case of a subject on its weakest CPU. What a plugin does cannot make this fail.
    pub fn test(&self, subject: &Subject) -> Result<Suite> {
        let target = self.machines.target().name();
        let skipped = |why: &str| Suite::skipped(target, &subject.plugin, &subject.variant, why);
        let machine = match self.machines.choose(&subject.cpu)? {
            Ok(machine) => machine,
            Err(why) => return Ok(skipped(&why)),
        };
        let mut cases = self.cases(subject, &machine, false)?;
        if matches!(&cases[..], [load] if load.status == Status::Passed) {
            let why = "it has an ABI of its own, and no `test` command to exercise it";
            cases.push(Case::new("command", Status::Skipped, why));
        }
        Ok(Suite {
            cpu: Some(machine.name().into()),
            cases,
            ..skipped("")
        })
    }

    /// As [`test`](Self::test), and then on stronger CPUs until one fails: wrong dispatch shows only
    /// there. With `load_only`, those get `load` and `command` but no cases of plugsmith's ABI.
    pub fn test_ladder(&self, subject: &Subject, load_only: bool) -> Result<Suite> {
        let mut suite = self.test(subject)?;
        for machine in self.machines.above(&subject.cpu)? {
            if suite.count(Status::Failed) > 0 || suite.count(Status::Passed) == 0 {
                break;
            }
            let cases = self.cases(subject, &machine, load_only)?;
            suite.add_cases_on(machine.name(), cases);
        }
        Ok(suite)
    }

    /// The case `gpu`, which passes if the subject computes on a real GPU. `doctor` is a program
    /// that [`build_doctor`](crate::build_doctor) wrote: a bundle's own may be older, or absent.
    pub fn reaches_gpu(&self, subject: &Subject, doctor: &Path) -> Result<Case> {
        let machine = match self.machines.choose(&subject.cpu)? {
            Ok(machine) => machine,
            Err(why) => return Ok(Case::new("gpu", Status::Skipped, why)),
        };
        let mut command = machine.command(doctor);
        command.args(["--format", "json", "--timeout"]);
        command.arg(self.timeout.as_secs().max(1).to_string());
        command.args(["--plugin", &subject.plugin]);
        command.arg(&subject.bundle);
        command.env("PLUGSMITH_MAX_VARIANT", &subject.variant);
        let finished = watch(&mut command, self.timeout.saturating_mul(MOST_CASES))?;
        let unanswered = || failure("gpu", format!("the doctor {}", finished.end), &finished);
        Ok(Case {
            seconds: finished.elapsed.as_secs_f64(),
            ..gpu::case(&finished.stdout).unwrap_or_else(unanswered)
        })
    }

    fn cases(&self, subject: &Subject, machine: &Machine, load_only: bool) -> Result<Vec<Case>> {
        let mut cases = self.conform(subject, machine, load_only)?;
        if let [load] = &mut cases[..] {
            skip_if_unloadable_here(load, subject);
        }
        if let [program, arguments @ ..] = &subject.command[..] {
            cases.push(self.run_command(subject, machine, program, arguments)?);
        }
        Ok(cases)
    }

    fn conform(&self, subject: &Subject, machine: &Machine, load_only: bool) -> Result<Vec<Case>> {
        let mut command = machine.command(&self.folder.path().join("runner"));
        command.args(["--format", "json", "--timeout"]);
        command.arg(self.timeout.as_secs().max(1).to_string());
        command.args(self.isolate.then_some("--isolate"));
        command.args(load_only.then_some("--load-only"));
        for soname in subject
            .provided
            .iter()
            .filter(|s| subject.expected.contains(s))
        {
            command.args(["--preload", soname]);
        }
        command
            .arg(&subject.library)
            .current_dir(self.folder.path());
        let finished = watch(&mut command, self.timeout.saturating_mul(MOST_CASES))?;
        let lines = finished.stdout.split(|&byte| byte == b'\n');
        let mut cases: Vec<Case> = lines.flat_map(serde_json::from_slice).collect();
        let any_failed = cases.iter().any(|case| case.status == Status::Failed);
        if cases.is_empty() || finished.end != End::Exited(any_failed.into()) {
            cases.push(failure(
                "runner",
                format!("the runner {}", finished.end),
                &finished,
            ));
        }
        Ok(cases)
    }

    fn run_command(
        &self,
        subject: &Subject,
        machine: &Machine,
        program: &str,
        arguments: &[String],
    ) -> Result<Case> {
        let Some(path) = find_program(program, &subject.folder) else {
            let why = format!("there is no program `{program}`");
            return Ok(Case::new("command", Status::Failed, why));
        };
        let is_for_target = arch_of(&path) == Some(subject.cpu.arch());
        let mut command = match is_for_target {
            true => machine.command(&path),
            false => Command::new(&path),
        };
        let folder = Folder::new()?;
        command.args(arguments).current_dir(&subject.folder);
        command.env("PLUGSMITH_RUN", folder.write("run", machine.script())?);
        command.env("PLUGSMITH_PLUGIN", &subject.library);
        command.env("PLUGSMITH_BUNDLE", &subject.bundle);
        command.env("PLUGSMITH_MAX_VARIANT", &subject.variant);
        let finished = match watch(&mut command, self.timeout) {
            Ok(finished) => finished,
            Err(error) => return Ok(Case::new("command", Status::Failed, error.to_string())),
        };
        let (status, message) = match finished.end {
            End::Exited(0) if is_for_target => (Status::Passed, ""),
            End::Exited(0) => (
                Status::Passed,
                "only what it started through $PLUGSMITH_RUN was emulated",
            ),
            End::Exited(SKIP_STATUS) => (
                Status::Skipped,
                finished
                    .last_message()
                    .unwrap_or("it exited with status 77"),
            ),
            end => return Ok(failure("command", end.to_string(), &finished)),
        };
        Ok(Case {
            seconds: finished.elapsed.as_secs_f64(),
            ..Case::new("command", status, message)
        })
    }
}

/// A plugin that only its real device or its real host could load has not failed.
fn skip_if_unloadable_here(load: &mut Case, subject: &Subject) {
    let message = &load.message;
    let is_absent = |soname: &&String| {
        message.starts_with(&format!("{soname}: cannot open shared object file"))
            || message.starts_with(&format!("Error loading shared library {soname}: No such"))
    };
    let has_host = !subject.command.is_empty() || !subject.provided.is_empty();
    let why = if let Some(soname) = subject.expected.iter().find(is_absent) {
        format!("it needs {soname} of the device, which is not here")
    } else if let Some((_, symbol)) = message.split_once(": undefined symbol: ")
        && has_host
    {
        format!("it needs {symbol} of its host, so it cannot be loaded alone")
    } else {
        return;
    };
    (load.status, load.message) = (Status::Skipped, why);
}

fn failure(name: &str, message: String, finished: &Finished) -> Case {
    let output = String::from_utf8_lossy(&finished.stdout) + &*finished.stderr;
    let mut lines: Vec<_> = output.lines().rev().take(KEPT_LINES).collect();
    lines.reverse();
    Case {
        output: lines.iter().map(|line| format!("{line:.1000}\n")).collect(),
        seconds: finished.elapsed.as_secs_f64(),
        ..Case::new(name, Status::Failed, message)
    }
}

/// qemu does not search `PATH`.
fn find_program(program: &str, folder: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").filter(|_| !program.contains('/'));
    let folders = path.iter().flat_map(std::env::split_paths);
    let mut candidates = folders.chain([folder.to_owned()]).map(|f| f.join(program));
    candidates.find(|candidate| candidate.is_file())
}

/// The architecture of an ELF file.
fn arch_of(program: &Path) -> Option<Arch> {
    let mut header = [0; 20];
    std::fs::File::open(program)
        .ok()?
        .read_exact(&mut header)
        .ok()?;
    let machine = u16::from_le_bytes([header[18], header[19]]);
    Arch::from_elf(machine, header[4] == 2).filter(|_| header.starts_with(b"\x7fELF"))
}
