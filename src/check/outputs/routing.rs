//! Which outputs are written, and where: `into`, as `-o` and `--mapping` change it.

use std::collections::{HashMap, HashSet};

use super::destinations::{Site, written_crs};
use crate::catalog::{Format, Location, is_pattern};
use crate::check::declared::declarations::Declared;
use crate::check::expr::units::Frame;
use crate::check::pipeline::row::Shape;
use crate::check::{Checker, fold, listing};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{Body, Destination, Target, WriteMode};
use crate::text::Span;

impl Checker<'_> {
    /// `order` is the checked mappings, as the program has them.
    pub fn route(&mut self, order: &[usize]) {
        let mappings = &self.declared.mappings;
        let reads = || order.iter().flat_map(|&mapping| &mappings[mapping].reads).map(|&(read, _)| read);
        let by_name: HashSet<Declared> = reads().collect();
        let stored: HashSet<usize> = reads()
            .filter(|read| matches!(read, Declared::Source(_)))
            .filter_map(|read| self.producer_of(read))
            .collect();
        let is_final =
            |mapping: usize| !by_name.contains(&Declared::Mapping(mapping)) && !stored.contains(&mapping);
        let all = self.options.mappings.is_empty();
        let named: HashSet<usize> = self.declared.chosen.iter().copied().collect();
        let has_rows = |&mapping: &usize| {
            matches!(mappings[mapping].body, crate::check::declared::declarations::Body::Stages(_))
        };
        let chosen: Vec<usize> =
            order.iter().copied().filter(|it| has_rows(it) && (all || named.contains(it))).collect();

        let mut routes: HashMap<usize, Vec<Destination>> = HashMap::new();
        if self.options.output.is_some() {
            let wanted: Vec<(usize, bool)> =
                chosen.iter().map(|&mapping| (mapping, is_final(mapping))).collect();
            routes = self.routes_to_one_file(&wanted);
        } else {
            for &mapping in chosen.iter().chain(&stored) {
                let declaration = &mappings[mapping];
                let mut into: Vec<_> =
                    declaration.into.iter().map(|planned| planned.destination.clone()).collect();
                if !all && !named.contains(&mapping) {
                    // It only runs for another's sake, so nothing may grow by it.
                    into.retain(|to| {
                        !matches!(to.target, Target::Table { mode: Some(WriteMode::Append), .. })
                    });
                } else if into.is_empty() && (!all || is_final(mapping)) {
                    into.push(Destination { target: Target::Screen, crs: None, span: declaration.name.span });
                }
                routes.insert(mapping, into);
            }
        }

        // Rejects of a mapping that is not written go beside what is.
        let first = order.iter().rev().find_map(|mapping| routes.get(mapping)?.first()).cloned();
        let mut written = Vec::new();
        let mut program = std::mem::take(&mut self.program.mappings);
        for (&index, mapping) in order.iter().zip(&mut program) {
            let Body::Pipeline { pipeline, output } = &mut mapping.body else { continue };
            output.destinations = routes.remove(&index).unwrap_or_default();
            for destination in &mut output.destinations {
                destination.crs = written_crs(destination, mapping.crs.as_ref());
            }
            let shape = self.declared.mappings[index].checked.as_ref().map(|(_, shape)| shape.clone());
            written
                .extend(output.destinations.iter().map(|destination| (destination.clone(), shape.clone())));
            for rejects in pipeline.steps.iter_mut().filter_map(|step| step.kind.rejects_mut()) {
                let Some(&(span, Declared::Rejects(declared))) =
                    self.declared.relations.all(&rejects.name).first()
                else {
                    continue;
                };
                let is_kept =
                    (all || named.contains(&index)) && !by_name.contains(&Declared::Rejects(declared));
                let Some(main) = output.destinations.first().or(first.as_ref().filter(|_| is_kept)) else {
                    continue;
                };
                if main.target != Target::Screen || is_kept {
                    rejects.destinations.push(beside(main, &rejects.name, span));
                    written.push((
                        rejects.destinations[0].clone(),
                        self.declared.rejects[declared].shape.clone(),
                    ));
                }
            }
        }
        self.program.mappings = program;
        for (destination, shape) in &written {
            self.check_crs_is_written(destination, shape.as_deref());
        }
        self.refuse_collisions(written.iter().map(|(destination, _)| destination));
    }

    /// `wanted` is the mappings, each with whether no other reads it.
    fn routes_to_one_file(&mut self, wanted: &[(usize, bool)]) -> HashMap<usize, Vec<Destination>> {
        let Some(path) = self.options.output.clone() else { return HashMap::new() };
        let span = self.argument("-o", &path.display().to_string()).span;
        let Some(format) = self.writable_format(&path, None, span) else { return HashMap::new() };
        let mappings = &self.declared.mappings;
        let has_into = |mapping: usize| !mappings[mapping].into.is_empty();
        // Where a file says what to write, the rest are its working steps.
        let writes_all =
            !self.options.mappings.is_empty() || !wanted.iter().any(|&(mapping, _)| has_into(mapping));
        let is_written = |&&(mapping, is_final): &&(usize, bool)| {
            is_final || (format == Format::GeoPackage && (writes_all || has_into(mapping)))
        };
        let written: Vec<usize> = wanted.iter().filter(is_written).map(|&(mapping, _)| mapping).collect();
        if format != Format::GeoPackage && written.len() > 1 {
            let names = listing(written.iter().map(|&mapping| &mappings[mapping].name.text), "and");
            let error = Diagnostic::new(
                Code::OUTPUT_CLASH,
                span,
                format!("this file can hold one mapping, not {names}"),
            );
            self.report(
                error.help(
                    "choose one with `--mapping NAME`, or write a `.gpkg`, which holds each as a layer",
                ),
            );
            return HashMap::new();
        }
        if wanted.is_empty() && self.errors == 0 && !self.declared.incomplete {
            self.report(Diagnostic::new(Code::UNWRITABLE, span, "no mapping has rows to write"));
            return HashMap::new();
        }
        let route = |mapping: usize| {
            let target =
                Target::File { path: path.clone(), format, layer: mappings[mapping].name.text.clone() };
            (mapping, vec![Destination { target, crs: None, span }])
        };
        written.into_iter().map(route).collect()
    }

    /// Geometry with no CRS can only go where none is recorded.
    fn check_crs_is_written(&mut self, destination: &Destination, shape: Option<&Shape>) {
        let records_crs = match &destination.target {
            Target::Screen => false,
            Target::File { format, .. } => {
                !matches!(format, Format::Csv | Format::Tsv | Format::Json | Format::JsonLines)
            }
            Target::Table { .. } => true,
        };
        if let Some(Frame::Missing(error)) =
            shape.and_then(|shape| shape.geom.as_ref()).filter(|_| records_crs)
        {
            self.report(Diagnostic::clone(error).also(destination.span, "needed here"));
        }
    }

    fn refuse_collisions<'d>(&mut self, destinations: impl Iterator<Item = &'d Destination>) {
        let mut inputs: HashMap<Site, Span> = HashMap::new();
        let mut patterns = Vec::new();
        for source in &self.program.sources {
            let site = self.site_of_location(&source.location);
            if let (Site::File(path, _), Location::File(file)) = (&site, &source.location)
                && is_pattern(&file.path)
            {
                patterns.extend(
                    glob::Pattern::new(&path.to_string_lossy()).map(|pattern| (pattern, source.span)),
                );
            }
            inputs.insert(site, source.span);
        }
        let within_folder =
            glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let mut outputs: HashMap<Site, Span> = HashMap::new();
        for destination in destinations {
            let Some(site) = self.site_of_target(&destination.target) else { continue };
            let matched = patterns.iter().find(|(pattern, _)| matches!(&site, Site::File(path, _) if pattern.matches_path_with(path, within_folder)));
            let folders = match &site {
                Site::File(path, _) => {
                    path.ancestors().skip(1).map(|folder| Site::File(folder.into(), None)).collect()
                }
                Site::Table(_) => Vec::new(),
            };
            let read = site
                .clone()
                .with_whole_file()
                .chain(folders)
                .find_map(|site| inputs.get(&site))
                .or(matched.map(|(_, span)| span));
            if let Some(&read) = read {
                self.report(Self::output_is_input(destination, read));
            } else if let Some(first) = outputs.insert(caseless(site), destination.span) {
                let error =
                    Diagnostic::new(Code::OUTPUT_CLASH, destination.span, "two outputs go to the same place");
                let help = "give each its own file, layer or table; to put rows together, use `append`";
                self.report(error.label("the second").also(first, "the first").help(help));
            }
        }
    }
}

/// On macOS and Windows, paths that differ in case are one file.
fn caseless(site: Site) -> Site {
    match site {
        Site::File(path, layer) => Site::File(fold(&path.to_string_lossy()).into(), layer),
        table => table,
    }
}

/// A layer in the same GeoPackage, a file in the same folder, or a table in the same schema.
fn beside(main: &Destination, name: &str, span: Span) -> Destination {
    let mut target = main.target.clone();
    match &mut target {
        Target::Screen => {}
        Target::File { path, format, layer } => {
            *layer = name.into();
            if *format != Format::GeoPackage {
                *path = path.with_file_name(name).with_extension(path.extension().unwrap_or_default());
            }
        }
        Target::Table { name: table, mode, key } => {
            table.0.pop();
            table.0.push(name.into());
            // The main table's `mode` gives no right to replace another.
            mode.take_if(|mode| *mode != WriteMode::Append);
            key.clear();
        }
    }
    Destination { target, crs: main.crs.clone(), span }
}
