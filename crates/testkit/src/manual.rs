//! The commands and examples that the README and the manual show.

use std::fs;

use crate::repository;

/// A page of Markdown.
pub struct Page {
    /// Its path in the repository.
    pub name: String,
    /// Its text.
    pub text: String,
}

/// A command line in a fenced block.
#[derive(Debug, PartialEq)]
pub struct Shown {
    /// As a shell would take it.
    pub line: String,
    /// What the page shows it to print.
    pub output: String,
    /// Whether it is the first of its block.
    pub is_first: bool,
}

/// The README, and every page in `docs/`.
pub fn pages() -> Vec<Page> {
    let docs = fs::read_dir(repository().join("docs")).expect("docs/");
    let docs = docs.map(|entry| format!("docs/{}", entry.expect("a page").file_name().display()));
    let names = docs
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md".to_owned()]);
    let read = |name: String| Page {
        text: fs::read_to_string(repository().join(&name)).expect("a page"),
        name,
    };
    names.map(read).collect()
}

/// The words of each simple command in a line, less its variables and redirections.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let words =
        shlex::split(&line.replace("\\\n", " ")).unwrap_or_else(|| panic!("cannot split {line}"));
    let is_variable =
        |word: &&String| word.contains('=') && word.starts_with(|c: char| c.is_ascii_uppercase());
    let simple = |words: &[String]| {
        let words = words.iter().skip_while(is_variable);
        words
            .take_while(|word| *word != ">")
            .cloned()
            .collect::<Vec<_>>()
    };
    let commands = words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
    commands
        .map(simple)
        .filter(|words| !words.is_empty())
        .collect()
}

impl Page {
    /// Each fenced block's language and text.
    pub fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        let blocks = self.text.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| block.split_once('\n'))
    }

    /// Every line of an `sh` block, and the lines after a `$` in any other.
    pub fn commands(&self) -> Vec<Shown> {
        let mut all = Vec::new();
        for (language, text) in self.blocks() {
            assert!(
                !language.is_empty(),
                "a block in {} names no language",
                self.name
            );
            let is_script = ["sh", "bash", "shell"].contains(&language);
            let mut shown: Vec<Shown> = Vec::new();
            for line in text
                .lines()
                .map(str::trim_start)
                .filter(|line| !line.is_empty())
            {
                let command = line.strip_prefix("$ ").or(is_script.then_some(line));
                match (shown.last_mut(), command) {
                    (Some(last), _) if last.line.ends_with('\\') => {
                        last.line += &format!("\n{line}")
                    }
                    (last, Some(command)) => {
                        let (line, is_first) = (command.to_owned(), last.is_none());
                        shown.push(Shown {
                            line,
                            output: String::new(),
                            is_first,
                        });
                    }
                    (Some(last), None) => last.output += &format!("{line}\n"),
                    (None, None) => {}
                }
            }
            all.extend(shown);
        }
        all
    }

    /// The arguments of every use of `program`, and whether it is a whole command in a block and
    /// not a mention in the text.
    pub fn uses_of(&self, program: &str) -> Vec<(Vec<String>, bool)> {
        let prose = self.text.split("```").step_by(2);
        let spans = prose.flat_map(|text| text.split('`').skip(1).step_by(2));
        let mentions = spans
            .filter(|span| span.starts_with(program))
            .map(|span| (span.to_owned(), false));
        let lines = self.commands().into_iter().map(|shown| (shown.line, true));
        let program: Vec<_> = program.split(' ').map(str::to_owned).collect();
        let mut uses = Vec::new();
        for (line, is_whole) in lines.chain(mentions) {
            let commands = simple_commands(&line);
            let own = commands
                .iter()
                .filter_map(|words| words.strip_prefix(program.as_slice()));
            uses.extend(own.map(|arguments| (arguments.to_vec(), is_whole)));
        }
        uses
    }
}

/// Asserts that `parser` takes every use of `program` in the manual, and returns their number. A
/// mention may be incomplete, and have placeholders in capitals.
pub fn assert_parses(program: &str, parser: &clap::Command) -> usize {
    use clap::error::ErrorKind::*;
    let mut count = 0;
    for page in pages() {
        for (arguments, is_whole) in page.uses_of(program) {
            count += 1;
            let words = [program]
                .into_iter()
                .chain(arguments.iter().map(String::as_str));
            let Err(error) = parser.clone().try_get_matches_from(words) else {
                continue;
            };
            let is_placeholder = |word: &String| {
                word.chars()
                    .all(|c| c.is_ascii_uppercase() || "/…".contains(c))
            };
            let is_fine = match error.kind() {
                DisplayHelp | DisplayVersion => true,
                MissingRequiredArgument
                | MissingSubcommand
                | DisplayHelpOnMissingArgumentOrSubcommand => !is_whole,
                InvalidValue | ValueValidation => {
                    let lacks_value = arguments.last().is_some_and(|word| word.starts_with("--"));
                    !is_whole && (lacks_value || arguments.iter().any(is_placeholder))
                }
                _ => false,
            };
            assert!(
                is_fine,
                "{}: {program} {}\n{error}",
                page.name,
                arguments.join(" ")
            );
        }
    }
    count
}
