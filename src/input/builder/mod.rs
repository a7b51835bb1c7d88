//! The one parser. Every reader tells it of labels, statements, data and comments, in order, and it
//! makes the [`Program`] of them.

mod bytes;
mod detours;
mod doubts;
mod functions;
mod markers;
mod placed;
mod prefixes;
mod relative;
mod repeats;
mod statement;
mod symbols;

use std::borrow::Cow;
use std::ops::Range;

pub use functions::is_local;
pub use markers::is_marker;
pub use placed::{Placed, Statement};
pub use statement::{is_prefix, parse_alone, syntax_of};
pub use symbols::{Facts, Symbols};

use super::choice::Choice;
use super::limits::{self, MAX_SYMBOLS};
use super::words::excerpt;
use crate::ir::*;
use crate::isa::{self, Isa, Syntax};

/// What every reader is asked.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub architecture: Architecture,
    pub choice: Option<&'a Choice<'a>>,
    pub max_instructions: usize,
    pub stop: &'a Stop,
}

impl Task<'_> {
    pub fn admit(&self, instructions: usize) -> Result<()> {
        match instructions > self.max_instructions {
            true => Err(limits::too_many(self.max_instructions, "instructions")),
            false => Ok(()),
        }
    }
}

/// A program that lacks only its source text, which the builder borrowed.
pub struct Draft {
    pub program: Program<'static>,
    /// The true lengths of the instructions, where they are known and not zero.
    lengths: Vec<u8>,
    prefixes: Vec<u32>,
}

