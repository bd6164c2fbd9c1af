//! The options that fit a plan to the machine and the server.

use std::num::NonZeroUsize;

use crate::engine::{Context, Error, Result};
use crate::sql::Options;
use crate::types::Engine;

#[derive(Clone, Debug, clap::Args)]
pub struct ServerArgs {
    /// A PostgreSQL setting for the run, in place of mapc's own, such as work_mem=64MB; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,

    /// The PostgreSQL schema for work tables [default: that of the first output table, else the first one that may be written]
    #[arg(long, value_name = "SCHEMA", env = "MAPC_WORK_SCHEMA")]
    work_schema: Option<String>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct MachineArgs {
    /// How many cores to use [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// The most memory for DuckDB, such as 4GB; work beyond it spills to disk [default: 80% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = memory_size)]
    pub memory_limit: Option<u64>,
}

impl ServerArgs {
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        if options.engine == Engine::Postgis {
            options.settings = self.settings.clone();
            options.work_schema = self.work_schema.clone().filter(|name| !name.is_empty());
        } else if !self.settings.is_empty() {
            return Err(Error::system(format!(
                "`--set` is for PostGIS, and this is for {}",
                options.engine.title()
            )));
        }
        if let Ok(tuning) = std::env::var("MAPC_TUNING") {
            options.tuning =
                serde_json::from_str(&tuning).context(|| "MAPC_TUNING is not a JSON object of thresholds")?;
        }
        Ok(())
    }
}

impl MachineArgs {
    pub fn jobs(&self) -> usize {
        self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as work_mem=64MB")?;
    match crate::sql::postgis::transaction::is_tunable(name.trim()) {
        true => Ok((name.trim().into(), value.trim().into())),
        false => Err(format!(
            "`{name}` is not a setting of memory, planning, workers, storage or time limits, so it could change the rows"
        )),
    }
}

/// In bytes.
fn memory_size(text: &str) -> Result<u64, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_uppercase();
    let power = unit.chars().next().and_then(|prefix| "KMGT".find(prefix));
    let base = match unit.get(1..) {
        Some("" | "B") => Some(1000_f64),
        Some("IB") => Some(1024.0),
        _ => None,
    };
    match (number.trim().parse::<f64>(), base, power) {
        (Ok(number), Some(base), Some(power)) if number > 0.0 => {
            Ok((number * base.powi(power as i32 + 1)).ceil() as u64)
        }
        _ => Err("write a size with its unit, such as 500MB or 4GB"),
    }
}
