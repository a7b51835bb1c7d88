//! The answer to one request.

use serde::{Deserialize, Serialize};

use super::{Frequency, Schedule, Simulation};
use crate::ir::{Architecture, Diagnostic};

/// The analyses of one source, on each CPU that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Report {
    /// A hash of the source, the options and the version of the analyses.
    pub id: String,
    /// One for each target, in the order asked.
    pub results: Vec<TargetResult>,
    /// The code that the results' line numbers refer to. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
    /// The source as sent, where it was compiled first. Left out at `detail=summary`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiled_from: Option<String>,
}

/// The analyses on one CPU. Those that were not asked for are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct TargetResult {
    pub target: String,
    pub architecture: Architecture,
    /// Its index in `listings`. CPUs share one, unless each needed code of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<usize>,
    /// The functions of a large binary whose code is not shown: see the option `max_functions`. Left out if 0.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub omitted_functions: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulation: Option<Simulation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frequency: Option<Frequency>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The instructions of a program. For machine code and source languages, lines count in the
/// disassembly or the compiler's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Listing {
    /// In order. A line with several statements, or a macro, has an entry for each.
    pub lines: Vec<ListedLine>,
    /// The files that `origin` refers to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The lines that `inlined` refers to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined_lines: Vec<InlinedLine>,
}

/// One statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct ListedLine {
    pub line: u32,
    /// For machine code and listings, as in `0x1130`. In an object file, it is the offset in the section.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub text: String,
    /// The function that starts here, or a label that code or data refers to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Where the compiler says that it came from. What was inlined counts at the line that calls it, where the input tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<SourceLine>,
    /// For inlined machine code, its innermost line: an index into the listing's `inlined_lines`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlined: Option<u32>,
}

/// A line of a function that was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct InlinedLine {
    /// An index into the listing's `files`.
    pub file: u32,
    pub line: u32,
    /// The index of the inlined line that calls this function. Without one, the statement's `origin` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<u32>,
}

/// A line of a file that was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct SourceLine {
    /// An index into the listing's `files`.
    pub file: u32,
    pub line: u32,
}
