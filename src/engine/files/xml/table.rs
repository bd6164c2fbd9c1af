//! Rows gathered from XML, which are copied as CSV.

use std::collections::HashMap;

use roxmltree::Node;
use url::Url;

use crate::catalog::{DelimitedLayout, Reader};
use crate::crs::Crs;
use crate::engine::files::delimited::{Cell, write_row};
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::common_shape;
use crate::engine::files::values::Evidence;
use crate::engine::files::{Examined, Examiner, FoundColumn, MAX_COLUMNS, unique_name};

#[derive(Default)]
pub struct Table<'a> {
    /// Where the document came from.
    address: Option<&'a Url>,
    columns: Vec<FoundColumn>,
    /// By name in lower case.
    positions: HashMap<String, usize>,
    rows: Vec<Vec<Option<String>>>,
    /// As WKT, one for each row, if the rows are features in longitude and latitude.
    shapes: Option<Vec<String>>,
}

impl<'a> Table<'a> {
    pub fn new(address: Option<&'a Url>) -> Self {
        Self { address, ..Self::default() }
    }

    pub fn of_features() -> Self {
        Self { shapes: Some(Vec::new()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn begin_row(&mut self) -> Result<()> {
        self.rows.push(Vec::new());
        self.check_width()
    }

    /// `shape` is WKT, or empty.
    pub fn begin_feature(&mut self, shape: String) -> Result<()> {
        self.shapes.get_or_insert_default().push(shape);
        self.begin_row()
    }

    fn check_width(&self) -> Result<()> {
        if self.columns.len() > MAX_COLUMNS { Err(Problem::too_wide()) } else { Ok(()) }
    }

    /// A column that is text unless it holds ISO dates, even where it looks like numbers.
    pub fn declare_text(&mut self, name: &str) {
        self.position(name, Evidence::for_strings);
    }

    fn position(&mut self, name: &str, evidence: fn() -> Evidence) -> usize {
        *self.positions.entry(name.to_lowercase()).or_insert_with(|| {
            self.columns.push(FoundColumn::text(name.into(), evidence()));
            self.columns.len() - 1
        })
    }

    /// A child's attributes and children are named after it, as in `link_href` and `author_name`.
    pub fn add(&mut self, element: Node, name: &str) {
        let inner = |inner: &str| if name.is_empty() { inner.to_owned() } else { format!("{name}_{inner}") };
        for attribute in element.attributes() {
            let is_link =
                matches!(attribute.name(), "href" | "src" | "url") && Url::parse(attribute.value()).is_err();
            let resolved = is_link.then(|| self.base(element)?.join(attribute.value()).ok()).flatten();
            self.set(&inner(attribute.name()), resolved.as_ref().map_or(attribute.value(), Url::as_str));
        }
        let text: String = element.children().filter(Node::is_text).filter_map(|text| text.text()).collect();
        let is_bare_child =
            !name.is_empty() && element.attributes().len() == 0 && element.first_element_child().is_none();
        if is_bare_child || !text.trim().is_empty() {
            self.set(if name.is_empty() { "text" } else { name }, &text);
        }
        let mut seen = HashMap::new();
        for child in element.children().filter(Node::is_element).take(MAX_COLUMNS + 1) {
            let own = child.tag_name().name();
            match seen.entry(own).and_modify(|count| *count += 1).or_insert(1) {
                1 => self.add(child, &inner(own)),
                count => self.add(child, &inner(&format!("{own}_{count}"))),
            }
        }
    }

    fn base(&self, element: Node) -> Option<Url> {
        let own = element.ancestors().filter_map(|node| node.attribute((roxmltree::NS_XML_URI, "base")));
        let outermost_first = own.collect::<Vec<_>>().into_iter().rev();
        outermost_first.fold(self.address.cloned(), |outer, base| {
            Url::options().base_url(outer.as_ref()).parse(base).ok()
        })
    }

    pub fn set(&mut self, name: &str, text: &str) {
        let position = self.position(name, Evidence::default);
        let row = self.rows.last_mut().expect("a row was begun");
        row.resize(row.len().max(position + 1), None);
        if row[position].is_some() {
            return self.set(&format!("{name}_2"), text);
        }
        row[position] = Some(text.trim().to_owned());
        self.columns[position].text.iter_mut().for_each(|evidence| evidence.see_cell(text.trim(), false));
    }

    pub fn finish(self, examiner: &mut Examiner) -> Result<Examined> {
        self.check_width()?;
        let Self { mut columns, mut rows, shapes, .. } = self;
        rows.iter_mut().for_each(|row| row.resize(columns.len(), None));
        if let Some(shapes) = shapes {
            let kinds = shapes.iter().filter_map(|shape| Some(shape.split_once(' ')?.0));
            let name = unique_name("geom", columns.iter().map(|column| column.stored.name.as_str()));
            let mut geometry = FoundColumn::geometry(name, Some(Crs::wgs84()), common_shape(kinds));
            geometry.stored.stored_as = "VARCHAR".into();
            columns.push(geometry);
            rows.iter_mut().zip(shapes).for_each(|(row, shape)| row.push(Some(shape)));
        }
        let path = examiner.copies.write("records.csv", |out| {
            for row in &rows {
                write_row(
                    out,
                    row.iter().map(|text| Cell { text: text.as_deref().unwrap_or_default(), quoted: true }),
                )?;
            }
            Ok(())
        })?;
        let longest = rows.iter().map(|row| row.iter().flatten().map(String::len).sum()).max().unwrap_or(0);
        let reader =
            Reader::Delimited(DelimitedLayout { always_quoted: true, ..DelimitedLayout::regular(longest) });
        Ok(Examined::new(&path, reader, columns, Some(rows.len() as u64)))
    }
}
