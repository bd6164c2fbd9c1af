//! YAML of spatial-etl-framework (MDP) or duck soup to the tree that `.map` text gives, with spans
//! into the YAML. Nothing in the YAML is ever executed.

mod build;
mod comments;
mod draft;
mod duck_soup;
mod mdp;
mod report;
mod sql;
mod yaml;

use std::io;
use std::path::Path;

pub use report::{Entry, Status};

use crate::diagnostics::{Code, Diagnostic};
use crate::syntax::ast;
use crate::text::{FileId, Span, Texts};
use comments::CommentPool;
use draft::Draft;

type Outcome<T> = Result<T, Box<Diagnostic>>;

/// Reads a file that the YAML names, such as an `sql_file`.
pub type Load<'a> = &'a dyn Fn(&Path) -> io::Result<String>;

/// What became of the YAML.
#[derive(Debug, Default)]
pub struct Imported {
    /// Holds whatever converted; a mapping that failed is left out, and has an error.
    pub(crate) file: ast::File,
    pub diagnostics: Vec<Diagnostic>,
    pub report: Vec<Entry>,
}

impl Imported {
    /// Whatever converted, as `.map` text.
    pub fn text(&self) -> String {
        crate::format::file(&self.file)
    }

    /// Forgets the mappings that failed, if all that are `wanted` are among the others.
    pub(crate) fn narrow_to(&mut self, wanted: &[String]) {
        let is_here = |name: &String| {
            self.file
                .items
                .iter()
                .any(|item| matches!(&item.kind, ast::ItemKind::Mapping(it) if it.name.is(name)))
        };
        if !wanted.is_empty() && wanted.iter().all(is_here) {
            self.diagnostics.retain(|diagnostic| !diagnostic.is_error());
            self.report.clear();
        }
    }
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

/// Converts `file`, whose format is told from its content. `config` is MDP's main config. Files
/// read through `load` are added to `texts`.
pub(crate) fn import(texts: &mut Texts, file: FileId, config: Option<FileId>, load: Load) -> Imported {
    migrate(texts, &[file], config, load, Path::new(""))
}

/// Converts several files to one. Both formats give paths from the current folder; `way_back` leads
/// there from the folder that the result will be saved in.
pub fn migrate(
    texts: &mut Texts,
    files: &[FileId],
    config: Option<FileId>,
    load: Load,
    way_back: &Path,
) -> Imported {
    let mut draft = Draft::new(texts, load, way_back);
    let mut heading = Vec::new();
    for &file in files {
        draft.texts.get_mut(file).paths_from_current_folder = true;
        let first = draft.diagnostics.len();
        match convert(&mut draft, file, config) {
            Ok(lines) => heading.extend(lines),
            Err(error) => {
                let (name, status) = ("the whole file".into(), Status::Failed(error.message.clone()));
                draft.diagnostics.push(*error);
                draft.report.push(Entry { name, file, status, diagnostics: first..draft.diagnostics.len() });
            }
        }
    }
    draft.finish(heading)
}

/// Gives the comments that concern the whole file.
fn convert(draft: &mut Draft, file: FileId, config: Option<FileId>) -> Outcome<Vec<String>> {
    let root = yaml::read(file, &draft.texts.get(file).content, &mut draft.diagnostics)?;
    draft.pool = CommentPool::new(draft.texts.get(file), &root);
    if duck_soup::recognises(&root) {
        duck_soup::convert(draft, &root)
    } else if mdp::recognises(&root) {
        mdp::convert(draft, &root, config).map(|()| Vec::new())
    } else {
        let is_empty = matches!(root.value, yaml::Value::Null);
        let (span, message) = match is_empty {
            true => (Span::new(file, 0, 0), "this YAML file is empty"),
            false => (root.head(), "this YAML is neither an MDP datasource nor a duck soup pipeline"),
        };
        let help = "a datasource has a `mapping` block, and a pipeline has `sources` and `base`";
        Err(Box::new(Diagnostic::new(Code::YAML_UNKNOWN_FORMAT, span, message).help(help)))
    }
}
