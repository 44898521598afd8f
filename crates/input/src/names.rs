//! Names that come from a stranger's file.

use std::fmt::Write;

use crate::Cause;

/// Linux's `PATH_MAX`: nothing longer could be unpacked.
const LONGEST_PATH: usize = 4096;

/// Decodes a name. Bytes that are not UTF-8 become `\xNN`, so that two such names stay apart.
pub(crate) fn decode(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// Refuses a name or link target that no file system would take.
pub(crate) fn check_length(name: &str) -> Result<(), Cause> {
    if name.len() > LONGEST_PATH {
        return Err(Cause::Limit(format!(
            "a member's name is longer than {LONGEST_PATH} bytes"
        )));
    }
    Ok(())
}

/// A member's path from the archive's root, which is also where a leading `/` starts.
pub(crate) fn normalise(name: &str) -> Result<String, Cause> {
    check_length(name)?;
    let parts = name.split('/').filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<&str> = parts.collect();
    if parts.contains(&"..") {
        return Err(Cause::Escape(name.to_owned()));
    }
    Ok(parts.join("/"))
}

/// The folder and the last component of a path.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
