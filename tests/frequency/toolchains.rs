//! What real compilers make of `tests/samples/flow`, as text and as object files.

use std::process::Command;

use cyclecast::api::{Basis, Frequency};

use crate::{assert_near, common, function, options};

const TOOLCHAINS: [(&str, &str); 8] = [
    ("gcc", "znver3"),
    ("clang-22 -fno-pic", "znver3"),
    ("clang-22", "znver3"),
    ("clang-22 -fPIC -fno-plt -ffunction-sections", "znver3"),
    ("aarch64-linux-gnu-gcc", "neoverse-n1"),
    ("clang-22 --target=aarch64-linux-gnu", "neoverse-n1"),
    ("riscv64-linux-gnu-gcc", "sifive-u74"),
    (
        "clang-22 --target=riscv64-linux-gnu -march=rv64gc",
        "sifive-u74",
    ),
];

fn compiled(command: &str, file: &str, target: &str) -> Frequency {
    println!("{command} {file}");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let mut compiler = common::command(command);
    compiler.arg(common::sample("flow").join(file));
    common::output(compiler.arg("-o").arg(&path));
    let result = common::analyze(std::fs::read(path).unwrap(), &options(target));
    result.unwrap().frequency.unwrap()
}

fn with_each_toolchain(file: &str, check: impl Fn(&Frequency)) {
    for (compiler, target) in TOOLCHAINS {
        for form in ["-S", "-c"] {
            check(&compiled(&format!("{compiler} -O2 {form}"), file, target));
        }
    }
}

/// How often one call of `caller` calls the function whose name has `callee` in it.
fn calls(report: &Frequency, caller: &str, callee: &str) -> f64 {
    let caller = report.functions.iter().position(|it| it.name == caller);
    let mut edges = report.calls.iter();
    let edge = edges.find(|edge| edge.caller == caller && edge.name.contains(callee));
    edge.unwrap_or_else(|| panic!("no call of {callee}"))
        .frequency
}

fn most_ways(report: &Frequency, name: &str) -> usize {
    let blocks = function(report, name).blocks.iter();
    blocks.map(|block| block.successors.len()).max().unwrap()
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn the_shapes_of_c() {
    with_each_toolchain("shapes.c", |report| {
        assert_eq!(most_ways(report, "table"), 14);
        assert_eq!(most_ways(report, "threaded"), 4);
        assert_near(calls(report, "tail", "callee"), 1.0);
        assert_near(calls(report, "tail_through_pointer", "(indirect)"), 1.0);
        assert_near(calls(report, "with_cold_part", "work"), 1.0);
        assert!(calls(report, "with_cold_part", "report") < 1.0);
        assert!(report.functions.iter().all(|it| !it.name.contains(".cold")));
        assert!(calls(report, "checked", "die_twice") < 1e-6);
        assert!(calls(report, "checked_elsewhere", "give_up") < 1e-6);
        assert_near(function(report, "first").frequency, 1.0);
        let pointed_to = report.calls.iter().filter(|edge| edge.caller.is_none());
        let mut pointed_to = Vec::from_iter(pointed_to.map(|edge| &edge.name));
        pointed_to.sort();
        assert_eq!(pointed_to, ["first", "second"]);
        for (name, trips) in [
            ("up_to_100", 100.0),
            ("down_from_5000", 5000.0),
            ("by_sevens", 100.0),
            ("along_array", 300.0),
            ("along_global", 100_000.0),
            ("nest", 4200.0),
        ] {
            assert_eq!(
                function(report, name).loops[0].basis,
                Basis::Derived,
                "{name}"
            );
            assert_near(calls(report, name, "work"), trips);
        }
        assert_eq!(
            function(report, "unknown_trips").loops[0].basis,
            Basis::Guessed
        );
    });
}

#[test]
#[ignore = "needs clang and the cross compilers"]
fn the_exceptions_of_cpp() {
    with_each_toolchain("unwinding.cpp", |report| {
        assert!(calls(report, "throws", "__cxa_throw") < 1e-6);
        assert_eq!(calls(report, "catches", "recover"), 0.0);
        assert_eq!(calls(report, "guarded", "_Unwind_Resume"), 0.0);
        assert_near(calls(report, "guarded", "clean_up"), 1.0);
    });
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn the_shapes_of_rust() {
    for form in ["asm", "obj"] {
        let command = format!("rustc --edition=2024 -O --emit={form}");
        let report = compiled(&command, "shapes.rs", "znver3");
        assert_eq!(most_ways(&report, "table"), 7);
        assert!(calls(&report, "checked", "panic_bounds_check") < 1e-6);
        assert!(calls(&report, "checked", "unwrap_failed") < 1e-6);
        assert_near(calls(&report, "checked", "work"), 1.0);
    }
}

#[test]
#[ignore = "needs g++ and objdump on x86-64"]
fn an_object_and_its_listings_agree_on_cpp() {
    let folder = tempfile::tempdir().unwrap();
    let source = "void *get(int), note_error();\n\
        struct A { void *p; A(int); virtual ~A(); };\n\
        [[gnu::noipa]] A::A(int n) : p(get(n)) { if (n > 99) throw n; }\n\
        [[gnu::noipa]] A::~A() { if (p) operator delete(p); }\n\
        void run(int n) { A a(n); if (!a.p) note_error(); }";
    std::fs::write(folder.path().join("a.cpp"), source).unwrap();
    let script = "g++ -O2 -c a.cpp && objdump -dr a.o > mangled && objdump -drC a.o > demangled";
    common::output(Command::new("sh").args(["-c", script]).current_dir(&folder));
    let [object, mangled, demangled] = ["a.o", "mangled", "demangled"].map(|name| {
        let source = std::fs::read(folder.path().join(name)).unwrap();
        let report = common::analyze(source, &options("znver3"))
            .unwrap()
            .frequency
            .unwrap();
        let calls =
            (report.functions.iter()).map(|it| (it.frequency, it.entry_point, it.recursive));
        let blocks = report.functions.iter().flat_map(|it| &it.blocks);
        (
            Vec::from_iter(calls),
            Vec::from_iter(blocks.map(|it| it.frequency)),
        )
    });
    assert_eq!(demangled, mangled);
    // The odds differ a little, since only the object has the table that points to the destructors.
    assert_eq!((&mangled.0, mangled.1.len()), (&object.0, object.1.len()));
    assert_eq!(object.0.len(), 4);
}
