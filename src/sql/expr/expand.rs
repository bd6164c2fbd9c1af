//! Fills in the templates of the function table, so that each argument is evaluated once.
//!
//! PostgreSQL gets a SQL function where it can inline one, and otherwise PL/pgSQL: a SQL function
//! that is called from another is planned afresh for every row. DuckDB's macros only substitute, so
//! an argument that is used twice is first bound by a lambda. Trino gets the same, written in place.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::Context;
use crate::crs::Crs;
use crate::functions::{self, Signature, Slot, Template};
use crate::sql::quote;
use crate::types::{Engine, Type};

/// A longer template becomes a routine, to keep statements readable.
const LONGEST_INLINE: usize = 110;

#[derive(Clone)]
pub struct Operand {
    pub sql: String,
    /// A column or a constant, which may be written more than once.
    pub is_cheap: bool,
}

impl Operand {
    pub fn cheap(sql: String) -> Self {
        Self { sql, is_cheap: true }
    }

    pub fn costly(sql: String) -> Self {
        Self { sql, is_cheap: false }
    }
}

pub struct Call<'a> {
    pub name: &'a str,
    pub signature: &'a Signature,
    pub result: &'a Type,
    pub template: Template,
    /// A helper has one definition, so its name alone can name its routine.
    pub is_helper: bool,
}

pub fn helper(name: &str, operands: Vec<Operand>, context: &mut dyn Context) -> String {
    let constant = |operand: &Operand| operand.sql.trim_end_matches("::bigint").parse::<i64>().ok();
    if let ("clamp", [value, low, high]) = (name, &operands[..])
        && let [Some(value), Some(low), Some(high)] = [value, low, high].map(constant)
    {
        return enclose(value.clamp(low, high).to_string());
    }
    let helper = functions::helper(name);
    let result = helper.signature.result.fixed().unwrap_or(Type::Unknown);
    let template = helper.template(&[], context.engine());
    Call { name, signature: &helper.signature, result: &result, template, is_helper: true }
        .expand(operands, context)
}

