//! What a dev set says of a model.

use blocks_model::{Loss, Transformer};
use blocks_text::Batch;

use crate::Result;
use crate::step::parts;

/// Cross-entropy a target token, in nats, with no dropout or label smoothing.
pub fn dev_loss(model: &Transformer, dev: &Batch) -> Result<f64> {
    let mut total = Loss::default();
    for loss in (model.device()).run_jobs(
        parts(model.device(), dev, model.device().concurrent_jobs()),
        |part| model.loss(&part),
    ) {
        total += loss?;
    }
    Ok(total.mean())
}

/// The dev loss with the right sources, and with other sentences' sources.
#[derive(Debug, Clone, Copy)]
pub struct SourceUse {
    pub matched: f64,
    pub mismatched: f64,
}

impl SourceUse {
    /// Whether the model writes much the same whatever it reads.
    pub fn ignores_source(&self) -> bool {
        const LEAST_GAIN: f64 = 0.1;
        self.mismatched - self.matched < LEAST_GAIN
    }
}

/// `matched` is the [`dev_loss`]. `None` where the dev set has no other sentence to swap in.
pub fn source_use(model: &Transformer, dev: &Batch, matched: f64) -> Result<Option<SourceUse>> {
    let count = dev.targets.count();
    if count < 2 {
        return Ok(None);
    }
    let swapped = |at| {
        (
            dev.sources.get((at + count / 2) % count),
            dev.targets.get(at),
        )
    };
    Ok(Some(SourceUse {
        matched,
        mismatched: dev_loss(model, &(0..count).map(swapped).collect())?,
    }))
}
