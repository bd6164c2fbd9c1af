//! `reduce`: how a row's candidates collapse, and the columns that this adds.

use super::items::{Item, Names};
use super::mappings::Flow;
use super::matching::Pair;
use super::row::{Entry, GEOM, Row, Slot};
use crate::check::declared::settings::GivenSettings;
use crate::check::expr::calls::has_aggregate;
use crate::check::expr::{Scope, mistaken};
use crate::check::vocabulary::{self, ReduceForm};
use crate::check::{Checker, listing, suggesting};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{ColumnId, Expr, Idw, Reduce};
use crate::syntax::ast::{self, Name, Selected, Stage, StageKind};
use crate::text::Span;
use crate::types::{Type, same_name};

#[derive(PartialEq)]
pub enum Collapse {
    Plain(Reduce),
    Idw(Idw),
}

pub struct Reduced {
    pub collapse: Collapse,
    /// The form that was written, if it is one.
    pub form: Option<(ReduceForm, Span)>,
    /// Worked out after the match.
    pub derived: Vec<(ColumnId, Expr)>,
    pub seq: Option<ColumnId>,
}

impl Checker<'_> {
    /// Adds the columns to the row. `flow.pair` is the match; `planar` is where it says `metric=planar`.
    pub fn reduce(
        &mut self,
        flow: &mut Flow,
        stage: Option<&Stage>,
        projected: bool,
        planar: Option<Span>,
    ) -> Reduced {
        let mut reduced =
            Reduced { collapse: Collapse::Plain(Reduce::None), form: None, derived: Vec::new(), seq: None };
        let Some(stage) = stage else {
            if !projected {
                add_pair(flow);
            }
            return reduced;
        };
        let StageKind::Reduce { form: written, items, by } = &stage.kind else {
            self.index_region(stage.span, &Scope::paired(flow, "`reduce`").aggregating());
            flow.row.lenient = true;
            return reduced;
        };
        let Some(form) = self.reduce_form(written) else {
            flow.row.lenient = true;
            return reduced;
        };
        reduced.form = Some((form, written.span));
        let settings = self.settings(&stage.settings, &[form.word().settings], &format!("`reduce {form}`"));
        let collapses = matches!(form, ReduceForm::Agg | ReduceForm::Idw);
        if let Some(key) = by.first().filter(|_| form != ReduceForm::First) {
            let error =
                Diagnostic::new(Code::AXIS_CONFLICT, key.expr.span, format!("`reduce {form}` takes no `by`"));
            let help = match collapses {
                true => {
                    "order a list inside its aggregate, as in `array_agg(x order by y)`; group rows with `group`"
                }
                false => "`reduce first … by` takes one candidate, and `sort` orders rows",
            };
            self.report(error.also(written.span, "keeps every candidate").help(help));
        }
        if collapses && items.is_empty() {
            let example = if form == ReduceForm::Agg { "count(*) as n" } else { "temperature" };
            let error = Diagnostic::new(
                Code::MISSING_ITEMS,
                written.span,
                format!("`reduce {form}` needs a value to work out"),
            );
            self.report(error.help(format!("list one or more, as in `reduce {form} {example}`")));
            flow.row.lenient = true;
        }

        let place = match form {
            ReduceForm::None => "`reduce none`",
            ReduceForm::First => "`reduce first`",
            ReduceForm::Agg | ReduceForm::Idw => "`reduce`",
        };
        let by = self
            .sort_keys(&mut Scope::paired(flow, "`by`"), if form == ReduceForm::First { by } else { &[] });
        let mut scope = Scope::paired(flow, place).numbered();
        if collapses {
            scope = scope.aggregating();
        }
        self.index_region(stage.span, &scope);
        let (mut added, mut values) = (Vec::new(), Vec::new());
        let mut names = Names::default();
        let mut all_columns = false;
        let mut unnamed = false;
        let clash = settings.value("clash").and_then(|it| self.choice(it, "clash", vocabulary::CLASHES));
        for selected in items {
            if let (ast::ExprKind::Star { qualifier }, false) = (&selected.expr.kind, collapses) {
                all_columns |= qualifier
                    .as_ref()
                    .is_none_or(|it| self.qualified_row(&scope, it).is_some_and(|row| row.1));
                continue;
            }
            let mut item = if form == ReduceForm::Idw && !has_aggregate(&selected.expr) {
                self.interpolated(flow, selected, &mut values)
            } else {
                self.item(&mut scope, selected)
            };
            unnamed |= item.is_none();
            if let Some(Item { name, .. }) =
                item.as_mut().filter(|it| clash == Some("rename") && !it.name.is(GEOM))
            {
                let numbered = (1..).map(|number| format!("{}_{number}", name.text));
                let free = std::iter::once(name.text.clone()).chain(numbered).find(|it| !flow.row.has(it));
                name.text = free.expect("the numbers never run out");
            }
            if let Some(item) = item.filter(|item| names.is_new(self, item)) {
                // Listing `distance` for a later `project` can only mean the pair's.
                if !(projected && item.name.is("distance")) {
                    self.refuse_overwrite(flow, selected, &item);
                }
                scope.earlier.insert(crate::check::fold(&item.name.text), item.name.span);
                added.push(self.slot_for(item, &mut reduced.derived));
            }
        }
        let (aggregates, seq) = (scope.aggregates.unwrap_or_default(), scope.seq.flatten());
        reduced.seq = seq;
        reduced.collapse = match form {
            ReduceForm::None => Collapse::Plain(Reduce::None),
            ReduceForm::First => Collapse::Plain(Reduce::First { by }),
            ReduceForm::Agg => Collapse::Plain(Reduce::Agg(aggregates)),
            ReduceForm::Idw => {
                let (power, epsilon) = self.weights(&settings, planar);
                Collapse::Idw(Idw { values, aggregates, power, epsilon })
            }
        };
        if let (true, Some(pair)) = (all_columns, &flow.pair) {
            add_candidate(&mut flow.row, pair, |_| false);
        }
        added.into_iter().for_each(|slot| flow.row.set(slot));
        flow.row.lenient |= unnamed;
        if collapses {
            flow.collapsed = flow.pair.take().map(|pair| (pair.candidate, stage.keyword.to(written.span)));
        } else if items.is_empty() && !projected {
            add_pair(flow);
        }
        reduced
    }

    fn reduce_form(&mut self, form: &Name) -> Option<ReduceForm> {
        ReduceForm::named(&form.text).or_else(|| {
            let error = Diagnostic::new(
                Code::UNKNOWN_KIND,
                form.span,
                format!("`{}` is not a form of reduce", form.text),
            );
            let names = || vocabulary::REDUCE_FORMS.iter().map(|word| word.name);
            if crate::functions::AggregateFunction::find(&form.text).is_some() {
                return self.fail(error.help(format!("write `reduce agg {}(…) as NAME`", form.text)));
            }
            let meant = Name {
                text: if form.is("aggregate") { "agg".into() } else { form.text.clone() },
                span: form.span,
            };
            self.fail(suggesting(error, &meant, names(), || format!("write {}", listing(names(), "or"))))
        })
    }

    /// An item that `idw` weighs, as the column that holds its result.
    fn interpolated(
        &mut self,
        flow: &Flow,
        selected: &Selected,
        values: &mut Vec<(ColumnId, Expr)>,
    ) -> Option<Item> {
        let item = self.item(&mut Scope::paired(flow, "`reduce`"), selected)?;
        let span = item.value.span;
        let ty = match &item.value.ty {
            Type::Error => return Some(item),
            Type::List(element) if element.is_number() || element.is_open() => Type::list(Type::Float),
            ty if ty.is_number() || ty.is_open() => Type::Float,
            ty => {
                let error = Diagnostic::new(
                    Code::TYPE_MISMATCH,
                    span,
                    format!("`idw` interpolates numbers, but this is {ty}"),
                );
                let value = self.quote(span).unwrap_or("x");
                let nearest = format!("take the nearest candidate's with `arg_min({value}, distance)`");
                self.report(match ty {
                    Type::Text => {
                        error.help(format!("convert it with `try_cast({value} as float)`, or {nearest}"))
                    }
                    _ => error.help(nearest),
                });
                return Some(Item { value: mistaken(span), ..item });
            }
        };
        let id = self.new_column(&item.name.text, ty.clone(), span);
        values.push((id, self.convert(item.value, &ty)));
        Some(Item { value: self.read_column(id, span), ..item })
    }

    fn weights(&mut self, settings: &GivenSettings, planar: Option<Span>) -> (f64, f64) {
        let mut positive = |name: &str| {
            let expr = settings.value(name)?;
            let value = self.constant(expr)?;
            let number = match value {
                crate::check::declared::constants::Constant::Length(_) if name == "epsilon" => {
                    self.length(expr, name, planar)?
                }
                _ => value.number().unwrap_or(-1.0),
            };
            let (fits, wanted) = match name {
                "power" => ((0.0..=16.0).contains(&number), "a number from 0 to 16"),
                _ => (number >= 1e-15, "a length above zero"),
            };
            if fits { Some(number) } else { self.wrong_value(expr, wanted, &value) }
        };
        (positive("power").unwrap_or(2.0), positive("epsilon").unwrap_or(0.001))
    }
}

