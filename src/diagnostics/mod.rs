//! What mapc says about a text: a code, labelled spans, help and fixes.

mod codes;
pub(crate) mod reference;
mod render;

pub use codes::{Code, Explanation};
pub use render::{Style, render};

use crate::secrets::mask;
use crate::text::{Span, Texts};

/// Only an error keeps a program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// Words that point at a span.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// Replaces the text at `span`.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub span: Span,
    pub replacement: String,
}

/// Edits that would put a mistake right.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<Edit>,
    /// Only certain fixes are applied by `--fix`; editors offer the others too.
    pub certain: bool,
}

/// A mistake, a warning or a note, at its place in a text.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub primary: Label,
    pub secondary: Vec<Label>,
    pub help: Option<String>,
    pub fixes: Vec<Fix>,
}

impl Diagnostic {
    /// The severity is that of the code.
    pub(crate) fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity(),
            message: mask(&message.into()),
            primary: Label { span, message: String::new() },
            secondary: Vec::new(),
            help: None,
            fixes: Vec::new(),
        }
    }

    /// Sets the words under the primary span.
    pub(crate) fn label(mut self, message: impl Into<String>) -> Self {
        self.primary.message = message.into();
        self
    }

    /// Points at a second place that explains the first.
    pub(crate) fn also(mut self, span: Span, message: impl Into<String>) -> Self {
        self.secondary.push(Label { span, message: message.into() });
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Adds a fix that cannot be wrong.
    pub(crate) fn fix(self, title: impl Into<String>, span: Span, replacement: impl Into<String>) -> Self {
        self.with_fix(title.into(), Edit { span, replacement: replacement.into() }, true)
    }

    /// Adds a fix that a person should confirm.
    pub(crate) fn suggest(
        self,
        title: impl Into<String>,
        span: Span,
        replacement: impl Into<String>,
    ) -> Self {
        self.with_fix(title.into(), Edit { span, replacement: replacement.into() }, false)
    }

    fn with_fix(mut self, title: String, edit: Edit, certain: bool) -> Self {
        self.fixes.push(Fix { title, edits: vec![edit], certain });
        self
    }

    /// Without the secrets that its words may quote. The edits of its fixes stay as they are.
    pub fn masked(&self, texts: &Texts) -> Self {
        // A word out of its line may no longer look like a secret.
        let quotes =
            std::iter::once(&self.primary).chain(&self.secondary).filter_map(|Label { span, .. }| {
                let (whole, is_mark) = (texts.slice(*span), |letter: char| !letter.is_alphanumeric());
                let (written, end) =
                    (whole.trim_matches(is_mark), span.start + whole.trim_end_matches(is_mark).len());
                let shown = texts.get(span.file).masked().get(end - written.len()..end)?;
                (written != shown && written.len() > 2).then_some((written, shown))
            });
        let quotes: Vec<_> = quotes.collect();
        let mut masked = self.clone();
        let labels = masked.secondary.iter_mut().chain([&mut masked.primary]).map(|label| &mut label.message);
        let titles = masked.fixes.iter_mut().map(|fix| &mut fix.title);
        for words in labels.chain(titles).chain(&mut masked.help).chain([&mut masked.message]) {
            *words = mask(
                &quotes.iter().fold(words.clone(), |words, (written, shown)| words.replace(written, shown)),
            );
        }
        masked
    }

    pub fn is_note(&self) -> bool {
        self.severity == Severity::Note
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The candidate that `typed` most likely misspells, if one is close enough.
pub(crate) fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = (typed.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
