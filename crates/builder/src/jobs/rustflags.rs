//! A cell's variant and paths, as flags for rustc.

use std::path::PathBuf;

use plugsmith_cpu::Cpu;

use super::Job;
use crate::plan::Cell;
use crate::words::word;

/// Features that stable rustc knows under the compilers' name.
const SAME: &str = "aes bf16 crc dit dotprod f32mm f64mm flagm fp16 i8mm lse rand rcpc rcpc2 rdm sb sha2 \
    sha3 sm4 ssbs sve sve2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 \
    adx avx avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16 avx512ifma \
    avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vpopcntdq avxvnni bmi1 bmi2 f16c fma gfni lzcnt \
    movbe popcnt rdseed sha sse3 sse4.1 sse4.2 ssse3 vaes vpclmulqdq xsave xsavec xsaveopt xsaves \
    zba zbb zbc zbs v neon";

/// The others, by the compilers' name and by rustc's.
const RENAMED: &[(&str, &str)] = &[
    ("bmi", "bmi1"),
    ("cx16", "cmpxchg16b"),
    ("pclmul", "pclmulqdq"),
    ("rdrnd", "rdrand"),
    ("fp16fml", "fhm"),
    ("jscvt", "jsconv"),
    ("rng", "rand"),
];

/// The variant as `-C target-feature` takes it. Leaving one out costs speed, never safety.
fn target_features(cpu: &Cpu) -> Vec<String> {
    let above = cpu
        .features()
        .difference(Cpu::baseline(cpu.arch()).features());
    let spelt = above.iter().filter_map(|feature| {
        let renamed = RENAMED.iter().find(|(ours, _)| *ours == feature.name());
        renamed
            .map(|(_, theirs)| *theirs)
            .or_else(|| SAME.split_whitespace().find(|name| *name == feature.name()))
    });
    spelt.map(|name| format!("+{name}")).collect()
}

/// Cargo's own folder.
pub(super) fn home() -> Option<PathBuf> {
    let named = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

/// Ours, and then those that it takes out of the cell's `env`.
pub(super) fn rustflags(
    job: &Job<'_>,
    cell: &Cell,
    env: &mut Vec<(String, String)>,
) -> Vec<String> {
    let mut rustflags = vec![format!("-Clink-arg=-Wl,-soname,{}", cell.file_name())];
    let features = target_features(&job.variant.cpu);
    rustflags
        .extend((!features.is_empty()).then(|| format!("-Ctarget-feature={}", features.join(","))));
    if job.platform.settings.target.libc() == plugsmith_toolchains::Libc::Musl {
        rustflags.push("-Ctarget-feature=-crt-static".to_owned());
    }
    let prefixes = job
        .prefixes()
        .into_iter()
        .chain(home().map(|home| (word(&home), "/cargo")));
    rustflags.extend(prefixes.map(|(folder, name)| format!("--remap-path-prefix={folder}={name}")));
    // Cargo would take this variable instead of our flags, not besides them.
    if let Some(at) = env.iter().position(|(name, _)| name == "RUSTFLAGS") {
        rustflags.extend(env.remove(at).1.split_whitespace().map(str::to_owned));
    }
    rustflags
}
