//! The file's functions, and what each of them uses and mentions.

mod find;
mod found;
mod scan;
mod stub;
mod trace;

use std::ops::Range;

use plugsmith_cpu::FeatureSet;
use rustc_hash::FxHashMap;

pub use scan::{Mention, Scan, Use};
pub use trace::table_targets;

use plugsmith_elf::image::Image;
use plugsmith_elf::index::Index;
use scan::Scanner;

pub struct Function {
    pub start: u64,
    /// Sorted and disjoint.
    pub spans: Box<[Range<u64>]>,
    pub scan: Scan,
}

pub struct Code {
    /// The features that are taken for granted: those of the architecture's baseline that the device has.
    pub baseline: FeatureSet,
    pub functions: Vec<Function>,
    /// From the lowest address of code to the highest. Most addresses that are asked about are of data.
    extent: Range<u64>,
    /// The function that starts at each address.
    starts: FxHashMap<u64, u32>,
    /// The spans of all functions, sorted by start.
    spans: Vec<(Range<u64>, u32)>,
    span_index: Index,
    /// Where each stub leads.
    stubs: FxHashMap<u64, u64>,
}

impl Code {
    pub fn starting_at(&self, address: u64) -> Option<usize> {
        self.extent
            .contains(&address)
            .then(|| self.starts.get(&address))?
            .map(|&index| index as usize)
    }

    /// The function that starts at `address`, or else one that holds it.
    pub fn holding(&self, address: u64) -> Option<usize> {
        self.starting_at(address).or_else(|| {
            let before = self
                .span_index
                .through(&self.spans, |span| span.0.start, address);
            let mut near = before.iter().rev().take(4);
            near.find(|(span, _)| span.contains(&address))
                .map(|&(_, index)| index as usize)
        })
    }

    /// Scans a part of a function on its own.
    pub fn scan(&self, image: &Image<'_>, span: Range<u64>) -> Scan {
        Scanner::new(image, self.baseline).scan(&[span])
    }

    /// What a call to `address` reaches, past any stub.
    pub fn resolve(&self, address: u64) -> u64 {
        let stub = self
            .extent
            .contains(&address)
            .then(|| self.stubs.get(&address));
        stub.flatten().copied().unwrap_or(address)
    }
}
