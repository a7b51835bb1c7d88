//! Runs every opcode that qemu knows on random state, and holds it to its declared effects.
//!
//! Each instruction runs on two states that agree only in what it is said to read. It must change
//! nothing else than it is said to write, and write the same both times.

use std::collections::BTreeSet;
use std::ops::Range;

use cyclecast::ir::{
    Architecture, Bank, Condition, Control, Instruction, Register, RegisterSet, Role, Test,
};
use cyclecast::isa;
use fastrand::Rng;

use crate::state::{self, MEMORY, Runner, State};
use crate::{BOTH, assert_none, disassemble, read, words};

const ILLEGAL: u64 = 4;
const MIDDLE: u64 = MEMORY.start.midpoint(MEMORY.end);

/// Those whose effects depend on an operand that chance would not hit.
fn special_statements(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::AArch64 => {
            "mrs x1, nzcv; msr nzcv, x1; mrs x1, fpcr; msr fpcr, x1; mrs x1, fpsr; msr fpsr, x1; \
             mrs x1, dczid_el0; nop; paciasp; pacibz; pacia1716; autiasp; autib1716; xpaclri; bti c; \
             mov x1, sp; mov sp, x1; mov w1, w2; mov x1, xzr; sxtw x1, w2; lsl x1, x2, #3; \
             ubfiz x1, x2, #2, #32; and x1, x2, #0xff; cmp x1, x2; cmp x1, w2, sxtw; tst w1, w2; \
             cmn w1, #1; neg x1, x2; mov w1, #-2; mov w1, #0x55555555; \
             ldr z1, [x2, #-3, mul vl]; str z1, [x2]; ldr p1, [x2]; str p1, [x2, #3, mul vl]"
        }
        _ => {
            "frcsr a0; fscsr a0, a1; frrm a0; fsrm a0, a1; fsrmi 2; frflags a0; fsflags a0, a1; \
             csrr a0, vl; csrr a0, vtype; csrr a0, vlenb; csrr a0, vxrm; csrwi vxrm, 1; \
             csrr a0, vxsat; csrr a0, vcsr; csrw vcsr, a0; mv a0, a1; sext.w a0, a1; \
             zext.w a0, a1; zext.b a0, a1; neg a0, a1; negw a0, a1; li a0, -5; slli a0, a1, 3; \
             slli.uw a0, a1, 3; vsetvli zero, zero, e32, m1, ta, ma; vsetvli a0, a1, e8, m2, ta, ma"
        }
    }
}

#[test]
#[ignore = "needs qemu-user and gcc-aarch64-linux-gnu"]
fn aarch64_instructions_do_no_more_than_is_declared() {
    run_all(Architecture::AArch64, 6, 3900);
}

#[test]
#[ignore = "needs qemu-user and gcc-riscv64-linux-gnu"]
fn riscv_instructions_do_no_more_than_is_declared() {
    run_all(Architecture::RiscV64, 24, 850);
}

#[test]
#[ignore = "needs qemu-user and the cross compilers"]
fn an_effect_that_is_left_out_is_noticed() {
    let omissions: [fn(&mut Instruction); 3] = [
        |it| it.reads = it.reads - RegisterSet::of(Register::general(6)),
        |it| it.writes = RegisterSet::EMPTY,
        |it| it.memory.iter_mut().for_each(|it| it.store = false),
    ];
    for (architecture, text) in BOTH
        .into_iter()
        .zip(["swp x6, x7, [x8]", "amoswap.d x7, x6, (x8)"])
    {
        let (runner, mut random) = (Runner::new(architecture), Rng::with_seed(1));
        for omit in omissions {
            let trial = |_| Trial::new(architecture, "", text, omit, &mut random).unwrap();
            let trials: Vec<Trial> = (0..8).map(trial).collect();
            assert!(!run(&runner, &trials, &mut BTreeSet::new()).is_empty());
        }
    }
}

fn run_all(architecture: Architecture, each: usize, least: usize) {
    let (runner, mut random) = (Runner::new(architecture), Rng::with_seed(2));
    // qemu 7.2 aborts on the vector conversions that have a rounding mode of their own.
    // SVE's spills reach further than the memory, so they are among the special statements.
    let stems = ["CVT_RTZ", "CVT_ROD", "R_ZXI", "R_PXI"];
    let is_left_out = |name: &str| stems.iter().any(|stem| name.contains(stem));
    let words = words(architecture, each)
        .into_iter()
        .filter(|it| !is_left_out(&it.0));
    let mut statements: Vec<(String, String)> = words
        .filter_map(|(name, word)| Some((name, disassemble(architecture, word)?)))
        .collect();
    for text in special_statements(architecture).split("; ") {
        statements.extend(vec![(String::new(), text.to_owned()); 8]);
    }
    let (mut faults, mut ran) = (Vec::new(), BTreeSet::new());
    for statements in statements.chunks(2000) {
        let trial = |(name, text): &(String, String)| {
            Trial::new(architecture, name, text, |_| {}, &mut random)
        };
        let trials: Vec<Trial> = statements.iter().filter_map(trial).collect();
        faults.extend(run(&runner, &trials, &mut ran));
    }
    faults.dedup_by_key(|it| it.split(' ').next().map(str::to_owned));
    assert_none(&faults);
    println!("{} opcodes of {architecture} ran", ran.len());
    assert!(ran.len() >= least);
}

