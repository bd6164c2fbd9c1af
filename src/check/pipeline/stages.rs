//! The stages other than `match` and `reduce`.

use super::items::{Item, Names};
use super::mappings::Flow;
use super::matching::Pair;
use super::row::{GEOM, Row, Slot};
use crate::check::expr::{Scope, mistaken};
use crate::check::{Checker, fold, spell, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::functions;
use crate::ir::{Appended, Expr, ExprKind, StepKind};
use crate::syntax::ast::{self, Name, Selected, Stage, StageKind};
use crate::text::Span;
use crate::types::Type;

impl Checker<'_> {
    /// `before` is the stages that it follows.
    pub fn stage(&mut self, flow: &mut Flow, stage: &Stage, before: &[Stage]) {
        let span = stage.span;
        let word = match &stage.kind {
            StageKind::Where(_) => "where",
            StageKind::Distinct(_) => "distinct",
            StageKind::Derive(_) => "derive",
            StageKind::Explode => "explode",
            StageKind::Into(_) | StageKind::Reduce { .. } | StageKind::Error { .. } => "",
            _ => "project",
        };
        let owner = if word == "project" { "this stage".into() } else { format!("`{word}`") };
        let legal = vocabulary::find(vocabulary::STAGES, word);
        let settings =
            legal.map(|legal| self.settings(&stage.settings, &[legal.settings], &owner)).unwrap_or_default();
        if !matches!(stage.kind, StageKind::Group { .. }) {
            self.index_region(span, &Scope::new(flow, ""));
        }
        match &stage.kind {
            StageKind::Project(items) => self.project(flow, items, stage),
            StageKind::Derive(items) => {
                let place =
                    settings.value("place").and_then(|it| self.choice(it, "place", vocabulary::PLACES));
                self.derive(flow, items, place == Some("last"), span);
            }
            StageKind::Drop(names) => self.drop_columns(flow, names, span),
            StageKind::Where(condition) => {
                let mut scope = Scope::new(flow, "`where`").numbered();
                let condition = self.condition(&mut scope, condition);
                flow.derive(Vec::new(), scope.seq.flatten(), span);
                let rejects = self.rejects(settings.value("rejects"), &flow.row);
                flow.push(StepKind::Filter { condition, rejects }, span);
            }
            StageKind::Sort(keys) => {
                let mut scope = Scope::new(flow, "`sort`").numbered();
                let keys = self.sort_keys(&mut scope, keys);
                flow.derive(Vec::new(), scope.seq.flatten(), span);
                flow.push(StepKind::Sort(keys), span);
            }
            StageKind::Limit(count) => {
                let count = self.count(count, "limit", 0).unwrap_or(0);
                flow.push(StepKind::Limit(count), span);
            }
            StageKind::Group { by, items } => self.group(flow, by, items, stage),
            StageKind::Distinct(by) => {
                let mut scope = Scope::new(flow, "`distinct`");
                let by = by.iter().map(|expr| self.varying(&mut scope, expr)).collect();
                let rejects = self.rejects(settings.value("rejects"), &flow.row);
                flow.push(StepKind::Distinct { by, rejects }, span);
            }
            StageKind::Append(source) => self.append(flow, source, span),
            StageKind::Explode => self.explode(flow, settings.value("part"), stage),
            StageKind::Reduce { .. } => self.stray_reduce(flow, stage, before),
            StageKind::Error { keyword } => {
                let is = |words: &[&str]| {
                    keyword.as_ref().is_some_and(|keyword| words.iter().any(|word| keyword.is(word)))
                };
                flow.row.lenient |= !is(&["where", "sort", "limit", "distinct", "drop", "into"]);
                if !is(&[
                    "where", "sort", "limit", "distinct", "drop", "into", "project", "derive", "explode",
                ]) {
                    flow.pair = Some(Pair::mistaken(stage.keyword));
                }
            }
            StageKind::Into(_) | StageKind::Match { .. } => {}
        }
    }

    fn stray_reduce(&mut self, flow: &mut Flow, stage: &Stage, before: &[Stage]) {
        let error = Diagnostic::new(
            Code::REDUCE_WITHOUT_MATCH,
            stage.keyword,
            "`reduce` must come straight after a `match`",
        );
        match before.last().map(|last| (&last.kind, last)) {
            Some((StageKind::Error { .. }, _)) => {}
            Some((StageKind::Reduce { .. }, last)) => {
                let help = "list all the values in one `reduce`, or repeat the `match`";
                self.report(error.also(last.keyword, "has reduced the candidates already").help(help));
            }
            Some((kind, last)) if flow.pair.is_some() => {
                let help = match kind {
                    StageKind::Where(_) => {
                        "to limit the candidates, make `where` part of the `match`: remove the `|` before it"
                    }
                    _ => "move that stage after `reduce`",
                };
                self.report(error.also(last.keyword, "stands between them").help(help));
            }
            _ => self.report(
                error.help("find candidates with `match` first, or aggregate rows with `group agg …`"),
            ),
        }
        flow.row.lenient = true;
        flow.pair = Some(Pair::mistaken(stage.keyword));
    }

    fn drop_columns(&mut self, flow: &mut Flow, names: &[Name], span: Span) {
        for name in names {
            match flow.row.get(&name.text) {
                Some(slot) => self.index_name(name.span, |checker| checker.column_symbol(slot)),
                None if flow.row.holder(&name.text).is_some() => {}
                None => self.missing_column(flow, name),
            }
            flow.row.remove(&name.text, name.span);
        }
        if flow.row.entries().next().is_none() && !flow.row.lenient {
            self.report(
                Diagnostic::new(Code::MISSING_ITEMS, span, "this drops every column")
                    .help("keep at least one"),
            );
            flow.row.lenient = true;
        }
    }

    fn group(&mut self, flow: &mut Flow, by: &[Selected], items: &[Selected], stage: &Stage) {
        let (mut row, mut names) = (Row::default(), Names::default());
        let mut scope = Scope::new(flow, "`by`");
        self.index_region(stage.span, &Scope::new(flow, "").aggregating());
        let mut keys = Vec::new();
        for selected in by {
            if let (ast::ExprKind::Number(_), None) = (&selected.expr.kind, &selected.alias) {
                self.varying(&mut scope, &selected.expr);
                row.lenient = true;
                continue;
            }
            let item = self.item(&mut scope, selected);
            row.lenient |= item.is_none();
            if let Some(item) = item.filter(|item| names.is_new(self, item)) {
                let id = self.new_column(&item.name.text, item.value.ty.clone(), item.value.span);
                let value = self.read_column(id, item.value.span);
                keys.push((id, item.value));
                row.set(self.slot_for(Item { value, ..item }, &mut Vec::new()));
            }
        }
        let (mut aggregates, mut derived, mut seq) = (Vec::new(), Vec::new(), Some(None));
        for selected in items {
            let mut scope = Scope { grouped: Some(&row), seq, ..Scope::new(flow, "`group`").aggregating() };
            let item = self.item(&mut scope, selected);
            seq = scope.seq;
            aggregates.extend(scope.aggregates.unwrap_or_default());
            row.lenient |= item.is_none();
            if let Some(item) = item.filter(|item| names.is_new(self, item)) {
                row.set(self.slot_for(item, &mut derived));
            }
        }
        flow.push(StepKind::Group { keys, aggregates }, stage.span);
        flow.derive(derived, seq.flatten(), stage.span);
        flow.pair = None;
        replace_row(flow, row, stage.keyword);
    }

    /// Whether all the row's columns are known. Only a program for an engine is refused if not.
    pub fn need_all_columns(&mut self, row: &Row, what: &str, span: Span) -> bool {
        if row.is_open() && self.options.target.is_some() {
            let error =
                Diagnostic::new(Code::NEEDS_COLUMNS, span, format!("{what} needs to know every column"));
            let help = "pass `--db`, declare the source's columns, or `project` those that you need first";
            self.report(error.label("some are from a source that could not be seen").help(help));
        }
        !row.is_open()
    }

    fn append(&mut self, flow: &mut Flow, source: &Name, span: Span) {
        let declared = self.relation(source);
        let (mut input, other) = self.read(declared, source.span);
        let is_known =
            [&flow.row, &other].into_iter().all(|row| self.need_all_columns(row, "`append`", source.span));
        let mut row = Row::default();
        row.geom_placed = flow.row.geom_placed;
        row.lenient = flow.row.lenient || other.lenient || !is_known;
        let mut columns = Vec::new();
        for slot in flow.row.slots().chain(other.slots().filter(|slot| flow.row.get(&slot.name).is_none())) {
            let [own, appended] = [&flow.row, &other].map(|row| match row.get(&slot.name) {
                Some(slot) => {
                    self.use_column(slot.id);
                    self.read_column(slot.id, span)
                }
                None => Expr { kind: ExprKind::Null, ty: Type::Null, span },
            });
            let ty = functions::common_type(&own.ty, &appended.ty).unwrap_or_else(|| {
                let message =
                    format!("`{}` is {} here, but {} in `{}`", slot.name, own.ty, appended.ty, source.text);
                let name = spell(&slot.name);
                let help =
                    format!("convert it first, as in `derive {name}::{} as {name}`, or drop it", appended.ty);
                self.report(Diagnostic::new(Code::TYPE_MISMATCH, source.span, message).help(help));
                Type::Error
            });
            let id = self.new_column(&slot.name, ty.clone(), span);
            columns.push(Appended { id, own: self.convert(own, &ty), appended: self.convert(appended, &ty) });
            row.set(Slot { id, ..slot.clone() });
        }
        self.complete_input(&mut input);
        flow.push(StepKind::Append { input, columns }, span);
        flow.pair = None;
        replace_row(flow, row, span);
    }

    fn explode(&mut self, flow: &mut Flow, numbered: Option<&ast::Expr>, stage: &Stage) {
        let name = numbered.and_then(|name| self.word(name));
        let number = self.new_column(name.as_ref().map_or("part", |name| &name.text), Type::Int, stage.span);
        let part = self.new_column(GEOM, Type::Geometry, stage.span);
        match self.geom_of(&flow.row) {
            Some(whole) => {
                self.use_column(whole);
                flow.push(StepKind::Explode { whole, part, number }, stage.span);
                flow.row.set(Slot {
                    name: GEOM.into(),
                    id: part,
                    definition: None,
                    origin: "one part".into(),
                });
            }
            None if flow.row.lenient => {}
            None => {
                self.report(self.no_geometry(&flow.row, "the row", stage.keyword).label("`explode` needs it"))
            }
        }
        if let Some(name) = name {
            let mut value = self.read_column(number, name.span);
            if flow.row.has(&name.text) {
                let message = format!("this would overwrite the row's own `{}`", name.text);
                self.report(
                    Diagnostic::new(Code::OVERWRITES_COLUMN, name.span, message).help("choose another name"),
                );
                value = mistaken(name.span);
            }
            let item = Item { definition: Some(name.span), name, value, origin: "the part's number".into() };
            flow.row.set(self.slot_for(item, &mut Vec::new()));
        }
    }
}

/// Remembers that the stage at `span` removed the columns that `row` lacks.
pub fn replace_row(flow: &mut Flow, row: Row, span: Span) {
    let old = std::mem::replace(&mut flow.row, row);
    let lost: Vec<String> = old.names().filter(|name| !flow.row.has(name)).map(fold).collect();
    flow.row.removed = old.removed;
    flow.row.removed.extend(lost.into_iter().map(|name| (name, span)));
    flow.row.no_geometry = old.no_geometry;
}
