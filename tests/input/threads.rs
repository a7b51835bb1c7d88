//! A large source is parsed ahead on several threads, which must change nothing.

use cyclecast::ir::Architecture;

use crate::common;

/// `{n}` in `unit` counts its copies. Returns the instructions read, or the error.
fn read_alike(architecture: Architecture, head: &str, unit: &str) -> Result<usize, String> {
    let units = (0..120_000 / unit.len()).map(|n| unit.replace("{n}", &n.to_string()));
    let source = format!("{}{head}{}", "nop\n".repeat(40), String::from_iter(units));
    read_file_alike(architecture, source.as_bytes())
}

fn read_file_alike(architecture: Architecture, source: &[u8]) -> Result<usize, String> {
    let [one, several] = common::on_one_and_four_threads(|| common::read(source, architecture));
    assert!(format!("{one:?}") == format!("{several:?}"));
    one.map(|it| it.instructions.len())
        .map_err(|it| it.to_string())
}

#[test]
fn x86_reads_alike_whatever_came_before_a_statement() {
    let head = ".macro twice what\n incq \\what\n incq \\what\n.endm\n#define alias %rbx\n";
    let unit = "
f{n}:   addq $1, %rax
        addq $1, %rax # the same again
        .equ size{n}, {n}
        addq $size{n}, %rax
        movq table+8(%rip), %rax
        movl $end{n}-f{n}, %eax
        twice %rcx
        negq alias
        lock
        addq $1, (%rax)
        addq $1, (%rax)
        rep; movsb
1:      decq %rcx
        jne 1b
        jmp .+2
        .if {n} % 2
        mulq %rbx
        .else
        divq %rbx
        .endif
        /* a comment with code
        imulq %rax, %rax
        */
        .rept 3
        notq %rax
        .endr
        fstsw %ax
        call std::max<int>(int, int)
        call f{n}@PLT
        .intel_syntax noprefix
        span{n} = . - f{n}
        mov edx, span{n}
        push rax
        .att_syntax
        push rax
end{n}: ret
";
    assert!(read_alike(Architecture::X86_64, head, unit).unwrap() > 4000);
    let unit = "f{n}:\nspan{n} = . - f{n}\nmov edx, span{n}\nmov edx, f{n}\nret\n";
    let head = ".intel_syntax noprefix\n";
    let source_in_intel = read_alike(Architecture::X86_64, head, unit);
    assert!(source_in_intel.unwrap() > 4000);
}

#[test]
fn statements_of_several_instructions_move_those_behind_them() {
    let unit = "f{n}:\nli a0, 0x123456789abcdef\naddi a0, a0, 1\ncall f{n}\nlw a0, s1\n\
                .option push\n.option norvc\naddi a0, a0, 1\n.option pop\nbnez a0, f{n}\nret\n";
    assert!(read_alike(Architecture::RiscV64, "", unit).unwrap() > 12_000);
    let unit = "f{n}:\nadrp x0, t\nadd x0, x0, :lo12:t\nadd count, x0, #1\nldr x1, =t\ncbz x0, f{n}\nret\n";
    assert!(read_alike(Architecture::AArch64, "count .req x5\n", unit).unwrap() > 6000);
}

#[test]
fn parsing_ahead_starts_again_after_a_long_comment() {
    let head = format!("incq %rax\n/*\n{}*/\n", "decq %rax\n".repeat(400_000));
    let count = read_alike(Architecture::X86_64, &head, "negq %rbx\n");
    assert_eq!(count, Ok(41 + 12_000));
}

#[test]
fn faults_are_the_same() {
    // Nothing is parsed ahead until a statement has shown the syntax, or after a fault.
    let (head, unit) = ("incq %rax\n", "nop\nfrobnicate %rax\n");
    let error = read_alike(Architecture::X86_64, head, unit).unwrap_err();
    assert!(error.contains("frobnicate"), "{error}");
}

#[test]
#[ignore = "needs cc and objdump"]
fn a_library_and_its_listing_read_alike() {
    let folder = tempfile::tempdir().unwrap();
    let function = |n: usize| {
        format!(
            "int t{n}[9]; int f{n}(int *p, int c) {{ int s = 0; while (c--) s += t{n}[*p++] / {n}; return s + f1(p, s); }}\n"
        )
    };
    let (source, library) = (folder.path().join("a.c"), folder.path().join("a.so"));
    std::fs::write(&source, String::from_iter((1..200).map(function))).unwrap();
    common::output(common::command("cc -shared -fPIC -o").args([&library, &source]));
    let listing = common::output(common::command("objdump -d").arg(&library));
    let architecture = match std::env::consts::ARCH {
        "aarch64" => Architecture::AArch64,
        "riscv64" => Architecture::RiscV64,
        _ => Architecture::X86_64,
    };
    for source in [std::fs::read(&library).unwrap(), listing.into_bytes()] {
        assert!(read_file_alike(architecture, &source).unwrap() > 4000);
    }
}
