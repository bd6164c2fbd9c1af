//! Casts. Whatever can fail, or differs between engines, goes through a helper of the function table.

use super::expand::Call;
use crate::functions::{MAX_DIGITS, Parameter, Signature, Slot, common_type};
use crate::sql::Dialect;
use crate::sql::lower::{Lowering, form};
use crate::sql::tree::{Node, Sql, sql};
use crate::types::Type;

/// Writes the template of a conversion.
pub struct Cast {
    /// It gives NULL where a strict one fails.
    pub lenient: bool,
    pub dialect: &'static dyn Dialect,
}

impl Lowering<'_> {
    pub fn cast(&mut self, value: Sql, from: &Type, to: &Type, lenient: bool) -> Sql {
        let template = Cast { lenient, dialect: self.dialect }.convert(&Sql::from("$1"), from, to);
        self.converted(value, from, to, template)
    }

    /// Any value as JSON. Unlike a cast, it makes a JSON string of text.
    pub(super) fn json_of(&mut self, value: Sql, from: &Type) -> Sql {
        let template = Cast { lenient: false, dialect: self.dialect }.to_json(&Sql::from("$1"), from);
        self.converted(value, from, &Type::Json, template)
    }

    fn converted(&mut self, value: Sql, from: &Type, to: &Type, template: Sql) -> Sql {
        let parameters = vec![Parameter { name: "x", slot: Slot::Exact(from.clone()) }];
        let signature = Signature { parameters, repeats: false, result: Slot::Exact(to.clone()) };
        Call { name: "cast", signature: &signature, template, crs: None, is_helper: false }
            .expand(&[value], self)
    }
}

/// Whether every engine's own cast reads `text` as ours does, so that it can stay a constant.
pub fn is_plain_literal(text: &str, ty: &Type) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let is_clock = || &text[11..13] < "24" && text.get(17..).is_none_or(|seconds| seconds < "60");
    match (ty, shape.as_str()) {
        (Type::Date | Type::Timestamp, "0000-00-00") => !text.starts_with("0000"),
        (Type::Timestamp, "0000-00-00 00:00" | "0000-00-00 00:00:00") => {
            !text.starts_with("0000") && is_clock()
        }
        (Type::Json, _) => !text.contains("\\u") && serde_json::from_str::<serde_json::Value>(text).is_ok(),
        _ => false,
    }
}

impl Cast {
    pub fn to_json(&self, value: &Sql, ty: &Type) -> Sql {
        use Type::*;
        let native = |value: Sql| form!(self, to_json, value);
        match ty {
            Json => value.clone(),
            _ if let Some(own) = self.dialect.to_json(self, value, ty) => own,
            Null => native(sql!("NULL::text")),
            Float => sql!("@float_to_json($value)"; value),
            Decimal { .. } => self.to_json(&self.convert(value, ty, &Float), &Float),
            Timestamp => native(sql!("replace($value::text, ' ', 'T')"; value)),
            Geometry => native(sql!("@geometry_to_text($value)"; value)),
            List(element) if matches!(**element, Float | Decimal { .. } | Timestamp | Geometry) => {
                native(self.each(value, |item| self.to_json(item, element)))
            }
            _ => native(value.clone()),
        }
    }

    pub fn each(&self, list: &Sql, change: impl FnOnce(&Sql) -> Sql) -> Sql {
        form!(self, each_item, list, change(&sql!("_item")))
    }

    pub fn convert(&self, value: &Sql, from: &Type, to: &Type) -> Sql {
        use Type::*;
        let through_text = || self.convert(&self.convert(value, from, &Text), &Text, to);
        match (from, to) {
            _ if from == to || to.is_open() => value.clone(),
            _ if let Some(own) = self.dialect.convert(self, value, from, to) => own,
            (Null, _) => value.cast(to),
            (List(own), List(wanted)) => match (&**own, &**wanted) {
                (Null, _) => value.cast(to),
                (_, Unknown) => value.clone(),
                (Int, Float | Text) | (Date, Timestamp) | (Unknown, _) => value.cast(to),
                _ => self.each(value, |item| self.convert(item, own, wanted)),
            },
            (Unknown, Date | Timestamp) => through_text(),
            (Unknown, Bool | Int | Float | Decimal { .. } | Uuid | Json) if self.lenient => through_text(),
            (Unknown, _) => value.cast(to),
            (Float, Text) => sql!("@float_to_text($value)"; value),
            (Geometry, Text) => sql!("@geometry_to_text($value)"; value),
            (Json | List(_), Text) => sql!("@json_to_text($1)"; self.to_json(value, from)),
            // An engine may leave out the zero of `0.5` where the type has no room for it.
            (&Decimal { precision, scale }, Text) if precision == scale && scale < MAX_DIGITS => {
                value.cast(&Decimal { precision: precision + 1, scale }).cast(to)
            }
            (_, Text) => value.cast(to),
            (Text, List(_)) => self.convert(&self.convert(value, &Text, &Json), &Json, to),
            (Json, List(_)) => {
                self.convert(&self.parse("json_to_list", vec![value.clone()]), &Type::list(Text), to)
            }
            (Text, &Decimal { precision, scale }) => {
                let sizes = [precision, scale].map(|size| Sql::from(u32::from(size)));
                let digits =
                    self.parse("text_to_decimal", [value.clone()].into_iter().chain(sizes).collect());
                if self.lenient { form!(self, decimal_or_null, digits, to) } else { digits.cast(to) }
            }
            (Text, _) => self.parse(&format!("text_to_{to}"), vec![value.clone()]),
            (Json, _) => self.convert(&sql!("@json_unquote($value)"; value), &Text, to),
            (_, Json) => self.to_json(value, from),
            (Bool, Int) => sql!("$value::int::bigint"; value),
            (Int, Bool) => sql!("($value <> 0)"; value),
            (Float, Int) => self.parse("float_to_int", vec![value.clone()]),
            // An engine's own conversion of a wide decimal may round twice.
            (Decimal { precision: 16.., .. }, Float) => sql!("$value::text::float8"; value),
            (Decimal { .. }, Int) => self.convert(&sql!("round($value)::text"; value), &Text, to),
            (Other(_), _) => through_text(),
            (_, Decimal { .. }) if common_type(from, to).as_ref() != Some(to) => through_text(),
            _ => value.cast(to),
        }
    }

    /// Calls a helper that gives NULL for a bad value, or its twin that fails.
    fn parse(&self, helper: &str, arguments: Vec<Sql>) -> Sql {
        Node::Call(format!("@{helper}{}", if self.lenient { "" } else { "_or_fail" }), arguments).into()
    }
}
