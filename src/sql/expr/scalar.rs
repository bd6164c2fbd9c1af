//! One expression as SQL.

use super::cast::{cast, is_plain_literal, to_json};
use super::expand::{Call, Operand, enclose, helper};
use super::{Context, comparable, fold_case, operator};
use crate::functions::{Argument, Overload, Slot};
use crate::ir::{Expr, ExprKind, RawPart, RawSql};
use crate::sql::quote;
use crate::types::{Engine, Type};

/// The functions that tell of a geometry's own vertices.
const DESCRIPTIVE: &[&str] = &[
    "geom_type",
    "st_asgeojson",
    "st_ashexwkb",
    "st_astext",
    "st_dimension",
    "st_endpoint",
    "st_isclosed",
    "st_isempty",
    "st_npoints",
    "st_numgeometries",
    "st_numinteriorrings",
    "st_pointn",
    "st_points",
    "st_startpoint",
];

/// The spatial predicates whose answer depends on a degenerate shape's form.
pub const RELATIONS: &[&str] = &[
    "st_contains",
    "st_coveredby",
    "st_covers",
    "st_crosses",
    "st_disjoint",
    "st_intersects",
    "st_overlaps",
    "st_touches",
    "st_within",
];

/// The functions for which one place must have one longitude.
const OVERLAYS: &[&str] = &["st_clip", "st_difference", "st_intersection", "st_symdifference", "st_union"];

const CENTROIDS: &[&str] = &["geohash", "lat", "lon", "mgrs", "st_centroid", "x", "x_in", "y", "y_in"];

/// With the SQL type of its own type, even if it is a constant.
pub fn operand(expr: &Expr, context: &mut dyn Context) -> Operand {
    let engine = context.engine();
    let ty = quote::type_name(&expr.ty, engine);
    match &expr.kind {
        ExprKind::Null if expr.ty.is_open() => Operand::cheap("NULL".into()),
        ExprKind::Null => Operand::cheap(format!("NULL::{ty}")),
        ExprKind::Bool(value) => Operand::cheap(value.to_string()),
        ExprKind::Int(value) => Operand::cheap(format!("{}::bigint", integer(*value))),
        ExprKind::Float(value) => Operand::cheap(quote::float(*value, engine)),
        ExprKind::Text(text) => Operand::cheap(format!("{}::text", quote::text(text))),
        ExprKind::Column(id) => {
            Operand { sql: context.column(*id), is_cheap: context.as_stored(*id).is_none() }
        }
        ExprKind::Cast { value, lenient } => match (&value.kind, &expr.ty) {
            (ExprKind::Int(value), Type::Float) => Operand::cheap(quote::float(*value as f64, engine)),
            (ExprKind::Null, ty) => operand(&Expr { ty: ty.clone(), ..(**value).clone() }, context),
            (ExprKind::List(items), Type::List(_)) if items.is_empty() => {
                Operand::cheap(format!("ARRAY[]::{ty}"))
            }
            (ExprKind::Text(text), to) if !lenient && is_plain_literal(text, to) => {
                Operand::cheap(format!("{}::{ty}", quote::text(text)))
            }

            _ => cast(as_stored(value, context), &value.ty, &expr.ty, *lenient, context),
        },
        _ => Operand::costly(compound(expr, context)),
    }
}

/// For what describes a geometry's own vertices, rather than the places that it covers.
fn as_stored(expr: &Expr, context: &mut dyn Context) -> Operand {
    let ExprKind::Column(id) = expr.kind else { return operand(expr, context) };
    context.as_stored(id).map_or_else(|| operand(expr, context), Operand::cheap)
}

/// With a constant left bare, for places where what stands beside it gives its type.
pub fn untyped(expr: &Expr, context: &mut dyn Context) -> Operand {
    match &expr.kind {
        ExprKind::Int(value) => Operand::cheap(integer(*value)),
        ExprKind::Text(text) => Operand::cheap(quote::text(text)),
        _ => operand(expr, context),
    }
}

/// One of several values that make a result of type `ty`. Beside a value whose type is not known, a
/// constant takes that value's type.
fn among(expr: &Expr, ty: &Type, context: &mut dyn Context) -> Operand {
    if *ty == Type::Unknown { untyped(expr, context) } else { operand(expr, context) }
}

