//! Functions are paired by name.

use cyclecast::api::ChangeKind::{Added, Incomparable, Removed, Slower};
use cyclecast::api::Verdict;
use cyclecast::compare::{Build, Policy, gate};
use cyclecast::ir::Stop;
use cyclecast::options::Options;

use crate::{compare, kinds};

fn power(name: &str, steps: usize) -> String {
    format!(
        ".globl {name}; {name}: {}ret; ",
        "imul %rax,%rax; ".repeat(steps)
    )
}

#[test]
fn what_was_added_or_removed_is_listed() {
    let before = power("kept", 1) + &power("old", 2);
    let after = power("new", 9) + &power("kept", 1);
    let comparison = compare("znver3", &before, &after);
    assert_eq!(kinds(&comparison), [(Added, false), (Removed, false)]);
    assert_eq!(
        comparison.summary,
        "Passes: 1 added, 1 removed, 1 unchanged."
    );
}

#[test]
fn hashes_and_the_numbers_of_copies_do_not_count() {
    for (before, after) in [
        (
            "_ZN3app4hash17h0123456789abcdefE",
            "_ZN3app4hash17hfedcba9876543210E",
        ),
        ("_RNvCs1234_3app4hash", "_RNvCsabcd_3app4hash"),
        ("hash.constprop.0", "hash.isra.3"),
        ("hash.llvm.123", "hash"),
        ("\"hash(int) [clone .isra.0]\"", "_Z4hashi"),
        ("\"hash(int) (.constprop.0)\"", "\"hash(int)\""),
    ] {
        let comparison = compare("znver3", &power(before, 2), &power(after, 3));
        assert_eq!(kinds(&comparison), [(Slower, true)], "{before}");
    }
}

#[test]
fn instances_of_one_generic_function_are_told_apart_by_their_code() {
    let instance =
        |hash: u8, steps| power(&format!("_ZN3app4hash17h0123456789abcde{hash}E"), steps);
    let (before, after) = (
        instance(1, 2) + &instance(2, 9),
        instance(3, 9) + &instance(4, 2),
    );
    let comparison = compare("znver3", &before, &after);
    assert_eq!((kinds(&comparison), comparison.unchanged), (vec![], 2));
}

#[test]
fn a_tail_call_of_a_slower_function_is_a_regression() {
    let callees = power("quick", 1) + &power("slow", 20);
    let wrapper = |callee| format!(".globl f; f: inc %edi; jmp {callee}; {callees}");
    let comparison = compare("znver3", &wrapper("quick"), &wrapper("slow"));
    assert_eq!(kinds(&comparison), [(Slower, true)]);
    assert_eq!(comparison.changes[0].function, "f");
}

#[test]
fn a_conditional_tail_call_counts_as_often_as_it_is_taken() {
    let callees = power("quick", 1) + &power("slow", 20);
    let added_cycles = |jump: &str, note: &str| {
        let [before, after] = ["quick", "slow"]
            .map(|callee| format!(".globl f; f: inc %edi; {jump} {callee} {note}; ret; {callees}"));
        let change = compare("znver3", &before, &after).changes.remove(0);
        change.after.unwrap().cycles - change.before.unwrap().cycles
    };
    let share = added_cycles("jne", "# cyclecast: probability=0.25") / added_cycles("jmp", "");
    assert!((share - 0.25).abs() < 0.02, "{share}");
}

#[test]
fn a_renamed_function_is_paired_and_strangers_have_no_verdict() {
    let comparison = compare("znver3", &power("one", 2), &power("other", 3));
    assert_eq!(kinds(&comparison), [(Slower, true)]);
    let refusal = crate::refusal(&power("one", 1), &power("other", 9));
    assert!(refusal.contains("no function or marked range in common"));
}

