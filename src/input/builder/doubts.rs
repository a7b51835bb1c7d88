//! Slips that leave the input readable, and that change the numbers.

use super::{Builder, Facts};
use crate::ir::{Architecture, Control, Function, Instruction, Severity, SymbolId};
use crate::isa::Isa;

impl Builder<'_> {
    /// Warns of the names in assembly text that may not mean what their author did.
    pub fn doubt_names(&mut self) {
        self.skipping = false;
        // On x86, a misspelt register, or one without its `%`, is the name of something in memory.
        self.doubt_uses(
            |Builder {
                 symbols, isa, task, ..
             },
             id| {
                task.architecture == Architecture::X86_64
                    && !symbols.has(id, Facts::DEFINED | Facts::GLOBAL)
                    && resembles_register(*isa, symbols.name(id))
            },
            |it| it.control == Control::Next,
            |name| format!("`{name}` is taken for a symbol; is a register meant?"),
        );
        // Unlike a name, `2b` or `2f` cannot be defined in another file.
        self.doubt_uses(
            |Builder { symbols, .. }, id| {
                !symbols.has(id, Facts::DEFINED)
                    && symbols.name(id).starts_with(|it: char| it.is_ascii_digit())
            },
            |_| true,
            |name| {
                format!(
                    "there is no label `{name}:` in that direction, so it is taken to lie outside this code"
                )
            },
        );
    }

    /// Warns of each instruction that `matters` and names a doubtful symbol.
    pub(super) fn doubt_uses(
        &mut self,
        is_doubtful: impl Fn(&Self, SymbolId) -> bool,
        matters: impl Fn(&Instruction) -> bool,
        message: impl Fn(&str) -> String,
    ) {
        // Symbols are fewer and smaller than instructions.
        if !self.symbols.ids().any(|id| is_doubtful(self, id)) {
            return;
        }
        for index in 0..self.instructions.len() {
            let it = &self.instructions[index];
            if let Some(id) = it.symbol.filter(|&id| matters(it) && is_doubtful(self, id)) {
                self.remark_on(it.line, Severity::Warning, message(self.symbols.name(id)));
            }
        }
    }

    pub(super) fn doubt_resolvers(&mut self, functions: &[Function]) {
        for function in functions {
            if let Some(id) = (function.symbol).filter(|&id| self.symbols.has(id, Facts::RESOLVER))
            {
                let line = self.instructions[function.instructions.start as usize].line;
                let message = format!(
                    "`{}` is an indirect function (IFUNC): these numbers are for its resolver, \
                     which only picks an implementation; name one of those instead",
                    self.symbols.name(id)
                );
                self.remark_on(line, Severity::Warning, message);
            }
        }
    }
}

fn resembles_register(isa: &dyn Isa, name: &str) -> bool {
    match name.as_bytes() {
        [b'r' | b'e', _, b'x']
        | [b'r', b'0'..=b'9', ..]
        | [b'x' | b'y' | b'z', b'm', b'm', b'0'..=b'9', ..] => name.len() < 6,
        [b'r' | b'e', b'x', b'a'..=b'd'] | [b'r' | b'e', b'a'..=b'd', b'x', _] => true,
        [_, _, _] => isa.register_named(name).is_some(),
        _ => false,
    }
}
