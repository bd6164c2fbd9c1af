//! SQL that only Trino needs.

mod expressions;
mod interpolation;
mod lowering;
mod publish;
mod read;
mod script;
mod search;
mod staging;
mod syntax;
mod tables;
mod z_order_knn;

pub use staging::{Inserts, rows_to_stage};

use super::{Dialect, Options};
use crate::types::Engine;

pub struct Trino;

impl Dialect for Trino {
    fn engine(&self) -> Engine {
        Engine::Trino
    }
}

/// The unquoted name of a work table in the session's schema. `name` starts with `_`.
pub fn bare_work_name(name: &str, options: &Options) -> String {
    format!("_mapc_{}{name}", options.run_id.as_deref().unwrap_or("work"))
}
