//! The order in which mappings run: each after those whose rows it reads.

use std::collections::{BTreeSet, HashMap};

use super::declarations::{Body, Declared};
use crate::catalog::Location;
use crate::check::Checker;
use crate::check::expr::raw;
use crate::check::outputs::destinations::Site;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{Target, WriteMode};
use crate::syntax::ast::{Expr, ExprKind, Name, Place, Stage, StageKind};
use crate::text::Span;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Waiting,
    Open,
    Done,
}

impl Checker<'_> {
    /// Ties each source to the mapping that writes all of it, if one does.
    pub fn link_producers(&mut self) {
        let mut writers: HashMap<Site, Vec<(usize, usize)>> = HashMap::new();
        for (index, mapping) in self.declared.mappings.iter().enumerate() {
            for (position, planned) in mapping.into.iter().enumerate() {
                let target = &planned.destination.target;
                if !matches!(
                    target,
                    Target::Table { mode: Some(WriteMode::Append | WriteMode::Upsert { .. }), .. }
                ) {
                    for site in self.site_of_target(target).into_iter().flat_map(Site::with_whole_file) {
                        writers.entry(site).or_default().push((index, position));
                    }
                }
            }
        }
        for index in 0..self.declared.sources.len() {
            let source = &self.declared.sources[index];
            let site =
                source.location.as_ref().filter(|_| !source.implicit).map(|it| self.site_of_location(it));
            let writer =
                site.and_then(|site| writers.get(&site)).filter(|all| all.len() == 1).map(|all| all[0]);
            if let Some((Location::Table(read), (mapping, position))) = source.location.as_ref().zip(writer)
                && let Target::Table { name, .. } =
                    &self.declared.mappings[mapping].into[position].destination.target
                && name != read
            {
                self.program.aliases.push((read.clone(), name.clone()));
            }
            match source.ast.place {
                Place::FilesFrom(_) => self.link_lister(index, writer.map(|(mapping, _)| mapping)),
                _ => self.declared.sources[index].producer = writer,
            }
        }
    }

    /// The mapping that must run before `declared` can be read.
    pub fn producer_of(&self, declared: Declared) -> Option<usize> {
        match declared {
            Declared::Source(source) => {
                let source = &self.declared.sources[source];
                source.producer.map(|(mapping, _)| mapping).or(source.lister)
            }
            Declared::Mapping(mapping) => Some(mapping),
            Declared::Rejects(rejects) => Some(self.declared.rejects[rejects].mapping),
        }
    }

    /// The chosen mappings and all that they need; otherwise in written order.
    pub fn order_mappings(&mut self) -> Vec<usize> {
        let count = self.declared.mappings.len();
        for mapping in 0..count {
            self.declared.mappings[mapping].reads = self.reads_of(mapping);
        }
        let roots = if self.options.mappings.is_empty() {
            (0..count).collect()
        } else {
            self.declared.chosen.clone()
        };
        let mut visits = vec![Visit::Waiting; count];
        let mut order = Vec::new();
        for root in roots {
            // Each mapping on the path, with how many of its reads have been followed.
            let mut path = vec![(root, 0)];
            while let Some(&(mapping, followed)) = path.last().filter(|&&(it, _)| visits[it] != Visit::Done) {
                visits[mapping] = Visit::Open;
                let Some(&(read, _)) = self.declared.mappings[mapping].reads.get(followed) else {
                    visits[mapping] = Visit::Done;
                    order.push(mapping);
                    path.pop();
                    continue;
                };
                *path.last_mut().expect("just read") = (mapping, followed + 1);
                match self.producer_of(read).map(|producer| (producer, visits[producer])) {
                    Some((producer, Visit::Waiting)) => path.push((producer, 0)),
                    Some((producer, Visit::Open)) => {
                        let start = path.iter().rposition(|&(it, _)| it == producer).unwrap_or(0);
                        self.report_cycle(&path[start..]);
                    }
                    _ => {}
                }
            }
        }
        order
    }

    fn report_cycle(&mut self, cycle: &[(usize, usize)]) {
        let mappings = &self.declared.mappings;
        let links = || {
            cycle
                .iter()
                .take(8)
                .map(|&(it, followed)| (&mappings[it].name.text, mappings[it].reads[followed - 1]))
        };
        let stored = links().find_map(|(_, (read, span))| match read {
            Declared::Source(source) => Some((&self.declared.sources[source], span)),
            _ => None,
        });
        let error = if let Some((source, span)) = stored
            && let Some((mapping, position)) = source.producer
        {
            Self::output_is_input(&mappings[mapping].into[position].destination, span)
        } else {
            let (first, (_, span)) = links().next().expect("a cycle has a link");
            let message = match cycle.len() {
                1 => format!("`{first}` reads itself"),
                _ => {
                    format!("{} read each other", crate::check::listing(links().map(|(name, _)| name), "and"))
                }
            };
            let label = |name: &str, read| format!("`{name}` needs `{}`", self.declared.name_of(read).text);
            let mut error = Diagnostic::new(Code::CYCLE, span, message);
            for (position, (name, (read, span))) in links().enumerate() {
                error = if position == 0 {
                    error.label(label(name, read))
                } else {
                    error.also(span, label(name, read))
                };
            }
            error.help("a mapping runs after those that it reads; read a source instead")
        };
        self.report(error);
    }

    fn reads_of(&self, mapping: usize) -> Vec<(Declared, Span)> {
        let mapping = &self.declared.mappings[mapping];
        let mut names: Vec<Name> = Vec::new();
        match mapping.body {
            Body::Sql(variants) => {
                names.extend(
                    variants.iter().flat_map(|sql| raw::placeholders(sql, self.texts)).map(|it| it.name),
                );
            }
            Body::Stages(stages) => {
                for stage in stages {
                    if let StageKind::Match { source: Some(name), .. } | StageKind::Append(name) = &stage.kind
                    {
                        names.push(name.clone());
                    }
                    for expr in expressions_of(stage) {
                        walk(expr, &mut |expr| {
                            if let ExprKind::Subquery { source, .. } = &expr.kind {
                                names.push(source.clone());
                            }
                            true
                        });
                    }
                }
            }
        }
        let sides = mapping
            .base
            .iter()
            .chain(&mapping.with)
            .filter_map(|side| Some((side.declared?, side.name.span)));
        sides
            .chain(names.iter().filter_map(|name| Some((self.declared.relations.find(name)?, name.span))))
            .collect()
    }

    /// The sources that these mappings read. When only checking, the entry's unread ones too.
    pub fn wanted_sources(&self, mappings: &[usize]) -> BTreeSet<usize> {
        let reads = mappings.iter().flat_map(|&mapping| &self.declared.mappings[mapping].reads);
        let mut wanted: BTreeSet<usize> = reads
            .filter_map(|&(read, _)| if let Declared::Source(source) = read { Some(source) } else { None })
            .collect();
        wanted.extend(self.declared.codelists.iter().filter_map(|codelist| codelist.source));
        let options = self.options;
        if (options.target.is_none() || options.unread_sources)
            && options.mappings.is_empty()
            && options.base.is_none()
            && options.with.is_none()
        {
            let entry = self.files.last().map(|&(file, _)| file);
            let own = self
                .declared
                .sources
                .iter()
                .enumerate()
                .filter(|(_, source)| Some(source.span.file) == entry);
            wanted.extend(own.map(|(index, _)| index));
        }
        wanted
    }
}

