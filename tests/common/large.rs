//! A C program whose code fills several shards.

use std::fmt::Write;

pub(crate) const FUNCTIONS: usize = 600;

/// `main` calls `f0`, and each function calls two later ones. `f{FUNCTIONS - 1}` is a leaf that does `work` on `x` 5,000 times.
pub(crate) fn source(work: &str) -> String {
    let mut text = String::from("#include <stdlib.h>\nvolatile unsigned long sink, table[1024];\n");
    let last = FUNCTIONS - 1;
    let head =
        |index: usize| format!("__attribute__((noipa)) unsigned long f{index}(unsigned long x)");
    writeln!(
        text,
        "{} {{ for (int i = 0; i < 5000; i++) {{ {work}; sink = x; }} return x; }}",
        head(last)
    )
    .unwrap();
    for index in (0..last).rev() {
        let callees = [2 * index + 1, 2 * index + 2]
            .into_iter()
            .filter(|&it| it <= last);
        let calls = String::from_iter(callees.map(|it| format!("x += f{it}(x);")));
        let steps = (0..4).map(|it| {
            format!(
                "x = x * {} + table[{}]; sink = x >> 3;",
                2 * index + 77,
                index + it
            )
        });
        let steps = String::from_iter(steps);
        writeln!(
            text,
            "{} {{ if (table[{index}]) abort(); {steps} {calls} return x; }}",
            head(index)
        )
        .unwrap();
    }
    text + "int main(int count, char **words) { sink = f0(count); return 0; }\n"
}
