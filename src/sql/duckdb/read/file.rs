//! DuckDB's readers, set up as a file's description says.

use std::path::{Path, PathBuf};

use super::convert::is_too_long_for_float;
use super::{Scan, guards, spelling, stored, wanted_type};
use crate::catalog::{
    DelimitedLayout, FileLocation, FilePart, Format, GdalLayer, JsonLayout, JsonNesting, Links, MIXED,
    NULL_PARTITION, Notation, Reader, TableName, is_pattern, partition_column,
};
use crate::ir::Source;
use crate::sql::{FILES, quote};
use crate::types::Type;

pub fn scan(source: &Source, location: &FileLocation) -> Scan {
    let Some(facts) = source.description.as_ref().and_then(|description| description.file.as_ref()) else {
        let path = stand_in(location).unwrap_or(location.path.clone());
        return undescribed(source, &FileLocation { path, ..location.clone() });
    };
    // Where all of a pattern's files are alike, a compiled script also reads those that come later.
    let are_alike = matches!(
        &facts.parts[..],
        [FilePart { reader: Reader::Delimited(_) | Reader::Json(_) | Reader::Parquet { .. }, .. }]
    );
    let kept =
        facts.pattern.as_ref().filter(|pattern| pattern.is_exact && are_alike && facts.copied.is_empty());
    let mut setup = guards::against_stale_files(facts, kept.is_some());
    let mut items = Vec::new();
    for part in &facts.parts {
        let first = items.len();
        let paths = match &part.paths[..] {
            _ if let Some(pattern) = kept => quote::text(&plain_path(&pattern.glob)),
            [path] => path_literal(path),
            paths => format!("[{}]", list(paths.iter().map(|path| path_literal(path)))),
        };
        let is_mixed =
            |name: &str| stored(source, name).is_some_and(|it| it.ty == Type::Float && it.stored_as == MIXED);
        match &part.reader {
            Reader::Delimited(layout) => {
                setup.extend(guards::against_other_header(
                    layout,
                    &paths,
                    kept.is_none() && part.paths.len() == 1,
                ));
                let texts = delimited(location, part, layout, &paths, |_| None);
                setup.extend(guards::against_other_values(source, part, &texts).filter(|_| !layout.is_xyz));
                items.push(delimited(location, part, layout, &paths, |name| parsed_by_reader(source, name)));
            }
            Reader::Json(layout) => {
                setup.extend(guards::against_other_values(
                    source,
                    part,
                    &json(part, layout, &paths, |_| true),
                ));
                items.push(json(part, layout, &paths, is_mixed));
            }
            Reader::Parquet { partitions } => items.push(parquet(&paths, partitions)),
            Reader::Gdal(layer) => items.extend(part.paths.iter().map(|path| gdal_call(path, layer))),
            Reader::Duckdb(table) => {
                for path in &part.paths {
                    let (statement, database) = attach(path);
                    setup.push(statement);
                    items.push(quote::table(&TableName([&[database][..], &table.0].concat())));
                }
            }
        }
        // A union refuses geometry whose types spell one CRS in two ways, and rounds numbers.
        let plain = list(part.columns.iter().filter_map(|(name, ty)| match ty {
            Type::Geometry => Some(format!("{0}::geometry AS {0}", quote::name(name))),
            _ => is_mixed(name).then(|| as_float(source, name)),
        }));
        if !plain.is_empty() && (facts.parts.len() > 1 || items.len() > 1) {
            items[first..]
                .iter_mut()
                .for_each(|item| *item = format!("(SELECT * REPLACE ({plain}) FROM {item})"));
        }
    }
    let from = match &items[..] {
        [only] => only.clone(),
        _ => format!("(FROM {})", items.join("\n  UNION ALL BY NAME FROM ")),
    };
    Scan { setup, from }
}

