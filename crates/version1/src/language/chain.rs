//! Takes a chain of matrix products in the order that has the least encrypted work.

use super::reader::{Array, Reader};

/// Longer chains are ordered in pieces.
const MOST_FACTORS: usize = 16;

/// The price of a multiplication, by the number of its sides that are encrypted.
const PRICES: [f64; 3] = [1e-3, 1.0, 4.0];

/// The best way to multiply some neighbouring factors.
#[derive(Clone, Copy, Default)]
struct Order {
    cost: f64,
    /// The products on the longest path, which settles a tie.
    depth: usize,
    /// The first factor on the right of the last product.
    split: usize,
}

impl Reader<'_> {
    /// `left @ right`, whose shapes have been checked.
    pub fn chained(&mut self, left: Array, right: Array) -> Array {
        // Products associate where the factors that meet are matrices, or vectors at the ends.
        let factors = |side: Array, meeting: fn(&[Array]) -> Option<&Array>| {
            let opens = meeting(&side.chain).is_some_and(|factor| factor.shape.len() == 2);
            if opens && side.chain.len() < MOST_FACTORS {
                side.chain
            } else {
                vec![side]
            }
        };
        if right.shape.len() > 2 {
            return self.matmul(&left, &right);
        }
        let chain = [factors(left, <[_]>::last), factors(right, <[_]>::first)].concat();
        let chain: Vec<_> = chain
            .into_iter()
            .map(|factor| Array::new(factor.view, factor.shape))
            .collect();
        let product = self.multiplied(&chain, &self.orders(&chain), [0, chain.len() - 1]);
        Array { chain, ..product }
    }

    /// By the first and the last factor.
    fn orders(&self, chain: &[Array]) -> Vec<Vec<Order>> {
        let last = &chain[chain.len() - 1].shape;
        let count = chain.len();
        let rows = chain[0].shape.iter().rev().skip(1).product();
        let lens = [rows]
            .into_iter()
            .chain(chain[1..].iter().map(|factor| factor.shape[0]));
        let lens: Vec<_> = lens
            .chain([last.get(1).copied().unwrap_or(1)])
            .map(|len| len as f64)
            .collect();
        let secret = |run: &[Array]| {
            usize::from(run.iter().any(|factor| self.graph[&factor.view].encrypted))
        };

        let mut orders = vec![vec![Order::default(); count]; count];
        for (start, end) in
            (1..count).flat_map(|width| (0..count - width).map(move |at| (at, at + width)))
        {
            let at_split = |split: usize| {
                let left = orders[start][split - 1];
                let right = orders[split][end];
                let price = PRICES[secret(&chain[start..split]) + secret(&chain[split..=end])];
                let cost =
                    left.cost + right.cost + price * lens[start] * lens[split] * lens[end + 1];
                Order {
                    cost,
                    depth: left.depth.max(right.depth) + 1,
                    split,
                }
            };
            let best = (start + 1..=end).rev().map(at_split).min_by(|one, other| {
                one.cost
                    .total_cmp(&other.cost)
                    .then(one.depth.cmp(&other.depth))
            });
            orders[start][end] = best.expect("two factors can be split");
        }
        orders
    }

    fn multiplied(
        &mut self,
        chain: &[Array],
        orders: &[Vec<Order>],
        [start, end]: [usize; 2],
    ) -> Array {
        if start == end {
            return chain[start].clone();
        }
        let split = orders[start][end].split;
        let [left, right] =
            [[start, split - 1], [split, end]].map(|run| self.multiplied(chain, orders, run));
        self.matmul(&left, &right)
    }
}
