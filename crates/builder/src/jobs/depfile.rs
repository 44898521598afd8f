//! Dependency files in Make's syntax, as compilers write them.

use std::path::{Path, PathBuf};

/// The prerequisites in a file, as paths from `folder`. None if it cannot be read.
pub fn read(file: &Path, folder: &Path) -> Vec<PathBuf> {
    let text = std::fs::read(file).unwrap_or_default();
    let listed = prerequisites(&String::from_utf8_lossy(&text));
    listed.iter().map(|path| folder.join(path)).collect()
}

/// The prerequisites of all the rules in `text`.
pub fn prerequisites(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for rule in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
        let mut words = vec![String::new()];
        let mut characters = rule.chars().peekable();
        while let Some(character) = characters.next() {
            let escaped = match character {
                '\\' => characters.next_if(|next| " \t#:".contains(*next)),
                '$' => characters.next_if_eq(&'$'),
                ' ' | '\t' => {
                    words.push(String::new());
                    continue;
                }
                _ => None,
            };
            if let Some(word) = words.last_mut() {
                word.push(escaped.unwrap_or(character));
            }
        }
        let after_targets = words
            .into_iter()
            .skip_while(|word| !word.ends_with(':'))
            .skip(1);
        found.extend(after_targets.filter(|word| !word.is_empty()));
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_escapes_continuations_and_phony_rules() {
        let text = "a\\ b.o: a\\ b.c \\\n /x/\\#y.h c$$.h d:e.h\n\nc$$.h:\n";
        assert_eq!(
            super::prerequisites(text),
            ["a b.c", "/x/#y.h", "c$.h", "d:e.h"]
        );
    }
}
