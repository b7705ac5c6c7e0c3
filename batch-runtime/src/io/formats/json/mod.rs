mod array;
mod lines;

use serde::Serialize;

pub use array::{JsonReader, JsonWriter};
pub use lines::{JsonLinesReader, JsonLinesWriter};

use super::unfit;
use crate::error::Result;

/// Appends an item as JSON.
#[inline]
fn encode<T: Serialize>(item: &T, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, item).map_err(unfit)?;
    // serde_json writes NaN and infinity as null without a word, so an item with a null gets a
    // second look.
    let has_null =
        memchr::memchr_iter(b'n', &out[start..]).any(|at| out[start + at..].starts_with(b"null"));
    if has_null && !crate::record::is_finite(item) {
        return Err(unfit("JSON cannot hold NaN or infinity"));
    }
    Ok(())
}
