//! Chooses the functions of a large binary that are read in detail.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{each_shard, most_code};
use crate::cfg::FunctionId;
use crate::cost::{Costs, sum};
use crate::input::{FunctionTable, demangle, without_parameters};
use crate::ir::{Location, Result, Stop};
use crate::job::ParsedModule;
use crate::machine::Target;
use crate::options::Options;

/// How much is read of a ranked list of functions.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    functions: usize,
    bytes: u64,
}

/// More than anyone reads, and little beside the survey's time.
const SHOWN: Budget = Budget {
    functions: 100,
    bytes: 96 << 10,
};

impl Budget {
    pub(crate) fn of(options: &Options) -> Self {
        match options.max_functions {
            Some(most) => Self {
                functions: most as usize,
                bytes: u64::MAX,
            },
            // Without a recording's windows, only the code at hand has a price of its own.
            None if options.profile.is_some() || options.callgrind.is_some() => {
                Self::for_run(options)
            }
            None => SHOWN,
        }
    }

    pub(crate) fn for_run(options: &Options) -> Self {
        Self {
            functions: options.max_functions.map_or(usize::MAX, |it| it as usize),
            bytes: most_code(options) as u64,
        }
    }

    pub(crate) fn take(self, table: &FunctionTable, mut ranked: Vec<Location>) -> Vec<Location> {
        let mut bytes: u64 = 0;
        let has_room = |&&function: &&Location| {
            let has_room = bytes < self.bytes;
            bytes += table.function_at(function).map_or(0, |it| it.1);
            has_room
        };
        ranked.truncate(
            ranked
                .iter()
                .take(self.functions)
                .take_while(has_room)
                .count(),
        );
        ranked
    }
}

/// All functions, by the largest share that their own cycles have of a run on any CPU.
pub(super) fn costliest(
    module: &ParsedModule,
    targets: &[&'static Target],
    options: &Options,
    stop: &Stop,
) -> Result<Vec<Location>> {
    let (program, frequencies) = (&module.program, module.frequencies());
    let mut shares = Vec::from_iter(frequencies.calls.nodes.indices().map(|it| (it, 0.0_f64)));
    for &target in targets {
        let costs = Costs::of(module.job(target, options, stop).subject())?;
        let cycles = |id: FunctionId| costs.in_run(frequencies, id).total();
        let total = sum(costs.own.indices().map(cycles));
        shares
            .iter_mut()
            .for_each(|(id, share)| *share = share.max(cycles(*id) / total));
    }
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let job = module.job(targets[0], options, stop);
    let locate = |(id, _): (FunctionId, f64)| match program.functions.get(id) {
        Some(function) => program.location(function),
        None => Some(job.summary(id)?.location),
    };
    Ok(shares.into_iter().filter_map(locate).collect())
}

/// The functions of a linked file that ran, by the counts at their addresses.
pub(crate) fn hottest(table: &FunctionTable, counts: &[(u64, f64)]) -> Vec<Location> {
    let mut functions: BTreeMap<Location, f64> = BTreeMap::new();
    for &(address, count) in counts {
        if let Some((start, _)) = table.function_at(Location { module: 0, address }) {
            *functions.entry(start).or_default() += count;
        }
    }
    let mut functions = Vec::from_iter(functions);
    functions.sort_by(|a, b| b.1.total_cmp(&a.1));
    functions.into_iter().map(|it| it.0).collect()
}

/// Those of some functions that an option names.
pub(crate) fn named<'a>(
    functions: impl Iterator<Item = (Location, &'a str)>,
    options: &Options,
) -> Vec<Location> {
    let places = places(options);
    let is_named = |name: &str| {
        let plain = demangle(name);
        [name, &plain, without_parameters(&plain)]
            .iter()
            .any(|it| places.contains(it))
    };
    let functions = functions.take_while(|_| !places.is_empty());
    functions
        .filter(|it| is_named(it.1))
        .map(|it| it.0)
        .collect()
}

/// [`named`], where there has been no survey.
pub(super) fn named_in_table(
    table: &FunctionTable,
    options: &Options,
    stop: &Stop,
) -> Result<Vec<Location>> {
    if places(options).is_empty() {
        return Ok(Vec::new());
    }
    let (found, _) = each_shard(table, |program| {
        stop.check()?;
        let functions = program.functions.iter();
        Ok(named(
            functions.filter_map(|it| Some((program.location(it)?, program.function_name(it)))),
            options,
        ))
    })?;
    Ok(found.concat())
}

fn places(options: &Options) -> HashSet<&str> {
    let counts = options.trip_counts.iter().chain(&options.call_counts);
    let counts = counts.filter_map(|it| Some(it.rsplit_once('=')?.0));
    let places = counts.chain(options.entry_points.iter().map(String::as_str));
    places.map(str::trim).filter(|it| !is_line(it)).collect()
}

fn is_line(place: &str) -> bool {
    place.trim().parse::<u32>().is_ok()
}

/// Lines count in the excerpt, so they must not change which functions it holds.
pub(super) fn without_lines(options: &Options) -> Options {
    let by_name = |entries: &[String]| {
        let has_line = |it: &&String| is_line(it.rsplit_once('=').map_or(it, |it| it.0));
        entries.iter().filter(|it| !has_line(it)).cloned().collect()
    };
    Options {
        analyses: Vec::new(),
        entry_points: by_name(&options.entry_points),
        trip_counts: by_name(&options.trip_counts),
        call_counts: by_name(&options.call_counts),
        probabilities: Vec::new(),
        ..options.clone()
    }
}
