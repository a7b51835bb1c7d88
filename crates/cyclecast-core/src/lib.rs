//! The analyses of cyclecast, without its service and command line.
//!
//! [`analysis::analyze`] turns a source and [`options::Options`] into an [`api::Report`], [`compare::compare`]
//! judges two versions of a source, and [`render`] shows either. The crate `cyclecast` re-exports these modules, and
//! has an example.

pub mod analysis;
pub mod api;
pub mod compare;
pub mod options;
pub mod render;
pub use cyclecast_ir::ir;

mod advice;
mod elements;
mod report;
mod symbolic;

#[doc(hidden)]
pub mod cfg;
#[doc(hidden)]
pub mod cost;
#[doc(hidden)]
pub mod frequency;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod schedule;
#[doc(hidden)]
pub mod survey;
#[doc(hidden)]
pub use cyclecast_ir::{compile, input, isa, tables};
