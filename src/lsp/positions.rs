//! Between mapc's byte offsets and paths, and the protocol's UTF-16 positions and URIs.

use std::path::{Path, PathBuf};

use lsp_types::{Position, Range, Uri};
use url::Url;

use crate::text::{Span, Text};

pub fn position(text: &Text, offset: usize) -> Position {
    let offset = text.content.floor_char_boundary(offset);
    let line = text.line_index(offset);
    Position::new(
        line as u32,
        width(&text.content[text.line_starts()[line].max(mark(text)).min(offset)..offset]),
    )
}

pub fn range(text: &Text, span: Span) -> Range {
    Range::new(position(text, span.start), position(text, span.end))
}

/// A position past the end of its line, or of the text, means that end.
pub fn offset(text: &Text, position: Position) -> usize {
    let Some(&start) = text.line_starts().get(position.line as usize) else { return text.content.len() };
    let start = start.max(mark(text));
    let line = text.content[start..].lines().next().unwrap_or_default();
    let mut units = 0;
    let past = line.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > position.character as usize
    });
    start + past.map_or(line.len(), |(at, _)| at)
}

pub fn width(text: &str) -> u32 {
    (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as u32
}

/// Editors keep a byte order mark out of their buffers, so it takes up no column.
fn mark(text: &Text) -> usize {
    text.content.len() - text.content.trim_start_matches('\u{feff}').len()
}

pub fn path(uri: &Uri) -> Option<PathBuf> {
    Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub fn uri(path: &Path) -> Option<Uri> {
    super::spellings::escaped(Url::from_file_path(path).ok()?.as_str()).parse().ok()
}
