//! One straight pass over a function: the features it uses and the addresses it mentions.
//!
//! This is the only step that sees every instruction of the file, so it keeps no control flow. It
//! carries addresses from one instruction to the next as they lie in memory.

use std::ops::{ControlFlow, Range};

use plugsmith_cpu::{Arch, Feature, FeatureSet};
use plugsmith_decode::Class;

use crate::coarse::ir::{
    Binary, Convention, Flow, Hint, Instruction, Memory, Op, Operand, Reg, Target, VECTOR,
};
use crate::coarse::{self, Sink};
use plugsmith_elf::image::Image;

/// How a function mentions an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Call,
    Jump,
    /// It computes the address, or loads it from the global offset table.
    Take,
    Read,
    Write,
}

/// Added to the number of a read or a write of more than eight bytes.
const WIDE: u64 = 2;

/// An address and its use, in one word: a large library has millions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mention(u64);

impl Mention {
    pub fn new(address: u64, how: Use) -> Self {
        Self(address << 3 | how as u64)
    }

    /// A read or a write of `size` bytes.
    fn of_size(address: u64, how: Use, size: u8) -> Self {
        Self(Self::new(address, how).0 + if size > 8 { WIDE } else { 0 })
    }

    /// Whether it reads or writes more than eight bytes.
    pub fn is_wide(self) -> bool {
        self.0 & 7 > Use::Write as u64
    }

    pub fn address(self) -> u64 {
        self.0 >> 3
    }

    pub fn how(self) -> Use {
        match self.0 & 7 {
            0 => Use::Call,
            1 => Use::Jump,
            2 => Use::Take,
            3 | 5 => Use::Read,
            _ => Use::Write,
        }
    }

    pub fn transfers(self) -> bool {
        self.how() <= Use::Jump
    }
}

#[derive(Default)]
pub struct Scan {
    /// Sorted.
    pub mentions: Box<[Mention]>,
    /// Above the architecture's baseline.
    pub features: FeatureSet,
    /// How many instructions need each of them.
    pub counts: Box<[(Feature, u32)]>,
    pub unknown: bool,
    /// It has an instruction that describes the CPU.
    pub probes: bool,
    /// It has a return, or an indirect jump that may be a tail call.
    pub returns: bool,
    pub indirect_jump: bool,
    /// It reads data that lies among the code.
    pub reads_code: bool,
    /// Something in it looks like data.
    pub suspect: bool,
}

impl Scan {
    pub(super) fn add(&mut self, mention: Mention) {
        if let Err(place) = self.mentions.binary_search(&mention) {
            let mut mentions = std::mem::take(&mut self.mentions).into_vec();
            mentions.insert(place, mention);
            self.mentions = mentions.into();
        }
    }
}

/// What a register is known to hold.
#[derive(Clone, Copy, Default)]
enum Known {
    #[default]
    Nothing,
    Number(u64),
    Address(u64),
    /// The upper part of an address.
    Page(u64),
    /// An unknown way into the table at this address.
    Inside(u64),
}

pub struct Scanner<'a> {
    image: &'a Image<'a>,
    convention: &'static Convention,
    baseline: FeatureSet,
    /// Indexed by any [`Reg`] without a bounds check.
    registers: [Known; 256],
    /// The last address in each register that calls preserve. An epilogue in the middle of a
    /// function reloads those registers, and the code after it still has the old values.
    kept: [Known; VECTOR as usize],
    /// The general registers that hold an address or a part of one, as a mask.
    addresses: u32,
    /// Which of `kept` are of this function.
    kept_addresses: u32,
    /// Whether constants are followed. A sparse scan of aarch64 code would leave stale ones.
    numbers: bool,
    /// Whether addresses are built in steps, so that arithmetic has to be followed.
    stepwise: bool,
    own: Range<u64>,
    mentions: Vec<Mention>,
    counts: [u32; Feature::COUNT],
    scan: Scan,
}

impl<'a> Scanner<'a> {
    pub fn new(image: &'a Image<'a>, baseline: FeatureSet) -> Self {
        Self {
            image,
            convention: coarse::convention(image.arch),
            baseline,
            registers: [Known::Nothing; 256],
            kept: Default::default(),
            addresses: 0,
            kept_addresses: 0,
            numbers: image.fixed || image.arch != Arch::Aarch64,
            stepwise: image.arch != Arch::X86_64,
            own: 0..0,
            mentions: Vec::new(),
            counts: [0; Feature::COUNT],
            scan: Scan::default(),
        }
    }

