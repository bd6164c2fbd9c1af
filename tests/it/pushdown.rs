//! A scan that leaves rows out gives the result of one that reads them all.

use std::fmt::Write;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Engine, Project, close};

/// A square of 40 steps around a centre.
pub struct Region {
    srid: u32,
    other_srid: u32,
    centre: (f64, f64),
    /// About 100 m.
    step: f64,
}

pub const TOWN: Region =
    Region { srid: 25833, other_srid: 4326, centre: (400_000.0, 5_800_000.0), step: 100.0 };

const ANTIMERIDIAN: Region =
    Region { srid: 4326, other_srid: 32760, centre: (180.0, -17.0), step: 1.0 / 1024.0 };

impl Region {
    /// WKT whose vertices are so many steps from the centre. A longitude beyond 180 stays, unless it `wraps`.
    fn shape(&self, kind: &str, vertices: &[(i32, i32)], wraps: bool) -> String {
        let vertex = |&(east, north): &(i32, i32)| {
            let x = self.centre.0 + f64::from(east) * self.step;
            let turn = if wraps && self.srid == 4326 && x > 180.0 { 360.0 } else { 0.0 };
            format!("{} {}", x - turn, self.centre.1 + f64::from(north) * self.step)
        };
        let path = vertices.iter().map(vertex).collect::<Vec<_>>().join(",");
        if kind == "POLYGON" { format!("POLYGON(({path}))") } else { format!("{kind}({path})") }
    }

    fn square(&self, (x, y): (i32, i32), size: i32, wraps: bool) -> String {
        self.shape("POLYGON", &[(x, y), (x + size, y), (x + size, y + size), (x, y + size), (x, y)], wraps)
    }

    fn bow_tie(&self, (x, y): (i32, i32), wraps: bool) -> String {
        self.shape("POLYGON", &[(x, y), (x + 2, y + 2), (x + 2, y), (x, y + 2), (x, y)], wraps)
    }

    /// A file's stored boxes are passed over if one is missing or beyond 180, which no `tidy` shape's is.
    fn things(&self, only_points: bool, tidy: bool) -> Vec<String> {
        let mut rng = Rng::with_seed(1);
        let thing = |_| {
            let ((x, y), wraps) = ((rng.i32(-20..20), rng.i32(-20..20)), rng.bool() || tidy);
            match rng.u8(..if only_points { 10 } else { 20 }) {
                0 => String::new(),
                1..10 => self.shape("POINT", &[(x, y)], wraps),
                10 if !tidy => "POINT EMPTY".into(),
                11..14 => self.shape("LINESTRING", &[(x, y), (x + 5, y + 2)], wraps),
                14..17 => self.bow_tie((x, y), wraps),
                _ => self.square((x, y), 3, wraps),
            }
        };
        (0..300).map(thing).collect()
    }

    /// A few rows: on both sides of the centre, across it, and with no shape.
    fn ways(&self) -> String {
        let shapes = [
            self.shape("POINT", &[(-1, 3)], true),
            self.shape("POINT", &[(1, -4)], true),
            self.square((2, 2), 5, false),
            self.shape("LINESTRING", &[(-4, -2), (3, 0)], true),
            String::new(),
        ];
        let line = |(id, wkt)| format!("{id},\"{wkt}\"\n");
        format!("id,wkt\n{}", shapes.iter().enumerate().map(line).collect::<String>())
    }
}

/// A query for `id`, `class` and `wkt`, which is not in the order of `id`.
fn listed(shapes: &[String]) -> String {
    let row = |(at, wkt)| format!("({}, {}, nullif('{wkt}', ''))", at * 7 % 307, at % 4);
    let rows: Vec<_> = shapes.iter().enumerate().map(row).collect();
    format!("SELECT * FROM (VALUES {}) AS given(id, class, wkt)", rows.join(","))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Parquet,
    ParquetWithBoxes,
    PointTable,
    AnyShapeTable,
    View,
    Geography,
    OtherCrs,
}

use Storage::*;

pub const TABLES: [Storage; 5] = [PointTable, AnyShapeTable, View, Geography, OtherCrs];

impl Storage {
    fn is_file(self) -> bool {
        !TABLES.contains(&self)
    }

    fn engine(self) -> Engine {
        if self.is_file() { Engine::Duckdb } else { Engine::Postgis }
    }

