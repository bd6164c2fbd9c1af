//! Tables as destinations, through `run` and through compiled scripts.

use crate::support::{ENGINES, Engine, Finished, Project, postgres_url, psql};

/// One way to get a `.map` file's rows into a database.
pub struct Publisher {
    pub project: Project,
    pub engine: Engine,
    pub by_script: bool,
}

impl Publisher {
    pub fn new(engine: Engine, by_script: bool) -> Self {
        let publisher = Self { project: Project::new(), engine, by_script };
        publisher.sql(
            "CREATE TABLE ways (id int PRIMARY KEY, name text, geom geometry);
             INSERT INTO ways VALUES (1, 'a', ST_Point(1, 1)), (2, 'b', ST_Point(2, 2))",
        );
        publisher
    }

    pub fn all() -> impl Iterator<Item = Self> {
        ENGINES.into_iter().flat_map(|engine| [false, true].map(|by_script| Self::new(engine, by_script)))
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        if self.engine == Engine::Postgis {
            return self.project.sql(sql);
        }
        let mut duckdb = self.project.command(mapc::internals::duckdb::program().unwrap());
        duckdb.args(["-no-init", "-list", "-noheader", "-nullvalue", "", "city.duckdb", "LOAD spatial", sql]);
        Finished::from(duckdb.output().unwrap()).ok().stdout.trim_end().into()
    }

    pub fn publish_from(&self, table: &str, pipeline: &str) -> Finished {
        let source = format!("source s = table {table} crs=EPSG:25833");
        self.project.write("m.map", format!("{source}\nmapping m from s {{\n{pipeline}\n}}\n"));
        let db = match self.engine {
            Engine::Duckdb => "city.duckdb".into(),
            _ => self.project.database_url(),
        };
        let command = if self.by_script { "compile" } else { "run" };
        let finished = self.project.mapc(&[command, "m.map", "--db", &db]);
        if self.by_script && finished.code == Some(0) {
            return self.project.run_script(self.engine, &finished.stdout, &["city.duckdb"]);
        }
        finished
    }

    pub fn publish(&self, pipeline: &str) -> Finished {
        self.publish_from("ways", pipeline)
    }

    #[track_caller]
    pub fn refuses(&self, pipeline: &str, words: &str) {
        assert_ne!(self.publish(pipeline).says(words).code, Some(0));
    }
}

#[test]
fn a_table_is_created_then_replaced_and_keeps_its_dependants() {
    for p in Publisher::all() {
        p.publish("into table out").ok();
        p.publish("into table OUT").ok();
        p.sql("CREATE VIEW seen AS SELECT id, name FROM out; CREATE INDEX by_name ON out (name)");
        let replace = if p.by_script && p.engine == Engine::Duckdb { "mode=replace" } else { "" };
        p.publish(&format!("where id = 2 | derive upper(name) as name | into table out {replace}")).ok();
        assert_eq!(p.sql("SELECT * FROM seen"), "2|B");
        assert_eq!(p.sql("SELECT count(*) FROM pg_indexes WHERE indexname = 'by_name' AND schemaname = current_schema()"), "1");
    }
}

#[test]
fn a_table_of_someone_else_needs_a_mode() {
    for p in Publisher::all() {
        p.sql("CREATE TABLE out (note text DEFAULT 'new', \"NAME\" varchar(5), id int); INSERT INTO out VALUES ('old', 'x', 2)");
        let rows = || p.sql("SELECT * FROM out ORDER BY id, 2").replace('\n', " ");
        p.refuses("project id, name | into table out", "mapc did not make it");
        p.refuses("project id, name, 1 as extra | into table out mode=replace", "extra");
        p.refuses("project 1 as id, name | into table out mode=upsert key=id", "`id` is 1 in 2 of the rows");
        p.refuses("project nullif(id, 1) as id, name | into table out mode=upsert key=id", "`id` is NULL");
        assert_eq!(rows(), "old|x|2");
        p.publish("project id, name | into table out mode=upsert key=id").ok();
        assert_eq!(rows(), "new|a|1 old|b|2");
        p.publish("project id + 2 as id, name | into table out mode=append").ok();
        assert_eq!(rows(), "new|a|1 old|b|2 new|a|3 new|b|4");
        p.publish("limit 1 | project id, name | into table out mode=replace").ok();
        assert_eq!(rows(), "new|a|1");
        p.refuses("project id, name | into table out", "mapc did not make it");
    }
}

