//! Turns what a user sent into a [`Program`].
//!
//! Each form of input has a small reader: [`assembly`], [`listing`], [`tools`] or [`binary`]. All of them feed
//! the one [`builder`], which hands statements to the instruction set.

mod assembly;
mod binary;
mod builder;
mod choice;
mod demangle;
pub mod limits;
mod listing;
mod relocation;
mod scan;
mod text;
mod tools;
mod wrong_format;

pub use binary::archive::thin_members;
pub use binary::debug_file::DebugLink;
pub use binary::file::{is_binary, is_named_as_object, is_tar};
pub use binary::fragments::{Fragments, statement_of};
pub use binary::function_table::{FunctionTable, Shard};
pub use binary::linked::{CodeLayout, LinkedFile};
pub use binary::whole::Binary;
pub use demangle::{demangle, hot_part, without_parameters};
pub use limits::MAX_INSTRUCTIONS;
pub use text::of as text_of;

use self::builder::{Draft, Task};
use self::choice::read_chosen;
use crate::ir::{Architecture, Error, Program, Result, Stop};
use crate::options::{Input, ReadOptions};

/// Reads `source` in the form that `options` names. Source languages must be compiled first.
///
/// An object or archive that is whole but holds no code is no error: see [`Program::has_code`].
pub fn read<'source>(
    source: &'source [u8],
    architecture: Architecture,
    options: ReadOptions,
    stop: &Stop,
) -> Result<Program<'source>> {
    if source.len() > limits::MAX_TEXT {
        return Err(limits::too_many(limits::MAX_TEXT, "bytes"));
    }
    let function = options.function;
    let task = Task::of(architecture, options, stop);
    if is_object(source, options) {
        return Binary::open(source, architecture, options, stop)?.read(options, stop);
    }
    let text = text::of(source);
    if options.input == Some(Input::Hex) {
        return read_chosen(function, |choice| {
            binary::hex::read(&text, Task { choice, ..task })
        });
    }
    let read = |architecture| {
        read_chosen(function, |choice| {
            read_text(
                &text,
                Task {
                    architecture,
                    choice,
                    ..task
                },
            )
        })
    };
    let draft = read(architecture)
        .map_err(|error| wrong_format::explain(error, &text, architecture, read))?;
    if wrong_format::hides_joined_lines(&text) {
        return Err(Error::of_source(wrong_format::JOINED_LINES));
    }
    Ok(draft.complete(text))
}

/// Whether [`read`] takes `source` for a [`Binary`].
pub fn is_object(source: &[u8], options: ReadOptions) -> bool {
    (options.input).map_or_else(|| is_binary(source), |input| input == Input::Object)
}

fn read_text(text: &str, task: Task) -> Result<Draft> {
    if let Some(dialect) = tools::detect(text, task) {
        return tools::read(text, dialect, task);
    }
    if listing::starts(text, task.architecture) {
        return listing::read(text, task);
    }
    match assembly::read(text, task) {
        Err(Error::Source { .. }) if listing::resembles(text, task.architecture) => {
            listing::read(text, task)
        }
        outcome => outcome,
    }
}
