//! Reads the members of an archive as one program.

use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use rayon::prelude::*;

use super::archive::{self, Member, in_member};
use super::debug_file::{self, DebugLink};
use super::file::{self, Opened, Parsed};
use super::link::link;
use super::module::Module;
use super::spans;
use crate::input::builder::Task;

use crate::input::scan::excerpt;
use crate::ir::{Diagnostic, Error, Program, Result, Severity};
use crate::options::ReadOptions;

/// The members, by what they are.
#[derive(Default)]
struct Contents<'data> {
    code: Vec<(String, Parsed<'data>)>,
    debug_files: Vec<(String, Parsed<'data>)>,
    /// Why some code cannot be read.
    unfit: Vec<String>,
}

/// The members with code, and remarks on those that cannot be read.
pub(super) fn load<'data>(
    source: &'data [u8],
    options: ReadOptions,
    task: Task,
) -> Result<(Vec<Module<'data>>, Vec<Diagnostic>)> {
    let Contents {
        code,
        debug_files,
        unfit,
    } = open(source, task)?;
    let (partners, strays) = pair(&code, debug_files);
    let modules = (code.into_par_iter().zip(partners)).map(|((name, parsed), debug_file)| {
        Module::load(name.clone(), parsed, debug_file, options, task)
            .map_err(|it| in_member(&name, it))
    });
    let modules = (modules.collect::<Vec<_>>().into_iter()).collect::<Result<Vec<_>>>()?;
    if let Some(cause) = strays
        .first()
        .or(unfit.first())
        .filter(|_| modules.is_empty())
    {
        return Err(Error::of_source(cause));
    }
    let unfit = unfit.into_iter().map(|it| Diagnostic::error(0, it));
    let strays = strays
        .into_iter()
        .map(|it| Diagnostic::new(Severity::Note, 0, it));
    Ok((modules, unfit.chain(strays).collect()))
}

fn open<'data>(source: &'data [u8], task: Task) -> Result<Contents<'data>> {
    let members = archive::members(source, task.architecture, task.stop)?;
    let is_built = |it: &Member| file::is_binary(it.bytes) || file::is_named_as_object(&it.name);
    // Sources that were packed by mistake must not pass for a build without code.
    if !members.is_empty() && !members.iter().any(is_built) {
        return Err(Error::of_source(
            "the archive holds no object file, library or executable",
        ));
    }
    let mut contents = Contents::default();
    for Member { name, bytes } in members.into_iter().filter(is_built) {
        task.stop.check()?;
        let opened = if file::is_archive(bytes) {
            Opened::Unfit("this archive within an archive is not read".into())
        } else if !file::is_binary(bytes) {
            Opened::Unfit("this is no object file of a known format".into())
        } else {
            file::open(bytes, task.architecture).map_err(|it| in_member(&name, it))?
        };
        match opened {
            Opened::File(parsed) if !file::has_code(&parsed.file) => {}
            Opened::File(parsed) => contents.code.push((name, parsed)),
            Opened::DebugFile(parsed) => contents.debug_files.push((name, parsed)),
            Opened::Unfit(reason) => contents.unfit.push(format!("{}: {reason}", excerpt(&name))),
        }
    }
    Ok(contents)
}

/// The debug file of each member with code, and a remark on each that is left over.
fn pair<'data>(
    code: &[(String, Parsed)],
    debug_files: Vec<(String, Parsed<'data>)>,
) -> (Vec<Option<Parsed<'data>>>, Vec<String>) {
    let identify = |it: (_, Parsed<'data>)| (debug_file::identity(&it.1.file, it.1.bytes), it);
    let mut spare = HashMap::from_iter(debug_files.into_iter().map(identify));
    let mut partner = |parsed: &Parsed| {
        let link = (!spare.is_empty()).then(|| DebugLink::of_file(&parsed.file))??;
        spare.remove(&link.identity).map(|it| it.1)
    };
    let partners = code.iter().map(|it| partner(&it.1)).collect();
    let stray = |(name, _): (String, _)| {
        format!(
            "{}: this debug file belongs to no stripped file beside it",
            excerpt(&name)
        )
    };
    let mut strays = Vec::from_iter(spare.into_values().map(stray));
    strays.sort();
    (partners, strays)
}

pub(super) fn read<'data>(modules: &[Module<'data>], task: Task) -> Result<Program<'data>> {
    // One thread asks the choice, so that the names which it remembers are always the same.
    let is_chosen = |module: &&Module| {
        task.choice.is_none() || !spans::of(&module.image, task.choice).is_empty()
    };
    let chosen = Vec::from_iter(modules.iter().filter(is_chosen).map(|it| (it, ())));
    decode(
        &chosen,
        |module, ()| module.with_lines(module.decode(None, task)?, task),
        task,
    )
}

/// An error of a module, which says so if that is a member.
pub(super) fn in_named(name: &str, error: Error) -> Error {
    match name.is_empty() {
        true => error,
        false => in_member(name, error),
    }
}

/// Links what `read` makes of each module.
pub(super) fn decode<'data, Part: Sync>(
    modules: &[(&Module<'data>, Part)],
    read: impl Fn(&Module<'data>, &Part) -> Result<Program<'data>> + Sync,
    task: Task,
) -> Result<Program<'data>> {
    let total = AtomicUsize::new(0);
    let decode = |(module, part): &(&Module<'data>, Part)| {
        task.admit(total.load(Ordering::Relaxed))?;
        let program = read(module, part)?;
        total.fetch_add(program.instructions.len(), Ordering::Relaxed);
        Ok(program)
    };
    let programs: Vec<Result<Program>> = modules.par_iter().map(decode).collect();
    task.admit(total.into_inner())?;

    let (mut parts, mut faults) = (Vec::new(), Vec::new());
    for (&(module, _), program) in modules.iter().zip(programs) {
        match program.map_err(|error| in_member(&module.name, error)) {
            Ok(program) if !program.has_code() => {}
            Ok(program) => parts.push((module, program)),
            Err(Error::Source { detail, .. }) => faults.push(detail),
            Err(other) => return Err(other),
        }
    }
    if parts.is_empty() && !faults.is_empty() {
        return Err(Error::of_source(faults.remove(0)));
    }
    let mut program = link(parts, task)?;
    if !program.has_code() {
        let empty = Diagnostic::new(Severity::Warning, 1, "the input holds no instructions");
        program.diagnostics.push(empty);
    }
    let left_out =
        |fault: String| Diagnostic::error(0, fault + ", so this member goes without numbers");
    program.diagnostics.extend(faults.into_iter().map(left_out));
    Ok(program)
}