    /// Stores the `rows` of a query as `things`, and returns what declares them.
    pub fn create(self, project: &Project, region: &Region, rows: &str) -> String {
        let Region { srid, other_srid, .. } = region;
        // With no key, the order of reading settles ties and limits.
        let key = if matches!(self, Parquet | AnyShapeTable | View) { "" } else { "key=id" };
        if self.is_file() {
            let sides =
                ["xmin", "ymin", "xmax", "ymax"].map(|side| format!("{side}: st_{side}(geom)::float"));
            let boxes =
                if self == Parquet { String::new() } else { format!(", {{{}}} AS bbox", sides.join(",")) };
            let select = format!(
                "SELECT * REPLACE (ST_AsWKB(geom)::blob AS geom)
                 FROM (SELECT id, class, ST_GeomFromText(wkt) AS geom{boxes} FROM ({rows}))"
            );
            let mut about = json!({"encoding": "WKB", "geometry_types": [], "crs": null});
            if self == ParquetWithBoxes {
                let sides = ["xmin", "ymin", "xmax", "ymax"].map(|side| (side, json!(["bbox", side])));
                about["covering"] = json!({"bbox": Value::from_iter(sides)});
            }
            let geo = json!({"version": "1.1.0", "primary_column": "geom", "columns": {"geom": about}});
            project
                .run_script(
                    Engine::Duckdb,
                    &format!(
                        "LOAD spatial; COPY ({select}) TO 'things.parquet' (KV_METADATA {{geo: '{geo}'}});"
                    ),
                    &[],
                )
                .ok();
            return format!("file 'things.parquet' {key} crs=EPSG:{srid}");
        }
        let shape = format!("ST_GeomFromText(wkt, {srid})");
        let geom = match self {
            PointTable => format!("{shape}::geometry(Point, {srid})"),
            Geography => format!("ST_Transform({shape}, 4326)::geography"),
            OtherCrs => format!("ST_Transform({shape}, {other_srid})::geometry(Geometry, {other_srid})"),
            _ => format!("{shape}::geometry(Geometry, {srid})"),
        };
        let (table, view) =
            if self == View { ("hidden", "CREATE VIEW things AS TABLE hidden") } else { ("things", "") };
        project.sql(&format!(
            "CREATE TABLE {table} AS SELECT id, class, {geom} AS geom FROM ({rows}) AS listed;
             CREATE INDEX own_index ON {table} USING gist (geom); ANALYZE {table}; {view}"
        ));
        format!("table things {key}")
    }
}

/// Declares `ways`, in the region's CRS.
fn with_ways(project: &Project, region: &Region) -> String {
    project.write("ways.csv", region.ways());
    format!("crs EPSG:{0}\nsource ways = file 'ways.csv' key=id geometry=wkt crs=EPSG:{0}\n", region.srid)
}

/// Mappings `m0`, `m1`…, each of which has `things` as a source of its own, and so a scan of its own.
pub fn mappings(things: &str, pipelines: &[impl AsRef<str>]) -> String {
    let mapping = |(n, pipeline): (usize, &str)| {
        let pipeline = pipeline.replace("things", &format!("things{n}"));
        format!("source things{n} = {things}\nmapping m{n} from {pipeline}\n")
    };
    pipelines.iter().map(AsRef::as_ref).enumerate().map(mapping).collect()
}

/// Asserts that the plan of each of the [`mappings`] has its words, or one choice of them.
#[track_caller]
fn assert_plans(project: &Project, engine: Engine, words: &[&str]) {
    let plan = project.mapc_on(engine, &["plan", "m.map"]).ok().stdout;
    for (n, words) in words.iter().enumerate() {
        let own = plan.split("\n\n").find(|part| part.starts_with(&format!("m{n},"))).unwrap();
        assert!(words.split('|').any(|words| own.contains(words)), "no {words:?} in\n{own}");
    }
}

const NEAR: &str = "only within reach of the other side";

/// A table of points with no fault is searched where it stands.
const NEAR_OR_IN_PLACE: &str = "only within reach of the other side|up in the table's own index";

