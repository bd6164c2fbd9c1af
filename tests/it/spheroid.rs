//! Distances, lengths and areas in longitude and latitude, against GeographicLib along dense edges.

use fastrand::Rng;
use geo::{Distance, Geodesic, GeodesicArea, LineString, Point, Polygon};
use serde_json::{Value, json};

use crate::support::{ENGINES, Project, close};

type Place = (f64, f64);

fn metres(a: Place, b: Place) -> f64 {
    Geodesic.distance(Point::from(a), Point::from(b))
}

fn along(a: Place, b: Place, t: f64) -> Place {
    (a.0 + t * (b.0 - a.0), a.1 + t * (b.1 - a.1))
}

/// Samples the edge, then narrows in on the best sample.
fn to_edge(place: Place, a: Place, b: Place) -> f64 {
    let (mut low, mut high, mut best) = (0.0_f64, 1.0_f64, f64::MAX);
    for _ in 0..9 {
        let step = (high - low) / 12.0;
        let samples = (0..=12).map(|i| low + step * f64::from(i)).map(|t| (metres(place, along(a, b, t)), t));
        let (distance, t) = samples.min_by(|x, y| x.0.total_cmp(&y.0)).unwrap();
        (low, high, best) = ((t - step).max(0.0), (t + step).min(1.0), distance);
    }
    best
}

/// A point, or a line.
fn between(a: &[Place], b: &[Place]) -> f64 {
    if a.len() > 1
        && b.len() > 1
        && geo::Intersects::intersects(&LineString::from(a.to_vec()), &LineString::from(b.to_vec()))
    {
        return 0.0;
    }
    let one_way = |from: &[Place], to: &[Place]| {
        let edges =
            from.iter().flat_map(|&place| to.windows(2).map(move |edge| to_edge(place, edge[0], edge[1])));
        edges.fold(metres(from[0], to[0]), f64::min)
    };
    one_way(a, b).min(one_way(b, a))
}

fn listed(places: &[Place]) -> String {
    places.iter().map(|(x, y)| format!("{x} {y}")).collect::<Vec<_>>().join(",")
}

fn csv(shapes: &[Vec<Place>]) -> String {
    let row = |(index, shape): (usize, &Vec<Place>)| {
        format!("{index},\"{}({})\"\n", if shape.len() == 1 { "POINT" } else { "LINESTRING" }, listed(shape))
    };
    format!("id,wkt\n{}", shapes.iter().enumerate().map(row).collect::<String>())
}

/// Towns, the antimeridian and a pole, each with shapes from metres to thousands of kilometres long.
fn shapes(rng: &mut Rng) -> Vec<Vec<Place>> {
    let sites = [
        ((13.4, 52.5), 0.01),
        ((18.0, 70.0), 1.0),
        ((180.0, -17.0), 0.02),
        ((0.0, 90.0), 0.0),
        ((-60.0, -20.0), 30.0),
    ];
    let mut shapes = Vec::new();
    for ((x, y), spread) in sites {
        for vertices in [1, 2, 3] {
            let mut offset = |spread: f64| (rng.f64() * 2.0 - 1.0) * spread;
            let (wide, high) = if spread == 0.0 { (170.0, 0.05) } else { (spread, spread) };
            let start: Place = (x + offset(wide), y + offset(high));
            let start =
                (if start.0 > 180.0 { start.0 - 360.0 } else { start.0 }, 90.0 - (90.0 - start.1).abs());
            let size = offset(1.0).powi(2);
            let mut vertex = || {
                (
                    (start.0 + offset(wide * size)).clamp(-180.0, 180.0),
                    (start.1 + offset(high * size)).min(90.0),
                )
            };
            shapes.push(std::iter::once(start).chain((1..vertices).map(|_| vertex())).collect());
        }
    }
    shapes
}

#[test]
fn distances_and_searches() {
    let mut rng = Rng::with_seed(7);
    let (ways, things) = (shapes(&mut rng), shapes(&mut rng));
    let stages = "match custom on true | reduce agg array_agg(distance order by id) as distances
        | match nearest k=2 | reduce agg array_agg(id) as near
        | match nearest k=1 where id <> base.id | reduce first id as other_one
        | match within max_distance=9km | reduce agg array_agg(id) as close_by
        | match nearest k=2 where id % 3 = base.id % 3 | reduce agg array_agg(id) as alike
        | project distances, near, other_one, close_by, alike";
    let project = Project::pair("EPSG:4326", &csv(&ways), &csv(&things), stages);
    let rows = ways.iter().enumerate().map(|(own, way)| {
        let distances: Vec<_> = things.iter().map(|thing| between(way, thing)).collect();
        let mut ids: Vec<_> = (0..things.len()).collect();
        ids.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
        let close_by: Vec<_> = ids.iter().filter(|id| distances[**id] <= 9000.0).collect();
        let alike: Vec<_> = ids.iter().filter(|id| **id % 3 == own % 3).take(2).collect();
        json!([distances, ids[..2], ids.iter().find(|id| **id != own), close_by, alike])
    });
    let expected: Vec<_> = rows.collect();
    for engine in ENGINES {
        let rows = project.rows(engine, "m.map");
        assert_eq!(rows.as_array().unwrap().len(), expected.len());
        for (index, want) in expected.iter().enumerate() {
            assert!(
                close(&rows[index], want, 1e-4),
                "{engine:?}, {:?}:\n{}\nnot\n{want}",
                ways[index],
                rows[index]
            );
        }
    }
}

#[test]
fn long_edges_are_straight_in_degrees() {
    let rings: [&[Place]; 4] = [
        &[(0.0, 60.0), (0.01, 60.0), (0.01, 60.01), (0.0, 60.01), (0.0, 60.0)],
        &[(5.0, 47.0), (15.0, 47.0), (9.0, 55.0), (5.0, 47.0)],
        &[(-100.0, 10.0), (-100.0, 70.0), (40.0, 60.0), (-100.0, 10.0)],
        &[(10.0, 80.0), (50.0, 80.0), (50.0, 80.05), (10.0, 80.0)],
    ];
    let rows = rings.iter().enumerate().map(|(id, ring)| format!("{id},\"POLYGON(({}))\"\n", listed(ring)));
    let ways = format!("id,wkt\n{}8,POINT(1 2)\n9,\n", rows.collect::<String>());
    let measured = rings.map(|ring| {
        let dense = ring
            .windows(2)
            .flat_map(|edge| (0..4000).map(|i| along(edge[0], edge[1], f64::from(i) / 4000.0)));
        let (length, area) = Polygon::new(dense.collect(), vec![]).geodesic_perimeter_area_signed();
        json!([area.abs(), length])
    });
    let expected: Value = measured.into_iter().chain([json!([0.0, 0.0]), json!([null, null])]).collect();
    Project::pair("EPSG:4326", &ways, "id,wkt\n1,POINT(0 0)\n", "project area() as a, length() as l")
        .gives(expected, 2e-5);
}

#[test]
fn holes_are_subtracted_and_overlap_is_on_the_ground() {
    let ways = "id,wkt\n1,\"POLYGON((0 0,2 0,2 2,0 2,0 0),(0.5 0.5,1.5 0.5,1.5 1.5,0.5 1.5,0.5 0.5))\"\n";
    let things = "id,wkt\n1,\"LINESTRING(0.25 -1,0.25 1)\"\n";
    let stages = "match intersects | project area() as a, overlap";
    Project::pair("EPSG:4326", ways, things, stages).gives(json!([[3.69191e10, 110574.4]]), 1e-4);
}
