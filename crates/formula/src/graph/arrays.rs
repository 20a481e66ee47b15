//! Index notation on arrays of anything: numbers, or ciphertexts.

use ndarray::{Array3, ArrayBase, ArrayD, ArrayView3, ArrayViewD, Axis, Data, IxDyn};

use super::view::{Labels, View, first, members};

/// `array` as `view` shows it, with an axis for each label in `order`. Those that it lacks have
/// length 1.
pub fn aligned<S: Data>(
    mut array: ArrayBase<S, IxDyn>,
    view: &View,
    order: impl IntoIterator<Item = usize>,
) -> ArrayBase<S, IxDyn> {
    let mut labels = view.axes.clone();
    let order = Vec::from_iter(order);
    for axis in (0..labels.len()).rev() {
        if labels[axis].is_none_or(|label| !order.contains(&label)) {
            debug_assert_eq!(array.len_of(Axis(axis)), 1);
            array.index_axis_inplace(Axis(axis), 0);
            labels.remove(axis);
        }
    }
    let axes = order.iter().map(|&label| {
        labels
            .iter()
            .position(|&own| own == Some(label))
            .unwrap_or_else(|| {
                array.insert_axis_inplace(Axis(array.ndim()));
                array.ndim() - 1
            })
    });
    let axes: Vec<_> = axes.collect();
    array.permuted_axes(axes)
}

/// The length of each of `count` labels, as the arrays have them.
pub(crate) fn lens_of(count: usize, sides: [(&View, &[usize]); 2]) -> Vec<usize> {
    let mut lens = vec![1; count];
    for (label, &len) in sides
        .into_iter()
        .flat_map(|(view, shape)| view.axes.iter().zip(shape))
    {
        label
            .iter()
            .for_each(|&label| lens[label] = lens[label].max(len));
    }
    lens
}

/// Multiplies two arrays and sums over the labels from `rank` on. `multiply` gets them as two
/// stacks of matrices, and gives the stack of their products.
pub fn contract<A: Clone, B: Clone, C: Clone, E>(
    (rank, count): (usize, usize),
    (left_view, left): (&View, ArrayViewD<A>),
    (right_view, right): (&View, ArrayViewD<B>),
    multiply: impl FnOnce(ArrayView3<A>, ArrayView3<B>) -> Result<Array3<C>, E>,
) -> Result<ArrayD<C>, E> {
    let lens = lens_of(
        count,
        [(left_view, left.shape()), (right_view, right.shape())],
    );
    let kept = first(rank);
    let [of_left, of_right] = [left_view, right_view].map(View::labels);
    let batch = kept & of_left & of_right;
    let summed = first(count) & !kept;
    let rows = kept & !of_right;
    let columns = kept & of_right & !of_left;

    let order = |groups: [Labels; 3]| groups.into_iter().flat_map(members);
    let spelt_out = |groups| Vec::from_iter(order(groups).map(|label| lens[label]));
    let merged =
        |groups: [Labels; 3]| groups.map(|group| members(group).map(|at| lens[at]).product());
    let of_left = [batch, rows, summed];
    let of_right = [batch, summed, columns];
    let left = aligned(left, left_view, order(of_left));
    let right = aligned(right, right_view, order(of_right));
    let fits = "each axis has its label's length, or 1";
    let left = left.broadcast(spelt_out(of_left)).expect(fits);
    let right = right.broadcast(spelt_out(of_right)).expect(fits);
    let products = multiply(
        left.to_shape::<[usize; 3]>(merged(of_left))
            .expect(fits)
            .view(),
        right
            .to_shape::<[usize; 3]>(merged(of_right))
            .expect(fits)
            .view(),
    )?;

    let groups = [batch, rows, columns];
    let products = products.into_shape_clone(spelt_out(groups)).expect(fits);
    Ok(aligned(
        products,
        &View {
            node: 0,
            axes: order(groups).map(Some).collect(),
        },
        0..rank,
    ))
}
