//! x86-64, from what `iced-x86` knows of each instruction.

use std::sync::LazyLock;

use iced_x86::{Code, CpuidFeature as Flag, Decoder, DecoderOptions, FastFormatter, Instruction};
use plugsmith_cpu::{Feature, FeatureSet, x86::*};

use crate::Class;

/// What one instruction needs beyond the x86-64 baseline, which has SSE2.
#[inline]
pub fn classify(instruction: &Instruction) -> Class {
    /// An index of the classes for each `Code`, so that the whole table stays in the first cache.
    static TABLE: LazyLock<(Vec<u8>, Vec<Class>)> = LazyLock::new(|| {
        let mut classes = Vec::new();
        let mut index = |class| {
            classes
                .iter()
                .position(|&known| known == class)
                .unwrap_or_else(|| {
                    classes.push(class);
                    classes.len() - 1
                })
        };
        let indices = Code::values()
            .map(|code| index(of_code(code)) as u8)
            .collect();
        (indices, classes)
    });
    let (indices, classes) = &*TABLE;
    classes[usize::from(indices[instruction.code() as usize])]
}

fn of_code(code: Code) -> Class {
    match code {
        Code::INVALID => return Class::Unknown,
        // The first 64-bit CPUs dropped these two.
        Code::Lahf | Code::Sahf => return Class::Needs(SAHF.into()),
        // `rep bsf`, which compilers emit wherever the operand is not zero.
        Code::Tzcnt_r16_rm16 | Code::Tzcnt_r32_rm32 | Code::Tzcnt_r64_rm64 => {
            return Class::Baseline;
        }
        // In the space of reserved nops, unlike the other shadow-stack instructions.
        Code::Rdsspd_r32 | Code::Rdsspq_r64 => return Class::Baseline,
        _ => {}
    }
    let mut needs = FeatureSet::EMPTY;
    for &flag in code.cpuid_features() {
        needs.extend(FEATURES.iter().find(|it| it.0 == flag).map(|it| it.1));
    }
    if needs.is_empty() {
        Class::Baseline
    } else {
        Class::Needs(needs)
    }
}

