//! Which known name a misspelt one stands for: the one rule behind every "did you mean".
//! It also spells counts.
//!
//! It serves plugsmith's own crates, and may change in any release.

/// How far a known name is from a word that is only a part of it, in half edits: further than one
/// typing error, and nearer than two.
const PART: usize = 3;

/// The known name that `word` most likely stands for, if any is near.
pub fn nearest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let tied = all_nearest(word, known).into_iter();
    tied.min_by_key(|name| strsim::levenshtein(word, name.as_ref()))
}

/// All the known names that are equally near to `word`, in their order.
pub fn all_nearest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> Vec<S> {
    let word = normalise(word);
    let measure = |name: S| Some((distance(&word, &normalise(name.as_ref()))?, name));
    let near: Vec<_> = known.into_iter().filter_map(measure).collect();
    let least = near.iter().map(|(distance, _)| *distance).min();
    let nearest = near.into_iter().filter(|it| Some(it.0) == least);
    nearest.map(|(_, name)| name).collect()
}

/// The question that offers these names, if there are any.
pub fn did_you_mean<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Option<String> {
    let names = Vec::from_iter(names.into_iter().map(|name| format!("`{}`", name.as_ref())));
    match &names[..] {
        [] => None,
        [only] => Some(format!("did you mean {only}?")),
        several => Some(format!("did you mean one of {}?", several.join(", "))),
    }
}

/// A name in lower case, without spaces, hyphens, dots and underscores.
pub fn normalise(name: &str) -> String {
    let is_separator = |c: &char| c.is_whitespace() || "-_.".contains(*c);
    let letters = name.chars().filter(|c| !is_separator(c));
    letters.flat_map(char::to_lowercase).collect()
}

/// `1 file`, or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In half edits. `None` if over two letters in five differ, and `word` is no part of `name`.
fn distance(word: &str, name: &str) -> Option<usize> {
    let edits = strsim::damerau_levenshtein(word, name);
    let misspelt = (5 * edits <= 2 * word.len().max(name.len())).then_some(2 * edits);
    let is_part = word.len() > 2 && name.starts_with(word) || word.len() > 3 && name.contains(word);
    misspelt.into_iter().chain(is_part.then_some(PART)).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_errors_and_parts_are_near_and_other_words_are_not() {
        let known = ["clang", "gcc", "abi-execstack", "jetson-nano", "jetson-tx2"];
        for (word, hint) in [
            ("clnag", Some("did you mean `clang`?")),
            ("G.C.C", Some("did you mean `gcc`?")),
            ("stack", Some("did you mean `abi-execstack`?")),
            (
                "jetson",
                Some("did you mean one of `jetson-nano`, `jetson-tx2`?"),
            ),
            ("msvc", None),
            ("", None),
        ] {
            let said = did_you_mean(all_nearest(word, known));
            assert_eq!(said.as_deref(), hint, "{word}");
        }
    }

    #[test]
    fn punctuation_decides_between_names_that_differ_in_nothing_else() {
        assert_eq!(nearest("sse4.1x", ["sse4_1", "sse4.1"]), Some("sse4.1"));
    }
}
