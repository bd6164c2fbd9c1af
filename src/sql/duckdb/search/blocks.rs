//! Nearest neighbours for the rows whose box would hold a crowd: a row far from a dense cluster, or a
//! long line. Runs of candidates along the curve make a tree of boxes, which these rows walk down.

use crate::crs::LONGEST_DEGREE;
use crate::ir::ColumnId;
use crate::sql::lower::matching::{CANDIDATE, ROW, Search, Space};
use crate::sql::lower::{Lowering, Query, Rows};
use crate::sql::tree::{Sql, sql};
use crate::types::Type;

impl Lowering<'_> {
    /// Takes the crowded rows out of `rows`, and returns their pairs. These include each row's nearest
    /// `neighbours`, and all candidates that are nearer than one of its pairs.
    pub(super) fn crowded_pairs(
        &mut self,
        search: &Search,
        rows: &mut Rows,
        reach: ColumnId,
        neighbours: u32,
        levels: u32,
    ) -> Rows {
        let (space, row, lowest) =
            (search.space(), search.rows.row_id(), self.plan.settings.tuning.block_size);
        let (table, shape) = (&search.candidates.from, &search.candidates.columns[&space.candidate]);
        let (id, all, mut crowds) =
            (&search.candidates.columns[&search.candidates.row_id()], rows.clone(), Vec::new());
        // A box's crowd is judged from one candidate in so many. Among many, a thinner sample first takes the
        // greatest crowds, which would each meet all of the other.
        for sampled in [lowest.pow(4) / 4, lowest.pow(2)].into_iter().skip(usize::from(levels < 4)) {
            let sample = sql!("SELECT $shape AS geom FROM $table WHERE hash($id) % $sampled = 0"; shape, table, id, sampled);
            let (sample, mut query) =
                (self.table_of(sample, "sample", "Sample the candidates"), Query::of(rows, "r"));
            query.join_sql(sql!("JOIN $sample AS s ON ST_Intersects_Extent($1, s.geom)"; self.search_box(space.metric, space.row, reach.into()), sample));
            query.hazards.spatial_join = true;
            query.clause(sql!("GROUP BY $row HAVING count(*) > $1"; 2 + neighbours / 16, row));
            let crowded = self.finish(query, "counted");
            let crowded = self.store(crowded, "crowded", "Find the rows whose box holds a crowd");
            crowds.push(sql!("SELECT $1 FROM $2"; crowded.columns[&row], crowded.from));
            *rows = self.those_where(
                &all,
                sql!("$row NOT IN ($1)"; Sql::join(&crowds, " UNION ALL "), row),
                "uncrowded",
            );
        }
        let ids = Sql::join(&crowds, " UNION ALL ");
        let walking = self.those_where(&all, sql!("$row IN ($ids)"; row, ids), "in_crowds");
        let mut walking = self.store(walking, "walking", "");

        let (block, area) = (self.helper("block", Type::Int), self.helper("box", Type::Geometry));
        for level in (1..=levels).rev() {
            // The padding keeps a block at one spot a true polygon.
            let blocks = sql!("(SELECT rowid // $1 AS block, count(*) AS members, ST_Extent(ST_Extent_Agg($shape)) AS e,\n  \
                ST_MakeEnvelope(ST_XMin(e), ST_YMin(e), ST_XMax(e) + 1e-7, ST_YMax(e)) AS box\n  \
                FROM $table WHERE EXISTS ($ids) GROUP BY block) AS n"; lowest.pow(level), shape, table, ids);
            let mut query = Query::of(&walking, ROW);
            query.join_sql(match level == levels {
                true => sql!("CROSS JOIN $blocks"; blocks),
                false => sql!("JOIN $blocks ON n.block // $lowest = $block"; blocks, lowest, block),
            });
            query.add(block, "n.block");
            query.define(area, "n.box");
            query.keep(walking.ids());
            walking = self.nearer_blocks(query, Space { candidate: area, ..space }, reach, neighbours);
        }
        let mut query = Query::of(
            &self.store(walking, "blocks", "Walk down to the blocks that can hold their nearest"),
            ROW,
        );
        query.join(
            "JOIN",
            &search.candidates,
            CANDIDATE,
            sql!("$CANDIDATE.rowid // $lowest = $block"; CANDIDATE, lowest, block),
        );
        self.no_farther(query, search, reach)
    }

    /// Shortens each row's reach to the far side of its nearest full block, and keeps the blocks within that.
    fn nearer_blocks(&mut self, mut query: Query, space: Space, reach: ColumnId, neighbours: u32) -> Rows {
        let (gap, span) = (self.helper("gap", Type::Float), self.helper("span", Type::Float));
        // Distances on the spheroid are right to 0.01%, so both bounds give way by more.
        let (unit, slack) = if space.is_spheroid() { (LONGEST_DEGREE, 1.001) } else { (space.unit(), 1.0) };
        let diagonal = self.scaled(
            sql!(
                "sqrt(power(ST_XMax(n.e) - ST_XMin(n.e) + 1e-7, 2) + power(ST_YMax(n.e) - ST_YMin(n.e), 2))"
            ),
            unit,
        );
        query.add(gap, self.distance(space));
        query.add(span, sql!("CASE WHEN n.members >= $neighbours THEN $diagonal END"; neighbours, diagonal));
        let measured = self.finish(query, "to_blocks");

        let far_side = self
            .scaled(sql!("min($gap + $span) OVER (PARTITION BY $1)"; measured.row_id(), gap, span), slack);
        let shortened =
            sql!("least($reach, $far_side + $1)"; self.number(2.0 * space.grain), reach, far_side);
        let mut query = Query::of(&measured, "r");
        query.clause(sql!("QUALIFY $gap <= $1"; self.scaled(shortened.clone(), slack), gap));
        query.add(reach, shortened);
        query.keep(measured.ids().into_iter().filter(|id| ![gap, span].contains(id)));
        self.finish(query, "near_blocks")
    }
}
