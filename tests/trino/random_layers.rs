//! Matches give the answer that is worked out pair by pair.

use crate::brute_force::Shapes::{Mixed, PointTable};
use crate::brute_force::compare;

#[test]
fn mixed_shapes_from_files() {
    compare(1, (40, Mixed), (70, Mixed));
}

#[test]
fn points_from_tables() {
    compare(4, (40, PointTable), (90, PointTable));
}
