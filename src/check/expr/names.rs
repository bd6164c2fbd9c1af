//! What a name in an expression refers to: a column of either side, a measure or a param.

use super::{Scope, mistaken};
use crate::check::pipeline::mappings::Flow;
use crate::check::pipeline::matching::Pair;
use crate::check::pipeline::row::{GEOM, Row, Slot};
use crate::check::vocabulary::MatchKind;
use crate::check::{Checker, Symbol, SymbolKind, fold, listing, spell, suggesting};
use crate::diagnostics::{Code, Diagnostic, closest};
use crate::ir::Expr;
use crate::syntax::ast::Name;
use crate::text::Span;
use crate::types::Type;

/// Past this, searching for what was meant costs time, and nobody reads the answer.
const MOST_ERRORS_EXPLAINED: usize = 500;

pub const MEASURES: [&str; 2] = ["distance", "overlap"];

pub fn measure_symbol(name: &str) -> Symbol {
    let origin = match name {
        "distance" => "the distance between the row and the candidate, in metres",
        _ => "the area that the row and the candidate share, or for lines the length, in (square) metres",
    };
    Symbol {
        kind: SymbolKind::Measure,
        name: name.into(),
        definition: None,
        ty: Some(Type::Float),
        origin: origin.into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ColumnOwner {
    Row,
    Candidate,
}

/// A checked name, with the column that it is, if it is one.
pub type Named = (Expr, Option<Slot>);

impl Checker<'_> {
    pub fn column(&mut self, scope: &mut Scope, qualifier: Option<&Name>, name: &Name, span: Span) -> Expr {
        self.named(scope, qualifier, name, span).0
    }

    pub fn named(&mut self, scope: &mut Scope, qualifier: Option<&Name>, name: &Name, span: Span) -> Named {
        let flow = scope.flow;
        let side = match qualifier.map(|qualifier| self.side_named(scope, qualifier)) {
            Some(Some(side)) => side,
            Some(None) => return (mistaken(span), None),
            None if scope.paired => ColumnOwner::Candidate,
            None => ColumnOwner::Row,
        };
        let row = match (side, &flow.pair, scope.grouped) {
            (ColumnOwner::Candidate, Some(pair), _) => &pair.candidate,
            (_, _, Some(grouped)) if scope.is_collapsed() && grouped.has(&name.text) => grouped,
            _ => &flow.row,
        };
        let known = row.get(&name.text);
        if qualifier.is_none()
            && let Some(param) = self.param(name)
        {
            return (self.param_in(scope, param, known, name, side), None);
        }
        if let Some(pair) = &flow.pair
            && let Some(measure) = MEASURES.into_iter().find(|measure| name.is(measure))
        {
            let is_bare = qualifier.is_none();
            let is_measured = pair.geometry.is_some();
            let overrides = is_bare && scope.paired && is_measured;
            if overrides
                || (known.is_none()
                    && (is_bare || side == ColumnOwner::Candidate)
                    && (is_measured || !row.is_open()))
            {
                return (self.measure(scope, pair, measure, name.span), None);
            }
            if let (Some(slot), Some(geometry), true) = (known, &pair.geometry, is_bare)
                && slot.id < geometry.distance
            {
                let message = format!("this is the row's own `{measure}`, not that of the last match");
                let help = format!("write `base.{measure}` to say so, or `other.{measure}` for the match's");
                let warning = Diagnostic::new(Code::SHADOWED_MEASURE, span, message);
                self.report(warning.also(pair.kind_span, format!("has a `{measure}` too")).help(help));
            }
        }
        let Some(slot) = self.find_column(row, &name.text, name.span) else {
            if !row.lenient && !self.declared.mistaken.contains(&fold(&name.text)) {
                let error = self.unknown_column(scope, row, side, qualifier, name);
                self.report(error);
            }
            return (mistaken(span), None);
        };
        self.index_name(name.span, |checker| checker.column_symbol(&slot));
        self.use_column(slot.id);
        if side == ColumnOwner::Candidate {
            scope.candidate_columns.insert(slot.id);
        }
        let is_many = match scope.grouped {
            Some(grouped) => !std::ptr::eq(grouped, row),
            None => side == ColumnOwner::Candidate,
        };
        if is_many && scope.is_collapsed() {
            let ty = self.program.column(slot.id).ty.clone();
            return (self.needs_aggregate(scope, &ty, span), Some(slot));
        }
        (self.read_column(slot.id, span), Some(slot))
    }

    /// Reports that the row has no column `name`.
    pub fn missing_column(&mut self, flow: &Flow, name: &Name) {
        if !flow.row.lenient {
            let mut error =
                self.unknown_column(&Scope::new(flow, ""), &flow.row, ColumnOwner::Row, None, name);
            error.fixes.retain(|fix| !fix.edits[0].replacement.contains(['.', '(', '\'']));
            self.report(error);
        }
    }

    /// The row that `qualifier.*` stands for.
    pub fn qualified_row<'s>(&mut self, scope: &Scope<'s>, qualifier: &Name) -> Option<(&'s Row, bool)> {
        match (self.side_named(scope, qualifier)?, &scope.flow.pair) {
            (ColumnOwner::Candidate, Some(pair)) => Some((&pair.candidate, true)),
            _ => Some((&scope.flow.row, false)),
        }
    }

    fn side_named(&mut self, scope: &Scope, qualifier: &Name) -> Option<ColumnOwner> {
        let flow = scope.flow;
        let pair = flow.pair.as_ref();
        let side = if pair.is_some_and(|pair| pair.is_named(&qualifier.text)) {
            ColumnOwner::Candidate
        } else if flow.qualifiers().any(|name| qualifier.is(name)) {
            ColumnOwner::Row
        } else if pair.is_some_and(|pair| pair.is_mistaken) {
            return None;
        } else {
            let message = format!("`{}` names no rows here", qualifier.text);
            let error = Diagnostic::new(Code::UNKNOWN_SOURCE, qualifier.span, message);
            if let Some((_, reduce)) = flow.collapsed.as_ref().filter(|_| qualifier.is("other")) {
                let error = Diagnostic { message: "there is no single candidate here".into(), ..error };
                let help = "aggregate the value there, or use `reduce first`";
                return self.fail(error.also(*reduce, "collapses the candidates").help(help));
            }
            let known = || flow.qualifiers().chain(pair.into_iter().flat_map(Pair::qualifiers));
            return self.fail(suggesting(error, qualifier, known(), || match pair {
                _ if flow.is_subquery => "a subquery reads its own source alone".into(),
                Some(pair) => {
                    format!("write `base.` for the row, and `other.` or `{}.` for the candidate", pair.source)
                }
                None => "a candidate's columns can be read after its `match` with `reduce none` or `first`; \
                         to keep one for later, list it in `reduce`"
                    .into(),
            }));
        };
        if self.options.index
            && !qualifier.is("base")
            && let Some(declared) = self.declared.relations.find(qualifier)
        {
            self.index_name(qualifier.span, |checker| checker.relation_symbol(declared));
        }
        Some(side)
    }

    fn param_in(
        &mut self,
        scope: &mut Scope,
        param: usize,
        column: Option<&Slot>,
        name: &Name,
        side: ColumnOwner,
    ) -> Expr {
        let declared = self.declared.params[param].name.span;
        let is_its_own = |slot: &Slot| self.current.param_columns.contains(&slot.id);
        if column.is_some_and(|slot| !is_its_own(slot)) {
            let message = format!("`{}` is both a param and a column", name.text);
            let qualifier = if side == ColumnOwner::Row { "base" } else { "other" };
            let help =
                format!("write `{qualifier}.{}` for the column, or rename the param", spell(&name.text));
            return self.mistake(
                Diagnostic::new(Code::AMBIGUOUS_NAME, name.span, message)
                    .also(declared, "the param")
                    .help(help),
            );
        }
        match self.param_value(param, name.span) {
            Some(value) => self.constant_expr(scope, value, name.span),
            None => mistaken(name.span),
        }
    }

    fn measure(&mut self, scope: &mut Scope, pair: &Pair, measure: &str, span: Span) -> Expr {
        let Some(geometry) = &pair.geometry else {
            if !pair.is_mistaken && !pair.candidate.lenient && !scope.flow.row.lenient {
                self.explain_no_measure(scope, pair, measure, span);
            }
            return mistaken(span);
        };
        self.index_name(span, |_| measure_symbol(measure));
        if scope.is_collapsed() {
            return self.needs_aggregate(scope, &Type::Float, span);
        }
        let value =
            self.read_column(if measure == "distance" { geometry.distance } else { geometry.overlap }, span);
        if pair.planar {
            scope.crs_units = Some(span);
            return value;
        }
        self.in_metres(scope, value)
    }

    fn explain_no_measure(&mut self, scope: &Scope, pair: &Pair, measure: &str, span: Span) {
        let Some(kind) = pair.kind else { return };
        let error =
            Diagnostic::new(Code::NO_MEASURE, span, format!("`match {kind}` has no `{measure}` here"));
        let sides = [&scope.flow.row, &pair.candidate].map(|row| self.geom_of(row));
        if kind == MatchKind::Key {
            let error = Diagnostic { message: format!("`match key` has no `{measure}`"), ..error };
            let help = "`match custom` takes the same `on`, and measures its pairs";
            self.report(
                error.label("needs a spatial match").also(pair.kind_span, "compares values alone").help(help),
            );
        } else if let [Some(row), Some(candidate)] = sides {
            self.use_column(row);
            self.use_column(candidate);
            self.need_crs(span);
        } else {
            self.report(error.also(pair.kind_span, "needs geometry on both sides for that"));
        }
    }

    fn needs_aggregate(&mut self, scope: &Scope, ty: &Type, span: Span) -> Expr {
        let value = self.quote(span).unwrap_or("x");
        let function = match ty {
            _ if value.eq_ignore_ascii_case("distance") => "min",
            Type::Geometry => "st_union_agg",
            ty if ty.is_number() => "avg",
            _ => "array_agg",
        };
        let (many, otherwise) = match scope.grouped {
            _ if scope.flow.is_subquery => ("row of the source", String::new()),
            Some(_) => ("row of a group", ", or add it to `by`".into()),
            None => ("candidate", ", or take one candidate's value with `reduce first`".into()),
        };
        let error =
            Diagnostic::new(Code::NEEDS_AGGREGATE, span, format!("`{value}` must be inside an aggregate"));
        let help = format!("write `{function}({value})` or another aggregate{otherwise}");
        self.mistake(error.label(format!("has a value for each {many}")).help(help))
    }

    fn unknown_column(
        &self,
        scope: &Scope,
        row: &Row,
        side: ColumnOwner,
        qualifier: Option<&Name>,
        name: &Name,
    ) -> Diagnostic {
        let flow = scope.flow;
        let owner = match (side, &flow.pair) {
            (ColumnOwner::Candidate, Some(pair)) => format!("`{}`", pair.source),
            _ if flow.is_subquery || flow.steps.is_empty() && row.removed.is_empty() => {
                format!("`{}`", flow.source)
            }
            _ => "the row".into(),
        };
        let spelt = spell(&name.text);
        let error = Diagnostic::new(
            Code::UNKNOWN_COLUMN,
            name.span,
            format!("{owner} has no column `{}`", name.text),
        );
        if self.errors > MOST_ERRORS_EXPLAINED {
            return error;
        }
        if let Some(&removal) = row.removed.get(&fold(&name.text)) {
            let error = Diagnostic { message: format!("`{}` is no longer in the row", name.text), ..error };
            return error.also(removal, "removed here").help("keep it there, or use it before that");
        }
        if let Some(&item) = scope.earlier.get(&fold(&name.text)) {
            let help = "work this out in a `derive` after the `reduce`";
            return error.also(item, "joins the row only after this stage").help(help);
        }
        if name.is(GEOM) {
            return self.no_geometry(row, &owner, name.span);
        }
        let (opposite, prefix, whose) = match (side, &flow.pair) {
            (ColumnOwner::Candidate, _) => (Some(&flow.row), "base", "row's"),
            (ColumnOwner::Row, pair) => (pair.as_ref().map(|pair| &pair.candidate), "other", "candidate's"),
        };
        let misspelt = closest(&name.text, row.names().take(1000)).is_some();
        if opposite.is_some_and(|opposite| opposite.has(&name.text)) {
            let meant = format!("{prefix}.{spelt}");
            let span = qualifier.map_or(name.span, |qualifier| qualifier.span.to(name.span));
            let (error, title) = (
                error.help(format!("write `{meant}` for the {whose} column")),
                format!("Change to `{meant}`"),
            );
            return if misspelt || qualifier.is_some() {
                error.suggest(title, span, meant)
            } else {
                error.fix(title, span, meant)
            };
        }
        if !misspelt && self.texts.slice(name.span).starts_with('"') && qualifier.is_none() {
            let text = crate::syntax::words::spell_text(&name.text);
            let help = format!("double quotes name a column; for text, write `{text}`");
            return error.help(help).suggest("Use single quotes", name.span, text);
        }
        if let Some(collapsed) =
            flow.collapsed.as_ref().filter(|(candidate, _)| candidate.has(&name.text) || name.is("distance"))
        {
            let help = format!("aggregate it there, as in `min({spelt}) as {spelt}`");
            return error.also(collapsed.1, "collapses the candidates, which have it").help(help);
        }
        if let Some(function) =
            crate::functions::find(&name.text).filter(|it| it.defaults_to_geom && !misspelt)
        {
            let call = format!("{}()", function.name);
            return error.help(format!("for the function, write `{call}`")).suggest(
                format!("Change to `{call}`"),
                name.span,
                call,
            );
        }
        let params = self.declared.param_names.names().filter(|_| qualifier.is_none());
        let measures = MEASURES.into_iter().filter(|_| flow.pair.is_some());
        suggesting(error, name, row.names().chain(params).chain(measures), || {
            match opposite.and_then(|opposite| closest(&name.text, opposite.names().take(1000))) {
                Some(meant) => format!("did you mean `{prefix}.{}`?", spell(meant)),
                None if name.is("distance") => "`distance` is there after a spatial `match`".into(),
                None => format!("it has {}", listing(row.names(), "and")),
            }
        })
    }

    /// `owner` is a name in backticks, or "the row".
    pub fn no_geometry(&self, row: &Row, owner: &str, span: Span) -> Diagnostic {
        let error = Diagnostic::new(Code::NO_GEOMETRY, span, format!("{owner} has no geometry"));
        match (row.removed.get(GEOM), &row.no_geometry) {
            (Some(&removal), _) => error
                .also(removal, "`geom` is left out here")
                .help("keep `geom` there, or use it before that"),
            (None, Some(hint)) => error.help(hint),
            (None, None) => error.help("make it with `derive … as geom`"),
        }
    }
}
