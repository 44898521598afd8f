//! A file's device code, as lines of the text report.

use std::collections::BTreeMap;

use indicatif::HumanBytes;
use plugsmith_audit::{DeviceCodeRow, FileReport, GpuSupport, Service};
use plugsmith_spelling::count;

/// Plain lines, which the caller indents and escapes.
pub fn lines(file: &FileReport) -> Vec<String> {
    let rows = &file.device_code;
    let width = rows.iter().map(|row| row.arch.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for row in rows {
        lines.push(summary(row, width));
        for (label, names) in [
            ("capabilities", &row.capabilities),
            ("extensions", &row.extensions),
        ] {
            if !names.is_empty() {
                lines.push(format!("  {label}: {}", names.join(", ")));
            }
        }
    }
    lines.extend(kernels(rows));
    lines.extend(file.gpus.iter().map(support));
    lines
}

fn summary(row: &DeviceCodeRow, width: usize) -> String {
    let DeviceCodeRow {
        kind,
        arch,
        kernels,
        images,
        ..
    } = row;
    let mut line = format!("{kind:6} {arch:width$}  {}", count(*kernels, "kernel"));
    if *images > 1 {
        line += &format!(" in {images} images");
    }
    line += &format!(", {}", HumanBytes(row.size));
    let format = match *kind {
        "ptx" => Some("PTX"),
        "spirv" => Some("SPIR-V"),
        "amdgpu" => Some("code object"),
        _ => None,
    };
    if let (Some(format), Some(version)) = (format, &row.version) {
        line += &format!(", {format} {version}");
    }
    if let Some(cuda) = &row.cuda {
        line += &format!(", needs CUDA {cuda}");
    }
    line
}

/// Each kernel once, with its architectures unless it has them all.
fn kernels(rows: &[DeviceCodeRow]) -> Vec<String> {
    let mut kernels: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for row in rows {
        for kernel in &row.kernel_names {
            kernels
                .entry((&kernel.name, &kernel.symbol))
                .or_default()
                .push(&row.arch);
        }
    }
    let line = |((name, _), archs): ((&str, &str), Vec<&str>)| match archs.len() == rows.len() {
        true => format!("kernel {name}"),
        false => format!("kernel {name}  (only {})", archs.join(", ")),
    };
    kernels.into_iter().map(line).collect()
}

fn support(support: &GpuSupport) -> String {
    let (gpu, images) = (&support.gpu, support.images.join(", "));
    let line = match support.served {
        Service::Native => format!("{gpu} runs the machine code for {images}"),
        Service::PartlyJit => {
            format!("{gpu} is served in part by run-time compilation, from {images}")
        }
        Service::Jit => format!("{gpu} is served only by run-time compilation, from {images}"),
        Service::None => format!("{gpu} is not served"),
    };
    match support.modules_for_others {
        0 => line,
        1 => line + "; 1 module seems to be for other GPUs, and would fail if launched there",
        n => format!(
            "{line}; {n} modules seem to be for other GPUs, and would fail if launched there"
        ),
    }
}
