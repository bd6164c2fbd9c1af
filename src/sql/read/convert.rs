//! Stored values as the language's types. A value that does not convert is an error that names it.

use super::{file, reading_engine, spelling, stored};
use crate::catalog::{FORMULA_STARTS, Notation, Spelling, WIDE_DECIMAL};
use crate::ir::Source;
use crate::sql::quote;
use crate::types::{Engine, Type};

const WHOLE_NUMBER: &str = r"^[+-]?[0-9]+([.]0*)?$";
const ISO_DATE: &str = r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([T ]00:00(:00([.]0+)?)?)?$";
const ISO_TIMESTAMP: &str = r"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([T ][0-9]{1,2}:[0-9:.]+ ?(Z|[+-][0-9:]+)?)?$";
pub const HAS_ZONE: &str = r":[0-9.]+ ?(Z|[+-][0-9:]+)$";

/// SQL for whether `text` is a whole number that a float would round, on DuckDB.
pub fn is_too_long_for_float(text: &str) -> String {
    format!(
        "regexp_full_match({text}, '-?[0-9]{{16,}}') AND try_cast({text} AS hugeint) <> try_cast(try_cast({text} AS float8) AS hugeint)"
    )
}

/// A column of a scanned row.
pub struct Value {
    pub sql: String,
    pub engine: Engine,
    pub ty: Type,
    /// The engine's name for the type, in lower case.
    pub stored_as: String,
    spelling: Spelling,
    /// For messages.
    pub place: String,
}

impl Value {
    pub fn of(source: &Source, alias: &str, name: &str, engine: Engine) -> Self {
        let engine = reading_engine(source, engine);
        let column = stored(source, name);
        let name = column.map_or(name, |column| &column.name);
        let spelling = spelling(source, name);
        let (ty, stored_as) = match (column, spelling, file::parsed_by_reader(source, name)) {
            (_, _, Some(ty)) => (ty.clone(), quote::type_name(&ty, engine)),
            (_, Some(_), _) => (Type::Text, "text".into()),
            (Some(column), ..) => (column.ty.clone(), column.stored_as.to_lowercase()),
            (None, ..) => (Type::Unknown, String::new()),
        };
        Self {
            sql: format!("{alias}.{}", quote::name(name)),
            engine,
            ty,
            stored_as,
            spelling: spelling.cloned().unwrap_or_default(),
            place: format!("column `{name}` of `{}`", source.name),
        }
    }

    pub fn to_type(&self, wanted: &Type) -> String {
        if self.engine == Engine::Trino {
            return super::trino::to_type(&self.sql, &self.ty, &self.stored_as, wanted);
        }
        if self.stored_as == WIDE_DECIMAL {
            let help = "leave it out, or export it with fewer digits or as text";
            let message = format!("{} is {WIDE_DECIMAL}, which DuckDB misreads; {help}", self.place);
            return self.cast(&format!("error({})", quote::text(&message)), wanted);
        }
        // PostgreSQL's widest numbers are floats only until the source declares something exact.
        let is_numeric = self.ty == Type::Float && self.stored_as.starts_with("numeric");
        let value = if is_numeric { self.sql.clone() } else { self.normalised() };
        match (&self.ty, wanted, self.engine) {
            (_, Type::Float, _) if is_numeric => {
                let hint =
                    ", a whole number too long for a float; declare the column as decimal(38,0) or text";
                let (before, after) = (quote::text(&format!("{} holds ", self.place)), quote::text(hint));
                format!(
                    "CASE WHEN abs({value}) > {} AND scale({value}) = 0 \
                     THEN concat({before}, {value}, {after})::float8 ELSE {value}::float8 END",
                    1_u64 << f64::MANTISSA_DIGITS
                )
            }
            (ty, wanted, _) if ty == wanted => value,
            (_, Type::Other(_), _) => value,
            (_, Type::Geometry, _) => self.geometry(&value),
            (Type::Text, ..) => self.parsed(&value, wanted),
            (Type::Unknown, Type::Text, _) | (Type::Unknown, _, Engine::Postgis) => self.cast(&value, wanted),
            (Type::Unknown, ..) => self.parsed(&format!("{value}::text"), wanted),
            (Type::Json, Type::Text, Engine::Duckdb) => format!("({value} ->> '$')"),
            (Type::Json, Type::Text, Engine::Postgis) => format!("({value} #>> '{{}}')"),
            (Type::Json, Type::List(_), Engine::Postgis) => self.parsed(&format!("{value}::text"), wanted),
            (Type::Geometry, Type::Text, _) => format!("ST_AsText({value})"),
            (_, Type::Json, Engine::Duckdb) => format!("to_json({value})"),
            (_, Type::Json, Engine::Postgis) => format!("to_jsonb({value})"),
            (Type::Float | Type::Decimal { .. }, Type::Int, _) => {
                let refusal = self.refusal(&format!("{value}::text"), wanted);
                format!("CASE WHEN {value} = trunc({value}) THEN {value}::bigint ELSE {refusal} END")
            }
            (Type::Float, Type::Text, Engine::Duckdb) => {
                format!("regexp_replace({value}::text, '[.]0$', '')")
            }
            (Type::Int, Type::Bool, _) => self.parsed(&format!("{value}::text"), wanted),
            _ => self.cast(&value, wanted),
        }
    }

