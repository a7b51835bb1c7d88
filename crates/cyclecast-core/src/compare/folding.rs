//! Takes the functions that only one version has into their callers, so that inlining and outlining are no change.

use super::versions::Versions;
use crate::cfg::{Callee, FunctionId};
use crate::cost::{self, Costs, Split, Uncosted};
use crate::frequency::{Frequencies, Reason};
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

const DEEPEST_FOLD: usize = 8;

pub(super) struct Folder<'a> {
    pub versions: &'a Versions<'a>,
    pub side: usize,
    pub frequencies: &'a Frequencies,
    pub costs: &'a Costs,
    /// For new functions, the part that was matched.
    pub matched: &'a HashMap<FunctionId, f64>,
    pub known: HashMap<FunctionId, Folded>,
}

/// A function and those that are folded into it, for one call.
#[derive(Clone, Default)]
pub(super) struct Folded {
    pub own: Split,
    pub instructions: f64,
    /// Those of them that the old version has too.
    pub matched: f64,
    /// It has no branches, so its counts are no guess.
    pub is_straight: bool,
    pub calls: BTreeMap<String, Calls>,
}

#[derive(Clone, Copy)]
pub(super) struct Calls {
    pub count: f64,
    pub callee: Callee,
    pub is_uncosted: bool,
}

impl Folded {
    fn add_calls(&mut self, name: String, calls: Calls, times: f64) {
        let known = self.calls.entry(name).or_insert(Calls {
            count: 0.0,
            ..calls
        });
        known.count += calls.count * times;
    }

    fn add(&mut self, inner: Self, times: f64) {
        self.own += inner.own * times;
        self.instructions += inner.instructions * times;
        self.matched += inner.matched * times;
        self.is_straight &= inner.is_straight;
        for (name, calls) in inner.calls {
            self.add_calls(name, calls, times);
        }
    }
}

impl Folder<'_> {
    /// Takes in the callees that the other version does not call. That one may do their work itself, and make their calls.
    pub(super) fn fold_own_callees(
        &mut self,
        folded: &mut Folded,
        other: &Folded,
        priced: &BTreeSet<FunctionId>,
    ) {
        let (versions, side) = (self.versions, self.side);
        // Folding would lose the cycles of callees that are not at hand.
        let is_whole = |id: FunctionId| {
            let cfg = versions.sides[side].job.cfg;
            let mut calls = cfg.blocks_of(id).iter().flat_map(|&it| cfg.calls_in(it));
            !calls.any(|it| versions.is_omitted(side, it.1))
        };
        let is_priced = |calls: &Calls| matches!(calls.callee, Callee::Local(id) if priced.contains(&id) && is_whole(id));
        let own = folded.calls.extract_if(.., |name, calls| {
            !other.calls.contains_key(name) && is_priced(calls)
        });
        for (_, calls) in Vec::from_iter(own) {
            if let Callee::Local(id) = calls.callee {
                folded.add(self.fold(id, 1), calls.count);
            }
        }
    }

    /// Whether a call is made at any plausible odds.
    fn is_sure(&self, function: FunctionId, site: u32, count: f64) -> bool {
        let (cfg, frequencies) = (self.versions.sides[self.side].job.cfg, self.frequencies);
        let around = cfg.blocks[cfg.block_at(site)].innermost_loop;
        let mut reasons = cfg
            .blocks_of(function)
            .iter()
            .filter_map(|&it| frequencies.probabilities.reasons[it]);
        count > 0.9 * around.map_or(1.0, |it| frequencies.blocks[cfg.loops()[it].header])
            || !reasons.any(Reason::is_open)
    }

    pub(super) fn fold(&mut self, function: FunctionId, depth: usize) -> Folded {
        if let Some(known) = self.known.get(&function) {
            return known.clone();
        }
        // Calls that recurse add nothing.
        self.known.insert(function, Folded::default());
        let job = self.versions.sides[self.side].job;
        let instructions = self.frequencies.instructions(job.cfg, function);
        let mut folded = Folded {
            own: self.costs.own[function],
            instructions,
            matched: instructions * self.matched.get(&function).unwrap_or(&1.0),
            is_straight: job.cfg.reachable_blocks(function).len() == 1,
            calls: BTreeMap::new(),
        };
        for (site, callee, count) in self.frequencies.sites(job.cfg, function) {
            match callee {
                Callee::Local(id)
                    if self.versions.counterpart(self.side, id).is_none()
                        && depth < DEEPEST_FOLD =>
                {
                    folded.add(self.fold(id, depth + 1), count);
                }
                _ => {
                    let is_uncosted = cost::uncosted(job.subject(), site, callee)
                        == Some(Uncosted::UnknownFunction);
                    let is_uncosted = is_uncosted && self.is_sure(function, site, count);
                    let name = self.versions.callee_key(self.side, callee);
                    folded.add_calls(
                        name,
                        Calls {
                            count,
                            callee,
                            is_uncosted,
                        },
                        1.0,
                    );
                }
            }
        }
        self.known.insert(function, folded.clone());
        folded
    }
}
