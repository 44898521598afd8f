//! The first pass: what can be learnt of a file while its bytes are at hand, for each device.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use plugsmith_elf::{Facts, Kind};
use plugsmith_gpu::DeviceCode;
use plugsmith_input::{Format, Member};
use plugsmith_isa::Error;
use rayon::prelude::*;

use crate::binary::{Examined, File, GpuRemarks};
use crate::instructions::{Instructions, Question};
use crate::rules::gpu;
use crate::session::Session;
use crate::target::{Packaging, Target};
use crate::{Family, policy, static_library};

/// A file, or what is to be said in its place.
type Read = Result<File, Examined>;
type Answer = Option<Result<Instructions, Error>>;

/// Examines one binary, or the members of a static library. Each gets one result for each session.
pub(crate) fn examine(sessions: &[Session], members: &[Member]) -> Vec<Vec<Examined>> {
    let mut all: Vec<Vec<Read>> = members
        .par_iter()
        .map(|member| read(sessions, member))
        .collect();
    let answers = match (&all[..], members) {
        ([files], [member]) if sessions.len() > 1 => for_fleet(sessions, files, member.bytes),
        _ => None,
    };
    let answers = answers.unwrap_or_else(|| for_each_device(sessions, &all, members));
    for (device, answers) in answers.into_iter().enumerate() {
        for ((file, member), answer) in all.iter_mut().zip(members).zip(answers) {
            match (&mut file[device], answer) {
                (file, Some(Err(Error::Damaged(why)))) => *file = Err(Examined::Damaged(why)),
                (Ok(file), Some(answer)) => {
                    file.scoring = scoring(&sessions[device], file, member.bytes);
                    file.instructions = Some(answer.map_err(|error| error.to_string()));
                }
                _ => {}
            }
        }
    }
    let finish =
        |file: Read| file.map_or_else(|other| other, |file| Examined::File(Arc::new(file)));
    (all.into_iter()
        .map(|file| file.into_iter().map(finish).collect()))
    .collect()
}

/// The answers of one analysis for all devices, if they ask about a file in the same way.
fn for_fleet(sessions: &[Session], files: &[Read], bytes: &[u8]) -> Option<Vec<Vec<Answer>>> {
    let questions = sessions.iter().zip(files).map(|(session, file)| {
        let file = file
            .as_ref()
            .ok()
            .filter(|_| session.options.runs(Family::Isa))?;
        Question::new(session, &file.target, &[file.full_name()])
    });
    let questions: Vec<Option<Question>> = questions.collect();
    let first = questions.iter().flatten().next()?;
    let cpus = questions
        .iter()
        .flatten()
        .map(|it| first.goes_with(it).then_some(it.cpu));
    let mut found = first
        .ask_each(bytes, &cpus.collect::<Option<Vec<_>>>()?)
        .into_iter();
    let answers = questions
        .iter()
        .map(|it| vec![it.as_ref().and_then(|_| found.next())]);
    Some(answers.collect())
}

/// One analysis for each device, but for those that ask what an earlier one has.
fn for_each_device(
    sessions: &[Session],
    all: &[Vec<Read>],
    members: &[Member],
) -> Vec<Vec<Answer>> {
    let mut answers: Vec<Vec<Answer>> = Vec::new();
    for (device, session) in sessions.iter().enumerate() {
        let serves = |&earlier: &usize| {
            sessions[earlier].asks_as(session)
                && all
                    .iter()
                    .all(|file| has_same_cpu(&file[earlier], &file[device]))
        };
        let files = all
            .iter()
            .zip(members)
            .map(|(file, member)| Some((file[device].as_ref().ok()?, member.bytes)));
        answers.push(match (0..device).find(serves) {
            Some(earlier) => answers[earlier].clone(),
            None => instructions(session, &files.collect::<Vec<_>>()),
        });
    }
    answers
}

fn has_same_cpu(first: &Read, second: &Read) -> bool {
    let asked = |file: &Read| {
        let target = &file.as_ref().ok()?.target;
        Some((
            target.at_least,
            target.cpu.as_ref().map(|cpu| cpu.0.features()),
        ))
    };
    asked(first) == asked(second)
}

