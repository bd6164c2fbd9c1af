//! `match`, and the rules for which `reduce` may follow it.

use super::mappings::Flow;
use super::reduce::Collapse;
use super::row::Row;
use crate::check::declared::declarations::NamedRelation;
use crate::check::declared::settings::GivenSettings;
use crate::check::expr::units::Frame;
use crate::check::expr::{Scope, mistaken};
use crate::check::vocabulary::{self, MatchKind, ReduceForm};
use crate::check::{Checker, listing, suggesting};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{
    Body, ColumnId, Expr, ExprKind, Match, Metric, NearestReduce, Operator, PairGeometry, Pairing, Predicate,
    Reduce, StepKind, Unmatched,
};
use crate::plan::compares_all_pairs;
use crate::syntax::ast::{self, Name, Stage, StageKind};
use crate::text::Span;
use crate::types::{Type, same_name};

/// What a match lets later expressions read.
pub struct Pair {
    /// `None` after a mistake.
    pub kind: Option<MatchKind>,
    pub kind_span: Span,
    pub source: String,
    pub candidate: Row,
    pub geometry: Option<PairGeometry>,
    /// Measured in CRS units.
    pub planar: bool,
    /// The match has a reported mistake that may hide names.
    pub is_mistaken: bool,
}

impl Pair {
    pub fn mistaken(span: Span) -> Self {
        Self {
            kind: None,
            kind_span: span,
            source: "other".into(),
            candidate: Row::lenient(),
            geometry: None,
            planar: false,
            is_mistaken: true,
        }
    }

    /// The names of the candidate.
    pub fn qualifiers(&self) -> impl Iterator<Item = &str> {
        let own =
            Some(self.source.as_str()).filter(|name| !same_name(name, "base") && !same_name(name, "other"));
        std::iter::once("other").chain(own)
    }

    pub fn is_named(&self, qualifier: &str) -> bool {
        self.qualifiers().any(|name| same_name(name, qualifier))
    }
}

/// What other tools call our kinds.
const SYNONYMS: &[(MatchKind, &[&str])] = &[
    (MatchKind::Nearest, &["knn", "closest", "nearest_neighbor", "nearest_neighbour", "nearest_k"]),
    (MatchKind::Within, &["dwithin", "within_distance", "buffer", "radius", "near"]),
    (MatchKind::Intersects, &["overlaps", "touches", "crosses", "intersection", "spatial"]),
    (MatchKind::Key, &["attribute", "join", "equals"]),
];

