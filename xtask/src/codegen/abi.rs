//! The Rust bindings of the reference plugins' ABI.

use anyhow::Result;

use super::generated::{Generated, bindings};

pub fn files() -> Result<Vec<Generated>> {
    let bindings = bindings("plugins/include/plugsmith_plugin.h")
        // A host finds the entry point with dlsym, and never links to it.
        .blocklist_function("plugsmith_plugin_entry")
        .generate()?;
    Ok(vec![Generated {
        path: "crates/abi/src/generated.rs",
        text: bindings.to_string(),
    }])
}
