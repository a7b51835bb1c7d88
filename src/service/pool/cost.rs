//! Guesses what an analysis will take before it starts, to choose its lane and set memory aside.
//!
//! A wrong guess costs speed only, since the pool also watches what a job really uses.

use std::iter::Sum;

use crate::compare::Build;
use crate::options::{Analysis, Detail, Effort, Input, Options};
use crate::profile::recording::Recording;

/// Peak bytes for each instruction: reading it once, and reporting on it for each target.
const PROGRAM_BYTES: usize = 350;
const SUMMARY_BYTES: usize = 100;
const STANDARD_BYTES: usize = 900;
/// Of the answer for each instruction and target. Compiler output has about three times as many.
const MIN_LISTED_BYTES: usize = 80;
/// The memory up to which a job takes some tens of milliseconds.
const MAX_QUICK_MEMORY: usize = 4 << 20;
/// The same for lines of a batch: a few snippets. A long batch must leave the quick lane free.
const MAX_QUICK_GROUP_MEMORY: usize = 256 << 10;
const MAX_QUICK_TEXT: usize = 16 << 10;
/// In a long source, only every eighth stretch of this many bytes is counted.
const SAMPLE: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost {
    pub memory: usize,
    pub priority: Priority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// It runs in the lane for small jobs.
    Quick,
    /// Many small lines of a batch, which run in the slow lane.
    Bulk,
    /// It also reserves its memory.
    Slow,
}

impl Cost {
    pub(crate) fn of_analysis(source: &[u8], options: &Options) -> Self {
        let profile = options.profile_bytes().ok().flatten();
        Self::of_build(Build { source, profile }, options)
    }

    pub(crate) fn of_comparison(builds: [Build; 2], options: &Options) -> Self {
        builds
            .into_iter()
            .map(|it| Self::of_build(it, options))
            .sum()
    }

    fn of_build(Build { source, profile }: Build, options: &Options) -> Self {
        let per_target = match options.detail {
            Detail::Summary => SUMMARY_BYTES,
            Detail::Standard | Detail::Full => STANDARD_BYTES,
        };
        let per_instruction = PROGRAM_BYTES + per_target * options.targets.len();
        let profile = profile.map_or(0, profile_memory);
        let memory = 2 * source.len() + instructions(source, options) * per_instruction + profile;
        let is_slow = options.is_compiled()
            || options.effort == Effort::Best
            || options.iterations.is_some_and(|count| count > 1000);
        let priority = if is_slow {
            Priority::Slow
        } else {
            Priority::Quick
        };
        Self { memory, priority }.settled()
    }

    /// Of the same work as a part of a batch.
    pub(crate) fn in_batch(self) -> Self {
        let priority = match self.memory <= MAX_QUICK_GROUP_MEMORY {
            true => self.priority,
            false => self.priority.max(Priority::Bulk),
        };
        Self { priority, ..self }
    }

    /// Of taking apart so many bytes of a batch's lines, whose memory is reserved already.
    pub(crate) fn of_parsing(bytes: usize) -> Self {
        let priority = if bytes <= MAX_QUICK_TEXT {
            Priority::Quick
        } else {
            Priority::Bulk
        };
        Self {
            memory: bytes,
            priority,
        }
    }

    /// Of reading a report of that many bytes and writing it in another format.
    pub(crate) fn of_rendering(json: usize) -> Self {
        Self::of_copying(5 * json)
    }

    pub(crate) fn of_copying(memory: usize) -> Self {
        let priority = Priority::Quick;
        Self { memory, priority }.settled()
    }

    /// Whatever needs much memory is slow.
    fn settled(mut self) -> Self {
        if self.memory > MAX_QUICK_MEMORY {
            self.priority = Priority::Slow;
        }
        self
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let add = |sum: Self, cost: Self| Self {
            memory: sum.memory + cost.memory,
            priority: sum.priority.max(cost.priority),
        };
        costs.fold(Self::of_copying(0), add).settled()
    }
}

fn profile_memory(profile: &[u8]) -> usize {
    /// A recording is compressed, and its windows take long enough for the slow lane.
    const RECORDING_BYTES: usize = 32 << 20;
    4 * profile.len() + usize::from(Recording::is_one(profile)) * RECORDING_BYTES
}

/// Bytes that the answer is sure to exceed, so that a request that must fail can fail at once.
pub(crate) fn least_answer(source: &[u8], options: &Options) -> usize {
    let lists_everything = is_assembly(source, options)
        && options.function.is_none()
        && options.detail > Detail::Summary
        && options.wants(Analysis::Schedule);
    match lists_everything {
        true => statements(source) * options.targets.len() * MIN_LISTED_BYTES,
        false => 0,
    }
}

fn instructions(source: &[u8], options: &Options) -> usize {
    match options.input {
        Some(Input::Hex) => source.len() / 8,
        // Headers and templates make the source's own size a poor guide.
        _ if options.is_compiled() => 20_000 + source.len() / 8,
        _ if !is_assembly(source, options) => match options.max_functions {
            Some(_) => source.len() / 6,
            None => (source.len() / 6).min(cyclecast_core::survey::most_code(options) / 4),
        },
        // Sparing short sources the count keeps it off the path of a batch.
        _ if source.len() < 4096 => 1 + source.len() / 16,
        _ if source.len() < 32 * SAMPLE => statements(source),
        _ => {
            8 * source
                .chunks(SAMPLE)
                .step_by(8)
                .map(statements)
                .sum::<usize>()
        }
    }
}

fn is_assembly(source: &[u8], options: &Options) -> bool {
    let is_text =
        || !source[..source.len().min(64)].contains(&0) && !crate::input::is_binary(source);
    (options.input).map_or_else(is_text, |input| input == Input::Assembly)
}

fn statements(source: &[u8]) -> usize {
    let starts = memchr::memchr2_iter(b'\n', b';', source).map(|end| end + 1);
    let is_statement = |&start: &usize| {
        let mut bytes = source[start..].iter();
        let first = bytes.find(|byte| !matches!(byte, b' ' | b'\t'));
        first.is_some_and(u8::is_ascii_alphanumeric)
    };
    std::iter::once(0)
        .chain(starts)
        .filter(is_statement)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_profile_of_a_comparison_counts_once() {
        let (source, run) = (&b"nop\n"[..], Some(&[b'#'; 1000][..]));
        let memory = |profiles: [Option<&[u8]>; 2]| {
            let builds = profiles.map(|profile| Build { source, profile });
            Cost::of_comparison(builds, &Options::default()).memory
        };
        let [none, one, both] = [[None, None], [run, None], [run, run]].map(memory);
        assert!(one > none);
        assert_eq!(both - one, one - none);
    }

    #[test]
    fn instructions_count_and_directives_do_not() {
        let options = Options {
            targets: vec!["znver3".into()],
            ..Options::default()
        };
        let cost = |line: &str| Cost::of_analysis(line.repeat(20_000).as_bytes(), &options);
        assert_eq!(cost("\t.byte 0\n").priority, Priority::Quick);
        assert_eq!(cost("\tnop\n").priority, Priority::Slow);
        assert!(cost("nop; nop\n").memory > cost("nop # no\n").memory);
    }
}
