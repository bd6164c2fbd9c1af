//! `mapc migrate` as a command, and what it refuses.

use mapc::diagnostics::Code;

use super::{has, migrate};
use crate::support::Project;

const MIXED: &str = "name: town
output: town.gpkg
pipelines:
- name: good
  sources: &sources [{id: paths, format: gpkg, uri: paths.gpkg}]
  base: paths
  layers: [{layer: good}]
- name: split
  sources: [{id: rivers, format: gpkg, uri: rivers.gpkg}]
  base: rivers
  steps: [{type: split_lines}]
  layers: [{layer: split}]
- name: served
  sources: [{id: paths, format: oapif, uri: 'https://maps.invalid'}]
  base: paths
  layers: [{layer: served}]
";

#[test]
fn a_failure_leaves_the_others_written() {
    let project = Project::new();
    let migrated = project.write("town.yml", MIXED).mapc(&["migrate", "town.yml", "-o", "town.map"]).exits(1);
    migrated.says("town.yml:11:18").says("`oapif` sources are not supported").says("1 converted, 2 failed");
    let written = project.read("town.map");
    has(&written, "mapping good from paths");
    assert!(!written.contains("rivers"), "{written}");
    project.write("town.yml", MIXED.replace("format: gpkg, uri: paths.gpkg", "format: csv, uri: paths.csv"));
    project.write("paths.csv", "name\nlane\n").mapc(&["check", "town.yml"]).exits(1);
    project.mapc(&["run", "town.yml", "--mapping", "good", "-o", "good.csv"]).ok();
    assert_eq!(project.read("good.csv"), "name\nlane\n");
}

#[test]
fn nothing_is_overwritten_without_force() {
    let project = Project::new();
    project
        .write("in/a.yaml", "mapping: {strategy: knn}")
        .write("in/deep/b.yaml", "mapping: {strategy: intersection}");
    project.write("in/compose.yaml", "services: {}").write("out/deep/b.map", "mine");
    project.mapc(&["migrate", "in", "-o", "out"]).exits(2).says("--force");
    assert!(!project.path("out/a.map").exists());
    assert_eq!(project.read("out/deep/b.map"), "mine");
    project.mapc(&["migrate", "in", "-o", "out", "--force"]).ok().says("2 converted, 1 skipped");
    project.mapc(&["check", "out"]).ok();
    project.mapc(&["migrate", "in/compose.yaml"]).exits(1).says("E0703");
    project.mapc(&["migrate", "in/a.yaml", "-o", "in/a.yaml", "--force"]).exits(2);
}

#[test]
fn files_that_become_one_share_their_sources() {
    let project = Project::new();
    for name in ["a", "b"] {
        project.write(
            &format!("{name}.yaml"),
            format!("name: {name}\nmapping: {{table_name: {name}_out, strategy: knn}}\n"),
        );
    }
    let migrated = project.mapc(&["migrate", "a.yaml", "b.yaml"]).ok().stdout;
    assert_eq!(migrated.matches("source ways_base").count(), 1, "{migrated}");
    project.write("one.map", migrated).write("both.map", "import 'a.yaml'\nimport 'b.yaml'\n");
    project.mapc(&["check", "one.map", "both.map"]).ok();
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let yaml = "# Café\nmapping:\n  strategy:\n    type: nearest_k\n    # Zwölf\n    k: 12\n    base_filter_sql: |\n      b.name <> 'é # ü'\n";
    let clean = migrate(yaml).ok().stdout;
    has(&clean, "where name <> 'é # ü' # Zwölf | match nearest k=12");
    assert_eq!(migrate(&format!("\u{feff}{}", yaml.replace('\n', "\r\n"))).ok().stdout, clean);
}

#[test]
fn yaml_past_the_limits_is_refused() {
    let levels = (1..40).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1));
    let deep_bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    let wide_bomb = format!("a: &a '{}'\nb: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(100));
    let nested = format!("a: {}", "[".repeat(100_000));
    let indented = "- ".repeat(50_000);
    for yaml in [deep_bomb, wide_bomb, nested, indented, "#".repeat(5 << 20)] {
        migrate(&yaml).exits(1).says("E0702");
    }
    let filter =
        |sql: String| migrate(&format!("mapping: {{strategy: {{type: knn, base_filter_sql: '{sql}'}}}}"));
    filter(format!("b.a = 0{}", " OR b.a = 1".repeat(300))).ok();
    filter(format!("1{}", " + 1".repeat(100_000))).exits(1).says("E0707");
    filter(format!("{}1{}", "(".repeat(500), ")".repeat(500))).exits(1).says("E0707");
}

#[test]
fn each_code_s_example_gives_it() {
    for code in Code::all().filter(|code| &code.id()[1..3] == "07") {
        let codes = |yaml: &str| {
            let mut texts = mapc::text::Texts::default();
            let file = texts.add("in.yaml", None, yaml.into());
            let imported = mapc::import::migrate(&mut texts, &[file], None, &|_| unreachable!(), "".as_ref());
            imported.diagnostics.into_iter().map(|it| (it.code, it.is_error())).collect::<Vec<_>>()
        };
        assert!(codes(code.0.failing).iter().any(|&(found, _)| found == code), "{}", code.id());
        assert!(
            codes(code.0.corrected).iter().all(|&(found, is_error)| found != code && !is_error),
            "{}",
            code.id()
        );
    }
}
