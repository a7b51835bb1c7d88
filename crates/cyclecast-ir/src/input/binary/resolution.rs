//! Which definition each global name of a module stands for, as a linker would decide.
//!
//! A folder may hold several programs, so that a name has several strong definitions. The nearest by
//! path is taken then.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::module::Module;
use crate::input::scan::excerpt;
use crate::ir::{Definition, Diagnostic, Program, Severity, SymbolId};

/// How many definitions of one name are weighed.
const MAX_CANDIDATES: usize = 256;

pub(super) struct Resolution {
    /// What each symbol stands for. Those of all parts are numbered on from one to the next.
    pub symbols: Vec<SymbolId>,
    pub ambiguities: Vec<Diagnostic>,
}

/// The definitions of each global name, the strong ones first.
pub(super) struct Definitions<'a, Value>(HashMap<&'a str, Vec<Candidate<'a, Value>>>);

pub(super) struct Candidate<'a, Value> {
    module: &'a Module<'a>,
    is_weak: bool,
    pub value: Value,
}

impl<'a, Value> Definitions<'a, Value> {
    /// `value` is told what came with a module, and an address in that.
    pub(super) fn of<With>(
        modules: impl Iterator<Item = (&'a Module<'a>, With)>,
        value: impl Fn(&With, u64) -> Value,
    ) -> Self {
        let mut all: HashMap<&str, Vec<Candidate<Value>>> = HashMap::default();
        for (module, with) in modules {
            for global in &module.image.globals {
                if let Some(address) = global.address {
                    all.entry(global.name).or_default().push(Candidate {
                        module,
                        is_weak: global.is_weak,
                        value: value(&with, address),
                    });
                }
            }
        }
        for candidates in all.values_mut() {
            candidates.sort_by_key(|it| (it.module.is_linked(), it.is_weak));
            candidates.truncate(MAX_CANDIDATES);
        }
        Self(all)
    }

    /// The definition that `user` gets, and another module whose strong one would do as well.
    pub(super) fn choose(
        &self,
        user: &Module,
        name: &str,
    ) -> Option<(&Candidate<'a, Value>, Option<&'a Module<'a>>)> {
        let rank = |it: &&Candidate<Value>| {
            let folders = user
                .name
                .split(['/', '('])
                .zip(it.module.name.split(['/', '(']));
            let shared = folders.take_while(|(one, other)| one == other).count();
            (it.module.is_linked(), it.is_weak, Reverse(shared))
        };
        // What is linked already can import only from shared libraries.
        let mut possible =
            (self.0.get(name)?.iter()).filter(|it| it.module.is_linked() || !user.is_linked());
        let best = possible.clone().min_by_key(rank)?;
        let is_rival =
            |it: &&Candidate<Value>| it.module.name != best.module.name && rank(it) == rank(&best);
        let rival = possible.find(is_rival).filter(|_| !best.is_weak);
        Some((best, rival.map(|it| it.module)))
    }
}

pub(super) fn resolve<'a>(parts: &'a [(&'a Module<'a>, Program<'a>)]) -> Resolution {
    let mut labelled: Vec<(&Module, HashMap<u64, SymbolId>)> = Vec::new();
    // The weak functions that have no other name, by which a call could mean them whatever is linked.
    let mut replaceable: Vec<(&Module, &str, SymbolId)> = Vec::new();
    let mut symbols: Vec<SymbolId> = Vec::new();
    for (module, program) in parts {
        let first = symbols.len() as u32;
        let labels = labels_by_address(program, first);
        symbols.extend((first..).take(program.symbols.len()).map(SymbolId));
        for global in &module.image.globals {
            let Some(address) = global.address else {
                continue;
            };

            let second_name = module.image.symbols_from(address).get(1);
            if global.is_weak
                && !module.is_linked()
                && second_name.is_none_or(|it| it.address > address)
            {
                replaceable.extend(labels.get(&address).map(|&it| (*module, global.name, it)));
            }
        }
        labelled.push((module, labels));
    }
    // Data has no symbol here, and nor has code that was not read.
    let definitions = Definitions::of(labelled.into_iter(), |labels, address| {
        labels.get(&address).copied()
    });
    for (module, name, weak) in replaceable {
        let first = &definitions.0[name][0];
        if !first.is_weak && !first.module.is_linked() {
            let strong = definitions.choose(module, name).and_then(|it| it.0.value);
            symbols[weak.0 as usize] = strong.unwrap_or(weak);
        }
    }

    let mut externals: HashMap<&str, SymbolId> = HashMap::default();
    let (mut ambiguous, mut ambiguities) = (HashSet::default(), Vec::new());
    let mut ids = symbols.iter_mut();
    for (module, program) in parts {
        let globals = HashSet::from_iter(module.image.globals.iter().map(|it| it.name));
        for (symbol, id) in program.symbols.iter().zip(&mut ids) {
            let name = program.text(symbol.name);
            if symbol.definition != Definition::Elsewhere || !globals.contains(name) {
                continue;
            }
            let chosen = definitions.choose(module, name);
            let Some((
                &Candidate {
                    module: taken,
                    value: Some(code),
                    ..
                },
                rival,
            )) = chosen
            else {
                *id = *externals.entry(name).or_insert(*id);
                continue;
            };
            *id = code;
            if let Some(rival) = rival.filter(|_| ambiguous.insert(name)) {
                let [name, taken, rival] = [name, &taken.name, &rival.name].map(excerpt);
                let message = format!(
                    "`{name}` is defined in both {taken} and {rival}; calls from other members go to the first"
                );
                ambiguities.push(Diagnostic::new(Severity::Warning, 0, message));
            }
        }
    }
    Resolution {
        symbols,
        ambiguities,
    }
}

/// Their ids count from `first`. A function's symbol wins over other labels.
fn labels_by_address(program: &Program, first: u32) -> HashMap<u64, SymbolId> {
    let all = (0..program.symbols.len() as u32).map(SymbolId);
    let functions = program.functions.iter().filter_map(|it| it.symbol);
    let label = |id: SymbolId| match program.symbol(id).definition {
        Definition::Code(index) => Some((
            *program.addresses.get(index as usize)?,
            SymbolId(first + id.0),
        )),
        _ => None,
    };
    all.chain(functions).filter_map(label).collect()
}
