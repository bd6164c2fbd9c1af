//! A shape means the same place after it is read and reprojected.

use serde_json::json;

use crate::support::*;

const FIJI: &str =
    "POLYGON((2113220 4001706,2153220 4001706,2153220 4041706,2113220 4041706,2113220 4001706))";

/// `ways` and `things` are WKT in their own CRSs, with ids from 1.
fn across(head: &str, ways: (&str, &[&str]), things: (&str, &[&str]), pipeline: &str) -> Project {
    let project = Project::new();
    let mut text = format!("{head}\n");
    for (name, (crs, shapes)) in [("ways", ways), ("things", things)] {
        let rows = (1..).zip(shapes).map(|(id, wkt)| format!("{id},\"{wkt}\"\n"));
        project.write(&format!("{name}.csv"), format!("id,wkt\n{}", rows.collect::<String>()));
        text += &format!("source {name} = file '{name}.csv' key=id geometry=wkt crs={crs}\n");
    }
    project.write("m.map", format!("{text}mapping m from ways with things {{ {pipeline} }}"));
    project
}

fn alone(head: &str, crs: &str, shapes: &[&str], pipeline: &str) -> Project {
    across(head, (crs, shapes), (crs, &["POINT(0 0)"]), pipeline)
}

const HITS: &str = "match intersects | project id, other.id as e";

#[test]
fn a_shape_is_cut_at_the_antimeridian() {
    let points = ["POINT(179.95 -16.8)", "POINT(-179.95 -16.8)", "POINT(27 -16.8)"];
    for head in ["", "crs EPSG:3857", "crs EPSG:4087"] {
        across(head, ("EPSG:4326", &points), ("EPSG:3460", &[FIJI]), HITS)
            .gives(json!([[1, 1], [2, 1]]), 0.0);
    }
    let shapes = [FIJI, "LINESTRING(2113220 4001706,2153220 4001706)"];
    let pipeline = "project area() / 1e6 as a, length() / 1e3 as l, st_numgeometries(geom) as n";
    alone("crs EPSG:4326", "EPSG:3460", &shapes, pipeline)
        .gives(json!([[1599.8, 159.99, 2], [0.0, 39.997, 2]]), 1e-4);
}

#[test]
fn a_map_centred_on_the_pacific_is_cut_in_the_atlantic() {
    let points = ["POINT(-35 10)", "POINT(-25 10)", "POINT(150 10)"];
    let atlantic = ["POLYGON((-40 0,-20 0,-20 20,-40 20,-40 0))"];
    across("crs EPSG:3832", ("EPSG:4326", &points), ("EPSG:4326", &atlantic), HITS)
        .gives(json!([[1, 1], [2, 1]]), 0.0);
    let line = ["LINESTRING(3339000 0,3340000 0)"];
    across(
        "",
        ("EPSG:3832", &line),
        ("EPSG:3832", &["POINT(3339500 100)"]),
        "match nearest | project length() as m, distance",
    )
    .gives(json!([[1000.0, 100.0]]), 1e-4);
}

#[test]
fn a_ring_round_a_pole_is_closed_over_it() {
    let ring = |half: i32| format!("({0} {0},{half} {0},{half} {half},{0} {half},{0} {0})", -half);
    let cap = format!("POLYGON({})", ring(1_000_000));
    let holed = format!("POLYGON({},{})", ring(1_000_000), ring(300_000));
    let wedge = "POLYGON((0 0,1000000 -1000000,1000000 1000000,0 0))";
    for (crs, sign, wedge_lon) in [("EPSG:3413", "", 45), ("EPSG:3031", "-", 90)] {
        let places = [(wedge_lon, 84.0), (180, 85.0), (-77, 89.9), (0, 60.0)]
            .map(|(x, y)| format!("POINT({x} {sign}{y})"));
        let places = places.each_ref().map(String::as_str);
        across("", ("EPSG:4326", &places), (crs, &[&cap, &holed, wedge]), HITS)
            .gives(json!([[1, 1], [1, 2], [1, 3], [2, 1], [2, 2], [3, 1]]), 0.0);
    }
    // Lambert's azimuthal projection keeps areas.
    alone("crs EPSG:4326", "EPSG:6931", &[&cap, &holed, wedge], "project area() / 1e12 as a")
        .gives(json!([[4.0], [3.64], [1.0]]), 1e-4);
}

