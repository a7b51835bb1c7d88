//! Decodes the code of an image into the builder, with what its symbols and data say of it.
//!
//! Lines count as in a listing: one for each symbol, instruction, island of data and run of unknown bytes.

use std::ops::Range;
use std::sync::Arc;

use super::image::{Image, Role, Symbol};
use super::jump_tables::{self, Line};
use super::operands::{LastCalls, OperandSymbols, symbol_of_address};
use super::spans::{self, CodeSpan};
use crate::input::builder::{AddressedCode, Facts, Task};
use crate::input::limits;
use crate::input::scan::first_bytes;
use crate::ir::{
    self, Architecture, Definition, Diagnostic, Error, FunctionKind, Location, Program, Result,
    Span, SymbolId,
};
use crate::isa;

const MAX_NAME_BYTES: usize = limits::MAX_TEXT / 4;

/// Some functions of an image.
pub(super) struct Excerpt<'a> {
    pub module: u32,
    /// In order.
    pub ranges: Vec<Range<u64>>,
    pub last_calls: &'a LastCalls,
}

struct Decoder<'a> {
    image: &'a Image<'a>,
    code: AddressedCode<'a>,
    lines: Vec<Line<'a>>,
    has_headers: bool,
    /// The bytes of the names that the instructions would be printed with.
    name_bytes: usize,
    faults: Vec<Diagnostic>,
    /// The code up to the next symbol is left out.
    is_abandoned: bool,
    /// The last line is one of unknown bytes.
    follows_unknown: bool,
}

pub(super) fn read<'data>(
    image: &Arc<Image<'data>>,
    excerpt: Option<&Excerpt>,
    task: Task,
) -> Result<Program<'data>> {
    let stand_ins = excerpt.map_or_else(Vec::new, |it| spans::stand_ins(image, &it.ranges));
    let spans = match excerpt {
        Some(excerpt) => spans::within(image, &excerpt.ranges, &stand_ins),
        None => spans::of(image, task.choice),
    };
    let mut decoder = Decoder {
        image,
        code: AddressedCode::new("", task),
        lines: Vec::new(),
        name_bytes: 0,
        has_headers: spans.iter().any(|it| matches!(it, CodeSpan::Header(_))),
        faults: Vec::new(),
        is_abandoned: false,
        follows_unknown: false,
    };
    let bytes = spans
        .iter()
        .map(CodeSpan::bytes)
        .fold(0, u64::saturating_add);
    let expected = (bytes / 3).min(task.max_instructions as u64) as usize;
    decoder.code.builder.instructions.reserve(expected);
    decoder.code.builder.is_compiled = image.sections.first().is_none_or(|it| !it.name.is_empty());
    // Other leaves may follow the one that was asked for.
    if task.choice.is_some()
        && let [CodeSpan::Header(only), CodeSpan::Code(_)] = &spans[..]
    {
        decoder.code.builder.is_stripped = image.has_unlisted_leaves && only.size == 0;
    }
    for span in spans {
        match span {
            CodeSpan::Header(symbol) => decoder.header(symbol),
            CodeSpan::Code(addresses) => decoder.decode(addresses).map_err(Error::without_lines)?,
        }
    }
    let draft = decoder.finish(excerpt).and_then(AddressedCode::finish);
    let mut program = draft.map_err(Error::without_lines)?.complete("".into());
    program.abi = image.abi;
    program.disassembler = Some(image.clone());
    if let Some(excerpt) = excerpt {
        locate_functions(&mut program, excerpt.module);
    }
    Ok(program)
}

/// Only decoding has found some of them, and what follows data in the code may have no symbol.
fn locate_functions(program: &mut Program, module: u32) {
    for function in &mut program.functions {
        let start = function.instructions.start;
        let address = program.addresses[start as usize];
        let id = *function.symbol.get_or_insert_with(|| {
            function.kind = FunctionKind::Nameless;
            let name = Symbol::of_unnamed_function(address, 0)
                .spelling()
                .into_owned();
            program.symbols.push(ir::Symbol {
                name: Span::appended("", &mut program.rewritten, &name),
                definition: Definition::Code(start),
                ..ir::Symbol::default()
            });
            SymbolId(program.symbols.len() as u32 - 1)
        });
        (program.symbols[id.0 as usize].location).get_or_insert(Location { module, address });
    }
}

impl<'a> Decoder<'a> {
    fn header(&mut self, symbol: &'a Symbol<'a>) {
        let (code, address) = (&mut self.code, symbol.address);
        code.builder.line += 1;
        (self.is_abandoned, self.follows_unknown) = (false, false);
        let id = symbol_of_address(self.image, code, address);
        let symbols = &mut code.builder.symbols;
        symbols.rename(id, &symbol.spelling());
        symbols.enter_unit(symbol.unit);
        let mut facts = Facts::empty();
        facts.set(Facts::FUNCTION, symbol.is_function);
        facts.set(Facts::GLOBAL, symbol.is_global);
        facts.set(Facts::NAMELESS, symbol.name.is_empty());
        facts.set(Facts::RESOLVER, symbol.is_resolver);
        facts.set(
            Facts::OPEN_ENDED,
            self.image.has_unlisted_leaves && symbol.size == 0,
        );
        symbols.note(id, facts);
        code.header(id, address);
        self.lines.push(Line {
            address,
            header: Some(symbol),
            referent: None,
        });
    }

