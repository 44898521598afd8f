//! The dynamic section and its symbol table, reached by address as a loader reaches them.

use std::borrow::Cow;
use std::cell::Cell;

use object::read::elf::{Dyn, GnuHashTable, HashTable, Sym};
use object::{Endianness, Pod, elf, pod};

use super::relocations::{self, Use};
use super::{Header, versions};
use crate::{Error, Facts, Kind, Segment};

/// More libraries, folders or versions than any real file names.
pub(super) const MOST_ENTRIES: usize = 4096;

/// The dynamic section, and the memory that its addresses point into.
pub(super) struct Dynamic<'a> {
    pub endian: Endianness,
    bytes: &'a [u8],
    segments: Vec<Segment>,
    entries: Vec<(u64, u64)>,
    strings: &'a [u8],
    /// Strings may overlap, so a small file could name gigabytes of them without this limit.
    string_budget: Cell<usize>,
}

impl<'a> Dynamic<'a> {
    pub fn value(&self, tag: u32) -> Option<u64> {
        self.values(tag).last()
    }

    fn values(&self, tag: u32) -> impl Iterator<Item = u64> {
        let tagged = self
            .entries
            .iter()
            .filter(move |entry| entry.0 == u64::from(tag));
        tagged.map(|entry| entry.1)
    }

    fn flag(&self, tag: u32, flag: u32) -> bool {
        self.value(tag)
            .is_some_and(|flags| flags & u64::from(flag) != 0)
    }

    /// The bytes from an address to the end of its segment.
    pub fn memory(&self, address: u64) -> Option<&'a [u8]> {
        self.segments.iter().rev().find_map(|segment| {
            let skip = address
                .checked_sub(segment.address)
                .filter(|&n| n < segment.file_size)?;
            let end = usize::try_from(segment.offset + segment.file_size).ok()?;
            self.bytes
                .get(usize::try_from(segment.offset + skip).ok()?..end)
        })
    }

    /// `count` records at an address.
    pub fn table<T: Pod>(&self, address: u64, count: usize) -> Option<&'a [T]> {
        if count == 0 {
            return Some(&[]);
        }
        Some(pod::slice_from_bytes(self.memory(address)?, count).ok()?.0)
    }

    pub fn string(&self, offset: impl Into<u64>) -> Result<Cow<'a, str>, Error> {
        let rest = usize::try_from(offset.into())
            .ok()
            .and_then(|at| self.strings.get(at..));
        let text = rest.and_then(|rest| Some(&rest[..memchr::memchr(0, rest)?]));
        let text = text.ok_or(Error::Damaged(
            "a name lies outside the dynamic string table",
        ))?;
        self.spend(text.len())?;
        Ok(String::from_utf8_lossy(text))
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Error> {
        let left = self.string_budget.get().checked_sub(bytes);
        self.string_budget
            .set(left.ok_or(Error::Damaged("its names are far longer than the file"))?);
        Ok(())
    }

    fn text(&self, tag: u32) -> Result<Option<String>, Error> {
        self.value(tag)
            .map(|offset| Ok(self.string(offset)?.into_owned()))
            .transpose()
    }

    fn folders(&self, tag: u32) -> Result<Option<Vec<String>>, Error> {
        let Some(list) = self.text(tag)? else {
            return Ok(None);
        };
        if list.split(':').count() > MOST_ENTRIES {
            return Err(Error::Damaged("its run path has thousands of entries"));
        }
        Ok(Some(list.split(':').map(str::to_owned).collect()))
    }
}

