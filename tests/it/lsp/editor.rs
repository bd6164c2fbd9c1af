//! A small editor, which talks to the real `mapc lsp`.

use std::collections::HashMap;
use std::io::BufReader;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, json};

use crate::support::Project;

/// Only there so that a fault fails the test and does not hang it.
const PATIENCE: Duration = Duration::from_secs(60);

pub const SOURCES: &str = "crs EPSG:25833
param radius = 50m
source ways = file 'ways.csv' geometry=wkt crs=EPSG:25833
source trees = file 'trees.csv' geometry=wkt crs=EPSG:25833
codelist kinds { 'a' => 'Oak' }
";

pub struct Editor {
    pub project: Project,
    server: Child,
    input: ChildStdin,
    messages: Receiver<Message>,
    next_id: i32,
    pub capabilities: Value,
    pub texts: HashMap<String, String>,
    diagnostics: HashMap<String, Vec<Value>>,
    pub shown: Vec<String>,
    /// As some editors do.
    pub leaves_uris_bare: bool,
}

pub fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

fn offset(text: &str, wanted: &Value) -> usize {
    let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    offsets.find(|&at| position(text, at) == *wanted).unwrap()
}

pub fn slice<'a>(text: &'a str, range: &Value) -> &'a str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

pub fn edited(text: &str, edits: &Value) -> String {
    let place = |edit: &Value| offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
    let mut edits: Vec<_> = edits.as_array().unwrap().iter().collect();
    edits.sort_by_key(|edit| std::cmp::Reverse(place(edit).start));
    let mut result = text.to_owned();
    edits.iter().for_each(|edit| result.replace_range(place(edit), edit["newText"].as_str().unwrap()));
    result
}

impl Editor {
    pub fn new() -> Self {
        Self::with(|_, _| {})
    }

    pub fn with(prepare: impl FnOnce(&Project, &mut Command)) -> Self {
        let project = Project::new();
        project.write("ways.csv", "id,width,Road Name,wkt\n1,2.5,High St,POINT(0 0)\n");
        project.write("trees.csv", "tree_id,height,species,wkt\n1,7.5,a,POINT(1 1)\n");
        let mut command = project.mapc_command(&["lsp"]);
        prepare(&project, &mut command);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, mut output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(Some(message)) = Message::read(&mut output) {
                _ = sender.send(message);
            }
        });
        let (texts, diagnostics, shown) = Default::default();
        let mut editor = Self {
            project,
            server,
            input,
            messages,
            next_id: 0,
            capabilities: Value::Null,
            texts,
            diagnostics,
            shown,
            leaves_uris_bare: false,
        };
        let capabilities =
            json!({ "textDocument": { "completion": { "completionItem": { "snippetSupport": true } } } });
        let folders = json!([{ "uri": editor.uri(""), "name": "test" }]);
        let hello = json!({ "capabilities": capabilities, "workspaceFolders": folders });
        editor.capabilities = editor.request("initialize", hello).unwrap()["capabilities"].take();
        editor.notify("initialized", json!({}));
        editor
    }

    /// `m.map` is [`SOURCES`] and what is given, and the columns of the sources are known.
    pub fn with_sources() -> Self {
        let mut editor = Self::new();
        editor.set("m.map", &format!("{SOURCES}mapping m from ways {{ project nothing }}"));
        editor.wait_for("m.map", "nothing");
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        let path = self.project.path("").canonicalize().unwrap().join(name);
        match self.leaves_uris_bare {
            true => format!("file://{}", path.display()),
            false => url::Url::from_file_path(path).unwrap().into(),
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.input).unwrap();
    }

    /// Takes in one message, and returns it if it is a response.
    fn receive(&mut self) -> Option<Result<Value, ResponseError>> {
        match self
            .messages
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| panic!("silence after {:#?}", self.diagnostics))
        {
            Message::Response(response) => return Some(response.response_result),
            Message::Notification(Notification { method, params })
                if method.ends_with("publishDiagnostics") =>
            {
                let diagnostics = params["diagnostics"].as_array().unwrap().clone();
                self.diagnostics.insert(params["uri"].as_str().unwrap().into(), diagnostics);
            }
            Message::Notification(other) => self.shown.push(other.params["message"].to_string()),
            Message::Request(request) => panic!("{request:?}"),
        }
        None
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.next_id += 1;
        Message::from(Request::new(self.next_id.into(), method.into(), params))
            .write(&mut self.input)
            .unwrap();
        std::iter::repeat_with(|| self.receive()).flatten().next().unwrap()
    }

    /// Opens the file with `text`, or replaces its text. Returns the parameters for the place of `$0`.
    pub fn set(&mut self, name: &str, marked: &str) -> Value {
        let (text, uri) = (marked.replace("$0", ""), self.uri(name));
        if self.texts.insert(name.into(), text.clone()).is_some() {
            let change =
                json!({ "textDocument": { "uri": uri, "version": 2 }, "contentChanges": [{ "text": text }] });
            self.notify("textDocument/didChange", change);
        } else {
            let document = json!({ "uri": uri, "languageId": "mapc", "version": 1, "text": text });
            self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        }
        json!({ "textDocument": { "uri": uri }, "position": position(&text, marked.find("$0").unwrap_or(0)) })
    }

    /// Asks about `$0` in `m.map`, which becomes [`SOURCES`] and `marked`.
    pub fn ask(&mut self, method: &str, marked: &str, more: Value) -> Result<Value, ResponseError> {
        let mut params = self.set("m.map", &format!("{SOURCES}{marked}"));
        params.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn wait_until(&mut self, name: &str, holds: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        loop {
            match self.diagnostics.get(&self.uri(name)) {
                Some(diagnostics) if holds(diagnostics) => return diagnostics.clone(),
                _ => _ = self.receive(),
            }
        }
    }

    /// The error in a file whose message has `words`, once it comes.
    pub fn wait_for(&mut self, name: &str, words: &str) -> Value {
        let fits =
            |found: &Value| found["severity"] == 1 && found["message"].as_str().unwrap().contains(words);
        self.wait_until(name, |all| all.iter().any(fits)).into_iter().find(fits).unwrap()
    }

    pub fn wait_for_none(&mut self, name: &str) {
        self.wait_until(name, <[Value]>::is_empty);
    }

    pub fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
