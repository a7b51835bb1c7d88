//! Says how fast code will run on a CPU, why, and how to make it faster.
//!
//! There are three entry points. [`analysis::analyze`] turns a source and [`options::Options`] into an
//! [`api::Report`], [`compare::compare`] judges two versions of a source, and [`render`] shows either.
//!
//! ```
//! use cyclecast::{analysis, ir::Stop, options::Options};
//!
//! let options = Options {
//!     targets: vec!["znver3".into()],
//!     ..Options::default()
//! };
//! let source = b"imul %rbx, %rax\nadd %rcx, %rax\n";
//! let report = analysis::analyze(source, &options, &Stop::default())?;
//!
//! let simulation = report.results[0].simulation.as_ref().unwrap();
//! assert_eq!(simulation.regions[0].cycles_per_iteration, 4.0);
//! # Ok::<(), cyclecast::ir::Error>(())
//! ```
//!
//! A call blocks until it is done, or until another thread raises its [`ir::Stop`]. A large program is
//! shared among the threads of the current rayon pool. The crate `cyclecast-core` has the same modules without
//! the dependencies of the service. Hidden modules are public for the project's own
//! tools, and may change; `docs/architecture.md` draws them.

pub use cyclecast_core::*;

#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only Linux records")
)]
mod baseline;
#[doc(hidden)]
pub mod cli;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod service;
