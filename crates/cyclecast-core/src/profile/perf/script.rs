//! Reads what `perf script` prints: by default, with `--show-mmap-events`, and with the field `brstack`.

use super::{Event, Mapping, Sample, Samples};
use crate::ir::{Error, Result};

pub(in crate::profile) fn read(text: &str) -> Result<Samples<'_>> {
    let mut samples = Samples::default();
    let mut first_event: Option<&str> = None;
    // A sample with a call chain has its own address on the next line.
    let mut awaited: Option<f64> = None;
    for line in text.lines().filter(|it| !it.starts_with('#')) {
        if line.contains("PERF_RECORD_") {
            samples.mappings.extend(mapping(line));
            continue;
        }
        let (period, rest) = match (head(line), awaited.take()) {
            (Some((period, event, rest)), _) => {
                if *first_event.get_or_insert(event) != event {
                    let message = "perf's profile has several events: record only one, such as `-e instructions:u`";
                    return Err(Error::Request(message.into()));
                }
                awaited = rest.is_empty().then_some(period);
                (period, rest)
            }
            (None, Some(period)) => (period, line),
            (None, None) if line.contains("/0x") => (1.0, line),
            (None, None) => continue,
        };
        samples.samples.extend(sample(period, rest));
    }
    samples.event = match first_event.unwrap_or_default() {
        name if name.contains("instructions") => Event::Instructions,
        name if name.contains("cycles") => Event::Cycles,
        name if name.contains("-clock") => Event::Nanoseconds,
        _ => Event::Other,
    };
    Ok(samples)
}

/// The period, the event and what follows it, in `a.out 7 12.5: 250000 cpu-clock:u: …`.
fn head(line: &str) -> Option<(f64, &str, &str)> {
    let mut rest = line.trim_start();
    let mut period: Option<u64> = None;
    while !rest.is_empty() {
        let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
        rest = after.trim_start();
        if let Some((period, event)) = period.zip(word.strip_suffix(':'))
            && event.starts_with(char::is_alphabetic)
        {
            return Some((period as f64, event, rest));
        }
        period = word.parse().ok();
    }
    None
}

/// `55d0c01149 hot+0x9 (/bin/a.out) 0x1150/0x1140/P/-/-/0 …`, of which any part may be missing.
fn sample(period: f64, text: &str) -> Option<Sample<'_>> {
    let branch = |word: &str| {
        let mut parts = word.strip_prefix("0x")?.split('/');
        parts
            .next()
            .and_then(hexadecimal)
            .zip(parts.next().and_then(hexadecimal))
    };
    let branches = Vec::from_iter(text.split_whitespace().filter_map(branch));
    let (first, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let (symbol, path) = rest.rsplit_once(" (").unwrap_or((rest, ""));
    let symbol = symbol.trim().rsplit_once("+0x");
    Some(Sample {
        address: hexadecimal(first)
            .or(branches.first().map(|it| it.1))
            .filter(|&it| it >> 63 == 0)?,
        period,
        symbol: symbol
            .and_then(|(name, offset)| Some((name, hexadecimal(offset.split(' ').next()?)?))),
        path: path.split_once(')').map(|it| it.0),
        branches,
    })
}

/// `… [0x55d0c01000(0x1000) @ 0x1000 fe:01 42 0]: r-xp /bin/a.out`
fn mapping(line: &str) -> Option<Mapping<'_>> {
    let (start, rest) = line.split_once("[0x")?.1.split_once('(')?;
    let (length, rest) = rest.split_once(") @ ")?;
    let (offset, rest) = rest.split_once("]: ")?;
    let start = hexadecimal(start)?;
    Some(Mapping {
        addresses: start..start.saturating_add(hexadecimal(length)?),
        offset: hexadecimal(offset.split(' ').next()?)?,
        path: rest.split_once(' ')?.1,
        build_id: None,
    })
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}
