//! What the command line adds to the files.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use crate::catalog::TableName;
use crate::check::Checker;
use crate::syntax::ast::Name;
use crate::text::Span;
use crate::types::Engine;

/// What a program is checked for, and the arguments that the command line would give it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--param name=value`
    pub params: Vec<(String, String)>,
    /// What `env('NAME')` reads.
    pub environment: HashMap<String, String>,
    /// The engine that the program is for. Without one, nothing is refused for want of an engine
    /// or of a connection, and the program may not be fit to lower.
    pub target: Option<Engine>,
    /// `--base`: a declared source, a file or a table.
    pub base: Option<String>,
    /// `--with`: the same.
    pub with: Option<String>,
    /// `--mapping`; empty for all.
    pub mappings: Vec<String>,
    /// `-o`
    pub output: Option<PathBuf>,
    /// With a target, also check the entry's sources that no mapping reads, as is done without one.
    pub unread_sources: bool,
    /// Whether to index the names, as the language server needs.
    pub index: bool,
    /// The engine's own full names for tables, which are equal only for one table.
    pub tables: HashMap<TableName, TableName>,
    /// Follows links, so that two paths to one file are known as one.
    pub real_path: Option<fn(&Path) -> PathBuf>,
}

impl Options {
    /// The arguments as they were typed, one a line.
    pub(crate) fn as_text(&self) -> String {
        let params = self.params.iter().map(|(name, value)| format!("--param {name}={value}\n"));
        let base = self.base.iter().map(|base| format!("--base {base}\n"));
        let with = self.with.iter().map(|with| format!("--with {with}\n"));
        let mappings = self.mappings.iter().map(|name| format!("--mapping {name}\n"));
        let output = self.output.iter().map(|path| format!("-o {}\n", path.display()));
        params.chain(base).chain(with).chain(mappings).chain(output).collect()
    }

    /// The same for all paths to one file.
    pub(crate) fn identity(&self, path: &Path) -> PathBuf {
        without_dots(&self.real_path.map_or_else(|| path.to_owned(), |real_path| real_path(path)))
    }

    /// `maps/../data` as `data`, unless a link makes those two different files.
    pub(crate) fn shortened(&self, path: PathBuf) -> PathBuf {
        let short = without_dots(&path);
        let goes_up = path.components().any(|part| part == Component::ParentDir);
        if goes_up && short.file_name().is_some() && self.identity(&short) == self.identity(&path) {
            short
        } else {
            path
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

impl Checker<'_> {
    /// The value of a command-line argument, with its place among the arguments.
    pub fn argument(&self, flag: &str, value: &str) -> Name {
        let line = self.texts.get(self.arguments).content.find(&format!("{flag} {value}\n"));
        let span = line.map_or(Span::new(self.arguments, 0, 0), |line| {
            let start = line + flag.len() + 1;
            Span::new(self.arguments, start, start + value.len())
        });
        Name { text: value.into(), span }
    }
}