    fn cast(&self, value: &str, ty: &Type) -> String {
        format!("{value}::{}", quote::type_name(ty, self.engine))
    }

    /// The value as the SQL type that holds its own type.
    fn normalised(&self) -> String {
        let Self { sql, ty, stored_as, .. } = self;
        let stored_as = match stored_as.as_str() {
            "varchar" => "text".into(),
            "double" | "double precision" => "float8".into(),
            "timestamp without time zone" => "timestamp".into(),
            other => other.replace("numeric(", "decimal("),
        };
        match ty {
            Type::Text if self.spelling.padded || self.spelling.defused => self.cell_text(),
            Type::Unknown | Type::Other(_) => sql.clone(),
            Type::Geometry if self.engine == Engine::Postgis && stored_as.starts_with("geometry") => {
                sql.clone()
            }
            _ if stored_as == quote::type_name(ty, self.engine) => sql.clone(),
            Type::Timestamp if stored_as.ends_with("with time zone") => format!("timezone('UTC', {sql})"),
            // By way of text, a four-byte 0.1 stays 0.1.
            Type::Float if matches!(stored_as.as_str(), "real" | "float") => format!("{sql}::text::float8"),
            // A dBASE field has `?` for neither.
            Type::Bool if self.engine == Engine::Duckdb => format!("try_cast({sql} AS boolean)"),
            Type::Json if self.engine == Engine::Duckdb => format!("to_json({sql})"),
            _ => self.cast(sql, ty),
        }
    }

    fn cell_text(&self) -> String {
        let mut text = self.sql.clone();
        if self.spelling.padded {
            text = format!("nullif(trim({text}, ' '), '')");
        }
        if self.spelling.defused {
            let starts: String =
                FORMULA_STARTS.iter().map(|&start| format!("\\x{:02x}", start as u32)).collect();
            text = format!("regexp_replace({text}, {}, '\\1')", quote::text(&format!("^'('*[{starts}])")));
        }
        text
    }

