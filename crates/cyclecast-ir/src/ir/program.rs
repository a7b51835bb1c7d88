//! A whole input, read: its instructions in order, and what its labels, data and comments say of them.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use super::{Abi, Architecture, Diagnostic, FunctionId, IndexVec, Instruction};

#[derive(Clone, Debug)]
pub struct Program<'source> {
    pub architecture: Architecture,
    pub abi: Abi,
    /// The text that lines count in. Machine code has none.
    pub source: Cow<'source, str>,
    /// Statements that the source does not hold as they are, such as the expansions of macros.
    pub rewritten: String,
    /// An assembler would take `source`, so a schedule can be given as text.
    pub is_assembly: bool,
    /// Gives the statements of machine code.
    pub disassembler: Option<Arc<dyn Disassembler + 'source>>,
    pub instructions: Vec<Instruction>,
    /// Of each instruction; empty where the input has none. The sections of an object file lie end to end,
    /// as do the members of an archive.
    pub addresses: Vec<u64>,
    pub symbols: Vec<Symbol>,
    /// In order, and together holding every instruction.
    pub functions: IndexVec<FunctionId, Function>,
    /// Ranges marked for llvm-mca, OSACA or IACA.
    pub markers: Vec<Marker>,
    /// The entries of all data outside debugging and unwinding sections that name a symbol, in order.
    pub pointers: Vec<SymbolId>,
    /// Comments that start with `cyclecast:`.
    pub annotations: Vec<Annotation>,
    pub vector_type_hints: Vec<VectorTypeHint>,
    /// Where instructions came from, by `.loc` or DWARF: each entry holds until the next.
    pub origins: Vec<Origin>,
    pub inlined_lines: Vec<InlinedLine>,
    pub files: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

pub trait Disassembler: Debug + Send + Sync {
    /// The text of the instruction at an address.
    fn statement(&self, address: u64) -> String;

    /// An address of the program as its own file has it.
    fn own_address(&self, address: u64) -> u64;
}

/// Bytes of [`Program::source`], followed by those of [`Program::rewritten`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Where `part` lies in `source`, if it is a slice of it.
    #[inline]
    pub fn within(source: &str, part: &str) -> Option<Self> {
        let start = part.as_ptr().addr().checked_sub(source.as_ptr().addr())?;
        (start + part.len() <= source.len()).then(|| Self {
            start: start as u32,
            end: (start + part.len()) as u32,
        })
    }

    /// Adds `text` to what is `rewritten`, whose places go on from the end of `source`.
    pub fn appended(source: &str, rewritten: &mut String, text: &str) -> Self {
        let start = (source.len() + rewritten.len()) as u32;
        rewritten.push_str(text);
        let end = start + text.len() as u32;
        Self { start, end }
    }

    /// Its text, if it lies [`Self::within`] the source.
    #[inline]
    pub fn of(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }

    /// Its text, wherever it lies.
    #[inline]
    pub fn among<'a>(self, source: &'a str, rewritten: &'a str) -> &'a str {
        match (self.start as usize).checked_sub(source.len()) {
            Some(offset) => &rewritten[offset..][..(self.end - self.start) as usize],
            None => self.of(source),
        }
    }
}

/// An index into [`Program::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    pub name: Span,
    pub definition: Definition,
    /// The name of the member or source file that defines it; empty if unknown.
    pub unit: Span,
    /// Code outside this input can reach it.
    pub global: bool,
    /// An exception table names it as a place where unwinding lands.
    pub landing_pad: bool,
    /// Where its code lies, if the program is only some functions of a binary.
    pub location: Option<Location>,
    /// A function in the rest of that binary ends by calling it.
    pub is_called_last: bool,
    /// The function there that it lies in ends with a call.
    pub ends_in_call: bool,
}

/// An address in a binary, of which an archive has one module for each member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub module: u32,
    pub address: u64,
}

