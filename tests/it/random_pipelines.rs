//! Whatever passes `check` also compiles and runs, and gives as many rows on every engine.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::brute_force::{OWN_NAMES, Shapes, shape};
use crate::support::{ENGINES, Engine, Project};

/// Each `«name»` stands for one of its choices. Not all that this derives is legal.
const GRAMMAR: &[(&str, &[&str])] = &[
    (
        "pipeline",
        &["«stage» | «last»", "«stage» | «stage» | «last»", "«stage» | «stage» | «stage» | «stage»"],
    ),
    (
        "stage",
        &[
            "«match» | «reduce»",
            "«match» | «reduce»",
            "«match» | «reduce»",
            "match nearest k=«k» «limited» | reduce idw value as «new», «aggregate» as «new»",
            "match key join=«join» on base.class = class | reduce none «number» as «new»",
            "where «test»",
            "where «test» and «test»",
            "where «test» rejects=«new»_THIS",
            "derive «number» as value",
            "derive «shape» as geom",
            "derive «number» as «new», «text» as «new»",
            "derive seq() as «new»",
            "sort «number» desc, name",
            "limit «k»",
            "distinct by class, «text»",
            "distinct by geom",
            "append OTHER",
            "explode part=«new»",
            "project geom, name, value, class, id",
            "group by class, name agg min(id) as id, max(value) as value, st_union_agg(geom) as geom",
        ],
    ),
    (
        "last",
        &[
            "«stage»",
            "project id",
            "project 1 as «new»",
            "project «number» as «new», «shape» as geom",
            "drop geom",
            "group agg «aggregate» as «new»",
            "group by class agg «aggregate» as «new», «aggregate» as «new»",
        ],
    ),
    (
        "match",
        &[
            "match nearest k=«k» «unmatched» «limited»",
            "match nearest max_distance=4m «unmatched» «limited»",
            "match within max_distance=3m «unmatched» «limited»",
            "match «predicate» «unmatched» «limited»",
            "match key «unmatched» on base.class = class «limited»",
            "match custom «unmatched» on «pair»",
            "match custom «unmatched» on «pair» and «pair» «limited»",
        ],
    ),
    ("predicate", &["intersects", "contains", "inside"]),
    ("join", &["inner", "left", "right", "full"]),
    ("k", &["1", "2", "20"]),
    ("unmatched", &["", "keep_unmatched=true", "keep_unmatched=false", "rejects=«new»_THIS"]),
    ("limited", &["", "", "where «test»", "where «pair»", "where «pair» and «test»"]),
    (
        "pair",
        &[
            "class = base.class",
            "class + 1 = base.id % 3",
            "id <> base.id",
            "base.value > 2",
            "distance < 4m",
            "distance <= base.value",
            "st_dwithin(geom, base.geom, value)",
            "st_intersects(base.geom, geom)",
            "(st_intersects(geom, base.geom) or distance < 2m)",
        ],
    ),
    (
        "reduce",
        &[
            "reduce none",
            "reduce none «number» as «new»",
            "reduce first «text» as «new», distance as «new»",
            "reduce first geom as «new» by «number» desc",
            "reduce first id as «new» by overlap desc",
            "reduce agg «aggregate» as «new»",
            "reduce agg «aggregate» as «new», min(distance + base.id) as «new»",
        ],
    ),
    (
        "aggregate",
        &[
            "count(*)",
            "sum(«number»)",
            "avg(value) filter (where «test»)",
            "array_agg(«number»)",
            "array_agg(distinct «text»)",
            "string_agg(name, ',' order by «number»)",
            "count(distinct class)",
            "median(value)",
        ],
    ),
    (
        "test",
        &[
            "«number» > 1",
            "class in (1, 2)",
            "«text» <> 'x'",
            "geom is not null",
            "true",
            "st_intersects(geom, st_makeenvelope(400000, 5800000, 400008, 5800009))",
            "st_dwithin(«shape», st_point(400005, 5800005), 6.1)",
        ],
    ),
    (
        "number",
        &[
            "id",
            "value",
            "class",
            "value / class",
            "coalesce(«number», 2)",
            "round(length() + area(), 3)",
            "try_cast(name as int)",
            "(select max(value) from OTHER where class > 0)",
            "case when «test» then id end",
        ],
    ),
    ("text", &["name", "upper(name)", "name || class", "label(name)"]),
    ("shape", &["geom", "st_envelope(geom)", "st_point(400000 + id, 5800000 + class)"]),
    ("new", OWN_NAMES),
];

fn derive(rng: &mut Rng, text: &str) -> String {
    let Some((before, rest)) = text.split_once('«') else { return text.into() };
    let (name, after) = rest.split_once('»').unwrap();
    let choices = GRAMMAR.iter().find(|(own, _)| *own == name).unwrap().1;
    let choice = choices[rng.usize(..choices.len())];
    format!("{before}{}{}", derive(rng, choice), derive(rng, after))
}

