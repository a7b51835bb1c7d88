//! The ways in which an analysis fails, and remarks on the lines of a source.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no report. Every message is in plain words, for the caller.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An option is wrong, such as an unknown CPU.
    #[error("{0}")]
    Request(String),
    /// The source is at fault. `diagnostics` names the lines, where there are any to name.
    #[error("{detail}")]
    Source {
        detail: String,
        diagnostics: Vec<Diagnostic>,
    },
    /// The input is past a stated limit, which the message names.
    #[error("{0}")]
    Limit(String),
    /// The deadline passed, or the caller has gone.
    #[error("the analysis was stopped before it finished")]
    Stopped,
}

impl Error {
    /// The most faulty lines that one error lists.
    pub const MAX_DIAGNOSTICS: usize = 50;

    /// A fault of the source as a whole.
    pub fn of_source(detail: impl Into<String>) -> Self {
        Self::Source {
            detail: detail.into(),
            diagnostics: Vec::new(),
        }
    }

    /// Faults on some lines, summed up by the first.
    pub fn of_lines(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.truncate(Self::MAX_DIAGNOSTICS);
        let detail = diagnostics.first().map_or_else(String::new, |first| {
            format!("line {}: {}", first.line, first.message)
        });
        Self::Source {
            detail,
            diagnostics,
        }
    }

    /// For faults in a disassembly or a compiler's output, which only a report would show the caller.
    pub fn without_lines(self) -> Self {
        match self {
            Self::Source {
                mut diagnostics, ..
            } if !diagnostics.is_empty() => {
                diagnostics.iter_mut().for_each(|it| it.line = 0);
                Self::Source {
                    detail: diagnostics[0].message.clone(),
                    diagnostics,
                }
            }
            other => other,
        }
    }
}

/// A remark on one line of the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Diagnostic {
    pub severity: Severity,
    /// Counts from 1 in the text as sent; 0 if it concerns no line of that.
    pub line: u32,
    pub message: String,
}

/// How far a diagnostic affects the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// The numbers rest on an estimate.
    Warning,
    /// Some code has no numbers.
    Error,
}

impl Diagnostic {
    pub fn new(severity: Severity, line: u32, message: impl Into<String>) -> Self {
        Self {
            severity,
            line,
            message: message.into(),
        }
    }

    pub fn error(line: u32, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, line, message)
    }

    /// Keeps the gravest of the remarks on some `things`, and says how many others there are.
    pub fn abridge(diagnostics: &mut Vec<Self>, things: &str) {
        if diagnostics.len() > Error::MAX_DIAGNOSTICS {
            diagnostics.sort_by_key(|it| std::cmp::Reverse(it.severity));
            let rest = diagnostics.split_off(Error::MAX_DIAGNOSTICS - 1);
            let message = format!("{} more remarks on {things} are left out", rest.len());
            diagnostics.push(Self::new(rest[0].severity, 0, message));
        }
    }
}
