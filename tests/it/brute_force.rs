//! Every legal MATCH × REDUCE pair, on random layers, against an answer worked out pair by pair.

use std::fmt::Write;

use fastrand::Rng;
use geo::{Distance, Euclidean, Geodesic, Geometry, HasDimensions, Relate};
use serde_json::{Value, json};
use wkt::TryFromWkt;

use crate::support::{Engine, Project, close};

/// Names that mapc's SQL gives to its own columns, tables and variables.
pub const OWN_NAMES: &[&str] = &[
    "block",
    "_row",
    "box",
    "reach",
    "r",
    "r1",
    "b",
    "c",
    "n",
    "geom_",
    "v_shape",
    "shape",
    "rowid",
    "_key",
    "_source",
    "_reach",
    "_box",
    "_block",
    "_band",
    "_x",
    "_matched",
    "_weight",
    "members",
    "e",
    "s",
    "t",
    "height",
    "band",
    "polygon",
    "v_slice",
    "_candidates",
    "problem",
    "one",
];

#[derive(Clone)]
struct Feature {
    id: i64,
    class: Option<i64>,
    value: Option<f64>,
    hours: Option<Vec<Option<f64>>>,
    wkt: Option<String>,
    shape: Option<Geometry>,
}

/// What a layer holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Shapes {
    Mixed,
    /// Mixed, but most have hundreds of vertices.
    Detailed,
    /// Points in two columns of a file.
    Points,
    /// Points in a table, which PostGIS may search through its own index.
    PointTable,
}

/// A shape that winds `size` wide around a centre: a line, polygon, polygon with a hole, or two of them.
/// Its vertices lie on a lattice, and so do many of its edges.
pub fn winding(rng: &mut Rng, (x, y): (f64, f64), size: f64) -> String {
    let kind = rng.u8(..6);
    let mut path = |x: f64, size: f64, is_closed: bool| {
        let tooth = size / 128.0;
        let mut side = |step: i32, sign: f64| {
            let height = size / 4.0 + f64::from(rng.u8(..3)) * size / 8.0;
            format!("{} {}", x + f64::from(step) * tooth, y + sign * height)
        };
        let mut places: Vec<_> = (-64..=64).map(|step| side(step, 1.0)).collect();
        places.extend((-64..=64).rev().map(|step| side(step, -1.0)));
        places.insert(9, places[9].clone());
        places.extend(is_closed.then(|| places[0].clone()));
        format!("({})", places.join(","))
    };
    match kind {
        0 => format!("LINESTRING{}", path(x, size, false)),
        1 => format!("MULTILINESTRING({},{})", path(x, size, false), path(x + size, size / 2.0, true)),
        2 => format!("POLYGON({},{})", path(x, size, true), path(x, size / 4.0, true)),
        3 => format!("MULTIPOLYGON(({}),({}))", path(x, size, true), path(x + size, size / 2.0, true)),
        _ => format!("POLYGON({})", path(x, size, true)),
    }
}

/// Whole coordinates on a small grid make ties, duplicates and shared edges common.
pub fn shape(rng: &mut Rng, shapes: Shapes) -> Option<String> {
    let only_points = matches!(shapes, Shapes::Points | Shapes::PointTable);
    let spread = if rng.u8(..15) == 0 { 90_000 } else { 1 };
    let (x, y) = (400_000 + rng.i64(0..12) * spread, 5_800_000 + rng.i64(0..12) * spread);
    if shapes == Shapes::Detailed && rng.u8(..4) > 0 {
        return Some(winding(rng, (x as f64, y as f64), 8.0));
    }
    let (w, h) = (rng.i64(1..7), rng.i64(1..7));
    Some(match rng.u8(..if only_points { 10 } else { 20 }) {
        0 => return None,
        1 if !only_points => ["POINT EMPTY", "LINESTRING EMPTY"][rng.usize(..2)].to_owned(),
        1..=10 => format!("POINT({x} {y})"),
        11 => format!("LINESTRING({x} {y},{x} {y},{} {y})", x + w),
        12 => format!("LINESTRING({x} {y},{} {})", x + w, y + h),
        13 => format!("LINESTRING({} {},{x} {y},{} {y})", x + w, y + h, x + w),
        14 => format!("MULTIPOINT(({x} {y}),({} {}))", x + w, y - h),
        15..=16 => format!("POLYGON(({x} {y},{0} {y},{x} {1},{x} {y}))", x + w, y + h),
        _ => format!("POLYGON(({x} {y},{0} {y},{0} {1},{x} {1},{x} {y}))", x + w, y + h),
    })
}

