//! The typed program. Names are resolved: every value is a column that is defined once and
//! never changes, so `project`, `drop` and renaming leave no step behind.

mod expr;
mod lineage;
pub(crate) mod matching;
pub(crate) mod program;
pub(crate) mod source;

pub(crate) use expr::*;
pub(crate) use lineage::{Lineage, Origin};
pub(crate) use matching::*;
pub use program::Program;
pub(crate) use program::*;
pub(crate) use source::*;
