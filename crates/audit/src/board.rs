//! The boards, phones and cloud machines that have a name. The table is data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use plugsmith_gpu::Gpu;
use plugsmith_spelling::{all_nearest, did_you_mean, normalise};
use serde::Deserialize;

use crate::PageSize;

/// A machine, or a chip that many machines are built on.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    name: String,
    #[serde(default)]
    also: Vec<String>,
    cpu: String,
    gpu: Option<String>,
    page_size: Option<String>,
    #[serde(rename = "source")]
    _source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(rename = "sources")]
    _sources: BTreeMap<String, String>,
    boards: Vec<Board>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/boards.toml")).expect("the table of boards is valid")
});

impl Board {
    /// All of them, in the table's order.
    pub fn all() -> &'static [Self] {
        &TABLE.boards
    }

    /// The board of this name. Letter case, spaces, hyphens, dots and underscores do not matter.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let names = || {
            let all = Self::all().iter();
            all.flat_map(|it| {
                it.also
                    .iter()
                    .chain([&it.name])
                    .map(move |name| (normalise(name), it))
            })
        };
        let wanted = normalise(name);
        if let Some((_, board)) = names().find(|(known, _)| *known == wanted) {
            return Ok(board);
        }
        let near = all_nearest(name, names().map(|(known, _)| known));
        let mut near: Vec<_> = names()
            .filter(|it| near.contains(&it.0))
            .map(|it| it.1.name())
            .collect();
        near.dedup();
        let hint = did_you_mean(near.iter().take(6));
        let hint = if plugsmith_cpu::Cpu::parse(name, None).is_ok() {
            "it is a CPU, so name it with --cpu"
        } else if name.parse::<Gpu>().is_ok() {
            "it is a GPU, so name it with --gpu"
        } else {
            hint.as_deref().unwrap_or("`plugsmith devices` lists them")
        };
        let name = plugsmith_input::printable(name);
        Err(format!("unknown board `{name}`; {hint}"))
    }

    /// Its usual name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its other names.
    pub fn aliases(&self) -> &[String] {
        &self.also
    }

    /// Its CPU, as `--cpu` takes it.
    pub fn cpu(&self) -> &str {
        &self.cpu
    }

    /// Its GPU, if that is NVIDIA's or AMD's.
    pub fn gpu(&self) -> Option<Gpu> {
        self.gpu.as_ref()?.parse().ok()
    }

    /// Its page size, if its maker fixes that.
    pub fn page_size(&self) -> Option<PageSize> {
        self.page_size.as_ref()?.parse().ok()
    }
}

#[test]
fn every_row_can_be_read_and_has_its_source_and_names_of_its_own() {
    assert!(Board::all().len() >= 60);
    for board in Board::all() {
        assert!(TABLE._sources.contains_key(&board._source), "{board:?}");
        assert!(
            plugsmith_cpu::Cpu::parse(&board.cpu, None).is_ok(),
            "{board:?}"
        );
        assert_eq!(board.gpu.is_some(), board.gpu().is_some(), "{board:?}");
        assert_eq!(
            board.page_size.is_some(),
            board.page_size().is_some(),
            "{board:?}"
        );
        for name in board.also.iter().chain([&board.name]) {
            assert_eq!(
                Board::named(&name.to_uppercase().replace('-', " ")),
                Ok(board)
            );
        }
    }
}
