//! Codelists: rules become a `CASE`, and a file becomes a lookup.

use std::rc::Rc;

use super::constants::Constant;
use super::declarations::Declared;
use crate::catalog::Location;
use crate::check::expr::{Scope, boolean, joined, mistaken};
use crate::check::pipeline::mappings::Flow;
use crate::check::pipeline::row::Row;
use crate::check::{Checker, Symbol, SymbolKind, listing, suggesting, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::functions;
use crate::ir::{Expr, ExprKind, LookupTable, Operator};
use crate::syntax::ast::{self, CodelistBody, Name, Pattern, Place};
use crate::text::Span;
use crate::types::Type;

pub struct CodelistDeclaration<'a> {
    ast: &'a ast::Codelist,
    /// Its file, declared as a source.
    pub source: Option<usize>,
    /// `None` after a mistake.
    checked: Option<Rc<Codelist>>,
}

struct Codelist {
    body: Body,
    default: Option<Expr>,
    case_sensitive: bool,
    ty: Type,
}

enum Body {
    Rules(Vec<(Test, Span, Expr)>),
    File { source: usize, key: Name, value: Name },
}

enum Test {
    Exact(Constant),
    Like(String),
    Regex(String),
    Blank,
}

fn text(value: &str, span: Span) -> Expr {
    Expr { kind: ExprKind::Text(value.into()), ty: Type::Text, span }
}

impl<'a> Checker<'a> {
    pub fn declare_codelist(&mut self, ast: &'a ast::Codelist, span: Span) {
        let mut source = None;
        if let CodelistBody::File(path) = &ast.body {
            let is_for_reader = |setting: &&ast::Setting| {
                vocabulary::READ_FILE.iter().any(|known| setting.name.is(known.name))
            };
            let settings = ast.settings.iter().filter(is_for_reader).cloned().collect();
            let file = ast::Source {
                name: ast.name.clone(),
                place: Place::File(path.clone()),
                settings,
                columns: Vec::new(),
            };
            let index = self.declare_source(file, span, &[]);
            let declared = &mut self.declared.sources[index];
            declared.implicit = true;
            if let Some(Location::File(file)) = &mut declared.location {
                file.settings.entry("types".into()).or_insert_with(|| "text".into());
            }
            source = Some(index);
        }
        self.declared.codelists.push(CodelistDeclaration { ast, source, checked: None });
    }

    pub fn check_codelists(&mut self) {
        for index in 0..self.declared.codelists.len() {
            let CodelistDeclaration { ast, source, .. } = self.declared.codelists[index];
            let errors = self.errors;
            let checked = self.check_codelist(ast, source).filter(|_| errors == self.errors);
            self.declared.codelists[index].checked = checked.map(Rc::new);
            self.index_declaration(|checker| checker.codelist_symbol(index));
        }
    }

    fn codelist_symbol(&self, index: usize) -> Symbol {
        let CodelistDeclaration { ast, source, checked } = &self.declared.codelists[index];
        Symbol {
            kind: SymbolKind::Codelist,
            name: ast.name.text.clone(),
            definition: Some(ast.name.span),
            ty: checked.as_ref().map(|codelist| codelist.ty.clone()),
            origin: source.map(|source| self.declared.sources[source].summary()).unwrap_or_default(),
        }
    }

