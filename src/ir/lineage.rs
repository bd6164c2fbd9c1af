//! Which columns are a source's columns, carried through unchanged.

use std::collections::{HashMap, HashSet};

use super::*;
use crate::catalog::StoredColumn;
use crate::text::Span;
use crate::types::same_name;

/// A column of a source.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub source: usize,
    pub column: String,
    /// The readings that it came through. Columns with the same ones are of the same row.
    pub readings: Vec<Span>,
    /// Whether one of those was of a match's candidates.
    pub is_matched: bool,
}

impl Origin {
    pub fn stored<'a>(&self, program: &'a Program) -> Option<&'a StoredColumn> {
        let columns = &program.sources[self.source].description.as_ref()?.columns;
        columns.iter().find(|column| same_name(&column.name, &self.column))
    }
}

#[derive(Default)]
pub struct Lineage {
    /// A column has several after `append`, and none if it is computed.
    origins: HashMap<ColumnId, Vec<Origin>>,
    outputs: HashMap<Relation, Output>,
    /// The columns that an expression reads.
    operands: HashSet<ColumnId>,
    /// The relations that a subquery, a codelist or a raw statement reads.
    consulted: HashSet<Relation>,
}

impl Lineage {
    pub fn of(program: &Program) -> Self {
        let mut lineage = Self::default();
        for (index, mapping) in program.mappings.iter().enumerate() {
            match &mapping.body {
                Body::Pipeline { pipeline, output } => {
                    lineage.read(program, &pipeline.input, false);
                    for step in &pipeline.steps {
                        lineage.step(program, index, step.kind.clone());
                    }
                    lineage.outputs.insert(Relation::Mapping(index), output.clone());
                }
                Body::Sql(variants) => {
                    let inputs = variants.iter().flat_map(RawSql::placeholders);
                    lineage.consulted.extend(inputs.map(|input| input.relation.clone()));
                }
            }
        }
        lineage
    }

