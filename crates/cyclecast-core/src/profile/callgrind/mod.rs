//! Places callgrind's counts in the program: by address where both have them, and otherwise by name.

mod text;

use std::collections::BTreeMap;

use super::code::{Code, Names};
use super::{CountedCall, Profile, of_another_build};
use crate::cfg::FunctionId;
use crate::input::demangle;
use crate::ir::{Diagnostic, Error, Result, Severity, Stop};
use text::{Callgrind, Position};

/// The part of a module's addresses that may lie inside instructions, as where code jumps over a prefix.
const MOST_STRAYS: f64 = 0.005;

pub(super) fn is_one(text: &str) -> bool {
    text.lines()
        .any(|line| line.trim_start().starts_with("fn="))
}

pub(super) fn read(text: &str, code: &Code, stop: &Stop) -> Result<Profile> {
    let counts = text::read(text, stop)?;
    let names = code.names();
    let module = module_of(&counts, &names, code)?;
    if counts.calls.is_empty() {
        let message = "the profile counts no calls, so it is cachegrind's or cut short: use `valgrind --tool=callgrind --dump-instr=yes`";
        return Err(Error::Request(message.into()));
    }
    let mut profile = Profile::new(code);
    let is_by_address = counts.has_addresses && code.file.is_some();
    let named = match is_by_address {
        true => vec![None; counts.functions.len()],
        false => by_name(&counts, &names, code, module)?,
    };
    if is_by_address {
        check_addresses(&counts, &names, code, module)?;
        profile.runs = vec![0.0; code.program.instructions.len()];
    }
    let instruction = |at: Position| {
        let is_ours = is_by_address && counts.functions[at.function].module == module;
        is_ours.then(|| code.instruction_at(at.address))?
    };
    let function = |profile: &mut Profile, at: Position| {
        let ours = instruction(at).map(|it| code.function_of(it));
        let theirs = counts.functions[at.function];
        (ours.or(named[at.function]))
            .unwrap_or_else(|| profile.outside_function(theirs.name, theirs.module))
    };

    for &(at, events) in &counts.costs {
        let id = function(&mut profile, at);
        *profile.functions.entry(id).or_default() += events;
        if let Some(instruction) = instruction(at) {
            profile.runs[instruction as usize] += events.instructions;
            if events.mispredictions + events.misses[0] > 0.0 {
                *profile.events.entry(instruction).or_default() += events;
            }
        }
    }
    for &(from, address, count) in &counts.jumps {
        if let Some(branch) = instruction(from) {
            profile.count_taken(branch, code.instruction_at(address), count);
        }
    }
    let mut calls_at: BTreeMap<u32, f64> = BTreeMap::new();
    for call in &counts.calls {
        let (caller, callee) = (
            function(&mut profile, call.from),
            function(&mut profile, call.to),
        );
        let site = instruction(call.from);
        let is_call = site.map(|it| code.program.instructions[it as usize].control.is_call());
        match (site, is_call) {
            (Some(site), Some(true)) => *calls_at.entry(site).or_default() += call.count,
            (Some(site), _) if profile.taken_branches.is_some() => {
                profile.count_taken(site, instruction(call.to), call.count);
            }
            _ => {}
        }
        // To callgrind, a jump to a function's first instruction or to its `.cold` part is a call.
        if caller != callee || is_call.unwrap_or_else(|| !starts_with_loop(code, caller)) {
            profile.calls.push(CountedCall {
                caller: Some(caller),
                site,
                callee,
                count: call.count,
                instructions: call.instructions,
            });
        }
    }
    // It adds the instructions of a linker's stub to the call.
    for (site, count) in calls_at {
        profile.runs[site as usize] = profile.runs[site as usize].min(count);
    }
    profile.diagnostics = remarks(&counts, is_by_address);
    Ok(profile)
}

/// Of every module, as only the code tells which is the source's.
pub(super) fn counts_by_address(text: &str, stop: &Stop) -> Result<Option<Vec<(u64, f64)>>> {
    let counts = text::read(text, stop)?;
    let costs = counts
        .costs
        .iter()
        .map(|(at, events)| (at.address, events.instructions));
    Ok(counts.has_addresses.then(|| costs.collect()))
}

