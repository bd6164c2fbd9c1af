//! A mapping's stages, and the row that passes through them.

pub mod items;
pub mod mappings;
pub mod matching;
pub mod numbering;
pub mod reduce;
pub mod row;
pub mod stages;
