//! The steps of a memory access: its load, its store, and the wait of one for the other.

use super::{Current, Lowering, Results};
use crate::ir::{Access, Bank, Control, Instruction, Kind, Role, Traits};
use crate::machine::{Behaviour, Use};
use crate::pipeline::addresses::Value;
use crate::pipeline::graph::memory::{Fit, Source, Traffic};
use crate::pipeline::graph::{Edge, Notes};

const WORD_BYTES: u16 = 4;
/// Cycles for a write to the cache, and for the one that parts it from the last.
const TWO_WRITES: f32 = 2.0;
/// Instructions on each side among which an access is compared with others.
const NEIGHBOURS: usize = 32;
/// A store from more instructions back is in the cache by the time of the load, unless its data is late.
const BLOCKING_REACH: usize = 24;

impl<'a> Lowering<'a, '_> {
    pub(super) fn is_split(&self, current: Current, access: Access) -> bool {
        access.size.is_some()
            && !self.parameters.memory_ports.is_empty()
            && !current.instruction.traits.contains(Traits::ATOMIC)
            && !current.timing.behaviour.contains(Behaviour::WHOLE)
    }

    /// A load, an operation and a store, as far as it has them. Also returns its slots.
    pub(super) fn split(&mut self, current: Current<'a>, access: Access) -> (Results, u16) {
        let Current {
            instruction,
            timing,
            ..
        } = current;
        let own: smallvec::SmallVec<[Use; 4]> = (timing.uses.iter().copied())
            .filter(|held| !self.is_memory_port(held))
            .collect();
        let mut results = access.load.then(|| self.load(current, access));
        let operates = !own.is_empty()
            || match access.store {
                true => false,
                false => !access.load || self.inputs(current).next().is_some(),
            };
        if operates {
            let usual_load = self.load_latency(instruction, access) * u16::from(access.load);
            let included = match timing.folded_load {
                Some(0) => 0,
                load => load.unwrap_or(usual_load) + u16::from(access.store),
            };
            let is_work = access.load && !own.is_empty();
            let limits = (
                i32::from(is_work),
                if own.is_empty() { 0 } else { i32::MAX },
            );
            let shift = -i32::from(included);
            let latency = (i32::from(timing.latency) + shift).clamp(limits.0, limits.1);
            let step = self.follow(results, latency as u32);
            if !current.needs_no_unit {
                self.graph.add_demands(&own, 1);
            }
            self.read_data(current, true, 0);
            results = Some(Results {
                step,
                shift,
                limits,
                behaviour: timing.behaviour,
            });
        }
        if access.store {
            let step = self.follow(results, 1);
            self.store(current, access);
            if !operates {
                self.read_data(current, true, 0);
            }
            results.get_or_insert(Results::after(step, 1));
        }
        let results = results.expect("an instruction that does not access memory operates");
        (results, self.fused_slots(current, access, &own))
    }

    fn is_memory_port(&self, held: &Use) -> bool {
        let mut ports = self.parameters.memory_ports.iter();
        ports.any(|port| port.resource == held.resource)
    }

    /// Begins a step that waits for an earlier one of the same instruction.
    fn follow(&mut self, earlier: Option<Results>, latency: u32) -> u32 {
        let step = self.graph.begin_step(latency);
        if let Some(Results { step: from, .. }) = earlier {
            self.graph.add_input(Edge {
                from,
                distance: 0,
                delay: self.graph.steps[from as usize].latency as f32,
                via: None,
            });
        }
        step
    }

    fn load_latency(&self, instruction: &Instruction, access: Access) -> u16 {
        match (is_vector(instruction), bytes(access)) {
            (false, _) => self.parameters.load_latency,
            (true, ..32) => self.parameters.vector_load_latency,
            (true, 32..) => self.parameters.wide_load_latency,
        }
    }

    fn load(&mut self, current: Current<'a>, access: Access) -> Results {
        let (parameters, instruction) = (self.parameters, current.instruction);
        let index_latency = access.address.index.map_or(0, |_| {
            parameters.index_latency
                + parameters.scale_latency * u16::from(access.address.scale > 1)
        });
        let usual = self.load_latency(instruction, access) + index_latency;
        let extra = self.graph.settings.extra_load_latency(self.graph.machine);
        let latency = (i32::from(usual) + extra).max(0);
        let step = self.graph.begin_step(latency as u32);
        let ports = match is_vector(instruction) {
            true => &parameters.vector_load_ports,
            false => &parameters.load_ports,
        };
        (self.graph).add_demands(ports, pieces(access, parameters.load_bytes));
        let again = self.straddles(current, access);
        self.graph.add_demands(ports.last(), again);
        self.read_address(current, None);
        self.read_stored(current, latency);
        Results::after(step, latency)
    }

    /// The cycles that an access gains, or loses, if its base has itself just been loaded.
    pub(super) fn pointer_chase_slack(&self, current: Current) -> i16 {
        let (parameters, instruction) = (self.parameters, current.instruction);
        let Some(Access { address, .. }) = instruction.memory else {
            return 0;
        };
        let is_simple = address.index.is_none()
            && (0..2048).contains(&{ address.offset })
            && instruction.kind == Kind::Load;
        let is_rival = |previous: &&Instruction| {
            let base = previous.memory.and_then(|it| it.address.base);
            let is_kept = base.is_some_and(|base| !previous.writes.contains(base));
            previous.loads() && previous.kind != Kind::Load && base == address.base && is_kept
        };
        let (gain, delay) = (parameters.pointer_chase_gain, parameters.second_load_delay);
        let gains = gain > 0 && is_simple && !is_vector(instruction);
        let loses = delay > 0 && self.body[..current.place].last().is_some_and(is_rival);
        (gain * u16::from(gains)) as i16 - (delay * u16::from(loses)) as i16
    }

    /// The extra turns of a vector access that is out of step with a neighbour from the same registers, as in a stencil.
    /// They cannot both be aligned, and the one at a round offset is taken to be. Once in so many bytes, it crosses a line.
    fn straddles(&mut self, current: Current, access: Access) -> u16 {
        let (line, size, address) = (
            self.parameters.straddle_bytes,
            bytes(access),
            access.address,
        );
        if line == 0 || size < 16 || address.base.is_none() {
            return 0;
        }
        let phase = |access: Access| access.address.offset.rem_euclid(size.into());
        let is_out_of_step = |other: Access| {
            let is_related =
                (other.address.base, other.address.index) == (address.base, address.index);
            is_related && bytes(other) == size && phase(other) != phase(access)
        };
        let near = self.body[current.place.saturating_sub(NEIGHBOURS)..]
            .iter()
            .take(2 * NEIGHBOURS);
        if phase(access) == 0 || !near.filter_map(|it| it.memory).any(is_out_of_step) {
            return 0;
        }
        self.notes |= Notes::MISALIGNED;
        let passed = self.misaligned_bytes + size;
        self.misaligned_bytes = passed % line;
        passed / line
    }

    fn store(&mut self, current: Current<'a>, access: Access) {
        let parameters = self.parameters;
        let ports = match access.address.index {
            Some(_) if !parameters.indexed_store_ports.is_empty() => {
                &parameters.indexed_store_ports
            }
            _ => &parameters.store_ports,
        };
        let has_address = access.load && parameters.reuses_address;
        self.graph.add_demands(ports, u16::from(!has_address));
        let pieces = pieces(access, parameters.store_bytes);
        self.graph.add_demands(&parameters.store_data_ports, pieces);
        if is_vector(current.instruction) {
            (self.graph).add_demands(&parameters.vector_store_ports, pieces);
        }
        if self.traffic.get(current.place).is_some_and(|it| it.commits) {
            let writes = 1 + self.straddles(current, access);
            self.graph.add_demands(&parameters.commit_ports, writes);
        }
        self.read_address(current, None);
    }

    /// The slots of a split instruction, whose operation takes the ports `own`.
    fn fused_slots(&mut self, current: Current, access: Access, own: &[Use]) -> u16 {
        let (timing, traits) = (current.timing, current.instruction.traits);
        if !self.parameters.micro_fusion {
            return timing.uops;
        }
        // LLVM's counts are uneven in whether they include the access; its ports are not.
        let port_cycles: u16 = own.iter().map(|held| held.release).sum();
        let operations = port_cycles.min(timing.uops.saturating_sub(access.load.into()).max(1));
        let has_pair = access.store || (access.load && operations > 0);
        let stays_apart = timing.behaviour.contains(Behaviour::UNFUSED)
            || traits.contains(Traits::IMMEDIATE | Traits::PC_RELATIVE);
        if has_pair && !stays_apart {
            let unlaminates = timing.behaviour.contains(Behaviour::UNLAMINATES);
            self.notes |= match access.address.index {
                Some(_) if unlaminates => Notes::UNLAMINATED,
                _ => Notes::MICRO_FUSED,
            };
        }
        let apart = u16::from(has_pair && stays_apart);
        (operations.max(access.load.into()) + u16::from(access.store) + apart).max(1)
    }

    /// Makes the last step, whose load takes `load_latency`, wait for the store that it reads.
    pub(super) fn read_stored(&mut self, current: Current, load_latency: i32) {
        let Some(source) = self.traffic.get(current.place).and_then(|it| it.source) else {
            return;
        };
        // The in-order engine remembers only the latest run of each instruction.
        let is_latest = source.distance == u16::from(source.store as usize >= current.place);
        if self.graph.machine.is_in_order() && !is_latest {
            return;
        }
        let (cycles, note) = self.forwarding(current.instruction, source);
        let delay = cycles - load_latency as f32;
        let floor = if self.graph.machine.is_in_order() {
            0.0
        } else {
            f32::MIN
        };
        self.notes |= note;
        let between =
            usize::from(source.distance) * self.body.len() + current.place - source.store as usize;
        if note == Notes::FORWARDING_FAILS && between <= BLOCKING_REACH {
            self.graph
                .add_demands(&self.parameters.failed_forwarding_ports, 1);
        }
        self.forwarded.push(self.graph.edges.len());
        self.graph.add_input(Edge {
            from: source.store,
            distance: source.distance,
            delay: delay.max(floor),
            via: None,
        });
    }

    fn forwarding(&self, load: &Instruction, source: Source) -> (f32, Notes) {
        let (parameters, store) = (self.parameters, self.body[source.store as usize]);
        let fails = match source.fit {
            Fit::Exact | Fit::Inside => false,
            Fit::Half => !parameters.forwards_halves,
            Fit::Partial => true,
        };
        if fails && parameters.failed_forwarding > 0.0 {
            return (parameters.failed_forwarding, Notes::FORWARDING_FAILS);
        }
        if is_vector(load) || is_vector(store) {
            let cycles = parameters.vector_forwarding.max(parameters.forwarding);
            return (cycles, Notes::FORWARDED_FROM_STORE);
        }
        let on_stack = load.memory.is_some_and(|Access { address, .. }| {
            address.base == Some(self.convention.stack_pointer) && address.index.is_none()
        });
        let is_loop = self
            .body
            .last()
            .is_some_and(|last| last.control != Control::Next);
        let is_narrow = load.memory.is_some_and(|it| bytes(it) < WORD_BYTES);
        let is_served = match parameters.renaming_goes_by_registers {
            true => {
                let mut operands = load.operands.iter();
                (source.is_alike || is_loop && source.fit == Fit::Exact)
                    && !(is_narrow && operands.any(|it| it.size >= 4 && it.role == Role::Write))
            }
            false => {
                source.fit == Fit::Exact && (load.kind == Kind::Load || load.stores()) && !is_narrow
            }
        };
        let is_renamed = parameters.memory_renaming
            && (on_stack || is_loop || !parameters.renaming_is_learnt)
            && is_served
            && (load.memory).is_some_and(|it| it.address.base.is_some());
        match is_renamed {
            true => (0.0, Notes::RENAMED_THROUGH_MEMORY),
            false => (parameters.forwarding, Notes::FORWARDED_FROM_STORE),
        }
    }

    /// A cache that checks whole words must read one back to change a part of it, and cannot overlap two such changes.
    pub(super) fn narrow_store(&mut self, current: Current) {
        let cycles = self.parameters.narrow_store_cycles;
        if cycles == 0 || self.narrow_start(current.place).is_none() {
            return;
        }
        self.auxiliary_step(0);
        if let Some((store, distance, gap)) = self.last_write_nearby(current.place) {
            let same_word = 1.0 - gap as f32 / f32::from(WORD_BYTES);
            self.rewritten.push(self.graph.edges.len());
            self.graph.add_input(Edge {
                from: store as u32,
                distance,
                delay: f32::from(cycles) * same_word + TWO_WRITES * (1.0 - same_word),
                via: None,
            });
            self.notes |= Notes::REWRITES_PART_OF_A_WORD;
        }
    }

    /// Where an instruction stores, if that is less than a word.
    fn narrow_start(&self, place: usize) -> Option<Value> {
        let location = self.traffic.get(place)?.location?;
        (location.size < WORD_BYTES && self.body[place].stores()).then_some(location.start)
    }

    /// The latest narrow store that may share a word with the one at `place`, but not its write to the cache:
    /// its place, how many iterations back, and how many bytes away.
    fn last_write_nearby(&self, place: usize) -> Option<(usize, u16, u64)> {
        let start = self.narrow_start(place)?;
        let before = (0..place).rev().map(|other| (other, 0));
        let round = (place..self.body.len()).rev().map(|other| (other, 1));
        let mut is_apart = self.traffic[place].commits;
        for (other, distance) in before.chain(round).take(4 * NEIGHBOURS) {
            let Traffic {
                stride, commits, ..
            } = self.traffic[other];
            let moved = if distance == 0 { Some(0) } else { stride };
            let earlier = self
                .narrow_start(other)
                .filter(|it| is_apart && it.base == start.base);
            if let Some((earlier, moved)) = earlier.zip(moved) {
                let gap = start.offset.abs_diff(earlier.offset.wrapping_sub(moved));
                if gap < WORD_BYTES.into() {
                    return Some((other, distance, gap));
                }
            }
            is_apart |= commits;
        }
        None
    }
}

pub fn is_vector(instruction: &Instruction) -> bool {
    let mut banks = instruction.operands.iter().map(|it| it.register.bank());
    banks.any(|bank| matches!(bank, Bank::Vector | Bank::Float))
}

fn bytes(access: Access) -> u16 {
    access.size.map_or(0, u16::from)
}

/// How many turns an access takes on a port that is `width` bytes wide.
fn pieces(access: Access, width: u16) -> u16 {
    match width {
        0 => 1,
        _ => bytes(access).div_ceil(width).max(1),
    }
}