/// A point near the antimeridian, where a degree east is half as long as one north.
fn place(rng: &mut Rng) -> Option<String> {
    let spread = if rng.u8(..15) == 0 { 20.0 } else { 1e-4 };
    let (east, north) = ((rng.f64() - 0.5) * 2.0 * spread, rng.f64() * spread);
    (rng.u8(..10) > 0).then(|| format!("POINT({} {})", east - 180_f64.copysign(east), 60.0 + north))
}

fn layer(rng: &mut Rng, (count, shapes): (usize, Shapes), on_spheroid: bool) -> Vec<Feature> {
    let mut features: Vec<Feature> = Vec::new();
    for id in 1..=count as i64 {
        let twin = features.last().filter(|_| rng.u8(..5) == 0).map(|last| last.wkt.clone());
        let wkt = twin.unwrap_or_else(|| if on_spheroid { place(rng) } else { shape(rng, shapes) });
        let parsed = wkt.as_deref().filter(|wkt| !wkt.ends_with("EMPTY"));
        let shape =
            parsed.map(|wkt| Geometry::try_from_wkt_str(wkt).unwrap()).filter(|shape| !shape.is_empty());
        let number = |rng: &mut Rng| (rng.u8(..6) > 0).then(|| f64::from(rng.u8(..9)) + 0.5);
        let hours = (rng.u8(..6) > 0).then(|| (0..rng.u8(..4)).map(|_| number(rng)).collect());
        let class = (rng.u8(..8) > 0).then(|| rng.i64(0..4));
        features.push(Feature { id, class, value: number(rng), hours, wkt, shape });
    }
    features
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    row: &'a Feature,
    candidate: &'a Feature,
    distance: Option<f64>,
}

impl Pair<'_> {
    fn within(&self, limit: f64) -> bool {
        self.distance.is_some_and(|distance| distance <= limit + 1e-7)
    }

    fn relates(&self, test: fn(&geo::relate::IntersectionMatrix) -> bool) -> bool {
        let shapes = self.row.shape.as_ref().zip(self.candidate.shape.as_ref());
        self.within(0.0) && shapes.is_some_and(|(a, b)| test(&a.relate(b)))
    }

    fn same_class(&self) -> bool {
        self.row.class.is_some() && self.row.class == self.candidate.class
    }

    fn greater_value(&self) -> bool {
        self.candidate.value.zip(self.row.value).is_some_and(|(candidate, row)| candidate > row + 3.0)
    }
}

