//! Pages that need no network: a shell, the data as JSON, and the scripts that draw it.

mod assets;
mod data;

use std::sync::LazyLock;

use super::overview::Overview;
use super::{Colour, escape, json, text};
use crate::api::{Comparison, Report};
use assets::{ICON, SCRIPT, STYLE};
use data::Data;

/// For the header of every page. Each page repeats it, so that it also holds for a saved file.
pub fn content_security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| policy("'self'"));
    &POLICY
}

pub fn playground() -> &'static str {
    static PAGE: LazyLock<String> = LazyLock::new(|| {
        let data = Data::playground();
        let plain = "The playground needs JavaScript; the API at /v1/analyze does not.";
        page("cyclecast", content_security_policy(), &data, plain)
    });
    &PAGE
}

pub fn report(report: &Report) -> String {
    let overview = Overview::of(report);
    let targets: Vec<_> = overview.targets().collect();
    let title = format!("cyclecast on {}", targets.join(", "));
    let plain = text::summary(&overview);
    page(&title, &policy("'none'"), &Data::of(&overview), &plain)
}

pub fn comparison(comparison: &Comparison) -> String {
    let plain = text::comparison(comparison, Colour::Plain);
    let data = Data::Comparison { comparison };
    page("cyclecast comparison", &policy("'none'"), &data, &plain)
}

/// Allows our own script and style sheet, and connections to `peers`.
fn policy(peers: &str) -> String {
    format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; img-src data:; connect-src {peers}; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        SCRIPT.hash, STYLE.hash
    )
}

/// `plain` is shown where scripts are off.
fn page(title: &str, policy: &str, data: &Data, plain: &str) -> String {
    format!(
        include_str!("page.html"),
        title = escape::html(title),
        policy = policy,
        icon = ICON,
        style = STYLE.text,
        plain = escape::html(plain),
        data = escape::embedded_json(&json(data)),
        script = SCRIPT.text,
    )
}
