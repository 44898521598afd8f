//! Follows a file's constructors, with the constants in their registers, to the calls that register kernels.
//!
//! A module's constructor first passes its wrapper to the runtime. Then it, or a function that it calls or
//! hands over, calls `__cudaRegisterFunction` or `__hipRegisterFunction` for each kernel, with the kernel's
//! name as both the third and the fourth argument and -1 as the fifth.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use plugsmith_cpu::Arch;
use plugsmith_lift::coarse::ir::{
    Binary, Convention, Flow, Hint, Instruction, Op, Operand, REGISTERS, Reg, Target,
};
use plugsmith_lift::coarse::{convention, each_in};

use crate::host::Host;

/// Kernel names, by the file offset of their module.
pub(crate) type Names = HashMap<u64, Vec<String>>;

/// Calls are followed this deep. Link-time optimisation can put one function around all constructors.
const DEPTH: u8 = 2;

#[derive(Clone)]
struct Path {
    address: u64,
    depth: u8,
    registers: [Option<u64>; REGISTERS],
    /// The top of the stack: code that is optimised for size loads -1 by `push` and `pop`.
    top: Option<u64>,
    module: Option<u64>,
    /// The function whose address was taken last: unoptimised code calls it through the stack.
    taken: Option<u64>,
}

impl Path {
    fn new(address: u64, depth: u8, module: Option<u64>) -> Self {
        Self {
            address,
            depth,
            registers: [None; REGISTERS],
            top: None,
            module,
            taken: None,
        }
    }

    fn get(&self, register: Reg) -> Option<u64> {
        self.registers[usize::from(register)]
    }
}

struct Walk<'a> {
    host: &'a Host<'a>,
    arch: Arch,
    convention: &'static Convention,
    /// The file offsets of modules, by the address of their wrapper.
    modules: &'a HashMap<u64, u64>,
    pending: Vec<Path>,
    seen: HashSet<(u64, Option<u64>)>,
    /// Functions that were seen to register a kernel, so that a later -1 may come from the stack.
    registrars: HashSet<u64>,
    /// Instructions and bytes of names that may still be read.
    fuel: usize,
    names: Names,
}

pub(super) fn constructors(host: &Host<'_>, modules: &HashMap<u64, u64>) -> Names {
    let Some(arch @ (Arch::X86_64 | Arch::Aarch64)) = host.arch else {
        return Names::new();
    };
    let mut walk = Walk {
        host,
        arch,
        convention: convention(arch),
        modules,
        pending: Vec::new(),
        seen: HashSet::new(),
        registrars: HashSet::new(),
        fuel: host.file.len(),
        names: Names::new(),
    };
    for address in host.constructors() {
        walk.visit(Path::new(address, 0, None));
        while let Some(path) = walk.pending.pop() {
            walk.follow(path);
        }
    }
    walk.names
}

