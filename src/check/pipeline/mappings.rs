//! A mapping: its base, its stages in turn, and its output.

use std::collections::HashSet;
use std::rc::Rc;

use super::matching::Pair;
use super::numbering;
use super::row::Row;
use crate::check::Checker;
use crate::check::declared::declarations::{Body, Declared, NamedRelation};
use crate::check::expr::units::Frame;

use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{self, ColumnId, Expr, ExprKind, Step, StepKind};
use crate::syntax::ast::{self, Stage, StageKind};
use crate::text::Span;
use crate::types::Engine;

/// What holds for the whole of one mapping.
#[derive(Default)]
pub struct Current {
    pub name: Span,
    /// The working CRS; `None` until some geometry is read.
    pub frame: Option<Frame>,
    /// The errors of further sources that, like the first, record no CRS.
    pub also_missing: Vec<Diagnostic>,

    /// Columns that hold the param of their name, and so are not at odds with it.
    pub param_columns: HashSet<ColumnId>,
    /// The engines that its first escape hatch allows.
    pub tied: Option<(Vec<Engine>, Span)>,
    pub assumes_metres: bool,
}

/// A pipeline, as far as it is checked.
pub struct Flow {
    pub row: Row,
    /// The last match, while its candidate can be read.
    pub pair: Option<Pair>,
    /// The last match's candidate, once the `reduce` at this span has collapsed it.
    pub collapsed: Option<(Row, Span)>,
    pub steps: Vec<Step>,
    /// The base's name.
    pub source: String,
    pub is_subquery: bool,
}

impl Flow {
    pub fn new(row: Row, source: &str) -> Self {
        Self {
            row,
            pair: None,
            collapsed: None,
            steps: Vec::new(),
            source: source.into(),
            is_subquery: false,
        }
    }

    /// The names of the row.
    pub fn qualifiers(&self) -> impl Iterator<Item = &str> {
        let own = Some(self.source.as_str()).filter(|name| self.is_subquery || *name != "base");
        (!self.is_subquery).then_some("base").into_iter().chain(own)
    }

    pub fn push(&mut self, kind: StepKind, span: Span) {
        self.steps.push(Step { kind, span });
    }

    /// Adds columns, after the row numbers that they read, if they read any.
    pub fn derive(&mut self, columns: Vec<(ColumnId, Expr)>, seq: Option<ColumnId>, span: Span) {
        if let Some(seq) = seq {
            self.push(StepKind::Number(seq), span);
        }
        if !columns.is_empty() {
            self.push(StepKind::Derive(columns), span);
        }
    }
}

