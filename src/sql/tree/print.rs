//! The one printer.

use super::{Node, Select, Sql};
use crate::sql::quote;
use crate::types::Type;

/// Select items that are shorter in all stay on one line.
const SHORT_ITEMS: usize = 90;

/// How an engine spells the nodes of a tree.
pub trait Syntax {
    /// The SQL type that holds `ty`.
    fn type_name(&self, ty: &Type) -> String;

    fn float(&self, value: f64) -> String {
        match value.fract() == 0.0 && (0.0..1e15).contains(&value) {
            true => format!("{value}::float8"),
            false => format!("'{value:?}'::float8"),
        }
    }

    fn cast(&self, value: &str, ty: &str) -> String {
        format!("{value}::{ty}")
    }

    fn function<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn print(&self, sql: &Sql) -> String {
        Printer { syntax: self, line_start: "\n".into() }.print(sql)
    }
}

struct Printer<'a, S: ?Sized> {
    syntax: &'a S,
    /// What mapc's own line breaks become. Those in a name, a text or raw SQL stay as they are.
    line_start: String,
}

impl<S: Syntax + ?Sized> Printer<'_, S> {
    fn print(&self, sql: &Sql) -> String {
        match sql.node() {
            Node::Word(text) | Node::Raw(text) => text.clone(),
            Node::Symbol(text) => text.replace('\n', &self.line_start),
            Node::Name(name) => quote::name(name),
            Node::Text(text) => quote::text_joined_by(text, self.syntax.function("array_to_string")),
            Node::Float(value) => self.syntax.float(*value),
            Node::Type(ty) => self.syntax.type_name(ty),
            Node::Reference(_) | Node::Joined(..) | Node::Hole(_) => {
                unreachable!("{sql:?} stands for nothing")
            }
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.print(argument));
                let listed = arguments
                    .reduce(|list, next| list + if next.starts_with('\n') { "," } else { ", " } + &next);
                format!("{}({})", self.syntax.function(function), listed.unwrap_or_default())
            }
            Node::Cast(value, ty) => self.syntax.cast(&self.print(&value.enclosed()), &self.print(ty)),
            Node::Bracketed('(', inner) => format!("({})", self.print(inner)),
            Node::Bracketed('[', inner) => format!("[{}]", self.print(inner)),
            Node::Bracketed(_, inner) => format!("{{{}}}", self.print(inner)),
            Node::Chain(parts) | Node::Phrase(parts) => parts.iter().map(|part| self.print(part)).collect(),
            Node::Nested(inner) => {
                let deeper = self.deeper();
                format!("({}{}{})", deeper.line_start, deeper.print(inner), self.line_start)
            }
            Node::Quoted(body) => quote::body(&self.print(body)),
            Node::Select(select) => self.select(select),
        }
    }

    fn deeper(&self) -> Self {
        Self { syntax: self.syntax, line_start: format!("{}  ", self.line_start) }
    }

    fn select(&self, Select { items, from, conditions, clauses }: &Select) -> String {
        let item = |(value, alias): &(Sql, Option<Sql>)| match (alias, value.node()) {
            (None, _) => self.print(value),
            (Some(alias), Node::Chain(parts)) if parts.last() == Some(alias) => self.print(value),
            (Some(alias), _) => format!("{} AS {}", self.print(value), self.print(alias)),
        };
        let (items, indent): (Vec<_>, _) = (items.iter().map(item).collect(), self.deeper().line_start);
        let mut lines = vec![match items.iter().map(|item| item.len() + 2).sum() {
            0 => "SELECT 1 AS _one".to_owned(),
            1..SHORT_ITEMS => format!("SELECT {}", items.join(", ")),
            _ => format!("SELECT{indent}{}", items.join(&format!(",{indent}"))),
        }];
        lines.extend(from.iter().map(|relation| self.print(relation)));
        if !conditions.is_empty() {
            lines.push(format!("WHERE {}", self.print(&Sql::join(conditions, "\n  AND "))));
        }
        lines.extend(clauses.iter().map(|clause| self.print(clause)));
        lines.join(&self.line_start)
    }
}
