//! What PostGIS can do, and how it spells what the lowering asks for.

use super::Postgis;
use crate::ir::{ColumnId, Expr};
use crate::plan::{Capabilities, Choice, Index, Scan, Searching, Tables};
use crate::sql::lower::matching::{Pairs, Search};
use crate::sql::lower::{Forms, Lower, Lowering, Query, RecordedCrs, Routines, Rows};
use crate::sql::tree::{Sql, sql};

const FORMS: Forms = Forms {
    collated: "$1 COLLATE \"C\"",
    uncollated: "($1 COLLATE \"default\")",
    each_item: "CASE WHEN $1 IS NOT NULL THEN ARRAY(SELECT $2 FROM unnest($1) _item) END",
    no_items: "'{}'",
    to_json: "to_jsonb($1)",
    decimal_or_null: "$1::$2",
    labelled: "ST_SetSRID($1, $2)",
    from_unseen_crs: "ST_Transform($1, $2::text)",
    to_unseen_crs: "ST_Transform($1, $2::text, $3)",
    fence: Some("OFFSET 0"),
    has_geography: true,
    ..Forms::USUAL
};

/// Each with its value, and why. No result depends on them.
const SETTINGS: [(&str, &str, &str); 6] = [
    ("jit", "off", "Compiling these queries costs more than it saves"),
    ("work_mem", "'256MB'", "Sort and hash in memory"),
    ("default_statistics_target", "10", "Rough statistics serve work tables"),
    ("synchronize_seqscans", "off", "Read tables from their first row"),
    ("plan_cache_mode", "force_generic_plan", "Plan each routine once"),
    ("parallel_setup_cost", "10000", "Each worker must first load PostGIS"),
];

impl Lower for Postgis {
    fn capabilities(&self) -> Capabilities {
        let (searching, tables) = (Searching::IndexLookups, Tables::Addressed);
        Capabilities { searching, tables, reads_files: false, has_routines: true, holds_all_groups: false }
    }

    fn forms(&self) -> &'static Forms {
        &FORMS
    }

    fn routines(&self) -> &dyn Routines {
        self
    }

    fn set_up(&self, lowering: &mut Lowering) {
        let options = lowering.options;
        let is_free = |name: &str| !options.settings.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        for (name, value, why) in SETTINGS.into_iter().filter(|(name, ..)| is_free(name)) {
            lowering.execute(why, sql!("SET LOCAL $name = $value"; name, value));
        }
        let lz4 = sql!(
            "\nBEGIN\n  PERFORM set_config(name, 'lz4', true) FROM pg_settings\n  \
            WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);\nEND"
        );
        lowering.execute(
            "Compress large values the quick way, where the server can",
            sql!("DO $1"; lz4.quoted()),
        );
        // The planner sees no gain in one worker, whatever the leader could do beside it.
        if let Some(workers) = options.jobs.map(|jobs| if jobs > 1 { jobs } else { 0 }) {
            lowering.execute(
                "Share the work between processes",
                sql!("SET LOCAL max_parallel_workers_per_gather = $workers"; workers),
            );
        }
        for (name, value) in &options.settings {
            let set = sql!("BEGIN PERFORM set_config($1, $2, true); END"; Sql::text(name), Sql::text(value));
            lowering.execute(format!("Set {name} as asked"), sql!("DO $1"; set.quoted()));
        }
    }

    fn run_start(&self, _: &mut Lowering) -> Sql {
        sql!("(now() AT TIME ZONE 'UTC')")
    }

    fn analyze(&self, lowering: &mut Lowering, rows: &Rows, columns: &[ColumnId]) {
        let mut names = Vec::new();
        for name in columns.iter().filter_map(|id| rows.columns.get(id)) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        if rows.is_work_table && !names.is_empty() {
            lowering.execute("", sql!("ANALYZE $1 ($2)"; rows.from, Sql::list(names)));
        }
    }

    fn recorded_crs(&self) -> Option<RecordedCrs> {
        Some(RecordedCrs {
            of_geometry: "ST_SRID($1)::text",
            of_crs: |crs| crs.srid().unwrap_or(0).to_string(),
            catalog: "spatial_ref_sys AS k ON k.srid::text = s.crs",
            is_in_ground_metres: "k.proj4text || ' ' LIKE '%+units=m %' \
                AND k.proj4text NOT LIKE '%+proj=merc %' AND k.proj4text NOT LIKE '%+proj=eqc %'",
        })
    }

    fn narrow(
        &self,
        lowering: &mut Lowering,
        scan: &Scan,
        query: &mut Query,
        _: ColumnId,
        near: Option<&Rows>,
    ) {
        super::area::condition(lowering, scan, near).inspect(|condition| query.filter(condition));
    }

    fn parts(&self, _: &mut Lowering, rows: &Rows, whole: ColumnId) -> (Query, [Sql; 2]) {
        let mut query = Query::of(rows, "r");
        query.join_sql(sql!(
            "LEFT JOIN LATERAL (SELECT geom, row_number() OVER () AS n FROM ST_Dump($whole) WHERE NOT ST_IsEmpty(geom)) AS p ON true"; whole));
        (query, [sql!("coalesce(p.geom, $whole)"; whole), sql!("coalesce(p.n, 1)")])
    }

    fn find_pairs(&self, lowering: &mut Lowering, search: &mut Search, choice: &Choice) -> Pairs {
        lowering.looked_up_pairs(search, &choice.strategy)
    }

    fn prepare_join(&self, lowering: &mut Lowering, search: &mut Search, index: Option<Index>) {
        match index {
            Some(index) => lowering.index_candidates(search, index, &[search.space().candidate]),
            None => lowering.store_candidates(search),
        }
        let columns: Vec<_> = search.conditions().into_iter().flat_map(Expr::columns).collect();
        [&search.rows, &search.candidates]
            .into_iter()
            .for_each(|side| self.analyze(lowering, side, &columns));
    }

    /// The planner never runs a lateral subquery in parallel, but it does run the branches of a union side by
    /// side. So the query becomes a view, and each branch calls a function that reads one slice of it.
    fn in_slices(&self, lowering: &mut Lowering, rows: Rows, by: ColumnId, slices: usize) -> Rows {
        let name = lowering.fresh(&format!("{}_query", lowering.mapping().name));
        let query = lowering.with_helpers(&rows.statement());
        let view = lowering.work_object("VIEW", &name);
        lowering.execute("Define the search", sql!("CREATE VIEW $view AS\n$query"; view, query));
        let body =
            sql!("SELECT * FROM $view WHERE abs($1 % $slices) = v_slice"; rows.columns[&by], view, slices);
        let definition = sql!("(v_slice int) RETURNS SETOF $view\nLANGUAGE sql STABLE STRICT PARALLEL SAFE COST 1e9 AS $1"; body.quoted(), view);
        let slice = lowering.routine(&format!("{}_slice", name.trim_start_matches('_')), &definition);
        rows.moved_to(
            Sql::join((0..slices).map(|at| sql!("SELECT * FROM $slice($at)"; slice, at)), "\nUNION ALL\n")
                .nested(),
        )
    }
}
