use std::process::ExitCode;

/// Room for the deepest nesting that the parser lets through. Pages are committed only as used.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let thread = std::thread::Builder::new().name("mapc".into()).stack_size(STACK_BYTES);
    match thread.spawn(mapc::internals::main) {
        Ok(running) => running.join().unwrap_or(ExitCode::from(2)),
        // Where address space is rationed, ordinary files still fit the main thread's stack.
        Err(_) => mapc::internals::main(),
    }
}
