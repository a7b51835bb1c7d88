//! Names the calls whose cycles a run's total leaves out.

use std::collections::BTreeMap;

use crate::api::UncostedCall;
use crate::cfg::{Callee, FunctionId};
use crate::cost::{self, Uncosted, sum};
use crate::input::demangle;
use crate::job::Job;

/// Rarer calls are those on the ways to failure.
const RARE: f64 = 1e-6;

pub(super) fn calls(job: &Job) -> Vec<UncostedCall> {
    let graph = &job.frequencies().calls;
    let mut found: BTreeMap<(&str, Uncosted), f64> = BTreeMap::new();
    let mut add = |name, why: Uncosted, caller: FunctionId, frequency: f64| {
        let calls = found.entry((name, why)).or_default();
        *calls = sum([*calls, graph.nodes[caller].frequency * frequency]);
    };
    for call in graph
        .calls
        .iter()
        .filter(|it| !matches!(it.callee, Callee::Local(_)))
    {
        for site in &graph.sites[call.sites.clone()] {
            if let Some(why) = cost::uncosted(job.subject(), site.instruction, call.callee) {
                add(
                    call.callee.name(job.program),
                    why,
                    call.caller,
                    site.frequency,
                );
            }
        }
    }
    for call in job.survey.iter().flat_map(|it| &it.uncosted_calls) {
        add(
            &call.callee,
            call.cause,
            graph.indirect + 1 + call.caller,
            call.frequency,
        );
    }
    let found = found.into_iter().filter(|it| it.1 > RARE);
    let mut calls = Vec::from_iter(found.map(|((callee, why), frequency)| UncostedCall {
        name: demangle(callee).into_owned(),
        frequency,
        lacks_size: why == Uncosted::UnknownSize,
    }));
    calls.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    calls
}
