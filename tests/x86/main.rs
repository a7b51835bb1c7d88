//! x86-64 as people write it. The tests against LLVM, GNU binutils and the CPU itself are in `xtask`.

#[path = "../common/mod.rs"]
mod common;

use cyclecast::ir::{Architecture, Instruction, Result, Span, Traits};

fn read(source: &str) -> Result<Vec<Instruction>> {
    let program = common::read(source, Architecture::X86_64)?;
    let without_place = |instruction: Instruction| Instruction {
        line: 0,
        text: Span::default(),
        traits: instruction.traits - Traits::FENCED,
        ..instruction
    };
    Ok(program
        .instructions
        .into_iter()
        .map(without_place)
        .collect())
}

#[test]
fn other_spellings_give_the_same_instructions() {
    let cases = include_str!("spellings.txt").lines();
    let mut misses: Vec<String> = Vec::new();
    for case in cases.filter(|it| !it.is_empty() && !it.starts_with('#')) {
        let mut spellings = case.split(" | ");
        let usual = spellings.next().unwrap();
        let expected = read(usual).unwrap_or_else(|it| panic!("{usual}: {it}"));
        for other in spellings {
            match read(other) {
                Ok(instructions) if instructions == expected => {}
                Ok(_) => misses.push(format!("{other}: differs from {usual}")),
                Err(error) => misses.push(format!("{other}: {error}")),
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn what_no_assembler_takes_is_refused_with_its_cause() {
    let mut misses: Vec<String> = Vec::new();
    for case in include_str!("faults.txt").lines() {
        let (statement, cause) = case.split_once(" | ").unwrap();
        match read(statement) {
            Err(error) if format!("{error:?}").contains(cause) => {}
            Err(error) => misses.push(format!("{statement}: {error:?}")),
            Ok(_) => misses.push(format!("{statement}: is taken")),
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn a_branch_is_as_short_as_its_distance_allows() {
    let length = |source: String| read(&source).unwrap()[0].length;
    let over = |branch: &str, nops: usize| format!("{branch} 1f\n{}1: ret", "nop\n".repeat(nops));
    assert_eq!(length(over("jne", 127)), 2);
    assert_eq!(length(over("jne", 128)), 6);
    assert_eq!(length(over("jmp", 128)), 5);
    assert_eq!(length("jmp elsewhere".into()), 5);
}

#[test]
fn a_statement_that_comes_again_keeps_nothing_of_its_first_context() {
    let last = |source: &str| read(source).unwrap().pop().unwrap();
    let is_atomic = |source: &str| last(source).traits.contains(Traits::ATOMIC);
    assert!(!is_atomic("incl (%rax)"));
    assert!(is_atomic("lock\nincl (%rax)"));
    assert!(!is_atomic("incl (%rax)"));
    let with = |value: u32| last(&format!(".set step, {value}\naddq $step, %rax")).length;
    assert_eq!([with(1), with(1000), with(1)], [4, 6, 4]);
}

#[test]
fn branches_that_share_a_mnemonic_keep_their_own_targets() {
    let source = "a: jne b\nb: jne a\njmp rax\ncall a@PLT\ncall b";
    let code = read(&format!(".intel_syntax noprefix\n{source}")).unwrap();
    let [b, a, ..] = code.iter().map(|it| it.symbol).collect::<Vec<_>>()[..] else {
        panic!("{code:?}");
    };
    assert!(a.is_some() && b.is_some() && a != b);
    let targets: Vec<_> = code[2..].iter().map(|it| it.symbol).collect();
    assert_eq!(targets, [None, a, b]);
    assert!(read("jne").is_err());
}
