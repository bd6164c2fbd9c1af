//! `seq()` counts rows in the order that they are written, so numbering waits for the stages that
//! sort and remove rows, unless one of them reads the numbers.

use std::collections::HashSet;

use crate::ir::{ColumnId, Expr, Output, OutputColumn, Step, StepKind};

pub fn number_late(steps: Vec<Step>) -> Vec<Step> {
    let (mut done, mut waiting) = (Vec::new(), Vec::new());
    let mut late: HashSet<ColumnId> = HashSet::new();
    for Step { kind, span } in steps {
        let reads = |late: &HashSet<_>, expr: &Expr| {
            !late.is_empty() && expr.columns().iter().any(|id| late.contains(id))
        };
        let writes = |rejects: &Option<Output>| {
            let mut columns = rejects.iter().flat_map(|output| &output.columns);
            columns.any(|column| matches!(column, OutputColumn::Named { id, .. } if late.contains(id)))
        };
        let needs_numbers = match &kind {
            StepKind::Number(_) | StepKind::Derive(_) | StepKind::Limit(_) => false,
            StepKind::Sort(keys) => keys.iter().any(|key| reads(&late, &key.expr)),
            StepKind::Filter { condition, rejects } => reads(&late, condition) || writes(rejects),
            StepKind::Distinct { by, rejects } => by.iter().any(|expr| reads(&late, expr)) || writes(rejects),
            _ => true,
        };
        if needs_numbers {
            done.append(&mut waiting);
            late.clear();
        }
        match kind {
            StepKind::Number(id) => {
                late.insert(id);
                waiting.push(Step { kind, span });
            }
            StepKind::Derive(columns) => {
                let (later, now): (Vec<_>, Vec<_>) =
                    columns.into_iter().partition(|(id, expr)| reads(&late, expr) && late.insert(*id));
                for (steps, columns) in [(&mut done, now), (&mut waiting, later)] {
                    steps.extend(
                        (!columns.is_empty()).then_some(Step { kind: StepKind::Derive(columns), span }),
                    );
                }
            }
            kind => done.push(Step { kind, span }),
        }
    }
    done.append(&mut waiting);
    done
}
