//! The fixed position table of a stack that has one.

use std::sync::{Arc, Mutex, PoisonError};

use blocks_kernels::{Device, Dtype, Tensor};
use blocks_manifest::{Architecture, Positions};

use crate::Result;

/// No tensor in a block bounds `max_tokens`, so the table grows with the sentences that it meets.
pub(crate) struct Sinusoids {
    hidden: usize,
    first_position: usize,
    /// Frequency `i` is `10000^(-i / last_frequency)`.
    last_frequency: usize,
    /// Columns from one frequency's sine to the next one's, and to its own cosine.
    spacing: usize,
    to_cosine: usize,
    table: Mutex<Option<Arc<Tensor>>>,
}

impl Sinusoids {
    pub fn of(stack: &Architecture) -> Option<Self> {
        let half = stack.hidden / 2;
        let (last_frequency, spacing, to_cosine) = match stack.positions {
            Positions::SinusoidHalves => (half.saturating_sub(1).max(1), 1, half),
            Positions::SinusoidInterleaved => (half, 2, 1),
            Positions::SinusoidSplit => (half, 1, half),
            Positions::Learned | Positions::Relative => return None,
        };
        Some(Self {
            hidden: stack.hidden,
            first_position: stack.position_offset,
            last_frequency,
            spacing,
            to_cosine,
            table: Mutex::default(),
        })
    }

    /// `[tokens or more, hidden]`, from a sentence's first token.
    pub fn table(&self, device: &Device, tokens: usize) -> Result<Arc<Tensor>> {
        let mut kept = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = kept.as_ref().filter(|table| table.rows() >= tokens) {
            return Ok(table.clone());
        }
        // Not `zeros`, whose threads could take up another job that waits for this lock.
        let mut table = device.empty(tokens.next_power_of_two(), self.hidden, Dtype::F32)?;
        let values = self.values(table.rows());
        device.write(table.view_mut(), &values)?;
        Ok(kept.insert(Arc::new(table)).clone())
    }

    fn values(&self, tokens: usize) -> Vec<f32> {
        let mut values = vec![0.0; tokens * self.hidden];
        for i in 0..self.hidden / 2 {
            let frequency = 10_000f64.powf(-(i as f64) / self.last_frequency as f64);
            let col = i * self.spacing;
            for (row, position) in values.chunks_mut(self.hidden).zip(self.first_position..) {
                let (sine, cosine) = (position as f64 * frequency).sin_cos();
                (row[col], row[col + self.to_cosine]) = (sine as f32, cosine as f32);
            }
        }
        values
    }
}
