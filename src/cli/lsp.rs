//! `mapc lsp`

use std::io;

use super::Status;
use crate::engine::{Context, Result};

/// Serve an editor, with the Language Server Protocol on standard input and output
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Accepted because editors pass it; there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args) -> Result<Status> {
    crate::engine::proj::stay_offline();
    let shut_down =
        crate::lsp::serve(io::stdin(), io::BufWriter::new(io::stdout())).context(|| "lost the editor")?;
    Ok(if shut_down { Status::Success } else { Status::Errors })
}
