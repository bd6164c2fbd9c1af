//! What DuckDB can do, and how it spells what the lowering asks for.

use super::Duckdb;
use crate::ir::ColumnId;
use crate::plan::{Capabilities, Choice, Scan, Searching, Tables};
use crate::sql::lower::matching::{Pairs, Search};
use crate::sql::lower::{Forms, Lower, Lowering, Query, RecordedCrs, Routines, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

const FORMS: Forms = Forms {
    json_key: "@canonical_json($1)",
    no_items: "[]",
    float_sum: "list_transform([[$2]], lambda _terms: @in_range(list_reduce(_terms, lambda _sum, _term: _sum + _term),\n  \
        list_bool_and([isfinite(_term) FOR _term IN _terms])))[1]",
    sorted_values: "list_sort(list($1$2)$3)",
    union_of_group: "@settle_parts(CASE WHEN count(*)$3 > 0 THEN ST_Union_Agg($1 ORDER BY $2)$3 END)",
    only_value: "first($1)",
    extent: "ST_Extent_Agg($1)",
    spread: "unnest($1)",
    paired_keys: Some(
        "coalesce($1, 9223372036854775807)::hugeint * 18446744073709551616 + coalesce($2, 9223372036854775807)",
    ),
    joins_on_one_condition: true,
    fetches_lists_late: true,
    must_drop: false,
    ..Forms::USUAL
};

impl Lower for Duckdb {
    fn capabilities(&self) -> Capabilities {
        let (searching, tables) = (Searching::SpatialJoins, Tables::Ordered);
        Capabilities { searching, tables, reads_files: true, has_routines: true, holds_all_groups: true }
    }

    fn forms(&self) -> &'static Forms {
        &FORMS
    }

    fn routines(&self) -> &dyn Routines {
        self
    }

    fn set_up(&self, lowering: &mut Lowering) {
        lowering.execute(
            "A wrong guess of a size must not make a loop of a join",
            "SET asof_loop_join_threshold = 0",
        );
    }

    /// Each statement has its own `now()`.
    fn run_start(&self, lowering: &mut Lowering) -> Sql {
        if lowering.first_needs("run start") {
            lowering.execute(
                "One time for the whole run",
                "SET VARIABLE run_start = make_timestamp(epoch_us(now()))",
            );
            lowering.steps.rotate_right(1);
        }
        sql!("getvariable('run_start')")
    }

    fn store(&self, lowering: &mut Lowering, comment: &str, statement: Sql, rows: &Rows) {
        if !rows.hazards.spatial_join {
            return lowering.execute(comment, statement);
        }
        let why = "Keep other conditions out of the next spatial join, or it compares all pairs";
        lowering.execute(why, "SET disabled_optimizers = 'filter_pullup,filter_pushdown'");
        lowering.execute(comment, statement);
        lowering.execute("", "RESET disabled_optimizers");
    }

    fn recorded_crs(&self) -> Option<RecordedCrs> {
        Some(RecordedCrs {
            of_geometry: "ST_CRS($1)",
            of_crs: |crs| crs.definition.clone(),
            catalog: "duckdb_coordinate_systems() AS k ON k.crs_name = s.crs",
            is_in_ground_metres: "k.wkt2_2019 LIKE '%PROJCRS%ORDER[2],LENGTHUNIT[\"metre\"%' \
                AND k.wkt2_2019 NOT LIKE '%METHOD[\"Mercator%' AND k.wkt2_2019 NOT LIKE '%Pseudo-Mercator%'",
        })
    }

    fn narrow(
        &self,
        lowering: &mut Lowering,
        scan: &Scan,
        query: &mut Query,
        geom: ColumnId,
        near: Option<&Rows>,
    ) {
        lowering.keep_within_box(scan, query, geom, near);
    }

    fn parts(&self, lowering: &mut Lowering, rows: &Rows, whole: ColumnId) -> (Query, [Sql; 2]) {
        let (mut query, parts) = (Query::all(rows), lowering.helper("parts", Type::list(Type::Geometry)));
        query.add(
            parts,
            sql!("[_part.geom FOR _part IN ST_Dump($whole) IF NOT ST_IsEmpty(_part.geom)]"; whole),
        );
        let part = sql!("unnest(CASE WHEN len($parts) > 0 THEN $parts ELSE [$whole] END)"; parts, whole);
        (
            Query::of(&lowering.finish(query, "listed"), "r"),
            [part, sql!("unnest(generate_series(1, greatest(len($parts), 1)))"; parts)],
        )
    }

    fn find_pairs(&self, lowering: &mut Lowering, search: &mut Search, choice: &Choice) -> Pairs {
        let pairs = lowering.joined_pairs(search, &choice.strategy);
        search.owned(pairs)
    }
}
