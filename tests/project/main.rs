//! Holds the manual to what it says: its commands, its links and its map of the modules.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod console;
mod fuzz;
mod links;
mod modules;
mod pages;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let is_built = |name: &OsStr| name == "target" || name == "node_modules";
    let entries = walk.filter_entry(|entry| !is_built(entry.file_name()));
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect()
}
