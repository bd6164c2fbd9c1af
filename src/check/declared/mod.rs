//! What the files and the command line declare, and the order in which mappings run.

pub mod codelists;
pub mod constants;
pub mod declarations;
pub mod options;
pub mod order;
pub mod outline;
pub mod settings;
