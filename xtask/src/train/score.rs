//! How close estimates come to the counts. `docs/frequency.md` defines the measures.

use std::fmt;

use cyclecast::cfg::EdgeKind;
use cyclecast::frequency::Frequencies;

use super::Lesson;

pub(super) const HEADING: &str =
    "   overlap  top-blocks        miss  weighted-miss  top-functions  function-overlap";

#[derive(Clone, Copy, Default)]
pub(super) struct Score([f64; 6]);

/// A true weight and its estimate.
type Pair = (f64, f64);

impl Score {
    pub(super) fn of(lesson: &Lesson, estimate: &Frequencies) -> Self {
        let (mut overlaps, mut top_blocks, mut misses, mut work) = (vec![], vec![], vec![], vec![]);
        let cfg = &lesson.cfg;
        for &function in &lesson.functions {
            let mut blocks: Vec<Pair> = Vec::new();
            for &block in cfg.blocks_of(function) {
                let (runs, taken) = lesson.counts(block);
                blocks.push((runs, estimate.blocks[block]));
                let mut edges_of_block = estimate.probabilities.edges_of_block(cfg, block);
                if let Some((_, probabilities)) =
                    edges_of_block.find(|(edge, _)| edge.kind == EdgeKind::Taken && runs > 0.0)
                {
                    let predicted = if probabilities == 0.5 {
                        probabilities
                    } else {
                        probabilities.round()
                    };
                    let wrong = predicted * (runs - taken) + (1.0 - predicted) * taken;
                    misses.push((wrong / runs, runs));
                }
            }
            let executed = lesson.executed(function, |block| lesson.counts(block).0);
            let estimated = lesson.executed(function, |block| estimate.per_run(cfg, block));
            work.push((executed, estimated));
            if executed > 0.0 && blocks.len() > 1 {
                overlaps.push(overlap(&blocks));
                top_blocks.push(weight_matching(&mut blocks, 20));
            }
        }
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (wrong, runs) = sums(misses.iter().map(|&(rate, runs)| (rate * runs, runs)));
        let miss = sums(misses.iter().copied()).0 / misses.len() as f64;
        let top_functions = weight_matching(&mut work, 10);
        Self([
            mean(&overlaps),
            mean(&top_blocks),
            miss,
            wrong / runs,
            top_functions,
            overlap(&work),
        ])
    }

    pub(super) fn mean(scores: &[Self]) -> Self {
        let sum = |measure: usize| scores.iter().map(|score| score.0[measure]).sum::<f64>();
        Self(std::array::from_fn(|measure| {
            sum(measure) / scores.len() as f64
        }))
    }
}

fn sums(pairs: impl Iterator<Item = Pair>) -> Pair {
    pairs.fold((0.0, 0.0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1))
}

fn overlap(pairs: &[Pair]) -> f64 {
    let (truth, estimate) = sums(pairs.iter().copied());
    pairs
        .iter()
        .map(|pair| (pair.0 / truth).min(pair.1 / estimate))
        .sum()
}

/// The true weight of the items estimated hottest, over that of the truly hottest. Ties share their weight.
fn weight_matching(pairs: &mut [Pair], percent: usize) -> f64 {
    let count = (pairs.len() * percent).div_ceil(100);
    pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ties = pairs.chunk_by(|a, b| a.1 - b.1 <= 1e-6 * a.1);
    let shares =
        ties.flat_map(|tie| vec![sums(tie.iter().copied()).0 / tie.len() as f64; tie.len()]);
    let found: f64 = shares.take(count).sum();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    found / sums(pairs[..count].iter().copied()).0
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cells = self.0.iter().zip([10, 12, 12, 15, 15, 18]);
        cells.try_for_each(|(value, width)| write!(out, "{value:width$.3}"))
    }
}
