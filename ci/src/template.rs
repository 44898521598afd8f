//! Templates in which `%name%` stands for a value.

/// Fills in a template in one pass, so that no value is taken for a name. A value's further lines
/// get the indentation of its first, and a line that holds only an empty value is left out.
pub(crate) fn fill(template: &str, values: &[(&str, String)]) -> String {
    let mut filled = String::new();
    for line in template.lines() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let mut text = String::new();
        for (index, piece) in line.trim_start().split('%').enumerate() {
            let value = values
                .iter()
                .find(|(name, _)| index % 2 == 1 && *name == piece);
            debug_assert!(index % 2 == 0 || value.is_some(), "no value for {piece}");
            text += value.map_or(piece, |(_, value)| value);
        }
        if line.is_empty() {
            filled.push('\n');
        }
        for part in text.lines() {
            filled += if part.is_empty() { "" } else { indent };
            filled += part;
            filled.push('\n');
        }
    }
    filled
}

/// A script without its heading, which ends in `set`: the runner's shell has those options.
pub(crate) fn body(script: &str) -> String {
    let split = script.split_once("\nset -eo pipefail\n");
    split.map_or(script, |(_, body)| body).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_indented_and_not_read_again() {
        let values = [("a", "%b%\n\ntwo"), ("b", "")].map(|(name, it)| (name, it.to_owned()));
        assert_eq!(
            fill("run: |\n  %a%\n  %b%\n\nend\n", &values),
            "run: |\n  %b%\n\n  two\n\nend\n"
        );
    }
}
