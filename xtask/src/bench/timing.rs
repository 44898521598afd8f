//! Times commands against each other.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use plugsmith_toolchains::Setup;

use super::cost::Cost;

/// What a benchmark works with.
pub struct Bench {
    pub program: PathBuf,
    pub runs: u16,
    /// For `crate::download` and toolchains.
    pub setup: Setup,
}

/// A command to time.
pub struct Entrant<'a> {
    pub name: String,
    pub command: Command,
    /// The exit status that shows it did its job.
    pub status: i32,
    /// Runs before each run and is not timed: to remove outputs, or to touch a source.
    pub prepare: Box<dyn FnMut() -> Result<()> + 'a>,
}

impl Entrant<'_> {
    /// One that exits with 0 and needs no preparation.
    pub fn new(name: impl Into<String>, command: Command) -> Self {
        Self {
            name: name.into(),
            command,
            status: 0,
            prepare: Box::new(|| Ok(())),
        }
    }
}

impl Bench {
    /// The program under test, with no arguments yet.
    pub fn plugsmith(&self) -> Command {
        Command::new(&self.program)
    }

    /// Each entrant's median cost. They take turns, so that a change of load hits all alike. A
    /// first round warms the caches and watches memory, and is not timed.
    pub fn measure(&self, entrants: &mut [Entrant]) -> Result<Vec<Cost>> {
        let mut runs = vec![Vec::new(); entrants.len()];
        for round in 0..=self.runs {
            for (entrant, runs) in entrants.iter_mut().zip(&mut runs) {
                (entrant.prepare)()?;
                runs.push(Cost::of(&mut entrant.command, entrant.status, round == 0)?);
            }
        }
        Ok(runs
            .iter()
            .map(|runs| Cost::median(&runs[0], &runs[1..]))
            .collect())
    }

    /// Measures the entrants, and prints their costs with the ratios to the first one's.
    pub fn compare(&self, title: &str, entrants: &mut [Entrant]) -> Result<Vec<Cost>> {
        let costs = self.measure(entrants)?;
        let width = entrants.iter().map(|it| it.name.len()).max().unwrap_or(0);
        println!(
            "{title}\n  {:width$} {:>17} {:>17} {:>18}",
            "", "wall", "CPU", "private memory"
        );
        for (entrant, cost) in entrants.iter().zip(&costs) {
            println!(
                "  {:width$} {:7.3} s {:6.1}x {:7.3} s {:6.1}x {:7.1} MB {:6.1}x",
                entrant.name,
                cost.wall,
                cost.wall / costs[0].wall,
                cost.cpu,
                cost.cpu / costs[0].cpu,
                cost.private / 1e6,
                cost.private / costs[0].private,
            );
        }
        Ok(costs)
    }
}
