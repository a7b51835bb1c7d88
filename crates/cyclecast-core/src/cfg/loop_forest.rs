//! The order of a graph's nodes and its forest of loops, by Havlak's method. It serves blocks and calls alike.
//!
//! In a depth-first search, an edge to an ancestor closes a loop. Headers are visited deepest first, and
//! each collects the nodes that reach it backwards; a finished loop then stands for all its nodes. An edge
//! into the side of a loop waits until the common ancestor of its ends is visited, which keeps the time
//! almost linear (Ramalingam, "Identifying Loops in Almost Linear Time").

use std::ops::Range;

use super::LoopId;
use crate::ir::{Idx, IndexVec, Result, Stop, index_vec};

/// For each node, a list of nodes.
#[derive(Clone, Debug, Default)]
pub struct AdjacencyLists<Key: Idx, Item> {
    ends: IndexVec<Key, usize>,
    items: Vec<Item>,
}

/// What a depth-first search from each root in turn finds.
#[derive(Clone, Debug, Default)]
pub struct LoopForest<N: Idx> {
    /// For each root in turn, the nodes first reached from it, in reverse postorder.
    pub order: Vec<N>,
    pub nodes: IndexVec<N, NodePosition<N>>,
    /// Each loop is followed by those inside it.
    pub loops: IndexVec<LoopId, Loop<N>>,
    pub predecessors: AdjacencyLists<N, N>,
    /// For each loop, its nodes that lie in no inner loop.
    pub members: AdjacencyLists<LoopId, N>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodePosition<N> {
    pub root: N,
    /// Its index in [`LoopForest::order`].
    pub rpo_number: usize,
    /// Counts from 1.
    pub preorder: usize,
    pub innermost_loop: Option<LoopId>,
}

#[derive(Clone, Debug, Default)]
pub struct Loop<N> {
    /// Where it is entered, or the first of several such places.
    pub header: N,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// It can also be entered elsewhere than at its header.
    pub irreducible: bool,
    /// The loops inside it, at any depth.
    pub inner: Range<LoopId>,
    /// A loop further out, by which any is reached in logarithmic time (Myers, "An Applicative Random-Access Stack").
    jump: Option<LoopId>,
}

/// What is known of a node while loops are collected.
#[derive(Clone, Default)]
struct SearchState<N> {
    last_descendant: usize,
    /// Leads towards the header of the outermost finished loop around it.
    leader: N,
    /// The header of the innermost loop around it, other than itself.
    header: Option<N>,
    heads_loop: bool,
    irreducible: bool,
    /// The sources of edges that enter its loop past the header, once an enclosing loop may hold them.
    side_entries: Vec<N>,
    /// The least and the greatest preorder of all such sources.
    entered_from: Option<(usize, usize)>,
    /// The edges that are neither in the tree nor back edges, and whose ends have it as their nearest common ancestor.
    cross_edges: Vec<(N, N)>,
    /// The loops in its own, counting that.
    loop_count: usize,
}

type SearchStates<N> = IndexVec<N, SearchState<N>>;

impl<Key: Idx, Item: Copy + Default> AdjacencyLists<Key, Item> {
    /// From pairs of a node and an item, whose order is kept.
    pub fn new(count: usize, pairs: impl Iterator<Item = (Key, Item)> + Clone) -> Self {
        let mut ends: IndexVec<Key, usize> = index_vec![0; count];
        pairs.clone().for_each(|(node, _)| ends[node] += 1);
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        let mut items = vec![Item::default(); total];
        for (node, item) in pairs {
            items[ends[node]] = item;
            ends[node] += 1;
        }
        Self { ends, items }
    }

    pub fn of(&self, node: Key) -> &[Item] {
        self.of_all(node..Key::from_usize(node.index() + 1))
    }

