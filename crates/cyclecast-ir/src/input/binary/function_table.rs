//! Where the functions of a binary lie, so that any few of them can be decoded without the rest.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::feed::Excerpt;
use super::image::{Image, Role};
use super::module::Module;
use super::operands::LastCalls;
use super::resolution::Definitions;
use super::whole::Binary;
use super::{members, spans};
use crate::input::builder::Task;
use crate::input::hot_part;
use crate::ir::{Definition, Location, Program, Result, Stop};
use crate::options::ReadOptions;

/// Its instructions about fit in a second-level cache, and it holds as much as a large source file.
const SHARD_BYTES: u64 = 32 << 10;

pub struct FunctionTable<'a, 'data> {
    binary: &'a Binary<'data>,
    task: Task<'a>,
    /// In order.
    extents: Vec<Extent>,
    /// The index of a function, and that of one of its `.cold` parts. In order.
    cold_parts: Vec<(usize, usize)>,
    definitions: Definitions<'a, Location>,
    /// For each module.
    last_calls: Vec<LastCalls>,
}

/// From the start of a function to that of the next.
struct Extent {
    start: Location,
    end: u64,
    /// Itself, unless it is a `.cold` part or a further copy of an inline function.
    owner: usize,
}

/// Some functions that lie next to each other in one module.
pub struct Shard(Range<usize>);

impl<'a, 'data> FunctionTable<'a, 'data> {
    pub fn of(binary: &'a Binary<'data>, options: ReadOptions, stop: &'a Stop) -> Self {
        let modules = &binary.modules;
        let ranges = modules.iter().zip(0..).flat_map(|(each, module)| {
            let ranges = spans::extents(&each.image).into_iter();
            ranges.map(move |it| (module, it))
        });
        let extents = ranges.zip(0..).map(|((module, addresses), owner)| Extent {
            start: Location {
                module,
                address: addresses.start,
            },
            end: addresses.end,
            owner,
        });
        let linked = modules.iter().zip(0..).filter(|_| binary.needs_linking);
        let mut table = Self {
            binary,
            task: Task::of(binary.architecture, options, stop),
            extents: extents.collect(),
            cold_parts: Vec::new(),
            definitions: Definitions::of(linked, |&module, address| Location { module, address }),
            last_calls: (modules.par_iter().map(|it| LastCalls::of(&it.image))).collect(),
        };
        table.merge_copies();
        table.attach_cold_parts();
        table
    }

    /// Each object has its own copy of the inline functions that it uses, and a linker keeps one.
    fn merge_copies(&mut self) {
        let mut firsts: HashMap<(&str, &[u8]), usize> = HashMap::default();
        for (each, module) in self
            .binary
            .modules
            .iter()
            .zip(0..)
            .filter(|it| !it.0.is_linked())
        {
            for global in each.image.globals.iter().filter(|it| it.is_weak) {
                let start = global.address.map(|address| Location { module, address });
                let Some(index) = start.and_then(|it| self.index_of(it)) else {
                    continue;
                };
                let Extent { start, end, .. } = self.extents[index];
                let code = &each.image.bytes_at(start.address)[..(end - start.address) as usize];
                let first = *firsts.entry((global.name, code)).or_insert(index);
                self.extents[index].owner = self.extents[first].owner;
            }
        }
    }

    fn attach_cold_parts(&mut self) {
        let named = |index: usize| {
            let Location { module, address } = self.extents[index].start;
            let symbols = self.module(module).image.symbols_from(address).iter();
            symbols
                .take_while(move |it| it.address == address)
                .map(move |it| (module, it))
        };
        let mut parts: HashMap<(u32, String), Vec<(usize, &str)>> = HashMap::default();
        for index in 0..self.extents.len() {
            if let Some((module, symbol)) = named(index).next()
                && let Some(stem) = hot_part(symbol.name)
            {
                parts
                    .entry((module, stem.into_owned()))
                    .or_default()
                    .push((index, symbol.unit));
            }
        }
        let mut pairs: Vec<(usize, usize)> = Vec::new();
        for index in (0..self.extents.len()).take_while(|_| !parts.is_empty()) {
            for (module, symbol) in named(index) {
                let namesakes = parts
                    .get(&(module, symbol.name.to_owned()))
                    .into_iter()
                    .flatten();
                let own = namesakes.filter(|it| symbol.unit.is_empty() || it.1 == symbol.unit);
                pairs.extend(own.map(|it| (index, it.0)));
            }
        }
        for (function, part) in pairs {
            if self.extents[part].owner == part {
                self.extents[part].owner = self.extents[function].owner;
                self.cold_parts.push((function, part));
            }
        }
    }

    fn module(&self, index: u32) -> &'a Module<'data> {
        &self.binary.modules[index as usize]
    }

    fn index_of(&self, start: Location) -> Option<usize> {
        self.extents
            .binary_search_by_key(&start, |it| it.start)
            .ok()
    }

