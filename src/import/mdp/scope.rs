//! MDP's SQL, in which `b` is the base row and `e` the enrichment row.

use sqlparser::ast::BinaryOperator;

use super::python::{self, Piece, Use};
use crate::diagnostics::{Code, Diagnostic, closest};
use crate::import::Outcome;
use crate::import::build::At;
use crate::import::draft::Draft;
use crate::import::sql::{Scope, Snippet, SqlExpr, arguments_of, column_of, unwrapped};
use crate::import::yaml::Node;
use crate::syntax::ast::{Expr, Name};
use crate::types::Engine;

/// What `{enrichment_table}` stands for where params decide the table's name.
pub const ENRICHMENT_TABLE: &str = "the_enrichment_table";
const REOPEN: &str = " || '";

/// What each `{name}` stands for.
pub struct Placeholders(pub Vec<(&'static str, String)>);

impl Placeholders {
    /// As Python's `format` does. Unless `strict`, all other braces are the SQL's own.
    pub fn fill(&self, at: At, mut text: &str, strict: bool) -> Outcome<String> {
        let mut filled = String::new();
        while let Some(start) = text.find(['{', '}']) {
            let rest = &text[start..];
            filled += &text[..start];
            let name = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).map(|(name, _)| name);
            let (value, length) = match self.0.iter().find(|(known, _)| Some(*known) == name) {
                Some((name, value)) => (value.as_str(), name.len() + 2),
                None if !strict => (&rest[..1], 1),
                None if rest.starts_with("{{") || rest.starts_with("}}") => (&rest[..1], 2),
                None => return Err(self.unknown(at, name)),
            };
            filled += value;
            text = &rest[length..];
        }
        Ok(filled + text)
    }

    fn unknown(&self, at: At, name: Option<&str>) -> Box<Diagnostic> {
        let name = name.filter(|name| !name.contains('\n'));
        let message = name.map_or("this SQL has a stray brace".into(), |name| {
            format!("there is no placeholder `{{{name}}}` here")
        });
        let help = match name.and_then(|name| closest(name, self.0.iter().map(|(known, _)| *known))) {
            Some(meant) => format!("did you mean `{{{meant}}}`?"),
            None => "double a brace that belongs to the SQL".into(),
        };
        Box::new(Diagnostic::new(Code::YAML_BAD_SQL, at.0, message).help(help))
    }

    pub fn snippet(&self, draft: &mut Draft, node: &Node, strict: bool) -> Outcome<Snippet> {
        let at = At(node.span);
        let mut text = String::new();
        // A text literal that a param interrupts is closed before it, and opened again after it.
        let mut reopened = false;
        for piece in python::pieces(node.text()?) {
            match piece {
                Piece::Text(sql) => {
                    let sql = self.fill(at, sql, strict)?;
                    match sql.strip_prefix('\'').filter(|rest| reopened && !rest.starts_with('\'')) {
                        Some(rest) => text.replace_range(text.len() - REOPEN.len().., rest),
                        None => text += &sql,
                    }
                }
                Piece::Code(code) => {
                    reopened = text.matches('\'').count() % 2 == 1;
                    let name = python::param(draft, at, code, Use::Sql { quoted: reopened }).text;
                    if reopened && text.ends_with('\'') && !text.ends_with("''") {
                        text.pop();
                    } else if reopened {
                        text += "' || ";
                    }
                    text += &format!("param.\"{name}\"{}", if reopened { REOPEN } else { "" });
                }
            }
        }
        Ok(Snippet { text, engine: Engine::Postgis, span: node.span })
    }

    /// A condition, which may start with `WHERE`.
    pub fn filter(&self, draft: &mut Draft, node: &Node) -> Outcome<Snippet> {
        let mut snippet = self.snippet(draft, node, false)?;
        let text = snippet.text.trim_start();
        if let Some((first, rest)) = text.split_at_checked(5)
            && first.eq_ignore_ascii_case("where")
            && !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')
        {
            snippet.text = rest.into();
        }
        Ok(snippet)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Plane,
    /// Through `::geography`.
    Spheroid,
}

#[derive(Clone, Copy, PartialEq)]
enum JoinedTable {
    Base,
    Enrichment,
}

/// The two tables' geometry columns, which become `geom`; a key join has none.
pub struct Sides {
    pub geometry: Option<(String, String)>,
    /// The enrichment table as the SQL names it, and its source.
    pub table: String,
    pub enrichment: String,
}

impl Sides {
    fn geometry_of(&self, expr: &SqlExpr) -> Option<(JoinedTable, Metric)> {
        let (expr, metric) = match unwrapped(expr) {
            SqlExpr::Cast { expr, data_type, .. }
                if data_type.to_string().eq_ignore_ascii_case("geography") =>
            {
                (&**expr, Metric::Spheroid)
            }
            plain => (plain, Metric::Plane),
        };
        let (base, enrichment) = self.geometry.as_ref()?;
        match column_of(expr)? {
            (Some("b"), name) if name == base => Some((JoinedTable::Base, metric)),
            (Some("e"), name) if name == enrichment => Some((JoinedTable::Enrichment, metric)),
            _ => None,
        }
    }

    /// If these are the two geometries: how they are measured, and whether the base's is the first.
    pub fn pair(&self, first: &SqlExpr, second: &SqlExpr) -> Option<(Metric, bool)> {
        let ((first, metric), (second, other_metric)) = (self.geometry_of(first)?, self.geometry_of(second)?);
        (first != second && metric == other_metric).then_some((metric, first == JoinedTable::Base))
    }

    /// How `expr` measures, if it is the distance between the two geometries.
    pub fn distance(&self, expr: &SqlExpr) -> Option<Metric> {
        if let SqlExpr::BinaryOp { left, op: BinaryOperator::LtDashGt, right } = unwrapped(expr) {
            return Some(self.pair(left, right)?.0);
        }
        match arguments_of(expr)? {
            (name, arguments) if name == "st_distance" && arguments.len() == 2 => {
                Some(self.pair(arguments[0], arguments[1])?.0)
            }
            _ => None,
        }
    }
}

/// Where in the pipeline an expression stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// Only the base row is there.
    Alone,
    /// In `match` or `reduce`, where a bare name is the candidate's.
    Paired,
    Aggregating,
    /// After `reduce none`, where a bare name is the base row's.
    Joined,
}

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub sides: &'a Sides,
    pub position: Position,
    /// The column that holds the pair's distance here, and how that is measured.
    pub distance: Option<(Metric, &'a str)>,
}

impl Scope for Names<'_> {
    fn column(&self, qualifier: Option<&str>, name: Name) -> Option<Expr> {
        use Position::*;
        let at = At(name.span);
        let side = match (qualifier, self.position) {
            (Some("param"), _) => return Some(at.word(name.text)),
            (Some("b"), _) | (None, Alone) => JoinedTable::Base,
            (Some("e") | None, Paired | Aggregating | Joined) => JoinedTable::Enrichment,
            _ => return None,
        };
        let geometry = self
            .sides
            .geometry
            .as_ref()
            .map(|(base, other)| if side == JoinedTable::Base { base } else { other });
        let name = if geometry == Some(&name.text) { "geom" } else { &name.text };
        Some(match (side, self.position) {
            (JoinedTable::Base, Paired | Aggregating) => at.column_of("base", name),
            (JoinedTable::Base, _) => at.word(name),
            (JoinedTable::Enrichment, Joined) => at.column_of("other", name),
            (JoinedTable::Enrichment, _) => at.candidate(name),
        })
    }

    fn special(&self, expr: &SqlExpr, at: At) -> Option<Expr> {
        if let Some((metric, column)) = self.distance
            && self.sides.distance(expr) == Some(metric)
        {
            // Not at the strategy's own place, where the checker takes the distance to be defined.
            return Some(At(at.0.before()).word(column));
        }
        // Only longitudes and latitudes cast to geography, and those are measured on the spheroid.
        let (name, arguments) = arguments_of(expr)?;
        let [only] = arguments[..] else { return None };
        let (function, (side, Metric::Spheroid)) = (name.strip_prefix("st_")?, self.sides.geometry_of(only)?)
        else {
            return None;
        };
        let (base, enrichment) = self.sides.geometry.as_ref()?;
        let column = match (function, side) {
            ("area" | "length", JoinedTable::Base) => self.column(Some("b"), at.name(base))?,
            ("area", JoinedTable::Enrichment) => self.column(Some("e"), at.name(enrichment))?,
            _ => return None,
        };
        Some(at.call(function, [column]))
    }

    fn is_grouped(&self) -> bool {
        self.position == Position::Aggregating
    }

    fn has_other_geometry(&self) -> bool {
        self.sides.geometry.is_some()
    }

    fn source(&self, table: &str) -> Option<String> {
        (table == self.sides.table).then(|| self.sides.enrichment.clone())
    }
}
