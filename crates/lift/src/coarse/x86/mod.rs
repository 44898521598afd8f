//! x86-64, through `iced-x86`.

mod predecode;

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Mnemonic as M, OpKind, Register};
use plugsmith_decode::{Class, x86::classify};

use super::sink::Sink;
use crate::coarse::ir::Operand::{Imm, Reg as R};
use crate::coarse::ir::{
    Binary, Convention, FLAGS, Flow, Hint, Instruction, Memory, Op, Operand, Reg, TMP, TMP2,
    Target, VECTOR,
};
use predecode::Kind;

pub const RAX: Reg = 0;
pub const RDX: Reg = 2;
pub const RSP: Reg = 4;
pub const RBP: Reg = 5;
pub const RSI: Reg = 6;
pub const RDI: Reg = 7;
/// A number that no x86 register has, for the base of thread-local storage.
const THREAD: Reg = 31;

pub const CONVENTION: Convention = Convention {
    stack: RSP,
    arguments: &[RDI, RSI, RDX, 1, 8, 9],
    stack_arguments: 8,
    results: [RAX, RDX],
    preserved: 0xf038,
    syscall: RAX,
};

pub fn lift(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<()> {
    let mut decoder = Decoder::with_ip(64, bytes, span.start, DecoderOptions::NONE);
    let mut decoded = iced_x86::Instruction::default();
    let sparse = sink.is_sparse();
    while decoder.ip() < span.end && decoder.can_decode() {
        if sparse {
            let rest = bytes.get(decoder.position()..).unwrap_or_default();
            let predecoded = predecode_run(rest, decoder.ip()..span.end, sink)?;
            decoder.set_ip(decoder.ip() + predecoded as u64);
            let moved = decoder.set_position(decoder.position() + predecoded);
            if moved.is_err() || decoder.ip() >= span.end || !decoder.can_decode() {
                break;
            }
        }
        decoder.decode_out(&mut decoded);
        let mut instruction =
            Instruction::new(decoded.ip(), decoded.len() as u8, classify(&decoded));
        if sparse && !is_notable(&decoded) {
            sink.op(Op::Clobber(number(decoded.op0_register())));
        } else {
            Lifter {
                decoded: &decoded,
                sink,
            }
            .lift(&mut instruction);
        }
        sink.instruction(&instruction)?;
    }
    ControlFlow::Continue(())
}

/// Predecodes instructions up to the first that needs the full decoder, and says how many bytes they took.
#[inline]
fn predecode_run(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<(), usize> {
    let (mut done, size) = (0, (span.end - span.start) as usize);
    while done < size
        && let Some(predecoded) = bytes.get(done..).and_then(predecode::predecode)
    {
        let address = span.start + done as u64;
        done += usize::from(predecoded.length);
        let to = (span.start + done as u64).wrapping_add_signed(predecoded.distance.into());
        sink.op(Op::Clobber(predecoded.first));
        // Whether a branch is next is hard to predict, so those that stay inside are not singled out.
        let inside = matches!(predecoded.kind, Kind::Branch | Kind::Jump) & sink.ignores_jump(to);
        if (predecoded.kind == Kind::Plain) | inside {
            continue;
        }
        let mut instruction = Instruction::new(address, predecoded.length, Class::Baseline);
        instruction.condition = (predecoded.kind == Kind::Branch).then_some(FLAGS);
        instruction.flow = match predecoded.kind {
            Kind::Call => Flow::Call(Target::Direct(to)),
            Kind::Return => Flow::Return,
            _ => Flow::Jump(Target::Direct(to)),
        };
        sink.instruction(&instruction)?;
    }
    ControlFlow::Continue(done)
}

/// Whether a sparse sink wants more of an instruction than its destination.
#[inline]
fn is_notable(decoded: &iced_x86::Instruction) -> bool {
    NOTABLE[decoded.code() as usize] | (decoded.memory_base() == Register::RIP)
}

/// For each of iced's codes, whether it branches, probes or is implausible.
static NOTABLE: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let probes = |mnemonic| matches!(mnemonic, M::Cpuid | M::Xgetbv | M::Rdsspd | M::Rdsspq);
    let notable = |code: Code| {
        code.flow_control() != FlowControl::Next
            || probes(code.mnemonic())
            || is_implausible(code.mnemonic())
    };
    Code::values().map(notable).collect()
});

