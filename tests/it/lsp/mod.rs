//! `mapc lsp`, over standard input and output. `$0` marks the cursor.

mod completion;
mod diagnostics;
mod editor;
mod navigation;

use editor::{Editor, SOURCES, edited, slice};
use serde_json::{Value, json};

#[test]
fn bad_requests_do_not_end_the_server_and_shutdown_does() {
    let mut editor = Editor::new();
    assert_eq!(editor.request("textDocument/hover", json!({ "position": 3 })).unwrap_err().code, -32602);
    assert_eq!(editor.request("no/such", Value::Null).unwrap_err().code, -32601);
    editor.notify("textDocument/didChange", json!([]));
    let far = json!({ "position": { "line": 999, "character": 999 } });
    assert_eq!(editor.ask("hover", "", far).unwrap(), Value::Null);
    editor.request("shutdown", Value::Null).unwrap();
    assert_eq!(editor.exit(), Some(0));
    assert_eq!(Editor::new().exit(), Some(1));
}

#[test]
fn every_request_is_answered_wherever_typing_stops() {
    let mut editor = Editor::new();
    let (tour, _) = crate::syntax::TOUR.split_once("mapping raw").unwrap();
    let start = tour.find("mapping shade").unwrap();
    for end in (start..tour.len()).step_by(29) {
        for method in
            ["completion", "hover", "signatureHelp", "definition", "semanticTokens/full", "documentSymbol"]
        {
            let answer = editor.ask(method, &format!("{}$0", &tour[start..end]), Value::Null);
            assert!(answer.is_ok(), "{method} after {}", &tour[start..end]);
        }
    }
}

#[test]
fn hover() {
    let mut editor = Editor::with_sources();
    for (marked, expected) in [
        ("mapping m from ways { project wid$0th }", &["width: float", "ways"][..]),
        ("mapping m from wa$0ys { project id }", &["source ways", "EPSG:25833"]),
        ("mapping m from ways { derive rou$0nd(width) as w }", &["round(", "gives"]),
        (
            "mapping m from ways { match nearest trees | red$0uce agg count(*) as n }",
            &["width: float\n", "n: int"],
        ),
        ("mapping m$0 from ways { project id as way }", &["mapping m", "way: int"]),
        ("mapping m from ways { match nearest trees k$0=2 }", &["How many"]),
        ("mapping m from ways { match within trees max_distance=rad$0ius }", &["param radius", "50"]),
    ] {
        let hover = editor.ask("hover", marked, Value::Null).unwrap();
        let text = hover["contents"]["value"].as_str().unwrap_or_default();
        assert!(expected.iter().all(|words| text.contains(words)), "{marked}\n{text}");
    }
}

#[test]
fn signature_help_follows_the_argument() {
    let mut editor = Editor::new();
    for marked in ["derive round(abs(a), $0", "derive round(a, 1$0) as b", "derive round(a, (1 + $0"] {
        let help = editor.ask("signatureHelp", marked, Value::Null).unwrap();
        let signature = &help["signatures"][help["activeSignature"].as_u64().unwrap() as usize];
        let label =
            &signature["parameters"][signature["activeParameter"].as_u64().unwrap() as usize]["label"];
        let [start, end] = [0, 1].map(|index| label[index].as_u64().unwrap() as usize);
        assert_eq!(&signature["label"].as_str().unwrap()[start..end], "digits: int", "{marked}");
    }
    assert_eq!(editor.ask("signatureHelp", "derive round(a) + $0", Value::Null).unwrap(), Value::Null);
}

#[test]
fn document_symbols() {
    let marked = "mapping m from ways { match nearest trees k=2 | project ( | limit 1 }";
    let symbols = Editor::new().ask("documentSymbol", marked, Value::Null).unwrap();
    let names =
        |symbols: &Value| Value::from_iter(symbols.as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names(&symbols), json!(["radius", "ways", "trees", "kinds", "m"]));
    assert_eq!(names(&symbols[4]["children"]), json!(["match nearest trees", "limit"]));
}

#[test]
fn formatting() {
    let mut editor = Editor::new();
    let mut format = |text| {
        let mut params = editor.set("m.map", text);
        params["options"] = json!({ "tabSize": 2, "insertSpaces": true });
        editor.request("textDocument/formatting", params).unwrap()
    };
    let text = "WHERE a='🌳'|limit 1 # 🌳";
    assert_eq!(edited(text, &format(text)), "where a = '🌳' | limit 1 # 🌳\n");
    assert_eq!(format("where a ="), Value::Null);
}

#[test]
fn semantic_tokens_tell_names_apart() {
    let mut editor = Editor::with_sources();
    let line = "mapping m from ways { derive upper('🌳') as limit | match within trees max_distance=radius | project limit }";
    let tokens = editor.ask("semanticTokens/full", line, Value::Null).unwrap();
    let numbers: Vec<_> = tokens["data"].as_array().unwrap().iter().map(|it| it.as_u64().unwrap()).collect();
    let (mut row, mut column, mut seen) = (0, 0, Vec::new());
    for token in numbers.chunks(5) {
        (row, column) = (row + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let range = json!({ "start": { "line": 0, "character": column }, "end": { "line": 0, "character": column + token[2] } });
        let ty =
            editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"][token[3] as usize].as_str();
        if row as usize == SOURCES.lines().count() {
            seen.push(format!("{}:{}", slice(line, &range), ty.unwrap()));
        }
    }
    assert_eq!(
        seen.join(" "),
        "m:type ways:type derive:keyword upper:function limit:property match:keyword within:enumMember trees:type \
         radius:parameter project:keyword limit:property"
    );
}

#[test]
fn a_uri_with_bare_characters_is_answered_as_it_was_spelt() {
    let mut editor = Editor::new();
    editor.leaves_uris_bare = true;
    let folder = "Köln [1] 100% #2/";
    editor.project.write(&format!("{folder}a.csv"), "width\n1\n");
    let (root, name) = (editor.uri(folder), format!("{folder}m.map"));
    let hello =
        json!({ "capabilities": {}, "rootUri": root, "workspaceFolders": [{ "uri": root, "name": "" }] });
    editor.request("initialize", hello).unwrap();
    let text = "source a = file 'a.csv'\nmapping m from $0a { project width }";
    editor.set(&name, &text.replace("width", "widht"));
    editor.wait_for(&name, "did you mean `width`");
    let mut place = editor.set(&name, text);
    assert_eq!(editor.request("textDocument/definition", place.clone()).unwrap()["uri"], editor.uri(&name));
    place["newName"] = json!("b");
    let edits = &editor.request("textDocument/rename", place).unwrap()["changes"][editor.uri(&name)];
    assert_eq!(edits.as_array().unwrap().len(), 2);
}

#[test]
fn messages_and_hovers_show_no_secret() {
    let mut editor = Editor::new();
    editor.set("m.map", "source a = file ’http://me:hush@127.0.0.1/a.csv?k=hush’");
    assert!(!editor.wait_for("m.map", "a.csv?k=").to_string().contains("hush"));
    for marked in ["param u$0rl = 'http://127.0.0.1/a?k=hush'", "param to$0ken = 'hush'"] {
        let hover = editor.ask("hover", marked, Value::Null).unwrap().to_string();
        assert!(hover.contains("param") && !hover.contains("hush"), "{hover}");
    }
}
