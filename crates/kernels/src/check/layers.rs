//! Products, embeddings and the row-wise operations. Odd sizes reach the ends of vector loops;
//! large ones reach the threads.

use candle_core::Tensor as Plain;

use super::{Bench, Twin, backward, dropout_mask, plain_ids};
use crate::{
    Activation, Dropout, Dtype, Epilogue, EpilogueBackward, Indices, Norm, NormGradients, Operand,
    Product, Result,
};

const SHAPES: [(usize, usize); 5] = [(1, 16), (7, 37), (203, 256), (19, 512), (3, 768)];

/// A side of a product, as a window on a wider tensor so that its rows are strided.
fn operand(twin: &Twin, transposed: bool) -> Result<(Operand<'_>, Plain)> {
    let cols = twin.ours.cols() - 8;
    let (view, plain) = (
        twin.view().slice_cols(8..8 + cols),
        twin.plain.narrow(1, 8, cols)?,
    );
    Ok(match transposed {
        true => (view.transposed(), plain.t()?.contiguous()?),
        false => (view.into(), plain.contiguous()?),
    })
}

pub fn matmul(bench: &Bench) -> Result<()> {
    let stored = |rows, cols, transposed| match transposed {
        true => bench.activations(cols, rows + 8),
        false => bench.activations(rows, cols + 8),
    };
    let cases = [
        (false, false, 0.0, bench.device.activation_dtype()),
        (false, true, 1.0, bench.device.activation_dtype()),
        (true, false, 0.5, Dtype::F32),
    ];
    for (rows, inner, cols) in [(1, 24, 40), (13, 37, 5), (200, 128, 96), (12, 256, 810)] {
        for (turn_a, turn_b, keep, dtype) in cases {
            let (a, b) = (stored(rows, inner, turn_a)?, stored(inner, cols, turn_b)?);
            let ((a, plain_a), (b, plain_b)) = (operand(&a, turn_a)?, operand(&b, turn_b)?);
            let mut out = bench.random(rows, cols, dtype)?;
            bench.device.matmul(out.ours.view_mut(), keep, a, b, 0.25)?;
            let kept = out.plain.affine(keep.into(), 0.0)?;
            bench.compare(&out.ours, &(kept + plain_a.matmul(&plain_b)? * 0.25)?)?;
        }
    }
    stacked(bench)
}

/// Three products at once, each added to a matrix other than its output.
fn stacked(bench: &Bench) -> Result<()> {
    let (count, rows, inner) = (3, 24, 40);
    let (x, start) = (
        bench.activations(count * rows, inner)?,
        bench.activations(count * rows, rows)?,
    );
    let mut out = bench.poisoned(count * rows, rows)?;
    let product = Product {
        start: Some(start.view()),
        keep: 2.0,
        count,
        ..Product::of(x.view(), x.view().transposed())
    };
    bench.device.multiply(out.view_mut(), product)?;
    let each = x.plain.reshape((count, rows, inner))?;
    let grams = each.matmul(&each.t()?.contiguous()?)?.flatten_to(1)?;
    bench.compare(&out, &(grams + start.plain.affine(2.0, 0.0)?)?)
}

pub fn linear(bench: &Bench) -> Result<()> {
    for ((rows, cols), relu) in SHAPES.into_iter().flat_map(|at| [(at, true), (at, false)]) {
        let (x, weight) = (bench.activations(rows, 24)?, bench.activations(24, cols)?);
        let (residual, bias) = (bench.activations(rows, cols)?, bench.activations(1, cols)?);
        let exact = bench.twin(bias.plain.flatten_all()?.to_vec1()?, cols, Dtype::F32)?;
        let epilogue = Epilogue {
            bias: Some(exact.view()),
            relu,
            dropout: Dropout::NONE,
            residual: (!relu).then(|| residual.view()),
        };
        let mut out = bench.poisoned(rows, cols)?;
        bench.device.linear(
            out.view_mut(),
            x.view(),
            (weight.view(), Some(bias.view())),
            epilogue,
        )?;
        let biased = x.plain.matmul(&weight.plain)?.broadcast_add(&bias.plain)?;
        let expected = if relu {
            biased.relu()
        } else {
            biased.add(&residual.plain)
        };
        bench.compare(&out, &expected?)?;
    }
    Ok(())
}

pub fn embedding(bench: &Bench) -> Result<()> {
    let device = bench.device;
    for (rows, cols) in SHAPES {
        let (table, ids) = (bench.floats(19, cols)?, bench.ids(rows, 19));
        let indices = Indices::new(device, &ids)?;
        let mut out = bench.poisoned(rows, cols)?;
        device.embed(out.view_mut(), 0.0, table.view(), &indices, 2.0)?;
        device.embed(out.view_mut(), 1.0, table.view(), &indices, 1.0)?;
        let expected = (table.plain.index_select(&plain_ids(&ids)?, 0)? * 3.0)?;
        bench.compare(&out, &expected)?;

        let (upstream, mut sum) = (bench.activations(rows, cols)?, bench.floats(19, cols)?);
        device.embed_backward(sum.ours.view_mut(), upstream.view(), &indices, 3.0)?;
        let gradients = backward(&expected, &upstream)?;
        bench.compare(&sum.ours, &sum.plain.add(table.gradient(&gradients))?)?;
    }
    Ok(())
}

