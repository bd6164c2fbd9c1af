//! What may be written at the cursor.

mod names;

use lsp_types::{
    CompletionItem, CompletionItemKind as ItemKind, CompletionTextEdit, InsertTextFormat, TextEdit,
};

use super::cursor::{Cursor, Within};
use super::positions;
use super::workspace::View;
use crate::check::vocabulary::{self, MatchKind, ReduceForm, Value, Word};
use crate::syntax::words::is_among;
use crate::text::Span;

/// One thing to offer. `snippet` is what is written in its place, where the editor takes snippets.
struct Offer {
    label: String,
    kind: ItemKind,
    detail: String,
    doc: String,
    text: String,
    snippet: Option<String>,
}

impl Offer {
    fn new(kind: ItemKind, label: &str, doc: &str) -> Self {
        Self {
            label: label.into(),
            kind,
            detail: String::new(),
            doc: doc.into(),
            text: label.into(),
            snippet: None,
        }
    }
}

pub fn complete(view: &View, offset: usize, takes_snippets: bool) -> Vec<CompletionItem> {
    let Some(cursor) = Cursor::new(&view.text().content, offset) else { return Vec::new() };
    let range = positions::range(view.text(), Span::new(view.file, cursor.word.start, cursor.word.end));
    let item = |(rank, offer): (usize, Offer)| {
        let snippet = offer.snippet.filter(|_| takes_snippets && !matches!(cursor.next(), "(" | "="));
        CompletionItem {
            kind: Some(offer.kind),
            detail: Some(offer.detail).filter(|detail| !detail.is_empty()),
            documentation: Some(offer.doc).filter(|doc| !doc.is_empty()).map(super::hover::documentation),
            sort_text: Some(format!("{rank:05}")),
            filter_text: view.text().content[cursor.word.clone()]
                .starts_with('"')
                .then(|| format!("\"{}\"", offer.label)),
            insert_text_format: snippet.is_some().then_some(InsertTextFormat::SNIPPET),
            text_edit: Some(CompletionTextEdit::Edit(TextEdit::new(range, snippet.unwrap_or(offer.text)))),
            label: offer.label,
            ..CompletionItem::default()
        }
    };
    offers(view, &cursor).into_iter().enumerate().map(item).collect()
}

fn offers(view: &View, cursor: &Cursor) -> Vec<Offer> {
    if let Some(setting) = cursor.setting_in_hand() {
        return match setting.value {
            Value::OneOf(choices) => plain(ItemKind::ENUM_MEMBER, choices),
            Value::Bool => plain(ItemKind::ENUM_MEMBER, &["true", "false"]),
            Value::Columns => names::columns(view, cursor),
            Value::NewName => Vec::new(),
            _ if setting.name == "format" => crate::catalog::Format::NAMES
                .iter()
                .flat_map(|(_, names)| plain(ItemKind::ENUM_MEMBER, &names[..1]))
                .collect(),
            _ => names::params(view),
        };
    }
    match cursor.within {
        Within::Declaration => declaration(view, cursor),
        Within::Columns if cursor.back(1) == ":" => types(),
        Within::Columns => Vec::new(),
        Within::Rules if cursor.back(1) == "=>" => names::params(view),
        Within::Rules => keywords(&["like", "regex", "blank", "else"]),
        Within::Stage => stage(view, cursor),
    }
}

fn declaration(view: &View, cursor: &Cursor) -> Vec<Offer> {
    match (cursor.nth(0).as_str(), cursor.before.len(), cursor.back(1).as_str()) {
        (_, 0, _) => words(vocabulary::DECLARATIONS.iter()).into_iter().chain(stages(cursor)).collect(),
        ("crs", 1, _) => names::params(view),
        (_, 1, _) | ("source", 2, _) => Vec::new(),
        ("source", 3, _) => keywords(&["file", "table", "files from"]),
        ("source", 4, "files") => keywords(&["from"]),
        ("source", 5, "from") => names::relations(view, cursor),
        ("codelist", 3, "=") => keywords(&["file"]),
        ("source" | "codelist", 4, _) | (_, _, "||") => names::params(view),
        (_, _, "." | "=") if cursor.nth(0) != "param" => Vec::new(),
        ("mapping", _, "from" | "with") => names::relations(view, cursor),
        ("mapping", ..) if !cursor.has_before("from") => keywords(&["from"]),
        ("mapping", ..) => settings_and(cursor, if cursor.has_before("with") { &[] } else { &["with"] }),
        ("param", ..) if !cursor.follows_operand() => names::params(view),
        _ => settings_and(cursor, &[]),
    }
}

fn stages(cursor: &Cursor) -> Vec<Offer> {
    let previous = cursor.previous_stage.map_or_else(String::new, |(keyword, _)| keyword.to_lowercase());
    words(vocabulary::STAGES.iter().filter(|stage| match previous.as_str() {
        "match" => true,
        "into" => stage.name == "into",
        _ => stage.name != "reduce",
    }))
}

