//! One description of all the files of a source. Columns are matched by name.

use super::pages::check_complete;
use super::problem::{Problem, Result};
use super::settings::ReadSettings;
use super::values::Marks;
use super::{Examined, FoundColumn};
use crate::catalog::{
    Description, FileFacts, FilePart, GeometryFacts, MIXED, Reader, StoredColumn, WIDE_DECIMAL,
};
use crate::crs::Crs;
use crate::types::{Type, same_name};

/// Each file comes with its name for messages.
pub fn merge(files: Vec<(String, Examined)>, settings: &ReadSettings) -> Result<Description> {
    if !settings.is_partial {
        check_complete(
            &files.iter().filter_map(|(name, file)| Some((name.as_str(), file.page?))).collect::<Vec<_>>(),
        )?;
    }
    let mut merged: Vec<FoundColumn> = Vec::new();
    for (name, file) in &files {
        for column in &file.columns {
            match merged.iter_mut().find(|known| same_name(&known.stored.name, &column.stored.name)) {
                Some(known) => absorb(known, column).map_err(|problem| problem.in_file(name))?,
                None => merged.push(column.clone()),
            }
        }
    }
    let semicolons = files.iter().any(|(_, file)| file.prefers_decimal_comma);
    let marks = Marks::of(merged.iter().filter_map(|column| column.text.as_ref()), semicolons);
    for column in merged.iter_mut().filter(|column| has_no_values(&column.stored.ty)) {
        let ty = if column.stored.ty == Type::Null { Type::Text } else { Type::list(Type::Text) };
        *column = FoundColumn::typed(column.stored.name.clone(), ty);
    }
    let primary_geometry = files.iter().find_map(|(_, file)| file.primary_geometry.clone());
    let mut facts = FileFacts { parts: parts(&files, &merged), primary_geometry, ..FileFacts::default() };
    let decided = |FoundColumn { mut stored, text }| {
        if let Some((ty, spelling)) = text.map(|evidence| evidence.decide(marks, settings)) {
            stored.ty = ty;
            facts.spellings.insert(stored.name.clone(), spelling);
        }
        stored
    };
    let columns = merged.into_iter().map(decided).collect();
    let rows = files.iter().map(|(_, file)| file.rows).sum();
    Ok(Description { columns, rows, file: Some(facts), ..Description::default() })
}

/// The type that holds the values of both. Where there is none, JSON does, or for plain values text.
pub fn common_type(a: &Type, b: &Type) -> Type {
    match (a, b) {
        _ if a == b => a.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::List(a), Type::List(b)) => match common_type(a, b) {
            Type::Text if ![a, b].iter().all(|ty| matches!(***ty, Type::Text | Type::Null)) => Type::Json,
            Type::Json => Type::Json,
            element => Type::list(element),
        },
        (Type::Json | Type::List(_), _) | (_, Type::Json | Type::List(_)) => Type::Json,
        _ if a.is_number() && b.is_number() => Type::Float,
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
        _ => Type::Text,
    }
}

fn has_no_values(ty: &Type) -> bool {
    *ty == Type::Null || *ty == Type::list(Type::Null)
}

fn is_same_crs(a: &GeometryFacts, b: &GeometryFacts) -> bool {
    a.crs.as_ref().zip(b.crs.as_ref()).map_or(a.crs == b.crs, |(a, b)| a.is_same_as(b))
}

fn absorb(known: &mut FoundColumn, other: &FoundColumn) -> Result<()> {
    let (stored, name) = (&mut known.stored, &other.stored.name);
    match (&mut stored.geometry, &other.stored.geometry) {
        (Some(own), Some(theirs)) if own.geography != theirs.geography => {
            return Err(Problem::new(format!(
                "the edges of `{name}` are spherical in only some of the files"
            ))
            .help("make a source for each kind"));
        }
        (Some(own), Some(theirs)) if is_same_crs(own, theirs) => {
            own.shape = own.shape.filter(|_| own.shape == theirs.shape);
            own.is_covering_declared &= theirs.is_covering_declared && own.covering == theirs.covering;
            own.covering = own.covering.take().or(theirs.covering.clone());
        }
        (Some(own), Some(theirs)) => {
            let [own, theirs] =
                [&own.crs, &theirs.crs].map(|crs| crs.as_ref().map_or("no CRS".into(), Crs::name));
            return Err(Problem::new(format!("it has {theirs}, but the files before it have {own}"))
                .help("make a source for each CRS, and `append` them"));
        }
        (None, None) => {}
        _ => return Err(Problem::new(format!("`{name}` is geometry in only some of the files"))),
    }
    match (&mut known.text, &other.text) {
        (Some(own), Some(theirs)) => own.absorb(theirs),
        _ if stored.ty == Type::Null => known.text = other.text.clone(),
        _ if other.stored.ty == Type::Null => {}
        _ => known.text = None,
    }
    if (&stored.ty, &stored.stored_as) != (&other.stored.ty, &other.stored.stored_as) {
        stored.ty = common_type(&stored.ty, &other.stored.ty);
        let is_wide = stored.stored_as == WIDE_DECIMAL || other.stored.stored_as == WIDE_DECIMAL;
        stored.stored_as = if is_wide { WIDE_DECIMAL } else { MIXED }.into();
    }
    Ok(())
}

/// Files that follow each other and are alike share one call of their reader.
fn parts(files: &[(String, Examined)], merged: &[FoundColumn]) -> Vec<FilePart> {
    fn signature(column: &FoundColumn) -> (&str, &str) {
        (&column.stored.name, &column.stored.stored_as)
    }
    let are_alike = |(_, a): &(String, Examined), (_, b): &(String, Examined)| {
        a.reader == b.reader && a.columns.iter().map(signature).eq(b.columns.iter().map(signature))
    };
    let part = |alike: &[(String, Examined)]| {
        let first = &alike[0].1;
        let column = |own: &FoundColumn| {
            let common = merged.iter().find(|common| same_name(&common.stored.name, &own.stored.name));
            let StoredColumn { name, ty, .. } = &common.unwrap_or(own).stored;
            // JSON keys are matched exactly.
            let name = if matches!(first.reader, Reader::Json(_)) { &own.stored.name } else { name };
            (name.clone(), ty.clone())
        };
        let paths = alike.iter().map(|(_, file)| file.path.clone()).collect();
        FilePart { paths, columns: first.columns.iter().map(column).collect(), reader: first.reader.clone() }
    };
    files.chunk_by(are_alike).map(part).collect()
}
