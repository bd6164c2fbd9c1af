//! The columns that the keys of JSON records make, and their types.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::engine::files::merge::common_type;
use crate::engine::files::values::Evidence;
use crate::engine::files::{FoundColumn, MAX_COLUMNS, unique_name};
use crate::types::Type;

/// The columns so far, in the order of their first appearance.
#[derive(Default)]
pub struct Keys {
    pub columns: Vec<FoundColumn>,
    positions: HashMap<String, usize>,
    /// Some keys are empty, or differ only in case.
    pub has_renamed: bool,
    /// Some number is so large that it may have been a whole one, and rounded.
    pub has_huge_numbers: bool,
    /// The columns that have a whole number which a float would round.
    long: HashSet<usize>,
}

impl Keys {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.stored.name.as_str())
    }

    pub fn name_of(&self, key: &str) -> &str {
        &self.columns[self.positions[key]].stored.name
    }

    pub fn declare(&mut self, key: &str, ty: Type) {
        self.see(key, &Value::Null);
        if let Some(&position) = self.positions.get(key) {
            self.columns[position].stored.ty = ty;
        }
    }

    pub fn see(&mut self, key: &str, value: &Value) {
        if self.columns.len() > MAX_COLUMNS {
            return;
        }
        let position = self.positions.get(key).copied().unwrap_or_else(|| {
            let name = unique_name(if key.is_empty() { "field" } else { key }, self.names());
            self.has_renamed |= name != key;
            self.positions.insert(key.into(), self.columns.len());
            self.columns.push(FoundColumn {
                text: Some(Evidence::for_strings()),
                ..FoundColumn::typed(name, Type::Null)
            });
            self.columns.len() - 1
        });
        let column = &mut self.columns[position];
        column.stored.ty = common_type(&column.stored.ty, &type_of(value));
        self.has_huge_numbers |=
            value.is_f64() && value.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64);
        if value.as_i64().is_some_and(|number| number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS) {
            self.long.insert(position);
        }
        if column.stored.ty == Type::Float && self.long.contains(&position) {
            column.stored.ty = Type::Text;
        }
        match (value, &mut column.text) {
            (Value::Null, _) => {}
            (Value::String(text), Some(evidence)) if text.is_empty() => evidence.see_cell(text, true),
            (Value::String(text), Some(evidence)) => evidence.see(text),
            _ => column.text = None,
        }
    }
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Null => Type::Null,
        Value::Bool(_) => Type::Bool,
        Value::Number(number) if number.is_i64() => Type::Int,
        Value::Number(number) if number.is_f64() => Type::Float,
        Value::Number(_) | Value::String(_) => Type::Text,
        Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => items
            .iter()
            .fold(Type::list(Type::Null), |all, item| common_type(&all, &Type::list(type_of(item)))),
        Value::Array(_) | Value::Object(_) => Type::Json,
    }
}
