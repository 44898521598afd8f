//! What a cell's CUDA and HIP sources need.

use std::collections::BTreeSet;

use plugsmith_gpu::Gpu;

use super::Cell;
use crate::language::Language;
use crate::manifest::{Mistake, Text};

/// The first of a cell's sources in a language.
pub fn first(cell: &Cell, language: Language) -> Option<&Text> {
    let mut sources = cell.settings.sources.iter();
    sources.find(|it| !it.value.starts_with('!') && Language::of(&it.value) == Some(language))
}

/// Adds to a cell the tools, packages and libraries that its `.cu` and `.hip` files need.
pub fn imply(cell: &mut Cell) -> Result<(), Mistake> {
    let is_shared = cell.settings.link.iter().any(|name| name.value == "cudart");
    let runtime: &[&str] = if is_shared {
        &[]
    } else {
        &["cudart_static", "dl", "rt", "pthread"]
    };
    for (language, has_gpu, example, tool, package, libraries) in [
        (
            Language::Cuda,
            !nvidia([&*cell]).is_empty(),
            "sm_87",
            "nvcc",
            "cuda",
            runtime,
        ),
        (
            Language::Hip,
            !amd(cell).is_empty(),
            "gfx90a",
            "hip-clang",
            "hip",
            &["amdhip64"],
        ),
    ] {
        let Some(source) = first(cell, language).cloned() else {
            continue;
        };
        if !has_gpu {
            return Err(source
                .mistake(format!(
                    "`{}` names no GPU to compile `{source}` for",
                    cell.name
                ))
                .help(format!("add `gpus = [\"{example}\"]`")));
        }
        let settings = &mut cell.settings;
        for (list, names) in [
            (&mut settings.tools, &[tool][..]),
            (&mut settings.packages, &[package]),
            (&mut settings.link, libraries),
        ] {
            for name in names.iter().map(|name| source.with(*name)) {
                list.retain(|known| *known != name);
                list.push(name);
            }
        }
    }
    Ok(())
}

/// The cells' NVIDIA GPUs, such as `87` and `90a`, the oldest first. The one that is marked also
/// gets PTX, from which later GPUs compile their own code.
pub(crate) fn nvidia<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<(String, bool)> {
    let gpus = cells.into_iter().flat_map(|cell| &cell.settings.gpus);
    let gpus = gpus.filter_map(|gpu| match Gpu::parse(&gpu.value) {
        Ok(Gpu::Nvidia(sm)) => Some(sm),
        _ => None,
    });
    let gpus = gpus.collect::<BTreeSet<_>>().into_iter();
    let mut gpus: Vec<_> = gpus.map(|sm| (sm.to_string(), false)).collect();
    if let Some(newest) = gpus
        .iter_mut()
        .rfind(|(name, _)| !name.ends_with(['a', 'f']))
    {
        newest.1 = true;
    }
    gpus
}

pub(crate) fn amd(cell: &Cell) -> BTreeSet<String> {
    let gpus = cell.settings.gpus.iter();
    let is_amd = |gpu: &&Text| matches!(Gpu::parse(&gpu.value), Ok(Gpu::Amd(_)));
    gpus.filter(is_amd)
        .map(|gpu| gpu.value.trim().to_ascii_lowercase())
        .collect()
}
