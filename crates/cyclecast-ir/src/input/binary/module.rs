//! One object file or linked file, loaded and ready to be decoded.

use std::sync::Arc;

use object::{BinaryFormat, Object, ObjectKind, ObjectSymbol};

use super::dwarf::{self, DebugInformation};
use super::feed::{self, Excerpt};
use super::file::Parsed;
use super::image::{Image, Symbol};
use super::load;
use super::placement::Placement;
use crate::input::builder::Task;
use crate::input::choice::{address_in, read_chosen};
use crate::ir::{Error, Program, Result};
use crate::options::ReadOptions;

pub(super) struct Module<'data> {
    /// Empty unless it is a member of an archive.
    pub name: String,
    pub image: Arc<Image<'data>>,
    placement: Placement<'data>,
    parsed: Parsed<'data>,
    debug_file: Option<Parsed<'data>>,
}

impl<'data> Module<'data> {
    pub(super) fn load(
        name: String,
        parsed: Parsed<'data>,
        debug_file: Option<Parsed<'data>>,
        options: ReadOptions,
        task: Task,
    ) -> Result<Self> {
        let (mut image, placement) = load::image(&parsed, debug_file.as_ref(), task)?;
        // Only decoding tells the leaves in a gap apart, and then the others are not read.
        if let Some(leaf) = options.function.and_then(address_in)
            && image.has_unlisted_leaves
            && image.is_in_gap(leaf)
        {
            image.symbols.push(Symbol::of_unnamed_function(leaf, 0));
            image.sort();
        }
        Ok(Self {
            name,
            image: Arc::new(image),
            placement,
            parsed,
            debug_file,
        })
    }

    pub(super) fn is_linked(&self) -> bool {
        self.parsed.file.kind() != ObjectKind::Relocatable
    }

    /// The kernel maps an executable that is not position independent where it was linked.
    pub(super) fn has_fixed_addresses(&self) -> bool {
        (self.parsed.file.kind(), self.parsed.file.format())
            == (ObjectKind::Executable, BinaryFormat::Elf)
    }

    /// Reads it as a whole program.
    pub(super) fn read(&self, options: ReadOptions, task: Task) -> Result<Program<'data>> {
        let is_stripped = || {
            self.described()
                .file
                .symbols()
                .all(|it| !it.is_definition())
        };
        let program = read_chosen(options.function, |choice| {
            self.with_lines(self.decode(None, Task { choice, ..task })?, task)
        });
        program.map_err(|error| match error {
            Error::Request(unknown) if is_stripped() => Error::Request(format!(
                "{unknown}. The file is stripped, so functions that it does not export are called \
                 `sub_ADDRESS`: name one of those, or send the file with its symbols"
            )),
            other => other,
        })
    }

    pub(super) fn decode(&self, excerpt: Option<&Excerpt>, task: Task) -> Result<Program<'data>> {
        feed::read(&self.image, excerpt, task)
    }

    pub(super) fn with_lines(
        &self,
        mut program: Program<'data>,
        task: Task,
    ) -> Result<Program<'data>> {
        let source = DebugInformation {
            file: &self.described().file,
            size: self.described().bytes.len(),
            image: &self.image,
            placement: &self.placement,
        };
        dwarf::annotate(&mut program, source, task.stop)?;
        Ok(program)
    }

    /// The file that has its symbols and debugging information.
    fn described(&self) -> &Parsed<'data> {
        self.debug_file.as_ref().unwrap_or(&self.parsed)
    }
}
