//! A job that is defined in XML: ten items go into the table `items`, two to a transaction.
//!
//! ```console
//! cargo run --features xml --example io_sample -- run ioSampleJob --jobs examples/io_sample/job.xml
//! ```

mod components;

fn main() -> std::process::ExitCode {
    batch_runtime::CommandLine::new()
        .components(components::all())
        .run()
}
