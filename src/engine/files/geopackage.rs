//! What DuckDB's GeoPackage writer cannot do: declare exact types, and keep a file's other layers.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use crate::sql::duckdb::write::{FileRows, NO_GEOMETRY};
use crate::sql::quote::sqlite_name as name;
use crate::types::{Type, same_name};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The tables whose `table_name` column says which layer a row is about, parents first.
const REGISTRIES: [&str; 5] =
    ["gpkg_contents", "gpkg_geometry_columns", "gpkg_ogr_contents", "gpkg_extensions", "gpkg_data_columns"];
const WKT2: &str = "definition_12_063";
const KINDS: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];

/// A file that nobody else sees yet, so that it needs no journal.
fn open_private(file: &Path) -> Result<Connection> {
    let database = Connection::open(file)?;
    database
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")?;
    Ok(database)
}

/// GDAL writes the spatial index, the extent and the count as it closes a file, and reports no failure to.
pub fn verify(file: &Path, rows: FileRows, written: u64) -> Result<()> {
    let database = open_private(file)?;
    let finished = "SELECT coalesce(feature_count, 0) = ?1 AND (NOT ?2 OR EXISTS (SELECT 1 FROM sqlite_schema
        WHERE type = 'trigger' AND name GLOB 'rtree_*_delete')) FROM gpkg_ogr_contents";
    let is_indexed = rows.main_geometry().is_some();
    match database.query_row(finished, params![written as i64, is_indexed], |row| row.get(0)) {
        Ok(true) => Ok(()),
        _ => Err("GDAL left it unfinished; the disk may be full".into()),
    }
}

/// Dates and timestamps were written as text in GeoPackage's own spelling, and geometry as being of
/// any kind. Only the declarations change.
pub fn declare_types(file: &Path, rows: FileRows) -> Result<()> {
    let database = open_private(file)?;
    let table: String = database.query_row("SELECT table_name FROM gpkg_contents", [], |row| row.get(0))?;
    let mut changes = Vec::new();
    for (column, ty) in rows.columns.into_iter().flatten() {
        match ty {
            Type::Date => changes.push((column.as_str(), "TEXT", "DATE")),
            Type::Timestamp => changes.push((column, "TEXT", "DATETIME")),
            _ => {}
        }
    }
    if let Some(column) = rows.main_geometry() {
        let codes = geometry_codes(&database, &table, column)?;
        let kinds: std::collections::BTreeSet<_> = codes.iter().map(|code| code % 1000).collect();
        let only = kinds
            .first()
            .filter(|_| kinds.len() == 1)
            .and_then(|&kind| KINDS.get(kind.checked_sub(1)? as usize));
        let kind = only.copied().unwrap_or("GEOMETRY");
        // 0 where no value has the dimension, 1 where all do, and else 2.
        let dimension = |bit| match codes.iter().filter(|&code| (code / 1000) & bit != 0).count() {
            0 => 0,
            count => 1 + u8::from(count < codes.len()),
        };
        let update = "UPDATE gpkg_geometry_columns SET geometry_type_name = ?, z = ?, m = ?";
        database.execute(update, params![kind, dimension(1), dimension(2)])?;
        changes.push((column, "GEOMETRY", kind));
    } else {
        database.execute_batch(&format!(
            "ALTER TABLE {} DROP COLUMN {NO_GEOMETRY}; DELETE FROM gpkg_geometry_columns;
             UPDATE gpkg_contents SET data_type = 'attributes'",
            name(&table)
        ))?;
    }
    let own_row = "type = 'table' AND name = ?1";
    let mut definition: String =
        database.query_row(&format!("SELECT sql FROM sqlite_schema WHERE {own_row}"), [&table], |row| {
            row.get(0)
        })?;
    for (column, old, new) in changes {
        definition =
            definition.replacen(&format!(" {} {old}", name(column)), &format!(" {} {new}", name(column)), 1);
    }
    database.execute_batch("PRAGMA writable_schema = ON")?;
    database.execute(&format!("UPDATE sqlite_schema SET sql = ?2 WHERE {own_row}"), [&table, &definition])?;
    Ok(())
}

/// The WKB type codes that occur. They follow a header whose length is in its flags.
fn geometry_codes(database: &Connection, table: &str, column: &str) -> Result<Vec<u32>> {
    let mut query =
        database.prepare(&format!("SELECT {0} FROM {1} WHERE {0} IS NOT NULL", name(column), name(table)))?;
    let (mut rows, mut codes) = (query.query([])?, std::collections::BTreeSet::new());
    let code = |blob: &[u8]| {
        let envelope = [0, 32, 48, 48, 64].get(usize::from(blob.get(3)? >> 1 & 7))?;
        let (&order, code) = blob.get(8 + envelope..)?.split_first()?;
        Some(if order == 1 { u32::from_le_bytes } else { u32::from_be_bytes }(*code.first_chunk()?))
    };
    while let Some(row) = rows.next()? {
        codes.insert(code(row.get_ref(0)?.as_blob()?).unwrap_or(0));
    }
    Ok(codes.into_iter().collect())
}

