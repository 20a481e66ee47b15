//! Turns a graph into a program, by handing layouts down from the results to the operands.

use std::collections::HashMap;

use cipherblas_formula::graph::{Graph, Labels, Node, Op, View, Window, first, members};
use cipherblas_formula::source::Source;
use cipherblas_ir::Span;
use cipherblas_program::ops::tables::shift::Shift;
use cipherblas_program::ops::tables::windows::image_spans;
use cipherblas_program::ops::tables::{Rotations, padded};

use super::choices::LayoutChoices;
use super::instruction::{Instruction, Kind, Plain, Program, Side};
use super::levels::Levels;
use super::offers::{self, METHODS};

const MOST_INSTRUCTIONS: usize = 2048;

/// The axis of the result that may have any length. Tables take rows in blocks, but no other columns
/// than the declared ones.
pub fn free_axis(source: &Source) -> Option<usize> {
    source.free.first().map(|free| free.result)
}

/// `None` if the program would be too long.
pub fn lower(
    source: &Source,
    choices: &LayoutChoices,
    values: &[u8],
    levels: Levels,
) -> Option<Program> {
    let mut lowering = Lowering {
        graph: &source.graph,
        choices,
        values,
        levels,
        known: HashMap::new(),
    };
    let mut results = Vec::new();
    for (index, target) in source.targets.iter().enumerate() {
        let spans = lowering.result_spans(index, &target.shape, free_axis(source));
        results.push(lowering.result(&target.root, &spans, &target.shape)?);
    }
    let Levels {
        instructions,
        mut primes,
        ..
    } = lowering.levels;
    primes.truncate(
        instructions
            .iter()
            .map(|instruction| instruction.depth)
            .max()?,
    );
    Some(Program {
        instructions,
        results,
        divisors: primes,
    })
}

struct Lowering<'a> {
    graph: &'a Graph,
    choices: &'a LayoutChoices,
    values: &'a [u8],
    levels: Levels,
    /// A node is computed once for each layout that it is asked for in.
    known: HashMap<(usize, Vec<Span>, Labels), usize>,
}

