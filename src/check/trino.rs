//! What Trino cannot do, or cannot do as the other engines do, each with what to write instead.

use super::Checker;
use crate::crs::Crs;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{AggregateFunction, Slot};
use crate::ir::*;
use crate::plan::liveness::{Live, Liveness};
use crate::text::Span;
use crate::types::{Engine, Type};

const ELSEWHERE: &str = "or run this mapping on DuckDB or PostGIS";

impl Checker<'_> {
    pub(super) fn fit_to_trino(&mut self) {
        let (program, mut refusals) = (&self.program, Vec::new());
        let liveness = Liveness::of(program);
        for (index, mapping) in program.mappings.iter().enumerate() {
            let mut survey = Survey { program, mapping, used: &liveness.used, refusals: &mut refusals };
            survey.mapping();
            liveness.mappings.get(&index).into_iter().flatten().for_each(|input| survey.input(input));
        }
        refusals.into_iter().for_each(|refusal| self.report(refusal));
    }
}

struct Survey<'a, 'r> {
    program: &'a Program,
    mapping: &'a Mapping,
    used: &'a Live,
    refusals: &'r mut Vec<Diagnostic>,
}

impl<'a> Survey<'a, '_> {
    fn refuse(&mut self, span: Span, what: impl AsRef<str>, instead: impl AsRef<str>) {
        let error = Diagnostic::new(Code::WRONG_ENGINE, span, format!("Trino cannot {}", what.as_ref()));
        self.refusals.push(error.help(format!("{}, {ELSEWHERE}", instead.as_ref())));
    }

    fn mapping(&mut self) {
        let Body::Pipeline { pipeline, output } = &self.mapping.body else { return };
        self.output(output);
        self.pipeline(pipeline);
        if self.mapping.assumes_metres {
            self.metric(Metric::AssumedMetres, self.mapping.span);
        }
    }

    fn is_elsewhere(&self, crs: Option<&Crs>) -> bool {
        self.mapping.crs.as_ref().is_some_and(|working| crs.is_none_or(|crs| !crs.is_same_as(working)))
    }

    fn input(&mut self, input: &Input) {
        // Files are read elsewhere, and a raw statement takes a table as it is.
        let is_table = self.program.table_of(input).is_some();
        if matches!(input.relation, Relation::Source(_))
            && (!is_table || matches!(self.mapping.body, Body::Sql(_)))
        {
            return;
        }
        let is_geometry = |id: &ColumnId| {
            self.used.contains(id) && *self.program.column(*id).ty.innermost() == Type::Geometry
        };
        let reads_geometry = input.columns.iter().map(|(id, _)| id).chain(&input.geom).any(is_geometry);
        let (name, crs) = (self.program.name_of(&input.relation), self.program.crs_of(&input.relation));
        if let Some(working) = self.mapping.crs.as_ref().filter(|_| reads_geometry && self.is_elsewhere(crs))
        {
            let what = format!("reproject `{name}` to {}", working.name());
            self.refuse(input.span, what, "store its rows in the working CRS and say so with `crs=`");
        }
        for (id, column) in &input.columns {
            let Column { ty, origin, .. } = self.program.column(*id);
            if *ty == Type::Unknown && self.used.contains(id) && is_table {
                let what = format!("read `{column}` of `{name}` without knowing its type");
                self.refuse(
                    *origin,
                    what,
                    "add `--db trino://…`, declare the column in the source's `{ … }`",
                );
            }
        }
    }

    fn output(&mut self, output: &Output) {
        if output.named().count() < output.columns.len() {
            let instead = "add `--db trino://…`, list the columns with `project`";
            self.refuse(self.mapping.span, "carry columns that were not seen", instead);
        }
        for Destination { target, crs, span } in &output.destinations {
            if matches!(target, Target::Table { .. }) && crs.is_some() && self.is_elsewhere(crs.as_ref()) {
                self.refuse(*span, "reproject rows for a table", "remove this `crs=`, write to a file");
            }
        }
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline) {
        for step in &pipeline.steps {
            match &step.kind {
                StepKind::Match(matching) => self.matching(matching, step.span),
                StepKind::Derive(columns) => columns.iter().for_each(|(_, value)| self.expr(value)),
                StepKind::Filter { condition, rejects } => {
                    self.expr(condition);
                    rejects.iter().for_each(|output| self.output(output));
                }
                StepKind::Sort(keys) => self.sort_keys(keys),
                StepKind::Group { keys, aggregates } => {
                    keys.iter().for_each(|(_, key)| self.key(key));
                    aggregates.iter().for_each(|(_, aggregate)| self.aggregate(aggregate));
                }
                StepKind::Distinct { by, rejects } => {
                    by.iter().for_each(|key| self.key(key));
                    rejects.iter().for_each(|output| self.output(output));
                }
                StepKind::Append { columns, .. } => {
                    let read: Vec<_> =
                        columns.iter().filter(|column| self.used.contains(&column.id)).collect();
                    read.into_iter()
                        .flat_map(|column| [&column.own, &column.appended])
                        .for_each(|it| self.expr(it));
                }
                StepKind::Explode { .. } | StepKind::Number(_) | StepKind::Limit(_) => {}
            }
        }
    }

    fn matching(&mut self, step: &'a Match, span: Span) {
        step.filter.iter().chain(step.pairing.condition()).for_each(|condition| self.expr(condition));
        step.pairing.aggregates().iter().for_each(|(_, aggregate)| self.aggregate(aggregate));
        match step.pairing.reduction() {
            Reduction::Plain(Reduce::First { by }) => self.sort_keys(by),
            Reduction::Idw(idw) => idw.values.iter().for_each(|(_, value)| self.expr(value)),
            Reduction::Plain(Reduce::None | Reduce::Agg(_)) => {}
        }
        if let Unmatched::Reject(output) = &step.unmatched {
            self.output(output);
        }
        let Some(pair) = &step.geometry else { return };
        if !matches!(step.pairing, Pairing::Spatial { .. }) || self.used.contains(&pair.overlap) {
            self.metric(pair.metric, span);
        }
    }

    fn metric(&mut self, metric: Metric, span: Span) {
        match metric {
            Metric::Plane { .. } | Metric::Units => {}
            Metric::Spheroid => self.refuse(
                span,
                "measure on the spheroid",
                "work in a projected CRS, as with the line `crs EPSG:3035`, and store tables in it",
            ),
            Metric::AssumedMetres => {
                self.refuse(span, "tell which CRS a table is in", "add `crs=` to each source");
            }
        }
    }

    fn aggregate(&mut self, aggregate: &'a Aggregate) {
        use AggregateFunction::*;
        aggregate.arguments.iter().chain(&aggregate.filter).for_each(|value| self.expr(value));
        self.sort_keys(&aggregate.order_by);
        let (Some(value), Some(last)) = (aggregate.arguments.first(), aggregate.arguments.last()) else {
            return;
        };
        match aggregate.function {
            Min | Max | ArgMin | ArgMax => self.ordered(last),
            Count if aggregate.distinct => self.key(value),
            function if aggregate.distinct || function == Mode => self.compared(value),
            _ => {}
        }
        if aggregate.function == JsonbAgg {
            self.as_json(value);
        }
    }

    fn sort_keys(&mut self, keys: &'a [SortKey]) {
        for key in keys {
            self.expr(&key.expr);
            self.ordered(&key.expr);
        }
    }

    fn ordered(&mut self, value: &Expr) {
        if matches!(value.ty, Type::List(_)) {
            self.refuse(value.span, "compare lists", "compare their items, or their `array_to_string`");
        }
    }

    /// A value that rows are grouped by.
    fn key(&mut self, key: &'a Expr) {
        self.expr(key);
        if key.ty != Type::Geometry {
            self.compared(key);
        }
    }

    fn compared(&mut self, value: &Expr) {
        if let ty @ (Type::Json | Type::Geometry) = value.ty.innermost() {
            self.refuse(
                value.span,
                format!("compare {ty} values here"),
                "compare the columns that they are made from",
            );
        }
    }

    fn as_json(&mut self, value: &Expr) {
        if *value.ty.innermost() == Type::Geometry {
            self.refuse(
                value.span,
                "write geometry as JSON",
                "use its `x()` and `y()`, or `trino.st_astext(geom)::text`",
            );
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(&mut |part| self.part(part));
    }

    fn part(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Measure { metric, .. } => self.metric(*metric, expr.span),
            ExprKind::Scalar { pipeline, .. } => self.pipeline(pipeline),
            ExprKind::Binary { left: value, .. } | ExprKind::In { value, .. } if expr.ty == Type::Bool => {
                self.ordered(value);
                if value.ty == Type::Json {
                    self.compared(value);
                }
            }
            ExprKind::Cast { value, lenient } => self.cast(value, expr, *lenient),
            ExprKind::Call { overload, .. } if !overload.runs_on(Engine::Trino) => {
                let needs_crs =
                    crate::functions::find(overload.name).is_some_and(|function| function.needs_crs);
                let (what, instead) = match needs_crs {
                    true => {
                        ("reproject, which `{}` does", "use `x()` and `y()`, which stay in the working CRS")
                    }
                    false => (
                        "give `{}` as the other engines do",
                        "call a function of Trino's own, as `trino.NAME(…)::TYPE`",
                    ),
                };
                self.refuse(expr.span, what.replace("{}", overload.name), instead);
            }
            ExprKind::Call { overload, arguments } => {
                for (at, argument) in arguments.iter().enumerate() {
                    if overload.signature.parameter(at).slot == Slot::AsJson {
                        self.as_json(argument);
                    }
                }
                if let Some(first) = arguments.first().filter(|_| overload.compares) {
                    self.compared(first);
                }
                if overload.orders {
                    self.ordered(&arguments[0]);
                }
            }
            _ => {}
        }
    }

    fn cast(&mut self, value: &Expr, cast: &Expr, lenient: bool) {
        let (mut from, mut to) = (&value.ty, &cast.ty);
        while let (Type::List(a), Type::List(b)) = (from, to) {
            (from, to) = (a, b);
        }
        let is_constant = matches!(&value.kind, ExprKind::Text(text)
            if !lenient && !text.contains("\\u") && serde_json::from_str::<serde_json::Value>(text).is_ok());
        match (from, to) {
            _ if from == to || from.is_open() || to.is_open() => {}
            (Type::Text, Type::Json) if is_constant => {}
            (Type::Json | Type::List(_) | Type::Geometry, Type::Text)
            | (Type::Text, Type::Json | Type::List(_))
            | (Type::Json, _) => self.refuse(
                cast.span,
                format!("convert {from} to {to} as the other engines do"),
                "call a function of Trino's own, as `trino.NAME(…)::TYPE`",
            ),
            (_, Type::Json) => self.as_json(value),
            _ => {}
        }
    }
}