impl Checker<'_> {
    /// `projected` is whether a `project` comes later.
    pub fn match_stage(
        &mut self,
        flow: &mut Flow,
        stage: &Stage,
        reduce: Option<&Stage>,
        with: Option<&NamedRelation>,
        projected: bool,
    ) {
        let StageKind::Match { kind: written, source, on, filter } = &stage.kind else { return };
        let kind = self.match_kind(written);
        let side = match (source, kind) {
            (Some(name), _) => Some(NamedRelation { name: name.clone(), declared: self.relation(name) }),
            (None, Some(kind)) if with.is_none() => {
                let error = Diagnostic::new(
                    Code::MISSING_SOURCE,
                    written.span,
                    "this match has no source of candidates",
                );
                self.fail(
                    error.help(format!("write `match {kind} SOURCE`, or give the mapping a `with SOURCE`")),
                )
            }
            (None, _) => with.cloned(),
        };
        let (name, declared) = side.map_or((written.clone(), None), |side| (side.name, side.declared));
        let (candidates, candidate) = self.read(declared, name.span);
        let settings = match kind {
            Some(kind) => self.settings(&stage.settings, &[kind.word().settings], &format!("`match {kind}`")),
            None => GivenSettings::default(),
        };
        let metric = settings.value("metric").map(|value| self.choice(value, "metric", vocabulary::METRICS));
        let planar = settings.span("metric").filter(|_| metric == Some(Some("planar")));
        let pair = Pair {
            kind,
            kind_span: written.span,
            source: name.text,
            candidate,
            geometry: None,
            planar: planar.is_some(),
            is_mistaken: declared.is_none() || kind.is_none(),
        };
        let geometry =
            self.pair_geometry(flow, &pair, source.as_ref().map_or(written.span, |name| name.span));
        let pair = Pair {
            is_mistaken: pair.is_mistaken || (geometry.is_none() && kind.is_some_and(MatchKind::is_spatial)),
            geometry,
            ..pair
        };
        let geometry = pair.geometry.clone();
        (flow.pair, flow.collapsed) = (Some(pair), None);

        let mut scope = Scope::paired(flow, "`where`");
        self.index_region(stage.span, &scope);
        let filter = filter.as_ref().map(|filter| self.condition(&mut scope, filter));
        let coerces = settings.value("coerce").and_then(|value| self.boolean(value)) == Some(true);
        let condition = self.join_condition(flow, kind, written.span, on.as_deref(), coerces);
        let max_distance = settings.value("max_distance").filter(|_| metric != Some(None));
        let max_distance = max_distance.and_then(|value| self.length(value, "max_distance", planar));
        if kind == Some(MatchKind::Within) && settings.value("max_distance").is_none() && !settings.incomplete
        {
            let error =
                Diagnostic::new(Code::MISSING_SETTING, written.span, "`match within` needs `max_distance`");
            self.report(error.help(
                "add one, as in `max_distance=50m`; for rows that lie within a polygon, write `match inside`",
            ));
        }
        let k = settings.value("k").and_then(|value| self.count(value, "k", 1));
        let join = settings.value("join").and_then(|value| self.choice(value, "join", vocabulary::JOINS));
        let keep = self.keeps_unmatched(&settings, join);
        let rejects = self.rejects(settings.value("rejects"), &flow.row);

        let reduced = self.reduce(flow, reduce, projected, planar);
        let unmatched = match (rejects, keep.unwrap_or(reduced.collapse != Collapse::Plain(Reduce::None))) {
            (Some(output), _) => Unmatched::Reject(output),
            (None, true) => Unmatched::Keep,
            (None, false) => Unmatched::Drop,
        };
        let keeps_candidates = settings.span("join").filter(|_| matches!(join, Some("right" | "full")));
        if let Some((form, span)) = reduced.form {
            self.check_axes(kind, written.span, form, span, keeps_candidates, settings.value("max_distance"));
        }
        let pairing = match (kind, reduced.collapse) {
            (_, Collapse::Idw(idw)) => {
                Pairing::Nearest { k: k.unwrap_or(4), max_distance, reduce: NearestReduce::Idw(idw) }
            }
            (Some(MatchKind::Nearest), Collapse::Plain(reduce)) => {
                Pairing::Nearest { k: k.unwrap_or(1), max_distance, reduce: NearestReduce::Plain(reduce) }
            }
            (Some(MatchKind::Within), Collapse::Plain(reduce)) => {
                Pairing::Within { max_distance: max_distance.unwrap_or(0.0), reduce }
            }
            (Some(MatchKind::Intersects), Collapse::Plain(reduce)) => {
                Pairing::Spatial { predicate: Predicate::Intersects, reduce }
            }
            (Some(MatchKind::Contains), Collapse::Plain(reduce)) => {
                Pairing::Spatial { predicate: Predicate::Contains, reduce }
            }
            (Some(MatchKind::Inside), Collapse::Plain(reduce)) => {
                Pairing::Spatial { predicate: Predicate::Inside, reduce }
            }
            (Some(MatchKind::Key | MatchKind::Custom) | None, Collapse::Plain(reduce)) => {
                match keeps_candidates {
                    Some(_) => Pairing::OnKeepingCandidates { condition },
                    None => Pairing::On { condition, reduce },
                }
            }
        };
        let step = Match { candidates, pairing, filter, geometry, unmatched };
        flow.push(StepKind::Match(Box::new(step)), stage.span);
        flow.derive(reduced.derived, reduced.seq, reduce.unwrap_or(stage).span);
    }

    /// Only once every mapping is checked, since the columns of an unseen source are found by use.
    pub fn warn_of_all_pairs(&mut self) {
        let mut spans = Vec::new();
        for mapping in &self.program.mappings {
            let Body::Pipeline { pipeline, .. } = &mapping.body else { continue };
            for step in &pipeline.steps {
                let StepKind::Match(step) = &step.kind else { continue };
                let condition = step.pairing.condition().filter(|it| !it.any(|part| part.ty == Type::Error));
                spans.extend(
                    condition.filter(|_| compares_all_pairs(step, mapping.crs.as_ref())).map(|it| it.span),
                );
            }
        }
        for span in spans {
            let warning = Diagnostic::new(
                Code::ALL_PAIRS,
                span,
                "this must be tried on every pair of a row and a candidate",
            );
            self.report(warning.help(
                "if the layers are large, add an equality such as `base.zone = zone`, or a limit such as `distance < 500m`",
            ));
        }
    }

    fn match_kind(&mut self, kind: &Name) -> Option<MatchKind> {
        MatchKind::named(&kind.text).or_else(|| {
            let error = Diagnostic::new(
                Code::UNKNOWN_KIND,
                kind.span,
                format!("`{}` is not a kind of match", kind.text),
            );
            let names = || vocabulary::MATCH_KINDS.iter().map(|word| word.name);
            let synonym = SYNONYMS.iter().find(|(_, others)| others.iter().any(|other| kind.is(other)));
            let meant = Name {
                text: synonym.map_or(&*kind.text, |(ours, _)| ours.word().name).into(),
                span: kind.span,
            };
            let is_source = self.declared.relations.find(kind).is_some();
            self.fail(suggesting(error, &meant, names(), || match is_source {
                true => format!("the kind comes before the source, as in `match nearest {}`", kind.text),
                false => format!("write {}", listing(names(), "or")),
            }))
        })
    }

    fn pair_geometry(&mut self, flow: &Flow, pair: &Pair, source: Span) -> Option<PairGeometry> {
        let (kind, kind_span) = (pair.kind?, pair.kind_span);
        let sides = [self.geom_of(&flow.row), self.geom_of(&pair.candidate)];
        if kind.is_spatial() {
            let own =
                if flow.row.no_geometry.is_some() { format!("`{}`", flow.source) } else { "the row".into() };
            let owners =
                [(&flow.row, own, kind_span), (&pair.candidate, format!("`{}`", pair.source), source)];
            for (geom, (row, owner, span)) in sides.into_iter().zip(owners) {
                match geom {
                    Some(geom) => self.use_column(geom),
                    None if row.lenient => {}
                    None => self.report(
                        self.no_geometry(row, &owner, span).label(format!("`match {kind}` needs it")),
                    ),
                }
            }
        } else if kind != MatchKind::Custom
            || matches!(self.working_frame(), Frame::Missing(_))
            || sides.iter().flatten().any(|geom| self.unusable.contains_key(geom))
        {
            return None;
        }
        let [Some(row), Some(candidate)] = sides else { return None };
        let metric = if pair.planar { Metric::Units } else { self.metric(kind_span) };
        let [distance, overlap] =
            crate::check::expr::names::MEASURES.map(|name| self.new_column(name, Type::Float, kind_span));
        Some(PairGeometry { row, candidate, metric, distance, overlap })
    }

    fn join_condition(
        &mut self,
        flow: &Flow,
        kind: Option<MatchKind>,
        span: Span,
        on: Option<&ast::Expr>,
        coerces: bool,
    ) -> Expr {
        let is_key = kind == Some(MatchKind::Key);
        let example = if is_key { "on base.category = code" } else { "on st_intersects(base.geom, geom)" };
        let Some(on) = on else {
            if let Some(kind) = kind.filter(|kind| !kind.is_spatial()) {
                let error = Diagnostic::new(
                    Code::MATCH_CONDITION,
                    span,
                    format!("`match {kind}` needs an `on` condition"),
                );
                self.report(error.help(format!("say how the two sides pair up, as in `{example}`")));
            }
            return mistaken(span);
        };
        let errors = self.errors;
        let mut scope = Scope { coerces, ..Scope::paired(flow, "`on`") };
        let condition = self.condition(&mut scope, on);
        let mut is_mistaken = errors != self.errors;
        condition.walk(&mut |expr| is_mistaken |= expr.ty == Type::Error);
        if let Some(kind) = kind.filter(|kind| kind.is_spatial()) {
            let error =
                Diagnostic::new(Code::MATCH_CONDITION, on.span, format!("`match {kind}` takes no `on`"));
            self.report(error.also(span, "pairs by geometry").help("limit its candidates with `where`"));
        } else if is_key
            && !is_mistaken
            && !equates_sides(&condition, &|id| scope.candidate_columns.contains(&id))
        {
            let message = "`match key` needs a value of the row to equal one of the candidate";
            let reads_row = condition.columns().iter().any(|id| !scope.candidate_columns.contains(id));
            let help = match reads_row {
                true => format!("write it as in `{example}`; `match custom` takes any condition"),
                false => {
                    format!("a bare name is the candidate's, and the row's has `base.`, as in `{example}`")
                }
            };
            self.report(Diagnostic::new(Code::MATCH_CONDITION, on.span, message).help(help));
        }
        condition
    }

    /// What the settings say of unmatched rows, if they say anything.
    fn keeps_unmatched(&mut self, settings: &GivenSettings, join: Option<&str>) -> Option<bool> {
        let keep = settings.value("keep_unmatched").and_then(|value| self.boolean(value));
        let said = [
            settings.span("join").zip(join.map(|join| matches!(join, "left" | "full"))),
            settings.span("keep_unmatched").zip(keep),
            settings.span("rejects").map(|span| (span, false)),
        ];
        let [keeping, removing] =
            [true, false].map(|wanted| said.iter().flatten().find(|(_, keeps)| *keeps == wanted));
        if let (Some((keeping, _)), Some((removing, _))) = (keeping, removing) {
            let error = Diagnostic::new(
                Code::AXIS_CONFLICT,
                *removing,
                "these settings disagree about unmatched rows",
            );
            self.report(error.label("removes them").also(*keeping, "keeps them").help("keep one of the two"));
        }
        said.iter().flatten().next().map(|&(_, keeps)| keeps)
    }

    fn check_axes(
        &mut self,
        kind: Option<MatchKind>,
        kind_span: Span,
        form: ReduceForm,
        form_span: Span,
        keeps_candidates: Option<Span>,
        max_distance: Option<&ast::Expr>,
    ) {
        if let Some(kind) = kind.filter(|_| !form.may_follow(kind)) {
            let message =
                format!("`{form}` interpolates over nearest neighbours, but this match is `{kind}`");
            let error = Diagnostic::new(Code::AXIS_CONFLICT, form_span, message).label("needs the k nearest");
            let limit = max_distance
                .and_then(|value| self.quote(value.span))
                .map(|value| format!(" max_distance={value}"));
            let help = format!("write `match nearest k=4{}`", limit.unwrap_or_default());
            let mut error = error.also(kind_span, "finds any number of candidates").help(help);
            if kind == MatchKind::Within {
                error = error.suggest("Change to `match nearest`", kind_span, "nearest");
            }
            self.report(error);
        } else if let Some(join) = keeps_candidates.filter(|_| form != ReduceForm::None) {
            let message = format!(
                "`reduce {form}` gives a row for each base row, but this join adds rows that have none"
            );
            let error = Diagnostic::new(Code::AXIS_CONFLICT, form_span, message).label("needs a base row");
            self.report(
                error.also(join, "keeps unmatched candidates").help("write `reduce none`, or `join=left`"),
            );
        }
    }
}

/// Whether one of the conditions that `and` joins is `row's value = candidate's value`.
fn equates_sides(condition: &Expr, is_candidate: &impl Fn(ColumnId) -> bool) -> bool {
    let side = |expr: &Expr| {
        let sides: Vec<bool> = expr.columns().into_iter().map(is_candidate).collect();
        sides.first().copied().filter(|first| sides.iter().all(|side| side == first))
    };
    match &condition.kind {
        ExprKind::Binary { operator: Operator::And, left, right } => {
            equates_sides(left, is_candidate) || equates_sides(right, is_candidate)
        }
        ExprKind::Binary { operator: Operator::Equal | Operator::IsNotDistinctFrom, left, right } => {
            side(left).zip(side(right)).is_some_and(|(left, right)| left != right)
        }
        _ => false,
    }
}
