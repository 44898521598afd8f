//! The manifest's text, and errors that point into it.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use plugsmith_spelling::{did_you_mean, nearest};
use serde::Serialize;

/// A string of the manifest, with the place where it was written.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Text {
    /// The string.
    pub value: String,
    #[serde(skip)]
    pub(crate) span: Range<usize>,
}

impl Text {
    /// Another string that stems from the same place.
    pub(crate) fn with(&self, value: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            span: self.span.clone(),
        }
    }

    pub(crate) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.span.clone(), message)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Something wrong at one place in the manifest.
#[derive(Clone, Debug)]
pub(crate) struct Mistake {
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

impl Mistake {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            help: None,
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// The name and text of a manifest.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// The mistake as a compiler would show it, less the leading `error: `.
    pub fn explain(&self, mistake: Mistake) -> crate::Error {
        let boundary = |at: usize| {
            let mut below = (0..=at.min(self.text.len())).rev();
            below
                .find(|&at| self.text.is_char_boundary(at))
                .unwrap_or(0)
        };
        let span = boundary(mistake.span.start)..boundary(mistake.span.end);
        let snippet = Snippet::source(&self.text)
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(span));
        let mut group = Level::ERROR
            .primary_title(&mistake.message)
            .element(snippet);
        if let Some(help) = &mistake.help {
            group = group.element(Level::HELP.message(help));
        }
        let shown = Renderer::plain().render(&[group]);
        crate::Error::Input(shown.strip_prefix("error: ").unwrap_or(&shown).to_owned())
    }
}

/// What to tell someone who wrote `word` where one of `known` was due.
pub(crate) fn suggest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    let mut names: Vec<String> = Vec::new();
    for name in known {
        if !names.iter().any(|seen| seen == name.as_ref()) {
            names.push(name.as_ref().to_owned());
        }
    }
    match did_you_mean(nearest(word, &names)) {
        Some(question) => question,
        None if names.is_empty() => "the manifest declares none".to_owned(),
        None => format!("expected one of `{}`", names.join("`, `")),
    }
}
