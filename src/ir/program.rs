//! Mappings, their steps and their outputs.

use std::path::PathBuf;

use super::*;
use crate::catalog::{Format, Location, TableName};
use crate::crs::Crs;
use crate::text::Span;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub usize);

/// Mappings that have passed the checker, ready to plan, compile or run.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) sources: Vec<Source>,
    /// In dependency order.
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) columns: Vec<Column>,
    /// Names that were taken for one table, with no engine to ask: as read, and as written. A script checks them.
    pub(crate) aliases: Vec<(TableName, TableName)>,
}

impl Program {
    pub(crate) fn column(&self, id: ColumnId) -> &Column {
        &self.columns[id.0]
    }

    pub(crate) fn name_of<'a>(&'a self, relation: &'a Relation) -> &'a str {
        match relation {
            Relation::Source(index) => &self.sources[*index].name,
            Relation::Mapping(index) => &self.mappings[*index].name,
            Relation::Rejects { name, .. } => name,
        }
    }

    /// The CRS that the relation's geometry is in.
    pub(crate) fn crs_of(&self, relation: &Relation) -> Option<&Crs> {
        match *relation {
            Relation::Source(index) => self.sources[index].crs(),
            Relation::Mapping(index) | Relation::Rejects { mapping: index, .. } => {
                self.mappings[index].crs.as_ref()
            }
        }
    }

    /// The input's source, if that is a table.
    pub(crate) fn table_of(&self, input: &Input) -> Option<&Source> {
        let Relation::Source(index) = input.relation else { return None };
        Some(&self.sources[index]).filter(|source| matches!(source.location, Location::Table(_)))
    }

    /// Those of rejects too.
    pub(crate) fn destinations_mut(&mut self) -> impl Iterator<Item = &mut Destination> {
        self.outputs_mut().flat_map(|output| &mut output.destinations)
    }

    /// Rejects too.
    pub(crate) fn outputs_mut(&mut self) -> impl Iterator<Item = &mut Output> {
        let bodies = self.mappings.iter_mut().filter_map(|mapping| match &mut mapping.body {
            Body::Pipeline { pipeline, output } => Some((pipeline, output)),
            Body::Sql(_) => None,
        });
        bodies.flat_map(|(pipeline, output)| {
            let rejects = pipeline.steps.iter_mut().filter_map(|step| step.kind.rejects_mut());
            rejects.chain([output])
        })
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    /// For readable SQL and for hover; not unique.
    pub name: String,
    pub ty: Type,
    pub origin: Span,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub name: String,
    pub span: Span,
    /// The working CRS. `None` where there is no geometry, or where it is not visible.
    pub crs: Option<Crs>,
    /// A length in metres is used as CRS units in a CRS that is not visible, which the script checks.
    pub assumes_metres: bool,
    pub body: Body,
}

impl Mapping {
    /// Rejects too.
    pub fn outputs(&self) -> Vec<&Output> {
        let Body::Pipeline { pipeline, output } = &self.body else { return Vec::new() };
        pipeline.steps.iter().filter_map(|step| step.kind.rejects()).chain([output]).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Body {
    Pipeline {
        pipeline: Pipeline,
        /// The rows that leave the last step. Those that `rejects=` diverts are in their steps.
        output: Output,
    },
    /// Raw statements, with the sources that their placeholders name.
    Sql(Vec<RawSql<Input>>),
}

/// Rows have an order at every step: their base's key order, until a `sort` gives another. Rows
/// that one row turns into stay together; groups are in the order of their first rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub input: Input,
    pub steps: Vec<Step>,
}

/// One reading of a relation, under column ids of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub relation: Relation,
    /// Each with its exact name in the relation.
    pub columns: Vec<(ColumnId, String)>,
    /// The relation's `geom`, in the reader's working CRS. Not among `columns`.
    pub geom: Option<ColumnId>,
    /// Stands for the whole row where the relation's columns are not all known.
    pub unseen: Option<ColumnId>,
    pub span: Span,
}

/// Indexes the program's `sources` or `mappings`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Source(usize),
    Mapping(usize),
    /// The rows that a mapping diverted with `rejects=name`.
    Rejects {
        mapping: usize,
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    Match(Box<Match>),
    /// Adds columns; each may read those before it.
    Derive(Vec<(ColumnId, Expr)>),
    /// Adds the rows' positions, from 1: what `seq()` reads.
    Number(ColumnId),
    Filter {
        condition: Expr,
        rejects: Option<Output>,
    },
    /// Stable.
    Sort(Vec<SortKey>),
    Limit(u64),
    /// Only the keys and the aggregates remain.
    Group {
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    Distinct {
        by: Vec<Expr>,
        rejects: Option<Output>,
    },
    /// Only `columns` remain.
    Append {
        input: Input,
        columns: Vec<Appended>,
    },
    /// A row per part of `whole`. NULL and empty geometry stay one row, as part 1.
    Explode {
        whole: ColumnId,
        part: ColumnId,
        number: ColumnId,
    },
}

impl StepKind {
    /// Where the step sends the rows that it removes, if it has `rejects=`.
    pub fn rejects(&self) -> Option<&Output> {
        match self {
            Self::Filter { rejects, .. } | Self::Distinct { rejects, .. } => rejects.as_ref(),
            Self::Match(matching) => match &matching.unmatched {
                Unmatched::Reject(rejects) => Some(rejects),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn rejects_mut(&mut self) -> Option<&mut Output> {
        match self {
            Self::Filter { rejects, .. } | Self::Distinct { rejects, .. } => rejects.as_mut(),
            Self::Match(matching) => match &mut matching.unmatched {
                Unmatched::Reject(rejects) => Some(rejects),
                _ => None,
            },
            _ => None,
        }
    }
}

/// A column after `append`, with its value in the pipeline's rows and in the appended rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Appended {
    pub id: ColumnId,
    pub own: Expr,
    pub appended: Expr,
}

/// Rows that leave a mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// The mapping's name, or the name after `rejects=`.
    pub name: String,
    pub columns: Vec<OutputColumn>,
    /// Where they go; none if only other mappings read them.
    pub destinations: Vec<Destination>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OutputColumn {
    Named {
        name: String,
        id: ColumnId,
    },
    /// The columns of an unseen row, less those dropped, replaced or turned into `geom`.
    Unseen {
        row: ColumnId,
        except: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub target: Target,
    /// The CRS to write, where it is not the working CRS.
    pub crs: Option<Crs>,
    pub span: Span,
}

impl Destination {
    pub fn is_geojson(&self) -> bool {
        matches!(self.target, Target::File { format: Format::GeoJson, .. })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// No `into` and no `-o`: `run` shows the first rows, and a compiled script selects them all.
    Screen,
    File {
        path: PathBuf,
        format: Format,
        layer: String,
    },
    Table {
        name: TableName,
        mode: Option<WriteMode>,
        key: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteMode {
    Replace,
    Append,
    /// `update` is the columns that a row with a known key overwrites; it may be empty.
    Upsert {
        update: Vec<String>,
    },
}