impl Call<'_> {
    /// Safe to use as an operand.
    pub fn expand(&self, operands: Vec<Operand>, context: &mut dyn Context) -> String {
        let sql = &self.template.sql;
        let nests = sql.contains("lambda ") || sql.contains("SELECT ") || sql.starts_with("BEGIN ");
        let is_trino = context.engine() == Engine::Trino;
        let nests = nests || is_trino && sql.contains(" -> ");
        let mut uses = vec![0; operands.len()];
        for hole in holes(sql).filter(|hole| sql[hole.clone()].starts_with('$')) {
            self.arguments(&sql[hole.start + 1..hole.end], operands.len()).for_each(|at| uses[at] += 1);
        }
        let shared: Vec<bool> = uses.iter().map(|&uses| uses > 1 || nests).collect();
        let must_bind = |at: usize| shared[at] && !operands[at].is_cheap;
        let binds = (0..operands.len()).any(must_bind);
        let is_long = sql.len() > LONGEST_INLINE && !self.signature.repeats && !is_trino;

        let wants_routine = is_long || (context.engine() == Engine::Postgis && (binds || nests));
        let routine = wants_routine.then(|| self.define(&shared, !binds && !nests, context));
        let call = |operands: &[Operand], context: &mut dyn Context| match &routine {
            Some(routine) => format!("{routine}({})", listed(operands)),
            None => enclose(self.fill(sql, operands, context)),
        };
        if !binds || context.engine() == Engine::Postgis {
            return call(&operands, context);
        }
        // Every costly argument goes into the list, since a lambda's body may hold no subquery.
        let variable = format!("_{}{}", self.name, if is_trino { "_of" } else { "" });
        let costly: Vec<usize> = (0..operands.len()).filter(|&at| !operands[at].is_cheap).collect();
        let mut inside = operands.clone();
        let item = if let [only] = costly[..] {
            inside[only] = Operand::cheap(variable.clone());
            operands[only].sql.clone()
        } else if is_trino {
            (1..)
                .zip(&costly)
                .for_each(|(field, &at)| inside[at] = Operand::cheap(format!("{variable}[{field}]")));
            format!(
                "ROW({})",
                costly.iter().map(|&at| operands[at].sql.as_str()).collect::<Vec<_>>().join(", ")
            )
        } else {
            costly.iter().for_each(|&at| inside[at] = Operand::cheap(format!("{variable}['p{at}']")));
            let fields: Vec<_> = costly.iter().map(|&at| format!("'p{at}': {}", operands[at].sql)).collect();
            format!("{{{}}}", fields.join(", "))
        };
        let body = call(&inside, context);
        match is_trino {
            true => format!("transform(ARRAY[{item}], {variable} -> {body})[1]"),
            false => format!("list_transform([{item}], lambda {variable}: {body})[1]"),
        }
    }

    /// The arguments that `$name` stands for.
    fn arguments(&self, name: &str, count: usize) -> Range<usize> {
        let parameters = &self.signature.parameters;
        match (name.parse::<usize>(), parameters.iter().position(|parameter| parameter.name == name)) {
            (Ok(number), _) => number - 1..number,
            (_, Some(at)) if self.signature.repeats && at + 1 == parameters.len() => at..count,
            (_, Some(at)) => at..at + 1,
            _ => 0..0,
        }
    }

    fn define(&self, shared: &[bool], can_inline: bool, context: &mut dyn Context) -> String {
        let parameters = &self.signature.parameters;
        let operand =
            |(at, &is_cheap): (usize, &bool)| Operand { sql: format!("_{}", parameters[at].name), is_cheap };
        let mut operands: Vec<_> = shared.iter().enumerate().map(operand).collect();
        let definition = match context.engine() {
            Engine::Duckdb | Engine::Trino => {
                format!("({}) AS {}", listed(&operands), self.fill(&self.template.sql, &operands, context))
            }
            Engine::Postgis => {
                operands.iter_mut().for_each(|operand| operand.is_cheap = true);
                postgres_function(
                    self.signature,
                    &self.fill(&self.template.sql, &operands, context),
                    can_inline,
                )
            }
        };
        if self.is_helper {
            let is_inline = can_inline && context.engine() == Engine::Postgis;
            return context
                .routine(&format!("{}{}", self.name, if is_inline { "_inline" } else { "" }), &definition);
        }
        let [a, b, c, ..]: [u8; 32] = Sha256::digest(&definition).into();
        context.routine(&format!("{}_{a:02x}{b:02x}{c:02x}", self.name), &definition)
    }

    fn fill(&self, template: &str, operands: &[Operand], context: &mut dyn Context) -> String {
        let mut sql = String::new();
        let mut done = 0;
        for hole in holes(template) {
            if hole.start < done {
                continue;
            }
            sql += &template[done..hole.start];
            let name = &template[hole.start + 1..hole.end];
            done = hole.end;
            if template[hole].starts_with('$') {
                sql += &self.placeholder(name, operands, context);
                continue;
            }
            let inside = &template[done + 1..closing(template, done)];
            done += inside.len() + 2;
            let arguments =
                split_list(inside).into_iter().map(|part| self.operand(part, operands, context)).collect();
            sql += &self.call(name, arguments, context);
        }
        sql + &template[done..]
    }

    fn placeholder(&self, name: &str, operands: &[Operand], context: &mut dyn Context) -> String {
        match (name, name.strip_prefix("text").and_then(|number| number.parse::<usize>().ok())) {
            ("type", _) => quote::type_name(self.result, context.engine()),
            ("srid", _) => context.srid(),
            ("now", _) => enclose(context.run_start()),
            (_, Some(number)) => quote::text(&self.template.texts[number - 1]),
            _ => listed(&operands[self.arguments(name, operands.len())]),
        }
    }

    /// An argument that the template passes to a helper.
    fn operand(&self, template: &str, operands: &[Operand], context: &mut dyn Context) -> Operand {
        let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        let is_cheap = match template.strip_prefix('$') {
            Some(name) => {
                is_word(name) && self.arguments(name, operands.len()).all(|at| operands[at].is_cheap)
            }
            None => is_word(template) || code(template).next().is_none(),
        };
        let sql = self.fill(template, operands, context);
        Operand { sql: if is_cheap { sql } else { enclose(sql) }, is_cheap }
    }

    fn call(&self, name: &str, arguments: Vec<Operand>, context: &mut dyn Context) -> String {
        if !matches!(name, "to_crs" | "point_to_crs" | "from_crs") {
            return helper(name, arguments, context);
        }
        let (geometry, engine) = (&arguments[0].sql, context.engine());
        let other = self.template.crs.clone().unwrap_or_else(Crs::wgs84);
        match (context.crs().cloned(), name) {
            (Some(working), "from_crs") => context.transform(geometry, &other, &working, true),
            (Some(working), _) => context.transform(geometry, &working, &other, name == "point_to_crs"),
            // The working CRS is not visible, but the column itself may know it.
            (None, _) => {
                let to = quote::text(&other.definition);
                match (engine, name) {
                    (Engine::Duckdb | Engine::Trino, _) => {
                        format!("ST_Transform({geometry}, {to}, true)::geometry")
                    }
                    (Engine::Postgis, "to_crs" | "point_to_crs") => {
                        format!("ST_Transform({geometry}, {to}::text)")
                    }
                    (Engine::Postgis, _) => {
                        format!("ST_Transform({geometry}, {to}::text, {})", context.srid())
                    }
                }
            }
        }
    }
}

