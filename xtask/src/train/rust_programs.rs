//! Builds the Rust programs, which share one executable. They are built for the host alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use cyclecast::ir::Architecture;

use super::corpus::{Recipe, symbols};
use crate::{output, root};

pub(super) fn recipes() -> Result<Vec<Recipe>> {
    let folder = root().join("target/train/rust");
    let mut cargo = Command::new("cargo");
    cargo
        .current_dir(root())
        .args(["build", "--release", "--package=workloads"]);
    // With link-time optimisation, the libraries would end up inlined in the driver.
    output(
        cargo
            .args(["--config=profile.release.lto=false", "--target-dir"])
            .arg(&folder),
    )?;
    let built = folder.join("release/workloads");
    let inputs = format!("{:?}", fs::metadata(&built)?.modified()?);
    let recipe = |name: &str| {
        let (built, package) = (built.clone(), name.to_owned());
        Recipe {
            program: name.to_owned(),
            language: "Rust",
            architecture: Architecture::X86_64,
            compiler: "rustc",
            arguments: vec![name.to_owned()],
            inputs: inputs.clone(),
            build: Box::new(move |executable: &Path| {
                fs::copy(&built, executable)?;
                let mut functions = symbols(&[executable.into()])?;
                functions.retain(|it| it.contains(&package));
                Ok(functions)
            }),
        }
    };
    Ok(output(&mut Command::new(&built))?
        .lines()
        .map(recipe)
        .collect())
}
