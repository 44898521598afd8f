//! What each relocation of an object file computes, and where in the instruction that goes. From
//! the four processors' ABI supplements.

use Content::{Descriptor, Module};
use Origin::{Page, Place, TablePage, Zero};
use Value::{Block, Distance, Minus, Offset, Partner, Plus, Slot, Symbol, Table, Thread};
use plugsmith_cpu::Arch;

use crate::file::elf;
use crate::image::tls::Content;

/// The address or number that a relocation is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Symbol,
    /// The global offset table.
    Table,
    /// Its slot for the symbol's address.
    Slot,
    /// Its slot for a thread-local variable.
    Thread(Content),
    /// Its slot for the start of the thread-local block.
    Block,
    /// A thread-local variable's offset in the block.
    Offset,
    /// A thread-local variable's distance from the thread pointer.
    Distance,
    /// What the RISC-V `auipc` at the symbol was given.
    Partner,
    /// The symbol is added to what the place holds.
    Plus,
    Minus,
}

/// What the value is counted from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Zero,
    Place,
    /// The page of the place, to the page of the value.
    Page,
    Table,
    TablePage,
}

/// Runs of bits, highest first: `(lowest bit in the value, width, lowest bit in the place)`.
pub type Field = &'static [(u32, u32, u32)];

pub const WORD: Field = &[(0, 32, 0)];
pub const DOUBLE: Field = &[(0, 64, 0)];
const A64_B26: Field = &[(2, 26, 0)];
const A64_B19: Field = &[(2, 19, 5)];
const A64_B14: Field = &[(2, 14, 5)];
const A64_ADR: Field = &[(2, 19, 5), (0, 2, 29)];
const A64_ADRP: Field = &[(14, 19, 5), (12, 2, 29)];
const A64_ADD: Field = &[(0, 12, 10)];
const A64_LDR: Field = &[(3, 9, 10)];
const A32_B: Field = &[(2, 24, 0)];
pub const A32_MOVW: Field = &[(12, 4, 16), (0, 12, 0)];
pub const A32_MOVT: Field = &[(28, 4, 16), (16, 12, 0)];
pub const T32_BL: Field = &[
    (24, 1, 10),
    (23, 1, 29),
    (22, 1, 27),
    (12, 10, 0),
    (1, 11, 16),
];
const T32_B19: Field = &[
    (20, 1, 10),
    (19, 1, 27),
    (18, 1, 29),
    (12, 6, 0),
    (1, 11, 16),
];
pub const T32_MOVW: Field = &[(12, 4, 0), (11, 1, 10), (8, 3, 28), (0, 8, 16)];
pub const T32_MOVT: Field = &[(28, 4, 0), (27, 1, 10), (24, 3, 28), (16, 8, 16)];
pub const RV_UPPER: Field = &[(12, 20, 12)];
pub const RV_CALL: Field = &[(12, 20, 12), (0, 12, 52)];
const RV_LOAD: Field = &[(0, 12, 20)];
const RV_STORE: Field = &[(5, 7, 25), (0, 5, 7)];
const RV_BRANCH: Field = &[(12, 1, 31), (11, 1, 7), (5, 6, 25), (1, 4, 8)];
const RV_JAL: Field = &[(20, 1, 31), (12, 8, 12), (11, 1, 20), (1, 10, 21)];
#[rustfmt::skip]
const RVC_BRANCH: Field = &[(8, 1, 12), (6, 2, 5), (5, 1, 2), (3, 2, 10), (1, 2, 3)];
#[rustfmt::skip]
const RVC_JUMP: Field =
    &[(11, 1, 12), (10, 1, 8), (8, 2, 9), (7, 1, 6), (6, 1, 7), (5, 1, 2), (4, 1, 11), (1, 3, 3)];
/// The branches that may lead to another file.
pub const BRANCHES: [Field; 7] = [A64_B26, A64_B19, A64_B14, A32_B, T32_BL, T32_B19, RV_JAL];
/// For the relocations that only mark an instruction for a linker.
const MARK: Rule = (Value::Symbol, Origin::Zero, &[]);

pub type Rule = (Value, Origin, Field);

pub fn rule(arch: Arch, kind: u32) -> Option<Rule> {
    match arch {
        _ if kind == 0 => Some(MARK),
        Arch::X86_64 => x86_64(kind),
        Arch::Aarch64 => aarch64(kind),
        Arch::Arm => arm(kind),
        Arch::Riscv64 => riscv64(kind),
    }
}

