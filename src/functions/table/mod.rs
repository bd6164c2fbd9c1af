//! The table, a file a family. Each entry's SQL is a [`Template`](super::Template): a standard one,
//! then those of the engines that differ. Trino refuses an entry unless it is `portable` or has a `.trino(…)`.
//! A helper is an entry that only templates can call.

mod conversions;
mod dates;
mod geometry;
mod grids;
mod json;
mod lists;
mod numbers;
mod row;
mod text;
mod trino;

use std::sync::LazyLock;

use super::template::Sql;
use super::{Example, Function, Overload, Role, Signature};
use crate::types::same_name;

pub(super) struct Family {
    pub title: &'static str,
    pub functions: Vec<Function>,
}

pub(super) static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let families = [
        ("Built-ins", row::built_ins()),
        ("Choosing a value", row::choices()),
        ("Text", text::functions()),
        ("Numbers", numbers::functions()),
        ("Dates and times", dates::functions()),
        ("Lists", lists::functions()),
        ("JSON", json::functions()),
        ("Geometry", geometry::functions()),
    ];
    families.into_iter().map(|(title, functions)| Family { title, functions }).collect()
});

static HELPERS: LazyLock<Vec<Overload>> = LazyLock::new(|| {
    let families = [
        conversions::helpers,
        dates::helpers,
        geometry::helpers,
        grids::helpers,
        json::helpers,
        lists::helpers,
        numbers::helpers,
        text::helpers,
        trino::helpers,
    ];
    families.into_iter().flat_map(|helpers| helpers()).collect()
});

/// Every scalar function. `area`, `length` of a geometry and `seq` are here for their docs; the
/// checker gives them IR of their own.
pub fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|family| &family.functions)
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| {
        same_name(function.name, name) || function.aliases.iter().any(|it| same_name(it, name))
    })
}

/// What `@name(…)` calls in a template.
pub fn helper(name: &str) -> &'static Overload {
    HELPERS.iter().find(|helper| helper.name == name).unwrap_or_else(|| panic!("no helper `{name}`"))
}

fn overload(name: &'static str, signature: &'static str, sql: impl Into<Sql>) -> Overload {
    let signature = Signature::parse(signature);
    Overload { name, signature, role: Role::Plain, compares: false, orders: false, sql: sql.into() }
}

fn function(name: &'static str, doc: &'static str) -> Function {
    let (overloads, examples) = Default::default();
    Function { name, aliases: &[], doc, defaults_to_geom: false, needs_crs: false, overloads, examples }
}

impl Function {
    fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    fn of_geom(self) -> Self {
        Self { defaults_to_geom: true, ..self }
    }

    fn with_crs(self) -> Self {
        Self { needs_crs: true, ..self }
    }

    fn form(mut self, signature: &'static str, sql: impl Into<Sql>) -> Self {
        self.overloads.push(overload(self.name, signature, sql));
        self
    }

    fn role(self, role: Role) -> Self {
        self.each_form(|form| form.role = role)
    }

    fn comparing(self) -> Self {
        self.each_form(|form| form.compares = true)
    }

    fn ordering(self) -> Self {
        self.each_form(|form| form.orders = true)
    }

    fn each_form(mut self, change: impl Fn(&mut Overload)) -> Self {
        assert!(!self.overloads.is_empty(), "the forms of `{}` come before what is said of them", self.name);
        self.overloads.iter_mut().for_each(change);
        self
    }

    fn example(mut self, expression: &'static str, value: &'static str) -> Self {
        self.examples.push(Example { expression, value });
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::functions::Argument;
    use crate::types::{Engine, Type};

    #[test]
    fn what_runs_on_trino_calls_only_helpers_that_do() {
        let forms = all().flat_map(|function| &function.overloads).chain(HELPERS.iter());
        for form in forms.filter(|form| form.runs_on(Engine::Trino)) {
            let argument = |_| Argument { ty: &Type::Text, text: Some("i") };
            let count = form.signature.parameters.len() + usize::from(form.signature.repeats);
            let template = form.template(&(0..count).map(argument).collect::<Vec<_>>(), Engine::Trino);
            for (called, _) in template.sql.split('@').skip(1).filter_map(|call| call.split_once('(')) {
                assert!(helper(called).runs_on(Engine::Trino), "`{}` calls `{called}`", form.name);
            }
        }
    }
}
