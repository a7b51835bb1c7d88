//! Disassembles the functions of an image into a listing, and feeds that to the parser.

use std::fmt::Write;
use std::ops::Range;

use super::image::{Image, Role, Section, Symbol};
use super::jump_tables;
use super::operands::{Operands, paired_call};
use crate::input::builder::{Facts, Placed, Statement, Task};
use crate::input::limits::{self, MAX_TEXT};
use crate::input::words::first_bytes;
use crate::ir::{Architecture, Diagnostic, Error, Program, Result, SymbolId};
use crate::isa::{self, Names, Syntax};

pub struct Disassembly<'a> {
    image: &'a Image<'a>,
    task: Task<'a>,
    text: String,
    /// One for each line of `text`.
    lines: Vec<Line<'a>>,
    headers: usize,
}

pub struct Line<'a> {
    pub address: u64,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Header(&'a Symbol<'a>),
    Statement {
        text: Range<u32>,
        length: u8,
        /// The address that an operand names.
        referent: Option<u64>,
    },
    /// Bytes that are no instruction, up to the next line.
    Unknown,
    Data,
}

impl<'a> Disassembly<'a> {
    pub fn of(image: &'a Image<'a>, task: Task<'a>) -> Result<Program<'static>> {
        let mut disassembly = Self {
            image,
            task,
            text: String::new(),
            lines: Vec::new(),
            headers: 0,
        };
        for section in image.sections.iter().filter(|it| it.role == Role::Code) {
            disassembly.section(section)?;
        }
        let draft = disassembly.parse().and_then(|code| code.finish());
        let draft = draft.map_err(Error::without_lines)?;
        Ok(draft.complete(disassembly.text.into()))
    }

    /// A part runs from one symbol to the next, or to the end of its function if that has a size.
    fn section(&mut self, section: &Section) -> Result<()> {
        let end = section.address + section.size.min(section.bytes.len() as u64);
        let symbols = self.image.symbols_from(section.address);
        let symbols = &symbols[..symbols.partition_point(|it| it.address < end)];
        let (mut start, mut limit) = (section.address, end);
        let mut is_chosen = self.task.choice.is_none();
        for aliases in symbols.chunk_by(|a, b| a.address == b.address) {
            let first = &aliases[0];
            if is_chosen {
                self.part(start..limit.min(first.address))?;
            }
            let picked = self
                .task
                .choice
                .map(|choice| aliases.iter().find(|it| choice.picks(&it.spelling())));
            let continues = is_chosen && !first.is_function && !first.is_global;
            is_chosen = picked.is_none_or(|it| it.is_some()) || continues;
            start = first.address;
            if first.is_function || start >= limit {
                limit = if first.size == 0 {
                    end
                } else {
                    end.min(start.saturating_add(first.size))
                };
            }
            if is_chosen && self.image.island_at(start).is_none() {
                let symbol = picked.flatten().unwrap_or(first);
                _ = writeln!(
                    self.text,
                    "{}:",
                    symbol.spelling().replace(char::is_control, "?")
                );
                self.lines.push(Line {
                    address: start,
                    content: Content::Header(symbol),
                });
                self.headers += 1;
            }
        }
        if is_chosen {
            self.part(start..limit)
        } else {
            Ok(())
        }
    }

    fn part(&mut self, Range { start, end }: Range<u64>) -> Result<()> {
        let mut operands = Operands::new(self.image);
        let bytes = self.image.bytes_at(start);
        let bytes = &bytes[..bytes.len().min(end.saturating_sub(start) as usize)];
        let mut offset = 0;
        while offset < bytes.len() {
            self.check()?;
            let (address, rest, line_start) =
                (start + offset as u64, &bytes[offset..], self.text.len());
            push_address(&mut self.text, address);
            let text_start = self.text.len() as u32;
            let (content, length) = if let Some(island) = self.image.island_at(address) {
                _ = write!(self.text, ".skip {}", island.end - address);
                (
                    Content::Data,
                    rest.len().min((island.end - address) as usize),
                )
            } else if let Some(length) = self.statement(rest, address, &mut operands) {
                let (text, referent) =
                    (text_start..self.text.len() as u32, operands.referent.take());
                (
                    Content::Statement {
                        text,
                        length: length as u8,
                        referent,
                    },
                    length,
                )
            } else {
                let step = match self.image.architecture {
                    Architecture::X86_64 => 1,
                    Architecture::AArch64 => 4,
                    Architecture::RiscV64 => 2 << u8::from(rest[0] & 3 == 3),
                };
                self.text.truncate(text_start as usize);
                self.text.push_str("(bad)");
                (Content::Unknown, step)
            };
            offset += length;
            let is_unknown = |content: &Content| matches!(content, Content::Unknown);
            if is_unknown(&content) && self.lines.last().is_some_and(|it| is_unknown(&it.content)) {
                self.text.truncate(line_start);
            } else {
                self.text.push('\n');
                self.lines.push(Line { address, content });
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.task.admit(self.lines.len() - self.headers)?;
        if self.text.len() > MAX_TEXT / 4 {
            return Err(limits::too_many(MAX_TEXT / 4, "bytes of disassembly"));
        }
        self.task.stop.check()
    }

    fn statement(&mut self, bytes: &[u8], address: u64, operands: &mut Operands) -> Option<usize> {
        let architecture = self.image.architecture;
        if architecture == Architecture::RiscV64
            && let Some((mnemonic, distance)) = paired_call(bytes)
        {
            let name = operands.name(address..address + 4, Some(address.wrapping_add(distance)))?;
            self.text.extend([mnemonic, " ", name]);
            return Some(8);
        }
        if architecture == Architecture::AArch64 && bytes.starts_with(&[213, 3, 32, 31]) {
            // OSACA's marker, which as an instruction would be some multiplication.
            self.text.push_str(".byte 213, 3, 32, 31");
            return Some(4);
        }
        isa::of(architecture).disassemble(bytes, address, operands, &mut self.text)
    }

    fn parse(&self) -> Result<Placed<'_>> {
        let mut code = Placed::new(&self.text, self.task);
        code.builder.syntax = Some(Syntax::Gnu);
        code.builder.is_compiled = self
            .image
            .sections
            .first()
            .is_none_or(|it| !it.name.is_empty());
        let mut faults = Vec::new();
        let mut is_abandoned = false;
        for (index, line) in self.lines.iter().enumerate() {
            code.builder.check()?;
            code.builder.line = index as u32 + 1;
            is_abandoned &= !matches!(line.content, Content::Header(_));
            if !is_abandoned && let Err(flaw) = self.feed(&mut code, line) {
                faults.push(Diagnostic::error(code.builder.line, flaw));
                code.abandon_part();
                is_abandoned = true;
            }
        }
        code.report(faults)?;
        if self.headers > 0 {
            self.add_data(&mut code)?;
        }
        Ok(code)
    }

    fn feed(&self, code: &mut Placed, line: &Line) -> Result<(), String> {
        let address = line.address;
        match &line.content {
            Content::Header(symbol) => {
                let id = place(self.image, code, address);
                code.builder.symbols.rename(id, &symbol.spelling());
                let mut facts = Facts::empty();
                facts.set(Facts::FUNCTION, symbol.is_function);
                facts.set(Facts::GLOBAL, symbol.is_global);
                facts.set(Facts::RESOLVER, symbol.is_resolver);
                code.builder.symbols.note(id, facts);
                code.header(id, address);
            }
            &Content::Statement {
                ref text,
                length,
                referent,
            } => {
                let text = &self.text[text.start as usize..text.end as usize];
                if code
                    .builder
                    .byte_marker(self.image.bytes_at(address))
                    .is_some()
                {
                    return Ok(());
                }
                let target = referent.filter(|&it| self.image.role_at(it) == Some(Role::Code));
                let symbol = target.map(|target| place(self.image, code, target));
                let statement = Statement {
                    text,
                    shown: None,
                    address: Some(address),
                    length,
                    symbol,
                };
                if let Err(fault) = code.add(statement)
                    && code.is_reached(Some(address))
                {
                    return Err(fault.to_string());
                }
            }
            Content::Unknown if self.headers == 0 || code.is_reached(Some(address)) => {
                let bytes = first_bytes(self.image.bytes_at(address));
                let architecture = self.image.architecture;
                return Err(format!(
                    "the bytes at {address:#x} ({bytes}) are no {architecture} instruction"
                ));
            }
            Content::Unknown | Content::Data => code.data(),
        }
        Ok(())
    }

    /// What the data says of the code: jump tables, function pointers and landing pads.
    fn add_data(&self, code: &mut Placed) -> Result<()> {
        jump_tables::recover(self.image, &self.lines, code)?;
        for &address in &self.image.pointers {
            if self
                .image
                .symbol_at(address)
                .is_some_and(|it| it.is_function && it.address == address)
            {
                let function = place(self.image, code, address);
                code.builder.pointer(function);
            }
        }
        let is_read = |address: u64| {
            self.lines
                .binary_search_by_key(&address, |line| line.address)
                .is_ok()
        };
        for &address in self.image.landing_pads.iter().filter(|&&it| is_read(it)) {
            let pad = place(self.image, code, address);
            code.builder.symbols.note(pad, Facts::LANDING_PAD);
        }
        Ok(())
    }
}

/// The symbol of an address in the code.
pub fn place(image: &Image, code: &mut Placed, address: u64) -> SymbolId {
    code.place(address, || {
        match image.symbol_at(address).filter(|it| it.address == address) {
            Some(symbol) => symbol.spelling().into_owned(),
            None => format!(".L{address:x}"),
        }
    })
}

/// What `write!(text, "{address:8x}:  ")` does, in a tenth of the time.
fn push_address(text: &mut String, address: u64) {
    let digits = (address | 1).ilog2() / 4 + 1;
    text.push_str(&"        "[digits.min(8) as usize..]);
    text.extend(
        (0..digits)
            .rev()
            .filter_map(|at| char::from_digit((address >> (4 * at)) as u32 & 15, 16)),
    );
    text.push_str(":  ");
}
