//! Turning a matrix round on the host.

/// Works on bands of rows, so that both sides stay in cache.
pub fn transpose(values: &[f32], cols: usize) -> Vec<f32> {
    const BAND: usize = 16;
    let rows = values.len() / cols;
    let mut turned = vec![0.0; values.len()];
    for (band, values) in values.chunks(BAND * cols).enumerate() {
        for (col, turned) in turned.chunks_mut(rows).enumerate() {
            for (turned, row) in turned[band * BAND..].iter_mut().zip(values.chunks(cols)) {
                *turned = row[col];
            }
        }
    }
    turned
}
