//! Compiles the C programs that run on the device.
//!
//! A program that is linked against glibc 2.34 or later starts on nothing older, whatever it
//! calls. So these are linked against stand-ins for `libc.so.6` and `libdl.so.2`, which define
//! the few functions that they use at the port's first symbol version.

use std::fs;
use std::path::Path;
use std::process::Command;

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_os::{At, process};
use plugsmith_toolchains::{Libc, Toolchain};

use crate::folder::Folder;
use crate::{Error, Result};

type Source = (&'static str, &'static str);

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../c/", $name)))),*]
    };
}

const HEADERS: &[Source] = sources!["arguments.h", "json.h", "plugsmith_plugin.h"];
const SELECTOR: &[Source] = &[
    ("plugsmith_select.h", plugsmith_runtime::C_HEADER),
    ("plugsmith_select.c", plugsmith_runtime::C_SOURCE),
    ("auxv.c", include_str!("../c/auxv.c")),
];
const DOCTOR: &[Source] = sources![
    "doctor/doctor.h",
    "doctor/loaders.h",
    "doctor/child.c",
    "doctor/diagnose.c",
    "doctor/drivers.c",
    "doctor/gpus.c",
    "doctor/libraries.c",
    "doctor/loaders.c",
    "doctor/main.c",
    "doctor/profile.c",
];
const CONFORMANCE: &[Source] = sources![
    "conformance/conformance.h",
    "conformance/checks.c",
    "conformance/main.c",
    "conformance/plan.c",
    "conformance/reference.c",
    "conformance/stopwatch.c",
    "conformance/worker.c",
];
const OLDEST_LIBC: &str = include_str!("../c/oldest-libc.txt");

/// These follow the toolchain's own flags. Hardening and 64-bit time call functions that old C
/// libraries lack.
const FLAGS: &str = "-std=c99 -Os -g0 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -U_TIME_BITS \
    -U_FILE_OFFSET_BITS -D_FILE_OFFSET_BITS=64 -D__NO_STRING_INLINES -I. -Wl,--strip-debug \
    -Wl,-z,max-page-size=65536 -Wl,-z,noexecstack";

/// Whether to leave out a flag that a user's environment gives for the plugins: it would bring in
/// a run-time library, or change the kind of output.
fn is_for_plugins(flag: &str) -> bool {
    let families = [
        "-Werror",
        "-finstrument",
        "-flto",
        "-fprofile",
        "-fsanitize",
    ];
    ["--coverage", "-pg", "-shared", "-static"].contains(&flag)
        || families.iter().any(|start| flag.starts_with(start))
}

/// Writes `plugsmith-doctor` for the toolchain's target to `out`. It runs on the baseline CPU and,
/// on a glibc target, on every release of glibc. The same toolchain gives the same bytes.
pub fn build_doctor(toolchain: &Toolchain, out: &Path) -> Result<()> {
    let job = Job::new("plugsmith-doctor", toolchain, &[SELECTOR, DOCTOR])?;
    job.link(&["-pie"], out)
}

/// Writes the conformance runner, as [`build_doctor`] writes the doctor.
pub fn build_runner(toolchain: &Toolchain, out: &Path) -> Result<()> {
    Job::new("plugsmith-conformance", toolchain, &[CONFORMANCE])?.link(&["-pie"], out)
}

/// Writes the selector as a shared library, as [`build_doctor`] writes the doctor.
pub fn build_selector(toolchain: &Toolchain, out: &Path) -> Result<()> {
    let kind = [
        "-shared",
        "-fvisibility=default",
        "-Wl,-soname,libplugsmith_select.so",
        "-Wl,--no-undefined",
    ];
    Job::new("libplugsmith_select.so", toolchain, &[SELECTOR])?.link(&kind, out)
}

/// Writes the selector as a static library, whose symbols a host does not export.
pub fn build_static_selector(toolchain: &Toolchain, out: &Path) -> Result<()> {
    let job = Job::new("libplugsmith_select.a", toolchain, &[SELECTOR])?;
    let object = "plugsmith_select.o";
    job.compile(&[
        "-w",
        "-fvisibility=hidden",
        "-c",
        "plugsmith_select.c",
        "-o",
        object,
    ])?;
    let mut ar = Command::new(toolchain.tool("ar").unwrap_or(Path::new("ar")));
    job.run(ar.args(["qcsD", job.program, object]))?;
    job.install(out)
}

/// The symbol version of the first glibc for an architecture.
fn first_version(arch: Arch) -> &'static str {
    match arch {
        Arch::Aarch64 => "GLIBC_2.17",
        Arch::X86_64 => "GLIBC_2.2.5",
        Arch::Arm => "GLIBC_2.4",
        Arch::Riscv64 => "GLIBC_2.27",
    }
}