#[test]
fn an_upsert_updates_the_chosen_columns() {
    for p in ENGINES.map(|engine| Publisher::new(engine, false)) {
        p.publish("limit 1 | project id, name, 1 as run | into table out mode=upsert key=id").ok();
        p.publish("project id, 'z' as name, 2 as run | into table out mode=upsert key=id update=run").ok();
        assert_eq!(p.sql("SELECT * FROM out ORDER BY id"), "1|a|2\n2|z|2");
    }
}

#[test]
fn an_input_is_not_an_output_under_another_name() {
    for p in ENGINES.map(|engine| Publisher::new(engine, false)) {
        p.sql("CREATE VIEW near AS SELECT * FROM ways; CREATE VIEW far AS SELECT * FROM near");
        let schema = p.sql("SELECT current_schema()");
        p.publish(&format!("limit 1 | into table {schema}.WAYS mode=replace")).exits(1).says("input");
        p.publish_from("far", "limit 1 | into table ways mode=replace").exits(1).says("input");
        assert_eq!(p.sql("SELECT count(*) FROM ways"), "2");
    }
}

#[test]
fn a_new_table_has_typed_and_indexed_geometry_and_follows_its_mapping() {
    let p = Publisher::new(Engine::Postgis, false);
    let columns = || {
        p.sql(
            "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
               FROM pg_attribute WHERE attrelid = 'out'::regclass AND attnum > 0 AND NOT attisdropped",
        )
    };
    let indexes = || {
        p.sql("SELECT count(*) FROM pg_index WHERE indrelid = 'out'::regclass AND pg_get_indexdef(indexrelid) ~ 'gist'")
    };
    p.publish("where id < 0 | project name, geom | into table out").ok();
    assert_eq!(columns(), "name text, geom geometry(Geometry,25833)");
    p.sql("GRANT SELECT ON out TO PUBLIC; CREATE VIEW seen AS SELECT name FROM out");
    p.publish("project name, id * 0.5 as half, id + 1 as next, geom | into table out crs=EPSG:4326").ok();
    assert!(columns().ends_with(", next bigint, geom geometry(Geometry,4326)"), "{}", columns());
    p.sql("ALTER TABLE out ADD fid serial PRIMARY KEY");
    p.publish("project name, 'x' as next, geom | into table out").ok();
    assert_eq!(columns(), "name text, next text, geom geometry(Geometry,25833), fid integer");
    assert_eq!(
        (indexes(), p.sql("SELECT has_table_privilege('public', 'out', 'SELECT')")),
        ("1".into(), "t".into())
    );

    p.refuses("project id, geom | into table out", "view seen");
    p.refuses(&format!("project id as {} | into table out", "ü".repeat(32)), "63 bytes");
    assert_eq!(p.sql("SELECT name, next FROM out"), "a|x\nb|x");

    p.sql("UPDATE ways SET geom = ST_Force3D(geom)");
    p.publish("into table raised").ok();
    assert_eq!(p.sql("SELECT DISTINCT ST_NDims(geom) FROM raised"), "3");
}

#[test]
fn values_take_the_types_of_an_existing_table() {
    let p = Publisher::new(Engine::Postgis, false);
    p.sql(
        "CREATE TYPE letter AS ENUM ('a', 'b'); CREATE DOMAIN short AS varchar(2);
         CREATE TABLE out (fid int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, geom geography(MultiPoint), name letter,
                           id smallint, day date, code short)",
    );
    p.publish("derive '2024-03-14' as day, id as code | into table out mode=append").ok();
    let row = p.sql("SELECT fid, GeometryType(geom), round(ST_X(ST_Centroid(geom)::geometry)), name, id, day, code FROM out LIMIT 1");
    assert_eq!(row, "1|MULTIPOINT|11|a|1|2024-03-14|1");
    p.publish("project 'long' as code | into table out mode=replace").exits(1).says("too long");

    p.sql("CREATE TABLE notes (fid int REFERENCES out ON DELETE CASCADE); INSERT INTO notes VALUES (1)");
    p.refuses("project id | into table out mode=replace", "ON DELETE");
    assert_eq!(p.sql("SELECT count(*) FROM out, notes"), "2");
}