/// The objects of one architecture are analysed together, and any other file alone.
fn instructions(session: &Session, files: &[Option<(&File, &[u8])>]) -> Vec<Answer> {
    let mut answers: Vec<_> = files.iter().map(|_| None).collect();
    if !session.options.runs(Family::Isa) {
        return answers;
    }
    let mut objects: BTreeMap<_, (Vec<usize>, Vec<_>)> = BTreeMap::new();
    for (index, &entry) in files.iter().enumerate() {
        let Some((file, bytes)) = entry else { continue };
        let is_object = file
            .facts
            .as_ref()
            .is_some_and(|it| it.kind == Kind::Object);
        match &file.target.cpu {
            Some((cpu, _)) if is_object && files.len() > 1 => {
                let (indices, members) = objects.entry(cpu.arch()).or_default();
                indices.push(index);
                members.push((file, bytes));
            }
            _ => {
                let question = Question::new(session, &file.target, &[file.full_name()]);
                answers[index] = question.map(|question| question.ask(bytes));
            }
        }
    }
    for (indices, members) in objects.into_values() {
        for (index, answer) in indices
            .into_iter()
            .zip(static_library::ask(session, &members))
        {
            answers[index] = Some(answer);
        }
    }
    answers
}

/// What a library lacks on the device when it is only opened and asked for its score.
fn scoring(session: &Session, file: &File, bytes: &[u8]) -> Option<plugsmith_cpu::FeatureSet> {
    let score = policy::score_function(file.loadable()?)?;
    Question::new(session, &file.target, &[])?.lacking_in(bytes, score)
}

fn read(sessions: &[Session], member: &Member) -> Vec<Read> {
    let facts = facts(member);
    let code = LazyCell::new(|| plugsmith_gpu::read(member.bytes));
    let for_device = |(device, session): (usize, &Session)| {
        let facts = facts.clone()?;
        // The devices share the facts, so those count once.
        let kept = session.keep(facts.as_deref().filter(|_| device == 0));
        let target =
            kept.and_then(|()| Target::new(session, member.path, member.claim, facts.as_deref()));
        let mut file = File {
            location: member.location.clone(),
            key: member.path.to_owned(),
            target: target.map_err(Examined::Damaged)?,
            facts,
            instructions: None,
            scoring: None,
            gpu: GpuRemarks::default(),
        };
        if session.options.runs(Family::Gpu) {
            file.gpu = device_code(session, &file, member, &code).map_err(Examined::Damaged)?;
        }
        Ok(file)
    };
    sessions.iter().enumerate().map(for_device).collect()
}

fn facts(member: &Member) -> Result<Option<Arc<Facts>>, Examined> {
    if member.kind == plugsmith_input::Kind::DeviceCode {
        return Ok(None);
    }
    let mut facts =
        Facts::parse(member.bytes).map_err(|error| Examined::Damaged(error.to_string()))?;
    match facts.kind {
        Kind::DebugOnly => Err(Examined::Ignored("it holds only debug information")),
        Kind::Other if !facts.machine.is_coprocessor() => Err(Examined::Ignored(
            "neither a library, a program nor an object",
        )),
        _ => {
            facts.dlopen.extend(policy::opened_by_name(&facts));
            Ok(Some(Arc::new(facts)))
        }
    }
}

fn device_code(
    session: &Session,
    file: &File,
    member: &Member,
    code: &DeviceCode,
) -> Result<GpuRemarks, String> {
    let (device, target) = (&session.options.device, &file.target);
    let profile = device.profile.as_ref();
    let subject = gpu::Subject {
        name: file.name(),
        alone: member.format == Format::File,
        in_bundle: target.packaging == Packaging::Bundle,
        gpus: match profile {
            Some(profile) if device.gpus.is_empty() => &profile.gpus,
            _ => &device.gpus,
        },
        cuda: (device.cuda.or(profile.and_then(|profile| profile.cuda)))
            .or_else(|| session.system?.cuda())
            .or(target.bundle.as_ref().and_then(|bundle| bundle.cuda))
            .or_else(|| target.named?.cuda()),
        compiled: target.file.compiled,
        promised: &target.file.gpus,
        kernels: &target.file.kernels,
        list_kernels: session.options.list_kernels,
    };
    gpu::check(&subject, code)
}
