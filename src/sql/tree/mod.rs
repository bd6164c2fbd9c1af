//! SQL as a tree, which one printer turns into an engine's text.
//!
//! Trees are written as [`sql!`] templates. Only text that is part of this program can be a template, so a
//! user's name or text can enter a tree only as a leaf, which the printer quotes.

mod print;
mod template;

pub use print::Syntax;
pub use template::fills_every_hole;
pub(crate) use template::sql;

use std::rc::Rc;

use crate::catalog::TableName;
use crate::ir::ColumnId;
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Sql(Rc<Node>);

#[derive(Debug, PartialEq)]
pub enum Node {
    /// A keyword, number, literal or name of mapc's own.
    Word(String),
    /// An operator, punctuation or space.
    Symbol(String),
    Name(String),
    Text(String),
    Float(f64),
    Type(Type),
    /// SQL that is printed as it is, such as a user's own.
    Raw(String),
    /// A column of the query that this comes to stand in.
    Reference(ColumnId),
    /// A value that needs this join in the query that it comes to stand in.
    Joined(Sql, Sql),
    /// What a template's `$name` stands for, until it is filled in.
    Hole(String),
    /// `@name` calls a helper of the function table, which is filled in before printing.
    Call(String, Vec<Sql>),
    Cast(Sql, Sql),
    /// In `(`, `[` or `{`.
    Bracketed(char, Sql),
    /// Parts with nothing between them, as in `a.b[1]`.
    Chain(Vec<Sql>),
    /// Operands, with operators or keywords between them.
    Phrase(Vec<Sql>),
    /// In parentheses, on lines of its own.
    Nested(Sql),
    /// The body of a routine, in dollar quotes.
    Quoted(Sql),
    Select(Select),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    /// Each with its alias.
    pub items: Vec<(Sql, Option<Sql>)>,
    /// `FROM` and each join.
    pub from: Vec<Sql>,
    pub conditions: Vec<Sql>,
    /// All that follows `WHERE`.
    pub clauses: Vec<Sql>,
}

/// What can stand in a template more than once: a borrowed tree, a column, a number or mapc's own words.
pub trait Term: Copy + Into<Sql> {}

impl<T: Copy + Into<Sql>> Term for T {}

impl From<Node> for Sql {
    fn from(node: Node) -> Self {
        Self(Rc::new(node))
    }
}

impl Sql {
    pub fn node(&self) -> &Node {
        &self.0
    }

    pub fn name(name: impl Into<String>) -> Self {
        Node::Name(name.into()).into()
    }

    pub fn column(table: impl Into<Sql>, name: &Sql) -> Self {
        Node::Chain(vec![table.into(), Node::Word(".".into()).into(), name.clone()]).into()
    }

    pub fn table(table: &TableName) -> Self {
        let parts = table.0.iter().flat_map(|part| [Node::Word(".".into()).into(), Self::name(part)]);
        Node::Chain(parts.skip(1).collect()).into()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Node::Text(text.into()).into()
    }

    /// A double that every engine reads back exactly.
    pub fn float(value: f64) -> Self {
        Node::Float(value).into()
    }

    pub fn raw(sql: impl Into<String>) -> Self {
        Node::Raw(sql.into()).into()
    }

    pub fn list(items: impl IntoIterator<Item = impl Into<Sql>>) -> Self {
        Self::join(items, ", ")
    }

    pub fn join(items: impl IntoIterator<Item = impl Into<Sql>>, separator: &'static str) -> Self {
        let separator = Self::from(Node::Symbol(separator.into()));
        let mut parts: Vec<_> =
            items.into_iter().flat_map(|it| [separator.clone(), it.into()]).skip(1).collect();
        if parts.len() == 1 { parts.remove(0) } else { Node::Phrase(parts).into() }
    }

    pub fn cast(&self, ty: &Type) -> Self {
        Node::Cast(self.clone(), ty.into()).into()
    }

    pub fn nested(&self) -> Self {
        Node::Nested(self.clone()).into()
    }

    pub fn quoted(&self) -> Self {
        Node::Quoted(self.clone()).into()
    }

    /// Safe to use as an operand.
    pub fn enclosed(&self) -> Self {
        if self.is_operand() { self.clone() } else { Node::Bracketed('(', self.clone()).into() }
    }

    fn is_operand(&self) -> bool {
        match self.node() {
            Node::Chain(parts) => parts.iter().all(Self::is_operand),
            Node::Symbol(_) | Node::Raw(_) | Node::Phrase(_) | Node::Select(_) => false,
            _ => true,
        }
    }

