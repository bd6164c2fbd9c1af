//! Publishing files: each is written beside its target, and all are renamed into place at the end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{geopackage, relation};
use crate::catalog::{Description, FileLocation, Format};
use crate::engine::duckdb::DuckDb;
use crate::engine::scratch::Scratch;
use crate::engine::{Context, Error, Result};
use crate::sql::duckdb::write::FileRows;
use crate::types::{Type, same_name};

/// A run's files. Dropping it leaves every target as it was.
#[derive(Default)]
pub struct FileOutputs {
    /// By target, with links followed.
    files: BTreeMap<PathBuf, Pending>,
}

struct Pending {
    scratch: Scratch,
    format: Format,
    /// Each layer's name, and the file that holds it so far.
    layers: Vec<(String, PathBuf)>,
}

/// Finished files, which only need their renaming.
pub struct ReadyFiles {
    files: Vec<(PathBuf, PathBuf, Scratch)>,
    _turns: Vec<File>,
}

impl FileOutputs {
    /// Writes `rows` for the file `path`, which does not change yet. Returns how many there were.
    pub fn write(&mut self, rows: FileRows, path: &Path, duckdb: &mut DuckDb) -> Result<u64> {
        let failed = || format!("could not write {}", path.display());
        let target = resolve(path).context(failed)?;
        if !self.files.contains_key(&target) {
            let scratch = Scratch::within(folder_of(&target)).context(failed)?;
            self.files.insert(target.clone(), Pending { scratch, format: rows.format, layers: Vec::new() });
        }
        let pending = self.files.get_mut(&target).expect("just inserted");
        if pending
            .layers
            .iter()
            .any(|(layer, _)| rows.format != Format::GeoPackage || same_name(layer, rows.layer))
        {
            return Err(Error::data(format!("two outputs would both be written to {}", path.display()))
                .help("give each its own file, or its own layer of a GeoPackage"));
        }
        let file =
            pending.scratch.path().join(format!("{}.{}", pending.layers.len(), extension(rows.format)));
        let columns = actual_columns(rows, duckdb)?;
        let rows = FileRows { columns: Some(&columns), ..rows };
        duckdb.load_spatial_for(&columns)?;
        if matches!(rows.format, Format::GeoPackage | Format::FlatGeobuf) || !rows.setup().is_empty() {
            duckdb.load_spatial()?;
        }
        rows.setup().iter().try_for_each(|statement| duckdb.execute(statement))?;
        let written = duckdb.changes(&rows.copy_to(&file))?;
        if written == 0 && rows.format == Format::FlatGeobuf {
            fs::remove_file(&file).context(failed)?;
            duckdb.execute(&FileRows { is_empty: true, ..rows }.copy_to(&file))?;
        }
        if rows.format == Format::GeoPackage {
            geopackage::verify(&file, rows, written).context(failed)?;
            geopackage::declare_types(&file, rows).context(failed)?;
        }
        pending.layers.push((rows.layer.to_owned(), file));
        Ok(written)
    }

    /// Whether the file, or its layer, has rows now.
    pub fn has_rows(rows: FileRows, path: &Path, duckdb: &mut DuckDb) -> bool {
        let layer = (rows.format == Format::GeoPackage).then(|| ("layer".into(), rows.layer.into()));
        let settings = layer.into_iter().chain([("format".into(), extension(rows.format).into())]).collect();
        let file = FileLocation { path: path.to_owned(), settings, remote: None };
        matches!(super::describe(&file, duckdb), Some(Ok(Ok(Description { rows: Some(1..), .. }))))
    }

    /// Does all that can still fail. From here to the commit, other runs wait to write GeoPackages
    /// in the same folders, so that no run's layers are lost.
    pub fn prepare(self) -> Result<ReadyFiles> {
        let shared = self.files.iter().filter(|(_, pending)| pending.format == Format::GeoPackage);
        let folders: std::collections::BTreeSet<_> = shared.map(|(target, _)| folder_of(target)).collect();
        // Where a folder cannot be locked, the last run wins, and the file is still whole.
        let turns = folders
            .into_iter()
            .filter_map(|folder| File::open(folder).ok().filter(|folder| folder.lock().is_ok()))
            .collect();
        let mut files = Vec::new();
        for (target, Pending { scratch, format, layers }) in self.files {
            let failed = || format!("could not write {}", target.display());
            let Some((_, first)) = layers.first() else { continue };
            let file = match format {
                Format::GeoPackage => {
                    geopackage::assemble(&target, &layers, scratch.path()).context(failed)?
                }
                _ => first.clone(),
            };
            File::options().append(true).open(&file).and_then(|file| file.sync_all()).context(failed)?;
            if let Ok(old) = target.metadata() {
                #[cfg(unix)]
                keep_owner(&file, &old);
                fs::set_permissions(&file, old.permissions()).context(failed)?;
            }
            files.push((file, target, scratch));
        }
        Ok(ReadyFiles { files, _turns: turns })
    }
}

impl ReadyFiles {
    pub fn commit(self) -> Result<()> {
        for (file, target, _) in &self.files {
            fs::rename(file, target).context(|| format!("could not replace {}", target.display()))?;
        }
        Ok(())
    }
}

/// Only root may give a file away, and others only to their own groups.
#[cfg(unix)]
fn keep_owner(file: &Path, old: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, chown};
    let _ = chown(file, Some(old.uid()), Some(old.gid())).or_else(|_| chown(file, None, Some(old.gid())));
}

fn extension(format: Format) -> &'static str {
    Format::NAMES.iter().find(|(named, _)| *named == format).map_or("", |(_, names)| names[0])
}

/// The checked columns, with DuckDB's word on those whose type was not visible.
fn actual_columns(rows: FileRows, duckdb: &mut DuckDb) -> Result<Vec<(String, Type)>> {
    match rows.columns {
        Some(columns) if columns.iter().all(|(_, ty)| !ty.is_open() && !matches!(ty, Type::Other(_))) => {
            Ok(columns.to_vec())
        }
        _ => {
            let (columns, _) = relation::columns(&format!("(\n{}\n)", rows.query), duckdb)?;
            Ok(columns.into_iter().map(|column| (column.name, column.ty)).collect())
        }
    }
}

/// The real file that `path` names, with its folder made.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.metadata() {
        Ok(old) if !old.is_file() => Err(io::Error::other("it is a folder or a device, not a file")),
        Ok(old) if old.permissions().readonly() => Err(io::Error::other("it is read-only")),
        Ok(_) => fs::canonicalize(path),
        Err(_) => {
            let path = std::path::absolute(path)?;
            fs::create_dir_all(folder_of(&path))?;
            Ok(fs::canonicalize(folder_of(&path))?.join(path.file_name().unwrap_or_default()))
        }
    }
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}
