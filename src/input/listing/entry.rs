//! All that can be made of a line without those around it. For a large listing that is done on all threads.

use super::line::{self, Line, Relocation, Row, classify};
use super::operand::Parts;
use crate::input::limits::MAX_STATEMENT;
use crate::ir::{Architecture, Span};

pub enum Item<'a> {
    Entry(Entry<'a>),
    Line(u32, Line<'a>),
    TooLong(u32),
}

/// A row, with what the lines after it add.
pub struct Entry<'a> {
    pub line: u32,
    pub row: Row<'a>,
    pub relocations: Vec<Relocation<'a>>,
    /// The second row of a RISC-V call, which is one statement with the first.
    pub jump: Option<(u32, &'a str)>,
    /// Unless they are left until they are needed.
    pub parts: Option<Parts<'a>>,
}

impl<'a> Item<'a> {
    pub fn of(number: u32, line: &'a str, architecture: Architecture) -> Self {
        match (line.len() <= MAX_STATEMENT).then(|| classify(line, architecture)) {
            Some(Line::Row(row)) => Self::Entry(Entry::new(number, row)),
            Some(line) => Self::Line(number, line),
            None => Self::TooLong(number),
        }
    }

    pub fn taken_apart(mut self, architecture: Architecture) -> Self {
        if let Self::Entry(entry) = &mut self {
            entry.parts = Some(Parts::of(entry.row.text, architecture));
        }
        self
    }

    /// Where in `text` its statement stands. It is left empty if it will be rewritten to name an address.
    pub fn likely_statement(&self, text: &str) -> Option<Span> {
        let Self::Entry(entry) = self else {
            return None;
        };
        match entry.parts.as_ref().filter(|it| !it.statement.is_empty())? {
            Parts {
                address: Some(_), ..
            } => Some(Span::default()),
            parts => Span::within(text, parts.statement),
        }
    }
}

impl<'a> Entry<'a> {
    pub fn new(line: u32, mut row: Row<'a>) -> Self {
        let mut relocations = Vec::new();
        if let Some((text, relocation)) = line::trailing_relocation(row.text) {
            row.text = text;
            relocations.push(relocation);
        }
        Self {
            line,
            row,
            relocations,
            jump: None,
            parts: None,
        }
    }
}
