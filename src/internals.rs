//! What the binary and the integration tests need beyond the library's face. It may change in any release.

pub use crate::cli::main;
pub use crate::diagnostics::reference::reference as diagnostics_reference;
pub use crate::engine::postgres::Postgres;
pub use crate::engine::server::Server;
pub use crate::engine::trino::Trino;
pub use crate::project::files::files_among;
pub use crate::project::fixes::fixed;

pub fn index(checked: &crate::project::Checked) -> &crate::check::Index {
    &checked.index
}

pub mod duckdb {
    pub use crate::engine::duckdb::client::{DuckDb, Error, Row};
    pub use crate::engine::duckdb::install::program;
    pub use crate::engine::files::describe;
}

pub mod functions {
    pub use crate::functions::{AggregateFunction, Function, all, reference};
}

pub mod ir {
    pub use crate::ir::matching::Unmatched;
    pub use crate::ir::program::{Body, Output, OutputColumn, Relation, StepKind, Target};
    use crate::ir::{Mapping, Program, Source};

    pub fn mappings(program: &Program) -> &[Mapping] {
        &program.mappings
    }

    pub fn sources(program: &Program) -> &[Source] {
        &program.sources
    }
}

pub mod sql {
    pub use crate::sql::postgis::transfer::{Reader, export_from_duckdb};
    pub use crate::sql::quote::numbered;
    pub use crate::sql::script::{Delivery, Staging};
    use crate::types::{Engine, Type};

    pub fn type_name(engine: Engine, ty: &Type) -> String {
        crate::sql::dialect(engine).type_name(ty)
    }
}

pub mod syntax {
    pub use crate::syntax::{MAX_BYTES, MAX_ERRORS, MAX_NESTING, ast, parse, tokens, words};

    pub fn print(file: &ast::File) -> String {
        crate::format::file(file)
    }
}
