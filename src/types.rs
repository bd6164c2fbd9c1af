//! The language's types, and the engines that it runs on.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a column or an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Int,
    Float,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    Date,
    Timestamp,
    Uuid,
    Json,
    Geometry,
    List(Box<Type>),
    /// A column of another type, under its engine's name for it. It passes through untouched.
    Other(String),
    /// A bare `NULL`, which fits any type.
    Null,
    /// Not visible: a column of a source that was not described, or the result of raw SQL.
    Unknown,
    /// Its mistake is reported, so nothing more is said of it. Never in a finished program.
    Error,
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Box::new(element))
    }

    /// The type of the values inside any lists.
    pub(crate) fn innermost(&self) -> &Self {
        match self {
            Self::List(element) => element.innermost(),
            _ => self,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Float | Self::Decimal { .. })
    }

    /// Whether the checker must let it stand wherever any type may.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self, Self::Null | Self::Unknown | Self::Error)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Text => "text",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Geometry => "geometry",
            Self::List(element) => return write!(f, "{element}[]"),
            Self::Other(name) => name,
            Self::Null => "null",
            Self::Unknown | Self::Error => "unknown",
        })
    }
}

/// What runs a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Engine {
    Duckdb,
    Postgis,
    Trino,
}

impl Engine {
    pub const ALL: [Engine; 3] = [Self::Duckdb, Self::Postgis, Self::Trino];

    /// Its name in `.map` files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Duckdb => "duckdb",
            Self::Postgis => "postgis",
            Self::Trino => "trino",
        }
    }

    /// Its name in sentences.
    pub fn title(self) -> &'static str {
        match self {
            Self::Duckdb => "DuckDB",
            Self::Postgis => "PostGIS",
            Self::Trino => "Trino",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| same_name(engine.name(), name))
    }
}

/// Whether two names are the same; names ignore case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
