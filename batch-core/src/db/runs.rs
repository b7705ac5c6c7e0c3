//! Items as rows.

use std::ops::Range;

use serde::Serialize;

use crate::error::{ConstraintViolation, Error, Result};
use crate::record::Rows;

/// Consecutive items, with their places.
pub enum Run<'a> {
    /// They have the same fields.
    Rows(&'a Rows, Range<usize>),
    /// This one cannot be turned into a row.
    Unfit(usize, Error),
}

/// Hands over all items in order, in runs of about `max_bytes` at most. `rows` is only a buffer.
pub fn for_each_run<T: Serialize>(
    items: &[T],
    rows: &mut Rows,
    max_bytes: usize,
    mut take: impl FnMut(Run<'_>) -> Result<()>,
) -> Result<()> {
    fn flush(
        rows: &mut Rows,
        end: usize,
        take: &mut impl FnMut(Run<'_>) -> Result<()>,
    ) -> Result<()> {
        let taken = if rows.is_empty() {
            Ok(())
        } else {
            take(Run::Rows(rows, end - rows.len()..end))
        };
        rows.clear();
        taken
    }
    rows.clear();
    for (index, item) in items.iter().enumerate() {
        let mut pushed = rows.push(item);
        if let Ok(false) = pushed {
            flush(rows, index, &mut take)?;
            rows.reset(Vec::new());
            pushed = rows.push(item);
        }
        if let Err(error) = pushed {
            flush(rows, index, &mut take)?;
            take(Run::Unfit(
                index,
                ConstraintViolation::new(error.into_std()).into(),
            ))?;
        } else if rows.size() >= max_bytes {
            flush(rows, index + 1, &mut take)?;
        }
    }
    flush(rows, items.len(), &mut take)
}
