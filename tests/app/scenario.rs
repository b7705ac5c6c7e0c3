//! Numbers from 1, in chunks of 5, with faults that the command line places.

use std::str::FromStr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use batch_runtime::{Chunk, Effects, by_ref, prelude::*};

#[derive(Debug, thiserror::Error)]
#[error("injected: {0}")]
struct Injected(String);

/// `phase:item:kind[:times]`, as in `write:8:retry:2`.
struct Fault {
    phase: String,
    item: u32,
    kind: String,
    left: AtomicU32,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split(':').collect();
        let number = |place: usize| {
            parts.get(place).map_or(Ok(u32::MAX), |part| {
                part.parse().map_err(|_| text.to_owned())
            })
        };
        Ok(Self {
            phase: parts[0].to_owned(),
            item: number(1)?,
            kind: parts[2].to_owned(),
            left: number(3)?.into(),
        })
    }
}

fn strike(faults: &[Fault], phase: &str, item: u32) -> Result<Option<u32>, Injected> {
    let due = faults
        .iter()
        .find(|fault| fault.phase == phase && fault.item == item);
    match due.filter(|fault| {
        fault
            .left
            .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
            .is_ok()
    }) {
        None => Ok(Some(item)),
        Some(fault) if fault.kind == "filter" => Ok(None),
        Some(fault) if fault.kind == "kill" => crate::die(),
        Some(fault) => Err(Injected(fault.kind.clone())),
    }
}

/// Inserts row by row, and names no item when it fails.
struct RowByRow<'a>(&'a [Fault]);

impl Writer<u32> for RowByRow<'_> {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn write(&mut self, items: &[u32], chunk: &mut Chunk) -> Result<()> {
        for item in items {
            chunk.db().execute("INSERT INTO numbers VALUES (?)", item)?;
            strike(self.0, "write", *item)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}

#[job]
fn scenario(
    job: &Job,
    #[param(default = 20)] items: u32,
    #[param(identifying = false)] fault: Vec<Fault>,
    #[param(identifying = false)] skip: Option<u64>,
    #[param(identifying = false)] retry: Option<u32>,
) -> Result<()> {
    job.run(Tasklet::new("create", |db, _| {
        db.execute_batch("CREATE TABLE numbers (n INT)")
    }))?;
    let kind = |wanted: &'static str| {
        Errors::matching(move |error: &Injected| error.0 == wanted || error.0 == "both")
    };
    let mut step = ChunkStep::new(
        "copy",
        by_ref(|item: &u32, _| Ok(strike(&fault, "process", *item)?)),
    )
    .chunk(5);
    if let Some(limit) = skip {
        step = step.skip(kind("skip")).skip_limit(limit);
    }
    if let Some(limit) = retry {
        step = step
            .retry(kind("retry"))
            .retry_limit(limit)
            .backoff(Backoff::none());
    }
    let numbers =
        IterReader::fallible((1..=items).map(|item| strike(&fault, "read", item).map(|_| item)));
    job.run(step.read(numbers).write(RowByRow(&fault)))?;
    Ok(())
}