#[test]
fn long_edges_keep_their_course_to_half_a_metre() {
    // The middle of the square's northern edge, and the parallel of 60° at 9° east.
    let square = ["POLYGON((450000 6600000,550000 6600000,550000 6700000,450000 6700000,450000 6600000))"];
    let pipeline =
        "match nearest | project st_distance(st_exteriorring(other.geom), geom) * 111000 < 0.5 as close";
    across(
        "crs EPSG:4326",
        ("EPSG:25832", &["POINT(500000 6700000)", "POINT(471234 6600000)"]),
        ("EPSG:25832", &square),
        pipeline,
    )
    .gives(json!([[true], [true]]), 0.0);
    let on_parallel = ["POINT(9 60)", "POINT(7.31 60)"];
    across(
        "crs EPSG:25832",
        ("EPSG:4326", &on_parallel),
        ("EPSG:4326", &["LINESTRING(6 60,12 60)"]),
        "match nearest | project distance < 0.5 as close",
    )
    .gives(json!([[true], [true]]), 0.0);
}

#[test]
fn only_edges_that_bend_gain_vertices_and_those_keep_their_heights() {
    let shapes = ["LINESTRING(9 50,9.01 50.01)", "LINESTRING(9 40,9 60)"];
    alone("crs EPSG:25832", "EPSG:4326", &shapes, "project st_npoints(geom) as n")
        .gives(json!([[2], [2]]), 0.0);
    alone(
        "crs EPSG:3857",
        "EPSG:4326",
        &["POLYGON((-170 -60,170 -60,170 70,-170 70,-170 -60))"],
        "project st_npoints(geom) as n",
    )
    .gives(json!([[5]]), 0.0);
    let pipeline = "project st_npoints(geom) > 9 as more, st_z(st_lineinterpolatepoint(geom, 0.5)) as z";
    alone("crs EPSG:25832", "EPSG:4326", &["LINESTRING Z(8 60 0,10 60 100)"], pipeline)
        .gives(json!([[true, 50.0]]), 1e-6);
}

#[test]
fn neighbours_still_share_their_border() {
    let halves = ["POLYGON((6 50,12 51.3,12 53,6 53,6 50))", "POLYGON((6 50,6 48,12 48,12 51.3,6 50))"];
    let pipeline = "group agg st_union_agg(geom) as geom | project geom_type() as kind, st_numinteriorrings(geom) as holes";
    alone("crs EPSG:25832", "EPSG:4326", &halves, pipeline).gives(json!([["POLYGON", 0]]), 0.0);
}

#[test]
fn a_longitude_within_360_is_a_place_and_passes_through_unchanged() {
    let ways = ["POINT(180.5 10)", "POINT(350 10)", "LINESTRING(175 10,185 10)", "POINT(-200 10)"];
    let things = [
        "POLYGON((-180 9,-179 9,-179 11,-180 11,-180 9))",
        "POLYGON((-11 9,-9 9,-9 11,-11 11,-11 9))",
        "POINT(160 10)",
    ];
    for matching in ["intersects", "within max_distance=1m", "custom on st_intersects(base.geom, geom)"] {
        let pipeline = format!("match {matching} | project other.id as e, lon() as lon, geom");
        let expected = json!([
            [1, -179.5, "POINT (180.5 10)"],
            [2, -10.0, "POINT (350 10)"],
            [1, 180.0, "LINESTRING (175 10, 185 10)"],
            [3, 160.0, "POINT (-200 10)"]
        ]);
        across("", ("EPSG:4326", &ways), ("EPSG:4326", &things), &pipeline).gives(expected, 0.0);
    }
}

#[test]
fn an_indexed_table_may_run_past_the_antimeridian() {
    let project = across("", ("EPSG:4326", &["POINT(-10 10)"]), ("EPSG:4326", &[]), "");
    project.sql(
        "CREATE TABLE stops (id int PRIMARY KEY, geom geometry(Point, 4326)); CREATE INDEX ON stops USING gist (geom);
         INSERT INTO stops VALUES (1, ST_Point(-11, 10)), (2, ST_Point(350.001, 10))",
    );
    project.write(
        "m.map",
        "source ways = file 'ways.csv' geometry=wkt crs=EPSG:4326\nsource stops = table stops
         mapping m from ways { match nearest stops | project other.id as e }",
    );
    assert_eq!(project.rows(Engine::Postgis, "m.map"), json!([[2]]));
}

#[test]
fn geojson_is_split_at_the_antimeridian() {
    for (crs, shape) in [("EPSG:3460", FIJI), ("EPSG:4326", "POLYGON((179 0,181 0,181 1,179 1,179 0))")] {
        let project = alone("", crs, &[shape], "project geom");
        project.write(
            "back.map",
            "source s = file 'out.geojson' mapping m from s { explode | project st_xmax(geom) - st_xmin(geom) <= 1 as narrow, abs(x()) < 180 as inside }",
        );
        for engine in ENGINES {
            project.mapc_on(engine, &["run", "m.map", "-o", "out.geojson"]).ok();
            assert_eq!(project.rows(Engine::Duckdb, "back.map"), json!([[true, true], [true, true]]));
        }
    }
}

