//! What a run counted.

use std::time::Duration;

use crate::crs::DatumShift;
use crate::sql::Tally;
use crate::text::Span;

#[derive(Debug, Default)]
pub struct Summary {
    /// In the order in which they ran.
    pub mappings: Vec<MappingSummary>,
    /// The files and tables that had rows, and now have none.
    pub emptied: Vec<(Option<Span>, String)>,
    pub shifts: Vec<DatumShift>,
}

#[derive(Debug, Default)]
pub struct MappingSummary {
    pub name: String,
    pub counts: Vec<Count>,
    pub outputs: Vec<Output>,
    pub time: Duration,
}

#[derive(Debug)]
pub struct Count {
    pub of: Tally,
    pub span: Option<Span>,
    pub rows: u64,
    pub sample: Option<String>,
}

#[derive(Debug)]
pub struct Output {
    /// The mapping's name, or that of its rejects.
    pub name: String,
    pub rows: u64,
    pub place: Place,
}

#[derive(Debug)]
pub enum Place {
    Screen(FirstRows),
    File(std::path::PathBuf),
    Table(String),
}

#[derive(Debug, Default)]
pub struct FirstRows {
    /// Each name, and whether the column holds numbers.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl Summary {
    pub fn mapping(&mut self, name: &str) -> &mut MappingSummary {
        let index = self.mappings.iter().position(|mapping| mapping.name == name).unwrap_or_else(|| {
            self.mappings.push(MappingSummary { name: name.into(), ..MappingSummary::default() });
            self.mappings.len() - 1
        });
        &mut self.mappings[index]
    }
}
