//! Scales perf's samples up to counts. A branch stack also shows that all between two of its branches ran.

pub(super) mod data;
pub(super) mod script;

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Code, Profile, of_another_build};
use crate::input::LinkedFile;
use crate::ir::{Diagnostic, Error, Result, Severity};

#[derive(Default)]
pub(super) struct Samples<'a> {
    event: Event,
    mappings: Vec<Mapping<'a>>,
    samples: Vec<Sample<'a>>,
}

/// What the period of a sample counts.
#[derive(Clone, Copy, Default, PartialEq)]
enum Event {
    Instructions,
    Cycles,
    Nanoseconds,
    #[default]
    Other,
}

struct Mapping<'a> {
    addresses: Range<u64>,
    offset: u64,
    path: &'a str,
    /// Padded with zeros.
    build_id: Option<&'a [u8]>,
}

#[derive(Default)]
struct Sample<'a> {
    address: u64,
    period: f64,
    /// With the offset from it.
    symbol: Option<(&'a str, u64)>,
    path: Option<&'a str>,
    /// From and to, the latest first.
    branches: Vec<(u64, u64)>,
}

/// Where the program lay in a process, and what was added to its addresses.
type Placement = (Range<u64>, u64);

const PAGE_BYTES: u64 = 4096;
/// Stands in for the length of instructions that the program does not hold.
const BYTES_PER_INSTRUCTION: u64 = 4;
/// Two branches that are further apart lost what came between them, as in an interrupt.
const LONGEST_STRETCH_BYTES: u64 = 1 << 14;

pub(super) fn is_data(bytes: &[u8]) -> bool {
    bytes.starts_with(data::MAGIC)
}

/// None without mappings.
pub(super) fn counts_by_address(samples: &Samples, file: &LinkedFile) -> Option<Vec<(u64, f64)>> {
    let placements = mapped(samples, file);
    let counts = samples.samples.iter().flat_map(|sample| {
        let addresses = sample
            .branches
            .iter()
            .map(|it| it.0)
            .chain([sample.address]);
        addresses.filter_map(|it| Some((linked(&placements, it)?, sample.period)))
    });
    (!samples.mappings.is_empty()).then(|| counts.collect())
}

pub(super) fn place(samples: &Samples, code: &Code) -> Result<Profile> {
    if samples.samples.is_empty() {
        let message = "the profile has no counts: it must come from `cyclecast record`, callgrind, `perf record` or `perf script`";
        return Err(Error::Request(message.into()));
    }
    let file = code.file.as_ref().ok_or_else(|| {
        Error::Request("perf's profile goes with the executable or the shared library that ran, not with its objects or its text".into())
    })?;
    let placements = placements(samples, code, file)?;
    let find = |address: u64| code.instruction_at(linked(&placements, address)?);
    let mappings: BTreeMap<u64, &Mapping> = samples
        .mappings
        .iter()
        .map(|it| (it.addresses.start, it))
        .collect();
    let path_at = |address: u64| {
        let mapping = mappings.range(..=address).next_back().map(|it| it.1);
        mapping
            .filter(|it| it.addresses.contains(&address))
            .map(|it| it.path)
    };
    let (rate, assumption) = samples.event.instructions();
    let mut profile = Profile::new(code);
    profile.runs = vec![0.0; code.program.instructions.len()];
    let mut total: f64 = 0.0;
    for sample in &samples.samples {
        let pairs = sample
            .branches
            .windows(2)
            .map(|it| (it[1].1, it[0].0, it[0].1));
        let mut stretches = Vec::from_iter(
            pairs.filter(|&(first, last, _)| last.wrapping_sub(first) < LONGEST_STRETCH_BYTES),
        );
        let has_branches = !stretches.is_empty();
        stretches.extend((!has_branches).then_some((sample.address, sample.address, 0)));
        let length = |&(first, last, _): &(u64, u64, u64)| match find(first).zip(find(last)) {
            Some((first, last)) => f64::from(last.saturating_sub(first) + 1),
            None => ((last - first) / BYTES_PER_INSTRUCTION + 1) as f64,
        };
        let runs = sample.period * rate / stretches.iter().map(length).sum::<f64>();
        total += sample.period * rate;
        for stretch @ &(start, end, target) in &stretches {
            let function = match find(start).zip(find(end)) {
                Some((first, last)) => {
                    (first..=last).for_each(|it| profile.runs[it as usize] += runs);
                    if has_branches {
                        profile.count_taken(last, find(target), runs);
                    }
                    code.function_of(first)
                }
                None => {
                    let own = Some(sample).filter(|_| !has_branches);
                    let name = own
                        .and_then(|it| it.symbol)
                        .map_or("(unnamed code)", |it| it.0);
                    let path = path_at(start).or(own.and_then(|it| it.path));
                    profile.outside_function(name, path.unwrap_or("(unknown)"))
                }
            };
            profile.functions.entry(function).or_default().instructions += runs * length(stretch);
        }
    }
    profile.sampling_period = Some(total / samples.samples.len() as f64);
    let remark = |message: &str| {
        Diagnostic::new(
            Severity::Warning,
            0,
            format!("{message}: record `-e instructions:u`, or use `cyclecast record`"),
        )
    };
    profile.diagnostics.extend(assumption.map(remark));
    Ok(profile)
}