/// A column that is floats in only some of the files. By way of text, a four-byte 0.1 stays 0.1.
fn as_float(source: &Source, name: &str) -> String {
    let (column, before) =
        (quote::name(name), quote::text(&format!("column `{name}` of `{}` holds ", source.name)));
    let after =
        "', a whole number too long for the floats of its other files; make a source for each kind of file'";
    format!(
        "CASE WHEN {} THEN error(concat({before}, {column}, {after})) ELSE {column}::text::float8 END AS {column}",
        is_too_long_for_float(&format!("{column}::text"))
    )
}

/// The type as which the CSV reader itself parses a column, if it does: that is quicker than
/// converting text, and shorter to read.
pub fn parsed_by_reader(source: &Source, name: &str) -> Option<Type> {
    let parts = &source.description.as_ref()?.file.as_ref()?.parts;
    let (spelling, found) = (spelling(source, name)?, &stored(source, name)?.ty);
    let is_plain = spelling.notation == Notation::Standard && !spelling.padded && *found != Type::Text;
    let is_delimited = parts.iter().all(|part| matches!(part.reader, Reader::Delimited(_)));
    let wanted = wanted_type(source, name)?;
    (is_plain && is_delimited && (wanted == *found || (found, &wanted) == (&Type::Int, &Type::Float)))
        .then_some(wanted)
}

/// One file, for a reader that takes patterns.
pub fn path_literal(path: &Path) -> String {
    quote::text(&glob::Pattern::escape(&plain_path(path)).replace("[]]", "]"))
}

/// DuckDB would take a leading `~` for the home folder, and `s3:` or the like for a URL.
pub fn plain_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    if path.is_relative() && (text.starts_with('~') || text.contains(':')) {
        format!("./{text}")
    } else {
        text.into()
    }
}

pub fn parquet_call(paths: &str) -> String {
    format!("read_parquet({paths}, hive_partitioning = false)")
}

/// DuckDB's own partitioning would also take the folders above the source, and let them hide columns.
fn parquet(paths: &str, partitions: &[String]) -> String {
    if partitions.is_empty() {
        return parquet_call(paths);
    }
    let value = |key: &String| {
        let folder = quote::text(&format!(r"^(?:.*[/\\])?{}=([^/\\]*)[/\\]", regex_syntax::escape(key)));
        let text = format!("url_decode(regexp_extract(\" file\", {folder}, 1))");
        let value = NULL_PARTITION.iter().fold(text, |text, null| format!("nullif({text}, '{null}')"));
        format!("{value} AS {}", quote::name(&partition_column(key)))
    };
    format!(
        "(SELECT * EXCLUDE \" file\", {}\n    FROM read_parquet({paths}, hive_partitioning = false, filename = ' file'))",
        list(partitions.iter().map(value))
    )
}

pub fn gdal_call(path: &Path, GdalLayer { driver, layer, options, keeps_wkb }: &GdalLayer) -> String {
    let mut arguments = vec![quote::text(&plain_path(path))];
    arguments.extend(layer.iter().map(|layer| format!("layer = {}", quote::text(layer))));
    arguments.extend(driver.iter().map(|driver| format!("allowed_drivers = [{}]", quote::text(driver))));
    if !options.is_empty() {
        arguments
            .push(format!("open_options = [{}]", list(options.iter().map(|option| quote::text(option)))));
    }
    arguments.extend(keeps_wkb.then(|| "keep_wkb = true".into()));
    format!("ST_Read({})", arguments.join(", "))
}

