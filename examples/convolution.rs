//! A server finds the edges in an image that it cannot see.
//!
//! It applies Sobel's two filters with a stride of 2, and adds their squares. Pixels and filters are
//! integers, so the result is exact.

use cipherblas::ndarray::{Array2, Array3, array};
use cipherblas::{Client, Job, Operand, Server};

const SIDE: usize = 48;
/// A squared slope above this is drawn as an edge. It is about that of a step of 56 grey levels.
const EDGE: i64 = 50_000;

fn main() -> cipherblas::Result<()> {
    // One channel, with a bright disc on a dark ground.
    let image = Array3::from_shape_fn((1, SIDE, SIDE), |(_, row, column)| {
        if row.abs_diff(24).pow(2) + column.abs_diff(22).pow(2) < 17 * 17 {
            220u8
        } else {
            10
        }
    });
    let filters = array![
        [[[-1i64, 0, 1], [-2, 0, 2], [-1, 0, 1]]],
        [[[-1, -2, -1], [0, 0, 0], [1, 2, 1]]]
    ];

    let plan = Job::new("sum(conv2d(image, filters, stride=2, padding=1) ** 2, axis=0)")?
        .encrypted("image", Operand::integer(image.shape(), 0..=255))
        .plain("filters", Operand::like(&filters))
        .plan()?;
    println!("{plan}");
    let server = Server::builder(&plan)
        .plain("filters", &filters)?
        .prepare()?;

    let client = Client::generate(&plan)?;
    let reply = server.eval(client.public_keys(), [&client.encrypt("image", &image)?])?;
    let edges: Array2<i64> = client.decrypt(&reply)?;
    for row in edges.rows() {
        println!(
            "{}",
            String::from_iter(
                row.iter()
                    .map(|&edge| if edge > EDGE { "##" } else { " ." })
            )
        );
    }

    let in_the_clear = Array2::from_shape_fn(edges.dim(), |(row, column)| {
        let mut slopes = [0; 2];
        for ((filter, _, down, across), weight) in filters.indexed_iter() {
            let [row, column] = [2 * row + down, 2 * column + across].map(|at| at.wrapping_sub(1));
            slopes[filter] += weight
                * image
                    .get((0, row, column))
                    .map_or(0, |&pixel| i64::from(pixel));
        }
        slopes[0].pow(2) + slopes[1].pow(2)
    });
    assert_eq!(edges, in_the_clear);
    Ok(())
}

#[test]
fn the_edges_are_exact() -> cipherblas::Result<()> {
    main()
}
