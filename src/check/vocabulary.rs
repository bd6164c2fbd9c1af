//! The words of the language, which the checker accepts and editors offer.

use std::fmt;

use crate::types::same_name;

/// A stage, a kind of match, a form of reduce or a declaration.
#[derive(Debug, PartialEq)]
pub struct Word {
    pub name: &'static str,
    pub doc: &'static str,
    pub settings: &'static [Setting],
}

#[derive(Debug, PartialEq)]
pub struct Setting {
    pub name: &'static str,
    pub doc: &'static str,
    pub value: Value,
}

/// What stands after a setting's `=`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    OneOf(&'static [&'static str]),
    Bool,
    Number,
    Length,
    Duration,
    Text,
    Crs,
    /// A column, or several in parentheses.
    Columns,
    /// A name that the setting introduces.
    NewName,
}

pub fn find(words: &'static [Word], name: &str) -> Option<&'static Word> {
    words.iter().find(|word| same_name(word.name, name))
}

/// An enum for the checker to match on, and the list of its words.
macro_rules! choices {
    ($choice:ident, $words:ident: $($variant:ident = $word:expr,)+) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum $choice {
            $($variant,)+
        }

        pub const $words: &[Word] = &[$($word,)+];

        impl $choice {
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$variant,)+].into_iter().find(|choice| same_name(choice.word().name, name))
            }

            pub fn word(self) -> &'static Word {
                &$words[self as usize]
            }
        }

        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(self.word().name)
            }
        }
    };
}

const fn word(name: &'static str, doc: &'static str, settings: &'static [Setting]) -> Word {
    Word { name, doc, settings }
}

const fn setting(name: &'static str, value: Value, doc: &'static str) -> Setting {
    Setting { name, doc, value }
}

pub const METRICS: &[&str] = &["ground", "planar"];
pub const REPROJECTED: &[&str] = &["all", "geom"];
pub const JOINS: &[&str] = &["inner", "left", "right", "full"];
pub const MODES: &[&str] = &["replace", "append", "upsert"];

const KEEP_UNMATCHED: Setting =
    setting("keep_unmatched", Value::Bool, "Whether rows with no candidate stay, with NULLs.");
const REJECTS: Setting =
    setting("rejects", Value::NewName, "Sends the rows that this stage removes to an output of that name.");
const MAX_DISTANCE: Setting = setting("max_distance", Value::Length, "The greatest distance, inclusive.");
const METRIC: Setting =
    setting("metric", Value::OneOf(METRICS), "`planar` measures in raw CRS units, not in ground metres.");
const K: Setting = setting("k", Value::Number, "How many candidates: 1, or 4 before `reduce idw`.");
const JOIN: Setting = setting("join", Value::OneOf(JOINS), "Which unmatched rows stay, as in SQL.");
const COERCE: Setting =
    setting("coerce", Value::Bool, "Whether text that must equal a number is read as one.");
const UNMATCHED: &[Setting] = &[KEEP_UNMATCHED, REJECTS];

choices! {
    MatchKind, MATCH_KINDS:
    Nearest = word(
        "nearest",
        "The `k` closest candidates.",
        &[K, MAX_DISTANCE, METRIC, KEEP_UNMATCHED, REJECTS],
    ),
    Within = word(
        "within",
        "Candidates at most `max_distance` away.",
        &[MAX_DISTANCE, METRIC, KEEP_UNMATCHED, REJECTS],
    ),
    Intersects = word("intersects", "Candidates that the row touches or overlaps.", UNMATCHED),
    Contains = word("contains", "Candidates that the row contains.", UNMATCHED),
    Inside = word("inside", "Candidates that the row lies inside.", UNMATCHED),
    Key = word(
        "key",
        "Candidates with equal values: `on base.category = code`.",
        &[JOIN, COERCE, KEEP_UNMATCHED, REJECTS],
    ),
    Custom = word("custom", "Candidates for which the `on` condition holds.", UNMATCHED),
}

impl MatchKind {
    /// Whether it pairs by geometry, and not by an `on` condition.
    pub fn is_spatial(self) -> bool {
        match self {
            Self::Nearest | Self::Within | Self::Intersects | Self::Contains | Self::Inside => true,
            Self::Key | Self::Custom => false,
        }
    }
}

const IDW: &[Setting] = &[
    setting("power", Value::Number, "How fast weight falls with distance; 2 by default."),
    setting("epsilon", Value::Length, "Smaller distances count as this one; 0.001 by default."),
];

pub const CLASHES: &[&str] = &["replace", "rename"];
const CLASH: Setting =
    setting("clash", Value::OneOf(CLASHES), "`rename` adds `name_1` where the row has a `name` already.");

choices! {
    ReduceForm, REDUCE_FORMS:
    None = word("none", "A row per pair. Unmatched rows are dropped.", &[CLASH]),
    First = word("first", "The first candidate: by `by`, then distance, then key.", &[CLASH]),
    Agg = word("agg", "Aggregates over the candidates.", &[CLASH]),
    Idw = word("idw", "Inverse distance weighting over the nearest candidates.", IDW),
}

impl ReduceForm {
    /// `kind` is `None` where the match has no valid one.
    pub fn may_follow(self, kind: Option<MatchKind>) -> bool {
        self != Self::Idw || kind == Some(MatchKind::Nearest)
    }
}

pub const PLACES: &[&str] = &["same", "last"];
const PLACE: Setting = setting("place", Value::OneOf(PLACES), "Where a replaced column stands afterwards.");
const PART: Setting = setting("part", Value::NewName, "Adds a column that numbers the parts from 1.");

