//! Finds functions without symbols: from unwind entries, and by tracing from every address that is
//! called, exported or pointed at.

use std::ops::Range;

use plugsmith_cpu::{Arch, Cpu, FeatureSet};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::found::{Found, fill, framed, traced};
use super::scan::{Mention, Scanner, Use};
use super::trace::{self, Trace, Tracer};
use super::{Code, Function, stub};
use crate::Tangled;
use plugsmith_elf::image::{Image, coalesce, containing};
use plugsmith_elf::index::Index;

/// Traced functions may share code, but not this many times over: that would take quadratic time.
const MOST_SHARING: u64 = 16;

impl Code {
    pub fn find(image: &Image<'_>) -> Result<Self, Tangled> {
        Self::find_for(image, Cpu::baseline(image.arch).features())
    }

    /// For a device with the features `cpu`, which may lack some of its architecture's baseline.
    pub fn find_for(image: &Image<'_>, cpu: FeatureSet) -> Result<Self, Tangled> {
        let mut finder = Finder {
            image,
            code: Self {
                baseline: Cpu::baseline(image.arch).features() & cpu,
                functions: Vec::new(),
                extent: image
                    .code
                    .first()
                    .zip(image.code.last())
                    .map_or(0..0, |(first, last)| first.start..last.end),
                starts: FxHashMap::default(),
                spans: Vec::new(),
                span_index: Index::default(),
                stubs: FxHashMap::default(),
            },
            frame_index: Index::new(&image.frames, |frame| frame.start),
            tried: FxHashSet::default(),
            data: Vec::new(),
            budget: image.code_size() * MOST_SHARING + (1 << 22),
        };
        finder.run()?;
        Ok(finder.code)
    }
}

/// Why an address is taken for the start of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Seed {
    /// It is called, or a symbol says so.
    Certain,
    /// Something points at it; it may be a label or data.
    Pointed,
}

struct Finder<'a> {
    image: &'a Image<'a>,
    code: Code,
    frame_index: Index,
    tried: FxHashSet<u64>,
    /// Bytes in the code that instructions read. Sorted and disjoint between rounds.
    data: Vec<Range<u64>>,
    /// Bytes left to trace.
    budget: u64,
}

