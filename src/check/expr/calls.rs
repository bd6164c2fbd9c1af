//! Calls of functions and aggregates, and subqueries.

use super::{Scope, mistaken, text_of};
use crate::check::declared::order::walk;
use crate::check::pipeline::mappings::Flow;
use crate::check::pipeline::row::GEOM;
use crate::check::{Checker, Symbol, SymbolKind, fold};
use crate::crs::CrsKind;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{self, AggregateFunction, Argument, Function, Mismatch};
use crate::ir::{Aggregate, Expr, ExprKind, Measure, Pipeline, StepKind};
use crate::syntax::ast::{self, Call, Name};
use crate::text::Span;
use crate::types::{Engine, Type};

/// The functions whose results are in CRS units.
const CRS_MEASURES: &[&str] = &["st_distance", "st_length", "st_perimeter", "st_area", "st_maxdistance"];

fn arguments_of(values: &[Expr]) -> Vec<Argument<'_>> {
    values.iter().map(|value| Argument { ty: &value.ty, text: text_of(value) }).collect()
}

fn is_aggregate(call: &Call) -> bool {
    call.engine.is_none() && AggregateFunction::find(&call.name.text).is_some()
}

/// Whether it has an aggregate over the rows around it, not those of a subquery.
pub fn has_aggregate(expr: &ast::Expr) -> bool {
    let mut found = false;
    walk(expr, &mut |expr| {
        found |= matches!(&expr.kind, ast::ExprKind::Call(call) if is_aggregate(call));
        !matches!(expr.kind, ast::ExprKind::Subquery { .. })
    });
    found
}

fn builtin_symbol(kind: SymbolKind, name: &str, doc: &str) -> Symbol {
    Symbol { kind, name: name.into(), definition: None, ty: None, origin: doc.into() }
}

