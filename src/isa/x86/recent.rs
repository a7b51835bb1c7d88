//! Remembers the statements that a thread has parsed. Apart from the targets of branches, three
//! quarters of a real program repeat earlier statements.

use std::cell::RefCell;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::registers::Named;
use crate::ir::{Instruction, SymbolId};
use crate::isa::expression::is_name_byte;
use crate::isa::{Fault, Scope, Syntax, Term};

/// Each key has one place, so that keys which collide cost no more than a parse.
const PLACES: usize = 1 << 13;

/// The text, padded with zeros, and in the last two bytes its length and how it is read.
type Key = [u8; 32];
type Place = Option<Box<(Key, Instruction)>>;

thread_local! {
    static RECENT: RefCell<Vec<Place>> = RefCell::new(vec![None; PLACES]);
}

/// Appends what `parse` would, which must depend only on `text`, `syntax` and the names that it resolves.
pub fn or_parse(
    text: &str,
    syntax: Syntax,
    scope: &mut dyn Scope,
    out: &mut Vec<Instruction>,
    parse: impl FnOnce(&mut dyn Scope, &mut Vec<Instruction>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (stem, target) = match plain_branch(text, scope) {
        Some((mnemonic, target)) => (mnemonic, Some(target)),
        None => (text, None),
    };
    let mut key: Key = [0; _];
    let [room @ .., length, reading] = &mut key;
    let Some(room) = room.get_mut(..stem.len()) else {
        return parse(scope, out);
    };
    room.copy_from_slice(stem.as_bytes());
    (*length, *reading) = (
        stem.len() as u8,
        (syntax as u8) << 1 | u8::from(target.is_some()),
    );
    RECENT.with_borrow_mut(|recent| {
        let place = &mut recent[FxBuildHasher.hash_one(stem) as usize % PLACES];
        if let Some((_, known)) = place.as_deref().filter(|it| it.0 == key) {
            out.push(copy(known, target));
            return Ok(());
        }
        let (start, mut watched) = (
            out.len(),
            Watched {
                scope,
                is_used: false,
            },
        );
        parse(&mut watched, out)?;
        if let [only] = &out[start..]
            && (target.is_some() || !watched.is_used)
        {
            **place.get_or_insert_default() = (key, copy(only, None));
        }
        Ok(())
    })
}

/// The mnemonic and the target of a jump or a call to nothing but a name.
fn plain_branch<'a>(text: &'a str, scope: &mut dyn Scope) -> Option<(&'a str, SymbolId)> {
    if !text.starts_with('j') && !text.starts_with("call") {
        return None;
    }
    let (mnemonic, rest) = text.split_at(text.bytes().position(|it| it <= b' ')?);
    let name = rest.trim_ascii_start();
    let name = name.strip_suffix("@PLT").unwrap_or(name);
    let is_name = matches!(name.as_bytes(), [b'.', _, ..] | [b'_' | b'a'..=b'z' | b'A'..=b'Z', ..])
        && name.bytes().all(|it| is_name_byte(it) && it != b'@')
        && mnemonic.bytes().all(|it| it.is_ascii_alphabetic())
        && Named::parse(name).is_none();
    let term = is_name.then(|| scope.resolve(name))?;
    Some((mnemonic, term.symbol.filter(|_| term.offset == 0)?))
}

/// `clone` would copy the operands one by one.
fn copy(instruction: &Instruction, symbol: Option<SymbolId>) -> Instruction {
    Instruction {
        operands: SmallVec::from_slice(&instruction.operands),
        symbol,
        ..*instruction
    }
}

/// A name means something else in each program.
struct Watched<'a> {
    scope: &'a mut dyn Scope,
    is_used: bool,
}

impl Scope for Watched<'_> {
    fn resolve(&mut self, name: &str) -> Term {
        self.is_used = true;
        self.scope.resolve(name)
    }

    fn is_address(&self, symbol: SymbolId) -> bool {
        self.scope.is_address(symbol)
    }
}
