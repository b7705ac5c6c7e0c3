//! The rules about a flow as a whole.

use super::element::Element;
use super::flow::{Action, COMPLETED, FAILED, Flow, State, Target};
use super::graph::{closure, successors};
use super::step::{Step, Work};
use crate::Result;

/// `elements` are the flow's states, as they were written.
pub fn flow(flow: &Flow, elements: &[Element<'_>]) -> Result<()> {
    let successors = successors(flow);
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, successors) in successors.iter().enumerate() {
        successors
            .iter()
            .for_each(|to| predecessors[*to].push(from));
    }
    let reached = closure(&successors, vec![0]);
    let can_end = closure(
        &predecessors,
        (0..flow.0.len())
            .filter(|index| is_way_out(&flow.0[*index]))
            .collect(),
    );

    for (index, (state, element)) in flow.0.iter().zip(elements).enumerate() {
        let refuse =
            |why: &str| Err(element.error(format_args!("{} `{}` {why}", element.name(), state.id)));
        let (has_own_status, commits_in_parts) = match &state.action {
            Action::Decision(_) => (true, false),
            Action::Step(Step {
                work: Work::Tasklet { sets_status, .. },
                ..
            }) => (*sets_status, false),
            Action::Step(_) | Action::Split { .. } => (false, true),
        };
        if !reached[index] {
            return refuse("cannot be reached; name it in a `next` or a transition, or remove it");
        }
        if !has_own_status && state.target(COMPLETED).is_none() {
            return refuse("has no transition for COMPLETED; add one, such as <end on=\"*\"/>");
        }
        if !can_end[index] {
            return refuse("leads into a loop that never ends; add a transition that leaves it");
        }
        let after_failure = state
            .target(FAILED)
            .and_then(Target::state)
            .filter(|_| commits_in_parts);
        if after_failure.is_some_and(|next| closure(&successors, vec![next])[index]) {
            return refuse(
                "can be reached again after it fails, and would write its committed chunks twice; \
                 add <fail on=\"FAILED\"/>, so that a restart resumes it",
            );
        }
    }
    Ok(())
}

/// Whether the flow can be left here other than by an error.
fn is_way_out(state: &State) -> bool {
    state.transitions.iter().any(|(on, target)| match target {
        Target::Next(_) => false,
        Target::Fail { .. } => on != FAILED,
        Target::End | Target::Stop { .. } => true,
    })
}