    pub fn origins(&self, id: ColumnId) -> &[Origin] {
        self.origins.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The columns that hold the values of a source's `column`.
    pub fn carriers(&self, source: usize, column: &str) -> Vec<ColumnId> {
        let is_it = |origin: &Origin| origin.source == source && same_name(&origin.column, column);
        self.origins.iter().filter(|(_, origins)| origins.iter().any(is_it)).map(|(&id, _)| id).collect()
    }

    /// Whether nothing computes with the source's `carriers`, and only tables get them.
    pub fn only_reach_tables(&self, source: usize, carriers: &[ColumnId]) -> bool {
        let is_table = |destination: &Destination| matches!(destination.target, Target::Table { .. });
        let mut holders =
            self.outputs.iter().filter(|(_, output)| output.named().any(|(_, id)| carriers.contains(&id)));
        !self.consulted.contains(&Relation::Source(source))
            && !carriers.iter().any(|id| self.operands.contains(id))
            && holders.all(|(relation, output)| {
                !self.consulted.contains(relation) && output.destinations.iter().all(is_table)
            })
    }

    /// A mapping's, or that of its rejects.
    pub fn output(&self, name: &str) -> Option<&Output> {
        self.outputs.values().find(|output| output.name == name)
    }

    fn read(&mut self, program: &Program, input: &Input, is_matched: bool) {
        let named = input.columns.iter().map(|(id, name)| (*id, Some(name.as_str())));
        for (id, name) in named.chain(input.geom.map(|id| (id, None))) {
            let mut origins = match &input.relation {
                &Relation::Source(source) => {
                    let geometry =
                        match program.sources[source].geometry.as_ref().map(|geometry| &geometry.from) {
                            Some(GeometryColumns::One(column)) => Some(column.as_str()),
                            _ => None,
                        };
                    let origin = |column: &str| Origin {
                        source,
                        column: column.into(),
                        readings: Vec::new(),
                        is_matched,
                    };
                    name.or(geometry).map(origin).into_iter().collect()
                }
                relation => {
                    let mut columns = self.outputs.get(relation).into_iter().flat_map(Output::named);
                    let found = columns.find(|(own, _)| same_name(own, name.unwrap_or("geom")));
                    found.map_or(Vec::new(), |(_, id)| self.origins(id).to_vec())
                }
            };
            for origin in &mut origins {
                origin.readings.push(input.span);
                origin.is_matched |= is_matched;
            }
            self.origins.insert(id, origins);
        }
    }

    fn step(&mut self, program: &Program, mapping: usize, mut step: StepKind) {
        match &step {
            StepKind::Match(matching) => self.read(program, &matching.candidates, true),
            StepKind::Group { keys, .. } => keys.iter().for_each(|(id, key)| self.copy(*id, &[key])),
            StepKind::Append { input, columns } => {
                self.read(program, input, false);
                columns.iter().for_each(|column| self.copy(column.id, &[&column.own, &column.appended]));
            }
            _ => {}
        }
        for expression in step.expressions() {
            expression.walk(&mut |expr| match &expr.kind {
                ExprKind::Column(id) => _ = self.operands.insert(*id),
                ExprKind::Lookup { table, .. } => _ = self.consulted.insert(table.input.relation.clone()),
                ExprKind::Scalar { pipeline, .. } => {
                    _ = self.consulted.insert(pipeline.input.relation.clone())
                }
                _ => {}
            });
        }
        if let Some(rejects) = step.rejects_mut() {
            self.outputs.insert(Relation::Rejects { mapping, name: rejects.name.clone() }, rejects.clone());
        }
    }

    /// `id` takes each row's value from one of `values`. Those that are computed add no origin.
    fn copy(&mut self, id: ColumnId, values: &[&Expr]) {
        let mut origins: Vec<Origin> = Vec::new();
        for value in values {
            let ExprKind::Column(from) = value.kind else { continue };
            for origin in self.origins(from) {
                // Mappings that append each other would double the list each time.
                if !origins
                    .iter()
                    .any(|known| (known.source, &known.column) == (origin.source, &origin.column))
                {
                    origins.push(origin.clone());
                }
            }
        }
        self.origins.insert(id, origins);
    }
}

impl Output {
    pub fn named(&self) -> impl Iterator<Item = (&str, ColumnId)> {
        self.columns.iter().filter_map(|column| match column {
            OutputColumn::Named { name, id } => Some((name.as_str(), *id)),
            OutputColumn::Unseen { .. } => None,
        })
    }
}

impl StepKind {
    pub fn expressions(&self) -> Vec<&Expr> {
        fn values(columns: &[(ColumnId, Expr)]) -> impl Iterator<Item = &Expr> {
            columns.iter().map(|(_, expr)| expr)
        }
        fn inputs(aggregates: &[(ColumnId, Aggregate)]) -> impl Iterator<Item = &Expr> {
            aggregates.iter().flat_map(|(_, aggregate)| aggregate.inputs())
        }
        match self {
            Self::Match(step) => {
                let reduced = match step.pairing.reduction() {
                    Reduction::Idw(idw) => values(&idw.values).collect(),
                    Reduction::Plain(Reduce::First { by }) => by.iter().map(|key| &key.expr).collect(),
                    Reduction::Plain(_) => Vec::new(),
                };
                let conditions = step.filter.iter().chain(step.pairing.condition());
                conditions.chain(inputs(step.pairing.aggregates())).chain(reduced).collect()
            }
            Self::Derive(derived) => values(derived).collect(),
            Self::Filter { condition, .. } => vec![condition],
            Self::Sort(keys) => keys.iter().map(|key| &key.expr).collect(),
            Self::Group { keys, aggregates } => values(keys).chain(inputs(aggregates)).collect(),
            Self::Distinct { by, .. } => by.iter().collect(),
            Self::Append { columns, .. } => {
                columns.iter().flat_map(|column| [&column.own, &column.appended]).collect()
            }
            Self::Number(_) | Self::Limit(_) | Self::Explode { .. } => Vec::new(),
        }
    }
}
