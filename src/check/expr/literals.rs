//! Constants in expressions, type names, and casts.

use super::{Scope, mistaken, text_of};
use crate::check::declared::constants::Constant;
use crate::check::{Checker, listing, suggesting, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::functions;
use crate::ir::{Expr, ExprKind};
use crate::syntax::ast::{self, TypeName};
use crate::text::Span;
use crate::types::Type;

impl Checker<'_> {
    pub fn literal(&mut self, scope: &mut Scope, expr: &ast::Expr) -> Expr {
        match self.constant(expr) {
            Some(value) => self.constant_expr(scope, value, expr.span),
            None => mistaken(expr.span),
        }
    }

    pub fn constant_expr(&mut self, scope: &mut Scope, value: Constant, span: Span) -> Expr {
        let (kind, ty) = match value {
            Constant::Null => (ExprKind::Null, Type::Null),
            Constant::Bool(value) => (ExprKind::Bool(value), Type::Bool),
            Constant::Int(value) => (ExprKind::Int(value), Type::Int),
            Constant::Float(value) => (ExprKind::Float(value), Type::Float),
            Constant::Text(text) => (ExprKind::Text(text), Type::Text),
            Constant::Length(metres) => {
                return self.in_metres(scope, Expr { kind: ExprKind::Float(metres), ty: Type::Float, span });
            }
            Constant::Typed(text, ty) => {
                return self.cast(Expr { kind: ExprKind::Text(text), ty: Type::Text, span }, ty, false, span);
            }
            Constant::List(items) => {
                let items = items.into_iter().map(|item| self.constant_expr(scope, item, span)).collect();
                return self.list(items, span);
            }
            Constant::Duration(_) => {
                let error = Diagnostic::new(
                    Code::MISPLACED_EXPRESSION,
                    span,
                    "a duration can only be a setting's value",
                );
                return self.mistake(error.help("move a date or a time with `date_add('hour', 2, t)`"));
            }
        };
        Expr { kind, ty, span }
    }

    /// A length in metres, which a function that takes CRS units is given in those.
    pub fn in_metres(&mut self, scope: &mut Scope, length: Expr) -> Expr {
        let span = length.span;
        let Some(call) = scope.spatial_call else {
            scope.metres = Some(span);
            return length;
        };
        let float = |number| Expr { kind: ExprKind::Float(number), ty: Type::Float, span };
        match (self.metres_per_unit(span, call), &length.kind) {
            (1.0, _) => length,
            (unit, ExprKind::Float(metres)) => float(metres / unit),
            (unit, _) => self.operate(ast::Operator::Divide, length, float(unit), span),
        }
    }

    pub fn type_named(&mut self, written: &TypeName) -> Type {
        let name = written.name.text.to_lowercase();
        let ty = match name.split_whitespace().collect::<Vec<_>>().join(" ").as_str() {
            "bool" | "boolean" => Type::Bool,
            "int" | "integer" | "bigint" | "smallint" | "tinyint" | "int2" | "int4" | "int8" | "long" => {
                Type::Int
            }
            "float" | "double" | "double precision" | "real" | "float4" | "float8" => Type::Float,
            "decimal" | "numeric" => self.decimal(written),
            "text" | "varchar" | "string" | "char" | "character" | "character varying" => Type::Text,
            "date" => Type::Date,
            "timestamp"
            | "datetime"
            | "timestamptz"
            | "timestamp with time zone"
            | "timestamp without time zone" => Type::Timestamp,
            "uuid" => Type::Uuid,
            "json" | "jsonb" => Type::Json,
            "geometry" => Type::Geometry,
            other => {
                let error = Diagnostic::new(
                    Code::UNKNOWN_TYPE,
                    written.name.span,
                    format!("there is no type `{}`", written.name.text),
                );
                let types = vocabulary::TYPES.iter().copied();
                self.report(match other {
                    "geography" => {
                        error.help("`distance`, `length()` and `area()` are in metres already, in any CRS")
                    }
                    "interval" => {
                        error.help("use `date_add('hour', 2, t)` and `date_diff('hour', earlier, later)`")
                    }
                    _ => suggesting(
                        error,
                        &written.name,
                        types.clone().chain(["integer", "boolean", "varchar"]),
                        || format!("the types are {}", listing(types, "and")),
                    ),
                });
                Type::Error
            }
        };
        if written.list && ty != Type::Error { Type::list(ty) } else { ty }
    }

    fn decimal(&mut self, written: &TypeName) -> Type {
        let (precision, scale) = match written.arguments[..] {
            // The engines disagree on a bare `numeric`, and one rounds it to three places.
            [] => return Type::Float,
            [precision] => (precision, 0),
            [precision, scale] => (precision, scale),
            _ => (0, 0),
        };
        if (1..=38).contains(&precision) && scale <= precision {
            return Type::Decimal { precision: precision as u8, scale: scale as u8 };
        }
        let error = Diagnostic::new(
            Code::UNKNOWN_TYPE,
            written.span,
            "a decimal has 1 to 38 digits, which include its places",
        );
        self.report(error.help("write `decimal(10,2)` for ten digits, two of them after the point"));
        Type::Error
    }

    /// A cast that the user wrote.
    pub fn cast(&mut self, value: Expr, ty: Type, lenient: bool, span: Span) -> Expr {
        if !functions::can_cast(&value.ty, &ty) {
            let error = Diagnostic::new(
                Code::TYPE_MISMATCH,
                span,
                format!("{} cannot be converted to {ty}", value.ty),
            );
            self.report(match (&value.ty, &ty) {
                (Type::Text, Type::Geometry) => error.help("read WKT with `st_geomfromtext`"),
                _ => error,
            });
            return Expr { ty, ..mistaken(span) };
        }
        if lenient && value.ty != ty && !ty.is_open() {
            return Expr { kind: ExprKind::Cast { value: Box::new(value), lenient }, ty, span };
        }
        if ty == Type::Error { mistaken(span) } else { Expr { span, ..self.convert(value, &ty) } }
    }

    /// Makes a conversion that is known to be legal explicit. A constant must fit its new type.
    pub fn convert(&mut self, value: Expr, ty: &Type) -> Expr {
        let span = value.span;
        let is_open = |ty: &Type| ty.is_open() || matches!(ty, Type::List(element) if element.is_open());
        if value.ty == *ty || is_open(ty) {
            return value;
        }
        if let Some(form) = text_of(&value).and_then(|text| misfit(text, ty)) {
            let text = text_of(&value).unwrap_or_default();
            let shown = if text.len() <= 40 { format!("'{text}'") } else { "this text".into() };
            let error = Diagnostic::new(Code::BAD_CONSTANT, span, format!("{shown} is not a valid {ty}"));
            return self.mistake(error.help(format!("write it as in `'{form}'`")));
        }
        let kind = match value.kind {
            ExprKind::Int(whole) if *ty == Type::Float => ExprKind::Float(whole as f64),
            _ => ExprKind::Cast { value: Box::new(value), lenient: false },
        };
        Expr { kind, ty: ty.clone(), span }
    }
}

