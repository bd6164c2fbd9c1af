//! Strategies for Trino. Its spatial join indexes the right side, which it either sends whole to every
//! worker or, given a partitioning of the plane, shares out between them.
//!
//! Nearest is the bounded search of [`super::curve`], on a Z-order curve and with no `ASOF` join.

use super::super::Lowering;
use super::super::query::{Query, Rows, nested, unique};
use super::bounds::runs_for;
use super::hilbert_knn::Anchor;
use super::{CANDIDATE, Pairs, ROW, Search};
use crate::catalog::TableName;
use crate::ir::{ColumnId, Expr, ExprKind, Predicate};
use crate::sql::{quote, trino};
use crate::types::{Engine, Type};

/// With more rows than this, the indexed side is shared out.
const MOST_BROADCAST: u64 = 100_000;

const PARTITIONING: &str = "spatial_partitioning_table_name";

/// Farther than any two possible places, in any unit. A spatial join takes no infinite radius.
const EVERYWHERE: &str = "1e12";

fn size(rows: &Rows) -> u64 {
    rows.estimate.unwrap_or(u64::MAX)
}

/// The condition in a form that Trino only tests. It would join on an equality, and compare all the
/// pairs that meet it.
fn opaque(condition: &Expr) -> Expr {
    let overload = &crate::functions::find("coalesce").expect("a function of the table").overloads[0];
    let never = Expr { kind: ExprKind::Bool(false), ..condition.clone() };
    Expr { kind: ExprKind::Call { overload, arguments: vec![condition.clone(), never] }, ..condition.clone() }
}

