//! Moves work from encrypted values to plain ones.
//!
//! Plain terms gather in one last addition, plain factors in a row become one, and numbers leave
//! products of encrypted values. So `(x + v) * g @ w - x @ u` becomes one product and a bias.

use std::collections::{HashMap, HashSet};

use cipherblas_base::limits;
use cipherblas_formula::graph::{Graph, Labels, Node, Op, View, first, volume};

/// Merging terms can leave a node with one reader, which a further round then opens.
const ROUNDS: usize = 3;

/// Keeps labels inside a [`Labels`].
const MOST_LABELS: usize = 32;

/// A plain factor up to this size is cheap, however small its parts were.
const SMALL: f64 = 4096.0;

/// Plain factors stop merging once `f64` may round their product by this many units, since that bound grows fast along a chain.
const MOST_ROUNDINGS: f64 = (1 << 20) as f64;

/// A sum is multiplied out if its plain term repeats its encrypted one this often.
const LEAST_BROADCAST: f64 = 64.0;

/// Views that equal the `roots`, and take less encrypted work.
pub(crate) fn folded_together(graph: &mut Graph, roots: &[View]) -> Vec<View> {
    let mut roots = roots.to_vec();
    for _ in 0..ROUNDS {
        let mut folder = Folder {
            graph,
            shared: HashSet::new(),
        };
        roots = folder.rewrite(&roots);
    }
    roots
}

/// A view that equals `root`, and takes less encrypted work.
pub(crate) fn folded(graph: &mut Graph, root: &View) -> View {
    folded_together(graph, std::slice::from_ref(root)).swap_remove(0)
}

struct Folder<'a> {
    graph: &'a mut Graph,
    /// Nodes with several readers. Opening one would compute it again.
    shared: HashSet<usize>,
}