/// An example of the right form, if `text` cannot be read as `ty`.
fn misfit(text: &str, ty: &Type) -> Option<&'static str> {
    let trimmed = text.trim();
    let (fits, example) = match ty {
        Type::Int => (trimmed.parse::<i64>().is_ok(), "12"),
        Type::Float | Type::Decimal { .. } => (trimmed.parse::<f64>().is_ok(), "12.5"),
        Type::Bool => {
            let words = ["true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0"];
            (words.contains(&trimmed.to_lowercase().as_str()), "true")
        }
        Type::Date => (is_timestamp(trimmed), "2024-03-14"),
        Type::Timestamp => (is_timestamp(trimmed), "2024-03-14 08:30:00"),
        Type::Uuid => {
            let digits = trimmed.replace('-', "");
            let fits = digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
            (fits, "123e4567-e89b-42d3-a456-426614174000")
        }
        Type::Json => (serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(), "{\"name\": \"oak\"}"),
        _ => return None,
    };
    (!fits).then_some(example)
}

/// An ISO or day.month.year date that exists, with or without a time of day and an offset.
fn is_timestamp(text: &str) -> bool {
    let numbers = |text: &str, separator| {
        text.split(separator).map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()
    };
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let year_first: Vec<_> = date.rsplit('.').collect();
    let date = if year_first.len() == 3 { &year_first.join("-") } else { date };
    let Some(&[year @ 1..=9999, month @ 1..=12, day]) = numbers(date, '-').as_deref() else { return false };
    let days = match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    let (clock, rest) = time.split_at(time.find(['.', 'Z', '+', '-']).unwrap_or(time.len()));
    date.find('-') == Some(4)
        && (1..=days).contains(&day)
        && matches!(numbers(clock.trim(), ':').as_deref(), Some([0..24, 0..60] | [0..24, 0..60, 0..60]))
        && rest.bytes().all(|byte| byte.is_ascii_digit() || b".Z+-:".contains(&byte))
}
