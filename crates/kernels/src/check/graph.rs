//! Work that is recorded: a GPU joins some of its kernels, builds a graph the second time it comes,
//! and after that only changes the graph's arguments.

use super::{Bench, backward, dropout_mask};
use crate::{Dropout, Epilogue, EpilogueBackward, Norm, NormGradients, Result};

/// A sublayer's end and the next one's norm, and back.
pub fn sublayer_end(bench: &Bench) -> Result<()> {
    let (device, rows) = (bench.device, 19);
    for (cols, round) in [128, 512, 776]
        .into_iter()
        .flat_map(|cols| [1, 2, 3].map(|round| (cols, round)))
    {
        let matrix = || bench.activations(rows, cols);
        let [mut x, residual, upstream] = [matrix()?, matrix()?, matrix()?];
        let vector = || bench.floats(1, cols);
        let [bias, gain, mut of_bias] = [vector()?, vector()?, vector()?];
        let output = || bench.poisoned(rows, cols);
        let [mut out, mut of_sum, mut of_x] = [output()?, output()?, output()?];
        let dropout = Dropout::new(0.25, round);
        let norm = Norm {
            gain: gain.view(),
            shift: None,
            centered: false,
            epsilon: 0.125,
        };
        device.as_graph(|| {
            let epilogue = Epilogue {
                bias: Some(bias.view()),
                relu: false,
                dropout,
                residual: Some(residual.view()),
            };
            device.epilogue(x.ours.view_mut(), epilogue)?;
            device.norm(out.view_mut(), x.view(), norm)?;
            let outputs = NormGradients {
                input: of_sum.view_mut(),
                accumulate: false,
                gain: None,
                shift: None,
            };
            device.norm_backward(outputs, upstream.view(), x.view(), norm)?;
            let settings = EpilogueBackward {
                upstream: Some(of_sum.view()),
                relu_output: None,
                dropout,
                bias_gradient: Some(of_bias.ours.view_mut()),
            };
            device.epilogue_backward(of_x.view_mut(), settings)
        })?;
        let mask = dropout_mask(dropout, (rows, cols), |row| (row * cols) as u32)?;
        let sum = (x.plain.broadcast_add(&bias.plain)?.mul(&mask)?).add(&residual.plain)?;
        let spread = (sum.sqr()?.mean_keepdim(1)? + 0.125)?.sqrt()?;
        let expected = sum.broadcast_div(&spread)?.broadcast_mul(&gain.plain)?;
        let gradients = backward(&expected, &upstream)?;
        bench.compare(&out, &expected)?;
        bench.compare(&of_sum, residual.gradient(&gradients))?;
        bench.compare(&of_x, x.gradient(&gradients))?;
        bench.compare(
            &of_bias.ours,
            &of_bias.plain.add(bias.gradient(&gradients))?,
        )?;
    }
    Ok(())
}
