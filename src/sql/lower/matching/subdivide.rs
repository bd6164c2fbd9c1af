//! Distances to long lines and detailed polygons, which an engine measures vertex by vertex.
//!
//! Their edges are searched in short runs instead. The runs keep the shape's own vertices, so a pair's
//! distance is exactly its least to any run, or nothing where one lies inside the other.

use super::super::Lowering;
use super::super::liveness::Live;
use super::super::query::{Query, Rows};
use super::{CANDIDATE, Pairs, ROW, Search, Side};
use crate::catalog::Shape;
use crate::ir::{ColumnId, Pairing, Predicate};
use crate::types::{Engine, Type};

/// The edges in a part.
const RUN: u32 = 16;

/// A guess, for a detailed layer.
const PARTS_PER_SHAPE: u64 = 32;

/// A side is cut only if the other has this many times its rows.
const OUTNUMBERED: u64 = 4;

impl Search {
    fn side(&mut self, side: Side) -> (&mut Rows, ColumnId) {
        let space = self.space();
        match side {
            Side::Rows => (&mut self.rows, space.row),
            Side::Candidates => (&mut self.candidates, space.candidate),
        }
    }
}

impl Lowering<'_> {
    /// The pairs of `nearest` or `within`, if one side is worth cutting into parts.
    pub(super) fn pairs_by_parts(&mut self, search: &mut Search, pairing: &Pairing) -> Option<Pairs> {
        let k = match pairing {
            Pairing::Nearest { k, .. } => Some(*k),
            Pairing::Within { .. } => None,
            _ => return None,
        };
        let side = self.side_to_cut(search, k)?;
        let (space, owner) = (search.space(), search.rows.row_id());
        if side == Side::Candidates {
            self.number_candidates(search);
        }
        let mut wanted = search.wanted.clone();
        if wanted.remove(&space.overlap) {
            wanted.extend([space.own.0, space.own.1]);
        }
        // The rows' columns, and those of a side that is cut, are fetched at the end.
        let is_carried = |id: &ColumnId| side == Side::Rows && search.candidates.has(*id);
        let keys: Vec<_> = search.candidates.order.iter().map(|key| key.id).collect();
        let carried: Live = wanted
            .iter()
            .copied()
            .filter(is_carried)
            .chain(keys.clone())
            .chain([owner, space.distance])
            .collect();
        let slim = Search { wanted: carried.clone(), ..search.clone() };

        let mut found = vec![self.near_parts(slim.clone(), side, pairing)];
        found.extend(self.inside_cut_polygons(slim, side));
        let aligned: Vec<_> = (found.iter())
            .map(|rows| {
                let mut query = Query::of(rows, "r");
                query.keep(carried.iter().copied());
                query.order = search.candidates.order.clone();
                self.finish(query, "found")
            })
            .collect();
        let mut pairs = self.union(&aligned, "all_parts");
        if k != Some(1) {
            pairs = self.least_of_each_pair(&pairs, &[&[owner], &keys[..]].concat(), space.distance);
        }
        let mut pairs = Pairs { rows: self.by_distance(&pairs, space), owner: Some(owner) };
        if let Some(k) = k {
            pairs = self.first_pairs(pairs, k, &carried);
        }

        let mut query = Query::of(&pairs.rows, "p");
        for (rows, alias) in [(&search.rows, ROW), (&search.candidates, CANDIDATE)] {
            if wanted.difference(&carried).any(|id| rows.has(*id)) {
                query.join_by("JOIN", rows, alias, rows.row_id());
            }
        }
        self.define_overlap(&mut query, search);
        query.keep(search.wanted.iter().copied().chain(carried));
        Some(Pairs { rows: self.finish(query, "pairs"), owner: Some(owner) })
    }

    fn side_to_cut(&self, search: &Search, k: Option<u32>) -> Option<Side> {
        let space = search.space();
        let read = search.conditions.columns();
        let is_worth = |geometry: ColumnId, own: &Rows, other: &Rows| {
            self.detailed.contains(&geometry)
                && ![geometry, space.distance, space.overlap].iter().any(|id| read.contains(id))
                && own.estimate.zip(other.estimate).is_none_or(|(own, other)| own * OUTNUMBERED <= other)
        };
        if self.engine == Engine::Trino {
            None
        // A row's k nearest parts may all be of one candidate.
        } else if k.is_none_or(|k| k == 1) && is_worth(space.candidate, &search.candidates, &search.rows) {
            Some(Side::Candidates)
        } else {
            is_worth(space.row, &search.rows, &search.candidates).then_some(Side::Rows)
        }
    }

    /// The pairs that the usual search finds with the parts in place of their side.
    fn near_parts(&mut self, mut search: Search, side: Side, pairing: &Pairing) -> Rows {
        let (needed, mut space) = (search.needed(), search.space());
        let (whole, geometry) = search.side(side);
        let part = self.helper("part", Type::Geometry);
        *whole = self.parts(whole, geometry, part, &needed);
        match side {
            Side::Rows => (space.row, space.own.0) = (part, part),
            Side::Candidates => (space.candidate, space.own.1) = (part, part),
        }
        search.space = Some(space);
        search.cut = Some(side);
        let pairs = self.find_pairs(&mut search, pairing);
        if pairs.owner.is_some() {
            return self.store(pairs.rows, "near_parts", "Find the pairs of the parts");
        }
        let mut query = Query::of(&search.rows_by_place(), ROW);
        query.join_lateral("JOIN", &pairs.rows, "p");
        query.keep(search.wanted.iter().copied());
        let rows = self.finish(query, "of_parts");
        self.store_in_slices(
            rows,
            &search,
            Some(search.rows.row_id()),
            "near_parts",
            "Find the pairs of the parts",
        )
    }

    /// One row for each `part` of `geometry`, numbered in the order of the rows that they come from.
    fn parts(&mut self, rows: &Rows, geometry: ColumnId, part: ColumnId, carried: &Live) -> Rows {
        let mut query = Query::of(rows, "r");
        query.keep(carried.iter().copied());
        let (whole, is_cut) = (query.sql(geometry), is_cut(&query.sql(geometry)));
        let runs = match self.engine {
            Engine::Duckdb => self.routine(
                "runs",
                &format!(
                    "(v_shape) AS flatten([\n  \
                     [ST_MakeLine([ST_Point(v_line[v_j].x, v_line[v_j].y) FOR v_j IN generate_series(v_i, least(v_i + {RUN}, len(v_line)))])\n    \
                     FOR v_i IN range(1, len(v_line), {RUN})]\n  \
                     FOR v_line IN [ST_Force2D(v_part.geom)::LINESTRING_2D\n    \
                     FOR v_part IN ST_Dump(CASE WHEN ST_Dimension(v_shape) = 2 THEN ST_Boundary(v_shape) ELSE v_shape END)\n  \
                     ]::STRUCT(x double, y double)[][]])"
                ),
            ),
            _ => self.routine(
                "runs",
                &format!(
                    "(v_shape geometry) RETURNS geometry[]\nLANGUAGE sql IMMUTABLE PARALLEL SAFE AS $routine$\n  \
                     SELECT ARRAY(SELECT ST_MakeLine(geom ORDER BY path) FROM ST_DumpSegments(v_shape)\n    \
                     GROUP BY path[:cardinality(path) - 1], (path[cardinality(path)] - 1) / {RUN})\n$routine$"
                ),
            ),
        };
        query.add(
            part,
            format!("unnest(CASE WHEN {is_cut}\n    THEN {runs}({whole}) ELSE ARRAY[{whole}] END)"),
        );
        query.estimate = rows.estimate.map(|count| count * PARTS_PER_SHAPE);
        let cut = self.finish(query, "cut");
        let number = self.helper("part_number", Type::Int);
        let numbered = self.number_as(&cut, number, &cut.ids());
        self.store(numbered, "parts", "Cut long lines and outlines into short runs")
    }

    /// The pairs that meet, where the polygon was cut down to its outline.
    fn inside_cut_polygons(&mut self, mut search: Search, side: Side) -> Option<Rows> {
        let (whole, geometry) = search.side(side);
        if !matches!(self.shapes.get(&geometry), None | Some(Shape::Polygons)) {
            return None;
        }
        let mut query = Query::of(whole, "r");
        query.keep(whole.ids());
        query.filter(format!(
            "ST_Dimension({}) = 2 AND {}",
            query.sql(geometry),
            is_cut(&query.sql(geometry))
        ));
        let polygons = self.finish(query, "outlined");
        *whole = self.store(polygons, "cut_polygons", "Find the polygons that were cut");
        let pairs = self.related(&mut search, Predicate::Intersects).rows;
        Some(self.store(pairs, "inside", "Find what lies inside them"))
    }

    fn least_of_each_pair(&mut self, pairs: &Rows, pair: &[ColumnId], distance: ColumnId) -> Rows {
        let mut query = Query::of(pairs, "r");
        query.keep(pairs.ids());
        let pair: Vec<_> = pair.iter().map(|id| query.sql(*id)).collect();
        let place = self.helper("place", Type::Int);
        let window = format!("PARTITION BY {} ORDER BY {}", pair.join(", "), query.sql(distance));
        query.add(place, format!("row_number() OVER ({window})"));
        let placed = self.finish(query, "placed");
        self.where_row(&placed, place, "= 1", "least")
    }
}

fn is_cut(shape: &str) -> String {
    let kind = format!("upper(ST_GeometryType({shape})::text)");
    format!("ST_NPoints({shape}) > {} AND ({kind} LIKE '%LINESTRING' OR {kind} LIKE '%POLYGON')", 2 * RUN)
}