#[test]
fn a_script_publishes_columns_that_it_could_not_see() {
    let p = Publisher::new(Engine::Postgis, true);
    p.sql("UPDATE ways SET geom = ST_SetSRID(geom, 25833)");
    p.project.write("m.map", "source s = table ways crs=EPSG:25833\nmapping m from s { into table \"Odd $do$ 'name'\" mode=upsert key=id update=name }");
    let script = p.project.mapc(&["compile", "m.map", "--target", "postgis"]).ok().stdout;
    p.project.run_script(p.engine, &script, &[]).ok();
    p.sql("UPDATE ways SET name = name || '!'");
    p.project.run_script(p.engine, &script, &[]).ok();
    assert_eq!(
        p.sql("SELECT id, name, ST_SRID(geom) FROM \"Odd $do$ 'name'\" ORDER BY id"),
        "1|a!|25833\n2|b!|25833"
    );
}

#[test]
fn select_on_sources_and_create_in_one_schema_are_enough() {
    let project = Project::new();
    let name = format!("narrow_{}", std::process::id());
    let server = postgres_url().rsplit_once('/').unwrap().0.to_owned();
    let as_owner = format!("{server}/{name}");
    let as_role = format!("{as_owner}?user={name}");
    psql(&postgres_url(), &format!("CREATE USER {name}")).ok();
    psql(&postgres_url(), &format!("CREATE DATABASE {name}")).ok();
    let setup = format!(
        "CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis; CREATE SCHEMA results;
         REVOKE TEMP ON DATABASE {name} FROM PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE TABLE ways AS SELECT 1 AS id, gis.ST_SetSRID(gis.ST_Point(0, 0), 25833) AS geom;
         CREATE TABLE private (id int);
         GRANT SELECT ON ways TO {name}; GRANT USAGE ON SCHEMA gis TO {name}; GRANT ALL ON SCHEMA results TO {name}"
    );
    psql(&as_owner, &setup).ok();
    project.write("things.csv", "id,wkt\n7,POINT(3 4)\n");
    project.write(
        "m.map",
        "source ways = table ways\nsource things = file 'things.csv' geometry=wkt crs=EPSG:25833
         mapping m from ways with things {
           match nearest | reduce first id as thing, distance, try_cast('x' || id as date) as day | into table results.out
         }",
    );
    let runs = [1, 2].map(|_| project.mapc(&["run", "m.map", "--db", &as_role]));
    let to_file = project.mapc(&["run", "m.map", "--db", &as_role, "-o", "out.csv"]);
    let private = project.mapc(&["check", "-e", "project id", "--base", "private", "--db", &as_role]);
    let rows = psql(
        &as_owner,
        "SELECT thing, distance, (SELECT count(*) FROM pg_tables WHERE schemaname = 'results') FROM results.out",
    );
    psql(&postgres_url(), &format!("DROP DATABASE {name} WITH (FORCE)")).ok();
    psql(&postgres_url(), &format!("DROP USER {name}")).ok();

    runs.into_iter().chain([to_file]).for_each(|run| drop(run.ok()));
    private.exits(1).says("may not read");
    assert_eq!(rows.ok().stdout, "7|5|1\n");
}

#[test]
fn a_new_duckdb_file_records_the_crs_and_a_bad_one_is_explained() {
    let project =
        Project::pair("EPSG:25833", "id,wkt\n1,POINT(500000 0)\n", "id,wkt\n", "into table gis.ways");
    let read = |db| project.mapc(&["run", "-e", "project lon() as lon", "--base", "gis.ways", "--db", db]);
    read("new.duckdb").exits(2).says("no database");
    project.mapc(&["check", "m.map", "--db", "new.duckdb"]).ok();
    assert!(!project.path("new.duckdb").exists());
    project.mapc(&["run", "m.map", "--db", "new.duckdb"]).ok();
    assert!(read("new.duckdb").ok().stdout.contains("15"));
    project.write("junk.duckdb", "junk".repeat(9000));
    read("junk.duckdb").exits(2).says("not a valid DuckDB database");
}
