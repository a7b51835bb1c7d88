//! The report on where a program spends its cycles.

mod paths;
mod uncosted;

use std::borrow::Cow;

use foldhash::HashSet;

use crate::api::{
    self, Basis, BlockCost, CallEdge, CallPath, Frequency, FunctionCost, HotLoop, LineCost,
    LoopCost, Successor,
};
use crate::cfg::{self, BlockId, Callee, EdgeTarget, FunctionId, PerFunction};
use crate::cost::{Costs, Split, sum};
use crate::frequency::{self, Call, Frequencies, MAX_FREQUENCY, Reason, Site};
use crate::input::demangle;
use crate::ir::{self, Diagnostic, Result, index_vec};
use crate::job::Job;
use crate::options::Detail;

const HOTTEST: usize = 20;
/// A branch that goes its less likely ways less often than this is not worth a flag.
const RARE_MISS: f64 = 0.02;
const FLAME_GRAPH_PATHS: usize = 2000;

pub(crate) fn report(job: &Job, diagnostics: &mut Vec<Diagnostic>) -> Result<Frequency> {
    let frequencies = job.frequencies();
    diagnostics.extend_from_slice(&frequencies.diagnostics);
    let costs = Costs::of(job.subject())?;
    let writer = Writer {
        job,
        frequencies,
        costs: &costs,
    };
    let mut report = Frequency::default();
    let mut listed = index_vec![None; frequencies.calls.nodes.len()];
    let graph = &frequencies.calls;
    let is_recorded = |id: FunctionId| {
        job.profile
            .is_some_and(|it| it.recorded.is_some() && it.has_run(id))
    };
    let ids = job
        .cfg
        .whole_functions()
        .filter(|&id| job.runnable[id] || is_recorded(id));
    let paths = match job.options.detail {
        Detail::Summary => Vec::new(),
        Detail::Standard => paths::hottest(graph, &costs, HOTTEST),
        Detail::Full => paths::hottest(graph, &costs, FLAME_GRAPH_PATHS),
    };
    let on_paths = HashSet::from_iter(
        paths
            .iter()
            .flat_map(|it| &it.0)
            .filter(|_| job.survey.is_some()),
    );
    let (outside, omitted): (Vec<FunctionId>, Vec<FunctionId>) = (graph.nodes.indices())
        .filter(|&id| id > graph.indirect && graph.nodes[id].frequency > 0.0)
        .partition(|id| job.survey.is_none() || on_paths.contains(id));
    let ids = Vec::from_iter(ids.chain(outside));
    report.functions = job.program.map_parts(&ids, |&id| {
        job.stop.check()?;
        Ok(writer.function(id))
    })?;
    for (index, function) in report.functions.iter().enumerate() {
        let deepest = function.blocks.iter().map(|block| block.loop_depth).max();
        report.max_loop_depth = report
            .max_loop_depth
            .max(function.loop_depth + deepest.unwrap_or(0));
        report.max_recursion_depth = report.max_recursion_depth.max(function.recursion_depth);
        listed[ids[index]] = Some(index);
    }
    report.omitted_cycles = sum(omitted
        .iter()
        .map(|&it| costs.in_run(frequencies, it).total()));
    let own = report.functions.iter().map(|function| function.self_cycles);
    report.total_cycles = sum(own.chain([report.omitted_cycles]));
    report.split = (ids.iter().chain(&omitted))
        .map(|&id| costs.in_run(frequencies, id))
        .sum::<Split>()
        .into();
    report.uncosted_calls = uncosted::calls(job);
    if let Some(profile) = job.profile {
        report.basis = profile
            .sampling_period
            .map_or(Basis::Counted, |_| Basis::Sampled);
        report.instructions =
            Some(sum(profile.functions.values().map(|it| it.instructions)).round());
    }
    if job.options.detail > Detail::Summary {
        report.hottest_loops = hottest_loops(&report);
        report.hottest_paths =
            Vec::from_iter(paths.into_iter().map(|(functions, cycles)| CallPath {
                functions: functions.into_iter().filter_map(|it| listed[it]).collect(),
                cycles,
            }));
        report.calls = writer.calls(&listed);
    }
    Ok(report)
}

struct Writer<'a> {
    job: &'a Job<'a>,
    frequencies: &'a Frequencies,
    costs: &'a Costs,
}

