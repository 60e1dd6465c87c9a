use super::{parallel, simd};
use crate::{Dropout, Epilogue, EpilogueBackward, ViewMut};

#[inline(always)]
pub fn drop_units(values: &mut [f32], first_unit: u32, dropout: Dropout) {
    if dropout.is_active() {
        for (at, x) in values.iter_mut().enumerate() {
            *x *= dropout.factor(first_unit.wrapping_add(at as u32));
        }
    }
}

pub fn epilogue(x: ViewMut, settings: Epilogue) {
    parallel::for_each_row(
        x,
        #[inline(always)]
        |row, x| {
            if let Some(bias) = settings.bias {
                simd::add_scaled(x, bias.row(0), 1.0);
            }
            if settings.relu {
                for x in x.iter_mut() {
                    *x = simd::larger(0.0, *x);
                }
            }
            drop_units(x, (row * x.len()) as u32, settings.dropout);
            if let Some(residual) = settings.residual {
                simd::add_scaled(x, residual.row(row), 1.0);
            }
        },
    );
}

pub fn epilogue_backward(gradient: ViewMut, backward: EpilogueBackward) {
    let EpilogueBackward {
        upstream,
        relu_output,
        dropout,
        bias_gradient,
    } = backward;
    let (rows, cols) = (gradient.rows(), gradient.cols());
    let summed_cols = if bias_gradient.is_some() { cols } else { 0 };
    let sums = parallel::map(
        parallel::row_parts(gradient, rows * cols),
        #[inline(always)]
        |(first, mut band)| {
            let mut sums = vec![0.0; summed_cols];
            for at in 0..band.rows() {
                let (row, gradient) = (first + at, band.row_mut(at));
                if let Some(upstream) = upstream {
                    gradient.copy_from_slice(upstream.row(row));
                }
                drop_units(gradient, (row * cols) as u32, dropout);
                if let Some(output) = relu_output {
                    for (gradient, &output) in gradient.iter_mut().zip(output.row(row)) {
                        *gradient = if output > 0.0 { *gradient } else { 0.0 };
                    }
                }
                simd::add_scaled(&mut sums, gradient, 1.0);
            }
            sums
        },
    );
    add_partial_sums(bias_gradient, &sums);
}

/// Adds each thread's column sums to a parameter's gradient, in a fixed order.
pub fn add_partial_sums<'a>(total: Option<ViewMut>, sums: impl IntoIterator<Item = &'a Vec<f32>>) {
    if let Some(mut total) = total {
        for sums in sums {
            simd::add_scaled(total.row_mut(0), sums, 1.0);
        }
    }
}
