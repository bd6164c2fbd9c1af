//! `EXPR [as name]`, and the stages that are lists of those: `project` and `derive`.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::mappings::Flow;
use super::reduce::add_candidate;
use super::row::{Entry, GEOM, Row, Slot};
use crate::check::expr::Scope;
use crate::check::{Checker, fold, spell};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{ColumnId, Expr, ExprKind};
use crate::syntax::ast::{self, Name, Selected, Stage};
use crate::text::Span;
use crate::types::Type;

use super::stages::replace_row;

/// A checked `EXPR [as name]`.
pub struct Item {
    pub name: Name,
    pub value: Expr,
    pub definition: Option<Span>,
    pub origin: Rc<str>,
}

/// The names that one stage has given so far.
#[derive(Default)]
pub struct Names(HashMap<String, Span>);

impl Names {
    pub fn is_new(&mut self, checker: &mut Checker, item: &Item) -> bool {
        let Some(first) = self.0.insert(fold(&item.name.text), item.name.span) else { return true };
        let message = format!("two columns are named `{}`", item.name.text);
        let error = Diagnostic::new(Code::DUPLICATE_COLUMN, item.name.span, message).label("the second");
        checker.report(error.also(first, "the first").help("rename one with `as`; names ignore case"));
        false
    }
}

