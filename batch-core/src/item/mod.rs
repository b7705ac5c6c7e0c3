//! What a reader and a writer are.

pub(crate) mod context;
pub(crate) mod databases;
mod effects;
mod ignored;
mod origin;
pub(crate) mod origins;
pub(crate) mod output;
pub(crate) mod read_chunk;
pub(crate) mod read_setup;
mod reader;
mod summary;
pub(crate) mod write_chunk;
mod write_setup;
mod writer;

pub use context::StepContext;
pub use effects::Effects;
pub use ignored::Ignored;
pub use origin::{Frame, Origin, Source};
pub use output::{OutputClaim, TailLost};
pub use read_chunk::ReadChunk;
pub use read_setup::{ReadSetup, SliceOverlap};
pub use reader::{Access, Reader};
pub use summary::{Counts, Summary};
pub use write_chunk::Chunk;
pub use write_setup::WriteSetup;
pub use writer::{Writer, preview_as_json};
