//! Escape hatches: an engine's own functions, and raw SQL with placeholders.

use std::ops::Range;

use super::{Scope, mistaken};
use crate::check::{Checker, listing, suggesting};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind, Input, RawPart, RawSql};

use crate::syntax::ast::{self, Name};
use crate::syntax::words;
use crate::text::{Span, Texts};
use crate::types::{Engine, Type};

const GATHER: &str = "array_agg";

/// `{name}` or `{qualifier.name}`; or either within `array_agg(…)`, for an engine's own aggregate to read.
pub struct Placeholder {
    range: Range<usize>,
    span: Span,
    qualifier: Option<Name>,
    pub name: Name,
    gathers: bool,
}

/// Braces within SQL's quotes and comments, or around anything but a name, are the SQL's own.
pub fn placeholders(sql: &ast::RawSql, texts: &Texts) -> Vec<Placeholder> {
    let text = sql.text.as_str();
    // SQL from YAML may be spelt otherwise in its file.
    let is_verbatim = texts.slice(sql.span) == text;
    let span = |start, end| match is_verbatim {
        true => Span::new(sql.span.file, sql.span.start + start, sql.span.start + end),
        false => sql.span,
    };
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(next) = text[at..].find(['{', '\'', '"', '-', '/']) {
        let start = at + next;
        at = start + 1;
        let skipped = [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/")];
        if let Some((_, close)) = skipped.into_iter().find(|(open, _)| text[start..].starts_with(open)) {
            at = text[at..].find(close).map_or(text.len(), |end| at + end + close.len());
        } else if text[start..].starts_with('{') {
            let name_at = |from: usize| {
                let end = from + name_length(&text[from..])?;
                Some((Name { text: words::read_name(&text[from..end]), span: span(from, end) }, end))
            };
            let gathers = text[at..].strip_prefix(GATHER).is_some_and(|rest| rest.starts_with('('));
            let (from, close) = if gathers { (at + GATHER.len() + 1, ")}") } else { (at, "}") };
            let Some((first, end)) = name_at(from) else { continue };
            let (qualifier, (name, end)) =
                match text[end..].starts_with('.').then(|| name_at(end + 1)).flatten() {
                    Some(second) => (Some(first), second),
                    None => (None, (first, end)),
                };
            if text[end..].starts_with(close) {
                at = end + close.len();
                found.push(Placeholder { range: start..at, span: span(start, at), qualifier, name, gathers });
            }
        }
    }
    found
}

/// The length of the bare or quoted name that `text` starts with.
fn name_length(text: &str) -> Option<usize> {
    if text.starts_with('"') {
        let mut end = 0;
        while text[end..].starts_with('"') {
            end += text[end + 1..].find('"')? + 2;
        }
        return Some(end);
    }
    let end = text.find(|letter| !words::continues_word(letter)).unwrap_or(text.len());
    words::is_word(&text[..end]).then_some(end)
}

impl Checker<'_> {
    fn engine(&mut self, name: &Name) -> Option<Engine> {
        Engine::named(&name.text).or_else(|| {
            let error =
                Diagnostic::new(Code::WRONG_ENGINE, name.span, format!("there is no engine `{}`", name.text));
            let names = Engine::ALL.map(Engine::name);
            self.fail(suggesting(error, name, names, || format!("write {}", listing(names, "or"))))
        })
    }

    /// Records that what is at `span` runs only on `engines`.
    pub fn tie(&mut self, engines: &[Engine], span: Span, what: &str) {
        if engines.len() == Engine::ALL.len() || engines.is_empty() {
            return;
        }
        let titles = |engines: &[Engine]| {
            engines.iter().map(|engine| engine.title()).collect::<Vec<_>>().join(" and ")
        };
        let label = format!("only for {}", titles(engines));
        match (self.options.target, &self.current.tied) {
            (Some(target), _) if !engines.contains(&target) => {
                let error = Diagnostic::new(
                    Code::WRONG_ENGINE,
                    span,
                    format!("{what} does not run on {}", target.title()),
                );
                let help = format!(
                    "use {}, or give each engine its SQL: `sql({} $$…$$, {} $$…$$)`",
                    titles(engines),
                    engines[0].name(),
                    target.name()
                );
                self.report(error.label(label).help(help));
            }
            (None, Some((earlier, first))) if !earlier.iter().any(|engine| engines.contains(engine)) => {
                let error =
                    Diagnostic::new(Code::WRONG_ENGINE, span, "no engine can run this mapping").label(label);
                let error = error.also(*first, format!("only for {}", titles(earlier)));
                self.report(error.help("keep to one engine's functions and SQL"));
            }
            (_, Some((earlier, _))) if earlier.len() <= engines.len() => {}
            _ => self.current.tied = Some((engines.to_vec(), span)),
        }
    }

    pub fn engine_call(&mut self, engine: &Name, name: &Name, arguments: Vec<Expr>, span: Span) -> Expr {
        let Some(known) = self.engine(engine) else { return mistaken(span) };
        self.tie(&[known], span, &format!("`{}.{}`", known.name(), name.text));
        Expr {
            kind: ExprKind::EngineCall { engine: known, name: name.text.clone(), arguments },
            ty: Type::Unknown,
            span,
        }
    }

    pub fn raw_expression(&mut self, scope: &mut Scope, variants: &[ast::RawSql], span: Span) -> Expr {
        let variants = self.raw(variants, span, |checker, found| {
            let at = |kind| ast::Expr { kind, span: found.span };
            let mut value =
                at(ast::ExprKind::Column { qualifier: found.qualifier.clone(), name: found.name.clone() });
            if found.gathers {
                let (name, arguments) = (Name { text: GATHER.into(), span: found.span }, vec![value]);
                let call = ast::Call {
                    engine: None,
                    name,
                    arguments,
                    distinct: false,
                    order_by: Vec::new(),
                    filter: None,
                };
                value = at(ast::ExprKind::Call(Box::new(call)));
            }
            RawPart::Placeholder(checker.expr(scope, &value))
        });
        Expr { kind: ExprKind::Sql(variants), ty: Type::Unknown, span }
    }

    pub fn raw_statements(&mut self, variants: &[ast::RawSql], span: Span) -> Vec<RawSql<Input>> {
        self.raw(variants, span, |checker, found| {
            let is_plain = found.qualifier.is_none() && !found.gathers;
            if let Some(param) = checker.param(&found.name)
                && is_plain
                && checker.declared.relations.find(&found.name).is_none()
            {
                // As in `table schema_param.ways`, the param holds a name.
                let name = checker.param_value(param, found.span).map(|value| value.to_string());
                return RawPart::Name(name.unwrap_or_default());
            }
            let declared = if !is_plain {
                let error = Diagnostic::new(
                    Code::UNKNOWN_SOURCE,
                    found.span,
                    "a statement's placeholder must name a source or a param",
                );
                checker.fail(error.help("write `{SOURCE}` for its rows, and name their columns in plain SQL"))
            } else {
                checker.relation(&found.name)
            };
            let (input, row) = checker.read(declared, found.name.span);
            if let Some(geom) = checker.geom_of(&row) {
                checker.use_column(geom);
            }
            RawPart::Placeholder(input)
        })
    }

    fn raw<T>(
        &mut self,
        variants: &[ast::RawSql],
        span: Span,
        mut fill: impl FnMut(&mut Self, &Placeholder) -> RawPart<T>,
    ) -> Vec<RawSql<T>> {
        let mut checked: Vec<RawSql<T>> = Vec::new();
        for sql in variants {
            let Some(engine) = self.engine(&sql.engine) else { continue };
            if let Some(first) = checked.iter().find(|other| other.engine == engine) {
                let message = format!("the SQL for {} is given twice", engine.title());
                self.report(
                    Diagnostic::new(Code::DUPLICATE_NAME, sql.engine.span, message)
                        .also(first.span, "first here"),
                );
                continue;
            }
            let (mut parts, mut at) = (Vec::new(), 0);
            for found in placeholders(sql, self.texts) {
                parts.push(RawPart::Text(sql.text[at..found.range.start].into()));
                parts.push(fill(self, &found));
                at = found.range.end;
            }
            parts.push(RawPart::Text(sql.text[at..].into()));
            checked.push(RawSql { engine, parts, span: sql.span });
        }
        if checked.len() == variants.len() {
            self.tie(&checked.iter().map(|sql| sql.engine).collect::<Vec<_>>(), span, "this SQL");
        }
        checked
    }
}
