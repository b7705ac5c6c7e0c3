mod array;
mod lines;

pub use array::{JsonArray, JsonReader, JsonWriter};
use batch_core::error::Result;
pub use lines::{JsonLines, JsonLinesReader, JsonLinesWriter};
use serde::Serialize;

use super::unfit;

/// Appends an item as JSON.
#[inline]
fn encode<T: Serialize>(item: &T, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, item).map_err(unfit)?;
    // serde_json writes NaN and infinity as null without a word, so an item with a null gets a
    // second look.
    let has_null =
        memchr::memchr_iter(b'n', &out[start..]).any(|at| out[start + at..].starts_with(b"null"));
    if has_null && !batch_core::record::is_finite(item) {
        return Err(unfit("JSON cannot hold NaN or infinity"));
    }
    Ok(())
}
