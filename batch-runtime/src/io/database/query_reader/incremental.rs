//! Where an incremental read begins.

use std::time::Duration;

use batch_core::error::{Context, Result, fail};
use batch_core::item::ReadSetup;
use jiff::civil::{Date, DateTime};

use super::{Overlap, QueryReader};
use crate::io::database::key::{KeyBounds, KeyPart};

impl<T> QueryReader<T> {
    pub(super) fn first_bounds(&self, setup: &ReadSetup<'_>) -> Result<KeyBounds> {
        let Some(overlap) = self.increment else {
            return Ok(KeyBounds::default());
        };
        // What comes after FROM decides the rows, so a change of the selected columns keeps the
        // position.
        let words = self.sql.split_whitespace().skip_while(|word| {
            !word.eq_ignore_ascii_case("from") && !word.eq_ignore_ascii_case("with")
        });
        let rows = Some(words.collect::<Vec<_>>().join(" "))
            .filter(|rows| !rows.is_empty())
            .unwrap_or_else(|| self.sql.clone());
        let previous: Option<KeyBounds> = setup.previous_checkpoint(&format!(
            "{rows} by {} {}",
            self.key.join(","),
            self.fingerprint()
        ))?;
        let Some(end) = previous.and_then(|previous| previous.upper) else {
            return Ok(KeyBounds::default());
        };
        let from = match (overlap, &end[0]) {
            (Overlap::None, _) => None,
            (Overlap::Count(amount), KeyPart::Int(value)) => {
                Some(KeyPart::Int(value.saturating_sub(amount.into())))
            }
            (Overlap::Time(amount), KeyPart::Text(time)) => {
                Some(KeyPart::Text(earlier(time, amount)?))
            }
            _ => fail!(
                "the overlap does not fit the key `{}`: use .overlap(..) for an integer and \
                 .overlap_time(..) for a time",
                self.key[0]
            ),
        };
        Ok(KeyBounds {
            last: from.is_none().then(|| end.clone()),
            from,
            upper: Some(end),
        })
    }
}

/// An earlier time, spelled as the given one is, since SQLite compares it as text.
fn earlier(time: &str, amount: Duration) -> Result<String> {
    if time.len() == 10 {
        return Ok(time
            .parse::<Date>()?
            .at(0, 0, 0, 0)
            .checked_sub(amount)?
            .date()
            .to_string());
    }
    let (clock, rest) = time
        .split_at_checked(19)
        .with_context(|| format!("the key {time:?} is not a time"))?;
    let moved = clock
        .parse::<DateTime>()?
        .checked_sub(Duration::from_secs(amount.as_secs_f64().ceil() as u64))?;
    Ok(format!(
        "{}{}{}{rest}",
        moved.date(),
        if clock.contains('T') { 'T' } else { ' ' },
        moved.strftime("%T")
    ))
}