impl Folder<'_> {
    fn rewrite(&mut self, roots: &[View]) -> Vec<View> {
        let nodes = self.graph.reached_from(roots.iter().map(|root| root.node));
        let mut readers = vec![0; self.graph.nodes().len()];
        let reads = nodes.iter().flat_map(|&node| self.graph[node].op.reads());
        for read in reads.chain(roots) {
            readers[read.node] += 1;
        }
        let mut done: HashMap<usize, View> = HashMap::new();
        for at in nodes {
            let node = self.graph[at].clone();
            let new = |read: &View| done[&read.node].within(&read.axes);
            let view = match &node.op {
                _ if !node.encrypted => View::whole(at, node.rank),
                Op::Add(terms) => self.plus(&node.lens, terms.each_ref().map(new)),
                Op::Product(sides) => {
                    self.times(&node.lens, first(node.rank), sides.each_ref().map(new))
                }
                Op::Windows(image, window) => {
                    self.graph
                        .windows(&window.image_shape(&node.lens), new(image), *window)
                }
                Op::Curve(value, curve) => self.graph.curve(&node.lens, new(value), *curve),
                _ => View::whole(at, node.rank),
            };
            // The centre of an operand must meet the plain terms of each reader, to cancel there.
            if readers[at] > 1 && !self.adds_a_centre(&node) {
                self.shared.insert(view.node);
            }
            self.graph.equate(at, &view, &Vec::new());
            done.insert(at, view);
        }
        let new = |root: &View| done[&root.node].within(&root.axes);
        roots.iter().map(new).collect()
    }

    fn adds_a_centre(&self, node: &Node) -> bool {
        let is_centred = |read: &View| matches!(&self.graph[read].op, Op::Operand(_, form) if form.centre.is_some());
        matches!(node.op, Op::Add(_)) && node.op.reads().iter().any(is_centred)
    }

    /// The encrypted side and the plain side of a sum or a `product` that has one of each.
    fn mixed(&self, view: &View, product: bool, lens: &mut Vec<usize>) -> Option<[View; 2]> {
        let node = &self.graph[view];
        let ((Op::Add(sides), false) | (Op::Product(sides), true)) = (&node.op, product) else {
            return None;
        };
        let secret = sides.each_ref().map(|side| self.graph[side].encrypted);
        let opens = !self.shared.contains(&view.node) && lens.len() + node.lens.len() < MOST_LABELS;
        (opens && secret[0] != secret[1]).then(|| self.secret_first(self.graph.opened(view, lens)))
    }

    fn secret_first(&self, [one, other]: [View; 2]) -> [View; 2] {
        if self.graph[&one].encrypted {
            [one, other]
        } else {
            [other, one]
        }
    }

    fn plus(&mut self, lens: &[usize], terms: [View; 2]) -> View {
        let parts = terms.into_iter().flat_map(|term| {
            self.mixed(&term, false, &mut lens.to_vec())
                .map_or(vec![term], Vec::from)
        });
        let (secret, plain): (Vec<_>, Vec<_>) = parts.partition(|part| self.graph[part].encrypted);
        let secret = secret
            .into_iter()
            .reduce(|one, other| self.plus_secret(lens, [one, other]));
        let plain = plain
            .into_iter()
            .reduce(|one, other| self.graph.add(lens, [one, other]));
        let sum = secret
            .into_iter()
            .chain(plain)
            .reduce(|a, b| self.graph.add(lens, [a, b]));
        sum.expect("there are terms")
    }

    /// Two products of one encrypted value become one.
    fn plus_secret(&mut self, lens: &[usize], terms: [View; 2]) -> View {
        let one = self.graph.number(1.0);
        let mut parts = terms.each_ref().map(|term| {
            let mut lens = lens.to_vec();
            let sides = self.mixed(term, true, &mut lens);
            (lens, sides.unwrap_or_else(|| [term.clone(), one.clone()]))
        });
        parts.sort_by_key(|(lens, _)| lens.len());
        let [
            (mut left_lens, [mut left, mut left_by]),
            (right_lens, [right, right_by]),
        ] = parts;
        // In `x + x @ w`, the first term is a product with the identity.
        let inner =
            Some(lens.len()).filter(|&inner| left_lens == lens && right_lens.len() == inner + 1);
        let axis = right
            .axes
            .iter()
            .position(|axis| axis.is_some() && *axis == inner);
        if let Some((inner, axis)) = inner.zip(axis).filter(|_| left.node == right.node)
            && let Some(label) =
                left.axes[axis].filter(|&label| right_by.labels() >> label & 1 == 1)
        {
            let identity = self.graph.identity(lens[label], [inner, label]);
            left_lens.push(lens[label]);
            left.axes[axis] = Some(inner);
            left_by = self.graph.product(&left_lens, !0, [identity, left_by]);
        }
        let factors = [left_by, right_by];
        if left != right || left_lens != right_lens || !self.stays_small(&left_lens, &factors, !0) {
            return self.graph.add(lens, terms);
        }
        let factor = self.graph.add(&left_lens, factors);
        self.times(&left_lens, first(lens.len()), [left, factor])
    }

    /// Whether a plain array with the `kept` labels of two others is about as small as they are.
    fn stays_small(&self, lens: &[usize], parts: &[View; 2], kept: Labels) -> bool {
        let [one, other] = parts.each_ref().map(View::labels);
        let labels = (one | other) & kept;
        let before = volume(lens, one) + volume(lens, other);
        u64::from(labels.count_ones()) <= limits::RANK
            && volume(lens, labels) <= (2.0 * before).max(SMALL)
    }

    /// An encrypted value without the number that multiplies it.
    fn without_number(&self, view: View, lens: &[usize]) -> (View, Option<View>) {
        let mut inner = lens.to_vec();
        match self.mixed(&view, true, &mut inner) {
            Some([secret, by]) if inner == lens && self.graph[&by].number().is_some() => {
                (secret, Some(by))
            }
            _ => (view, None),
        }
    }

    /// The encrypted and the plain term of a sum in which the plain one is far larger. Both have the `summed`
    /// labels.
    fn broadcast_sum(&self, view: &View, lens: &[usize], summed: Labels) -> Option<[View; 2]> {
        matches!(self.graph[view].op, Op::Add(_)).then_some(())?;
        let [secret, plain] = self.secret_first(self.graph.opened(view, &mut lens.to_vec()));
        let is_broadcast = volume(lens, plain.labels() & !secret.labels()) >= LEAST_BROADCAST;
        let is_summed = summed != 0 && summed & !(secret.labels() & plain.labels()) == 0;
        (is_broadcast && is_summed && !self.graph[&plain].encrypted).then_some([secret, plain])
    }

    /// Multiplies out a product of two such sums that is then summed over, as in the squared distances from one
    /// encrypted row to many plain ones. The large differences are then never formed under encryption.
    fn multiplied_out(
        &mut self,
        lens: &[usize],
        kept: Labels,
        secret: &View,
        other: &View,
    ) -> Option<View> {
        let node = &self.graph[secret];
        let is_elementwise = matches!(node.op, Op::Product(_)) && node.summed() == 0;
        let (sides, weight) = if self.graph[other].encrypted {
            ([secret.clone(), other.clone()], None)
        } else if is_elementwise
            && !self.shared.contains(&secret.node)
            && other.labels() & kept == 0
        {
            (self.graph.opened(secret, &mut lens.to_vec()), Some(other))
        } else {
            return None;
        };
        let summed = (secret.labels() | other.labels()) & !kept;
        let [lefts, rights] = sides.map(|side| self.broadcast_sum(&side, lens, summed));
        let [lefts, rights] = [lefts?, rights?];
        let mut terms = Vec::new();
        for pair in lefts.iter().flat_map(|left| {
            rights
                .iter()
                .map(move |right| [left.clone(), right.clone()])
        }) {
            terms.push(match weight {
                None => self.any_times(lens, kept, pair),
                Some(weight) => {
                    let product = self.any_times(lens, first(lens.len()), pair);
                    self.any_times(lens, kept, [product, weight.clone()])
                }
            });
        }
        // The two mixed terms meet first, since they may be products of one encrypted value.
        let [square, one, another, plain] = <[View; 4]>::try_from(terms).ok()?;
        let mixed = self.plus(lens, [one, another]);
        let secret = self.plus(lens, [square, mixed]);
        Some(self.plus(lens, [secret, plain]))
    }

    /// The two terms of a concatenation. A plain factor that meets them one by one takes in their index maps.
    fn joined_parts(&self, view: &View, lens: &[usize]) -> Option<[View; 2]> {
        (matches!(self.graph[view].op, Op::Add(_)) && self.is_join(view))
            .then(|| self.graph.opened(view, &mut lens.to_vec()))
    }

    fn is_join(&self, view: &View) -> bool {
        let node = &self.graph[view];
        let is_open = node.encrypted && !self.shared.contains(&view.node);
        match &node.op {
            Op::Add(terms) => is_open && terms.iter().all(|term| self.is_join(term)),
            Op::Product(sides) => is_open && sides.iter().any(|side| self.has_selection(side)),
            _ => false,
        }
    }

    /// Whether a plain value is an index map, which numbers or other maps may have been folded into.
    fn has_selection(&self, view: &View) -> bool {
        let node = &self.graph[view];
        let is_map = |side: &View| matches!(self.graph[side].op, Op::Selection(_));
        !node.encrypted && (is_map(view) || node.op.reads().iter().any(is_map))
    }

    /// A product whose sides may both be plain.
    fn any_times(&mut self, lens: &[usize], kept: Labels, sides: [View; 2]) -> View {
        if sides.iter().any(|side| self.graph[side].encrypted) {
            self.times(lens, kept, sides)
        } else {
            self.graph.product(lens, kept, sides)
        }
    }

    fn times(&mut self, lens: &[usize], kept: Labels, sides: [View; 2]) -> View {
        let [secret, other] = self.secret_first(sides);
        if let Some(sum) = self.multiplied_out(lens, kept, &secret, &other) {
            return sum;
        }
        let encrypted = self.graph[&other].encrypted;
        let is_sum = self.graph[&other].op == Op::Ones;
        if !encrypted && let Some([secret, bias]) = self.mixed(&secret, false, &mut lens.to_vec()) {
            let bias = self.graph.product(lens, kept, [bias, other.clone()]);
            let product = self.times(lens, kept, [secret, other]);
            return self.plus(lens, [product, bias]);
        }
        if !encrypted
            && !is_sum
            && let Some(parts) = self.joined_parts(&secret, lens)
        {
            let products = parts.map(|part| self.times(lens, kept, [part, other.clone()]));
            return self.plus(lens, products);
        }
        if encrypted || is_sum {
            let [(left, one), (right, another)] =
                [secret, other].map(|side| self.without_number(side, lens));
            let product = if encrypted {
                self.graph.product(lens, kept, [left, right])
            } else {
                self.times_plain(lens, kept, [left, right])
            };
            let number = one.into_iter().chain(another);
            return match number.reduce(|one, other| self.graph.product(lens, kept, [one, other])) {
                Some(number) => self.times_plain(lens, kept, [product, number]),
                None => product,
            };
        }
        self.times_plain(lens, kept, [secret, other])
    }

    fn times_plain(&mut self, lens: &[usize], kept: Labels, [secret, plain]: [View; 2]) -> View {
        let mut all = lens.to_vec();
        if let Some([inner, earlier]) = self.mixed(&secret, true, &mut all) {
            // A sum is made of additions alone, and a number after it costs nothing.
            let is_mean =
                self.graph[&earlier].op == Op::Ones && self.graph[&plain].number().is_some();
            // An index map of its own would take a whole level, however little work it is.
            let is_map = matches!(self.graph[&plain].op, Op::Selection(_))
                && self.graph[&earlier].op != Op::Ones;
            let needed = kept | inner.labels();
            let factors = [earlier, plain.clone()];
            let [of_earlier, of_plain] = factors.each_ref().map(View::labels);
            let work = |labels| volume(&all, labels);
            let merged = work(inner.labels() | (of_earlier | of_plain) & needed);
            let apart = work(inner.labels() | of_earlier) + work(secret.labels() | of_plain);
            // In `u @ (x @ y) @ v`, one factor for both ends would close the chain into a ring.
            let closes_chain = matches!(self.graph[&inner].op, Op::Product(_))
                && of_earlier & of_plain == 0
                && of_earlier & inner.labels() & !secret.labels() != 0
                && of_plain & inner.labels() & !kept != 0;
            if !is_mean
                && !closes_chain
                && (merged <= apart || is_map)
                && self.stays_small(&all, &factors, needed)
            {
                let factor = self.graph.product(&all, needed, factors);
                if self.graph[&factor].roundings <= MOST_ROUNDINGS {
                    return self.times_plain(&all, kept, [inner, factor]);
                }
            }
        }
        self.graph.product(lens, kept, [secret, plain])
    }
}
