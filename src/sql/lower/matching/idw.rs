//! Inverse-distance weighting, of numbers and of lists element by element.

use super::super::Lowering;
use super::super::liveness::Live;
use super::super::query::{Query, Rows};
use super::Pairs;
use crate::ir::{ColumnId, Expr, Idw, Match, Pairing};
use crate::sql::quote;
use crate::types::{Engine, Type};

/// Up to this many neighbours are laid side by side, which adds them in one order on every engine and
/// zips their lists without making a row of each element.
const WIDEST: u32 = 16;

impl Lowering<'_> {
    pub(super) fn interpolate(
        &mut self,
        mut pairs: Pairs,
        candidates: &Rows,
        step: &Match,
        idw: &Idw,
        live: &Live,
    ) -> Pairs {
        let (Pairing::Nearest { k, .. }, Some(geometry)) = (&step.pairing, &step.geometry) else {
            unreachable!("only `match nearest` holds an `idw`");
        };
        if pairs.owner.is_none() {
            let all = pairs.rows.ids();
            pairs = self.positions(pairs, &all);
        }
        let mut query = Query::of(&pairs.rows, "r");
        query.keep(pairs.rows.ids());
        let weight = self.helper("weight", Type::Float);
        let [epsilon, power] = [idw.epsilon, idw.power].map(|number| quote::float(number, self.engine));
        query.add(
            weight,
            format!("1 / power(greatest({}, {epsilon}), {power})", query.sql(geometry.distance)),
        );
        // DuckDB is slow to carry lists through a grouping, so those are fetched after it, by candidate.
        let is_fetched = |(_, value): &&(ColumnId, Expr)| {
            let is_candidates = value.columns().iter().all(|id| candidates.has(*id));
            self.engine == Engine::Duckdb
                && *k <= WIDEST
                && matches!(value.ty, Type::List(_))
                && is_candidates
        };
        let (fetched, carried): (Vec<_>, Vec<_>) =
            idw.values.iter().filter(|(id, _)| live.contains(id)).partition(is_fetched);
        let mut values = Vec::new();
        for (id, value) in carried {
            let sample = self.helper("sample", value.ty.clone());
            let sql = self.value(&mut query, value);
            query.add(sample, sql);
            values.push((*id, sample));
        }
        pairs.rows = self.finish(query, "weighted");

        let mut query = Query::of(&pairs.rows, "r");
        let position = query.sql(pairs.rows.row_id());
        let mut gather = |this: &mut Self, id: ColumnId| -> Vec<ColumnId> {
            let (name, sql) = (this.columns[id.0].name.clone(), query.sql(id));
            let gathered = match (*k <= WIDEST, this.engine, this.ty(id)) {
                (true, Engine::Duckdb, _) => {
                    (1..=*k).map(|n| format!("first({sql}) FILTER (WHERE {position} = {n})")).collect()
                }
                (true, Engine::Trino, _) => {
                    (1..=*k).map(|n| format!("arbitrary({sql}) FILTER (WHERE {position} = {n})")).collect()
                }
                (true, Engine::Postgis, _) => {
                    (1..=*k).map(|n| format!("min({sql}) FILTER (WHERE {position} = {n})")).collect()
                }
                // PostgreSQL has no lists of lists.
                (false, Engine::Postgis, Type::List(_)) => {
                    vec![format!("array_agg({sql}::text ORDER BY {position})")]
                }
                (false, ..) => vec![format!("array_agg({sql} ORDER BY {position})")],
            };
            let column = |sql| {
                let column = this.new_column(&name, Type::Unknown);
                query.add(column, sql);
                column
            };
            gathered.into_iter().map(column).collect()
        };
        let weights = gather(self, weight);
        let neighbours = if fetched.is_empty() { Vec::new() } else { gather(self, candidates.row_id()) };
        let samples: Vec<_> = values.iter().map(|(id, sample)| (*id, gather(self, *sample))).collect();
        let mut gathered = self.collapse(query, &pairs, &idw.aggregates, live);
        let total = self.helper("total_weight", Type::Float);
        if *k <= WIDEST {
            let mut query = Query::of(&gathered.rows, "r");
            query.keep(gathered.rows.ids());
            query.add(total, sql_of(&query, &weights).join(" + "));
            gathered.rows = self.finish(query, "totalled");
        }

        let mut query = Query::of(&gathered.rows, "r");
        query.keep(gathered.owner.into_iter().chain(idw.aggregates.iter().map(|(id, _)| *id)));
        let weights = sql_of(&query, &weights);
        let mut samples: Vec<_> =
            samples.iter().map(|(id, columns)| (*id, sql_of(&query, columns))).collect();
        if !fetched.is_empty() {
            let lists = self.derive(candidates.clone(), &fetched, live);
            for (n, neighbour) in neighbours.iter().enumerate() {
                let on = format!("c{n}.{} = {}", lists.columns[&lists.row_id()], query.sql(*neighbour));
                query.join("LEFT JOIN", &lists, &format!("c{n}"), |_| on);
            }
            let of_each = |id: &ColumnId| (0..*k).map(|n| format!("c{n}.{}", lists.columns[id])).collect();
            samples.extend(fetched.iter().map(|(id, _)| (*id, of_each(id))));
        }
        for (id, samples) in samples {
            let is_list = matches!(self.ty(id), Type::List(_));
            let mean = match (*k <= WIDEST, is_list) {
                (true, false) => mean(&samples, &weights, &query.sql(total)),
                (true, true) => zipped_mean(&samples, &weights, &query.sql(total), self.engine),
                (false, _) => gathered_mean(&samples[0], &weights[0], is_list, self.engine),
            };
            query.add(id, mean);
        }
        Pairs { rows: self.finish(query, "interpolated"), owner: gathered.owner }
    }
}

