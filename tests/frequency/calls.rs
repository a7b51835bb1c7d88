//! The call graph: how often functions run, recursion, and depths.

use crate::{assert_near, equal_odds, estimate, function};

#[test]
fn frequencies_and_loop_depths_pass_down_the_calls() {
    let source = "main: call leaf; .L1: call middle; jne .L1; ret; \
                  middle: call leaf; .L2: call leaf; jne .L2; ret; leaf: ret; unused: call leaf; ret";
    let report = estimate(source, &equal_odds());
    let (middle, leaf) = (function(&report, "middle"), function(&report, "leaf"));
    assert_near(middle.frequency, 11.0);
    assert_near(leaf.frequency, 1.0 + 11.0 * 12.0 + 1.0);
    assert_eq!((middle.loop_depth, leaf.loop_depth), (1, 2));
    assert_eq!(report.max_loop_depth, 2);
    let entry_points = report.functions.iter().map(|each| each.entry_point);
    assert_eq!(Vec::from_iter(entry_points), [true, false, false, true]);

    let edge = report.calls.iter().find(|it| it.caller == Some(1)).unwrap();
    assert_eq!((&edge.lines[..], edge.loop_depth), (&[5, 6][..], 1));
    assert_near(edge.frequency, 12.0);
}

#[test]
fn calls_that_close_a_cycle_are_marked_and_add_nothing() {
    let source = "main: call outer; ret; outer: je .L1; call inner; .L1: ret; \
                  inner: je .L2; call inner; call outer; call leaf; .L2: ret; leaf: ret";
    let report = estimate(source, &equal_odds());
    let closing = report.calls.iter().filter(|call| call.recursive);
    let closing = Vec::from_iter(closing.map(|call| (call.caller.unwrap(), &call.name[..])));
    assert_eq!(closing, [(2, "outer"), (2, "inner")]);
    let facts = report.functions.iter();
    let facts = facts.map(|each| (each.frequency, each.recursive, each.recursion_depth));
    let wanted = [
        (1.0, false, 0),
        (1.0, true, 1),
        (0.5, true, 2),
        (0.25, false, 2),
    ];
    assert_eq!(Vec::from_iter(facts), wanted);
    assert_eq!(report.max_recursion_depth, 2);
}

#[test]
fn a_cycle_that_nothing_calls_runs_once() {
    let source = "a: je .L1; call b; .L1: ret; b: call a; ret";
    let report = estimate(source, &equal_odds());
    assert_near(function(&report, "a").frequency, 1.0);
    assert_near(function(&report, "b").frequency, 0.5);
}

#[test]
fn a_conditional_tail_call_counts_when_it_is_taken() {
    let report = estimate(".globl f, g; f: je g; ret; g: ret", &equal_odds());
    assert_near(function(&report, "g").frequency, 0.5);
}

#[test]
fn calls_through_pointers_go_to_functions_whose_address_is_taken() {
    let source = ".globl main, a, b, c; main: lea a(%rip),%rdi; .L1: call *%rbx; jne .L1; ret; \
                  a: ret; b: ret; c: ret; .data; .quad b";
    let report = estimate(source, &equal_odds());
    for (name, calls) in [("a", 5.5), ("b", 5.5), ("c", 1.0)] {
        assert_near(function(&report, name).frequency, calls);
    }
    assert_eq!(report.calls[0].name, "(indirect)");
}

#[test]
fn only_the_global_offset_table_names_the_callee_of_a_pointer() {
    for (code, name) in [
        ("call *g@GOTPCREL(%rip)", "g"),
        ("mov g@GOTPCREL(%rip),%rbx; .L1: call *%rbx; jne .L1", "g"),
        ("call *g(%rip)", "(indirect)"),
        ("mov g(%rip),%rbx; call *%rbx", "(indirect)"),
        ("mov g@GOTPCREL(%rip),%rbx; call *(%rbx)", "(indirect)"),
    ] {
        let report = estimate(&format!("f: {code}; ret"), &equal_odds());
        assert_eq!(report.calls[0].name, name, "{code}");
    }
}

#[test]
fn a_ladder_of_calls_is_not_unfolded() {
    let rungs = (0..200).map(|at| format!("f{at}: call f{0}; call f{0}; ret; ", at + 1));
    let report = estimate(&(rungs.collect::<String>() + "f200: ret"), &equal_odds());
    assert_near(function(&report, "f20").frequency, 2f64.powi(20));
    assert_near(function(&report, "f200").frequency, 1e30);
}

#[test]
fn demangled_names_give_the_numbers_of_mangled_ones() {
    let facts = |[function, cold, fatal]: [&str; 3]| {
        let source = format!(
            ".type {function}, @function; {function}:; je .L1; js .L2; call {fatal}; .L1: ret; \
             .type {cold}, @function; {cold}:; .L2: incl %eax; jmp .L1"
        );
        let functions = estimate(&source, &equal_odds()).functions;
        let blocks = functions
            .iter()
            .map(|it| it.blocks.iter().map(|block| block.frequency));
        Vec::from_iter(blocks.map(Vec::from_iter))
    };
    let mangled = facts(["_Z1fv", "_Z1fv.cold", "_ZSt9terminatev"]);
    assert_ne!(mangled, facts(["_Z1fv", "_Z1fv.cold", "std::flush()"]));
    for fatal in [
        "std::terminate()",
        "std::__throw_length_error(char const*)",
        "core::panicking::panic_bounds_check",
        "alloc::raw_vec::handle_error",
    ] {
        assert_eq!(
            facts(["f()", "f() [clone .cold]", fatal]),
            mangled,
            "{fatal}"
        );
    }
}

#[test]
fn a_cold_part_belongs_to_the_function_that_jumps_to_it() {
    // A listing names a constructor after either of its aliases.
    let source = ".globl _ZN1aC1Ev; _ZN1aC1Ev: je _ZN1aC2Ev.cold; ret; \
                  .type _ZN1aC2Ev.cold,@function; _ZN1aC2Ev.cold: call abort";
    let report = estimate(source, &equal_odds());
    assert_eq!(
        (report.functions.len(), report.functions[0].blocks.len()),
        (1, 3)
    );
}

#[test]
fn known_loops_under_guessed_conditions_do_not_multiply_along_calls() {
    let level = |index: usize| {
        let next = index + 1;
        format!(
            "f{index}: push %rbx; test %rdi,%rdi; je .Lend{index}; mov $62,%ebx; .Lloop{index}: call f{next}; dec %ebx; jne .Lloop{index}; .Lend{index}: pop %rbx; ret; "
        )
    };
    let source = String::from_iter((0..8).map(level)) + "f8: ret";
    let report = estimate(&source, &crate::options("znver3"));
    assert!(function(&report, "f8").frequency < 1e6);
    assert!(function(&report, "f1").frequency > 10.0);

    let given = source.replace("dec %ebx", "dec %ebx # cyclecast: trips=62");
    let report = estimate(&given, &crate::options("znver3"));
    let calls = |name: &str| function(&report, name).frequency;
    assert!(calls("f8") > 10.0 * calls("f7") && calls("f8") > 1e10);
}