    pub fn of_all(&self, nodes: Range<Key>) -> &[Item] {
        let start = |node: Key| {
            node.index()
                .checked_sub(1)
                .map_or(0, |before| self.ends.raw[before])
        };
        &self.items[start(nodes.start)..start(nodes.end)]
    }
}

impl<N: Idx + Default> LoopForest<N> {
    /// `roots` must name every node that no earlier root reaches.
    pub fn of(
        count: usize,
        edges: &[(N, N)],
        roots: impl IntoIterator<Item = N>,
        stop: &Stop,
    ) -> Result<Self> {
        let mut forest = Self {
            nodes: index_vec![NodePosition::default(); count],
            predecessors: AdjacencyLists::new(count, edges.iter().map(|&(from, to)| (to, from))),
            ..Self::default()
        };
        let mut nodes = index_vec![SearchState::default(); count];
        let successors = AdjacencyLists::new(count, edges.iter().copied());
        let preorder = forest.search(&successors, roots, &mut nodes);
        for &node in preorder.iter().rev() {
            stop.check()?;
            forest.collect(&mut nodes, node);
        }
        if nodes.iter().any(|node| node.heads_loop) {
            forest.number(&mut nodes, &preorder);
        }
        Ok(forest)
    }

    /// Whether an edge between these nodes closes a loop.
    pub fn is_back_edge(&self, from: N, to: N) -> bool {
        let (from, to) = (&self.nodes[from], &self.nodes[to]);
        from.root == to.root && to.rpo_number <= from.rpo_number
    }

    pub fn depth(&self, node: N) -> u32 {
        self.depth_of(self.nodes[node].innermost_loop)
    }

    pub fn contains(&self, id: LoopId, node: N) -> bool {
        let innermost = self.nodes[node].innermost_loop;
        innermost.is_some_and(|innermost| (id..self.loops[id].inner.end).contains(&innermost))
    }

    /// The number of loops around both ends of an edge.
    pub fn shared_depth(&self, from: N, to: N) -> u32 {
        let mut shared = self.nodes[to].innermost_loop;
        let is_apart = |&id: &LoopId| !self.contains(id, from);
        while let Some(id) = shared.filter(is_apart) {
            shared = self.loops[id]
                .jump
                .filter(is_apart)
                .or(self.loops[id].parent);
        }
        self.depth_of(shared)
    }

    fn depth_of(&self, id: Option<LoopId>) -> u32 {
        id.map_or(0, |id| self.loops[id].depth)
    }

    /// Two jumps of one length become one.
    fn jump_below(&self, parent: Option<LoopId>) -> Option<LoopId> {
        let once = self.loops[parent?].jump;
        let twice = once.and_then(|it| self.loops[it].jump);
        let [start, middle, end] = [parent, once, twice].map(|it| self.depth_of(it));
        if start - middle == middle - end {
            twice
        } else {
            parent
        }
    }

    /// Ranks the nodes, and returns them in preorder.
    fn search(
        &mut self,
        successors: &AdjacencyLists<N, N>,
        roots: impl IntoIterator<Item = N>,
        nodes: &mut SearchStates<N>,
    ) -> Vec<N> {
        let mut preorder = Vec::with_capacity(nodes.len());
        let mut stack = Vec::new();
        for root in roots {
            let first = self.order.len();
            let mut found = Some(root).filter(|&root| self.nodes[root].preorder == 0);
            loop {
                if let Some(node) = found {
                    preorder.push(node);
                    self.nodes[node].preorder = preorder.len();
                    self.nodes[node].root = root;
                    nodes[node].leader = node;
                    stack.push((node, successors.of(node).iter().copied()));
                }
                let Some((node, rest)) = stack.last_mut() else {
                    break;
                };
                let (node, next) = (*node, rest.next());
                found = next.filter(|&to| self.nodes[to].preorder == 0);
                match next {
                    None => {
                        nodes[node].last_descendant = preorder.len();
                        self.order.push(node);
                        stack.pop();
                    }
                    Some(to) if nodes[to].last_descendant > 0 && self.nodes[to].root == root => {
                        let is_ancestor =
                            |it: &(N, _)| self.nodes[it.0].preorder < self.nodes[to].preorder;
                        let ancestor = stack[stack.partition_point(is_ancestor) - 1].0;
                        nodes[ancestor].cross_edges.push((node, to));
                    }
                    Some(_) => {}
                }
            }
            self.order[first..].reverse();
        }
        for (rpo_number, &node) in self.order.iter().enumerate() {
            self.nodes[node].rpo_number = rpo_number;
        }
        preorder
    }

