//! What the generators share.

use std::fs;
use std::path::Path;

use crate::repository;

/// A file as it should be.
pub(super) struct Generated {
    /// Relative to the root of the repository.
    pub path: &'static str,
    pub text: String,
}

impl Generated {
    pub fn is_current(&self, root: &Path) -> bool {
        fs::read_to_string(root.join(self.path)).is_ok_and(|text| text == self.text)
    }
}

/// Bindings of our own names in `header`, which hold for every target.
pub(super) fn bindings(header: &str) -> bindgen::Builder {
    bindgen::builder()
        .header(repository().join(header).to_string_lossy())
        .allowlist_item("(plugsmith|PLUGSMITH)_.*")
        .disable_header_comment()
        .raw_line("// Written by `cargo xtask codegen`. Do not edit.")
        .use_core()
        .generate_cstr(true)
        .prepend_enum_name(false)
        // These would state the sizes on the machine that ran the generator.
        .layout_tests(false)
}