impl Symbol {
    /// Whether it is code of the same binary that was not read.
    pub fn is_omitted(&self) -> bool {
        self.definition == Definition::Elsewhere && self.location.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    Elsewhere,
    /// Labels the instruction with this index, or the end of the code before it.
    Code(u32),
    /// Labels data. The range is that of its entries in [`Program::pointers`]: a jump table's cases, in order.
    Data(Range<u32>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// A bare snippet has none.
    pub symbol: Option<SymbolId>,
    pub kind: FunctionKind,
    /// Never empty.
    pub instructions: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Named,
    /// Its name was made up from its place.
    Nameless,
    /// Code that may be any part of a function.
    Snippet,
}

/// The vector type from an instruction on, as a comment gives it for want of a `vsetvli`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorTypeHint {
    pub instruction: u32,
    /// The logarithm of the registers in a group.
    pub multiplier: Option<i8>,
    /// The logarithm of the bytes in an element.
    pub element: Option<i8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub name: String,
    pub instructions: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    pub line: u32,
    /// The instruction on that line, or else the next one.
    pub instruction: u32,
    /// What follows `cyclecast:`.
    pub text: String,
}

/// A source line. Inlined code counts at the line of its function that calls it, where the input tells that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub instruction: u32,
    /// An index into [`Program::files`].
    pub file: u32,
    /// Zero for code that has none.
    pub line: u32,
    /// For inlined code, its innermost line: an index into [`Program::inlined_lines`].
    pub inlined: Option<u32>,
}

/// A line of a function that was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlinedLine {
    pub file: u32,
    pub line: u32,
    /// The line that calls this function, unless that is the [`Origin`]. It has a lower index.
    pub caller: Option<u32>,
}

impl Program<'_> {
    pub fn empty(architecture: Architecture) -> Self {
        Self {
            architecture,
            abi: Abi::default(),
            source: Cow::default(),
            rewritten: String::new(),
            is_assembly: false,
            disassembler: None,
            instructions: Vec::new(),
            addresses: Vec::new(),
            symbols: Vec::new(),
            functions: IndexVec::new(),
            markers: Vec::new(),
            pointers: Vec::new(),
            annotations: Vec::new(),
            vector_type_hints: Vec::new(),
            origins: Vec::new(),
            inlined_lines: Vec::new(),
            files: Vec::new(),
            diagnostics: Vec::new(),
        }
    }
    /// For a program that was read from text.
    pub fn into_owned(self) -> Program<'static> {
        Program {
            architecture: self.architecture,
            abi: self.abi,
            source: Cow::Owned(self.source.into_owned()),
            rewritten: self.rewritten,
            is_assembly: self.is_assembly,
            disassembler: None,
            instructions: self.instructions,
            addresses: self.addresses,
            symbols: self.symbols,
            functions: self.functions,
            markers: self.markers,
            pointers: self.pointers,
            annotations: self.annotations,
            vector_type_hints: self.vector_type_hints,
            origins: self.origins,
            inlined_lines: self.inlined_lines,
            files: self.files,
            diagnostics: self.diagnostics,
        }
    }

    /// False only for what a compiler rightly made without code, such as an object of data. Code that
    /// cannot be read is an error instead.
    pub fn has_code(&self) -> bool {
        !self.instructions.is_empty()
    }

    pub fn text(&self, span: Span) -> &str {
        span.among(&self.source, &self.rewritten)
    }

    /// The text of the statement that an instruction belongs to.
    pub fn statement(&self, instruction: &Instruction) -> Cow<'_, str> {
        let Some(disassembler) = &self.disassembler else {
            return self.text(instruction.text).into();
        };
        let first = self
            .instructions
            .partition_point(|it| it.line < instruction.line);
        disassembler.statement(self.addresses[first]).into()
    }

    /// The address of an instruction as a disassembler shows it: in an object, the offset in its section.
    pub fn own_address(&self, instruction: usize) -> Option<u64> {
        let address = *self.addresses.get(instruction)?;
        Some((self.disassembler.as_ref()).map_or(address, |it| it.own_address(address)))
    }

    /// The source line of an instruction, if it has one.
    pub fn origin(&self, instruction: u32) -> Option<&Origin> {
        let begun = self
            .origins
            .partition_point(|it| it.instruction <= instruction);
        self.origins[..begun].last().filter(|it| it.line > 0)
    }

    /// The member of an archive, or else the source file, that a function came from, if the input says.
    pub fn unit(&self, function: &Function) -> Option<&str> {
        Some(self.text(self.symbol(function.symbol?).unit)).filter(|it| !it.is_empty())
    }

    pub fn slice(&self, range: &Range<u32>) -> &[Instruction] {
        &self.instructions[range.start as usize..range.end as usize]
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }

    /// See [`Symbol::location`].
    pub fn location(&self, function: &Function) -> Option<Location> {
        self.symbol(function.symbol?).location
    }

    /// As the source spells it, mangled or not.
    pub fn function_name(&self, function: &Function) -> &str {
        let name = |id: SymbolId| self.text(self.symbol(id).name);
        function.symbol.map_or("snippet", name)
    }
}
