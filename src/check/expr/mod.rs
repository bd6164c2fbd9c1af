//! Expressions: their types, with every conversion made explicit.

pub mod calls;
pub mod literals;
pub mod names;
pub mod operators;
pub mod raw;
pub mod units;
pub mod unknown_functions;

use std::collections::{HashMap, HashSet};

use super::Checker;
use super::pipeline::mappings::Flow;
use super::pipeline::row::Row;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{self, is_quoted};
use crate::ir::{Aggregate, ColumnId, Expr, ExprKind, Operator, SortKey};
use crate::syntax::ast;
use crate::text::Span;
use crate::types::Type;

/// How many nodes a value may have if its SQL is to be written several times over.
const MAX_REPEATED_NODES: usize = 20_000;

/// Where an expression stands, and what checking it has gathered.
pub struct Scope<'s> {
    pub flow: &'s Flow,
    /// Such as "`where`", for messages.
    pub place: &'static str,
    /// Bare names are the candidate's.
    pub paired: bool,
    /// Present where aggregates are allowed. They are hoisted here, and read as columns.
    pub aggregates: Option<Vec<(ColumnId, Aggregate)>>,
    pub inside_aggregate: Option<Span>,
    /// What `group` gives so far: all that can be read outside an aggregate.
    pub grouped: Option<&'s Row>,
    /// Present where `seq()` is allowed; holds its column once it is used.
    pub seq: Option<Option<ColumnId>>,
    /// The enclosing call that takes lengths in CRS units.
    pub spatial_call: Option<Span>,
    /// The last values seen that are in metres, and in CRS units.
    pub metres: Option<Span>,
    pub crs_units: Option<Span>,
    pub candidate_columns: HashSet<ColumnId>,
    /// The items before this one in a `reduce`, by folded name. They cannot be read yet.
    pub earlier: HashMap<String, Span>,
    /// `coerce=true`
    pub coerces: bool,
}

impl<'s> Scope<'s> {
    pub fn new(flow: &'s Flow, place: &'static str) -> Self {
        Self {
            flow,
            place,
            paired: false,
            aggregates: None,
            inside_aggregate: None,
            grouped: None,
            seq: None,
            spatial_call: None,
            metres: None,
            crs_units: None,
            candidate_columns: HashSet::new(),
            earlier: HashMap::new(),
            coerces: false,
        }
    }

    pub fn paired(flow: &'s Flow, place: &'static str) -> Self {
        Self { paired: true, ..Self::new(flow, place) }
    }

    pub fn numbered(self) -> Self {
        Self { seq: Some(None), ..self }
    }

    pub fn aggregating(self) -> Self {
        Self { aggregates: Some(Vec::new()), ..self }
    }

    /// Whether there is one value here for many rows or candidates.
    pub fn is_collapsed(&self) -> bool {
        self.aggregates.is_some() && self.inside_aggregate.is_none()
    }
}

/// Stands for an expression whose mistake is reported.
pub fn mistaken(span: Span) -> Expr {
    Expr { kind: ExprKind::Null, ty: Type::Error, span }
}

pub fn boolean(kind: ExprKind, span: Span) -> Expr {
    Expr { kind, ty: Type::Bool, span }
}

pub fn joined(operator: Operator, left: Expr, right: Expr, span: Span) -> Expr {
    boolean(ExprKind::Binary { operator, left: Box::new(left), right: Box::new(right) }, span)
}

fn negated_if(negated: bool, expr: Expr) -> Expr {
    let span = expr.span;
    if negated { boolean(ExprKind::Not(Box::new(expr)), span) } else { expr }
}

pub fn text_of(expr: &Expr) -> Option<&str> {
    if let ExprKind::Text(text) = &expr.kind { Some(text) } else { None }
}

