//! The names that files declare. All files share them, and each file prefers its own.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use super::codelists::CodelistDeclaration;
use super::constants::Param;
use crate::catalog::Format;
use crate::check::expr::units::Frame;
use crate::check::outputs::destinations::Planned;
use crate::check::pipeline::row::Shape;
use crate::check::sources::locations::SourceDeclaration;
use crate::check::{Checker, Symbol, SymbolKind, fold, listing, suggesting, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{self, Relation};
use crate::syntax::ast::{self, ExprKind, ItemKind, Name, Place, Stage, StageKind};
use crate::text::{FileId, Span};

/// Something that has rows. Indexes the lists of [`Declarations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Declared {
    Source(usize),
    Mapping(usize),
    Rejects(usize),
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Stages(&'a [Stage]),
    Sql(&'a [ast::RawSql]),
}

/// A mapping's `from` or `with`.
#[derive(Clone)]
pub struct NamedRelation {
    pub name: Name,
    /// `None` after a mistake.
    pub declared: Option<Declared>,
}

pub struct MappingDeclaration<'a> {
    pub name: Name,
    pub span: Span,
    pub body: Body<'a>,
    pub base: Option<NamedRelation>,
    pub with: Option<NamedRelation>,
    pub frame: Option<Frame>,
    pub every: Option<Duration>,
    pub into: Vec<Planned>,
    pub reads: Vec<(Declared, Span)>,
    /// Its place in the program, and what it gives, once it is checked.
    pub checked: Option<(usize, Rc<Shape>)>,
}

pub struct RejectsDeclaration {
    pub name: Name,
    pub mapping: usize,
    pub shape: Option<Rc<Shape>>,
}

/// Each name's declarations, in order.
pub struct Table<T> {
    by_name: HashMap<String, Vec<(Span, T)>>,
    names: Vec<String>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { by_name: HashMap::new(), names: Vec::new() }
    }
}

impl<T: Copy> Table<T> {
    pub fn all(&self, name: &str) -> &[(Span, T)] {
        self.by_name.get(&fold(name)).map_or(&[], Vec::as_slice)
    }

    /// The declaration in the name's own file, else the one nearest the entry.
    pub fn find(&self, name: &Name) -> Option<T> {
        let all = self.all(&name.text);
        all.iter().find(|(span, _)| span.file == name.span.file).or(all.last()).map(|&(_, value)| value)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Fails with the place of an earlier declaration that is in the same file, or `clashes`.
    fn add(&mut self, name: &Name, value: T, clashes: impl Fn(T) -> bool) -> Result<(), Span> {
        let all = self.by_name.entry(fold(&name.text)).or_default();
        if let Some(&(first, _)) =
            all.iter().find(|&&(span, other)| span.file == name.span.file || clashes(other))
        {
            return Err(first);
        }
        if all.is_empty() {
            self.names.push(name.text.clone());
        }
        all.push((name.span, value));
        Ok(())
    }
}

#[derive(Default)]
pub struct Declarations<'a> {
    pub params: Vec<Param<'a>>,
    pub param_names: Table<usize>,
    pub sources: Vec<SourceDeclaration>,
    pub mappings: Vec<MappingDeclaration<'a>>,
    pub rejects: Vec<RejectsDeclaration>,
    pub relations: Table<Declared>,
    pub codelists: Vec<CodelistDeclaration<'a>>,
    pub codelist_names: Table<usize>,
    /// The folded names of declarations that did not parse.
    pub mistaken: HashSet<String>,
    /// A declaration or an import failed, and any name may be missing for that reason.
    pub incomplete: bool,
    /// The mappings that `--mapping` names.
    pub chosen: Vec<usize>,
    /// The folded columns that each unseen source of the program is known to have.
    pub found_columns: HashSet<(usize, String)>,
}

impl Declarations<'_> {
    pub fn name_of(&self, declared: Declared) -> &Name {
        match declared {
            Declared::Source(source) => &self.sources[source].ast.name,
            Declared::Mapping(mapping) => &self.mappings[mapping].name,
            Declared::Rejects(rejects) => &self.rejects[rejects].name,
        }
    }

    /// Whether a reported mistake may be why `name` is not declared.
    pub fn may_lack(&self, name: &str) -> bool {
        self.incomplete || self.mistaken.contains(&fold(name))
    }
}