#[test]
fn geography_has_great_circles_for_edges() {
    let points =
        ["POINT(10 60.2)", "POINT(10 50.2)", "POINT(179.5 -16.5)", "POINT(27 -16.5)", "POINT(33 -89)"];
    let project = across("", ("EPSG:4326", &points), ("EPSG:4326", &[]), "");
    project.sql(
        "CREATE TABLE zones (id int PRIMARY KEY, geom geography(Polygon, 4326));
         INSERT INTO zones VALUES (1, 'POLYGON((0 50,20 50,20 60,0 60,0 50))'),
           (2, 'POLYGON((179 -17,-179 -17,-179 -16,179 -16,179 -17))'), (3, 'POLYGON((0 -80,120 -80,-120 -80,0 -80))')",
    );
    let rows = |mapping: &str| {
        let sources = "source ways = file 'ways.csv' geometry=wkt crs=EPSG:4326\nsource zones = table zones";
        project.write("m.map", format!("{sources}\nmapping m from {mapping}")).rows(Engine::Postgis, "m.map")
    };
    let hits = json!([[1, 1], [3, 2], [5, 3]]);
    assert_eq!(rows("ways { match intersects zones | project id, other.id as e }"), hits);
    assert_eq!(
        rows("ways { match custom zones on st_within(base.geom, geom) | project id, other.id as e }"),
        hits
    );
    assert_eq!(rows("ways crs=EPSG:4087 { match inside zones | project id, other.id as e }"), hits);

    // The sphere's edges, measured on the spheroid.
    let dense = "ST_Segmentize(geom, 1000)";
    let expected = project.sql(&format!(
        "SELECT json_agg(json_build_array(ST_Area({dense}), ST_Perimeter({dense}), ST_NPoints(geom::geometry)) ORDER BY id) FROM zones WHERE id < 3"
    ));
    let measured = rows("zones { where id < 3 | project area() as a, length() as l, st_npoints(geom) as n }");
    assert!(close(&measured, &serde_json::from_str(&expected).unwrap(), 1e-4), "{measured} {expected}");
    let expected = project
        .sql(&format!("SELECT ST_Distance({dense}, 'POINT(10 50.2)'::geography) FROM zones WHERE id = 1"));
    let measured = rows("ways { where id = 2 | match nearest zones | project distance }");
    assert!(close(&measured, &json!([[expected.parse::<f64>().unwrap()]]), 1e-4), "{measured} {expected}");
    let kept = rows("zones { where id = 2 | match intersects ways | project geom }");
    assert_eq!(kept, json!([["POLYGON ((179 -17, -179 -17, -179 -16, 179 -16, 179 -17))"]]));

    // Each output either says that its edges are great circles, or draws them.
    for (file, vertices_are_kept) in [("z.parquet", true), ("z.gpkg", false), ("z.geojson", false)] {
        project.write(
            "m.map",
            format!("source zones = table zones mapping m from zones {{ into file '{file}' }}"),
        );
        project.mapc_on(Engine::Postgis, &["run", "m.map"]).ok();
        let sources =
            format!("source ways = file 'ways.csv' geometry=wkt crs=EPSG:4326\nsource z = file '{file}'");
        let pipeline = "match intersects z | project id, other.id as e, st_npoints(other.geom) <= 5 as kept";
        project.write("m.map", format!("{sources} mapping m from ways {{ {pipeline} }}"));
        project.gives(
            json!([(1, 1), (3, 2), (5, 3)].map(|(id, zone)| json!([id, zone, vertices_are_kept]))),
            0.0,
        );
    }
}

#[test]
fn data_is_not_measured_where_the_working_crs_distorts_it() {
    let (new_york, berlin) = ("LINESTRING(-74 40.7,-74.01 40.7)", "LINESTRING(13 52,13.01 52)");
    let both = [new_york, berlin];
    for pipeline in [
        "project length() as m",
        "derive st_buffer(geom, 1m) as geom | project area() as a",
        "match nearest | project distance",
    ] {
        for engine in ENGINES {
            let project = across("crs EPSG:25833", ("EPSG:4326", &both), ("EPSG:4326", &[berlin]), pipeline);
            project.mapc_on(engine, &["run", "m.map"]).exits(1).says("where EPSG:25833 distorts");
        }
    }
    let project = across(
        "",
        ("EPSG:25833", &["POINT(400000 5800000)"]),
        ("EPSG:4326", &[new_york]),
        "match nearest | project distance",
    );
    project.mapc(&["run", "m.map"]).exits(1).says("where EPSG:25833 distorts");

    alone("crs EPSG:25833", "EPSG:4326", &both, "where id = 2 | project round(length()) as m")
        .gives(json!([[687.0]]), 0.0);
    alone("crs EPSG:25833", "EPSG:4326", &both, "project round(lon()) as lon")
        .gives(json!([[-74.0], [13.0]]), 0.0);
    // Lengths are far from true there, but areas are not.
    let plot = ["POLYGON((-74 40,-73.99 40,-73.99 40.01,-74 40.01,-74 40))"];
    alone("crs EPSG:3035", "EPSG:4326", &plot, "project area() as a").gives(json!([[948_100.0]]), 1e-3);
}