/// No feature stands for the baseline, for hints that older CPUs run as nops (`endbr64`, `pause`,
/// `prefetchw`, `cldemote`), or for privileged instructions, which fault on every CPU alike.
const FEATURES: &[(Flag, Feature)] = &[
    (Flag::SSE3, SSE3),
    (Flag::SSSE3, SSSE3),
    (Flag::SSE4_1, SSE4_1),
    (Flag::SSE4_2, SSE4_2),
    (Flag::SSE4A, SSE4A),
    (Flag::POPCNT, POPCNT),
    (Flag::LZCNT, LZCNT),
    (Flag::MOVBE, MOVBE),
    (Flag::BMI2, BMI2),
    (Flag::ADX, ADX),
    (Flag::AES, AES),
    (Flag::SHA, SHA),
    (Flag::SHA512, SHA512),
    (Flag::SM3, SM3),
    (Flag::SM4, SM4),
    (Flag::GFNI, GFNI),
    (Flag::VAES, VAES),
    (Flag::VPCLMULQDQ, VPCLMULQDQ),
    (Flag::AVX, AVX),
    (Flag::AVX2, AVX2),
    (Flag::F16C, F16C),
    (Flag::FMA, FMA),
    (Flag::FMA4, FMA4),
    (Flag::XOP, XOP),
    (Flag::TBM, TBM),
    (Flag::LWP, LWP),
    (Flag::AVX512F, AVX512F),
    (Flag::AVX512BW, AVX512BW),
    (Flag::AVX512CD, AVX512CD),
    (Flag::AVX512DQ, AVX512DQ),
    (Flag::AVX512VL, AVX512VL),
    (Flag::AVX512ER, AVX512ER),
    (Flag::AVX512PF, AVX512PF),
    (Flag::AMX_TILE, AMX_TILE),
    (Flag::AMX_INT8, AMX_INT8),
    (Flag::AMX_BF16, AMX_BF16),
    (Flag::AMX_FP16, AMX_FP16),
    (Flag::AMX_COMPLEX, AMX_COMPLEX),
    (Flag::CMPCCXADD, CMPCCXADD),
    (Flag::RDSEED, RDSEED),
    (Flag::RDTSCP, RDTSCP),
    (Flag::RDPID, RDPID),
    (Flag::RDPRU, RDPRU),
    (Flag::XSAVE, XSAVE),
    (Flag::XSAVEC, XSAVEC),
    (Flag::XSAVEOPT, XSAVEOPT),
    (Flag::XSAVES, XSAVES),
    (Flag::FSGSBASE, FSGSBASE),
    (Flag::CLFLUSHOPT, CLFLUSHOPT),
    (Flag::CLWB, CLWB),
    (Flag::CLZERO, CLZERO),
    (Flag::PKU, PKU),
    (Flag::TSXLDTRK, TSXLDTRK),
    (Flag::WAITPKG, WAITPKG),
    (Flag::MOVDIRI, MOVDIRI),
    (Flag::MOVDIR64B, MOVDIR64B),
    (Flag::SERIALIZE, SERIALIZE),
    (Flag::ENQCMD, ENQCMD),
    (Flag::PTWRITE, PTWRITE),
    (Flag::UINTR, UINTR),
    (Flag::AVX512_4FMAPS, AVX5124FMAPS),
    (Flag::AVX512_4VNNIW, AVX5124VNNIW),
    (Flag::AVX512_BF16, AVX512BF16),
    (Flag::AVX512_BITALG, AVX512BITALG),
    (Flag::AVX512_FP16, AVX512FP16),
    (Flag::AVX512_IFMA, AVX512IFMA),
    (Flag::AVX512_VBMI, AVX512VBMI),
    (Flag::AVX512_VBMI2, AVX512VBMI2),
    (Flag::AVX512_VNNI, AVX512VNNI),
    (Flag::AVX512_VP2INTERSECT, AVX512VP2INTERSECT),
    (Flag::AVX512_VPOPCNTDQ, AVX512VPOPCNTDQ),
    (Flag::AVX_VNNI, AVXVNNI),
    (Flag::AVX_IFMA, AVXIFMA),
    (Flag::AVX_NE_CONVERT, AVXNECONVERT),
    (Flag::AVX_VNNI_INT8, AVXVNNIINT8),
    (Flag::AVX_VNNI_INT16, AVXVNNIINT16),
    (Flag::RAO_INT, RAOINT),
    (Flag::WIDE_KL, WIDEKL),
    (Flag::BMI1, BMI),
    (Flag::CMPXCHG16B, CX16),
    (Flag::PCLMULQDQ, PCLMUL),
    (Flag::RDRAND, RDRND),
    (Flag::CET_SS, SHSTK),
    (Flag::MONITORX, MWAITX),
    (Flag::SGX1, SGX),
    (Flag::RTM, RTM),
    (Flag::HLE_or_RTM, RTM),
    (Flag::KL, KL),
    (Flag::AESKLE, KL),
    (Flag::D3NOW, AMD_3DNOW),
    (Flag::D3NOWEXT, AMD_3DNOW),
    (Flag::PADLOCK_ACE, PADLOCK),
    (Flag::PADLOCK_PHE, PADLOCK),
    (Flag::PADLOCK_PMM, PADLOCK),
    (Flag::PADLOCK_RNG, PADLOCK),
    (Flag::PADLOCK_GMI, PADLOCK),
    (Flag::PADLOCK_UNDOC, PADLOCK),
];

pub(crate) fn decode(bytes: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode()
}

pub(crate) fn text(bytes: &[u8], address: u64) -> Option<String> {
    let instruction = decode(bytes, address);
    let mut formatter = FastFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_use_hex_prefix(true);
    options.set_uppercase_hex(false);
    let mut text = String::new();
    formatter.format(&instruction, &mut text);
    (!instruction.is_invalid()).then_some(text)
}
