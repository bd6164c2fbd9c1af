//! MapInfo's tables (`.tab`) and its interchange files (`.mif`). DuckDB's GDAL knows none of their
//! character sets, so it is given a header that names one which it leaves alone.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::{Layer, dbase, link, rework};
use crate::engine::files::charset::Charset;
use crate::engine::files::listing::{companion, required_companion};
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::{Examined, Examiner};

/// Its names for Windows code pages, in lower case. Others hold their number.
const CHARSETS: [(&str, &str); 14] = [
    ("neutral", "utf-8"),
    ("windowslatin1", "1252"),
    ("windowslatin2", "1250"),
    ("windowscyrillic", "1251"),
    ("windowsgreek", "1253"),
    ("windowsturkish", "1254"),
    ("windowshebrew", "1255"),
    ("windowsarabic", "1256"),
    ("windowsbalticrim", "1257"),
    ("windowsjapanese", "932"),
    ("windowssimpchinese", "936"),
    ("windowskorean", "949"),
    ("windowstradchinese", "950"),
    ("macroman", "macintosh"),
];

/// The lines before any data, each as its words in lower case.
struct Head(Vec<Vec<String>>);

pub fn mapinfo(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let head = Head::of(path)?;
    let charset = examiner.settings.encoding.map_or_else(|| head.charset(), Ok)?;
    let is_table = head.after("!table").is_some();
    let (copy, rows) =
        if is_table { table(path, &head, examiner)? } else { interchange(path, charset, examiner)? };
    let mut layer = Layer::chosen(&copy, "MapInfo File", examiner)?;
    // A table's own count includes deleted rows.
    layer.header.feature_count = if is_table { rows } else { rows.max(layer.header.feature_count) };
    layer.charset = is_table.then_some(charset);
    let fields =
        head.0.iter().skip_while(|words| !["fields", "columns"].contains(&words[0].as_str())).skip(1);
    layer.mark_logical(fields.map(|words| words.get(1).is_some_and(|ty| ty.starts_with("logical"))));
    rework::copy(layer, examiner)
}

fn table(path: &Path, head: &Head, examiner: &mut Examiner) -> Result<(PathBuf, i64)> {
    let attributes = match head.after("type").and_then(|words| words.first()).map(String::as_str) {
        Some("native" | "linked")
            if !head
                .0
                .iter()
                .any(|words| words[0].contains("isseamless") && words.contains(&"true".into())) =>
        {
            "dat"
        }
        Some("dbf") => "dbf",
        _ => {
            return Err(Problem::new(
                "it is a raster, a view or a link to other files, not a table with rows of its own",
            )
            .help("read the files that it names, or save a copy of it in MapInfo's own format"));
        }
    };
    let mut parts = vec![required_companion(path, attributes)?];
    if companion(path, "map").or(companion(path, "id")).is_some() {
        parts.extend([required_companion(path, "map")?, required_companion(path, "id")?]);
    }
    let rows = dbase::Table::open(&parts[0]).and_then(|mut table| table.each_row(|_, _| {}));
    let rows = rows.map_err(|_| Problem::new(format!("its .{attributes} file is damaged or incomplete")))?;
    let name = Path::new(path.file_stem().unwrap_or_default()).with_added_extension("tab");
    let folder = examiner.copies.write_folder(|folder| {
        for part in &parts {
            link(
                part,
                &folder.join(&name).with_extension(part.extension().unwrap_or_default().to_ascii_lowercase()),
            )?;
        }
        Ok(relabel(BufReader::new(File::open(path)?), &folder.join(&name), "ISO8859_1")?)
    })?;
    Ok((folder.join(name), rows.into()))
}

fn interchange(path: &Path, charset: Charset, examiner: &mut Examiner) -> Result<(PathBuf, i64)> {
    let name = Path::new(path.file_stem().unwrap_or_default()).with_added_extension("mif");
    let mut as_utf8 = |part: &Path| {
        examiner.copies.write("utf8.txt", |out| charset.recode(BufReader::new(File::open(part)?), out))
    };
    let (shapes, attributes) = (as_utf8(path)?, as_utf8(&required_companion(path, "mid")?)?);
    let folder = examiner.copies.write_folder(|folder| {
        fs::copy(&attributes, folder.join(&name).with_extension("mid"))?;
        Ok(relabel(BufReader::new(File::open(&shapes)?), &folder.join(&name), "Neutral")?)
    })?;
    let (mut rows, mut is_in_quotes) = (0, false);
    for line in BufReader::new(File::open(attributes)?).lines() {
        let line = line?;
        rows += i64::from(!is_in_quotes && !line.trim().is_empty());
        is_in_quotes ^= line.matches('"').count() % 2 == 1;
    }
    Ok((folder.join(name), rows))
}

/// Copies a `.tab` or `.mif` file with another name for its character set.
fn relabel(input: impl BufRead, to: &Path, charset: &str) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(to)?);
    for line in input.split(b'\n') {
        let line = line?;
        match words(&line).iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["!charset", _] => writeln!(out, "!charset {charset}")?,
            ["charset", _] => writeln!(out, "Charset \"{charset}\"")?,
            ["type", kind, "charset", _] => writeln!(out, "  Type {kind} Charset \"{charset}\"")?,
            _ => out.write_all(&[&line[..], b"\n"].concat())?,
        }
    }
    out.flush()
}

fn words(line: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(line)
        .to_lowercase()
        .replace('"', " ")
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

impl Head {
    fn of(path: &Path) -> io::Result<Self> {
        let lines =
            BufReader::new(File::open(path)?).split(b'\n').map_while(io::Result::ok).map(|line| words(&line));
        Ok(Self(
            lines
                .filter(|words| !words.is_empty())
                .take_while(|words| *words != ["data"])
                .take(10_000)
                .collect(),
        ))
    }

    /// The rest of the first line that starts with `word`.
    fn after(&self, word: &str) -> Option<&[String]> {
        self.0.iter().find(|words| words[0] == word).map(|words| &words[1..])
    }

    fn charset(&self) -> Result<Charset> {
        let of_rows = self.after("type").filter(|words| words.len() == 3 && words[1] == "charset");
        let name = of_rows
            .or(self.after("!charset"))
            .or(self.after("charset"))
            .and_then(<[_]>::last)
            .map_or("neutral", String::as_str);
        let known = CHARSETS.iter().find(|(own, _)| *own == name).map_or(name, |(_, common)| common);
        let charset = Charset::named(known).filter(|charset| charset.is_ascii_compatible());
        charset
            .ok_or_else(|| Problem::wrong_encoding(format!("mapc cannot decode its character set, {name}")))
    }
}
