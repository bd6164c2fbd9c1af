//! A compiler for `.map` files, which say how one spatial layer enriches another.
//!
//! Checking and compiling need no database:
//!
//! 1. [`project::Loader::load`] parses a text and all that it imports.
//! 2. [`project::Project::check`] gives every diagnostic and, if none is an error, the typed
//!    [`ir::Program`]. It takes a [`catalog::Catalog`] of the sources' columns, which may be empty;
//!    [`engine::Session::describe`] fills one in from the files and tables themselves.
//! 3. [`sql::lower`] turns the program into steps for one engine, [`sql::publish::plan`] adds those that
//!    write tables, and [`sql::print::script`] prints them. [`engine::run::run`] runs a program instead.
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

pub mod catalog;
pub mod check;
pub mod cli;
pub mod crs;
pub mod diagnostics;
pub mod engine;
pub mod format;
pub mod functions;
pub mod import;
pub mod ir;
pub mod lsp;
pub mod preview;
pub mod project;
pub mod secrets;
pub mod sql;
pub mod syntax;
pub mod text;
pub mod types;
