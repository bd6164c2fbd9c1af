//! The first mapping that suits two layers.

use std::path::Path;

use super::layer::{Layer, identifier};
use crate::engine::{Error, Result};
use crate::format;
use crate::syntax::words::spell_name;
use crate::text::FileId;
use crate::types::same_name;

/// How many of the candidate's columns a first mapping takes.
const TAKEN_COLUMNS: usize = 4;

/// A formatted `.map` file for `folder`.
pub fn text(base: Layer, mut with: Layer, folder: &Path) -> Result<String> {
    if with.name == base.name {
        with.name += "_2";
    }
    let (rows, candidates) = (&base.name, &with.name);
    let mut names = base.columns.clone();
    let mut free_name = |wanted: &str| {
        let prefix = if same_name(wanted, candidates) { "" } else { candidates };
        let mut name = identifier(&format!("{prefix} {wanted}"));
        while names.iter().any(|taken| same_name(taken, &name)) {
            name.push('_');
        }
        names.push(name.clone());
        name
    };
    let (count, distance) = (free_name("count"), free_name("distance_m"));
    let shared = shared_column(&base, &with);
    let is_spatial = base.dimension.is_some() && with.dimension.is_some();
    let mut taken: Vec<_> =
        with.columns.iter().filter(|&column| is_spatial || Some(column) != shared).collect();
    taken.sort_by_key(|column| !names_a_thing(column, candidates));
    let item = |column: &&String| format!("other.{} as {}", spell_name(column), free_name(column));
    let mut items: Vec<_> = taken.iter().take(TAKEN_COLUMNS).map(item).collect();
    let counted = format!("reduce agg count(*) as {count}");
    let first = |items: &[String], by: &str| match items {
        [] => counted.clone(),
        _ => format!("reduce first {}{by}", items.join(", ")),
    };

    let (purpose, stages) = match (base.dimension, with.dimension) {
        (Some(0), Some(2)) => ("what it lies in among", format!("match intersects | {}", first(&items, ""))),
        (Some(_), Some(2)) => (
            "what it overlaps most among",
            format!("match intersects | {}", first(&items, " by overlap desc")),
        ),
        (Some(2), Some(_)) => ("how many it holds of", format!("match intersects | {counted}")),
        (Some(_), Some(_)) => {
            items.push(format!("round(distance, 1) as {distance}"));
            ("the nearest of", format!("match nearest | {}", first(&items, "")))
        }
        _ => {
            let key = spell_name(shared.ok_or_else(|| nothing_in_common(&base, &with))?);
            let pairing = format!("match key on base.{key} = other.{key} coerce=true");
            ("the row with the same key in", format!("{pairing} | {}", first(&items, "")))
        }
    };
    let name = format!("{rows}_with_{candidates}");
    let extension = if base.dimension.is_some() { "gpkg" } else { "csv" };
    let text = format!(
        "# For each row of {rows}, {purpose} {candidates}.\n{}{}\n\
         mapping {name} from {rows} with {candidates} {{\n{}\n| into file 'out/{name}.{extension}'\n}}\n",
        base.declaration(folder),
        with.declaration(folder),
        stages.replacen(" | ", "\n| ", 1),
    );
    Ok(format::text(FileId(0), &text).unwrap_or(text))
}

/// Such as `name`, `stop_name`, or `landuse` in the layer `landuse`.
fn names_a_thing(column: &str, layer: &str) -> bool {
    let column = identifier(column);
    layer.trim_end_matches('s') == column.trim_end_matches('s')
        || column.split('_').any(|word| ["name", "label", "title"].contains(&word))
}

/// Two unrelated tables often both have an `id` or a `name`, so any other column comes first.
fn shared_column<'a>(base: &Layer, with: &'a Layer) -> Option<&'a String> {
    let shared = with.columns.iter().filter(|name| base.columns.iter().any(|own| same_name(own, name)));
    shared.min_by_key(|name| ["id", "name", "fid"].iter().position(|common| same_name(name, common)))
}

fn nothing_in_common(base: &Layer, with: &Layer) -> Error {
    let bare = if base.dimension.is_none() { base } else { with };
    let message = format!("`{}` has no geometry, and the two share no column name to join on", bare.name);
    let help = format!(
        "its columns are {}; name those with coordinates `lon` and `lat`, or `x` and `y`",
        bare.columns.join(", ")
    );
    Error::data(message).help(help)
}
