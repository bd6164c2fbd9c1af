//! Publishing on an engine that has no transaction to hide the steps.

/// Puts a finished result into its table.
#[derive(Clone, Debug)]
pub struct Swap {
    /// The table as messages call it.
    pub title: String,
    /// Only the last changes any rows.
    pub statements: Vec<String>,
    /// The work table that they read.
    pub result: String,
}
