//! How large and how slow a download may be.

use std::time::{Duration, Instant};

use super::http::Setback;

const MOST_MEGABYTES: u64 = 100_000;

/// Lower, since a body of no stated length may have no end.
const MOST_MEGABYTES_UNANNOUNCED: u64 = 4000;

const LEAST_BYTES_A_SECOND: u64 = 1000;
const PATIENCE_SECONDS: u64 = 60;

/// A limit that the environment sets.
pub fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.trim().parse().ok()
}

/// How long a server may be silent, or slow.
pub fn patience() -> Duration {
    Duration::from_secs(variable("MAPC_HTTP_TIMEOUT").unwrap_or(PATIENCE_SECONDS))
}

/// Counts the bytes of one body.
pub struct Meter {
    most_megabytes: u64,
    period: Duration,
    total: u64,
    /// When the present period began, and the total then.
    mark: (Instant, u64),
}

impl Meter {
    pub fn start(announced: Option<u64>) -> Result<Self, Setback> {
        let usual = if announced.is_some() { MOST_MEGABYTES } else { MOST_MEGABYTES_UNANNOUNCED };
        let most_megabytes = variable("MAPC_HTTP_MAX_MB").unwrap_or(usual);
        let meter = Self { most_megabytes, period: patience(), total: 0, mark: (Instant::now(), 0) };
        meter.admit(announced.unwrap_or(0)).map(|()| meter)
    }

    fn admit(&self, bytes: u64) -> Result<(), Setback> {
        let most = self.most_megabytes;
        if bytes <= most.saturating_mul(1_000_000) {
            return Ok(());
        }
        Err(Setback::Lasting(format!("it is larger than {most} MB, a limit that MAPC_HTTP_MAX_MB raises")))
    }

    pub fn count(&mut self, bytes: usize, now: Instant) -> Result<(), Setback> {
        self.total += bytes as u64;
        let (elapsed, received) = (now - self.mark.0, self.total - self.mark.1);
        if elapsed >= self.period {
            if received < LEAST_BYTES_A_SECOND * elapsed.as_secs() {
                return Err(Setback::Lasting(format!(
                    "the server sent under {LEAST_BYTES_A_SECOND} bytes a second for {} s, a time that MAPC_HTTP_TIMEOUT raises",
                    self.period.as_secs()
                )));
            }
            self.mark = (now, self.total);
        }
        self.admit(self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_start_does_not_excuse_a_trickle() {
        let start = Instant::now();
        let mut meter =
            Meter { most_megabytes: 10, period: Duration::from_secs(60), total: 0, mark: (start, 0) };
        let bytes = |second| if second <= 120 { 2000 } else { 2 };
        let is_refused =
            |&second: &u64| meter.count(bytes(second), start + Duration::from_secs(second)).is_err();
        assert_eq!((1..1000).find(is_refused), Some(180));
    }
}
