//! What a run counted.

use std::time::Duration;

use crate::crs::DatumShift;
use crate::sql::{Action, Step, Tally};
use crate::text::Span;

/// What a run counted and wrote.
#[derive(Debug, Default)]
pub struct Summary {
    /// In the order in which they ran.
    pub mappings: Vec<MappingSummary>,
    /// The files and tables that had rows, and now have none.
    pub emptied: Vec<(Option<Span>, String)>,
    pub shifts: Vec<DatumShift>,
}

/// What one mapping counted and wrote.
#[derive(Debug, Default)]
pub struct MappingSummary {
    pub name: String,
    pub counts: Vec<Count>,
    pub outputs: Vec<Output>,
    pub time: Duration,
    /// If the run was asked for them.
    pub stages: Vec<Timing>,
    /// What has been spent since the last of those ended.
    unfinished: Duration,
}

/// The rows and the time of one stage.
#[derive(Debug)]
pub struct Timing {
    pub work: Work,
    pub span: Option<Span>,
    pub rows: u64,
    pub time: Duration,
}

/// What a [`Timing`] is of.
#[derive(Debug, PartialEq)]
pub enum Work {
    Read(String),
    /// The stage at the span.
    Stage,
    Write(String),
}

impl MappingSummary {
    /// Notes the `time` up to the end of a step, which may end a stage if it is `timed`.
    pub(super) fn spent(&mut self, time: Duration, timed: Option<&Step>) {
        self.time += time;
        self.unfinished += time;
        let (work, rows) = match (timed.map(|step| &step.action), self.counts.last(), self.outputs.last()) {
            (Some(Action::Tally { tally: Tally::Stage { source }, .. }), Some(count), _) => {
                (source.clone().map_or(Work::Stage, Work::Read), count.rows)
            }
            (
                Some(Action::Deliver(_) | Action::Tally { tally: Tally::Published { .. }, .. }),
                _,
                Some(output),
            ) => (Work::Write(output.name.clone()), output.rows),
            _ => return,
        };
        let (span, time) = (timed.and_then(|step| step.span), std::mem::take(&mut self.unfinished));
        // One stage of the text can be several steps.
        match self.stages.last_mut().filter(|last| (&last.work, last.span) == (&work, span)) {
            Some(last) => (last.rows, last.time) = (rows, last.time + time),
            None => self.stages.push(Timing { work, span, rows, time }),
        }
    }
}

/// Rows that were counted on the way.
#[derive(Debug)]
pub struct Count {
    pub of: Tally,
    pub span: Option<Span>,
    pub rows: u64,
    pub sample: Option<String>,
}

/// Rows that were delivered to one place.
#[derive(Debug)]
pub struct Output {
    /// The mapping's name, or that of its rejects.
    pub name: String,
    pub rows: u64,
    pub place: Place,
}

/// Where an output's rows went.
#[derive(Debug)]
pub enum Place {
    Screen(FirstRows),
    File(std::path::PathBuf),
    Table(String),
}

/// The start of a result that has no destination.
#[derive(Debug, Default)]
pub struct FirstRows {
    /// Each name, and whether the column holds numbers.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl Summary {
    pub(crate) fn mapping(&mut self, name: &str) -> &mut MappingSummary {
        let index = self.mappings.iter().position(|mapping| mapping.name == name).unwrap_or_else(|| {
            self.mappings.push(MappingSummary { name: name.into(), ..MappingSummary::default() });
            self.mappings.len() - 1
        });
        &mut self.mappings[index]
    }
}
