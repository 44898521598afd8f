//! Placeholders such as `{variant}`.
//!
//! The plan fills in those that the manifest alone decides and leaves the rest, with literal
//! braces still doubled. The build fills in what is left.

use crate::manifest::{Mistake, Text};

/// A part of a string.
#[derive(Debug, PartialEq)]
enum Piece<'a> {
    Literal(&'a str),
    /// `{{` or `}}`.
    Doubled(&'a str),
    Name(&'a str),
}

/// A brace that opens no name is literal, so `-DZERO={0}` and `${HOME}` need no escape.
fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "._+-~@".contains(c);
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let name = (text.strip_prefix('{').and_then(|rest| rest.split_once('}')))
            .map(|(name, _)| name)
            .filter(|name| {
                name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(in_name)
            });
        let (piece, length) = if text.starts_with("{{") || text.starts_with("}}") {
            (Piece::Doubled(&text[..2]), 2)
        } else if let Some(name) = name {
            (Piece::Name(name), name.len() + 2)
        } else {
            let length = match text.find('}') {
                Some(end) if text.starts_with("${") => end + 1,
                _ => (text
                    .char_indices()
                    .skip(1)
                    .find(|(_, c)| "{}$".contains(*c)))
                .map_or(text.len(), |(at, _)| at),
            };
            (Piece::Literal(&text[..length]), length)
        };
        pieces.push(piece);
        text = &text[length..];
    }
    pieces
}

/// The placeholders in `text`.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(|piece| match piece {
        Piece::Name(name) => Some(name),
        _ => None,
    })
}

/// Replaces each placeholder, and keeps doubled braces for [`finish`].
pub fn substitute(
    text: &Text,
    value: impl FnMut(&str) -> Result<String, Mistake>,
) -> Result<Text, Mistake> {
    join(text, 2, value).map(|value| text.with(value))
}

/// Replaces each placeholder, and halves doubled braces.
pub fn finish(
    text: &Text,
    value: impl FnMut(&str) -> Result<String, Mistake>,
) -> Result<String, Mistake> {
    join(text, 1, value)
}

/// The value of `{env.NAME}` in `text`.
pub fn variable(text: &Text, name: &str) -> Result<String, Mistake> {
    std::env::var(name)
        .map_err(|_| text.mistake(format!("the environment variable `{name}` is not set")))
}

fn join(
    text: &Text,
    braces: usize,
    mut value: impl FnMut(&str) -> Result<String, Mistake>,
) -> Result<String, Mistake> {
    let mut joined = String::new();
    for piece in pieces(&text.value) {
        match piece {
            Piece::Literal(literal) => joined.push_str(literal),
            Piece::Doubled(doubled) => joined.push_str(&doubled[..braces]),
            Piece::Name(name) => joined.push_str(&value(name)?),
        }
    }
    Ok(joined)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_in_braces_are_placeholders() {
        for (written, expected) in [
            ("{out}/lib{name}.so", "OUT/libNAME.so"),
            ("{{out}} {{{out}}}", "{out} {OUT}"),
            ("-DZERO={0} {} { a }", "-DZERO={0} {} { a }"),
            ("${cc} $x {step.é} {é", "${cc} $x {step.é} {é"),
            ("é${", "é${"),
        ] {
            let text = Text::default().with(written);
            let finished = finish(&text, |name| Ok(name.to_uppercase()));
            assert_eq!(finished.unwrap(), expected);
        }
    }
}
