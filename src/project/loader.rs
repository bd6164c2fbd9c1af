//! Reads and parses an entry and its imports.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Options, Project};
use crate::diagnostics::{Code, Diagnostic};
use crate::syntax::ast::{self, ExprKind, ItemKind};
use crate::text::{FileId, Span, Texts};
use crate::{import, syntax};

/// How long a chain of imports may be.
const MAX_IMPORT_DEPTH: usize = 64;

/// What to check.
#[derive(Clone, Debug)]
pub enum Entry {
    Path(PathBuf),
    /// Such as `<stdin>` or `<-e>`. Its paths start from the current folder.
    Text {
        name: String,
        content: String,
    },
}

/// Reads and parses an entry and its imports.
#[derive(Clone, Debug, Default)]
pub struct Loader {
    /// Unsaved texts, which stand in for their files.
    pub overlays: HashMap<PathBuf, String>,
    /// The main config that an entry in YAML goes with.
    pub yaml_config: Option<PathBuf>,
}

/// Absolute, with links followed as far as the path exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let existing = |folder: &Path| {
        let (real, rest) = (folder.canonicalize().ok()?, path.strip_prefix(folder).ok()?);
        Some(if rest.as_os_str().is_empty() { real } else { real.join(rest) })
    };
    path.ancestors().find_map(existing).unwrap_or(path)
}

impl Entry {
    pub(crate) fn stdin() -> io::Result<Self> {
        Ok(Self::Text { name: "<stdin>".into(), content: read_text(io::stdin())? })
    }
}

/// Stops a little past the parser's limit, which then refuses the text.
pub fn read_text(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    reader.take(syntax::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > syntax::MAX_BYTES {
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("line {line} is not UTF-8; save the file as UTF-8"),
        )
    })
}

impl Loader {
    /// Fails only if the entry or its config cannot be read.
    pub fn load(&self, entry: Entry, options: Options) -> io::Result<Project> {
        let mut loading = Loading {
            overlays: self.overlays.iter().map(|(path, text)| (real_path(path), text.as_str())).collect(),
            wanted: options.mappings.clone(),
            ..Loading::default()
        };
        let entry = match entry {
            Entry::Path(path) => loading.add(&path)?,
            Entry::Text { name, content } => loading.texts.add(name, None, content),
        };
        let named = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.display()))
        };
        let config =
            self.yaml_config.as_deref().map(|path| loading.add(path).map_err(|error| named(path, error)));
        loading.parse(entry, config.transpose()?);
        let Loading { mut texts, files, diagnostics, .. } = loading;
        let arguments = texts.add("<arguments>", None, options.as_text());
        let options = Options { real_path: Some(real_path), ..options };
        Ok(Project { texts, entry, files, options, arguments, diagnostics })
    }
}

#[derive(Default)]
struct Loading<'a> {
    overlays: HashMap<PathBuf, &'a str>,
    texts: Texts,
    files: Vec<(FileId, ast::File)>,
    diagnostics: Vec<Diagnostic>,
    /// The chain of files that are being imported.
    open: Vec<Option<PathBuf>>,
    done: HashSet<PathBuf>,
    /// `--mapping`
    wanted: Vec<String>,
}

fn read(overlays: &HashMap<PathBuf, &str>, path: &Path) -> io::Result<String> {
    match overlays.get(&real_path(path)) {
        Some(&text) => Ok(text.into()),
        None => read_text(std::fs::File::open(path)?),
    }
}

/// For text that has no extension to tell by: no `.map` file starts with `key:`.
fn looks_like_yaml(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("--"));
    let first = first.and_then(|line| line.trim_start_matches("- ").split_whitespace().next());
    first.and_then(|word| word.strip_suffix(':')).is_some_and(syntax::words::is_word)
}

impl Loading<'_> {
    fn add(&mut self, path: &Path) -> io::Result<FileId> {
        let content = read(&self.overlays, path)?;
        Ok(self.texts.add(path.display().to_string(), Some(path.into()), content))
    }

    fn parse(&mut self, file: FileId, config: Option<FileId>) {
        let text = self.texts.get(file);
        let real = text.path.as_deref().map(real_path);
        let is_yaml = text.path.as_deref().map_or_else(|| looks_like_yaml(&text.content), import::is_yaml);
        let (mut tree, diagnostics) = if is_yaml {
            let mut imported =
                import::import(&mut self.texts, file, config, &|path| read(&self.overlays, path));
            imported.narrow_to(&self.wanted);
            (imported.file, imported.diagnostics)
        } else {
            syntax::parse(file, &text.content)
        };
        // A mapping that failed to convert is left out, and its readers must not be blamed.
        if is_yaml && diagnostics.iter().any(Diagnostic::is_error) {
            let (kind, span) = (ItemKind::Error { name: None }, Span::new(file, 0, 0));
            tree.items.push(ast::Item { kind, comments: ast::Comments::default(), span });
        }
        self.diagnostics.extend(diagnostics);
        self.open.push(real);
        for item in &mut tree.items {
            if let ItemKind::Import { path, settings } = &item.kind
                && let Err(error) = self.import(path, settings)
            {
                self.diagnostics.extend(error.map(|error| *error));
                item.kind = ItemKind::Error { name: None };
            }
        }
        self.done.extend(self.open.pop().flatten());
        self.files.push((file, tree));
    }

    /// Fails with nothing to say if the path did not parse.
    fn import(
        &mut self,
        written: &ast::Expr,
        settings: &[ast::Setting],
    ) -> Result<(), Option<Box<Diagnostic>>> {
        let path = self.path(written)?;
        let real = real_path(&path);
        let refuse = |code, message: String, help| {
            Err(Some(Box::new(Diagnostic::new(code, written.span, message).help(help))))
        };
        if self.open.contains(&Some(real.clone())) {
            let message = format!("`{}` ends up importing itself", path.display());
            return refuse(Code::CYCLE, message, "move what the files share into one that imports neither");
        }
        if self.open.len() > MAX_IMPORT_DEPTH {
            let message = format!("imports are nested more than {MAX_IMPORT_DEPTH} deep");
            return refuse(Code::BAD_IMPORT, message, "import the files from one place");
        }
        if !self.done.contains(&real) {
            let config = settings.iter().find(|setting| setting.name.is("config"));
            let config = config.map(|setting| self.add_named(&setting.value)).transpose()?;
            let file = self.add_named(written)?;
            self.parse(file, config);
        }
        Ok(())
    }

    fn add_named(&mut self, written: &ast::Expr) -> Result<FileId, Option<Box<Diagnostic>>> {
        let path = self.path(written)?;
        self.add(&path).map_err(|error| {
            let message = match error.kind() {
                io::ErrorKind::NotFound => format!("there is no file `{}`", path.display()),
                _ => format!("cannot read `{}`: {error}", path.display()),
            };
            let error = Diagnostic::new(Code::BAD_IMPORT, written.span, message);
            Some(Box::new(error.help("a path starts from the folder of the file that holds it")))
        })
    }

    fn path(&self, written: &ast::Expr) -> Result<PathBuf, Option<Box<Diagnostic>>> {
        match &written.kind {
            ExprKind::Text(path) => Ok(self.texts.get(written.span.file).folder().join(path)),
            ExprKind::Error => Err(None),
            _ => {
                let error =
                    Diagnostic::new(Code::BAD_IMPORT, written.span, "an import's path must be plain text");
                Err(Some(Box::new(error.help("write it in single quotes, as in `import 'sources.map'`"))))
            }
        }
    }
}