    fn parsed(&self, text: &str, wanted: &Type) -> String {
        let type_name = quote::type_name(wanted, self.engine);
        let trimmed = format!("trim({text})");
        let refusal = self.refusal(text, wanted);
        let pattern = match wanted {
            Type::Int => Some(WHOLE_NUMBER),
            Type::Date => Some(ISO_DATE),
            Type::Timestamp => Some(ISO_TIMESTAMP),
            _ => None,
        };
        let fits = |text: &str, pattern: &str| match self.engine {
            Engine::Duckdb => format!("regexp_matches({text}, '{pattern}')"),
            Engine::Postgis | Engine::Trino => format!("{text} ~ '{pattern}'"),
        };
        let cast = |text: &str| match self.engine {
            Engine::Duckdb => format!("try_cast({text} AS {type_name})"),
            Engine::Postgis if *wanted == Type::Int => format!("{text}::numeric::bigint"),
            Engine::Postgis | Engine::Trino => format!("nullif({text}, '')::{type_name}"),
        };
        let checked = |text: &str, value: String| match pattern {
            Some(pattern) => format!("CASE WHEN {} THEN {value} END", fits(text, pattern)),
            None => value,
        };
        let attempt = match (&self.spelling.notation, wanted) {
            (Notation::AmbiguousNumber, _) if wanted.is_number() => {
                format!("CASE WHEN NOT {} THEN {} END", fits(text, "[.,]"), cast(text))
            }
            (&Notation::Number(mark), _) if wanted.is_number() => {
                let grouping = if mark == ',' { '.' } else { ',' };
                let marks = quote::text(&format!("{mark}\u{2212}{grouping} '\u{a0}\u{202f}"));
                let plain = format!("translate({text}, {marks}, '.-')");
                checked(&plain, cast(&plain))
            }
            (Notation::Time(formats), Type::Date | Type::Timestamp) => {
                let formats: Vec<_> = formats.iter().map(|format| quote::text(format)).collect();
                format!("try_strptime({trimmed}, [{}])::{type_name}", formats.join(", "))
            }
            (_, Type::Timestamp) => {
                let in_utc = format!("timezone('UTC', {trimmed}::timestamptz)");
                let value = format!(
                    "CASE WHEN {} THEN {in_utc} ELSE {} END",
                    fits(&trimmed, HAS_ZONE),
                    cast(&trimmed)
                );
                checked(&trimmed, value)
            }
            (Notation::Zoned, Type::Date) => format!("{}::date", self.parsed(text, &Type::Timestamp)),
            (_, Type::List(_)) => cast(&match self.engine {
                Engine::Duckdb => format!(r"regexp_replace({trimmed}, '(?s)^\{{(.*)\}}$', '[\1]')"),
                Engine::Postgis | Engine::Trino => {
                    format!(r"regexp_replace({trimmed}, '^\[(.*)\]$', '{{\1}}')")
                }
            }),
            _ => checked(&trimmed, cast(&trimmed)),
        };
        format!("coalesce({attempt}, {refusal})")
    }

    /// NULL for blank `text`, and otherwise an error.
    pub fn refusal(&self, text: &str, wanted: &Type) -> String {
        let expected = match (wanted, &self.spelling.notation) {
            (_, Notation::AmbiguousNumber) if wanted.is_number() => {
                "may have a decimal mark or a thousands mark; add decimal='.' or decimal=',' to the source"
            }
            (Type::Int, _) => "is not a whole number",
            (Type::Float, _) => "is not a number",
            (Type::Date | Type::Timestamp, _) => &format!(
                "is not a {wanted} that can be read one way only; for 01/02/2024 in a file, add dates=dmy or dates=mdy"
            ),
            (Type::Geometry, _) => "is not geometry as WKT, WKB or GeoJSON",
            _ => &format!("is not a {wanted}"),
        };
        let (before, after) = (format!("{} holds `", self.place), format!("`, which {expected}"));
        let message = format!("concat({}, left({text}, 80), {})", quote::text(&before), quote::text(&after));
        let failure = match self.engine {
            Engine::Duckdb => format!("error({message})"),
            // PostgreSQL has no such function, but a failed cast shows its text.
            Engine::Postgis | Engine::Trino => {
                format!("{message}::bigint::text::{}", quote::type_name(wanted, self.engine))
            }
        };
        format!("CASE WHEN trim({text}) <> '' THEN {failure} END")
    }
}
