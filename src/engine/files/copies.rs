//! Copies in the cache of files that DuckDB cannot read as they are: unpacked, recoded or tidied.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::charset::Charset;
use super::listing::{files_within, format_of};
use super::memory::state_of;
use super::problem::{Problem, Result};
use super::xml::kml;
use crate::catalog::{FileLocation, Format};
use crate::engine::cache;
use crate::engine::scratch::Scratch;
use crate::types::same_name;

/// What one archive may unpack to: 200 times its size, within these bounds.
const UNPACKED_BYTES: std::ops::RangeInclusive<u64> = (1 << 30)..=(64 << 30);
const MAX_MEMBERS: usize = 100_000;

/// The copies of one state of one file.
pub struct Copies {
    folder: PathBuf,
    made: usize,
}

impl Copies {
    pub fn of(file: &Path, settings: &BTreeMap<String, String>) -> Self {
        Self::named(format!("{:?} {settings:?}", std::path::absolute(file).ok()), &[file])
    }

    /// Of files that `location` reads as one. A later batch that starts with the same file takes its place,
    /// but not that of its own half, which another run may be reading.
    pub fn of_batch(files: &[&Path], location: &FileLocation, halvings: usize) -> Self {
        Self::named(format!("{:?} {location:?} {halvings}", std::path::absolute(files[0]).ok()), files)
    }

    fn named(name: String, files: &[&Path]) -> Self {
        let real: Vec<_> =
            files.iter().map(|&file| fs::canonicalize(file).unwrap_or(file.to_owned())).collect();
        let (name, state) = (cache::digest(name), state_of(&real));
        Self { folder: cache::folder("copies").join(&name[..24]).join(&state[..16]), made: 0 }
    }

    /// A new path, which is the same on every run. Copies of the file's earlier states go.
    pub fn next(&mut self, name: &str) -> io::Result<PathBuf> {
        if !self.folder.exists() {
            let earlier = self
                .folder
                .parent()
                .and_then(|states| states.read_dir().ok())
                .into_iter()
                .flatten()
                .flatten();
            for state in earlier.filter(|state| state.path() != self.folder) {
                let _ = fs::remove_dir_all(state.path());
            }
            fs::create_dir_all(&self.folder)?;
        }
        self.made += 1;
        Ok(self.folder.join(format!("{}-{name}", self.made)))
    }

    pub fn write(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.next(name)?;
        if !path.exists() {
            cache::write(&path, fill)?;
        }
        Ok(path)
    }