    /// Whether it costs next to nothing to write again, as a column or a constant does.
    pub fn is_simple(&self) -> bool {
        match self.node() {
            Node::Word(_) | Node::Name(_) | Node::Text(_) | Node::Float(_) | Node::Reference(_) => true,
            Node::Bracketed('[', index) => index.is_simple(),
            Node::Call(function, arguments) if function == "nullif" => {
                arguments.iter().all(|it| it.is_simple() && !matches!(it.node(), Node::Call(..)))
            }
            // An engine works it out once.
            Node::Call(function, arguments) if function.starts_with("ST_") => {
                arguments.iter().all(Self::is_literal)
            }
            Node::Chain(parts) => parts.iter().all(Self::is_simple),
            Node::Cast(value, ty) => match value.node() {
                Node::Text(_) | Node::Word(_) | Node::Bracketed(..) => value.is_simple(),
                _ => *ty == Type::Float.into() && value.is_simple(),
            },
            _ => self.integer().is_some(),
        }
    }

    fn is_literal(&self) -> bool {
        match self.node() {
            Node::Text(_) | Node::Float(_) => true,
            Node::Cast(value, _) => value.is_literal(),
            _ => self.integer().is_some(),
        }
    }

    /// Its value, if it is a whole number.
    pub fn integer(&self) -> Option<i64> {
        match self.node() {
            Node::Word(digits) => digits.parse().ok(),
            Node::Bracketed('(', value) => value.integer(),
            Node::Phrase(parts) if parts.len() == 2 && parts[0] == "-".into() => {
                parts[1].integer()?.checked_neg()
            }
            Node::Cast(value, ty) if *ty == Type::Int.into() => value.integer(),
            _ => None,
        }
    }

    /// Calls `visit` on this and on all inside it.
    pub fn walk(&self, visit: &mut dyn FnMut(&Node)) {
        self.rewrite(&mut |sql| {
            visit(sql.node());
            None
        });
    }

    /// The tree with what `replace` gives in place of a node; where that is nothing, it goes on inside.
    pub fn rewrite(&self, replace: &mut dyn FnMut(&Sql) -> Option<Sql>) -> Self {
        if let Some(replaced) = replace(self) {
            return replaced;
        }
        let mut each = |parts: &[Sql]| parts.iter().map(|part| part.rewrite(replace)).collect();
        Self::from(match self.node() {
            Node::Call(function, arguments) => Node::Call(function.clone(), each(arguments)),
            Node::Chain(parts) => Node::Chain(each(parts)),
            Node::Phrase(parts) => Node::Phrase(each(parts)),
            Node::Cast(value, ty) => Node::Cast(value.rewrite(replace), ty.rewrite(replace)),
            Node::Bracketed(bracket, inner) => Node::Bracketed(*bracket, inner.rewrite(replace)),
            Node::Nested(inner) => Node::Nested(inner.rewrite(replace)),
            Node::Quoted(inner) => Node::Quoted(inner.rewrite(replace)),
            Node::Joined(join, value) => Node::Joined(join.rewrite(replace), value.rewrite(replace)),
            Node::Select(Select { items, from, conditions, clauses }) => Node::Select(Select {
                from: each(from),
                conditions: each(conditions),
                clauses: each(clauses),
                items: items.iter().map(|(item, alias)| (item.rewrite(replace), alias.clone())).collect(),
            }),
            _ => return self.clone(),
        })
    }
}

impl From<&'static str> for Sql {
    fn from(template: &'static str) -> Self {
        Self::parse(template)
    }
}

impl From<ColumnId> for Sql {
    fn from(id: ColumnId) -> Self {
        Node::Reference(id).into()
    }
}

impl From<Type> for Sql {
    fn from(ty: Type) -> Self {
        Node::Type(ty).into()
    }
}

/// Nothing, where there is none.
impl From<Option<Sql>> for Sql {
    fn from(sql: Option<Sql>) -> Self {
        Self::join(sql, "")
    }
}

impl<T: Clone + Into<Sql>> From<&T> for Sql {
    fn from(value: &T) -> Self {
        value.clone().into()
    }
}

/// A number with no type of its own.
macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Sql {
            fn from(number: $number) -> Self {
                let digits = Self::from(Node::Word(number.to_string()));
                if number < <$number>::default() { Node::Bracketed('(', digits).into() } else { digits }
            }
        }
    )*};
}
numbers!(i32, u32, i64, u64, usize, f64);
