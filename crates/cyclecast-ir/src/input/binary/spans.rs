//! Cuts the code of an image at its symbols, into pieces that can each be disassembled alone.

use std::ops::Range;

use super::image::{Image, Role, Symbol};
use crate::input::choice::Choice;

pub(super) enum CodeSpan<'a> {
    Header(&'a Symbol<'a>),
    /// From one symbol to the next, or to the end of its function if that has a size.
    Code(Range<u64>),
}

impl CodeSpan<'_> {
    pub(super) fn bytes(&self) -> u64 {
        match self {
            Self::Header(_) => 0,
            Self::Code(addresses) => addresses.end.saturating_sub(addresses.start),
        }
    }
}

pub(super) fn of<'a>(image: &'a Image<'a>, choice: Option<&Choice>) -> Vec<CodeSpan<'a>> {
    let mut spans = Vec::new();
    code_of(image).for_each(|it| cut(image, choice, it, &mut spans));
    spans
}

/// Of some of the [`extents`]. `stand_ins` head those that start without a symbol.
pub(super) fn within<'a>(
    image: &'a Image<'a>,
    extents: &[Range<u64>],
    stand_ins: &'a [Symbol<'a>],
) -> Vec<CodeSpan<'a>> {
    let (mut spans, mut stand_ins) = (Vec::new(), stand_ins.iter().peekable());
    for extent in extents {
        spans.extend(
            stand_ins
                .next_if(|it| it.address == extent.start)
                .map(CodeSpan::Header),
        );
        cut(image, None, extent.clone(), &mut spans);
    }
    spans
}

/// So that each of some extents is a function, whatever comes before it in an excerpt.
pub(super) fn stand_ins<'a>(image: &Image, extents: &[Range<u64>]) -> Vec<Symbol<'a>> {
    let is_bare = |&start: &u64| symbols_in(image, &(start..start + 1)).is_empty();
    let starts = extents.iter().map(|it| it.start).filter(is_bare);
    starts
        .map(|it| Symbol::of_unnamed_function(it, 0))
        .collect()
}

/// All the code, cut where a function starts.
pub(super) fn extents(image: &Image) -> Vec<Range<u64>> {
    let mut extents: Vec<Range<u64>> = Vec::new();
    for section in code_of(image) {
        let starts = symbols_in(image, &section)
            .iter()
            .filter(|it| it.is_function);
        let mut start = section.start;
        for end in starts.map(|it| it.address).chain([section.end]) {
            extents.extend((start < end).then_some(start..end));
            start = end;
        }
    }
    extents
}

fn code_of(image: &Image) -> impl Iterator<Item = Range<u64>> {
    let sections = image.sections.iter().filter(|it| it.role == Role::Code);
    sections.map(|it| it.address..it.address + it.size.min(it.bytes.len() as u64))
}

fn symbols_in<'a>(image: &'a Image<'a>, addresses: &Range<u64>) -> &'a [Symbol<'a>] {
    let symbols = image.symbols_from(addresses.start);
    &symbols[..symbols.partition_point(|it| it.address < addresses.end)]
}

fn cut<'a>(
    image: &'a Image<'a>,
    choice: Option<&Choice>,
    addresses: Range<u64>,
    spans: &mut Vec<CodeSpan<'a>>,
) {
    let (symbols, end) = (symbols_in(image, &addresses), addresses.end);
    let (mut start, mut limit) = (addresses.start, end);
    let mut is_chosen = choice.is_none();
    for aliases in symbols.chunk_by(|a, b| a.address == b.address) {
        let first = &aliases[0];
        if is_chosen {
            spans.push(CodeSpan::Code(start..limit.min(first.address)));
        }
        let picked = choice.map(|choice| aliases.iter().find(|it| choice.picks(&it.spelling())));
        let continues = is_chosen && !first.is_function && !first.is_global;
        is_chosen = picked.is_none_or(|it| it.is_some()) || continues;
        start = first.address;
        if first.is_function || start >= limit {
            limit = match first.size {
                0 => end,
                size => end.min(start.saturating_add(size)),
            };
        }
        if is_chosen && image.island_at(start).is_none() {
            spans.push(CodeSpan::Header(picked.flatten().unwrap_or(first)));
        }
    }
    spans.extend(is_chosen.then_some(CodeSpan::Code(start..limit)));
}