fn is_implausible(mnemonic: M) -> bool {
    matches!(
        mnemonic,
        M::In
            | M::Out
            | M::Insb
            | M::Insd
            | M::Insw
            | M::Outsb
            | M::Outsd
            | M::Outsw
            | M::Cli
            | M::Sti
            | M::Retf
            | M::Iret
            | M::Iretd
            | M::Iretq
            | M::Int
            | M::Int1
            | M::Enter
            | M::Xlatb
            | M::INVALID
    )
}

/// Our number for each of iced's registers. Those that are not followed share a scratch register.
static NUMBERS: [Reg; 256] = {
    let mut numbers = [TMP2; 256];
    let mut index = 0;
    while index < 32 {
        let number = index as Reg;
        if index < 16 {
            // AH, CH, DH and BH come between BL and SPL.
            numbers[Register::AL as usize + index + if index < 4 { 0 } else { 4 }] = number;
            numbers[Register::AH as usize + index % 4] = number % 4;
            numbers[Register::AX as usize + index] = number;
            numbers[Register::EAX as usize + index] = number;
            numbers[Register::RAX as usize + index] = number;
        }
        numbers[Register::XMM0 as usize + index] = VECTOR + number;
        numbers[Register::YMM0 as usize + index] = VECTOR + number;
        numbers[Register::ZMM0 as usize + index] = VECTOR + number;
        index += 1;
    }
    numbers
};

fn number(register: Register) -> Reg {
    NUMBERS[register as u8 as usize]
}

pub fn is_high_byte(register: Register) -> bool {
    (Register::AH..=Register::BH).contains(&register)
}

struct Lifter<'a, S> {
    decoded: &'a iced_x86::Instruction,
    sink: &'a mut S,
}

