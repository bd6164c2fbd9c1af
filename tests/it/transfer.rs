//! Values of every type reach PostGIS from DuckDB, and come back, unchanged.

use mapc::internals::duckdb::DuckDb;
use mapc::internals::ir::Target;
use mapc::internals::sql::{Delivery, Reader, Staging, export_from_duckdb, numbered, type_name};
use mapc::internals::{Postgres, Server};
use mapc::types::Type;
use serde_json::Value;

use crate::support::{Engine, Finished, Project};

/// Each type with awkward values of it, as DuckDB spells them.
fn samples() -> Vec<(Type, Vec<&'static str>)> {
    let other = |name: &str| Type::Other(name.into());
    let decimal = |precision, scale| Type::Decimal { precision, scale };
    let texts = vec![
        "''",
        r"'\N'",
        r"'\.'",
        r#"'"a",{b}\n\\t ü😀'"#,
        "chr(9) || chr(10) || chr(13)",
        "'NULL'",
        "' '",
    ];
    vec![
        (Type::Bool, vec!["true", "false"]),
        (Type::Int, vec!["9223372036854775807", "-9223372036854775808", "0"]),
        (
            Type::Float,
            vec!["0.1::double + 0.2", "'nan'", "'inf'", "'-inf'", "'5e-324'", "'1.7976931348623157e308'"],
        ),
        (decimal(38, 10), vec!["'-1234567890123456789012345678.0123456789'", "'0.0000000001'", "0", "10000"]),
        (decimal(3, 3), vec!["0.001", "-0.5"]),
        (Type::Text, texts),
        (Type::Date, vec!["'1969-12-31'", "'infinity'", "'-infinity'", "'0044-03-15 (BC)'", "'12000-01-01'"]),
        (Type::Timestamp, vec!["'1901-02-03 04:05:06.000007'", "'infinity'", "'0044-03-15 (BC) 12:00:00'"]),
        (Type::Uuid, vec!["'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'"]),
        (Type::Json, vec![r#"'{"a":[1,null,"x\n\"y"]}'"#, "'[]'", r#"'"text"'"#]),
        (
            Type::Geometry,
            vec!["'POINT (0.1 1e-7)'", "'POINT Z (1 2 3)'", "'POLYGON EMPTY'", "'MULTIPOINT (1 2)'"],
        ),
        (other("BLOB"), vec![r"'\x00\xFF\x5C'", "''"]),
        (other("TIME"), vec!["'23:59:59.999999'"]),
        (other("INTERVAL"), vec!["'14 months -3 days 100 hours 1.5 seconds'", "'-1 month -1 microsecond'"]),
        (other("TIMESTAMP WITH TIME ZONE"), vec!["'2020-06-01 12:00:00.5+02'"]),
        (other("HUGEINT"), vec!["'-170141183460469231731687303715884105727'"]),
        (other("STRUCT(a INTEGER, b VARCHAR[])"), vec!["{a: 1, b: ['x', NULL]}"]),
        (other("MAP(VARCHAR, INTEGER)"), vec!["MAP {'k': 1}"]),
        (Type::list(Type::list(Type::Int)), vec!["[[1, 2], [NULL, 4]]", "[]"]),
    ]
}

/// Eight rows, with a column of each type and a column of lists of it.
fn staging(table: &str) -> Staging {
    let (mut items, mut columns) = (Vec::new(), Vec::new());
    for (ty, values) in samples() {
        let name = type_name(Engine::Duckdb, &ty);
        let values: Vec<_> = values.iter().map(|value| format!("({value})::{name}")).collect();
        let list = format!("[{}, NULL]", values.join(", "));
        items.push(format!("{list}[n]"));
        columns.push(ty.clone());
        if !matches!(ty, Type::List(_) | Type::Geometry) {
            items.push(format!("CASE n WHEN 1 THEN {list} WHEN 2 THEN [] END"));
            columns.push(Type::list(ty));
        }
    }
    Staging {
        query: format!("SELECT {} FROM range(1, 9) r(n)", items.join(", ")),
        table: table.into(),
        columns: columns.into_iter().enumerate().map(|(index, ty)| (format!("v{index}"), ty)).collect(),
        srid: 25833,
    }
}

fn create(project: &Project, staging: &Staging) {
    let column = |(name, ty): &(String, Type)| format!("{name} {}", type_name(Engine::Postgis, ty));
    let columns: Vec<_> = staging.columns.iter().map(column).collect();
    project.sql(&format!("CREATE TABLE {} ({})", staging.table, columns.join(", ")));
}

#[test]
fn every_type_goes_to_postgis_and_back() {
    let project = Project::new();
    let (binary, text) = (staging("by_binary"), staging("by_text"));
    create(&project, &binary);
    create(&project, &text);
    let mut duckdb = DuckDb::new(Default::default());
    let server = Postgres::connect(&project.database_url()).unwrap();
    server.begin(&[]).unwrap();
    server.stage(&binary, &mut duckdb).unwrap();
    let delivery = Delivery {
        is_stored: false,
        mapping: "m".into(),
        output: "m".into(),
        query: "SELECT * FROM by_binary".into(),
        columns: Some(binary.columns.clone()),
        crs: None,
        reprojection: None,
        spherical: Vec::new(),
        target: Target::Screen,
    };
    let fetched = server.fetch(&delivery, &mut duckdb).unwrap();
    server.commit(&[]).unwrap();

    let mut texts = |query: &str| -> Vec<Value> {
        let rows = numbered(query, binary.columns.len());
        duckdb.query(&format!("SELECT COLUMNS(*)::text FROM {rows}")).unwrap()
    };
    let (sent, received) = (texts(&binary.query), texts(&fetched.query));
    assert_eq!((sent.len(), received.len()), (8, 8));
    for (sent, received) in sent.iter().zip(&received) {
        for (column, value) in sent.as_object().unwrap() {
            assert_eq!(&received[column], value, "{column}");
        }
    }

    // The server's own parser vouches for the binary encoding.
    duckdb.execute(&export_from_duckdb(&text, Reader::Server, &project.path("rows.tsv"))).unwrap();
    let load = [&project.database_url(), "-Xc", r"\copy by_text FROM 'rows.tsv'"];
    Finished::from(project.command("psql").args(load).output().unwrap()).ok();
    assert_eq!(project.sql("TABLE by_binary"), project.sql("TABLE by_text"));
    assert_eq!(project.sql("SELECT DISTINCT ST_SRID(v20) FROM by_binary WHERE v20 IS NOT NULL"), "25833");
}
