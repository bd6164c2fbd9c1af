//! `mapc fmt`

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::{Console, Status};
use crate::engine::{Context, Error, Result};
use crate::project::{files_among, read_text, write_file};
use crate::secrets::mask;
use crate::text::Texts;
use crate::{format, import};

/// Lay .map files out in the standard way, keeping their comments
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc fmt                     every .map file in and below this folder
  mapc fmt --check .           in CI: show what would change, and fail if anything would
  mapc fmt - < shade.map       to standard output")]
pub struct Args {
    /// Files, folders to search for .map files, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// Write nothing; print a diff, and exit with 1 if there is one
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let paths = files_among(&args.paths);
    if paths.is_empty() {
        return Err(Error::system("there are no .map files to format"));
    }
    let mut status = Status::Success;
    for path in paths {
        status = status.max(format_one(&path, args.check, console).unwrap_or_else(|error| {
            console.failure(&error);
            Status::Failed
        }));
    }
    Ok(status)
}

fn format_one(path: &Path, check: bool, console: &Console) -> Result<Status> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    if import::is_yaml(path) {
        return Err(
            Error::system(format!("`{name}` is YAML")).help("`mapc migrate` turns it into a .map file")
        );
    }
    let content = if is_stdin { read_text(io::stdin()) } else { File::open(path).and_then(read_text) };
    let mut texts = Texts::default();
    let file = texts.add(&name, None, content.context(|| format!("cannot read `{name}`"))?);
    let content = &texts.get(file).content;
    let formatted = match format::text(file, content) {
        Ok(formatted) => formatted,
        Err(errors) => {
            console.diagnostics(&errors, &texts);
            console.note(format!("left {name} as it is"));
            return Ok(Status::Errors);
        }
    };
    let differs = formatted != *content;
    if check && differs {
        let (before, after) = (mask(content), mask(&formatted));
        console
            .print(TextDiff::from_lines(&before, &after).unified_diff().header(&name, &name).to_string())?;
        return Ok(Status::Errors);
    } else if is_stdin && !check {
        console.print(formatted)?;
    } else if differs {
        write_file(path, &formatted).context(|| format!("cannot write `{name}`"))?;
        console.note(format!("formatted {name}"));
    }
    Ok(Status::Success)
}