    fn check_codelist(&mut self, ast: &ast::Codelist, source: Option<usize>) -> Option<Codelist> {
        let legal = [vocabulary::CODELIST, vocabulary::CODELIST_FILE, vocabulary::READ_FILE];
        let settings = self.settings(
            &ast.settings,
            if source.is_some() { &legal } else { &legal[..1] },
            "this codelist",
        );
        let case_sensitive =
            settings.value("case_sensitive").and_then(|value| self.boolean(value)).unwrap_or(false);
        let mut default = settings.value("default").map(|value| self.codelist_value(value));
        let rules = match &ast.body {
            CodelistBody::Rules(rules) => rules,
            CodelistBody::File(path) => {
                let [key, value] =
                    ["key", "value"].map(|name| settings.value(name).map(|value| self.word(value)));
                let (Some(key), Some(value)) = (key, value) else {
                    let error = Diagnostic::new(
                        Code::MISSING_SETTING,
                        path.span,
                        "a codelist file needs `key=` and `value=`",
                    );
                    let error = error.help("name its two columns, as in `key=code value=label`");
                    return if settings.incomplete { None } else { self.fail(error) };
                };
                let body = Body::File { source: source?, key: key?, value: value? };
                let ty = self.lookup(&body, case_sensitive, text("", path.span))?.ty;
                return Some(Codelist { body, default, case_sensitive, ty });
            }
        };
        let (mut tests, mut values) = (Vec::new(), Vec::new());
        let mut last: Option<Span> = None;
        for rule in rules {
            if let Some(otherwise) = last.take() {
                let error =
                    Diagnostic::new(Code::MISPLACED_EXPRESSION, rule.span, "this rule can never apply");
                self.report(error.also(otherwise, "takes all that is left").help("put `else` last"));
            }
            let value = self.codelist_value(&rule.value);
            if rule.pattern == Pattern::Else {
                if let Some(setting) = settings.span("default") {
                    let error = Diagnostic::new(
                        Code::BAD_SETTING,
                        setting,
                        "`default=` and `else` say the same thing",
                    );
                    self.report(error.also(rule.span, "the other").help("keep one"));
                }
                (default, last) = (Some(value), Some(rule.span));
            } else if let Some(test) = self.test_of(&rule.pattern, case_sensitive) {
                tests.push((test, rule.span));
                values.push(value);
            }
        }
        let has_default = default.is_some();
        values.extend(default);
        let (mut values, ty) = self.unify(values, "the values of this codelist");
        let default = if has_default { values.pop() } else { None };
        let rules = tests.into_iter().zip(values).map(|((test, span), value)| (test, span, value)).collect();
        Some(Codelist { body: Body::Rules(rules), default, case_sensitive, ty })
    }

    fn codelist_value(&mut self, value: &ast::Expr) -> Expr {
        self.literal(&mut Scope::new(&Flow::new(Row::default(), ""), "a codelist"), value)
    }

    fn test_of(&mut self, pattern: &Pattern, case_sensitive: bool) -> Option<Test> {
        let (Pattern::Exact(written) | Pattern::Like(written) | Pattern::Regex(written)) = pattern else {
            return Some(Test::Blank);
        };
        match (pattern, self.constant(written)?) {
            (Pattern::Like(_), Constant::Text(like)) => Some(Test::Like(like)),
            (Pattern::Regex(_), Constant::Text(regex)) => {
                self.matches_regex(text("", written.span), &regex, case_sensitive, written.span);
                Some(Test::Regex(regex))
            }
            (Pattern::Exact(_), Constant::Null) => {
                let error = Diagnostic::new(Code::BAD_CONSTANT, written.span, "nothing equals NULL");
                self.fail(error.help("`blank` fits NULL and empty text").suggest(
                    "Change to `blank`",
                    written.span,
                    "blank",
                ))
            }
            (Pattern::Exact(_), value) if !matches!(value, Constant::List(_)) => Some(Test::Exact(value)),
            (_, other) => self.wrong_value(written, "text in single quotes", &other),
        }
    }

    fn builtin(&mut self, name: &str, arguments: Vec<Expr>, span: Span) -> Expr {
        self.apply(functions::find(name).expect("a function in the table"), arguments, span)
    }

    fn matches_regex(&mut self, key: Expr, regex: &str, case_sensitive: bool, span: Span) -> Expr {
        let mut arguments = vec![key, text(regex, span)];
        arguments.extend((!case_sensitive).then(|| text("i", span)));
        self.builtin("regexp_matches", arguments, span)
    }

