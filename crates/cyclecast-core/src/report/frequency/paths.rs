//! The call paths with the most cycles at their ends.
//!
//! A call graph can have exponentially many paths. Knowing the best that each function leads to, a
//! best-first search meets them in order and extends few others.

use std::collections::BinaryHeap;

use crate::cfg::{FunctionId, PerFunction};
use crate::cost::Costs;
use crate::frequency::{CallGraph, MAX_FREQUENCY};

/// The functions that are listed of one path.
const MAX_LENGTH: usize = 128;
/// The steps that the search may take beyond one for each call.
const SPARE_STEPS: usize = 500_000;

struct Step {
    node: FunctionId,
    previous: Option<usize>,
    calls: f64,
}

/// Each from its entry point on, with its cycles.
pub(super) fn hottest(
    graph: &CallGraph,
    costs: &Costs,
    limit: usize,
) -> Vec<(Vec<FunctionId>, f64)> {
    let mut best = costs
        .own
        .iter()
        .map(|it| it.total())
        .collect::<PerFunction<f64>>();
    for &node in graph.order.iter().rev() {
        for (callee, calls) in graph.callees(node) {
            best[node] = best[node].max(calls * best[callee]).min(MAX_FREQUENCY);
        }
    }
    let roots = graph
        .nodes
        .iter_enumerated()
        .filter(|(_, node)| node.from_outside > 0.0);
    let roots = roots.map(|(node, facts)| Step {
        node,
        previous: None,
        calls: facts.from_outside,
    });
    let mut steps: Vec<Step> = roots.collect();
    // The bits of positive numbers sort as the numbers do. A path that ends outranks an equal one that goes on.
    let promise =
        |step: &Step, index: usize| ((step.calls * best[step.node]).to_bits(), false, index);
    let mut queue: BinaryHeap<_> = steps
        .iter()
        .zip(0..)
        .map(|(step, index)| promise(step, index))
        .collect();

    let budget = steps.len() + graph.calls.len() + SPARE_STEPS;
    let mut paths = Vec::new();
    while let Some((bits, ends, index)) = queue.pop()
        && bits > 0
        && paths.len() < limit
    {
        let Step { node, calls, .. } = steps[index];
        if ends {
            let backwards = std::iter::successors(Some(index), |&at| steps[at].previous);
            let backwards = backwards
                .map(|at| steps[at].node)
                .filter(|&it| it != graph.indirect);
            let mut functions: Vec<FunctionId> = backwards.take(MAX_LENGTH).collect();
            functions.reverse();
            let cycles = f64::from_bits(bits).min(MAX_FREQUENCY);
            paths.push((functions, cycles));
            continue;
        }
        queue.push(((calls * costs.own[node].total()).to_bits(), true, index));
        for (callee, each) in graph.callees(node).take(budget.saturating_sub(steps.len())) {
            let step = Step {
                node: callee,
                previous: Some(index),
                calls: (calls * each).min(MAX_FREQUENCY),
            };
            queue.push(promise(&step, steps.len()));
            steps.push(step);
        }
    }
    paths
}
