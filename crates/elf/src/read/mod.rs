//! From bytes to [`Facts`]: the headers here, the rest in the modules below.

mod dynamic;
mod hints;
mod notes;
mod relocations;
mod versions;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, ReadRef, elf};

use crate::{Error, Facts, FloatAbi, Kind, Machine, Segment, Stack, Symbols};

/// An ELF header of either class.
trait Header: FileHeader<Endian = Endianness> {}
impl<H: FileHeader<Endian = Endianness>> Header for H {}

pub(crate) fn file(bytes: &[u8]) -> Result<Facts, Error> {
    if !crate::is_elf(bytes) {
        return Err(Error::NotElf);
    }
    match bytes.get(4) {
        Some(&elf::ELFCLASS32) => of_class::<elf::FileHeader32<Endianness>>(bytes),
        Some(&elf::ELFCLASS64) => of_class::<elf::FileHeader64<Endianness>>(bytes),
        Some(_) => Err(Error::Damaged("the ELF class is neither 32 nor 64 bits")),
        None => Err(Error::Truncated("the ELF header")),
    }
}

fn of_class<H: Header>(bytes: &[u8]) -> Result<Facts, Error> {
    if bytes.len() < size_of::<H>() {
        return Err(Error::Truncated("the ELF header"));
    }
    let invalid = |_| Error::Damaged("the ELF header is invalid");
    let header = H::parse(bytes).map_err(invalid)?;
    let endian = header.endian().map_err(invalid)?;
    let program_headers = header
        .program_headers(endian, bytes)
        .map_err(|_| Error::Truncated("the program header table"))?;
    let sections = header
        .section_headers(endian, bytes)
        .map_err(|_| Error::Truncated("the section header table"))?;

    let mut facts = blank(header, endian);
    let inside = |(offset, size)| size == 0 || bytes.read_bytes_at(offset, size).is_ok();
    let stored = sections
        .iter()
        .filter(|s| s.sh_type(endian) != elf::SHT_NULL);
    if !stored
        .filter_map(|section| section.file_range(endian))
        .all(inside)
    {
        return Err(Error::Truncated("a section"));
    }
    // Split debug files may keep the program headers of the file that they were split from.
    if is_debug_only::<H>(sections, endian) {
        facts.kind = Kind::DebugOnly;
        return Ok(facts);
    }
    let used = program_headers
        .iter()
        .filter(|h| h.p_type(endian) != elf::PT_NULL);
    if !used.map(|segment| segment.file_range(endian)).all(inside) {
        return Err(Error::Truncated("a segment"));
    }
    if facts.machine.is_coprocessor() || !matches!(facts.kind, Kind::Library | Kind::Program) {
        return Ok(facts);
    }

    let (mut dynamic_table, mut tls_size) = (None, 0);
    for segment in program_headers {
        match segment.p_type(endian) {
            elf::PT_LOAD => facts.segments.push(Segment {
                offset: segment.p_offset(endian).into(),
                address: segment.p_vaddr(endian).into(),
                file_size: segment.p_filesz(endian).into(),
                align: segment.p_align(endian).into(),
            }),
            elf::PT_INTERP if facts.interpreter.is_none() => {
                let path = segment.interpreter(endian, bytes).ok().flatten();
                facts.interpreter = path.map(|path| String::from_utf8_lossy(path).into_owned());
            }
            elf::PT_GNU_STACK if segment.p_flags(endian) & elf::PF_X != 0 => {
                facts.stack = Stack::Executable;
            }
            elf::PT_GNU_STACK => facts.stack = Stack::Data,
            elf::PT_TLS => tls_size = segment.p_memsz(endian).into(),
            elf::PT_DYNAMIC => dynamic_table = Some(segment.p_vaddr(endian).into()),
            _ => {}
        }
    }
    if facts.segments.is_empty() {
        return Err(Error::Damaged("it has no loadable segment"));
    }
    if facts.segments.len() > MOST_SEGMENTS {
        return Err(Error::Damaged(
            "it has more loadable segments than a linker writes",
        ));
    }
    notes::read::<H>(&mut facts, program_headers, sections, endian, bytes)?;
    match dynamic_table {
        Some(address) => dynamic::read::<H>(&mut facts, address, tls_size, endian, bytes)?,
        None if facts.kind == Kind::Library => {
            return Err(Error::Damaged("a shared library without a dynamic section"));
        }
        None => {}
    }
    facts.dlopen_hints = hints::read(&facts, header, endian, bytes);
    Ok(facts)
}

/// Every address is looked up among the segments, so their number must stay small.
const MOST_SEGMENTS: usize = 1024;

fn is_debug_only<H: Header>(sections: &[H::SectionHeader], endian: Endianness) -> bool {
    let has = |s: &H::SectionHeader, flag: u32| s.sh_flags(endian).into() & u64::from(flag) != 0;
    let emptied = |s: &H::SectionHeader| s.sh_type(endian) == elf::SHT_NOBITS;
    let mut loaded = sections.iter().filter(|s| has(s, elf::SHF_ALLOC));
    loaded
        .clone()
        .any(|s| emptied(s) && !has(s, elf::SHF_WRITE))
        && loaded.all(|s| emptied(s) || s.sh_type(endian) == elf::SHT_NOTE)
}

/// The facts that the ELF header alone gives.
fn blank<H: Header>(header: &H, endian: Endianness) -> Facts {
    let machine = Machine {
        code: header.e_machine(endian),
        bits: if header.is_class_64() { 64 } else { 32 },
        big_endian: header.is_big_endian(),
    };
    Facts {
        machine,
        float_abi: FloatAbi::from_flags(machine, header.e_flags(endian)),
        kind: match header.e_type(endian) {
            elf::ET_DYN => Kind::Library,
            elf::ET_EXEC => Kind::Program,
            elf::ET_REL => Kind::Object,
            _ => Kind::Other,
        },
        interpreter: None,
        soname: None,
        needed: Vec::new(),
        rpath: None,
        runpath: None,
        no_default_folders: false,
        segments: Vec::new(),
        stack: Stack::Unstated,
        text_relocations: false,
        static_tls: None,
        version_needs: Vec::new(),
        version_definitions: Vec::new(),
        symbols: Symbols::default(),
        gnu_hash: false,
        build_id: None,
        android: false,
        dlopen: Vec::new(),
        dlopen_hints: Vec::new(),
    }
}
