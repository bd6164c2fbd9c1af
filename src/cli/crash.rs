//! A panic, as an error that asks for a report.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use crate::engine::{Error, Result};

/// The first panic of any thread; later ones follow from it.
static FAULT: OnceLock<String> = OnceLock::new();

pub fn reported<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |fault| {
        let place = fault.location().map(|place| format!(" at {place}")).unwrap_or_default();
        FAULT.get_or_init(|| format!("{}{place}", fault.payload_as_str().unwrap_or("a panic")));
        if cfg!(test) || std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0") {
            usual(fault);
        }
    }));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let fault = FAULT.get().map_or("", String::as_str);
        Err(Error::system(format!("mapc {} has a bug: {fault}", env!("CARGO_PKG_VERSION")))
            .help("it is not your mistake; please report it, with this message and the file"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_that_names_its_place() {
        let error = super::reported::<()>(|| panic!("no such column")).unwrap_err();
        assert!(error.message.contains("has a bug: no such column at src/cli/crash.rs"), "{error}");
        assert!(error.help.unwrap().contains("please report it"));
    }
}
