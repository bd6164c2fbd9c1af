//! The one place that turns names, text and numbers into SQL.

use crate::catalog::TableName;

/// PostgreSQL cuts longer names without an error.
pub const MAX_POSTGRES_NAME_BYTES: usize = 63;

/// A name, quoted unless it is plain lower case and no engine's keyword.
pub fn name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_');
    let plain = name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_');
    if starts_well && plain && !KEYWORDS.split_ascii_whitespace().any(|keyword| keyword == name) {
        name.to_owned()
    } else {
        sqlite_name(name)
    }
}

/// A name that is always quoted, as GDAL writes them in a GeoPackage.
pub fn sqlite_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name in GDAL's own SQL.
pub fn gdal_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\\\""))
}

pub fn table(table: &TableName) -> String {
    table.0.iter().map(|part| name(part)).collect::<Vec<_>>().join(".")
}

/// `query` with its columns named `c0`, `c1` and so on, since PostgreSQL cuts long names.
pub fn numbered(query: &str, columns: usize) -> String {
    let names: Vec<_> = (0..columns).map(|index| format!("c{index}")).collect();
    format!("(\n{query}\n) AS q({})", names.join(", "))
}

/// What the `duckdb` program cannot be given, even in quotes: it takes the first for the end of the
/// input, and a line that starts with the second for Ctrl-C.
pub const UNSPEAKABLE: [&str; 2] = ["\0", "\n\x03"];

/// A text literal, or an expression where the text holds something [`UNSPEAKABLE`]. PostgreSQL scripts
/// set `standard_conforming_strings`.
pub fn text(text: &str) -> String {
    text_joined_by(text, "array_to_string")
}

/// The same, where `function` joins a list of texts.
pub fn text_joined_by(text: &str, function: &str) -> String {
    let literal = format!("'{}'", inside_text(text));
    if !UNSPEAKABLE.iter().any(|part| text.contains(part)) {
        return literal;
    }
    // Flat, where a chain of `||` would hit the engines' nesting limits.
    let pieces = literal.replace('\0', "', chr(0), '").replace('\x03', "', chr(3), '");
    format!("{function}(ARRAY[{pieces}], '')")
}

/// Input for the `duckdb` program, which takes a carriage return off the end of each line.
pub fn duckdb_input(sql: &str) -> String {
    sql.replace("\r\n", "\r\r\n")
}

/// Text for the inside of a literal that is written in pieces.
pub fn inside_text(text: &str) -> String {
    text.replace('\'', "''")
}

/// The body of a PostgreSQL function, in dollar quotes that it does not itself contain.
pub fn body(sql: &str) -> String {
    let mut tag = String::from("$");
    while sql.contains(&format!("{tag}$")) {
        tag.push('q');
    }
    format!("{tag}$ {sql} {tag}$")
}

/// An anonymous PL/pgSQL block, between dollar quotes that its body does not hold.
pub fn do_block(body: &str) -> String {
    let mut tags = (0..).map(|length| format!("$do{}$", "_".repeat(length)));
    let tag = tags.find(|tag| !body.contains(tag)).expect("the tags never end");
    format!("DO {tag}\n{body}\n{tag}")
}

/// An argument of one of `psql`'s backslash commands.
pub fn psql_argument(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\n', r"\n").replace('\r', r"\r"))
}

/// One line of comment.
pub fn comment(text: &str) -> String {
    format!("-- {}", text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " "))
}

/// Whose name a [`Type::Other`] holds: DuckDB prints its types in capitals, and PostgreSQL never does.
pub fn is_duckdb_type(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
}

/// Words that are not safe as a bare column name or alias on every engine.
const KEYWORDS: &str = "
    all analyse analyze and anti any array as asc asof asymmetric at authorization between
    bigint binary bit boolean both by case cast char character check coalesce collate collation
    column columns concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user dec decimal default
    deferrable desc describe distinct do else end except exists extract false fetch float for
    foreign freeze from full generated glob grant greatest group grouping grouping_id having
    ilike in initially inner inout int integer intersect interval into is isnull join lambda
    lateral leading least left like limit localtime localtimestamp map national natural nchar
    none normalize not notnull null nullif numeric offset on only or order out outer overlaps
    overlay pivot pivot_longer pivot_wider placing position positional precision primary
    qualify real references returning right row select semi session_user setof show similar
    smallint some struct substring summarize symmetric table tablesample then time timestamp to
    trailing treat trim true try_cast union unique unpack unpivot user using values varchar
    variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists
    xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
    alter cube current_path deallocate delete drop escape execute insert json_array json_exists
    json_object json_query json_table json_value listagg prepare recursive rollup skip uescape";
