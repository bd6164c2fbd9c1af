//! The one table of functions: signature, doc line, example and SQL per engine. It feeds the
//! checker, the SQL, hover, completion and the docs.

mod aggregates;
mod casts;
mod date_format;
mod operators;
mod reference;
mod regex;
mod signature;
mod table;
mod template;

pub use aggregates::AggregateFunction;
pub use casts::{MAX_DIGITS, can_cast, common_type, is_quoted};
pub use operators::resolve_operator;
pub use reference::reference;
pub use signature::{Parameter, Signature, Slot};
pub use table::{all, find, helper};
pub use template::Template;

use crate::types::{Engine, Type};
use template::Sql;

#[derive(Debug, PartialEq)]
pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    /// Reads `geom` when called with no argument.
    pub defaults_to_geom: bool,
    /// Gives a wrong answer unless the working CRS is known.
    pub needs_crs: bool,
    pub overloads: Vec<Overload>,
    pub examples: Vec<Example>,
}

/// One signature of a function, with its SQL.
#[derive(Debug, PartialEq)]
pub struct Overload {
    pub name: &'static str,
    pub signature: Signature,
    pub role: Role,
    /// Tests its first argument, or that list's items, for equality.
    pub compares: bool,
    /// Chooses between its arguments by the engine's own comparison of whole values.
    pub orders: bool,
    sql: Sql,
}

/// What the lowering must know of a function, beyond its SQL.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Plain,
    /// Tells of a geometry's own vertices, so it takes the geometry as it is stored.
    Describes,
    /// A spatial predicate whose answer depends on a degenerate shape's form.
    Relates,
    /// Combines two geometries, so one place must have one longitude.
    Overlays,
    /// Takes the centroid, so a shape that is cut at the antimeridian must be made whole.
    Centres,
    /// Gives a new value at each call.
    Volatile,
}

/// An expression and its value as JSON, in a row of a mapping whose working CRS is EPSG:25833.
#[derive(Debug, PartialEq)]
pub struct Example {
    pub expression: &'static str,
    pub value: &'static str,
}

/// What the checker knows of an argument.
pub struct Argument<'a> {
    pub ty: &'a Type,
    /// Its value if it is constant text: a regex or a date format is checked before running.
    pub text: Option<&'a str>,
}

/// A signature that fits. The checker casts each argument to its parameter's type.
pub struct Resolved<T> {
    pub chosen: T,
    pub parameters: Vec<Type>,
    pub result: Type,
}

/// Why no signature fits, in the user's words.
#[derive(Debug)]
pub struct Mismatch {
    /// The argument at fault, if one is.
    pub argument: Option<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Mismatch {
    fn new(message: impl Into<String>) -> Self {
        Self { argument: None, message: message.into(), help: None }
    }

    fn at(self, argument: usize) -> Self {
        Self { argument: Some(argument), ..self }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl Function {
    pub fn resolve(&'static self, arguments: &[Argument]) -> Result<Resolved<&'static Overload>, Mismatch> {
        let signatures: Vec<_> = self.overloads.iter().map(|overload| &overload.signature).collect();
        let Resolved { chosen, parameters, result } = signature::choose(self.name, &signatures, arguments)?;
        let chosen = &self.overloads[chosen];
        if !arguments.iter().any(|argument| *argument.ty == Type::Error) {
            let cast = parameters.iter().zip(arguments).map(|(ty, given)| Argument { ty, text: given.text });
            chosen.sql.check(&cast.collect::<Vec<_>>())?;
        }
        Ok(Resolved { chosen, parameters, result })
    }

    /// Such as `round(x: float, digits: int) -> float`.
    pub fn signatures(&self) -> Vec<String> {
        self.overloads.iter().map(|overload| overload.signature.written(self.name)).collect()
    }
}

impl Overload {
    pub fn runs_on(&self, engine: Engine) -> bool {
        self.sql.runs_on(engine)
    }

    /// The SQL for a call that [`Function::resolve`] accepted. Here a constant int's `text` may be
    /// its digits, which allows simpler SQL.
    pub fn template(&self, arguments: &[Argument], engine: Engine) -> Template {
        self.sql.template(arguments, engine).expect("the checker resolved this call")
    }
}
