//! The steps and partitions of every attempt of an instance, on one axis without the waits between
//! attempts.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use maud::{Markup, html};

use super::widgets::{shown, tone};
use crate::control::text::{count, duration};
use crate::dashboard::history::parent_name;
use crate::dashboard::site::Site;
use crate::repository::{JobExecution, StepExecution};

/// The length of the axis, in the drawing's units.
const WIDTH: f64 = 1000.0;

/// The part of the axis that one attempt takes.
struct Stretch<'a> {
    attempt: &'a JobExecution,
    seconds: f64,
    start: f64,
    width: f64,
}

/// A step, or all its partitions with a lane each.
#[derive(Default)]
struct Track<'a> {
    name: &'a str,
    of_partitions: bool,
    lanes: HashMap<&'a str, usize>,
    /// One outline for each status, which keeps a thousand partitions to a few elements.
    bars: BTreeMap<String, String>,
}

/// Draws attempts that are given newest first, and marks the one that the page is about.
pub fn draw(site: &Site, attempts: &[JobExecution], current: i64) -> Markup {
    let stretches = stretches(attempts);
    let percent = |x: f64| format!("{:.2}%", x / WIDTH * 100.0);
    html! {
        div.timeline {
            span {}
            svg.ruler {
                @for Stretch { attempt, seconds, start, width } in &stretches {
                    // A drawing of its own clips a label that is too long.
                    svg x=(percent(*start)) width=(percent(*width)) {
                        a.current[attempt.id == current] href=(site.execution_url(attempt.id, "")) tabindex="-1" {
                            text x="2" y="13" { "#" (attempt.id) " · " (duration(Duration::from_secs_f64(*seconds))) }
                        }
                    }
                }
            }
            @for track in tracks(&stretches) {
                @let lanes = track.lanes.len();
                @let label = match track.of_partitions {
                    true => format!("{} partitions", count(lanes as u64)),
                    false => shown(track.name),
                };
                span.partition[track.of_partitions] { (label) }
                svg viewBox={ "0 0 " (WIDTH) " " (lanes) } height=((lanes * 8).clamp(20, 160))
                    preserveAspectRatio="none" role="img"
                    aria-label={ (label) ": " (track.bars.keys().cloned().collect::<Vec<_>>().join(", ")) } {
                    @for stretch in &stretches {
                        rect.attempt x=(stretch.start) width=(stretch.width) height=(lanes) {}
                    }
                    @for (tone, outline) in &track.bars { path class=(tone) d=(outline) { title { (tone) } } }
                }
            }
        }
    }
}

fn stretches(attempts: &[JobExecution]) -> Vec<Stretch<'_>> {
    let length = |attempt: &JobExecution| {
        let last_step = own_steps(attempt)
            .map(|step| span(attempt, step).1)
            .fold(0.001, f64::max);
        attempt
            .duration()
            .unwrap_or_default()
            .as_secs_f64()
            .max(last_step)
    };
    let lengths = attempts.iter().map(length).collect::<Vec<_>>();
    let number = attempts.len() as f64;
    // Part of the axis is shared out evenly, so that an attempt that failed at once can be seen.
    let whole = lengths.iter().sum::<f64>();
    let gap = 0.02 * WIDTH / number;
    let room = WIDTH - gap * (number - 1.0);
    let mut next = 0.0;
    let place = |(attempt, seconds): (_, f64)| {
        let start = next;
        let width = room * (0.7 * seconds / whole + 0.3 / number);
        next += width + gap;
        Stretch {
            attempt,
            seconds,
            start,
            width,
        }
    };
    attempts.iter().zip(lengths).rev().map(place).collect()
}

fn tracks<'a>(stretches: &[Stretch<'a>]) -> Vec<Track<'a>> {
    let mut tracks = Vec::new();
    let mut places = HashMap::new();
    for Stretch {
        attempt,
        seconds,
        start,
        width,
    } in stretches
    {
        for step in own_steps(attempt) {
            let name = if step.partition {
                parent_name(&step.name)
            } else {
                &step.name
            };
            let place = *places.entry((name, step.partition)).or_insert_with(|| {
                tracks.push(Track {
                    name,
                    of_partitions: step.partition,
                    ..Track::default()
                });
                tracks.len() - 1
            });
            let track = &mut tracks[place];
            let free = track.lanes.len();
            let lane = *track.lanes.entry(&step.name).or_insert(free);
            let (from, to) = span(attempt, step);
            let length = ((to - from) / seconds * width).max(4.0).min(*width);
            let x = start + (from / seconds * width).min(width - length);
            *track.bars.entry(tone(step.status)).or_default() +=
                &format!("M{x:.1} {lane}.1h{length:.1}v.8h-{length:.1}z");
        }
    }
    // Partitions go under their step, though another step may have begun in between.
    tracks.sort_by_key(|track| {
        (
            places.get(&(track.name, false)).copied(),
            track.of_partitions,
        )
    });
    tracks
}

fn own_steps(attempt: &JobExecution) -> impl Iterator<Item = &StepExecution> {
    attempt.steps.iter().filter(|step| !step.replayed)
}

/// When a step began and ended, in seconds into its attempt. One that died ends with its recorded
/// work.
fn span(attempt: &JobExecution, step: &StepExecution) -> (f64, f64) {
    let from = step
        .started_at
        .duration_since(attempt.started_at)
        .as_secs_f64()
        .max(0.0);
    let worked = Duration::from_micros(
        step.timings.read_micros + step.timings.process_micros + step.timings.write_micros,
    );
    (from, from + step.duration().unwrap_or(worked).as_secs_f64())
}
