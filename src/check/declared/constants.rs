//! Values that are known before anything runs: params, settings and paths.

use std::fmt;

use crate::check::vocabulary::{LENGTH_UNITS, TIME_UNITS};
use crate::check::{Checker, Symbol, SymbolKind, listing, suggesting};
use crate::diagnostics::{Code, Diagnostic};
use crate::syntax::ast::{Call, Expr, ExprKind, Name, Operator};
use crate::syntax::tokens::{self, Kind, Token};
use crate::text::Span;
use crate::types::{Type, same_name};

/// How many params may wait on one another.
const MAX_PARAM_DEPTH: usize = 32;
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// In metres.
    Length(f64),
    /// In seconds.
    Duration(f64),
    Text(String),
    /// `date '2024-03-14'`
    Typed(String, Type),
    /// Of single values.
    List(Vec<Constant>),
}

impl Constant {
    /// What a command line or the environment means by `text`, where nothing says its type.
    pub fn read(text: &str) -> Self {
        let trimmed = text.trim();
        let digits = trimmed.trim_end_matches(char::is_alphabetic);
        let number = digits.trim_end().parse::<f64>().ok().filter(|number| number.is_finite());
        let has_leading_zero =
            trimmed.starts_with('0') && trimmed[1..].starts_with(|next: char| next.is_ascii_digit());
        let value = match (number, &trimmed[digits.len()..]) {
            _ if has_leading_zero => None,
            (Some(number), "") => Some(trimmed.parse().map_or(Self::Float(number), Self::Int)),
            (Some(number), unit) => Self::quantity(number, unit),
            (None, _) => trimmed.to_lowercase().parse().ok().map(Self::Bool),
        };
        value.unwrap_or_else(|| Self::Text(text.into()))
    }

    fn quantity(number: f64, unit: &str) -> Option<Self> {
        let size =
            |units: &[(&str, f64)]| Some(units.iter().find(|(name, _)| same_name(name, unit))?.1 * number);
        size(LENGTH_UNITS).map(Self::Length).or(size(TIME_UNITS).map(Self::Duration))
    }

    /// Reads `text` as a value of the same kind as `self`.
    fn read_alike(&self, text: &str) -> Option<Self> {
        Some(match (self, Self::read(text)) {
            (Self::Text(_), _) => Self::Text(text.into()),
            (Self::Typed(_, ty), _) => Self::Typed(text.into(), ty.clone()),
            (Self::List(items), _) => {
                let like = items.first().unwrap_or(&Self::Null);
                Self::List(list_items(text).iter().map(|item| like.read_alike(item)).collect::<Option<_>>()?)
            }
            (Self::Float(_), Self::Int(whole)) => Self::Float(whole as f64),
            (Self::Int(_) | Self::Float(_), value @ (Self::Float(_) | Self::Length(_)))
            | (Self::Null, value) => value,
            (Self::Int(_), _) => Self::Int(text.trim().parse().ok()?),
            (_, value) if std::mem::discriminant(self) == std::mem::discriminant(&value) => value,
            _ => return None,
        })
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(whole) => Some(whole as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// What it is, with its article.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Bool(_) => "true or false",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Length(_) => "a length",
            Self::Duration(_) => "a duration",
            Self::Text(_) => "text",
            Self::Typed(..) => "a typed value",
            Self::List(_) => "a list",
        }
    }

    fn ty(&self) -> Option<Type> {
        Some(match self {
            Self::Null | Self::Duration(_) => return None,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Float(_) | Self::Length(_) => Type::Float,
            Self::Text(_) => Type::Text,
            Self::Typed(_, ty) => ty.clone(),
            Self::List(items) => Type::list(items.first()?.ty()?),
        })
    }