/// Writes a file of shapes and one of points, and makes the points a table too.
fn store_layers(rng: &mut Rng, project: &Project) {
    let values = |id: u8| (id % 4, f64::from(id % 7) + 0.5, ["x", "7", "y"][usize::from(id % 3)]);
    let (mut shapes, mut points, mut rows) =
        ("id,class,value,name,wkt\n".to_owned(), "id,class,value,name,x,y\n".to_owned(), Vec::new());
    for (id, (class, value, name)) in (1..=12).map(|id| (id, values(id))) {
        let (x, y) = (400_000 + rng.u32(..12), 5_800_000 + rng.u32(..12));
        shapes +=
            &format!("{id},{class},{value},{name},\"{}\"\n", shape(rng, Shapes::Mixed).unwrap_or_default());
        points += &format!("{id},{class},{value},{name},{x},{y}\n");
        rows.push(format!(
            "({id}, {class}, CAST({value} AS double precision), CAST('{name}' AS varchar), {x}, {y})"
        ));
    }
    project.write("shapes.csv", shapes).write("points.csv", points).write("labels.csv", "code,label\nx,Ex\n");
    let rows = format!("(VALUES {}) AS given(id, class, value, name, x, y)", rows.join(","));
    project.sql(&match crate::SERVER {
        Engine::Trino => format!("CREATE TABLE points AS SELECT * FROM {rows}"),
        _ => format!(
            "CREATE TABLE points AS SELECT id, class, value, name, ST_SetSRID(ST_Point(x, y), 25833)::geometry(Point, 25833) AS geom
             FROM {rows}; ALTER TABLE points ADD PRIMARY KEY (id); CREATE INDEX ON points USING gist (geom); ANALYZE points"
        ),
    });
}

/// A mapping with two sources of its own, so that their scans can be narrowed. It has three lines.
fn case(rng: &mut Rng, n: usize) -> String {
    let [rows, candidates] = [(); 2].map(|()| ["SHAPES", "POINTS"][rng.usize(..2)]);
    let pipeline =
        derive(rng, "«pipeline»").replace("OTHER", &format!("things{n}")).replace("THIS", &n.to_string());
    format!(
        "source ways{n} = {rows}\nsource things{n} = {candidates}\nmapping m{n} from ways{n} with things{n} {{ {pipeline} }}\n"
    )
}

fn write(project: &Project, engine: Engine, cases: &[String]) {
    let points = match engine {
        Engine::Duckdb => "file 'points.csv' key=id x=x y=y crs=EPSG:25833",
        Engine::Postgis => "table points",
        Engine::Trino => "table points key=id x=x y=y crs=EPSG:25833",
    };
    let text = cases.concat().replace("SHAPES", "file 'shapes.csv' key=id geometry=wkt crs=EPSG:25833");
    project.write(
        "m.map",
        text.replace("POINTS", points) + "codelist label = file 'labels.csv' key=code value=label\n",
    );
}

/// Drops the cases in which `check` finds an error.
fn keep_legal(project: &Project, engine: Engine, cases: &mut Vec<String>) {
    write(project, engine, cases);
    let checked = project.mapc_on(engine, &["check", "m.map", "--format", "json"]);
    assert!(matches!(checked.code, Some(0 | 1)), "{checked:?}");
    let report: Value = serde_json::from_str(&checked.stdout).unwrap();
    let errors = report.as_array().unwrap().iter().filter(|it| it["severity"] == "error");
    let illegal: Vec<_> = errors.map(|it| (it["line"].as_u64().unwrap() - 1) / 3).collect();
    *cases =
        (0..).zip(cases.drain(..)).filter(|(at, _)| !illegal.contains(at)).map(|(_, case)| case).collect();
}

/// `MAPC_TEST_SEED` tries other pipelines.
fn runs(seed: u64, tuning: Value, arguments: &[&str]) {
    let seed = seed + 10 * std::env::var("MAPC_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut rng, mut project) = (Rng::with_seed(seed), Project::new());
    project.tuning = Some(tuning);
    store_layers(&mut rng, &project);
    let count = if crate::SERVER == Engine::Trino { 15 } else { 25 };
    let mut cases: Vec<_> = (0..count).map(|n| case(&mut rng, n)).collect();
    ENGINES.into_iter().for_each(|engine| keep_legal(&project, engine, &mut cases));
    assert!(cases.len() > count / 2, "seed {seed}: only {} pipelines are legal", cases.len());
    let [expected, got] = ENGINES.map(|engine| {
        write(&project, engine, &cases);
        project.mapc_on(engine, &["compile", "m.map"]).ok();
        let run = project.mapc_on(engine, &[&["run", "m.map", "--summary", "json"], arguments].concat()).ok();
        serde_json::from_str::<Value>(&run.stdout).unwrap()["mappings"].take()
    });
    for (at, case) in cases.iter().enumerate() {
        assert_eq!(got[at]["rows_out"].as_u64().unwrap(), expected[at]["rows_out"], "seed {seed}: {case}");
    }
}

#[test]
fn as_small_layers() {
    runs(1, json!({}), &[]);
}

#[test]
fn as_large_layers() {
    let tuning = json!({
        "many_rows": 0, "worth_sorting": 0, "one_page": 0, "rows_per_polygon": 0, "plain_polygon": 0,
        "shapes_per_polygon": 0, "block_size": 2, "most_broadcast": 0, "widest_idw": 0, "listed_bytes": 1_u64 << 40
    });
    runs(2, tuning, &["--jobs=2", "--memory-limit=2GB"]);
}

#[test]
fn as_few_detailed_rows_among_many() {
    let tuning = json!({"outnumbered": 0, "plain_vertices": 0, "run_edges": 1, "rows_per_detailed_shape": 0, "longest_chain": 0});
    runs(3, tuning, &[]);
}
