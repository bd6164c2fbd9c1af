//! Text files as people save them: CSV, JSON and XML.

use serde_json::{Value, json};

use crate::support::*;

/// Copies every source to JSON Lines in one run, and returns each one's rows.
pub fn read_all<T: AsRef<str>>(project: &Project, engine: Engine, sources: &[T]) -> Vec<Value> {
    let declare = |(n, source): (usize, &T)| {
        let source = source.as_ref();
        format!("source s{n} = file {source}\nmapping m{n} from s{n} {{ into file 'out/{n}.jsonl' }}\n")
    };
    project.write("all.map", sources.iter().enumerate().map(declare).collect::<String>());
    project.mapc_on(engine, &["run", "all.map"]).ok();
    (0..sources.len()).map(|n| project.rows_in(&format!("out/{n}.jsonl"))).collect()
}

/// Asserts that checking `source` fails with all of `words`.
#[track_caller]
pub fn refused(project: &Project, source: &str, words: &[&str]) {
    let finished = project.mapc(&["check", "-e", &format!("source s = file {source}")]).exits(1);
    words.iter().fold(finished, |finished, word| finished.says(word));
}

/// Each case is a file's name, its content and its settings.
fn written(cases: &[(&str, &[u8], &str)]) -> (Project, Vec<String>) {
    let project = Project::new();
    let source = |(name, content, settings): &(&str, &[u8], &str)| {
        project.write(name, content);
        format!("'{}' {settings}", name.replace('\'', "''"))
    };
    let sources = cases.iter().map(source).collect();
    (project, sources)
}