fn starts_with_loop(code: &Code, function: FunctionId) -> bool {
    (code.cfg.functions.get(function)).is_some_and(|it| code.cfg.headed_by(it.entry).is_some())
}

/// The one in which most runs in functions that the program names, or else at its instructions.
fn module_of<'a>(counts: &Callgrind<'a>, names: &Names, code: &Code) -> Result<&'a str> {
    let mut scores: BTreeMap<&str, (usize, i64)> = BTreeMap::new();
    for function in &counts.functions {
        scores.entry(function.module).or_default().0 +=
            usize::from(!names.find(function.name).is_empty());
    }
    if counts.has_addresses && code.file.is_some() {
        for (at, _) in &counts.costs {
            let is_start = code.around(at.address).is_some_and(|it| it.1);
            let score = scores
                .entry(counts.functions[at.function].module)
                .or_default();
            score.1 += if is_start { 1 } else { -1 };
        }
    }
    let best = scores.into_iter().max_by_key(|&(_, score)| score);
    let best = best.filter(|&(_, (named, placed))| named > 0 || placed > 0);
    let message = "the callgrind profile names none of the source's functions";
    Ok(best.ok_or_else(|| Error::Request(message.into()))?.0)
}

fn check_addresses(counts: &Callgrind, names: &Names, code: &Code, module: &str) -> Result<()> {
    let is_ours = |at: &Position| counts.functions[at.function].module == module;
    let owner = |&id: &FunctionId| code.cfg.functions[id].owner;
    for at in counts.calls.iter().map(|it| it.to).filter(is_ours) {
        let name = counts.functions[at.function].name;
        let found = code
            .instruction_at(at.address)
            .map(|it| code.function_of(it));
        let namesakes = names.find(name);
        if found.is_some()
            && !namesakes.is_empty()
            && !namesakes.iter().any(|it| Some(owner(it)) == found)
        {
            let address = at.address;
            return Err(of_another_build(format!("it has `{name}` at {address:#x}")));
        }
    }
    let positions = counts.costs.iter().map(|it| it.0).filter(is_ours);
    let placed = Vec::from_iter(positions.filter_map(|it| Some((it, code.around(it.address)?.1))));
    let mut strays = placed.iter().filter(|(_, is_start)| !is_start);
    match strays.nth((MOST_STRAYS * placed.len() as f64) as usize) {
        Some((at, _)) => Err(of_another_build(format!(
            "no instruction starts at {:#x}, in `{}`",
            at.address, counts.functions[at.function].name
        ))),
        None => Ok(()),
    }
}

/// For each of the profile's functions, the program's. Namesakes are told apart by their files.
fn by_name(
    counts: &Callgrind,
    names: &Names,
    code: &Code,
    module: &str,
) -> Result<Vec<Option<FunctionId>>> {
    let program = code.program;
    let base = |path: &'_ str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let functions = counts.functions.iter().map(|function| {
        let namesakes = if function.module == module { names.find(function.name) } else { &[] };
        let is_from_file = |id: &&FunctionId| {
            (program.unit(&program.functions[**id])).is_some_and(|it| base(it) == base(function.file))
        };
        match (namesakes, &Vec::from_iter(namesakes.iter().filter(is_from_file))[..]) {
            ([], _) => Ok(None),
            (&[only], _) | (_, &[&only]) => Ok(Some(code.cfg.functions[only].owner)),
            _ => Err(Error::Request(format!(
                "several functions are named `{}`, and the profile does not tell them apart: run callgrind with `--dump-instr=yes`, and analyse the executable",
                demangle(function.name)
            ))),
        }
    });
    functions.collect()
}

fn remarks(counts: &Callgrind, is_by_address: bool) -> Vec<Diagnostic> {
    let gaps = [
        (!is_by_address).then_some("the profile's counts go by function, so branches and trips are fitted to them: for exact ones, run callgrind with `--dump-instr=yes --collect-jumps=yes`, and analyse the executable"),
        (!counts.has_mispredictions).then_some("the profile has no mispredictions, so they cost nothing: run callgrind with `--branch-sim=yes --cache-sim=yes`, or use `cyclecast record`"),
    ];
    let remark = |message| Diagnostic::new(Severity::Note, 0, message);
    gaps.into_iter().flatten().map(remark).collect()
}