impl Checker<'_> {
    pub fn call(&mut self, scope: &mut Scope, call: &Call, span: Span) -> Expr {
        let name = &call.name;
        let codelist = self.declared.codelist_names.find(name).filter(|_| call.engine.is_none());
        let function = functions::find(&name.text);

        let aggregate =
            AggregateFunction::find(&name.text).filter(|_| call.engine.is_none() && codelist.is_none());
        if let Some(aggregate) = aggregate {
            return self.aggregate(scope, aggregate, call, span);
        }
        if call.engine.is_none() && name.is("st_union") && call.arguments.len() == 1 {
            let error = Diagnostic::new(Code::BAD_ARGUMENTS, name.span, "`st_union` joins two geometries");
            let error = error.help("the aggregate is `st_union_agg`");
            return self.mistake(error.suggest("Change to `st_union_agg`", name.span, "st_union_agg"));
        }
        if call.engine.is_none() && codelist.is_none() && function.is_none() {
            return self.unknown_function(call, span);
        }
        if call.distinct || !call.order_by.is_empty() || call.filter.is_some() {
            let message = format!(
                "`{}` is not an aggregate, so it takes no `distinct`, `order by` or `filter`",
                name.text
            );
            return self.mistake(Diagnostic::new(Code::BAD_ARGUMENTS, span, message));
        }
        let outer = scope.spatial_call;
        let takes_geometry = fold(&name.text).starts_with("st_");
        let gives_crs_units = CRS_MEASURES.iter().any(|measure| name.is(measure));
        if takes_geometry {
            scope.spatial_call = Some(name.span);
        }
        let mut arguments = self.exprs(scope, &call.arguments);
        scope.spatial_call = outer;

        if gives_crs_units {
            scope.crs_units = Some(span);
        }
        match (&call.engine, codelist, function) {
            (Some(engine), ..) => self.engine_call(engine, name, arguments, span),
            (_, Some(codelist), _) => self.translate(codelist, name, arguments, span),
            (.., Some(function)) => {
                self.index_name(name.span, |_| {
                    builtin_symbol(SymbolKind::Function, function.name, function.doc)
                });
                if arguments.is_empty() && function.defaults_to_geom {
                    arguments.push(self.implicit_geom(scope, span));
                }
                self.function(scope, function, name, arguments, span)
            }
            _ => unreachable!("an unknown function was reported above"),
        }
    }

    fn implicit_geom(&mut self, scope: &mut Scope, span: Span) -> Expr {
        let occurrences = self.index.occurrences.len();
        let geom = self.column(scope, None, &Name { text: GEOM.into(), span }, span);
        self.index.occurrences.truncate(occurrences);
        geom
    }

    fn function(
        &mut self,
        scope: &mut Scope,
        function: &'static Function,
        name: &Name,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> Expr {
        if function.name == "seq" && arguments.is_empty() {
            return self.seq(scope, span);
        }
        if arguments.iter().any(|argument| argument.ty == Type::Geometry) {
            self.warn_of_degrees(function, name, &arguments);
        }
        let measure = match (function.name, &arguments[..]) {
            ("area", [only]) if only.ty == Type::Geometry || only.ty.is_open() => Some(Measure::Area),
            ("length", [only]) if only.ty == Type::Geometry && name.is("length") => Some(Measure::Length),
            _ => None,
        };
        if let Some(measure) = measure {
            let geometry = Box::new(self.convert(arguments.remove(0), &Type::Geometry));
            let kind = ExprKind::Measure { measure, metric: self.metric(span), geometry };
            let value = Expr { kind, ty: Type::Float, span };
            return if measure == Measure::Length { self.in_metres(scope, value) } else { value };
        }
        let called = self.apply(function, arguments, span);
        if function.needs_crs && called.ty != Type::Error {
            self.need_known_crs(name);
        }
        called
    }

    fn warn_of_degrees(&mut self, function: &Function, name: &Name, arguments: &[Expr]) {
        let takes_radius = matches!(function.name, "st_buffer" | "st_dwithin" | "st_simplify" | "st_expand");
        let is_lon_lat = self.working_frame().crs().is_some_and(|crs| crs.kind == CrsKind::LonLat);
        let number = arguments.iter().find(|argument| argument.ty.is_number());
        if let Some(&Expr { kind: ExprKind::Int(degrees @ 2..), span, .. }) =
            number.filter(|_| takes_radius && is_lon_lat)
        {
            let warning = Diagnostic::new(
                Code::DEGREES,
                span,
                format!("`{}` takes this as {degrees} degrees", name.text),
            );
            let help = "for metres, work in a projected CRS, with a line such as `crs EPSG:25833`";
            self.report(warning.label(format!("about {} km", degrees.saturating_mul(111))).help(help));
        }
    }

    /// PostGIS keeps the CRS with each geometry; DuckDB must be told.
    fn need_known_crs(&mut self, name: &Name) {
        self.need_crs(name.span);
        if self.working_frame() == super::units::Frame::Unseen && self.options.target == Some(Engine::Duckdb)
        {
            let error = Diagnostic::new(
                Code::MISSING_CRS,
                name.span,
                format!("`{}` needs to know the CRS", name.text),
            );
            self.report(error.help("give the source a `crs=`, or pass `--db` so that it can be looked up"));
        }
    }

    /// Calls a function on checked arguments.
    pub fn apply(&mut self, function: &'static Function, arguments: Vec<Expr>, span: Span) -> Expr {
        if arguments.iter().any(|argument| argument.ty == Type::Error) {
            return mistaken(span);
        }
        let resolved = match function.resolve(&arguments_of(&arguments)) {
            Ok(resolved) => resolved,
            Err(mismatch) => return self.bad_arguments(mismatch, &arguments, span),
        };
        let arguments = self.convert_all(arguments, &resolved.parameters);
        Expr { kind: ExprKind::Call { overload: resolved.chosen, arguments }, ty: resolved.result, span }
    }

    fn convert_all(&mut self, values: Vec<Expr>, types: &[Type]) -> Vec<Expr> {
        values.into_iter().zip(types).map(|(value, ty)| self.convert(value, ty)).collect()
    }

    fn bad_arguments(&mut self, mismatch: Mismatch, arguments: &[Expr], call: Span) -> Expr {
        let span = mismatch.argument.and_then(|at| arguments.get(at)).map_or(call, |argument| argument.span);
        self.report(Diagnostic {
            help: mismatch.help,
            ..Diagnostic::new(Code::BAD_ARGUMENTS, span, mismatch.message)
        });
        mistaken(call)
    }

    fn seq(&mut self, scope: &mut Scope, span: Span) -> Expr {
        let Some(number) = scope.seq.as_mut().filter(|_| scope.inside_aggregate.is_none()) else {
            let error = Diagnostic::new(Code::MISPLACED_EXPRESSION, span, "`seq()` cannot stand here");
            return self.mistake(error.help("number the rows first: `derive seq() as n`"));
        };
        let id = *number.get_or_insert_with(|| self.new_column("seq", Type::Int, span));
        self.read_column(id, span)
    }

    fn aggregate(&mut self, scope: &mut Scope, function: AggregateFunction, call: &Call, span: Span) -> Expr {
        self.index_name(call.name.span, |_| {
            builtin_symbol(SymbolKind::Aggregate, function.name(), function.doc())
        });
        if !scope.is_collapsed() {
            let error = misplaced_aggregate(scope, call);
            return self.mistake(error);
        }
        scope.inside_aggregate = Some(call.name.span);
        let counts_rows = function == AggregateFunction::Count
            && matches!(
                &call.arguments[..],
                [] | [ast::Expr { kind: ast::ExprKind::Star { qualifier: None }, .. }]
            );
        let arguments = if counts_rows { Vec::new() } else { self.exprs(scope, &call.arguments) };
        let order_by = self.sort_keys(scope, &call.order_by);
        let filter = call.filter.as_ref().map(|filter| self.condition(scope, filter));
        scope.inside_aggregate = None;
        if arguments.iter().any(|argument| argument.ty == Type::Error) {
            return mistaken(span);
        }
        if counts_rows && call.distinct {
            let error =
                Diagnostic::new(Code::BAD_ARGUMENTS, span, "`count(distinct …)` needs a value to tell apart");
            return self.mistake(error.help("name a column, as in `count(distinct species)`"));
        }
        let resolved = match function.resolve(&arguments_of(&arguments)) {
            Ok(resolved) => resolved,
            Err(mismatch) => return self.bad_arguments(mismatch, &arguments, span),
        };
        let arguments = self.convert_all(arguments, &resolved.parameters);
        let id = self.new_column(function.name(), resolved.result.clone(), span);
        let aggregate =
            Aggregate { function, arguments, distinct: call.distinct, order_by, filter, ty: resolved.result };
        scope.aggregates.get_or_insert_default().push((id, aggregate));
        self.read_column(id, span)
    }

    pub fn subquery(
        &mut self,
        value: &ast::Expr,
        source: &Name,
        filter: Option<&ast::Expr>,
        span: Span,
    ) -> Expr {
        let declared = self.relation(source);
        let (mut input, row) = self.read(declared, source.span);
        let mut flow = Flow { is_subquery: true, ..Flow::new(row, &source.text) };
        if let Some(filter) = filter {
            let mut scope = Scope::new(&flow, "`where`");
            self.index_region(filter.span, &scope);
            let condition = self.condition(&mut scope, filter);
            flow.push(StepKind::Filter { condition, rejects: None }, filter.span);
        }
        let nothing = Default::default();
        let mut scope = Scope { grouped: Some(&nothing), ..Scope::new(&flow, "a subquery").aggregating() };
        self.index_region(value.span, &scope);
        let result = self.expr(&mut scope, value);
        let aggregates = scope.aggregates.unwrap_or_default();
        if aggregates.is_empty() && result.ty != Type::Error {
            let error =
                Diagnostic::new(Code::NEEDS_AGGREGATE, value.span, "a subquery must give one aggregate");
            return self.mistake(error.help("write it as in `(select max(run) from grid)`"));
        }
        flow.push(StepKind::Group { keys: Vec::new(), aggregates }, span);
        let ty = result.ty.clone();
        let mut derived = Vec::new();
        let value = self.column_for(result, "value", &mut derived);
        flow.derive(derived, None, span);
        self.complete_input(&mut input);
        Expr {
            kind: ExprKind::Scalar { pipeline: Box::new(Pipeline { input, steps: flow.steps }), value },
            ty,
            span,
        }
    }
}

fn misplaced_aggregate(scope: &Scope, call: &Call) -> Diagnostic {
    let name = &call.name;
    if let Some(outer) = scope.inside_aggregate {
        let error =
            Diagnostic::new(Code::MISPLACED_AGGREGATE, name.span, "an aggregate cannot be inside another");
        return error.also(outer, "the outer one").help("aggregate in two stages, the second with `group`");
    }
    let message = format!("`{}` is an aggregate, and {} takes none", name.text, scope.place);
    let help = match scope.place {
        _ if call.arguments.len() > 1 && name.is("max") => "for the larger of several values, use `greatest`",
        _ if call.arguments.len() > 1 && name.is("min") => "for the smaller of several values, use `least`",
        "`reduce none`" | "`reduce first`" => "write `reduce agg` to aggregate over the candidates",
        "`where`" => {
            "aggregate first, in `reduce agg` or `group`, and test its column in a `where` after that"
        }
        _ => {
            "aggregate candidates in `reduce agg`, rows in `group`, or a whole source in `(select … from SOURCE)`"
        }
    };
    Diagnostic::new(Code::MISPLACED_AGGREGATE, name.span, message).help(help)
}
