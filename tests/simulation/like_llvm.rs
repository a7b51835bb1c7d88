//! `model=llvm` against llvm-mca, which is the only check for the cores that we cannot measure.

use std::collections::BTreeSet;

use cyclecast::ir::Architecture;
use cyclecast::machine::{Target, targets};
use cyclecast::options::{Detail, Model, Options};

use crate::{accuracy, common, options};

/// The least share of the loops, in percent, that agree on any one model.
const LEAST: usize = 80;

#[test]
#[ignore = "needs llvm-mca-22"]
fn nine_loops_in_ten_are_within_five_percent() {
    let mut faults: Vec<String> = Vec::new();
    let (mut all_close, mut all): (usize, usize) = (0, 0);
    let models: BTreeSet<&str> = targets().iter().map(|it| it.cpu.model_name).collect();
    for name in models {
        let options = Options {
            model: Model::Llvm,
            detail: Detail::Summary,
            ..options(name)
        };
        let target = Target::named(name).unwrap();
        let (loops, ours): (Vec<String>, Vec<f64>) = samples(target.cpu.architecture)
            .into_iter()
            .filter_map(|source| {
                let result = match common::analyze(&source, &options) {
                    Ok(result) => result,
                    // A CPU that lacks an extension refuses the loop.
                    Err(error) if error.to_string().contains(" lacks") => return None,
                    Err(error) => panic!("{name}: {error}\n{source}"),
                };
                // llvm-mca refuses a loop for which the model lacks a row.
                let mut said = result.diagnostics.iter().map(|it| &it.message);
                let is_timed = !said.any(|it| it.contains("lacks") || it.contains("a guess"));
                is_timed.then_some((source, result.simulation?.regions[0].cycles_per_iteration))
            })
            .unzip();
        assert!(loops.len() >= 10, "{name} runs only {} loops", loops.len());
        let theirs = llvm_mca(name, &loops);
        let pairs = ours.iter().zip(&theirs);
        let close = pairs.filter(|&(ours, theirs)| (ours - theirs).abs() <= 0.05 * theirs + 0.005);
        let close = close.count();
        (all_close, all) = (all_close + close, all + loops.len());
        let percent = 100 * close / loops.len();
        println!("{name}: {percent}% of {}", loops.len());
        if percent < LEAST {
            faults.push(format!("{name}: {percent}%"));
        }
    }
    assert!(faults.is_empty(), "{faults:?}");
    assert!(10 * all_close >= 9 * all, "{all_close} of {all} agree");
}

fn samples(architecture: Architecture) -> Vec<String> {
    if architecture == Architecture::X86_64 {
        let loops = accuracy::measured_loops().into_iter().step_by(3);
        return loops.map(|row| row.source).collect();
    }
    let path = common::sample(&format!("simulation/{architecture}-loops.s"));
    let text = std::fs::read_to_string(path).unwrap();
    text.split("\n\n").skip(1).map(str::to_owned).collect()
}

/// Its cycles per iteration for each loop: the slope from 100 to 200 iterations.
fn llvm_mca(cpu: &str, loops: &[String]) -> Vec<f64> {
    let bodies = Vec::from_iter(loops.iter().map(|source| {
        let statements = source.lines().filter(|line| !line.ends_with(':'));
        Vec::from_iter(statements).join("\n")
    }));
    let [short, long] =
        [100, 200].map(|iterations| common::llvm_mca::total_cycles(cpu, &bodies, iterations));
    let pairs = long.iter().zip(short);
    pairs.map(|(long, short)| (long - short) / 100.0).collect()
}
