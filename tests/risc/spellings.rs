//! Statements become the words that assemblers make of them, and words read back as themselves.

use cyclecast::ir::{Architecture, Error};
use fastrand::Rng;

use crate::{BOTH, assert_none, common, disassemble, read, words};

/// The assembler that gave the words (`linked` if they are the linker's), the words, and the statement.
fn samples(architecture: Architecture) -> Vec<[String; 3]> {
    let path = common::sample(&format!("risc/{architecture}-spellings.tsv"));
    let row = |line: &str| {
        Vec::from_iter(line.split('\t').map(str::to_owned))
            .try_into()
            .unwrap()
    };
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(row)
        .collect()
}

fn hexadecimal(words: impl Iterator<Item = u32>) -> String {
    Vec::from_iter(words.map(|word| format!("{word:08x}"))).join(" ")
}

fn assemble(architecture: Architecture, statement: &str) -> Result<String, Error> {
    let source = format!("{statement}\n1:\n");
    let program = read(&source, architecture)?;
    Ok(hexadecimal(
        program.instructions.iter().map(|it| it.encoding),
    ))
}

#[test]
fn unusual_spellings_give_the_assemblers_words() {
    let mut faults = Vec::new();
    for architecture in BOTH {
        for [assembler, expected, statement] in samples(architecture) {
            match assemble(architecture, &statement) {
                Ok(words) if assembler == "linked" || words == expected => {}
                other => faults.push(format!("{statement}: {other:?} for {expected}")),
            }
        }
    }
    assert_none(&faults);
}

#[test]
#[ignore = "needs llvm-22 and the cross binutils"]
fn the_samples_are_what_the_assemblers_say() {
    let commands = [
        (
            BOTH[0],
            "llvm",
            "llvm-mc-22 -triple=aarch64 -filetype=obj -mattr=+all",
        ),
        (
            BOTH[0],
            "gnu",
            "aarch64-linux-gnu-as -march=armv9.3-a+sme+crypto+sha3+memtag",
        ),
        (
            BOTH[1],
            "llvm",
            "llvm-mc-22 -triple=riscv64 -filetype=obj -mattr=+m,+a,+v,+zba,+zbb,+zfh,+zfa,+zicond,\
             +zicbom,+zicboz,+zicbop,+zihintntl,+zihintpause,+zvbb,+zvkned,+experimental-zicfilp,\
             +experimental-zicfiss,+xandesperf,+xmipslsp,+xmipscmov,+xsmtvdot",
        ),
        (BOTH[1], "gnu", "riscv64-linux-gnu-as -march=rv64gv_zba_zbb"),
    ];
    for (architecture, assembler, command) in commands {
        let rows = samples(architecture)
            .into_iter()
            .filter(|row| row[0] == assembler);
        let (expected, statements): (Vec<_>, Vec<_>) =
            rows.map(|[_, words, text]| (words, text + "\n")).unzip();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.s"), statements.concat()).unwrap();
        for command in [
            &format!("{command} a.s -o a.o"),
            "llvm-objcopy-22 -O binary -j .text a.o a.bin",
        ] {
            common::output(common::command(command).current_dir(&folder));
        }
        let bytes = std::fs::read(folder.path().join("a.bin")).unwrap();
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        assert_eq!(hexadecimal(words), expected.join(" "), "{command}");
    }
}