/// Pipelines, and what the plan must say of their scan of `things`.
fn cases(region: &Region, storage: Storage, engine: Engine) -> Vec<(String, &'static str)> {
    let fixed = |wkt: String| format!("st_geomfromtext('{wkt}')");
    let (west, east) = (fixed(region.square((-6, -3), 6, true)), fixed(region.square((1, -3), 6, true)));
    let (beyond, reach) = (fixed(region.square((-2, 0), 9, false)), 4.0 * region.step);
    let filters = [
        ("where class = 2 and id > 20".into(), "only where id > 20"),
        ("limit 7".into(), "only the first 7"),
        ("where class = 1 | limit 7".into(), "only the first 7"),
        (format!("where st_intersects(geom, {west}) | limit 5"), "only around"),
        (format!("where st_intersects({beyond}, geom) and class <> 1"), "only around"),
        (format!("where st_dwithin(geom, {east}, {reach})"), "only around"),
    ];
    let mut matches = vec![("within things max_distance=450m where class <> 2", "only where class <> 2")];
    // A file is copied to a server before the rows are known.
    if engine == storage.engine() {
        let nearest =
            if storage.is_file() { "nearest things k=3 max_distance=450m" } else { "nearest things k=3" };
        let others =
            ["intersects things", "within things max_distance=250m", "custom things on not distance > 250m"];
        matches.extend(others.map(|it| (it, NEAR_OR_IN_PLACE)).into_iter().chain([(nearest, NEAR)]));
    }
    let filters =
        filters.map(|(stages, words)| (format!("things {{ {stages} | project id, class, geom"), words));
    let matches = matches.into_iter().map(|(stage, words)| {
        (format!("ways {{ match {stage} | reduce agg array_agg(id) as ids, sum(distance) as sum | project id, ids, sum"), words)
    });
    filters.into_iter().chain(matches).collect()
}

/// No scan is narrowed for the readers of a mapping, so they give the rows to expect.
fn compare(region: &Region, storage: Storage, engine: Engine, tidy: bool) {
    let project = Project::new();
    let things = storage.create(&project, region, &listed(&region.things(storage == PointTable, tidy)));
    let (pipelines, words): (Vec<_>, Vec<_>) = cases(region, storage, engine).into_iter().unzip();
    let into = |name: &str, n: usize| format!("{} | into file '{name}{n}.jsonl' }}", pipelines[n]);
    let pushed: Vec<_> = (0..pipelines.len()).map(|n| into("pushed", n)).collect();
    let mut text = with_ways(&project, region) + &mappings(&things, &pushed);
    writeln!(text, "source stored = {things}\nmapping whole from stored {{ project id, class, geom }}")
        .unwrap();
    for n in 0..pipelines.len() {
        writeln!(text, "mapping plain{n} from {}", into("plain", n).replace("things", "whole")).unwrap();
    }
    assert_plans(project.write("m.map", text), engine, &words);
    project.mapc_on(engine, &["run", "m.map"]).ok();
    for (n, pipeline) in pipelines.iter().enumerate() {
        let [got, expected] = ["pushed", "plain"].map(|name| project.rows_in(&format!("{name}{n}.jsonl")));
        assert!(expected[0].is_array(), "{storage:?}: {pipeline} has no rows to compare");
        assert!(
            close(&got, &expected, 1e-9),
            "{storage:?} on {engine:?}: {pipeline}\ngave {got}\nnot  {expected}"
        );
    }
}

macro_rules! compare_in_both_regions {
    ($($name:ident: $storage:ident on $engine:ident,)+) => {$(
        #[test]
        fn $name() {
            [TOWN, ANTIMERIDIAN].iter().for_each(|region| compare(region, $storage, Engine::$engine, false));
        }
    )+};
}

compare_in_both_regions! {
    parquet: Parquet on Duckdb,
    parquet_with_boxes_that_cannot_serve: ParquetWithBoxes on Duckdb,
    a_table_of_points: PointTable on Postgis,
    a_table_of_any_shapes: AnyShapeTable on Postgis,
    a_view: View on Postgis,
    geography: Geography on Postgis,
    a_table_in_another_crs: OtherCrs on Postgis,
}

#[test]
fn parquet_with_boxes() {
    [TOWN, ANTIMERIDIAN].iter().for_each(|region| compare(region, ParquetWithBoxes, Engine::Duckdb, true));
}

#[test]
fn parquet_copied_to_a_server() {
    compare(&TOWN, ParquetWithBoxes, Engine::Postgis, true);
}

/// Enough points, far from the ways, for a match to read only near those.
fn among_far_points(region: &Region, shapes: &[String]) -> String {
    let far = (0..60).map(|at| region.shape("POINT", &[(-100 - at, 100)], true));
    listed(&shapes.iter().cloned().chain(far).collect::<Vec<_>>())
}

