//! Runs a compiler that can read only its toolchain and the snippet.
//!
//! Landlock confines a thread and whatever that starts, so each run has a thread of its own. The
//! shell sets the resource limits and then becomes the compiler.

use super::toolchain::Toolchain;
use crate::ir::{Error, Result, Stop};

pub const OUTPUT: &str = "snippet.s";

pub struct Outcome {
    /// Present if the compiler succeeded.
    pub assembly: Option<String>,
    pub messages: String,
}

fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::Request(format!(
        "source languages are refused, as the compiler cannot run confined here ({reason}); send assembly"
    ))
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: &Toolchain, _: &[String], _: &str, _: &[u8], _: &Stop) -> Result<Outcome> {
    Err(unavailable("that takes Linux"))
}

#[cfg(target_os = "linux")]
pub use linux::run;

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::path::Path;
    use std::process::{Child, Command, ExitStatus};
    use std::time::{Duration, Instant, UNIX_EPOCH};

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };
    use rustix::process::{Pid, Signal, kill_process_group};

    use super::*;
    use crate::compile::messages::is_exhausted;
    use crate::compile::toolchain::Family;

    const SECONDS: u64 = 20;
    const MEMORY_MIB: u64 = 512;
    const OUTPUT_MIB: u64 = 32;
    const MESSAGE_BYTES: u64 = 1 << 20;
    const SHELL: &str = "/bin/sh";

    pub fn run(
        toolchain: &Toolchain,
        arguments: &[String],
        file: &str,
        source: &[u8],
        stop: &Stop,
    ) -> Result<Outcome> {
        let folder = tempfile::Builder::new()
            .prefix("cyclecast")
            .tempdir()
            .map_err(unavailable)?;
        let path = folder.path().canonicalize().map_err(unavailable)?;
        let mut command =
            prepare(toolchain, arguments, &path, file, source).map_err(unavailable)?;
        let spawn = || {
            confine(toolchain, &path)
                .map_err(|_| unavailable("that takes Landlock, in Linux 6.7 or later"))?;
            command.spawn().map_err(unavailable)
        };
        let child = std::thread::scope(|scope| scope.spawn(spawn).join());
        let status = wait(child.map_err(|_| unavailable("it did not start"))??, stop)?;

        let read = |name: &str, limit: u64| {
            let mut bytes = Vec::new();
            _ = File::open(path.join(name))
                .and_then(|file| file.take(limit).read_to_end(&mut bytes));
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let messages = read("messages", MESSAGE_BYTES);
        if status.signal().is_some() || !status.success() && is_exhausted(&messages) {
            return Err(Error::Limit(format!(
                "the compiler crashed or went past its limits of {MEMORY_MIB} MiB of memory and {OUTPUT_MIB} MiB of output"
            )));
        }
        Ok(Outcome {
            assembly: status.success().then(|| read(OUTPUT, u64::MAX)),
            messages,
        })
    }

    fn prepare(
        toolchain: &Toolchain,
        arguments: &[String],
        folder: &Path,
        file: &str,
        source: &[u8],
    ) -> std::io::Result<Command> {
        let mut snippet = File::create(folder.join(file))?;
        snippet.write_all(source)?;
        // The same snippet must give the same bytes, whatever it asks of the clock or the folder.
        snippet.set_modified(UNIX_EPOCH)?;
        let remap = if toolchain.family == Family::Rustc {
            "--remap-path-prefix"
        } else {
            "-ffile-prefix-map"
        };
        // `ulimit` counts memory in KiB, and files in blocks of 512 bytes.
        let (memory, output) = (MEMORY_MIB << 10, OUTPUT_MIB << 11);
        let script = format!(
            "ulimit -c 0 && ulimit -t {SECONDS} && ulimit -d {memory} && ulimit -f {output} && unset PWD && exec \"$@\""
        );
        let messages = File::create(folder.join("messages"))?;
        let mut command = Command::new(SHELL);
        command
            .args(["-c", &script, "sh"])
            .arg(&toolchain.program)
            .args(arguments)
            .arg(format!("{remap}={}=.", folder.display()))
            .env_clear()
            .envs([("SOURCE_DATE_EPOCH", "0"), ("TMPDIR", ".")])
            .current_dir(folder)
            .process_group(0)
            .stdin(File::open("/dev/null")?)
            .stdout(messages.try_clone()?)
            .stderr(messages);
        Ok(command)
    }

    /// Confines this thread. The fourth version of Landlock is the first that covers the network.
    fn confine(toolchain: &Toolchain, folder: &Path) -> Result<(), RulesetError> {
        let (needed, newest) = (ABI::V4, ABI::V10);
        let readable = toolchain.files().into_iter().chain(fs::canonicalize(SHELL));
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(needed))?
            .handle_access(AccessNet::from_all(needed))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(newest))?
            .handle_access(AccessNet::from_all(newest))?
            .scope(Scope::from_all(newest))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(needed)))?
            .add_rules(path_beneath_rules(
                [folder],
                AccessFs::from_all(needed) & !AccessFs::Execute,
            ))?
            .set_compatibility(CompatLevel::HardRequirement)
            .restrict_self()
            .map(drop)
    }

    fn wait(mut child: Child, stop: &Stop) -> Result<ExitStatus> {
        let started = Instant::now();
        let error = loop {
            match (child.try_wait(), stop.check()) {
                (Ok(Some(status)), _) => return Ok(status),
                (Err(error), _) => break unavailable(error),
                (_, Err(stopped)) => break stopped,
                _ if started.elapsed().as_secs() >= SECONDS => {
                    break Error::Limit(format!(
                        "the compiler took more than {SECONDS} seconds, which is the limit"
                    ));
                }
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        // gcc does its work in a child of its own.
        _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        _ = child.wait();
        Err(error)
    }
}
