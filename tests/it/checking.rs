//! The checker, with no engine: what it says of mistakes, and the program that it gives.

use mapc::catalog::{Catalog, Description, GeometryFacts, Location, StoredColumn, Unreadable};
use mapc::crs::Crs;
use mapc::diagnostics::{self, Code, Style};
use mapc::internals::ir::{self, Body, Output, OutputColumn, Relation, StepKind, Target, Unmatched};
use mapc::ir::Program;
use mapc::project::{Checked, Entry, Loader, Options};
use mapc::types::{Engine, Type};

pub const SOURCES: &str = "\
source ways  = table ways key=id crs=EPSG:25833 { id: int, name: text, width: float, built: date, geom: geometry }
source trees = table trees crs=EPSG:25833 { id: int, species: text, height: float, geom: geometry }
source stops = table stops crs=EPSG:4326 { id: int, name: text, geom: geometry }
source codes = table codes { code: text, label: text }
";

/// Tables are not seen. `stops.gpkg` is points in EPSG:4326, `plain.csv` has `lon` and `lat`, and
/// no other file exists.
fn catalog(locations: Vec<Location>) -> Catalog {
    let column = |name: &str, ty: Type| {
        let geometry =
            (ty == Type::Geometry).then(|| GeometryFacts { crs: Some(Crs::wgs84()), ..Default::default() });
        StoredColumn { name: name.into(), stored_as: ty.to_string(), ty, geometry }
    };
    let describe = |location: Location| {
        let Location::File(file) = &location else { return None };
        let columns = match file.path.to_str().unwrap() {
            "stops.gpkg" => Ok(vec![column("id", Type::Int), column("shape", Type::Geometry)]),
            "plain.csv" => {
                Ok(vec![column("id", Type::Int), column("Lon", Type::Float), column("Lat", Type::Float)])
            }
            path => {
                Err(Unreadable { message: format!("there is no file `{path}`"), help: None, setting: None })
            }
        };
        Some((location, columns.map(|columns| Description { columns, ..Default::default() })))
    };
    locations.into_iter().filter_map(describe).collect()
}

pub fn check_with(text: &str, options: Options) -> Checked {
    let project =
        Loader::default().load(Entry::Text { name: "m.map".into(), content: text.into() }, options).unwrap();
    let catalog = catalog(project.locations());
    project.check(&catalog)
}

fn check(text: &str) -> Checked {
    check_with(text, Options::default())
}

fn mapping(pipeline: &str) -> String {
    format!("{SOURCES}mapping m from ways with trees {{\n  {pipeline}\n}}\n")
}

fn said(checked: &Checked) -> String {
    diagnostics::render(&checked.diagnostics, &checked.texts, Style::Human { color: false })
}

fn codes(checked: &Checked) -> Vec<&'static str> {
    checked.diagnostics.iter().filter(|found| !found.is_note()).map(|found| found.code.id()).collect()
}

#[track_caller]
fn program(text: &str, options: Options) -> Program {
    let checked = check_with(text, options);
    assert!(codes(&checked).is_empty(), "{}", said(&checked));
    checked.program.unwrap()
}

/// Each mapping's output, then its rejects.
fn outputs(program: &Program) -> Vec<&Output> {
    let mut outputs = Vec::new();
    for mapping in ir::mappings(program) {
        let Body::Pipeline { pipeline, output } = &mapping.body else { continue };
        outputs.push(output);
        outputs.extend(pipeline.steps.iter().filter_map(|step| match &step.kind {
            StepKind::Filter { rejects, .. } => rejects.as_ref(),
            StepKind::Match(matched) => match &matched.unmatched {
                Unmatched::Reject(output) => Some(output),
                _ => None,
            },
            _ => None,
        }));
    }
    outputs
}

