//! What is kept of a binary that is too large to be held whole.

use crate::cost::{Split, Uncosted};
use crate::frequency::Summaries;
use crate::machine::Target;

/// Every function of a binary, in brief.
#[derive(Default)]
pub(crate) struct Survey {
    pub summaries: Summaries,
    /// For each CPU, and each of the summaries, one call without its callees. Zero if the CPU cannot run it.
    pub cycles: Vec<(&'static Target, Vec<Split>)>,
    pub uncosted_calls: Vec<UncostedCall>,
}

/// All calls from one function of an import whose cycles are not known.
pub(crate) struct UncostedCall {
    /// An index into the summaries.
    pub caller: usize,
    /// As the source spells it.
    pub callee: Box<str>,
    pub cause: Uncosted,
    /// For each call of the caller.
    pub frequency: f64,
}

impl Survey {
    pub(crate) fn cycles_on(&self, target: &Target) -> &[Split] {
        let found = self.cycles.iter().find(|it| it.0.name == target.name);
        &found.expect("each CPU of a request is surveyed").1
    }
}
