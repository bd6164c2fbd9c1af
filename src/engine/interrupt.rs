//! Ctrl-C and requests to terminate. The first one stops the engines, so that the run fails and
//! cleans up as after any error. The second, or one that finds nothing to clean up, ends mapc at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{ctrl_break, ctrl_c};
use tokio::sync::watch;

use super::{Context, Error, ErrorKind, Result};

/// A signal this soon after the first is the same request: `timeout` signals mapc, and then its group.
const ECHO: Duration = Duration::from_millis(250);

static REQUESTED: LazyLock<watch::Sender<bool>> = LazyLock::new(|| watch::Sender::new(false));

/// How many pieces of work want to clean up before mapc ends.
static DEFERRALS: AtomicUsize = AtomicUsize::new(0);

static STOP: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// While one exists, a first signal only requests a stop.
pub struct Deferral(());

impl Drop for Deferral {
    fn drop(&mut self) {
        DEFERRALS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// For work that would leave something behind if mapc ended in its midst.
pub fn defer() -> Result<Deferral> {
    static LISTENING: LazyLock<std::io::Result<()>> = LazyLock::new(listen);
    DEFERRALS.fetch_add(1, Ordering::SeqCst);
    let deferral = Deferral(());
    LISTENING.as_ref().map(|()| deferral).context(|| "cannot listen for Ctrl-C")
}

/// Defers for the rest of the process. `stop` is called on the first signal.
pub fn watch(stop: impl FnOnce() + Send + 'static) -> Result<()> {
    *STOP.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(stop));
    defer().map(std::mem::forget)
}

fn listen() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        #[cfg(unix)]
        let signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let signals = (ctrl_c()?, ctrl_break()?);
        signals
    };
    let listener = std::thread::Builder::new().spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
            })
        };
        next();
        REQUESTED.send_replace(true);
        if DEFERRALS.load(Ordering::SeqCst) > 0 {
            if let Some(stop) = STOP.lock().ok().and_then(|mut stop| stop.take()) {
                stop();
            }
            let stopped = Instant::now();
            next();
            while stopped.elapsed() < ECHO {
                next();
            }
        }
        std::process::exit(130);
    });
    listener.map(drop)
}

/// Fails once a stop has been requested.
pub fn check() -> Result<()> {
    if *REQUESTED.borrow() { Err(error()) } else { Ok(()) }
}

pub async fn requested() {
    // The sender is static, so the wait cannot fail.
    let _ = REQUESTED.subscribe().wait_for(|&requested| requested).await;
}

pub fn error() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted; no output was changed")
}
