//! How large the values are that an encoder writes, as the gain of its last norm sets them.
//!
//! Encoders of different origin differ severalfold. Cross-attention that was trained on a quiet
//! one saturates on a loud one, and fine-tuning is slow to recover from that.

use blocks_manifest::{Architecture, Intermediate, NormPlace};

use crate::intermediate::DENSE;
use crate::{Result, Transformer};

/// The name of the gain that an encoder's values leave through, if there is one.
pub fn last_gain(encoder: &Architecture) -> Option<String> {
    last_norm(encoder).map(|norm| format!("{norm}.gain"))
}

fn last_norm(encoder: &Architecture) -> Option<String> {
    let last_layer = encoder.layers - 1;
    match (encoder.closing_norm, encoder.norm_place) {
        (true, _) => Some("encoder.norm".to_owned()),
        (false, NormPlace::Post) => Some(format!("encoder.layers.{last_layer}.feed_forward.norm")),
        (false, NormPlace::Pre) => None,
    }
}

/// A gain's root mean square.
pub fn loudness(gain: &[f32]) -> f64 {
    let squares = gain
        .iter()
        .map(|&value| f64::from(value) * f64::from(value));
    (squares.sum::<f64>() / gain.len() as f64).sqrt()
}

impl Transformer {
    /// Scales the last norm before the decoder to this [`loudness`], and returns the factor.
    pub fn set_loudness(&mut self, wanted: f64) -> Result<f64> {
        let (encoder, layer) = (
            &self.blueprint().encoder.architecture,
            self.blueprint().intermediate,
        );
        let norm = match layer {
            Intermediate::Dense if !encoder.closing_norm => Some(format!("{DENSE}.norm")),
            _ => last_norm(encoder),
        };
        let Some(norm) = norm else {
            return Ok(1.0);
        };
        let mut tensors = Vec::new();
        for spec in self.parameters.layout().tensors() {
            if spec.name.starts_with(&format!("{norm}.")) {
                tensors.push((spec.name.clone(), self.parameters.values(spec)?));
            }
        }
        let gain = tensors.iter().find(|(name, _)| name.ends_with(".gain"));
        let factor = wanted / loudness(&gain.expect("a norm has a gain").1);
        if !factor.is_normal() {
            return Ok(1.0);
        }
        self.parameters.assign(|spec| {
            let (_, values) = tensors.iter().find(|(name, _)| *name == spec.name)?;
            Some(values.iter().map(|value| value * factor as f32).collect())
        })?;
        Ok(factor)
    }
}