fn sql_of(query: &Query, ids: &[ColumnId]) -> Vec<String> {
    ids.iter().map(|id| query.sql(*id)).collect()
}

/// A NULL sample carries no weight.
fn mean(samples: &[String], weights: &[String], total_weight: &str) -> String {
    let sum = |term: &dyn Fn(&String, &String) -> String| {
        samples
            .iter()
            .zip(weights)
            .map(|(sample, weight)| term(sample, weight))
            .collect::<Vec<_>>()
            .join(" + ")
    };
    let complete = format!("({}) / {total_weight}", sum(&|v, w| format!("{v} * {w}")));
    let total = sum(&|v, w| format!("coalesce({v} * {w}, 0)"));
    let weight = sum(&|v, w| format!("CASE WHEN {v} IS NULL THEN 0 ELSE {w} END"));
    format!("coalesce({complete},\n    ({total})\n    / nullif({weight}, 0))")
}

/// As long as the longest list; NULL if all the lists are.
fn zipped_mean(lists: &[String], weights: &[String], total_weight: &str, engine: Engine) -> String {
    let all = lists.join(", ");
    let mean = |samples: &[String]| mean(samples, weights, total_weight);
    let mut shortcut = String::new();
    let zipped = match engine {
        Engine::Trino => {
            let samples: Vec<_> = lists.iter().map(|list| format!("element_at({list}, v_i)")).collect();
            each_place(&format!("ARRAY[{all}]"), &mean(&samples))
        }
        Engine::Duckdb => {
            let samples: Vec<_> = (1..=lists.len()).map(|n| format!("v_zip[{n}]")).collect();
            // Allowing for NULLs takes twice as long. Lists that each have as many values as the next
            // has places are all of one length, and hold none.
            let next = lists.iter().cycle().skip(1);
            let full = lists.iter().zip(next).map(|(list, next)| format!("list_count({list}) = len({next})"));
            let scaled = lists.iter().zip(weights).map(|(list, w)| format!("[v_x * {w} FOR v_x IN {list}]"));
            shortcut = format!(
                "WHEN {} THEN\n    [({}) / {total_weight} FOR v_zip IN list_zip(\n    {})]\n    ",
                full.collect::<Vec<_>>().join(" AND "),
                samples.join(" + "),
                scaled.collect::<Vec<_>>().join(", ")
            );
            format!("list_transform(list_zip({all}), lambda v_zip: {})", mean(&samples))
        }
        Engine::Postgis => {
            let samples: Vec<_> = (1..=lists.len()).map(|n| format!("v_{n}")).collect();
            let zipped =
                lists.iter().zip(&samples).map(|(list, sample)| format!("unnest({list}) AS {sample}"));
            let zipped = zipped.collect::<Vec<_>>().join(", ");
            format!("ARRAY(SELECT {}\n    FROM (SELECT {zipped}) AS zipped)", mean(&samples))
        }
    };
    let any: Vec<_> = lists.iter().map(|list| format!("{list} IS NOT NULL")).collect();
    format!("CASE {shortcut}WHEN {} THEN\n    {zipped} END", any.join(" OR "))
}

