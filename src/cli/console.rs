//! Where a command's words go: data to stdout, everything else to stderr.

use std::io::{self, IsTerminal, Write};

use clap::ColorChoice;
use miette::{GraphicalReportHandler, GraphicalTheme};

use crate::diagnostics::{Diagnostic, Style};
use crate::engine::{Context, Error, Result};
use crate::text::Texts;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Console {
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,

    /// Print no progress, notes or summary
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

/// `--color`, for the help and the usage errors that end the parsing of arguments.
pub fn color_asked_for() -> ColorChoice {
    let arguments: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut words =
        arguments.iter().flat_map(|word| word.splitn(2, '=')).skip_while(|&word| word != "--color");
    words.nth(1).and_then(|when| when.parse().ok()).unwrap_or_default()
}

impl Console {
    pub fn colors_stderr(&self) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                io::stderr().is_terminal()
                    && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            }
        }
    }

    /// Writes data to stdout, as it is. A reader that has gone, as `head` does, is no failure.
    pub fn print(&self, data: impl AsRef<[u8]>) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(|| "cannot write to standard output"),
        }
    }

    /// Writes to stderr, as it is, even under `--quiet`: for errors and warnings.
    pub fn report(&self, text: impl AsRef<[u8]>) {
        // There is nowhere left to report a failure of stderr.
        let _ = io::stderr().write_all(text.as_ref());
    }

    /// Writes a line to stderr, unless `--quiet` is given.
    pub fn note(&self, line: impl std::fmt::Display) {
        if !self.quiet {
            self.report(super::secrets::redact(&format!("{line}\n")));
        }
    }

    /// Reports diagnostics for a person to read; under `--quiet`, without the notes.
    pub fn diagnostics(&self, diagnostics: &[Diagnostic], texts: &Texts) {
        let style = Style::Human { color: self.colors_stderr() };
        for diagnostic in diagnostics.iter().filter(|diagnostic| !(self.quiet && diagnostic.is_note())) {
            self.report(style.render(diagnostic, texts));
        }
    }

    /// Reports a failure with its causes and help.
    pub fn failure(&self, error: &Error) {
        let mut theme =
            if self.colors_stderr() { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        theme.characters.error = "error:".into();
        // Unwrapped, so that paths can be copied and logs searched.
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let mut text = String::new();
        if handler.render_report(&mut text, error).is_err() {
            text = format!("error: {}\n", error.with_causes());
        }
        self.report(super::secrets::redact(text.trim_start_matches(' ')));
    }
}

/// With commas between its thousands.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(number), if number == 1 { one } else { many })
}
