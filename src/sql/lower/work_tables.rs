//! Where the script keeps rows and routines while it runs, and the settings that it runs under.

use super::Lowering;
use super::query::{Rows, unique};
use crate::ir::ColumnId;
use crate::sql::{quote, trino};
use crate::types::Engine;

impl Lowering<'_> {
    pub fn set_up(&mut self) {
        if self.engine == Engine::Trino {
            self.execute("Times have no zone but UTC", "SET TIME ZONE 'UTC'");
            self.execute(
                "Index the side that each spatial join names last",
                "SET SESSION join_reordering_strategy = 'NONE'",
            );
            return;
        }
        if self.engine != Engine::Postgis {
            self.execute(
                "A wrong guess of a size must not make a loop of a join",
                "SET asof_loop_join_threshold = 0",
            );
            return;
        }
        self.execute("Compiling these queries costs more than it saves", "SET LOCAL jit = off");
        self.execute("Sort and hash in memory", "SET LOCAL work_mem = '256MB'");
        self.execute("Rough statistics serve work tables", "SET LOCAL default_statistics_target = 10");
        self.execute("Read tables from their first row", "SET LOCAL synchronize_seqscans = off");
        self.execute("Plan each routine once", "SET LOCAL plan_cache_mode = force_generic_plan");
        self.execute(
            "Compress large values the quick way, where the server can",
            quote::do_block(
                "BEGIN\n  PERFORM set_config(name, 'lz4', true) FROM pg_settings\n  \
                 WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);\nEND",
            ),
        );
        self.execute("Each worker must first load PostGIS", "SET LOCAL parallel_setup_cost = 10000");
        if let Some(jobs) = self.options.jobs {
            // The planner sees no gain in one worker, whatever the leader could do beside it.
            let workers = if jobs > 1 { jobs } else { 0 };
            let setting = format!("SET LOCAL max_parallel_workers_per_gather = {workers}");
            self.execute("Share the work between processes", setting);
        }
    }

    pub fn clean_up(&mut self) {
        self.span = None;
        for (index, object) in std::mem::take(&mut self.drops).into_iter().rev().enumerate() {
            let comment = if index == 0 { "Leave nothing behind" } else { "" };
            self.execute(comment, format!("DROP {object}"));
        }
    }

    /// SQL for the UTC time at which the run began.
    pub fn run_start(&mut self) -> String {
        if self.engine == Engine::Postgis {
            return "(now() AT TIME ZONE 'UTC')".into();
        }
        if self.engine == Engine::Trino {
            let table = self.work_name("__run_start");
            if self.routines.insert((self.engine, "run start".into())) {
                let time = "at_timezone(current_timestamp(6), 'UTC')::timestamp";
                self.execute(
                    "One time for the whole run",
                    format!("CREATE TABLE {table} AS SELECT {time} AS began"),
                );
                self.steps.rotate_right(1);
                self.drops.push(format!("TABLE {table}"));
            }
            return format!("(SELECT began FROM {table})");
        }
        if self.routines.insert((self.engine, "run start".into())) {
            self.execute(
                "One time for the whole run",
                "SET VARIABLE run_start = make_timestamp(epoch_us(now()))",
            );
            self.steps.rotate_right(1);
        }
        "getvariable('run_start')".into()
    }

    /// The qualified name for one of the script's own tables or routines.
    pub fn work_name(&self, name: &str) -> String {
        match (self.engine, &self.options.work_schema) {
            (Engine::Duckdb, _) => quote::name(name),
            (Engine::Trino, _) => trino::work_name(name, self.options),
            (Engine::Postgis, None) => format!("pg_temp.{}", quote::name(name)),
            (Engine::Postgis, Some(schema)) => {
                let run = self.options.run_id.as_deref().unwrap_or("work");
                format!("{}.{}", quote::name(schema), quote::name(&format!("_mapc_{run}{name}")))
            }
        }
    }

    /// A new work table's name, and the words that create it.
    pub fn new_table(&mut self, label: &str) -> (String, String) {
        let name = unique(&format!("_{label}"), &mut self.names);
        let table = self.work_name(&name);
        let create = match (self.engine, &self.options.work_schema) {
            (Engine::Duckdb, _) => "CREATE OR REPLACE TEMP TABLE",
            (Engine::Trino, _) => "CREATE TABLE",
            (Engine::Postgis, None) => "CREATE TEMP TABLE",
            (Engine::Postgis, Some(_)) => "CREATE UNLOGGED TABLE",
        };
        if self.engine != Engine::Duckdb {
            self.drops.push(format!("TABLE {table}"));
        }
        let create = format!("{create} {table}");
        (table, create)
    }

    /// The rows, in a work table unless they are cheap to read again as they are.
    pub fn stored(&mut self, rows: Rows, label: &str, comment: &str) -> Rows {
        if rows.with.is_empty() { rows } else { self.store(rows, label, comment) }
    }

    pub fn store(&mut self, rows: Rows, label: &str, comment: &str) -> Rows {
        let (table, create) = self.new_table(label);
        let is_fragile = rows.hazards.spatial_join && self.engine == Engine::Duckdb;
        if is_fragile {
            let comment = "Keep other conditions out of the next spatial join, or it compares all pairs";
            self.execute(comment, "SET disabled_optimizers = 'filter_pullup,filter_pushdown'");
        }
        self.execute(comment, format!("{create} AS\n{}", rows.statement()));
        if is_fragile {
            self.execute("", "RESET disabled_optimizers");
        }
        Rows {
            from: table,
            columns: rows.columns,
            order: rows.order,
            estimate: rows.estimate,
            ..Rows::default()
        }
    }

    /// Whether the rows lie in a table that the script made on a server.
    pub fn is_work_table(&self, rows: &Rows) -> bool {
        self.drops.contains(&format!("TABLE {}", rows.from))
    }

    /// Gives PostgreSQL's planner the statistics of a work table that is about to be joined.
    pub fn analyze(&mut self, rows: &Rows, columns: impl IntoIterator<Item = ColumnId>) {
        let mut names: Vec<_> = columns.into_iter().filter_map(|id| rows.columns.get(&id).cloned()).collect();
        names.sort();
        names.dedup();
        if self.engine == Engine::Postgis && self.is_work_table(rows) && !names.is_empty() {
            self.execute("", format!("ANALYZE {} ({})", rows.from, names.join(", ")));
        }
    }

    /// Defines a macro or function on first use. `definition` is all that follows its name.
    pub fn routine(&mut self, name: &str, definition: &str) -> String {
        let qualified = self.work_name(&format!("_{name}"));
        if self.routines.insert((self.engine, name.to_owned())) {
            let create = match self.engine {
                Engine::Trino => unreachable!("on Trino, every function is written in place"),
                Engine::Duckdb => "CREATE OR REPLACE TEMP MACRO",
                Engine::Postgis => {
                    self.drops.push(format!("FUNCTION {qualified}"));
                    "CREATE FUNCTION"
                }
            };
            self.execute(format!("Define {name}"), format!("{create} {qualified}{definition}"));
        }
        qualified
    }
}
