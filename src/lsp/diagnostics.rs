//! The checker's diagnostics and fixes, in the protocol's terms.

use std::collections::{BTreeMap, HashSet};

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, DiagnosticRelatedInformation, DiagnosticSeverity,
    Location, NumberOrString, PublishDiagnosticsParams, Range, TextEdit, Uri, WorkspaceEdit,
};

use super::workspace::{Workspace, locate};
use crate::diagnostics::{Diagnostic, Label, Severity};
use crate::text::Span;

/// What the editor was last told, by URI.
#[derive(Default)]
pub struct Published(BTreeMap<String, PublishDiagnosticsParams>);

impl Published {
    /// What to publish so that the editor is up to date.
    pub fn changes(&mut self, workspace: &mut Workspace) -> Vec<PublishDiagnosticsParams> {
        if !std::mem::take(&mut workspace.changed) {
            return Vec::new();
        }
        let clean =
            |uri: &Uri| PublishDiagnosticsParams::new(uri.clone(), Vec::new(), workspace.version(uri));
        let mut now: BTreeMap<_, _> =
            workspace.views().map(|view| (view.uri().to_string(), clean(view.uri()))).collect();
        each(workspace, |place, diagnostic, locate| {
            let file = now.entry(place.uri.to_string()).or_insert_with(|| clean(&place.uri));
            file.diagnostics.push(converted(diagnostic, place.range, locate));
        });
        let cleared =
            self.0.iter().filter(|(uri, _)| !now.contains_key(*uri)).map(|(_, file)| clean(&file.uri));
        let changed =
            now.iter().filter(|(uri, file)| self.0.get(*uri) != Some(file)).map(|(_, file)| file.clone());
        let changes = cleared.chain(changed).collect();
        self.0 = now;
        changes
    }
}

type Locate<'a> = &'a dyn Fn(Span) -> Option<Location>;

/// Visits each diagnostic once, though several open documents may import the file that it is in.
fn each(workspace: &Workspace, mut visit: impl FnMut(Location, &Diagnostic, Locate)) {
    let mut seen = HashSet::new();
    for view in workspace.views() {
        let (checked, uris) = (&view.analysis.checked, view.uris());
        let locate = |span| locate(&checked.texts, &uris, span);
        for diagnostic in &checked.diagnostics {
            if let Some(place) = locate(diagnostic.primary.span)
                && seen.insert((place.uri.to_string(), place.range, &diagnostic.message))
            {
                visit(place, &diagnostic.masked(&checked.texts), &locate);
            }
        }
    }
}

fn converted(diagnostic: &Diagnostic, range: Range, locate: Locate) -> lsp_types::Diagnostic {
    let mut message = diagnostic.message.clone();
    if !diagnostic.primary.message.is_empty() {
        message += &format!(" ({})", diagnostic.primary.message);
    }
    if let Some(help) = &diagnostic.help {
        message += &format!("\nhelp: {help}");
    }
    let related = |label: &Label| {
        Some(DiagnosticRelatedInformation { location: locate(label.span)?, message: label.message.clone() })
    };
    lsp_types::Diagnostic {
        range,
        severity: Some(match diagnostic.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Note => DiagnosticSeverity::HINT,
        }),
        code: Some(NumberOrString::String(diagnostic.code.id().to_owned())),
        source: Some("mapc".to_owned()),
        message,
        related_information: Some(diagnostic.secondary.iter().filter_map(related).collect()),
        ..lsp_types::Diagnostic::default()
    }
}

/// The fixes of the diagnostics on the lines of `range`.
pub fn quick_fixes(workspace: &Workspace, uri: &Uri, range: Range) -> Vec<CodeActionOrCommand> {
    let mut actions = Vec::new();
    each(workspace, |place, diagnostic, locate| {
        if place.uri != *uri
            || place.range.end.line < range.start.line
            || range.end.line < place.range.start.line
        {
            return;
        }
        for fix in &diagnostic.fixes {
            let edits = fix.edits.iter().map(|edit| Some((locate(edit.span)?, edit.replacement.clone())));
            let Some(edits) = edits.collect::<Option<Vec<_>>>() else { continue };
            actions.push(CodeActionOrCommand::CodeAction(CodeAction {
                title: fix.title.clone(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![converted(diagnostic, place.range, locate)]),
                edit: Some(workspace_edit(edits)),
                is_preferred: Some(fix.certain),
                ..CodeAction::default()
            }));
        }
    });
    actions
}

pub fn workspace_edit(replacements: impl IntoIterator<Item = (Location, String)>) -> WorkspaceEdit {
    let mut edit = WorkspaceEdit::default();
    for (place, text) in replacements {
        edit.changes
            .get_or_insert_default()
            .entry(place.uri)
            .or_default()
            .push(TextEdit::new(place.range, text));
    }
    edit
}
