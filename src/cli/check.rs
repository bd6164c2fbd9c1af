//! `mapc check`

use std::collections::{BTreeSet, HashSet};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::console::counted;
use super::database::DatabaseArgs;
use super::input::{ProgramArgs, engine_parser};
use super::{Console, Status};
use crate::catalog::Location;
use crate::diagnostics::{Diagnostic, Severity, Style};
use crate::engine::{Context, Error, ErrorKind, Result, Session};
use crate::project::{self, Checked, Entry, files_among, write_file};
use crate::types::Engine;

/// One fix can uncover another.
const FIX_ROUNDS: usize = 10;
const WATCH_INTERVAL: Duration = Duration::from_millis(150);
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// Report every mistake in .map or YAML files, without running anything
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc check shade.map
  mapc check . --format github                         every .map file, as annotations in CI
  mapc check shade.map --db postgres://gis@db/city     against the tables' real columns
  mapc check -e 'match nearest k=3 | reduce agg count(*) as n'")]
pub struct Args {
    /// Files, folders to search for .map files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    settings: ProgramArgs,

    #[command(flatten)]
    database: DatabaseArgs,

    /// Also refuse what does not run on this engine [default: that of --db]
    #[arg(short, long, value_name = "ENGINE", value_parser = engine_parser())]
    target: Option<Engine>,

    /// json and github print to standard output
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,

    /// Apply the fixes that cannot be wrong
    #[arg(long, conflicts_with = "text")]
    fix: bool,

    /// Check again whenever a file or its data changes
    #[arg(short, long, conflicts_with = "fix")]
    watch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    Human,
    Short,
    Json,
    Github,
}

/// What one pass over the files found.
#[derive(Default)]
struct Findings {
    rendered: Vec<String>,
    /// A file that several import is reported on once.
    seen: HashSet<String>,
    files: usize,
    errors: usize,
    warnings: usize,
    fixable: usize,
    fixed: usize,
    failed: bool,
    /// The texts and data files that were read.
    read: BTreeSet<PathBuf>,
}

pub fn run(mut args: Args, console: &Console) -> Result<Status> {
    args.settings.default_to_current_folder(&mut args.paths);
    if (args.fix || args.watch) && args.paths.iter().any(|path| path == Path::new("-")) {
        return Err(Error::system("`--fix` and `--watch` need files, not standard input"));
    }
    let mut session = args.database.read_only_session()?;
    loop {
        let started = SystemTime::now();
        let findings = check_all(&args, &mut session, console)?;
        let read = findings.read.clone();
        let status = report(findings, args.format, console)?;
        if !args.watch {
            return Ok(status);
        }
        console.note("watching for changes; Ctrl-C ends it");
        wait_for_change(&args.paths, &read, started);
        if args.format == Format::Human && std::io::stderr().is_terminal() {
            console.report("\x1b[2J\x1b[H");
        }
    }
}

fn check_all(args: &Args, session: &mut Session, console: &Console) -> Result<Findings> {
    let mut findings = Findings::default();
    let entries = args.settings.entries(&args.paths);
    if entries.is_empty() && !args.watch {
        let folders: Vec<_> = args.paths.iter().map(|path| format!("`{}`", path.display())).collect();
        return Err(Error::system(format!("there are no .map files in {}", folders.join(" or ")))
            .help("name YAML files one by one"));
    }
    for entry in entries {
        match entry.and_then(|entry| check_one(args, &entry, session, &mut findings)) {
            Ok(checked) => findings.add(&checked, style(args.format, console), console.quiet),
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                console.failure(&error);
                findings.failed = true;
            }
        }
    }
    Ok(findings)
}

fn check_one(args: &Args, entry: &Entry, session: &mut Session, findings: &mut Findings) -> Result<Checked> {
    let mut rounds = if args.fix { FIX_ROUNDS } else { 0 };
    loop {
        let project = args.settings.load(entry.clone(), args.target.or(session.engine()), None, session)?;
        let project = project.with_unread_sources();
        let locations = project.locations();
        findings.read.extend(project.texts.iter().filter_map(|(_, text)| text.path.clone()));
        findings.read.extend(locations.iter().filter_map(|location| match location {
            Location::File(file) => Some(file.path.clone()),
            Location::Table(_) => None,
        }));
        let catalog = session.describe(&locations, project.folder())?;
        let checked = project.check(&catalog);
        let fixed = if rounds > 0 { apply_fixes(&checked)? } else { 0 };
        if fixed == 0 {
            return Ok(checked);
        }
        findings.fixed += fixed;
        rounds -= 1;
    }
}

