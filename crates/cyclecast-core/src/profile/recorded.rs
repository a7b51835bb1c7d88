//! Places a recording in the program, after checking that every byte of its code is the program's.

use foldhash::{HashMap, HashSet};

use super::recording::{Predictor, RecordedBlock, Recording};
use super::{Code, CountedCall, Events, Profile, RecordedRun, of_another_build};
use crate::cfg::FunctionId;
use crate::input::{Fragments, LinkedFile, demangle};
use crate::ir::{Control, Diagnostic, Error, Result, Severity};

pub(super) fn place(recording: Recording, code: &Code) -> Result<Profile> {
    let file = code.file.as_ref().ok_or_else(|| {
        Error::Request("a recording goes with the executable or the shared library that ran, not with its objects or its text".into())
    })?;
    let module = module_of(&recording, file)?;
    let blocks = &recording.blocks;
    let pieces = blocks.iter().map(|it| (it.address, &it.code[..]));
    let fragments = Fragments::of(recording.architecture, pieces);
    let mut profile = Profile::new(code);
    let find =
        |within: u32, address: u64| (within == module).then(|| code.instruction_at(address))?;
    let functions = Vec::from_iter(recording.functions.iter().map(|it| {
        let path = &recording.modules[it.module as usize];
        match find(it.module, it.address) {
            Some(instruction) => code.function_of(instruction),
            None => profile.outside_function(&it.name, path),
        }
    }));

    profile.runs = vec![0.0; code.program.instructions.len()];
    profile.taken_branches = Some(Default::default());
    let mut places: Vec<(FunctionId, Option<u32>)> = Vec::new();
    for (block, piece) in blocks.iter().zip(&fragments.pieces) {
        let runs = block.runs as f64;
        for &address in &fragments.addresses[piece.start as usize..piece.end as usize] {
            let instruction = find(block.module, address);
            let function = instruction.map(|it| code.function_of(it));
            let function = function.unwrap_or(functions[block.function as usize]);
            places.push((function, instruction));
            profile.functions.entry(function).or_default().instructions += runs;
            if let Some(instruction) = instruction {
                profile.runs[instruction as usize] += runs;
            }
        }
        let (function, last) = places[places.len() - 1];
        *profile.functions.entry(function).or_default() += Events {
            mispredictions: block.mispredictions[Predictor::Large as usize] as f64,
            ..Events::default()
        };
        for &(next, count) in &block.successors {
            let next = &blocks[next as usize];
            if let Some(last) = last.filter(|_| next.address != block.end()) {
                profile.count_taken(last, find(next.module, next.address), count as f64);
            }
        }
    }
    for call in &recording.calls {
        let site = (call.site).map(|it| places[fragments.pieces[it as usize].end as usize - 1]);
        profile.calls.push(CountedCall {
            caller: site.map(|it| it.0),
            site: site.and_then(|it| it.1),
            callee: functions[call.callee as usize],
            count: call.count as f64,
            instructions: call.instructions as f64,
        });
    }
    let last = |block: usize| fragments.pieces[block].end as usize - 1;
    let sites: HashSet<u32> = recording.calls.iter().filter_map(|it| it.site).collect();
    let mut crossings: Vec<CountedCall> = Vec::new();
    for (index, block) in blocks
        .iter()
        .enumerate()
        .filter(|it| !sites.contains(&(it.0 as u32)))
    {
        let (caller, site) = places[last(index)];
        let is_direct = matches!(
            fragments.instructions[last(index)].control,
            Control::Next | Control::Jump | Control::Branch(_)
        );
        for &(next, count) in block.successors.iter().filter(|it| is_direct && it.1 > 0) {
            let callee = places[fragments.pieces[next as usize].start as usize].0;
            crossings.extend((callee != caller).then_some(CountedCall {
                caller: Some(caller),
                site,
                callee,
                count: count as f64,
                instructions: 0.0,
            }));
        }
    }
    add_crossings(&mut profile, crossings);
    profile.diagnostics = remarks(&recording, &fragments);
    profile.recorded = Some(RecordedRun {
        recording,
        code: fragments,
        places,
    });
    Ok(profile)
}

