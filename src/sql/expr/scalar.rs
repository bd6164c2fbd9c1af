//! One expression as SQL.

use super::cast::is_plain_literal;
use super::expand::Call;
use crate::functions::{Argument, Overload, Role, Slot};
use crate::ir::{Expr, ExprKind, RawPart, RawSql};
use crate::sql::lower::{Edges, Lowering, form};
use crate::sql::tree::{Node, Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// With the SQL type of its own type, even if it is a constant.
    pub fn value(&mut self, expr: &Expr) -> Sql {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Null if ty.is_open() => sql!("NULL"),
            ExprKind::Null => sql!("NULL::$ty"; ty),
            ExprKind::Bool(value) => Sql::from(if *value { "true" } else { "false" }),
            ExprKind::Int(value) => Sql::from(value).cast(&Type::Int),
            ExprKind::Float(value) => Sql::float(*value),
            ExprKind::Text(text) => Sql::text(text).cast(&Type::Text),
            // Geometry whose edges are great circles comes with the vertices that make them straight.
            ExprKind::Column(id) => match (self.stand_ins.get(id), self.crs()) {
                (Some(stand_in), _) => stand_in.into(),
                (_, Some(crs)) if self.geometry(*id).is_spherical => {
                    self.placed(id, crs, Edges::GreatCircles)
                }
                _ => id.into(),
            },
            ExprKind::Cast { value, lenient } => match (&value.kind, ty) {
                (ExprKind::Int(value), Type::Float) => Sql::float(*value as f64),
                (ExprKind::Null, _) => self.value(&Expr { ty: ty.clone(), ..(**value).clone() }),
                (ExprKind::List(items), Type::List(_)) if items.is_empty() => sql!("ARRAY[]::$ty"; ty),
                (ExprKind::Text(text), _) if !lenient && is_plain_literal(text, ty) => {
                    Sql::text(text).cast(ty)
                }
                _ => {
                    let stored = self.as_stored(value);
                    self.cast(stored, &value.ty, ty, *lenient)
                }
            },
            ExprKind::List(items) => {
                let list = sql!("ARRAY[$1]"; Sql::list(items.iter().map(|item| self.value(item))));
                if *ty == Type::list(Type::Unknown) || *ty == Type::Unknown { list } else { list.cast(ty) }
            }
            ExprKind::Not(value) => sql!("(NOT $1)"; self.value(value)),
            ExprKind::Negate(value) | ExprKind::Index { list: value, .. } if value.ty == Type::Null => {
                sql!("NULL")
            }
            ExprKind::Negate(value) => sql!("(- $1)"; self.value(value)),
            ExprKind::Binary { operator, left, right } => self.binary(*operator, left, right, ty),
            ExprKind::IsNull(value) => sql!("($1 IS NULL)"; self.as_stored(value)),
            ExprKind::In { list, .. } if list.is_empty() => sql!("false"),
            ExprKind::In { value, list } => {
                sql!("($1 IN ($2))"; self.compared(value), Sql::list(list.iter().map(|item| self.compared(item))))
            }
            ExprKind::Like { value, pattern, ignore_case } => self.like(value, pattern, *ignore_case),
            ExprKind::Case { branches, otherwise } => {
                let branch = |(when, then): &(Expr, Expr)| sql!(" WHEN $1 THEN $2"; self.value(when), self.among(then, ty));
                let branches = Sql::join(branches.iter().map(branch), "");
                sql!("(CASE$branches$1 END)"; otherwise.as_ref().map(|it| sql!(" ELSE $1"; self.among(it, ty))), branches)
            }
            ExprKind::Index { list, index } => match index.kind {
                ExprKind::Int(index @ 1..=0x7fff_ffff) => form!(self, item, self.value(list), index),
                _ => form!(self, item, self.value(list), sql!("@list_index($1)"; self.value(index))),
            },
            ExprKind::Call { overload, arguments } => self.call(overload, arguments, ty),
            ExprKind::Measure { measure, metric, geometry } => {
                let geometry = self.value(geometry);
                self.measure(*measure, *metric, &geometry).enclosed()
            }
            ExprKind::Lookup { table, key } => self.lookup(table, key),
            ExprKind::Scalar { value, .. } => self.subquery(*value),
            ExprKind::EngineCall { name, arguments, .. } => {
                // Quoting would hide the functions that are syntax, such as `coalesce`.
                let is_plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
                let name = if is_plain { Node::Word(name.clone()).into() } else { Sql::name(name) };
                sql!("$name($1)"; Sql::list(arguments.iter().map(|argument| self.native(argument))), name)
            }
            ExprKind::Sql(variants) => self.raw(variants),
        }
    }

    /// For what describes a geometry's own vertices, rather than the places that it covers.
    fn as_stored(&mut self, expr: &Expr) -> Sql {
        match expr.kind {
            ExprKind::Column(id) if self.geometry(id).is_spherical => id.into(),
            _ => self.value(expr),
        }
    }

    /// With a constant left bare, for places where what stands beside it gives its type.
    pub(super) fn untyped(&mut self, expr: &Expr) -> Sql {
        match &expr.kind {
            ExprKind::Int(value) => value.into(),
            ExprKind::Text(text) => Sql::text(text),
            _ => self.value(expr),
        }
    }

    pub(super) fn compared(&mut self, expr: &Expr) -> Sql {
        let value = self.untyped(expr);
        self.comparable(value, &expr.ty)
    }

    /// One of several values that make a result of type `ty`. Beside a value whose type is not known, a
    /// constant takes that value's type.
    fn among(&mut self, expr: &Expr, ty: &Type) -> Sql {
        if *ty == Type::Unknown { self.untyped(expr) } else { self.value(expr) }
    }

    /// As a person would write it, so that the engine picks the overload that they have in mind.
    fn native(&mut self, expr: &Expr) -> Sql {
        match expr.kind {
            ExprKind::Float(value) if value.is_finite() => Sql::parse(&format!("{value:?}")).enclosed(),
            _ if expr.ty == Type::Geometry => form!(self, native_geometry, self.as_stored(expr)),
            _ => self.untyped(expr),
        }
    }

    fn raw(&mut self, variants: &[RawSql<Expr>]) -> Sql {
        let own = variants.iter().find(|variant| variant.engine == self.dialect.engine());
        let own = own.expect("the checker saw SQL for this engine");
        // A line comment must not swallow the parenthesis.
        let has_comment =
            own.parts.iter().any(|part| matches!(part, RawPart::Text(text) if text.contains("--")));
        sql!("($1$2)"; self.raw_parts(own, Self::native), if has_comment { "\n" } else { "" })
    }

    pub fn raw_parts<T>(
        &mut self,
        raw: &RawSql<T>,
        mut placeholder: impl FnMut(&mut Self, &T) -> Sql,
    ) -> Sql {
        let part = |part: &RawPart<T>| match part {
            RawPart::Text(text) => Sql::raw(text),
            RawPart::Name(name) => Sql::name(name),
            RawPart::Placeholder(value) => placeholder(self, value),
        };
        Sql::join(raw.parts.iter().map(part), "")
    }

    /// A backslash escapes the next character; a last one stands for itself.
    fn like(&mut self, value: &Expr, pattern: &Expr, ignore_case: bool) -> Sql {
        let (pattern, escape) = match &pattern.kind {
            ExprKind::Text(text) if !text.contains('\\') => (Sql::text(text), ""),
            _ => (sql!("@like_pattern($1)"; self.value(pattern)), " ESCAPE '\\'"),
        };
        let fold = |text: Sql| if ignore_case { sql!("@lower_case($text)"; text) } else { text };
        sql!("($1 LIKE $2$escape)"; fold(self.value(value)), fold(pattern), escape)
    }

    fn call(&mut self, overload: &Overload, arguments: &[Expr], result: &Type) -> Sql {
        let column = |expr: &Expr| if let ExprKind::Column(id) = expr.kind { Some(id) } else { None };
        if let ([a, b], Role::Relates, true) = (arguments, overload.role, self.can().has_routines) {
            let sides = [a, b].map(|side| {
                let (value, id) = (self.value(side), column(side));
                (self.wrapped(&value, id), id.filter(|_| value.is_simple()))
            });
            return self.relation(overload.name, sides).enclosed();
        }
        let constants: Vec<_> = arguments.iter().map(constant_text).collect();
        let known =
            arguments.iter().zip(&constants).map(|(it, text)| Argument { ty: &it.ty, text: text.as_deref() });
        let template = overload.template(&known.collect::<Vec<_>>(), self.dialect.engine());
        let is_wgs84 = self.crs().is_some_and(|crs| crs.epsg == Some(4326));
        let role =
            if is_wgs84 && matches!(overload.name, "wkt" | "wkb") { Role::Describes } else { overload.role };
        let values = arguments.iter().enumerate().map(|(at, argument)| {
            let slot = &overload.signature.parameter(at).slot;
            let value = match (slot, role) {
                (Slot::Same, _) => return self.among(argument, result),
                (_, Role::Describes) => self.as_stored(argument),
                _ => self.value(argument),
            };
            match (slot, role, &argument.ty) {
                (Slot::AsJson, _, ty) => self.json_of(value, ty),
                (_, Role::Overlays, Type::Geometry) => self.wrapped(&value, column(argument)),
                (_, Role::Centres, Type::Geometry) => self.uncut(&value, column(argument)),
                _ => value,
            }
        });
        let values: Vec<_> = values.collect();
        Call::new(overload.name, &overload.signature, result, &template).expand(&values, self)
    }
}

fn constant_text(expr: &Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Text(text) => Some(text.clone()),
        ExprKind::Int(value) => Some(value.to_string()),
        ExprKind::Negate(value) => constant_text(value).map(|digits| format!("-{digits}")),
        _ => None,
    }
}