impl Writer<'_> {
    fn function(&self, id: FunctionId) -> FunctionCost {
        let graph = &self.frequencies.calls;
        let (name, node) = (self.name(id), &graph.nodes[id]);
        let outside = self.job.profile.and_then(|it| it.outside(id));
        let has_code = id < graph.indirect;
        let mut blocks = if has_code {
            self.job.cfg.blocks_of(id).to_vec()
        } else {
            Vec::new()
        };
        blocks.sort_unstable_by_key(|&block| (self.job.cfg.blocks[block].cold, block));
        let is_detailed = self.job.options.detail > Detail::Summary;
        let lists_lines =
            self.job.options.detail == Detail::Full || is_detailed && self.job.profile.is_some();
        let own = self.costs.in_run(self.frequencies, id);
        FunctionCost {
            name: name.to_owned(),
            module: outside.map(|it| it.module.clone()),
            lines: if lists_lines {
                self.lines(&blocks)
            } else {
                Vec::new()
            },
            demangled: Some(demangle(name))
                .filter(|plain| plain != name)
                .map(Cow::into_owned),
            frequency: node.frequency,
            basis: node.basis.into(),
            entry_point: node.entry_point,
            self_cycles: own.total().min(MAX_FREQUENCY),
            split: own.into(),
            total_cycles: (node.frequency * self.costs.total[id]).min(MAX_FREQUENCY),
            self_cycles_per_call: self.costs.own[id].total().min(MAX_FREQUENCY),
            total_cycles_per_call: self.costs.total[id],
            loop_depth: node.loop_depth,
            recursion_depth: node.recursion_depth,
            recursive: graph.forest.depth(id) > 0,
            blocks: blocks
                .into_iter()
                .map(|block| self.block(block, is_detailed))
                .collect(),
            loops: if is_detailed && has_code {
                self.loops(id)
            } else {
                Vec::new()
            },
        }
    }

    fn name(&self, id: FunctionId) -> &str {
        let program = self.job.program;
        match (
            self.job.profile.and_then(|it| it.outside(id)),
            self.job.summary(id),
        ) {
            (Some(outside), _) => &outside.name,
            (_, Some(summary)) => &summary.name,
            _ => program.function_name(&program.functions[id]),
        }
    }

    fn lines(&self, blocks: &[BlockId]) -> Vec<LineCost> {
        let (program, cfg) = (self.job.program, self.job.cfg);
        let instructions = blocks.iter().flat_map(|&block| {
            let runs = self.frequencies.per_run(cfg, block);
            let indices = cfg.blocks[block].instructions.clone().map(|it| it as usize);
            indices.map(move |it| {
                (
                    program.instructions[it].line,
                    self.costs.instructions[it] * runs,
                )
            })
        });
        let instructions = Vec::from_iter(instructions.filter(|it| it.1.total() > 0.0));
        let lines = instructions
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| LineCost {
                line: same[0].0,
                split: same.iter().map(|it| it.1).sum::<Split>().into(),
            });
        lines.collect()
    }

    /// A predictor that finds no pattern goes the likeliest way each time.
    fn cycles_if_unpredictable(&self, id: BlockId) -> Option<f64> {
        let Job {
            program,
            cfg,
            machine,
            profile,
            ..
        } = *self.job;
        let ways = self.frequencies.probabilities.edges_of_block(cfg, id);
        let missed = 1.0 - ways.map(|it| it.1).fold(0.0, f64::max);
        let is_counted = profile.is_some_and(|it| it.recorded.is_some() || !it.events.is_empty());
        (missed >= RARE_MISS && !is_counted && cfg::tests_loaded_data(program, cfg, id))
            .then(|| missed * f64::from(machine.parameters.misprediction_penalty))
    }

    fn block(&self, id: BlockId, is_detailed: bool) -> BlockCost {
        let (cfg, probabilities) = (self.job.cfg, &self.frequencies.probabilities);
        let (first_line, last_line) = cfg.lines(self.job.program, &[id]);
        let mut successors: Vec<Successor> = Vec::new();
        for (edge, probability) in probabilities.edges_of_block(cfg, id) {
            let Some(first_line) = edge.block().map(|to| self.first_line(to)) else {
                continue;
            };
            match successors
                .last_mut()
                .filter(|last| last.first_line == first_line)
            {
                Some(last) => last.probability += probability,
                None => successors.push(Successor {
                    first_line,
                    probability,
                }),
            }
        }
        BlockCost {
            first_line,
            last_line,
            frequency: self.frequencies.blocks[id],
            cycles: self.costs.blocks[id].total(),
            cycles_if_unpredictable: is_detailed
                .then(|| self.cycles_if_unpredictable(id))
                .flatten(),
            loop_depth: cfg.depth(id),
            successors,
            basis: probabilities.reasons[id].map(|it| it.basis().into()),
            reason: probabilities.reasons[id]
                .filter(|_| is_detailed)
                .map(describe),
        }
    }

    fn loops(&self, function: FunctionId) -> Vec<LoopCost> {
        let (program, cfg, frequencies) = (self.job.program, self.job.cfg, self.frequencies);
        let (graph, ids) = (&frequencies.calls, cfg.functions[function].loops.clone());
        let runs = |block: BlockId| frequencies.per_run(cfg, block);
        let mut loops: Vec<LoopCost> = Vec::with_capacity(ir::ids(&ids).len());
        for id in ir::ids(&ids) {
            let (each, blocks) = (&cfg.loops()[id], cfg.own_blocks(id));
            let (first_line, last_line) = cfg.lines(program, blocks);
            let split: Split = blocks
                .iter()
                .map(|&it| self.costs.blocks[it] * runs(it))
                .sum();
            let self_cycles = split.total().min(MAX_FREQUENCY);
            loops.push(LoopCost {
                first_line,
                last_line,
                header_line: self.first_line(each.header),
                depth: each.depth,
                irreducible: each.irreducible,
                trip_count: frequencies.trip_count(cfg, id).unwrap_or(0.0),
                basis: frequencies.trip_basis(cfg, id).into(),
                self_cycles,
                split: split.into(),
                total_cycles: self_cycles,
            });
        }
        for (call, callee) in graph.onward_calls(function) {
            let cycles =
                call.weight / call.frequency.max(f64::MIN_POSITIVE) * self.costs.total[callee];
            for site in &graph.sites[call.sites.clone()] {
                let block = cfg.block_at(site.instruction);
                if let Some(id) = cfg.blocks[block].innermost_loop
                    && cfg
                        .edges_of(block)
                        .iter()
                        .all(|edge| edge.target != EdgeTarget::TailCall)
                {
                    let total = &mut loops[(id - ids.start).index()].total_cycles;
                    let calls = graph.nodes[function].frequency * site.frequency;
                    *total = sum([*total, calls.min(MAX_FREQUENCY) * cycles]);
                }
            }
        }
        for id in ir::ids(&ids).rev() {
            if let Some(parent) = cfg.loops()[id].parent {
                let (inner, outer) = (
                    loops[(id - ids.start).index()].clone(),
                    &mut loops[(parent - ids.start).index()],
                );
                outer.total_cycles = sum([outer.total_cycles, inner.total_cycles]);
                outer.first_line = outer.first_line.min(inner.first_line);
                outer.last_line = outer.last_line.max(inner.last_line);
            }
        }
        loops
    }

    fn calls(&self, listed: &PerFunction<Option<usize>>) -> Vec<CallEdge> {
        let (program, graph) = (self.job.program, &self.frequencies.calls);
        // What has no code here may call thousands of functions that have none either.
        let is_listed = |call: &&Call| {
            let is_shown = |id: FunctionId| listed[id].is_some() || id == graph.indirect;
            is_shown(call.caller)
                && (call.caller < graph.indirect
                    || self.job.survey.is_none()
                    || graph.node_of(call.callee).is_some_and(is_shown))
        };
        let calls = Vec::from_iter(graph.calls.iter().filter(is_listed));
        let line = |site: &Site| program.instructions[site.instruction as usize].line;
        program.map_indices(calls.len(), |index| {
            let call = calls[index];
            CallEdge {
                caller: listed[call.caller],
                callee: graph.node_of(call.callee).and_then(|node| listed[node]),
                name: demangle(match call.callee {
                    Callee::Local(id) => self.name(id),
                    other => other.name(program),
                })
                .into_owned(),
                lines: graph.sites[call.sites.clone()].iter().map(line).collect(),
                frequency: call.frequency,
                loop_depth: call.loop_depth,
                recursive: call.recursive,
            }
        })
    }

    fn first_line(&self, block: BlockId) -> u32 {
        self.job.cfg.instructions(self.job.program, block)[0].line
    }
}

