//! `mapc migrate`

mod jobs;
mod tidy;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{Console, Status};
use crate::diagnostics::{Code, Diagnostic, Style};
use crate::engine::{Context, Error, Result};
use crate::format;
use crate::import::{self, Imported};
use crate::project::{folder_of, read_text, route, write_file};
use crate::text::{FileId, Texts};
use jobs::Job;

/// Convert the YAML of spatial-etl-framework (MDP) or duck soup to .map
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc migrate pipelines/parks.yaml                       to standard output
  mapc migrate pipelines/parks.yaml -o parks.map
  mapc migrate data_source_configs --config config.yaml -o maps/    a .map file for each")]
pub struct Args {
    /// YAML files, folders to search for them, or - for standard input
    #[arg(value_name = "YAML", required = true)]
    paths: Vec<PathBuf>,

    /// MDP's main config [default: the config.yaml whose data_folder holds the file]
    #[arg(long, value_name = "YAML")]
    config: Option<PathBuf>,

    /// One .map file for everything, or a folder for a file each [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let jobs = jobs::plan(&args.paths, args.output.as_deref())?;
    if let Some(taken) =
        jobs.iter().filter_map(|job| job.output.as_ref()).find(|path| path.exists() && !args.force)
    {
        return Err(
            Error::system(format!("`{}` exists", taken.display())).help("pass `--force` to replace it")
        );
    }
    let mut texts = Texts::default();
    let config = args.config.as_deref().map(|path| add(&mut texts, path)).transpose()?;
    let (mut status, mut tally) = (Status::Success, Vec::new());
    for job in &jobs {
        let mut files = Vec::new();
        for input in &job.inputs {
            match add(&mut texts, &input.path) {
                Ok(file) => files.push((file, input.was_found)),
                Err(error) => {
                    console.failure(&error);
                    status = Status::Failed;
                }
            }
        }
        let ids: Vec<FileId> = files.iter().map(|&(file, _)| file).collect();
        let mut imported = import::migrate(&mut texts, &ids, config, &read, &way_back(job));
        pass_over_other_yaml(&mut imported, &files);
        report(&imported, &texts, console);
        if !imported.file.items.is_empty() {
            write(job, imported.file, console)?;
        }
        tally.extend(imported.report.into_iter().map(|entry| entry.status.word()));
    }
    let count = |word| Some(tally.iter().filter(|&&other| other == word).count()).filter(|&count| count > 0);
    let counts = import::Status::WORDS.iter().filter_map(|&word| Some(format!("{} {word}", count(word)?)));
    if !tally.is_empty() {
        console.note(counts.collect::<Vec<_>>().join(", "));
    }
    Ok(if tally.contains(&"failed") { status.max(Status::Errors) } else { status })
}

fn read(path: &Path) -> io::Result<String> {
    File::open(path).and_then(read_text)
}

fn add(texts: &mut Texts, path: &Path) -> Result<FileId> {
    if path == Path::new("-") {
        return Ok(texts.add(
            "<stdin>",
            None,
            read_text(io::stdin()).context(|| "cannot read standard input")?,
        ));
    }
    let content = read(path).context(|| format!("cannot read `{}`", path.display()))?;
    Ok(texts.add(path.display().to_string(), Some(path.into()), content))
}

/// The relative path from the output's folder to the current one.
fn way_back(job: &Job) -> PathBuf {
    job.output.as_deref().map_or_else(PathBuf::new, |output| route(folder_of(output), Path::new(".")))
}

/// A project's folder holds YAML for other tools too.
fn pass_over_other_yaml(imported: &mut Imported, files: &[(FileId, bool)]) {
    for entry in imported.report.iter_mut().filter(|entry| files.contains(&(entry.file, true))) {
        let is_foreign =
            |it: &Diagnostic| it.code == Code::YAML_UNKNOWN_FORMAT && it.primary.span.file == entry.file;
        if imported.diagnostics[entry.diagnostics.clone()].iter().any(is_foreign) {
            (entry.status, entry.diagnostics) =
                (import::Status::Skipped("it is in neither format".into()), 0..0);
        }
    }
}

/// Errors in full; then a line for each mapping, with its warnings and notes below it.
fn report(imported: &Imported, texts: &Texts, console: &Console) {
    let of = |entry: &import::Entry| imported.diagnostics[entry.diagnostics.clone()].iter();
    let style = Style::Human { color: console.colors_stderr() };
    for error in imported.report.iter().flat_map(of).filter(|it| it.is_error()) {
        console.report(style.render(error, texts));
    }
    for entries in imported.report.chunk_by(|a, b| a.file == b.file) {
        let file = entries[0].file;
        let remark = |indent: usize, remark: &Diagnostic| {
            let Some(word) = (!remark.is_error()).then(|| remark.severity.name()) else { return };
            let remark = &remark.masked(texts);
            let text = texts.get(remark.primary.span.file);
            let line = text.line_column(remark.primary.span.start).0;
            let place =
                if remark.primary.span.file == file { "line ".into() } else { format!("{}:", text.name) };
            let help = remark.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
            match remark.is_note() || !console.quiet {
                true => {
                    console.note(format!("{:indent$}{word}, {place}{line}: {}{help}", "", remark.message))
                }
                false => console.report(Style::Short.render(remark, texts)),
            }
        };
        console.note(&texts.get(file).name);
        let is_claimed =
            |place: usize| imported.report.iter().any(|entry| entry.diagnostics.contains(&place));
        let own = imported.diagnostics.iter().enumerate().filter(|(_, it)| it.primary.span.file == file);
        own.filter(|&(place, _)| !is_claimed(place)).for_each(|(_, it)| remark(2, it));
        for entry in entries {
            console.note(format!("  {entry}"));
            let mut remarks: Vec<_> = of(entry).collect();
            remarks.sort_by_key(|it| it.primary.span);
            remarks.into_iter().for_each(|it| remark(4, it));
        }
    }
}

fn write(job: &Job, mut file: crate::syntax::ast::File, console: &Console) -> Result<()> {
    // The data is looked for by paths that may lead up out of this folder.
    if let Some(folder) = job.output.as_deref().map(folder_of) {
        std::fs::create_dir_all(folder).context(|| format!("cannot make `{}`", folder.display()))?;
    }
    tidy::remove_idle_settings(&mut file, job.output.as_deref());
    let text = format::file(&file);
    let Some(path) = &job.output else { return console.print(text) };
    write_file(path, &text).context(|| format!("cannot write `{}`", path.display()))?;
    console.note(format!("wrote {}", path.display()));
    Ok(())
}