impl Draft {
    pub fn complete(self, source: Cow<'_, str>) -> Program<'_> {
        let mut program: Program = self.program;
        program.source = source;
        isa::of(program.architecture).finish(&mut program);
        let known = program
            .instructions
            .iter_mut()
            .zip(self.lengths)
            .filter(|(_, length)| *length > 0);
        known.for_each(|(instruction, length)| instruction.length = length);
        prefixes::join(&mut program, self.prefixes);
        program
    }
}

pub struct Builder<'a> {
    pub task: Task<'a>,
    isa: &'static dyn Isa,
    pub symbols: Symbols<'a>,
    pub instructions: Vec<Instruction>,
    /// The line being read.
    pub line: u32,
    /// `None` until a directive or a statement shows it.
    pub syntax: Option<Syntax>,
    /// Statements are counted and not parsed, to find out cheaply whether there are too many.
    pub counted: Option<usize>,
    /// The function being read is not the one asked for.
    skipping: bool,
    /// The next instruction is [`Traits::FENCED`].
    fence: bool,
    /// Execution can arrive here from the statement before.
    falls_through: bool,
    /// Labels that nothing has followed yet.
    pending: Vec<SymbolId>,
    /// The labels of the data being read.
    tables: Vec<SymbolId>,
    /// Every label that is not local, in order.
    labels: Vec<SymbolId>,
    aliases: Vec<(SymbolId, SymbolId)>,
    relative: Vec<relative::Branch>,
    /// The instructions that are nothing but an x86 prefix.
    prefixes: Vec<u32>,
    repeats: repeats::Repeats,
    detour: Option<detours::Detour>,
    /// A compiler made the input, which may rightly hold no code.
    pub is_compiled: bool,
    markers: markers::Markers,
    pointers: Vec<SymbolId>,
    annotations: Vec<Annotation>,
    origins: Vec<Origin>,
    pub files: Vec<String>,
    faults: Vec<Diagnostic>,
    remarks: Vec<Diagnostic>,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a str, task: Task<'a>) -> Self {
        let is_x86 = task.architecture == Architecture::X86_64;
        let lines = memchr::memchr_iter(b'\n', source.as_bytes()).count();
        Self {
            task,
            isa: isa::of(task.architecture),
            symbols: Symbols::new(source),
            // Room that stays unused is never touched, and costs less than growing would.
            instructions: Vec::with_capacity(if task.choice.is_some() {
                0
            } else {
                task.max_instructions.min(lines + 1)
            }),
            line: 0,
            syntax: (!is_x86).then_some(Syntax::Gnu),
            counted: None,
            skipping: task.choice.is_some(),
            fence: false,
            falls_through: true,
            pending: Vec::new(),
            tables: Vec::new(),
            labels: Vec::new(),
            aliases: Vec::new(),
            relative: Vec::new(),
            prefixes: Vec::new(),
            repeats: repeats::Repeats::default(),
            detour: None,
            is_compiled: false,
            markers: markers::Markers::default(),
            pointers: Vec::new(),
            annotations: Vec::new(),
            origins: Vec::new(),
            files: Vec::new(),
            faults: Vec::new(),
            remarks: Vec::new(),
        }
    }

    /// The index of the next instruction.
    pub fn next(&self) -> u32 {
        self.instructions.len() as u32
    }

    pub fn is_x86(&self) -> bool {
        self.task.architecture == Architecture::X86_64
    }

    pub fn is_register(&self, word: &str) -> bool {
        self.isa.register_named(word).is_some()
    }

    pub fn is_skipping(&self) -> bool {
        self.skipping
    }

    /// Fails once there is no point in reading on.
    pub fn check(&mut self) -> Result<()> {
        self.task
            .admit(self.counted.unwrap_or(self.instructions.len()))?;
        if self.symbols.list.len() > MAX_SYMBOLS {
            return Err(limits::too_many(MAX_SYMBOLS, "symbols"));
        }
        if self.faults.len() >= Error::MAX_DIAGNOSTICS {
            return Err(self.failure());
        }
        self.task.stop.check()
    }

    pub fn fault(&mut self, message: impl AsRef<str>) {
        if self.faults.last().is_none_or(|last| last.line != self.line) {
            self.faults
                .push(Diagnostic::error(self.line, excerpt(message.as_ref())));
        }
    }

    /// A fault after which nothing more can be read.
    pub fn fatal(&mut self, message: impl AsRef<str>) -> Error {
        self.faults.pop_if(|last| last.line == self.line);
        self.fault(message);
        self.failure()
    }

    fn failure(&mut self) -> Error {
        Error::of_lines(std::mem::take(&mut self.faults))
    }

    pub fn remark(&mut self, severity: Severity, message: impl AsRef<str>) {
        self.remark_on(self.line, severity, message);
    }

    fn remark_on(&mut self, line: u32, severity: Severity, message: impl AsRef<str>) {
        if self.remarks.len() < Error::MAX_DIAGNOSTICS && !self.skipping {
            let message = excerpt(message.as_ref());
            self.remarks.push(Diagnostic::new(severity, line, message));
        }
    }

    /// Takes back the instructions from `first` on.
    fn retract(&mut self, first: u32) {
        self.instructions.truncate(first as usize);
        while self.relative.pop_if(|it| it.instruction >= first).is_some() {}
        while self.prefixes.pop_if(|it| *it >= first).is_some() {}
        while self.origins.pop_if(|it| it.instruction > first).is_some() {}
    }

    /// Nothing may move across this place.
    pub fn fence(&mut self) {
        self.fence = true;
    }

    /// Keeps the instructions from `first` on exactly where they are.
    pub fn pin(&mut self, first: u32) {
        for instruction in self.instructions.iter_mut().skip(first as usize) {
            instruction.traits |= Traits::FENCED;
            self.fence = true;
        }
    }

    /// Keeps the instructions from `first` on together.
    pub fn glue(&mut self, first: u32) {
        if let Some([others @ .., _]) = self.instructions.get_mut(first as usize..) {
            others.iter_mut().for_each(|it| it.traits |= Traits::GLUED);
        }
    }

    /// Defines a label here. `scoped` allows a name that was defined before.
    pub fn label(&mut self, name: &str, scoped: bool) -> SymbolId {
        let number = match name.as_bytes() {
            b"@@" => Some(u64::MAX),
            [b'0'..=b'9', ..] => name.parse().ok(),
            _ => None,
        };
        let mut id = match number {
            Some(number) => self.symbols.define_numeric(name, number),
            None => self.symbols.intern(name),
        };
        if self.symbols.has(id, Facts::DEFINED) {
            if !scoped {
                self.fault(format!("the label `{name}` is defined twice"));
            }
            id = self.symbols.rebind(name);
        }
        if !is_local(name) || self.symbols.has(id, Facts::FUNCTION) {
            self.choose(id);
            self.labels.push(id);
        }
        self.define(id);
        id
    }

    /// Defines the label of a function here.
    pub fn function(&mut self, name: &str) -> SymbolId {
        let id = self.symbols.undefined(name);
        self.symbols.note(id, Facts::FUNCTION);
        self.choose(id);
        self.labels.push(id);
        self.define(id);
        id
    }

    pub fn define(&mut self, id: SymbolId) {
        self.symbols.note(id, Facts::DEFINED);
        if !self.skipping {
            *self.symbols.definition(id) = Definition::Code(self.next());
        }
        self.pending.push(id);
        if let Some(detour) = &mut self.detour {
            detour.defined.push(id);
        }
    }

    /// Starts or stops skipping if this label starts a function.
    fn choose(&mut self, id: SymbolId) {
        let Some(choice) = self.task.choice else {
            return;
        };
        let has = |facts| self.symbols.has(id, facts);
        if has(Facts::OBJECT) {
            return;
        }
        let starts_function = has(Facts::FUNCTION)
            || !self.falls_through && !has(Facts::BRANCHED_TO | Facts::JUMPED_TO);
        let is_second_name = self
            .pending
            .iter()
            .rev()
            .any(|it| self.labels.last() == Some(it));
        if choice.picks(self.symbols.name(id)) {
            self.symbols.note(id, Facts::FUNCTION);
            self.skipping = false;
        } else if starts_function && !is_second_name {
            self.skipping = true;
        }
    }

    /// Unwinding information starts here, so the label just before is a function's.
    pub fn procedure(&mut self) {
        if let Some(&id) = self.labels.last().filter(|id| self.pending.contains(id))
            && !self.symbols.has(id, Facts::FUNCTION)
        {
            self.symbols.note(id, Facts::FUNCTION);
            let is_chosen = |choice: &Choice| choice.picks(self.symbols.name(id));
            self.skipping = !self.task.choice.is_none_or(is_chosen);
        }
    }

    /// Makes `id` label whatever `target` does.
    pub fn alias(&mut self, id: SymbolId, target: SymbolId) {
        self.symbols.note(id, Facts::DEFINED);
        self.aliases.push((id, target));
    }

    /// Whether data here would be run as code.
    pub fn is_reachable(&self) -> bool {
        let any = |facts| self.pending.iter().any(|&id| self.symbols.has(id, facts));
        let follows_call = self
            .instructions
            .last()
            .is_some_and(|it| it.control == Control::Call);
        let falls_in = self.falls_through && !(follows_call && self.is_labelled());
        !self.skipping && !any(Facts::OBJECT) && (falls_in || any(Facts::ENTERED))
    }

    /// The labels that nothing has followed yet.
    pub fn pending(&self) -> &[SymbolId] {
        &self.pending
    }

    pub fn is_labelled(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Data starts here, so the labels before it are its own.
    pub fn data(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let start = self.pointers.len() as u32;
        self.end_tables();
        self.tables.append(&mut self.pending);
        for &id in &self.tables {
            *self.symbols.definition(id) = Definition::Data(start..start);
        }
    }

    /// The data being read lies among the code, and nothing runs into it.
    pub fn data_in_code(&mut self) {
        self.data();
        self.falls_through = false;
    }

    /// The next entry of the data names `target`.
    pub fn pointer(&mut self, target: SymbolId) {
        self.symbols.note(target, Facts::NAMED);
        self.pointers.push(target);
    }

    /// Defines `id` as a table of `entries`.
    pub fn table(&mut self, id: SymbolId, entries: &[SymbolId]) {
        let start = self.pointers.len() as u32;
        self.pointers.extend(entries);
        *self.symbols.definition(id) = Definition::Data(start..self.pointers.len() as u32);
    }

    fn end_tables(&mut self) {
        for id in self.tables.drain(..) {
            if let Definition::Data(entries) = self.symbols.definition(id) {
                entries.end = self.pointers.len() as u32;
            }
        }
    }

    /// The section ends here, for now.
    pub fn leave_section(&mut self, was_code: bool) {
        if !was_code {
            self.data();
        }
        self.pending.clear();
        self.end_tables();
    }

    pub fn origin(&mut self, file: u32, line: u32) {
        let instruction = self.next();
        self.origins.pop_if(|last| last.instruction == instruction);
        if self
            .origins
            .last()
            .is_none_or(|last| (last.file, last.line) != (file, line))
        {
            self.origins.push(Origin {
                instruction,
                file,
                line,
            });
        }
    }

    pub fn finish(mut self) -> Result<Draft> {
        self.check()?;
        self.skipping = false;
        if !self.faults.is_empty() {
            return Err(self.failure());
        }
        if self.instructions.is_empty() {
            const EMPTY: &str = "the input holds no instructions";
            if !self.is_compiled || self.task.choice.is_some() {
                return Err(Error::of_source(match self.remarks.first() {
                    Some(cause) => format!("{EMPTY}; on line {}, {}", cause.line, cause.message),
                    None => EMPTY.to_owned(),
                }));
            }
            self.remark_on(1, Severity::Warning, EMPTY);
        }
        self.end_tables();
        // The instructions ahead of a label at the very end may have been taken back.
        let count = self.next();
        for symbol in &mut self.symbols.list {
            if let Definition::Code(index) = &mut symbol.definition {
                *index = count.min(*index);
            }
        }
        self.resolve_aliases();
        self.resolve_relative_branches();
        let functions = self.functions();
        let markers = self.take_markers()?;
        self.doubt_resolvers(&functions);
        self.fence_labels();
        self.annotations.retain(|it| it.instruction < count);
        self.origins.retain(|it| it.instruction < count);
        let program = Program {
            architecture: self.task.architecture,
            source: "".into(),
            rewritten: self.symbols.rewritten,
            is_assembly: false,
            instructions: self.instructions,
            symbols: self.symbols.list,
            functions,
            markers,
            pointers: self.pointers,
            annotations: self.annotations,
            origins: self.origins,
            files: self.files,
            diagnostics: self.remarks,
        };
        Ok(Draft {
            program,
            lengths: Vec::new(),
            prefixes: self.prefixes,
        })
    }

    fn resolve_aliases(&mut self) {
        // Both directions, so that a chain is followed in whichever order it was written.
        for &(id, target) in self.aliases.iter().chain(self.aliases.iter().rev()) {
            *self.symbols.definition(id) = self.symbols.definition(target).clone();
            let inherited = self.symbols.facts[id.0 as usize] & (Facts::GLOBAL | Facts::CALLED);
            self.symbols.note(target, inherited);
        }
    }

    /// Fences the labels that something names. Others, such as those of `-g`, change nothing.
    fn fence_labels(&mut self) {
        for (symbol, facts) in self.symbols.list.iter_mut().zip(&self.symbols.facts) {
            symbol.global = facts.contains(Facts::GLOBAL);
            symbol.landing_pad = facts.contains(Facts::LANDING_PAD);
            if let Definition::Code(index) = symbol.definition
                && facts.intersects(Facts::NAMED | Facts::GLOBAL | Facts::FUNCTION)
                && let Some(instruction) = self.instructions.get_mut(index as usize)
            {
                instruction.traits |= Traits::FENCED;
            }
        }
    }

    fn slice(&self, range: Range<u32>) -> &[Instruction] {
        &self.instructions[range.start as usize..range.end as usize]
    }
}

/// Whether the instruction after this one can run next.
pub fn falls_through(instruction: &Instruction) -> bool {
    !matches!(
        instruction.control,
        Control::Jump | Control::IndirectJump | Control::Return | Control::Trap
    )
}