#[test]
fn every_way_to_save_a_table_gives_the_same_rows() {
    let clean = "zip,town,day,v\n01001,Köln,1969-12-31,1234.5\n01002,,2024-03-01,-2\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let changed = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replacen('\n', "\r\n", 1),
        clean.replace(',', ", "),
        clean.replace(',', "|"),
        clean.replace('\n', ",\n"),
        clean.replacen("\n0", "\n\n,,,\n0", 2) + ",,,\n\n",
        clean.replacen("\n0", "\n   \n0", 1),
        format!("Towns,,,\n,,,\n{clean}"),
        format!("# Exported: 2024-01-01\n# By: a, b\n{clean}"),
        format!("sep=,\n{}", clean.trim_end()),
        format!("\"{}\"\n", clean.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")),
    ];
    let names: Vec<_> = (0..changed.len()).map(|n| format!("{n}.CSV")).collect();
    let mut cases: Vec<(&str, &[u8], &str)> = vec![
        ("[1] it's clean.csv", clean.as_bytes(), ""),
        ("de.csv", "\u{feff}ZIP;Town;Day;V\r\n01001;Köln;31.12.1969;1.234,5\r\n01002;;01.03.2024;-2\r\n".as_bytes(), ""),
        ("us.txt", "zip,town,day,v\n01001,Köln,12/31/1969,\"1,234.50\"\n01002,,3/1/2024,\u{2212}2\n".as_bytes(), ""),
        ("ansi.csv", b"zip,town,day,v\n01001,K\xf6ln,31 Dec 1969,1234.5\n01002,,1 Mar 2024,-2\n", "encoding='cp1252'"),
        ("wide.tsv", &utf16, "encoding='utf-16'"),
        ("bare.csv", &clean.as_bytes()[15..], "header=false"),
        ("total.csv", "a,b\nzip,town,day,v\n01001,Köln,1969/12/31,1234.5\n01002,,2024/03/01,-2\nTotal,,,1\n".as_bytes(), "header=2 footer=1"),
        ("a.json", r#"[{"zip":"01001","town":"Köln","day":"1969-12-31","v":1234.5},{"v":-2,"zip":"01002","day":"2024-03-01"}]"#.as_bytes(), ""),
        ("a.xml", "<r><t zip='01001'><town>Köln</town><day>1969-12-31</day><v>1234.5</v></t><t zip='01002'><town/><day>2024-03-01</day><v> -2 </v></t></r>".as_bytes(), "records='r/t'"),
    ];
    cases.extend(names.iter().zip(&changed).map(|(name, text)| (name.as_str(), text.as_bytes(), "")));
    let (project, sources) = written(&cases);
    for (rows, source) in read_all(&project, Engine::Duckdb, &sources).iter().zip(&sources) {
        assert_eq!(
            *rows,
            json!([["01001", "Köln", "1969-12-31", 1234.5], ["01002", null, "2024-03-01", -2.0]]),
            "{source}"
        );
    }
}

#[test]
fn values_are_kept_where_a_guess_could_spoil_them() {
    let late_text = format!("v\n{}n/a\n", "5\n".repeat(30_000));
    let long_line = format!("id,v\n1,{}\n", "x".repeat(3 << 20));
    let (project, sources) = written(&[
        (
            "codes.csv",
            b"a,b,c,d,e\n12345678901234567890,+4930123,01/02/2024,\"1,234\",9007199254740993\n",
            "",
        ),
        ("told.csv", b"c;d\n01/02/2024;1.234\n", "dates=mdy decimal=','"),
        ("declared.csv", b"a,b,c\n1.50,007,\"[1,2.5]\"\n", "{ a: text, b: int, c: float[] }"),
        ("text.csv", b"a,b,c\n1.50,, x \n", "types=text"),
        ("quotes.tsv", b"a\tb\n1\t\"a\" b\n2\tc\"\n", ""),
        ("blank.csv", b"a,b,c,a\n\"\",\"\",\" x \",\"l\r\nm\"\nx,2,,\n", ""),
        ("zones.csv", b"t\n2024-01-02T03:04:05+02:00\n2024-01-02 03:04:05.25\n", ""),
        (
            "keys.jsonl",
            b"\xef\xbb\xbf{\"a\":1,\"A\":[1,2.5],\"o\":{\"k\":[]}}\n\n{\"a\":\"x\",\"o\":3}\n",
            "",
        ),
        ("deep.json", br#"{"n":1,"data":{"rows":[{"a":1},{"a":2}]}}"#, "records='data.rows'"),
        ("late.csv", late_text.as_bytes(), ""),
        ("long.csv", long_line.as_bytes(), ""),
    ]);
    let expected = json!([
        [["12345678901234567890", "+4930123", "01/02/2024", "1,234", 9007199254740993_i64]],
        [["2024-01-02", 1234]],
        [["1.50", 7, [1.0, 2.5]]],
        [["1.50", "", " x "]],
        [[1, "\"a\" b"], [2, "c\""]],
        [["", null, " x ", "l\r\nm"], ["x", 2, null, null]],
        [["2024-01-02T01:04:05"], ["2024-01-02T03:04:05.25"]],
        [["1", [1.0, 2.5], {"k": []}], ["x", null, 3]],
        [[1], [2]],
    ]);
    for engine in ENGINES {
        let found = read_all(&project, engine, &sources);
        assert_eq!(Value::from(&found[..9]), expected, "{engine:?}");
        assert_eq!((&found[9][0], &found[9][30_000]), (&json!(["5"]), &json!(["n/a"])));
        assert_eq!(found[10][0][1].as_str().unwrap().len(), 3 << 20);
    }
}

#[test]
fn a_broken_or_ambiguous_file_is_refused_with_its_line() {
    let deep = "<a>".repeat(100_000);
    let cases: [(&str, &[u8], &[&str]); 14] = [
        ("long.csv", b"a,b\n1,2\n3,4,5\n", &["line 3 has 3 cells"]),
        ("short.csv", b"a,b,c\n1,\"x\ny\",3\n4,5\n", &["line 4 has 2 cells"]),
        ("all.csv", b"a,b\n1,2,3\n4,5,6\n", &["line 2 has 3 cells"]),
        ("open.csv", b"a,b\n1,\"x\n2,y\n", &["line 2 opens a quote"]),
        ("ansi.csv", b"a\nx\nK\xf6ln\n", &["line 3 is not UTF-8", "encoding="]),
        ("bare.csv", b"1,2.5\n3,4\n", &["header=false"]),
        ("total.csv", b"a,b\n1,2\n3,4\nTotal,6\n", &["line 4", "footer=1"]),
        ("units.csv", b"a,b\nm,kg\n1,2\n3,4\n", &["two rows"]),
        ("empty.csv", b"", &["empty"]),
        ("cut.json", b"[{\"a\":1},\n{\"a\"", &["not valid JSON", "line 2"]),
        ("nested.json", br#"{"data":{"rows":[{"a":1}]}}"#, &["records='data.rows'"]),
        ("feed.xml", b"<f><e/><e/></f>", &["records='f/e'"]),
        ("deep.xml", deep.as_bytes(), &["nested more than"]),
        ("what.dat", b"x", &["format="]),
    ];
    let project = Project::new();
    for (name, content, words) in cases {
        refused(project.write(name, content), &format!("'{name}'"), words);
    }
    refused(&project, "'lnog.csv'", &["did you mean `long.csv`?"]);
    refused(&project, "'*.tsv'", &["no file matches"]);
}

#[test]
fn a_value_that_does_not_convert_is_named() {
    let project = Project::new();
    project.write("s.csv", "id;n;x;y;day;wkt\n1;2,5;1.234;abc;01/02/2024;POINT(1\n");
    let cases = [
        ("{ n: int }", "`2,5`, which is not a whole number"),
        ("{ x: float }", "decimal="),
        ("{ day: date }", "dates=dmy"),
        ("x=id y=y crs=EPSG:25833", "`abc`, which is not a number"),
        ("geometry=wkt crs=EPSG:25833", "`POINT(1`, which is not geometry"),
    ];
    for (settings, words) in cases {
        let program = format!("source s = file 's.csv' {settings}\nmapping m from s {{ project * }}");
        project.mapc(&["run", "-e", &program]).exits(1).says(words);
    }
    project.write("t.csv", "v\n1\nn/a\n3\n");
    for pipeline in ["group agg sum(v) as total", "where v > 2", "project v * 2 as w"] {
        project.mapc(&["check", "-e", pipeline, "--base", "t.csv"]).exits(1).says("values such as `n/a`");
    }
}

#[test]
fn geometry_comes_from_any_kind_of_column() {
    let point = "0101000000000000000000F03F0000000000000040";
    let geojson = r#"{"type":"Point","coordinates":[1,2]}"#;
    let project = Project::new();
    project.write("g.tsv", format!("id\tg\n1\tpoint(1 2)\n2\t{point}\n3\t{geojson}\n4\t \n"));
    project.write("xy.csv", "id;x;y\n1;1,0;2\n2; ; \n");
    project.write("g.jsonl", format!("{{\"id\":1,\"g\":{geojson}}}\n"));
    let sources = ["'g.tsv' geometry=g", "'xy.csv' x=x y=y", "'g.jsonl' geometry=g"]
        .map(|source| format!("{source} crs=EPSG:25833"));
    let at = "POINT (1 2)";
    let expected =
        [json!([[1, at], [2, at], [3, at], [4, null]]), json!([[1, at], [2, null]]), json!([[1, at]])];
    assert_eq!(read_all(&project, Engine::Duckdb, &sources), expected);

    project.sql(&format!(
        "CREATE TABLE t AS SELECT 0.1::real AS r, ' 7 '::varchar(9) AS n, '2024-01-02 03:00+02'::timestamptz AS z,
           1 AS x, '2' AS y, 'POINT(1 2)' AS wkt, '{geojson}'::jsonb AS j, '\\x{point}'::bytea AS wkb, 'POINT(1 2)'::geography AS g"
    ));
    let program = |columns: &str, n: &str| {
        format!(
            "source t = table t {columns} crs=EPSG:4326 {{ n: {n} }}\nmapping m from t {{ project r, n, z, geom }}"
        )
    };
    for columns in ["x=x y=y", "geometry=wkt", "geometry=j", "geometry=wkb", "geometry=g"] {
        let rows = project.write("m.map", program(columns, "int")).rows(Engine::Postgis, "m.map");
        assert_eq!(rows, json!([[0.1, 7, "2024-01-02T01:00:00", at]]), "{columns}");
    }
    project.write("m.map", program("geometry=g", "date"));
    project.mapc_on(Engine::Postgis, &["run", "m.map"]).exits(1).says("` 7 `");
}

#[test]
fn a_pattern_joins_files_by_column_name() {
    let project = Project::new();
    project
        .write("in [x]/1.csv", "id,v\n1,5\n")
        .write("in [x]/2.csv", "V;ID;note\n2,5;2;x\n")
        .write("in [x]/3.csv", "id,v\n3,6\n");
    project.write("in [x]/1.json", r#"[{"a":1}]"#).write("in [x]/2.json", r#"[{"A":"x","b":true}]"#);
    let found = read_all(&project, Engine::Duckdb, &["'in [x]/*.csv'", "'in [x]/?.json'"]);
    assert_eq!(
        found,
        [json!([[1, 5.0, null], [2, 2.5, "x"], [3, 6.0, null]]), json!([["1", null], ["x", true]])]
    );
}

#[test]
fn a_script_reads_the_original_or_refuses_a_stale_copy() {
    let project = Project::new();
    project.write("plain.csv", "Title\n\na;b\n1;2,5\n").write("ansi.csv", b"a\n\xf6\n");
    let compile = |source: &str| {
        let program = format!("source s = file {source}\nmapping m from s {{ into file 'o.jsonl' }}");
        project.mapc(&["compile", "-e", &program]).ok().stdout
    };
    let (plain, copied) = (compile("'plain.csv'"), compile("'ansi.csv' encoding='latin1'"));
    project.run_script(Engine::Duckdb, &copied, &[]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([["ö"]]));
    project.write("plain.csv", "Title\n\na;b\n3;4,5\n").write("ansi.csv", "a\nnew\n");
    project.run_script(Engine::Duckdb, &plain, &[]).ok();
    assert_eq!(project.rows_in("o.jsonl"), json!([[3, 4.5]]));
    project.run_script(Engine::Duckdb, &copied, &[]).exits(1).says("compile it again");
}

#[test]
fn tidying_the_cache_takes_no_copy_from_under_a_run() {
    let project = Project::new();
    project.write("old.csv", b"v\ncaf\xe9\n").write("new.csv", "v\ntea\n").write(
        "m.map",
        "source old = file 'old.csv' encoding='windows-1252'\nsource new = file 'new.csv'\n\
         mapping m from old { append new }",
    );
    crate::remote::mapc(&project, &["check", "m.map"]).ok();

    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(40 * 24 * 60 * 60);
    let copies = project.path("cache/copies").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in copies.chain([project.path("cache/tidied")]) {
        std::fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    project.write("new.csv", "v\nmilk\n");
    crate::remote::mapc(&project, &["run", "m.map", "-o", "out.jsonl"]).ok();
    assert_eq!(project.rows_in("out.jsonl"), json!([["café"], ["milk"]]));
}

#[test]
fn a_script_stops_where_a_header_has_changed() {
    let project = Project::new();
    let table = |header: &str| format!("\u{feff}{header}\r\n01001;7;\r\n");
    for source in ["'it''s [1]/1.csv'", "'it''s [1]/*.csv'"] {
        project
            .write("it's [1]/1.csv", table("zip;\"n\"\"\";"))
            .write("it's [1]/2.csv", table("zip;\"n\"\"\";"));
        let program = format!("source s = file {source}\nmapping m from s {{ into file 'o.jsonl' }}");
        let script = project.mapc(&["compile", "-e", &program]).ok().stdout;
        assert_eq!(project.run_script(Engine::Duckdb, &script, &[]).ok().stdout, "");
        assert_eq!(project.rows_in("o.jsonl")[0], json!(["01001", 7]));

        let changed = if source.contains('*') { "it's [1]/2.csv" } else { "it's [1]/1.csv" };
        project.write(changed, table("\"n\"\"\";zip;"));
        project.run_script(Engine::Duckdb, &script, &[]).exits(1).says(&format!("{changed} has changed"));
    }
}

#[test]
fn a_script_stops_at_a_value_that_it_would_change() {
    let csv = "zip,n,v,day,seen\n10115,5,0.5,2024-03-14,2024-03-14 10:00:00\n";
    let json = r#"[{"n":5,"v":0.5,"list":[7]}]"#;
    let long = ("0.5", "9007199254740993");
    let in_csv = [("10115", "01001"), (",5,", ",5.7,"), long, ("14,", "14 10:00,"), (":00\n", ":00+02\n")];
    for (name, text, changes) in
        [("a.csv", csv, &in_csv[..]), ("a.json", json, &[(":5", ":5.7"), long, ("7", "7.5")])]
    {
        let project = Project::new();
        let program = format!("source s = file '{name}'\nmapping m from s {{ into file 'o.jsonl' }}");
        let script = project.write(name, text).mapc(&["compile", "-e", &program]).ok().stdout;
        project.write(name, text.replace('5', "6")).run_script(Engine::Duckdb, &script, &[]).ok();
        for (old, new) in changes {
            project.write(name, text.replace(old, new));
            project.run_script(Engine::Duckdb, &script, &[]).exits(1).says("so its type has changed");
        }
    }
}