    fn decode(&mut self, Range { start, end }: Range<u64>) -> Result<()> {
        let bytes = self.image.bytes_at(start);
        let bytes = &bytes[..bytes.len().min(end.saturating_sub(start) as usize)];
        let mut offset: usize = 0;
        while offset < bytes.len() {
            self.code.builder.check()?;
            if self.name_bytes > MAX_NAME_BYTES {
                return Err(limits::too_many(MAX_NAME_BYTES, "bytes of disassembly"));
            }
            self.code.builder.line += 1;
            let (length, outcome) = self.next(&bytes[offset..], start + offset as u64);
            offset += length;
            if self.is_abandoned {
                self.code.abandon_rest();
            } else if let Err(flaw) = outcome {
                self.faults
                    .push(Diagnostic::error(self.code.builder.line, flaw));
                self.code.abandon_part();
                self.is_abandoned = true;
            }
        }
        Ok(())
    }

    /// Takes what `bytes` start with, and returns its length. Only code that is reached can be at fault.
    fn next(&mut self, bytes: &[u8], address: u64) -> (usize, Result<(), String>) {
        let (image, code) = (self.image, &mut self.code);
        let followed_unknown = std::mem::take(&mut self.follows_unknown);
        if let Some(island) = image.island_at(address) {
            code.data();
            return (bytes.len().min((island.end - address) as usize), Ok(()));
        }
        if let Some(length) = code.builder.byte_marker(bytes) {
            return (length, Ok(()));
        }
        let mut symbols = OperandSymbols::new(image, code);
        let mut instructions = std::mem::take(&mut symbols.code.decoded);
        let outcome =
            isa::of(image.architecture).decode(bytes, address, &mut symbols, &mut instructions);
        let referent = symbols.referent;
        let named = instructions.last().and_then(|it| it.symbol);
        self.name_bytes += named.map_or(0, |id| code.builder.symbols.name(id).len());
        code.decoded = instructions;
        if let Some((length, outcome)) = outcome {
            self.lines.push(Line {
                address,
                header: None,
                referent,
            });
            let outcome = outcome.map(|()| code.add_decoded(address, length as u8));
            let fault = outcome.err().filter(|_| code.is_reached(Some(address)));
            return (length, fault.map_or(Ok(()), |it| Err(it.to_string())));
        }
        let length = match image.architecture {
            Architecture::X86_64 => 1,
            Architecture::AArch64 => 4,
            Architecture::RiscV64 => 2 << u8::from(bytes[0] & 3 == 3),
        };
        self.follows_unknown = true;
        code.builder.line -= u32::from(followed_unknown);
        if !followed_unknown && (!self.has_headers || code.is_reached(Some(address))) {
            let (bytes, architecture) = (first_bytes(bytes), image.architecture);
            let flaw =
                format!("the bytes at {address:#x} ({bytes}) are no {architecture} instruction");
            return (length, Err(flaw));
        }
        code.data();
        (length, Ok(()))
    }

    /// Adds what the data says of the code: jump tables, function pointers and landing pads.
    fn finish(self, excerpt: Option<&Excerpt>) -> Result<AddressedCode<'a>> {
        let (image, mut code) = (self.image, self.code);
        code.report(self.faults)?;
        if !self.has_headers {
            return Ok(code);
        }
        jump_tables::recover(image, &self.lines, &mut code)?;
        for &address in among(&image.pointers, excerpt) {
            let symbol = image.symbol_at(address);
            if symbol.is_some_and(|it| it.is_function && it.address == address) {
                let function = symbol_of_address(image, &mut code, address);
                code.builder.pointer(function);
            }
        }
        let is_read = |address: &&u64| {
            self.lines
                .binary_search_by_key(*address, |it| it.address)
                .is_ok()
        };
        for &address in among(&image.landing_pads, excerpt).filter(is_read) {
            let pad = symbol_of_address(image, &mut code, address);
            code.builder.symbols.note(pad, Facts::LANDING_PAD);
        }
        if let Some(&Excerpt {
            module, last_calls, ..
        }) = excerpt
        {
            code.visit_places(|address, symbol| {
                if image.role_at(address) == Some(Role::Code) {
                    symbol.location = Some(Location { module, address });
                    symbol.is_called_last = last_calls.is_callee(address);
                    symbol.ends_in_call = last_calls.is_in_caller(address);
                }
            });
        }
        Ok(code)
    }
}

/// Those of some sorted addresses that are being read.
fn among<'a>(addresses: &'a [u64], excerpt: Option<&'a Excerpt>) -> impl Iterator<Item = &'a u64> {
    const ALL: &[Range<u64>] = std::slice::from_ref(&(0..u64::MAX));
    let before = |address: u64| addresses.partition_point(|&it| it < address);
    let ranges = excerpt.map_or(ALL, |it| &it.ranges).iter();
    ranges.flat_map(move |it| &addresses[before(it.start)..before(it.end)])
}
