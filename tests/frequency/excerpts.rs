//! A large binary is surveyed, and shown in part. `max_functions` treats a small one so.

use cyclecast::api::{Frequency, Report};
use cyclecast::ir::Severity;
use cyclecast::options::Options;

use crate::common::{self, large, programs::Workshop};
use crate::function;

fn built(commands: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.write("large.c", large::source("x = x * x + 1"));
    workshop.run(commands);
    workshop
}

fn frequency(workshop: &Workshop, arguments: &str) -> Frequency {
    let mut report: Report = workshop.json(&format!("cyclecast analyze {arguments}"));
    report.results.remove(0).frequency.unwrap()
}

#[track_caller]
fn assert_like_the_whole(workshop: &Workshop, arguments: &str) {
    let [whole, part] =
        [0, 5].map(|most| frequency(workshop, &format!("{arguments} --max-functions {most}")));
    let ratio = part.total_cycles / whole.total_cycles;
    assert!((0.9..1.1).contains(&ratio), "{arguments}: {ratio}");
    let [hottest, shown] = [&whole, &part].map(|report| {
        let functions = report.functions.iter();
        functions
            .max_by(|a, b| a.self_cycles.total_cmp(&b.self_cycles))
            .unwrap()
    });
    assert_eq!(
        (&shown.name, shown.blocks.len()),
        (&hottest.name, hottest.blocks.len())
    );
    assert!((shown.self_cycles / hottest.self_cycles - 1.0).abs() < 0.05);
    assert!(
        part.functions
            .iter()
            .filter(|it| !it.blocks.is_empty())
            .count()
            <= 7
    );
}

#[test]
fn an_excerpt_has_the_totals_and_the_hottest_function_of_the_whole() {
    let workshop = built(
        "cc -O2 -c large.c; cc large.o -o large; cc -s large.o -o stripped
         echo 'int main(void); int other(void) { return main(); }' | cc -O2 -xc -c - -o other.o; ar r large.a other.o large.o",
    );
    for file in ["large", "stripped", "large.o", "large.a"] {
        assert_like_the_whole(&workshop, &format!("{file} -t znver3"));
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn so_it_has_on_the_other_architectures() {
    for (triple, target) in [("aarch64", "neoverse-n1"), ("riscv64", "sifive-u74")] {
        let workshop = built(&format!("{triple}-linux-gnu-gcc -O2 large.c -o large"));
        assert_like_the_whole(&workshop, &format!("large -t {target}"));
    }
}

#[test]
fn an_excerpt_says_what_it_leaves_out() {
    let workshop = built("cc -O2 -c large.c");
    let command = "cyclecast analyze large.o -t znver3,skylake --max-functions 5";
    let result = &workshop.json::<Report>(command).results[1];
    assert_eq!(result.omitted_functions, large::FUNCTIONS + 1 - 5);
    let note = result
        .diagnostics
        .iter()
        .find(|it| it.severity == Severity::Note);
    assert!(
        note.unwrap()
            .message
            .contains("the costliest 5 of 601 functions")
    );

    let report = result.frequency.as_ref().unwrap();
    let listed: f64 = report.functions.iter().map(|it| it.self_cycles).sum();
    assert!(report.omitted_cycles > 0.0);
    crate::assert_near(listed + report.omitted_cycles, report.total_cycles);
    let path = report.hottest_paths[0]
        .functions
        .iter()
        .map(|&it| &*report.functions[it].name);
    assert_eq!(
        Vec::from_iter(path),
        [
            "main", "f0", "f1", "f3", "f8", "f17", "f36", "f74", "f149", "f299", "f599"
        ]
    );
    crate::assert_near(function(report, "main").total_cycles, report.total_cycles);
    for format in ["text", "markdown", "html"] {
        assert!(
            workshop
                .run(&format!("{command} -f {format}"))
                .contains("601 functions"),
            "{format}"
        );
    }
    assert!(
        workshop
            .run(&format!("{command} -f folded"))
            .contains("f299;f599 ")
    );
    assert!(
        workshop
            .run(&format!("{command} -f dot"))
            .contains("f599 on skylake")
    );
}

#[test]
fn facts_reach_the_functions_that_would_be_left_out() {
    let workshop = built("cc -O2 -c large.c");
    let excerpt = |facts: &str| {
        frequency(
            &workshop,
            &format!("large.o -t znver3 --max-functions 2 {facts}"),
        )
    };
    let report = excerpt("--call-counts f200=1000000");
    assert!(function(&report, "f401").frequency > 900_000.0);
    let report = excerpt("--entry-points f2");
    assert!(report.total_cycles < 0.5 * excerpt("").total_cycles);

    let line = function(&excerpt(""), "f599").loops[0].header_line;
    let report = excerpt(&format!("--trip-counts {line}=2"));
    crate::assert_near(function(&report, "f599").loops[0].trip_count, 2.0);
}

#[test]
fn threads_do_not_change_an_excerpt() {
    let object = built("cc -O2 -c large.c").read("large.o");
    let options = Options {
        max_functions: Some(20),
        ..common::options("znver3")
    };
    let [one, four] =
        common::on_one_and_four_threads(|| common::analyze(&object, &options).unwrap());
    assert_eq!(one, four);
    let refusal = common::analyze("nop", &options).unwrap_err().to_string();
    assert!(
        refusal.contains("`max_functions` is for objects"),
        "{refusal}"
    );
}

#[test]
#[ignore = "needs qemu and valgrind"]
fn a_run_chooses_the_excerpt_and_keeps_its_total() {
    let workshop = built(
        "cc -O2 large.c -o large; cyclecast record --output recorded -- ./large
         valgrind --tool=callgrind --dump-instr=yes --collect-jumps=yes --callgrind-out-file=counted ./large",
    );
    for (profile, tolerance) in [("recorded", 1e-6), ("counted", 0.3)] {
        let [whole, part] = [0, 5].map(|most| {
            frequency(
                &workshop,
                &format!("large -t znver3 --profile {profile} --max-functions {most}"),
            )
        });
        assert_eq!(part.instructions, whole.instructions);
        assert!(
            (part.total_cycles / whole.total_cycles - 1.0).abs() < tolerance,
            "{profile}"
        );
        assert!(!function(&part, "f599").blocks.is_empty());
    }
}
