//! Tells the proof where a file deals with the CPU.

use plugsmith_lift::imports::Role;

use super::Guards;
use super::knowledge::{Argument, descriptor, thread_local};
use crate::infer::heuristics::ARGUMENTS;
use crate::prove::Focus;

impl Guards<'_> {
    pub fn focus(&self) -> Focus {
        let (program, knowledge) = (self.program, &self.knowledge);
        let functions = program.code.functions.iter().enumerate();
        let probing = functions.filter(|it| it.1.scan.probes).map(|it| it.0);
        let asking = [Role::Auxv, Role::Probe]
            .into_iter()
            .flat_map(|role| program.callers_of(role));
        let concerned = (self.blocks.keys().chain(knowledge.summaries.keys()))
            .chain(knowledge.arguments.keys())
            .chain(&knowledge.propagators);
        let variables = knowledge
            .globals
            .iter()
            .filter(|it| descriptor(it.at).is_none());
        let variables = variables.map(|it| it.at..it.at.saturating_add(it.size));
        // Code names a thread's variable by a slot of the global offset table.
        let threads = knowledge.globals.iter().filter_map(|it| {
            let (slot, image) = (descriptor(it.at)?, &program.image);
            let start =
                image.thread_variable(slot).or(image.pointer(slot))? + (it.at - thread_local(slot));
            Some([slot..slot + 1, start..start + it.size])
        });
        let builtin = knowledge.builtin.map(|word| word..word + 4);
        let pointers = knowledge
            .replaced
            .iter()
            .map(|&slot| slot..slot + program.image.word);
        // A wider field is a vector that holds several.
        let fields = knowledge
            .fields
            .iter()
            .filter(|it| it.at < 1 << 24)
            .flat_map(|it| {
                let words = (it.at..it.at + it.size).step_by(8).take(8);
                words.map(|at| (at, (it.at + it.size - at).min(8) as u8))
            });
        let answers = |arguments: &[Argument; ARGUMENTS]| {
            let passed = (0..8).filter(|&index| arguments[index].value.is_some());
            passed.fold(0, |all, index| all | 1 << index)
        };
        Focus {
            functions: concerned.copied().collect(),
            probers: probing
                .chain(asking)
                .chain(knowledge.probers.iter().copied())
                .collect(),
            variables: variables
                .chain(threads.flatten())
                .chain(builtin)
                .chain(pointers)
                .collect(),
            fields: fields.collect(),
            arguments: (knowledge.arguments.iter().map(|it| (*it.0, answers(it.1)))).collect(),
            catchers: knowledge.catchers.clone(),
            has_guards: self.decides(),
        }
    }
}
