//! A file of machine code, loaded and not yet decoded.

use super::file::{self, Opened};
use super::image::Role;
use super::members;
use super::module::Module;
use crate::input::builder::Task;
use crate::input::choice::read_chosen;
use crate::input::limits::{self, MAX_TEXT};
use crate::ir::{Architecture, Diagnostic, Error, Program, Result, Stop};
use crate::options::ReadOptions;

/// An object, a linked file, or an archive of them.
pub struct Binary<'data> {
    pub(super) architecture: Architecture,
    pub(super) modules: Vec<Module<'data>>,
    /// Otherwise there is one module, which keeps its own addresses and units.
    pub(super) needs_linking: bool,
    /// On the members that are not read.
    pub(super) remarks: Vec<Diagnostic>,
}

impl<'data> Binary<'data> {
    pub fn open(
        source: &'data [u8],
        architecture: Architecture,
        options: ReadOptions,
        stop: &Stop,
    ) -> Result<Self> {
        if source.len() > MAX_TEXT {
            return Err(limits::too_many(MAX_TEXT, "bytes"));
        }
        let task = Task::of(architecture, options, stop);
        let source = file::slice_for(source, architecture)?;
        if file::is_archive(source) {
            let (modules, remarks) = members::load(source, options, task)?;
            return Ok(Self {
                architecture,
                needs_linking: !matches!(&modules[..], [only] if only.is_linked()),
                modules,
                remarks,
            });
        }
        match file::open(source, architecture)? {
            Opened::File(file) => Ok(Self {
                architecture,
                modules: vec![Module::load(String::new(), file, None, options, task)?],
                needs_linking: false,
                remarks: Vec::new(),
            }),
            Opened::DebugFile(_) => Err(Error::of_source(
                "this is a debug file and holds no machine code: send it in a tar with the file that it describes",
            )),
            Opened::Unfit(reason) => Err(Error::of_source(reason)),
        }
    }

    pub fn code_bytes(&self) -> usize {
        let sections = self.modules.iter().flat_map(|it| &it.image.sections);
        let code = sections.filter(|it| it.role == Role::Code);
        code.map(|it| it.bytes.len()).sum()
    }

    /// All of it, or the function that `options` names.
    pub fn read(&self, options: ReadOptions, stop: &Stop) -> Result<Program<'data>> {
        let task = Task::of(self.architecture, options, stop);
        let program = match self.needs_linking {
            false => self.modules[0].read(options, task),
            true => read_chosen(options.function, |choice| {
                members::read(&self.modules, Task { choice, ..task })
            }),
        };
        Ok(self.with_remarks(program?))
    }

    pub(super) fn with_remarks(&self, mut program: Program<'data>) -> Program<'data> {
        if self.needs_linking || !self.remarks.is_empty() {
            program.diagnostics.extend_from_slice(&self.remarks);
            Diagnostic::abridge(&mut program.diagnostics, "members");
        }
        program
    }
}
