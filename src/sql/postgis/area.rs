//! Lets a table's own index pick the rows of an area, whatever the type and the CRS of its column.

use crate::crs::{Crs, LONGEST_DEGREE};
use crate::ir::Metric;
use crate::plan::{Scan, geometry_facts};
use crate::sql::lower::{Lowering, Rows};
use crate::sql::read;
use crate::sql::tree::{Sql, sql};

/// The outline of a box that spans more metres says too little of where it lies in another CRS.
const WIDEST_MOVED: f64 = 500_000.0;

const EVERYWHERE: &str = "ST_MakeEnvelope(-1e30, -1e30, 1e30, 1e30)";

/// An index serves `ANY` with a bitmap, so rows come once each, and in their stored order.
pub fn condition(lowering: &mut Lowering, scan: &Scan, near: Option<&Rows>) -> Option<Sql> {
    let (facts, own, working) = (geometry_facts(scan.source)?, scan.source.crs()?, scan.crs?);
    let column = Sql::column(Lowering::SCANNED, &Sql::name(scan.source.geometry_column()?));
    let nearest = |lowering: &mut Lowering, metric: Metric, row: &Sql, k: u32| {
        let asked = sql!("ST_SetSRID($1, $2)"; moved(lowering, row, working, own), facts.srid.unwrap_or(0));
        // Repair keeps the vertices of a valid shape, and they stay on it in any CRS.
        let vertex = moved(lowering, &sql!("ST_ClosestPoint(ST_Points(shape), $asked)"; asked), own, working);
        let unit = if metric == Metric::Spheroid { LONGEST_DEGREE } else { metric.unit() };
        let apart = lowering
            .scaled(sql!("ST_Distance(ST_SetSRID($vertex, 0), ST_SetSRID($row, 0))"; vertex, row), unit);
        let first = sql!("SELECT $column::geometry AS shape FROM $1 AS $2\n\
            WHERE NOT ST_IsEmpty($column::geometry) AND ST_IsValid($column::geometry)\nORDER BY $column <-> (SELECT $asked$3) LIMIT $k";
            read::scan(scan.source).from, Lowering::SCANNED, if facts.geography { "::geography" } else { "" }, column, asked, k);
        sql!("(SELECT max(apart) FROM (SELECT $apart AS apart FROM $1 AS nearest) AS measured HAVING count(apart) = $k)"; first.nested(), apart, k)
    };
    let mut boxes = lowering.boxes(scan.pushed.area?, near, nearest);
    let size = "(ST_XMax(box) - ST_XMin(box) + ST_YMax(box) - ST_YMin(box))";
    if !own.is_same_as(working) {
        let outline = moved(lowering, &sql!("ST_Segmentize(box, $size / 16)"; size), working, own);
        let (widest, metre) = (WIDEST_MOVED / working.longest_unit(), 1.0 / own.longest_unit());
        boxes = sql!("SELECT coalesce(ST_Expand(box, $size / 50 + $metre), $EVERYWHERE) AS box\n\
            FROM (SELECT CASE WHEN $size < $widest THEN $outline END AS box FROM $1 AS boxes WHERE box IS NOT NULL OFFSET 0) AS moved";
            boxes.nested(), size, metre, EVERYWHERE, widest, outline);
    }
    let (x, y) = lowering.farthest(own, false);
    let keys = match facts.geography {
        true => {
            sql!("ARRAY(SELECT _ST_Expand(ST_SetSRID(ST_Centroid(box), 4326)::geography, least($size, 720) * $LONGEST_DEGREE / 2)\n\
            FROM $1 AS boxes WHERE box IS NOT NULL)"; boxes.nested(), size, LONGEST_DEGREE)
        }
        false => sql!("ARRAY(SELECT box FROM $1 AS boxes WHERE box IS NOT NULL)\n  \
            || ARRAY[ST_MakeEnvelope(-1e30, -1e30, -$x, 1e30), ST_MakeEnvelope($x, -1e30, 1e30, 1e30),\n    \
            ST_MakeEnvelope(-1e30, -1e30, 1e30, -$y), ST_MakeEnvelope(-1e30, $y, 1e30, 1e30)]"; boxes.nested(), x, y),
    };
    let table = lowering.table_of(
        sql!("SELECT unnest($keys) AS box"; keys),
        "area",
        "Find the boxes in which rows can matter",
    );
    Some(sql!("$column && ANY (ARRAY(SELECT box FROM $table))"; column, table))
}

/// The vertices of `shape` in `to`, or NULL where that has no place for them.
fn moved(lowering: &mut Lowering, shape: &Sql, from: &Crs, to: &Crs) -> Sql {
    if from.is_same_as(to) {
        return shape.clone();
    }
    let body = sql!("BEGIN RETURN $1; EXCEPTION WHEN internal_error THEN RETURN NULL; END"; lowering.project("v_tried", from, to));
    let definition =
        sql!("(v_tried geometry) RETURNS geometry\nLANGUAGE plpgsql IMMUTABLE STRICT AS $1"; body.quoted());
    let name = format!("moved_if_possible_{}", lowering.pair_number(from, to));
    sql!("$1($shape)"; lowering.routine(&name, &definition), shape)
}
