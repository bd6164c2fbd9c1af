//! Every strategy gives the answer that is worked out pair by pair. A statement costs Trino far more than it
//! costs other engines, so the trials share out the cases.

use serde_json::json;

use crate::brute_force::Shapes::{Mixed, PointTable, Points};
use crate::brute_force::Trial;
use crate::support::Engine::Trino;

#[test]
fn mixed_shapes_from_files() {
    Trial { stride: 2, ..Trial::new(1, (40, Mixed), (70, Mixed)) }.takes(&[(
        Trino,
        &[
            "on a Z-order curve, and join within that\n",
            "a distributed spatial join that indexes the rows\n",
            "a spatial join on the condition",
            "a hash join",
            "compare all pairs",
        ],
    )]);
}

#[test]
fn points_from_tables() {
    let only = &["within", "intersects", "contains", "inside", "match key", "match custom"];
    Trial { only, ..Trial::new(4, (40, PointTable), (90, PointTable)) }
        .takes(&[(Trino, &["a distributed spatial join"])]);
}

#[test]
fn joins_that_are_shared_out() {
    let only = &["nearest", "within", "intersects", "contains", "inside", "distance <"];
    let tuning = json!({"most_broadcast": 0, "widest_idw": 0});
    Trial { only, stride: 4, tuning, ..Trial::new(5, (50, Mixed), (30, Mixed)) }.takes(&[(
        Trino,
        &[
            "join within that, in partitions of the plane, on boxes",
            "indexes the rows, in partitions of the plane",
            "indexes the candidates, in partitions of the plane",
            "gather the neighbours in lists",
        ],
    )]);
}

#[test]
fn points_that_probe_shapes_which_are_shared_out() {
    let (only, tuning) = (&["nearest", "within"], json!({"most_broadcast": 0}));
    Trial { only, stride: 8, tuning, ..Trial::new(6, (30, Mixed), (50, Points)) }.takes(&[(
        Trino,
        &["join within that, in partitions of the plane\n", "indexes the rows, in partitions of the plane\n"],
    )]);
}
