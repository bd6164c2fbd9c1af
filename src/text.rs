//! The texts that mapc reads, and positions within them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Identifies one text in [`Texts`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub usize);

/// A range of bytes in one text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(file: FileId, start: usize, end: usize) -> Self {
        Self { file, start, end }
    }

    /// From the start of `self` to the end of `last`.
    pub(crate) fn to(self, last: Span) -> Self {
        Self { end: last.end, ..self }
    }

    /// The empty span just before `self`.
    pub(crate) fn before(self) -> Self {
        Self { end: self.start, ..self }
    }

    /// The empty span just after `self`.
    pub(crate) fn after(self) -> Self {
        Self { start: self.end, ..self }
    }

    /// Whether a cursor at `offset` touches the span.
    pub(crate) fn touches(self, file: FileId, offset: usize) -> bool {
        self.file == file && self.start <= offset && offset <= self.end
    }
}

/// One `.map` or YAML text.
#[derive(Clone, Debug)]
pub struct Text {
    /// What messages call it: a path as the user typed it, `<stdin>` or `<-e>`.
    pub name: String,
    /// Where it is stored, if it is.
    pub path: Option<PathBuf>,
    pub content: String,
    /// Its relative paths start from the current folder, as in the tools whose YAML is imported.
    pub(crate) paths_from_current_folder: bool,
    line_starts: Vec<usize>,
    masked: OnceLock<String>,
}

impl Text {
    /// The content as it may be shown, with the same offsets.
    pub(crate) fn masked(&self) -> &str {
        self.masked.get_or_init(|| crate::secrets::mask(&self.content))
    }

    /// The folder that relative paths in this text start from.
    pub(crate) fn folder(&self) -> &Path {
        self.path
            .as_deref()
            .filter(|_| !self.paths_from_current_folder)
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
    }

    /// The byte offset at which each line starts.
    pub(crate) fn line_starts(&self) -> &[usize] {
        &self.line_starts
    }

    /// The line that holds `offset`, counted from 0.
    pub(crate) fn line_index(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// The line and the column, in characters, both counted from 1.
    pub fn line_column(&self, offset: usize) -> (usize, usize) {
        let offset = self.content.floor_char_boundary(offset);
        let line = self.line_index(offset);
        let before = &self.content[self.line_starts[line]..offset];
        (line + 1, before.trim_start_matches('\u{feff}').chars().count() + 1)
    }
}

/// Every text of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Texts(Vec<Text>);

impl Texts {
    pub fn add(&mut self, name: impl Into<String>, path: Option<PathBuf>, content: String) -> FileId {
        let after_breaks = content.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        self.0.push(Text {
            name: name.into(),
            path,
            content,
            paths_from_current_folder: false,
            line_starts,
            masked: OnceLock::new(),
        });
        FileId(self.0.len() - 1)
    }

    pub fn get(&self, file: FileId) -> &Text {
        &self.0[file.0]
    }

    pub(crate) fn get_mut(&mut self, file: FileId) -> &mut Text {
        &mut self.0[file.0]
    }

    pub fn slice(&self, span: Span) -> &str {
        self.get(span.file).content.get(span.start..span.end).unwrap_or_default()
    }

    /// The text at `span` on one short line, with its secrets masked.
    pub(crate) fn excerpt(&self, span: Span) -> String {
        const LONGEST: usize = 64;
        let masked = self.get(span.file).masked().get(span.start..span.end).unwrap_or_default();
        let line = masked.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.len() <= LONGEST {
            line
        } else {
            format!("{}…", &line[..line.floor_char_boundary(LONGEST)])
        }
    }

    /// Whether no part of a secret is at `span`.
    pub(crate) fn is_public(&self, span: Span) -> bool {
        self.get(span.file).masked().get(span.start..span.end).is_none_or(|shown| shown == self.slice(span))
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &Text)> {
        self.0.iter().enumerate().map(|(index, text)| (FileId(index), text))
    }
}
