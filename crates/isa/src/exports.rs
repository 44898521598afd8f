//! The exports that stay idle when a caller uses only one.

use plugsmith_lift::code::Use;
use rustc_hash::FxHashSet;

use crate::program::Program;

/// The exported functions that neither `entry` nor the loader's work leads to. A function leads to
/// those that it calls or takes the address of, but not to those of a table.
pub fn idle<'a>(program: &'a Program<'_>, entry: &str) -> FxHashSet<&'a str> {
    let image = &program.image;
    let exports = || image.symbols.iter().filter(|it| it.exported);
    let function = |address: u64| {
        let held = image.is_got(address).then(|| image.pointer(address));
        program.callee(held.flatten().unwrap_or(address)).function()
    };
    let entries = exports().filter(|it| it.name == entry).map(|it| it.address);
    let roots = image.startup.iter().map(|root| root.1).chain(entries);
    let mut pending: Vec<usize> = roots.filter_map(function).collect();
    let mut run: FxHashSet<usize> = pending.iter().copied().collect();
    while let Some(next) = pending.pop() {
        let mentions = program.code.functions[next].scan.mentions.iter();
        let mentions = mentions.filter(|it| it.how() != Use::Write);
        let named = mentions.filter_map(|it| function(it.address()));
        pending.extend(named.filter(|&it| run.insert(it)));
    }
    let idle = exports().filter(|it| function(it.address).is_some_and(|it| !run.contains(&it)));
    idle.map(|symbol| symbol.name).collect()
}