impl Lowering<'_> {
    /// Fills a slot's number from its lowest bit, with the chosen axis last.
    fn result_spans(&self, result: usize, shape: &[usize], free: Option<usize>) -> Vec<Span> {
        let (top, widths) = self.choices.of_result(self.values, result);
        let mut order = Vec::from_iter(0..shape.len());
        order.sort_by_key(|&axis| axis == top);
        let mut spans = vec![Span::SINGLE; shape.len()];
        let mut shift = 0;
        for axis in order {
            let width = u32::from(widths[axis]).min(self.choices.slot_bits - shift);
            spans[axis] = if free == Some(axis) {
                Span::of_free_axis(shift, width)
            } else {
                Span::new(shape[axis], shift, width)
            };
            shift += width;
        }
        spans
    }

    /// Computes the `root` of a result. Padding that is not zero takes a wide cover, or else a mask.
    fn result(&mut self, root: &View, spans: &[Span], shape: &[usize]) -> Option<usize> {
        let exposed = if self.levels.covers() {
            padded(spans, shape)
        } else {
            0
        };
        let mut table = self.read(root, spans, exposed)?;
        let magnitude = self.at(&table).magnitude;
        if !self.levels.can_cover(magnitude) {
            table = self.masked(table, exposed);
        }
        let junk = if exposed & !self.clean(&table) == 0 {
            0.0
        } else {
            magnitude
        };
        Some(self.levels.finish(table.node, junk))
    }

    fn at(&self, view: &View) -> &Instruction {
        &self.levels.instructions[view.node]
    }

    /// The labels whose padding holds zeros in an instruction's view.
    fn clean(&self, view: &View) -> Labels {
        let labels = members(self.at(view).clean).filter_map(|axis| view.axes[axis]);
        labels.fold(0, |labels, label| labels | 1 << label)
    }

    /// Computes a view of the graph under the spans of its labels. The padding of the `wanted`
    /// labels holds zeros if that comes cheap.
    fn read(&mut self, view: &View, spans: &[Span], wanted: Labels) -> Option<View> {
        let span = |label: &Option<usize>| label.map_or(Span::SINGLE, |label| spans[label]);
        let key = (
            view.node,
            Vec::from_iter(view.axes.iter().map(span)),
            view.axes_in(wanted),
        );
        let node = match self.known.get(&key) {
            Some(&known) => known,
            None if self.levels.instructions.len() > MOST_INSTRUCTIONS => return None,
            None => {
                let instruction = self.compute(view.node, key.1.clone(), key.2)?;
                let at = self.levels.push(instruction);
                self.known.insert(key, at);
                at
            }
        };
        Some(View {
            node,
            axes: view.axes.clone(),
        })
    }

    fn compute(&mut self, at: usize, spans: Vec<Span>, wanted: Labels) -> Option<Instruction> {
        let node = &self.graph[at];
        let magnitude = node.norms.nonzero().magnitude();
        let input = Instruction {
            kind: Kind::Input,
            node: at,
            spans,
            lens: node.lens.clone(),
            rank: node.rank,
            clean: first(node.rank),
            depth: 0,
            scale: self.levels.input_scale(magnitude),
            magnitude,
            headroom: 0.0,
        };
        let secret_first = |[one, other]: &'_ [View; 2]| {
            if self.graph[one].encrypted {
                [one.clone(), other.clone()]
            } else {
                [other.clone(), one.clone()]
            }
        };
        match &node.op {
            Op::Add(terms) => self.add(input, secret_first(terms), wanted),
            Op::Product(sides) => match secret_first(sides) {
                [secret, by] if node.summed() == 0 && self.graph[&by].number().is_some() => {
                    self.multiple(input, &secret, &self.graph[&by], wanted)
                }
                sides => self.product(input, sides, wanted),
            },
            Op::Windows(image, window) => self.windows(input, image, *window),
            _ => Some(input),
        }
    }

    /// `own` as a value that is held like `from`.
    fn like(&self, own: Instruction, from: &View) -> Instruction {
        let Instruction { depth, scale, .. } = *self.at(from);
        Instruction {
            depth,
            scale,
            clean: self.clean(from),
            ..own
        }
    }

    fn add(
        &mut self,
        own: Instruction,
        [secret, other]: [View; 2],
        wanted: Labels,
    ) -> Option<Instruction> {
        let mut left = self.read(&secret, &own.spans, wanted)?;
        if !self.graph[&other].encrypted {
            let sum = self.like(own, &left);
            let labels = other.labels() | wanted;
            let plain = Plain {
                view: Some(other),
                labels,
                scale: sum.scale,
                is_scalar: false,
                is_exact: false,
            };
            let kind = Kind::Add(left, Side::Plain(plain));
            return Some(Instruction {
                kind,
                clean: sum.clean & labels,
                ..sum
            });
        }
        let mut right = self.read(&other, &own.spans, wanted)?;
        [left.node, right.node] = self.levels.matched([left.node, right.node]);
        let sum = self.like(own, &left);
        let other = self.at(&right);
        let depth = sum.depth.max(other.depth);
        let clean = sum.clean & self.clean(&right);
        Some(Instruction {
            kind: Kind::Add(left, Side::Secret(right)),
            depth,
            clean,
            ..sum
        })
    }

    /// A number multiplies as it is if it is a small integer, and otherwise changes the scale.
    fn multiple(
        &mut self,
        own: Instruction,
        secret: &View,
        number: &Node,
        wanted: Labels,
    ) -> Option<Instruction> {
        let from = self.read(secret, &own.spans, wanted)?;
        let gain = number.number()?;
        let product = self.like(own, &from);
        let is_whole = gain.fract() == 0.0;
        let (by, scale) = if is_whole && self.levels.takes_integers(gain.abs()) {
            (gain, product.scale)
        } else {
            (gain.signum(), product.scale / gain.abs())
        };
        Some(Instruction {
            kind: Kind::Multiply(from, by),
            scale,
            ..product
        })
    }

    fn factor(&mut self, view: View) -> View {
        View {
            node: self.levels.factor(view.node),
            ..view
        }
    }

    /// Sets the padding of these labels to zero, by a product with ones.
    fn masked(&mut self, view: View, labels: Labels) -> View {
        let axes = view.axes_in(labels & !self.clean(&view));
        if axes == 0 {
            return view;
        }
        let view = self.factor(view);
        let source = self.at(&view);
        let spans = source.spans[..source.rank].to_vec();
        let lens = source.lens[..source.rank].to_vec();
        let is_scalar = members(axes).all(|axis| spans[axis].width == 0);
        let scale = if is_scalar {
            1.0
        } else {
            self.levels.plain_scale(1.0, false)
        };
        let ones = Plain {
            view: None,
            labels: axes,
            scale,
            is_scalar,
            is_exact: is_scalar,
        };
        let kind = Kind::Product(
            View::whole(view.node, source.rank),
            Side::Plain(ones),
            Rotations::default(),
        );
        let masked = Instruction {
            kind,
            spans,
            lens,
            clean: source.clean | axes,
            scale: source.scale * scale,
            ..*source
        };
        View {
            node: self.levels.push(masked),
            ..view
        }
    }

    /// Computes a view with its top field on the unused bits below that, and then shifts the field. That leaves
    /// more bits for the view's own sums.
    fn shifted(&mut self, view: &View, spans: &[Span], wanted: Labels) -> Option<View> {
        let mut fields =
            Vec::from_iter(members(view.labels()).filter(|&label| spans[label].width > 0));
        fields.sort_by_key(|&label| spans[label].shift);
        let top = fields.pop();
        let below = fields.last().map_or(0, |&label| spans[label].top());
        let is_computed = !self.graph[view].op.reads().is_empty();
        let Some(label) =
            top.filter(|&label| is_computed && !spans[label].free && spans[label].shift > below)
        else {
            return self.read(view, spans, wanted);
        };
        let mut lower = spans.to_vec();
        lower[label].shift = below;
        let from = self.read(view, &lower, wanted)?;
        let from = self.levels.factor(from.node);
        let from = self.levels.rotatable(from);

        let source = &self.levels.instructions[from];
        let mut own_spans = source.spans[..source.rank].to_vec();
        own_spans[view.axes.iter().position(|&axis| axis == Some(label))?] = spans[label];
        let scale = self.levels.plain_scale(1.0, false);
        let ones = Plain {
            view: None,
            labels: 0,
            scale,
            is_scalar: false,
            is_exact: false,
        };
        let rotations = Shift::rotations(lower[label], source.rank, below + lower[label].width / 2);
        let shifted = Instruction {
            kind: Kind::Product(View::whole(from, source.rank), Side::Plain(ones), rotations),
            spans: own_spans,
            lens: source.lens[..source.rank].to_vec(),
            scale: source.scale * scale,
            ..*source
        };
        Some(View {
            node: self.levels.push(shifted),
            axes: view.axes.clone(),
        })
    }

    /// A window's entries are further places of the image's table, so nothing is rotated.
    fn windows(&mut self, own: Instruction, image: &View, window: Window) -> Option<Instruction> {
        let rank = own.rank - 2;
        let (spans, zeros) = image_spans(&own.spans, &own.lens, window)?;
        let from = self.read(image, &spans, zeros)?;
        (zeros & !from.labels() == 0).then_some(())?;
        let from = self.masked(from, zeros);
        let from = self.factor(from);
        let windows = self.like(own, &from);
        Some(Instruction {
            kind: Kind::Windows(from),
            clean: windows.clean & first(rank - 2),
            ..windows
        })
    }

    /// Takes the chosen method's offer for the summed labels.
    fn place_sums(&self, own: &mut Instruction, [secret, other]: &[View; 2]) -> Option<Rotations> {
        let (method, widths) = self.choices.of_node(self.values, own.node);
        let product = offers::Product {
            lens: &own.lens,
            kept: &own.spans,
            widths,
            secret: secret.labels(),
            other: other.labels(),
            slot_bits: self.choices.slot_bits,
        };
        let method = if self.graph[other].encrypted {
            0
        } else {
            method
        };
        let (spans, diagonals) = METHODS[method](&product).or_else(|| METHODS[0](&product))?;
        own.spans = spans;
        Rotations::new(&own.spans, own.rank, diagonals)
    }

    fn product(
        &mut self,
        mut own: Instruction,
        sides: [View; 2],
        wanted: Labels,
    ) -> Option<Instruction> {
        let rotations = self.place_sums(&mut own, &sides)?;
        let [secret, other] = &sides;
        let summed = self.graph[own.node].summed();
        // Padding must add nothing to a sum, so one side has zeros there. A plain side always does.
        let zeros = summed & padded(&own.spans, &own.lens);
        let (mut left, side, clean);
        if self.graph[other].encrypted {
            let (shifts, _) = self.choices.of_node(self.values, own.node);
            let read = if shifts == 1 {
                Self::shifted
            } else {
                Self::read
            };
            let mut right = read(self, other, &own.spans, wanted | zeros)?;
            left = read(self, secret, &own.spans, wanted | zeros)?;
            left = self.masked(left, zeros & !self.clean(&right));
            right = self.masked(right, zeros & !self.clean(&left));
            left = self.factor(left);
            right = self.factor(right);
            own.depth = self.at(&right).depth;
            own.scale = self.at(&right).scale;
            clean = self.clean(&right);
            side = Side::Secret(right);
        } else {
            let is_sum = self.graph[other].op == Op::Ones && summed & !secret.labels() == 0;
            left = self.read(
                secret,
                &own.spans,
                wanted & !other.labels() | if is_sum { zeros } else { 0 },
            )?;
            let plain = if is_sum && other.labels() == summed && zeros & !self.clean(&left) == 0 {
                Plain {
                    view: None,
                    labels: 0,
                    scale: 1.0,
                    is_scalar: true,
                    is_exact: true,
                }
            } else {
                self.plain_factor(&own, other)
            };
            if !plain.is_exact {
                left = self.factor(left);
            }
            if !rotations.babies.is_empty() {
                left.node = self.levels.rotatable(left.node);
            }
            own.scale = plain.scale;
            clean = plain.labels;
            side = Side::Plain(plain);
        }
        let Instruction { depth, scale, .. } = *self.at(&left);
        Some(Instruction {
            depth: depth.max(own.depth),
            scale: scale * own.scale,
            clean: (clean | self.clean(&left)) & first(own.rank),
            kind: Kind::Product(left, side, rotations),
            ..own
        })
    }

    fn plain_factor(&self, own: &Instruction, view: &View) -> Plain {
        let node = &self.graph[view];
        let labels = view.labels();
        let is_scalar = members(labels).all(|label| own.spans[label].width == 0);
        let is_exact = is_scalar && node.integer && self.levels.takes_integers(node.magnitude());
        // Numbers are rounded to the nearest, so all their errors may line up.
        let line = if is_scalar {
            0
        } else {
            labels & !first(own.rank)
        };
        let norm = node.norms.nonzero().over(view, &own.lens, line);
        let scale = if is_exact {
            1.0
        } else {
            self.levels.plain_scale(norm, is_scalar)
        };
        Plain {
            view: Some(view.clone()),
            labels,
            scale,
            is_scalar,
            is_exact,
        }
    }
}
