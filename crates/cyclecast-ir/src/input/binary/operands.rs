//! What the addresses in an image's instructions refer to: as symbols for the decoder, and as names for reports.

use std::fmt::Write;
use std::ops::Range;

use foldhash::HashSet;

use super::image::{Image, Role, Symbol, sign_extend};
use crate::input::builder::AddressedCode;
use crate::input::relocation::{GOT, IMPORT, PLAIN, Spelling, written_addend};
use crate::ir::{Abi, Architecture, Control, Instruction, SymbolId};
use crate::isa::riscv::pair_distance;
use crate::isa::{self, Names, References, Relocated, Term};

enum Operand<'a> {
    Address(u64),
    /// With its addend, and its address if it lies in the image.
    Named(&'a str, i64, Option<u64>),
}

pub(super) struct OperandNames<'a> {
    image: &'a Image<'a>,
    text: String,
}

pub(super) struct OperandSymbols<'a, 'b> {
    image: &'a Image<'a>,
    pub code: &'b mut AddressedCode<'a>,
    /// The address that the last operand refers to, if it is in the image.
    pub referent: Option<u64>,
}

fn operand<'a>(
    image: &Image<'a>,
    field: Range<u64>,
    target: Option<u64>,
) -> Option<(Spelling, Operand<'a>)> {
    let Some(relocation) = image.relocation_in(&field) else {
        return Some(linked(image, target?));
    };
    let addend = written_addend(
        image.architecture,
        relocation.address,
        relocation.addend,
        target,
    );
    let operand = match relocation.value.map(|it| it.wrapping_add(addend as u64)) {
        Some(address) if image.role_at(address) == Some(Role::Code) => Operand::Address(address),
        referent => Operand::Named(relocation.symbol, addend, referent),
    };
    Some((relocation.spelling, operand))
}

/// An address that the linker has filled in. It may be that of a stub or a GOT slot.
fn linked<'a>(image: &Image<'a>, address: u64) -> (Spelling, Operand<'a>) {
    if image.abi == Abi::Microsoft {
        return imported(image, address).unwrap_or((PLAIN, Operand::Address(address)));
    }
    let role = image.role_at(address);
    let is_stub = role == Some(Role::Stubs);
    let slot = match is_stub && !image.imports.contains_key(&address) {
        true => stub_slot(image, address).unwrap_or(address),
        false => address,
    };
    let is_slot = image.architecture == Architecture::X86_64
        && role != Some(Role::Code)
        && (image.section_index(slot))
            .is_some_and(|index| image.sections[index].name.contains("got"));
    let spelling = if is_stub { PLAIN } else { GOT };
    let filled = || (image.number_at(slot, 8)).filter(|&it| image.role_at(it) == Some(Role::Code));
    match (is_stub || is_slot).then(|| (filled(), image.imports.get(&slot))) {
        Some((Some(function), _)) => (spelling, Operand::Address(function)),
        Some((None, Some(name))) => (spelling, Operand::Named(name, 0, None)),
        _ => (PLAIN, Operand::Address(address)),
    }
}

/// A PE file calls through a slot of its import table, or a stub that lies among the code.
fn imported<'a>(image: &Image<'a>, address: u64) -> Option<(Spelling, Operand<'a>)> {
    let (spelling, slot) = match (image.architecture, image.bytes_at(address)) {
        (Architecture::X86_64, _) if image.imports.contains_key(&address) => (IMPORT, address),
        (Architecture::X86_64, [0xff, 0x25, ..])
        // `br x16` comes third.
        | (Architecture::AArch64, [_, _, _, _, _, _, _, _, 0x00, 0x02, 0x1f, 0xd6, ..]) => {
            (PLAIN, stub_slot(image, address)?)
        }
        _ => return None,
    };
    Some((spelling, Operand::Named(image.imports.get(&slot)?, 0, None)))
}

/// The symbol by which an address is named: the code that starts there, or the data that holds it.
fn naming_symbol<'a>(image: &'a Image, address: u64) -> Option<&'a Symbol<'a>> {
    let is_code = || image.role_at(address) == Some(Role::Code);
    image
        .symbol_at(address)
        .filter(|it| it.address == address || !is_code())
}

impl<'a> OperandNames<'a> {
    pub(super) fn new(image: &'a Image<'a>) -> Self {
        let text = String::new();
        Self { image, text }
    }
}

impl Names for OperandNames<'_> {
    fn name(&mut self, field: Range<u64>, target: Option<u64>) -> Option<&str> {
        let (image, text) = (self.image, &mut self.text);
        match operand(image, field, target)? {
            (spelling, Operand::Named(name, addend, _)) => {
                spelling.write(image.architecture, name, addend, text)
            }
            (spelling, Operand::Address(address)) => match naming_symbol(image, address) {
                Some(it) => spelling.write(
                    image.architecture,
                    &it.spelling(),
                    (address - it.address) as i64,
                    text,
                ),
                None => {
                    text.clear();
                    _ = write!(text, "{}.L{address:x}{}", spelling.0, spelling.1);
                }
            },
        }
        Some(text)
    }
}