impl<'a> Checker<'a> {
    pub fn declare(&mut self) {
        let items =
            || self.files.iter().flat_map(|(file, tree)| tree.items.iter().map(move |item| (*file, item)));
        let items: Vec<(FileId, &'a ast::Item)> = items().collect();
        for (_, item) in &items {
            match &item.kind {
                ItemKind::Param { name, default } => {
                    let added = self.declared.param_names.add(name, self.declared.params.len(), |_| false);
                    self.report_duplicate(name, added);
                    self.declared.params.push(Param::new(name, default.as_ref()));
                }
                ItemKind::Error { name: Some(name) } => _ = self.declared.mistaken.insert(fold(&name.text)),
                ItemKind::Error { name: None } => self.declared.incomplete = true,
                ItemKind::Import { settings, .. } => {
                    _ = self.settings(settings, &[vocabulary::IMPORT], "`import`")
                }
                _ => {}
            }
        }
        self.check_params();

        let mut frames: HashMap<FileId, (Span, Frame)> = HashMap::new();
        for (file, item) in &items {
            if let ItemKind::Crs(value) = &item.kind {
                let frame = self.crs(value).map_or(Frame::Mistaken, Frame::Known);
                if let Some((first, _)) = frames.insert(*file, (item.span, frame)) {
                    let error =
                        Diagnostic::new(Code::DUPLICATE_NAME, item.span, "the working CRS is set twice");
                    let help =
                        "keep one; a mapping can have its own, as in `mapping m from a crs=EPSG:25833`";
                    self.report(error.also(first, "first set here").help(help));
                }
            }
        }

        let taken = items.iter().filter_map(|(_, item)| match &item.kind {
            ItemKind::Source(ast::Source { name, .. }) | ItemKind::Mapping(ast::Mapping { name, .. }) => {
                Some(fold(&name.text))
            }
            _ => None,
        });
        let taken: HashSet<String> = taken.collect();
        let mut headers = Vec::new();
        for (file, item) in items {
            let frame = frames.get(&file).map(|(_, frame)| frame.clone());
            match &item.kind {
                ItemKind::Source(source) => {
                    let index = self.declare_source(source.clone(), item.span, &[vocabulary::SOURCE]);
                    self.declare_relation(Declared::Source(index));
                }
                ItemKind::Codelist(codelist) => {
                    let index = self.declared.codelists.len();
                    let added = self.declared.codelist_names.add(&codelist.name, index, |_| false);
                    self.report_duplicate(&codelist.name, added);
                    self.declare_codelist(codelist, item.span);
                }
                ItemKind::Mapping(mapping) => {
                    let body = match &mapping.body {
                        ast::MappingBody::Stages(stages) => Body::Stages(stages),
                        ast::MappingBody::Sql(variants) => Body::Sql(variants),
                    };
                    self.declare_mapping(mapping.name.clone(), item.span, body, &mapping.settings, frame);
                    headers.push(Some(mapping));
                }
                ItemKind::Pipeline(stages) => {
                    let name = self
                        .name_for_pipeline(stages.first().map_or(item.span, |stage| stage.keyword), &taken);
                    self.declare_mapping(name, item.span, Body::Stages(stages), &[], frame);
                    headers.push(None);
                }
                _ => {}
            }
        }
        self.choose_mappings();
        self.link_producers();
        for (mapping, header) in headers.into_iter().enumerate() {
            self.resolve_sides(mapping, header);
        }
    }

    fn report_duplicate(&mut self, name: &Name, added: Result<(), Span>) {
        if let Err(first) = added {
            let error = Diagnostic::new(
                Code::DUPLICATE_NAME,
                name.span,
                format!("`{}` is declared twice", name.text),
            );
            self.report(error.label("again here").also(first, "first here").help("rename one of them"));
        }
    }

    fn declare_relation(&mut self, declared: Declared) {
        let name = self.declared.name_of(declared).clone();
        let is_source = |declared| matches!(declared, Declared::Source(_));
        // Outputs are named after mappings and rejects, so those must differ across files too.
        let added =
            self.declared.relations.add(&name, declared, |other| !is_source(other) && !is_source(declared));
        self.report_duplicate(&name, added);
        if !is_source(declared) {
            self.index_declaration(|checker| checker.relation_symbol(declared));
        }
    }

    /// The file's stem, where that is free.
    fn name_for_pipeline(&self, span: Span, taken: &HashSet<String>) -> Name {
        let path = self.texts.get(span.file).path.as_deref();
        let stem = path.and_then(|path| path.file_stem()?.to_str()).map(str::to_owned);
        let numbered = format!("result_{}", self.declared.mappings.len() + 1);
        let mut names = stem.into_iter().chain(["result".to_owned()]);
        let text =
            names.find(|name| self.declared.relations.all(name).is_empty() && !taken.contains(&fold(name)));
        Name { text: text.unwrap_or(numbered), span: span.before() }
    }

    fn declare_mapping(
        &mut self,
        name: Name,
        span: Span,
        body: Body<'a>,
        settings: &[ast::Setting],
        frame: Option<Frame>,
    ) {
        let settings = self.settings(settings, &[vocabulary::MAPPING], "a mapping");
        let every = settings.value("every").and_then(|every| self.duration(every));
        let own_frame = settings.value("crs").map(|crs| self.crs(crs).map_or(Frame::Mistaken, Frame::Known));
        let stages = match body {
            Body::Stages(stages) => stages,
            Body::Sql(_) => &[],
        };
        let into = stages.iter().filter_map(|stage| self.plan_destination(stage, &name.text)).collect();
        let mapping = self.declared.mappings.len();
        self.declared.mappings.push(MappingDeclaration {
            name,
            span,
            body,
            base: None,
            with: None,
            frame: own_frame.or(frame),
            every,
            into,
            reads: Vec::new(),
            checked: None,
        });
        self.declare_relation(Declared::Mapping(mapping));
        let rejects =
            stages.iter().filter_map(|stage| stage.settings.iter().find(|it| it.name.is("rejects")));
        for setting in rejects {
            if let Some(name) = self.new_name(&setting.value) {
                self.declared.rejects.push(RejectsDeclaration { name, mapping, shape: None });
                self.declare_relation(Declared::Rejects(self.declared.rejects.len() - 1));
            }
        }
    }

    fn choose_mappings(&mut self) {
        for wanted in &self.options.mappings {
            let name = self.argument("--mapping", wanted);
            let found =
                self.declared.relations.all(wanted).iter().find_map(|&(_, declared)| match declared {
                    Declared::Mapping(mapping) => Some(mapping),
                    _ => None,
                });
            if let Some(mapping) = found {
                self.declared.chosen.push(mapping);
            } else if !self.declared.may_lack(wanted) {
                let known = || self.declared.mappings.iter().map(|mapping| mapping.name.text.as_str());
                let error = Diagnostic::new(
                    Code::UNKNOWN_SOURCE,
                    name.span,
                    format!("there is no mapping `{wanted}`"),
                );
                let error = suggesting(error, &name, known(), || {
                    format!("the mappings are {}", listing(known(), "and"))
                });
                self.report(error);
            }
        }
    }

    fn resolve_sides(&mut self, mapping: usize, header: Option<&ast::Mapping>) {
        // A side that nothing reads is still named here.
        for name in header.into_iter().flat_map(|header| header.from.iter().chain(&header.with)) {
            self.index_relation(name);
        }
        let declaration = &self.declared.mappings[mapping];
        let Body::Stages(stages) = declaration.body else { return };
        let chosen = self.declared.chosen.contains(&mapping);
        let start = stages.first().map_or(declaration.span, |stage| stage.keyword);
        let needs_with =
            stages.iter().find(|stage| matches!(stage.kind, StageKind::Match { source: None, .. }));
        let (from, with) = header.map_or((None, None), |header| (header.from.as_ref(), header.with.as_ref()));
        let alone = header.is_none();
        let base = self.side(from, ("--base", &self.options.base), chosen, ("base", Some(start), alone));
        let wanted = needs_with.map(|stage| stage.keyword);
        let with = self.side(with, ("--with", &self.options.with), chosen, ("enrichment", wanted, alone));
        let declaration = &mut self.declared.mappings[mapping];
        (declaration.base, declaration.with) = (base, with);
    }

    /// `wanted` is where the side is needed though not written; `alone`, whether a table may stand in.
    fn side(
        &mut self,
        written: Option<&Name>,
        (flag, given): (&str, &Option<String>),
        chosen: bool,
        (default, wanted, alone): (&str, Option<Span>, bool),
    ) -> Option<NamedRelation> {
        let name = written.cloned().or(wanted.map(|span| Name { text: default.into(), span }))?;
        let replaced = self.declared.relations.find(&name);
        // In a chain, the arguments replace the sources at its start, and leave its links alone.
        let is_link = matches!(replaced, Some(Declared::Mapping(_) | Declared::Rejects(_)));
        let declared = match given.as_deref().filter(|_| chosen || !is_link) {
            Some(given) => self.relation_from_argument(self.argument(flag, given), &name, replaced),
            None if written.is_some() || replaced.is_some_and(|it| matches!(it, Declared::Source(_))) => {
                self.relation(&name)
            }
            None if alone => Some(self.implicit_source(name.clone(), Place::Table(vec![name.clone()]), None)),
            None => return None,
        };
        Some(NamedRelation { name, declared })
    }

    fn relation_from_argument(
        &mut self,
        given: Name,
        role: &Name,
        replaced: Option<Declared>,
    ) -> Option<Declared> {
        if let Some(declared) = self.declared.relations.find(&given) {
            return Some(declared);
        }
        let format = Format::of_path(given.text.as_ref());
        let name = Name { text: role.text.clone(), span: given.span };
        if format.is_none() && !given.text.contains(['/', '\\']) {
            let parts = given
                .text
                .split('.')
                .map(|part| Name { text: part.trim_matches('"').into(), span: given.span });
            return Some(self.implicit_source(name, Place::Table(parts.collect()), None));
        }
        // A file that cannot say where its geometry is takes the settings of the one it replaces.
        let like = match replaced {
            Some(Declared::Source(source)) => Some(&self.declared.sources[source]),
            _ => None,
        };
        let is_bare = matches!(
            format,
            Some(Format::Csv | Format::Tsv | Format::Xlsx | Format::Json | Format::JsonLines)
        );
        let like = like.filter(|like| is_bare && like.format() == format).map(|like| like.ast.clone());
        let path = ast::Expr { kind: ExprKind::Text(given.text), span: given.span };
        Some(self.implicit_source(name, Place::File(path), like))
    }

    fn implicit_source(&mut self, name: Name, place: Place, like: Option<Rc<ast::Source>>) -> Declared {
        let span = name.span;
        let (settings, columns) =
            like.map(|like| (like.settings.clone(), like.columns.clone())).unwrap_or_default();
        let index =
            self.declare_source(ast::Source { name, place, settings, columns }, span, &[vocabulary::SOURCE]);
        self.declared.sources[index].implicit = true;
        Declared::Source(index)
    }

    /// The source, mapping or rejects that `name` refers to.
    pub fn relation(&mut self, name: &Name) -> Option<Declared> {
        let Some(declared) = self.declared.relations.find(name) else {
            if self.declared.may_lack(&name.text) {
                return None;
            }
            let message = format!("there is no source or mapping `{}`", name.text);
            let error = Diagnostic::new(Code::UNKNOWN_SOURCE, name.span, message).label("not declared");
            let declare =
                || format!("declare it: `source {0} = file '…'` or `source {0} = table {0}`", name.text);
            return self.fail(suggesting(error, name, self.declared.relations.names(), declare));
        };
        let all = self.declared.relations.all(&name.text);
        if let [.., (first, _), (second, _)] = *all
            && all.iter().all(|(span, _)| span.file != name.span.file)
            && !all.iter().all(|&(_, other)| self.is_same_place(declared, other))
        {
            let message = format!("two imported files declare `{}`", name.text);
            let error = Diagnostic::new(Code::AMBIGUOUS_NAME, name.span, message);
            return self.fail(error.also(first, "here").also(second, "and here").help("rename one of them"));
        }
        Some(declared)
    }

    fn is_same_place(&self, a: Declared, b: Declared) -> bool {
        let (Declared::Source(a), Declared::Source(b)) = (a, b) else { return a == b };
        self.declared.sources[a].location == self.declared.sources[b].location
    }

    pub fn relation_symbol(&self, declared: Declared) -> Symbol {
        let (kind, origin) = match declared {
            Declared::Source(source) => (SymbolKind::Source, self.declared.sources[source].summary()),
            Declared::Mapping(_) => (SymbolKind::Mapping, String::new()),
            Declared::Rejects(rejects) => {
                let mapping = &self.declared.mappings[self.declared.rejects[rejects].mapping];
                (SymbolKind::Rejects, format!("the rows that `{}` rejects", mapping.name.text))
            }
        };
        let name = self.declared.name_of(declared);
        Symbol { kind, name: name.text.clone(), definition: Some(name.span), ty: None, origin }
    }

    /// `None` after a mistake, such as a cycle.
    pub fn shape_of(&mut self, declared: Declared, span: Span) -> Option<(Relation, Rc<Shape>)> {
        let found = match declared {
            Declared::Source(source) => self.resolve_source(source),
            Declared::Mapping(mapping) => {
                let declaration = &self.declared.mappings[mapping];
                let (index, shape) = declaration.checked.clone()?;
                if let ir::Body::Sql(_) = self.program.mappings[index].body {
                    let message = format!("`{}` is raw SQL, and has no rows to read", declaration.name.text);
                    let error = Diagnostic::new(Code::UNKNOWN_SOURCE, span, message);
                    return self.fail(
                        error.also(declaration.name.span, "declared here").help("run it first, from a file of its own and with `--db`; then read the table that it made, with `source NAME = table …`"),
                    );
                }
                Some((Relation::Mapping(index), shape))
            }
            Declared::Rejects(rejects) => {
                let RejectsDeclaration { name, mapping, shape } = &self.declared.rejects[rejects];
                let &(mapping, _) = self.declared.mappings[*mapping].checked.as_ref()?;
                Some((Relation::Rejects { mapping, name: name.text.clone() }, shape.clone()?))
            }
        };
        if self.declared.name_of(declared).is(self.texts.slice(span).trim_matches('"')) {
            self.index_name(span, |checker| checker.relation_symbol(declared));
        }
        found
    }
}
