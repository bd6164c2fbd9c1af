//! The arguments that say what to check, shared by every command that reads a program.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::engine::{Context, Error, Result, Session};
use crate::project::{Entry, Loader, Options, Project, files_among};
use crate::types::Engine;

/// One program.
#[derive(Clone, Debug, clap::Args)]
pub struct Input {
    /// A .map or YAML file, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "text", conflicts_with = "text")]
    file: Option<PathBuf>,

    #[command(flatten)]
    settings: ProgramArgs,
}

/// All but the path, of which `check` takes several.
#[derive(Clone, Debug, clap::Args)]
pub struct ProgramArgs {
    /// The program's text, in place of a file
    #[arg(short = 'e', long = "eval", value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,

    /// Only this mapping, and those that it reads; may be repeated
    #[arg(short, long = "mapping", value_name = "NAME")]
    mappings: Vec<String>,

    /// A param's value; may be repeated
    #[arg(short, long = "param", value_name = "NAME=VALUE", value_parser = name_and_value)]
    params: Vec<(String, String)>,

    /// The file, table or declared source whose rows are enriched
    #[arg(long, value_name = "SOURCE")]
    base: Option<String>,

    /// The file, table or declared source that holds the candidates
    #[arg(long, value_name = "SOURCE")]
    with: Option<String>,

    /// The main config that a spatial-etl-framework YAML file goes with
    #[arg(long, value_name = "YAML")]
    config: Option<PathBuf>,
}

fn name_and_value(given: &str) -> Result<(String, String), &'static str> {
    let (name, value) = given.split_once('=').ok_or("write NAME=VALUE, as in radius=75m")?;
    Ok((name.into(), value.into()))
}

/// For `--target`.
pub fn engine_parser() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(Engine::ALL.map(Engine::name))
        .try_map(|name| Engine::named(&name).ok_or("no such engine"))
}

impl ProgramArgs {
    /// The text after `-e`.
    fn text(&self) -> Option<Entry> {
        self.text.clone().map(|content| Entry::Text { name: "<-e>".into(), content })
    }

    /// Adds the current folder to `paths` if there is nothing else to read.
    pub fn default_to_current_folder(&self, paths: &mut Vec<PathBuf>) {
        if paths.is_empty() && self.text.is_none() {
            paths.push(".".into());
        }
    }

    /// The text after `-e`, then each file that `paths` name or hold.
    pub fn entries(&self, paths: &[PathBuf]) -> Vec<Result<Entry>> {
        let files = files_among(paths);
        self.text().map(Ok).into_iter().chain(files.iter().map(|path| Self::entry(path))).collect()
    }

    /// `-` is standard input.
    fn entry(path: &Path) -> Result<Entry> {
        if path == Path::new("-") {
            return Entry::stdin().context(|| "cannot read standard input");
        }
        Ok(Entry::Path(path.into()))
    }

    pub fn load(
        &self,
        entry: Entry,
        target: Option<Engine>,
        output: Option<&Path>,
        session: &Session,
    ) -> Result<Project> {
        let variable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let options = Options {
            params: self.params.clone(),
            environment: std::env::vars_os().filter_map(variable).collect(),
            target,
            base: self.base.clone(),
            with: self.with.clone(),
            mappings: self.mappings.clone(),
            output: output.map(Path::to_owned),
            ..Options::default()
        };
        let name = match &entry {
            Entry::Path(path) => path.display().to_string(),
            Entry::Text { name, .. } => name.clone(),
        };
        let loader = Loader { yaml_config: self.config.clone(), ..Loader::default() };
        let project = loader.load(entry, options).map_err(|cause| {
            let error = Error::system(format!("cannot read `{name}`")).caused_by(cause);
            if name.contains(" | ") || name.starts_with("match ") {
                error.help("give a pipeline's text after `-e`")
            } else {
                error
            }
        })?;
        project.with_tables(|read, written, folder| session.full_names(read, written, folder))
    }
}

impl Input {
    /// What messages call it.
    pub fn name(&self) -> String {
        match &self.file {
            Some(path) if path == Path::new("-") => "<stdin>".into(),
            Some(path) => path.display().to_string(),
            None => "<-e>".into(),
        }
    }

    pub fn load(&self, target: Option<Engine>, output: Option<&Path>, session: &Session) -> Result<Project> {
        let entry = match self.settings.text() {
            Some(text) => text,
            None => ProgramArgs::entry(self.file.as_deref().unwrap_or(Path::new("-")))?,
        };
        self.settings.load(entry, target, output, session)
    }
}
