//! Operators, `in` and `between`.

use super::{Scope, boolean, joined, mistaken, text_of};
use crate::check::Checker;
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{self, Mismatch, is_quoted};
use crate::ir::{Expr, ExprKind, Operator};
use crate::syntax::ast;
use crate::text::Span;
use crate::types::Type;

impl Checker<'_> {
    pub fn negation(&mut self, scope: &mut Scope, value: &ast::Expr, span: Span) -> Expr {
        match self.expr(scope, value) {
            Expr { kind: ExprKind::Float(number), ty, .. } => {
                Expr { kind: ExprKind::Float(-number), ty, span }
            }
            value if value.ty.is_number() || value.ty.is_open() => {
                Expr { ty: value.ty.clone(), kind: ExprKind::Negate(Box::new(value)), span }
            }
            value => {
                let message = format!("`-` needs a number, but this is {}", value.ty);
                self.mistake(Diagnostic::new(Code::TYPE_MISMATCH, value.span, message))
            }
        }
    }

    pub fn binary(
        &mut self,
        scope: &mut Scope,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> Expr {
        use Operator::*;
        if matches!(operator, And | Or) {
            let (left, right) = (self.condition(scope, left), self.condition(scope, right));
            return joined(operator, left, right, span);
        }
        if matches!(operator, Equal | NotEqual) && right.kind == ast::ExprKind::Null {
            self.warn_of_null_comparison(operator, left.span, span);
        }
        let scales = matches!(operator, Multiply | Divide);
        let mut sides = self.operands(scope, [left, right], !scales);
        if let Some(number) = sides.iter().map(|side| side.ty.clone()).find(Type::is_number)
            && scope.coerces
            && operator == Equal
        {
            sides = sides.map(|side| match side.ty {
                Type::Text => {
                    let (span, kind) = (side.span, ExprKind::Cast { value: Box::new(side), lenient: true });
                    Expr { kind, ty: number.clone(), span }
                }
                _ => side,
            });
        }
        let [left, right] = sides;
        self.operate(operator, left, right, span)
    }

    /// Checks values that meet, and if they must be `alike`, that they are in the same units.
    fn operands<const N: usize>(
        &mut self,
        scope: &mut Scope,
        exprs: [&ast::Expr; N],
        alike: bool,
    ) -> [Expr; N] {
        let outer = (scope.metres.take(), scope.crs_units.take());
        let values = exprs.map(|expr| self.expr(scope, expr));
        if let (Some(metres), Some(crs_units)) = (scope.metres, scope.crs_units) {
            (scope.metres, scope.crs_units) = (None, None);
            if alike {
                self.check_same_units(metres, crs_units);
            }
        }
        (scope.metres, scope.crs_units) = (scope.metres.or(outer.0), scope.crs_units.or(outer.1));
        values
    }

    fn warn_of_null_comparison(&mut self, operator: Operator, left: Span, span: Span) {
        let test = if operator == Operator::Equal { "is null" } else { "is not null" };
        let message = format!("`{} null` is never true", operator.symbol());
        let warning = Diagnostic::new(Code::NULL_COMPARISON, span, message).help(format!("write `{test}`"));
        let rest = Span { start: left.end, ..span };
        let is_plain = self.texts.slice(rest).trim_start().starts_with(['=', '<', '!']);
        self.report(if is_plain {
            warning.suggest(format!("Change to `{test}`"), rest, format!(" {test}"))
        } else {
            warning
        });
    }

    pub fn operate(&mut self, operator: Operator, mut left: Expr, mut right: Expr, span: Span) -> Expr {
        if !matches!(operator, Operator::Concat | Operator::Add) {
            if text_of(&right).is_some() && is_quoted(&left.ty) {
                right = self.convert_to_meet(right, &left.ty);
            } else if text_of(&left).is_some() && is_quoted(&right.ty) {
                left = self.convert_to_meet(left, &right.ty);
            }
        }
        if left.ty == Type::Error || right.ty == Type::Error {
            return mistaken(span);
        }
        match functions::resolve_operator(operator, &left.ty, &right.ty) {
            Ok(resolved) => {
                let left = Box::new(self.convert(left, &resolved.parameters[0]));
                let right = Box::new(self.convert(right, &resolved.parameters[1]));
                Expr { kind: ExprKind::Binary { operator, left, right }, ty: resolved.result, span }
            }
            Err(mismatch) => {
                let error = self.operator_mismatch(mismatch, [&left, &right]);
                self.mistake(error)
            }
        }
    }

    /// A date may be compared with a constant that has a time of day.
    fn convert_to_meet(&mut self, text: Expr, ty: &Type) -> Expr {
        let has_time = *ty == Type::Date && text_of(&text).is_some_and(|text| text.contains(':'));
        self.convert(text, if has_time { &Type::Timestamp } else { ty })
    }

    fn operator_mismatch(&self, mismatch: Mismatch, sides: [&Expr; 2]) -> Diagnostic {
        let is_literal =
            |side: &Expr| matches!(side.kind, ExprKind::Text(_) | ExprKind::Int(_) | ExprKind::Float(_));
        let at = mismatch.argument.unwrap_or(1).min(1);
        let (fault, other) = (sides[at], sides[1 - at]);
        let mut error = Diagnostic::new(Code::TYPE_MISMATCH, fault.span, mismatch.message);
        error = error.label(fault.ty.to_string()).also(other.span, other.ty.to_string());
        error.help = mismatch.help;
        if let (Type::Date | Type::Timestamp, ExprKind::Int(year @ 1000..=9999)) = (&other.ty, &fault.kind) {
            return error
                .help(format!("write a date in quotes, as in `'{year}-01-01'`, or compare its `year(…)`"));
        }
        match text_of(fault)
            .filter(|text| text.parse::<f64>().is_ok() && other.ty.is_number() && !is_literal(other))
        {
            Some(number) if self.texts.slice(fault.span) == format!("'{number}'") => {
                error.help("write the number without quotes").suggest("Remove the quotes", fault.span, number)
            }
            _ => error,
        }
    }

    pub fn membership(
        &mut self,
        scope: &mut Scope,
        value: &ast::Expr,
        list: &[ast::Expr],
        span: Span,
    ) -> Expr {
        let mut values = vec![self.expr(scope, value)];
        for item in list {
            match self.expr(scope, item) {
                // A list param stands for its items.
                Expr { kind: ExprKind::List(items), .. } if !matches!(values[0].ty, Type::List(_)) => {
                    values.extend(items)
                }
                item => values.push(item),
            }
        }
        let (mut list, _) = self.unify(values, "the values of this `in`");
        let value = Box::new(list.remove(0));
        boolean(if list.is_empty() { ExprKind::Bool(false) } else { ExprKind::In { value, list } }, span)
    }

    pub fn between(&mut self, scope: &mut Scope, parts: [&ast::Expr; 3], span: Span) -> Expr {
        let [value, low, high] = self.operands(scope, parts, true);
        if !self.may_repeat(&value, 2) {
            return mistaken(span);
        }
        let from = self.operate(Operator::GreaterOrEqual, value.clone(), low, span);
        if from.ty == Type::Error {
            return from;
        }
        let to = self.operate(Operator::LessOrEqual, value, high, span);
        joined(Operator::And, from, to, span)
    }
}