    /// The function that a location belongs to.
    fn owner_of(&self, location: Location) -> Option<usize> {
        let before = &self.extents[..self.extents.partition_point(|it| it.start <= location)];
        let holds = |it: &&Extent| it.start.module == location.module && location.address < it.end;
        Some(before.last().filter(holds)?.owner)
    }

    fn is_function(&self, index: usize) -> bool {
        self.extents[index].owner == index
    }

    pub fn function_count(&self) -> usize {
        (0..self.extents.len())
            .filter(|&it| self.is_function(it))
            .count()
    }

    /// Where the function starts that a location belongs to, and its bytes.
    pub fn function_at(&self, location: Location) -> Option<(Location, u64)> {
        let Extent { start, end, .. } = self.extents[self.owner_of(location)?];
        Some((start, end - start.address))
    }

    /// The addresses that a module occupies if they are fixed, so that its code may hold them as plain numbers.
    pub fn fixed_addresses(&self, module: u32) -> Range<u64> {
        let sections = &self.module(module).image.sections;
        match (sections.first(), sections.last()) {
            (Some(first), Some(last)) if self.module(module).has_fixed_addresses() => {
                first.address..last.address + last.size
            }
            _ => 0..0,
        }
    }

    /// Together they hold every function.
    pub fn shards(&self) -> Vec<Shard> {
        let (mut shards, mut bytes) = (Vec::<Shard>::new(), SHARD_BYTES);
        for (index, extent) in self
            .extents
            .iter()
            .enumerate()
            .filter(|it| self.is_function(it.0))
        {
            let is_open = |it: &&mut Shard| {
                bytes < SHARD_BYTES && self.extents[it.0.start].start.module == extent.start.module
            };
            match shards.last_mut().filter(is_open) {
                Some(last) => last.0.end = index + 1,
                None => {
                    shards.push(Shard(index..index + 1));
                    bytes = 0;
                }
            }
            bytes += extent.end - extent.start.address;
        }
        shards
    }

    /// Without source lines.
    pub fn read_shard(&self, shard: &Shard) -> Result<Program<'data>> {
        let parts = self.with_cold_parts(shard.0.clone().filter(|&it| self.is_function(it)));
        let name = &self.module(parts[0].start.module).name;
        self.decode(&parts)
            .map_err(|it| members::in_named(name, it))
    }

    /// The functions that some locations belong to, as one program.
    pub fn read(&self, locations: impl IntoIterator<Item = Location>) -> Result<Program<'data>> {
        let parts = self.with_cold_parts(locations.into_iter().filter_map(|it| self.owner_of(it)));
        let by_module = parts.chunk_by(|one, next| one.start.module == next.start.module);
        let by_module = Vec::from_iter(by_module.map(|it| (self.module(it[0].start.module), it)));
        let read = |module: &Module<'data>, parts: &&[&Extent]| {
            module.with_lines(self.decode(parts)?, self.task)
        };
        let program = match &by_module[..] {
            [] => Program::empty(self.task.architecture),
            [(only, parts)] if !self.binary.needs_linking => read(only, parts)?,
            _ => members::decode(&by_module, read, self.task)?,
        };
        Ok(self.binary.with_remarks(program))
    }

    /// In order, and each once.
    fn with_cold_parts(&self, functions: impl Iterator<Item = usize>) -> Vec<&Extent> {
        let mut indices = Vec::from_iter(functions.flat_map(|function| {
            let parts = &self.cold_parts[self.cold_parts.partition_point(|it| it.0 < function)..];
            let parts = parts.iter().take_while(move |it| it.0 == function);
            parts.map(|it| it.1).chain([function])
        }));
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|it| &self.extents[it]).collect()
    }

    /// Of one module.
    fn decode(&self, parts: &[&Extent]) -> Result<Program<'data>> {
        let index = parts[0].start.module;
        let (module, ranges) = (
            self.module(index),
            parts.iter().map(|it| it.start.address..it.end),
        );
        let excerpt = Excerpt {
            module: index,
            ranges: ranges.collect(),
            last_calls: &self.last_calls[index as usize],
        };
        let mut program = module.decode(Some(&excerpt), self.task)?;
        if self.binary.needs_linking {
            self.locate_imports(module, &mut program);
        }
        Ok(program)
    }

    fn locate_imports(&self, module: &Module, program: &mut Program) {
        let is_code = |it: &Location| {
            let image: &Image = &self.module(it.module).image;
            image.role_at(it.address) == Some(Role::Code)
        };
        for symbol in program
            .symbols
            .iter_mut()
            .filter(|it| it.definition == Definition::Elsewhere)
        {
            let name = symbol.name.of(&program.rewritten);
            let defined = || Some(self.definitions.choose(module, name)?.0.value).filter(is_code);
            let kept = |it: Location| {
                self.index_of(it)
                    .map_or(it, |it| self.extents[self.extents[it].owner].start)
            };
            symbol.location = symbol.location.or_else(defined).map(kept);
        }
    }
}
