//! Says what the report on an excerpt of a binary leaves out.

use crate::ir::{Diagnostic, Severity};
use crate::job::Job;

pub(crate) fn remarks(job: &Job) -> Vec<Diagnostic> {
    let (omitted, mut remarks) = (job.omitted_functions, Vec::<Diagnostic>::new());
    if omitted == 0 {
        return remarks;
    }
    let shown = job.cfg.whole_functions().count();
    let message = format!(
        "only the costliest {shown} of {} functions are shown, though totals count all: ask for more with `max_functions`, or for one with `function`",
        shown + omitted
    );
    remarks.push(Diagnostic::new(Severity::Note, 0, message));
    if let Some(survey) = job.survey {
        let cycles = survey
            .cycles_on(job.target)
            .iter()
            .zip(survey.summaries.all());
        let mut unpriced = cycles.filter(|it| it.0.total() == 0.0);
        if let Some((_, first)) = unpriced.next() {
            let (name, count) = (crate::input::demangle(&first.name), 1 + unpriced.count());
            let message = format!(
                "{} lacks instructions of {count} of the functions, such as `{name}`, so those have no numbers",
                job.target.name
            );
            remarks.push(Diagnostic::error(0, message));
        }
    }
    remarks
}