/// The faults. Adds the opcodes that ran to `ran`.
fn run(runner: &Runner, trials: &[Trial], ran: &mut BTreeSet<String>) -> Vec<String> {
    let results = runner.step(trials.iter().flat_map(|it| &it.before));
    let mut faults = Vec::new();
    for (trial, after) in trials.iter().zip(results.as_chunks::<2>().0) {
        // Only where the address is declared in full can it be kept within memory.
        let may_fault = trial.instruction.memory.is_some() && trial.exact_bytes().is_none();
        let verdict = match after.each_ref().map(State::signal) {
            [0, 0] => {
                ran.insert(trial.opcode.clone());
                trial.judge(after)
            }
            [ILLEGAL, _] | [_, ILLEGAL] => Ok(()),
            [first, second] if may_fault && first == second => Ok(()),
            signals => Err(format!("raises the signals {signals:?}")),
        };
        faults.extend(verdict.err().map(|it| format!("{}: {it}", trial.text)));
    }
    faults
}

struct Trial {
    architecture: Architecture,
    opcode: String,
    text: String,
    instruction: Instruction,
    before: [State; 2],
}

impl Trial {
    /// `None` for what would take the runner's register, or not come back to it.
    fn new(
        architecture: Architecture,
        opcode: &str,
        text: &str,
        alter: fn(&mut Instruction),
        random: &mut Rng,
    ) -> Option<Self> {
        let first = |text: &str| read(text, architecture).unwrap().instructions.remove(0);
        let mut text = text.to_owned();
        if let Control::Branch(_) = first(&text).control {
            // The runner notes that the next instruction was skipped.
            text = format!("{} 8", text.rsplit_once(' ')?.0);
        }
        let word = first(&text).encoding;
        let mut before = [(); 2].map(|()| State::random(architecture, word, random));
        let mut source = text.clone();
        if architecture == Architecture::RiscV64 {
            let vtype = before[0].get(Register::VECTOR_CONTROL, 1) as u32;
            let setter = disassemble(architecture, vtype << 20 | 0x7057)?;
            (source, text) = (
                format!("{setter}\n{text}"),
                format!("{text} after {setter}"),
            );
        }
        let mut instruction = read(&source, architecture).unwrap().instructions.pop()?;
        alter(&mut instruction);
        let touched = instruction.reads | instruction.writes;
        if touched.contains(state::reserved(architecture))
            || !matches!(instruction.control, Control::Next | Control::Branch(_))
        {
            return None;
        }
        aim(&instruction, &mut before[0], random)?;
        let mut trial = Self {
            architecture,
            opcode: opcode.to_owned(),
            text,
            instruction,
            before,
        };
        trial.share_inputs();
        Some(trial)
    }

    fn share_inputs(&mut self) {
        let loaded = self.bytes(self.instruction.loads());
        let [first, second] = &mut self.before;
        for register in state::registers(self.architecture) {
            if self.instruction.reads.contains(register) {
                second
                    .slot_mut(register)
                    .copy_from_slice(first.slot(register));
            }
        }
        second.memory_mut()[loaded.clone()].copy_from_slice(&first.memory()[loaded]);
    }

    fn exact_bytes(&self) -> Option<Range<usize>> {
        let access = self.instruction.memory.filter(|it| !it.inexact)?;
        let size = usize::from(access.size?.get());
        let start = (self.before[0].sum(access.address) - MEMORY.start) as usize;
        Some(start..start + size)
    }

    /// The part of memory that it may access, if it does so at all.
    fn bytes(&self, accesses: bool) -> Range<usize> {
        match accesses {
            true => self
                .exact_bytes()
                .unwrap_or(0..self.before[0].memory().len()),
            false => 0..0,
        }
    }

    fn judge(&self, after: &[State; 2]) -> Result<(), String> {
        for register in state::registers(self.architecture) {
            let name = isa::of(self.architecture).register_name(register);
            self.judge_register(register, after)
                .map_err(|fault| format!("{fault} {name}"))?;
        }
        self.judge_memory(after)?;
        Ok(self.judge_meaning(&after[0])?)
    }

