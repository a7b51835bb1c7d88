//! The scripts and style sheets, joined and embedded in a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::render::{escape, json};

macro_rules! files {
    ($folder:literal, $extension:literal: $($name:literal)*) => {
        [$(include_str!(concat!($folder, "/", $name, ".", $extension))),*]
    };
}

/// They are joined into one, so their top-level names must differ. Each comes after those that it imports.
const MODULES: &[&str] = &files!("scripts", "js":
    "dom" "lists" "words" "parts" "selection" "scene" "layout" "graph" "lines"
    "views/spotlight" "views/run" "views/overview" "views/source" "views/listing" "views/ports" "views/timeline" "views/dependences"
    "views/flow" "views/flame" "views/schedule" "report" "comparison"
);
const STYLES: &[&str] = &files!("styles", "css": "theme" "parts" "report");

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath d='M1 3h8M4 8h8M7 13h8' stroke='%23e8590c' stroke-width='3.5'/%3E%3C/svg%3E";

/// The script and the style sheet of one kind of page.
pub struct Assets {
    script: String,
    style: String,
    policy: String,
}

impl Assets {
    /// Those that draw reports, and more. The last of `modules` starts the page, which may connect to `peers`.
    pub fn with(modules: &[&str], style: &str, peers: &str) -> Self {
        // A browser hashes the text after it has normalised the ends of lines.
        let script = String::from_iter(MODULES.iter().chain(modules).map(|it| without_imports(it)))
            .replace('\r', "");
        let style = (STYLES.concat() + style).replace('\r', "");
        let [script_hash, style_hash] =
            [&script, &style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; img-src data:; \
             connect-src {peers}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        );
        Self {
            script,
            style,
            policy,
        }
    }

    /// Each page repeats it, so that it also holds for a saved file.
    pub fn content_security_policy(&self) -> &str {
        &self.policy
    }

    /// `plain` is shown where scripts are off.
    pub fn page(&self, title: &str, data: &impl Serialize, plain: &str) -> String {
        format!(
            include_str!("page.html"),
            title = escape::html(title),
            policy = self.policy,
            icon = ICON,
            style = self.style,
            plain = escape::html(plain),
            data = escape::embedded_json(&json(data)),
            script = self.script,
        )
    }
}

/// A module's imports stand together at its top, behind its opening comment.
fn without_imports(module: &str) -> &str {
    let last = module.rfind("\nimport ").map(|start| &module[start..]);
    last.and_then(|rest| rest.split_once(';'))
        .map_or(module, |(_, body)| body)
}