/// On Trino, the list of `item` for each place `v_i` of the longest of `lists`.
fn each_place(lists: &str, item: &str) -> String {
    let longest = format!(
        "array_max(filter(transform({lists}, v_list -> cardinality(v_list)), v_n -> v_n IS NOT NULL))"
    );
    format!("transform(slice(sequence(0, {longest}), 2, 1000000000), v_i -> {item})")
}

/// The same means over `samples` and `weights` that hold an element for each neighbour.
fn gathered_mean(samples: &str, weights: &str, is_list: bool, engine: Engine) -> String {
    match engine {
        Engine::Trino => {
            let sample = if is_list { "element_at(v_sample, v_i)" } else { "v_sample" };
            let sum = |term: String| {
                let terms =
                    format!("zip_with({samples}, {weights}, (v_sample, v_weight) -> {term} * v_weight)");
                format!(
                    "reduce({terms}, 0e0, (v_sum, v_term) -> v_sum + coalesce(v_term, 0), v_sum -> v_sum)"
                )
            };
            let weight = sum(format!("CASE WHEN {sample} IS NOT NULL THEN 1 END"));
            let mean = format!("{} / nullif({weight}, 0)", sum(sample.into()));
            if is_list { each_place(samples, &mean) } else { mean }
        }
        Engine::Duckdb => {
            let at = if is_list { "[v_i]" } else { "" };
            let sum = |term: &str| {
                format!("list_sum(list_transform({samples}, lambda v_sample, v_n: {term} * {weights}[v_n]))")
            };
            let mean = format!(
                "{} / {}",
                sum(&format!("v_sample{at}")),
                sum(&format!("CASE WHEN v_sample{at} IS NOT NULL THEN 1 END"))
            );
            let longest = format!("list_max([len(v_sample) FOR v_sample IN {samples}])");
            if is_list {
                format!("list_transform(generate_series(1, {longest}), lambda v_i: {mean})")
            } else {
                mean
            }
        }
        Engine::Postgis => {
            let mean = "sum(v * w ORDER BY n) / sum(w ORDER BY n) FILTER (WHERE v IS NOT NULL)";
            let neighbours = |sample: &str| {
                format!("unnest({samples}, {weights}) WITH ORDINALITY AS neighbour({sample}, w, n)")
            };
            if !is_list {
                return format!("(SELECT {mean} FROM {})", neighbours("v"));
            }
            let elements =
                format!("{}, unnest(list::float8[]) WITH ORDINALITY AS element(v, i)", neighbours("list"));
            format!(
                "CASE WHEN cardinality(array_remove({samples}, NULL)) > 0\n    \
                 THEN ARRAY(SELECT {mean} FROM {elements} GROUP BY i ORDER BY i) END"
            )
        }
    }
}
