//! A look at the first records of a file, from which its guess is made.

use super::{Cursor, Format};
use crate::error::{ParseError, Result};
use crate::record::{Guesser, Undecoded};

/// The records that are looked at stay in memory, so only those in this many bytes count.
const MAX_BYTES: u64 = 1 << 20;

/// Decodes the first records for the guesser to see their values, and puts the cursor back.
pub(super) fn survey<T, F: Format<T>>(
    format: &mut F,
    cursor: &mut F::Cursor,
    guesser: &Guesser,
    is_regular: bool,
) -> Result<()> {
    let end = cursor.offset() + MAX_BYTES;
    cursor.look_ahead_with(&mut |cursor| {
        let mut found = Undecoded::default();
        let mut records = 0;
        while guesser.wants_more(records) {
            found.clear();
            match format.find(cursor, &mut found) {
                _ if cursor.offset() > end => break,
                Ok(true) => found.iter().for_each(|record| drop(F::decode(record))),
                Err(error) if error.is::<ParseError>() => {}
                // The step meets the same error when it gets there.
                Ok(false) | Err(_) => break,
            }
            records += 1;
            // A pipe may be slow, and is not waited for without need.
            if !is_regular && !guesser.is_needed() {
                break;
            }
        }
    })
}
