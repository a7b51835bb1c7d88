//! Whole files from real compilers.

use cyclecast::api::{ChangeKind, Verdict};

use crate::{common, compare_bytes};

const TOOLCHAINS: [(&str, &str); 6] = [
    ("gcc", "znver3"),
    ("clang-22", "skylake"),
    ("aarch64-linux-gnu-gcc", "neoverse-v1"),
    ("clang-22 --target=aarch64-linux-gnu", "neoverse-n1"),
    ("riscv64-linux-gnu-gcc", "sifive-u74"),
    (
        "clang-22 --target=riscv64-linux-gnu -march=rv64gc",
        "sifive-p670",
    ),
];

fn compiled(compiler: &str, flags: &str, file: &str) -> String {
    println!("{compiler} {flags} {file}");
    let mut command = common::command(&format!("{compiler} {flags} -S -o-"));
    common::output(command.arg(common::sample("flow").join(file)))
}

/// With other local labels, and the functions in reverse order. Each must start its own section.
fn disguised(source: &str) -> String {
    let relabelled = source.replace(".LBB", ".LBB7").replace(".L1", ".L991");
    let mut parts = vec![String::new()];
    for line in relabelled.split_inclusive('\n') {
        *parts.last_mut().unwrap() += line;
        if line.starts_with("\t.size") && line.contains('-') {
            parts.push(String::new());
        }
    }
    let functions = 1..parts.len() - 1;
    parts[functions].reverse();
    parts.concat()
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn a_file_equals_itself_relabelled_and_reordered() {
    for (compiler, target) in TOOLCHAINS {
        for file in ["kernels.c", "shapes.c"] {
            let source = compiled(compiler, "-O3 -ffunction-sections", file);
            let comparison =
                compare_bytes(target, source.as_bytes(), disguised(&source).as_bytes());
            assert_eq!(comparison.changes, []);
            assert!(comparison.unchanged >= 5);
        }
    }
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn a_slower_hash_fails_and_nothing_else_changes() {
    for (compiler, target) in TOOLCHAINS {
        let [before, after] =
            ["-O3", "-O3 -DSLOWER"].map(|flags| compiled(compiler, flags, "kernels.c"));
        let comparison = compare_bytes(target, before.as_bytes(), after.as_bytes());
        assert_eq!(comparison.verdict, Verdict::Fail);
        assert!(
            comparison
                .changes
                .iter()
                .all(|change| change.function == "hash")
        );
    }
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn vectorising_passes_and_its_loss_fails() {
    for (compiler, target) in &TOOLCHAINS[..4] {
        let scalar = "-O2 -fno-tree-vectorize -fno-unroll-loops";
        let [scalar, vector] = [scalar, "-O3"].map(|flags| compiled(compiler, flags, "kernels.c"));
        let gain = compare_bytes(target, scalar.as_bytes(), vector.as_bytes());
        let is_doubtful = gain
            .changes
            .iter()
            .any(|it| it.kind == ChangeKind::Incomparable && it.unit != "call");
        assert!(gain.verdict == Verdict::Pass && !is_doubtful, "{gain:#?}");
        let loss = compare_bytes(target, vector.as_bytes(), scalar.as_bytes());
        for name in ["scale", "add_rows", "two_passes"] {
            assert!(
                loss.changes
                    .iter()
                    .any(|it| it.fails && it.function == name),
                "{name}"
            );
        }
    }
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn changes_name_their_source_lines() {
    let workshop = crate::common::programs::Workshop::new();
    for (name, step) in [("old", "h * h"), ("new", "h * h * h * h")] {
        let source = format!(
            "long f(long *v, long n) {{\nlong h = 0;\nfor (long i = 0; i < n; i++) h = {step} + v[i];\nreturn h; }}"
        );
        workshop.write(&format!("{name}.c"), source);
    }
    workshop.run("cc -O2 -g -c old.c new.c");
    for format in ["text", "markdown", "junit", "sarif"] {
        let shown = workshop.attempt(&format!(
            "cyclecast compare old.o new.o -t znver3 -f {format}"
        ));
        let shown = String::from_utf8(shown.stdout).unwrap();
        assert!(
            shown.contains("old.c:3") && shown.contains("new.c:3"),
            "{shown}"
        );
    }
}
