//! The library's entry: a source and options in, a report out.

mod id;

pub use crate::report::catalogue::catalogue;
pub use id::{Id, KeyPrefix, id};

use crate::api::{Frequency, Report, Simulation, TargetResult};
use crate::ir::{Diagnostic, Error, Result, Stop};
use crate::job::{Job, ParsedModule};
use crate::machine::Target;
use crate::options::{Analysis, Detail, Options};
use crate::report::{frequency, listing, omitted, schedule, simulation};
use crate::survey;

/// The most CPUs that one request may name: room for every one that is known.
pub const MAX_TARGETS: usize = 256;

/// Runs the analyses that `options` asks for, on each of its targets.
pub fn analyze(source: &[u8], options: &Options, stop: &Stop) -> Result<Report> {
    analyze_as(id(source, options)?, source, options, stop)
}

/// [`analyze`], for a caller that has the request's [`id`] already.
pub fn analyze_as(id: Id, source: &[u8], options: &Options, stop: &Stop) -> Result<Report> {
    let is_listed = options.detail > Detail::Summary;
    let mut report = Report {
        id: id.to_string(),
        results: Vec::new(),
        listings: Vec::new(),
        compiled_from: (is_listed && options.is_compiled())
            .then(|| String::from_utf8_lossy(source).into_owned()),
    };
    for group in targets(options)?.chunk_by(|one, other| share_code(options, one, other)) {
        let subject = survey::read(source, group, options, stop)?;
        let listing = is_listed.then_some(report.listings.len());
        let analyze = |target: &&'static Target| {
            let result = analyze_on(&subject, target, options, stop)?;
            Ok(TargetResult { listing, ..result })
        };
        let (results, listed) = subject.program.join(
            || {
                group
                    .iter()
                    .map(analyze)
                    .collect::<Result<Vec<TargetResult>>>()
            },
            || is_listed.then(|| listing::of(&subject.program)),
        );
        report.results.extend(results?);
        report.listings.extend(listed);
        subject.program.discard();
    }
    Ok(report)
}

/// Whether one reading of the source serves both CPUs.
pub(crate) fn share_code(options: &Options, one: &Target, other: &Target) -> bool {
    !options.is_compiled() && one.cpu.architecture == other.cpu.architecture
}

/// The CPUs that `options` names, in order.
pub fn targets(options: &Options) -> Result<Vec<&'static Target>> {
    match options.targets.len() {
        0 => Err(Error::Request(
            "name at least one CPU, as in `target=znver3`".into(),
        )),
        1..=MAX_TARGETS => options
            .targets
            .iter()
            .map(|name| Target::named(name))
            .collect(),
        _ => Err(Error::Limit(format!(
            "a request may name at most {MAX_TARGETS} targets"
        ))),
    }
}

fn analyze_on(
    subject: &ParsedModule,
    target: &'static Target,
    options: &Options,
    stop: &Stop,
) -> Result<TargetResult> {
    let mut diagnostics: Vec<Diagnostic> = subject.program.diagnostics.clone();
    let job = subject.on(target, options, stop, &mut diagnostics)?;
    let mut remarks: Vec<Diagnostic> = Vec::new();
    let (timed, schedule) = subject.program.join(
        || time(&job, &mut diagnostics),
        || {
            options
                .wants(Analysis::Schedule)
                .then(|| schedule::report(&job, &mut remarks))
        },
    );
    let (simulation, frequency) = timed?;
    diagnostics.append(&mut remarks);
    diagnostics.extend(omitted::remarks(&job));
    diagnostics.sort_by(|one, other| (one.line, &one.message).cmp(&(other.line, &other.message)));
    diagnostics.dedup();
    Ok(TargetResult {
        target: target.name.to_owned(),
        architecture: target.cpu.architecture,
        listing: None,
        omitted_functions: job.omitted_functions,
        simulation,
        schedule: schedule.transpose()?,
        frequency,
        diagnostics,
    })
}

/// The two analyses that follow the likeliest paths.
fn time(
    job: &Job,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<(Option<Simulation>, Option<Frequency>)> {
    let (simulates, counts) = (
        job.options.wants(Analysis::Simulate),
        job.options.wants(Analysis::Frequency),
    );
    let simulation = simulates
        .then(|| simulation::report(job, diagnostics))
        .transpose()?;
    let frequency = counts
        .then(|| frequency::report(job, diagnostics))
        .transpose()?;
    Ok((simulation, frequency))
}
