//! The program that the tests launch, kill and relaunch. It has the examples' jobs too.

mod files;
mod operating;
mod scenario;
mod stored;
mod tables;
mod targets;

#[allow(dead_code, reason = "each has its own `main`")]
#[path = "../../examples"]
mod examples {
    #[path = "backfill/main.rs"]
    mod backfill;
    #[path = "bookvault/main.rs"]
    mod bookvault;
    #[cfg(feature = "async")]
    #[path = "enrich/main.rs"]
    mod enrich;
    #[path = "settlement/main.rs"]
    mod settlement;
}

fn main() -> std::process::ExitCode {
    batch_runtime::launch()
}

/// Ends the process as `kill -9` does.
fn die() -> ! {
    let _ = nix::sys::signal::raise(nix::sys::signal::SIGKILL);
    unreachable!("SIGKILL cannot be caught")
}