/// The settings of `match`, `reduce` and `into` depend on their second word.
pub const STAGES: &[Word] = &[
    word("match", "Finds each row's candidates in another source.", &[]),
    word("reduce", "Collapses the candidates of the `match` before it.", &[]),
    word("project", "Keeps exactly these columns, in this order.", &[]),
    word("derive", "Adds or replaces columns.", &[PLACE]),
    word("drop", "Removes columns.", &[]),
    word("where", "Keeps the rows for which the condition is true.", &[REJECTS]),
    word("sort", "Orders the rows. NULLs come last.", &[]),
    word("limit", "Keeps the first rows.", &[]),
    word("group", "A row per group: `group by a agg count(*) as n`.", &[]),
    word("distinct", "Keeps the first row of each: `distinct by a, geom`.", &[REJECTS]),
    word("append", "Adds another source's rows, matching columns by name.", &[]),
    word("explode", "A row per geometry part.", &[PART]),
    word("into", "Writes the rows to a file or a table.", &[]),
];

const OUTPUT_CRS: Setting = setting("crs", Value::Crs, "The CRS to write, if not the working CRS.");
const FORMAT: Setting = setting("format", Value::Text, "The format, where the extension does not say.");

pub const INTO_FILE: &[Setting] =
    &[setting("layer", Value::Text, "The layer's name; the mapping's by default."), OUTPUT_CRS, FORMAT];

pub const INTO_TABLE: &[Setting] = &[
    setting("mode", Value::OneOf(MODES), "What happens to a table that exists."),
    setting("key", Value::Columns, "The columns that identify a row."),
    setting("update", Value::Columns, "The columns that `mode=upsert` overwrites; all by default."),
    OUTPUT_CRS,
];

/// Of every source.
pub const SOURCE: &[Setting] = &[
    setting("key", Value::Columns, "The columns that identify a row. Ties go to the lowest key."),
    setting("geometry", Value::Columns, "The geometry, WKT, WKB or GeoJSON column, or `none`."),
    setting("x", Value::Columns, "The column of eastings or longitudes."),
    setting("y", Value::Columns, "The column of northings or latitudes."),
    setting("crs", Value::Crs, "The CRS that the coordinates are stored in."),
    setting(
        "reproject",
        Value::OneOf(REPROJECTED),
        "`geom` leaves further geometry columns as they are stored.",
    ),
];

/// Of every file that is read.
pub const READ_FILE: &[Setting] = &[
    FORMAT,
    setting("layer", Value::Text, "The layer, sheet or table to read."),
    setting("encoding", Value::Text, "The text encoding, if not UTF-8."),
    setting("delimiter", Value::Text, "The character between fields."),
    setting("header", Value::Bool, "Whether the file has a row of column names, or the line that has them."),
    setting("footer", Value::Number, "How many rows at the end are not data."),
    setting("decimal", Value::Text, "The decimal mark, `'.'` or `','`, where the numbers leave it open."),
    setting("dates", Value::OneOf(&["dmy", "mdy"]), "Whether 01/02/2024 has the day or the month first."),
    setting("records", Value::Text, "The path to the records in a JSON or XML file."),
    setting("types", Value::Text, "`text` reads every column as text."),
    setting("partial", Value::Bool, "Whether some pages of a server's answer are enough."),
];

/// Of every source that is downloaded.
pub const DOWNLOAD: &[Setting] = &[
    setting("refresh", Value::Duration, "How long a download is used without asking the server again."),
    setting(
        "headers",
        Value::Text,
        "Request headers, as `'Name: value'`; `${NAME}` comes from the environment.",
    ),
    setting("header_hosts", Value::Text, "Other hosts in a list of links that may get the headers."),
];

/// Of every codelist.
pub const CODELIST: &[Setting] = &[
    setting("default", Value::Text, "The value where nothing fits; NULL by default."),
    setting("case_sensitive", Value::Bool, "Whether letter case counts; false by default."),
];

pub const CODELIST_FILE: &[Setting] = &[
    setting("key", Value::Columns, "The column of codes."),
    setting("value", Value::Columns, "The column of values."),
];

pub const MAPPING: &[Setting] = &[
    setting("every", Value::Duration, "How often the mapping is due, such as `168h`."),
    setting("crs", Value::Crs, "The working CRS of this mapping."),
];

pub const IMPORT: &[Setting] =
    &[setting("config", Value::Text, "The main config that a YAML file goes with.")];

pub const DECLARATIONS: &[Word] = &[
    word("crs", "The working CRS of this file's mappings.", &[]),
    word("param", "A constant that `--param` can override.", &[]),
    word("import", "Adds the declarations of another `.map` or YAML file.", IMPORT),
    word("source", "Names a file or a table.", SOURCE),
    word("codelist", "Translates codes, by rules or from a file. Call it as a function.", CODELIST),
    word("mapping", "A named pipeline over a base.", MAPPING),
];

pub const TYPES: &[&str] =
    &["bool", "int", "float", "decimal", "text", "date", "timestamp", "uuid", "json", "geometry"];

/// With their sizes in metres.
pub const LENGTH_UNITS: &[(&str, f64)] = &[
    ("m", 1.0),
    ("km", 1000.0),
    ("cm", 0.01),
    ("mm", 0.001),
    ("ft", 0.3048),
    ("yd", 0.9144),
    ("mi", 1609.344),
];

/// With their sizes in seconds.
pub const TIME_UNITS: &[(&str, f64)] =
    &[("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0), ("w", 604_800.0)];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::syntax::words;

    #[test]
    fn the_parser_and_the_checker_know_the_same_words() {
        for (parsed, checked) in [(words::STAGES, super::STAGES), (words::DECLARATIONS, super::DECLARATIONS)]
        {
            let parsed: BTreeSet<_> = parsed.iter().map(|keyword| keyword.word).collect();
            assert_eq!(parsed, checked.iter().map(|word| word.name).collect::<BTreeSet<_>>());
        }
    }
}
