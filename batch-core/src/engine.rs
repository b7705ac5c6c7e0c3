//! The other side of the traits: what `batch-runtime` needs in order to run readers, writers and
//! transactions. Neither a program nor a connector needs it, and any release may change it.

pub use crate::db::connection::Connection;
pub use crate::item::context::{RateLimit, StepIdentity};
pub use crate::item::databases::Databases;
pub use crate::item::origins::Origins;
pub use crate::item::output::{OutputRegistry, series_of};
pub use crate::item::read_chunk::{ChunkBuffers, Fill, Filled, Moved, ReadErrorPolicy};
pub use crate::item::read_setup::{ReadEnvironment, Remembered};
pub use crate::item::write_chunk::{WriteCall, WriteReport};
