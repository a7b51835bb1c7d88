//! Which calls never return.

use std::ops::Range;

use super::PerFunction;
use super::callees::{Callee, function_at, labelled};
use super::transfers::ControlTransfers;
use super::{Cfg, Function, FunctionId};
use crate::ir::{Control, Kind, Program, Symbol, SymbolId, index_vec};

/// `named` says of each instruction whether a label that is in use stands before it.
pub(super) fn find(
    program: &Program,
    summaries: &PerFunction<ControlTransfers>,
    named: &[bool],
    cfg: &mut Cfg,
) {
    cfg.fatal = fatal_symbols(program, summaries, named);
    mark_returning(program, summaries, &cfg.fatal, &mut cfg.functions);
}

pub(super) fn never_returns(cfg: &Cfg, callee: Callee) -> bool {
    match callee {
        Callee::Local(id) => !cfg.functions[cfg.functions[id].owner].returns,
        Callee::External(symbol) => cfg.fatal[symbol.0 as usize],
        Callee::Unknown => false,
    }
}

/// What follows the calls of one function, in rising order of weight.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Sequel {
    /// Code that is also reached otherwise, which proves nothing.
    Label,
    FunctionEnd,
    /// Code that would be dead if the call did not return.
    Code,
}

/// For each symbol, whether it names a function defined elsewhere that never returns. Besides the well-known
/// ones, that is any that the compiler was told of: a call of it ends a function, and none has code of its own behind it.
fn fatal_symbols(
    program: &Program,
    summaries: &PerFunction<ControlTransfers>,
    named: &[bool],
) -> Vec<bool> {
    let elsewhere =
        |it: &Symbol| (it.is_omitted() && it.is_called_last).then_some(Sequel::FunctionEnd);
    let mut sequels: Vec<Option<Sequel>> = program.symbols.iter().map(elsewhere).collect();
    for (function, transfers_of) in program.functions.iter().zip(summaries) {
        for transfer in &transfers_of.transfers {
            if let Some(symbol) = transfer.symbol
                && labelled(program, symbol).is_none()
                && let seen = &mut sequels[symbol.0 as usize]
                && *seen != Some(Sequel::Code)
            {
                let rest = transfer.index as usize + 1..function.instructions.end as usize;
                *seen = (*seen).max(Some(match transfer.control.is_call() {
                    true => sequel(program, named, rest),
                    false => Sequel::Label,
                }));
            }
        }
    }
    let is_fatal = |(sequel, id): (Option<Sequel>, u32)| {
        sequel.is_some_and(|sequel| {
            sequel == Sequel::FunctionEnd || is_known_not_to_return(program, SymbolId(id))
        })
    };
    sequels.into_iter().zip(0..).map(is_fatal).collect()
}

/// `rest` is all that follows a call in its function.
fn sequel(program: &Program, named: &[bool], rest: Range<usize>) -> Sequel {
    for index in rest.clone() {
        let instruction = &program.instructions[index];
        if named[index] || instruction.control == Control::Trap {
            return Sequel::Label;
        } else if instruction.kind != Kind::Nop {
            return Sequel::Code;
        }
    }
    // The input may have been cut short.
    match rest.end == program.instructions.len() {
        true => Sequel::Label,
        false => Sequel::FunctionEnd,
    }
}

/// Sets [`Function::returns`] by walking each function once. A walk waits at a call until the callee
/// is known to return, so functions that only end in each other or in `abort` never get the mark.
fn mark_returning(
    program: &Program,
    summaries: &PerFunction<ControlTransfers>,
    fatal: &[bool],
    functions: &mut PerFunction<Function>,
) {
    let starts = program.functions.iter_enumerated();
    let starts = starts.map(|(part, function)| Resume::At(part, function.instructions.start));
    let pads = (program.symbols.iter().zip(0..))
        .filter(|(symbol, _)| symbol.landing_pad)
        .filter_map(|(_, id)| labelled(program, SymbolId(id)))
        .filter_map(|pad| Some(Resume::At(function_at(program, pad)?, pad)));
    let mut work: Vec<Resume> = starts.chain(pads).collect();
    let mut waiting: PerFunction<Vec<Resume>> = index_vec![Vec::new(); functions.len()];
    let mut seen = vec![false; program.instructions.len()];

    'work: while let Some(resume) = work.pop() {
        let (part, start) = match resume {
            Resume::At(part, start) => (part, start),
            Resume::Return(id) => {
                functions[id].returns = true;
                work.append(&mut waiting[id]);
                continue;
            }
        };
        let (owner, range) = (functions[part].owner, &program.functions[part].instructions);
        if functions[owner].returns
            || leaves_goroutine(program.function_name(&program.functions[owner]))
        {
            continue;
        }
        let (leave, transfers) = (Resume::Return(owner), &summaries[part].transfers);
        for transfer in &transfers[transfers.partition_point(|it| it.index < start)..] {
            if std::mem::replace(&mut seen[transfer.index as usize], true) {
                continue 'work;
            }
            let mut once_back = |then: Resume| match transfer.callee {
                Callee::Local(id) if !functions[functions[id].owner].returns => {
                    waiting[functions[id].owner].push(then);
                }
                Callee::External(symbol) if fatal[symbol.0 as usize] => {}
                _ => work.push(then),
            };
            let next = transfer.index + 1;
            match transfer.control {
                Control::Call | Control::IndirectCall if next == range.end => {}
                Control::Call | Control::IndirectCall => once_back(Resume::At(part, next)),
                Control::IndirectJump => once_back(leave),
                Control::Jump | Control::Branch(_) => {
                    let inside = |to: u32| {
                        let own = range.contains(&to).then_some(part);
                        let part = own.or_else(|| function_at(program, to))?;
                        (functions[part].owner == owner).then_some(Resume::At(part, to))
                    };
                    let target = transfer.symbol.and_then(|to| labelled(program, to));
                    match target.and_then(inside) {
                        Some(resume) => work.push(resume),
                        None => once_back(leave),
                    }
                }
                Control::Return => work.push(leave),
                Control::Next | Control::Trap => {}
            }
            if !matches!(transfer.control, Control::Branch(_)) {
                continue 'work;
            }
        }
        // The code runs on past the function's end.
        work.push(leave);
    }
}

