//! The CPU kernel of an adapter, in floats. A row's result does not depend on the other rows.

use super::simd::{add_weighted, dots, for_blocks, vectorised};

const BLOCK_ROWS: usize = 64;

/// Adds `x · narrowᵀ · widen` to `output`. The rows of `x` and `narrow` have `inputs` values.
pub fn add_low_rank(output: &mut [f32], x: &[f32], inputs: usize, [narrow, widen]: [&[f32]; 2]) {
    let rank = narrow.len() / inputs;
    let outputs = widen.len() / rank;
    let [narrow_rows, widen_rows] =
        [inputs, outputs].map(|width| (0..rank).map(|row| row * width).collect::<Vec<_>>());
    for_blocks(output, BLOCK_ROWS * outputs, |block, output| {
        let (x, mut low) = (x[block * BLOCK_ROWS * inputs..].chunks(inputs), vec![0.0; rank]);
        vectorised!({
            for (output, x) in output.chunks_mut(outputs).zip(x) {
                dots(x, narrow, &narrow_rows, &mut low);
                add_weighted(output, widen, &widen_rows, &low);
            }
        });
    });
}