#[test]
fn a_shape_that_a_regional_projection_would_tear_stops_the_run() {
    let band = |west, south, east, north| {
        format!("POLYGON(({west} {south},{east} {south},{east} {north},{west} {north},{west} {south}))")
    };
    let berlin = ["POINT(13.4 52.5)"];
    let torn = [
        ("EPSG:25833", band(-170, -60, -100, 60)),
        ("EPSG:25833", band(-180, 0, 180, 90)),
        ("EPSG:3035", band(-180, -66, 180, -30)),
        ("EPSG:3413", band(-180, -90, 180, -60)),
    ];
    for (crs, shape) in torn {
        let project = across(&format!("crs {crs}"), ("EPSG:4326", &berlin), ("EPSG:4326", &[&shape]), HITS);
        project.mapc(&["run", "m.map"]).exits(1).says(&format!("reaches where {crs} does not"));
        assert_ne!(project.mapc_on(Engine::Postgis, &["run", "m.map"]).code, Some(0));
    }
    let sound = [band(-30, 30, 60, 75), band(-120, 25, -70, 50), band(-180, 60, 180, 90)];
    across(
        "crs EPSG:3035",
        ("EPSG:4326", &berlin),
        ("EPSG:4326", &sound.each_ref().map(String::as_str)),
        HITS,
    )
    .gives(json!([[1, 1]]), 0.0);
}

#[test]
fn a_shape_on_the_outline_of_a_round_map_is_measured() {
    let cap = ["POLYGON((-180 -90,180 -90,180 -70,-180 -70,-180 -90))"];
    for crs in ["ESRI:54009", "ESRI:54030"] {
        alone(&format!("crs {crs}"), "EPSG:4326", &cap, "project area() / 1e12 as a")
            .gives(json!([[15.5067]]), 1e-4);
    }
}

#[test]
fn overlays_and_centroids_know_that_longitudes_go_round() {
    let ways = ["POINT(350 10)", "LINESTRING(170 10,190 10)"];
    let things = ["MULTIPOLYGON(((-20 0,0 0,0 20,-20 20,-20 0)),((-175 9,-172 9,-172 11,-175 11,-175 9)))"];
    across(
        "",
        ("EPSG:4326", &ways),
        ("EPSG:4326", &things),
        "match intersects | project st_clip(geom, other.geom) as geom",
    )
    .gives(json!([["POINT (-10 10)"], ["LINESTRING (-175 10, -172 10)"]]), 0.0);
    let place = "project round(lon(), 2) as lon, round(lat(), 2) as lat";
    let uncut = alone("", "EPSG:3460", &[FIJI], place).rows(Engine::Duckdb, "m.map");
    alone("crs EPSG:4326", "EPSG:3460", &[FIJI], place).gives(uncut, 0.0);
}

#[test]
fn candidates_are_not_measured_where_they_are_distorted() {
    let lines = ["LINESTRING(15 52,15 52.01)", "LINESTRING(-74 40,-74 40.01)"];
    let keyed = |id| {
        let pipeline = format!(
            "match key on base.id + {id} = id | reduce agg round(sum(length(geom))) as m | project m"
        );
        across("crs EPSG:25833", ("EPSG:4326", &["POINT(15 52)"]), ("EPSG:4326", &lines), &pipeline)
    };
    keyed(0).gives(json!([[1112.0]]), 0.0);
    for engine in ENGINES {
        keyed(1).mapc_on(engine, &["run", "m.map"]).exits(1).says("where EPSG:25833 distorts");
    }
}

#[test]
fn a_list_of_shapes_is_reprojected_with_the_rest() {
    let project = alone(
        "",
        "EPSG:32633",
        &["POINT(500000 0)"],
        "group agg array_agg(geom) as all_of, st_union_agg(geom) as geom",
    );
    let second = "mapping n from m crs=EPSG:4326 { project round(st_x(all_of[1])) as x, st_x(geom) = st_x(all_of[1]) as same }";
    project.write("m.map", format!("{}\n{second}", project.read("m.map"))).gives(json!([[15.0, true]]), 0.0);
}

#[test]
fn rows_for_a_table_in_another_crs_are_cut_too() {
    let project = alone("", "EPSG:3460", &[FIJI], "into table places mode=append");
    project.sql("CREATE TABLE places (id int, geom geometry(MultiPolygon, 4326))");
    project.mapc_on(Engine::Postgis, &["run", "m.map"]).ok();
    assert_eq!(project.sql("SELECT ST_NumGeometries(geom), ST_Area(geom) < 1 FROM places"), "2|t");
}
