//! Most statements of a large file have come before, and copying an instruction costs less than parsing it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::ir::{Instruction, Traits};
use crate::isa::Syntax;

const MOST_PLACES: usize = 1 << 15;
const MOST_PATTERNS: usize = 1 << 12;

/// Statements that give one instruction.
pub struct Repeats {
    /// Where those that name nothing last stood. A collision only forgets one.
    places: Vec<Option<Occurrence>>,
    /// Those that a reader wrote with a stand-in for a symbol, such as `call target`.
    patterns: HashMap<Box<str>, (Syntax, Instruction)>,
}

/// An instruction, and what the parser gave for the fields that its place may have changed since.
#[derive(Clone, Copy)]
struct Occurrence {
    instruction: u32,
    traits: Traits,
    length: u8,
    syntax: Syntax,
}

impl Repeats {
    pub fn for_statements(count: usize) -> Self {
        Self {
            places: vec![None; count.min(MOST_PLACES).next_power_of_two()],
            patterns: HashMap::default(),
        }
    }

    pub fn place_of(&self, statement: &str) -> usize {
        FixedState::default().hash_one(statement) as usize & (self.places.len() - 1)
    }

    /// A copy of the one of `instructions` that is remembered at `place`, if it has the same text.
    pub fn recall(
        &self,
        place: usize,
        syntax: Syntax,
        instructions: &[Instruction],
        is_same: impl Fn(&Instruction) -> bool,
    ) -> Option<Instruction> {
        let known = self.places[place].filter(|it| it.syntax == syntax)?;
        let earlier = instructions.get(known.instruction as usize)?;
        is_same(earlier).then(|| Instruction {
            traits: known.traits,
            length: known.length,
            // `clone` would copy them one by one.
            operands: SmallVec::from_slice(&earlier.operands),
            ..*earlier
        })
    }

    /// Remembers the last of `instructions`.
    pub fn remember(&mut self, place: usize, syntax: Syntax, instructions: &[Instruction]) {
        self.places[place] = instructions.last().map(|it| Occurrence {
            instruction: instructions.len() as u32 - 1,
            traits: it.traits,
            length: it.length,
            syntax,
        });
    }

    pub fn pattern(&self, statement: &str, syntax: Syntax) -> Option<Instruction> {
        let (known, instruction) = self.patterns.get(statement)?;
        (*known == syntax).then(|| instruction.clone())
    }

    pub fn remember_pattern(&mut self, statement: &str, syntax: Syntax, instruction: &Instruction) {
        if self.patterns.len() < MOST_PATTERNS {
            (self.patterns).insert(statement.into(), (syntax, instruction.clone()));
        }
    }
}