impl Walk<'_> {
    fn visit(&mut self, path: Path) {
        if path.depth <= DEPTH
            && self.host.is_code(path.address)
            && self.seen.insert((path.address, path.module))
        {
            self.pending.push(path);
        }
    }

    fn enter(&mut self, caller: &Path, address: u64) {
        self.visit(Path::new(address, caller.depth + 1, caller.module));
    }

    /// Follows a path until it leaves the straight line.
    fn follow(&mut self, mut path: Path) {
        let code = self.host.at(path.address).unwrap_or_default();
        // The lifters count on addresses far from the end of memory.
        let span = path.address..path.address.saturating_add(code.len() as u64).min(1 << 63);
        each_in(self.arch, code, span, |instruction, ops| {
            if self.fuel == 0 || instruction.hint == Hint::Implausible {
                return ControlFlow::Break(());
            }
            self.fuel -= 1;
            ops.iter().for_each(|&op| self.apply(&mut path, op));
            self.transfer(&mut path, instruction, ops)
        });
    }

    fn apply(&self, path: &mut Path, op: Op) {
        let stack = Some(self.convention.stack);
        let moved = |from, by: i64| path.get(from).map(|it| it.wrapping_add_signed(by));
        let (to, value, is_new) = match op {
            Op::Move(to, Operand::Reg(from)) => (to, path.get(from), false),
            Op::Move(to, Operand::Imm(value)) => (to, Some(value as u64), true),
            Op::Address(to, address) | Op::Page(to, address) => (to, Some(address), true),
            Op::Binary(Binary::Add, to, from, Operand::Imm(by)) => (to, moved(from, by), by != 0),
            Op::Binary(Binary::Sub, to, from, Operand::Imm(by)) => {
                (to, moved(from, by.wrapping_neg()), by != 0)
            }
            Op::Binary(Binary::Or, to, _, Operand::Imm(ones)) if ones as u32 == u32::MAX => {
                (to, Some(ones as u64), false)
            }
            Op::Load(to, place) if (place.base, place.offset) == (stack, 0) => {
                (to, path.top, false)
            }
            Op::Load(to, place) if place.index.is_none() && place.size == 8 => {
                let slot = place
                    .base
                    .map_or(Some(place.offset as u64), |base| moved(base, place.offset));
                (to, slot.and_then(|slot| self.host.pointer(slot)), false)
            }
            Op::Store(value, place) if (place.base, place.offset) == (stack, 0) => {
                path.top = match value {
                    Operand::Imm(value) => Some(value as u64),
                    Operand::Reg(_) => None,
                };
                return;
            }
            Op::Binary(_, to, ..)
            | Op::Select(to, ..)
            | Op::Load(to, _)
            | Op::Clobber(to)
            | Op::Probe(to)
            | Op::ShadowStack(to) => (to, None, false),
            Op::Store(..) | Op::Cpuid | Op::Syscall => return,
        };
        path.registers[usize::from(to)] = value;
        if Some(to) == stack {
            path.top = None;
        }
        if is_new && path.module.is_some() {
            path.taken = value.filter(|&it| self.host.is_code(it)).or(path.taken);
        }
    }

    fn transfer(
        &mut self,
        path: &mut Path,
        instruction: &Instruction,
        ops: &[Op],
    ) -> ControlFlow<()> {
        match instruction.flow {
            Flow::Next => {}
            Flow::Call(target) => self.call(path, target, ops),
            Flow::Jump(Target::Direct(address)) if instruction.condition.is_some() => {
                self.visit(Path {
                    address,
                    ..path.clone()
                });
            }
            flow => {
                // It may be a tail call, or lead to a call whose arguments are ready.
                self.note_registration(path, None);
                if let Flow::Jump(Target::Direct(address)) = flow {
                    self.visit(Path {
                        address,
                        ..path.clone()
                    });
                }
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn call(&mut self, path: &mut Path, target: Target, ops: &[Op]) {
        let callee = match (target, ops) {
            (Target::Direct(callee), _) => {
                (!self.note_registration(path, Some(callee))).then_some(callee)
            }
            // With `-fno-plt`, its slot stands for the callee.
            (_, [Op::Load(_, slot)]) if slot.base.is_none() && slot.index.is_none() => {
                self.note_registration(path, Some(slot.offset as u64));
                None
            }
            _ if self.note_registration(path, None) => None,
            _ => path.taken.take(),
        };
        if let Some(callee) = callee {
            self.enter(path, callee);
        }
        for (index, register) in path.registers.iter_mut().enumerate() {
            if self.convention.preserved.unbounded_shr(index as u32) & 1 == 0 {
                *register = None;
            }
        }
        path.top = None;
    }

    /// Notes what a call with the path's arguments registers, and returns whether it registers anything.
    fn note_registration(&mut self, path: &mut Path, callee: Option<u64>) -> bool {
        let [first, second, third, fourth, fifth] =
            std::array::from_fn(|index| path.get(self.convention.arguments[index]));
        let module = |wrapper: Option<u64>| self.modules.get(&wrapper?).copied();
        if let Some(module) = module(first) {
            path.module = Some(module);
            path.taken = None;
            return true;
        }
        // Relocatable code passes a callback and then its wrapper to `__cudaRegisterLinkedBinary_*`.
        if let (Some(callback), Some(module)) = (first, module(second)) {
            self.visit(Path::new(callback, 1, Some(module)));
            return true;
        }
        let shaped = match fifth {
            Some(limit) => limit as u32 == u32::MAX,
            None => callee.is_some_and(|callee| self.registrars.contains(&callee)),
        };
        let name = third
            .filter(|_| shaped && third == fourth)
            .and_then(|address| self.host.name(address));
        let Some(name) = name else { return false };
        self.fuel = self.fuel.saturating_sub(name.len() / 4);
        if let Some(module) = path.module {
            self.registrars.extend(callee);
            self.names.entry(module).or_default().push(name);
        }
        true
    }
}
