//! `cargo xtask bench`: times every path through the product, beside llvm-mca where it does the same job.
//!
//! The code comes from Debian's builds of libstdc++, which nothing was tuned on. The tables that
//! this prints are those of `docs/performance.md`.

mod interfaces;
mod peer;
mod programs;
mod workload;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use cyclecast::ir::Architecture;

use interfaces::{Interface, Product, Request};
use workload::Workload;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The build to time.
    #[arg(long, default_value = "target/release/cyclecast")]
    binary: PathBuf,
    /// Print only this table; may be repeated.
    #[arg(long, value_enum)]
    only: Vec<Table>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Table {
    Peer,
    Inputs,
    Analyses,
    Formats,
    Scaling,
    Binaries,
    Runs,
}

const ANALYSES: [&str; 4] = ["simulate", "schedule", "frequency", ALL];
const ALL: &str = "simulate,schedule,frequency";

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let product = Product {
        binary: arguments.binary,
        workers: 1,
        is_confined: false,
    };
    let on_all_cores = Product {
        binary: product.binary.clone(),
        workers: std::thread::available_parallelism()?.get(),
        ..product
    };
    let workloads = Architecture::ALL.into_iter().map(Workload::of);
    let workloads: Vec<Workload> = workloads.collect::<Result<_>>()?;
    for &table in <Table as clap::ValueEnum>::value_variants() {
        if !arguments.only.is_empty() && !arguments.only.contains(&table) {
            continue;
        }
        match table {
            Table::Peer => peer::table(&product, &workloads)?,
            Table::Inputs => inputs(&product, &workloads)?,
            Table::Analyses => analyses(&product, &workloads[0])?,
            Table::Formats => formats(&product, &workloads[0])?,
            Table::Scaling => scaling(&product, &workloads[0])?,
            Table::Binaries => programs::binaries(&on_all_cores)?,
            Table::Runs => programs::runs(&on_all_cores, &workloads[0].object)?,
        }
        println!();
    }
    Ok(())
}

fn inputs(product: &Product, workloads: &[Workload]) -> Result<()> {
    heading(&["µs an instruction", "assembly", "listing", "object", "hex"]);
    for workload in workloads {
        let mut cells = vec![workload.architecture.to_string()];
        for (input, source, instructions) in workload.forms() {
            let request = workload.request(source, ALL).with("input", input);
            let time = product.time(Interface::CommandLine, &[request])?;
            cells.push(micros(time, instructions));
        }
        row(&cells);
    }
    Ok(())
}

fn analyses(product: &Product, workload: &Workload) -> Result<()> {
    heading(&["through", "simulate", "schedule", "frequency", "all three"]);
    for interface in Interface::ALL {
        let mut small = vec![format!("{}, µs a snippet", interface.name())];
        let mut large = vec![format!("{}, µs an instruction", interface.name())];
        for analyses in ANALYSES {
            let snippets = workload.snippets(interface.sample_size(), analyses);
            small.push(micros(product.time(interface, &snippets)?, snippets.len()));
            let whole = workload.request(workload.assembly.as_bytes(), analyses);
            large.push(micros(product.time(interface, &[whole])?, workload.size));
        }
        row(&small);
        row(&large);
    }
    Ok(())
}

fn formats(product: &Product, workload: &Workload) -> Result<()> {
    heading(&["output", "µs a snippet", "µs an instruction"]);
    let details = ["summary", "standard", "full"].map(|detail| ("json", detail));
    let others = ["text", "html", "markdown", "dot", "folded"].map(|format| (format, "standard"));
    let (part, size) = workload.part();
    for (format, detail) in details.into_iter().chain(others) {
        let ask = |request: Request| request.with("format", format).with("detail", detail);
        let snippets: Vec<Request> = workload.snippets(200, ALL).into_iter().map(ask).collect();
        let file = ask(workload.request(part.as_bytes(), ALL));
        row(&[
            format!("`{format}`, `{detail}`"),
            micros(product.time(Interface::Http, &snippets)?, snippets.len()),
            micros(product.time(Interface::Http, &[file])?, size),
        ]);
    }
    Ok(())
}

fn scaling(product: &Product, workload: &Workload) -> Result<()> {
    heading(&["two workers against one", "on two cores", "on a core each"]);
    let whole = |source: &[u8]| vec![workload.request(source, ALL)];
    for (name, interface, requests) in [
        (
            "a batch of blocks",
            Interface::Batch,
            workload.snippets(20_000, ALL),
        ),
        (
            "one large file of assembly",
            Interface::Http,
            whole(workload.assembly.as_bytes()),
        ),
        (
            "one large listing",
            Interface::Http,
            whole(workload.listing.as_bytes()),
        ),
        ("one large object", Interface::Http, whole(&workload.object)),
    ] {
        let mut cells = vec![name.to_owned()];
        for is_confined in [false, true] {
            let [one, two] = [1, 2].map(|workers| {
                let binary = product.binary.clone();
                Product {
                    binary,
                    workers,
                    is_confined,
                }
                .time(interface, &requests)
            });
            cells.push(format!("{:.2}×", one?.div_duration_f64(two?)));
        }
        row(&cells);
    }
    let million = workload.request(workload.straight_line(1_000_000).as_bytes(), ALL);
    let peak = product.peak_memory(&million)? / 1_000_000;
    println!("\nA million instructions take {peak} MB at the peak.");
    Ok(())
}

/// The quickest of a few tries, since other work on the machine only ever adds time.
fn best(mut timed: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    (0..3).try_fold(Duration::MAX, |best, _| Ok(best.min(timed()?)))
}

fn elapsed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

fn micros(time: Duration, count: usize) -> String {
    let each = time.as_secs_f64() * 1e6 / count as f64;
    format!("{each:.decimals$}", decimals = usize::from(each < 100.0))
}

fn heading(names: &[&str]) {
    println!("| {} |\n|{}", names.join(" | "), "---|".repeat(names.len()));
}

fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}
