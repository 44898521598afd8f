//! What the functions of an object file need of a CPU.

use std::collections::HashMap;
use std::ops::ControlFlow;

use plugsmith_cpu::FeatureSet;
use plugsmith_decode::Class;
use plugsmith_elf::file::{File, elf};
use plugsmith_elf::image::Image;

/// One object's copy of a function.
pub struct Function {
    pub size: u64,
    pub features: FeatureSet,
    /// Other objects may define it too, and the linker keeps one copy for all of them.
    pub weak: bool,
}

/// The functions of an object that have one of `names`. What is no ELF object has none.
pub fn functions<'a>(object: &[u8], names: &[&'a str]) -> HashMap<&'a str, Function> {
    // A command that compiles and links at once leaves a library, which holds every source's functions.
    let file = File::parse(object).ok().filter(|it| it.kind == elf::ET_REL);
    let Some(Ok(table)) = file.map(|file| file.symbols(elf::SHT_SYMTAB)) else {
        return HashMap::new();
    };
    let defined = table.iter().filter(|symbol| !symbol.is_undefined());
    let weak: HashMap<&str, bool> = defined
        .filter_map(|symbol| {
            let own = table.name(&symbol).ok()?;
            let name = names.iter().find(|name| name.as_bytes() == own)?;
            Some((*name, symbol.binding == elf::STB_WEAK))
        })
        .collect();
    let Some(Ok(image)) = (!weak.is_empty()).then(|| Image::parse(object)) else {
        return HashMap::new();
    };
    let function = |symbol: &plugsmith_elf::image::Symbol| {
        let (&name, &weak) = weak.get_key_value(symbol.name)?;
        // A symbol of assembly may state no size.
        let end = match symbol.size {
            0 => image.code_range(image.plain(symbol.address))?.end,
            size => symbol.address.saturating_add(size),
        };
        let mut features = FeatureSet::EMPTY;
        plugsmith_lift::coarse::each(&image, symbol.address..end, |instruction, _| {
            if let Class::Needs(more) = instruction.class {
                features |= more;
            }
            ControlFlow::Continue(())
        });
        Some((
            name,
            Function {
                size: symbol.size,
                features,
                weak,
            },
        ))
    };
    image.symbols.iter().filter_map(function).collect()
}
