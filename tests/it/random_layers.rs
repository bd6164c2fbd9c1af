//! Matches give the answer that is worked out pair by pair.

use crate::brute_force::Shapes::{Detailed, Mixed, PointTable};
use crate::brute_force::compare;

#[test]
fn mixed_shapes() {
    compare(1, (40, Mixed), (70, Mixed));
}

#[test]
fn more_rows_than_candidates() {
    compare(2, (60, Mixed), (9, Mixed));
}

#[test]
fn fewer_candidates_than_k() {
    compare(3, (12, Mixed), (2, Mixed));
}

#[test]
fn indexed_tables() {
    compare(4, (40, PointTable), (90, PointTable));
}

#[test]
fn shapes_among_points_in_bands() {
    compare(5, (40, Mixed), (90, PointTable));
}

#[test]
fn detailed_rows() {
    compare(6, (7, Detailed), (30, Mixed));
}

#[test]
fn detailed_candidates() {
    compare(7, (30, Mixed), (7, Detailed));
}

#[test]
fn detailed_rows_in_an_indexed_table() {
    compare(3101, (8, Detailed), (45, PointTable));
}