impl Lowering<'_> {
    /// `radius` is in CRS units.
    pub(super) fn within_on_cluster(&mut self, search: &Search, radius: &str) -> Pairs {
        let space = search.space();
        let query = self
            .join_smaller(search, |row, candidate| format!("ST_Distance({row}, {candidate}) <= {radius}"));
        let rows = self.measured_pairs(query, search);
        Pairs { rows: self.by_distance(&rows, space), owner: Some(search.rows.row_id()) }
    }

    /// `radius` gives SQL for a row's own greatest distance.
    pub(super) fn own_reach_on_cluster(
        &mut self,
        search: &Search,
        radius: impl FnOnce(&mut Self, &mut Query) -> String,
    ) -> Pairs {
        let (space, reach) = (search.space(), self.helper("reach", Type::Float));
        let mut query = Query::of(&search.rows, "r");
        query.keep(search.rows.ids());
        let radius = radius(self, &mut query);
        query.add(reach, self.scaled(format!("coalesce({radius}, 0)"), 1.0 / space.unit()));
        let reaching = self.finish(query, "reaching");
        self.partition_for(search, &search.rows);
        let rows = self.pairs_in_reach(search, &reaching, reach, None);
        Pairs { rows: self.by_distance(&rows, space), owner: Some(search.rows.row_id()) }
    }

    pub(super) fn related_on_cluster(&mut self, search: &Search, predicate: Predicate) -> Pairs {
        let mut query = self.join_smaller(search, |row, candidate| {
            format!("{}({row}, {candidate})", super::join::function_of(predicate))
        });
        query.define(search.space().distance, "0::float8".into());
        Pairs { rows: self.tested_pairs(query, search), owner: Some(search.rows.row_id()) }
    }

    /// Joins the two sides with the smaller one indexed.
    fn join_smaller(&mut self, search: &Search, on: impl FnOnce(&str, &str) -> String) -> Query {
        let mut sides = [(&search.rows, ROW), (&search.candidates, CANDIDATE)];
        sides.sort_by_key(|(rows, _)| std::cmp::Reverse(size(rows)));
        self.partition_for(search, sides[1].0);
        self.join_shapes(search, sides, |_, row, candidate| on(row, candidate))
    }

    fn join_shapes(
        &mut self,
        search: &Search,
        [probing, indexed]: [(&Rows, &str); 2],
        on: impl FnOnce(&Query, &str, &str) -> String,
    ) -> Query {
        let space = search.space();
        let mut query = Query::of(probing.0, probing.1);
        query.estimate = search.rows.estimate;
        query.join("JOIN", indexed.0, indexed.1, |query| {
            let [row, candidate] =
                [space.row, space.candidate].map(|id| self.call_helper("shape", &[&query.sql(id)]));
            on(query, &row, &candidate)
        });
        query
    }

    fn measured_pairs(&mut self, mut query: Query, search: &Search) -> Rows {
        let distance = self.distance(&query, search.space());
        query.define(search.space().distance, distance);
        self.tested_pairs(query, search)
    }

    fn tested_pairs(&mut self, query: Query, search: &Search) -> Rows {
        let conditions: Vec<_> = search.conditions.all().into_iter().map(opaque).collect();
        self.pairs_of(query, search, &conditions.iter().collect::<Vec<_>>())
    }

    /// If `indexed` is large, has the spatial joins share it out, until [`Self::end_partitioning`].
    fn partition_for(&mut self, search: &Search, indexed: &Rows) {
        // Iceberg cannot hold a partitioning, so a size that is not known asks for one only where it has a home.
        let schema = &self.options.work_schema;
        if !indexed.estimate.map_or(schema.is_some(), |rows| rows > MOST_BROADCAST) {
            return;
        }
        let space = search.space();
        // The partitions cover only the shapes given here, and there must be one.
        let shapes = [(&search.rows, space.row), (&search.candidates, space.candidate)].map(|(rows, id)| {
            format!("SELECT {} AS shape FROM {}", self.call_helper("shape", &[&rows.columns[&id]]), rows.from)
        });
        let shapes = nested(&format!("{}\nUNION ALL SELECT ST_Point(0, 0)", shapes.join("\nUNION ALL ")));
        let name = trino::bare_work_name(&unique("_partitions", &mut self.names), self.options);
        let parts: Vec<_> =
            schema.iter().flat_map(|schema| schema.split('.')).chain([name.as_str()]).collect();
        let table = quote::table(&TableName(parts.iter().map(|&part| part.into()).collect()));
        self.drops.push(format!("TABLE {table}"));
        self.execute(
            "Cut the plane into partitions of about equal load",
            format!("CREATE TABLE {table} AS\nSELECT spatial_partitioning(shape) AS tree FROM {shapes}"),
        );
        self.execute("", format!("SET SESSION {PARTITIONING} = {}", quote::text(&parts.join("."))));
        self.routines.insert((Engine::Trino, PARTITIONING.into()));
    }

    pub(super) fn end_partitioning(&mut self) {
        if self.routines.remove(&(Engine::Trino, PARTITIONING.into())) {
            self.execute("", format!("RESET SESSION {PARTITIONING}"));
        }
    }

    pub(super) fn nearest_on_cluster(&mut self, search: &Search, k: u32, max_distance: Option<f64>) -> Pairs {
        let space = search.space();
        let (mut candidates, anchor) = self.on_z_curve(&search.candidates, space.candidate, space.grain);
        if search.conditions.others.is_empty() {
            candidates = self.first_at_each_spot(search, &candidates, k);
        }
        let candidates = self.store(candidates, "on_curve", "Place the candidates on a Z-order curve");
        let search = &Search { candidates, ..search.clone() };
        // The radius varies by row, which only that of the indexed side may.
        self.partition_for(search, &search.rows);
        let limit = max_distance.map(|limit| space.inclusive(limit) / space.unit());
        let rows = self.in_rounds(search, search.rows.clone(), k, |this, rows, neighbours| {
            let reach = this.helper("reach", Type::Float);
            let reaching = this.reaching(search, rows, anchor, neighbours, reach);
            let pairs = this.pairs_in_reach(search, &reaching, reach, limit);
            let pairs = Pairs { rows: this.by_distance(&pairs, space), owner: Some(search.rows.row_id()) };
            let kept = search.wanted.iter().copied().chain([search.candidates.row_id()]).collect();
            this.first_pairs(pairs, k, &kept).rows
        });
        Pairs { rows, owner: Some(search.rows.row_id()) }
    }

    /// The rows that have a geometry, each with its anchor.
    fn on_z_curve(&mut self, rows: &Rows, geometry: ColumnId, grain: f64) -> (Rows, Anchor) {
        let anchor = self.new_anchor();
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        let shape = self.call_helper("shape", &[&query.sql(geometry)]);
        let point = self.helper("point", Type::Unknown);
        query.add(
            point,
            if self.is_point(geometry) { shape } else { format!("element_at(ST_Points({shape}), 1)") },
        );

        let mut query = Query::of(&self.finish(query, "pointed"), "r");
        query.keep(rows.ids());
        let (x, y) = (format!("ST_X({})", query.sql(point)), format!("ST_Y({})", query.sql(point)));
        query.filter(format!("{x} IS NOT NULL"));
        // Cells of 10 cm, or a millionth of a degree: 31 bits of them span every possible place.
        let cell = quote::float(grain * 1e5, self.engine);
        let [u, v] = [&x, &y].map(|axis| self.call_helper("spread_cell", &[&format!("({axis} / {cell})")]));
        query.add(anchor.place, format!("{u}\n    * 2 + {v}"));
        query.add(anchor.x, x);
        query.add(anchor.y, y);
        (self.finish(query, "anchored"), anchor)
    }

    /// Of candidates with one geometry only the k first can match, and each would meet every row near it.
    fn first_at_each_spot(&mut self, search: &Search, candidates: &Rows, k: u32) -> Rows {
        let mut query = Query::of(candidates, "r");
        query.keep(candidates.ids());
        let spot = search.conditions.equal.iter().map(|(_, key)| *key).chain([search.space().candidate]);
        let spot = spot.map(|id| query.sql(id)).collect::<Vec<_>>().join(", ");
        let position = self.helper("position", Type::Int);
        query.add(
            position,
            format!("row_number() OVER (PARTITION BY {spot} ORDER BY {})", query.sql(candidates.row_id())),
        );
        let mut query = Query::of(&self.finish(query, "at_one_spot"), "r");
        query.keep(candidates.ids());
        query.filter(format!("{} <= {k}", query.sql(position)));
        self.finish(query, "thinned")
    }

    /// The rows, each with a distance in CRS units within which it has that many `neighbours`. It is
    /// NULL where the curve shows too few, or where comparing with all of the row's class costs less.
    fn reaching(
        &mut self,
        search: &Search,
        rows: &Rows,
        on: Anchor,
        neighbours: Option<u32>,
        reach: ColumnId,
    ) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(rows.ids());
        let Some(neighbours) = neighbours else {
            query.add(reach, "NULL::float8");
            return self.finish(query, "reaching");
        };
        let space = search.space();
        let (placed, own) = self.on_z_curve(rows, space.row, space.grain);
        query.depend_on(&placed);

        let (candidates, equal) = (&search.candidates, &search.conditions.equal);
        let classes: String = (0..equal.len()).map(|at| format!("class{at}, ")).collect();
        let by_class = match classes.strip_suffix(", ") {
            Some(classes) => format!("PARTITION BY {classes} "),
            None => String::new(),
        };
        let select = |side: &Rows, keys: Vec<ColumnId>, Anchor { x, y, place }| {
            let keys = keys.iter().enumerate().map(|(at, id)| format!("{} AS class{at}, ", side.columns[id]));
            let [x, y, place, id] = [x, y, place, side.row_id()].map(|id| &side.columns[&id]);
            format!(
                "SELECT {}{place} AS place, {x} AS x, {y} AS y, {id} AS id FROM {}",
                keys.collect::<String>(),
                side.from
            )
        };
        let mut points = select(candidates, equal.iter().map(|keys| keys.1).collect(), on);
        if !equal.is_empty() {
            points = format!(
                "SELECT * FROM (SELECT *, count(*) OVER ({by_class}) AS size FROM ({points}))\n\
                 WHERE size * size > {neighbours} * (SELECT count(*) FROM {})",
                candidates.from
            );
        }
        let (run, runs) = runs_for(neighbours);
        let boxes = match run {
            1 => format!("SELECT {classes}place, ARRAY[x, x, y, y] AS box FROM {}", nested(&points)),
            _ => format!(
                "SELECT {classes}min(place) AS place, ARRAY[min(x), max(x), min(y), max(y)] AS box\n\
                 FROM (SELECT *, (row_number() OVER ({by_class}ORDER BY place) - 1) / {run} AS run FROM {})\n\
                 GROUP BY {classes}run HAVING count(*) = {run}",
                nested(&points)
            ),
        };
        // Sorted together, each row takes the boxes around the last place before its own.
        let marks = format!(
            "SELECT {classes}CASE WHEN row_number() OVER along = 1 THEN -1 ELSE place END AS place,\n  \
             NULL AS x, NULL AS y, NULL AS id, array_agg(box) OVER (along ROWS BETWEEN {runs} PRECEDING AND {} FOLLOWING) AS near\n\
             FROM {}\nWINDOW along AS ({by_class}ORDER BY place)\nUNION ALL\nSELECT *, NULL FROM ({})",
            runs + 1,
            nested(&boxes),
            select(&placed, equal.iter().map(|keys| keys.0).collect(), own),
        );
        let bounds = format!(
            "SELECT id, sqrt(element_at(array_sort(transform(near, box ->\n  \
             power(greatest(x - box[1], box[2] - x), 2) + power(greatest(y - box[3], box[4] - y), 2))), {runs})) AS bound\n\
             FROM (\n  SELECT id, x, y, max_by(near, CASE WHEN id IS NULL THEN place END)\n    \
             OVER ({by_class}ORDER BY place, id NULLS FIRST ROWS UNBOUNDED PRECEDING) AS near\n  FROM {}\n)",
            nested(&marks)
        );
        query.join_text(format!("JOIN {} AS n ON n.id = {}", nested(&bounds), query.sql(rows.row_id())));
        // Generous with rounding: a candidate that ties with the k-th must be found.
        query.add(
            reach,
            format!("n.bound * 1.000000001e0 + {}", self.number(2.0 * space.grain / space.unit())),
        );
        let reaching = self.finish(query, "reaching");
        self.store(reaching, "reach", "Bound each row's distance by its neighbours on the curve")
    }

    /// The pairs that meet the conditions, within the row's `reach` and the `limit`, both in CRS units.
    fn pairs_in_reach(&mut self, search: &Search, rows: &Rows, reach: ColumnId, limit: Option<f64>) -> Rows {
        let limit = limit.map_or(EVERYWHERE.into(), |limit| quote::float(limit, self.engine));
        let has_classes = !search.conditions.equal.is_empty();
        let mut query = Query::of(rows, "r");
        if has_classes {
            query.filter(format!("{} IS NOT NULL", query.sql(reach)));
        }
        query.add(reach, format!("least(coalesce({}, {limit}), {limit})", query.sql(reach)));
        query.keep(rows.ids());
        let bounded = self.finish(query, "bounded");
        let query = self.join_shapes(
            search,
            [(&search.candidates, CANDIDATE), (&bounded, ROW)],
            |query, row, candidate| format!("ST_Distance({candidate}, {row}) <= {}", query.sql(reach)),
        );
        let mut parts = vec![self.measured_pairs(query, search)];
        if has_classes {
            let unbounded = self.where_row(rows, reach, "IS NULL", "unbounded");
            let sides = [(&unbounded, ROW), (&search.candidates, CANDIDATE)];
            let query = self.join_shapes(search, sides, |query, row, candidate| {
                let same = search
                    .conditions
                    .equal
                    .iter()
                    .map(|(a, b)| format!("{} = {} AND ", query.sql(*a), query.sql(*b)));
                format!("{}ST_Distance({row}, {candidate}) <= {limit}", same.collect::<String>())
            });
            parts.push(self.measured_pairs(query, search));
        }
        self.union(&parts, "in_reach")
    }
}