    /// A whole folder or none.
    pub fn write_folder(&mut self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.next("files")?;
        if !path.exists() {
            let scratch = Scratch::within(&self.folder)?;
            let filled = scratch.path().join("files");
            fs::create_dir(&filled)?;
            fill(&filled)?;
            // Another run may have been quicker.
            fs::rename(filled, &path).or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(path)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn as_utf8(&mut self, path: &Path, charset: Option<Charset>) -> Result<PathBuf> {
        match charset.filter(|&charset| charset != Charset::UTF_8) {
            Some(charset) => {
                self.write("utf8.txt", |out| charset.recode(BufReader::new(File::open(path)?), out))
            }
            None => Ok(path.to_owned()),
        }
    }

    /// The data files in a zip or gzip archive, or else the file itself.
    pub fn unpacked(
        &mut self,
        path: &Path,
        format: Option<Format>,
        layer: Option<&str>,
    ) -> Result<Vec<PathBuf>> {
        let mut start = Vec::new();
        if path.is_file() && format.or(Format::of_path(path)) != Some(Format::Xlsx)
            || has_extension(path, "zip")
        {
            File::open(path)?.take(4).read_to_end(&mut start)?;
        }
        let mut allowance = allowance(path)?;
        match start[..] {
            [0x1f, 0x8b, ..] => {
                let name = if has_extension(path, "gz") { path.file_stem() } else { path.file_name() };
                let mut input = flate2::read::MultiGzDecoder::new(File::open(path)?);
                Ok(vec![self.write(&name.unwrap_or_default().to_string_lossy(), |out| {
                    copy_within(&mut input, out, &mut allowance)
                })?])
            }
            [b'P', b'K', 3, 4] => {
                data_files(&self.write_folder(|folder| unzip(path, folder, &mut allowance))?, format, layer)
            }
            _ if has_extension(path, "zip") => Err(Problem::new("it is not a zip archive")),
            _ => Ok(vec![path.to_owned()]),
        }
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// How many bytes an archive may unpack to.
pub fn allowance(archive: &Path) -> io::Result<u64> {
    Ok((archive.metadata()?.len() * 200).clamp(*UNPACKED_BYTES.start(), *UNPACKED_BYTES.end()))
}

pub fn too_much_unpacked() -> Problem {
    Problem::new("it unpacks to more than mapc allows: 200 times its size, at least 1 GB and at most 64 GB")
}

fn copy_within(input: &mut impl Read, out: &mut impl Write, allowance: &mut u64) -> Result<()> {
    let copied = io::copy(&mut input.take(*allowance + 1), out)?;
    *allowance =
        allowance.checked_sub(copied).ok_or_else(|| too_much_unpacked().help("unpack it yourself"))?;
    Ok(())
}

/// Links become plain files, so that nothing leads out of `folder`.
fn unzip(path: &Path, folder: &Path, allowance: &mut u64) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(io::Error::from)?;
    if archive.len() > MAX_MEMBERS {
        return Err(Problem::new(format!("it holds more than {MAX_MEMBERS} files")));
    }
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(io::Error::from)?;
        let name = member
            .enclosed_name()
            .ok_or_else(|| Problem::new("it holds a file whose path leads out of the archive"))?;
        if !member.is_dir() {
            let target = folder.join(name);
            fs::create_dir_all(target.parent().unwrap_or(folder))?;
            copy_within(&mut member, &mut File::create(target)?, allowance)?;
        }
    }
    Ok(())
}

/// The files of the stated format, else of the most telling one: a shapefile, not its read-me.
fn data_files(folder: &Path, stated: Option<Format>, layer: Option<&str>) -> Result<Vec<PathBuf>> {
    use Format::*;
    let mut files = files_within(folder)?;
    files.retain(|file| !(has_extension(file, "kml") && kml::is_index(file)));
    let likely = [
        Shapefile,
        FileGeodatabase,
        GeoPackage,
        FlatGeobuf,
        GeoJson,
        Gml,
        Parquet,
        MapInfo,
        SpatiaLite,
        GeoJsonLines,
        TopoJson,
        Kml,
        Gpx,
        Xyz,
        Xlsx,
        Tsv,
        Csv,
        JsonLines,
        Json,
        Xml,
    ];
    let of_format = |format| {
        let is_of = |file: &&PathBuf| format_of(file) == Some(format) && !has_extension(file, "txt");
        Some(files.iter().filter(is_of).cloned().collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    let texts: Vec<_> =
        files.iter().filter(|file| files.len() == 1 || has_extension(file, "txt")).cloned().collect();
    let found = stated.map_or_else(|| likely.into_iter().find_map(of_format), of_format).unwrap_or(texts);
    let stem = |file: &PathBuf| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let named: Vec<_> = found
        .iter()
        .filter(|file| layer.is_some_and(|layer| same_name(&stem(file), layer)))
        .cloned()
        .collect();
    match &found[..] {
        [] => Err(Problem::new("the archive holds no file of a format that mapc reads")),
        [_] => Ok(found),
        _ if !named.is_empty() => Ok(named),
        [first, ..] if stated.or(Format::of_path(first)) == Some(Xyz) || layer == Some("*") => Ok(found),
        _ => Err(Problem::no_layer(
            layer,
            &found.iter().map(stem).collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>(),
        )),
    }
}
