//! The named columns of a row as it passes through a pipeline.

use std::collections::HashMap;
use std::rc::Rc;

use crate::check::declared::declarations::Declared;
use crate::check::expr::units::Frame;
use crate::check::{Checker, fold};
use crate::ir::{self, ColumnId, OutputColumn, Relation};
use crate::text::Span;
use crate::types::{Type, same_name};

pub const GEOM: &str = "geom";

#[derive(Clone, Debug)]
pub struct Slot {
    pub name: String,
    pub id: ColumnId,
    pub definition: Option<Span>,
    pub origin: Rc<str>,
}

/// The columns of a relation that was not seen.
#[derive(Clone, Debug)]
pub struct Unseen {
    pub row: ColumnId,
    /// By folded name.
    pub except: std::collections::BTreeMap<String, String>,
    /// Columns that it must have, since they are its key.
    pub key: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Entry {
    Named(Slot),
    Unseen(Unseen),
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// A dropped column leaves a gap.
    entries: Vec<Option<Entry>>,
    positions: HashMap<String, usize>,
    unseen: Vec<usize>,
    /// `project` has given `geom` its place.
    pub geom_placed: bool,
    /// A reported mistake hides some of its columns.
    pub lenient: bool,
    /// Why `geom` is absent, as help.
    pub no_geometry: Option<String>,
    /// Where columns that it once had were removed, by folded name.
    pub removed: HashMap<String, Span>,
}

impl Row {
    pub fn lenient() -> Self {
        Self { lenient: true, ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<&Slot> {
        match &self.entries[*self.positions.get(&fold(name))?] {
            Some(Entry::Named(slot)) => Some(slot),
            _ => None,
        }
    }

    /// Whether it certainly has the column.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
            || self.holder(name).is_some_and(|unseen| unseen.key.iter().any(|key| same_name(key, name)))
    }

    /// Adds a column, or replaces its namesake in place.
    pub fn set(&mut self, slot: Slot) {
        self.hide(&slot.name);
        let position = *self.positions.entry(fold(&slot.name)).or_insert(self.entries.len());
        if position == self.entries.len() {
            self.entries.push(None);
        }
        self.entries[position] = Some(Entry::Named(slot));
    }

    /// Adds a column at the end, in place of any namesake.
    pub fn set_last(&mut self, slot: Slot) {
        if let Some(position) = self.positions.remove(&fold(&slot.name)) {
            self.entries[position] = None;
        }
        self.set(slot);
    }

    pub fn remove(&mut self, name: &str, at: Span) {
        self.hide(name);
        self.removed.insert(fold(name), at);
        if let Some(position) = self.positions.remove(&fold(name)) {
            self.entries[position] = None;
        }
    }

    fn hide(&mut self, name: &str) {
        for &position in &self.unseen {
            if let Some(Entry::Unseen(unseen)) = &mut self.entries[position] {
                unseen.except.entry(fold(name)).or_insert_with(|| name.into());
            }
        }
    }

    pub fn add_unseen(&mut self, mut unseen: Unseen) {
        for slot in self.slots() {
            unseen.except.entry(fold(&slot.name)).or_insert_with(|| slot.name.clone());
        }
        self.unseen.push(self.entries.len());
        self.entries.push(Some(Entry::Unseen(unseen)));
    }

    /// The unseen columns that may include `name`.
    pub fn holder(&self, name: &str) -> Option<&Unseen> {
        self.unseen.iter().find_map(|&position| match &self.entries[position] {
            Some(Entry::Unseen(unseen)) if !unseen.except.contains_key(&fold(name)) => Some(unseen),
            _ => None,
        })
    }

    pub fn is_open(&self) -> bool {
        !self.unseen.is_empty()
    }

    /// In the order of the output.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let last = self.positions.get(GEOM).copied().filter(|_| !self.geom_placed);
        let others = (0..self.entries.len()).filter(move |&position| Some(position) != last);
        others.chain(last).filter_map(|position| self.entries[position].as_ref())
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.entries().filter_map(|entry| match entry {
            Entry::Named(slot) => Some(slot),
            Entry::Unseen(_) => None,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.slots().map(|slot| slot.name.as_str())
    }

    /// `name`, or where that is taken `SOURCE_name`.
    pub fn free_name(&self, source: &str, name: &str) -> String {
        let numbered = (2..).map(|number| format!("{source}_{name}_{number}"));
        let mut names = [name.to_owned(), format!("{source}_{name}")].into_iter().chain(numbered);
        names.find(|name| !self.has(name)).expect("the names never run out")
    }
}

/// What a reader of a relation gets.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub columns: Vec<ShapeColumn>,
    pub geom: Option<Frame>,
    /// Present if it has more columns than are known: those that it has not.
    pub unseen_except: Option<Vec<String>>,
    pub key: Vec<String>,
    pub lenient: bool,
    pub no_geometry: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ShapeColumn {
    pub name: String,
    pub ty: Type,
    pub definition: Option<Span>,
    pub origin: Rc<str>,
    /// What the data records of a stored geometry column.
    pub frame: Option<Frame>,
}

/// The columns of an unseen row that the pipeline has named.
pub struct Found {
    relation: Relation,
    origin: Rc<str>,
    ids: HashMap<String, ColumnId>,
    columns: Vec<(ColumnId, String)>,
}

impl Checker<'_> {
    /// Reads a relation under new column ids. One with a mistake gives a lenient row.
    pub fn read(&mut self, declared: Option<Declared>, span: Span) -> (ir::Input, Row) {
        let mut input =
            ir::Input { relation: Relation::Source(0), columns: Vec::new(), geom: None, unseen: None, span };
        let Some((declared, (relation, shape))) =
            declared.and_then(|declared| Some((declared, self.shape_of(declared, span)?)))
        else {
            self.current.frame.get_or_insert(Frame::Mistaken);
            return (input, Row::lenient());
        };
        input.relation = relation.clone();
        let name = self.declared.name_of(declared).text.clone();
        let origin: Rc<str> = format!("from `{name}`").into();
        let mut row =
            Row { lenient: shape.lenient, no_geometry: shape.no_geometry.clone(), ..Row::default() };
        if let Some(except) = &shape.unseen_except {
            let id = self.new_column(&name, Type::Unknown, span);
            let except = except.iter().map(|name| (fold(name), name.clone())).collect();
            row.add_unseen(Unseen { row: id, except, key: shape.key.clone() });
            let found = Found { relation, origin: origin.clone(), ids: HashMap::new(), columns: Vec::new() };
            self.found.insert(id, found);
            input.unseen = Some(id);
        }
        if let Some(frame) = &shape.geom {
            let id = self.new_column(GEOM, Type::Geometry, span);
            input.geom = self.admit_geometry(id, frame).then_some(id);
            row.set(Slot { name: GEOM.into(), id, definition: None, origin });
        } else if shape.lenient {
            self.current.frame.get_or_insert(Frame::Mistaken);
        }
        for column in &shape.columns {
            let id = self.new_column(&column.name, column.ty.clone(), column.definition.unwrap_or(span));
            input.columns.push((id, column.name.clone()));

            let name =
                row.get(&column.name).map_or(column.name.clone(), |_| row.free_name(&name, &column.name));
            row.set(Slot { name, id, definition: column.definition, origin: column.origin.clone() });
        }
        (input, row)
    }

    /// The row's column `name`, which an unseen relation is taken to have.
    pub fn find_column(&mut self, row: &Row, name: &str, span: Span) -> Option<Slot> {
        if let Some(slot) = row.get(name) {
            return Some(slot.clone());
        }
        let unseen = row.holder(name)?.row;
        let known = self.found[&unseen].ids.get(&fold(name)).copied();
        let id = known.unwrap_or_else(|| self.new_column(name, Type::Unknown, span));
        let found = self.found.get_mut(&unseen)?;
        if known.is_none() {
            found.ids.insert(fold(name), id);
            found.columns.push((id, name.into()));
            if let Relation::Source(source) = found.relation
                && self.declared.found_columns.insert((source, fold(name)))
            {
                self.program.sources[source].columns.push((name.into(), Type::Unknown));
            }
        }
        Some(Slot { name: name.into(), id, definition: None, origin: found.origin.clone() })
    }

    /// Adds the columns that were found by use, once no more can be.
    pub fn complete_input(&mut self, input: &mut ir::Input) {
        if let Some(found) = input.unseen.and_then(|unseen| self.found.remove(&unseen)) {
            input.columns.extend(found.columns);
        }
    }

    /// The row's `geom`, if that is a geometry.
    pub fn geom_of(&self, row: &Row) -> Option<ColumnId> {
        let id = row.get(GEOM)?.id;
        Some(id).filter(|&id| matches!(self.program.column(id).ty, Type::Geometry | Type::Error))
    }

    /// The row as an output, and as the shape that other mappings read.
    pub fn output(&mut self, name: &str, row: &Row) -> (ir::Output, Shape) {
        let geom = self.geom_of(row);
        let mut shape =
            Shape { lenient: row.lenient, no_geometry: row.no_geometry.clone(), ..Shape::default() };
        let mut columns = Vec::new();
        for entry in row.entries() {
            match entry {
                Entry::Named(slot) => {
                    columns.push(OutputColumn::Named { name: slot.name.clone(), id: slot.id });
                    if Some(slot.id) == geom && same_name(&slot.name, GEOM) {
                        self.use_column(slot.id);
                        shape.geom = Some(self.working_frame());
                        continue;
                    }
                    let ty = self.program.column(slot.id).ty.clone();
                    shape.columns.push(ShapeColumn {
                        name: slot.name.clone(),
                        frame: None,
                        ty,
                        definition: slot.definition,
                        origin: slot.origin.clone(),
                    });
                }
                Entry::Unseen(unseen) => {
                    let except: Vec<String> = unseen.except.values().cloned().collect();
                    shape.unseen_except.get_or_insert_with(|| except.clone());
                    columns.push(OutputColumn::Unseen { row: unseen.row, except });
                }
            }
        }
        (ir::Output { name: name.into(), columns, destinations: Vec::new() }, shape)
    }
}
