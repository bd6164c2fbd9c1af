//! Typed expressions. Every conversion is an explicit cast, so both sides of an operator, the
//! branches of a `CASE` and a function's arguments have the types that their SQL expects.

use super::{ColumnId, Input, Metric, Pipeline};
use crate::functions::{AggregateFunction, Overload, Role};
pub use crate::syntax::ast::Operator;
use crate::text::Span;
use crate::types::{Engine, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Int(i64),
    /// Any number with a fraction or an exponent, and a length, as metres.
    Float(f64),
    Text(String),
    Column(ColumnId),
    List(Vec<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary {
        operator: Operator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    IsNull(Box<Expr>),
    In {
        value: Box<Expr>,
        list: Vec<Expr>,
    },
    Like {
        value: Box<Expr>,
        pattern: Box<Expr>,
        ignore_case: bool,
    },
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// To the expression's own type. `try_cast` is lenient.
    Cast {
        value: Box<Expr>,
        lenient: bool,
    },
    /// Counted from 1.
    Index {
        list: Box<Expr>,
        index: Box<Expr>,
    },
    /// Optional arguments that were left out are filled in: `lon()` has `geom`.
    Call {
        overload: &'static Overload,
        arguments: Vec<Expr>,
    },
    /// `area()` or `length()`.
    Measure {
        measure: Measure,
        metric: Metric,
        geometry: Box<Expr>,
    },
    /// A codelist file's value for `key`, which is text; NULL where no row fits.
    Lookup {
        table: Box<LookupTable>,
        key: Box<Expr>,
    },
    /// The column `value` of a pipeline that gives one row, and reads no outer column.
    Scalar {
        pipeline: Box<Pipeline>,
        value: ColumnId,
    },
    EngineCall {
        engine: Engine,
        name: String,
        arguments: Vec<Expr>,
    },
    Sql(Vec<RawSql<Expr>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Area,
    Length,
}

/// The first row with each key counts.
#[derive(Clone, Debug, PartialEq)]
pub struct LookupTable {
    pub input: Input,
    pub key: ColumnId,
    pub value: ColumnId,
    pub case_sensitive: bool,
}

/// SQL for one engine, with placeholders that hold a `T`.
#[derive(Clone, Debug, PartialEq)]
pub struct RawSql<T> {
    pub engine: Engine,
    pub parts: Vec<RawPart<T>>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RawPart<T> {
    Text(String),
    /// An identifier, which a param gave.
    Name(String),
    Placeholder(T),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// Empty for `count(*)`.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    /// Ties, and the whole order if this is empty, follow the order of the rows.
    pub order_by: Vec<SortKey>,
    pub filter: Option<Expr>,
    pub ty: Type,
}

/// NULLs sort last in both directions.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
}

impl Expr {
    pub fn column(id: ColumnId, ty: Type, span: Span) -> Self {
        Self { kind: ExprKind::Column(id), ty, span }
    }

    /// The expressions directly inside this one, over the same row.
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Null | Bool(_) | Int(_) | Float(_) | Text(_) | Column(_) | Scalar { .. } => Vec::new(),
            Not(value) | Negate(value) | IsNull(value) | Cast { value, .. } => vec![value],
            Measure { geometry: value, .. } | Lookup { key: value, .. } => vec![value],
            List(values) | Call { arguments: values, .. } | EngineCall { arguments: values, .. } => {
                values.iter().collect()
            }
            Binary { left, right, .. }
            | Like { value: left, pattern: right, .. }
            | Index { list: left, index: right } => vec![left, right],
            In { value, list } => std::iter::once(&**value).chain(list).collect(),
            Case { branches, otherwise } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                branches.chain(otherwise.as_deref()).collect()
            }
            Sql(variants) => variants.iter().flat_map(RawSql::placeholders).collect(),
        }
    }

    /// Calls `visit` on this expression and on all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    /// Whether `test` holds for this expression or for one inside it.
    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    /// Whether some of it is SQL of the user's own, which may do anything, even give several rows.
    pub fn holds_raw_sql(&self) -> bool {
        self.any(|expr| matches!(expr.kind, ExprKind::Sql(_) | ExprKind::EngineCall { .. }))
    }

    /// Whether bad data is likely to make an engine fail in it.
    pub fn can_fail(&self) -> bool {
        let parses =
            |value: &Expr| matches!(value.ty, Type::Text | Type::Unknown) && !value.columns().is_empty();
        self.holds_raw_sql()
            || self.any(|it| matches!(&it.kind, ExprKind::Cast { value, lenient: false } if parses(value)))
    }

    pub fn looks_up(&self) -> bool {
        self.any(|expr| matches!(expr.kind, ExprKind::Lookup { .. }))
    }

    /// Whether it is a spatial predicate that holds only for shapes that meet.
    pub fn needs_contact(&self) -> bool {
        matches!(&self.kind, ExprKind::Call { overload, .. } if overload.role == Role::Relates && overload.name != "st_disjoint")
    }

    /// The conditions that `and` joins, in order; or just itself.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        self.terms(Operator::And)
    }

    pub fn terms(&self, joiner: Operator) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Binary { operator, left, right } if *operator == joiner => {
                let mut all = left.terms(joiner);
                all.extend(right.terms(joiner));
                all
            }
            _ => vec![self],
        }
    }

    /// The columns that it reads.
    pub fn columns(&self) -> Vec<ColumnId> {
        let mut found = Vec::new();
        self.walk(&mut |expr| {
            if let ExprKind::Column(id) = expr.kind {
                found.push(id);
            }
        });
        found
    }
}

impl<T> RawSql<T> {
    pub fn placeholders(&self) -> impl Iterator<Item = &T> {
        self.parts.iter().filter_map(|part| match part {
            RawPart::Text(_) | RawPart::Name(_) => None,
            RawPart::Placeholder(value) => Some(value),
        })
    }
}

impl Aggregate {
    /// Whether it needs all of a group's values at once. Floats are sorted before they are added.
    pub fn holds_values(&self) -> bool {
        use AggregateFunction::*;
        !matches!(self.function, Count | Min | Max | BoolAnd | BoolOr | Sum)
            || self.function == Sum && self.ty == Type::Float
    }

    /// Every expression that it evaluates for each row.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let keys = self.order_by.iter().map(|key| &key.expr);
        self.arguments.iter().chain(keys).chain(&self.filter)
    }
}
