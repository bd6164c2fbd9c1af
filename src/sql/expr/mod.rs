//! Expressions and aggregates as SQL that means the same on every engine.

mod aggregate;
mod cast;
mod expand;
mod operator;
mod scalar;

pub use aggregate::{aggregate, over_nothing};
pub use scalar::RELATIONS;

use crate::crs::Crs;
use crate::ir::{ColumnId, Expr, LookupTable, Measure, Metric, Pipeline, SortKey};
use crate::types::{Engine, Type};
use expand::Operand;

/// What an expression needs from the statement around it.
pub trait Context {
    fn engine(&self) -> Engine;

    /// The working CRS, where it is known.
    fn crs(&self) -> Option<&Crs>;

    /// SQL for the SRID that every geometry of this mapping has on PostGIS.
    fn srid(&self) -> String;

    /// Geometry whose edges are great circles comes with the vertices that make them straight.
    fn column(&mut self, id: ColumnId) -> String;

    /// The column with just its own vertices, where that is something else.
    fn as_stored(&self, id: ColumnId) -> Option<String>;

    /// The same places in another CRS. A point's longitude is brought within ±180.
    fn transform(&mut self, geometry: &str, from: &Crs, to: &Crs, is_point: bool) -> String;

    /// `geometry`, which may be the column `id`, with its longitudes within ±180.
    fn wrapped(&mut self, geometry: &str, id: Option<ColumnId>) -> String;

    /// `geometry`, with the parts that were cut at the antimeridian side by side again.
    fn uncut(&mut self, geometry: &str, id: Option<ColumnId>) -> String;

    /// A call of a spatial predicate. Each geometry that is a column comes with its id.
    fn relation(&mut self, function: &str, sides: [(String, Option<ColumnId>); 2]) -> String;

    /// Joins the codelist on `key`, which is SQL, and returns SQL for its value.
    fn lookup(&mut self, table: &LookupTable, key: &str) -> String;

    fn scalar(&mut self, pipeline: &Pipeline, value: ColumnId) -> String;

    fn measure(&mut self, measure: Measure, metric: Metric, geometry: &str) -> String;

    /// Defines a macro or function once for the script, and returns the name to call it by.
    /// `definition` is all that follows the name in `CREATE MACRO` or `CREATE FUNCTION`.
    fn routine(&mut self, name: &str, definition: &str) -> String;

    /// SQL for the time at which the run began, as a UTC `timestamp`. On DuckDB, where each statement
    /// has its own `now()`, that needs a variable which is set at the top of the script.
    fn run_start(&mut self) -> String;
}

/// Safe to use as an operand without more parentheses.
pub fn value(expr: &Expr, context: &mut dyn Context) -> String {
    scalar::operand(expr, context).sql
}

/// For `ORDER BY`: with collation, direction and `NULLS LAST`.
pub fn sort_key(key: &SortKey, context: &mut dyn Context) -> String {
    let sql = collated(&grouping_key(&key.expr, context), &key.expr.ty, context.engine());
    format!("{sql}{} NULLS LAST", if key.descending { " DESC" } else { "" })
}

/// `sql`, of type `ty`, as an ascending key for `ORDER BY`.
pub fn ascending(sql: &str, ty: &Type, engine: Engine) -> String {
    collated(sql, ty, engine)
}

/// Text sorts by code point, whatever the server's locale.
fn collated(sql: &str, ty: &Type, engine: Engine) -> String {
    if engine == Engine::Postgis && holds_text(ty) { format!("{sql} COLLATE \"C\"") } else { sql.to_owned() }
}

/// The result of `sql` over [`collated`] values, which must not pass their collation on.
fn uncollated(sql: String, ty: &Type, engine: Engine) -> String {
    if engine == Engine::Postgis && holds_text(ty) { format!("({sql} COLLATE \"default\")") } else { sql }
}

fn holds_text(ty: &Type) -> bool {
    match ty {
        Type::List(element) => holds_text(element),
        _ => *ty == Type::Text,
    }
}

/// For `GROUP BY` and `PARTITION BY`: equal where the language calls the values equal. Geometries
/// are equal whatever their direction and first vertex. The key has the expression's own type.
pub fn grouping_key(expr: &Expr, context: &mut dyn Context) -> String {
    let operand = scalar::operand(expr, context);
    comparable(operand, &expr.ty, context).sql
}

fn comparable(operand: Operand, ty: &Type, context: &mut dyn Context) -> Operand {
    match (ty, context.engine()) {
        (Type::Geometry, Engine::Trino) => {
            Operand::costly(expand::helper("geometry_key", vec![operand], context))
        }
        (Type::Geometry, _) => Operand::costly(format!("ST_Normalize({})", operand.sql)),
        (Type::Json, Engine::Duckdb) => {
            Operand::costly(expand::helper("canonical_json", vec![operand], context))
        }
        _ => operand,
    }
}

/// Text in lower case, as codelists compare it.
pub fn fold_case(text: &str, engine: Engine) -> String {
    let lower = crate::functions::helper("lower_case").template(&[], engine);
    lower.sql.replace("$x", &expand::enclose(text.to_owned()))
}

/// The distance in CRS units between two geometries that are not empty, and are cheap to read again.
pub fn plane_distance(a: &str, b: &str, context: &mut dyn Context) -> String {
    expand::helper("plane_distance", [a, b].map(|sql| Operand::cheap(sql.to_owned())).into(), context)
}

/// A helper of the function table, on arguments that are cheap to read again.
pub fn call_helper(name: &str, arguments: &[&str], context: &mut dyn Context) -> String {
    expand::helper(name, arguments.iter().map(|&sql| Operand::cheap(sql.into())).collect(), context)
}
