//! Counts the values that each `try_cast` turns to NULL, for the run's summary.

use super::{Lowering, Query, Rows, form};
use crate::ir::{Expr, ExprKind};
use crate::sql::Tally;
use crate::sql::tree::sql;
use crate::types::Type;

impl Lowering<'_> {
    /// Tallies the lenient casts in `expressions` that read `rows` alone.
    pub(super) fn tally_cast_losses(&mut self, mut rows: Rows, expressions: &[&Expr]) -> Rows {
        if !self.options.tally {
            return rows;
        }
        for (cast, reached) in expressions.iter().flat_map(|expr| lenient_casts(expr)) {
            let columns = reached.columns();
            if columns.is_empty() || !columns.iter().all(|id| rows.has(*id)) {
                continue;
            }
            rows = self.settled(rows, "Compute the rows so far");
            let value = self.value(&reached);
            let text = self.cast(value.clone(), &reached.ty, &Type::Text, false);
            let mut query = Query::of(&rows, "r");
            query.filter(
                sql!("trim($text) <> '' AND $1 IS NULL"; self.cast(value, &reached.ty, &cast.ty, true), text),
            );
            let order = self.collated(&sql!("value"), &Type::Text);
            let tally = sql!(
                "WITH lost AS $1, sample AS (SELECT value FROM lost GROUP BY value ORDER BY $order LIMIT 3)\n\
                 SELECT count(*) AS n,\n  (SELECT $2 FROM sample) AS sample\nFROM lost";
                query.clone().single(text.clone(), "value").nested(), form!(self, listing, "'''' || substr(value, 1, 40) || ''''", order), order);
            self.at(cast.span, |this| this.tally(Tally::LostInCast, &tally));
        }
        rows
    }
}

/// Each lenient cast, with its operand as NULL in the rows where a `CASE` never reaches it.
fn lenient_casts(expr: &Expr) -> Vec<(&Expr, Expr)> {
    let ExprKind::Case { branches, otherwise } = &expr.kind else {
        let mut found: Vec<_> = expr.children().into_iter().flat_map(lenient_casts).collect();
        if let ExprKind::Cast { value, lenient: true } = &expr.kind {
            found.push((expr, (**value).clone()));
        }
        return found;
    };
    let mut found = Vec::new();
    let mut reach = |inner, passed: usize, when: Option<&Expr>| {
        for (cast, value) in lenient_casts(inner) {
            let (ty, span) = (value.ty.clone(), value.span);
            let null = Expr { kind: ExprKind::Null, ty: ty.clone(), span };
            let always = Expr { kind: ExprKind::Bool(true), ty: Type::Bool, span };
            let mut taken: Vec<_> =
                branches[..passed].iter().map(|(when, _)| (when.clone(), null.clone())).collect();
            taken.push((when.cloned().unwrap_or(always), value));
            found.push((cast, Expr { kind: ExprKind::Case { branches: taken, otherwise: None }, ty, span }));
        }
    };
    for (index, (when, then)) in branches.iter().enumerate() {
        reach(when, index, None);
        reach(then, index, Some(when));
    }
    if let Some(otherwise) = otherwise {
        reach(otherwise, branches.len(), None);
    }
    found
}