fn integer(value: i64) -> String {
    if value < 0 { format!("({value})") } else { value.to_string() }
}

fn compound(expr: &Expr, context: &mut dyn Context) -> String {
    let engine = context.engine();
    match &expr.kind {
        ExprKind::List(items) => {
            let items: Vec<_> = items.iter().map(|item| operand(item, context).sql).collect();
            let is_unknown = expr.ty == Type::list(Type::Unknown) || expr.ty == Type::Unknown;
            let ty =
                if is_unknown { String::new() } else { format!("::{}", quote::type_name(&expr.ty, engine)) };
            format!("(ARRAY[{}]{ty})", items.join(", "))
        }
        ExprKind::Not(value) => format!("(NOT {})", operand(value, context).sql),
        ExprKind::Negate(value) if value.ty == Type::Null => "NULL".into(),
        ExprKind::Negate(value) => format!("(- {})", operand(value, context).sql),
        ExprKind::Binary { operator, left, right } => {
            operator::binary(*operator, left, right, &expr.ty, context)
        }
        ExprKind::IsNull(value) => format!("({} IS NULL)", as_stored(value, context).sql),
        ExprKind::In { list, .. } if list.is_empty() => "false".into(),
        ExprKind::In { value, list } => {
            let mut key = |expr: &Expr| comparable(untyped(expr, context), &expr.ty, context).sql;
            format!("({} IN ({}))", key(value), list.iter().map(&mut key).collect::<Vec<_>>().join(", "))
        }
        ExprKind::Like { value, pattern, ignore_case } => like(value, pattern, *ignore_case, context),
        ExprKind::Case { branches, otherwise } => {
            let mut sql = String::from("CASE");
            for (when, then) in branches {
                sql += &format!(
                    " WHEN {} THEN {}",
                    operand(when, context).sql,
                    among(then, &expr.ty, context).sql
                );
            }
            if let Some(otherwise) = otherwise {
                sql += &format!(" ELSE {}", among(otherwise, &expr.ty, context).sql);
            }
            format!("({sql} END)")
        }
        ExprKind::Index { list, .. } if list.ty == Type::Null => "NULL".into(),
        ExprKind::Index { list, index } if engine == Engine::Trino => {
            let list = operand(list, context).sql;
            format!("element_at({list}, {})", helper("list_index", vec![operand(index, context)], context))
        }
        ExprKind::Index { list, index } => match (operand(list, context), &index.kind) {
            (list, ExprKind::Int(index @ 1..=0x7fff_ffff)) => format!("({})[{index}]", list.sql),
            (list, _) => {
                format!("({})[{}]", list.sql, helper("list_index", vec![operand(index, context)], context))
            }
        },
        ExprKind::Call { overload, arguments } => call(overload, arguments, &expr.ty, context),
        ExprKind::Measure { measure, metric, geometry } => {
            let geometry = operand(geometry, context).sql;
            enclose(context.measure(*measure, *metric, &geometry))
        }
        ExprKind::Lookup { table, key } => {
            let key = operand(key, context).sql;
            context.lookup(table, &key)
        }
        ExprKind::Scalar { pipeline, value } => context.scalar(pipeline, *value),
        ExprKind::EngineCall { name, arguments, .. } => {
            let arguments: Vec<_> =
                arguments.iter().map(|argument| native_argument(argument, context)).collect();
            // Quoting would hide the functions that are syntax, such as `coalesce`.
            let is_plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            format!("{}({})", if is_plain { name.clone() } else { quote::name(name) }, arguments.join(", "))
        }
        ExprKind::Sql(variants) => raw(variants, context),
        _ => operand(expr, context).sql,
    }
}

/// As a person would write it, so that the engine picks the overload that they have in mind.
fn native_argument(expr: &Expr, context: &mut dyn Context) -> String {
    match expr.kind {
        ExprKind::Float(value) if value.is_finite() => enclose(format!("{value:?}")),
        _ if expr.ty == Type::Geometry && context.engine() == Engine::Trino => {
            helper("shape", vec![operand(expr, context)], context)
        }
        ExprKind::Column(_) => as_stored(expr, context).sql,
        _ => untyped(expr, context).sql,
    }
}

