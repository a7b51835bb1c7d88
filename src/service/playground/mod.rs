//! The playground: a page that sends code to this service, and draws the answers with the scripts of reports.

mod examples;

use std::sync::LazyLock;

use serde::Serialize;

use crate::options::Input;
use crate::render::Assets;
use examples::{EXAMPLES, Example};

static ASSETS: LazyLock<Assets> = LazyLock::new(|| {
    let modules = [
        include_str!("scripts/faults.js"),
        include_str!("scripts/languages.js"),
        include_str!("scripts/editor.js"),
        include_str!("scripts/cpus.js"),
        include_str!("scripts/client.js"),
        include_str!("scripts/attachments.js"),
        include_str!("scripts/form.js"),
        include_str!("scripts/page.js"),
        include_str!("scripts/start.js"),
    ];
    Assets::with(&modules, include_str!("style.css"), "'self'")
});

/// What the page's script is given. `scripts/types.d.ts` mirrors it.
#[derive(Serialize)]
struct PlaygroundData {
    examples: &'static [Example],
    languages: Vec<Language>,
}

/// A kind of input that the playground must ask for by name.
#[derive(Serialize)]
struct Language {
    input: Input,
    title: &'static str,
    extensions: &'static [&'static str],
    is_compiled: bool,
}

pub(super) fn content_security_policy() -> &'static str {
    ASSETS.content_security_policy()
}

pub(super) fn page() -> &'static str {
    static PAGE: LazyLock<String> = LazyLock::new(|| {
        let language = |input: Input| Language {
            input,
            title: title(input),
            extensions: input.extensions(),
            is_compiled: input.is_compiled(),
        };
        let data = PlaygroundData {
            examples: EXAMPLES,
            languages: Input::undetected().map(language).collect(),
        };
        let plain = "The playground needs JavaScript; the API at /v1/analyze does not.";
        ASSETS.page("cyclecast", &data, plain)
    });
    &PAGE
}

fn title(input: Input) -> &'static str {
    match input {
        Input::Assembly => "Assembly",
        Input::Hex => "Hexadecimal",
        Input::Object => "Object",
        Input::C => "C",
        Input::Cpp => "C++",
        Input::Rust => "Rust",
        Input::LlvmIr => "LLVM IR",
    }
}
