//! Nearest neighbours for the rows whose box would hold a crowd: a row far from a dense cluster, or a
//! long line. Runs of candidates along the curve make a tree of boxes, which these rows walk down.

use super::super::Lowering;
use super::super::query::{Query, Rows};
use super::super::spheroid::LONGEST_DEGREE;
use super::space::Space;
use super::{CANDIDATE, ROW, Search};
use crate::ir::ColumnId;
use crate::types::Type;

/// How many candidates a block holds at each level of the tree, from the top.
const BLOCK_SIZES: [u32; 4] = [65_536, 4096, 256, 16];

/// A box's crowd is judged from one candidate in this many. The thin sample takes the greatest crowds
/// first, which would each meet all of the other.
const SAMPLED: [u32; 2] = [16_384, 256];

/// With fewer candidates, the first level and the first sample would only add work.
const MANY_CANDIDATES: u64 = 250_000;

/// Fewer candidates make no crowd worth the walk.
const FEWEST_CANDIDATES: u64 = 2_000;

impl Lowering<'_> {
    /// Takes the crowded rows out of `rows`, and returns their pairs. These include each row's nearest
    /// `neighbours`, and all candidates that are nearer than one of its pairs.
    pub(super) fn crowded_pairs(
        &mut self,
        search: &Search,
        rows: &mut Rows,
        reach: ColumnId,
        neighbours: u32,
    ) -> Option<Rows> {
        if search.candidates.estimate.is_some_and(|count| count < FEWEST_CANDIDATES) {
            return None;
        }
        let (space, row) = (search.space(), search.rows.row_id());
        let (table, shape) = (&search.candidates.from, &search.candidates.columns[&space.candidate]);
        let id = &search.candidates.columns[&search.candidates.row_id()];
        let skipped = usize::from(search.candidates.estimate.is_some_and(|count| count < MANY_CANDIDATES));
        let (mut crowds, mut rest) = (Vec::new(), rows.clone());
        for sampled in &SAMPLED[skipped..] {
            let (sample, create) = self.new_table("sample");
            self.execute(
                "Sample the candidates",
                format!("{create} AS\nSELECT {shape} AS geom FROM {table} WHERE hash({id}) % {sampled} = 0"),
            );
            let mut query = Query::of(&rest, "r");
            let area = self.search_box(space, &query.sql(space.row), query.sql(reach));
            query.join_text(format!("JOIN {sample} AS s ON ST_Intersects_Extent({area}, s.geom)"));
            query.hazards.spatial_join = true;
            query.clause(format!("GROUP BY {} HAVING count(*) > {}", query.sql(row), 2 + neighbours / 16));
            let crowded = self.finish(query, "counted");
            let crowded = self.store(crowded, "crowded", "Find the rows whose box holds a crowd");
            crowds.push(format!("SELECT {} FROM {}", crowded.columns[&row], crowded.from));
            rest =
                self.where_row(rows, row, &format!("NOT IN ({})", crowds.join(" UNION ALL ")), "uncrowded");
        }
        let ids = format!("({})", crowds.join(" UNION ALL "));
        let walking = self.where_row(rows, row, &format!("IN {ids}"), "in_crowds");
        let mut walking = self.store(walking, "walking", "");
        *rows = rest;

        let (block, area) = (self.helper("block", Type::Int), self.helper("box", Type::Geometry));
        let mut parent = None;
        for &size in &BLOCK_SIZES[skipped..] {
            // The padding keeps a block at one spot a true polygon.
            let blocks = format!(
                "(SELECT rowid // {size} AS block, count(*) AS members, ST_Extent(ST_Extent_Agg({shape})) AS e,\n  \
                 ST_MakeEnvelope(ST_XMin(e), ST_YMin(e), ST_XMax(e) + 1e-7, ST_YMax(e)) AS box\n  \
                 FROM {table} WHERE EXISTS {ids} GROUP BY block) AS n"
            );
            let mut query = Query::of(&walking, ROW);
            query.join_text(match parent {
                None => format!("CROSS JOIN {blocks}"),
                Some(parent) => {
                    format!("JOIN {blocks} ON n.block // {} = {}", parent / size, query.sql(block))
                }
            });
            query.add(block, "n.block");
            query.define(area, "n.box".into());
            walking =
                self.nearer_blocks(query, &walking, Space { candidate: area, ..space }, reach, neighbours);
            parent = Some(size);
        }
        let walking = self.store(walking, "blocks", "Walk down to the blocks that can hold their nearest");
        let mut query = Query::of(&walking, ROW);
        let on =
            format!("{CANDIDATE}.rowid // {} = {}", BLOCK_SIZES[BLOCK_SIZES.len() - 1], query.sql(block));
        query.join("JOIN", &search.candidates, CANDIDATE, |_| on);
        Some(self.no_farther(query, search, reach))
    }

    /// Shortens each row's reach to the far side of its nearest full block, and keeps the blocks within that.
    fn nearer_blocks(
        &mut self,
        mut query: Query,
        rows: &Rows,
        space: Space,
        reach: ColumnId,
        neighbours: u32,
    ) -> Rows {
        let (gap, span) = (self.helper("gap", Type::Float), self.helper("span", Type::Float));
        // Distances on the spheroid are right to 0.01%, so both bounds give way by more.
        let (unit, slack) = if space.is_spheroid() { (LONGEST_DEGREE, 1.001) } else { (space.unit(), 1.0) };
        let distance = self.distance(&query, space);
        query.add(gap, distance);
        let diagonal = self.scaled(
            "sqrt(power(ST_XMax(n.e) - ST_XMin(n.e) + 1e-7, 2) + power(ST_YMax(n.e) - ST_YMin(n.e), 2))"
                .into(),
            unit,
        );
        query.add(span, format!("CASE WHEN n.members >= {neighbours} THEN {diagonal} END"));
        query.keep(rows.ids());
        let measured = self.finish(query, "to_blocks");

        let mut query = Query::of(&measured, "r");
        let far_side = self.scaled(
            format!(
                "min({} + {}) OVER (PARTITION BY {})",
                query.sql(gap),
                query.sql(span),
                query.sql(rows.row_id())
            ),
            slack,
        );
        let shortened =
            format!("least({}, {far_side} + {})", query.sql(reach), self.number(2.0 * space.grain));
        query.clause(format!("QUALIFY {} <= {}", query.sql(gap), self.scaled(shortened.clone(), slack)));
        query.add(reach, shortened);
        query.keep(measured.ids().into_iter().filter(|id| ![gap, span].contains(id)));
        self.finish(query, "near_blocks")
    }
}
