//! Names, types, units and axis rules: from trees and a catalog to the typed program. No I/O.
//!
//! A mistake is reported once. What it spoils becomes [`Type::Error`] or a lenient row, about which
//! nothing more is said.

mod declared;
mod expr;
mod index;
mod outputs;
mod pipeline;
mod sources;
mod trino;
pub mod vocabulary;

use std::collections::{HashMap, HashSet};

pub use declared::options::Options;
pub use declared::outline::{Outline, outline};
pub use index::{Index, Occurrence, Region, StageColumns, Symbol, SymbolKind};
pub use outputs::table_names::doubtful_tables;
pub use pipeline::row::GEOM;
pub use sources::GEOMETRY_NAMES;
pub use sources::locations::{X_NAMES, Y_NAMES};

use crate::catalog::{Catalog, Location};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{self, ColumnId};
use crate::syntax::ast;
use crate::syntax::words::spell_name as spell;
use crate::text::{FileId, Span, Texts};
use crate::types::{Engine, Type};

/// Parsed files, and how they are to be used.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub texts: &'a Texts,
    /// The entry comes last, after all that it imports.
    pub files: &'a [(FileId, ast::File)],
    pub options: &'a Options,
    /// Holds [`Options::as_text`], so that a mistake in an argument has a span.
    pub arguments: FileId,
}

pub struct Outcome {
    /// Complete only if no diagnostic is an error.
    pub program: ir::Program,
    pub diagnostics: Vec<Diagnostic>,
    pub index: Index,
}

/// The files and tables that [`check`] will look for in its catalog.
pub fn locations(unit: Unit) -> Vec<Location> {
    let catalog = Catalog::new();
    let mut checker = Checker::new(unit, &catalog);
    checker.declare();
    let order = checker.order_mappings();
    let sources = checker.wanted_sources(&order);
    let read = sources.into_iter().map(|source| &checker.declared.sources[source]);
    let stored = read.filter(|source| source.producer.is_none()).filter_map(|source| source.location.clone());
    let mut listed = HashSet::new();
    stored.filter(|location| listed.insert(location.clone())).collect()
}

pub fn check(unit: Unit, catalog: &Catalog) -> Outcome {
    let mut checker = Checker::new(unit, catalog);
    checker.declare();
    let order = checker.order_mappings();
    checker.check_codelists();
    for &mapping in &order {
        checker.check_mapping(mapping);
    }
    checker.route(&order);
    // Only now, since a source that nothing reads is no input that an output could harm.
    for source in checker.wanted_sources(&order) {
        checker.resolve_source(source);
    }
    if unit.options.target == Some(Engine::Trino) && checker.errors == 0 {
        checker.fit_to_trino();
    }
    checker.warn_of_all_pairs();
    checker.note_unseen_sources();
    Outcome { program: checker.program, diagnostics: checker.diagnostics, index: checker.index }
}

struct Checker<'a> {
    texts: &'a Texts,
    files: &'a [(FileId, ast::File)],
    options: &'a Options,
    arguments: FileId,
    catalog: &'a Catalog,
    declared: declared::declarations::Declarations<'a>,
    /// Of the mapping being checked.
    current: pipeline::mappings::Current,
    /// The columns found by use, for each [`ir::Input::unseen`] row.
    found: HashMap<ColumnId, pipeline::row::Found>,
    /// Geometry that cannot be brought into the working CRS, with the error that its use gives.
    unusable: HashMap<ColumnId, Diagnostic>,
    program: ir::Program,
    diagnostics: Vec<Diagnostic>,
    reported: HashSet<(&'static str, Span, String)>,
    /// Counts errors, repeated ones too.
    errors: usize,
    index: Index,
}

impl<'a> Checker<'a> {
    fn new(unit: Unit<'a>, catalog: &'a Catalog) -> Self {
        Self {
            texts: unit.texts,
            files: unit.files,
            options: unit.options,
            arguments: unit.arguments,
            catalog,
            declared: Default::default(),
            current: Default::default(),
            found: HashMap::new(),
            unusable: HashMap::new(),
            program: ir::Program::default(),
            diagnostics: Vec::new(),
            reported: HashSet::new(),
            errors: 0,
            index: Index::default(),
        }
    }

    /// A declaration's mistake may surface at each of its uses, and is still said once.
    fn report(&mut self, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.is_error());
        // Geometry that is missing for one reason is missed by every later stage.
        let (span, cause) = match &diagnostic.help {
            Some(help) if diagnostic.code == Code::NO_GEOMETRY => (self.current.name, help),
            _ => (diagnostic.primary.span, &diagnostic.message),
        };
        if self.reported.insert((diagnostic.code.id(), span, cause.clone())) {
            self.diagnostics.push(self.with_reason_for_text(diagnostic));
        }
    }

    fn fail<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.report(diagnostic);
        None
    }

    fn new_column(&mut self, name: &str, ty: Type, origin: Span) -> ColumnId {
        self.program.columns.push(ir::Column { name: name.into(), ty, origin });
        ColumnId(self.program.columns.len() - 1)
    }

    fn read_column(&self, id: ColumnId, span: Span) -> ir::Expr {
        ir::Expr::column(id, self.program.column(id).ty.clone(), span)
    }

    /// The user's own words at `span`, if they are short enough to quote.
    fn quote(&self, span: Span) -> Option<&'a str> {
        Some(self.texts.slice(span)).filter(|text| (1..=60).contains(&text.len()) && !text.contains('\n'))
    }
}

/// Names ignore case, so maps hold them in this form.
fn fold(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).collect()
}

/// "`a`, `b` and `c`", cut short where there are many.
fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    const MOST: usize = 14;
    let quoted = names.into_iter().take(MOST + 1).map(|name| format!("`{}`", name.as_ref()));
    let mut names: Vec<String> = quoted.collect();
    if names.len() > MOST {
        names[MOST] = "more".into();
    }
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} {conjunction} {last}", rest.join(", ")),
        None => "none".into(),
    }
}

/// Adds "did you mean" with its fix, if one of `known` is close to `name`; else `otherwise` as help.
fn suggesting<'n>(
    diagnostic: Diagnostic,
    name: &ast::Name,
    known: impl IntoIterator<Item = &'n str>,
    otherwise: impl FnOnce() -> String,
) -> Diagnostic {
    // The cap keeps a huge file full of mistakes linear.
    match crate::diagnostics::closest(&name.text, known.into_iter().take(1000)).map(spell) {
        Some(meant) => diagnostic.help(format!("did you mean `{meant}`?")).suggest(
            format!("Change to `{meant}`"),
            name.span,
            meant,
        ),
        None => diagnostic.help(otherwise()),
    }
}
