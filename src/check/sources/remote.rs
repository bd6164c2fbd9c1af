//! Sources that are downloaded: a URL, or `files from` a list of links.

use std::path::PathBuf;

use crate::catalog::{FileLocation, Header, Links, Location, Remote, public_address, web_address};
use crate::check::declared::constants::Constant;
use crate::check::declared::declarations::{Body, Declared};
use crate::check::declared::settings::GivenSettings;
use crate::check::{Checker, Occurrence, listing, suggesting, vocabulary};
use crate::diagnostics::{Code, Diagnostic};
use crate::syntax::ast::{Expr, ExprKind, Name, Place};
use crate::types::Type;

impl Checker<'_> {
    /// The path of a `file` or `files from` source, and how to download it if it is remote.
    pub fn file_place(
        &mut self,
        place: &Place,
        path: &Expr,
        settings: &GivenSettings,
    ) -> Option<(PathBuf, Option<Remote>)> {
        let (path, links) = match (place, &path.kind) {
            (Place::FilesFrom(_), ExprKind::Column { qualifier: Some(mapping), name }) => (
                self.home_of_links(path),
                Links::Produced { mapping: mapping.text.clone(), column: Some(name.text.clone()) },
            ),
            (Place::FilesFrom(_), _) => (self.path(path)?, Links::Listed),
            _ => match self.constant(path)? {
                Constant::Text(text) if let Some(url) = web_address(&text) => {
                    (public_address(&url).as_str().into(), Links::One(url))
                }
                _ => {
                    for setting in vocabulary::DOWNLOAD {
                        let Some(span) = settings.span(setting.name) else { continue };
                        let message = format!("`{}=` is only for sources that are downloaded", setting.name);
                        self.report(Diagnostic::new(Code::BAD_SETTING, span, message).help("remove it"));
                    }
                    return Some((self.path(path)?, None));
                }
            },
        };
        let refresh = settings.value("refresh").and_then(|refresh| self.duration(refresh));
        let [headers, hosts] = ["headers", "header_hosts"]
            .map(|name| settings.value(name).map(|it| self.words(it)).unwrap_or_default());
        let headers = headers.iter().filter_map(|line| self.header(line)).collect();
        let header_hosts = hosts.into_iter().map(|host| host.text).collect();
        Some((path, Some(Remote { links, refresh, headers, header_hosts })))
    }

    /// The message does not repeat the header, which may hold a secret from `env()`.
    fn header(&mut self, line: &Name) -> Option<Header> {
        Header::parse(&line.text).or_else(|| {
            let error = Diagnostic::new(Code::BAD_SETTING, line.span, "this is not a request header");
            self.fail(error.help("write `'Name: value'` on one line, with `${VARIABLE}` for a secret"))
        })
    }

    /// Links that a mapping gives are in no file, so they are known by the program's own path.
    fn home_of_links(&self, place: &Expr) -> PathBuf {
        let text = self.texts.get(place.span.file);
        text.path.clone().unwrap_or_else(|| text.name.clone().into())
    }

    /// Ties a `files from` source to the mapping that it names, or to `writer` of its list.
    pub fn link_lister(&mut self, source: usize, writer: Option<usize>) {
        let ast = self.declared.sources[source].ast.clone();
        let Place::FilesFrom(place) = &ast.place else { return };
        self.declared.sources[source].lister = match &place.kind {
            ExprKind::Column { qualifier: Some(name), .. } => self.listing_mapping(name),
            _ => writer,
        };
        let Some(lister) = self.declared.sources[source].lister else { return };
        let (home, mapping) = (self.home_of_links(place), self.declared.mappings[lister].name.text.clone());
        if let Some(Location::File(FileLocation { path, remote: Some(remote), .. })) =
            &mut self.declared.sources[source].location
            && remote.links == Links::Listed
        {
            (*path, remote.links) = (home, Links::Produced { mapping, column: None });
        }
    }

    fn listing_mapping(&mut self, name: &Name) -> Option<usize> {
        self.index_relation(name);
        let help = format!(
            "take the links from a mapping, such as `mapping links from {} {{ project href }}`",
            name.text
        );
        let error = match self.declared.relations.find(name) {
            Some(Declared::Mapping(mapping))
                if matches!(self.declared.mappings[mapping].body, Body::Stages(_)) =>
            {
                return Some(mapping);
            }
            Some(_) => Diagnostic::new(
                Code::BAD_SETTING,
                name.span,
                format!("`{}` is not a mapping with rows", name.text),
            )
            .help(help),
            None => {
                let error = Diagnostic::new(
                    Code::UNKNOWN_SOURCE,
                    name.span,
                    format!("there is no mapping `{}`", name.text),
                );
                let names = || self.declared.mappings.iter().map(|mapping| mapping.name.text.as_str());
                suggesting(error, name, names(), || format!("the mappings are {}", listing(names(), "and")))
            }
        };
        self.fail(error)
    }

    /// Call it once the source's lister is checked.
    pub fn check_link_column(&mut self, source: usize) {
        let source = &self.declared.sources[source];
        let Place::FilesFrom(Expr { kind: ExprKind::Column { qualifier: Some(mapping), name }, .. }) =
            &source.ast.place
        else {
            return;
        };
        let Some((_, shape)) =
            source.lister.and_then(|lister| self.declared.mappings[lister].checked.as_ref())
        else {
            return;
        };
        let column = shape.columns.iter().find(|column| name.is(&column.name));
        if let Some(column) = column.filter(|_| self.options.index) {
            self.index.occurrences.push(Occurrence { span: name.span, symbol: column.symbol() });
        }
        let error = match column {
            Some(column) if column.ty != Type::Text && !column.ty.is_open() => Diagnostic::new(
                Code::TYPE_MISMATCH,
                name.span,
                format!("`{}` is {}, but links are text", name.text, column.ty),
            ),
            None if shape.unseen_except.is_none() && !shape.lenient => {
                let error = Diagnostic::new(
                    Code::UNKNOWN_COLUMN,
                    name.span,
                    format!("`{}` has no column `{}`", mapping.text, name.text),
                );
                let names = || shape.columns.iter().map(|column| column.name.as_str());
                suggesting(error, name, names(), || format!("it has {}", listing(names(), "and")))
            }
            _ => return,
        };
        self.report(error);
    }
}
