//! What an editor asks of a file: what each name is, and which names may stand where.

use super::Checker;
use super::declared::declarations::Declared;
use super::expr::Scope;
use super::expr::names;
use super::pipeline::row::{Row, ShapeColumn, Slot};
use crate::syntax::ast::Name;
use crate::text::{FileId, Span};
use crate::types::Type;

/// Empty unless [`Options::index`](super::Options::index) is set. It covers files with errors too.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Params, sources, codelists, mappings and rejects.
    pub declarations: Vec<Symbol>,
    /// Every resolved name, where it is defined and where it is used.
    pub occurrences: Vec<Occurrence>,
    pub regions: Vec<Region>,
    pub stages: Vec<StageColumns>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Param,
    Source,
    Codelist,
    Mapping,
    Rejects,
    Column,
    /// A pair's `distance` or `overlap`.
    Measure,
    Function,
    Aggregate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub kind: SymbolKind,
    pub name: String,
    /// The name where it is introduced. Symbols with one definition are one thing. Functions and
    /// the columns that data brings have none.
    pub definition: Option<Span>,
    pub ty: Option<Type>,
    /// One line: where a column comes from, a param's value, or a source's place and CRS.
    pub origin: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occurrence {
    pub span: Span,
    pub symbol: Symbol,
}

/// Text in which columns can be named. Params, codelists and functions can be named anywhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub span: Span,
    pub bare: Vec<Symbol>,
    /// By qualifier: `base`, `other` and the sources' names.
    pub qualified: Vec<(String, Vec<Symbol>)>,
    pub allows_aggregates: bool,
}

/// The columns that leave a stage.
#[derive(Clone, Debug, PartialEq)]
pub struct StageColumns {
    pub keyword: Span,
    pub span: Span,
    pub columns: Vec<Symbol>,
    /// There may be more, from a source that was not seen.
    pub open: bool,
}

impl Index {
    pub fn occurrence_at(&self, file: FileId, offset: usize) -> Option<&Occurrence> {
        innermost(&self.occurrences, |occurrence| occurrence.span, file, offset)
    }

    pub fn region_at(&self, file: FileId, offset: usize) -> Option<&Region> {
        innermost(&self.regions, |region| region.span, file, offset)
    }

    pub fn stage_at(&self, file: FileId, offset: usize) -> Option<&StageColumns> {
        innermost(&self.stages, |stage| stage.span, file, offset)
    }
}

fn innermost<T>(items: &[T], span: impl Fn(&T) -> Span, file: FileId, offset: usize) -> Option<&T> {
    let touched = items.iter().filter(|item| span(item).touches(file, offset));
    touched.min_by_key(|item| span(item).end - span(item).start)
}

impl ShapeColumn {
    pub(super) fn symbol(&self) -> Symbol {
        Symbol {
            kind: SymbolKind::Column,
            name: self.name.clone(),
            definition: self.definition,
            ty: Some(self.ty.clone()),
            origin: self.origin.to_string(),
        }
    }
}

impl Checker<'_> {
    pub(super) fn index_name(&mut self, span: Span, symbol: impl FnOnce(&Self) -> Symbol) {
        if self.options.index {
            let symbol = symbol(self);
            self.index.occurrences.push(Occurrence { span, symbol });
        }
    }

    pub(super) fn index_relation(&mut self, name: &Name) {
        if let Some(declared) = self.declared.relations.find(name) {
            self.index_name(name.span, |checker| checker.relation_symbol(declared));
        }
    }

    pub(super) fn index_declaration(&mut self, symbol: impl FnOnce(&Self) -> Symbol) {
        if self.options.index {
            let symbol = symbol(self);
            self.index.declarations.push(symbol.clone());
            self.index.occurrences.extend(symbol.definition.map(|span| Occurrence { span, symbol }));
        }
    }

    /// Mappings' heads named the source before it was resolved, when its CRS was not yet known.
    pub(super) fn index_source(&mut self, source: usize) {
        if self.options.index {
            let symbol = self.relation_symbol(Declared::Source(source));
            for earlier in &mut self.index.occurrences {
                if earlier.symbol.kind == symbol.kind && earlier.symbol.definition == symbol.definition {
                    earlier.symbol = symbol.clone();
                }
            }
            self.index_declaration(|_| symbol);
        }
    }

    pub(super) fn column_symbol(&self, slot: &Slot) -> Symbol {
        Symbol {
            kind: SymbolKind::Column,
            name: slot.name.clone(),
            definition: slot.definition,
            ty: Some(self.program.column(slot.id).ty.clone()),
            origin: slot.origin.to_string(),
        }
    }

    fn column_symbols(&self, row: &Row) -> Vec<Symbol> {
        row.slots().map(|slot| self.column_symbol(slot)).collect()
    }

    /// A region that names the columns of one row, as a source's settings do.
    pub(super) fn index_columns(&mut self, span: Span, bare: impl FnOnce(&Self) -> Vec<Symbol>) {
        if self.options.index {
            let bare = bare(self);
            self.index.regions.push(Region { span, bare, qualified: Vec::new(), allows_aggregates: false });
        }
    }

    pub(super) fn index_region(&mut self, span: Span, scope: &Scope) {
        if !self.options.index {
            return;
        }
        let flow = scope.flow;
        let own = self.column_symbols(&flow.row);
        let mut qualified: Vec<_> = flow.qualifiers().map(|name| (name.to_owned(), own.clone())).collect();
        let mut bare = own;
        if let Some(pair) = &flow.pair {
            let candidate = self.column_symbols(&pair.candidate);
            qualified.retain(|(name, _)| !pair.is_named(name));
            qualified.extend(pair.qualifiers().map(|name| (name.to_owned(), candidate.clone())));
            if scope.paired {
                bare = candidate;
            }
            if pair.geometry.is_some() {
                bare.extend(names::MEASURES.map(names::measure_symbol));
            }
        }
        self.index.regions.push(Region {
            span,
            bare,
            qualified,
            allows_aggregates: scope.aggregates.is_some(),
        });
    }

    pub(super) fn index_stage(&mut self, keyword: Span, span: Span, row: &Row) {
        if self.options.index {
            let columns = self.column_symbols(row);
            self.index.stages.push(StageColumns { keyword, span, columns, open: row.is_open() });
        }
    }
}