impl Checker<'_> {
    /// `None` if it has no name, which is reported.
    pub fn item(&mut self, scope: &mut Scope, selected: &Selected) -> Option<Item> {
        let expr = &selected.expr;
        let errors = self.errors;
        let (mut value, column) = match &expr.kind {
            ast::ExprKind::Column { qualifier, name } => {
                self.named(scope, qualifier.as_ref(), name, expr.span)
            }
            _ => (self.expr(scope, expr), None),
        };
        let Some(name) = selected.alias.as_ref().or_else(|| implied_name(expr)) else {
            if errors == self.errors && value.ty != Type::Error {
                let free = match &expr.kind {
                    ast::ExprKind::Call(call) => spell(&call.name.text.to_lowercase()),
                    _ => "value".into(),
                };
                let error = Diagnostic::new(Code::NEEDS_NAME, expr.span, "this column needs a name");
                let error = error.help(format!("add one, as in `as {free}`"));
                self.report(error.suggest(
                    format!("Name it `{free}`"),
                    expr.span.after(),
                    format!(" as {free}"),
                ));
            }
            return None;
        };
        if name.is(GEOM) && column.as_ref().is_none_or(|column| !name.is(&column.name)) {
            value = self.expect(value, &Type::Geometry, "`geom`");
        }
        Some(match (column, &selected.alias) {
            (Some(Slot { name: text, definition, origin, .. }), None) => {
                Item { name: Name { text, span: name.span }, value, definition, origin }
            }
            (_, alias) => {
                let origin = self.quote(expr.span).map(|text| format!("= {text}")).unwrap_or_default().into();
                let text = if name.is(GEOM) { GEOM.into() } else { name.text.clone() };
                Item {
                    name: Name { text, span: name.span },
                    value,
                    definition: alias.as_ref().map(|it| it.span),
                    origin,
                }
            }
        })
    }

    /// Only an item with `as` replaces another column of the row.
    pub fn refuse_overwrite(&mut self, flow: &Flow, selected: &Selected, item: &Item) {
        let (name, span) = (&item.name.text, selected.expr.span);
        if selected.alias.is_some() || !flow.row.has(name) || item.value.ty == Type::Error {
            return;
        }
        let own = self.find_column(&flow.row, name, span);
        if own.is_some_and(|own| item.value.columns().contains(&own.id)) {
            return;
        }
        let free = spell(&format!("{}_{name}", flow.pair.as_ref().map_or("other", |pair| &pair.source)));
        let message = format!("this would overwrite the row's own `{name}`");
        let help = format!("add `as {free}` to keep both, or `as {}` to overwrite it", spell(name));
        let error = Diagnostic::new(Code::OVERWRITES_COLUMN, span, message).help(help);
        self.report(error.suggest(format!("Name it `{free}`"), span.after(), format!(" as {free}")));
    }

    pub fn slot_for(&mut self, item: Item, derived: &mut Vec<(ColumnId, Expr)>) -> Slot {
        let is_param = self.param(&item.name).is_some() && item.name.is(self.texts.slice(item.value.span));
        let is_fresh = !matches!(item.value.kind, ExprKind::Column(id) if self.program.column(id).origin != item.value.span);
        if item.value.ty == Type::Geometry {
            // Geometry made from plain columns must not take the CRS of a source that is read later.
            self.current.frame = Some(self.working_frame());
        }
        let id = self.column_for(item.value, &item.name.text, derived);
        if is_fresh {
            self.program.columns[id.0].name = item.name.text.clone();
        }
        if is_param {
            self.current.param_columns.insert(id);
        }
        let slot = Slot { name: item.name.text, id, definition: item.definition, origin: item.origin };
        if item.definition == Some(item.name.span) {
            self.index_name(item.name.span, |checker| checker.column_symbol(&slot));
        }
        slot
    }

    pub fn project(&mut self, flow: &mut Flow, items: &[Selected], stage: &Stage) {
        let (mut row, mut derived, mut names) = (Row::default(), Vec::new(), Names::default());
        let mut seq = Some(None);
        let named = items.iter().filter_map(|item| item.alias.as_ref().or_else(|| implied_name(&item.expr)));
        let listed: HashSet<String> = named.map(|name| fold(&name.text)).collect();
        let keeps_all = items.iter().any(|item| match &item.expr.kind {
            ast::ExprKind::Star { qualifier: Some(name) } => {
                flow.pair.as_ref().is_none_or(|pair| !pair.is_named(&name.text))
            }
            kind => matches!(kind, ast::ExprKind::Star { .. }),
        });
        for selected in items {
            let mut scope = Scope { seq, ..Scope::new(flow, "`project`") };
            let ast::ExprKind::Star { qualifier } = &selected.expr.kind else {
                let item = self.item(&mut scope, selected);
                seq = scope.seq;
                row.lenient |= item.is_none();
                if let Some(item) = item.filter(|item| names.is_new(self, item)) {
                    row.geom_placed |= item.name.is(GEOM);
                    if keeps_all {
                        self.refuse_overwrite(flow, selected, &item);
                    }
                    // Later items may read this one, unless its name means something already.
                    let is_free = !flow.row.is_open()
                        && !flow.row.has(&item.name.text)
                        && !crate::check::expr::names::MEASURES.iter().any(|measure| item.name.is(measure))
                        && self.param(&item.name).is_none();
                    let slot = self.slot_for(item, &mut derived);
                    if is_free {
                        flow.row.set(slot.clone());
                    }
                    row.set(slot);
                }
                continue;
            };
            match (qualifier.as_ref().map(|qualifier| self.qualified_row(&scope, qualifier)), &flow.pair) {
                (Some(None), _) => row.lenient = true,
                (Some(Some((_, true))), Some(pair)) => {
                    let is_taken =
                        |name: &str| listed.contains(&fold(name)) || (keeps_all && flow.row.has(name));
                    add_candidate(&mut row, pair, is_taken);
                }
                // `*` is the columns that no item before it has named; an item after it replaces its namesake.
                _ => {
                    row.lenient |= flow.row.lenient;
                    for entry in flow.row.entries() {
                        match entry {
                            Entry::Named(slot) if row.get(&slot.name).is_some() => {}
                            Entry::Named(slot) => row.set(slot.clone()),
                            Entry::Unseen(unseen) => row.add_unseen(unseen.clone()),
                        }
                    }
                }
            }
        }
        flow.derive(derived, seq.flatten(), stage.span);
        replace_row(flow, row, stage.keyword);
    }

    pub fn derive(&mut self, flow: &mut Flow, items: &[Selected], moves: bool, span: Span) {
        let (mut derived, mut seq) = (Vec::new(), Some(None));
        for selected in items {
            let mut scope = Scope { seq, ..Scope::new(flow, "`derive`") };
            self.index_region(selected.expr.span, &scope);
            let item = self.item(&mut scope, selected);
            seq = scope.seq;
            if let Some(item) = &item {
                self.refuse_overwrite(flow, selected, item);
            }
            match item {
                Some(item) if moves => flow.row.set_last(self.slot_for(item, &mut derived)),
                Some(item) => flow.row.set(self.slot_for(item, &mut derived)),
                None => flow.row.lenient = true,
            }
        }
        flow.derive(derived, seq.flatten(), span);
    }
}

/// A column keeps its name through a cast.
fn implied_name(expr: &ast::Expr) -> Option<&Name> {
    match &expr.kind {
        ast::ExprKind::Column { name, .. } => Some(name),
        ast::ExprKind::Cast { value, .. } => implied_name(value),
        _ => None,
    }
}