    pub fn scan(&mut self, spans: &[Range<u64>]) -> Scan {
        self.registers[..VECTOR as usize].fill(Known::Nothing);
        (self.addresses, self.kept_addresses) = (0, 0);
        for span in spans {
            self.own = span.clone();
            coarse::lift(self.image, span.clone(), self);
        }
        self.mentions.retain(|m| {
            m.how() != Use::Jump || plugsmith_elf::image::containing(spans, m.address()).is_none()
        });
        self.mentions.sort_unstable();
        self.mentions.dedup();
        let mut scan = std::mem::take(&mut self.scan);
        scan.mentions = self.mentions.as_slice().into();
        scan.features -= self.baseline;
        let counts = scan
            .features
            .iter()
            .map(|feature| (feature, std::mem::take(&mut self.counts[feature.index()])));
        scan.counts = counts.collect();
        self.mentions.clear();
        scan
    }

    fn mention(&mut self, address: u64, how: Use) {
        self.mentions.push(Mention::new(address, how));
    }

    fn access(&mut self, address: u64, how: Use, size: u8) {
        let is_inside = self.own.contains(&address) && address != self.own.start;
        self.scan.suspect |= is_inside && how == Use::Read;
        self.mentions.push(Mention::of_size(address, how, size));
    }

    #[inline]
    fn set(&mut self, register: Reg, known: Known) {
        self.registers[register as usize] = known;
        let bit = 1_u32.checked_shl(register.into()).unwrap_or(0);
        match known {
            Known::Nothing | Known::Number(_) => self.addresses &= !bit,
            Known::Inside(_) => self.addresses |= bit,
            Known::Address(_) | Known::Page(_) => {
                self.addresses |= bit;
                self.kept_addresses |= bit;
                if let Some(kept) = self.kept.get_mut(register as usize) {
                    *kept = known;
                }
            }
        }
    }

    fn take(&mut self, register: Reg, address: u64) {
        let address = self.image.wrap(address);
        self.mention(address, Use::Take);
        self.set(register, Known::Address(address));
    }

    #[inline]
    fn number(&mut self, register: Reg, value: u64) {
        if self.image.fixed && self.image.is_mapped(value) {
            return self.take(register, value);
        }
        let known = if self.numbers {
            Known::Number(value)
        } else {
            Known::Nothing
        };
        self.set(register, known);
    }

    #[inline]
    fn operand(&self, operand: Operand) -> Known {
        match operand {
            Operand::Reg(register) => self.registers[register as usize],
            Operand::Imm(value) => Known::Number(value as u64),
        }
    }

    /// The address that `memory` names, and whether that is exact or only the start of a table.
    #[inline]
    fn locate(&mut self, memory: Memory) -> Option<(u64, bool)> {
        let known = |register: Option<Reg>| {
            register.map_or(Known::Number(0), |r| self.registers[r as usize])
        };
        let (base, index) = (known(memory.base), known(memory.index));
        let at = |address: u64| self.image.wrap(address.wrapping_add_signed(memory.offset));
        match (base, index) {
            (Known::Address(a) | Known::Page(a), Known::Number(n))
                if self.stepwise || memory.index.is_none() =>
            {
                Some((at(a.wrapping_add(n)), true))
            }
            (Known::Number(n), Known::Address(a)) if self.stepwise => {
                Some((at(a.wrapping_add(n)), true))
            }
            (Known::Address(a) | Known::Inside(a), _) | (_, Known::Address(a)) => {
                Some((at(a), false))
            }
            (Known::Number(n), Known::Number(0)) if memory.base.is_none() || self.image.fixed => {
                Some((at(n), true))
            }
            _ if self.image.fixed && self.image.is_mapped(at(0)) => Some((at(0), false)),
            _ => None,
        }
    }

    #[inline]
    fn load(&mut self, to: Reg, memory: Memory) {
        match self.locate(memory) {
            Some((address, exact)) => self.load_global(to, address, exact, memory.size),
            None => self.set(to, Known::Nothing),
        }
    }

    fn load_global(&mut self, to: Reg, address: u64, exact: bool, size: u8) {
        if exact
            && self.image.is_got(address)
            && let Some(target) = self.image.target(address)
        {
            return self.take(to, target);
        }
        self.access(address, Use::Read, size);
        self.scan.reads_code |= self.image.is_code(address);
        if !exact && self.image.fixed {
            self.mention(address, Use::Take);
        }
        match self.image.literal(address, size).filter(|_| exact) {
            Some(value) => self.number(to, value),
            None => self.set(to, Known::Nothing),
        }
    }

