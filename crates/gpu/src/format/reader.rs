//! What the reader of each format fills in.

use crate::model::sorted;
use crate::unpack::Budget;
use crate::{Damage, Fault, Image, Module, Origin, Target};

/// Gathers the images of one module.
pub(crate) struct Reader<'a> {
    pub(super) budget: &'a Budget,
    pub(super) origin: Origin,
    pub offset: u64,
    /// The module is relocatable code whose cubins a device link has replaced, so they are not unpacked.
    pub superseded: bool,
    pub images: Vec<Image>,
    pub faults: Vec<Fault>,
}

impl<'a> Reader<'a> {
    pub fn new(budget: &'a Budget, offset: u64, origin: Origin) -> Self {
        Reader {
            budget,
            origin,
            offset,
            superseded: false,
            images: Vec::new(),
            faults: Vec::new(),
        }
    }

    pub fn fault(&mut self, target: Option<Target>, damage: Damage) {
        let fault = Fault {
            offset: self.offset,
            origin: self.origin,
            target,
            damage,
        };
        if self.faults.last() != Some(&fault) {
            self.faults.push(fault);
        }
    }

    /// Keeps an image. One that is damaged stays, with its kernels unknown, since a driver would still choose it.
    pub(super) fn keep(&mut self, listed: Image, read: Result<Image, Damage>) {
        let image = read.unwrap_or_else(|damage| {
            self.fault(Some(listed.target.clone()), damage);
            listed
        });
        self.images.push(image);
    }

    pub fn into_module(self, registered: Vec<String>) -> Module {
        Module {
            offset: self.offset,
            origin: self.origin,
            images: self.images,
            registered: sorted(registered),
        }
    }
}
