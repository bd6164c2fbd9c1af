//! A run's summary, for people and for schedulers.

use std::time::Duration;

use serde_json::{Value, json};

use super::table::printable;
use crate::cli::console::{counted, grouped};
use crate::engine::remote::Progress;
use crate::engine::run::{Count, MappingSummary, Output, Place, Summary, Timing, Work};
use crate::engine::schedule::Verdict;
use crate::sql::Tally;
use crate::text::{Span, Texts};
use crate::types::Engine;

pub fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

fn position(span: Option<Span>, texts: &Texts) -> Option<String> {
    let (span, text) = span.map(|span| (span, texts.get(span.file)))?;
    Some(format!("{}:{}", text.name, text.line_column(span.start).0))
}

fn total(mapping: &MappingSummary, of: impl Fn(&Tally) -> bool) -> Option<u64> {
    mapping.counts.iter().filter(|count| of(&count.of)).map(|count| count.rows).reduce(|a, b| a + b)
}

fn rows_in(mapping: &MappingSummary) -> Option<u64> {
    total(mapping, |of| *of == Tally::RowsIn)
}

fn rows_out(mapping: &MappingSummary) -> Option<u64> {
    mapping.outputs.iter().find(|output| output.name == mapping.name).map(|output| output.rows)
}

fn unmatched(mapping: &MappingSummary) -> Option<u64> {
    total(mapping, |of| matches!(of, Tally::Unmatched { .. }))
}

/// Why each mapping ran or was skipped, and what was downloaded.
pub fn preamble(verdicts: &[Verdict], downloads: Progress) -> Vec<String> {
    let verdict = |Verdict { mapping, runs, reason }: &Verdict| {
        printable(&format!("{} {mapping}: {reason}", if *runs { "ran" } else { "skipped" }))
    };
    let Progress { files, downloaded, reused, bytes } = downloads;
    let (downloaded, bytes) = (counted(downloaded, "file", "files"), indicatif::HumanBytes(bytes));
    let downloads =
        (files > 0).then(|| format!("downloaded {downloaded} ({bytes}), {} from the cache", grouped(reused)));
    verdicts.iter().map(verdict).chain(downloads).collect()
}

pub fn text(summary: &Summary, engine: Engine, time: Duration, texts: &Texts) -> String {
    let mut lines = Vec::new();
    for mapping in &summary.mappings {
        // A sum over several matches could count a row twice. Each has its own line below.
        let is_miss = |count: &&Count| matches!(count.of, Tally::Unmatched { .. }) && count.rows > 0;
        let unmatched = unmatched(mapping).filter(|_| mapping.counts.iter().filter(is_miss).count() < 2);
        let figures = [
            rows_in(mapping).map(|rows| counted(rows, "row in", "rows in")),
            rows_out(mapping).map(|rows| format!("{} out", grouped(rows))),
            unmatched.map(|rows| format!("{} unmatched", grouped(rows))),
            Some(format!("{:.2} s", seconds(mapping.time))),
        ];
        lines.push(format!(
            "{}: {}",
            mapping.name,
            figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
        ));
        let remarks =
            mapping.counts.iter().filter(|count| count.rows > 0).filter_map(|count| remark(count, texts));
        lines.extend(
            remarks.chain(mapping.outputs.iter().filter_map(written)).map(|line| format!("  {line}")),
        );
        lines.extend(mapping.stages.iter().map(|stage| {
            format!(
                "  {:>7.2} s {:>13} {:4}  {}",
                seconds(stage.time),
                grouped(stage.rows),
                if stage.rows == 1 { "row" } else { "rows" },
                work(stage, texts)
            )
        }));
    }
    lines.extend(crate::cli::shifts::lines(&summary.shifts));
    lines.push(format!("finished on {} in {:.2} s", engine.title(), seconds(time)));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn work(stage: &Timing, texts: &Texts) -> String {
    match &stage.work {
        Work::Read(source) => format!("read {source}"),
        Work::Stage => stage.span.map(|span| texts.excerpt(span)).unwrap_or_default(),
        Work::Write(output) => format!("write {output}"),
    }
}

fn remark(count: &Count, texts: &Texts) -> Option<String> {
    let at = position(count.span, texts).map(|position| format!(" at {position}")).unwrap_or_default();
    Some(match &count.of {
        Tally::Unmatched { fate } => {
            format!("{fate} {}{at}", counted(count.rows, "unmatched row", "unmatched rows"))
        }
        Tally::Repaired { source } => {
            format!("repaired {} in {source}", counted(count.rows, "invalid geometry", "invalid geometries"))
        }
        Tally::LostInCast => {
            let sample =
                count.sample.as_ref().map(|sample| format!(", such as {sample}")).unwrap_or_default();
            format!("try_cast{at} turned {} to NULL{sample}", counted(count.rows, "value", "values"))
        }
        _ => return None,
    })
}

fn written(output: &Output) -> Option<String> {
    let rows = counted(output.rows, "row", "rows");
    match &output.place {
        Place::Screen(_) => None,
        Place::File(path) => Some(format!("wrote {rows} to {}", path.display())),
        Place::Table(table) => Some(format!("wrote {rows} to table {table}")),
    }
}

/// docs/command.md describes these fields, which schedulers depend on.
pub fn json(summary: &Summary, texts: &Texts) -> Value {
    let mapping = |mapping: &MappingSummary| {
        let list = |item: &dyn Fn(&Count, Option<String>) -> Option<Value>| -> Value {
            mapping.counts.iter().filter_map(|count| item(count, position(count.span, texts))).collect()
        };
        let output = |Output { name, rows, place }: &Output| match place {
            Place::Screen(_) => json!({ "name": name, "rows": rows }),
            Place::File(path) => json!({ "name": name, "rows": rows, "file": path.to_string_lossy() }),
            Place::Table(table) => json!({ "name": name, "rows": rows, "table": table }),
        };
        let stage = |it: &Timing| json!({ "stage": work(it, texts), "at": position(it.span, texts), "rows": it.rows, "seconds": seconds(it.time) });
        json!({
            "name": mapping.name,
            "rows_in": rows_in(mapping),
            "rows_out": rows_out(mapping),
            "unmatched": unmatched(mapping).unwrap_or(0),
            "seconds": seconds(mapping.time),
            "outputs": mapping.outputs.iter().map(output).collect::<Value>(),
            "stages": mapping.stages.iter().map(stage).collect::<Value>(),
            "matches": list(&|count, at| match count.of {
                Tally::Unmatched { fate } => Some(json!({ "at": at, "unmatched": count.rows, "fate": fate })),
                _ => None,
            }),
            "repaired": list(&|count, _| match &count.of {
                Tally::Repaired { source } => Some(json!({ "source": source, "geometries": count.rows })),
                _ => None,
            }),
            "lost_in_casts": list(&|count, at| {
                (count.of == Tally::LostInCast).then(|| json!({ "at": at, "values": count.rows, "sample": count.sample }))
            }),
        })
    };
    summary.mappings.iter().map(mapping).collect()
}
