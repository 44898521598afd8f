//! Finds thread-local variables, by the slots through which code reaches them.

use plugsmith_cpu::Arch;

use super::tls::{Content, Slot};
use super::{Image, THREAD_LOCAL};
use crate::file::{Relocation, elf};

fn content(arch: Arch, kind: u32) -> Option<Content> {
    use Arch::{Aarch64, Arm, Riscv64, X86_64};
    const R_RISCV_TLSDESC: u32 = 12;
    Some(match (arch, kind) {
        (X86_64, elf::R_X86_64_TPOFF64)
        | (Aarch64, elf::R_AARCH64_TLS_TPREL)
        | (Arm, elf::R_ARM_TLS_TPOFF32)
        | (Riscv64, elf::R_RISCV_TLS_TPREL64) => Content::Distance,
        (X86_64, elf::R_X86_64_DTPMOD64)
        | (Aarch64, elf::R_AARCH64_TLS_DTPMOD)
        | (Arm, elf::R_ARM_TLS_DTPMOD32)
        | (Riscv64, elf::R_RISCV_TLS_DTPMOD64) => Content::Module,
        (X86_64, elf::R_X86_64_DTPOFF64)
        | (Aarch64, elf::R_AARCH64_TLS_DTPREL)
        | (Arm, elf::R_ARM_TLS_DTPOFF32)
        | (Riscv64, elf::R_RISCV_TLS_DTPREL64) => Content::Offset,
        (X86_64, elf::R_X86_64_TLSDESC)
        | (Aarch64, elf::R_AARCH64_TLSDESC)
        | (Arm, elf::R_ARM_TLS_DESC)
        | (Riscv64, R_RISCV_TLSDESC) => Content::Descriptor,
        _ => return None,
    })
}

impl Image<'_> {
    /// Records a dynamic relocation against `symbol`, if it is a thread-local one.
    pub(super) fn add_thread_slot(&mut self, entry: &Relocation, symbol: u64, addend: u64) {
        let Some(content) = content(self.arch, entry.kind) else {
            return;
        };
        let addend = match content {
            // The linker has written the offset of a variable without a symbol, less RISC-V's bias.
            Content::Module if entry.symbol == 0 => {
                let bias = if self.arch == Arch::Riscv64 { 0x800 } else { 0 };
                let stored = self.number(entry.slot.wrapping_add(self.word), self.word);
                stored.unwrap_or(0).wrapping_add(bias)
            }
            Content::Module => 0,
            Content::Descriptor if entry.addend.is_none() && entry.symbol != 0 => 0,
            _ => addend,
        };
        let ours = self.extern_index(symbol).is_none();
        self.thread.slots.push(Slot {
            address: entry.slot,
            content,
            variable: ours.then(|| symbol.wrapping_add(addend)),
            symbol,
        });
    }

    pub(super) fn thread_slot(&self, address: u64) -> Option<&Slot> {
        let slots = &self.thread.slots;
        let index = slots.binary_search_by_key(&address, |slot| slot.address);
        slots.get(index.ok()?)
    }

    /// The address of the variable at `offset` in this file's block, or of the block's end.
    pub(super) fn thread_address(&self, offset: u64) -> Option<u64> {
        (offset <= self.thread.size).then(|| THREAD_LOCAL + offset)
    }

    /// The variable that `__tls_get_addr(slot)` or the descriptor at `slot` gives. A local-dynamic
    /// slot gives the start of the block, and another library's variable gives nothing.
    pub fn thread_variable(&self, slot: u64) -> Option<u64> {
        let found = self.thread_slot(slot)?;
        let found = match found.content {
            Content::Descriptor => found,
            Content::Module => {
                let second = self.thread_slot(slot.wrapping_add(self.word));
                let second = second.filter(|it| it.content == Content::Offset);
                second.unwrap_or(found)
            }
            Content::Distance | Content::Offset => return None,
        };
        self.thread_address(found.variable?)
    }

    /// The name of the variable that `slot` gives, if it is another library's.
    pub fn thread_import(&self, slot: u64) -> Option<&str> {
        let found = self.thread_slot(slot)?;
        let is_argument = matches!(found.content, Content::Descriptor | Content::Module);
        self.import(found.symbol).filter(|_| is_argument)
    }

    /// Where the block of a program starts, from the thread pointer.
    pub(super) fn block_distance(&self) -> u64 {
        let aligned = |size: u64| size.next_multiple_of(self.thread.align.max(1));
        match self.arch {
            Arch::X86_64 => aligned(self.thread.size).wrapping_neg(),
            Arch::Riscv64 => 0,
            _ => aligned(2 * self.word),
        }
    }

    /// The variable at a constant distance from the thread pointer, as local-exec code finds it.
    /// Only a program has such code.
    pub fn thread_variable_at(&self, distance: u64) -> Option<u64> {
        let offset = distance.wrapping_sub(self.block_distance());
        (offset < self.thread.size).then(|| THREAD_LOCAL + offset)
    }
}
