//! Trying again what failed in a way that may pass.

use std::time::{Duration, Instant};

use super::http::Setback;

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_OWN_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_millis(50);

/// Makes a few attempts, and more for as long as `persistence` says. It stops once `is_called_off`.
pub fn with_retries<T>(
    persistence: impl Fn() -> Duration,
    is_called_off: impl Fn() -> bool,
    mut attempt: impl FnMut() -> Result<T, Setback>,
) -> Result<T, Setback> {
    let (start, mut made, mut own_pause) = (Instant::now(), 0, FIRST_PAUSE);
    loop {
        made += 1;
        let (reason, pause) = match attempt() {
            Err(Setback::Passing(reason, asked)) => (reason, asked.unwrap_or(own_pause)),
            settled => return settled,
        };
        if pause > LONGEST_PAUSE {
            return Err(Setback::Lasting(format!("{reason}, and asks for a pause of {} s", pause.as_secs())));
        }
        if made >= ATTEMPTS && start.elapsed() >= persistence() {
            return Err(Setback::Lasting(format!("{reason} (tried {made} times)")));
        }
        for _ in 0..(pause.as_millis() / TICK.as_millis()).max(1) {
            if is_called_off() {
                return Err(Setback::Lasting(reason));
            }
            std::thread::sleep(TICK);
        }
        own_pause = (own_pause * 2).min(LONGEST_OWN_PAUSE);
    }
}
