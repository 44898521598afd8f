//! Device code inside host libraries: CUDA fat binaries, HIP offload bundles, kpack archives, SYCL images and SPIR-V.
//!
//! [`read`] turns a file's bytes into [`DeviceCode`], and [`DeviceCode::coverage`] chooses among its
//! images as a GPU's driver would. Nothing here does I/O, needs a vendor's tool, or panics on any input.

mod alternatives;
mod bytes;
mod choice;
mod demangle;
mod driver;
mod format;
mod host;
mod link;
mod model;
mod msgpack;
mod registration;
mod scan;
mod sycl;
mod targets;
mod unpack;

use rayon::prelude::*;

pub use choice::{Coverage, dropped};
pub use demangle::demangle;
pub use model::{Damage, DeviceCode, Fault, Image, Module, Origin};
pub use targets::{AmdTarget, Environment, Gpu, ParseError, Sm, Target, Version};

use format::{Format, Reader, kpack};
use host::Host;
use scan::Span;
use unpack::Budget;

/// Reads the device code of an ELF file, or of a file that is itself device code.
///
/// Any other file has none. What cannot be read is listed in [`DeviceCode::faults`].
pub fn read(file: &[u8]) -> DeviceCode {
    let budget = Budget::for_file(file.len());
    let mut code = DeviceCode::default();
    if file.starts_with(kpack::MAGIC) {
        let readers = kpack::read(file, &budget).unwrap_or_else(|damage| {
            let mut reader = Reader::new(&budget, 0, Origin::File);
            reader.fault(None, damage);
            vec![reader]
        });
        for reader in readers {
            code.add(reader, Vec::new());
        }
    } else if let Some(format) = Format::of(file) {
        let mut reader = Reader::new(&budget, 0, Origin::File);
        reader.read(format, file);
        code.add(reader, Vec::new());
    } else if let Some(host) = Host::parse(file) {
        read_embedded(&host, &budget, &mut code);
    }
    code.modules.sort_by_key(|module| module.offset);
    code.faults.sort_by_key(|fault| fault.offset);
    code
}

fn read_embedded(host: &Host<'_>, budget: &Budget, code: &mut DeviceCode) {
    let described = sycl::read(host, budget, code);
    let mut spans = scan::spans(host, &described, budget);
    if let Some((offset, damage)) = registration::kpack::reference(host) {
        code.fault(offset, damage);
        // What is left of the bundles is less than a page at each end, and nothing loads it.
        let no_sections = host.regions.iter().all(|region| region.name.is_empty());
        spans.retain(|span| {
            let is_bundle = matches!(span.format, Format::Bundle | Format::CompressedBundle);
            !(is_bundle && (span.reserved || no_sections))
        });
    }
    if let Err(damage) = budget.spend(0) {
        code.fault(0, damage);
    }
    if spans.is_empty() && !host.regions.iter().any(registration::holds_wrappers) {
        return;
    }
    let (wrappers, mut registered) = registration::recover(host);
    let span_at = |offset: u64| {
        spans
            .binary_search_by_key(&offset, |span| span.offset)
            .ok()
            .map(|i| &spans[i])
    };
    for &offset in wrappers.keys().filter(|&&offset| span_at(offset).is_none()) {
        code.fault(
            offset,
            Damage::Malformed("the host registers a module here, but none begins here".into()),
        );
    }
    let read = |span: &Span<'_>, superseded: bool| {
        // An object file's wrappers point nowhere yet, but its sections say what will be registered.
        let wrapped = wrappers.contains_key(&span.offset) || span.reserved && wrappers.is_empty();
        let origin = if wrapped {
            Origin::Runtime
        } else {
            Origin::Data
        };
        let mut reader = Reader::new(budget, span.offset, origin);
        reader.superseded = superseded;
        reader.read(span.format, span.bytes);
        reader
    };
    let linked = wrappers.values().any(|wrapper| wrapper.linked);
    let readers: Vec<Reader<'_>> = spans
        .par_iter()
        .map(|span| read(span, linked && span.relocatable))
        .collect();
    let mut objects = Vec::new();
    for mut reader in readers {
        let names = registered.remove(&reader.offset).unwrap_or_default();
        if reader.superseded {
            code.faults.append(&mut reader.faults);
            objects.push(reader.into_module(names));
        } else {
            code.add(reader, names);
        }
    }
    let unpack = |object: &Module| span_at(object.offset).map(|span| read(span, false).images);
    link::join(&mut code.modules, objects, &wrappers, unpack);
}

impl DeviceCode {
    fn fault(&mut self, offset: u64, damage: Damage) {
        self.faults.push(Fault {
            offset,
            origin: Origin::Runtime,
            target: None,
            damage,
        });
    }

    fn add(&mut self, mut reader: Reader<'_>, registered: Vec<String>) {
        self.faults.append(&mut reader.faults);
        if !reader.images.is_empty() {
            self.modules.push(reader.into_module(registered));
        }
    }
}
