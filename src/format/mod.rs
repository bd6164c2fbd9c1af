//! The tree to `.map` text. This is the only printer: `fmt`, `migrate` and the editor all use it.

mod declaration;
mod expr;
mod layout;
mod printer;
mod stage;

use crate::diagnostics::Diagnostic;
use crate::syntax::{self, ast};
use crate::text::FileId;
use printer::Printer;

/// Prints a tree so that it parses back to the same tree, with all its comments.
pub(crate) fn file(file: &ast::File) -> String {
    let mut printer = Printer::new(&file.trivia);
    printer.file(file);
    printer.finish()
}

/// Prints one expression.
pub(crate) fn expr(expr: &ast::Expr) -> String {
    let mut printer = Printer::new(&[]);
    printer.expr(expr);
    printer.finish()
}

/// Formats a text, keeping its byte order mark and its kind of line ending; or gives its syntax errors.
pub fn text(id: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let (tree, errors) = syntax::parse(id, text);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut formatted = file(&tree);
    if text.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r')) {
        formatted = formatted.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if text.starts_with('\u{feff}') {
        formatted.insert(0, '\u{feff}');
    }
    Ok(formatted)
}