/// `STABLE`, because PostgreSQL will not inline an `IMMUTABLE` function that calls a stable one,
/// such as `to_jsonb`, and would run an immutable `fail` while planning.
fn postgres_function(signature: &Signature, body: &str, can_inline: bool) -> String {
    let ty = |slot: &Slot| match (slot, slot.fixed()) {
        (_, Some(ty)) => quote::type_name(&ty, Engine::Postgis),
        (Slot::ListOfSame, _) => "anycompatiblearray".into(),
        (Slot::Decimal, _) => "numeric".into(),
        (Slot::AsJson, _) => "jsonb".into(),
        _ => "anycompatible".into(),
    };
    let parameters: Vec<_> =
        signature.parameters.iter().map(|it| format!("_{} {}", it.name, ty(&it.slot))).collect();
    let (language, body) = match can_inline {
        true => ("sql", format!("SELECT {body}")),
        false if body.starts_with("BEGIN ") => ("plpgsql", body.to_owned()),
        false => ("plpgsql", format!("BEGIN RETURN {body}; END")),
    };
    format!(
        "({}) RETURNS {} LANGUAGE {language} STABLE PARALLEL SAFE AS {}",
        parameters.join(", "),
        ty(&signature.result),
        quote::body(&body)
    )
}

fn listed(operands: &[Operand]) -> String {
    operands.iter().map(|operand| operand.sql.as_str()).collect::<Vec<_>>().join(", ")
}

/// The characters outside quotes, each with its offset and the number of brackets around it.
fn code(sql: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut depth) = (None, 0usize);
    sql.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '(' | '[' | '{') => {
                depth += 1;
                return Some((at, c, depth - 1));
            }
            (None, _) => {
                depth = depth.saturating_sub(usize::from(")]}".contains(c)));
                return Some((at, c, depth));
            }
        }
        None
    })
}

/// Where each `$name` and `@name` is.
fn holes(template: &str) -> impl Iterator<Item = Range<usize>> {
    code(template).filter(|(_, c, _)| "$@".contains(*c)).map(|(at, ..)| {
        let name = template[at + 1..].bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_');
        at..at + 1 + name.count()
    })
}

fn closing(template: &str, opening: usize) -> usize {
    let end = code(&template[opening..]).find(|&(_, c, depth)| c == ')' && depth == 0);
    opening + end.expect("balanced brackets in a template").0
}

/// The items of a comma-separated list of SQL expressions.
pub fn split_list(sql: &str) -> Vec<&str> {
    let commas = code(sql).filter(|&(_, c, depth)| c == ',' && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    let item = |end: usize| sql[std::mem::replace(&mut start, end + 1)..end].trim();
    commas.chain([sql.len()]).map(item).filter(|item| !item.is_empty()).collect()
}

/// Adds parentheses, unless `sql` has no operator outside its own.
pub fn enclose(sql: String) -> String {
    let is_tight = code(&sql).all(|(_, c, depth)| depth > 0 || c.is_alphanumeric() || "_.:()[]".contains(c));
    if is_tight { sql } else { format!("({sql})") }
}
