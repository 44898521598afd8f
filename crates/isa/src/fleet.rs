//! Assesses one file for many CPUs, with one evaluation for those that it cannot tell apart.

use std::collections::BTreeMap;

use plugsmith_cpu::{Cpu, FeatureSet};
use plugsmith_elf::image::Image;
use rayon::prelude::*;

use crate::assess::{Company, assess_program, options};
use crate::infer::{Annotated, Trace};
use crate::program::Program;
use crate::prove::{Device, Selection};
use crate::symbolizer::Symbolizer;
use crate::{Assessment, Error, Predicate, Request, Usage, id_registers, infer};

/// As [`assess`](crate::assess()) for each of `cpus`, which are of the file's architecture, with nothing waived.
///
/// CPUs that lack the same of the features that the file uses are evaluated together, with the bits in
/// which they differ unknown. Where that settles less than the weakest CPU alone does, each is evaluated alone.
pub fn assess_each(
    file: &[u8],
    cpus: &[&Cpu],
    predicates: &[Predicate],
) -> Result<Vec<Assessment>, Error> {
    // What lies below the baseline decides how the code is scanned.
    let scanned = |cpu: &Cpu| Cpu::baseline(cpu.arch()).features() & cpu.features();
    let mut found = BTreeMap::new();
    for places in grouped(cpus, 0..cpus.len(), scanned) {
        let request = request(cpus[places[0]], predicates);
        let program = infer::program(Image::parse(file)?, &options(&request))?;
        let annotated = Annotated::new(&program);
        let fleet = Fleet {
            program: &program,
            trace: Trace::new(&annotated),
            cpus,
            predicates,
        };
        found.extend(fleet.assess(&places));
        infer::release(program);
    }
    Ok(found.into_values().collect())
}

fn request<'a>(cpu: &'a Cpu, predicates: &'a [Predicate]) -> Request<'a> {
    Request {
        predicates,
        ..Request::new(cpu)
    }
}

/// The `places` of `cpus` by their keys, with the weakest CPU first in each group.
fn grouped<Key: PartialEq>(
    cpus: &[&Cpu],
    places: impl Iterator<Item = usize>,
    key: impl Fn(&Cpu) -> Key,
) -> Vec<Vec<usize>> {
    let mut places: Vec<usize> = places.collect();
    places.sort_by_key(|&place| cpus[place].features().len());
    let mut groups: Vec<(Key, Vec<usize>)> = Vec::new();
    for place in places {
        let key = key(cpus[place]);
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(place),
            None => groups.push((key, vec![place])),
        }
    }
    groups.into_iter().map(|group| group.1).collect()
}

struct Fleet<'a> {
    program: &'a Program<'a>,
    trace: Trace<'a>,
    cpus: &'a [&'a Cpu],
    predicates: &'a [Predicate],
}

/// The assessment from which the others start.
struct Lead {
    found: Assessment,
    selection: Option<Selection>,
    /// The places of the CPUs that it was made for, with the weakest first.
    peers: Vec<usize>,
    spares_ids: bool,
}

