//! The parser: what it accepts, and what it says of the rest.

use mapc::diagnostics::Diagnostic;
use mapc::internals::files_among;
use mapc::internals::syntax::{self, ast};
use mapc::project::{Entry, Loader, Options};
use mapc::text::FileId;

use crate::support::repository;

const GRAMMAR: &str = include_str!("../../grammar/map.pest");
pub const TOUR: &str = include_str!("../fixtures/tour.map");

pub fn parse(text: &str) -> (ast::File, Vec<Diagnostic>) {
    syntax::parse(FileId(0), text)
}

#[track_caller]
pub fn parsed(text: &str) -> ast::File {
    let (file, diagnostics) = parse(text);
    let messages: Vec<_> =
        diagnostics.iter().map(|found| (&found.message, found.primary.span.start)).collect();
    assert!(messages.is_empty(), "{text}\n{messages:?}");
    file
}

/// The tree without its positions.
pub fn meaning(text: &str) -> String {
    let tree = format!("{:?}", parsed(text).items);
    tree.split("Span {").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest)).collect()
}

#[test]
fn the_whole_language_parses_in_any_case_and_with_any_line_ending() {
    let items = parsed(TOUR).items.len();
    assert_eq!(parsed(&format!("\u{feff}{}", TOUR.replace('\n', "\r\n"))).items.len(), items);
    assert_eq!(parsed(&TOUR.to_uppercase()).items.len(), items);
}

const MISTAKES: &[&str] = &[
    "derive (1 + as two",
    "derive (1 + 2 as two",
    "derive round(a, 2 | project b",
    "where a >",
    "where a is nul",
    "where a not 3",
    "where a adn b",
    "where a in 1, 2",
    "where a in (select id from b)",
    "where a between 1 or 2",
    "where a && b",
    "where end > 3",
    "derive case when a then 1 as b",
    "derive case when a 1 end as b",
    "derive cast(a int) as b",
    "derive a:: as b",
    "derive sum(a) over () as b",
    "derive a | 'x' as b",
    "project a b",
    "project a as 2020_pop",
    "project",
    "match",
    "match nearest k 3",
    "match nearest k=",
    "match key on",
    "reduce",
    "group a",
    "distinct a",
    "sort a nulls first",
    "into out",
    "order by a",
    "where a | frobnicate b",
    "projct a",
    "sorce a = file 'a.csv'\nsource b = file 'b.csv'",
    "source a = fil 'a.csv'",
    "source a file 'a.csv'",
    "source a = file",
    "source a = file 'a.csv' { id int }",
    "source a = file 'a.csv\nsource b = file './b.csv'",
    "source my-data = file 'a.csv'",
    "codelist c { 'a' => }",
    "codelist c",
    "mapping from a { project b }",
    "mapping m form a { project b }",
    "mapping m from a {\n  project b\nmapping n from a { project c }",
    "mapping m from a { where b = 'x }\nmapping n from a { where b = 'y' }",
    "mapping m from a { sql postgis $$ select 1 }",
    "mapping m from a { sql postgis 'select 1' }",
    "param x =",
    "/* note",
    "where a = “x”",
    "{\"version\":3,\"sources\":[\"a.js\"]}",
];

#[test]
fn each_mistake_gives_one_message_in_plain_words() {
    let mut report = String::new();
    for text in MISTAKES {
        let (_, diagnostics) = parse(text);
        report += &format!("{text}\n");
        for found in &diagnostics {
            let at = &text[found.primary.span.start..found.primary.span.end];
            report += &format!("    {} at `{at}`: {}\n", found.code.id(), found.message);
            report += &found.help.as_ref().map_or(String::new(), |help| format!("    help: {help}\n"));
        }
    }
    insta::assert_snapshot!(report);
    for text in MISTAKES {
        assert_eq!(parse(text).1.len(), 1, "{text}");
    }
}

#[test]
fn slips_are_fixed() {
    for (slip, fixed) in [
        ("source a = file \"a.csv\"", "source a = file 'a.csv'"),
        ("source a = file data/a.csv", "source a = file 'data/a.csv'"),
        ("source a = 'a.csv'", "source a = file 'a.csv'"),
        ("where a > 1\nproject a\nlimit 3", "where a > 1\n| project a\n| limit 3"),
        ("match nearest reduce agg count(*) as n", "match nearest | reduce agg count(*) as n"),
        ("where a == 1;", "where a = 1"),
        ("match nearest k: 3, max_distance=50 m", "match nearest k= 3 max_distance=50m"),
        ("project a, f(b,), | limit 1 |", "project a, f(b) | limit 1 "),
        ("where `a b` = ‘x’", "where \"a b\" = 'x'"),
        ("select a |> sort by a", "project a | sort  a"),
        ("derive a = b + 1", "derive b + 1 as a"),
        ("crs=EPSG:4326", "crs EPSG:4326"),
        ("codelist c { \"a\" => 'b'\n'c' -> 'd' }", "codelist c { 'a' => 'b'\n'c' => 'd' }"),
        ("mapping m from a\n  project b\n}}", "mapping m from a {\n  project b\n}"),
    ] {
        let mut text = slip.to_owned();
        for found in parse(slip).1.iter().rev() {
            let fix =
                found.fixes.iter().find(|fix| fix.certain).unwrap_or_else(|| panic!("{slip}: {found:?}"));
            text.replace_range(fix.edits[0].span.start..fix.edits[0].span.end, &fix.edits[0].replacement);
        }
        assert_eq!(text, fixed);
        parsed(&text);
    }
}