    fn operate(&self, operator: Operator, right: &Self) -> Option<Self> {
        use {Constant::*, Operator::*};
        let float = |a: f64, b: f64| {
            let value = match operator {
                Add => a + b,
                Subtract => a - b,
                Multiply => a * b,
                Divide => a / b,
                _ => return None,
            };
            value.is_finite().then_some(value)
        };
        match (self, operator, right) {
            (Text(_) | Int(_) | Typed(..), Concat, Text(_) | Int(_) | Typed(..)) => {
                Some(format!("{self}{right}")).filter(|text| text.len() <= MAX_TEXT_BYTES).map(Text)
            }
            (Int(a), Add, Int(b)) => a.checked_add(*b).map(Int),
            (Int(a), Subtract, Int(b)) => a.checked_sub(*b).map(Int),
            (Int(a), Multiply, Int(b)) => a.checked_mul(*b).map(Int),
            (Length(a), Add | Subtract, Length(b)) => float(*a, *b).map(Length),
            (Length(a), Multiply | Divide, _) => float(*a, right.number()?).map(Length),
            (_, Multiply, Length(b)) => float(self.number()?, *b).map(Length),
            _ => float(self.number()?, right.number()?).map(Float),
        }
    }
}

/// The items of `a, b` or of `['a', 'b']`. Only those in quotes can hold a comma.
fn list_items(text: &str) -> Vec<String> {
    let written = |token: &Token| &text[token.start..token.end];
    let mut items = tokens::scan(text, 0..text.len());
    items.retain(|token| !matches!(written(token), "[" | "," | "]"));
    if items.iter().all(|token| token.kind == Kind::Text) {
        return items.iter().map(|token| text[token.start + 1..token.end - 1].replace("''", "'")).collect();
    }
    let bare = text.trim_matches(['[', ']']).split(',').map(str::trim).filter(|item| !item.is_empty());
    bare.map(|item| item.trim_matches('\'').to_owned()).collect()
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => write!(f, "null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value}"),
            Self::Length(metres) => write!(f, "{metres}m"),
            Self::Duration(seconds) => write!(f, "{seconds}s"),
            Self::Text(text) | Self::Typed(text, _) => f.write_str(text),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub struct Param<'a> {
    pub name: &'a Name,
    default: Option<&'a Expr>,
    state: State,
}

enum State {
    Waiting,
    Evaluating,
    /// Needs a value from outside, which is an error only if the param is used.
    Unset(Box<Diagnostic>),
    Done(Option<Constant>),
}

impl<'a> Param<'a> {
    pub fn new(name: &'a Name, default: Option<&'a Expr>) -> Self {
        Self { name, default, state: State::Waiting }
    }

    /// The environment variable that it reads.
    pub fn variable(&self) -> Option<&str> {
        match &environment_call(self.default?)?.arguments.first()?.kind {
            ExprKind::Text(variable) => Some(variable.as_str()),
            _ => None,
        }
    }
}

fn environment_call(expr: &Expr) -> Option<&Call> {
    match &expr.kind {
        ExprKind::Call(call) if call.engine.is_none() && call.name.is("env") => Some(call),
        _ => None,
    }
}

