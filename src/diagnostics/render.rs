//! Diagnostics as text: for people, for editors' error lists, for programs and for GitHub.

use std::ops::Range;

use codespan_reporting::diagnostic as codespan;
use codespan_reporting::files::{self, Files};
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};
use serde_json::{Map, Value, json};

use super::{Diagnostic, Edit, Label, Severity};
use crate::secrets::mask;
use crate::text::{FileId, Span, Texts};

/// A diagnostic on a longer line is shown without that line.
const LONGEST_LINE_SHOWN: usize = 1000;

/// How diagnostics are written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Human {
        color: bool,
    },
    /// `FILE:LINE:COLUMN: severity[CODE]: message`
    Short,
    /// One array.
    Json,
    /// Workflow commands, which annotate a pull request.
    Github,
}

/// The diagnostics as one report. `texts` are those that their spans point into.
pub fn render(diagnostics: &[Diagnostic], texts: &Texts, style: Style) -> String {
    style.join(diagnostics.iter().map(|diagnostic| style.render(diagnostic, texts)).collect())
}

impl Style {
    /// One diagnostic, as a part for [`Style::join`].
    pub(crate) fn render(self, diagnostic: &Diagnostic, texts: &Texts) -> String {
        let diagnostic = &diagnostic.masked(texts);
        match self {
            Self::Human { color } => human(diagnostic, texts, color),
            Self::Short => short(diagnostic, texts),
            Self::Json => as_json(diagnostic, texts).to_string(),
            Self::Github => github(diagnostic, texts),
        }
    }