    #[inline]
    fn binary(&mut self, kind: Binary, to: Reg, a: Reg, b: Operand) {
        use Known::{Address, Inside, Nothing, Number, Page};
        let known = match (kind, self.registers[a as usize], self.operand(b)) {
            (_, Nothing, Nothing | Number(_)) => Nothing,
            (Binary::Add, Page(a), Number(n)) | (Binary::Add, Number(n), Page(a)) => {
                return self.take(to, a.wrapping_add(n));
            }
            // No function is reached by a distance from another.
            (Binary::Add | Binary::Sub, Address(a), Number(_)) if self.image.is_code(a) => {
                Inside(a)
            }
            (Binary::Add, Address(a), Number(n)) | (Binary::Add, Number(n), Address(a))
                if self.stepwise =>
            {
                return self.take(to, a.wrapping_add(n));
            }
            (Binary::Sub, Address(a), Number(n)) if self.stepwise => {
                return self.take(to, a.wrapping_sub(n));
            }
            (Binary::Add, Address(a) | Inside(a), _) | (Binary::Add, _, Address(a)) => Inside(a),
            (Binary::Or, Number(a), Number(b)) => return self.number(to, a | b),
            (Binary::Add, Number(a), Number(b)) => return self.number(to, a.wrapping_add(b)),
            _ => Nothing,
        };
        self.set(to, known);
    }

    fn transfer(&mut self, target: Target, how: Use) {
        match target {
            Target::Direct(address) if how == Use::Jump && self.own.contains(&address) => {}
            Target::Direct(address) => self.mention(address, how),
            Target::Indirect(register) => match self.registers[register as usize] {
                Known::Address(address) if !self.own.contains(&address) => {
                    self.mention(address, how)
                }
                _ if how == Use::Jump => {
                    (self.scan.returns, self.scan.indirect_jump) = (true, true)
                }
                _ => {}
            },
        }
    }

    fn leave(&mut self, instruction: &Instruction) {
        match instruction.flow {
            Flow::Call(target) => self.transfer(target, Use::Call),
            Flow::Jump(target) => self.transfer(target, Use::Jump),
            Flow::Return => self.scan.returns = true,
            _ => {}
        }
        if let Flow::Call(_) = instruction.flow {
            for result in self.convention.results {
                self.set(result, Known::Nothing);
            }
        } else if self.stepwise && !instruction.falls_through() {
            let mut preserved = self.convention.preserved;
            if !self.numbers {
                preserved &= self.addresses | self.kept_addresses;
            }
            while preserved != 0 {
                let register = preserved.trailing_zeros();
                let known = match self.kept_addresses >> register & 1 {
                    0 => Known::Nothing,
                    _ => self.kept[register as usize],
                };
                self.set(register as Reg, known);
                preserved &= preserved - 1;
            }
        }
    }
}

impl Sink for Scanner<'_> {
    fn is_sparse(&self) -> bool {
        !self.image.fixed
    }

    #[inline(always)]
    fn addresses(&self) -> u32 {
        self.addresses
    }

    #[inline(always)]
    fn ignores_jump(&self, to: u64) -> bool {
        to.wrapping_sub(self.own.start) < self.own.end - self.own.start
    }

    #[inline(always)]
    fn op(&mut self, op: Op) {
        match op {
            Op::Move(to, Operand::Imm(value)) => self.number(to, value as u64),
            Op::Move(to, from) => self.set(to, self.operand(from)),
            Op::Address(to, address) => self.take(to, address),
            Op::Page(to, address) => self.set(to, Known::Page(address)),
            Op::Binary(kind, to, a, b) => self.binary(kind, to, a, b),
            Op::Load(to, memory) => self.load(to, memory),
            Op::Store(value, memory) => {
                if let Some((address, _)) = self.locate(memory) {
                    self.access(address, Use::Write, memory.size);
                }
                if let Operand::Imm(value) = value {
                    self.number(crate::coarse::ir::TMP, value as u64);
                }
            }
            Op::Select(to, ..) | Op::Clobber(to) => self.set(to, Known::Nothing),
            Op::Cpuid | Op::Probe(_) | Op::ShadowStack(_) => self.scan.probes = true,
            Op::Syscall => {
                let number = self.registers[self.convention.syscall as usize];
                self.scan.probes |= matches!(number, Known::Number(n) if crate::imports::is_probe_syscall(self.image.arch, n));
            }
        }
    }

    #[inline(always)]
    fn instruction(&mut self, instruction: &Instruction) -> ControlFlow<()> {
        match instruction.class {
            Class::Baseline => {}
            Class::Needs(features) => {
                self.scan.features |= features;
                for feature in (features - self.baseline).iter() {
                    self.counts[feature.index()] += 1;
                }
            }
            Class::Unknown => (self.scan.unknown, self.scan.suspect) = (true, true),
        }
        self.scan.suspect |= instruction.hint == Hint::Implausible;
        if !matches!(instruction.flow, Flow::Next) {
            self.leave(instruction);
        }
        ControlFlow::Continue(())
    }
}