    /// A call of the codelist.
    pub fn translate(&mut self, index: usize, name: &Name, arguments: Vec<Expr>, span: Span) -> Expr {
        self.index_name(name.span, |checker| checker.codelist_symbol(index));
        let Ok([code]) = <[Expr; 1]>::try_from(arguments) else {
            let error = Diagnostic::new(
                Code::BAD_ARGUMENTS,
                span,
                format!("the codelist `{}` takes one code", name.text),
            );
            return self.mistake(error.help(format!("write `{}(column)`", name.text)));
        };
        let Some(codelist) = self.declared.codelists[index].checked.clone() else { return mistaken(span) };
        if matches!(code.ty, Type::Geometry | Type::List(_)) {
            let message = format!("a codelist translates single codes, but this is {}", code.ty);
            return self.mistake(Diagnostic::new(Code::BAD_ARGUMENTS, code.span, message));
        }
        let Body::Rules(rules) = &codelist.body else {
            let key = self.convert(code, &Type::Text);
            let found = self.lookup(&codelist.body, codelist.case_sensitive, key).unwrap_or(mistaken(span));
            // An empty cell is no value.
            let found = match found.ty {
                Type::Text => self.builtin("nullif", vec![found, text("", span)], span),
                _ => Expr { span, ..found },
            };
            let Some(default) = codelist.default.clone() else { return found };
            let default = self.convert(default, &found.ty);
            return self.builtin("coalesce", vec![found, default], span);
        };
        if !self.may_repeat(&code, 2 * rules.len()) {
            return mistaken(span);
        }
        let branch = |(test, at, value): &(Test, Span, Expr)| {
            (self.test(test, &code, codelist.case_sensitive, *at), value.clone())
        };
        let branches: Vec<_> = rules.iter().map(branch).collect();
        let kind = match (branches.is_empty(), codelist.default.clone()) {
            (true, default) => default.map_or(ExprKind::Null, |default| default.kind),
            (false, default) => ExprKind::Case { branches, otherwise: default.map(Box::new) },
        };
        Expr { kind, ty: codelist.ty.clone(), span }
    }

    fn test(&mut self, test: &Test, code: &Expr, case_sensitive: bool, span: Span) -> Expr {
        let key = self.convert(code.clone(), &Type::Text);
        match test {
            Test::Exact(number @ (Constant::Int(_) | Constant::Float(_))) if code.ty.is_number() => {
                let flow = Flow::new(Row::default(), "");
                let number = self.constant_expr(&mut Scope::new(&flow, "a codelist"), number.clone(), span);
                self.operate(Operator::Equal, code.clone(), number, span)
            }
            Test::Exact(value) => {
                let exact = value.to_string();
                let mut sides = [key, text(&exact, span)];
                if !case_sensitive && exact.chars().any(char::is_alphabetic) {
                    sides[0] = self.builtin("lower", vec![sides[0].clone()], span);
                    // Beyond ASCII, only the engine knows what its `lower` gives.
                    sides[1] = match exact.is_ascii() {
                        true => text(&exact.to_lowercase(), span),
                        false => self.builtin("lower", vec![sides[1].clone()], span),
                    };
                }
                let [key, exact] = sides;
                joined(Operator::Equal, key, exact, span)
            }
            Test::Like(like) => {
                let (value, pattern) = (Box::new(key), Box::new(text(like, span)));
                boolean(ExprKind::Like { value, pattern, ignore_case: !case_sensitive }, span)
            }
            Test::Regex(regex) => self.matches_regex(key, regex, case_sensitive, span),
            Test::Blank => {
                let is_null = boolean(ExprKind::IsNull(Box::new(code.clone())), span);
                joined(Operator::Or, is_null, joined(Operator::Equal, key, text("", span), span), span)
            }
        }
    }

    fn lookup(&mut self, body: &Body, case_sensitive: bool, key: Expr) -> Option<Expr> {
        let Body::File { source, key: key_name, value: value_name } = body else { return None };
        let span = key.span;
        // A codelist's geometry is never read, and must not decide the working CRS.
        let frame = self.current.frame.clone();
        let (mut input, row) = self.read(Some(Declared::Source(*source)), span);
        (self.current.frame, input.geom) = (frame, None);
        let [key_column, value] = [key_name, value_name].map(|name| {
            let found = self.find_column(&row, &name.text, name.span).map(|slot| slot.id);
            if found.is_none() && !row.lenient {
                let error = Diagnostic::new(
                    Code::UNKNOWN_COLUMN,
                    name.span,
                    format!("the file has no column `{}`", name.text),
                );
                self.report(suggesting(error, name, row.names(), || {
                    format!("it has {}", listing(row.names(), "and"))
                }));
            }
            found
        });
        self.complete_input(&mut input);
        let table = Box::new(LookupTable { input, key: key_column?, value: value?, case_sensitive });
        let ty = self.program.column(table.value).ty.clone();
        Some(Expr { kind: ExprKind::Lookup { table, key: Box::new(key) }, ty, span })
    }
}