/// What a match with no items adds: the candidate's columns, then `distance`.
fn add_pair(flow: &mut Flow) {
    let Some(pair) = &flow.pair else { return };
    add_candidate(&mut flow.row, pair, |_| false);
    if let Some(geometry) = &pair.geometry {
        let name = flow.row.free_name(&pair.source, "distance");
        let origin = format!("the distance to `{}`", pair.source).into();
        flow.row.set(Slot { name, id: geometry.distance, definition: None, origin });
    }
}

/// A clashing name becomes `SOURCE_name`. The candidate's `geom` comes only if the row has none.
/// `is_taken` holds for the names of columns that the row is yet to get.
pub fn add_candidate(row: &mut Row, pair: &Pair, is_taken: impl Fn(&str) -> bool) {
    row.lenient |= pair.candidate.lenient || pair.is_mistaken;
    for entry in pair.candidate.entries() {
        match entry {
            Entry::Named(slot) if same_name(&slot.name, GEOM) && (row.has(GEOM) || is_taken(GEOM)) => {}
            Entry::Named(slot) => {
                let prefixed = is_taken(&slot.name).then(|| format!("{}_{}", pair.source, slot.name));
                let name = row.free_name(&pair.source, prefixed.as_ref().unwrap_or(&slot.name));
                let definition = slot.definition.filter(|_| name == slot.name);
                row.set(Slot { name, definition, ..slot.clone() });
            }
            Entry::Unseen(unseen) => row.add_unseen(unseen.clone()),
        }
    }
}