fn raw(variants: &[RawSql<Expr>], context: &mut dyn Context) -> String {
    let own = variants.iter().find(|variant| variant.engine == context.engine());
    let part = |part: &RawPart<Expr>| match part {
        RawPart::Text(text) => text.clone(),
        RawPart::Name(name) => quote::name(name),
        RawPart::Placeholder(expr) => native_argument(expr, context),
    };
    let sql: String = own.expect("the checker saw SQL for this engine").parts.iter().map(part).collect();
    // A line comment must not swallow the parenthesis.
    format!("({sql}{})", if sql.contains("--") { "\n" } else { "" })
}

/// A backslash escapes the next character; a last one stands for itself.
fn like(value: &Expr, pattern: &Expr, ignore_case: bool, context: &mut dyn Context) -> String {
    let engine = context.engine();
    let (pattern, escapes) = match &pattern.kind {
        // Trino allows a backslash only before a wildcard or another, which the helper sees to.
        ExprKind::Text(text) if engine != Engine::Trino || !text.contains('\\') => {
            let dangles = (text.len() - text.trim_end_matches('\\').len()) % 2 == 1;
            (quote::text(&format!("{text}{}", if dangles { "\\" } else { "" })), text.contains('\\'))
        }
        _ => (helper("like_pattern", vec![operand(pattern, context)], context), true),
    };
    let [value, pattern] = [operand(value, context).sql, pattern]
        .map(|text| if ignore_case { fold_case(&text, engine) } else { text });
    let escape = if escapes && engine != Engine::Postgis { " ESCAPE '\\'" } else { "" };
    format!("({value} LIKE {pattern}{escape})")
}

fn call(overload: &Overload, arguments: &[Expr], result: &Type, context: &mut dyn Context) -> String {
    if let [a, b] = arguments
        && RELATIONS.contains(&overload.name)
        && context.engine() != Engine::Trino
    {
        let sides = [a, b].map(|side| match (operand(side, context), &side.kind) {
            (Operand { sql, is_cheap: true }, ExprKind::Column(id)) => (sql, Some(*id)),
            (operand, _) => (operand.sql, None),
        });
        return context.relation(overload.name, sides);
    }
    let signature = &overload.signature;
    let constants: Vec<_> = arguments.iter().map(constant_text).collect();
    let known: Vec<_> = arguments
        .iter()
        .zip(&constants)
        .map(|(it, text)| Argument { ty: &it.ty, text: text.as_deref() })
        .collect();
    let template = overload.template(&known, context.engine());
    let is_wgs84 = context.crs().is_some_and(|crs| crs.epsg == Some(4326));
    let is_descriptive =
        DESCRIPTIVE.contains(&overload.name) || is_wgs84 && matches!(overload.name, "wkt" | "wkb");
    let operands = arguments.iter().enumerate().map(|(at, argument)| match signature.parameter(at).slot {
        Slot::AsJson => to_json(operand(argument, context), &argument.ty, context),
        Slot::Same => among(argument, result, context),
        _ if is_descriptive => as_stored(argument, context),
        _ if argument.ty == Type::Geometry => {
            let id = if let ExprKind::Column(id) = argument.kind { Some(id) } else { None };
            let given = operand(argument, context);
            let sql = match overload.name {
                name if OVERLAYS.contains(&name) => context.wrapped(&given.sql, id),
                name if CENTROIDS.contains(&name) => context.uncut(&given.sql, id),
                _ => return given,
            };
            Operand { is_cheap: given.is_cheap && sql == given.sql, sql }
        }
        _ => operand(argument, context),
    });
    let operands = operands.collect();
    Call { name: overload.name, signature, result, template, is_helper: false }.expand(operands, context)
}

fn constant_text(expr: &Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Text(text) => Some(text.clone()),
        ExprKind::Int(value) => Some(value.to_string()),
        ExprKind::Negate(value) => constant_text(value).map(|digits| format!("-{digits}")),
        _ => None,
    }
}