impl Checker<'_> {
    pub fn check_params(&mut self) {
        for (given, value) in &self.options.params {
            if self.declared.param_names.all(given).is_empty() && !self.declared.may_lack(given) {
                let span = self.argument("--param", &format!("{given}={value}")).span;
                let name = Name { text: given.clone(), span: Span { end: span.start + given.len(), ..span } };
                let error =
                    Diagnostic::new(Code::BAD_PARAM, name.span, format!("there is no param `{given}`"));
                let known = || self.declared.param_names.names();
                let error = suggesting(error, &name, known(), || match known().next() {
                    Some(_) => format!("the params are {}", listing(known(), "and")),
                    None => format!("declare it: `param {given} = …`"),
                });
                self.report(error);
            }
        }
        for param in 0..self.declared.params.len() {
            self.evaluate_param(param, 0);
            self.index_declaration(|checker| checker.param_symbol(param));
        }
    }

    fn param_symbol(&self, param: usize) -> Symbol {
        let param = &self.declared.params[param];
        let value = if let State::Done(value) = &param.state { value.as_ref() } else { None };
        let is_public = |default: &Expr| self.texts.is_public(default.span);
        let shown = value.filter(|_| param.variable().is_none() && param.default.is_none_or(is_public));
        Symbol {
            kind: SymbolKind::Param,
            name: param.name.text.clone(),
            definition: Some(param.name.span),
            ty: value.and_then(Constant::ty),
            origin: shown.map(|value| crate::secrets::mask(&format!("= {value}"))).unwrap_or_default(),
        }
    }

    fn evaluate_param(&mut self, index: usize, depth: usize) {
        let Param { name, default, state: State::Waiting } = self.declared.params[index] else { return };
        self.declared.params[index].state = State::Evaluating;
        let given = self.options.params.iter().rfind(|(given, _)| name.is(given));
        let mut outside =
            given.map(|(given, value)| (value, self.argument("--param", &format!("{given}={value}")).span));
        let mut unset = format!("pass `--param {0}=…`, or give it a default: `param {0} = …`", name.text);
        let mut default = default;
        if let Some(call) = default.and_then(environment_call) {
            let [Expr { kind: ExprKind::Text(variable), span }, fallback @ ..] = &call.arguments[..] else {
                let error = Diagnostic::new(
                    Code::BAD_PARAM,
                    call.name.span,
                    "`env` takes a variable's name in quotes",
                );
                self.declared.params[index].state = State::Done(None);
                return self.report(error.help("write `env('NAME')` or `env('NAME', default)`"));
            };
            outside = outside.or(self.options.environment.get(variable).map(|value| (value, *span)));
            unset = format!("set the environment variable {variable}, or pass `--param {}=…`", name.text);
            default = fallback.first();
        }
        let state = match (default.map(|default| self.evaluate(default, depth + 1)), outside) {
            (Some(Some(like)), Some((text, span))) => State::Done(like.read_alike(text).or_else(|| {
                let message = format!("the param `{}` must be {}", name.text, like.kind());
                let error = Diagnostic::new(Code::BAD_PARAM, span, message).also(name.span, "declared here");
                self.fail(error.help(format!("give a value like its default, `{like}`")))
            })),
            (Some(value), _) => State::Done(value),
            (None, Some((text, _))) => State::Done(Some(Constant::read(text))),
            (None, None) => {
                let error = Diagnostic::new(
                    Code::BAD_PARAM,
                    name.span,
                    format!("the param `{}` has no value", name.text),
                );
                State::Unset(Box::new(error.help(unset)))
            }
        };
        self.declared.params[index].state = state;
    }

    /// The param that `name` refers to. An imported file's param with no default takes its importer's.
    pub fn param(&self, name: &Name) -> Option<usize> {
        let own = self.declared.param_names.find(name)?;
        let all = self.declared.param_names.all(&name.text).iter().rev().map(|&(_, param)| param);
        std::iter::once(own)
            .chain(all)
            .find(|&param| self.declared.params[param].default.is_some())
            .or(Some(own))
    }

    pub fn param_value(&mut self, param: usize, used: Span) -> Option<Constant> {
        self.param_value_at(param, used, 0)
    }

    fn param_value_at(&mut self, param: usize, used: Span, depth: usize) -> Option<Constant> {
        if depth <= MAX_PARAM_DEPTH {
            self.evaluate_param(param, depth);
        }
        self.index_name(used, |checker| checker.param_symbol(param));
        let Param { name, state, .. } = &self.declared.params[param];
        let message = match state {
            State::Done(value) => return value.clone(),
            State::Unset(error) => return self.fail(Diagnostic::clone(error)),
            State::Evaluating => format!("the param `{}` depends on itself", name.text),
            State::Waiting => format!("more than {MAX_PARAM_DEPTH} params each depend on a later one"),
        };
        self.fail(Diagnostic::new(Code::CYCLE, used, message).also(name.span, "declared here"))
    }

    /// `None` after a mistake.
    pub fn constant(&mut self, expr: &Expr) -> Option<Constant> {
        self.evaluate(expr, 0)
    }

    fn evaluate(&mut self, expr: &Expr, depth: usize) -> Option<Constant> {
        let value = match &expr.kind {
            ExprKind::Error => return None,
            ExprKind::Null => Some(Constant::Null),
            ExprKind::Bool(value) => Some(Constant::Bool(*value)),
            ExprKind::Text(text) | ExprKind::Crs(text) => Some(Constant::Text(text.clone())),
            ExprKind::Number(digits) => return self.number_literal(digits, expr.span),
            ExprKind::Quantity { number, unit } => return self.quantity(number, unit, expr.span),
            ExprKind::Column { qualifier: None, name } => {
                return match self.param(name) {
                    Some(param) => self.param_value_at(param, name.span, depth),
                    None => self.unknown_param(name),
                };
            }
            ExprKind::Negate(value) => match &value.kind {
                ExprKind::Number(digits) => return self.number_literal(&format!("-{digits}"), expr.span),
                _ => self.evaluate(value, depth)?.operate(Operator::Multiply, &Constant::Int(-1)),
            },
            ExprKind::Binary { operator, left, right } => {
                let (left, right) = (self.evaluate(left, depth), self.evaluate(right, depth));
                left?.operate(*operator, &right?)
            }
            ExprKind::Cast { value, ty, lenient: false } => {
                match (self.evaluate(value, depth)?, self.type_named(ty)) {
                    (_, Type::Error) => return None,
                    (value @ (Constant::Text(_) | Constant::Int(_) | Constant::Float(_)), ty) => {
                        Some(if ty == Type::Text {
                            Constant::Text(value.to_string())
                        } else {
                            Constant::Typed(value.to_string(), ty)
                        })
                    }
                    _ => None,
                }
            }
            ExprKind::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.evaluate(item, depth)).collect();
                let items: Vec<_> = items.into_iter().collect::<Option<_>>()?;
                (!items.iter().any(|item| matches!(item, Constant::List(_)))).then_some(Constant::List(items))
            }
            _ => None,
        };
        value.or_else(|| {
            let help = match environment_call(expr) {
                Some(_) => "`env` can only be a param's default: `param name = env('NAME')`",
                None => "write a literal or a param; join text with `||`, and scale a length with `*`",
            };
            let error = Diagnostic::new(Code::BAD_CONSTANT, expr.span, "this must be a constant");
            self.fail(error.label("cannot be worked out before running").help(help))
        })
    }

    fn unknown_param(&mut self, name: &Name) -> Option<Constant> {
        if self.declared.may_lack(&name.text) {
            return None;
        }
        let error = Diagnostic::new(Code::BAD_PARAM, name.span, format!("there is no param `{}`", name.text));
        let declare =
            || format!("declare it with `param {0} = …`; text goes in single quotes: `'{0}'`", name.text);
        self.fail(suggesting(
            error.label("needs a constant"),
            name,
            self.declared.param_names.names(),
            declare,
        ))
    }

    fn number_literal(&mut self, digits: &str, span: Span) -> Option<Constant> {
        let digits = digits.replace('_', "");
        let value = match digits.contains(['.', 'e', 'E']) {
            true => digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Constant::Float),
            false => digits.parse().ok().map(Constant::Int),
        };
        value.or_else(|| {
            let error = Diagnostic::new(Code::BAD_CONSTANT, span, "this number is too large");
            self.fail(error.help("an int has 64 bits, and a float, such as `1e19`, reaches 1e308"))
        })
    }

    fn quantity(&mut self, number: &str, unit: &Name, span: Span) -> Option<Constant> {
        let number = self.number_literal(number, span)?.number()?;
        if let Some(value) = Constant::quantity(number, &unit.text) {
            return Some(value);
        }
        let error = Diagnostic::new(Code::UNKNOWN_UNIT, unit.span, format!("`{}` is not a unit", unit.text));
        let meant = match unit.text.to_lowercase().trim_end_matches('s') {
            "meter" | "metre" => "m",
            "kilometer" | "kilometre" | "km" => "km",
            "feet" | "foot" => "ft",
            "mile" => "mi",
            "yard" => "yd",
            "sec" | "second" => "s",
            "minute" | "min" => "min",
            "hr" | "hour" => "h",
            "day" => "d",
            "week" => "w",
            _ => {
                let names =
                    |units: &'static [(&str, f64)]| listing(units.iter().map(|&(name, _)| name), "or");
                let help =
                    format!("lengths take {}; durations take {}", names(LENGTH_UNITS), names(TIME_UNITS));
                return self.fail(error.help(help));
            }
        };
        self.report(error.help(format!("write `{number}{meant}`")).fix(
            format!("Change to `{meant}`"),
            unit.span,
            meant,
        ));
        Constant::quantity(number, meant)
    }
}
