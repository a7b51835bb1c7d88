//! Code whose instructions have addresses and true lengths, as listings and machine code give it.
//!
//! Targets are addresses here, and get their symbols once all the code is known. Padding that
//! nothing runs into is left out, as it is in assembly text.

use foldhash::{HashMap, HashSet};

use super::{Builder, Draft, Facts, Task, falls_through};
use crate::input::choice::Choice;
use crate::ir::{
    Control, Definition, Diagnostic, Error, Instruction, Kind, Result, Severity, Symbol, SymbolId,
    Traits,
};
use crate::isa::Fault;
use crate::tables::forms;

/// The bits of an address. Readers tell address spaces apart by the others.
pub(crate) const ADDRESS_MASK: u64 = (1 << 44) - 1;

pub(crate) struct AddressedCode<'a> {
    pub builder: Builder<'a>,
    /// The reader chooses, so the builder learns of it only at the end.
    choice: Option<&'a Choice<'a>>,
    places: HashMap<u64, SymbolId>,
    rows: Vec<Row>,
    /// By instruction; zero where it is not known.
    lengths: Vec<u8>,
    /// The symbols that head the parts of the code, with their addresses.
    headers: Vec<(SymbolId, u64)>,
    /// The first instruction after the last header.
    part_start: u32,
    /// How many parts were left out.
    abandoned: usize,
    /// The bytes that an assembler would make of the last statement.
    pub last_length: u8,
    /// Addresses were worked out from lengths, so they may miss their instructions.
    pub lengths_are_guessed: bool,
    /// The bits of a row's address that are the instruction's own.
    pub address_mask: u64,
    /// What the decoder has given, for [`Self::add_decoded`].
    pub decoded: Vec<Instruction>,
}

struct Row {
    address: u64,
    length: u8,
    instruction: u32,
}

/// One statement and what is known of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Statement<'a> {
    pub text: &'a str,
    /// What reports show, where `text` has been rewritten.
    pub shown: Option<&'a str>,
    pub address: Option<u64>,
    /// Zero if unknown.
    pub length: u8,
    /// What the name in `text` stands for, whatever it says.
    pub symbol: Option<SymbolId>,
}

impl<'a> AddressedCode<'a> {
    pub(crate) fn new(source: &'a str, task: Task<'a>) -> Self {
        Self {
            builder: Builder::new(
                source,
                Task {
                    choice: None,
                    ..task
                },
            ),
            choice: task.choice,
            places: HashMap::default(),
            rows: Vec::new(),
            lengths: Vec::new(),
            headers: Vec::new(),
            part_start: 0,
            abandoned: 0,
            last_length: 0,
            lengths_are_guessed: false,
            address_mask: u64::MAX,
            decoded: Vec::new(),
        }
    }

    /// The symbol of an address. `name` is used if it has none yet.
    pub(crate) fn place(&mut self, address: u64, name: impl FnOnce() -> String) -> SymbolId {
        let symbols = &mut self.builder.symbols;
        let id = *self
            .places
            .entry(address)
            .or_insert_with(|| symbols.create(&name()));
        symbols.note(id, Facts::NAMED);
        id
    }

    /// In no particular order.
    pub(crate) fn visit_places(&mut self, visit: impl Fn(u64, &mut Symbol)) {
        for (&address, id) in &self.places {
            visit(address, &mut self.builder.symbols.list[id.0 as usize]);
        }
    }

    /// A symbol stands here. Unless it is declared a function, its uses will show whether it is one.
    pub(crate) fn header(&mut self, id: SymbolId, address: u64) {
        self.trim_padding();
        self.builder.define(id);
        self.builder.falls_through = true;
        self.headers.push((id, address));
        self.part_start = self.builder.next();
    }

    pub(crate) fn add(&mut self, statement: Statement) -> Result<(), Fault> {
        let (first, is_run_into) = (self.builder.next(), self.builder.falls_through);
        self.builder.symbols.forced = statement.symbol;
        let parsed = self
            .builder
            .try_instruction(statement.text, statement.shown);
        self.builder.symbols.forced = None;
        parsed?;
        self.add_row(first, is_run_into, statement.address, statement.length);
        Ok(())
    }

    pub(crate) fn add_decoded(&mut self, address: u64, length: u8) {
        let (first, is_run_into) = (self.builder.next(), self.builder.falls_through);
        self.builder.add_decoded(&mut self.decoded);
        self.add_row(first, is_run_into, Some(address), length);
    }

