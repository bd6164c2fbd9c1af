//! Where downloads arrive. Closing it removes them, even those whose threads still wait for a server.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock};

use crate::engine::cache;
use crate::engine::scratch::Scratch;

pub struct Inbox {
    folder: RwLock<Option<Scratch>>,
    bytes: AtomicU64,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let parent = cache::folder("downloads");
        std::fs::create_dir_all(&parent)?;
        Ok(Self { folder: RwLock::new(Some(Scratch::within(&parent)?)), bytes: 0.into() })
    }

    /// It cannot close in the midst of `work`, which is given its folder.
    pub fn while_open<T>(&self, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = self.folder.read().unwrap_or_else(PoisonError::into_inner);
        work(folder.as_ref().ok_or(io::ErrorKind::Interrupted)?.path())
    }

    pub fn is_closed(&self) -> bool {
        self.while_open(|_| Ok(())).is_err()
    }

    pub fn close(&self) {
        self.folder.write().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn count(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// The bytes since the last call.
    pub fn take_count(&self) -> u64 {
        self.bytes.swap(0, Ordering::Relaxed)
    }
}
