//! A plan in plain words.

use super::*;
use crate::catalog::Location;
use crate::text::Texts;

impl Plan<'_> {
    /// Its lines. `texts` are those that the program was read from.
    pub fn explain(&self, texts: &Texts) -> Vec<String> {
        let mut out = Explanation { plan: self, texts, lines: Vec::new(), side_tables: Live::new() };
        for (index, stages) in &self.mappings {
            let mapping = &self.program.mappings[*index];
            let crs = mapping.crs.as_ref().map(|crs| format!(", in {}", crs.name())).unwrap_or_default();
            out.lines.extend([String::new(), format!("{}{crs}", mapping.name)]);
            match stages {
                Some(stages) => out.stages(stages, "  "),
                None => out.lines.push("  run its raw SQL".into()),
            }
            for output in mapping.outputs() {
                out.lines.extend(output.destinations.iter().map(|destination| match &destination.target {
                    Target::Screen => format!("  show {}", output.name),
                    Target::File { path, .. } => format!("  write {} to {}", output.name, path.display()),
                    Target::Table { name, .. } => {
                        format!("  write {} to table {}", output.name, name.0.join("."))
                    }
                }));
            }
        }
        out.lines
    }
}

struct Explanation<'p> {
    plan: &'p Plan<'p>,
    texts: &'p Texts,
    lines: Vec<String>,
    /// Those that have been told of.
    side_tables: Live,
}

fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

impl Explanation<'_> {
    fn stages(&mut self, stages: &Stages, indent: &str) {
        self.read(stages.input, indent);
        let inner = format!("{indent}  ");
        // One stage of the text can be several steps.
        for stages in stages.stages.chunk_by(|a, b| a.step.span == b.step.span) {
            let rows = match stages[stages.len() - 1].rows {
                Some(rows) => format!(": up to {}", counted(rows, "row")),
                None if matches!(&stages[0].step.kind, StepKind::Match(it) if it.pairing.repeats_rows()) => {
                    ": a row for each pair".into()
                }
                None => String::new(),
            };
            self.lines.push(format!("{indent}{}{rows}", self.texts.excerpt(stages[0].step.span)));
            stages.iter().for_each(|stage| self.stage(stage, &inner));
        }
    }

    fn stage(&mut self, stage: &Stage, indent: &str) {
        match (&stage.step.kind, &stage.matching) {
            (StepKind::Match(step), Some(Matching { choice, .. })) => {
                self.read(&step.candidates, indent);
                self.choice(choice, indent);
                if let Pairing::Nearest { k, reduce: NearestReduce::Idw(_), .. } = step.pairing
                    && u64::from(k) > self.plan.settings.tuning.widest_idw
                {
                    self.lines.push(format!("{indent}gather the neighbours in lists, to interpolate"));
                }
            }
            (StepKind::Append { input, .. }, _) => self.read(input, indent),
            _ => {}
        }
        if stage.batches > 1 {
            self.lines.push(format!("{indent}aggregate in {} turns, to fit the memory limit", stage.batches));
        }
        for expr in liveness::reads(stage.step, &stage.after).expressions {
            expr.walk(&mut |expr| match &expr.kind {
                ExprKind::Scalar { value, .. } if self.side_tables.insert(*value) => {
                    self.stages(&self.plan.side_tables[value], indent)
                }
                ExprKind::Lookup { table, .. } if self.side_tables.insert(table.value) => {
                    self.read(&table.input, indent)
                }
                _ => {}
            });
        }
    }

    fn read(&mut self, input: &Input, indent: &str) {
        let name = self.plan.program.name_of(&input.relation);
        let Some(scan) = self.plan.scan_of(input).map(|at| &self.plan.scans[at]) else {
            return self.lines.push(format!("{indent}read the result of {name}"));
        };
        let (what, about) = if matches!(scan.source.location, Location::Table(_)) {
            ("table", "about ")
        } else {
            ("file", "")
        };
        let rows =
            scan.source.rows().map_or("unknown size".into(), |rows| about.to_owned() + &counted(rows, "row"));
        let columns = scan.wanted.names.len() + usize::from(scan.geometry.is_some());
        let columns =
            if scan.wanted.unseen { "all columns".into() } else { counted(columns as u64, "column") };
        let access = match scan.access {
            Access::InPlace => "where it stands",
            Access::Streamed => "checked as the rows pass",
            Access::Copied => "checked and stored",
            Access::Staged => "checked and copied to the server",
        };
        let moved = scan.reprojection().map_or("", |_| "reprojected, ");
        self.lines.push(format!("{indent}read {name} (a {what} of {rows}): {columns}, {moved}{access}"));
        let Pushdown { conditions, area, limit, .. } = &scan.pushed;
        let area = area.map(|area| match area {
            Area::Around { shape, .. } => format!("around {}", self.texts.excerpt(shape.span)),
            Area::Near { .. } => "within reach of the other side".into(),
        });
        let conditions = conditions.iter().map(|it| format!("where {}", self.texts.excerpt(it.span)));
        let pushed = conditions.chain(area).chain(limit.map(|count| format!("the first {count}")));
        self.lines.extend(pushed.map(|which| format!("{indent}  only {which}")));
    }

    fn choice(&mut self, Choice { strategy, reason, slices, .. }: &Choice, indent: &str) {
        self.lines.extend([
            format!("{indent}strategy: {}", in_words(strategy)),
            format!("{indent}  because {reason}"),
        ]);
        match strategy {
            Strategy::Subdivide { runs, inside, .. } => [Some(runs), inside.as_ref()]
                .iter()
                .flatten()
                .for_each(|it| self.choice(it, &format!("{indent}  "))),
            Strategy::HashJoin | Strategy::ConditionJoin { .. } => {}
            _ => self.lines.extend(slices.map(|it| format!("{indent}  in up to {it} slices, side by side"))),
        }
    }
}

