//! Numbers and constants have the values that the dialect's own assembler gives them.

use cyclecast::ir::Architecture::X86_64;

use crate::{outline, read};

/// What the last instruction adds to a register.
fn addend(source: &str) -> i64 {
    let program = read(source, X86_64).unwrap();
    let last = program.instructions.last().unwrap();
    last.arithmetic.unwrap().value.offset
}

#[test]
fn a_leading_zero_means_octal_only_to_gnu() {
    for (source, value) in [
        ("addq $010, %rax\n", 8),
        (".intel_syntax noprefix\nadd rax, 010\n", 8),
        (".intel_syntax noprefix\nn = 010\nadd rax, n\n", 8),
        ("add rax, 010\n", 10),
        ("lea rax, [rax+010]\n", 10),
        ("n equ 010\nadd rax, n\n", 10),
        ("%assign n 010\nadd rax, n\n", 10),
        ("f PROC\nadd rax, 010\nf ENDP\n", 10),
        (
            ".code\n.radix 10\nn = 010\nf PROC\nadd rax, n\nf ENDP\n",
            10,
        ),
    ] {
        assert_eq!(addend(source), value, "{source}");
    }
}

#[test]
fn another_default_radix_is_refused() {
    let error = read(".code\n.radix 16\nadd rax, 10\n", X86_64).unwrap_err();
    assert!(error.to_string().contains("only `.radix 10`"), "{error}");
}

#[test]
fn a_final_b_is_binary_unless_code_is_meant() {
    assert_eq!(addend("add rax, 1010b\n"), 10);
    assert_eq!(addend("f PROC\nadd rax, 1b\nf ENDP\n"), 1);
    let [numeric, named] = [("1", "1b"), (".L1", ".L1")].map(|(label, name)| {
        let source = format!("{label}: lea rax, [rip+{name}]\njne {name}\n");
        let program = read(&source, X86_64).unwrap();
        let symbols = Vec::from_iter(program.instructions.iter().map(|it| it.symbol));
        (outline(&program), symbols)
    });
    assert_eq!(numeric, named);
}

#[test]
fn a_statement_that_comes_again_is_read_in_the_dialect_of_its_place() {
    let statement = "add rax, 1+2<<3\n";
    let nasm = format!("bits 64\n{}", statement.repeat(300));
    assert_eq!(addend(&nasm), 24);
    assert_eq!(
        addend(&format!("{nasm}.intel_syntax noprefix\n{statement}")),
        17
    );
}

#[test]
fn a_distance_is_a_number_and_a_place_is_a_load() {
    let gnu = ".data\nmsg: .ascii \"hello\"\nlen = . - msg\nstop:\n.set size, stop - msg\n\
               .equ more, len + 1\nlast = len + msg - 1\n.text\n";
    let masm = ".data\nmsg db \"hello\"\nlen equ $ - msg\nstop db 0\nsize = stop - msg\n\
                more = len + 1\nlast = len + msg - 1\n.code\n";
    for (operand, loads) in [
        ("len", false),
        ("size", false),
        ("more", false),
        ("len-1", false),
        ("stop-msg", false),
        ("msg", true),
        ("last", true),
        ("msg+len", true),
        ("[len]", true),
    ] {
        let code = format!("mov edx, {operand}\nret\n");
        for source in [
            format!(".intel_syntax noprefix\n{gnu}{code}"),
            format!(".intel_syntax noprefix\n{code}{gnu}"),
            format!("{masm}f PROC\n{code}f ENDP\n"),
        ] {
            let program = read(&source, X86_64).unwrap();
            assert_eq!(program.instructions[0].memory.is_some(), loads, "{source}");
        }
    }
}