/// Fixes are written in the `.map` language, so YAML is left alone.
fn is_fixable(checked: &Checked, diagnostic: &Diagnostic) -> bool {
    let path = checked.texts.get(diagnostic.primary.span.file).path.as_deref();
    path.is_some_and(|path| !crate::import::is_yaml(path)) && diagnostic.fixes.iter().any(|fix| fix.certain)
}

fn apply_fixes(checked: &Checked) -> Result<usize> {
    let fixable: Vec<Diagnostic> =
        checked.diagnostics.iter().filter(|it| is_fixable(checked, it)).cloned().collect();
    let mut total = 0;
    for (file, text) in checked.texts.iter() {
        if let ((content, count @ 1..), Some(path)) =
            (project::fixed(&checked.texts, file, &fixable), &text.path)
        {
            write_file(path, &content).context(|| format!("cannot write `{}`", path.display()))?;
            total += count;
        }
    }
    Ok(total)
}

fn style(format: Format, console: &Console) -> Style {
    match format {
        Format::Human => Style::Human { color: console.colors_stderr() },
        Format::Short => Style::Short,
        Format::Json => Style::Json,
        Format::Github => Style::Github,
    }
}

impl Findings {
    fn add(&mut self, checked: &Checked, style: Style, quiet: bool) {
        self.files += 1;
        for diagnostic in checked.diagnostics.iter().filter(|diagnostic| !(quiet && diagnostic.is_note())) {
            let span = diagnostic.primary.span;
            let text = checked.texts.get(span.file);
            let file = text.path.as_deref().map_or(text.name.clone().into(), project::real_path);
            if self.seen.insert(format!("{}:{}:{}", file.display(), span.start, diagnostic.message)) {
                self.rendered.push(style.render(diagnostic, &checked.texts));
                self.errors += usize::from(diagnostic.is_error());
                self.warnings += usize::from(diagnostic.severity == Severity::Warning);
                self.fixable += usize::from(is_fixable(checked, diagnostic));
            }
        }
    }

    fn summary(&self) -> String {
        let mut line = format!("checked {}: ", counted(self.files as u64, "file", "files"));
        line += &if self.errors == 0 {
            "no errors".into()
        } else {
            counted(self.errors as u64, "error", "errors")
        };
        if self.warnings > 0 {
            line += &format!(", {}", counted(self.warnings as u64, "warning", "warnings"));
        }
        if self.fixed > 0 {
            line += &format!("; fixed {}", self.fixed);
        } else if self.fixable > 0 {
            line += &format!("; `--fix` corrects {}", self.fixable);
        }
        line
    }
}

fn report(findings: Findings, format: Format, console: &Console) -> Result<Status> {
    let summary = findings.summary();
    let text = style(format, console).join(findings.rendered);
    match format {
        Format::Json | Format::Github => console.print(text)?,
        Format::Human | Format::Short => console.report(text),
    }
    if format == Format::Human && findings.files > 0 {
        console.note(summary);
    }
    Ok(match (findings.failed, findings.errors) {
        (true, _) => Status::Failed,
        (false, 0) => Status::Success,
        (false, _) => Status::Errors,
    })
}

/// Returns once a file is added, removed or changed, or if one has changed since `started`.
fn wait_for_change(paths: &[PathBuf], read: &BTreeSet<PathBuf>, started: SystemTime) {
    let state = || -> Vec<_> {
        let stamp =
            |path: PathBuf| (path.metadata().ok().and_then(|it| Some((it.modified().ok()?, it.len()))), path);
        files_among(paths).into_iter().chain(read.iter().cloned()).map(stamp).collect()
    };
    let before = state();
    // Files are stamped by a coarser clock, which runs a little behind.
    let during = started - CLOCK_LAG..SystemTime::now();
    let missed =
        before.iter().any(|(stamp, _)| stamp.is_some_and(|(modified, _)| during.contains(&modified)));
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        if missed || state() != before {
            return;
        }
    }
}
