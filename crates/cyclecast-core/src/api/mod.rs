//! The wire types: what callers receive, and what is stored. Their comments are the reference of the API.

mod check;
mod compare;
mod frequency;
mod loops;
mod report;
mod schedule;
mod simulation;
mod targets;

pub use check::*;
pub use compare::*;
pub use frequency::*;
pub use loops::*;
pub use report::*;
pub use schedule::*;
pub use simulation::*;
pub use targets::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
