//! The formatter, and `mapc fmt`.

use mapc::format;
use mapc::internals::syntax::{self, ast, tokens};
use mapc::text::FileId;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Finished, Project, repository};
use crate::syntax::{TOUR, meaning, parsed};

#[track_caller]
fn formatted(text: &str) -> String {
    syntax::print(&parsed(text))
}

fn comments(text: &str) -> Vec<String> {
    parsed(text).trivia.into_iter().map(|trivia| trivia.text).filter(|text| !text.is_empty()).collect()
}

#[track_caller]
fn assert_faithful(text: &str) {
    let once = formatted(text);
    assert!(meaning(&once) == meaning(text), "{text}\nchanged its meaning as\n{once}");
    assert_eq!(comments(&once), comments(text));
    let twice = formatted(&once);
    assert!(twice == once, "{}", similar::TextDiff::from_lines(&once, &twice).unified_diff());
}

#[test]
fn the_tour_is_in_canonical_form() {
    let once = formatted(TOUR);
    assert!(once == TOUR, "{}", similar::TextDiff::from_lines(TOUR, &once).unified_diff());
}

#[test]
fn line_endings_and_the_byte_order_mark_are_kept() {
    let windows = format!("\u{feff}{}", TOUR.replace('\n', "\r\n"));
    assert_eq!(format::text(FileId(0), &windows), Ok(windows));
}

#[test]
fn long_stages_wrap() {
    let text = "mapping m from s { match custom t on st_intersects(base.geom, geom) and base.opening_year >= first_year \
        and base.opening_year <= last_year and kind <> 'closed' where height > 5 | REDUCE agg jsonb_agg(jsonb_build_object(\
        'id', sensor_identifier, 'distance', round(distance, 2), 'name', coalesce(name, 'unnamed')) ORDER BY distance) AS near \
        | where highway in ('motorway', 'trunk', 'primary', 'secondary', 'tertiary', 'residential', 'living_street', 'service') \
        and (surface_of_the_carriageway = 'asphalt' or surface_of_the_carriageway = 'concrete' or surface_of_the_carriageway is null) \
        | group by upper(district_name) as district, extract(year from opened) as year agg count(*) as ways, sum(length()) as metres \
        | project identifier, name, highway, surface, smoothness, maximum_speed, lanes, sidewalk, cycleway, lit, near, geom }";
    insta::assert_snapshot!(formatted(text));
    assert_faithful(text);
}

#[test]
fn awkward_names_and_text_survive() {
    for text in [
        "reduce none (a = b), a = case when b then 1 end as c by x power=-2",
        "reduce none a = case when b then 1 end as c",
        "reduce none a = date '2020-01-01' as c",
        "project \"select\", \"a \"\"b\"\"\", \"where\", \"array\"[1], \"cast\"(1), - -1 as \"1\", 'a\n''b' as é",
        "derive sql(postgis $a$ $$ $sql$ $$a$)::timestamp(3) with time zone as a",
        "source a = file ('x' = 'y') key=file\nparam p = 2 * 3\nwhere (a or b) and c",
        "codelist c { (blank) => (\"a b\") (1 + 2) => -5m }",
        "mapping m {}\ncodelist c {}",
        "# only a comment",
        "",
    ] {
        assert_faithful(text);
    }
}

#[test]
fn attached_comments_stay_comments() {
    let mut file = parsed("param a = 1 param b = 2");
    file.items[0].comments.beside = Some("# one".to_owned());
    file.items[1].comments = ast::Comments { above: vec!["# two\nlimit 1".to_owned()], beside: None };
    assert_eq!(syntax::print(&file), "param a = 1 # one\n\n# two\n# limit 1\nparam b = 2\n");
}