const INITIAL_EXEC: Value = Thread(Content::Distance);

fn x86_64(kind: u32) -> Option<Rule> {
    Some(match kind {
        elf::R_X86_64_64 => (Symbol, Zero, DOUBLE),
        elf::R_X86_64_32 | elf::R_X86_64_32S => (Symbol, Zero, WORD),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (Symbol, Place, WORD),
        elf::R_X86_64_PC64 => (Symbol, Place, DOUBLE),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            (Slot, Place, WORD)
        }
        elf::R_X86_64_GOTPC32 => (Table, Place, WORD),
        elf::R_X86_64_TLSGD => (Thread(Module), Place, WORD),
        elf::R_X86_64_TLSLD => (Block, Place, WORD),
        elf::R_X86_64_GOTTPOFF => (INITIAL_EXEC, Place, WORD),
        elf::R_X86_64_GOTPC32_TLSDESC => (Thread(Descriptor), Place, WORD),
        elf::R_X86_64_DTPOFF32 => (Offset, Zero, WORD),
        elf::R_X86_64_TPOFF32 => (Distance, Zero, WORD),
        elf::R_X86_64_TLSDESC_CALL => MARK,
        _ => return None,
    })
}

fn aarch64(kind: u32) -> Option<Rule> {
    Some(match kind {
        elf::R_AARCH64_ABS64 => (Symbol, Zero, DOUBLE),
        elf::R_AARCH64_ABS32 => (Symbol, Zero, WORD),
        elf::R_AARCH64_PREL64 => (Symbol, Place, DOUBLE),
        elf::R_AARCH64_PREL32 => (Symbol, Place, WORD),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => (Symbol, Place, A64_B26),
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => (Symbol, Place, A64_B19),
        elf::R_AARCH64_TSTBR14 => (Symbol, Place, A64_B14),
        elf::R_AARCH64_ADR_PREL_LO21 => (Symbol, Place, A64_ADR),
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC => {
            (Symbol, Page, A64_ADRP)
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
            (Symbol, Zero, A64_ADD)
        }
        elf::R_AARCH64_LDST16_ABS_LO12_NC => (Symbol, Zero, &[(1, 11, 10)]),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => (Symbol, Zero, &[(2, 10, 10)]),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => (Symbol, Zero, A64_LDR),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => (Symbol, Zero, &[(4, 8, 10)]),
        elf::R_AARCH64_ADR_GOT_PAGE => (Slot, Page, A64_ADRP),
        elf::R_AARCH64_LD64_GOT_LO12_NC => (Slot, Zero, A64_LDR),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => (Slot, TablePage, &[(3, 12, 10)]),
        elf::R_AARCH64_TLSGD_ADR_PAGE21 => (Thread(Module), Page, A64_ADRP),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC => (Thread(Module), Zero, A64_ADD),
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => (INITIAL_EXEC, Page, A64_ADRP),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => (INITIAL_EXEC, Zero, A64_LDR),
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => (Thread(Descriptor), Page, A64_ADRP),
        elf::R_AARCH64_TLSDESC_LD64_LO12 => (Thread(Descriptor), Zero, A64_LDR),
        elf::R_AARCH64_TLSDESC_ADD_LO12 => (Thread(Descriptor), Zero, A64_ADD),
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => (Distance, Zero, &[(12, 12, 10)]),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 | elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => {
            (Distance, Zero, A64_ADD)
        }
        elf::R_AARCH64_TLSDESC_CALL => MARK,
        _ => return None,
    })
}