pub(super) fn read<H: Header>(
    facts: &mut Facts,
    address: u64,
    tls_size: u64,
    endian: Endianness,
    bytes: &[u8],
) -> Result<(), Error> {
    let mut dynamic = Dynamic {
        endian,
        bytes,
        segments: facts.segments.clone(),
        entries: Vec::new(),
        strings: &[],
        string_budget: Cell::new(bytes.len().saturating_mul(4).saturating_add(1 << 20)),
    };
    let outside = Error::Damaged("the dynamic section lies outside the loadable segments");
    let room = dynamic.memory(address).map_or(0, <[u8]>::len) / size_of::<H::Dyn>();
    let table = dynamic
        .table::<H::Dyn>(address, room.clamp(1, MOST_ENTRIES))
        .ok_or(outside)?;
    let entries = table
        .iter()
        .map(|entry| (entry.d_tag(endian).into(), entry.d_val(endian).into()));
    dynamic.entries = entries
        .take_while(|entry: &(u64, u64)| entry.0 != 0)
        .collect();
    if dynamic.entries.len() == MOST_ENTRIES {
        return Err(Error::Damaged("the dynamic section has no end"));
    }
    let strings = dynamic
        .value(elf::DT_STRTAB)
        .and_then(|address| dynamic.memory(address));
    dynamic.strings = strings.ok_or(Error::Damaged("it has no dynamic string table"))?;

    facts.soname = dynamic.text(elf::DT_SONAME)?;
    facts.rpath = dynamic.folders(elf::DT_RPATH)?;
    facts.runpath = dynamic.folders(elf::DT_RUNPATH)?;
    for offset in dynamic
        .values(elf::DT_NEEDED)
        .chain(dynamic.values(elf::DT_FILTER))
    {
        facts.needed.push(dynamic.string(offset)?.into_owned());
    }
    facts.no_default_folders = dynamic.flag(elf::DT_FLAGS_1, elf::DF_1_NODEFLIB);
    facts.text_relocations =
        dynamic.value(elf::DT_TEXTREL).is_some() || dynamic.flag(elf::DT_FLAGS, elf::DF_TEXTREL);
    // Some libraries have an interpreter so that they can be run, but only programs have DT_DEBUG.
    if dynamic.flag(elf::DT_FLAGS_1, elf::DF_1_PIE)
        || facts.interpreter.is_some() && dynamic.value(elf::DT_DEBUG).is_some()
    {
        facts.kind = Kind::Program;
    }

    versions::read(facts, &dynamic)?;
    let relocations = relocations::read::<H>(&dynamic, facts.machine, bytes.len())?;
    // Not every linker sets the flag, so the relocations are asked too.
    let fixed_offsets = relocations.static_tls || dynamic.flag(elf::DT_FLAGS, elf::DF_STATIC_TLS);
    facts.static_tls = (fixed_offsets && tls_size > 0).then_some(tls_size);
    symbols::<H>(facts, &dynamic, &relocations.uses)
}

fn symbols<H: Header>(facts: &mut Facts, dynamic: &Dynamic, uses: &[Use]) -> Result<(), Error> {
    let endian = dynamic.endian;
    let Some(address) = dynamic.value(elf::DT_SYMTAB) else {
        return Ok(());
    };
    facts.gnu_hash = dynamic.value(elf::DT_GNU_HASH).is_some();
    // Nothing states the table's length. What a hash table or a relocation reaches is all that counts.
    let memory = |tag| dynamic.memory(dynamic.value(tag)?);
    let gnu = memory(elf::DT_GNU_HASH).and_then(|data| {
        GnuHashTable::<H>::parse(endian, data)
            .ok()?
            .symbol_table_length(endian)
    });
    let sysv = || {
        Some(
            HashTable::<H>::parse(endian, memory(elf::DT_HASH)?)
                .ok()?
                .symbol_table_length(),
        )
    };
    let count = (gnu.or_else(sysv).unwrap_or(0) as usize).max(uses.len());

    let outside = || Error::Damaged("the dynamic symbol table lies outside the loadable segments");
    let table = dynamic
        .table::<H::Sym>(address, count)
        .ok_or_else(outside)?;
    let versyms: &[elf::Versym<Endianness>] = match dynamic.value(elf::DT_VERSYM) {
        Some(address) => dynamic.table(address, count).ok_or_else(outside)?,
        None => &[],
    };
    for (index, symbol) in table.iter().enumerate().skip(1) {
        let used = uses.get(index).copied().unwrap_or_default();
        let undefined = symbol.is_undefined(endian);
        let visible = matches!(
            symbol.st_visibility(),
            elf::STV_DEFAULT | elf::STV_PROTECTED
        );
        if symbol.st_bind() == elf::STB_LOCAL || !visible || undefined && used == Use::None {
            continue;
        }
        let name = dynamic.string(symbol.st_name(endian))?;
        let versym = versyms
            .get(index)
            .map_or(elf::VER_NDX_GLOBAL, |v| v.0.get(endian));
        facts.symbols.push(
            &name,
            versym,
            symbol.is_weak(),
            undefined || used == Use::Copied,
        );
    }
    Ok(())
}