/// The two ends of a feed-forward sublayer: with a ReLU, and with a residual.
pub fn epilogue(bench: &Bench) -> Result<()> {
    let (device, dropout) = (bench.device, Dropout::new(0.3, 0x1234_5678_9abc_def0));
    for ((rows, cols), relu) in SHAPES.into_iter().flat_map(|at| [(at, true), (at, false)]) {
        let (mut x, residual) = (
            bench.activations(rows, cols)?,
            bench.activations(rows, cols)?,
        );
        // An odd offset keeps sums off the ReLU's kink, where slopes are a matter of convention.
        let offsets = bench.floats(1, cols)?.plain.affine(1.0, 1e-5)?;
        let bias = bench.twin(offsets.flatten_all()?.to_vec1()?, cols, Dtype::F32)?;
        let settings = Epilogue {
            bias: Some(bias.view()),
            relu,
            dropout,
            residual: (!relu).then(|| residual.view()),
        };
        device.epilogue(x.ours.view_mut(), settings)?;
        let mask = dropout_mask(dropout, (rows, cols), |row| (row * cols) as u32)?;
        let biased = x.plain.broadcast_add(&bias.plain)?;
        let expected = match relu {
            true => biased.relu()?.mul(&mask)?,
            false => biased.mul(&mask)?.add(&residual.plain)?,
        };
        bench.compare(&x.ours, &expected)?;

        let (mut upstream, mut of_bias) = (bench.activations(rows, cols)?, bench.floats(1, cols)?);
        let gradients = backward(&expected, &upstream)?;
        let mut apart = bench.poisoned(rows, cols)?;
        let (of_x, source) = match relu {
            true => (&mut upstream.ours, None),
            false => (&mut apart, Some(upstream.view())),
        };
        let settings = EpilogueBackward {
            upstream: source,
            relu_output: relu.then(|| x.view()),
            dropout,
            bias_gradient: Some(of_bias.ours.view_mut()),
        };
        device.epilogue_backward(of_x.view_mut(), settings)?;
        bench.compare(of_x, x.gradient(&gradients))?;
        bench.compare(
            &of_bias.ours,
            &of_bias.plain.add(bias.gradient(&gradients))?,
        )?;
    }
    Ok(())
}

pub fn activation(bench: &Bench) -> Result<()> {
    use Activation::{Gelu, GeluTanh, Relu, Silu};
    for (kind, halves, large) in [Relu, Gelu, GeluTanh, Silu]
        .into_iter()
        .flat_map(|k| [(k, 1, false), (k, 2, false), (k, 2, true)])
    {
        let (rows, cols) = (53, 101);
        let x = match large {
            true => bench.outliers(rows, halves * cols)?,
            false => bench.activations(rows, halves * cols)?,
        };
        let mut out = bench.poisoned(rows, cols)?;
        bench.device.activate(out.view_mut(), x.view(), kind)?;
        let left = x.plain.narrow(1, 0, cols)?;
        let mut expected = match kind {
            Relu => left.relu()?,
            Gelu => left.gelu_erf()?,
            GeluTanh => left.gelu()?,
            Silu => left.silu()?,
        };
        if halves == 2 {
            expected = expected.mul(&x.plain.narrow(1, cols, cols)?)?;
        }
        bench.compare(&out, &expected)?;

        let upstream = bench.activations(rows, cols)?;
        let mut of_x = bench.poisoned(rows, halves * cols)?;
        (bench.device).activate_backward(of_x.view_mut(), upstream.view(), x.view(), kind)?;
        bench.compare(&of_x, x.gradient(&backward(&expected, &upstream)?))?;
    }
    Ok(())
}

pub fn norm(bench: &Bench) -> Result<()> {
    let cases = |at| [(at, true, false), (at, false, false), (at, false, true)];
    for ((rows, cols), layer, large) in SHAPES.into_iter().flat_map(cases) {
        let x = match large {
            true => bench.outliers(rows, cols)?,
            false => bench.activations(rows, cols)?,
        };
        let (gain, shift) = (bench.floats(1, cols)?, bench.floats(1, cols)?);
        let settings = Norm {
            gain: gain.view(),
            shift: layer.then(|| shift.view()),
            centered: layer,
            epsilon: 0.125,
        };
        let mut out = bench.poisoned(rows, cols)?;
        bench.device.norm(out.view_mut(), x.view(), settings)?;
        let centered = match layer {
            true => x.plain.broadcast_sub(&x.plain.mean_keepdim(1)?)?,
            false => x.plain.as_tensor().clone(),
        };
        let spread = (centered.sqr()?.mean_keepdim(1)? + 0.125)?.sqrt()?;
        let mut expected = centered
            .broadcast_div(&spread)?
            .broadcast_mul(&gain.plain)?;
        if layer {
            expected = expected.broadcast_add(&shift.plain)?;
        }
        bench.compare(&out, &expected)?;

        let (upstream, mut of_x) = (
            bench.activations(rows, cols)?,
            bench.activations(rows, cols)?,
        );
        let (mut of_gain, mut of_shift) = (bench.floats(1, cols)?, bench.floats(1, cols)?);
        let outputs = NormGradients {
            input: of_x.ours.view_mut(),
            accumulate: layer,
            gain: Some(of_gain.ours.view_mut()),
            shift: layer.then(|| of_shift.ours.view_mut()),
        };
        (bench.device).norm_backward(outputs, upstream.view(), x.view(), settings)?;
        let gradients = backward(&expected, &upstream)?;
        let kept = of_x.plain.affine(if layer { 1.0 } else { 0.0 }, 0.0)?;
        bench.compare(&of_x.ours, &kept.add(x.gradient(&gradients))?)?;
        bench.compare(
            &of_gain.ours,
            &of_gain.plain.add(gain.gradient(&gradients))?,
        )?;
        if layer {
            bench.compare(
                &of_shift.ours,
                &of_shift.plain.add(shift.gradient(&gradients))?,
            )?;
        }
    }
    Ok(())
}
