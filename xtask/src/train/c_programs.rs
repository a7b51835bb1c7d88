//! Builds the C and C++ programs of a manifest, from the crates that carry their sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use cyclecast::ir::Architecture::{self, AArch64, RiscV64, X86_64};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::corpus::{Recipe, drivers, symbols};
use crate::output;

/// An entry of the manifest. Paths are relative to `root` in the crate.
#[derive(Clone, Debug, Deserialize)]
struct Program {
    name: String,
    #[serde(rename = "crate")]
    package: String,
    version: String,
    root: String,
    sources: Vec<String>,
    #[serde(default)]
    exclude: Vec<String>,
    flags: Vec<String>,
    driver: PathBuf,
}

#[derive(Clone, Copy)]
struct Toolchain {
    architecture: Architecture,
    compiler: &'static str,
    is_cpp: bool,
}

/// GCC and clang lay code out differently. Programs take these rows in turn, so that each architecture sees both.
const TOOLCHAINS: [&[(Architecture, &str)]; 2] = [
    &[(X86_64, "clang"), (AArch64, "gcc"), (RiscV64, "clang")],
    &[
        (X86_64, "clang"),
        (X86_64, "gcc"),
        (AArch64, "clang"),
        (RiscV64, "gcc"),
    ],
];

pub(super) fn recipes(folder: &Path, language: &'static str) -> Result<Vec<Recipe>> {
    let programs: Vec<Program> = serde_json::from_slice(&fs::read(folder.join("manifest.json"))?)?;
    let headers =
        ["workload.h", "patterns.h", "config.h"].map(|it| fs::read_to_string(drivers().join(it)));
    let headers: String = headers.into_iter().collect::<Result<_, _>>()?;
    let mut recipes: Vec<Recipe> = Vec::new();
    for (program, &toolchains) in programs.into_iter().zip(TOOLCHAINS.iter().cycle()) {
        let driver = folder.join(&program.driver);
        let sources = format!("{program:?}{headers}{}", fs::read_to_string(&driver)?);
        for &(architecture, compiler) in toolchains {
            let toolchain = Toolchain {
                architecture,
                compiler,
                is_cpp: language == "C++",
            };
            let program = Program {
                driver: driver.clone(),
                ..program.clone()
            };
            recipes.push(Recipe {
                program: program.name.clone(),
                language,
                architecture,
                compiler,
                arguments: Vec::new(),
                inputs: output(toolchain.command().arg("--version"))? + &sources,
                build: Box::new(move |executable| build(&program, toolchain, executable)),
            });
        }
    }
    Ok(recipes)
}

impl Toolchain {
    fn command(self) -> Command {
        let triple = match self.architecture {
            X86_64 => "x86_64-linux-gnu",
            AArch64 => "aarch64-linux-gnu",
            RiscV64 => "riscv64-linux-gnu",
        };
        if self.compiler == "gcc" {
            return Command::new(format!(
                "{triple}-{}",
                if self.is_cpp { "g++" } else { "gcc" }
            ));
        }
        let mut command = Command::new(if self.is_cpp {
            "clang++-22"
        } else {
            "clang-22"
        });
        command.args([&format!("--target={triple}"), "-fuse-ld=lld"]);
        command
    }
}

/// Has cargo download the crate, and returns the root of its sources.
fn fetch(program: &Program, scratch: &Path) -> Result<PathBuf> {
    let (package, version) = (&program.package, &program.version);
    let manifest = format!(
        "[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{package} = {{ version = '={version}', default-features = false }}\n"
    );
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    let metadata = output(
        Command::new("cargo")
            .current_dir(scratch)
            .args(["metadata", "--format-version=1"]),
    )?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let found = packages.find(|each| each["name"] == **package);
    let path = found.and_then(|each| each["manifest_path"].as_str());
    Ok(Path::new(path.context("cargo did not list the crate")?).with_file_name(&program.root))
}

fn build(program: &Program, toolchain: Toolchain, executable: &Path) -> Result<BTreeSet<String>> {
    let scratch = tempfile::tempdir()?;
    let top = fetch(program, scratch.path())?;
    let mut units: Vec<PathBuf> = Vec::new();
    for pattern in &program.sources {
        let (folder, pattern) = pattern.rsplit_once('/').unwrap_or((".", pattern));
        for entry in fs::read_dir(top.join(folder))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let matches = |pattern: &str| WildMatch::new(pattern).matches(&name);
            if matches(pattern) && !program.exclude.iter().any(|each| matches(each)) {
                units.push(Path::new(folder).join(name));
            }
        }
    }
    units.sort();
    units.insert(0, program.driver.clone());

    let objects = Vec::from_iter((0..units.len()).map(|it| scratch.path().join(format!("{it}.o"))));
    for (unit, object) in units.iter().zip(&objects) {
        let mut command = toolchain.command();
        command
            .current_dir(&top)
            .args(["-c", "-O2", "-w", "-I.", "-I"]);
        command.arg(drivers()).args(&program.flags).arg(unit);
        output(command.arg("-o").arg(object))?;
    }
    output(
        toolchain
            .command()
            .args(&objects)
            .args(["-lm", "-o"])
            .arg(executable),
    )?;
    Ok(&symbols(&objects[1..])? - &symbols(&objects[..1])?)
}
