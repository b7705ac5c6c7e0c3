//! Operating jobs from Rust. The command line and the dashboard are thin layers on this.

mod explorer;
mod launcher;
mod operator;
mod registry;
mod summary;
pub(crate) mod text;
mod worker;

pub use explorer::JobExplorer;
pub use launcher::{JobHandle, JobLauncher};
pub use operator::JobOperator;
pub use registry::{JobEntry, JobRegistry, StepName};
