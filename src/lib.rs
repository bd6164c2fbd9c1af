//! A compiler for `.map` files, which say how one spatial layer enriches another.
//!
//! | To | Call |
//! |---|---|
//! | parse a text and all that it imports | [`project::Loader::load`] |
//! | learn its sources' columns | [`engine::Session::describe`] |
//! | check it, and get the typed [`ir::Program`] | [`project::Project::check`] |
//! | see how it would run | [`sql::Options::plan`], then [`plan::Plan::explain`] |
//! | compile it to a script | [`compile`] |
//! | run it | [`engine::run::run`] |
//! | format a text | [`format::text`] |
//! | migrate YAML | [`import::migrate`] |
//!
//! # Check, plan and compile
//!
//! These need no database. The checker takes a [`catalog::Catalog`] of the sources' columns, which may be
//! empty, and gives every diagnostic and, if none is an error, the program.
//!
//! ```
//! use mapc::catalog::Catalog;
//! use mapc::diagnostics::{self, Style};
//! use mapc::project::{Entry, Loader, Options};
//! use mapc::sql;
//! use mapc::types::Engine;
//!
//! let check = |pipeline: &str| {
//!     let content = format!(
//!         "source roads = table roads crs=EPSG:25833 {{ id: int, geom: geometry }}
//!          source stops = table stops crs=EPSG:25833 {{ name: text, geom: geometry }}
//!          mapping served from roads with stops {{ {pipeline} }}"
//!     );
//!     let entry = Entry::Text { name: "served.map".into(), content };
//!     let options = Options { target: Some(Engine::Postgis), ..Options::default() };
//!     Loader::default().load(entry, options).map(|project| project.check(&Catalog::new()))
//! };
//!
//! let wrong = check("match nearest | reduce first nmae")?;
//! assert!(wrong.program.is_none());
//! let report = diagnostics::render(&wrong.diagnostics, &wrong.texts, Style::Short);
//! assert!(report.starts_with("served.map:3:") && report.contains("`nmae`"));
//!
//! let program = check("match nearest | reduce first name")?.program.expect("it has no mistake");
//! let options = sql::Options::new(Engine::Postgis);
//! let steps = sql::lower(&program, &options);
//! let plan = sql::publish::plan(steps, &program, &options, None).expect("no destination is refused");
//! let script = sql::print::script(&plan, &options, "served.map", &[]);
//! assert!(script.text.contains("<->"));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! [`compile`] takes the last three steps in one call, and a plan says in plain words what the script does:
//!
//! ```
//! # use mapc::project::{Entry, Loader, Options};
//! # use mapc::{catalog::Catalog, sql, types::Engine};
//! # let content = "source roads = table roads crs=EPSG:25833 { id: int, geom: geometry }
//! #     source stops = table stops crs=EPSG:25833 { name: text, geom: geometry }
//! #     mapping served from roads with stops { match nearest | reduce first name }".into();
//! # let entry = Entry::Text { name: "served.map".into(), content };
//! # let options = Options { target: Some(Engine::Postgis), ..Options::default() };
//! # let checked = Loader::default().load(entry, options)?.check(&Catalog::new());
//! let (program, texts) = (checked.program.expect("it has no mistake"), checked.texts);
//! let options = sql::Options::new(Engine::Postgis);
//!
//! let lines = options.plan(&program).explain(&texts);
//! assert!(lines.iter().any(|line| line.contains("match nearest")));
//!
//! let script = mapc::compile(&program, &options, "served.map").expect("it reads only tables");
//! assert!(script.text.contains("<->"));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Run
//!
//! An [`engine::Session`] runs on DuckDB, unless it is given an [`engine::Database`].
//!
//! ```
//! use mapc::engine::{Session, duckdb, run};
//! use mapc::project::{Entry, Loader, Options};
//! use mapc::types::Engine;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("wide.map");
//! std::fs::write(path.with_file_name("roads.csv"), "id,width\n1,4\n2,9\n")?;
//! std::fs::write(&path, "source roads = file 'roads.csv'
//!                        mapping wide from roads { where width > 5 | into file 'wide.csv' }")?;
//!
//! let options = Options { target: Some(Engine::Duckdb), ..Options::default() };
//! let project = Loader::default().load(Entry::Path(path), options)?;
//! let mut session = Session::open(None, duckdb::Settings::default())?;
//! let catalog = session.describe(&project.locations(), project.folder())?;
//! let program = project.check(&catalog).program.expect("it has no mistake");
//!
//! let jobs = 2;
//! let on_step = |step: &mapc::sql::Step, number, of| println!("{number}/{of} {}", step.comment);
//! let summary = run::run(program, &mut session, jobs, on_step).map_err(|failure| failure.error)?;
//! assert_eq!(summary.mappings[0].outputs[0].rows, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Format and migrate
//!
//! ```
//! use std::path::Path;
//!
//! use mapc::text::Texts;
//! use mapc::{format, import};
//!
//! let mut texts = Texts::default();
//! let file = texts.add("limits.map", None, "param   widest=12".into());
//! assert_eq!(format::text(file, &texts.get(file).content).unwrap(), "param widest = 12\n");
//!
//! let yaml = "
//! name: parks
//! sources: [{id: areas, format: gpkg, uri: areas.gpkg}]
//! base: areas
//! steps: [{type: centroid}]
//! mapping: []
//! output: {path: out.gpkg, layer: parks}";
//! let file = texts.add("parks.yaml", None, yaml.into());
//! let read = |path: &Path| std::fs::read_to_string(path);
//! let migrated = import::migrate(&mut texts, &[file], None, &read, Path::new(""));
//! assert_eq!(migrated.report[0].status, import::Status::Converted);
//! assert!(migrated.text().contains("mapping parks from areas"));
//! ```

pub mod catalog;
pub mod crs;
pub mod diagnostics;
pub mod engine;
pub mod format;
pub mod import;
pub mod ir;
pub mod plan;
pub mod project;
pub mod sql;
pub mod text;
pub mod types;

mod check;
mod cli;
mod compile;
mod functions;
mod lsp;
mod preview;
mod secrets;
mod syntax;

#[doc(hidden)]
pub mod internals;

pub use compile::compile;
