//! What the tests of writers share: nights of one job, and awkward items.

use std::cell::Cell;
use std::collections::BTreeMap;

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use batch_runtime::{JobDefinition, by_value};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time, date};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// Writes the items as a new instance of one job, with a failure and a restart halfway. Gives the
/// error of each item that was refused.
pub fn write<T, W>(test: &TestJob, items: &[T], writer: impl Fn() -> W) -> Result<Vec<String>>
where
    T: Clone + Send + 'static,
    W: Writer<T>,
{
    let run = |fail_at: Option<usize>| {
        let calls = Cell::new(0);
        let function = by_value(
            |item, _| match Some(calls.replace(calls.get() + 1)) == fail_at {
                true => Err(Error::msg("planned failure")),
                false => Ok(Some(item)),
            },
        );
        let step = ChunkStep::new("write", function)
            .chunk(if fail_at.is_some() { 1 } else { 7 })
            .skip(Errors::of::<ConstraintViolation>())
            .skip_limit(SkipLimit::Unlimited)
            .read(IterReader::new(items.to_vec()))
            .write(writer());
        test.run_step(step)
    };
    if test.execution().is_ok() {
        // It leaves the new instance unfinished, for the runs below.
        let job = JobDefinition::new("test", |_| Err(Error::msg("planned failure")));
        test.launch(JobRequest::of(job).new_instance()).unwrap_err();
    }
    if run(Some(items.len() / 2)).is_err() {
        run(None)?;
    }
    Ok(test.skips()?.into_iter().map(|skip| skip.error).collect())
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Grade {
    Good,
    Poor,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Awkward {
    pub text: Option<String>,
    pub truth: Option<bool>,
    pub int: Option<i64>,
    pub unsigned: Option<u64>,
    pub wide: Option<i128>,
    pub float: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Decimal>,
    pub day: Option<Date>,
    pub clock: Option<Time>,
    pub local: Option<DateTime>,
    pub instant: Option<Timestamp>,
    pub grade: Option<Grade>,
    pub list: Option<Vec<Option<String>>>,
    pub map: Option<BTreeMap<String, i64>>,
}

const PIECES: [&str; 24] = [
    "text",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\u{85}",
    "\u{2028}",
    "\0",
    "\u{1b}",
    "\u{feff}",
    "\u{ffff}",
    "=1+1",
    "007",
    "1e5",
    "TRUE",
    "#N/A",
    "_x000D_",
    "_x",
    "<&>",
    "\"",
    "é",
    "🦀",
    "2026-04-03",
];

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..4)).map(|_| pick(rng, &PIECES)).collect()
}

fn integer(rng: &mut Rng) -> i64 {
    let any = rng.i64(..) >> rng.u32(..64);
    pick(
        rng,
        &[
            any,
            any,
            any,
            i64::MIN,
            i64::MAX,
            999_999_999_999_999,
            (1 << 53) + 1,
        ],
    )
}

fn day(rng: &mut Rng) -> Date {
    let any = date(rng.i16(1..=9999), rng.i8(1..=12), rng.i8(1..=28));
    let edges = [
        date(1899, 12, 31),
        date(1900, 1, 1),
        date(1900, 2, 28),
        date(1900, 3, 1),
    ];
    let edge = pick(rng, &edges);
    pick(rng, &[any, any, edge, Date::MAX, date(1, 1, 1)])
}

fn clock(rng: &mut Rng) -> Time {
    let micros = rng.i32(0..1_000_000);
    let nanos = pick(rng, &[0, micros / 1000 * 1_000_000, micros * 1000]);
    let any = Time::constant(rng.i8(0..24), rng.i8(0..60), rng.i8(0..60), nanos);
    pick(
        rng,
        &[any, any, Time::MIN, Time::constant(23, 59, 59, 999_000_000)],
    )
}

fn float(rng: &mut Rng) -> f64 {
    let any = Some(f64::from_bits(rng.u64(..))).filter(|number| number.is_normal());
    let small = rng.f64();
    pick(
        rng,
        &[any.unwrap_or(0.0), small, 0.1 + 0.2, 3.0, -1e21, 1e-7],
    )
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..4) > 0).then(|| make(rng))
}

/// Items of which about one in eight is all null, and so are the first and last for every other seed.
pub fn awkward(seed: u64, count: usize) -> Vec<Awkward> {
    const MAX_WIDE: i128 = 10_i128.pow(38) - 1;
    let rng = &mut Rng::with_seed(seed);
    let item = |index: usize| {
        let is_edge = index == 0 || index == count - 1;
        if rng.u8(..8) == 0 || (is_edge && seed.is_multiple_of(2)) {
            return Awkward::default();
        }
        Awkward {
            text: maybe(rng, text),
            truth: maybe(rng, Rng::bool),
            int: maybe(rng, integer),
            unsigned: maybe(rng, |rng| integer(rng).cast_unsigned()),
            wide: maybe(rng, |rng| pick(rng, &[MAX_WIDE, -MAX_WIDE, 7])),
            float: maybe(rng, float),
            price: maybe(rng, |rng| Decimal::new(integer(rng), rng.u32(..=18))),
            day: maybe(rng, day),
            clock: maybe(rng, clock),
            local: maybe(rng, |rng| day(rng).to_datetime(clock(rng))),
            instant: maybe(rng, |rng| {
                Timestamp::from_microsecond(integer(rng) >> 8).unwrap()
            }),
            grade: maybe(rng, |rng| pick(rng, &[Grade::Good, Grade::Poor])),
            list: maybe(rng, |rng| {
                (0..rng.u8(..3)).map(|_| maybe(rng, text)).collect()
            }),
            map: maybe(rng, |rng| BTreeMap::from([(text(rng), integer(rng))])),
        }
    };
    (0..count).map(item).collect()
}
