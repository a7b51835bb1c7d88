//! The one parser. Every reader tells it of labels, statements, data and comments, in order, and it
//! makes the [`Program`] of them.

mod addressed;
mod bytes;
mod cache;
mod data;
mod diagnostics;
mod finish;
mod functions;
mod instruments;
mod labels;
mod lints;
mod markers;
mod origins;
mod out_of_line;
mod prefixes;
mod relative;
mod statement;
mod symbols;

pub(super) use addressed::{ADDRESS_MASK, AddressedCode, Statement};
pub(super) use finish::Draft;
pub(super) use functions::is_local;
pub(super) use markers::is_marker;
pub(super) use statement::{is_prefix, parse_alone, syntax_of};
pub(super) use symbols::{Facts, Symbols};

use super::choice::Choice;
use super::limits::{self, MAX_INSTRUCTIONS, MAX_SYMBOLS};
use crate::ir::*;
use crate::isa::{self, Isa, Syntax};
use crate::options::ReadOptions;

/// What every reader is asked.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub architecture: Architecture,
    pub choice: Option<&'a Choice<'a>>,
    pub max_instructions: usize,
    pub stop: &'a Stop,
}

impl<'a> Task<'a> {
    pub(super) fn of(architecture: Architecture, options: ReadOptions, stop: &'a Stop) -> Self {
        Self {
            architecture,
            choice: None,
            max_instructions: (options.max_instructions)
                .map_or(MAX_INSTRUCTIONS, |it| it.min(MAX_INSTRUCTIONS)),
            stop,
        }
    }

    pub(super) fn admit(&self, instructions: usize) -> Result<()> {
        limits::admit(instructions, self.max_instructions)
    }
}

pub(super) struct Builder<'a> {
    pub task: Task<'a>,
    isa: &'static dyn Isa,
    pub symbols: Symbols<'a>,
    pub instructions: cache::StatementCache,
    /// The line being read.
    pub line: u32,
    /// `None` until a directive or a statement shows it.
    pub syntax: Option<Syntax>,
    /// RISC-V instructions take two bytes where they can.
    pub compresses: bool,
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
    out_of_line: Option<out_of_line::OutOfLineCode>,
    pub abi: Abi,
    /// A compiler made the input, which may rightly hold no code.
    pub is_compiled: bool,
    /// Only some functions have symbols, so each may be followed by others.
    pub is_stripped: bool,
    /// The address of each instruction that is known to have one, in order.
    addresses: Vec<(u32, u64)>,
    markers: markers::Markers,
    pointers: Vec<SymbolId>,
    annotations: Vec<Annotation>,
    instruments: instruments::Instruments,
    pub origins: origins::Origins,
    diagnostics: diagnostics::Diagnostics,
}

impl<'a> Builder<'a> {
    pub(super) fn new(source: &'a str, task: Task<'a>) -> Self {
        let is_x86 = task.architecture == Architecture::X86_64;
        let lines = memchr::memchr_iter(b'\n', source.as_bytes()).count();
        Self {
            task,
            isa: isa::of(task.architecture),
            symbols: Symbols::new(source),
            // Room that stays unused is never touched, and costs less than growing would.
            instructions: cache::StatementCache::new(
                isa::of(task.architecture),
                if task.choice.is_some() {
                    0
                } else {
                    task.max_instructions.min(lines + lines / 8 + 1)
                },
            ),
            line: 0,
            syntax: (!is_x86).then_some(Syntax::Gnu),
            compresses: true,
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
            out_of_line: None,
            abi: Abi::default(),
            is_compiled: false,
            is_stripped: false,
            addresses: Vec::new(),
            markers: markers::Markers::default(),
            pointers: Vec::new(),
            annotations: Vec::new(),
            instruments: Default::default(),
            origins: Default::default(),
            diagnostics: Default::default(),
        }
    }

    /// The index of the next instruction.
    pub(super) fn next(&self) -> u32 {
        self.instructions.len() as u32
    }

    pub(super) fn is_x86(&self) -> bool {
        self.task.architecture == Architecture::X86_64
    }

    pub(super) fn is_register(&self, word: &str) -> bool {
        self.isa.register_named(word).is_some()
    }

    pub(super) fn is_skipping(&self) -> bool {
        self.skipping
    }

    /// Fails once there is no point in reading on.
    pub(super) fn check(&mut self) -> Result<()> {
        self.task
            .admit(self.counted.unwrap_or(self.instructions.len()))?;
        if self.symbols.list.len() > MAX_SYMBOLS {
            return Err(limits::too_many(MAX_SYMBOLS, "symbols"));
        }
        if self.diagnostics.is_full() {
            return Err(self.diagnostics.failure());
        }
        self.task.stop.check()
    }

    pub(super) fn fault(&mut self, message: impl AsRef<str>) {
        self.diagnostics.fault(self.line, message.as_ref());
    }

    pub(super) fn fatal(&mut self, message: impl AsRef<str>) -> Error {
        self.diagnostics.fatal(self.line, message.as_ref())
    }

    pub(super) fn remark(&mut self, severity: Severity, message: impl AsRef<str>) {
        self.remark_on(self.line, severity, message);
    }

    fn remark_on(&mut self, line: u32, severity: Severity, message: impl AsRef<str>) {
        if !self.skipping {
            self.diagnostics.remark(line, severity, message.as_ref());
        }
    }

    /// Takes back the instructions from `first` on.
    fn retract(&mut self, first: u32) {
        self.instructions.truncate(first as usize);
        while self.relative.pop_if(|it| it.instruction >= first).is_some() {}
        while self.prefixes.pop_if(|it| *it >= first).is_some() {}
        while self
            .origins
            .list
            .pop_if(|it| it.instruction > first)
            .is_some()
        {}
    }

    /// Nothing may move across this place.
    pub(super) fn fence(&mut self) {
        self.fence = true;
    }

    /// Keeps the instructions from `first` on exactly where they are.
    pub(super) fn pin(&mut self, first: u32) {
        for instruction in self.instructions.iter_mut().skip(first as usize) {
            instruction.traits |= Traits::FENCED;
            self.fence = true;
        }
    }

    /// Keeps the instructions from `first` on together.
    pub(super) fn glue(&mut self, first: u32) {
        if let Some([others @ .., _]) = self.instructions.get_mut(first as usize..) {
            others.iter_mut().for_each(|it| it.traits |= Traits::GLUED);
        }
    }
}

/// Whether the instruction after this one can run next.
pub(super) fn falls_through(instruction: &Instruction) -> bool {
    !matches!(
        instruction.control,
        Control::Jump | Control::IndirectJump | Control::Return | Control::Trap
    )
}
