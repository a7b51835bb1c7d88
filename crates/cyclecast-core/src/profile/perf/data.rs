//! Reads `perf.data`, as Linux's `perf.data-file-format.txt` and `perf_event_open(2)` describe it.
//!
//! The crates for it drop branch stacks, and allocate whatever a damaged file asks for.

use super::{Event, Mapping, Sample, Samples};
use crate::ir::{Error, Result};

pub(super) const MAGIC: &[u8] = b"PERFILE2";

const MMAP: u32 = 1;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const COMPRESSED: [u32; 2] = [81, 83];
const USER_MODE: u16 = 2;
const BUILD_ID_IN_MMAP: u16 = 1 << 14;

bitflags::bitflags! {
    /// What a sample holds.
    #[derive(Clone, Copy, PartialEq)]
    struct Fields: u64 {
        const IP = 1 << 0;
        const READ = 1 << 4;
        const CALL_CHAIN = 1 << 5;
        const PERIOD = 1 << 8;
        const RAW = 1 << 10;
        const BRANCH_STACK = 1 << 11;
        const IDENTIFIER = 1 << 16;
        /// The thread, time, address, id, CPU and stream: a word each, between the IP and the period.
        const BEFORE_PERIOD = 0b10_1100_1110;
    }
}

#[derive(Clone, Copy)]
struct Attributes {
    event: Event,
    period: u64,
    fields: Fields,
    has_branch_index: bool,
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, bytes: u64) -> Option<Self> {
        self.0.split_off(..usize::try_from(bytes).ok()?).map(Self)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.0.try_into().ok()
    }

    fn word(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The part of `file` whose offset and size come next.
    fn section(&mut self, mut file: Self) -> Option<Self> {
        file.take(self.word()?)?;
        file.take(self.word()?)
    }

    /// Its type, its flags and its body.
    fn record(&mut self) -> Option<(u32, u16, Self)> {
        let kind = u32::from_le_bytes(self.array()?);
        let (flags, size) = (
            u16::from_le_bytes(self.array()?),
            u16::from_le_bytes(self.array()?),
        );
        Some((kind, flags, self.take(size.checked_sub(8)?.into())?))
    }

    fn text(self) -> &'a str {
        let bytes = std::ffi::CStr::from_bytes_until_nul(self.0).ok();
        bytes.and_then(|it| it.to_str().ok()).unwrap_or("(unknown)")
    }
}

pub(in crate::profile) fn read(bytes: &[u8]) -> Result<Samples<'_>> {
    let refused = |why: &str| Error::Request(format!("perf's profile {why}"));
    let damaged = || refused("is damaged or cut short, or was written to a pipe");
    let (attributes, mut records, build_ids) = sections(Cursor(bytes)).ok_or_else(damaged)?;
    let first = *attributes.first().ok_or_else(damaged)?;
    if (attributes.iter()).any(|it| (it.event, it.fields) != (first.event, first.fields))
        || first.fields.contains(Fields::READ)
    {
        return Err(refused(
            "has several events: record only one, such as `-e instructions:u`",
        ));
    }
    let mut samples = Samples {
        event: first.event,
        ..Samples::default()
    };
    while !records.0.is_empty() {
        match records.record().ok_or_else(damaged)? {
            (kind @ (MMAP | MMAP2), flags, body) => {
                let mut mapping = mapping(kind, flags, body).ok_or_else(damaged)?;
                let listed = build_ids.iter().find(|it| it.0 == mapping.path);
                mapping.build_id = mapping.build_id.or(listed.map(|it| it.1));
                samples.mappings.push(mapping);
            }
            (SAMPLE, flags, body) if flags & 7 == USER_MODE => {
                samples
                    .samples
                    .push(sample(first, body).ok_or_else(damaged)?);
            }
            (kind, ..) if COMPRESSED.contains(&kind) => {
                return Err(refused(
                    "is compressed: record without `-z`, or give the output of `perf script`",
                ));
            }
            _ => {}
        }
    }
    Ok(samples)
}

/// The path of each file, with its build id.
type BuildIds<'a> = Vec<(&'a str, &'a [u8])>;

fn sections(file: Cursor<'_>) -> Option<(Vec<Attributes>, Cursor<'_>, BuildIds<'_>)> {
    let mut header = file;
    header.take(16)?;
    let size = header.word().filter(|&it| it > 0)?;
    let (mut all, mut attributes) = (header.section(file)?, Vec::new());
    while let Some(one) = all.take(size) {
        attributes.extend(self::attributes(one)?);
    }
    let (mut extent, records) = (header, header.section(file)?);
    header.take(16)?;
    let (features, mut table) = (header.word()?, file);
    table.take(extent.word()?)?;
    table.take(extent.word()?)?;
    let mut build_ids: BuildIds = Vec::new();
    if features & 4 != 0 {
        table.take(16 * u64::from((features & 3).count_ones()))?;
        let mut entries = table.section(file)?;
        while let Some((_, _, mut entry)) = entries.record() {
            let id = &entry.take(28)?.0[4..24];
            build_ids.push((entry.text(), id));
        }
    }
    Some((attributes, records, build_ids))
}

/// None within for the dummy event, which only carries mappings.
fn attributes(mut bytes: Cursor) -> Option<Option<Attributes>> {
    let words: Vec<u64> = (0..10).map(|_| bytes.word()).collect::<Option<_>>()?;
    let event = match (words[0] as u32, words[1] as u32) {
        (1, 9) => return Some(None),
        (0, 0) => Event::Cycles,
        (0, 1) => Event::Instructions,
        (1, 0 | 1) => Event::Nanoseconds,
        _ => Event::Other,
    };
    Some(Some(Attributes {
        event,
        period: words[2],
        fields: Fields::from_bits_retain(words[3]),
        has_branch_index: words[9] & 1 << 17 != 0,
    }))
}

fn mapping(kind: u32, flags: u16, mut body: Cursor<'_>) -> Option<Mapping<'_>> {
    let [_, start, length, offset] = [body.word()?, body.word()?, body.word()?, body.word()?];
    let identity = body.take(if kind == MMAP2 { 32 } else { 0 })?;
    Some(Mapping {
        addresses: start..start.saturating_add(length),
        offset,
        path: body.text(),
        build_id: (identity.0.get(4..24)).filter(|_| flags & BUILD_ID_IN_MMAP != 0),
    })
}

fn sample(attributes: Attributes, mut body: Cursor<'_>) -> Option<Sample<'_>> {
    let fields = attributes.fields;
    let words = |which: Fields| u64::from((fields & which).bits().count_ones());
    body.take(8 * words(Fields::IDENTIFIER))?;
    let address = body.take(8 * words(Fields::IP))?.word()?;
    body.take(8 * words(Fields::BEFORE_PERIOD))?;
    let period = body.take(8 * words(Fields::PERIOD))?.word();
    let frames = body.take(8 * words(Fields::CALL_CHAIN))?.word();
    body.take(frames.unwrap_or(0).checked_mul(8)?)?;
    let raw = body.take(4 * words(Fields::RAW))?.array();
    body.take(raw.map_or(0, u32::from_le_bytes).into())?;
    let depth = body.take(8 * words(Fields::BRANCH_STACK))?.word();
    body.take(8 * u64::from(depth.is_some() && attributes.has_branch_index))?;
    let branches = (0..depth.unwrap_or(0)).map(|_| {
        let mut entry = body.take(24)?;
        entry.word().zip(entry.word())
    });
    Some(Sample {
        address,
        period: period.unwrap_or(attributes.period) as f64,
        branches: branches.collect::<Option<_>>()?,
        ..Sample::default()
    })
}
