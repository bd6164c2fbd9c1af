//! `name=value` settings, and their values by kind. Each reader gives `None` after a mistake.

use std::path::PathBuf;
use std::time::Duration;

use super::constants::Constant;
use crate::catalog::{Format, TableName};
use crate::check::{Checker, listing, suggesting, vocabulary};
use crate::crs::Crs;
use crate::diagnostics::{Code, Diagnostic, closest};
use crate::syntax::ast::{Expr, ExprKind, Name, Setting};
use crate::text::Span;

/// What other tools call our settings.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("max_distance", &["distance", "radius", "max_dist", "maxdistance", "max_distance_m", "dist", "buffer"]),
    ("k", &["n", "limit", "count", "neighbors", "neighbours"]),
    ("geometry", &["geom", "wkt", "wkb", "geometry_column", "geom_col"]),
    ("x", &["lon", "lng", "longitude", "easting"]),
    ("y", &["lat", "latitude", "northing"]),
    ("crs", &["srid", "srs", "epsg"]),
    ("key", &["id", "pk", "primary_key"]),
    ("layer", &["sheet", "table"]),
    ("delimiter", &["sep", "separator", "delim"]),
    ("join", &["how", "type", "join_type"]),
    ("power", &["p"]),
];

/// The settings that were given, under their proper names.
#[derive(Default)]
pub struct GivenSettings<'s> {
    given: Vec<(&'static str, &'s Setting)>,
    /// One was not understood, and may be the one that seems missing.
    pub incomplete: bool,
}

impl<'s> GivenSettings<'s> {
    fn get(&self, name: &str) -> Option<&'s Setting> {
        self.given.iter().find(|(given, _)| *given == name).map(|&(_, setting)| setting)
    }

    pub fn value(&self, name: &str) -> Option<&'s Expr> {
        self.get(name).map(|setting| &setting.value)
    }

    /// Covers `name=value`.
    pub fn span(&self, name: &str) -> Option<Span> {
        self.get(name).map(whole)
    }
}

pub fn whole(setting: &Setting) -> Span {
    let (name, value) = (setting.name.span, setting.value.span);
    if name.file == value.file && name.start <= value.end { name.to(value) } else { value }
}