#[derive(Clone, Copy)]
enum Resume {
    /// An instruction, and the function or `.cold` part that holds it.
    At(FunctionId, u32),
    Return(FunctionId),
}

/// Go's run time switches stacks in these. After `morestack` the caller starts again, which is no loop of its own.
fn leaves_goroutine(name: &str) -> bool {
    const STEMS: [&str; 6] = [
        "morestack",
        "panicIndex",
        "panicSlice",
        "panicBounds",
        "gopanic",
        "throw",
    ];
    name.strip_prefix("runtime.")
        .is_some_and(|it| STEMS.iter().any(|stem| it.starts_with(stem)))
}

/// Functions of the C, C++ and Rust run-time libraries that end the program or unwind.
fn is_known_not_to_return(program: &Program, symbol: SymbolId) -> bool {
    /// Without leading underscores, whose number differs between platforms.
    const NAMES: &[&str] = &[
        "Exit",
        "Unwind_Resume",
        "ZSt9terminatev",
        "abort",
        "assert_fail",
        "assert_func",
        "assert_perror_fail",
        "assert_rtn",
        "chk_fail",
        "clang_call_terminate",
        "cxa_bad_cast",
        "cxa_bad_typeid",
        "cxa_call_terminate",
        "cxa_call_unexpected",
        "cxa_pure_virtual",
        "cxa_rethrow",
        "cxa_throw",
        "cxa_throw_bad_array_new_length",
        "err",
        "errx",
        "exit",
        "fortify_fail",
        "longjmp",
        "longjmp_chk",
        "pthread_exit",
        "quick_exit",
        "siglongjmp",
        "stack_chk_fail",
        "std::terminate()",
        "thrd_exit",
        "verr",
        "verrx",
    ];
    /// Parts of C++ and Rust names, mangled or not.
    const PARTS: &[&str] = &[
        "__throw_",
        "__glibcxx_assert_fail",
        "__libcpp_verbose_abort",
        "_index_len_fail",
        "_index_order_fail",
        "_index_overflow_fail",
        "slice_index_fail",
        "slice_error_fail",
        "len_mismatch_fail",
        "panic_already_",
        "panic_access_error",
    ];
    /// Parts of Rust's paths, mangled and demangled.
    const PATHS: &[[&str; 2]] = &[
        ["4core9panicking", "core::panicking::"],
        ["9panicking11begin_panic", "::panicking::begin_panic"],
        ["13unwrap_failed", "::unwrap_failed"],
        ["13expect_failed", "::expect_failed"],
        ["18handle_alloc_error", "::handle_alloc_error"],
        ["7raw_vec12handle_error", "::raw_vec::handle_error"],
        [
            "7raw_vec17capacity_overflow",
            "::raw_vec::capacity_overflow",
        ],
        ["7process4exit", "std::process::exit"],
        ["7process5abort", "std::process::abort"],
    ];
    let name = program.text(program.symbol(symbol).name);
    let bare = name.trim_start_matches('_');
    let has_namespace = bare.starts_with(['Z', 'R']) || name.contains("::");
    let mut parts = PARTS.iter().chain(PATHS.as_flattened());
    NAMES.binary_search(&bare).is_ok()
        || leaves_goroutine(name)
        || has_namespace && parts.any(|part| name.contains(part))
}