impl Fleet<'_> {
    /// `places` has the weakest CPU first.
    fn assess(&self, places: &[usize]) -> Vec<(usize, Assessment)> {
        let Lead {
            found: first,
            selection,
            peers,
            spares_ids,
        } = self.lead(places);
        let shared = self.company(spares_ids);
        let used: FeatureSet = first.analysis.uses.iter().map(|it| it.feature).collect();
        // In a small file it costs little to try each CPU.
        let hopeless = match selection {
            Some(_) => unsettled(&first) - first.analysis.features(Usage::Required),
            None => FeatureSet::EMPTY,
        };
        // One of the CPUs that answer alike stands for them all.
        let twins = grouped(self.cpus, places.iter().copied(), Device::of);
        let key = |cpu: &Cpu| {
            // Any bit may decide whether a run comes to an ID register.
            let is_apart = !shared.spares_ids && id_registers::may_trap(cpu);
            (cpu.features() & used, is_apart.then(|| cpu.features()))
        };
        let is_settled = |place: &usize| {
            peers.contains(place) && key(self.cpus[*place]) == key(self.cpus[places[0]])
        };
        let (settled, others): (Vec<_>, Vec<_>) =
            twins.iter().map(|twins| twins[0]).partition(is_settled);
        let groups = grouped(self.cpus, others.into_iter(), key);

        let alone = |&place: &usize| {
            let request = request(self.cpus[place], self.predicates);
            (place, assess_program(self.program, &request, shared).0)
        };
        let for_group = |group: Vec<usize>| -> Vec<(usize, Assessment)> {
            let peers: Vec<&Cpu> = group.iter().map(|&place| self.cpus[place]).collect();
            let company = Company {
                peers: &peers,
                selection: selection.as_ref(),
                ..shared
            };
            let request = request(peers[0], self.predicates);
            let (found, _) = assess_program(self.program, &request, company);
            match unsettled(&found).is_subset(hopeless) {
                true => group.iter().map(|&place| (place, found.clone())).collect(),
                false => group.par_iter().map(alone).collect(),
            }
        };
        let mut found: BTreeMap<_, _> = groups.into_par_iter().flat_map_iter(for_group).collect();
        found.extend(settled.into_iter().map(|place| (place, first.clone())));
        let answers = twins
            .iter()
            .flat_map(|twins| twins.iter().zip(std::iter::repeat(&found[&twins[0]])));
        answers
            .map(|(&place, answer)| (place, answer.clone()))
            .collect()
    }

    fn company(&self, spares_ids: bool) -> Company<'_> {
        Company {
            trace: Some(&self.trace),
            spares_ids,
            ..Company::default()
        }
    }

    /// Assesses the weakest CPU. In a file with no guards of its own, one evaluation usually serves
    /// for all that lack the same features, so that is tried first.
    fn lead(&self, places: &[usize]) -> Lead {
        let mut peers = vec![places[0]];
        if !self.trace.has_guards() {
            let functions = self.program.code.functions.iter();
            let used = functions.fold(FeatureSet::EMPTY, |all, it| all | it.scan.features);
            let key = |cpu: &Cpu| cpu.features() & used;
            peers = grouped(self.cpus, places.iter().copied(), key).swap_remove(0);
        }
        let assess = |peers: &[usize], spares_ids| {
            let cpus: Vec<&Cpu> = peers.iter().map(|&place| self.cpus[place]).collect();
            let company = Company {
                peers: &cpus,
                ..self.company(spares_ids)
            };
            let request = request(self.cpus[places[0]], self.predicates);
            let (found, selection) = assess_program(self.program, &request, company);
            let peers = peers.to_vec();
            Lead {
                found,
                selection,
                peers,
                spares_ids,
            }
        };
        let (lead, reads_ids) = rayon::join(|| assess(&peers, true), || self.may_read_ids(places));
        let holds = !reads_ids && (peers.len() == 1 || unsettled(&lead.found).is_empty());
        match holds {
            true => lead,
            false => assess(&places[..1], !reads_ids),
        }
    }

    fn may_read_ids(&self, places: &[usize]) -> bool {
        let symbolizer = Symbolizer::new(self.program);
        let cpus: Vec<&Cpu> = places.iter().map(|&place| self.cpus[place]).collect();
        id_registers::may_be_unguarded(&symbolizer, self.trace.focus(), &cpus, self.predicates)
    }
}

/// The features that are neither proved out of reach, nor required with no regard to the CPU.
fn unsettled(assessment: &Assessment) -> FeatureSet {
    let required = assessment.analysis.features(Usage::Required);
    let proofs = assessment.proofs.iter();
    let open =
        proofs.filter(|it| it.test.is_some() || !(it.proved || required.contains(it.feature)));
    open.map(|proof| proof.feature).collect()
}
