//! The tables that users write: waivers and predicates.

use std::fmt;
use std::marker::PhantomData;

use plugsmith_cpu::Arch;
use serde::de::{Deserializer, MapAccess, Visitor, value::MapAccessDeserializer};

/// The architectures whose features a table may name.
pub(crate) const ARCHES: [Arch; 4] = [Arch::Aarch64, Arch::X86_64, Arch::Arm, Arch::Riscv64];

/// A table whose keys must agree with each other.
pub(crate) trait Checked: Sized {
    const WHAT: &'static str;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// Reads it inside a visitor, where an error gets the position of this table and not of its list.
pub(crate) fn checked<'de, T: Checked, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Table<T>(PhantomData<T>);

    impl<'de, T: Checked> Visitor<'de> for Table<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(T::WHAT)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            T::read(MapAccessDeserializer::new(map))
        }
    }
    deserializer.deserialize_map(Table(PhantomData))
}