fn in_words(strategy: &Strategy) -> String {
    use Strategy::*;
    let name = |side: Side| if side == Side::Rows { "rows" } else { "candidates" };
    let within = |index: &Index| match index {
        Index::Own => "the table's own index",
        Index::Built { small_pages: true } => "an index with small pages on a copy",
        Index::Built { small_pages: false } => "an index on a copy",
        Index::Bands => "a B-tree on a copy, by bands",
    };
    let also = |holds: bool, what: &str| if holds { format!(", {what}") } else { String::new() };
    let sorted = |sorts: &bool| also(*sorts, "with both sides sorted by place");
    let spread = |shared_out: &bool| also(*shared_out, "in partitions of the plane");
    let distributed = |indexed: &Side, shared_out| {
        format!("a distributed spatial join that indexes the {}{}", name(*indexed), spread(shared_out))
    };
    match strategy {
        HashJoin => "a hash join".into(),
        ConditionJoin { spatial: None, .. } => "compare all pairs".into(),
        ConditionJoin { index: Some(index), .. } => {
            format!("a join on the condition, with {}", within(index))
        }
        ConditionJoin { .. } => "a spatial join on the condition".into(),
        Subdivide { side, .. } => format!("cut the {}' edges into short runs", name(*side)),
        IndexKnn { index, drops_twins, squeezed, tiled, .. } => {
            format!(
                "look each row's nearest up in {}{}{}{}",
                within(index),
                also(*drops_twins, "without surplus twins"),
                also(*squeezed, "with longitudes to scale"),
                also(*tiled, "with a tile for each class")
            )
        }
        IndexRadius { index, .. } => format!("look each row's surroundings up in {}", within(index)),
        IndexJoin { leader, index, .. } => {
            format!("for each of the {}, look the other side up in {}", name(*leader), within(index))
        }
        HilbertKnn { levels, tightens, .. } => {
            format!(
                "bound each row's distance on a Hilbert curve, and join on boxes{}{}",
                also(*tightens, "tightened along lines"),
                also(*levels > 0, &format!("by {levels} levels of blocks in crowds"))
            )
        }
        BoxJoin { sorts, .. } => format!("join on boxes, and measure those pairs{}", sorted(sorts)),
        DistanceJoin { sorts, .. } => format!("a spatial join on distance{}", sorted(sorts)),
        SpatialJoin { sorts, drawn, .. } => {
            format!(
                "a spatial join{}{}",
                sorted(sorts),
                also(drawn.is_some(), "with big polygons drawn in bands")
            )
        }
        ZOrderKnn { shared_out, on_boxes, .. } => {
            format!(
                "bound each row's distance on a Z-order curve, and join within that{}{}",
                spread(shared_out),
                also(*on_boxes, "on boxes")
            )
        }
        ClusterRadius { indexed, shared_out, on_boxes, .. } => {
            distributed(indexed, shared_out) + &also(*on_boxes, "on boxes")
        }
        ClusterJoin { indexed, shared_out, .. } => distributed(indexed, shared_out),
    }
}