impl<S: Sink> Lifter<'_, S> {
    #[inline]
    fn memory(&self) -> Memory {
        let d = self.decoded;
        let register = |r| (r != Register::None && r != Register::RIP).then(|| number(r));
        let mut memory = Memory {
            base: register(d.memory_base()),
            index: register(d.memory_index()),
            offset: d.memory_displacement64() as i64,
            size: d.memory_size().size().min(64) as u8,
        };
        if matches!(d.segment_prefix(), Register::FS | Register::GS) {
            // Thread-local storage: a structure at an address that is not known.
            memory = Memory::at(THREAD, memory.offset, memory.size);
        }
        memory
    }

    /// An operand's value, loaded into `scratch` if it is in memory.
    #[inline]
    fn read(&mut self, operand: u32, scratch: Reg) -> Operand {
        let d = self.decoded;
        match d.op_kind(operand) {
            OpKind::Register if is_high_byte(d.op_register(operand)) => {
                let whole = number(d.op_register(operand));
                self.sink
                    .op(Op::Binary(Binary::Shr, scratch, whole, Imm(8)));
            }
            OpKind::Register => return R(number(d.op_register(operand))),
            OpKind::Memory => self.sink.op(Op::Load(scratch, self.memory())),
            OpKind::Immediate8to32 | OpKind::Immediate32 => {
                return Imm(d
                    .try_immediate(operand)
                    .map_or(0, |value| (value as u32).into()));
            }
            _ => match d.try_immediate(operand) {
                Ok(value) => return Imm(value as i64),
                Err(_) => self.sink.op(Op::Clobber(scratch)),
            },
        }
        R(scratch)
    }

    #[inline]
    fn register(&mut self, operand: u32, scratch: Reg) -> Reg {
        match self.read(operand, scratch) {
            R(register) => register,
            value => {
                self.sink.op(Op::Move(scratch, value));
                scratch
            }
        }
    }

    /// Computes the first operand with `op`, and returns the register that holds the result.
    #[inline]
    fn write(&mut self, op: impl FnOnce(Reg) -> Op) -> Reg {
        let d = self.decoded;
        let whole = number(d.op0_register());
        if d.op0_kind() == OpKind::Register && !is_high_byte(d.op0_register()) {
            self.sink.op(op(whole));
            return whole;
        }
        self.sink.op(op(TMP));
        match d.op0_kind() {
            OpKind::Register => self.sink.op(Op::Binary(Binary::Mix, whole, whole, R(TMP))),
            OpKind::Memory => self.sink.op(Op::Store(R(TMP), self.memory())),
            _ => {}
        }
        TMP
    }

    /// The two sources of an instruction in its two- or three-operand form.
    #[inline]
    fn sources(&mut self) -> (Reg, Operand) {
        let in_place = matches!(self.decoded.mnemonic(), M::Shld | M::Shrd);
        let first = u32::from(self.decoded.op_count() > 2 && !in_place);
        let a = self.register(first, TMP);
        match self.decoded.op_count() {
            1 => (a, Imm(1)),
            _ => (a, self.read(first + 1, TMP2)),
        }
    }

    #[inline]
    fn binary(&mut self, kind: Binary, sets_flags: bool) {
        let (a, b) = self.sources();
        let result = self.write(|to| match kind {
            Binary::Xor | Binary::Sub if b == R(a) => Op::Move(to, Imm(0)),
            _ => Op::Binary(kind, to, a, b),
        });
        if sets_flags {
            self.sink.op(Op::Move(FLAGS, R(result)));
        }
    }

    fn copy(&mut self) {
        let d = self.decoded;
        match (d.op0_kind(), d.op1_kind()) {
            (OpKind::Register, OpKind::Memory) => {
                self.sink
                    .op(Op::Load(number(d.op0_register()), self.memory()));
            }
            (OpKind::Memory, _) => {
                let value = self.read(1, TMP);
                self.sink.op(Op::Store(value, self.memory()));
            }
            _ => {
                let value = self.read(1, TMP2);
                self.write(|to| Op::Move(to, value));
            }
        }
    }

    fn lea(&mut self) {
        let (to, memory) = (number(self.decoded.op0_register()), self.memory());
        let offset = Imm(memory.offset);
        self.sink.op(match (memory.base, memory.index) {
            (None, None) => Op::Address(to, memory.offset as u64),
            (Some(base), None) => Op::Binary(Binary::Add, to, base, offset),
            (None, Some(index)) => Op::Binary(Binary::Mix, to, index, offset),
            (Some(base), Some(index)) => Op::Binary(Binary::Add, to, base, R(index)),
        });
    }

    fn pop(&mut self, to: Reg) {
        self.sink.op(Op::Load(to, Memory::at(RSP, 0, 8)));
        self.sink.op(Op::Binary(Binary::Add, RSP, RSP, Imm(8)));
    }

    fn target(&mut self) -> Target {
        match self.decoded.op0_kind() {
            OpKind::NearBranch64 => Target::Direct(self.decoded.near_branch64()),
            _ => Target::Indirect(self.register(0, TMP)),
        }
    }

    /// Lifts an instruction that computes a number. Says whether it is one.
    #[inline]
    fn compute(&mut self) -> bool {
        let d = self.decoded;
        match d.mnemonic() {
            M::Add | M::Inc => self.binary(Binary::Add, true),
            M::Sub | M::Dec => self.binary(Binary::Sub, true),
            M::And => self.binary(Binary::And, true),
            M::Or => self.binary(Binary::Or, true),
            M::Xor => self.binary(Binary::Xor, true),
            M::Pxor | M::Xorps | M::Vpxor | M::Vxorps => self.binary(Binary::Xor, false),
            M::Shl | M::Sal => self.binary(Binary::Shl, true),
            M::Shr | M::Sar => self.binary(Binary::Shr, true),
            M::Shlx | M::Shrx | M::Sarx | M::Rorx | M::Rol | M::Ror | M::Bswap => {
                self.binary(Binary::Mix, false)
            }
            M::Neg
            | M::Andn
            | M::Bextr
            | M::Bts
            | M::Btr
            | M::Btc
            | M::Bsf
            | M::Bsr
            | M::Tzcnt
            | M::Lzcnt
            | M::Shld
            | M::Shrd => self.binary(Binary::Mix, true),
            M::Imul if d.op_count() == 3 => self.binary(Binary::Mix, true),
            M::Not => {
                let value = self.register(0, TMP);
                self.write(|to| Op::Binary(Binary::Xor, to, value, Imm(-1)));
            }
            M::Adc | M::Sbb => {
                let (a, b) = self.sources();
                self.write(|to| match b == R(a) {
                    true => Op::Select(to, Imm(0), Imm(-1)),
                    false => Op::Binary(Binary::Mix, to, a, R(FLAGS)),
                });
            }
            _ => return false,
        }
        true
    }

    #[inline]
    fn lift(&mut self, instruction: &mut Instruction) {
        let d = self.decoded;
        match d.mnemonic() {
            M::Mov
            | M::Movzx
            | M::Movsx
            | M::Movsxd
            | M::Movd
            | M::Movq
            | M::Movaps
            | M::Movups
            | M::Movdqa
            | M::Movdqu
            | M::Vmovd
            | M::Vmovq
            | M::Vmovaps
            | M::Vmovups
            | M::Vmovdqa
            | M::Vmovdqu
            | M::Movddup => self.copy(),
            M::Movsq | M::Movsb => {
                self.sink.op(Op::Load(TMP, Memory::at(RSI, 0, 128)));
                self.sink.op(Op::Store(R(TMP), Memory::at(RDI, 0, 128)));
            }
            M::Lea => self.lea(),
            M::Cmp | M::Test | M::Bt => {
                let (a, b) = self.sources();
                self.sink.op(match (d.mnemonic(), b) {
                    (M::Test, _) if b == R(a) => Op::Move(FLAGS, b),
                    (M::Test, _) => Op::Binary(Binary::And, FLAGS, a, b),
                    (M::Bt, Imm(bit)) => Op::Binary(Binary::And, FLAGS, a, Imm(1 << (bit & 63))),
                    (M::Bt, _) => Op::Binary(Binary::Mix, FLAGS, a, b),
                    _ => Op::Binary(Binary::Compare, FLAGS, a, b),
                });
            }
            M::Xchg if d.op0_kind() == OpKind::Register && d.op0_register() == d.op1_register() => {
                instruction.hint = Hint::Padding;
            }
            M::Xchg | M::Cmpxchg => {
                let old = self.read(0, TMP);
                self.sink.op(Op::Move(TMP2, old));
                let other = number(d.op1_register());
                self.write(|to| Op::Move(to, R(other)));
                self.sink.op(Op::Move(
                    if d.mnemonic() == M::Xchg { other } else { RAX },
                    R(TMP2),
                ));
                self.sink.op(Op::Clobber(FLAGS));
            }
            M::Push => {
                let value = self.read(0, TMP);
                self.sink.op(Op::Binary(Binary::Add, RSP, RSP, Imm(-8)));
                self.sink.op(Op::Store(value, Memory::at(RSP, 0, 8)));
            }
            M::Pop => self.pop(number(d.op0_register())),
            M::Leave => {
                self.sink.op(Op::Move(RSP, R(RBP)));
                self.pop(RBP);
            }
            M::Call => instruction.flow = Flow::Call(self.target()),
            M::Jmp => instruction.flow = Flow::Jump(self.target()),
            M::Ret => instruction.flow = Flow::Return,
            M::Nop => instruction.hint = Hint::Padding,
            M::Int3 => (instruction.flow, instruction.hint) = (Flow::Trap, Hint::Padding),
            M::Ud0 | M::Ud1 | M::Ud2 | M::Hlt => instruction.flow = Flow::Trap,
            M::Endbr64 | M::Cdqe | M::Cwde | M::Vzeroupper => {}
            M::Cpuid => self.sink.op(Op::Cpuid),
            M::Xgetbv => self.sink.op(Op::Probe(RAX)),
            // Without a shadow stack this leaves its register alone, which is how code asks for one.
            M::Rdsspd | M::Rdsspq => self.sink.op(Op::ShadowStack(number(d.op0_register()))),
            M::Syscall => self.sink.op(Op::Syscall),
            M::Cdq | M::Cqo => self.sink.op(Op::Clobber(RDX)),
            M::Mul | M::Div | M::Idiv | M::Rdtsc | M::Rdtscp => {
                self.sink.op(Op::Clobber(RAX));
                self.sink.op(Op::Clobber(RDX));
            }
            _ if self.compute() => {}
            mnemonic if compares_floats(mnemonic) => self.sink.op(Op::Clobber(FLAGS)),
            mnemonic if is_implausible(mnemonic) => instruction.hint = Hint::Implausible,
            mnemonic => self.other(mnemonic, instruction),
        }
    }

    fn other(&mut self, mnemonic: M, instruction: &mut Instruction) {
        let d = self.decoded;
        if d.op0_kind() == OpKind::NearBranch64 {
            // `xbegin` goes on as well as to its fallback, like a conditional jump.
            instruction.flow = Flow::Jump(Target::Direct(d.near_branch64()));
            instruction.condition = Some(FLAGS);
        } else if (M::Cmova..=M::Cmovs).contains(&mnemonic) {
            let (a, b) = self.sources();
            self.write(|to| Op::Select(to, R(a), b));
        } else if (M::Seta..=M::Sets).contains(&mnemonic) {
            self.write(|to| Op::Select(to, Imm(0), Imm(1)));
        } else if d.flow_control() == FlowControl::Return {
            (instruction.flow, instruction.hint) = (Flow::Return, Hint::Implausible);
        } else if d.op_count() >= 2
            && (number(d.op0_register()) | number(d.op1_register())) & VECTOR != 0
        {
            // Compilers unpack capability bits, and pair up pointers, in vector registers.
            let a = self.register(u32::from(d.op0_kind() != OpKind::Register), TMP);
            let b = self.read(1, TMP2);
            let general = d.op0_kind() == OpKind::Register && number(d.op0_register()) < VECTOR;
            self.write(|to| {
                if general {
                    Op::Move(to, b)
                } else {
                    Op::Binary(Binary::Mix, to, a, b)
                }
            });
            if d.op_count() > 2 && matches!(d.op2_kind(), OpKind::Register | OpKind::Memory) {
                let c = self.read(2, TMP2);
                let to = number(d.op0_register());
                self.sink.op(Op::Binary(Binary::Mix, to, to, c));
            }
        } else if d.op_count() > 0 && d.op0_kind() == OpKind::Register {
            self.sink.op(Op::Clobber(number(d.op0_register())));
            self.sink.op(Op::Clobber(FLAGS));
        }
    }
}

fn compares_floats(mnemonic: M) -> bool {
    matches!(
        mnemonic,
        M::Ucomisd
            | M::Ucomiss
            | M::Comisd
            | M::Comiss
            | M::Vucomisd
            | M::Vucomiss
            | M::Vcomisd
            | M::Vcomiss
            | M::Fcomip
            | M::Fucomip
            | M::Fcomi
            | M::Fucomi
    )
}
