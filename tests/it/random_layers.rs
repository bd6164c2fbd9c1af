//! Every strategy gives the answer that is worked out pair by pair.

use serde_json::json;

use crate::brute_force::Shapes::{Detailed, Mixed, PointTable, Points};
use crate::brute_force::Trial;
use crate::support::Engine::{Duckdb, Postgis};

const CUT_ROWS: &str = "cut the rows' edges into short runs";
const CUT_CANDIDATES: &str = "cut the candidates' edges into short runs";

#[test]
fn mixed_shapes() {
    Trial { stride: 1, ..Trial::new(1, (40, Mixed), (70, Mixed)) }.takes(&[
        (
            Duckdb,
            &[
                "on a Hilbert curve, and join on boxes\n",
                "join on boxes, and measure those pairs\n",
                "a spatial join\n",
                "a spatial join on the condition",
                "a hash join",
                "compare all pairs",
                "gather the neighbours in lists",
            ],
        ),
        (
            Postgis,
            &[
                "nearest up in an index on a copy\n",
                "nearest up in an index on a copy, without surplus twins\n",
                "with a tile for each class",
                "surroundings up in an index on a copy",
                "each of the rows, look the other side up in an index on a copy",
                "a join on the condition, with an index on a copy",
                "a hash join",
                "compare all pairs",
                "gather the neighbours in lists",
            ],
        ),
    ]);
}

#[test]
fn more_rows_than_candidates() {
    Trial::new(2, (60, Points), (9, Mixed))
        .takes(&[(Duckdb, &["a spatial join on distance\n"]), (Postgis, &["an index with small pages"])]);
}

#[test]
fn fewer_candidates_than_k() {
    Trial { only: &["nearest"], stride: 2, ..Trial::new(3, (12, Mixed), (2, Mixed)) }
        .takes(&[(Duckdb, &["on a Hilbert curve"]), (Postgis, &["look each row's nearest up"])]);
}

#[test]
fn indexed_tables() {
    Trial { stride: 2, ..Trial::new(4, (40, PointTable), (90, PointTable)) }.takes(&[(
        Postgis,
        &[
            "nearest up in the table's own index",
            "surroundings up in the table's own index",
            "each of the rows, look the other side up in the table's own index",
            "a join on the condition, with the table's own index",
        ],
    )]);
}

#[test]
fn indexed_tables_in_slices() {
    Trial { tuning: json!({"many_rows": 0}), ..Trial::new(5, (40, Mixed), (90, PointTable)) }.takes(&[(
        Postgis,
        &["nearest up in the table's own index", "a B-tree on a copy, by bands", "in up to 2 slices"],
    )]);
}

#[test]
fn detailed_rows() {
    Trial { only: &["nearest", "within"], stride: 2, ..Trial::new(6, (7, Detailed), (30, Mixed)) }
        .takes(&[(Duckdb, &[CUT_ROWS]), (Postgis, &[CUT_ROWS])]);
}

#[test]
fn detailed_candidates() {
    Trial { stride: 2, ..Trial::new(7, (30, Mixed), (7, Detailed)) }
        .takes(&[(Duckdb, &[CUT_CANDIDATES, "tightened along lines"]), (Postgis, &[CUT_CANDIDATES])]);
}

#[test]
fn detailed_rows_in_an_indexed_table() {
    Trial { only: &["nearest", "within"], stride: 2, ..Trial::new(3101, (8, Detailed), (45, PointTable)) }
        .takes(&[(Postgis, &[CUT_ROWS, "the table's own index"])]);
}

#[test]
fn every_shape_cut_into_single_edges() {
    let tuning = json!({"plain_vertices": 0, "run_edges": 1, "rows_per_detailed_shape": 0, "many_rows": 0, "block_size": 2});
    Trial { only: &["nearest", "within"], tuning, ..Trial::new(8, (25, Mixed), (30, Mixed)) }.takes(&[
        (Duckdb, &[CUT_ROWS, CUT_CANDIDATES, "tightened along lines, by 3 levels of blocks"]),
        (Postgis, &[CUT_ROWS, CUT_CANDIDATES, "in up to 2 slices"]),
    ]);
}