fn linked(placements: &[Placement], address: u64) -> Option<u64> {
    let (_, bias) = placements.iter().find(|it| it.0.contains(&address))?;
    Some(address.wrapping_sub(*bias))
}

impl Event {
    /// For each unit of the period, with what that assumes.
    fn instructions(self) -> (f64, Option<&'static str>) {
        match self {
            Self::Instructions => (1.0, None),
            Self::Cycles => (
                2.0,
                Some(
                    "perf sampled cycles, so the counts assume two instructions a cycle in all the code",
                ),
            ),
            Self::Nanoseconds => (
                6.0,
                Some(
                    "perf sampled time, so the counts assume six instructions a nanosecond in all the code",
                ),
            ),
            Self::Other => (
                1.0,
                Some(
                    "the profile does not say how much ran between samples, so only proportions hold",
                ),
            ),
        }
    }
}

fn mapped(samples: &Samples, file: &LinkedFile) -> Vec<Placement> {
    let is_ours = |mapping: &&Mapping| match mapping.build_id.zip(file.build_id()) {
        Some((theirs, ours)) => theirs.starts_with(ours),
        // Only a mapping of just its code can be the file's.
        None => {
            let end =
                (mapping.offset).saturating_add(mapping.addresses.end - mapping.addresses.start);
            [end.saturating_sub(PAGE_BYTES), end].map(|it| file.address_of_code(it).is_some())
                == [true, false]
        }
    };
    let mapped = samples.mappings.iter().filter(is_ours).filter_map(|it| {
        let bias = it
            .addresses
            .start
            .wrapping_sub(file.address_of_code(it.offset)?);
        Some((it.addresses.clone(), bias))
    });
    mapped.take(MOST_PLACEMENTS).collect()
}

fn placements(samples: &Samples, code: &Code, file: &LinkedFile) -> Result<Vec<Placement>> {
    let placements: Vec<Placement> = match samples.mappings.is_empty() {
        true => vec![by_symbols(samples, code)?],
        false => mapped(samples, file),
    };
    let placed = samples
        .samples
        .iter()
        .filter_map(|it| code.around(linked(&placements, it.address)?));
    let (count, strays) = placed.fold((0, 0), |(all, strays), it| {
        (all + 1, strays + usize::from(!it.1))
    });
    match count {
        0 => Err(of_another_build(
            "no sample lies in a file with the source's build id or code; for `perf script`, add `--show-mmap-events`",
        )),
        _ if 100 * strays > count => Err(of_another_build(format!(
            "{strays} of {count} samples lie inside instructions"
        ))),
        _ => Ok(placements),
    }
}

/// Of as many processes.
const MOST_PLACEMENTS: usize = 1024;

/// Without mappings, the symbols of the samples show where the program lay. Without those, it lay where it was linked.
fn by_symbols(samples: &Samples, code: &Code) -> Result<Placement> {
    let names = code.names();
    let mut places: BTreeMap<(&str, u64), usize> = BTreeMap::new();
    for (sample, (name, offset)) in samples
        .samples
        .iter()
        .filter_map(|it| Some((it, it.symbol?)))
    {
        *places
            .entry((name, sample.address.wrapping_sub(offset)))
            .or_default() += 1;
    }
    let mut biases: BTreeMap<u64, (usize, &str)> = BTreeMap::new();
    for ((name, start), count) in places {
        if let &[function] = names.find(name) {
            let bias = start.wrapping_sub(code.address_of(function));
            biases.entry(bias).or_insert((0, name)).0 += count;
        }
    }
    let (bias, (_, name)) = biases.into_iter().max_by_key(|it| it.1).unwrap_or_default();
    match bias % PAGE_BYTES {
        0 => Ok((0..u64::MAX, bias)),
        _ => Err(of_another_build(format!("`{name}` lay at another address"))),
    }
}