impl<'a, 'b> OperandSymbols<'a, 'b> {
    pub(super) fn new(image: &'a Image<'a>, code: &'b mut AddressedCode<'a>) -> Self {
        let referent = None;
        Self {
            image,
            code,
            referent,
        }
    }

    fn named(&mut self, name: &str, offset: i64) -> Term {
        let symbol = self.code.builder.symbols.named(name);
        Term {
            symbol: Some(symbol),
            offset,
        }
    }
}

impl References for OperandSymbols<'_, '_> {
    fn symbol(&mut self, field: Range<u64>, target: Option<u64>) -> Option<Relocated> {
        let image = self.image;
        let (spelling, operand) = operand(image, field, target)?;
        let term = match operand {
            Operand::Named(name, addend, referent) => {
                self.referent = referent;
                self.named(name, addend)
            }
            Operand::Address(address) => {
                self.referent = Some(address);
                let is_data = image.role_at(address) != Some(Role::Code);
                match is_data.then(|| image.symbol_at(address)).flatten() {
                    Some(it) => self.named(&it.spelling(), (address - it.address) as i64),
                    None => Term {
                        symbol: Some(symbol_of_address(image, self.code, address)),
                        offset: 0,
                    },
                }
            }
        };
        let modifier = spelling.modifier();
        Some(Relocated { term, modifier })
    }
}

/// Keeps the address in the image that an operand refers to.
struct Referent<'a>(&'a Image<'a>, Option<u64>);

impl References for Referent<'_> {
    fn symbol(&mut self, field: Range<u64>, target: Option<u64>) -> Option<Relocated> {
        if let (_, Operand::Address(address)) = operand(self.0, field, target)? {
            self.1 = Some(address);
        }
        None
    }
}

/// The calls with which functions end. A compiler leaves nothing behind a call that never returns.
#[derive(Default)]
pub(super) struct LastCalls {
    callees: HashSet<u64>,
    /// In order.
    callers: Vec<Range<u64>>,
}

impl LastCalls {
    pub(super) fn of(image: &Image) -> Self {
        /// Those of a direct call on the three architectures.
        const LENGTHS: [u64; 3] = [4, 5, 8];
        let mut decoded: Vec<Instruction> = Vec::new();
        let mut callee = |function: &Symbol, length: u64| {
            let address = (function.address).checked_add(function.size.checked_sub(length)?)?;
            let bytes = image.bytes_at(address).get(..length as usize)?;
            let mut referent = Referent(image, None);
            decoded.clear();
            let (read, _) =
                isa::of(image.architecture).decode(bytes, address, &mut referent, &mut decoded)?;
            (read == bytes.len() && decoded.last()?.control == Control::Call).then_some(referent.1)
        };
        let mut calls = Self::default();
        for function in image.symbols.iter().filter(|it| it.is_function) {
            if let Some(callee) = LENGTHS.into_iter().find_map(|it| callee(function, it)) {
                calls.callees.extend(callee);
                calls
                    .callers
                    .push(function.address..function.address.saturating_add(function.size));
            }
        }
        calls
    }

    pub(super) fn is_callee(&self, address: u64) -> bool {
        self.callees.contains(&address)
    }

    pub(super) fn is_in_caller(&self, address: u64) -> bool {
        let before = &self.callers[..self.callers.partition_point(|it| it.start <= address)];
        before.last().is_some_and(|it| it.contains(&address))
    }
}

/// The GOT slot that the stub at `address` jumps through.
fn stub_slot(image: &Image, address: u64) -> Option<u64> {
    let word = |offset: u64| image.number_at(address + offset, 4);
    match image.architecture {
        Architecture::X86_64 => {
            let jump = image
                .bytes_at(address)
                .windows(2)
                .take(8)
                .position(|it| it == [0xff, 0x25])? as u64;
            Some((address + jump + 6).wrapping_add(sign_extend(word(jump + 2)?, 32)))
        }
        // `adrp x16` and `ldr x17`, perhaps after a `bti`.
        Architecture::AArch64 => {
            let start = if word(0)? & 0x9f00_0000 == 0x9000_0000 {
                0
            } else {
                4
            };
            let page = page_of(address + start, word(start)?);
            Some(page.wrapping_add((word(start + 4)? >> 10 & 0xfff) * 8))
        }
        // `auipc t3` and `ld t3`.
        Architecture::RiscV64 => Some(address.wrapping_add(pair_distance(word(0)?, word(4)?))),
    }
}

/// The address that the AArch64 `adrp` at `address` gives.
pub(super) fn page_of(address: u64, word: u64) -> u64 {
    let pages = sign_extend((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3, 21);
    (address & !0xfff).wrapping_add(pages << 12)
}

/// The symbol of an address in the code, or of data without a name.
pub(super) fn symbol_of_address(image: &Image, code: &mut AddressedCode, address: u64) -> SymbolId {
    code.place(address, || {
        match image.symbol_at(address).filter(|it| it.address == address) {
            Some(symbol) => symbol.spelling().into_owned(),
            None => format!(".L{address:x}"),
        }
    })
}
