//! SQL that only PostGIS needs.

mod area;
mod expressions;
mod interpolation;
mod lowering;
mod publish;
mod read;
mod routines;
mod script;
mod search;
mod syntax;
pub mod transaction;
pub mod transfer;

pub use publish::demanded_srids;

use super::Dialect;
use crate::types::Engine;

pub struct Postgis;

impl Dialect for Postgis {
    fn engine(&self) -> Engine {
        Engine::Postgis
    }
}
