//! Where a mapping's rows go.

pub mod destinations;
pub mod routing;
pub mod table_names;