impl Checker<'_> {
    pub(super) fn mistake(&mut self, diagnostic: Diagnostic) -> Expr {
        let span = diagnostic.primary.span;
        self.report(diagnostic);
        mistaken(span)
    }

    pub(super) fn expr(&mut self, scope: &mut Scope, expr: &ast::Expr) -> Expr {
        use ast::ExprKind as Ast;
        let span = expr.span;
        match &expr.kind {
            Ast::Error => mistaken(span),
            Ast::Null | Ast::Bool(_) | Ast::Number(_) | Ast::Quantity { .. } | Ast::Text(_) | Ast::Crs(_) => {
                self.literal(scope, expr)
            }
            Ast::Negate(value) if matches!(value.kind, Ast::Number(_)) => self.literal(scope, expr),
            Ast::Negate(value) => self.negation(scope, value, span),
            Ast::Column { qualifier, name } => self.column(scope, qualifier.as_ref(), name, span),
            Ast::Star { .. } => {
                let error = Diagnostic::new(Code::MISPLACED_EXPRESSION, span, "`*` cannot stand here");
                self.mistake(error.help(match scope.inside_aggregate {
                    Some(_) => {
                        "write `count(*)`, or gather columns with `jsonb_build_object('name', name, …)`"
                    }
                    None => "it stands alone in `project`, `reduce none` and `reduce first`",
                }))
            }
            Ast::Tuple(_) => {
                let error = Diagnostic::new(Code::MISPLACED_EXPRESSION, span, "this is not a single value");
                self.mistake(error.help("a list is written in square brackets: `[1, 2]`"))
            }
            Ast::List(items) => {
                let items = self.exprs(scope, items);
                self.list(items, span)
            }
            Ast::Not(value) => boolean(ExprKind::Not(Box::new(self.condition(scope, value))), span),
            Ast::Binary { operator, left, right } => self.binary(scope, *operator, left, right, span),
            Ast::IsNull { value, negated } => {
                negated_if(*negated, boolean(ExprKind::IsNull(Box::new(self.expr(scope, value))), span))
            }
            Ast::In { value, list, negated } => {
                negated_if(*negated, self.membership(scope, value, list, span))
            }
            Ast::Between { value, low, high, negated } => {
                negated_if(*negated, self.between(scope, [value, low, high], span))
            }
            Ast::Like { value, pattern, ignore_case, negated } => {
                let [value, pattern] = [value, pattern].map(|side| {
                    let side = self.expr(scope, side);
                    Box::new(self.expect(side, &Type::Text, "`like`"))
                });
                negated_if(
                    *negated,
                    boolean(ExprKind::Like { value, pattern, ignore_case: *ignore_case }, span),
                )
            }
            Ast::Case { subject, branches, otherwise } => {
                self.case(scope, subject.as_deref(), branches, otherwise.as_deref(), span)
            }
            Ast::Cast { value, ty, lenient } => {
                let (value, ty) = (self.expr(scope, value), self.type_named(ty));
                self.cast(value, ty, *lenient, span)
            }
            Ast::Index { list, index } => self.element(scope, list, index, span),
            Ast::Call(call) => self.call(scope, call, span),
            Ast::Subquery { value, source, filter } => self.subquery(value, source, filter.as_deref(), span),
            Ast::Sql(variants) => self.raw_expression(scope, variants, span),
        }
    }

    pub(super) fn exprs(&mut self, scope: &mut Scope, exprs: &[ast::Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(scope, expr)).collect()
    }

    pub(super) fn condition(&mut self, scope: &mut Scope, expr: &ast::Expr) -> Expr {
        let outer = scope.spatial_call.take();
        let condition = self.expr(scope, expr);
        scope.spatial_call = outer;
        if condition.ty == Type::Bool || condition.ty.is_open() {
            return self.convert(condition, &Type::Bool);
        }
        let error = Diagnostic::new(
            Code::TYPE_MISMATCH,
            expr.span,
            format!("expected a condition, but this is {}", condition.ty),
        );
        let value = self.quote(expr.span).unwrap_or("x");
        let test = if condition.ty.is_number() { "> 0" } else { "is not null" };
        self.mistake(error.help(format!("test it, as in `{value} {test}`")))
    }

    pub(super) fn sort_keys(&mut self, scope: &mut Scope, keys: &[ast::SortKey]) -> Vec<SortKey> {
        let key = |key: &ast::SortKey| {
            let expr = self.varying(scope, &key.expr);
            if functions::resolve_operator(Operator::Less, &expr.ty, &expr.ty).is_err() {
                let error = Diagnostic::new(
                    Code::TYPE_MISMATCH,
                    expr.span,
                    format!("{} values have no order", expr.ty),
                );
                self.report(error.help("order by a number, a date or text that is worked out from it"));
            }
            SortKey { expr, descending: key.descending }
        };
        keys.iter().map(key).collect()
    }

    /// What rows are ordered or told apart by. In SQL a number there is a column's position.
    pub(super) fn varying(&mut self, scope: &mut Scope, expr: &ast::Expr) -> Expr {
        if matches!(expr.kind, ast::ExprKind::Number(_) | ast::ExprKind::Text(_)) {
            let error =
                Diagnostic::new(Code::MISPLACED_EXPRESSION, expr.span, "this is the same for every row");
            return self.mistake(error.help("name a column, bare or in double quotes"));
        }
        self.expr(scope, expr)
    }

    /// Converts a value that must widen to `ty`.
    pub(super) fn expect(&mut self, value: Expr, ty: &Type, user: &str) -> Expr {
        if value.ty.is_open() || functions::common_type(&value.ty, ty).as_ref() == Some(ty) {
            return self.convert(value, ty);
        }
        let mut error = Diagnostic::new(
            Code::TYPE_MISMATCH,
            value.span,
            format!("{user} needs {ty}, but this is {}", value.ty),
        );
        if functions::can_cast(&value.ty, ty) {
            error = error.help(format!("convert it with `::{ty}`"));
        }
        self.mistake(error)
    }

    /// Converts the values to the type that they all widen to.
    pub(super) fn unify(&mut self, values: Vec<Expr>, what: &str) -> (Vec<Expr>, Type) {
        let mut common = (Type::Null, Span::default());
        let (texts, others): (Vec<&Expr>, Vec<&Expr>) =
            values.iter().partition(|value| text_of(value).is_some());
        for value in others.into_iter().chain(texts) {
            if text_of(value).is_some() && is_quoted(&common.0) {
                continue;
            }
            let Some(wider) = functions::common_type(&common.0, &value.ty) else {
                let error = Diagnostic::new(
                    Code::TYPE_MISMATCH,
                    value.span,
                    format!("{what} mix {} and {}", common.0, value.ty),
                );
                let error = error.label(value.ty.to_string()).also(common.1, common.0.to_string());
                self.report(error.help("give them one type; `::text` converts anything"));
                return (values, Type::Error);
            };
            if wider != common.0 {
                common = (wider, value.span);
            }
        }
        (values.into_iter().map(|value| self.convert(value, &common.0)).collect(), common.0)
    }

    pub(super) fn list(&mut self, items: Vec<Expr>, span: Span) -> Expr {
        match self.unify(items, "the items of this list") {
            (_, Type::Error) => mistaken(span),
            (_, Type::List(_)) => {
                let error = Diagnostic::new(Code::TYPE_MISMATCH, span, "a list cannot hold lists");
                self.mistake(error.help("nest values as JSON, with `jsonb_build_array`"))
            }
            (items, ty) => Expr { kind: ExprKind::List(items), ty: Type::list(ty), span },
        }
    }

    /// Whether `value` is small enough for its SQL to be written `times` times.
    pub(super) fn may_repeat(&mut self, value: &Expr, times: usize) -> bool {
        let mut nodes = 0;
        value.walk(&mut |_| nodes += 1);
        let fits = nodes <= 32 || nodes * times <= MAX_REPEATED_NODES;
        if !fits {
            let error = Diagnostic::new(
                Code::TOO_COMPLEX,
                value.span,
                "this value is too large to be tested so many times",
            );
            self.report(error.help("give it a name with `derive` first"));
        }
        fits
    }

    fn case(
        &mut self,
        scope: &mut Scope,
        subject: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        span: Span,
    ) -> Expr {
        let subject = subject.map(|subject| self.expr(scope, subject));
        let mut subject =
            subject.map(|it| if self.may_repeat(&it, branches.len().max(2)) { it } else { mistaken(span) });
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for (when, then) in branches {
            conditions.push(match &mut subject {
                Some(subject) => {
                    let value = self.expr(scope, when);
                    let errors = self.errors;
                    let test = self.operate(Operator::Equal, subject.clone(), value, when.span);
                    if errors != self.errors {
                        *subject = mistaken(span);
                    }
                    test
                }
                None => self.condition(scope, when),
            });
            results.push(self.expr(scope, then));
        }
        results.extend(otherwise.map(|otherwise| self.expr(scope, otherwise)));
        let (mut results, ty) = self.unify(results, "the results of this `case`");
        let otherwise = otherwise.and_then(|_| results.pop()).map(Box::new);
        Expr {
            kind: ExprKind::Case { branches: conditions.into_iter().zip(results).collect(), otherwise },
            ty,
            span,
        }
    }

    fn element(&mut self, scope: &mut Scope, list: &ast::Expr, index: &ast::Expr, span: Span) -> Expr {
        let (list, index) = (self.expr(scope, list), self.expr(scope, index));
        let ty = match &list.ty {
            Type::List(element) => Type::clone(element),
            open if open.is_open() => open.clone(),
            other => {
                let error = Diagnostic::new(
                    Code::TYPE_MISMATCH,
                    list.span,
                    format!("`[…]` needs a list, but this is {other}"),
                );
                return self.mistake(match other {
                    Type::Json => error.help("read JSON with `->` and `->>`"),
                    Type::Text => error.help("take part of text with `substring`"),
                    _ => error,
                });
            }
        };
        if index.kind == ExprKind::Int(0) {
            let error = Diagnostic::new(Code::BAD_CONSTANT, index.span, "lists are counted from 1");
            self.report(error.help("the first item is `[1]`"));
        }
        let index = Box::new(self.expect(index, &Type::Int, "a position in a list"));
        Expr { kind: ExprKind::Index { list: Box::new(list), index }, ty, span }
    }
}
