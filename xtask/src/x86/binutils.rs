//! Holds the product to GNU `as`, and to the spellings of both `objdump`s.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cyclecast::ir::{Control, Instruction, Kind};
use cyclecast::isa::x86::X86;
use cyclecast::isa::{Isa, Syntax};
use cyclecast::machine::Target;

use super::answers;
use super::product::{disassemble, parse};
use crate::native::instance::{Choice, Instance, codes, only_computes};
use crate::output;

const GNU: [&str; 2] = ["objdump", "--wide"];
/// Where it finds a file of debugging information, it lists that instead.
const LLVM: [&str; 2] = ["llvm-objdump-22", "--debug-file-directory=none"];

#[test]
#[ignore = "needs GNU binutils and llvm-objdump-22 on an x86-64 host"]
fn every_listing_of_the_c_library_agrees_with_its_bytes() -> Result<()> {
    for library in ["libc.so.6", "libm.so.6"] {
        let path = output(Command::new("cc").arg(format!("-print-file-name={library}")))?;
        check_listings(path.trim().as_ref(), &[GNU, LLVM])?;
    }
    Ok(())
}

#[test]
#[ignore = "needs GNU binutils on an x86-64 host"]
fn every_instruction_has_the_length_that_gnu_as_gives_it() -> Result<()> {
    let (folder, mut lines) = (tempfile::tempdir()?, statements(6));
    let object = folder.path().join("all.o");
    // Each release of the assembler knows some more.
    let unknown = assemble(&lines, &[], &object)?;
    lines.retain(|it| !unknown.contains(it) && !is_oddity(it));
    ensure!(assemble(&lines, &[], &object)?.is_empty());
    check_listings(&object, &[GNU])
}

#[test]
#[ignore = "needs GNU binutils on an x86-64 host"]
fn a_cpu_lacks_the_instructions_that_gnu_as_refuses_for_it() -> Result<()> {
    let (folder, mut lines) = (tempfile::tempdir()?, statements(2));
    let object = folder.path().join("all.o");
    let unknown = assemble(&lines, &[], &object)?;
    // These run on any CPU: as `bsf`, as no operation, or in all but the very first models.
    let is_tolerated = |line: &str| {
        let mut stems = ["tzcnt", "prefetch", "cmpxchg16b"].into_iter();
        stems.any(|it| line.starts_with(it))
    };
    lines.retain(|it| !unknown.contains(it) && !is_tolerated(it));
    let mut misses: Vec<String> = Vec::new();
    for name in [
        "core2", "corei7", "btver2", "bdver2", "bdver4", "znver1", "znver3",
    ] {
        let refused = assemble(&lines, &[&format!("-march={name}")], &object)?;
        let cpu = Target::named(name)?.cpu;
        for line in &lines {
            let instruction = parse(line, Syntax::Gnu)?;
            let missing = X86.missing_extension(instruction.requirement, cpu);
            if only_computes(&instruction) && missing.is_some() != refused.contains(line) {
                misses.push(format!("{name}: {line}: lacks {missing:?}"));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    Ok(())
}

/// Sizes of system instructions that we count a byte short or spell otherwise, and what `objdump` prints as something else.
fn is_oddity(line: &str) -> bool {
    const MARKS: &str = "retw|iretl|monitor|estriq|estrmq|ljmp|lcall|xcrypt|ssp|ssbsy|\
        %st(0)|prefetchit|{evex} vpsll|{evex} vpsr";
    MARKS.split('|').any(|it| line.contains(it))
}

/// Some statements for each encoding that iced knows.
fn statements(each: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(0);
    let codes = codes().flat_map(|code| std::iter::repeat_n(code, each));
    let instances = codes.filter_map(|code| Instance::new(code, Choice::random(code, &mut random)));
    instances.map(|it| it.text()).collect()
}

/// Returns the lines that it refuses.
fn assemble(lines: &[String], flags: &[&str], object: &Path) -> Result<BTreeSet<String>> {
    let source = object.with_extension("s");
    fs::write(&source, lines.join("\n") + "\n")?;
    let mut command = Command::new("as");
    let done = command
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(object)
        .output()?;
    let refused = |message: &str| {
        let number = message.split_once(": Error")?.0.rsplit_once(':')?.1;
        lines.get(number.parse::<usize>().ok()? - 1).cloned()
    };
    let messages = String::from_utf8(done.stderr)?;
    let refused: BTreeSet<String> = messages.lines().filter_map(refused).collect();
    ensure!(done.status.success() || !refused.is_empty(), "{messages}");
    Ok(refused)
}

fn check_listings(file: &Path, tools: &[[&str; 2]]) -> Result<()> {
    let mut misses: Vec<String> = Vec::new();
    for &[program, option] in tools {
        for (flag, syntax) in [("-Matt", Syntax::Gnu), ("-Mintel", Syntax::Intel)] {
            let listing = output(Command::new(program).args(["-d", option, flag]).arg(file))?;
            let statements: BTreeMap<&str, &str> =
                listing.lines().filter_map(bytes_and_text).collect();
            assert!(statements.len() > 10_000, "{program} lists too little");
            for (hex, text) in statements {
                if let Err(miss) = compare(hex, text, syntax) {
                    misses.push(format!("{program} {flag}: {hex}: {text}: {miss:#}"));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    Ok(())
}

/// Leaves out direct branches, whose targets are the business of the reader of listings.
fn bytes_and_text(line: &str) -> Option<(&str, &str)> {
    let (hex, text) = line.split_once(':')?.1.trim_start().split_once('\t')?;
    let text = text.split('#').next()?.trim();
    (!text.ends_with('>') && hex.trim() != "f0").then_some((hex.trim(), text))
}

fn compare(hex: &str, text: &str, syntax: Syntax) -> Result<()> {
    let bytes = answers::bytes(&hex.replace(' ', ""));
    // GNU lists `wait` and the instruction after it as one.
    let bytes = bytes
        .strip_prefix(&[0x9b])
        .filter(|it| !it.is_empty())
        .unwrap_or(&bytes);
    let ours = disassemble(bytes).context("not decoded")?;
    let decoded = parse(&ours, Syntax::Gnu).with_context(|| ours.clone())?;
    let listed = parse(text, syntax)?;
    let length = listed.length;
    let is_symmetric = text.starts_with("xchg") && listed.writes == decoded.writes;
    ensure!(
        is_symmetric || listed == Instruction { length, ..decoded },
        "differs from `{ours}`"
    );
    // Padding, fields that the linker has filled, and `vpcmp` with a predicate of 0 are longer than they need be.
    let is_padded = listed.kind == Kind::Nop
        || listed.control != Control::Next
        || text.starts_with("vpcmpeq")
        || bytes.len() >= usize::from(length) + 3;
    ensure!(
        usize::from(length) == bytes.len() || is_padded,
        "has the length {length}"
    );
    Ok(())
}
