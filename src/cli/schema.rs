//! `mapc schema`

use std::path::{Path, PathBuf};

use super::console::counted;
use super::database::DatabaseArgs;
use super::input::ProgramArgs;
use super::{Console, Status};
use crate::catalog::{Location, Unreadable};
use crate::engine::schema_file::SchemaFile;
use crate::engine::{Context, Error, Result, Session};
use crate::project::write_file;

/// Record the tables that files read in mapc.schema.json, so that checking needs no database
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc schema --db postgres://gis@db/city                   for every .map file here and below
  mapc schema maps/shade.map --db postgres:// --check       in CI: have the tables changed?")]
pub struct Args {
    /// Files, or folders to search for .map files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    settings: ProgramArgs,

    #[command(flatten)]
    database: DatabaseArgs,

    /// The file to write [default: the nearest mapc.schema.json, else a new one beside the paths]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Write nothing; show what would change, and exit with 1 if anything would
    #[arg(long)]
    check: bool,
}

pub fn run(mut args: Args, console: &Console) -> Result<Status> {
    args.settings.default_to_current_folder(&mut args.paths);
    let mut session = args.database.read_only_session()?;
    if session.engine().is_none() {
        return Err(Error::system("there is no database to look at").help("name one with `--db`"));
    }
    let tables = tables_read(&args, &session)?;
    let folder = common_folder(&args.paths);
    let path =
        args.output.or_else(|| SchemaFile::find(&folder)).unwrap_or_else(|| folder.join(SchemaFile::NAME));
    let mut schema = if path.exists() { SchemaFile::read(&path)? } else { SchemaFile::default() };
    let before = schema.to_json();
    let catalog = session.describe(&tables, &folder)?;
    for location in &tables {
        match (location, &catalog[location]) {
            (Location::Table(name), Ok(description)) => schema.record(name, description),
            (_, Err(Unreadable { message, help, .. })) => {
                let mut error = Error::data(message);
                error.help = help.clone();
                return Err(error);
            }
            _ => {}
        }
    }
    let after = schema.to_json();
    let tables = counted(tables.len() as u64, "table", "tables");
    if before == after {
        console.note(format!("{} is up to date for {tables}", path.display()));
    } else if args.check {
        console.report(
            similar::TextDiff::from_lines(&before, &after)
                .unified_diff()
                .header("recorded", "database")
                .to_string(),
        );
        return Err(Error::data(format!("{} is out of date", path.display()))
            .help("run this again without `--check`"));
    } else {
        write_file(&path, &after).context(|| format!("cannot write {}", path.display()))?;
        console.note(format!("recorded {tables} in {}", path.display()));
    }
    Ok(Status::Success)
}

fn tables_read(args: &Args, session: &Session) -> Result<Vec<Location>> {
    let mut tables = Vec::new();
    for entry in args.settings.entries(&args.paths) {
        for location in args.settings.load(entry?, None, None, session)?.locations() {
            if matches!(location, Location::Table(_)) && !tables.contains(&location) {
                tables.push(location);
            }
        }
    }
    if tables.is_empty() {
        return Err(Error::system("found no file that reads a table")
            .help("name .map or YAML files, or folders, that have a `source NAME = table …`"));
    }
    Ok(tables)
}

/// The deepest folder that holds all the paths, as they are written.
fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let mut folders =
        paths.iter().map(|path| if path.is_dir() { path } else { path.parent().unwrap_or(path) });
    let first = folders.next().unwrap_or(Path::new(""));
    let holds_all = |ancestor: &&Path| folders.clone().all(|folder| folder.starts_with(ancestor));
    let common = first.ancestors().find(holds_all).unwrap_or(Path::new(""));
    common.strip_prefix(".").unwrap_or(common).to_owned()
}
