//! Keeps a secret that was given on the command line out of messages and the process list.

use std::sync::LazyLock;

use crate::secrets::mask;

/// The arguments, or values of `--option=`, that may hold a secret.
static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let arguments = std::env::args_os().skip(1).filter_map(|argument| argument.into_string().ok());
    let values = arguments.map(|argument| match argument.split_once('=') {
        Some((option, value)) if option.starts_with("--") => value.to_owned(),
        _ => argument,
    });
    values.filter(|value| may_hold_secret(value)).collect()
});

fn may_hold_secret(value: &str) -> bool {
    let login = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    login.is_some_and(|(login, _)| login.contains(':'))
        || value.replace(' ', "").contains("password=")
        || mask(value) != value
}

pub fn are_present() -> bool {
    !SECRETS.is_empty()
}

pub fn redact(message: &str) -> String {
    mask(&SECRETS.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "[hidden]")))
}

/// Overwrites them where `ps` looks. Only Linux offers a safe way; elsewhere this does nothing.
pub fn hide_from_process_list() {
    if are_present() {
        overwrite_arguments();
    }
}

fn overwrite_arguments() -> Option<()> {
    use std::io::{Seek, SeekFrom, Write};
    /// `arg_start` in proc_pid_stat(5), counted from the field after the command's name.
    const ARGUMENTS_FIELD: usize = 45;

    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let start = status.rsplit_once(')')?.1.split_whitespace().nth(ARGUMENTS_FIELD)?.parse().ok()?;
    let mut arguments = std::fs::read("/proc/self/cmdline").ok()?;
    for argument in arguments.split_mut(|&byte| byte == 0) {
        if let Some(secret) = SECRETS.iter().find(|secret| argument.ends_with(secret.as_bytes())) {
            let from = argument.len() - secret.len();
            argument[from..].fill(b'x');
        }
    }
    let mut memory = std::fs::File::options().write(true).open("/proc/self/mem").ok()?;
    memory.seek(SeekFrom::Start(start)).and_then(|_| memory.write_all(&arguments)).ok()
}
