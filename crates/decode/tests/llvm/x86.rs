//! LLVM judges validity and length. It takes any x86 instruction on any CPU, so GNU as judges the
//! features, by assembling LLVM's text for a CPU that has just those.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::Command;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_decode::{Class, x86::classify};
use plugsmith_testkit::{run, scratch, write};

use crate::sample::{self, Random};

/// Every opcode of every map under each kind of prefix, with a random ModRM byte, then nops.
fn encodings() -> Vec<[u8; 15]> {
    let mut random = Random(2);
    let mut all = Vec::new();
    for (opcode, pp, _) in
        (0..=255u8).flat_map(|op| (0..4 * 3 * sample::scale()).map(move |n| (op, n as u8 % 4, n)))
    {
        let [bits, modrm, ..] = random.word().to_le_bytes();
        let (w, long) = (bits & 0x80, bits >> 4 & 4);
        let prefix = [&[][..], &[0x66], &[0xf3], &[0xf2]][usize::from(pp)];
        let mut heads: Vec<Vec<u8>> = Vec::new();
        for escape in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
            let is_prefix = matches!(opcode, 0x0f | 0x26 | 0x2e | 0x36 | 0x3e..=0x4f | 0x62..=0x67 | 0x9b | 0xc4 | 0xc5 | 0xd5 | 0xf0..=0xf3);
            if !escape.is_empty() || !is_prefix && pp < 2 {
                heads.push([prefix, &[0x40 | w >> 4], escape].concat());
            }
        }
        heads.extend([1, 2, 3].map(|map| vec![0xc4, 0xe0 | map, w | 0x78 | long | pp]));
        heads.extend([1, 2, 3, 5, 6].map(|map| {
            vec![
                0x62,
                0xf0 | map,
                w | 0x7c | pp,
                (bits % 3) << 5 | 8 | bits >> 3 & 1,
            ]
        }));
        heads.extend(
            [8, 9, 10]
                .map(|map| vec![0x8f, 0xe0 | map, w | 0x78 | long])
                .into_iter()
                .filter(|_| pp == 0),
        );
        for head in heads {
            let mut bytes = [0x90; 15];
            bytes[..head.len()].copy_from_slice(&head);
            bytes[head.len()..][..2]
                .copy_from_slice(&[opcode, modrm | if bits & 4 == 0 { 0xc0 } else { 0 }]);
            all.push(bytes);
        }
    }
    all
}

/// LLVM's text of each encoding, if those bytes are exactly one instruction.
fn disassemble(sample: &[&[u8]]) -> Vec<Option<String>> {
    const MARK: &str = "[0xb8 0x78 0x56 0x34 0x12]";
    let mut input = String::new();
    for bytes in sample {
        let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        writeln!(input, "[{}] {MARK}", bytes.join(" ")).unwrap();
    }
    let folder = scratch();
    write(folder.path(), "in", input);
    let ran = run(Command::new("llvm-mc-22").current_dir(folder.path()).args([
        "--disassemble",
        "-triple=x86_64",
        "in",
    ]));
    let mut answers = vec![Vec::new()];
    for line in ran
        .stdout
        .lines()
        .map(|line| line.split('#').next().unwrap().trim())
    {
        match line {
            "movl\t$305419896, %eax" => answers.push(Vec::new()),
            "" | ".text" => {}
            _ => answers.last_mut().unwrap().push(line.replace('\t', " ")),
        }
    }
    assert_eq!(answers.pop().map(|_| answers.len()), Some(sample.len()));
    let answer = |(lines, bytes): (Vec<String>, &&[u8])| {
        let line = lines.into_iter().next()?;
        // Without this the assembler would choose VEX where it can.
        let forced = bytes[0] == 0x62 && !line.starts_with('{');
        Some(if forced {
            format!("{{evex}} {line}")
        } else {
            line
        })
    };
    answers.into_iter().zip(sample).map(answer).collect()
}

