//! Describes the records of an XML document, such as the links of an Atom feed.

pub mod gpx;
pub mod kml;
mod table;

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use quick_xml::events::{BytesStart, Event};
use roxmltree::{Document, Node, ParsingOptions};

use super::charset::Charset;
use super::problem::{Problem, Result};
use super::{Examined, Examiner};
use table::Table;

/// The parser holds the whole document, several times over, and recurses into elements.
const MAX_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 200;

pub fn examine(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let text = text_of(path, examiner)?;
    let document = parse(&text)?;
    let steps = examiner.settings.records.as_deref().unwrap_or_default();
    let elements: Vec<_> = document.descendants().filter(|node| is_at(*node, steps)).collect();
    if elements.is_empty() {
        let message = if steps.is_empty() {
            "it needs `records=`".into()
        } else {
            format!("it has no element at `{}`", steps.join("/"))
        };
        let help =
            format!("name the element that makes a row, as in `records='{}'`", commonest_path(&document));
        return Err(Problem::new(message).help(help).setting("records"));
    }
    let mut table = Table::new(examiner.address);
    for element in elements {
        table.begin_row().map_err(|problem| problem.help("name a deeper element").setting("records"))?;
        table.add(element, "");
    }
    if table.is_empty() {
        return Err(Problem::new("its records have neither attributes nor text").setting("records"));
    }
    table.finish(examiner)
}

fn text_of(path: &Path, examiner: &mut Examiner) -> Result<String> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err(Problem::new(format!(
            "it is larger than the {} MB that mapc reads of XML",
            MAX_BYTES >> 20
        )));
    }
    Problem::utf8(&std::fs::read(as_utf8(path, examiner)?)?).map(str::to_owned)
}

/// The file, or a copy of it if the source or the file itself names another encoding.
pub fn as_utf8(path: &Path, examiner: &mut Examiner) -> Result<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(200).read_to_end(&mut start)?;
    let marked = encoding_rs::Encoding::for_bom(&start).map(|(encoding, _)| Charset::Web(encoding));
    let start = String::from_utf8_lossy(&start);
    let declaration = start.strip_prefix("<?xml").and_then(|rest| rest.split("?>").next());
    let name = declaration.and_then(|text| text.split_once("encoding")?.1.split(['"', '\'']).nth(1));
    // What could be read as ASCII is not UTF-16, whatever it says.
    let declared = name.and_then(Charset::named).filter(|charset| charset.is_ascii_compatible());
    examiner.copies.as_utf8(path, examiner.settings.encoding.or(marked).or(declared))
}

/// Visits each element with the names of those around it, holding no more than that in memory.
pub fn walk(input: impl BufRead, mut visit: impl FnMut(&[String], &BytesStart)) -> Result<()> {
    let (mut input, mut buffer, mut open) = (quick_xml::Reader::from_reader(input), Vec::new(), Vec::new());
    loop {
        match input.read_event_into(&mut buffer) {
            Ok(Event::Start(_)) if open.len() == MAX_DEPTH => {
                return Err(Problem::new(format!("its elements are nested more than {MAX_DEPTH} deep")));
            }
            Ok(Event::Start(tag)) => {
                visit(&open, &tag);
                open.push(tag.local_name().as_ref().to_owned());
            }
            Ok(Event::Empty(tag)) => visit(&open, &tag),
            Ok(Event::End(_)) => _ = open.pop(),
            Ok(Event::Eof) if open.is_empty() => return Ok(()),
            Ok(Event::Eof) => {
                return Err(Problem::new(format!("it is incomplete: <{}> does not end", open[0])));
            }
            Ok(_) => {}
            Err(error) => return Err(ill_formed(format!("{error}, at byte {}", input.error_position()))),
        }
        buffer.clear();
    }
}

pub fn parse(text: &str) -> Result<Document<'_>> {
    walk(text.as_bytes(), |_, _| {})?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text.trim_start(), options).map_err(ill_formed)
}

fn ill_formed(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("it is not well-formed XML: {error}"))
}

fn children<'a, 'x>(element: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    element.children().filter(move |child| child.tag_name().name() == name)
}

/// All the text within, CDATA included.
fn text_in(element: Node) -> String {
    element.descendants().filter(Node::is_text).filter_map(|text| text.text()).collect()
}

fn fault_at(element: Node, fault: &str) -> Problem {
    Problem::new(format!("line {} has {fault}", element.document().text_pos_at(element.range().start).row))
}

/// Whether the element's path ends in `steps`. Namespaces and their prefixes do not count.
fn is_at(node: Node, steps: &[String]) -> bool {
    let mut names = node.ancestors().take_while(Node::is_element).map(|element| element.tag_name().name());
    let fits = |step: &str, name: &str| {
        step == "*" || step.rsplit(':').next().is_some_and(|step| step.eq_ignore_ascii_case(name))
    };
    !steps.is_empty() && steps.iter().rev().all(|step| names.next().is_some_and(|name| fits(step, name)))
}

fn commonest_path(document: &Document) -> String {
    let mut counts = HashMap::new();
    for element in document.descendants().filter(Node::is_element).take(10_000) {
        let mut names: Vec<_> =
            element.ancestors().take_while(Node::is_element).map(|node| node.tag_name().name()).collect();
        names.reverse();
        *counts.entry(names).or_insert(0) += 1;
    }
    let best = counts.into_iter().min_by_key(|(names, count)| (-count, names.len(), names.clone()));
    best.map(|(names, _)| names.join("/")).unwrap_or_default()
}

/// A list as WKT writes it.
fn bracketed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    if items.is_empty() { "EMPTY".into() } else { format!("({})", items.join(",")) }
}
