//! What must hold of any input: it is refused, or it becomes a program that the analyses can trust.

use cyclecast::cfg::Cfg;
use cyclecast::input;
use cyclecast::ir::{Architecture, Definition, Program, Stop};
use cyclecast::options::{Input, Options};

/// Reads a file that a compiler, linker or archiver wrote, also as the command line and profiles do.
pub fn read_file(bytes: &[u8]) {
    read(bytes, Input::Object);
    survey(bytes);
    _ = input::thin_members(bytes);
    _ = input::DebugLink::of(bytes).map(|link| link.leads_to(bytes));
    _ = input::LinkedFile::open(bytes).map(|file| file.layout());
}

/// Treats a file as a large one. It is no slower than itself.
fn survey(bytes: &[u8]) {
    for target in ["znver3", "neoverse-n1", "sifive-u74"] {
        let options = Options {
            targets: vec![target.into()],
            input: Some(Input::Object),
            max_functions: Some(1),
            ..Options::default()
        };
        if cyclecast::analysis::analyze(bytes, &options, &Stop::default()).is_ok()
            && let Ok(comparison) =
                cyclecast::compare::compare(bytes, bytes, &options, 0.0, &Stop::default())
        {
            assert_eq!(comparison.changes, []);
        }
    }
}

/// Reads `source` for each architecture, whole and by the name of its first function.
pub fn read(source: &[u8], form: Input) {
    for architecture in Architecture::ALL {
        let mut options = Options {
            input: Some(form),
            ..Options::default()
        };
        for _ in 0..2 {
            let Ok(program) = input::read(
                source,
                architecture,
                options.for_reading(),
                &Stop::default(),
            ) else {
                break;
            };
            verify(&program);
            let Some(first) = program.functions.first().filter(|it| it.symbol.is_some()) else {
                break;
            };
            options.function = Some(program.function_name(first).to_owned());
        }
    }
}

fn verify(program: &Program) {
    let count = program.instructions.len() as u32;
    let mut next = 0;
    for function in &program.functions {
        assert!(function.instructions.start == next && !function.instructions.is_empty());
        next = function.instructions.end;
    }
    assert_eq!(next, count);
    assert!(program.instructions.is_sorted_by_key(|it| it.line));
    let lines = program.source.split('\n').count();
    for instruction in &program.instructions {
        assert!(
            program.disassembler.is_some() || (1..=lines).contains(&(instruction.line as usize))
        );
        assert!(!program.statement(instruction).is_empty());
    }
    for symbol in &program.symbols {
        input::demangle(program.text(symbol.name));
        match &symbol.definition {
            Definition::Code(index) => assert!(*index <= count),
            Definition::Data(entries) => assert!(
                entries.start <= entries.end && entries.end as usize <= program.pointers.len()
            ),
            Definition::Elsewhere => {}
        }
    }
    assert!(
        program
            .markers
            .iter()
            .all(|it| !it.instructions.is_empty() && it.instructions.end <= count)
    );
    verify_origins(program);
    _ = Cfg::of(program, &Stop::default());
}

fn verify_origins(program: &Program) {
    let (files, inlined) = (program.files.len() as u32, &program.inlined_lines);
    assert!(program.origins.is_sorted_by_key(|it| it.instruction));
    for origin in program.origins.iter().filter(|it| it.line > 0) {
        assert!(origin.file < files && origin.inlined < Some(inlined.len() as u32));
    }
    for (index, line) in (0..).zip(inlined) {
        assert!(line.file < files && line.caller < Some(index));
    }
}

/// Prices a sample program by a profile, which must give a finite number of cycles.
pub fn read_profile(bytes: &[u8]) {
    let options = Options {
        targets: vec!["znver3".into()],
        profile: Some(bytes.into()),
        ..Options::default()
    };
    let program = include_bytes!("../tests/samples/profiles/loop");
    if let Ok(report) = cyclecast::analysis::analyze(program, &options, &Stop::default()) {
        let cycles = report.results[0]
            .frequency
            .as_ref()
            .map(|it| it.total_cycles);
        assert!(cycles.is_some_and(|it| it.is_finite() && it >= 0.0));
    }
}