#[test]
fn every_code_has_a_failing_and_a_corrected_example() {
    // The importer's examples are YAML, and those of a run need an engine.
    for code in Code::all().filter(|code| code.id()[1..] < *"0700") {
        let failing = check(code.0.failing);
        assert!(
            failing.diagnostics.iter().any(|found| found.code == code) || code == Code::NEEDS_COLUMNS,
            "{}\n{}",
            code.id(),
            said(&failing)
        );
        assert!(codes(&failing).iter().all(|id| *id == code.id()), "{}\n{}", code.id(), said(&failing));
        let corrected = check(code.0.corrected);
        assert!(
            corrected.diagnostics.iter().all(|found| found.is_note() && found.code != code),
            "{}\n{}",
            code.id(),
            said(&corrected)
        );
    }
    let compiled =
        |text| codes(&check_with(text, Options { target: Some(Engine::Postgis), ..Options::default() }));
    assert_eq!(compiled(Code::NEEDS_COLUMNS.0.failing), [Code::NEEDS_COLUMNS.id()]);
    assert_eq!(compiled(Code::NEEDS_COLUMNS.0.corrected), [""; 0]);
    let ids: std::collections::HashSet<_> = Code::all().map(Code::id).collect();
    assert_eq!(ids.len(), Code::all().count());
}

/// Shows what is said of each text, which must be one thing.
fn one_each<'t>(texts: impl Iterator<Item = (&'t str, String)>) -> String {
    let (mut shown, mut wrong) = (String::new(), String::new());
    for (mistake, text) in texts {
        let mut checked = check(&text);
        checked.diagnostics.retain(|found| !found.is_note());
        if checked.diagnostics.len() != 1 {
            wrong += &format!("{mistake}\n{}", said(&checked));
        }
        shown.extend(said(&checked).lines().map(|line| format!("{}\n", line.trim_end())));
    }
    assert!(wrong.is_empty(), "{wrong}");
    shown
}

#[test]
fn one_mistake_in_a_pipeline_gives_one_diagnostic() {
    let mistakes = include_str!("../fixtures/mistakes/pipelines.txt").lines();
    insta::assert_snapshot!(one_each(mistakes.map(|pipeline| (pipeline, mapping(pipeline)))));
}

#[test]
fn one_mistake_in_a_file_gives_one_diagnostic() {
    let mistakes = include_str!("../fixtures/mistakes/files.txt").split("\n\n");
    insta::assert_snapshot!(one_each(mistakes.map(|text| (text, format!("{SOURCES}{text}\n")))));
}

#[test]
fn certain_fixes_leave_a_file_that_checks() {
    let text = format!("{SOURCES}crs 4326\nmapping m from ways with trees {{
        match nearest max_distnce=100 where width > 1 | reduce none | match within max_distance=5meters | project species }}");
    let fix = |text: String| {
        let checked = check(&text);
        mapc::internals::fixed(&checked.texts, Default::default(), &checked.diagnostics).0
    };
    let fixed = fix(text);
    assert!(fixed.contains("crs EPSG:4326\n"), "{fixed}");
    assert!(fixed.contains("max_distance=100m where base.width > 1 | reduce none | match within max_distance=5m | project other.species"), "{fixed}");
    assert_eq!(codes(&check(&fixed)), [""; 0]);
}

#[test]
fn stages_give_these_columns() {
    for (pipeline, expected) in [
        ("match nearest", "id name width built trees_id species height distance geom"),
        ("match nearest | reduce first *", "id name width built trees_id species height geom"),
        ("match nearest | project *, other.height", "id name width built height geom"),
        ("match nearest | project id, other.*", "id trees_id species height geom"),
        ("match nearest | project other.*, id, geom", "trees_id species height id geom"),
        ("match nearest | project other.*, *", "trees_id species height id name width built geom"),
        ("match nearest | reduce first id as id", "id name width built geom"),
        ("match key codes on base.name = code", "id name width built code label geom"),
        ("project geom, ID | derive 1 as one", "geom id one"),
        ("project *, upper(name) as name | drop built", "id name width geom"),
        ("derive width::int | explode part=n", "id name width built n geom"),
        ("group by name agg st_union_agg(geom) as geom, count(*) as n, n * 2 as m", "name n m geom"),
        ("project id, geom | append trees", "id geom species height"),
    ] {
        let program = program(&mapping(pipeline), Options::default());
        let name = |column: &OutputColumn| match column {
            OutputColumn::Named { name, .. } => name.clone(),
            OutputColumn::Unseen { .. } => "*".into(),
        };
        assert_eq!(
            outputs(&program)[0].columns.iter().map(name).collect::<Vec<_>>().join(" "),
            expected,
            "{pipeline}"
        );
    }
}