    fn judge_register(&self, register: Register, after: &[State; 2]) -> Result<(), &str> {
        let (it, before) = (&self.instruction, &self.before);
        // qemu 7.2 lets many NEON instructions keep the upper part of an SVE register.
        let is_neon = self.architecture == Architecture::AArch64 && it.encoding >> 25 & 7 == 7;
        let size = if is_neon { 16 } else { 32 };
        let agree = after[0].slot(register)[..size] == after[1].slot(register)[..size];
        if it.writes.contains(register) {
            return require(agree, "reads something else for");
        }
        if register == Register::FLOAT_CONTROL && it.reads.contains(register) {
            let [old, new] =
                [&before[0], &after[0]].map(|it| [it.get(register, 0), it.get(register, 1)]);
            require(agree, "reads something else for")?;
            return require(
                old[0] == new[0] && old[1] & !new[1] == 0,
                "does more than set flags in",
            );
        }
        let is_kept = |run: usize| before[run].slot(register) == after[run].slot(register);
        require(is_kept(0) && is_kept(1), "writes")
    }

    fn judge_memory(&self, after: &[State; 2]) -> Result<(), &str> {
        let stored = self.bytes(self.instruction.stores());
        let (old, new) = (
            self.before.each_ref().map(State::memory),
            after.each_ref().map(State::memory),
        );
        for (old, new) in old.into_iter().zip(new) {
            let (start, end) = (stored.start, stored.end);
            require(
                old[..start] == new[..start] && old[end..] == new[end..],
                "stores elsewhere",
            )?;
        }
        let is_kept = |at: usize| old[0][at] == new[0][at] && old[1][at] == new[1][at];
        let agree = stored
            .into_iter()
            .all(|at| new[0][at] == new[1][at] || is_kept(at));
        require(agree, "reads something else for its store")
    }

    /// Its arithmetic and its comparison.
    fn judge_meaning(&self, after: &State) -> Result<(), &str> {
        let (it, before) = (&self.instruction, &self.before[0]);
        if let Some(sum) = it.arithmetic {
            let difference = before.sum(sum.value) ^ after.get(sum.destination, 0);
            require(difference << (64 - sum.bits) == 0, "computes another value")?;
        }
        let Some(comparison) = it.comparison.filter(|it| it.test != Test::Float) else {
            return Ok(());
        };
        let side = |value| Some(before.value(value)? << (64 - comparison.bits));
        let Some((left, right)) = side(comparison.left).zip(side(comparison.right)) else {
            return Ok(());
        };
        let result = match comparison.test {
            Test::And => left & right,
            _ => left.wrapping_sub(right),
        };
        let Control::Branch(condition) = it.control else {
            let negative_and_zero = result >> 63 << 1 | u64::from(result == 0);
            return require(
                after.get(Register::STATUS, 0) >> 30 == negative_and_zero,
                "compares otherwise",
            );
        };
        let holds = match condition {
            Condition::Equal => result == 0,
            Condition::NotEqual => result != 0,
            Condition::Less => (left as i64) < right as i64,
            Condition::GreaterOrEqual => left as i64 >= right as i64,
            Condition::Below => left < right,
            Condition::AboveOrEqual => left >= right,
            _ => return Err("has a condition that is not tested"),
        };
        require(holds == after.has_branched(), "branches otherwise")
    }
}

fn require(holds: bool, fault: &str) -> Result<(), &str> {
    holds.then_some(()).ok_or(fault)
}

/// Points its address at the middle of memory. `None` if one register is both base and index.
fn aim(instruction: &Instruction, state: &mut State, random: &mut Rng) -> Option<()> {
    let Some(access) = instruction.memory else {
        return Some(());
    };
    let parts = instruction
        .operands
        .iter()
        .filter(|it| it.role == Role::Address);
    for part in parts {
        let words = if part.register.bank() == Bank::Vector {
            4
        } else {
            1
        };
        // Without a scalar base, each element of a vector is one.
        let base = match access.address.base {
            None => [MIDDLE, MIDDLE << 32 | MIDDLE][random.usize(..2)],
            Some(_) => 0,
        };
        (0..words).for_each(|word| state.set(part.register, word, base + 8 * random.u64(..8)));
    }
    let base = access.address.base;
    if let Some(base) = base {
        state.set(base, 0, 0);
        state.set(base, 0, MIDDLE.wrapping_sub(state.sum(access.address)));
    }
    let is_aimed = base.is_some() && base != access.address.index;
    (is_aimed || access.inexact).then_some(())
}