/// A `match` stage, the pairs that it allows, and its k if it is `nearest`.
type Kind = (&'static str, fn(&Pair) -> bool, Option<usize>);

const KINDS: &[Kind] = &[
    ("nearest k=1", |_| true, Some(1)),
    ("nearest k=3", |_| true, Some(3)),
    ("nearest k=20", |_| true, Some(20)),
    ("nearest k=2 max_distance=2m", |pair| pair.within(2.0), Some(2)),
    ("nearest k=2 where value > 4", |pair| pair.candidate.value > Some(4.0), Some(2)),
    ("nearest k=2 where class = base.class", |pair| pair.same_class(), Some(2)),
    ("nearest k=2 where value > base.value + 3", |pair| pair.greater_value(), Some(2)),
    (
        "nearest k=1 max_distance=9m where class = base.class and distance > 1",
        |pair| pair.same_class() && pair.within(9.0) && !pair.within(1.0),
        Some(1),
    ),
    ("within max_distance=5m", |pair| pair.within(5.0), None),
    (
        "within max_distance=3m where id <> base.id and class = base.class",
        |pair| pair.within(3.0) && pair.same_class() && pair.row.id != pair.candidate.id,
        None,
    ),
    ("intersects", |pair| pair.relates(|matrix| matrix.is_intersects()), None),
    ("contains", |pair| pair.relates(|matrix| matrix.is_contains()), None),
    (
        "inside where id <> base.id",
        |pair| pair.relates(|matrix| matrix.is_within()) && pair.row.id != pair.candidate.id,
        None,
    ),
    ("key on base.class = class", |pair| pair.same_class(), None),
    (
        "custom on distance < base.value + 0.01",
        |pair| pair.row.value.is_some_and(|r| pair.within(r + 0.01)),
        None,
    ),
    (
        "custom on st_dwithin(geom, base.geom, value + 0.01)",
        |pair| pair.candidate.value.is_some_and(|r| pair.within(r + 0.01)),
        None,
    ),
    ("custom on st_intersects(base.geom, geom)", |pair| pair.relates(|matrix| matrix.is_intersects()), None),
    ("custom on value > base.value + 3", |pair| pair.greater_value(), None),
    (
        "custom on distance <= 2m and value > 4",
        |pair| pair.within(2.0) && pair.candidate.value > Some(4.0),
        None,
    ),
];

/// A `reduce` stage, and the values of `a` and `b` in the rows that it gives for one row's pairs.
type Form = (&'static str, fn(&[Pair]) -> Vec<[Value; 2]>);

fn picked(pair: Option<&Pair>) -> [Value; 2] {
    [json!(pair.map(|pair| pair.candidate.id)), json!(pair.and_then(|pair| pair.candidate.value))]
}

fn interpolated(pairs: &[Pair], sample: impl Fn(&Feature) -> Option<f64>) -> Option<f64> {
    let weighted =
        pairs.iter().filter_map(|pair| Some((sample(pair.candidate)?, pair.distance?.max(0.001).powi(-2))));
    let (total, weight) =
        weighted.fold((0.0, 0.0), |(total, sum), (value, weight)| (total + value * weight, sum + weight));
    (weight > 0.0).then(|| total / weight)
}

const FORMS: &[Form] = &[
    ("| reduce none id as a, value as b", |pairs| pairs.iter().map(|pair| picked(Some(pair))).collect()),
    ("| reduce first id as a, value as b", |pairs| vec![picked(pairs.first())]),
    ("| reduce first id as a, value as b by value desc", |pairs| {
        let value = |pair: &Pair| -pair.candidate.value.unwrap_or(f64::MIN);
        vec![picked(pairs.iter().min_by(|a, b| value(a).total_cmp(&value(b))))]
    }),
    ("| reduce agg array_agg(id) as a, sum(value) as b", |pairs| {
        let sum = pairs.iter().filter_map(|pair| pair.candidate.value).reduce(|a, b| a + b);
        vec![[pairs.iter().map(|pair| pair.candidate.id).collect(), json!(sum)]]
    }),
    ("| reduce idw value as a, hours as b", |pairs| {
        let longest = pairs.iter().filter_map(|pair| pair.candidate.hours.as_ref()).map(Vec::len).max();
        let hour = |hour| interpolated(pairs, |feature| *feature.hours.as_ref()?.get(hour)?);
        let hours = longest.map(|longest| (0..longest).map(hour).collect::<Vec<_>>());
        vec![[json!(interpolated(pairs, |feature| feature.value)), json!(hours)]]
    }),
];

fn distance(row: &Feature, candidate: &Feature, on_spheroid: bool) -> Option<f64> {
    Some(match (row.shape.as_ref()?, candidate.shape.as_ref()?) {
        (Geometry::Point(a), Geometry::Point(b)) if on_spheroid => Geodesic.distance(*a, *b),
        (a, b) => Euclidean.distance(a, b),
    })
}

/// Each row's pairs, in the order of the candidates' keys.
fn all_pairs([rows, candidates]: &[Vec<Feature>; 2], on_spheroid: bool) -> Vec<Vec<Pair<'_>>> {
    let pair = |row, candidate| Pair { row, candidate, distance: distance(row, candidate, on_spheroid) };
    rows.iter().map(|row| candidates.iter().map(|candidate| pair(row, candidate)).collect()).collect()
}

fn expected(all_pairs: &[Vec<Pair>], kind: &Kind, form: &Form, keep: bool) -> Value {
    let (stage, allows, k) = kind;
    let mut result = Vec::new();
    for all in all_pairs {
        let row = all[0].row;
        let mut pairs: Vec<_> = all
            .iter()
            .copied()
            .filter(|pair| allows(pair) && (k.is_none() || pair.distance.is_some()))
            .collect();
        if !stage.starts_with("key") {
            pairs.sort_by_key(|pair| {
                pair.distance.map_or(i64::MAX, |distance| (distance * 1e6).round() as i64)
            });
        }
        pairs.truncate(k.unwrap_or(usize::MAX));
        let mut reduced = if pairs.is_empty() && !keep { Vec::new() } else { form.1(&pairs) };
        if reduced.is_empty() && keep {
            reduced.push(picked(None));
        }
        result.extend(reduced.into_iter().map(|[a, b]| json!([row.id, a, b])));
    }
    Value::Array(result)
}

fn json_lines(rng: &mut Rng, features: &[Feature]) -> String {
    let line = |it: &Feature| {
        let (x, y) = it.shape.clone().and_then(|it| geo::Point::try_from(it).ok()).map(|it| it.x_y()).unzip();
        json!({"id": it.id, "class": it.class, "value": it.value, "hours": it.hours, "wkt": it.wkt, "x": x, "y": y})
    };
    let mut lines: Vec<_> = features.iter().map(|feature| format!("{}\n", line(feature))).collect();
    rng.shuffle(&mut lines);
    lines.concat()
}

/// SQL that makes a table of the JSON `lines`. Only the rows have a primary key.
fn table(name: &str, lines: &str, srid: u32) -> String {
    let records = lines.trim_end().replace('\n', ",");
    if crate::SERVER == Engine::Trino {
        return format!(
            "CREATE TABLE {name} AS SELECT * FROM UNNEST(CAST(json_parse('[{records}]') AS
               array(row(id int, class int, value double, hours array(double), wkt varchar, x double, y double))))"
        );
    }
    format!(
        "CREATE TABLE {name} AS SELECT id, class, value, hours, ST_GeomFromText(wkt, {srid})::geometry(Point, {srid}) AS geom
         FROM jsonb_to_recordset('[{records}]') AS given(id int, class int, value float8, hours float8[], wkt text);
         CREATE INDEX ON {name} USING gist (geom); ANALYZE {name}; {}",
        if name == "ways" { "ALTER TABLE ways ADD PRIMARY KEY (id)" } else { "" }
    )
}