impl Checker<'_> {
    pub fn check_mapping(&mut self, index: usize) {
        let declaration = &self.declared.mappings[index];
        let (name, span) = (declaration.name.clone(), declaration.span);
        let (base, with) = (declaration.base.clone(), declaration.with.clone());
        self.current = Current { name: name.span, frame: declaration.frame.clone(), ..Current::default() };
        let (body, shape) = match declaration.body {
            Body::Sql(variants) => {
                (ir::Body::Sql(self.raw_statements(variants, name.span)), Default::default())
            }
            Body::Stages(stages) => {
                if base.is_none() {
                    let error = Diagnostic::new(
                        Code::MISSING_SOURCE,
                        name.span,
                        format!("`{}` has no base", name.text),
                    );
                    self.report(error.help(format!("write `mapping {} from SOURCE`", name.text)));
                }
                let (pipeline, row) = self.pipeline(base.as_ref(), with.as_ref(), stages);
                let (output, shape) = self.output(&name.text, &row);
                self.complete_destinations(index, &row);
                (ir::Body::Pipeline { pipeline, output }, shape)
            }
        };
        self.declared.mappings[index].checked = Some((self.program.mappings.len(), Rc::new(shape)));
        let crs = self.current.frame.as_ref().and_then(Frame::crs).cloned();
        let assumes_metres = self.current.assumes_metres;
        self.program.mappings.push(ir::Mapping { name: name.text, span, crs, assumes_metres, body });
    }

    fn pipeline(
        &mut self,
        base: Option<&NamedRelation>,
        with: Option<&NamedRelation>,
        stages: &[Stage],
    ) -> (ir::Pipeline, Row) {
        let span = base.map_or(self.current.name, |base| base.name.span);
        let (mut input, row) = self.read(base.and_then(|base| base.declared), span);
        if let Some(NamedRelation { name, declared: Some(declared) }) = with {
            self.shape_of(*declared, name.span);
        }
        let mut flow = Flow::new(row, base.map_or("base", |base| &base.name.text));
        let may_project = |stage: &Stage| match &stage.kind {
            StageKind::Error { keyword } => keyword.as_ref().is_some_and(|word| word.is("project")),
            kind => matches!(kind, StageKind::Project(_)),
        };
        let last_project = stages.iter().rposition(may_project);
        let mut into: Option<Span> = None;
        let mut rest = stages.iter().enumerate().peekable();
        while let Some((position, stage)) = rest.next() {
            match &stage.kind {
                StageKind::Into(_) => into = Some(stage.keyword),
                StageKind::Error { .. } => {}
                _ => self.refuse_after_into(stage, into.take()),
            }
            let mut reduce = None;
            if let StageKind::Match { .. } = stage.kind {
                reduce = rest.next_if(|(_, next)| is_reduce(next)).map(|(_, next)| next);
                let projected = last_project.is_some_and(|last| last > position);
                self.match_stage(&mut flow, stage, reduce, with, projected);
            } else {
                self.stage(&mut flow, stage, &stages[..position]);
            }
            for stage in std::iter::once(stage).chain(reduce) {
                self.index_stage(stage.keyword, stage.span, &flow.row);
            }
        }
        self.complete_input(&mut input);
        for step in &mut flow.steps {
            if let StepKind::Match(matched) = &mut step.kind {
                self.complete_input(&mut matched.candidates);
            }
        }
        (ir::Pipeline { input, steps: numbering::number_late(flow.steps) }, flow.row)
    }

    fn refuse_after_into(&mut self, stage: &Stage, into: Option<Span>) {
        if let Some(into) = into {
            let error = Diagnostic::new(
                Code::MISPLACED_STAGE,
                stage.keyword,
                "only another `into` can follow `into`",
            );
            let help =
                "move `into` to the end; to write rows and go on with them, read this mapping from another";
            self.report(error.also(into, "ends the pipeline").help(help));
        }
    }

    /// The column that holds `value`: itself if it is one, else a new one that joins `derived`.
    pub fn column_for(&mut self, value: Expr, name: &str, derived: &mut Vec<(ColumnId, Expr)>) -> ColumnId {
        if let ExprKind::Column(id) = value.kind {
            return id;
        }
        // An engine would give a column of nothing but NULL a type of its own choosing.
        let value = if value.ty == crate::types::Type::Null {
            self.convert(value, &crate::types::Type::Text)
        } else {
            value
        };
        let id = self.new_column(name, value.ty.clone(), value.span);
        derived.push((id, value));
        id
    }

    /// The output for `rejects=NAME`, which has the columns of `row`.
    pub fn rejects(&mut self, name: Option<&ast::Expr>, row: &Row) -> Option<ir::Output> {
        let occurrences = self.index.occurrences.len();
        let name = self.new_name(name?)?;
        self.index.occurrences.truncate(occurrences);
        let (output, shape) = self.output(&name.text, row);
        if let Some(&(_, Declared::Rejects(rejects))) =
            self.declared.relations.all(&name.text).iter().find(|it| it.0 == name.span)
        {
            self.declared.rejects[rejects].shape = Some(Rc::new(shape));
        }
        Some(output)
    }
}

/// Whether it is `reduce`, or did not parse and may be meant as that.
fn is_reduce(stage: &Stage) -> bool {
    match &stage.kind {
        StageKind::Error { keyword } => keyword.as_ref().is_none_or(|word| {
            word.is("reduce")
                || crate::check::vocabulary::find(crate::check::vocabulary::STAGES, &word.text).is_none()
        }),
        kind => matches!(kind, StageKind::Reduce { .. }),
    }
}