fn hottest_loops(report: &Frequency) -> Vec<HotLoop> {
    let mut hottest = Vec::new();
    for (function, each) in report.functions.iter().enumerate() {
        let costly = each
            .loops
            .iter()
            .enumerate()
            .filter(|(_, each)| each.self_cycles > 0.0);
        hottest.extend(costly.map(|(index, each)| HotLoop {
            function,
            index,
            share: (each.self_cycles / report.total_cycles).min(1.0),
        }));
    }
    hottest.sort_by(|a, b| b.share.total_cmp(&a.share));
    hottest.truncate(HOTTEST);
    hottest
}

fn describe(reason: Reason) -> String {
    let words = match reason {
        Reason::Equal => "equal odds",
        Reason::LoopExit => "leaving a loop is taken to be ten times less likely than staying",
        Reason::Table => "the cases of a jump table are taken to be alike",
        Reason::Presumed => {
            "no jump table was found, so it is taken to go to the code that nothing else reaches"
        }
        Reason::Endless => "the loop never ends, so it is taken to run 11 times",
        Reason::Failure => "one way only aborts, panics or throws, or is marked cold",
        Reason::Learned(evidence) => return format!("learned, mostly from {evidence}"),
        Reason::ConstantTrips(trips) => return format!("the loop's counter allows {trips} trips"),
        Reason::GivenProbability => "the probability was given",
        Reason::GivenTrips => "the trip count was given",
        Reason::Fitted => "guessed, and fitted to the function's counts in the profile",
        Reason::Sampled => "from the profile's samples",
        Reason::Counted => "counted in the profile",
    };
    words.to_owned()
}

impl From<frequency::Basis> for Basis {
    fn from(basis: frequency::Basis) -> Self {
        match basis {
            frequency::Basis::Guessed => Self::Guessed,
            frequency::Basis::Derived => Self::Derived,
            frequency::Basis::Given => Self::Given,
            frequency::Basis::Sampled => Self::Sampled,
            frequency::Basis::Counted => Self::Counted,
        }
    }
}

impl From<Split> for api::Split {
    fn from(split: Split) -> Self {
        let split = split.map(|it| it.min(MAX_FREQUENCY));
        Self {
            core: split.core,
            front_end: split.front_end,
            mispredictions: split.mispredictions,
            memory: split.memory,
        }
    }
}
