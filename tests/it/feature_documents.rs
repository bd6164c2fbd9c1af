//! Features in JSON and XML: GeoJSON, Esri JSON, TopoJSON, KML and GPX.

use serde_json::{Value, json};

use crate::reading::{read_all, refused};
use crate::support::*;

fn collection(members: &str, feature: &str) -> String {
    format!(
        r#"{{"type":"FeatureCollection",{members}"features":[{{"type":"Feature",{feature},"geometry":null}}]}}"#
    )
}

#[test]
fn geojson_keeps_both_ids_and_what_strict_json_lacks() {
    let project = Project::new();
    project.write("ids.geojson", collection("", r#""id":"way/7","properties":{"id":1}"#));
    project.write("same.geojson", collection("", r#""id":1,"properties":{"id":1}"#));
    let lax = r#""properties":{"a":NaN,"b":"NaN \" NaN","c":123456789012345678901234,"d":-Infinity}"#;
    project.write("lax.geojson", collection("", lax));
    project.write("long.jsonl", "{\"a\":9007199254740993,\"b\\tc\":123456789012345678901}\n{\"a\":0.5}");
    let expected = [
        json!([["way/7", 1, null]]),
        json!([[1, null]]),
        json!([[null, "NaN \" NaN", "123456789012345678901234", "-Infinity", null]]),
        json!([["9007199254740993", "123456789012345678901"], ["0.5", null]]),
    ];
    assert_eq!(
        read_all(
            &project,
            Engine::Duckdb,
            &["'ids.geojson'", "'same.geojson'", "'lax.geojson'", "'long.jsonl'"]
        ),
        expected
    );
    assert!(project.read("out/0.jsonl").contains("\"feature_id\":\"way/7\""));
}

#[test]
fn a_paged_answer_needs_its_other_pages() {
    let esri = |more| {
        format!(
            r#"{{"fields":[{{"name":"n","type":"esriFieldTypeOID"}}],"features":[{{"attributes":{{"n":1}}}}],"exceededTransferLimit":{more}}}"#
        )
    };
    let geojson = |members| collection(members, r#""properties":{"n":1}"#);
    let answers = [
        (geojson(r#""numberMatched":2,"#), geojson(r#""numberMatched":2,"#), "only 1 of its 2"),
        (geojson(r#""links":[{"rel":"next"}],"#), geojson(""), "has more"),
        (geojson(r#""properties":{"exceededTransferLimit":true},"#), geojson(""), "has more"),
        (esri(true), esri(false), "has more"),
    ];
    for (first, last, words) in answers {
        let project = Project::new();
        refused(project.write("1.json", first).write("2.json", last), "'1.json'", &[words]);
        assert_eq!(read_all(&project, Engine::Duckdb, &["'1.json' partial=true"])[0][0][0], 1);
        let rows = read_all(&project, Engine::Duckdb, &["'*.json'"]).remove(0);
        assert_eq!(rows.as_array().unwrap().iter().map(|row| &row[0]).collect::<Vec<_>>(), [1, 1]);
    }
}

#[test]
fn esri_rings_become_polygons_with_their_own_holes() {
    let square = |from: i32, to: i32| json!([[from, from], [from, to], [to, to], [to, from], [from, from]]);
    let hole = |from, to| -> Value { square(from, to).as_array().unwrap().iter().rev().cloned().collect() };
    let document = |geometry: Value| {
        json!({"spatialReference": {"wkid": 25833}, "hasM": true, "features": [{"geometry": geometry}]})
            .to_string()
    };
    let project = Project::new();
    project.write(
        "a.json",
        document(json!({"rings": [hole(4, 5), square(0, 10), hole(1, 9), square(3, 7), square(20, 21)]})),
    );
    project.write("m.map", "source s = file 'a.json'\nmapping m from s { project area() as area }");
    project.gives(json!([[100.0 - 64.0 + 16.0 - 1.0 + 1.0]]), 0.0);

    project.write("measured.json", document(json!({"paths": [[[0, 0, null], [1, 1, 5]]]})));
    assert_eq!(
        read_all(&project, Engine::Duckdb, &["'measured.json'"]),
        [json!([["LINESTRING (0 0, 1 1)"]])]
    );
    refused(project.write("p.json", document(json!({"x": "1", "y": 2}))), "'p.json'", &["not a number"]);
    refused(project.write("c.json", document(json!({"curveRings": []}))), "'c.json'", &["returnTrueCurves"]);
}

#[test]
fn topojson_shapes_are_put_together_from_their_arcs() {
    let topology = json!({
        "type": "Topology",
        "transform": {"scale": [0.5, 1], "translate": [10, 50]},
        "arcs": [[[0, 0], [2, 0], [0, 1]], [[0, 0], [2, 1]]],
        "objects": {
            "land": {"type": "Polygon", "id": "01", "arcs": [[0, -2]]},
            "things": {"type": "GeometryCollection", "geometries": [
                {"type": "GeometryCollection", "geometries": [{"type": "Point", "coordinates": [2, 2]}]},
            ]},
        },
    });
    let project = Project::new();
    refused(project.write("t.json", topology.to_string()), "'t.json'", &["several layers: `land`, `things`"]);
    let expected = [
        json!([["01", "POLYGON ((10 50, 11 50, 11 51, 10 50))"]]),
        json!([["GEOMETRYCOLLECTION (POINT (11 52))"]]),
    ];
    assert_eq!(
        read_all(&project, Engine::Duckdb, &["'t.json' layer='land'", "'t.json' layer='things'"]),
        expected
    );
}

#[test]
fn placemarks_keep_their_data_and_times() {
    let ring = |text| format!("<LinearRing><coordinates>{text}</coordinates></LinearRing>");
    let (outer, inner) = (ring("0,0 4,0 4,4 0,0"), ring("2,1 3,1 3,2 2,1"));
    let document = format!(
        "<kml xmlns:gx='gx'><Document><Folder><name>a</name><Placemark><name>007</name>
           <description><![CDATA[{markup}]]></description><TimeStamp><when>1965-03-01T10:00:00-05:30</when></TimeStamp>
           <ExtendedData><Data name='n'><displayName>N</displayName><value>5</value></Data></ExtendedData>
           <MultiGeometry><Point><coordinates> 1, 2, 3 </coordinates></Point><LineString><coordinates>0,0 1,1</coordinates></LineString></MultiGeometry>
         </Placemark></Folder><Folder><name>b</name>
           <Placemark><MultiGeometry><Polygon><outerBoundaryIs>{outer}</outerBoundaryIs><innerBoundaryIs>{inner}</innerBoundaryIs></Polygon></MultiGeometry></Placemark>
           <Placemark><gx:Track><gx:coord>1 2 3</gx:coord><gx:coord>4 5 6</gx:coord></gx:Track></Placemark>
         </Folder></Document></kml>",
        markup = "<br>".repeat(300)
    );
    let project = Project::new();
    refused(project.write("a.kml", &document), "'a.kml'", &["several layers: `a`, `b`", "layer='*'"]);
    let found =
        read_all(&project, Engine::Duckdb, &["'a.kml' layer='a'", "'a.kml' layer='b'", "'a.kml' layer='*'"]);
    let several = "GEOMETRYCOLLECTION Z (POINT Z (1 2 3), LINESTRING Z (0 0 0, 1 1 0))";
    assert_eq!(found[0], json!([["007", "<br>".repeat(300), "1965-03-01T15:30:00", 5, several]]));
    let land = "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1)))";
    assert_eq!(found[1], json!([[null, null, land], [null, null, "LINESTRING Z (1 2 3, 4 5 6)"]]));
    assert_eq!(found[2].as_array().unwrap().len(), 3);
    refused(project.write("b.kml", document.replace("0,0 1,1", "0 0")), "'b.kml' layer='a'", &["line 4"]);
}

#[test]
fn a_placemark_loses_nothing_and_each_value_has_one_column() {
    let data =
        "<ExtendedData xmlns:c='c'><Data name='Name'><value>x</value></Data><c:n>14</c:n></ExtendedData>";
    let document = format!(
        "<kml><Document xsi:schemaLocation='a'><Placemark id='7'><name>a</name>{data}
           <Model><Location><longitude>1</longitude><latitude>2</latitude></Location></Model></Placemark>
         <Placemark>{data}<gx:Track><when>2020</when><when>2021</when><gx:coord>1 2</gx:coord><gx:coord>3 4</gx:coord>
         </gx:Track></Placemark></Document></kml>"
    );
    let link = "<NetworkLink><Link><href>layers/a.kml</href></Link></NetworkLink>";
    let index = format!("<kml><Document>{link}</Document></kml>");
    let members = [("doc.kml", index.as_bytes()), ("layers/a.kml", document.as_bytes())];
    let project = Project::new();
    project.write("a.kmz", crate::gis_formats::zipped(&members));
    project.write("a.kml", document.replace("</Document>", &format!("{link}</Document>")));
    refused(&project, "'a.kml'", &["line 4 has a NetworkLink"]);
    let expected = json!([
        ["a", null, "7", "x", 14, null, "POINT (1 2)"],
        [null, null, null, "x", 14, r#"["2020","2021"]"#, "LINESTRING (1 2, 3 4)"]
    ]);
    let found = read_all(&project, Engine::Duckdb, &["'a.kmz'", "'a.kml' partial=true"]);
    assert_eq!(found, [expected.clone(), expected]);
}

#[test]
fn what_a_later_record_says_of_itself_is_honoured_or_refused() {
    let crs = json!({"type": "name", "properties": {"name": "EPSG:3857"}});
    let point = json!({"type": "Point", "coordinates": [0, 0]});
    let plain = json!({"type": "Feature", "geometry": point});
    let own = json!({"type": "Feature", "crs": crs, "geometry": point});
    let inner = json!({"type": "Feature", "geometry": {"type": "Point", "crs": crs, "coordinates": [0, 0]}});
    let all = |crs: &Value, features: &[&Value]| json!({"type": "FeatureCollection", "crs": crs, "features": features});
    let first = all(&Value::Null, &[&plain]);
    let esri = |reference: Value| {
        let geometry =
            json!({"xmin": 0, "ymin": 0, "xmax": 2, "ymax": 3, "spatialReference": {"wkid": 3857}});
        json!({"spatialReference": reference, "fields": [{"name": "d", "type": "esriFieldTypeDate"}],
            "features": [{"attributes": {"d": 1500.0}, "geometry": geometry}]})
    };
    let project = Project::new();
    for (text, words) in [
        (format!("{plain}\n{first}"), "record 2 is a FeatureCollection"),
        (format!("{plain}\n{point}"), "record 2 is a Point"),
        (format!("{first}\n{plain}"), "followed by"),
        (format!("{first}\n{}", all(&crs, &[&plain])), "more than one CRS"),
        (format!("{plain}\n{own}"), "more than one CRS"),
        (all(&Value::Null, &[&plain, &inner]).to_string(), "more than one CRS"),
        (esri(json!({"wkid": 4326})).to_string(), "more than one CRS"),
        (
            json!({"error": {"code": 498, "message": "Invalid token."}}).to_string(),
            "error 498: Invalid token.",
        ),
    ] {
        refused(project.write("a.json", text), "'a.json'", &[words]);
    }
    project.write("a.json", all(&Value::Null, &[&own, &inner]).to_string());
    project.write("e.json", esri(Value::Null).to_string());
    for name in ["a.json", "e.json"] {
        assert_eq!(crate::parquet::facts(&project, name).crs.unwrap().epsg, Some(3857));
    }
    let expected = json!([["1970-01-01T00:00:01.5", "POLYGON ((0 0, 2 0, 2 3, 0 3, 0 0))"]]);
    assert_eq!(read_all(&project, Engine::Duckdb, &["'e.json'"]), [expected]);
}

#[test]
fn a_track_is_a_line_or_its_points() {
    let project = Project::new();
    project.write(
        "a.gpx",
        "<gpx><trk><name>1</name><trkseg><trkpt lat='2' lon='1'><time>2024-01-15T00:30:00+01:00</time>
           <extensions><hr>90</hr></extensions></trkpt><trkpt lat='4' lon='3'/></trkseg></trk></gpx>",
    );
    let points = json!([
        [0, 0, 0, null, "2024-01-14T23:30:00", 90, "POINT (1 2)"],
        [0, 0, 1, null, null, null, "POINT (3 4)"]
    ]);
    let expected = [json!([["1", "MULTILINESTRING ((1 2, 3 4))"]]), points];
    assert_eq!(read_all(&project, Engine::Duckdb, &["'a.gpx'", "'a.gpx' layer='track_points'"]), expected);
}

#[test]
fn json_fg_is_not_read_as_features_with_no_geometry() {
    let feature =
        json!({"type": "Feature", "geometry": null, "place": {"type": "Point", "coordinates": [1, 2]}});
    let document = json!({"type": "FeatureCollection", "features": [feature]});
    refused(Project::new().write("fg.json", document.to_string()), "'fg.json'", &["JSON-FG"]);
}