    fn add_row(&mut self, first: u32, is_run_into: bool, address: Option<u64>, length: u8) {
        self.lengths.resize(first as usize, 0);
        let added = self
            .builder
            .instructions
            .get(first as usize..)
            .unwrap_or_default();
        self.last_length = added.iter().map(|it| it.length).sum();
        if let Some(address) = address {
            self.rows.push(Row {
                address,
                length,
                instruction: first,
            });
        }
        let [only] = &self.builder.instructions[first as usize..] else {
            return;
        };
        self.lengths.push(length);
        let is_filler = || {
            let name = forms(self.builder.task.architecture).name(only.form);
            matches!(name, "INT3" | "UDF" | "UNIMP")
        };
        let is_target = || address.is_some_and(|it| self.places.contains_key(&it));
        if !is_run_into
            && (is_padding(only) || only.control == Control::Trap && is_filler())
            && !is_target()
        {
            self.retract(first);
            self.builder.falls_through = false;
        }
    }

    /// Whether execution can arrive at `address`, which follows the last statement.
    pub(crate) fn is_reached(&self, address: Option<u64>) -> bool {
        let follows_call = self.builder.instructions.last().is_some_and(is_call);
        let is_target = address.and_then(|it| self.places.get(&it));
        let is_target = is_target.is_some_and(|&id| {
            self.builder
                .symbols
                .has(id, Facts::JUMPED_TO | Facts::BRANCHED_TO)
        });
        self.builder.falls_through && !follows_call || is_target
    }

    /// Data lies here, so nothing runs on from it.
    pub(crate) fn data(&mut self) {
        self.builder.falls_through = false;
    }

    /// What was taken for instructions, from `start` on, is data.
    pub(crate) fn data_from(&mut self, start: u32) {
        self.retract(start);
        self.rows
            .truncate(self.rows.partition_point(|row| row.instruction < start));
        self.data();
    }

    /// Tells of the faults for which parts were left out. They are an error if that leaves no code.
    pub(crate) fn report(&mut self, faults: Vec<Diagnostic>) -> Result<()> {
        if self.builder.instructions.is_empty() && !faults.is_empty() {
            return Err(Error::of_lines(faults));
        }
        for Diagnostic { line, message, .. } in faults {
            self.builder.remark_on(
                line,
                Severity::Error,
                message + ", so this function goes without numbers",
            );
        }
        Ok(())
    }

    /// Leaves out the part since the last header.
    pub(crate) fn abandon_part(&mut self) {
        self.abandon_rest();
        if let Some((id, _)) = self.headers.pop() {
            self.abandoned += 1;
            *self.builder.symbols.definition(id) = Definition::Elsewhere;
        }
    }

    /// Leaves out what has followed a part that was left out.
    pub(crate) fn abandon_rest(&mut self) {
        self.data_from(self.part_start);
    }

