//! Steps: commands that run once for all variants, and files embedded as C arrays.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use plugsmith_os::{At, shell};

use super::accesses::Accesses;
use super::flags::named_files;
use super::{Done, Job, Session, depfile, process};
use crate::manifest::{Step, Text};
use crate::stamp::{Inputs, PendingStamp, digest};
use crate::trace::{self, Use};
use crate::{folder, pattern, template};

fn placeholders(step: &Step) -> impl Iterator<Item = &str> {
    let texts = step
        .command
        .iter()
        .chain(&step.inputs)
        .chain(step.embed.values())
        .chain(step.env.values());
    texts.flat_map(|text| template::names(&text.value))
}

/// The steps whose folders this one names.
pub fn needs(step: &Step) -> impl Iterator<Item = &str> {
    placeholders(step).filter_map(|name| name.strip_prefix("step."))
}

pub fn run(session: &Session<'_>, step: &Step) -> Done<()> {
    // Any cell that needs it has set up its tools, and has the right target if it names one.
    let mut cells = session.plan.cells.iter().chain(session.plan.libraries());
    let Some(cell) = cells.find(|cell| cell.settings.steps.contains(&step.name)) else {
        return Ok(());
    };
    let platform = session.job(cell).platform;
    let job = Job {
        session,
        platform,
        variant: platform.floor(),
        label: format!("step {}", step.name),
        folder: session.step_folder(&step.name.value),
        root: session.manifest.root.clone(),
        links: &[],
    };
    make(&job, step)
}

fn make(job: &Job<'_>, step: &Step) -> Done<()> {
    let (session, out) = (job.session, job.out());
    let words = job.words(&step.command)?;
    let table = |table: &BTreeMap<String, Text>| {
        let set = table
            .iter()
            .map(|(name, text)| (name.clone(), Some(text.clone())));
        job.table(&set.collect())
    };
    let (env, embed) = (table(&step.env)?, table(&step.embed)?);
    let declared = job.words(&step.outputs)?;

    let mut inputs = job.files(&step.inputs)?;
    inputs.extend(named_files(&words, job.root()));
    inputs.extend(
        needs(step).flat_map(|need| pattern::files_below(&session.step_folder(need).join("out"))),
    );
    if let Some(program) = step.command.first() {
        inputs.push(job.find_program(program, &words[0])?);
    }
    inputs.retain(|path| !path.starts_with(&out));
    let uses_toolchain = placeholders(step).any(|name| ["cc", "cxx", "sysroot"].contains(&name));
    let toolchain = uses_toolchain.then_some(job.platform.toolchain.identity());
    let key = digest(&(
        &words,
        &env,
        &embed,
        (&declared, step.depfile.as_ref().map(|it| &it.value)),
        inputs.iter().map(|it| it.as_os_str()).collect::<Vec<_>>(),
        toolchain,
        process::tracked_environment(),
    ));
    let stamp = job.folder.join("step.stamp");
    if session.stamps.fresh::<()>(&stamp, &key).is_some() {
        return Ok(());
    }

    let _slot = session.slots.take()?;
    job.working("Running", "");
    let begun = PendingStamp::new(&stamp)?;
    folder::remove(&out)?;
    for name in &declared {
        folder::create(out.join(name).parent().unwrap_or(&out))?;
    }
    folder::create(&out)?;
    let (mut inputs, mut outputs) = (Inputs::from(inputs), Vec::new());
    if !words.is_empty() {
        outputs = execute(job, &words, &env, &mut inputs)?;
    }
    let is_compiler = |text: &Text| ["{cc}", "{cxx}"].contains(&text.value.as_str());
    if step.command.first().is_some_and(is_compiler) {
        inputs.merge(job.scan(&words, job.root(), &env)?);
        inputs.read(job.linked_files(&words[1..], job.root()));
    }
    let depfile = step
        .depfile
        .as_ref()
        .map(|name| job.text(name))
        .transpose()?;
    if let Some(name) = declared
        .iter()
        .chain(&depfile)
        .find(|name| !out.join(name).exists())
    {
        let message = format!("the command did not write `{{out}}/{name}`");
        return Err(job.fail(message, Some(shell::join(&words)), String::new()));
    }
    inputs.read(
        depfile
            .iter()
            .flat_map(|name| depfile::read(&out.join(name), job.root())),
    );
    for (name, file) in &step.embed {
        let path = job.existing(file)?;
        let bytes = std::fs::read(&path).at("read", &path)?;
        folder::write(&out.join(format!("{name}.h")), header(name, &bytes))?;
        inputs.read([path]);
    }
    outputs.extend(pattern::files_below(&out));
    Ok(session.stamps.finish(begun, key, inputs, outputs, ())?)
}

/// Runs the command and adds what it used to `inputs`. Returns what it wrote in the project.
fn execute(
    job: &Job<'_>,
    words: &[String],
    env: &[(String, String)],
    inputs: &mut Inputs,
) -> Done<Vec<PathBuf>> {
    let mut command = job.program("/bin/sh");
    job.session.slots.serve(&mut command);
    command.args(words).envs(env.iter().cloned());
    let trace = job.execute(words, command, "the command")?;
    let accesses = Accesses::new(job, &trace);
    inputs.merge(accesses.inputs());
    // A tool with a cache of its own may have gone by a file's time alone.
    for (path, input) in &mut inputs.paths {
        if input.used == Use::Lookup && job.is_in_project(path) {
            input.used = Use::Read;
        }
    }
    job.add_mentioned(inputs, words);
    let writes = trace.tasks.iter().flat_map(|task| &task.writes);
    let made = writes.filter(|(_, how)| **how == trace::Write::Replace);
    let made = made.map(|(&at, _)| accesses.paths[at].clone());
    Ok(made.filter(|path| job.is_in_project(path)).collect())
}

fn header(name: &str, bytes: &[u8]) -> String {
    let mut text = format!(
        "/* Written by plugsmith. */\n#pragma once\n#include <stddef.h>\n\
         __attribute__((unused)) static const size_t {name}_size = {};\n\
         __attribute__((unused, aligned(16))) static const unsigned char {name}[] = {{\n",
        bytes.len()
    );
    for line in bytes.chunks(32) {
        for byte in line {
            let _ = write!(text, "{byte},");
        }
        text.push('\n');
    }
    text + "0};\n"
}