struct Job<'a> {
    program: &'static str,
    toolchain: &'a Toolchain,
    folder: Folder,
    sources: Vec<&'static str>,
}

impl<'a> Job<'a> {
    fn new(program: &'static str, toolchain: &'a Toolchain, parts: &[&[Source]]) -> Result<Self> {
        let (folder, mut sources) = (Folder::new()?, Vec::new());
        for &(name, text) in HEADERS.iter().chain(parts.iter().copied().flatten()) {
            folder.write(name, text)?;
            sources.extend(name.ends_with(".c").then_some(name));
        }
        Ok(Self {
            program,
            toolchain,
            folder,
            sources,
        })
    }

    fn compile(&self, arguments: &[&str]) -> Result<()> {
        let toolchain = self.toolchain;
        let cflags = toolchain.cflags(&Cpu::baseline(toolchain.target().arch()));
        let theirs = cflags.iter().chain(toolchain.ldflags());
        let mut cc = Command::new(toolchain.cc());
        cc.args(theirs.filter(|flag| !is_for_plugins(flag)));
        self.run(cc.args(FLAGS.split_whitespace()).args(arguments))
    }

    /// Runs a tool in the folder, so that no path of ours reaches the output.
    fn run(&self, tool: &mut Command) -> Result<()> {
        tool.current_dir(self.folder.path());
        match process::run(tool.envs(self.toolchain.env())) {
            Ok(_) => Ok(()),
            Err(process::Error::Unstarted(error)) => Err(error.into()),
            Err(process::Error::Failed(ended)) => Err(Error::Compile {
                program: self.program,
                target: self.toolchain.target().to_string(),
                output: ended.stderr.trim_end().into(),
            }),
        }
    }

    /// Makes a library that has `soname`'s symbols and none of its code. A linker takes the first
    /// library of each soname, so a call to anything else fails to link.
    fn stand_in(&self, soname: &str) -> Result<()> {
        let lines = OLDEST_LIBC.lines();
        let names = lines.filter_map(|line| line.strip_prefix(soname));
        let definition = |name| match name {
            "stdout" | "stderr" => format!("void *{name} = 0;\n"),
            _ => format!("void {name}(void) {{}}\n"),
        };
        let names: Vec<_> = names.flat_map(str::split_whitespace).collect();
        let source: String = names.iter().copied().map(definition).collect();
        let version = first_version(self.toolchain.target().arch());
        let script = format!("{version} {{ global: {}; local: *; }};", names.join("; "));
        self.folder.write("stand-in.c", source)?;
        self.folder.write("stand-in.map", script)?;
        let named = format!("-Wl,-soname,{soname}");
        let kind = [
            "-shared",
            "-nostdlib",
            "-fno-builtin",
            "-fvisibility=default",
            "-w",
        ];
        let files = [
            "-Wl,--version-script=stand-in.map",
            "stand-in.c",
            "-o",
            soname,
        ];
        self.compile(&[&kind[..], &[&named], &files].concat())
    }

    /// Compiles and links the sources, with the flags that say what `kind` of file they make.
    fn link(&self, kind: &[&str], out: &Path) -> Result<()> {
        let version = concat!("-DPLUGSMITH_VERSION=\"", env!("CARGO_PKG_VERSION"), "\"");
        let mut arguments = [&[version], kind, &["-o", self.program], &self.sources].concat();
        if self.toolchain.target().libc() == Libc::Glibc {
            for soname in ["libdl.so.2", "libc.so.6"] {
                self.stand_in(soname)?;
                arguments.push(soname);
            }
            // Clang offers libgcc_s, and lld would check its needs against the stand-ins.
            arguments.push("-Wl,--allow-shlib-undefined");
        } else {
            arguments.push("-ldl");
        }
        self.compile(&arguments)?;
        self.install(out)
    }

    fn install(&self, out: &Path) -> Result<()> {
        Ok(install(&self.folder.path().join(self.program), out).at("write", out)?)
    }
}

/// Replaces `out` whole or not at all.
fn install(program: &Path, out: &Path) -> std::io::Result<()> {
    // A rename would replace a device such as /dev/stdout, where writing to it was meant.
    if fs::metadata(out).is_ok_and(|old| !old.is_file()) {
        return fs::write(out, fs::read(program)?);
    }
    let out = std::path::absolute(out)?;
    let folder = out.parent().unwrap_or(&out);
    fs::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(program, &copy)?;
    Ok(copy.persist(&out)?)
}
