//! A flow as a graph: what can be reached from where, and what that means for a restart.

use super::flow::{Action, Flow};

/// For each state, the states that its transitions lead to.
pub fn successors(flow: &Flow) -> Vec<Vec<usize>> {
    flow.0
        .iter()
        .map(|state| {
            state
                .transitions
                .iter()
                .filter_map(|(_, target)| target.state())
                .collect()
        })
        .collect()
}

/// Which states can be reached from these, themselves included.
pub fn closure(edges: &[Vec<usize>], mut pending: Vec<usize>) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    while let Some(state) = pending.pop() {
        if !std::mem::replace(&mut reached[state], true) {
            pending.extend(&edges[state]);
        }
    }
    reached
}

/// In a loop, `allow-start-if-complete` asks only for a new start in each round, which every step
/// gets.
///
/// A restart passes through the finished rounds on its way to the unfinished one. To run their
/// steps again would repeat their work, and a new exit status could end the loop too early.
pub fn clear_reruns_in_loops(flow: &mut Flow) {
    let successors = successors(flow);
    for (index, state) in flow.0.iter_mut().enumerate() {
        let reruns = reruns_in(&mut state.action);
        if !reruns.is_empty() && closure(&successors, successors[index].clone())[index] {
            reruns.into_iter().for_each(|rerun| *rerun = false);
        }
    }
}

/// The `rerun` flags that are set on a step, or on the steps inside a split.
fn reruns_in(action: &mut Action) -> Vec<&mut bool> {
    match action {
        Action::Step(step) => Vec::from_iter(step.rerun.then_some(&mut step.rerun)),
        Action::Decision(_) => Vec::new(),
        Action::Split { flows, .. } => flows
            .iter_mut()
            .flat_map(|flow| &mut flow.0)
            .flat_map(|state| reruns_in(&mut state.action))
            .collect(),
    }
}