#[test]
fn an_invalid_polygon_is_counted_if_it_reaches_the_result() {
    let rows = among_far_points(&TOWN, &[TOWN.bow_tie((3, 3), true), TOWN.bow_tie((300, 300), true)]);
    let square = TOWN.square((0, 0), 9, true);
    let pipelines = [
        "things { project geom }",
        "things { where class = 0 | project geom }",
        &format!("things {{ where st_intersects(geom, st_geomfromtext('{square}')) }}"),
        "ways { match intersects things }",
    ];
    for storage in [Parquet, ParquetWithBoxes, AnyShapeTable, View, OtherCrs] {
        let (project, engine) = (Project::new(), storage.engine());
        let things = storage.create(&project, &TOWN, &rows);
        project.write("m.map", with_ways(&project, &TOWN) + &mappings(&things, &pipelines));
        assert_plans(&project, engine, &["read things", "only where", "only around", NEAR]);
        let summary = project.mapc_on(engine, &["run", "m.map", "--summary=json"]).ok().stdout;
        let summary: Value = serde_json::from_str(&summary).unwrap();
        for (n, count) in [2, 1, 1, 1].into_iter().enumerate() {
            let repaired = summary["mappings"][n]["repaired"].as_array().unwrap();
            let expected = json!({"source": format!("things{n}"), "geometries": count});
            assert!(repaired.contains(&expected), "{storage:?}: no {expected} in {repaired:?}");
        }
    }
}

#[test]
fn impossible_coordinates_stop_the_run() {
    let pipelines = [
        "things { project id, geom }",
        "things { where class = 0 | limit 1 | project geom }",
        "things { where st_dwithin(geom, st_point(179, -17), 2) | project id }",
        "ways { match within things max_distance=1km }",
    ];
    for storage in [Parquet, ParquetWithBoxes, PointTable, View] {
        let (project, region) = (Project::new(), &ANTIMERIDIAN);
        let things = storage.create(&project, region, &among_far_points(region, &["POINT(13 95)".into()]));
        project.write("m.map", with_ways(&project, region) + &mappings(&things, &pipelines));
        let whole = if storage.is_file() { "checked as the rows pass" } else { "read things" };
        assert_plans(&project, storage.engine(), &[whole, "only the first", "only around", NEAR_OR_IN_PLACE]);
        for mapping in ["m0", "m1", "m2", "m3"] {
            let run =
                project.mapc_on(storage.engine(), &["run", "m.map", "--mapping", mapping, "-o", "out.csv"]);
            run.exits(1).says("which is impossible in EPSG:4326").says("source things");
            assert!(!project.path("out.csv").exists());
        }
    }
}

#[test]
fn rows_that_would_be_dropped_are_read_only_near_the_candidates() {
    for storage in [Parquet, ParquetWithBoxes, View, OtherCrs] {
        let (project, engine) = (Project::new(), storage.engine());
        let rows = among_far_points(&TOWN, &TOWN.things(false, true));
        let things = storage.create(&project, &TOWN, &rows);
        let matched = "match within ways max_distance=250m keep_unmatched=false | reduce agg count(*) as n | project id, n";
        let pipelines = [
            format!("things {{ {matched} | into file 'pushed.jsonl' }}"),
            format!("things {{ derive id + 1 as next | {matched} | into file 'plain.jsonl' }}"),
        ];
        project.write("m.map", with_ways(&project, &TOWN) + &mappings(&things, &pipelines));
        assert_plans(&project, engine, &[NEAR]);
        let summary = project.mapc_on(engine, &["run", "m.map", "--summary=json"]).ok().stdout;
        let summary: Value = serde_json::from_str(&summary).unwrap();
        let [pushed, plain] = ["pushed.jsonl", "plain.jsonl"].map(|name| project.rows_in(name));
        assert!(plain[0].is_array() && pushed == plain, "{storage:?}: {pushed} is not {plain}");
        for count in ["rows_in", "unmatched"] {
            assert_eq!(summary["mappings"][0][count], summary["mappings"][1][count], "{storage:?}: {count}");
        }
    }
}

#[test]
fn boxes_that_the_metadata_does_not_declare_may_be_stale() {
    let project = Project::new();
    let select = "SELECT i AS id, ST_Point(400000 + i, 5800000) AS geom,
        {xmin: 13::float, ymin: 52::float, xmax: 13::float, ymax: 52::float} AS bbox FROM range(50) t(i)";
    project
        .run_script(Engine::Duckdb, &format!("LOAD spatial; COPY ({select}) TO 'moved.parquet';"), &[])
        .ok();
    project.write(
        "m.map",
        "source moved = file 'moved.parquet' crs=EPSG:25833
         mapping m from moved { where st_dwithin(geom, st_point(400000, 5800000), 1.5) | project id }",
    );
    assert_eq!(project.rows(Engine::Duckdb, "m.map"), json!([[0], [1]]));
}