    /// Gathers the loop that `header` heads, if it heads one.
    fn collect(&self, nodes: &mut SearchStates<N>, header: N) {
        let below = self.nodes[header].preorder..=nodes[header].last_descendant;
        let is_below = |node: &N| below.contains(&self.nodes[*node].preorder);
        // Landing pads and dead code have roots of their own, and do not count as ways in.
        let is_outside =
            |node: &N| !is_below(node) && self.nodes[*node].root == self.nodes[header].root;
        for (from, to) in std::mem::take(&mut nodes[header].cross_edges) {
            let entered = leader(nodes, to);
            if entered != to {
                nodes[entered].side_entries.push(from);
            }
        }
        let enter = |nodes: &mut SearchStates<N>, (least, greatest): (usize, usize)| {
            let known = nodes[header].entered_from.unwrap_or((least, greatest));
            nodes[header].entered_from = Some((known.0.min(least), known.1.max(greatest)));
            nodes[header].irreducible |= !below.contains(&least) || !below.contains(&greatest);
        };
        let latches = self.predecessors.of(header).iter().copied();
        let mut work: Vec<N> = latches.filter(is_below).collect();
        nodes[header].heads_loop = !work.is_empty();
        while let Some(node) = work.pop() {
            if is_outside(&node) {
                let preorder = self.nodes[node].preorder;
                enter(nodes, (preorder, preorder));
            }
            let member = leader(nodes, node);
            if !is_below(&node) || member == header {
                continue;
            }
            nodes[member].leader = header;
            nodes[member].header = Some(header);
            if let Some(sources) = nodes[member].entered_from {
                enter(nodes, sources);
            }
            work.extend(self.predecessors.of(member));
            work.extend(std::mem::take(&mut nodes[member].side_entries));
            // The handlers of an interpreter are the many entries of one loop, not a deep nest.
            if nodes[member].irreducible && self.predecessors.of(member).iter().any(is_outside) {
                nodes[member].heads_loop = false;
            }
        }
    }

    /// Numbers the loops so that each is followed by those inside it, and lists their nodes.
    fn number(&mut self, nodes: &mut SearchStates<N>, preorder: &[N]) {
        for &node in preorder.iter().rev() {
            nodes[node].loop_count += usize::from(nodes[node].heads_loop);
            if let Some(header) = nodes[node].header {
                nodes[header].loop_count += nodes[node].loop_count;
            }
        }
        self.loops =
            index_vec![Loop::default(); nodes.iter().filter(|node| node.heads_loop).count()];
        let mut outermost = LoopId::new(0);
        for &index in &self.order {
            let node = &nodes[index];
            let parent = (node.header).and_then(|header| self.nodes[header].innermost_loop);
            self.nodes[index].innermost_loop = parent;
            if !node.heads_loop {
                continue;
            }
            let free = parent.map_or(&mut outermost, |parent| &mut self.loops[parent].inner.end);
            let id = *free;
            *free += node.loop_count;
            self.nodes[index].innermost_loop = Some(id);
            self.loops[id] = Loop {
                header: index,
                parent,
                depth: self.depth_of(parent) + 1,
                jump: self.jump_below(parent),
                irreducible: node.irreducible,
                inner: id + 1..id + 1,
            };
        }
        let member = |&node: &N| Some((self.nodes[node].innermost_loop?, node));
        self.members = AdjacencyLists::new(self.loops.len(), self.order.iter().filter_map(member));
    }
}

fn leader<N: Idx>(nodes: &mut SearchStates<N>, mut node: N) -> N {
    while nodes[node].leader != node {
        nodes[node].leader = nodes[nodes[node].leader].leader;
        node = nodes[node].leader;
    }
    node
}

impl<N> Loop<N> {
    pub fn is_innermost(&self) -> bool {
        self.inner.is_empty()
    }
}
