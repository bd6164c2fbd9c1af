//! What Trino can do, and how it spells what the lowering asks for.

use super::Trino;
use crate::ir::ColumnId;
use crate::plan::{Capabilities, Choice, Scan, Searching, Tables};
use crate::sql::lower::matching::{Pairs, Search};
use crate::sql::lower::{Forms, Lower, Lowering, Query, Rows};
use crate::sql::publish::WorkTables;
use crate::sql::tree::{Sql, sql};

const FORMS: Forms = Forms {
    geometry_key: "@geometry_key($1)",
    native_geometry: "@shape($1)",
    item: "element_at($1, $2)",
    each_item: "transform($1, _item -> $2)",
    stored_null: "NULL::text",
    to_json: "json_format($1::json)",
    float_sum: "transform(ARRAY[ARRAY[$2]], _terms -> @in_range(reduce(_terms, 0e0, (_sum, _term) -> _sum + _term, _sum -> _sum),\n  \
        all_match(_terms, _term -> is_finite(_term))))[1]",
    sorted_values: "array_sort(array_agg($1$2)$3)",
    union_of_group: "ST_AsBinary(geometry_union_agg(ST_GeomFromBinary($1))$3)",
    only_value: "arbitrary($1)",
    listing: "listagg($1, ', ') WITHIN GROUP (ORDER BY $2)",
    area: "@plane_area($1)",
    length: "@plane_length($1)",
    distance_to_point: "@plane_distance($1, $2)",
    multiplies_rows: false,
    ..Forms::USUAL
};

impl Lower for Trino {
    fn capabilities(&self) -> Capabilities {
        let (searching, tables) = (Searching::DistributedJoins, Tables::Unordered);
        Capabilities { searching, tables, reads_files: false, has_routines: false, holds_all_groups: false }
    }

    fn forms(&self) -> &'static Forms {
        &FORMS
    }

    fn set_up(&self, lowering: &mut Lowering) {
        lowering.execute("Times have no zone but UTC", "SET TIME ZONE 'UTC'");
        lowering.execute(
            "Index the side that each spatial join names last",
            "SET SESSION join_reordering_strategy = 'NONE'",
        );
    }

    fn run_start(&self, lowering: &mut Lowering) -> Sql {
        if lowering.first_needs("run start") {
            let table = lowering.work_object("TABLE", "__run_start");
            let create = sql!("CREATE TABLE $table AS SELECT at_timezone(current_timestamp(6), 'UTC')::timestamp AS began"; table);
            lowering.execute("One time for the whole run", create);
            lowering.steps.rotate_right(1);
        }
        sql!("(SELECT began FROM $1)"; self.work_name("__run_start", lowering.options))
    }

    fn message(&self, pieces: &[Sql]) -> Sql {
        sql!("format($1, $2)"; Sql::text("%s".repeat(pieces.len())), Sql::join(pieces, ",\n  "))
    }

    fn copy(
        &self,
        lowering: &mut Lowering,
        scan: &Scan,
        rows: Rows,
        geom: Option<ColumnId>,
        _: Option<ColumnId>,
    ) -> Rows {
        lowering.copy_on_cluster(scan, rows, geom)
    }

    fn parts(&self, _: &mut Lowering, rows: &Rows, whole: ColumnId) -> (Query, [Sql; 2]) {
        let mut query = Query::of(rows, "r");
        query.join_sql(sql!("CROSS JOIN UNNEST(@parts($whole)) WITH ORDINALITY AS p(geom, n)"; whole));
        (query, [sql!("p.geom"), sql!("p.n")])
    }

    fn find_pairs(&self, lowering: &mut Lowering, search: &mut Search, choice: &Choice) -> Pairs {
        let pairs = lowering.distributed_pairs(search, &choice.strategy);
        search.owned(pairs)
    }

    fn end_match(&self, lowering: &mut Lowering, choice: &Choice) {
        if super::search::is_shared_out(&choice.strategy) {
            lowering.execute("", "RESET SESSION spatial_partitioning_table_name");
        }
    }
}