#[test]
fn an_unseen_source_gains_the_columns_that_are_used() {
    let checked = check(
        "match nearest k=3 | reduce agg jsonb_agg(sensor_id) as nearest_3 | where Speed > 3 and speed < 9",
    );
    assert_eq!(
        checked.diagnostics.iter().map(|found| found.code).collect::<Vec<_>>(),
        [Code::UNSEEN_SOURCES]
    );
    let program = checked.program.unwrap();
    let columns: Vec<_> =
        ir::sources(&program).iter().map(|source| (&*source.name, &source.columns[..])).collect();
    assert_eq!(
        columns,
        [
            ("base", &[("Speed".into(), Type::Unknown)][..]),
            ("enrichment", &[("sensor_id".into(), Type::Unknown)])
        ]
    );
}

fn routes(text: &str, output: Option<&str>, mappings: &[&str]) -> String {
    let mappings = mappings.iter().map(|name| name.to_string()).collect();
    let program = program(
        &format!("{SOURCES}{text}"),
        Options { output: output.map(Into::into), mappings, ..Options::default() },
    );
    let route = |output: &&Output| {
        let targets = output.destinations.iter().map(|destination| match &destination.target {
            Target::Screen => ">screen".into(),
            Target::File { path, layer, .. } => format!(">{}:{layer}", path.display()),
            Target::Table { name, mode, .. } => format!(">{}:{mode:?}", name.0.join(".")),
        });
        format!("{}{}", output.name, targets.collect::<String>())
    };
    outputs(&program).iter().map(route).collect::<Vec<_>>().join(" ")
}

#[test]
fn outputs_follow_into_and_the_arguments() {
    let chain = "mapping b from a { limit 1 }\nmapping a from ways { where width > 1 rejects=thin }";
    assert_eq!(routes(chain, None, &[]), "a thin>screen b>screen");
    assert_eq!(routes(chain, Some("o/x.csv"), &[]), "a thin>o/thin.csv:thin b>o/x.csv:b");
    assert_eq!(routes(chain, Some("x.gpkg"), &[]), "a>x.gpkg:a thin>x.gpkg:thin b>x.gpkg:b");
    assert_eq!(routes(chain, Some("x.gpkg"), &["B"]), "a thin b>x.gpkg:b");

    let through_file = "source mid = file './o/../mid.csv'
        mapping b from mid { into table s.b }
        mapping a from ways { into file 'mid.csv' }
        mapping c from ways { match nearest trees rejects=lost | into table s.c mode=replace | into file 'c.fgb' }";
    assert_eq!(
        routes(through_file, None, &[]),
        "a>mid.csv:a b>s.b:None c>s.c:Some(Replace)>c.fgb:c lost>s.lost:None"
    );
    assert_eq!(routes(through_file, None, &["b"]), "a>mid.csv:a b>s.b:None");
    assert_eq!(routes(through_file, Some("x.csv"), &["b"]), "a b>x.csv:b");
    let program = program(&format!("{SOURCES}{through_file}"), Options::default());
    assert!(
        matches!(&ir::mappings(&program)[1].body, Body::Pipeline { pipeline, .. } if pipeline.input.relation == Relation::Mapping(0))
    );

    let two = check_with(
        &format!("{SOURCES}{through_file}"),
        Options { output: Some("x.csv".into()), ..Options::default() },
    );
    assert_eq!(codes(&two), [Code::OUTPUT_CLASH.id()]);
    let over_input = check_with(
        "source base = file 'plain.csv'\nlimit 1",
        Options { output: Some("./plain.csv".into()), ..Options::default() },
    );
    assert_eq!(codes(&over_input), [Code::OUTPUT_IS_INPUT.id()]);
}

