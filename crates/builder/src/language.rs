//! What a file's extension says of its language.

use std::path::Path;

use crate::manifest::{Mistake, Text};

/// What a file in `sources` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Cuda,
    Hip,
    /// Assembly, with or without the preprocessor.
    Assembly,
    /// An object or a static library.
    Linked,
    Header,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match Path::new(path).extension()?.to_str()? {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" | "C" => Self::Cxx,
            "cu" => Self::Cuda,
            "hip" => Self::Hip,
            "s" | "S" | "sx" => Self::Assembly,
            "o" | "a" => Self::Linked,
            "h" | "hh" | "hpp" | "hxx" | "cuh" | "inc" | "inl" => Self::Header,
            _ => return None,
        })
    }

    pub(crate) fn of_listed(source: &Text) -> Result<Self, Mistake> {
        let help = match Path::new(&source.value).extension() {
            Some(_) => "shaders and other languages are compiled in a `[step.NAME]`".to_owned(),
            None => format!("a folder's sources are `{source}/*.c`"),
        };
        Self::of(&source.value).ok_or_else(|| {
            source
                .mistake(format!(
                    "`{source}` is not C, C++, CUDA, HIP, assembly, an object or a static library"
                ))
                .help(help)
        })
    }
}

/// Whether a source is C++. `None` for a word that names no source.
pub(crate) fn is_cxx(word: &str) -> Option<bool> {
    match Language::of(word)? {
        Language::C | Language::Assembly => Some(false),
        Language::Cxx | Language::Cuda | Language::Hip => Some(true),
        Language::Linked | Language::Header => None,
    }
}

/// Whether an entry of `sources` is C++. `None` for a pattern that leaves it open.
pub fn may_be_cxx(entry: &str) -> Option<bool> {
    Language::of(entry).map(|_| is_cxx(entry) == Some(true))
}