/// Gives the sources and columns in a text names that mapc also uses.
fn disguise(rng: &mut Rng) -> impl Fn(&str) -> String + use<> {
    const PLAIN: [&str; 9] = ["ways", "things", "id", "class", "value", "hours", "wkt", "a", "b"];
    let mut names = OWN_NAMES.to_vec();
    rng.shuffle(&mut names);
    move |text| {
        let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
        let renamed = |piece: &str| {
            let word = piece.trim_end_matches(is_gap);
            let name = PLAIN.iter().position(|plain| *plain == word).map_or(word, |at| names[at]);
            format!("{name}{}", &piece[word.len()..])
        };
        text.split_inclusive(is_gap).map(renamed).collect()
    }
}

pub struct Trial {
    pub seed: u64,
    /// The rows and the candidates are so many of such shapes.
    pub layers: [(usize, Shapes); 2],
    /// Both layers are then points.
    pub on_spheroid: bool,
    /// Only the pipelines that have one of these words are run, and of a match's forms only one in `stride`.
    pub only: &'static [&'static str],
    pub stride: u64,
    pub tuning: Value,
    pub arguments: &'static [&'static str],
}

impl Trial {
    pub fn new(seed: u64, rows: (usize, Shapes), candidates: (usize, Shapes)) -> Self {
        let layers = [rows, candidates];
        Self {
            seed,
            layers,
            on_spheroid: false,
            only: &["match"],
            stride: 3,
            tuning: json!({}),
            arguments: &[],
        }
    }

