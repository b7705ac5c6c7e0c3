//! Looking through an execution's skips, a bounded stretch at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::history::parent_name;
use super::problem::Answer;
use super::site::{Site, given};
use crate::repository::{JobExecution, Skip, SkipFilter, SkipGroup};

/// About how many skips one request examines. No index serves a search, and it may find nothing.
const STRETCH: u64 = 100_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SkipQuery {
    pub step: String,
    pub kind: String,
    pub search: String,
    pub source: String,
    pub after_step: String,
    pub after_record: u64,
    pub limit: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct SkipPage {
    pub groups: Vec<SkipGroup>,
    pub skips: Vec<Skip>,
    pub next: Option<Next>,
    /// Whether the page ends where its stretch did, and not because it is full.
    #[serde(skip)]
    pub has_room: bool,
}

/// Where the next page begins.
#[derive(Serialize)]
pub(super) struct Next {
    pub after_step: String,
    pub after_record: u64,
}

impl SkipQuery {
    pub fn filter(&self) -> SkipFilter {
        SkipFilter {
            step: given(&self.step),
            kind: given(&self.kind),
            search: given(&self.search),
            after: given(&self.after_step)
                .map(|step| (step, self.after_record.min(i64::MAX as u64))),
            through: None,
            limit: self.limit.unwrap_or(50).clamp(1, 1000),
        }
    }

    pub fn page(&self, site: &Site, execution: &JobExecution) -> Answer<SkipPage> {
        let filter = self.filter();
        let groups = site.explorer().skip_groups(execution.id)?;
        let limit = filter.limit as usize;
        let through = end_of_stretch(execution, &groups, &filter);
        let wider = SkipFilter {
            through: through.clone(),
            limit: filter.limit + 1,
            ..filter
        };
        let mut skips = site.explorer().skips(execution.id, &wider)?;
        let has_room = skips.len() <= limit;
        skips.truncate(limit);
        let end = if has_room {
            through
        } else {
            skips.last().map(|last| (last.step.clone(), last.record))
        };
        let next = end.map(|(after_step, after_record)| Next {
            after_step,
            after_record,
        });
        Ok(SkipPage {
            groups: merge_partitions(groups),
            skips,
            next,
            has_room,
        })
    }
}

/// The record at which a search has examined [`STRETCH`] skips, if each step's are evenly spread.
fn end_of_stretch(
    execution: &JobExecution,
    groups: &[SkipGroup],
    filter: &SkipFilter,
) -> Option<(String, u64)> {
    filter.search.as_ref().or(filter.kind.as_ref())?;
    let steps: HashMap<&str, _> = execution
        .steps
        .iter()
        .map(|step| (step.name.as_str(), step))
        .collect();
    // The groups come in the order in which the skips do.
    let names = groups
        .chunk_by(|one, other| one.step == other.step)
        .map(|of_step| of_step[0].step.as_str());
    let names = names
        .filter(|name| {
            filter
                .step
                .as_ref()
                .is_none_or(|step| crate::repository::is_part_of(name, step))
        })
        .skip_while(|name| {
            filter
                .after
                .as_ref()
                .is_some_and(|(first, _)| first != name)
        });
    let mut start = filter.after.as_ref().map_or(0, |(_, record)| *record);
    let mut budget = STRETCH as f64;
    for step in names.filter_map(|name| steps.get(name)) {
        let density = step.skipped as f64 / step.read.max(1) as f64;
        let ahead = step.read.saturating_sub(start) as f64 * density;
        if ahead > budget {
            return Some((step.name.clone(), start + (budget / density).ceil() as u64));
        }
        start = 0;
        budget -= ahead;
    }
    None
}

/// One group for each error of a step, however many partitions met it. The commonest come first.
fn merge_partitions(groups: Vec<SkipGroup>) -> Vec<SkipGroup> {
    let mut merged = BTreeMap::new();
    for group in groups {
        let step = parent_name(&group.step).to_owned();
        let count = group.count;
        let key = (step.clone(), group.phase as u8, group.kind.clone());
        merged
            .entry(key)
            .or_insert(SkipGroup {
                step,
                count: 0,
                ..group
            })
            .count += count;
    }
    let mut groups: Vec<SkipGroup> = merged.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.count));
    groups
}
