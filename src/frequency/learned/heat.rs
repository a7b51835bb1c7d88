//! A linear model of how hot a function is: the logarithm of the instructions that it executes in a run,
//! up to a constant for each program.

use std::fmt;
use std::sync::LazyLock;

use super::survey::is_plain;
use crate::flow::{Callee, Flow, FunctionId};
use crate::frequency::{Frequencies, MAX_FREQUENCY};
use crate::ir::{Control, Kind, Program};

const FEATURES: [&str; 26] = [
    "calls",
    "work",
    "size",
    "block_size",
    "may_run",
    "pointed_to",
    "returns",
    "recursive",
    "loops",
    "loop_depth",
    "in_loops",
    "callers",
    "call_sites",
    "calls_made",
    "external_calls",
    "pointer_calls",
    "loads",
    "stores",
    "branches",
    "adds",
    "logic",
    "shifts",
    "multiplies",
    "selects",
    "floats",
    "vectors",
];

/// The kinds of instruction whose shares are the last features.
const KINDS: [Kind; 7] = [
    Kind::Add,
    Kind::Logic,
    Kind::Shift,
    Kind::Multiply,
    Kind::Select,
    Kind::Float,
    Kind::Vector,
];

/// One number for each feature.
pub type Profile = [f64; FEATURES.len()];

#[derive(Clone, Debug)]
pub struct Heat {
    pub weights: Profile,
}

impl Heat {
    pub fn shipped() -> &'static Self {
        const TEXT: &str = include_str!("../../../data/branches/heat.tsv");
        static MODEL: LazyLock<Heat> =
            LazyLock::new(|| Heat::parse(TEXT).expect("`cargo xtask train` wrote the model"));
        &MODEL
    }

    pub fn predict(&self, profile: &Profile) -> f64 {
        let terms = self.weights.iter().zip(profile);
        terms.map(|(weight, value)| weight * value).sum()
    }

    /// The logarithm of the predicted heat over the heat that the function's frequencies give.
    pub(super) fn surprise(&self, profile: &Profile) -> f64 {
        let [calls, work, ..] = profile;
        self.predict(profile) - calls - work
    }

    fn parse(text: &str) -> Option<Self> {
        let rows = text.lines().filter(|row| !row.starts_with('#'));
        let weights = rows.map(|row| row.split_once('\t')?.1.parse().ok());
        let weights = weights.collect::<Option<Vec<f64>>>()?.try_into().ok()?;
        Some(Self { weights })
    }
}

impl fmt::Display for Heat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "# Written by `cargo xtask train`. A feature of a function, and its weight."
        )?;
        let mut rows = FEATURES.iter().zip(self.weights);
        rows.try_for_each(|(name, weight)| writeln!(out, "{name}\t{weight:.3}"))
    }
}

/// Describes the functions of one program.
pub struct Profiler<'a> {
    program: &'a Program<'a>,
    flow: &'a Flow,
    frequencies: &'a Frequencies,
    /// For each node of the call graph, whether `main` or a pointer leads to it. All do without `main`.
    may_run: Vec<bool>,
}

impl<'a> Profiler<'a> {
    pub fn of(program: &'a Program, flow: &'a Flow, frequencies: &'a Frequencies) -> Self {
        let graph = &frequencies.calls;
        let mut reached = Vec::from_iter(flow.whole_functions());
        if reached.iter().any(|&id| graph.nodes[id].is_main) {
            reached.retain(|&id| graph.nodes[id].is_main || flow.functions[id].is_pointed_to);
        }
        let mut may_run = vec![false; graph.nodes.len()];
        while let Some(id) = reached.pop() {
            if !std::mem::replace(&mut may_run[id], true) {
                let calls = graph.calls[graph.nodes[id].calls.clone()].iter();
                reached.extend(calls.filter_map(|call| graph.node_of(call.callee)));
            }
        }
        Self {
            program,
            flow,
            frequencies,
            may_run,
        }
    }

    /// Padding is not counted, nor is the traffic of pushes and pops.
    pub fn profile(&self, id: FunctionId) -> Profile {
        let (flow, graph) = (self.flow, &self.frequencies.calls);
        let [mut size, mut blocks, mut work, mut in_loops] = [0.0; 4];
        let [mut sites, mut made, mut external, mut by_pointer] = [0.0; 4];
        let (mut depth, mut mix) = (0, [0u32; 3 + KINDS.len()]);
        for &block in flow.blocks_of(id) {
            let mut length = 0.0;
            for each in flow.instructions(self.program, block) {
                length += f64::from(each.kind != Kind::Nop);
                let plain = is_plain(each);
                mix[0] += u32::from(plain && each.loads());
                mix[1] += u32::from(plain && each.stores());
                mix[2] += u32::from(matches!(each.control, Control::Branch(_)));
                for (count, kind) in mix[3..].iter_mut().zip(KINDS) {
                    *count += u32::from(each.kind == kind);
                }
            }
            let runs = self.frequencies.blocks[block];
            size += length;
            blocks += f64::from(length > 0.0);
            work += length * runs;
            in_loops += length * f64::from(flow.depth(block) > 0);
            depth = depth.max(flow.depth(block));
            for &(_, callee) in flow.calls_in(block) {
                sites += 1.0;
                made += runs;
                external += f64::from(matches!(callee, Callee::External(_)));
                by_pointer += f64::from(callee == Callee::Unknown);
            }
        }
        let (size, work) = (size.max(1.0), work.clamp(1.0, MAX_FREQUENCY));
        let function = &flow.functions[id];
        let callers = graph.forest.predecessors.of(id).iter();
        let callers = callers.filter(|&&caller| caller != id && caller != graph.indirect());
        let shape = [
            graph.nodes[id].frequency.max(1e-12).ln(),
            work.ln(),
            size.ln(),
            (size / blocks.max(1.0)).ln(),
            self.may_run[id].into(),
            function.is_pointed_to.into(),
            function.returns.into(),
            (graph.forest.depth(id) > 0).into(),
            (function.loops.len() as f64).ln_1p(),
            depth.min(8).into(),
            in_loops / size,
            (callers.count() as f64).ln_1p(),
            ((sites + 0.5) / size).ln(),
            ((made + 0.1) / work).ln(),
            external.ln_1p(),
            by_pointer.ln_1p(),
        ];
        std::array::from_fn(|at| match at.checked_sub(shape.len()) {
            None => shape[at],
            Some(kind) => f64::from(mix[kind]) / size,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Also fails when the features have changed since `cargo xtask train` ran.
    #[test]
    fn the_shipped_model_reads_back_as_written() {
        let text = include_str!("../../../data/branches/heat.tsv");
        assert!(Heat::shipped().to_string() == text);
    }
}