    /// Compares the rows on each engine, whose plan must have the words beside it.
    pub fn takes(self, strategies: &[(Engine, &[&str])]) {
        let (seed, mut rng, mut project) = (self.seed, Rng::with_seed(self.seed), Project::new());
        project.tuning = Some(self.tuning.clone());
        let layers = self.layers.map(|it| layer(&mut rng, it, self.on_spheroid));
        let disguised = disguise(&mut rng);
        let mut text = self.sources(&mut rng, &project, &layers, &disguised);
        let cases = self.cases(&mut rng, &layers);
        for (n, (stages, _)) in cases.iter().enumerate() {
            let pipeline = format!("{stages} | project id, a, b | into file '{n}.jsonl'");
            writeln!(text, "mapping m{n} from ways with things {{ {pipeline} }}").unwrap();
        }
        project.write("m.map", disguised(&text));
        // Distances on the spheroid are right to 0.01%, and a weight is their square.
        let tolerance = if self.on_spheroid { 1e-3 } else { 1e-7 };
        for &(engine, strategies) in strategies {
            let mapc =
                |verb| project.mapc_on(engine, &[&[verb, "m.map", "--jobs=2"], self.arguments].concat());
            let plan = mapc("plan").ok().stdout;
            strategies.iter().for_each(|words| assert!(plan.contains(words), "no {words:?} in\n{plan}"));
            mapc("run").ok();
            for (n, (stages, expected)) in cases.iter().enumerate() {
                let got = project.rows_in(&format!("{n}.jsonl"));
                assert!(
                    close(&got, expected, tolerance),
                    "seed {seed}, {engine:?}: {}\ngave {got}\nnot  {expected}",
                    disguised(stages)
                );
            }
        }
    }

    /// Stores the layers, and declares them.
    fn sources(
        &self,
        rng: &mut Rng,
        project: &Project,
        layers: &[Vec<Feature>; 2],
        disguised: &impl Fn(&str) -> String,
    ) -> String {
        let (mut text, srid) = (String::new(), if self.on_spheroid { 4326 } else { 25833 });
        for ((name, features), (_, shapes)) in ["ways", "things"].into_iter().zip(layers).zip(self.layers) {
            let lines = json_lines(rng, features);
            let geometry = if shapes == Shapes::Points { "x=x y=y" } else { "geometry=wkt" };
            let geometry = format!("{geometry} crs=EPSG:{srid}");
            let source = if shapes == Shapes::PointTable {
                project.sql(&disguised(&table(name, &lines, srid)));
                format!("table {name} {}", if crate::SERVER == Engine::Trino { &geometry } else { "" })
            } else {
                project.write(&format!("{name}_file.jsonl"), disguised(&lines));
                format!("file '{name}_file.jsonl' {geometry}")
            };
            let columns = if shapes == Shapes::PointTable {
                ""
            } else {
                "{ class: int, value: float, hours: float[], wkt: text }"
            };
            writeln!(text, "source {name} = {source} key=id {columns}").unwrap();
        }
        text
    }

    /// Pipelines, and the rows that they must give.
    fn cases(&self, rng: &mut Rng, layers: &[Vec<Feature>; 2]) -> Vec<(String, Value)> {
        let (pairs, mut cases) = (all_pairs(layers, self.on_spheroid), Vec::new());
        // `st_dwithin` would count in degrees.
        let kinds = KINDS.iter().filter(|kind| !(self.on_spheroid && kind.0.contains("st_dwithin")));
        for (kind_number, kind) in (self.seed..).zip(kinds) {
            let forms = FORMS.iter().filter(|form| kind.2.is_some() || !form.0.contains("idw"));
            for (_, form) in
                (kind_number..).zip(forms).filter(|(number, _)| number.is_multiple_of(self.stride))
            {
                // A plain join, which keeps no unmatched row, has paths of its own.
                let keep = rng.bool() && !(kind.0 == "intersects" && form.0.contains("reduce none"));
                let (name, options) = kind.0.split_once(' ').unwrap_or((kind.0, ""));
                let stages = format!("match {name} keep_unmatched={keep} {options} {}", form.0);
                if self.only.iter().any(|word| stages.contains(word)) {
                    cases.push((stages, expected(&pairs, kind, form, keep)));
                }
            }
        }
        cases
    }
}
