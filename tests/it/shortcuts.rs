//! On layers that are made to be hard for them, shortcuts give the rows of a plain join.

use fastrand::Rng;
use serde_json::json;

use crate::brute_force::winding;
use crate::support::{ENGINES, Engine, Project};

fn csv(shapes: impl Iterator<Item = String>) -> String {
    format!("id,wkt\n{}", shapes.enumerate().map(|(id, wkt)| format!("{id},\"{wkt}\"\n")).collect::<String>())
}

/// Makes `ways` a layer that is known to hold only points.
fn with_points(project: &Project, places: impl Iterator<Item = (f64, f64)>) {
    let rows: String = places.enumerate().map(|(id, (x, y))| format!("{id},{x},{y}\n")).collect();
    project.write("ways.csv", format!("id,x,y\n{rows}"));
    project.write("m.map", project.read("m.map").replacen("geometry=wkt", "x=x y=y", 1));
}

const PREDICATES: &str = "match intersects | reduce agg array_agg(id) as touching
    | match inside | reduce agg array_agg(id) as around
    | match custom on st_intersects(base.geom, geom) | reduce agg array_agg(id) as plain_touching
    | match custom on st_within(base.geom, geom) | reduce agg array_agg(id) as plain_around
    | group agg bool_and(touching = plain_touching and around = plain_around) as same,
        count(*) filter (where touching <> around) > 10 as on_edges, count(around[1]) > 70 as many";

/// The shapes lie on the polygons' own lattice, so many are on an edge, a vertex or the side of a band.
#[test]
fn big_polygons_are_exact_at_their_edges() {
    let mut rng = Rng::with_seed(11);
    let polygons =
        std::iter::repeat_with(|| winding(&mut rng, (0.0, 0.0), 64.0)).filter(|wkt| wkt.contains("POLYGON"));
    let small = ["POLYGON((0 0,9 0,0 9,0 0))", "POLYGON EMPTY", "LINESTRING(0 -9,0 9)"].map(String::from);
    let things = csv(polygons.take(6).chain(small));
    let mut place = || (f64::from(rng.i32(-140..340)) / 4.0, f64::from(rng.i32(-34..34)));
    let shapes = (0..500).map(|id| match (id % 7, place()) {
        (0, (x, y)) => format!("LINESTRING({x} {y},{} {})", x + 3.0, y + 1.0),
        (1, (x, y)) => format!("MULTIPOINT({x} {y},{} {y})", x + 30.0),
        (2, (x, y)) => {
            format!("POLYGON(({x} {y},{} {y},{x} {},{x} {y}))", x + 1.0, y + f64::from(id % 40 + 1))
        }
        (3, _) if id < 20 => "POINT EMPTY".into(),
        (_, (x, y)) => format!("POINT({x} {y})"),
    });
    let mut project = Project::pair("EPSG:25833", &csv(shapes), &things, PREDICATES);
    project.tuning = Some(json!({"many_rows": 0, "shapes_per_polygon": 0}));
    project.plans(Engine::Duckdb, "big polygons drawn in bands");
    project.gives(json!([[true, true, true]]), 0.0);
    with_points(&project, (0..500).map(|_| place()));
    project.gives(json!([[true, true, true]]), 0.0);
}

/// Near a town, across the antimeridian and beside a pole.
#[test]
fn points_and_detailed_shapes_on_the_spheroid() {
    let mut rng = Rng::with_seed(12);
    let sites = [(13.4, 52.5), (179.96, -17.0), (-179.99, -17.0), (40.0, 89.9)];
    let things = csv(sites.iter().map(|site| winding(&mut rng, *site, 1.0 / 64.0)));
    let stages = "match nearest | reduce first id as near, distance as metres
        | match within max_distance=4km | reduce agg array_agg(id order by id) as close_by
        | match nearest k=2 | reduce agg array_agg(id) as two
        | match custom on true | reduce agg array_agg(id) as ranked, min(distance) as least,
            array_agg(id order by id) filter (where distance <= 4km) as plain_close_by
        | group agg bool_and(near = ranked[1] and two[2] = ranked[2] and close_by = plain_close_by) as same,
            max(abs(metres - least) / (least + 1)) < 1e-6 as close, count(close_by[2]) > 0 as across";
    let project = Project::pair("EPSG:4326", "", &things, stages);
    let mut offset = || (rng.f64() - 0.5) * 0.05;
    with_points(
        &project,
        sites.repeat(10).into_iter().map(|(x, y)| ((x + offset() + 540.0) % 360.0 - 180.0, y + offset())),
    );
    for engine in ENGINES {
        project.plans(engine, "cut the candidates' edges into short runs");
    }
    project.gives(json!([[true, true, true]]), 0.0);
}

/// Every box around these rows holds the whole cluster, so DuckDB walks its tree of blocks instead.
#[test]
fn rows_far_from_a_dense_cluster() {
    for (crs, step, levels) in [("EPSG:25833", 1.0, 3), ("EPSG:4326", 1e-4, 4)] {
        let point = |x: i32, y: i32| format!("{} {}", f64::from(x) * step, f64::from(y) * step);
        let things: String =
            (0..400).map(|id| format!("{id},POINT({})\n", point(id * 7 % 20, id / 20))).collect();
        let far = [(900, 700), (-800, 930), (10, -9000), (-3000, -2500)]
            .map(|(x, y)| format!("POINT({})", point(x, y)));
        let line = format!("\"LINESTRING({},{})\"", point(-12, 26), point(30, -9));
        let ways: String =
            far.iter().chain([&line]).enumerate().map(|(id, wkt)| format!("{id},{wkt}\n")).collect();
        let stages = "match nearest k=20 where id <> base.id | reduce agg array_agg(id) as found
            | match nearest | reduce first id as first_found
            | match custom on id <> base.id | reduce agg array_agg(id) as ranked
            | match custom on true | reduce first id as first_ranked
            | project found[1] = ranked[1] and found[20] = ranked[20] as same, first_found = first_ranked as same_first";
        let mut project =
            Project::pair(crs, &format!("id,wkt\n{ways}"), &format!("id,wkt\n{things}"), stages);
        let many_candidates = if levels == 4 { 0 } else { 1000 };
        project.tuning = Some(json!({"many_rows": 0, "block_size": 3, "many_candidates": many_candidates}));
        project.plans(Engine::Duckdb, &format!("by {levels} levels of blocks"));
        project.gives(json!(vec![[true, true]; 5]), 0.0);
    }
}