/// Whether GNU as takes each line on a CPU with these features, less `without`.
fn assembles(lines: &[&str], features: FeatureSet, without: Option<Feature>) -> Option<Vec<bool>> {
    let spelled = |feature: Feature| match feature.name() {
        "avx512vpopcntdq" | "avx512vnni" | "avx512vbmi2" | "avx512bitalg" | "avx512bf16"
        | "avx512fp16" | "avx512vp2intersect" | "avx5124fmaps" | "avx5124vnniw" => {
            feature.name().replace("512", "512_")
        }
        "avxvnniint8" => "avx_vnni_int8".into(),
        "avxneconvert" => "avx_ne_convert".into(),
        "avxvnni" | "avxifma" => feature.name().replace("avx", "avx_"),
        "raoint" => "rao_int".into(),
        "pku" => "ospke".into(),
        "3dnow" => "3dnowa".into(),
        "sgx" => "se1".into(),
        name => name.replace('-', "_"),
    };
    let kept = features.closure() - without.into_iter().collect();
    let mut source = String::from(".arch generic64");
    for feature in kept
        .iter()
        .filter(|feature| !matches!(feature.name(), "sahf"))
    {
        write!(source, "; .arch .{}", spelled(feature)).unwrap();
    }
    let folder = scratch();
    write(
        folder.path(),
        "in.s",
        format!("{source}\n{}\n", lines.join("\n")),
    );
    let ran = run(Command::new("x86_64-linux-gnu-as")
        .current_dir(folder.path())
        .arg("in.s"));
    let errors = ran.stderr.lines().filter(|line| line.contains("Error:"));
    let failed: BTreeSet<usize> = errors
        .map(|line| line.split(':').nth(1).unwrap().parse().unwrap())
        .collect();
    (!failed.contains(&1)).then(|| {
        (2..lines.len() + 2)
            .map(|line| !failed.contains(&line))
            .collect()
    })
}

#[test]
fn agrees_with_llvm_and_gnu_as() {
    let all = encodings();
    let decode = |bytes: &[u8; 15]| Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    let decoded: Vec<Instruction> = all.iter().map(decode).collect();
    let length = |instruction: &Instruction| {
        if instruction.is_invalid() {
            15
        } else {
            instruction.len()
        }
    };
    let cut: Vec<_> = all
        .iter()
        .zip(&decoded)
        .map(|(bytes, instruction)| &bytes[..length(instruction)])
        .collect();
    let answers = disassemble(&cut);
    let mut differences = BTreeMap::new();
    let mut by_needs: BTreeMap<FeatureSet, Vec<&str>> = BTreeMap::new();
    for ((bytes, instruction), answer) in cut.iter().zip(&decoded).zip(&answers) {
        match (classify(instruction), answer) {
            (Class::Unknown, None) => {}
            (Class::Unknown, Some(text)) if is_lenient(bytes, text) => {}
            (Class::Unknown, Some(text)) => drop(differences.insert(
                format!("missed {}", mnemonic(text)),
                format!("{bytes:02x?} {text}"),
            )),
            (_, None) if is_redundant(instruction) => {}
            (_, None) => drop(differences.insert(
                format!("invented {:?}", instruction.mnemonic()),
                format!("{bytes:02x?}"),
            )),
            (Class::Baseline, Some(text)) => {
                by_needs.entry(FeatureSet::EMPTY).or_default().push(text)
            }
            (Class::Needs(needs), Some(text)) => by_needs.entry(needs).or_default().push(text),
        }
    }
    let judged = judge_features(&by_needs, &mut differences);
    println!(
        "x86_64: {} encodings, features judged for {judged}",
        all.len()
    );
    assert!(differences.is_empty(), "{differences:#?}");
    assert!(judged > all.len() / 20);
}

/// Holds the features of each line to GNU as, and returns how many lines that could judge.
fn judge_features(
    by_needs: &BTreeMap<FeatureSet, Vec<&str>>,
    differences: &mut BTreeMap<String, String>,
) -> usize {
    let mut judged = 0;
    for (&needs, lines) in by_needs {
        let Some(enough) = assembles(lines, needs, None) else {
            assert!(
                needs
                    .iter()
                    .any(|feature| NEWER_THAN_AS.contains(&feature.name())),
                "as lacks {needs}"
            );
            continue;
        };
        let folder = scratch();
        write(folder.path(), "in.s", lines.join("\n") + "\n");
        let anywhere = run(Command::new("x86_64-linux-gnu-as")
            .current_dir(folder.path())
            .arg("in.s"))
        .stderr;
        for (index, (line, enough)) in lines.iter().zip(&enough).enumerate() {
            judged += usize::from(*enough);
            // A line that no CPU would take is a difference of syntax.
            if !enough
                && !anywhere.contains(&format!("in.s:{}: Error", index + 1))
                && !is_harmless(line)
            {
                differences.insert(
                    format!("{needs:?} too few for {}", mnemonic(line)),
                    line.to_string(),
                );
            }
        }
        for feature in needs.minimal().iter() {
            for (line, taken) in lines
                .iter()
                .zip(assembles(lines, needs, Some(feature)).unwrap())
            {
                if taken && !has_other_encoding(line, feature) {
                    differences.insert(
                        format!("{feature} needless for {}", mnemonic(line)),
                        line.to_string(),
                    );
                }
            }
        }
    }
    judged
}

