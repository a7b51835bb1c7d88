//! The scripts, style sheets and examples, embedded and joined at first use.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::options::Input;

macro_rules! files {
    ($folder:literal, $extension:literal: $($name:literal)*) => {
        [$(include_str!(concat!($folder, "/", $name, ".", $extension))),*]
    };
}

/// All modules as one, so their top-level names must differ. Each comes after those that it imports.
pub static SCRIPT: LazyLock<Inline> = LazyLock::new(|| {
    let modules = files!("scripts", "js":
        "dom" "lists" "words" "parts" "scene" "layout" "graph" "lines"
        "views/overview" "views/listing" "views/ports" "views/timeline" "views/dependences"
        "views/flow" "views/flame" "views/schedule" "report" "comparison"
        "playground/editor" "playground/cpus" "playground/client" "playground/form" "playground/page"
        "main"
    );
    Inline::of(modules.map(without_imports).concat())
});

pub static STYLE: LazyLock<Inline> = LazyLock::new(|| {
    Inline::of(files!("styles", "css": "theme" "parts" "report" "playground").concat())
});

pub const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath d='M1 3h8M4 8h8M7 13h8' stroke='%23e8590c' stroke-width='3.5'/%3E%3C/svg%3E";

macro_rules! example {
    ($title:literal, $file:literal, $input:ident, $targets:expr) => {
        Example {
            title: $title,
            input: Input::$input,
            targets: &$targets,
            source: include_str!(concat!("examples/", $file)),
        }
    };
}

pub const EXAMPLES: &[Example] = &[
    example!(
        "x86-64: a dot product",
        "dot.s",
        Assembly,
        ["znver3", "skylake"]
    ),
    example!(
        "x86-64: machine code",
        "hash.hex",
        Hex,
        ["znver3", "skylake"]
    ),
    example!(
        "AArch64: a checksum and its caller",
        "checksum.s",
        Assembly,
        ["neoverse-v2", "cortex-a55"]
    ),
    example!(
        "RISC-V: a loop that needs scheduling",
        "scale.s",
        Assembly,
        ["sifive-u74", "sifive-p670"]
    ),
    example!("C: two ways to sum", "sum.c", C, ["znver3", "neoverse-v2"]),
    example!("C++: a polynomial", "horner.cpp", Cpp, ["skylake"]),
    example!("Rust: the FNV hash", "fnv.rs", Rust, ["znver3"]),
    example!("LLVM IR: a linked list", "list.ll", LlvmIr, ["neoverse-n1"]),
];

/// The content of a `script` or `style` element.
pub struct Inline {
    pub text: String,
    /// As a content security policy names it.
    pub hash: String,
}

/// Code that the playground offers.
#[derive(Serialize)]
pub struct Example {
    title: &'static str,
    input: Input,
    targets: &'static [&'static str],
    source: &'static str,
}

impl Inline {
    fn of(text: String) -> Self {
        // A browser hashes the text after it has normalised the ends of lines.
        let text = text.replace('\r', "");
        let hash = format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(&text)));
        Self { text, hash }
    }
}

/// A module's imports stand together at its top, behind its opening comment.
fn without_imports(module: &str) -> &str {
    let last = module.rfind("\nimport ").map(|start| &module[start..]);
    last.and_then(|rest| rest.split_once(';'))
        .map_or(module, |(_, body)| body)
}