#[test]
fn as_if_both_layers_were_large() {
    let tuning = json!({
        "many_rows": 0, "worth_sorting": 0, "one_page": 0, "plain_polygon": 0, "shapes_per_polygon": 0, "block_size": 2
    });
    Trial { tuning, stride: 2, ..Trial::new(9, (40, Mixed), (70, Mixed)) }.takes(&[
        (
            Duckdb,
            &[
                "by 3 levels of blocks",
                "measure those pairs, with both sides sorted by place",
                "a spatial join, with both sides sorted by place, with big polygons drawn in bands",
            ],
        ),
        (Postgis, &["in up to 2 slices"]),
    ]);
}

#[test]
fn four_levels_of_blocks() {
    let tuning = json!({"many_rows": 0, "many_candidates": 0, "block_size": 2});
    Trial { only: &["nearest"], tuning, ..Trial::new(10, (30, Mixed), (90, Mixed)) }
        .takes(&[(Duckdb, &["by 4 levels of blocks"])]);
}

#[test]
fn shapes_among_points() {
    Trial {
        only: &["match within"],
        stride: 1,
        tuning: json!({"worth_sorting": 0}),
        ..Trial::new(11, (40, Mixed), (60, Points))
    }
    .takes(&[
        (Duckdb, &["a spatial join on distance, with both sides sorted by place"]),
        (Postgis, &["a B-tree on a copy, by bands"]),
    ]);
}

const PREDICATES: &[&str] = &["intersects", "contains", "inside"];

#[test]
fn few_polygons_lead() {
    let tuning = json!({"many_rows": 0, "rows_per_polygon": 0, "plain_polygon": 0, "shapes_per_polygon": 0});
    Trial { only: PREDICATES, stride: 1, tuning, ..Trial::new(12, (40, Points), (6, Detailed)) }.takes(&[
        (Duckdb, &["a spatial join, with big polygons drawn in bands"]),
        (
            Postgis,
            &["each of the candidates, look the other side up in an index on a copy", "in up to 2 slices"],
        ),
    ]);
}

#[test]
fn few_candidates_look_up_indexed_rows() {
    Trial { only: PREDICATES, stride: 1, ..Trial::new(13, (60, PointTable), (20, Mixed)) }
        .takes(&[(Postgis, &["each of the candidates, look the other side up in the table's own index"])]);
}

#[test]
fn classes_without_tiles() {
    Trial {
        only: &["where class"],
        stride: 1,
        tuning: json!({"candidates_per_row": 0}),
        ..Trial::new(14, (30, Mixed), (60, Mixed))
    }
    .takes(&[(Postgis, &["nearest up in an index on a copy, without surplus twins\n"])]);
}

#[test]
fn points_across_the_antimeridian() {
    let tuning = json!({"many_rows": 0, "block_size": 2});
    Trial { on_spheroid: true, tuning, ..Trial::new(15, (30, Points), (60, Points)) }.takes(&[
        (Duckdb, &["by 3 levels of blocks", "join on boxes, and measure those pairs"]),
        (Postgis, &["with longitudes to scale\n", "with longitudes to scale, with a tile for each class"]),
    ]);
}

#[test]
fn an_indexed_table_across_the_antimeridian() {
    let tuning = json!({"outnumbered": 0, "few_rows": 0});
    Trial {
        on_spheroid: true,
        only: &["nearest", "within"],
        tuning,
        ..Trial::new(16, (20, Points), (60, PointTable))
    }
    .takes(&[(
        Postgis,
        &["nearest up in the table's own index\n", "surroundings up in the table's own index"],
    )]);
}

#[test]
fn interpolation_from_gathered_lists() {
    let gathers: &[&str] = &["gather the neighbours in lists"];
    Trial {
        only: &["idw"],
        stride: 1,
        tuning: json!({"widest_idw": 0}),
        ..Trial::new(17, (20, Mixed), (30, Mixed))
    }
    .takes(&[(Duckdb, gathers), (Postgis, gathers)]);
}

#[test]
fn aggregation_in_turns() {
    let (arguments, tuning) =
        (&["--memory-limit=1GB"], json!({"listed_bytes": 1_u64 << 40, "list_bytes": 3_000_000_000_u64}));
    Trial { only: &["array_agg"], stride: 1, arguments, tuning, ..Trial::new(18, (30, Mixed), (40, Mixed)) }
        .takes(&[(Duckdb, &["aggregate in 3 turns"])]);
}
