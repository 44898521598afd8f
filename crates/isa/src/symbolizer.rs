//! Names a file's functions and instructions.

use std::ops::{ControlFlow, Range};

use plugsmith_cpu::Arch;
use plugsmith_lift::coarse;
use plugsmith_lift::coarse::ir::Instruction;

use crate::Site;
use crate::names::{demangle, shorten};
use crate::program::Program;
use crate::source::Lines;

/// A finding shows this many instructions.
pub const MOST_SITES: usize = 5;

pub struct Symbolizer<'a> {
    pub program: &'a Program<'a>,
    pub lines: Lines<'a>,
}

impl<'a> Symbolizer<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let lines = Lines::new(&program.image);
        Self { program, lines }
    }

    /// A symbol's name, or else the address.
    pub fn label(&self, address: u64) -> String {
        let image = &self.program.image;
        image.name(address).map_or_else(
            || format!("{:#x}", image.plain(address)),
            |name| shorten(&demangle(name)),
        )
    }

    /// Every name by which a waiver may know a function.
    pub fn names(&self, function: usize) -> Vec<String> {
        let (image, start) = (
            &self.program.image,
            self.program.code.functions[function].start,
        );
        let symbols = image.symbols_at(start).iter();
        // A compiler's clones and cold parts keep the name up to a dot.
        let spellings = symbols.flat_map(|s| [s.name, s.name.split('.').next().unwrap_or(s.name)]);
        let mut names: Vec<String> = spellings
            .flat_map(|name| [name.into(), demangle(name).into_owned()])
            .collect();
        names.push(format!("{:#x}", image.plain(start)));
        names.dedup();
        names
    }

    pub fn site(&self, function: usize, instruction: &Instruction) -> Site {
        let image = &self.program.image;
        let address = image.plain(instruction.address);
        let thumb = image.arch == Arch::Arm && address != instruction.address;
        let name = image.name(self.program.code.functions[function].start);
        Site {
            address,
            instruction: plugsmith_decode::text(image.arch, thumb, image.bytes(address), address),
            function: name.map(|name| demangle(name).into_owned()),
            source: self.lines.find(address),
        }
    }

    /// The first instruction in `spans` that `wanted` accepts.
    pub fn find(
        &self,
        spans: &[Range<u64>],
        wanted: impl Fn(&Instruction) -> bool,
    ) -> Option<Instruction> {
        let mut found = None;
        for span in spans {
            coarse::each(&self.program.image, span.clone(), |instruction, _| {
                found = found.or(wanted(instruction).then_some(*instruction));
                if found.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        }
        found
    }
}