    /// The number of the instruction at each address that is known, in the order of the code.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = (u64, u32)> {
        self.rows.iter().map(|row| (row.address, row.instruction))
    }

    /// A name for a label that holds only within its function.
    pub(crate) fn scoped(&self, name: &str) -> String {
        format!(".{name}.{}", self.headers.len() + self.abandoned)
    }

    pub(crate) fn part_count(&self) -> usize {
        self.headers.len()
    }

    fn retract(&mut self, count: u32) {
        self.builder.retract(count);
        for row in self
            .rows
            .iter_mut()
            .rev()
            .take_while(|row| row.instruction > count)
        {
            row.instruction = count;
        }
    }

    /// No-ops at the end of a function only align the next.
    fn trim_padding(&mut self) {
        let part = self
            .builder
            .instructions
            .get(self.part_start as usize..)
            .unwrap_or_default();
        if let Some(last) = part
            .iter()
            .rposition(|it| !is_padding(it))
            .filter(|_| !self.headers.is_empty())
        {
            self.retract(self.part_start + last as u32 + 1);
        }
    }

    pub(crate) fn finish(mut self) -> Result<Draft> {
        self.trim_padding();
        let is_open_ended =
            |it: &(SymbolId, u64)| self.builder.symbols.has(it.0, Facts::OPEN_ENDED);
        if !self.headers.iter().any(is_open_ended) {
            self.builder.is_stripped |= self.nameless_callees() * 16 > self.headers.len();
        }
        if !self.lengths_are_guessed {
            let addresses = self
                .rows
                .iter()
                .map(|row| (row.instruction, row.address & self.address_mask));
            self.builder.addresses = addresses.collect();
        }
        self.builder.task.choice = self.choice.filter(|_| self.builder.is_stripped);
        if !self.places.is_empty() {
            self.rows.sort_by_key(|row| row.address);
        }
        for (&address, &id) in &self.places {
            let before =
                self.rows[..self.rows.partition_point(|row| row.address <= address)].last();
            // A jump past a prefix still runs the instruction.
            let reach = |row: &Row| {
                if self.lengths_are_guessed {
                    1
                } else {
                    row.length.max(1)
                }
            };
            let row = before.filter(|row| address - row.address < u64::from(reach(row)));
            if let (Some(row), definition @ Definition::Elsewhere) =
                (row, self.builder.symbols.definition(id))
            {
                *definition = Definition::Code(row.instruction);
            }
        }
        if self.lengths_are_guessed {
            self.warn_of_missed_targets();
        }
        for (position, &(id, address)) in self.headers.iter().enumerate() {
            // NASM names a local label after the plain one before it.
            let symbols = &self.builder.symbols;
            let rest = |outer: &SymbolId| symbols.name(id).strip_prefix(symbols.name(*outer));
            let is_nested = self
                .builder
                .labels
                .last()
                .and_then(rest)
                .is_some_and(|it| it.starts_with('.'))
                && !symbols.has(id, Facts::FUNCTION)
                && !is_clone(symbols.name(id));
            if position == 0 || !is_nested && self.heads_function(id, address) {
                self.builder.symbols.note(id, Facts::FUNCTION);
                self.builder.labels.push(id);
            }
        }
        self.lengths.truncate(self.builder.instructions.len());
        Ok(Draft {
            lengths: self.lengths,
            ..self.builder.finish()?
        })
    }

    /// How many places without a header are called, and follow a return. Beside many headers, a few are only subroutines.
    fn nameless_callees(&self) -> usize {
        let headed = HashSet::from_iter(self.headers.iter().map(|it| it.1));
        let is_called = |row: &&Row| {
            let place = self.places.get(&row.address);
            place.is_some_and(|&id| self.builder.symbols.has(id, Facts::CALLED))
        };
        let follows_return = |row: &&Row| {
            let before = self
                .builder
                .instructions
                .get((row.instruction as usize).wrapping_sub(1));
            before.is_some_and(|it| it.control == Control::Return)
        };
        let callees = self.rows.iter().filter(follows_return).filter(is_called);
        callees.filter(|row| !headed.contains(&row.address)).count()
    }

    fn warn_of_missed_targets(&mut self) {
        let places: HashSet<_> = self.places.values().copied().collect();
        self.builder.lint_uses(
            |builder, id| {
                builder.symbols.list[id.0 as usize].definition == Definition::Elsewhere
                    && places.contains(&id)
            },
            |it| it.control != Control::Next,
            |_| {
                "the target of this branch is not found, so a loop may be missed; \
                 list the code with its addresses"
                    .into()
            },
        );
    }

    /// The labels of hand-written code are symbols too, but they are branched to.
    fn heads_function(&self, id: SymbolId, address: u64) -> bool {
        let symbols = &self.builder.symbols;
        let Definition::Code(index) = symbols.list[id.0 as usize].definition else {
            return false;
        };
        let before = index
            .checked_sub(1)
            .and_then(|it| self.builder.instructions.get(it as usize));
        let is_run_into = before.is_some_and(|it| falls_through(it) && !is_call(it));
        let is_label = symbols.has(id, Facts::BRANCHED_TO)
            && (is_run_into || !address.is_multiple_of(16))
            || symbols.has(id, Facts::JUMPED_TO) && is_run_into;
        !is_label
            || symbols.has(id, Facts::FUNCTION | Facts::CALLED)
            || symbols.name(id).contains(".cold")
    }
}

/// Whether a compiler has named it after the function that it was made from.
fn is_clone(name: &str) -> bool {
    let kinds = [
        ".cold",
        ".part.",
        ".isra.",
        ".constprop.",
        ".llvm.",
        ".lto_priv.",
        ".specialized.",
        ".func",
        ".resolver",
    ];
    kinds.iter().any(|kind| name.contains(kind))
        || name
            .rsplit('.')
            .next()
            .is_some_and(|it| it.parse::<u64>().is_ok())
}

fn is_padding(instruction: &Instruction) -> bool {
    instruction.kind == Kind::Nop
        && !instruction
            .traits
            .intersects(Traits::BARRIER | Traits::GLUED)
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.control.is_call()
}
