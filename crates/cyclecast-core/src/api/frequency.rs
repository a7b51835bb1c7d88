//! How often each block and function runs, and where the cycles go.

use serde::{Deserialize, Serialize};

/// The cost of a whole program on one CPU. A run is that of the profile, or else one call of each entry point.
/// Frequencies and cycles stop growing at 1e30.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Frequency {
    /// In the order of the source. A `.cold` part counts with its function. Those that a profile saw run
    /// outside the source come last, as do the omitted functions on `hottest_paths`. Neither have blocks.
    pub functions: Vec<FunctionCost>,
    /// Cycles for one run, without those of `uncosted_calls`.
    pub total_cycles: f64,
    /// Those of them in omitted functions that `functions` does not list. Left out if 0.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub omitted_cycles: f64,
    /// What they are spent on.
    #[serde(default)]
    pub split: Split,
    /// Where the frequencies behind `total_cycles` come from: `guessed` without a profile.
    #[serde(default)]
    pub basis: Basis,
    /// The instructions of the run, if a profile has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<f64>,
    /// Calls of functions defined elsewhere whose cycles are not known, the most frequent first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncosted_calls: Vec<UncostedCall>,
    /// The most loops around any block, counting its function's `loop_depth`.
    pub max_loop_depth: u32,
    /// The largest `recursion_depth` of any function.
    pub max_recursion_depth: u32,
    /// The loops with the most cycles in their own blocks, at most 20. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hottest_loops: Vec<HotLoop>,
    /// The call paths with the most cycles at their ends, at most 20, or 2,000 at `detail=full`: the
    /// stacks of a flame graph. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hottest_paths: Vec<CallPath>,
    /// The call graph, by caller. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallEdge>,
}

/// Cycles, by what they are spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Split {
    /// With instructions and data always at hand.
    pub core: f64,
    /// Taken branches, the op cache, the decoders and misses of code.
    pub front_end: f64,
    /// Known from a profile only.
    pub mispredictions: f64,
    /// Misses of data, known from a profile or from a constant size only.
    pub memory: f64,
}

/// All calls of one function whose cycles are missing from a run's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct UncostedCall {
    pub name: String,
    /// Calls in a run.
    pub frequency: f64,
    /// Its cost is known, but not how many bytes it works on. It is charged for 16.
    pub lacks_size: bool,
}

/// One line of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct LineCost {
    pub line: u32,
    /// Its cycles in a run.
    pub split: Split,
}

/// One function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct FunctionCost {
    /// As the source spells it.
    pub name: String,
    /// Left out where it is the same as `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub demangled: Option<String>,
    /// The file that holds it, if the source does not. It has no blocks then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// Calls in a run.
    pub frequency: f64,
    /// Where `frequency` comes from.
    pub basis: Basis,
    /// A run starts here.
    pub entry_point: bool,
    /// Cycles in a run for its own instructions.
    pub self_cycles: f64,
    /// What they are spent on.
    #[serde(default)]
    pub split: Split,
    /// Cycles in a run for it and all that it calls. Calls that recurse add nothing.
    pub total_cycles: f64,
    pub self_cycles_per_call: f64,
    pub total_cycles_per_call: f64,
    /// The most loops around the calls on a path from an entry point to it.
    pub loop_depth: u32,
    /// The most nested cycles of calls that a path from an entry point to it enters.
    pub recursion_depth: u32,
    /// It lies on a cycle of calls.
    pub recursive: bool,
    /// In the order of the source, with the entry first.
    pub blocks: Vec<BlockCost>,
    /// Each is followed by those inside it. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<LoopCost>,
    /// Those that take cycles. Listed at `detail=full`, and with a profile at `standard` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineCost>,
}

/// A basic block. Only a call that never returns ends one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct BlockCost {
    pub first_line: u32,
    pub last_line: u32,
    /// Runs for each call of its function.
    pub frequency: f64,
    /// Cycles for one of those runs, without its callees.
    pub cycles: f64,
    /// The loops around it in its function.
    pub loop_depth: u32,
    /// What their probabilities leave of 1 goes out of the function.
    pub successors: Vec<Successor>,
    /// Where the probabilities come from, if there is a choice of ways.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// What decided them, in plain words. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its branch tests loaded data, and no profile says whether that is predictable. If it is not, each run
    /// takes so many cycles more than `cycles`. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycles_if_unpredictable: Option<f64>,
}

/// A block that may run next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Successor {
    pub first_line: u32,
    pub probability: f64,
}

/// A loop of a function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct LoopCost {
    pub first_line: u32,
    pub last_line: u32,
    /// The first line of the block where it is entered.
    pub header_line: u32,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// It can be entered at other blocks too.
    pub irreducible: bool,
    /// Runs of its header each time that it is entered.
    pub trip_count: f64,
    /// Where `trip_count` comes from.
    pub basis: Basis,
    /// Cycles in a run for its blocks, without inner loops and callees.
    pub self_cycles: f64,
    /// What they are spent on.
    #[serde(default)]
    pub split: Split,
    /// Cycles in a run, with inner loops and callees.
    pub total_cycles: f64,
}

/// One of the loops that cost most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct HotLoop {
    /// An index into `functions`.
    pub function: usize,
    /// An index into that function's `loops`.
    pub index: usize,
    /// Its `self_cycles` as a part of the run's, from 0 to 1.
    pub share: f64,
}

/// A chain of calls from an entry point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct CallPath {
    /// Indices into `functions`, the entry point first. Of a very long chain, only the last 128.
    pub functions: Vec<usize>,
    /// Cycles in a run for the last function's own instructions, when it is reached this way.
    pub cycles: f64,
}

/// All calls from one function to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct CallEdge {
    /// An index into `functions`. Left out for the node `(indirect)`, which receives the calls through
    /// pointers and shares them among the functions whose address is taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<usize>,
    /// An index into `functions`. Left out for `(indirect)` and for a function defined elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<usize>,
    /// The callee's name, demangled, or `(indirect)`.
    pub name: String,
    /// The lines of the calls and tail calls.
    pub lines: Vec<u32>,
    /// Calls for each call of the caller.
    pub frequency: f64,
    /// The most loops around any of the calls.
    pub loop_depth: u32,
    /// It closes a cycle of calls, and adds nothing to the callee's frequency.
    pub recursive: bool,
}

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The estimator's guess.
    #[default]
    Guessed,
    /// The code fixes it, as with a constant trip count.
    Derived,
    /// An option or a comment gave it.
    Given,
    /// It is scaled up from a profile's samples.
    Sampled,
    /// A profile counted it.
    Counted,
}
