//! Whole binaries and recorded runs, through the command and through a service.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cyclecast::api::Report;
use cyclecast::input::LinkedFile;

use super::interfaces::{Interface, Product, Request};
use super::{best, elapsed, heading, row};
use crate::output;

const TARGET: &str = "znver4";

pub(super) fn binaries(product: &Product) -> Result<()> {
    heading(&[
        "times faster than `llvm-objdump -d`",
        "MB",
        "analyze",
        "over HTTP",
        "compare",
        "over HTTP",
        "MiB at the peak",
    ]);
    let compiler = output(Command::new("gcc").arg("-print-prog-name=cc1"))?;
    for path in [compiler.trim(), "/usr/lib/llvm-22/lib/libclang-cpp.so.22.1"].map(Path::new) {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let changed = tempfile::NamedTempFile::new()?;
        fs::write(&changed, with_one_change(bytes.clone())?)?;
        let peer = time(Command::new("llvm-objdump-22").arg("-d").arg(path))?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        let mut cells = vec![name, (bytes.len() / 1_000_000).to_string()];
        let request = Request {
            source: bytes,
            options: vec![("target", TARGET), ("format", "text")],
        };
        let ours = [
            time(command(product, "analyze").arg(path))?,
            product.time(Interface::Http, std::slice::from_ref(&request))?,
        ];
        let ours = ours
            .into_iter()
            .chain(comparisons(product, &[path.into(), changed.path().into()])?);
        cells.extend(ours.map(|it| format!("{:.1}", peer.div_duration_f64(it))));
        cells.push((product.peak_memory(&request)? >> 20).to_string());
        row(&cells);
    }
    Ok(())
}

/// gzip compresses `data`, which takes over a billion instructions.
pub(super) fn runs(product: &Product, data: &[u8]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [input, profile] = ["data", "profile"].map(|it| folder.path().join(it));
    fs::write(&input, data)?;
    let program = PathBuf::from("/bin/gzip");
    let mut record = product.command();
    record
        .arg("record")
        .arg("--output")
        .arg(&profile)
        .arg("--")
        .arg(&program)
        .args(["-9", "-c"])
        .arg(&input);
    let recording = time(&mut record)?;
    let mut analyze = command(product, "analyze");
    analyze
        .arg(&program)
        .arg("--profile")
        .arg(&profile)
        .arg("--format=json");
    let report: Report = serde_json::from_str(&output(&mut analyze)?)?;
    let instructions = (report.results[0].frequency.as_ref()).and_then(|it| it.instructions);
    let millions = instructions.context("the run has no count")? / 1e6;

    heading(&[
        &format!("seconds, for a run of {millions:.0} million instructions"),
        "command",
        "over HTTP",
    ]);
    let seconds = |time: Duration| format!("{:.2}", time.as_secs_f64());
    row(&["`record`".into(), seconds(recording), String::new()]);
    let posted = best(|| {
        let server = product.serve()?;
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            &format!("{}/v1/analyze?target={TARGET}", server.address),
        ]);
        curl.arg(format!("-Fsource=@{}", program.display()))
            .arg(format!("-Fprofile=@{}", profile.display()));
        elapsed(|| output(&mut curl).map(drop))
    })?;
    row(&[
        "`analyze --profile`".into(),
        seconds(time(&mut analyze)?),
        seconds(posted),
    ]);
    let arguments = [
        program.clone(),
        program,
        "--profile".into(),
        profile.clone(),
        "--profile-after".into(),
        profile,
    ];
    let [here, served] = comparisons(product, &arguments)?.map(seconds);
    row(&["`compare`, with both runs".into(), here, served]);
    Ok(())
}

fn command(product: &Product, name: &str) -> Command {
    let mut command = product.command();
    command.args([name, "--target", TARGET]);
    command
}

/// Here, and by a service.
fn comparisons(product: &Product, arguments: &[PathBuf]) -> Result<[Duration; 2]> {
    let server = product.serve()?;
    let mut compare = command(product, "compare");
    let here = time(compare.args(arguments).args(["--max-regression", "1000"]))?;
    let served = time(
        compare
            .arg(format!("--server={}", server.address))
            .env("no_proxy", "*"),
    )?;
    Ok([here, served])
}

fn time(command: &mut Command) -> Result<Duration> {
    command.stdout(Stdio::null());
    best(|| elapsed(|| output(command).map(drop)))
}

/// An addition of 8 to `rax`, in the second half of the file's code if there is one, becomes a subtraction.
fn with_one_change(mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    const ADDITION: [u8; 4] = [0x48, 0x83, 0xc0, 0x08];
    let file = LinkedFile::open(&bytes).context("it is no linked file")?;
    let places = (0..bytes.len()).filter(|&it| bytes[it..].starts_with(&ADDITION));
    let places = Vec::from_iter(places.filter(|&it| file.address_of_code(it as u64).is_some()));
    ensure!(!places.is_empty(), "it has no such addition");
    drop(file);
    bytes[places[places.len() / 2] + 2] = 0xe8;
    Ok(bytes)
}
