//! The tables of levels, cores, extensions, tunes and devices, read once for each architecture.

use std::sync::OnceLock;

use crate::table::{Row, rows};
use crate::{Arch, Feature, FeatureSet};

/// A level or a core.
pub(crate) struct Model {
    /// Its spellings; the first is the usual one.
    pub names: Vec<&'static str>,
    /// Closed under implication.
    pub features: FeatureSet,
    /// What compilers take the name to bring besides.
    pub withheld: FeatureSet,
}

/// What a word after `+` means.
#[derive(Clone, Copy)]
pub(crate) struct Extension {
    pub adds: FeatureSet,
    pub removes: FeatureSet,
}

/// All that is known of one architecture's CPUs.
pub(crate) struct Catalogue {
    arch: Arch,
    pub levels: Vec<Model>,
    /// The index of the baseline in `levels`.
    pub baseline: usize,
    pub cores: Vec<Model>,
    pub extensions: Vec<(&'static str, Extension)>,
    /// Each tune, and the CPU that it stands for.
    pub tunes: Vec<(&'static str, &'static str)>,
    /// Each device, and its CPU.
    pub devices: Vec<(&'static str, &'static str)>,
}

pub(crate) fn of(arch: Arch) -> &'static Catalogue {
    static ALL: [OnceLock<Catalogue>; 4] = [const { OnceLock::new() }; 4];
    ALL[arch as usize].get_or_init(|| Catalogue::read(arch))
}

impl Catalogue {
    fn read(arch: Arch) -> Self {
        let section = |text| rows(text).filter(move |row| row.section == arch.name());
        let mut this = Self {
            arch,
            levels: Vec::new(),
            baseline: 0,
            cores: Vec::new(),
            extensions: Vec::new(),
            tunes: section(include_str!("../data/tunes.txt"))
                .flat_map(|row| row.words(0).map(move |name| (name, row.column(1))))
                .collect(),
            devices: section(include_str!("../data/devices.txt"))
                .map(|row| (row.column(0), row.column(1)))
                .collect(),
        };
        for row in section(include_str!("../data/extensions.txt")) {
            let adds = this.features(&row, 1);
            let removes = match row.column(2) {
                "" => adds,
                "-" => FeatureSet::EMPTY,
                _ => this.features(&row, 2),
            };
            let extension = Extension { adds, removes };
            this.extensions
                .extend(row.words(0).map(|name| (name, extension)));
        }
        for row in section(include_str!("../data/levels.txt")) {
            if row.column(0).starts_with('*') {
                this.baseline = this.levels.len();
            }
            this.levels.push(this.model(&row));
        }
        for row in section(include_str!("../data/cores.txt")) {
            this.cores.push(this.model(&row));
        }
        this
    }

    fn model(&self, row: &Row) -> Model {
        let listed = self.features(row, 1).closure();
        let features = listed.without(self.features(row, 2));
        let earlier = row
            .words(1)
            .filter_map(|word| self.level(word).or_else(|| self.core(word)));
        Model {
            names: row.words(0).filter(|&word| word != "*").collect(),
            features,
            withheld: earlier.fold(listed, |all, model| all | model.withheld) - features,
        }
    }

    /// The features that a column names, itself or through earlier levels and cores.
    fn features(&self, row: &Row, column: usize) -> FeatureSet {
        row.words(column).fold(FeatureSet::EMPTY, |all, word| {
            let model = self.level(word).or_else(|| self.core(word));
            let found = (model.map(|model| model.features))
                .or_else(|| Feature::named(self.arch, word).map(FeatureSet::from));
            debug_assert!(found.is_some(), "`{word}` in data/ means nothing");
            all | found.unwrap_or_default()
        })
    }

    pub fn level(&self, name: &str) -> Option<&Model> {
        self.levels.iter().find(|level| level.names.contains(&name))
    }

    pub fn core(&self, name: &str) -> Option<&Model> {
        self.cores.iter().find(|core| core.names.contains(&name))
    }

    pub fn tune(&self, name: &str) -> Option<&'static str> {
        let (_, spec) = self.tunes.iter().find(|(tune, _)| *tune == name)?;
        Some(spec)
    }

    pub fn extension(&self, name: &str) -> Option<Extension> {
        let listed = self.extensions.iter().find(|(word, _)| *word == name);
        listed.map(|&(_, extension)| extension).or_else(|| {
            let adds = Feature::named(self.arch, name)?.into();
            Some(Extension {
                adds,
                removes: adds,
            })
        })
    }

    /// Every word that may follow `+`.
    pub fn extension_names(&self) -> impl Iterator<Item = &'static str> {
        let listed = self.extensions.iter().map(|&(name, _)| name);
        Feature::all(self.arch).map(Feature::name).chain(listed)
    }

    /// Every name of a level, a core or a tune.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let models = self.levels.iter().chain(&self.cores);
        let tunes = self.tunes.iter().map(|&(name, _)| name);
        models
            .flat_map(|model| model.names.iter().copied())
            .chain(tunes)
    }
}

impl Feature {
    /// Finds a feature by its name, or by another that compilers give it (`rdma`, `bmi1`).
    pub fn parse(arch: Arch, name: &str) -> Option<Self> {
        Self::named(arch, name).or_else(|| {
            let mut features = of(arch).extension(name)?.adds.iter();
            features.next().filter(|_| features.next().is_none())
        })
    }
}