#[test]
fn params_come_from_arguments_then_the_environment_then_defaults() {
    let text = "param schema = env('SCHEMA', 'public')\nparam zip = '0'\nparam k = 1\nsource base = table schema.ways\nlimit k";
    let table = |environment: &[(&str, &str)], params: &[(&str, &str)]| {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let options = Options {
            environment: environment.iter().map(owned).collect(),
            params: params.iter().map(owned).collect(),
            ..Options::default()
        };
        let checked = check_with(text, options);
        match checked.program.as_ref().map(|program| &ir::sources(program)[0].location) {
            Some(Location::Table(name)) => name.0.join("."),
            _ => diagnostics::render(&checked.diagnostics[..1], &checked.texts, Style::Short),
        }
    };
    assert_eq!(table(&[], &[("zip", "01001")]), "public.ways");
    assert_eq!(table(&[("SCHEMA", "city")], &[]), "city.ways");
    assert_eq!(table(&[("SCHEMA", "city")], &[("Schema", "2024")]), "2024.ways");
    assert_eq!(
        table(&[], &[("k", "many")]),
        "<arguments>:1:9: error[E0313]: the param `k` must be a number\n"
    );
    assert_eq!(table(&[], &[("shema", "x")]), "<arguments>:1:9: error[E0313]: there is no param `shema`\n");
}

#[test]
fn an_escape_hatch_is_an_error_only_for_another_engine() {
    let text = mapping(
        "derive postgis.f(geom) as a, sql(postgis $${width} '{x}'$$, duckdb $${base.width} {x: 1}$$) as b",
    );
    let on = |target| codes(&check_with(&text, Options { target, ..Options::default() }));
    assert_eq!(
        [on(None), on(Some(Engine::Postgis)), on(Some(Engine::Duckdb))],
        [vec![], vec![], vec![Code::WRONG_ENGINE.id()]]
    );
}

#[test]
fn the_index_knows_names_in_a_half_written_file() {
    let text =
        mapping("derive width * 2 as double | match nearest where height > base.double | reduce agg avg(hei");
    let checked = check_with(&text, Options { index: true, ..Options::default() });
    let (file, index) = (Default::default(), mapc::internals::index(&checked));
    let used = &index.occurrence_at(file, text.find("double | reduce").unwrap()).unwrap().symbol;
    assert_eq!((used.ty.clone(), &*used.origin), (Some(Type::Float), "= width * 2"));
    assert_eq!(used.definition.unwrap().start, text.find("double").unwrap());
    assert_eq!(index.occurrences.iter().filter(|it| it.symbol.definition == used.definition).count(), 2);
    let region = index.region_at(file, text.find("(hei").unwrap()).unwrap();
    let names: Vec<_> = region.bare.iter().map(|symbol| &*symbol.name).collect();
    assert_eq!(names, ["id", "species", "height", "geom", "distance", "overlap"]);
    let leaving = &index.stage_at(file, text.find("derive").unwrap()).unwrap().columns;
    assert_eq!(leaving[4].name, "double");
}

#[test]
fn no_truncation_or_missing_word_of_an_example_panics() {
    let examples = std::fs::read_dir(crate::support::repository().join("examples")).unwrap();
    let examples = examples
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "map"));
    for text in
        examples.map(|path| std::fs::read_to_string(path).unwrap()).chain([crate::syntax::TOUR.to_owned()])
    {
        // Tables are open, so their stages are checked in full.
        let text = text.replace("= file '", "= table t crs=EPSG:4326 # '");
        let ends: Vec<usize> = text.match_indices([' ', '(', ',']).map(|(at, _)| at).collect();
        let truncated = text.char_indices().step_by(7).map(|(at, _)| text[..at].to_owned());
        for text in truncated
            .chain(ends.windows(2).step_by(2).map(|word| format!("{}{}", &text[..word[0]], &text[word[1]..])))
        {
            let checked = check_with(
                &text,
                Options { index: true, target: Some(Engine::Postgis), ..Options::default() },
            );
            assert_eq!(checked.program.is_none(), said(&checked).contains("error["), "{text}");
        }
    }
}