impl Finder<'_> {
    fn run(&mut self) -> Result<(), Tangled> {
        let (image, baseline) = (self.image, self.code.baseline);
        let framed: Vec<_> = image
            .frames
            .par_iter()
            .with_min_len(64)
            .map_init(
                || Scanner::new(image, baseline),
                |scanner, frame| framed(image, scanner, frame.start..frame.end),
            )
            .collect();
        self.code.starts.reserve(framed.len());
        self.code.functions.reserve(framed.len());
        self.code.spans.reserve(framed.len());
        for (frame, function) in image.frames.iter().zip(framed) {
            self.add(frame.start, function);
        }

        let mut seeds: Vec<_> = image
            .startup
            .iter()
            .map(|root| (Seed::Certain, root.1))
            .collect();
        let kind = |function| {
            if function {
                Seed::Certain
            } else {
                Seed::Pointed
            }
        };
        seeds.extend(
            image
                .symbols
                .iter()
                .filter(|s| s.function || s.size == 0)
                .map(|s| (kind(s.function), s.address)),
        );
        seeds.extend(
            image
                .pointers
                .iter()
                .map(|pointer| (Seed::Pointed, pointer.1)),
        );
        seeds.retain(|&(_, address)| self.is_new(address));
        let mut followed = 0;
        let mut completed = 0;
        loop {
            seeds.extend(self.seeds_of(&self.code.functions[followed..]));
            followed = self.code.functions.len();
            // What is certain goes first, so that guesses are held against as much as possible.
            let (certain, guessed): (Vec<_>, Vec<_>) =
                seeds.iter().partition(|seed| seed.0 == Seed::Certain);
            if !certain.is_empty() {
                seeds = guessed;
                self.trace(certain)?;
            } else if !guessed.is_empty() {
                // A guess in the middle of Thumb code decodes as something else, so the likely ones go first.
                let likely = |seed: &(Seed, u64)| {
                    image.arch == Arch::Arm && trace::has_prologue(image, seed.1)
                };
                let (first, rest): (Vec<_>, Vec<_>) = seeds.drain(..).partition(likely);
                if first.is_empty() {
                    self.trace(rest)?;
                } else {
                    seeds = rest;
                    self.trace(first)?;
                }
            } else if completed < followed {
                self.index();
                seeds = self.complete_switches(completed..followed)?;
                completed = followed;
            } else {
                self.leave_out_literals()?;
                self.index();
                self.link_overruns();
                let missed = self.missed_targets();
                self.trace(missed)?;
                if self.code.functions.len() == followed {
                    return Ok(());
                }
            }
        }
    }

    /// The unwind entry around `address`, or else the gap between two; and whether it is an entry.
    fn home(&self, address: u64) -> (Range<u64>, bool) {
        let frames = &self.image.frames;
        let before = self
            .frame_index
            .through(frames, |frame| frame.start, address);
        let next = frames
            .get(before.len())
            .map_or(u64::MAX, |frame| frame.start);
        match before.last() {
            Some(frame) if address < frame.end => (frame.start..frame.end, true),
            last => (last.map_or(0, |frame| frame.end)..next, false),
        }
    }

    fn is_framed(&self, address: u64) -> bool {
        self.home(address).1
    }

    fn is_new(&self, address: u64) -> bool {
        let aligned = match self.image.arch {
            Arch::X86_64 => true,
            Arch::Aarch64 => address.is_multiple_of(4),
            Arch::Arm => address % 4 != 2,
            Arch::Riscv64 => address.is_multiple_of(2),
        };
        aligned
            && self.code.extent.contains(&address)
            && !self.code.starts.contains_key(&address)
            && self.image.is_code(address)
            && !self.code.stubs.contains_key(&address)
    }

    /// A guess that has failed is not made again, but a call or a jump overrules it.
    fn is_untried(&self, (seed, address): (Seed, u64)) -> bool {
        self.is_new(address) && (seed == Seed::Certain || !self.tried.contains(&address))
    }

    fn seeds_of(&self, functions: &[Function]) -> Vec<(Seed, u64)> {
        let mentions = functions
            .par_iter()
            .with_min_len(256)
            .flat_map_iter(|f| f.scan.mentions.iter());
        let seed = |mention: &Mention| {
            let address = mention.address();
            let seed = match mention.how() {
                Use::Read | Use::Write => return None,
                _ if !self.is_new(address) => return None,
                Use::Take => Seed::Pointed,
                Use::Call => Seed::Certain,
                // A jump into a framed function is one between its hot and cold parts.
                Use::Jump if !self.is_framed(address) => Seed::Certain,
                Use::Jump => stub::destination(self.image, address).map(|_| Seed::Certain)?,
            };
            Some((seed, address)).filter(|&seed| self.is_untried(seed))
        };
        let distinct = |mut seeds: FxHashSet<(Seed, u64)>, seed| {
            seeds.insert(seed);
            seeds
        };
        mentions
            .filter_map(seed)
            .fold(FxHashSet::default, distinct)
            .flatten_iter()
            .collect()
    }

    /// Hand-written code may go on behind its unwind entry. That becomes a jump to the entry's end.
    fn link_overruns(&mut self) {
        let image = self.image;
        for frame in image.frames.iter() {
            let is_loose = |at| self.is_new(at) && self.code.holding(at).is_none();
            if !is_loose(frame.end) || !trace::runs_on(image, frame.end) {
                continue;
            }
            if let Some(function) = self.code.starting_at(frame.start) {
                self.code.functions[function]
                    .scan
                    .add(Mention::new(frame.end, Use::Jump));
            }
        }
    }

    /// The targets of jumps into an unwind entry that tracing has not come to from the entry's start.
    fn missed_targets(&self) -> Vec<(Seed, u64)> {
        let functions = self.code.functions.par_iter().with_min_len(1024);
        let mentions = functions.flat_map_iter(|function| function.scan.mentions.iter());
        let jumps = mentions.filter(|mention| mention.how() == Use::Jump);
        (jumps.map(|jump| jump.address()))
            .filter(|&to| self.is_new(to) && self.code.holding(to).is_none())
            .map(|to| (Seed::Certain, to))
            .collect()
    }

    fn add(&mut self, start: u64, found: Found) {
        match found {
            Found::Stub(destination) => drop(self.code.stubs.insert(start, destination)),
            Found::Nothing => drop(self.tried.insert(start)),
            Found::Function(function, data) => {
                let reads = function
                    .scan
                    .mentions
                    .iter()
                    .filter(|m| function.scan.reads_code && m.how() == Use::Read);
                let reads = reads
                    .map(|m| m.address())
                    .filter(|&address| self.image.is_code(address));
                self.data.extend(
                    data.into_iter()
                        .chain(reads.map(|address| address..address + 1)),
                );
                self.code
                    .starts
                    .insert(start, self.code.functions.len() as u32);
                self.code.spans.extend(
                    function
                        .spans
                        .iter()
                        .map(|span| (span.clone(), self.code.functions.len() as u32)),
                );
                self.code.functions.push(function);
            }
        }
    }

    /// Sorts in the spans that were added.
    fn index(&mut self) {
        self.code.spans.sort_by_key(|(span, _)| span.start);
        self.code.spans.dedup_by(|next, kept| {
            let same = (next.0.start, next.1) == (kept.0.start, kept.1);
            if same {
                kept.0.end = kept.0.end.max(next.0.end);
            }
            same
        });
        self.code.span_index = Index::new(&self.code.spans, |span| span.0.start);
    }

    fn spend(&mut self, spans: &[Range<u64>]) -> Result<(), Tangled> {
        let bytes = spans.iter().map(|span| span.end - span.start).sum();
        self.budget = self.budget.checked_sub(bytes).ok_or(Tangled)?;
        Ok(())
    }

    fn trace(&mut self, mut seeds: Vec<(Seed, u64)>) -> Result<(), Tangled> {
        let image = self.image;
        seeds.sort_unstable_by_key(|&(seed, address)| (address, seed));
        seeds.dedup_by_key(|seed| seed.1);
        seeds.retain(|&seed| self.is_untried(seed));
        if seeds.iter().any(|seed| seed.0 == Seed::Pointed) {
            coalesce(&mut self.data);
            self.index();
            let label =
                |address| self.code.holding(address).is_some() && image.name(address).is_none();
            let code = |address| {
                !label(address)
                    && containing(&self.data, image.plain(address)).is_none()
                    && !trace::begins_with_condition(image, address)
            };
            seeds.retain(|&(_, address)| {
                code(address) || stub::destination(image, address).is_some()
            });
        }
        let starting: FxHashSet<u64> = seeds.iter().map(|seed| seed.1).collect();
        for batch in seeds.chunks(256) {
            let code = &self.code;
            let found: Vec<_> = batch
                .par_iter()
                .with_min_len(16)
                .map_init(
                    || Scanner::new(image, code.baseline),
                    |scanner, &(seed, start)| {
                        if let Some(destination) = stub::destination(image, start) {
                            return Found::Stub(destination);
                        }
                        let (home, framed) = self.home(start);
                        let away = |address| {
                            !home.contains(&address) && (framed || self.is_framed(address))
                        };
                        let foreign = |address| {
                            address != start
                                && (starting.contains(&address)
                                    || code.starts.contains_key(&address)
                                    || away(address))
                        };
                        match (Tracer {
                            image,
                            foreign: &foreign,
                            data: &[],
                        })
                        .trace(start, seed == Seed::Certain)
                        {
                            trace if trace.implausible && seed == Seed::Pointed => Found::Nothing,
                            trace => traced(image, scanner, start, trace),
                        }
                    },
                )
                .collect();
            for (&(_, start), found) in batch.iter().zip(found) {
                if let Found::Function(function, _) = &found {
                    self.spend(&function.spans)?;
                }
                self.add(start, found);
            }
        }
        Ok(())
    }

    /// A branch that is never taken may lead to the end of an Arm function, where its literals lie,
    /// and be followed before their loads are. Such functions are traced again, now that all are known.
    fn leave_out_literals(&mut self) -> Result<(), Tangled> {
        let image = self.image;
        if image.arch != Arch::Arm {
            return Ok(());
        }
        coalesce(&mut self.data);
        let mut scanner = Scanner::new(image, self.code.baseline);
        for index in 0..self.code.functions.len() {
            let Function { start, spans, scan } = &self.code.functions[index];
            let overlaps = |span: &Range<u64>| {
                let next = self
                    .data
                    .partition_point(|data| data.end <= image.plain(span.start));
                self.data
                    .get(next)
                    .is_some_and(|data| data.start < image.plain(span.end))
            };
            if (!scan.suspect && scan.features.is_empty()) || !spans.iter().any(overlaps) {
                continue;
            }
            let tracer = Tracer {
                image,
                foreign: &|address| address != *start && self.code.starts.contains_key(&address),
                data: &self.data,
            };
            let trace = tracer.trace(*start, true);
            if let Found::Function(function, _) = traced(image, &mut scanner, *start, trace) {
                self.spend(&function.spans)?;
                self.code.functions[index] = function;
            }
        }
        let functions = self.code.functions.iter().zip(0..);
        let spans = functions.flat_map(|(function, index)| {
            function.spans.iter().map(move |span| (span.clone(), index))
        });
        self.code.spans = spans.collect();
        Ok(())
    }

    /// The cases of a switch are reached through a table that is not read. They are the code that
    /// nothing else accounts for, between the function and the next one. Returns what they mention.
    fn complete_switches(&mut self, functions: Range<usize>) -> Result<Vec<(Seed, u64)>, Tangled> {
        let image = self.image;
        let mut seeds = Vec::new();
        // Arm's tables lie in the code, and were read.
        if image.arch == Arch::Arm {
            return Ok(seeds);
        }
        coalesce(&mut self.data);
        let mut scanner = Scanner::new(image, self.code.baseline);
        let mut starts: Vec<u64> = self
            .code
            .starts
            .keys()
            .chain(&self.tried)
            .copied()
            .collect();
        starts.sort_unstable();
        for index in functions {
            let Function { start, spans, scan } = &self.code.functions[index];
            if !scan.indirect_jump || self.is_framed(*start) {
                continue;
            }
            let code_end = image.code_range(*start).map_or(*start, |code| code.end);
            let next = starts.get(starts.partition_point(|known| known <= start));
            let room = *start..next.map_or(code_end, |next| code_end.min(*next));
            let trace = Trace {
                spans: spans.to_vec(),
                ..Trace::default()
            };
            let trace = fill(image, room, trace, &self.data);
            if let Found::Function(function, _) = traced(image, &mut scanner, *start, trace) {
                self.spend(&function.spans)?;
                seeds.extend(self.seeds_of(std::slice::from_ref(&function)));
                self.code.spans.extend(
                    function
                        .spans
                        .iter()
                        .map(|span| (span.clone(), index as u32)),
                );
                self.code.functions[index] = function;
            }
        }
        Ok(seeds)
    }
}
