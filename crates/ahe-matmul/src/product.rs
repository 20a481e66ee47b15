//! Runs a kernel over the strips of a batch, on the current rayon pool.

use std::mem::take;

use cipherblas_ahe::{Batch, CiphertextGroup, Format, GroupTask};
use cipherblas_base::{Progress, Result, parallel};
use cipherblas_cussen::Registers;
use ndarray::Array2;

use crate::kernel::Kernel;

/// The bytes of the kernel's matrix times `input`, plus `addend`. It reports one unit of progress
/// for each ciphertext of the result.
pub(crate) struct Product<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) input: &'a Batch,
    pub(crate) addend: Option<&'a Batch>,
    pub(crate) result: Format,
    pub(crate) progress: &'a Progress,
}

/// The elements of `strips` strips from byte `start` of each row.
fn decode<G: CiphertextGroup>(
    group: &G,
    batch: &Batch,
    start: usize,
    strips: usize,
) -> Result<Array2<G::Element>> {
    let rows = batch.as_bytes().chunks(batch.format().row_bytes());
    let panel = rows.flat_map(|row| row[start..].chunks(G::STRIP_BYTES).take(strips));
    let elements = panel
        .map(|strip| group.decode(strip))
        .collect::<Result<_>>()?;
    Ok(
        Array2::from_shape_vec((batch.format().shape()[0], strips), elements)
            .expect("rows are equal"),
    )
}

impl GroupTask for Product<'_> {
    type Output = Result<Vec<u8>>;

    fn run<G: CiphertextGroup>(self, group: &G) -> Self::Output {
        let Self {
            kernel,
            input,
            addend,
            result,
            progress,
        } = self;
        let rows = result.shape()[0];
        let row_bytes = result.row_bytes();
        let mut bytes = vec![0; rows * row_bytes];
        if bytes.is_empty() {
            return Ok(bytes);
        }
        // Each panel takes the next bytes of every row, when a thread is ready for it.
        let panel_bytes = kernel.panel_width::<G>() * G::STRIP_BYTES;
        let mut unclaimed: Vec<&mut [u8]> = bytes.chunks_mut(row_bytes).collect();
        let panels = (0..row_bytes).step_by(panel_bytes).map(|start| {
            let len = panel_bytes.min(row_bytes - start);
            let outputs = unclaimed.iter_mut().map(|rest| {
                let output;
                (output, *rest) = take(rest).split_at_mut(len);
                output
            });
            (start, len, outputs.collect::<Vec<_>>())
        });
        parallel::try_for_each_queued(
            panels,
            Registers::default,
            |registers, (start, len, outputs)| {
                let strips = len.div_ceil(G::STRIP_BYTES);
                let mut sums =
                    kernel.multiply(group, decode(group, input, start, strips)?, registers)?;
                if let Some(addend) = addend {
                    let terms = decode(group, addend, start, strips)?;
                    sums.zip_mut_with(&terms, |sum, term| group.add(sum, &group.prepare(term)));
                }
                let encoded =
                    group.encode(sums.as_slice().expect("kernels give row-major panels"))?;
                for (output, row) in outputs
                    .into_iter()
                    .zip(encoded.chunks(strips * G::STRIP_BYTES))
                {
                    output.copy_from_slice(&row[..len]);
                }
                let size = result.scheme().ciphertext_bytes();
                progress.advance(rows * ((start + len) / size - start / size))
            },
        )?;
        Ok(bytes)
    }
}
