//! Of large binaries, only what has changed is read. `max_functions` treats small ones so.

use cyclecast::api::{Comparison, Verdict};

use crate::common::{large, programs::Workshop};

const WORK: &str = "x = x * x + 1";
const SLOWER_WORK: &str = "x = x * x + 1; x = x * x + 3";
/// Moves all code and data.
const UNUSED: &str =
    "volatile long more[5000] = {1}; void unused(void) { more[3] = more[4] * more[5]; }\n";

fn built(compiler: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.write("before.c", large::source(WORK));
    workshop.write("moved.c", UNUSED.to_owned() + &large::source(WORK));
    workshop.write("slower.c", UNUSED.to_owned() + &large::source(SLOWER_WORK));
    workshop.run(&format!(
        "for it in before moved slower; do {compiler} -O2 $it.c -o $it; done"
    ));
    workshop
}

#[track_caller]
fn assert_like_the_whole(compiler: &str, target: &str) {
    let workshop = built(compiler);
    let compare = |after: &str, most: u32| -> Comparison {
        workshop.json(&format!(
            "cyclecast compare before {after} -t {target} --max-functions {most}"
        ))
    };
    let moved = compare("moved", 1);
    assert_eq!(moved.verdict, Verdict::Pass, "{compiler}");
    assert!(
        moved.changes.len() <= 2 && moved.unchanged >= large::FUNCTIONS as u32,
        "{compiler}: {moved:?}"
    );

    let [whole, part] = [0, 1].map(|most| compare("slower", most));
    assert_eq!(
        [whole.verdict, part.verdict],
        [Verdict::Fail; 2],
        "{compiler}"
    );
    let [whole, part] = [&whole.totals[0], &part.totals[0]];
    assert_eq!(whole.function, part.function);
    assert!(
        (part.change_percent / whole.change_percent - 1.0).abs() < 0.1,
        "{compiler}: {whole:?} {part:?}"
    );
}

#[test]
fn a_change_deep_in_a_binary_counts_as_in_the_whole() {
    for compiler in ["cc", "cc -s", "cc -s -no-pie -fno-pie", "cc -c"] {
        assert_like_the_whole(compiler, "znver3");
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn so_it_does_on_the_other_architectures() {
    assert_like_the_whole("aarch64-linux-gnu-gcc", "neoverse-n1");
    assert_like_the_whole("riscv64-linux-gnu-gcc", "sifive-u74");
}

#[test]
fn rules_hold_for_functions_that_are_not_read() {
    let workshop = built("cc");
    let compare = |rules: &str| -> Comparison {
        workshop.json(&format!(
            "cyclecast compare before slower -t znver3 --max-functions 1 {rules}"
        ))
    };
    let limited = compare("--max-regression 1000 --function-limits f74=5");
    assert_eq!(
        (limited.verdict, limited.warnings.len()),
        (Verdict::Fail, 0)
    );
    assert_eq!(compare("--ignore f599").verdict, Verdict::Pass);
    assert_eq!(compare("--entry-points f2").verdict, Verdict::Pass);
}

#[test]
#[ignore = "needs qemu"]
fn runs_give_the_same_totals() {
    let workshop = built("cc");
    workshop.run("for it in before slower; do cyclecast record --output $it.run -- ./$it; done");
    for runs in [
        "--profile before.run",
        "--profile before.run --profile-after slower.run",
    ] {
        let [whole, part] = [0, 1].map(|most| {
            let command =
                format!("cyclecast compare before slower -t znver3 {runs} --max-functions {most}");
            workshop.json::<Comparison>(&command).totals[0].change_percent
        });
        assert!(
            whole > 5.0 && (part / whole - 1.0).abs() < 0.02,
            "{runs}: {whole} {part}"
        );
    }
}
