//! Cuts the instructions into blocks, and joins them with edges.

use super::callees::{self, Callee, is_block_label, labelled};
use super::calls;
use super::transfers::{ControlTransfers, Transfer};
use super::{Block, BlockId, Cfg, Edge, EdgeKind, EdgeTarget, jump_tables, returning};
use super::{PerBlock, PerFunction};
use crate::ir::{Control, Program, Result, Stop, SymbolId};

pub(super) fn find(program: &Program, stop: &Stop) -> Result<Cfg> {
    let summaries = program.map_parts(&program.functions.raw, |function| {
        stop.check()?;
        Ok(ControlTransfers::of(program, function))
    })?;
    let summaries = PerFunction::from_vec(summaries);
    let mut cfg = Cfg {
        functions: calls::with_owners(program, &summaries),
        ..Cfg::default()
    };
    let addresses = summaries
        .iter()
        .flat_map(|transfers_of| &transfers_of.addresses);
    let in_code = addresses.clone().map(|&(_, symbol)| symbol);
    let pointed_to = Vec::from_iter(in_code.chain(program.pointers.iter().copied()));
    for &symbol in &pointed_to {
        if let Some(id) = callees::function_named(program, symbol) {
            cfg.functions[id].is_pointed_to = true;
        }
    }
    let named = named_places(program, &summaries, &pointed_to);
    returning::find(program, &summaries, &named, &mut cfg);
    let transfers = cut(program, &summaries, &named, &mut cfg);
    let direct = program.map_ids(transfers.len(), |id| {
        direct_targets(program, &cfg, id, transfers[id])
    });
    let is_jump = |&id: &BlockId| {
        (transfers[id].last()).is_some_and(|it| it.control == Control::IndirectJump)
    };
    let jumps = Vec::from_iter(transfers.indices().filter(is_jump));
    let cases = jump_tables::find(program, &cfg, &jumps, &direct, addresses, &pointed_to, stop)?;
    cfg.edges.reserve(2 * direct.len() + cases.len());
    let mut cases = cases.into_iter().peekable();
    for (id, (taken, onward)) in direct.into_iter_enumerated() {
        stop.check()?;
        let first = cfg.edges.len();
        while let Some((_, edge)) = cases.next_if(|&(jump, _)| jump == id) {
            cfg.edges.push(edge);
        }
        if cfg.edges.len() == first {
            let edge = |kind, target| Edge { kind, target };
            cfg.edges.extend(taken.map(|to| edge(EdgeKind::Taken, to)));
            cfg.edges.push(edge(EdgeKind::FallThrough, onward));
        }
        cfg.blocks[id].edges = first..cfg.edges.len();
        list_calls(program, &mut cfg, id, transfers[id]);
    }
    cfg.pointed_to = pointed_to;
    Ok(cfg)
}

fn list_calls(program: &Program, cfg: &mut Cfg, block: BlockId, transfers: &[Transfer]) {
    let leaves = |edge: &Edge| matches!(edge.target, EdgeTarget::TailCall | EdgeTarget::NoReturn);
    let (jumps_away, first) = (cfg.edges_of(block).iter().any(leaves), cfg.calls.len());
    let caller = cfg.blocks[block].function;
    for transfer in transfers {
        if let Callee::Local(part) = transfer.callee {
            let owner = cfg.functions[part].owner;
            cfg.functions[owner].is_called |= transfer.control.is_call() || owner != caller;
        }
        let calls = match transfer.control {
            Control::Call | Control::IndirectCall => true,
            Control::Jump | Control::Branch(_) | Control::IndirectJump => {
                jumps_away && !(transfer.symbol).is_some_and(|to| is_block_label(program, to))
            }
            Control::Next | Control::Return | Control::Trap => false,
        };
        if calls {
            let callee = match calls::likely_callee(program, caller, transfer) {
                Callee::Local(part) => Callee::Local(cfg.functions[part].owner),
                other => other,
            };
            cfg.calls.push((transfer.index, callee));
        }
    }
    cfg.blocks[block].calls = first..cfg.calls.len();
}

/// For each instruction, whether a label that is in use stands before it.
fn named_places(
    program: &Program,
    summaries: &PerFunction<ControlTransfers>,
    pointed_to: &[SymbolId],
) -> Vec<bool> {
    let transfers = summaries
        .iter()
        .flat_map(|transfers_of| &transfers_of.transfers);
    let from_outside = (program.symbols.iter().zip(0..))
        .filter(|(symbol, _)| symbol.global || symbol.landing_pad)
        .map(|(_, id)| SymbolId(id));
    let symbols = transfers.filter_map(|each| each.symbol).chain(from_outside);
    let mut named = vec![false; program.instructions.len() + 1];
    for symbol in symbols.chain(pointed_to.iter().copied()) {
        if let Some(index) = labelled(program, symbol) {
            named[index as usize] = true;
        }
    }
    named
}

