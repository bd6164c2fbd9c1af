//! What became of each mapping.

use std::fmt;
use std::ops::Range;

use crate::text::FileId;
use crate::types::Engine;

/// How far a mapping converted.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Converted,
    /// Converted, with SQL that only this engine runs.
    Tied(Engine),
    /// Converted, but for a place that is marked `TODO`.
    Unfinished(String),
    Skipped(String),
    Failed(String),
}

impl Status {
    pub(crate) const WORDS: [&str; 5] = ["converted", "tied", "unfinished", "skipped", "failed"];

    /// Its column in the report.
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Converted => "converted",
            Self::Tied(_) => "tied",
            Self::Unfinished(_) => "unfinished",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }
}

/// One datasource or pipeline, or what concerns a whole file.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub file: FileId,
    pub status: Status,
    /// Its part of [`Imported::diagnostics`](super::Imported::diagnostics).
    pub diagnostics: Range<usize>,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:10} {}", self.status.word(), self.name)?;
        match &self.status {
            Status::Converted => Ok(()),
            Status::Tied(engine) => write!(f, ": runs on {} only", engine.title()),
            Status::Unfinished(why) | Status::Skipped(why) | Status::Failed(why) => write!(f, ": {why}"),
        }
    }
}