#[test]
fn the_policy_sets_limits_and_lets_known_slowdowns_pass() {
    let program = |steps| {
        format!(
            "main: call heavy; call light; ret; {}{}",
            power("heavy", 400),
            power("light", steps)
        )
    };
    let verdict = |steps, policy: Policy| {
        let sources = [program(10), program(steps)].map(|it| crate::common::lines(&it));
        let builds = sources.each_ref().map(|it| Build {
            source: it.as_bytes(),
            profile: None,
        });
        gate(
            builds,
            &crate::common::options("znver3"),
            &policy,
            &Stop::default(),
        )
        .unwrap()
        .verdict
    };
    let (usual, rule) = (Policy::default, |text: &str| vec![text.to_owned()]);
    assert_eq!(verdict(15, usual()), Verdict::Pass);
    assert_eq!(
        verdict(
            15,
            Policy {
                function_limits: rule("li*=20"),
                ..usual()
            }
        ),
        Verdict::Fail
    );
    assert_eq!(verdict(60, usual()), Verdict::Fail);
    assert_eq!(
        verdict(
            60,
            Policy {
                ignore: rule("light"),
                ..usual()
            }
        ),
        Verdict::Pass
    );
    assert_eq!(
        verdict(
            60,
            Policy {
                accept: rule("light=500"),
                ..usual()
            }
        ),
        Verdict::Pass
    );
    assert_eq!(
        verdict(
            60,
            Policy {
                accept: rule("light=100"),
                ..usual()
            }
        ),
        Verdict::Fail
    );
}

#[test]
fn each_cpu_has_its_own_changes() {
    let options = Options {
        targets: vec!["haswell".into(), "sandybridge".into()],
        ..Options::default()
    };
    let (before, after) = (
        b"f: shl %cl,%rax\nret\ng: ret\n",
        b"f: shlx %rcx,%rax,%rax\nret\ng: ret\n",
    );
    let comparison =
        cyclecast::compare::compare(before, after, &options, 5.0, &Stop::default()).unwrap();
    let failing = comparison.changes.iter().filter(|change| change.fails);
    let failing = Vec::from_iter(failing.map(|change| (&change.target[..], change.kind)));
    assert_eq!(failing, [("sandybridge", Incomparable)]);
}

#[test]
fn marked_ranges_are_paired_by_name() {
    let range = |name, body| format!("# LLVM-MCA-BEGIN {name}; {body}; # LLVM-MCA-END; ");
    let (quick, slow) = ("inc %rax", "imul %rax,%rax");
    let before = range("a", quick) + &range("b", slow);
    let same = compare("znver3", &before, &(range("b", slow) + &range("a", quick)));
    assert_eq!(same.verdict, Verdict::Pass);
    let swapped = compare("znver3", &before, &(range("a", slow) + &range("b", quick)));
    assert_eq!(
        (swapped.changes[0].fails, &swapped.changes[0].function[..]),
        (true, "a")
    );
}

#[test]
fn an_error_says_which_version_it_is_in() {
    let options = crate::common::options("znver3");
    let error = cyclecast::compare::compare(
        b"nop\n",
        b"nop\nnonsense\n",
        &options,
        5.0,
        &Stop::default(),
    );
    assert!(error.unwrap_err().to_string().starts_with("after: line 2"));
}

#[test]
fn rules_hold_for_marked_ranges() {
    use cyclecast::compare::{Build, Policy, gate};
    let range = |count: usize| {
        format!(
            "# LLVM-MCA-BEGIN chain\n{}# LLVM-MCA-END\n",
            "imul %rax,%rax\n".repeat(count)
        )
    };
    let sources = [range(10), range(11)];
    let fails = |policy: Policy| {
        let builds = sources.each_ref().map(|it| Build {
            source: it.as_bytes(),
            profile: None,
        });
        let comparison = gate(
            builds,
            &crate::common::options("znver3"),
            &policy,
            &Default::default(),
        );
        comparison.unwrap().verdict == cyclecast::api::Verdict::Fail
    };
    let (usual, rule) = (Policy::default, |text: &str| vec![text.to_owned()]);
    assert!(fails(usual()));
    assert!(!fails(Policy {
        ignore: rule("chain"),
        ..usual()
    }));
    assert!(!fails(Policy {
        accept: rule("chain=8"),
        ..usual()
    }));
    assert!(!fails(Policy {
        function_limits: rule("chain=12"),
        ..usual()
    }));
    assert!(fails(Policy {
        function_limits: rule("chain=9"),
        max_regression_percent: 50.0,
        ..usual()
    }));
}