    pub(crate) fn join(self, parts: Vec<String>) -> String {
        match self {
            Self::Json if parts.is_empty() => "[]\n".into(),
            Self::Json => format!("[\n{}\n]\n", parts.join(",\n")),
            _ => parts.concat(),
        }
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// Messages quote names from data, which must not steer the terminal or start a line.
fn printable(text: &str) -> String {
    text.replace('\t', "  ").replace(|letter: char| letter.is_control(), "\u{fffd}")
}

fn short(diagnostic: &Diagnostic, texts: &Texts) -> String {
    let span = diagnostic.primary.span;
    let text = texts.get(span.file);
    let (line, column) = text.line_column(span.start);
    let (severity, code) = (diagnostic.severity.name(), diagnostic.code.id());
    let message = diagnostic.message.replace('\n', " ");
    printable(&format!("{}:{line}:{column}: {severity}[{code}]: {message}", text.name)) + "\n"
}

fn human(diagnostic: &Diagnostic, texts: &Texts, color: bool) -> String {
    let lines = |text: &str| text.lines().map(printable).collect::<Vec<_>>().join("\n");
    let help = diagnostic.help.iter().map(|help| format!("help: {}", lines(help)));
    let labels = || std::iter::once(&diagnostic.primary).chain(&diagnostic.secondary);
    if !labels().all(|label| is_shown(label.span, texts)) {
        return short(diagnostic, texts)
            + &help.map(|help| format!("  = {help}\n")).collect::<String>()
            + "\n";
    }
    let label = |(position, label): (usize, &Label)| {
        let style =
            if position == 0 { codespan::LabelStyle::Primary } else { codespan::LabelStyle::Secondary };
        codespan::Label::new(style, label.span.file, label.span.start..label.span.end)
            .with_message(printable(&label.message))
    };
    let severity = match diagnostic.severity {
        Severity::Note => codespan::Severity::Note,
        Severity::Warning => codespan::Severity::Warning,
        Severity::Error => codespan::Severity::Error,
    };
    let report = codespan::Diagnostic::new(severity)
        .with_code(diagnostic.code.id())
        .with_message(lines(&diagnostic.message))
        .with_labels(labels().enumerate().map(label).collect())
        .with_notes(help.collect());
    let mut buffer = if color { Buffer::ansi() } else { Buffer::no_color() };
    match term::emit_to_write_style(&mut buffer, &Config::default(), texts, &report) {
        Ok(()) => String::from_utf8_lossy(buffer.as_slice()).replace('\u{feff}', ""),
        Err(_) => short(diagnostic, texts),
    }
}

/// Whether the span is sound, and its first and last lines are fit for a terminal.
fn is_shown(span: Span, texts: &Texts) -> bool {
    let text = texts.get(span.file);
    let is_fit = |offset| {
        let line =
            texts.line_range(span.file, text.line_index(offset)).map_or("", |range| &text.content[range]);
        line.len() <= LONGEST_LINE_SHOWN
            && !line.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
    };
    text.content.get(span.start..span.end).is_some() && is_fit(span.start) && is_fit(span.end)
}

impl<'a> Files<'a> for Texts {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(&self.get(file).name)
    }

    fn source(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(self.get(file).masked())
    }

    fn line_index(&'a self, file: FileId, offset: usize) -> Result<usize, files::Error> {
        Ok(self.get(file).line_index(offset))
    }

    fn line_range(&'a self, file: FileId, line: usize) -> Result<Range<usize>, files::Error> {
        let (text, starts) = (self.get(file), self.get(file).line_starts());
        let start =
            starts.get(line).ok_or(files::Error::LineTooLarge { given: line, max: starts.len() - 1 })?;
        Ok(*start..starts.get(line + 1).copied().unwrap_or(text.content.len()))
    }

    fn column_number(&'a self, file: FileId, _line: usize, offset: usize) -> Result<usize, files::Error> {
        Ok(self.get(file).line_column(offset).1)
    }
}

/// `before`, then the span's place, then `after`.
fn placed(before: Value, span: Span, texts: &Texts, after: Value) -> Value {
    let text = texts.get(span.file);
    let ((line, column), (end_line, end_column)) = (text.line_column(span.start), text.line_column(span.end));
    let place = json!({ "file": text.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column });
    let fields = |part| if let Value::Object(fields) = part { fields } else { Map::new() };
    Value::Object([before, place, after].into_iter().flat_map(fields).collect())
}

fn as_json(diagnostic: &Diagnostic, texts: &Texts) -> Value {
    let label = |label: &Label, primary: bool| {
        placed(json!({ "message": label.message, "primary": primary }), label.span, texts, Value::Null)
    };
    let secondary = diagnostic.secondary.iter().map(|it| label(it, false));
    let labels: Vec<Value> = std::iter::once(label(&diagnostic.primary, true)).chain(secondary).collect();
    // A fix that would repeat a secret is left out, since a masked one would destroy it.
    let is_public =
        |Edit { span, replacement }: &Edit| texts.is_public(*span) && mask(replacement) == *replacement;
    let fixes = diagnostic.fixes.iter().filter(|fix| fix.edits.iter().all(is_public)).map(|fix| {
        let edits = fix
            .edits
            .iter()
            .map(|edit| placed(Value::Null, edit.span, texts, json!({ "replacement": edit.replacement })));
        json!({ "title": fix.title, "certain": fix.certain, "edits": edits.collect::<Vec<_>>() })
    });
    placed(
        json!({ "code": diagnostic.code.id(), "severity": diagnostic.severity.name(), "message": diagnostic.message }),
        diagnostic.primary.span,
        texts,
        json!({ "labels": labels, "help": diagnostic.help, "fixes": fixes.collect::<Vec<_>>() }),
    )
}

fn github(diagnostic: &Diagnostic, texts: &Texts) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let span = diagnostic.primary.span;
    let text = texts.get(span.file);
    let ((line, column), (end_line, end_column)) = (text.line_column(span.start), text.line_column(span.end));
    let file = escape(text.name.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C");
    // GitHub takes columns only within one line.
    let columns =
        if line == end_line { format!(",col={column},endColumn={end_column}") } else { String::new() };
    let command = if diagnostic.is_note() { "notice" } else { diagnostic.severity.name() };
    let help = diagnostic.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let message = printable(&escape(&format!("{}{help}", diagnostic.message)));
    format!(
        "::{command} file={file},line={line},endLine={end_line}{columns},title={}::{message}\n",
        diagnostic.code.id()
    )
}
