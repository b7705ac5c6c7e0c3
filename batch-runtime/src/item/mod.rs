//! What a reader and a writer are.

mod context;
mod databases;
mod effects;
mod guarded;
mod origin;
mod origins;
mod output;
mod read_chunk;
mod reader;
mod writer;

pub use context::StepContext;
pub(crate) use context::StepIdentity;
pub(crate) use databases::Databases;
pub use effects::Effects;
pub(crate) use guarded::Guarded;
pub use origin::{Frame, Origin, Source};
pub(crate) use origins::Origins;
pub use output::OutputClaim;
pub(crate) use output::{OutputRegistry, series_of};
pub use read_chunk::ReadChunk;
pub(crate) use read_chunk::{Fill, Moved, ReadErrorPolicy};
pub use reader::{Access, ReadSetup, Reader};
pub(crate) use reader::{Remembered, SliceOverlap};
pub(crate) use writer::TailLost;
pub use writer::{Chunk, Counts, Summary, WriteSetup, Writer};
