//! What Trino cannot do, or cannot do as the other engines do, each with what to write instead.

use std::collections::HashSet;

use super::Checker;
use crate::catalog::Location;
use crate::crs::Crs;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{AggregateFunction, Slot};
use crate::ir::*;
use crate::text::Span;
use crate::types::{Engine, Type};

const ELSEWHERE: &str = "or run this mapping on DuckDB or PostGIS";

/// Functions that compare their arguments, or the items of their lists.
const COMPARING: [&str; 4] = ["nullif", "list_contains", "list_position", "list_distinct"];

impl Checker<'_> {
    pub(super) fn fit_to_trino(&mut self) {
        let (mut refusals, mut with_geometry) = (Vec::new(), HashSet::new());
        // Twice, since a later reader decides what an earlier one is given. Nothing is reported twice.
        for mapping in self.program.mappings.iter().chain(&self.program.mappings) {
            let mut survey = Survey {
                program: &self.program,
                mapping,
                inputs: Vec::new(),
                used: HashSet::new(),
                with_geometry: &mut with_geometry,
                refusals: &mut refusals,
            };
            survey.mapping();
        }
        refusals.into_iter().for_each(|refusal| self.report(refusal));
    }
}

struct Survey<'a, 'r> {
    program: &'a Program,
    mapping: &'a Mapping,
    inputs: Vec<&'a Input>,
    used: HashSet<ColumnId>,
    /// The outputs whose geometry is kept, which is then reprojected for each reader, needed or not.
    with_geometry: &'r mut HashSet<String>,
    refusals: &'r mut Vec<Diagnostic>,
}

fn innermost(ty: &Type) -> &Type {
    match ty {
        Type::List(element) => innermost(element),
        _ => ty,
    }
}

impl<'a> Survey<'a, '_> {
    fn refuse(&mut self, span: Span, what: impl AsRef<str>, instead: impl AsRef<str>) {
        let error = Diagnostic::new(Code::WRONG_ENGINE, span, format!("Trino cannot {}", what.as_ref()));
        self.refusals.push(error.help(format!("{}, {ELSEWHERE}", instead.as_ref())));
    }

    fn mapping(&mut self) {
        match &self.mapping.body {
            Body::Pipeline { pipeline, output } => {
                self.output(output);
                self.pipeline(pipeline);
            }
            Body::Sql(variants) => {
                let own = variants.iter().filter(|sql| sql.engine == Engine::Trino);
                for part in own.flat_map(|sql| &sql.parts) {
                    if let RawPart::Placeholder(input) = part
                        && !matches!(input.relation, Relation::Source(_))
                    {
                        self.used.extend(input.columns.iter().map(|(id, _)| *id).chain(input.geom));
                        self.input(input);
                    }
                }
                return;
            }
        }
        if self.mapping.assumes_metres {
            self.metric(Metric::AssumedMetres, self.mapping.span);
        }
        for input in std::mem::take(&mut self.inputs) {
            self.input(input);
        }
    }

    fn is_elsewhere(&self, crs: Option<&Crs>) -> bool {
        self.mapping.crs.as_ref().is_some_and(|working| crs.is_none_or(|crs| !crs.is_same_as(working)))
    }

    fn input(&mut self, input: &Input) {
        let has_geometry = |id: &ColumnId| *innermost(&self.program.column(*id).ty) == Type::Geometry;
        let geometries: Vec<_> =
            input.columns.iter().map(|(id, _)| *id).filter(has_geometry).chain(input.geom).collect();
        let mut reads_geometry = geometries.iter().any(|id| self.used.contains(id));
        let (name, crs) = match input.relation {
            Relation::Source(index) => {
                let source = &self.program.sources[index];
                if matches!(source.location, Location::File(_)) {
                    return;
                }
                (&source.name, source.crs())
            }
            Relation::Mapping(index) | Relation::Rejects { mapping: index, .. } => {
                let earlier = &self.program.mappings[index];
                // Rejects have all that the rest of their pipeline needs.
                let is_rejects = matches!(input.relation, Relation::Rejects { .. });
                self.with_geometry.extend(reads_geometry.then(|| earlier.name.clone()));
                reads_geometry =
                    !geometries.is_empty() && (is_rejects || self.with_geometry.contains(&earlier.name));
                (&earlier.name, earlier.crs.as_ref())
            }
        };
        if let Some(working) = self.mapping.crs.as_ref().filter(|_| reads_geometry && self.is_elsewhere(crs))
        {
            let what = format!("reproject `{name}` to {}", working.name());
            self.refuse(input.span, what, "store its rows in the working CRS and say so with `crs=`");
        }
        for (id, column) in &input.columns {
            let Column { ty, origin, .. } = self.program.column(*id);
            if *ty == Type::Unknown && self.used.contains(id) && matches!(input.relation, Relation::Source(_))
            {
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
        for column in &output.columns {
            match column {
                OutputColumn::Named { id, .. } => _ = self.used.insert(*id),
                OutputColumn::Unseen { .. } => self.refuse(
                    self.mapping.span,
                    "carry columns that were not seen",
                    "add `--db trino://…`, list the columns with `project`",
                ),
            }
        }
        for Destination { target, crs, span } in &output.destinations {
            self.with_geometry.insert(output.name.clone());
            if matches!(target, Target::Table { .. }) && crs.is_some() && self.is_elsewhere(crs.as_ref()) {
                self.refuse(*span, "reproject rows for a table", "remove this `crs=`, write to a file");
            }
        }
    }

    /// Last step first, so that each knows which of its columns are read.
    fn pipeline(&mut self, pipeline: &'a Pipeline) {
        self.inputs.push(&pipeline.input);
        for step in pipeline.steps.iter().rev() {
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
                StepKind::Append { input, columns } => {
                    self.inputs.push(input);
                    let read: Vec<_> =
                        columns.iter().filter(|column| self.used.contains(&column.id)).collect();
                    read.into_iter()
                        .flat_map(|column| [&column.own, &column.appended])
                        .for_each(|it| self.expr(it));
                }
                StepKind::Explode { whole, .. } => _ = self.used.insert(*whole),
                StepKind::Number(_) | StepKind::Limit(_) => {}
            }
        }
    }

    fn matching(&mut self, step: &'a Match, span: Span) {
        self.inputs.push(&step.candidates);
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
        self.used.extend([pair.row, pair.candidate]);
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
        if let ty @ (Type::Json | Type::Geometry) = innermost(&value.ty) {
            self.refuse(
                value.span,
                format!("compare {ty} values here"),
                "compare the columns that they are made from",
            );
        }
    }

    fn as_json(&mut self, value: &Expr) {
        if *innermost(&value.ty) == Type::Geometry {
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
            ExprKind::Column(id) => _ = self.used.insert(*id),
            ExprKind::Measure { metric, .. } => self.metric(*metric, expr.span),
            ExprKind::Scalar { pipeline, value } => {
                self.used.insert(*value);
                self.pipeline(pipeline);
            }
            ExprKind::Lookup { table, .. } => {
                self.inputs.push(&table.input);
                self.used.extend([table.key, table.value]);
            }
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
                if let Some(first) = arguments.first().filter(|_| COMPARING.contains(&overload.name)) {
                    self.compared(first);
                }
                if matches!(overload.name, "nullif" | "greatest" | "least") {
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