#[test]
fn keywords_of_stages_and_declarations_are_column_names() {
    for keyword in syntax::words::STAGES.iter().chain(syntax::words::DECLARATIONS) {
        let word = keyword.word;
        let text = format!(
            "mapping m from s {{\nproject\n{word},\n{word} as b\n| where {word} > max({word})\n| sort\n{word} desc\n\
             | group by a,\n{word} agg count(*) as {word}\n}}"
        );
        assert_eq!(parsed(&text).items.len(), 1);
    }
}

#[test]
fn declarations_and_a_pipeline_fit_on_one_line() {
    let text = "crs EPSG:4326 param r = 5m source a = file 'a.csv' x=lon source b = table s.t match nearest | limit 1";
    assert_eq!(parsed(text).items.len(), 5);
}

#[test]
fn limits_are_above_what_people_write_and_refuse_the_rest() {
    let check = || {
        let chain = |terms| format!("where {}", vec!["not a = 1"; terms].join(" or "));
        let nested =
            |open: &str, close: &str, depth| format!("where {}1{}", open.repeat(depth), close.repeat(depth));
        parsed(&chain(2_000));
        parsed(&format!("where a in ({})", vec!["1"; 10_000].join(", ")));
        parsed(&nested("f(", ")", syntax::MAX_NESTING));
        for text in [
            chain(3_000),
            nested("(", ")", 100_000),
            nested("case when a then ", " end", 1_000),
            nested("not ", "", 5_000),
            nested("", "::int", 5_000),
            " ".repeat(syntax::MAX_BYTES + 1),
        ] {
            let codes: Vec<_> = parse(&text).1.iter().map(|found| found.code.id()).collect();
            assert_eq!(codes, ["E0106"]);
        }
        // These would never finish if a failure deep inside were parsed again at each level.
        for open in
            ["cast(", "array[", "f(", "(select ", "a in (", "case ", "a[", "f(distinct ", "1 between ("]
        {
            assert_eq!(parse(&nested(open, "", 100)).1.len(), 1);
        }
        assert_eq!(parse(&"project | ".repeat(1_000)).1.len(), syntax::MAX_ERRORS + 1);
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn every_truncation_of_every_example_is_checked_in_plain_words() {
    let rules = GRAMMAR.lines().filter_map(|line| line.split_once(" ")).map(|(rule, _)| rule);
    let rules: Vec<_> =
        rules.filter(|rule| rule.contains('_')).chain(["EOI", "expr", "WHITESPACE"]).collect();
    let examples = files_among(&[repository().join("examples")]);
    assert!(examples.len() >= 10);
    let texts = examples.iter().map(|path| std::fs::read_to_string(path).unwrap());
    for text in texts.chain([TOUR.to_owned()]) {
        for (end, _) in text.char_indices() {
            let entry = Entry::Text { name: "cut".into(), content: text[..end].into() };
            let project =
                Loader::default().load(entry, Options { index: true, ..Options::default() }).unwrap();
            let checked = project.check(&Default::default());
            assert!(checked.program.is_some() || !checked.diagnostics.is_empty());
            for found in &checked.diagnostics {
                let span = found.primary.span;
                assert!(
                    checked.texts.get(span.file).content.get(span.start..span.end).is_some(),
                    "{found:?}"
                );
                let said = format!("{} {}", found.message, found.help.as_deref().unwrap_or_default());
                let mut words = said.split(|c| !syntax::words::continues_word(c));
                assert!(!words.any(|word| rules.contains(&word)), "{said}");
            }
        }
    }
}

#[test]
fn the_lists_of_words_agree_with_the_grammar() {
    use syntax::words::RESERVED;

    let keywords = GRAMMAR.lines().filter_map(|line| line.strip_prefix("kw_")?.split(' ').next());
    for word in keywords {
        assert_eq!(parse(&format!("append {word}")).1.is_empty(), !RESERVED.contains(&word), "{word}");
    }
}

#[test]
fn operators_bind_as_in_postgresql() {
    for (written, meant) in [
        ("a or b and not c = d", "a or (b and (not (c = d)))"),
        ("a - b - c * d ^ e", "(a - b) - (c * (d ^ e))"),
        ("a || b + c like d", "(a || (b + c)) like d"),
        ("a = b is null", "(a = b) is null"),
        ("a between b + 1 and c and d", "(a between (b + 1) and c) and d"),
        ("not a in (1) or -b::int[] > c[1]", "(not (a in (1))) or ((-(b::int[])) > (c[1]))"),
        ("a -> 'b' ->> 'c' != d", "json_get_text(json_get(a, 'b'), 'c') <> d"),
        ("a !~ b", "not regexp_matches(a, b)"),
        ("a IS NOT TRUE", "a is distinct from true"),
        ("extract(YEAR from date '2020-01-01')", "extract('year', cast('2020-01-01' as date))"),
        ("array[$x$it's$x$, current_date]", "['it''s', today()]"),
    ] {
        assert_eq!(meaning(&format!("where {written}")), meaning(&format!("where {meant}")), "{written}");
    }
    parsed(include_str!("../fixtures/pasted.map"));
}
