//! The manual: its examples check and compile, and its generated pages are current.

use std::path::PathBuf;

use mapc::catalog::Location;
use mapc::diagnostics::{self, Style};
use mapc::engine::{Session, duckdb};
use mapc::project::{Entry, Loader, Options};
use mapc::sql;

use crate::support::*;

/// A page's `map` blocks. If the first holds only sources, the others can read them.
fn examples(page: &str) -> Vec<String> {
    let blocks: Vec<&str> =
        page.split("```map\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let shared = blocks.first().filter(|first| first.lines().all(|line| line.starts_with("source ")));
    let whole = |(position, block): (usize, &&str)| {
        format!("{}{block}", shared.filter(|_| position > 0).unwrap_or(&""))
    };
    blocks.iter().enumerate().map(whole).collect()
}

#[test]
fn every_example_checks_and_compiles() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let root = std::fs::read_dir(repository()).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        docs.chain(root).filter(|path| path.extension().is_some_and(|end| end == "md")).collect();
    let mut session = Session::open(None, duckdb::Settings::default()).unwrap();
    let mut count = 0;
    for (page, text) in pages.iter().flat_map(|page| {
        examples(&std::fs::read_to_string(page).unwrap()).into_iter().map(move |text| (page, text))
    }) {
        let folder =
            if text.contains("'examples/") { repository().into() } else { repository().join("examples") };
        let path = folder.join("example.map");
        let loader = Loader { overlays: [(path.clone(), text.clone())].into(), ..Loader::default() };
        let mut faults = Vec::new();
        // Shown only if the test fails.
        println!("{}:\n{text}", page.display());
        for engine in ENGINES {
            let project = loader
                .load(Entry::Path(path.clone()), Options { target: Some(engine), ..Options::default() })
                .unwrap();
            let files =
                project.locations().into_iter().filter(|location| matches!(location, Location::File(_)));
            let (locations, absent): (Vec<_>, Vec<_>) =
                files.partition(|location| matches!(location, Location::File(file) if file.path.exists()));
            // A file that the repository does not ship stays unseen, and cannot be copied to a server.
            if engine != Engine::Duckdb && !absent.is_empty() {
                continue;
            }
            let checked = project.clone().check(&session.describe(&locations, project.folder()).unwrap());
            let said: Vec<_> = checked.diagnostics.into_iter().filter(|found| !found.is_note()).collect();
            match checked.program.filter(|_| said.is_empty()) {
                Some(program) => _ = sql::lower(&program, &sql::Options::new(engine)),
                None => faults.push((
                    said.iter().all(|found| found.code == diagnostics::Code::WRONG_ENGINE),
                    diagnostics::render(&said, &checked.texts, Style::Short),
                )),
            }
        }
        let is_tied_to_one = matches!(faults[..], [(true, _)]);
        assert!(faults.is_empty() || is_tied_to_one, "{}:\n{text}\n{}", page.display(), faults[0].1);
        count += 1;
    }
    assert!(count > 10, "only {count} examples were found");
}

#[test]
fn the_page_of_diagnostics_is_current() {
    generated_page_is_current("docs/diagnostics.md", &mapc::internals::diagnostics_reference());
}
