//! Folded stacks, as `flamegraph.pl`, inferno and speedscope read them.

use super::{TargetCosts, escape, format};

/// One line for each call path, with its cycles in a run. With several CPUs, each is a root.
pub(super) fn stacks(costs_by_target: &[TargetCosts]) -> String {
    let mut out = String::new();
    for &TargetCosts {
        target, frequency, ..
    } in costs_by_target
    {
        let root = (costs_by_target.len() > 1).then_some(target);
        let mut push = |names: &[&str], cycles: f64| {
            let frames: Vec<_> = root
                .iter()
                .chain(names)
                .map(|it| escape::frame(it))
                .collect();
            out += &format!("{} {:.0}\n", frames.join(";"), cycles.max(1.0));
        };
        let mut unlisted: Vec<_> = (frequency.functions.iter())
            .map(|function| function.self_cycles)
            .collect();
        for path in &frequency.hottest_paths {
            let functions = path.functions.iter().map(|&it| &frequency.functions[it]);
            push(
                &functions.map(format::function_name).collect::<Vec<_>>(),
                path.cycles,
            );
            if let Some(&last) = path.functions.last() {
                unlisted[last] -= path.cycles;
            }
        }
        // The report lists only the hottest paths, but the widths should add up to the run.
        for (function, cycles) in frequency.functions.iter().zip(unlisted) {
            if cycles >= (function.self_cycles * 1e-6).max(0.5) {
                push(&["(other paths)", format::function_name(function)], cycles);
            }
        }
        if frequency.omitted_cycles > 0.0 {
            push(
                &["(other paths)", "(omitted functions)"],
                frequency.omitted_cycles,
            );
        }
    }
    out
}