impl Checker<'_> {
    /// A misspelt setting is reported, and then taken as the one that it resembles.
    pub fn settings<'s>(
        &mut self,
        given: &'s [Setting],
        legal: &[&'static [vocabulary::Setting]],
        owner: &str,
    ) -> GivenSettings<'s> {
        let names = || legal.iter().flat_map(|settings| settings.iter()).map(|setting| setting.name);
        let mut settings = GivenSettings::default();
        for setting in given {
            let name = &setting.name;
            if let Some(exact) = names().find(|legal| name.is(legal)) {
                if let Some(first) = settings.get(exact).filter(|first| first.name.is(exact)) {
                    let error = Diagnostic::new(
                        Code::BAD_SETTING,
                        whole(setting),
                        format!("`{exact}` is given twice"),
                    );
                    self.report(error.also(whole(first), "first given here").help("keep one"));
                }
                settings.given.insert(0, (exact, setting));
                continue;
            }
            let synonym = SYNONYMS.iter().find(|(_, others)| others.iter().any(|other| name.is(other)));
            let synonym = synonym.and_then(|(ours, _)| names().find(|legal| legal == ours));
            let misspelt = closest(&name.text, names()).filter(|_| name.text.len() > 2);
            let message = format!("{owner} has no setting `{}`", name.text);
            let error = Diagnostic::new(Code::UNKNOWN_SETTING, name.span, message);
            let Some(meant) = synonym.or(misspelt) else {
                settings.incomplete = true;
                self.report(error.help(help_for_stray(name, names().collect())));
                continue;
            };
            let (error, title) =
                (error.help(format!("did you mean `{meant}`?")), format!("Change to `{meant}`"));
            let is_certain = synonym.is_none()
                && meant.len() > 5
                && strsim::osa_distance(&name.text, meant) == 1
                && !given.iter().any(|other| other.name.is(meant));
            self.report(if is_certain {
                error.fix(title, name.span, meant)
            } else {
                error.suggest(title, name.span, meant)
            });
            settings.given.push((meant, setting));
        }
        settings
    }

    pub fn wrong_value<T>(&mut self, expr: &Expr, wanted: &str, found: &Constant) -> Option<T> {
        let message = match self.quote(expr.span) {
            Some(written) => format!("expected {wanted}, but found `{written}`"),
            None => format!("expected {wanted}"),
        };
        let error =
            Diagnostic::new(Code::BAD_SETTING, expr.span, message).label(format!("this is {}", found.kind()));
        self.fail(match &expr.kind {
            ExprKind::Text(text) if !matches!(Constant::read(text), Constant::Text(_)) => {
                error.help("write it without quotes").suggest("Remove the quotes", expr.span, text)
            }
            _ => error,
        })
    }

    /// A bare name stands for itself, unless it is a param.
    pub fn setting_value(&mut self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::Column { qualifier: None, name } if self.param(name).is_none() => {
                (!self.declared.mistaken.contains(&crate::check::fold(&name.text)))
                    .then(|| Constant::Text(name.text.clone()))
            }
            _ => self.constant(expr),
        }
    }

    pub fn word(&mut self, expr: &Expr) -> Option<Name> {
        match self.setting_value(expr)? {
            Constant::Text(text) if !text.is_empty() => Some(Name { text, span: expr.span }),
            other => match &expr.kind {
                // Only a text param can stand for a name.
                ExprKind::Column { name, .. } if !matches!(other, Constant::Text(_)) => Some(name.clone()),
                _ => self.wrong_value(expr, "a name", &other),
            },
        }
    }

    /// The name of an output, which may become a file's.
    pub fn new_name(&mut self, expr: &Expr) -> Option<Name> {
        let name = self.word(expr)?;
        if name.text.contains(['/', '\\', '.']) {
            let error =
                Diagnostic::new(Code::BAD_SETTING, name.span, format!("`{}` is not a plain name", name.text));
            return self.fail(
                error.help("give a name alone, such as `unmatched`; the rows go beside the main output"),
            );
        }
        Some(name)
    }

    /// `a` or `(a, b)`.
    pub fn words(&mut self, expr: &Expr) -> Vec<Name> {
        match &expr.kind {
            ExprKind::Tuple(items) | ExprKind::List(items) => {
                items.iter().filter_map(|item| self.word(item)).collect()
            }
            _ => self.word(expr).into_iter().collect(),
        }
    }

    pub fn choice(&mut self, expr: &Expr, setting: &str, choices: &[&'static str]) -> Option<&'static str> {
        let word = Name { text: self.setting_value(expr)?.to_string(), span: expr.span };
        choices.iter().copied().find(|choice| word.is(choice)).or_else(|| {
            let error = Diagnostic::new(
                Code::BAD_SETTING,
                word.span,
                format!("`{setting}` cannot be `{}`", word.text),
            );
            self.fail(suggesting(error, &word, choices.iter().copied(), || {
                format!("write {}", listing(choices, "or"))
            }))
        })
    }

    pub fn boolean(&mut self, expr: &Expr) -> Option<bool> {
        match self.setting_value(expr)? {
            Constant::Bool(value) => Some(value),
            other => self.wrong_value(expr, "`true` or `false`", &other),
        }
    }

    /// A whole number from `least` up.
    pub fn count<T: TryFrom<i64>>(&mut self, expr: &Expr, what: &str, least: i64) -> Option<T> {
        let value = self.constant(expr)?;
        let whole =
            if let Constant::Int(whole) = value { Some(whole).filter(|&whole| whole >= least) } else { None };
        let message = match whole.map(T::try_from) {
            Some(Ok(count)) => return Some(count),
            Some(Err(_)) => format!("`{what}` is too large"),
            None => format!("`{what}` must be a whole number, {least} or more"),
        };
        let found = if value.number().is_some() { value.to_string() } else { value.kind().into() };
        self.fail(Diagnostic::new(Code::BAD_SETTING, expr.span, message).label(format!("this is {found}")))
    }

    pub fn duration(&mut self, expr: &Expr) -> Option<Duration> {
        match self.constant(expr)? {
            Constant::Duration(seconds) if (1.0..1e12).contains(&seconds) => {
                Some(Duration::from_secs_f64(seconds))
            }
            other => self.wrong_value(expr, "a duration, such as `30min`, `24h` or `7d`", &other),
        }
    }

    pub fn crs(&mut self, expr: &Expr) -> Option<Crs> {
        let value = self.setting_value(expr)?;
        let written = value.to_string();
        if let Some(crs) = Crs::parse(&written) {
            return Some(crs);
        }
        let error = Diagnostic::new(Code::UNKNOWN_CRS, expr.span, "mapc does not know this CRS");
        let digits = written.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let meant = match digits.parse() {
            _ if written.replace(' ', "").eq_ignore_ascii_case("wgs84") => Some(Crs::wgs84()),
            code => code.ok().and_then(Crs::from_epsg),
        };
        let Some(crs) = meant else {
            let help =
                "write an EPSG code such as `EPSG:25833`, or the CRS's WKT or PROJ string in single quotes";
            return self.fail(error.help(help));
        };
        let (title, code) = (format!("Change to `{}`", crs.definition), crs.definition.clone());
        let message = format!("`{written}` is not how a CRS is written");
        let error = Diagnostic { message, ..error }.help(format!("write `{code}`"));
        let is_certain = matches!(expr.kind, ExprKind::Number(_));
        self.report(if is_certain {
            error.fix(title, expr.span, code)
        } else {
            error.suggest(title, expr.span, code)
        });
        Some(crs)
    }

    pub fn format(&mut self, expr: &Expr) -> Option<Format> {
        let word = self.word(expr)?;
        Format::named(&word.text).or_else(|| {
            let error =
                Diagnostic::new(Code::BAD_SETTING, word.span, format!("there is no format `{}`", word.text));
            let names = Format::NAMES.iter().flat_map(|(_, names)| names.iter().copied());
            let all = || format!("write {}", listing(Format::NAMES.iter().map(|(_, names)| names[0]), "or"));
            self.fail(suggesting(error, &word, names, all))
        })
    }

    /// Usable from the current folder.
    pub fn path(&mut self, expr: &Expr) -> Option<PathBuf> {
        match self.constant(expr)? {
            Constant::Text(path) if path.contains("://") => {
                let error =
                    Diagnostic::new(Code::UNSUPPORTED, expr.span, "this cannot be a URL of this kind");
                self.fail(
                    error.help("`source NAME = file` reads http and https URLs; anything else needs a path"),
                )
            }
            Constant::Text(path) if !path.is_empty() => {
                Some(self.options.shortened(self.texts.get(expr.span.file).folder().join(path)))
            }
            other => self.wrong_value(expr, "a path", &other),
        }
    }

    pub fn table_name(&mut self, parts: &[Name]) -> Option<TableName> {
        let mut name = Vec::new();
        for part in parts {
            match self.param(part).map(|param| self.param_value(param, part.span)) {
                Some(Some(Constant::Text(value))) => name.extend(value.split('.').map(str::to_owned)),
                Some(None) => return None,
                _ => name.push(part.text.clone()),
            }
        }
        if name.len() > 3 || name.iter().any(String::is_empty) {
            let message = format!("`{}` is not a table's name", name.join("."));
            let error = Diagnostic::new(Code::BAD_SETTING, parts.first()?.span, message);
            return self.fail(error.help("write `table` or `schema.table`"));
        }
        Some(TableName(name))
    }
}

/// For a setting that resembles none of the `legal` ones.
fn help_for_stray(name: &Name, legal: Vec<&str>) -> String {
    let owners = |stage: &'static str, words: &'static [vocabulary::Word]| {
        let takes = words.iter().filter(|word| word.settings.iter().any(|setting| name.is(setting.name)));
        takes.map(move |word| format!("{stage} {}", word.name))
    };
    let owners: Vec<_> =
        owners("match", vocabulary::MATCH_KINDS).chain(owners("reduce", vocabulary::REDUCE_FORMS)).collect();
    match owners.len() {
        1 | 2 => format!("`{}` belongs to {}", name.text, listing(owners, "and")),
        _ if legal.is_empty() => "it takes no settings".into(),
        _ => format!("it takes {}", listing(legal, "and")),
    }
}
