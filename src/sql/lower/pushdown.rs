//! Reads only part of a PostGIS table of polygons. Repairing them takes a copy, so the rows that a
//! condition or a match is sure to leave out are left out first.

use super::Lowering;
use super::query::{Query, Rows, nested};
use super::spheroid::{LONGEST_DEGREE, unit_of, wrapped};
use crate::crs::CrsKind;
use crate::ir::*;
use crate::sql::Tally;
use crate::types::Type;

/// A table's own index picks the candidates if they outnumber the rows this many times.
const OUTNUMBERED: u64 = 10;

/// The box of a row that lies far out may hold the whole table, so only this many may look for their nearest.
const MOST_ROWS_FOR_NEAREST: u64 = 100;

/// In any unit, farther than two places can be apart.
const BEYOND_ALL: &str = "1e10";

#[derive(Clone, Copy)]
enum Reach {
    Touching,
    Within(f64),
    Nearest(u32),
}

impl Lowering<'_> {
    /// The pipeline's first rows, counted. Those that a leading `where` removes may be missing.
    pub fn first_rows(&mut self, pipeline: &Pipeline) -> Rows {
        let condition = match pipeline.steps.first().map(|step| &step.kind) {
            Some(StepKind::Filter { condition, rejects: None }) => Some(condition),
            _ => None,
        };
        let conditions = early_conditions(condition, &pipeline.input);
        let table = if conditions.is_empty() { None } else { self.table_in_place(&pipeline.input) };
        let rows = table.clone().unwrap_or_else(|| self.input(&pipeline.input));
        self.tally(Tally::RowsIn, format!("SELECT count(*) AS n FROM {} AS r", rows.from));
        if table.is_some() { self.narrowed(rows, &pipeline.input, &conditions) } else { rows }
    }

    /// The match's candidates. Those that cannot match any of `rows` may be missing.
    pub fn candidates_for(&mut self, rows: &mut Rows, step: &Match) -> Rows {
        let input = &step.candidates;
        let conditions = early_conditions(step.filter.as_ref(), input);
        let reach = self.reach_of_few(rows, step);
        let is_narrowed = reach.is_some() || !conditions.is_empty();
        let Some(mut table) = is_narrowed.then(|| self.table_in_place(input)).flatten() else {
            return self.input(input);
        };
        let is_indexed = table.indexed.is_some_and(|geometry| !self.needs_placing(geometry));
        if let Some((reach, pair)) = reach.zip(step.geometry.as_ref()).filter(|_| is_indexed) {
            *rows = self.stored(rows.clone(), &self.mapping.name, "Compute the rows to match");
            let mut row = format!("b.{}", rows.columns[&pair.row]);
            if let Some(crs) = self.mapping.crs.as_ref().filter(|_| self.needs_placing(pair.row)) {
                row = self.placed(&row, crs, self.edges_of(pair.row));
            }
            let distance = match reach {
                Reach::Touching => None,
                Reach::Within(distance) => Some(self.number(distance)),
                Reach::Nearest(k) => Some(self.distance_to_valid(&table, &row, pair, k)),
            };
            table = self.around(&table, rows, row, pair, distance);
        }
        self.narrowed(table, input, &conditions)
    }

    /// How far a match reaches, if that can be told and its rows are few beside its candidates.
    fn reach_of_few(&self, rows: &Rows, step: &Match) -> Option<Reach> {
        let count = self.source_of(&step.candidates)?.description.as_ref()?.rows?;
        let reach = match step.pairing {
            Pairing::Spatial { .. } => Reach::Touching,
            Pairing::Within { max_distance, .. } => Reach::Within(max_distance),
            // A rare condition would have each row read the whole index.
            Pairing::Nearest { k, .. }
                if step.filter.is_none() && rows.estimate? <= MOST_ROWS_FOR_NEAREST =>
            {
                Reach::Nearest(k)
            }
            _ => return None,
        };
        // On the spheroid, boxes are in degrees.
        let is_lon_lat = self.mapping.crs.as_ref().is_some_and(|crs| crs.kind == CrsKind::LonLat);
        let has_boxes = matches!(reach, Reach::Touching)
            || is_lon_lat
            || step.geometry.as_ref()?.metric != Metric::Spheroid;
        (has_boxes && rows.estimate? * OUTNUMBERED <= count).then_some(reach)
    }

    /// SQL for a distance within which `row` has k candidates that repair leaves as they are.
    fn distance_to_valid(&self, table: &Rows, row: &str, pair: &PairGeometry, k: u32) -> String {
        let mut query = Query::of(table, "c");
        let candidate = query.sql(pair.candidate);
        query.filter(format!("NOT ST_IsEmpty({candidate}) AND ST_IsValid({candidate})"));
        query.clause(format!("ORDER BY {candidate} <-> {row} OFFSET {} LIMIT 1", k - 1));
        let unit = if pair.metric == Metric::Spheroid { LONGEST_DEGREE } else { unit_of(pair.metric) };
        let distance = self.scaled(format!("({candidate} <-> {row})"), unit);
        format!("coalesce({}, {BEYOND_ALL})", nested(&query.statement(&[distance])))
    }

    fn source_of(&self, input: &Input) -> Option<&Source> {
        let Relation::Source(index) = input.relation else { return None };
        Some(&self.program.sources[index])
    }

    fn table_in_place(&mut self, input: &Input) -> Option<Rows> {
        let (Relation::Source(index), wanted) = (&input.relation, &self.liveness.relations[&input.relation])
        else {
            return None;
        };
        if !wanted.geom || input.geom.is_none() || self.layers.contains_key(&self.layer_key(&input.relation))
        {
            return None;
        }
        let source = &self.program.sources[*index];
        let span = self.span.replace(source.span);
        let layer = self.unrepaired(source, wanted);
        self.span = span;
        Some(self.under_own_ids(&layer?, input))
    }

    /// The rows of `table` whose box is within `distance` of one of `rows`. Repair never widens a box.
    fn around(
        &mut self,
        table: &Rows,
        rows: &Rows,
        row: String,
        pair: &PairGeometry,
        distance: Option<String>,
    ) -> Rows {
        let candidate = &table.columns[&pair.candidate];
        let mut is_near = format!("c.{candidate} && b.box");
        let area = match distance.map(|distance| format!("{distance} * 1.001 + 1e-5")) {
            None => row.clone(),
            Some(metres) if pair.metric == Metric::Spheroid => {
                is_near += &format!(" OR c.{candidate} && {}", wrapped("b.box"));
                self.ground_box(&row, &metres)
            }
            Some(distance) => {
                format!(
                    "ST_Expand({row}, {})",
                    self.scaled(format!("({distance})"), 1.0 / unit_of(pair.metric))
                )
            }
        };
        let boxes =
            format!("SELECT {area} AS box FROM {} AS b WHERE NOT ST_IsEmpty({row}) OFFSET 0", rows.from);
        // The order ends in the row's address, unless it is the primary key.
        let address = table.order.iter().position(|key| self.is_address(key.id));
        let keys = |alias: &str| {
            let keys = table.order[address.unwrap_or(0)..].iter();
            keys.map(|key| format!("{alias}.{}", table.columns[&key.id])).collect::<Vec<_>>().join(", ")
        };
        let mut query = Query::of(table, "r");
        query.keep(table.ids());
        let inside = format!("SELECT * FROM {} AS c\nWHERE {is_near} OFFSET 0", table.from);
        let found =
            format!("SELECT {}\nFROM {} AS b, LATERAL {} AS c", keys("c"), nested(&boxes), nested(&inside));
        query.filter(format!("({}) IN {}", keys("r"), nested(&found)));
        query.estimate = rows.estimate.map(|count| count * OUTNUMBERED);
        self.finish(query, "around")
    }

    fn narrowed(&mut self, table: Rows, input: &Input, conditions: &[&Expr]) -> Rows {
        let Relation::Source(index) = input.relation else { unreachable!("only a source is read in place") };
        let all = table.ids();
        let rows = self.filter(table, conditions, &all);
        let source = &self.program.sources[index];
        let span = self.span.replace(source.span);
        let rows = self.copy(source, rows, input.geom);
        self.span = span;
        rows
    }
}

/// The leading parts of `condition` that read the input's other columns alone, and can be applied twice.
fn early_conditions<'e>(condition: Option<&'e Expr>, input: &Input) -> Vec<&'e Expr> {
    let is_early = |part: &&Expr| {
        let is_own = |id: &ColumnId| input.columns.iter().any(|(own, _)| own == id);
        let is_unsafe = |expr: &Expr| {
            expr.ty == Type::Geometry
                || matches!(&expr.kind, ExprKind::Call { overload, .. } if overload.name == "uuid")
                || matches!(
                    expr.kind,
                    ExprKind::Cast { lenient: true, .. } | ExprKind::Sql(_) | ExprKind::EngineCall { .. }
                )
        };
        part.columns().iter().all(is_own) && !part.any(is_unsafe)
    };
    condition.into_iter().flat_map(Expr::conjuncts).take_while(is_early).collect()
}