/// The statement that opens a `.duckdb` file, and the name that it then has.
pub fn attach(path: &Path) -> (String, String) {
    let name = format!("file {}", path.display().to_string().replace(char::is_control, " "));
    let path = quote::text(&plain_path(path));
    (format!("ATTACH IF NOT EXISTS {path} AS {} (TYPE duckdb, READ_ONLY)", quote::name(&name)), name)
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Leaves DuckDB nothing to guess.
pub fn csv_options(layout: &DelimitedLayout, skip: u64) -> String {
    let delimiter =
        if layout.delimiter == '\t' { "'\\t'".into() } else { quote::text(&layout.delimiter.to_string()) };
    let quote_mark = if layout.quotes { "'\"'" } else { "''" };
    let limits =
        layout.long_rows.map(|bytes| format!(", max_line_size = {bytes}, buffer_size = {}", bytes * 2));
    format!(
        "auto_detect = false, hive_partitioning = false, compression = 'none', header = false, skip = {skip},\n    \
         delim = {delimiter}, quote = {quote_mark}, escape = {quote_mark}{}",
        limits.unwrap_or_default()
    )
}

fn delimited(
    location: &FileLocation,
    part: &FilePart,
    layout: &DelimitedLayout,
    paths: &str,
    parsed_as: impl Fn(&str) -> Option<Type>,
) -> String {
    let type_of = |name| FILES.type_name(&parsed_as(name).unwrap_or(Type::Text));
    let mut columns: Vec<_> = match layout.is_xyz {
        true => ["x", "y", "z"].map(|name| (name.to_owned(), "float8".to_owned())).into(),
        false => part.columns.iter().map(|(name, _)| (name.clone(), type_of(name))).collect(),
    };
    let names = list(columns.iter().map(|(name, _)| quote::name(name)));
    let keeps_empty_text =
        location.settings.get("types").is_some_and(|types| types.eq_ignore_ascii_case("text"));
    let texts = list(columns.iter().map(|(name, _)| quote::text(name)));
    for &position in &layout.unused {
        columns.insert(position, (format!(" unused {position}"), "text".into()));
    }
    let columns = list(columns.iter().map(|(name, ty)| format!("{}: '{ty}'", quote::text(name))));
    let mut options = csv_options(layout, layout.skip);
    if !layout.always_quoted {
        options += ", allow_quoted_nulls = false";
    }
    if keeps_empty_text && !layout.is_xyz {
        options += &format!(", force_not_null = [{texts}]");
    }
    let reader = format!("read_csv({paths}, {options},\n    columns = {{{columns}}})");
    let filter = if layout.has_blank_rows {
        format!(" WHERE trim(concat({names}), ' ') <> ''")
    } else {
        String::new()
    };
    if layout.is_xyz {
        format!("(SELECT z, ST_Point(x, y) AS geom FROM {reader}{filter})")
    } else if filter.is_empty() && layout.unused.is_empty() {
        reader
    } else {
        format!("(SELECT {names} FROM {reader}{filter})")
    }
}

fn json(part: &FilePart, layout: &JsonLayout, paths: &str, as_text: impl Fn(&str) -> bool) -> String {
    let typed = |(name, ty): &(String, Type)| {
        let ty = if *ty != Type::Geometry && as_text(name) { &Type::Text } else { ty };
        (name.clone(), FILES.type_name(ty))
    };
    let structure = |fields: &[(String, String)]| {
        format!("STRUCT({})", list(fields.iter().map(|(name, ty)| format!("{} {ty}", quote::name(name)))))
    };
    let mut fields: Vec<_> = part.columns.iter().map(typed).collect();
    let mut selection = vec!["*".to_owned()];
    if layout.features {
        let geometry = fields.pop_if(|(_, ty)| ty == "geometry");
        let properties = fields.split_off(usize::from(layout.feature_ids));
        selection = fields.iter().map(|(name, _)| format!("id AS {}", quote::name(name))).collect();
        fields.iter_mut().for_each(|(name, _)| *name = "id".into());
        if !properties.is_empty() {
            selection.push("unnest(properties)".into());
            fields.push(("properties".into(), structure(&properties)));
        }
        selection.extend(
            geometry.map(|(name, _)| format!("ST_GeomFromGeoJSON(geometry) AS {}", quote::name(&name))),
        );
        fields.push(("geometry".into(), "json".into()));
    }
    let reader = |format: &str, fields: &[(String, String)]| {
        let columns =
            list(fields.iter().map(|(name, ty)| format!("{}: {}", quote::text(name), quote::text(ty))));
        let limit =
            layout.long_values.map(|bytes| format!(", maximum_object_size = {bytes}")).unwrap_or_default();
        format!(
            "read_json({paths}, format = '{format}', records = true, hive_partitioning = false, \
             compression = 'uncompressed'{limit},\n    columns = {{{columns}}})"
        )
    };
    let records = match &layout.nesting {
        JsonNesting::Lines => reader("newline_delimited", &fields),
        JsonNesting::Array => reader("array", &fields),
        JsonNesting::Under(keys) => {
            let array = format!("{}[]", structure(&fields));
            let ty = keys[1..].iter().rev().fold(array, |inner, key| structure(&[(key.clone(), inner)]));
            let path = quote::table(&TableName(keys.clone()));
            let document = reader("unstructured", &[(keys[0].clone(), ty)]);
            format!("(SELECT unnest(record) FROM (SELECT unnest({path}) AS record FROM {document}))")
        }
    };
    if layout.features { format!("(SELECT {} FROM {records})", selection.join(", ")) } else { records }
}

/// Where a script looks for a URL's file that mapc has not downloaded, if DuckDB alone can read it.
pub fn stand_in(location: &FileLocation) -> Option<PathBuf> {
    use Format::*;
    let is_single = matches!(location.remote.as_ref()?.links, Links::One(_));
    let is_plain = matches!(
        Format::of_path(&location.path)?,
        Csv | Tsv | Json | JsonLines | GeoJson | GeoPackage | FlatGeobuf | Parquet
    );
    let folder = location.path.iter().skip(1).map(|part| part.to_string_lossy().replace(':', "_"));
    (is_single && is_plain).then(|| std::iter::once("downloads".to_owned()).chain(folder).collect())
}

/// A file that was not there to look at: DuckDB works out its layout when the script runs.
fn undescribed(source: &Source, location: &FileLocation) -> Scan {
    let setting = |name| location.settings.get(name).map(String::as_str);
    let path = quote::text(&plain_path(&location.path));
    let mut setup = Vec::new();
    let from = match location.format() {
        Some(Format::Csv | Format::Tsv) => {
            let mut options = "header = true, sample_size = -1, union_by_name = true".to_owned();
            options.extend(
                setting("delimiter").map(|delimiter| format!(", delim = {}", quote::text(delimiter))),
            );
            options.extend(
                setting("encoding").map(|encoding| format!(", encoding = {}", quote::text(encoding))),
            );
            if setting("types").is_some() {
                options += ", all_varchar = true";
            } else if !source.columns.is_empty() {
                let declared =
                    list(source.columns.iter().map(|(name, _)| format!("{}: 'text'", quote::text(name))));
                options += &format!(", types = {{{declared}}}");
            }
            format!("read_csv({path}, {options})")
        }
        Some(Format::Json | Format::JsonLines) => {
            let reader = format!("read_json({path}, sample_size = -1, union_by_name = true)");
            match setting("records") {
                None => reader,
                Some(records) => {
                    let records =
                        quote::table(&TableName(records.split(['.', '/']).map(str::to_owned).collect()));
                    format!("(SELECT unnest(record) FROM (SELECT unnest({records}) AS record FROM {reader}))")
                }
            }
        }
        Some(Format::Parquet) if is_pattern(&location.path) => {
            format!("read_parquet({path}, union_by_name = true)")
        }
        Some(Format::Parquet) => parquet_call(&path),
        Some(Format::Duckdb) => {
            let (statement, database) = attach(&location.path);
            setup.push(statement);
            let table = setting("layer").unwrap_or(&source.name).split('.').map(str::to_owned);
            quote::table(&TableName([database].into_iter().chain(table).collect()))
        }
        _ => {
            let reader = gdal_call(
                &location.path,
                &GdalLayer { layer: setting("layer").map(str::to_owned), ..GdalLayer::default() },
            );
            format!("(SELECT COLUMNS(lambda name: name <> 'OGC_FID') FROM {reader})")
        }
    };
    Scan { setup, from }
}
