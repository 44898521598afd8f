//! Hand-written code, and one file on many CPUs.

use plugsmith_cpu::{Cpu, aarch64, x86};
use plugsmith_isa::{Assessment, Request, Usage, assess, assess_each};
use plugsmith_testkit::{scratch, write};

use crate::machines::Compiler::Gcc;
use crate::machines::{AARCH64, ARM, Machine, X86_64};

fn library(machine: &Machine, name: &str, source: &str) -> Vec<u8> {
    let folder = scratch();
    let source = write(folder.path(), name, source);
    let flags = "-shared -fPIC -s -O2 -Wno-unused-function";
    std::fs::read(machine.compile(Gcc, folder.path(), &source, flags)).unwrap()
}

fn on(cpu: &str, file: &[u8]) -> Assessment {
    assess(file, &Request::new(&Cpu::parse(cpu, None).unwrap())).unwrap()
}

#[test]
fn lzcnt_of_zero_is_a_test_and_of_anything_else_a_use() {
    for (source, is_used) in [("%eax", false), ("%edi", true)] {
        let text = format!(
            ".globl run\n.type run, @function\nrun: mov $0, %eax\n lzcnt {source}, %eax\n ret\n\
             .section .note.GNU-stack\n"
        );
        let found = on("x86-64", &library(&X86_64, "run.s", &text));
        let required = found.analysis.features(Usage::Required);
        assert_eq!(required.contains(x86::LZCNT), is_used, "{source}");
    }
}

#[test]
fn code_behind_an_unwind_entry_is_seen() {
    let text = ".globl run\n.type run, %function\n\
        run: .cfi_startproc\n mov w0, 1\n .cfi_endproc\n\
        .inst 0x6e809400\n ret\n";
    let found = on("cortex-a53", &library(&AARCH64, "run.s", text));
    assert_eq!(
        found.analysis.features(Usage::Required),
        aarch64::DOTPROD.into()
    );
}

#[test]
fn an_even_address_in_thumb_code_starts_no_arm_function() {
    // The halfwords at `1` are harmless as Thumb code. As Arm code they run on into `2`, which is none.
    let text = ".syntax unified\n.thumb\n.globl run\n.type run, %function\n\
        run: adr r0, 1f\n adr r1, 2f\n bx lr\n .balign 4\n\
        1: .word 0x02800001\n 2: .word 0x47704610\n\
        .section .note.GNU-stack\n";
    let found = on("armv7-a", &library(&ARM, "run.s", text));
    assert!(
        found.analysis.unknown.is_empty(),
        "{:?}",
        found.analysis.unknown
    );
}

#[test]
fn each_cpu_of_a_fleet_gets_the_answer_that_it_gets_alone() {
    let names = [
        "haswell",
        "nehalem",
        "x86-64",
        "sandybridge",
        "ivybridge",
        "westmere",
        "znver2",
        "nehalem",
    ];
    let cpus = names.map(|name| Cpu::parse(name, None).unwrap());
    let verdicts = |found: &Assessment| {
        let proofs = found
            .proofs
            .iter()
            .map(|it| (it.feature, it.proved, it.test.clone()));
        (
            found.analysis.features(Usage::Required),
            Vec::from_iter(proofs),
        )
    };
    // AVX2 itself, AVX, F16C, POPCNT, and no test.
    for (guard, crashes) in [
        ("HAS_FEATURE()", 0),
        ("older_capabilities() >> 28 & 1", 2),
        ("older_capabilities() >> 29 & 1", 1),
        ("older_capabilities() >> 23 & 1", 5),
        ("1", 6),
    ] {
        let text = format!(
            "#include \"machine.h\"\nint run(void) {{ return {guard} ? fast() : slow(); }}"
        );
        let file = library(&X86_64, "run.c", &text);
        let together = assess_each(&file, &cpus.each_ref(), &[]).unwrap();
        let alone = names.map(|name| verdicts(&on(name, &file)));
        assert_eq!(
            Vec::from_iter(together.iter().map(verdicts)),
            alone,
            "{guard}"
        );
        let dies = |it: &&Assessment| {
            it.proofs.iter().any(|proof| proof.feature == x86::AVX2)
                && it.analysis.features(Usage::Required).contains(x86::AVX2)
        };
        assert_eq!(together.iter().filter(dies).count(), crashes, "{guard}");
    }
}
