//! Editors send URIs with bare characters that the protocol forbids, and know a file only by their own spelling.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b']')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// In the URI of a file, these can only be part of its name.
const FORBIDDEN_IN_FILES: &AsciiSet = &FORBIDDEN.add(b'#').add(b'?');

/// `uri` with what may not stand bare escaped.
pub fn escaped(uri: &str) -> String {
    let forbidden = if uri.starts_with("file:") { FORBIDDEN_IN_FILES } else { FORBIDDEN };
    let mut pieces = uri.split('%').map(|piece| utf8_percent_encode(piece, forbidden).to_string());
    let first = pieces.next().unwrap_or_default();
    pieces.fold(first, |uri, piece| {
        let is_escape = piece.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        uri + if is_escape { "%" } else { "%25" } + &piece
    })
}

/// The editor's spelling of each URI that had to be escaped.
#[derive(Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    pub fn incoming(&mut self, mut message: Value) -> Value {
        each_uri(&mut message, &mut |uri| {
            let own = std::mem::replace(uri, escaped(uri));
            if own == *uri {
                self.0.remove(uri);
            } else {
                self.0.insert(uri.clone(), own);
            }
        });
        message
    }

    pub fn outgoing(&self, mut message: Value) -> Value {
        if !self.0.is_empty() {
            each_uri(&mut message, &mut |uri| _ = self.0.get(uri).map(|own| uri.clone_from(own)));
        }
        message
    }
}

fn each_uri(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_uri(item, visit)),
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    ("uri" | "rootUri", Value::String(uri)) => visit(uri),
                    ("changes", Value::Object(edits)) => {
                        for (mut uri, of_file) in std::mem::take(edits) {
                            visit(&mut uri);
                            edits.insert(uri, of_file);
                        }
                    }
                    (_, value) => each_uri(value, visit),
                }
            }
        }
        _ => {}
    }
}