fn stage(view: &View, cursor: &Cursor) -> Vec<Offer> {
    let in_condition = cursor.has_before("on") || cursor.has_before("where");
    let clauses = || ["on", "where"].into_iter().filter(|word| !cursor.has_before(word));
    match (cursor.nth(0).as_str(), cursor.before.len()) {
        (_, 0) => stages(cursor),
        ("match", 1) => words(vocabulary::MATCH_KINDS.iter()),
        ("reduce", 1) => {
            let kind = cursor.previous_stage.and_then(|(_, kind)| MatchKind::named(kind));
            let fits = |name| ReduceForm::named(name).is_some_and(|form| form.may_follow(kind));
            words(vocabulary::REDUCE_FORMS.iter().filter(|form| fits(form.name)))
        }
        ("into", 1) => keywords(&["file", "table"]),
        ("into", _) if cursor.before.len() == 2 || !cursor.follows_operand() => names::params(view),
        ("group", 1) => keywords(&["by", "agg"]),
        ("distinct", 1) => keywords(&["by"]),
        ("append", 1) => names::relations(view, cursor),
        ("into" | "append" | "explode", _) => settings_and(cursor, &[]),
        ("match", count) if !in_condition => {
            let takes_on = MatchKind::named(&cursor.nth(1)).is_some_and(|kind| !kind.is_spatial());
            let clauses: Vec<_> = clauses().filter(|&word| word != "on" || takes_on).collect();
            let sources = if count == 2 { names::relations(view, cursor) } else { Vec::new() };
            sources.into_iter().chain(settings_and(cursor, &clauses)).collect()
        }
        ("drop", _) if !cursor.follows_operand() => names::columns(view, cursor),
        _ => expression(view, cursor),
    }
}

fn expression(view: &View, cursor: &Cursor) -> Vec<Offer> {
    let open = cursor.open_brackets();
    let innermost =
        |offset: isize| open.last().map(|&(bracket, _)| cursor.nth(bracket.wrapping_add_signed(offset)));
    match cursor.back(1).as_str() {
        "::" => types(),
        "as" if innermost(-1).is_some_and(|name| name.ends_with("cast")) => types(),
        "as" => Vec::new(),
        "is" => keywords(&["null", "not null", "true", "false", "distinct from"]),
        "." => names::qualified(view, cursor),
        "from" if innermost(1).is_some_and(|word| word == "select") => names::relations(view, cursor),
        _ if !cursor.follows_operand() => {
            let mut offers = names::operands(view, cursor);
            offers.extend(keywords(&["case", "not", "null", "true", "false"]));
            offers
        }
        _ => {
            let mut words = Vec::new();
            let count =
                |word: &str| (0..cursor.before.len()).filter(|&index| cursor.nth(index) == word).count();
            let in_case = count("case") > count("end");
            let (stage, is_named) = (cursor.nth(0), cursor.back(2) == "as");
            if in_case {
                words.extend(["when", "then", "else", "end"]);
            } else if open.is_empty() {
                let lists = is_among(&stage, &["project", "derive", "reduce", "group"]);
                let sorts = stage == "sort" || stage == "reduce" && cursor.has_before("by");
                let choices = [
                    ("as", lists && !sorts && !is_named),
                    ("desc", sorts),
                    ("by", stage == "reduce" && cursor.nth(1) == "first" && !sorts),
                    ("agg", stage == "group" && !cursor.has_before("agg")),
                    ("where", stage == "match" && !cursor.has_before("where")),
                ];
                words.extend(choices.iter().filter(|(_, legal)| *legal).map(|(word, _)| word));
            }
            if !is_named && !is_among(&stage, &["drop", "limit"]) {
                words.extend(["and", "or", "is", "in", "like", "ilike", "between", "not"]);
            }
            if open.is_empty() && !in_case { settings_and(cursor, &words) } else { keywords(&words) }
        }
    }
}

/// The settings that are not yet given, then keywords.
fn settings_and(cursor: &Cursor, words: &[&str]) -> Vec<Offer> {
    let missing = cursor.settings().into_iter().filter(|setting| !cursor.has_setting(setting.name));
    let offer = |setting: &vocabulary::Setting| Offer {
        text: format!("{}{}", setting.name, if cursor.next() == "=" { "" } else { "=" }),
        ..Offer::new(ItemKind::PROPERTY, setting.name, setting.doc)
    };
    missing.map(offer).chain(keywords(words)).collect()
}

fn words<'a>(words: impl Iterator<Item = &'a Word>) -> Vec<Offer> {
    words.map(|word| Offer::new(ItemKind::KEYWORD, word.name, word.doc)).collect()
}

fn plain(kind: ItemKind, labels: &[&str]) -> Vec<Offer> {
    labels.iter().map(|label| Offer::new(kind, label, "")).collect()
}

fn keywords(labels: &[&str]) -> Vec<Offer> {
    plain(ItemKind::KEYWORD, labels)
}

fn types() -> Vec<Offer> {
    plain(ItemKind::TYPE_PARAMETER, vocabulary::TYPES)
}