/// Makes the blocks, and returns the transfers in each.
fn cut<'a>(
    program: &Program,
    summaries: &'a PerFunction<ControlTransfers>,
    named: &[bool],
    cfg: &mut Cfg,
) -> PerBlock<&'a [Transfer]> {
    let transfers = summaries
        .iter()
        .map(|transfers_of| 1 + transfers_of.transfers.len());
    let most = transfers.sum::<usize>() + named.iter().filter(|&&is_named| is_named).count();
    let mut by_block = PerBlock::with_capacity(most);
    cfg.blocks.reserve(most);
    cfg.block_of_instruction = Vec::with_capacity(program.instructions.len());
    for (id, function) in program.functions.iter_enumerated() {
        cfg.functions[id].entry = cfg.blocks.next_idx();
        let owner = cfg.functions[id].owner;
        let (mut start, mut rest) = (function.instructions.start, &summaries[id].transfers[..]);
        // A jump that may come to dispatch for others gets a block to itself.
        let is_jump = |it: &&Transfer| it.control == Control::IndirectJump;
        let is_threaded = rest.iter().filter(is_jump).count() > 2 * jump_tables::MOST_EDGES_EACH;
        // How many of the remaining transfers lie in the block so far.
        let mut held = 0;
        for index in function.instructions.clone() {
            let transfer = rest.get(held).filter(|it| it.index == index);
            held += usize::from(transfer.is_some());
            let ends = transfer.is_some_and(|it| {
                !it.control.is_call() || returning::never_returns(cfg, it.callee)
            });
            let end = index + 1;
            let precedes_jump = is_threaded
                && rest
                    .get(held)
                    .filter(is_jump)
                    .is_some_and(|it| it.index == end);
            if ends || precedes_jump || named[end as usize] || end == function.instructions.end {
                (cfg.block_of_instruction).resize(end as usize, cfg.blocks.next_idx());
                cfg.blocks.push(Block {
                    instructions: start..end,
                    function: owner,
                    cold: owner != id,
                    ..Block::default()
                });
                by_block.push(&rest[..held]);
                (start, rest, held) = (end, &rest[held..], 0);
            }
        }
    }
    by_block
}

/// Where a block's conditional branch goes, if it has one, and where it goes otherwise, tables aside.
fn direct_targets(
    program: &Program,
    cfg: &Cfg,
    id: BlockId,
    transfers: &[Transfer],
) -> (Option<EdgeTarget>, EdgeTarget) {
    let block = &cfg.blocks[id];
    let in_snippet = program.functions[block.function].symbol.is_none();
    let next = match cfg.blocks.get(id + 1) {
        Some(next) if (next.function, next.cold) == (block.function, block.cold) => {
            EdgeTarget::Block(id + 1)
        }
        _ => EdgeTarget::End,
    };
    let Some(last) = (transfers.last()).filter(|it| it.index + 1 == block.instructions.end) else {
        return (None, next);
    };
    let never_returns = || returning::never_returns(cfg, last.callee);
    let away = || {
        if never_returns() {
            EdgeTarget::NoReturn
        } else {
            EdgeTarget::TailCall
        }
    };
    let named = || {
        let label = last
            .symbol
            .and_then(|to| Some((to, labelled(program, to)?)));
        let Some((symbol, index)) = label else {
            return away();
        };
        let to = cfg.block_at(index);
        match cfg.blocks.get(to) {
            Some(other) if other.function == block.function => EdgeTarget::Block(to),
            None => EdgeTarget::End,
            Some(other) if cfg.functions[other.function].entry != to => EdgeTarget::TailCall,
            Some(_) if is_block_label(program, symbol) => EdgeTarget::NoReturn,
            Some(_) => away(),
        }
    };
    // In a stripped file, nothing else tells the part of a function that only aborts or throws.
    let is_cold_part =
        |it: SymbolId| program.symbol(it).is_omitted() && program.symbol(it).ends_in_call;
    let onward = match last.control {
        Control::Next => next,
        Control::Branch(_) if last.symbol.is_some_and(is_cold_part) => {
            return (Some(EdgeTarget::NoReturn), next);
        }
        Control::Branch(_) => return (Some(named()), next),
        Control::Jump => named(),
        Control::IndirectJump => away(),
        // A compiler ends a function with a call only if it knows that the call will not return.
        Control::Call | Control::IndirectCall if next == EdgeTarget::End && !in_snippet => {
            EdgeTarget::NoReturn
        }
        Control::Call | Control::IndirectCall if never_returns() => EdgeTarget::NoReturn,
        Control::Call | Control::IndirectCall => next,
        Control::Return => EdgeTarget::Return,
        Control::Trap => EdgeTarget::NoReturn,
    };
    (None, onward)
}
