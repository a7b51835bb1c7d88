//! Everything that a caller can ask for. The query, the JSON body and the command line share this one list.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use cyclecast_ir::choice;
use cyclecast_ir::ir::{Error, Result};
pub use cyclecast_ir::options::{CompileOptions, Compiler, Input, Optimize, ReadOptions};

/// What to analyse, and how. Every option is part of a result's `id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// CPU names as LLVM and GCC spell them, in any letter case.
    #[cfg_attr(
        feature = "clap",
        arg(
            long = "target",
            short = 't',
            value_name = "CPU",
            required = true,
            value_delimiter = ','
        )
    )]
    pub targets: Vec<String>,
    /// The analyses to run; all three if empty.
    #[cfg_attr(feature = "clap", arg(long, value_enum, value_delimiter = ','))]
    pub analyses: Vec<Analysis>,
    /// How much the answer holds.
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub detail: Detail,
    /// The form of the source. By default assembly, or an object file by its magic number.
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub input: Option<Input>,
    /// Analyse only the function with this name, mangled or not.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub function: Option<String>,
    /// Of a binary, show only so many functions, the costliest; 0 shows all. By default all, or at most 100 of a large one.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COUNT"))]
    pub max_functions: Option<u32>,
    /// A limit that an operator sets, below the one that always holds. It changes no result.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub max_instructions: Option<usize>,

    /// Which description of the CPU to use.
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub model: Model,
    /// Where the core takes the instructions from.
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub front_end: FrontEnd,
    /// Simulate exactly this many iterations for the totals, the timeline and the stall statistics.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COUNT"))]
    pub iterations: Option<u32>,
    /// Cycles that a load takes, in place of the CPU's first-level cache latency.
    #[cfg_attr(feature = "clap", arg(long, value_name = "CYCLES"))]
    pub load_latency: Option<u16>,
    /// Cycles that a call takes. By default the callee's time is left out.
    #[cfg_attr(feature = "clap", arg(long, value_name = "CYCLES"))]
    pub call_latency: Option<u16>,

    /// How hard to look for a better order.
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub effort: Effort,
    /// Let the scheduler rename registers that are provably dead.
    #[cfg_attr(feature = "clap", arg(long))]
    pub rename: bool,
    /// Keep memory accesses in their order, as volatile, device and shared memory need. On by default;
    /// `false` lets the scheduler exchange those that it can tell apart.
    #[cfg_attr(feature = "clap", arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value_t = true))]
    #[cfg_attr(feature = "clap", arg(num_args = 0..=1, require_equals = true, default_missing_value = "true"))]
    pub keep_memory_order: bool,

    /// How branch probabilities are guessed.
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub estimator: Estimator,
    /// The functions that a run starts from.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub entry_points: Vec<String>,
    /// Known trip counts, each as `PLACE=COUNT`, where the place is a line or label in the loop.
    #[cfg_attr(feature = "clap", arg(long, value_name = "PLACE=COUNT"))]
    pub trip_counts: Vec<String>,
    /// Known odds that a branch is taken, each as `LINE=PROBABILITY`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "LINE=PROBABILITY"))]
    pub probabilities: Vec<String>,
    /// Known numbers of calls in a run, each as `FUNCTION=COUNT`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "FUNCTION=COUNT"))]
    pub call_counts: Vec<String>,
    /// A profile that is text: callgrind's, or the output of `perf script`.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub callgrind: Option<String>,
    /// The file of a profile of any kind. It travels beside the options, as the source does.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub profile: Option<Arc<[u8]>>,

    /// The compiler for C and C++. By default clang, or gcc where only that is installed.
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub compiler: Option<Compiler>,
    /// The optimisation level for a source language.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_enum, default_value_t, ignore_case = true)
    )]
    pub optimize: Optimize,
    /// More options for the compiler, from a fixed list.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "FLAG", allow_hyphen_values = true)
    )]
    pub compiler_flags: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            analyses: Vec::new(),
            detail: Detail::default(),
            input: None,
            function: None,
            max_functions: None,
            max_instructions: None,
            model: Model::default(),
            front_end: FrontEnd::default(),
            iterations: None,
            load_latency: None,
            call_latency: None,
            effort: Effort::default(),
            rename: false,
            keep_memory_order: true,
            estimator: Estimator::default(),
            entry_points: Vec::new(),
            trip_counts: Vec::new(),
            probabilities: Vec::new(),
            call_counts: Vec::new(),
            callgrind: None,
            profile: None,
            compiler: None,
            optimize: Optimize::default(),
            compiler_flags: Vec::new(),
        }
    }
}

impl Options {
    /// Whether the source is in a language that a compiler must translate first.
    pub fn is_compiled(&self) -> bool {
        self.input.is_some_and(Input::is_compiled)
    }

    pub fn for_reading(&self) -> ReadOptions<'_> {
        ReadOptions {
            input: self.input,
            function: self.function.as_deref(),
            max_instructions: self.max_instructions,
        }
    }

    pub fn for_compiling(&self) -> CompileOptions<'_> {
        CompileOptions {
            input: self.input,
            compiler: self.compiler,
            optimize: self.optimize,
            flags: &self.compiler_flags,
        }
    }

    /// Whichever way it was given.
    pub fn profile_bytes(&self) -> Result<Option<&[u8]>> {
        match (self.profile.as_deref(), self.callgrind.as_deref()) {
            (Some(_), Some(_)) => Err(Error::Request(
                "give `profile` or `callgrind`, not both".into(),
            )),
            (file, text) => Ok(file.or(text.map(str::as_bytes))),
        }
    }

    pub fn wants(&self, analysis: Analysis) -> bool {
        self.analyses.is_empty() || self.analyses.contains(&analysis)
    }
}

choice! {
    pub enum Analysis {
        /// Cycles per iteration and the bottleneck of each region.
        Simulate,
        /// A better order of the instructions in each block.
        Schedule,
        /// How often blocks and functions run, and what they cost.
        Frequency,
    }
}

choice! {
    #[derive(Default)]
    pub enum Detail {
        /// The figures of each region, block and function.
        Summary,
        /// Also the listing, tables per instruction and the critical chain.
        #[default]
        Standard,
        /// Also the timeline, stall statistics and the scheduler's trace.
        Full,
    }
}

choice! {
    #[derive(Default)]
    pub enum Model {
        /// With our corrections.
        #[default]
        Tuned,
        /// LLVM's tables and assumptions alone, to compare with llvm-mca.
        Llvm,
    }
}

choice! {
    #[derive(Default)]
    pub enum FrontEnd {
        /// The code is warm in the op cache.
        #[default]
        Cache,
        /// The code runs through the decoders.
        Decode,
    }
}

choice! {
    #[derive(Default)]
    pub enum Effort {
        /// List scheduling.
        #[default]
        Fast,
        /// Search, within a fixed budget of steps.
        Best,
    }
}

choice! {
    #[derive(Default)]
    pub enum Estimator {
        /// A model trained on the branches of real programs.
        #[default]
        Learned,
        /// libFirm's rule: equal odds, with loop exits ten times less likely.
        Equal,
    }
}