/// One file in `scratch` with all of `layers`, and the other layers that `target` has now.
pub fn assemble(target: &Path, layers: &[(String, PathBuf)], scratch: &Path) -> Result<PathBuf> {
    let (file, added) = match has_other_tables(target, layers)? {
        true => {
            let copy = scratch.join("all.gpkg");
            fs::copy(target, &copy)?;
            (copy, layers)
        }
        false => (layers[0].1.clone(), &layers[1..]),
    };
    for (layer, source) in added {
        let database = open_private(&file)?;
        database.execute("ATTACH ? AS new", [source.to_string_lossy()])?;
        database.execute_batch("BEGIN")?;
        remove_layer(&database, layer)?;
        add_layer(&database, layer)?;
        database.execute_batch("COMMIT")?;
    }
    Ok(file)
}

fn has_other_tables(target: &Path, layers: &[(String, PathBuf)]) -> Result<bool> {
    if !target.metadata().is_ok_and(|old| old.len() > 0) {
        return Ok(false);
    }
    // Opening it for writing lets SQLite settle any journal that a crash left beside it.
    let database = Connection::open_with_flags(target, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let others = "SELECT table_name FROM gpkg_contents UNION SELECT name FROM sqlite_schema
        WHERE type IN ('table', 'view') AND name NOT GLOB 'gpkg_*' AND name NOT GLOB 'rtree_*' AND name NOT GLOB 'sqlite_*'";
    let tables = texts(&database, others, [])
        .map_err(|error| format!("it exists, and is not a readable GeoPackage ({error})"))?;
    drop(database);
    let has_journal = |suffix| {
        Path::new(&format!("{}{suffix}", target.display()))
            .metadata()
            .is_ok_and(|file| suffix == "-wal" || file.len() > 0)
    };
    if has_journal("-wal") || has_journal("-journal") {
        return Err("another program, such as QGIS, has it open; close it there first".into());
    }
    Ok(tables.iter().any(|table| !layers.iter().any(|(layer, _)| same_name(layer, table))))
}

fn texts(
    database: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<Vec<String>> {
    database.prepare(query)?.query_map(parameters, |row| row.get(0))?.collect()
}

/// The statement that made the table, in the database `schema`.
fn definition(database: &Connection, schema: &str, table: &str) -> rusqlite::Result<Option<String>> {
    let query = format!(
        "SELECT sql FROM {schema}.sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE"
    );
    database.query_row(&query, [table], |row| row.get(0)).optional()
}

fn remove_layer(database: &Connection, layer: &str) -> Result<()> {
    let own_rows = "WHERE table_name = ? COLLATE NOCASE";
    if texts(database, &format!("SELECT data_type FROM main.gpkg_contents {own_rows}"), [layer])?
        .iter()
        .any(|kind| kind != "features" && kind != "attributes")
    {
        return Err(format!("its layer `{layer}` is a raster; choose another name with `layer=`").into());
    }
    if definition(database, "main", "gpkg_geometry_columns")?.is_some() {
        for column in texts(
            database,
            &format!("SELECT column_name FROM main.gpkg_geometry_columns {own_rows}"),
            [layer],
        )? {
            database.execute_batch(&format!(
                "DROP TABLE IF EXISTS main.{}",
                name(&format!("rtree_{layer}_{column}"))
            ))?;
        }
    }
    database.execute_batch(&format!("DROP TABLE IF EXISTS main.{}", name(layer)))?;
    for registry in REGISTRIES.iter().chain(&["gpkg_metadata_reference"]) {
        if definition(database, "main", registry)?.is_some() {
            database.execute(&format!("DELETE FROM main.{registry} {own_rows}"), [layer])?;
        }
    }
    Ok(())
}

fn add_layer(database: &Connection, layer: &str) -> Result<()> {
    let copy_rows = |table: &str, condition: &str, verb: &str| -> Result<()> {
        let columns = texts(
            database,
            "SELECT name FROM pragma_table_info(?1, 'new')
            WHERE name IN (SELECT name FROM pragma_table_info(?1, 'main'))",
            [table],
        )?;
        let columns = columns.iter().map(|column| name(column)).collect::<Vec<_>>().join(", ");
        let table = name(table);
        Ok(database.execute_batch(&format!(
            "{verb} INTO main.{table} ({columns}) SELECT {columns} FROM new.{table} {condition}"
        ))?)
    };
    let create = |table: &str| -> Result<bool> {
        let Some(sql) = definition(database, "new", table)? else { return Ok(false) };
        if definition(database, "main", table)?.is_none() {
            database.execute_batch(&sql)?;
        }
        Ok(true)
    };
    // A file with a CRS that the first version of WKT cannot spell has a second column of definitions.
    let has_wkt2 = |schema| {
        let query =
            format!("SELECT 1 FROM pragma_table_info('gpkg_spatial_ref_sys', ?) WHERE name = '{WKT2}'");
        database.prepare(&query)?.exists([schema])
    };
    let add_wkt2 = |schema| {
        database.execute_batch(&format!(
            "ALTER TABLE {schema}.gpkg_spatial_ref_sys ADD {WKT2} TEXT NOT NULL DEFAULT 'undefined'"
        ))
    };
    match (has_wkt2("main")?, has_wkt2("new")?) {
        (true, true) => {}
        (_, false) => add_wkt2("new")?,
        (false, true) => {
            add_wkt2("main")?;
            // SQLite needs a default to add the column. The standard allows none, and wants WGS 84 defined.
            database.execute_batch(&format!(
                "UPDATE main.gpkg_spatial_ref_sys AS own SET {WKT2} = coalesce(
                   (SELECT {WKT2} FROM new.gpkg_spatial_ref_sys WHERE srs_id = own.srs_id AND srs_id = 4326), 'undefined');
                 PRAGMA writable_schema = ON;
                 UPDATE main.sqlite_schema SET sql = replace(sql, ' DEFAULT ''undefined''', '') WHERE name = 'gpkg_spatial_ref_sys'"
            ))?;
            create("gpkg_extensions")?;
            copy_rows("gpkg_extensions", &format!("WHERE column_name = '{WKT2}'"), "INSERT")?;
        }
    }
    let renumbered = free_crs_number(database, has_wkt2("main")?)?;
    let missing = "WHERE srs_id IN (SELECT srs_id FROM new.gpkg_contents EXCEPT SELECT srs_id FROM main.gpkg_spatial_ref_sys)";
    copy_rows("gpkg_spatial_ref_sys", missing, "INSERT")?;
    for registry in REGISTRIES {
        if create(registry)? {
            copy_rows(registry, "WHERE table_name = (SELECT table_name FROM new.gpkg_contents)", "INSERT")?;
        }
    }
    create(layer)?;
    copy_rows(layer, "", "INSERT")?;
    for column in texts(database, "SELECT column_name FROM new.gpkg_geometry_columns", [])? {
        if let Some(number) = renumbered {
            let (column, number) = (name(&column), number.to_le_bytes());
            let relabelled = format!("CAST(substr({column}, 1, 4) || ? || substr({column}, 9) AS BLOB)");
            database
                .execute(&format!("UPDATE main.{} SET {column} = {relabelled}", name(layer)), [number])?;
        }
        // Copying the index's own tables is far quicker than building it again.
        let index = format!("rtree_{layer}_{column}");
        if create(&index)? {
            for part in ["node", "rowid", "parent"] {
                copy_rows(&format!("{index}_{part}"), "", "INSERT OR REPLACE")?;
            }
        }
    }
    for trigger in
        texts(database, "SELECT sql FROM new.sqlite_schema WHERE type = 'trigger' AND tbl_name = ?", [layer])?
    {
        database.execute_batch(&trigger)?;
    }
    Ok(())
}

/// Files number a CRS without an EPSG code as they please. If the new layer's number means another
/// CRS in the target, gives it a free one, and returns that.
fn free_crs_number(database: &Connection, has_wkt2: bool) -> Result<Option<i32>> {
    let differs = if has_wkt2 { format!("OR own.{WKT2} <> other.{WKT2}") } else { String::new() };
    let clash = format!("SELECT srs_id, (SELECT max(max(srs_id), 99999) + 1 FROM main.gpkg_spatial_ref_sys)
        FROM new.gpkg_contents JOIN new.gpkg_spatial_ref_sys AS own USING (srs_id)
        JOIN main.gpkg_spatial_ref_sys AS other USING (srs_id)
        WHERE srs_id > 0 AND (own.definition <> other.definition {differs}) AND NOT (upper(own.organization) = 'EPSG'
          AND upper(other.organization) = 'EPSG' AND own.organization_coordsys_id = other.organization_coordsys_id)");
    let Some((taken, free)) =
        database.query_row(&clash, [], |row| Ok((row.get::<_, i32>(0)?, row.get(1)?))).optional()?
    else {
        return Ok(None);
    };
    for table in ["gpkg_spatial_ref_sys", "gpkg_contents", "gpkg_geometry_columns"] {
        database.execute(&format!("UPDATE new.{table} SET srs_id = ? WHERE srs_id = ?"), [free, taken])?;
    }
    Ok(Some(free))
}