fn arm(kind: u32) -> Option<Rule> {
    Some(match kind {
        elf::R_ARM_ABS32 | elf::R_ARM_TARGET1 => (Symbol, Zero, WORD),
        elf::R_ARM_REL32 => (Symbol, Place, WORD),
        elf::R_ARM_GOT_PREL => (Slot, Place, WORD),
        elf::R_ARM_GOTPC => (Table, Place, WORD),
        elf::R_ARM_GOT32 => (Slot, Origin::Table, WORD),
        elf::R_ARM_GOTOFF => (Symbol, Origin::Table, WORD),
        elf::R_ARM_CALL | elf::R_ARM_JUMP24 | elf::R_ARM_PLT32 => (Symbol, Place, A32_B),
        elf::R_ARM_THM_PC22 | elf::R_ARM_THM_JUMP24 => (Symbol, Place, T32_BL),
        elf::R_ARM_THM_JUMP19 => (Symbol, Place, T32_B19),
        elf::R_ARM_MOVW_ABS_NC => (Symbol, Zero, A32_MOVW),
        elf::R_ARM_MOVT_ABS => (Symbol, Zero, A32_MOVT),
        elf::R_ARM_MOVW_PREL_NC => (Symbol, Place, A32_MOVW),
        elf::R_ARM_MOVT_PREL => (Symbol, Place, A32_MOVT),
        elf::R_ARM_THM_MOVW_ABS_NC => (Symbol, Zero, T32_MOVW),
        elf::R_ARM_THM_MOVT_ABS => (Symbol, Zero, T32_MOVT),
        elf::R_ARM_THM_MOVW_PREL_NC => (Symbol, Place, T32_MOVW),
        elf::R_ARM_THM_MOVT_PREL => (Symbol, Place, T32_MOVT),
        elf::R_ARM_TLS_GD32 => (Thread(Module), Place, WORD),
        elf::R_ARM_TLS_LDM32 => (Block, Place, WORD),
        elf::R_ARM_TLS_IE32 => (INITIAL_EXEC, Place, WORD),
        elf::R_ARM_TLS_LDO32 => (Offset, Zero, WORD),
        elf::R_ARM_TLS_LE32 => (Distance, Zero, WORD),
        elf::R_ARM_V4BX => MARK,
        _ => return None,
    })
}

fn riscv64(kind: u32) -> Option<Rule> {
    Some(match kind {
        elf::R_RISCV_64 => (Symbol, Zero, DOUBLE),
        elf::R_RISCV_32 => (Symbol, Zero, WORD),
        elf::R_RISCV_32_PCREL => (Symbol, Place, WORD),
        elf::R_RISCV_ADD32 => (Plus, Zero, WORD),
        elf::R_RISCV_SUB32 => (Minus, Zero, WORD),
        elf::R_RISCV_ADD16 => (Plus, Zero, &[(0, 16, 0)]),
        elf::R_RISCV_SUB16 => (Minus, Zero, &[(0, 16, 0)]),
        elf::R_RISCV_ADD64 => (Plus, Zero, DOUBLE),
        elf::R_RISCV_SUB64 => (Minus, Zero, DOUBLE),
        elf::R_RISCV_BRANCH => (Symbol, Place, RV_BRANCH),
        elf::R_RISCV_JAL => (Symbol, Place, RV_JAL),
        elf::R_RISCV_RVC_BRANCH => (Symbol, Place, RVC_BRANCH),
        elf::R_RISCV_RVC_JUMP => (Symbol, Place, RVC_JUMP),
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => (Symbol, Place, RV_CALL),
        elf::R_RISCV_PCREL_HI20 => (Symbol, Place, RV_UPPER),
        elf::R_RISCV_GOT_HI20 => (Slot, Place, RV_UPPER),
        elf::R_RISCV_TLS_GOT_HI20 => (INITIAL_EXEC, Place, RV_UPPER),
        elf::R_RISCV_TLS_GD_HI20 => (Thread(Module), Place, RV_UPPER),
        elf::R_RISCV_PCREL_LO12_I => (Partner, Zero, RV_LOAD),
        elf::R_RISCV_PCREL_LO12_S => (Partner, Zero, RV_STORE),
        elf::R_RISCV_HI20 => (Symbol, Zero, RV_UPPER),
        elf::R_RISCV_LO12_I => (Symbol, Zero, RV_LOAD),
        elf::R_RISCV_LO12_S => (Symbol, Zero, RV_STORE),
        elf::R_RISCV_TPREL_HI20 => (Distance, Zero, RV_UPPER),
        elf::R_RISCV_TPREL_LO12_I => (Distance, Zero, RV_LOAD),
        elf::R_RISCV_TPREL_LO12_S => (Distance, Zero, RV_STORE),
        elf::R_RISCV_RELAX | elf::R_RISCV_ALIGN | elf::R_RISCV_TPREL_ADD => MARK,
        _ => return None,
    })
}