fn expressions_of(stage: &Stage) -> Vec<&Expr> {
    match &stage.kind {
        StageKind::Match { on, filter, .. } => on.iter().chain(filter).map(|expr| &**expr).collect(),
        StageKind::Reduce { items, by, .. } => {
            items.iter().map(|item| &item.expr).chain(by.iter().map(|key| &key.expr)).collect()
        }
        StageKind::Project(items) | StageKind::Derive(items) => items.iter().map(|item| &item.expr).collect(),
        StageKind::Group { by, items } => by.iter().chain(items).map(|item| &item.expr).collect(),
        StageKind::Where(condition) => vec![condition],
        StageKind::Sort(keys) => keys.iter().map(|key| &key.expr).collect(),
        StageKind::Distinct(by) => by.iter().collect(),
        _ => Vec::new(),
    }
}

/// Calls `visit` on `expr`, and on what is inside it wherever `visit` returns true.
pub fn walk<'e>(expr: &'e Expr, visit: &mut impl FnMut(&'e Expr) -> bool) {
    use ExprKind::*;
    if !visit(expr) {
        return;
    }
    let inside: Vec<&Expr> = match &expr.kind {
        List(values) | Tuple(values) => values.iter().collect(),
        Not(value) | Negate(value) | IsNull { value, .. } | Cast { value, .. } => vec![value],
        Binary { left, right, .. }
        | Like { value: left, pattern: right, .. }
        | Index { list: left, index: right } => {
            vec![left, right]
        }
        In { value, list, .. } => std::iter::once(&**value).chain(list).collect(),
        Between { value, low, high, .. } => vec![value, low, high],
        Case { subject, branches, otherwise } => {
            let branches = branches.iter().flat_map(|(when, then)| [when, then]);
            subject.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
        }
        Call(call) => call
            .arguments
            .iter()
            .chain(call.order_by.iter().map(|key| &key.expr))
            .chain(&call.filter)
            .collect(),
        Subquery { value, filter, .. } => std::iter::once(&**value).chain(filter.as_deref()).collect(),
        _ => Vec::new(),
    };
    for expr in inside {
        walk(expr, visit);
    }
}