pub(super) fn counts_by_address(
    recording: &Recording,
    file: &LinkedFile,
) -> Result<Vec<(u64, f64)>> {
    let module = module_of(recording, file)?;
    let blocks = recording.blocks.iter().filter(|it| it.module == module);
    Ok(Vec::from_iter(blocks.map(|it| {
        (it.address, it.runs as f64 * it.code.len() as f64)
    })))
}

/// Hand-written code such as `memcpy` jumps into the middle of other functions. That counts as a call, unless it
/// only comes back from a part that was split off.
fn add_crossings(profile: &mut Profile, mut crossings: Vec<CountedCall>) {
    let mut entries: HashMap<FunctionId, f64> = HashMap::default();
    (profile.calls.iter()).for_each(|it| *entries.entry(it.callee).or_default() += it.count);
    let ways: HashSet<(Option<FunctionId>, FunctionId)> =
        crossings.iter().map(|it| (it.caller, it.callee)).collect();
    let comes_back = |it: &CountedCall| {
        it.caller
            .is_some_and(|from| ways.contains(&(Some(it.callee), from)))
    };
    crossings.retain(|it| !(comes_back(it) && entries.contains_key(&it.callee)));
    (crossings.iter()).for_each(|it| *entries.entry(it.callee).or_default() += it.count);
    for crossing in &mut crossings {
        crossing.instructions = crossing.count / entries[&crossing.callee]
            * profile.functions[&crossing.callee].instructions;
    }
    profile.calls.append(&mut crossings);
}

/// The one whose code is all in the file.
fn module_of(recording: &Recording, file: &LinkedFile) -> Result<u32> {
    if recording.architecture != file.architecture {
        let reason = format!("it was recorded on {}", recording.architecture);
        return Err(of_another_build(reason));
    }
    let mut modules: Vec<(usize, Option<&RecordedBlock>)> =
        vec![(0, None); recording.modules.len()];
    for block in &recording.blocks {
        let (agreeing, differing) = &mut modules[block.module as usize];
        match file.bytes_at(block.address).starts_with(&block.code) {
            true => *agreeing += 1,
            false => *differing = differing.or(Some(block)),
        }
    }
    let best = (modules.into_iter().zip(0..)).max_by_key(|&((agreeing, _), _)| agreeing);
    match best {
        Some(((1.., None), module)) => Ok(module),
        Some(((1.., Some(block)), module)) => Err(of_another_build(format!(
            "`{}` of {} had other code at {:#x}",
            demangle(&recording.functions[block.function as usize].name),
            recording.modules[module as usize],
            block.address,
        ))),
        _ => Err(of_another_build(format!(
            "the source has none of the code that ran in {}",
            recording.modules.join(", ")
        ))),
    }
}

fn remarks(recording: &Recording, fragments: &Fragments) -> Vec<Diagnostic> {
    let mut remarks: Vec<Diagnostic> = Vec::new();
    let runs = |&index: &u32| {
        let block = fragments.pieces.partition_point(|it| it.end <= index);
        recording.blocks[block].runs as f64
    };
    let unknown: f64 = fragments.unknown.iter().map(runs).sum();
    if unknown > 0.0 {
        let message =
            format!("{unknown} instructions of the run are not in the tables, and count as no-ops");
        remarks.push(Diagnostic::new(Severity::Warning, 0, message));
    }
    if recording.threads > 1 {
        let threads = recording.threads;
        let message = format!(
            "the cycles are the sum of {threads} threads, each on a core of its own and never waiting for another"
        );
        remarks.push(Diagnostic::new(Severity::Note, 0, message));
    }
    remarks
}
