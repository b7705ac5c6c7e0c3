//! What a reader and a writer are. Ours stand on these traits as a user's own would.

mod context;
mod databases;
mod guarded;
mod origin;
mod output;
mod reader;
mod writer;

pub use context::StepContext;
pub(crate) use context::StepIdentity;
pub(crate) use databases::Databases;
pub(crate) use guarded::Guarded;
pub use origin::{Frame, Origin, Source};
pub use output::OutputClaim;
pub(crate) use output::OutputRegistry;
pub use reader::{Access, ReadSetup, Reader};
pub(crate) use reader::{Remembered, SliceOverlap};
pub(crate) use writer::TailLost;
pub use writer::{Chunk, Counts, Effects, Summary, WriteSetup, Writer};
