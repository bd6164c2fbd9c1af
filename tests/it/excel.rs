//! Workbooks give the values of their cells, however those are formatted.

use serde_json::json;

use crate::gis_formats::zipped;
use crate::reading::{read_all, refused};
use crate::support::*;

/// The number formats of the styles 1 to 4.
const FORMATS: [&str; 4] = ["d/m", "[h]:mm:ss", "h:mm", "dd.mm.yy hh:mm"];

/// A header, and one row of these cells: their attributes, then their content.
fn workbook(properties: &str, cells: &[(&str, &str)]) -> Vec<u8> {
    let column = |n: usize| char::from(b'A' + n as u8);
    let header: String = (0..cells.len())
        .map(|n| format!("<c r='{}1' t='inlineStr'><is><t>c{n}</t></is></c>", column(n)))
        .collect();
    let row: String = cells
        .iter()
        .enumerate()
        .map(|(n, (attributes, content))| format!("<c r='{}2' {attributes}>{content}</c>", column(n)))
        .collect();
    let formats: String = (164..)
        .zip(FORMATS)
        .map(|(id, code)| format!("<numFmt numFmtId='{id}' formatCode='{code}'/>"))
        .collect();
    let styles: String = [0, 164, 165, 166, 167].map(|id| format!("<xf numFmtId='{id}'/>")).concat();
    let office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            "<Relationships><Relationship Id='rId1' Type='{office}/{kind}' Target='{target}'/></Relationships>"
        )
    };
    let parts = [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/a.xml")),
        (
            "xl/workbook.xml",
            format!(
                "<workbook xmlns:r='{office}'><sheets><sheet name='a' sheetId='1' r:id='rId1'/></sheets>{properties}</workbook>"
            ),
        ),
        (
            "xl/styles.xml",
            format!("<styleSheet><numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>"),
        ),
        (
            "xl/worksheets/a.xml",
            format!(
                "<worksheet><sheetData><row r='1'>{header}</row><row r='2'>{row}</row></sheetData></worksheet>"
            ),
        ),
    ];
    zipped(&parts.each_ref().map(|(name, text)| (*name, text.as_bytes())))
}

#[test]
fn a_cell_has_its_value_in_any_format() {
    let cases = [
        (("s='1'", "<v>45365</v>"), json!("2024-03-14")),
        (("s='1'", "<v>45365.604166666664</v>"), json!("2024-03-14T14:30:00")),
        (("s='4'", "<v>45365.9999999999</v>"), json!("2024-03-15")),
        (("s='2'", "<v>1.25</v>"), json!("30:00:00")),
        (("s='3'", "<v>0.5</v>"), json!("12:00:00")),
        (("t='d'", "<v>2024-03-14T14:30:00</v>"), json!("2024-03-14T14:30:00")),
        (("t='b'", "<v>1</v>"), json!(true)),
        (("", "<v>1.5E+20</v>"), json!(1.5e20)),
        (("", "<v>5152934812345678901</v>"), json!(5152934812345678901_i64)),
        (("", "<f>1/8</f><v>1.125</v>"), json!(1.125)),
        (("t='e'", "<f>1/0</f><v>#DIV/0!</v>"), json!("#DIV/0!")),
        (("t='str'", "<f>T(1)</f><v></v>"), json!(null)),
        (("s='1'", ""), json!(null)),
        (("t='inlineStr'", "<is><t>1.10</t></is>"), json!("1.10")),
        (("t='inlineStr'", "<is><t>12</t></is>"), json!(12)),
    ];
    let project = Project::new();
    project.write("a.xlsx", workbook("", &cases.each_ref().map(|(cell, _)| *cell)));
    let expected = json!([cases.map(|(_, value)| value)]);
    assert_eq!(
        read_all(&project, Engine::Duckdb, &["'a.xlsx'", "'a.xlsx' decimal=','"]),
        [expected.clone(), expected]
    );
}

#[test]
fn a_formula_that_was_never_calculated_is_refused() {
    let project = Project::new();
    project.write("none.xlsx", workbook("", &[("", "<v>1</v>"), ("", "<f>A2*2</f><v/>")]));
    project.write(
        "zero.xlsx",
        workbook("<calcPr fullCalcOnLoad='1'/>", &[("", "<f>1</f><v>1</v>"), ("", "<f>A2*2</f><v>0</v>")]),
    );
    for source in ["'none.xlsx'", "'zero.xlsx'"] {
        refused(&project, source, &["formula in row 2, column 2"]);
    }
}