/// Fully parenthesised, so that the tree's shape owes nothing to precedence.
fn expression() -> impl Strategy<Value = String> {
    let leaf =
        prop::sample::select(vec!["a", "base.a_rather_long_name", "1", "5m", "'x'", "true", "null", "f()"]);
    let operators = "or,and,=,<,is distinct from,like,not ilike,~,||,->,->>,+,-,*,/,%,^".split(',');
    let mut forms: Vec<_> = operators.map(|operator| format!("@1 {operator} @2")).collect();
    let others = "not @1;- @1;@1 is null;@1 is not true;@1 in (@2, @3);@1 between @2 and @3;@1::int;@1[@2];\
        try_cast(@1 as date);[@1, @2];f(@1, @2);g(distinct @1 order by @2 desc) filter (where @3);\
        case @1 when @2 then @3 end;case when @1 then @2 else @3 end;(select @1 from s where @2)";
    forms.extend(others.split(';').map(str::to_owned));
    leaf.prop_map(str::to_owned).prop_recursive(4, 30, 3, move |inner| {
        (prop::sample::select(forms.clone()), inner.clone(), inner.clone(), inner).prop_map(
            |(form, a, b, c)| format!("({})", form.replace("@1", &a).replace("@2", &b).replace("@3", &c)),
        )
    })
}

/// Puts comments and empty lines before some of the tokens.
fn annotated(text: &str, places: &[(prop::sample::Index, &str)]) -> String {
    let tokens = tokens::scan(text, 0..text.len());
    let mut places: Vec<_> = places.iter().map(|(index, what)| (index.get(&tokens).start, what)).collect();
    places.sort();
    let mut text = text.to_owned();
    for (number, (at, what)) in places.into_iter().enumerate().rev() {
        text.insert_str(at, &what.replace('N', &number.to_string()));
    }
    text
}

fn places() -> impl Strategy<Value = Vec<(prop::sample::Index, &'static str)>> {
    let what = prop::sample::select(vec![" # N\n ", "\n -- N\n ", " /* N */ ", "\n\n "]);
    prop::collection::vec((any::<prop::sample::Index>(), what), 0..12)
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_expression_keeps_its_meaning_and_comments(expression in expression(), places in places()) {
        assert_faithful(&annotated(&format!("derive {expression} as x"), &places));
    }

    #[test]
    fn comments_may_stand_anywhere(places in places()) {
        assert_faithful(&annotated(TOUR, &places));
    }
}

const UNTIDY: &str = "WHERE a>1|limit 2";
const TIDY: &str = "where a > 1 | limit 2\n";

#[test]
fn fmt_rewrites_files_and_folders_and_leaves_broken_files_alone() {
    let project = Project::new();
    project.write("a.map", UNTIDY).write("sub/b.map", UNTIDY).write("sub/broken.map", "where a >");
    project.write("app.js.map", "{}");
    project.mapc(&["fmt", "a.map"]).ok().says("formatted a.map");
    assert_eq!([project.read("a.map"), project.read("sub/b.map")], [TIDY, UNTIDY]);
    project.mapc(&["fmt"]).exits(1).says("expected an expression").says("left sub/broken.map as it is");
    assert_eq!(
        ["sub/b.map", "sub/broken.map", "app.js.map"].map(|name| project.read(name)),
        [TIDY, "where a >", "{}"]
    );
    project.mapc(&["fmt", "missing.map"]).exits(2).says("cannot read `missing.map`");
    project.write("a.yaml", "a: 1").mapc(&["fmt", "a.yaml"]).exits(2).says("mapc migrate");
}

#[test]
fn fmt_check_prints_a_diff_and_writes_nothing() {
    let project = Project::new();
    let diff = project.write("a.map", UNTIDY).mapc(&["fmt", "--check"]).exits(1).stdout;
    assert!(diff.contains(&format!("-{UNTIDY}")) && diff.contains(&format!("+{TIDY}")), "{diff}");
    assert_eq!(project.read("a.map"), UNTIDY);
    assert_eq!(project.write("a.map", TIDY).mapc(&["fmt", "--check"]).ok().stdout, "");
}

#[test]
fn fmt_reads_standard_input() {
    let project = Project::new();
    let input = std::fs::File::open(project.write("a.txt", UNTIDY).path("a.txt")).unwrap();
    let finished = Finished::from(project.mapc_command(&["fmt", "-"]).stdin(input).output().unwrap());
    assert_eq!(finished.ok().stdout, TIDY);
}

#[test]
fn the_examples_are_formatted() {
    Project::new().mapc(&["fmt", "--check", repository().join("examples").to_str().unwrap()]).ok();
}
