//! The edges of a call graph that a profile has counted.

use std::collections::BTreeMap;

use super::{Call, CallGraph, Site};
use crate::cfg::{Callee, Cfg, FunctionId};
use crate::frequency::Basis;
use crate::profile::Profile;

impl CallGraph {
    /// Takes the calls of each function from a profile, and its edges if it has any. Returns where threads start.
    pub(super) fn take_counts(
        &mut self,
        cfg: &Cfg,
        profile: &Profile,
        calls: &BTreeMap<FunctionId, f64>,
    ) -> Vec<FunctionId> {
        for (id, node) in self
            .nodes
            .iter_mut_enumerated()
            .filter(|it| it.0 != self.indirect)
        {
            node.frequency = calls.get(&id).copied().unwrap_or(0.0);
            node.basis = profile
                .sampling_period
                .map_or(Basis::Counted, |_| Basis::Sampled);
        }
        if profile.calls.is_empty() {
            return Vec::new();
        }
        let mut counted = profile.calls.clone();
        counted.sort_by_key(|it| (it.caller, it.callee, it.site));
        let (guessed_calls, guessed_sites) = (
            std::mem::take(&mut self.calls),
            std::mem::take(&mut self.sites),
        );
        self.nodes.iter_mut().for_each(|it| it.calls = 0..0);
        let mut roots: Vec<FunctionId> = Vec::new();
        for same in counted.chunk_by(|a, b| (a.caller, a.callee) == (b.caller, b.callee)) {
            let (callee, count) = (same[0].callee, same.iter().map(|it| it.count).sum::<f64>());
            let work = same
                .iter()
                .map(|it| it.instructions)
                .sum::<f64>()
                .max(count);
            let Some(caller) = same[0].caller else {
                self.nodes[callee].from_outside = work;
                roots.push(callee);
                continue;
            };
            let (start, runs) = (self.sites.len(), self.nodes[caller].frequency.max(1.0));
            for at_site in same.chunk_by(|a, b| a.site == b.site) {
                let frequency = at_site.iter().map(|it| it.count).sum::<f64>() / runs;
                self.sites.extend(at_site[0].site.map(|instruction| Site {
                    instruction,
                    frequency,
                }));
            }
            // A profile without addresses leaves it to the guesses which site makes how many.
            let guess = guessed_calls
                .binary_search_by_key(&(caller, Callee::Local(callee)), |it| {
                    (it.caller, it.callee)
                });
            if let Some(guess) = guess
                .ok()
                .filter(|_| self.sites.len() == start)
                .map(|it| &guessed_calls[it])
            {
                let scale = count / runs / guess.frequency.max(f64::MIN_POSITIVE);
                let sites = guessed_sites[guess.sites.clone()].iter();
                self.sites.extend(sites.map(|&it| Site {
                    frequency: it.frequency * scale,
                    ..it
                }));
            }
            let depths = self.sites[start..]
                .iter()
                .map(|it| cfg.depth(cfg.block_at(it.instruction)));
            let loop_depth = depths.max().unwrap_or(0);
            self.add(Call {
                sites: start..self.sites.len(),
                weight: work / runs,
                loop_depth,
                ..Call::new(caller, Callee::Local(callee), count / runs)
            });
        }
        roots
    }
}