#[test]
fn every_opcode_is_printed_and_read_back() {
    let mut faults = Vec::new();
    for architecture in BOTH {
        let words = words(architecture, 4);
        for samples in words.chunks(4) {
            if samples
                .iter()
                .all(|it| disassemble(architecture, it.1).is_none())
            {
                faults.push(format!("{} has no spelling", samples[0].0));
            }
        }
        for (name, word) in words {
            // The table of opcodes does not know which values of a field are reserved.
            let Some(text) = disassemble(architecture, word) else {
                continue;
            };
            let again = read(&text, architecture)
                .map(|it| disassemble(architecture, it.instructions[0].encoding));
            if !matches!(&again, Ok(Some(again)) if *again == text) {
                faults.push(format!("{name} {word:08x} {text}: {again:?}"));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn compressed_instructions_are_their_long_twins() {
    let cases = [
        ("c.addi a0, 1", "addi a0, a0, 1"),
        ("c.lui a0, 0xfffff", "lui a0, 0xfffff"),
        ("c.lw a0, (a1)", "lw a0, 0(a1)"),
        ("c.ldsp a0, 8(sp)", "ld a0, 8(sp)"),
        ("c.addi4spn a0, sp, 8", "addi a0, sp, 8"),
        ("c.mv a0, a1", "mv a0, a1"),
        ("c.jr ra", "ret"),
        ("c.mul a0, a1", "mul a0, a0, a1"),
        ("c.zext.w a0", "zext.w a0, a0"),
    ];
    for (short, long) in cases {
        let [short, long] = [short, long].map(|it| {
            read(it, Architecture::RiscV64)
                .unwrap()
                .instructions
                .remove(0)
        });
        assert_eq!((short.encoding, short.length), (long.encoding, 2));
    }
}

#[test]
fn li_forms_any_constant() {
    let mut random = Rng::with_seed(1);
    let edges = [
        0,
        2047,
        2048,
        -2049,
        0x7fff_f800,
        0x8000_0000,
        0xffff_ffff,
        i64::MAX,
        i64::MIN,
    ];
    let others = (0..2000).map(|_| random.i64(..) >> random.u32(..64) << random.u32(..40));
    for constant in edges.into_iter().chain(others) {
        let source = format!("li a0, {constant}");
        let steps = read(&source, Architecture::RiscV64).unwrap().instructions;
        let formed = steps.iter().fold(0, |value: i64, step| {
            let word = i64::from(step.encoding as i32);
            match (word & 0x7f, word >> 12 & 7) {
                (0x37, _) => word & !0xfff,
                (0x13, 0) => value.wrapping_add(word >> 20),
                (0x1b, 0) => (value.wrapping_add(word >> 20) as i32).into(),
                (0x13, 1) => value << (word >> 20),
                (0x13, 5) => (value as u64 >> (word >> 20)) as i64,
                _ => panic!("{word:08x} in `{source}`"),
            }
        });
        assert!(formed == constant && steps.len() <= 8, "{source}");
    }
}

#[test]
fn faults_name_their_cause() {
    let [arm, riscv] = BOTH;
    let cases = [
        (
            arm,
            "fmlx v0.4s, v1.4s, v2.4s",
            "unknown instruction `fmlx`",
        ),
        (arm, "add x0, x1, #4097", "out of range"),
        (arm, "and x0, x1, #5", "out of range"),
        (arm, "ldp x0, x1, [x2, #4]", "out of range"),
        (arm, "add x0, w1, w2", "does not take the operands"),
        (
            arm,
            "add x0, x1, x32",
            "neither a register nor a known constant",
        ),
        (arm, "ld2 {v0.4s, v2.4s}, [x0]", "out of range"),
        (arm, "fadd z0.s, p0/m, z1.s, z2.s", "out of range"),
        (arm, "add x0, x1, :lo13:x", "unknown relocation modifier"),
        (arm, "add r0, r0, r1", "32-bit Arm"),
        (arm, "ldr", "needs operands"),
        (riscv, "addi a0, a1, 2048", "out of range"),
        (riscv, "fadd.d fa0, fa1, a2", "does not take the operands"),
        (
            riscv,
            "vsetvli a0, a1, m2, e32",
            "does not take the operands",
        ),
    ];
    for (architecture, statement, cause) in cases {
        let message = assemble(architecture, statement).unwrap_err().to_string();
        assert!(message.contains(cause), "{statement}: {message}");
    }
}
