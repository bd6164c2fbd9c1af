//! From a path to a checked program: reads texts, follows imports, and checks them against a
//! catalog that the caller fills in.

pub(crate) mod files;
pub(crate) mod fixes;
mod loader;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use files::{files_among, files_in, folder_of, route, write_file};
pub(crate) use fixes::fixed;
pub use loader::{Entry, Loader};
pub(crate) use loader::{read_text, real_path};

use crate::catalog::{Catalog, Location, TableName};
pub use crate::check::Options;
use crate::check::{self, Index, Outline, Unit};
use crate::diagnostics::Diagnostic;
use crate::ir::Program;
use crate::syntax::ast;
use crate::text::{FileId, Texts};

/// An entry and all that it imports, parsed.
#[derive(Clone)]
pub struct Project {
    pub texts: Texts,
    pub entry: FileId,
    /// Each after those that it imports.
    pub(crate) files: Vec<(FileId, ast::File)>,
    options: Options,
    arguments: FileId,
    diagnostics: Vec<Diagnostic>,
}

/// What the checker found.
pub struct Checked {
    pub texts: Texts,
    /// In the order of the texts, and of their places within them; notes last.
    pub diagnostics: Vec<Diagnostic>,
    /// `None` if there is any error.
    pub program: Option<Program>,
    pub(crate) index: Index,
}

impl Project {
    fn unit(&self) -> Unit<'_> {
        Unit { texts: &self.texts, files: &self.files, options: &self.options, arguments: self.arguments }
    }

    /// Also checks the entry's sources that no mapping reads, which a run has no need of.
    pub(crate) fn with_unread_sources(mut self) -> Self {
        self.options.unread_sources = true;
        self
    }

    /// Refuses nothing for want of an engine or of a source that it cannot see.
    pub(crate) fn for_any_engine(mut self) -> Self {
        self.options.target = None;
        self
    }

    /// As `--mapping` would choose them.
    pub(crate) fn only(mut self, mappings: Vec<String>) -> Self {
        self.options.mappings = mappings;
        self
    }

    /// As `-o` would send it.
    pub(crate) fn written_to(mut self, output: PathBuf) -> Self {
        self.options.output = Some(output);
        self
    }

    /// Has `full_names` say which tables are one, given those read, those written and the entry's folder.
    pub(crate) fn with_tables<E>(
        mut self,
        full_names: impl FnOnce(&[TableName], &[TableName], &Path) -> Result<HashMap<TableName, TableName>, E>,
    ) -> Result<Self, E> {
        let (read, written) = check::doubtful_tables(self.unit());
        self.options.tables = full_names(&read, &written, self.folder())?;
        Ok(self)
    }

    pub(crate) fn outline(&self) -> Vec<Outline> {
        check::outline(self.unit())
    }

    /// All the text that bears on a mapping: the arguments, the environment's values for params, and
    /// everything but unrelated mappings.
    pub(crate) fn text_of(&self, mapping: &Outline) -> String {
        let is_related =
            |name: &ast::Name| name.is(&mapping.name) || mapping.needs.iter().any(|needed| name.is(needed));
        let mut text = Options { mappings: Vec::new(), ..self.options.clone() }.as_text();
        for name in &mapping.variables {
            text.extend(self.options.environment.get(name).map(|value| format!("{name}={value:?}\n")));
        }
        for (_, file) in &self.files {
            let items = file.items.iter().filter(
                |item| !matches!(&item.kind, ast::ItemKind::Mapping(other) if !is_related(&other.name)),
            );
            text +=
                &crate::format::file(&ast::File { items: items.cloned().collect(), ..ast::File::default() });
        }
        text
    }

    /// The entry's folder.
    pub fn folder(&self) -> &Path {
        self.texts.get(self.entry).path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// What the catalog should describe. A location that it leaves out counts as not seen.
    pub fn locations(&self) -> Vec<Location> {
        check::locations(self.unit())
    }

    /// Finds every mistake, given what `catalog` says of the sources.
    pub fn check(self, catalog: &Catalog) -> Checked {
        let outcome = check::check(self.unit(), catalog);
        let mut diagnostics = self.diagnostics;
        diagnostics.extend(outcome.diagnostics);
        diagnostics.sort_by_key(|it| (it.is_note(), it.primary.span.file, it.primary.span.start));
        let program = (!diagnostics.iter().any(Diagnostic::is_error)).then_some(outcome.program);
        Checked { texts: self.texts, diagnostics, program, index: outcome.index }
    }
}
