//! One statement, straight into each instruction set's parser and the expression evaluator.

#![no_main]

use cyclecast::ir::{Architecture, SymbolId};
use cyclecast::isa::{self, Scope, Syntax, Term};

/// Names in capitals are constants, and the others symbols.
struct Anything;

impl Scope for Anything {
    fn resolve(&mut self, name: &str) -> Term {
        let symbol = (!name.starts_with(char::is_uppercase)).then_some(SymbolId(0));
        Term { symbol, offset: 8 }
    }
}

libfuzzer_sys::fuzz_target!(|statement: &str| {
    _ = isa::expression::evaluate(statement, Syntax::Gnu.into(), &mut Anything);
    for (architecture, syntax) in [
        (Architecture::X86_64, Syntax::Gnu),
        (Architecture::X86_64, Syntax::Intel),
        (Architecture::X86_64, Syntax::Masm),
        (Architecture::X86_64, Syntax::Nasm),
        (Architecture::AArch64, Syntax::Gnu),
        (Architecture::RiscV64, Syntax::Gnu),
    ] {
        _ = isa::of(architecture).parse(statement.trim(), syntax, &mut Anything, &mut Vec::new());
    }
});