fn mnemonic(line: &str) -> &str {
    line.split(' ')
        .find(|word| !word.starts_with('{'))
        .unwrap_or("")
}

/// Binutils 2.40 cannot judge these.
const NEWER_THAN_AS: [&str; 5] = ["amx-complex", "avxvnniint16", "sha512", "sm3", "sm4"];

fn is_any(line: &str, prefixes: &str) -> bool {
    prefixes
        .split(' ')
        .any(|prefix| mnemonic(line).starts_with(prefix))
}

/// Encodings that LLVM takes and we call unknown.
fn is_lenient(bytes: &[u8], text: &str) -> bool {
    // LLVM ignores a prefix that makes the instruction undefined.
    let stray_prefix = matches!(bytes[0], 0x66 | 0xf2 | 0xf3)
        && !Decoder::new(64, &bytes[1..], DecoderOptions::NONE)
            .decode()
            .is_invalid();
    // APX gives EVEX forms to general-purpose, mask and tile instructions.
    let apx = bytes[0] == 0x62 && !is_any(text, "v");
    let after_2024 = is_any(text, "movrs urdmsr uwrmsr t");
    let avx10_2 = bytes[0] == 0x62
        && (["bf16", "bf8", "hf8", "ibs", "iubs"]
            .iter()
            .any(|part| mnemonic(text).contains(part))
            || is_any(text, "vcvtt") && mnemonic(text).trim_end_matches(['x', 'y']).ends_with('s')
            || is_any(
                text,
                "vcvt2ps2ph vdpphps vminmax vmovrs vmovw vmovd vmpsadbw vpdpb vpdpw vsm4 vcomx vucomx",
            ));
    // It also overlooks a mandatory prefix, and registers that the manual forbids.
    let forbidden = is_any(text, "vcvtqq2p vfmaddc vfcmaddc vfmulc vfcmulc")
        || text.ends_with("%cs")
        || text.contains("%cr")
        || text.contains("%dr");
    stray_prefix || apx || avx10_2 || after_2024 || forbidden
}

/// Encodings that CPUs run and LLVM does not list: undocumented aliases and reserved nops.
fn is_redundant(instruction: &Instruction) -> bool {
    use iced_x86::Mnemonic::*;
    // Intel's manual ignores the W and L bits of these; LLVM does not.
    let ignored_bits = matches!(instruction.mnemonic(), Vpalignr | Vpsllw | Vpsraw | Vpsrlw)
        || format!("{:?}", instruction.mnemonic()).ends_with("sh");
    ignored_bits
        || instruction.is_privileged()
        || matches!(
            instruction.mnemonic(),
            Ccs_hash
                | Undoc
                | Xcryptofb
                | Fcom
                | Fcomp
                | Fstpnce
                | Fxch
                | Prefetch
                | Reservednop
                | Sal
                | Test
                | Ud0
        )
}

/// Instructions that need no feature, whatever the assembler asks.
fn is_harmless(line: &str) -> bool {
    let nops = "cldemote prefetch tzcnt endbr rdssp bnd";
    let privileged = "getsec hreset inv vm wbnoinvd";
    // It needs SSE3, and as wants an extension of the x87 that it has no switch for.
    is_any(line, nops) || is_any(line, privileged) || is_any(line, "fisttp")
}

/// The assembler has another encoding for the text, or does not know the feature.
fn has_other_encoding(line: &str, feature: Feature) -> bool {
    feature.name() == "sahf" || is_any(line, "pextrw")
}