#[test]
fn a_repair_is_counted_once_where_a_mapping_reads_its_source_twice() {
    let project = Project::new();
    let things = Parquet.create(&project, &TOWN, &among_far_points(&TOWN, &[TOWN.bow_tie((3, 3), true)]));
    project.write("m.map", mappings(&things, &["things { where id < 5 | append things }"]));
    let summary = project.mapc(&["run", "m.map", "--summary=json"]).ok().stdout;
    let summary: Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(summary["mappings"][0]["repaired"], json!([{"source": "things0", "geometries": 1}]));
}

#[test]
fn an_untyped_column_may_hold_other_shapes_after_a_raw_statement() {
    let project = Project::new();
    let things = AnyShapeTable.create(&project, &TOWN, &among_far_points(&TOWN, &[]));
    project.sql("ALTER TABLE things ADD PRIMARY KEY (id)");
    let bow_tie =
        "SRID=25833;POLYGON((400000 5800000,400010 5800010,400010 5800000,400000 5800010,400000 5800000))";
    project.write(
        "m.map",
        format!(
            "source things = {things}
             mapping change {{ sql postgis $$UPDATE {{things}} SET geom = '{bow_tie}' WHERE id = 1$$ }}
             mapping m from things {{ group agg sum(area()) as area }}"
        ),
    );
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[50.0]]));
}

#[test]
fn many_rows_narrow_only_a_table_in_which_each_box_is_one_search() {
    let project = Project::new();
    let points = |count| {
        format!(
            "SELECT i AS id, ST_SetSRID(ST_Point(13 + i / 1e5, 52), 4326)::geometry(Point, 4326) AS geom
                 FROM generate_series(1, {count}) i"
        )
    };
    project.sql(&format!(
        "CREATE TABLE few AS {}; CREATE TABLE many AS {}; CREATE TABLE parent AS {};
         CREATE TABLE child () INHERITS (parent); CREATE TABLE round AS SELECT id, geom::geography FROM parent;
         CREATE INDEX ON parent USING gist (geom); CREATE INDEX ON round USING gist (geom); ANALYZE few, many, parent, round",
        points(20),
        points(200),
        points(3000)
    ));
    for (rows, is_narrowed) in [("few", true), ("many", false)] {
        for candidates in ["parent", "round"] {
            let text = format!(
                "source a = table {rows}\nsource b = table {candidates}\nmapping m from a {{ match within b max_distance=5m }}"
            );
            let plan = project.write("m.map", text).mapc_on(Engine::Postgis, &["plan", "m.map"]).ok().stdout;
            assert_eq!(plan.contains(NEAR), is_narrowed, "{plan}");
        }
    }
}

#[test]
fn a_long_line_searches_a_table_where_it_stands() {
    let project = Project::new();
    let things = PointTable.create(&project, &TOWN, &among_far_points(&TOWN, &[]));
    let vertices: Vec<_> = (0..200).map(|at| (at, at % 2)).collect();
    project.write("line.csv", format!("wkt\n\"{}\"\n", TOWN.shape("LINESTRING", &vertices, true)));
    let line = "source line = file 'line.csv' geometry=wkt crs=EPSG:25833\n".to_owned();
    let pipelines = ["line { match nearest things }", "line { match within things max_distance=5m }"];
    project.write("m.map", line + &mappings(&things, &pipelines));
    assert_plans(&project, Engine::Postgis, &["up in the table's own index"; 2]);
}

#[test]
fn an_untyped_table_of_points_is_joined_to_polygons_where_it_stands() {
    let project = Project::new();
    let things = AnyShapeTable.create(
        &project,
        &TOWN,
        &among_far_points(&TOWN, &[TOWN.shape("POINT", &[(3, 3)], true)]),
    );
    project.sql("ALTER TABLE things ADD PRIMARY KEY (id)");
    project.write("zone.csv", format!("wkt\n\"{}\"\n", TOWN.square((0, 0), 9, true)));
    let zone = "source zone = file 'zone.csv' geometry=wkt crs=EPSG:25833\n".to_owned();
    let pipeline = "things { match inside zone | group agg count(*) as n }";
    project.write("m.map", zone + &mappings(&format!("{things} key=id"), &[pipeline]));
    assert_plans(
        &project,
        Engine::Postgis,
        &["for each of the candidates, look the other side up in the table's own index"],
    );
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[1]]));
}
