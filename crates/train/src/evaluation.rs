//! What a dev set says of a model.

use blocks_model::{Example, Loss, Search, SearchSettings, Transformer};
use blocks_text::score::{self, Score, score};
use blocks_text::{Batch, Tokenizer};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::step::{largest_part, parts};

/// A dev set, and how weights are judged on it.
#[derive(Clone)]
pub struct Dev {
    pub pairs: Batch,
    /// With the target's tokenizer, the sources are translated and the translations scored.
    pub scored_with: Option<(Tokenizer, score::Options)>,
    pub criterion: Criterion,
}

/// Which weights a run keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    /// On a small bitext the loss turns up long before translations stop improving.
    Chrf,
    Loss,
    /// The dictionary paper's. Accuracy is measured only for this.
    Accuracy,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub loss: f64,
    /// Of greedy translations, as is BLEU.
    pub chrf: Option<f64>,
    pub bleu: Option<f64>,
    /// The percentage of target tokens that score highest, given the right ones before them.
    pub accuracy: Option<f64>,
}

impl Dev {
    pub(crate) fn prefers(&self, one: &Validation, other: &Validation) -> bool {
        let merit = |it: &Validation| {
            (
                it.accuracy,
                it.chrf.filter(|_| self.criterion == Criterion::Chrf),
                -it.loss,
            )
        };
        merit(one) > merit(other)
    }

    /// What a validation costs, as the tokens of training that take as long.
    pub(crate) fn cost(&self) -> f64 {
        // A forward pass is a third of a step, and greedy search about half.
        let passes = 1.0 + f64::from(self.criterion == Criterion::Accuracy);
        self.pairs.size() as f64 * (passes / 3.0 + f64::from(self.scored_with.is_some()) / 2.0)
    }

    pub(crate) fn validate(&self, model: &Transformer) -> Result<Validation> {
        let loss = dev_loss(model, &self.pairs)?;
        let scoring = self.scored_with.as_ref().filter(|_| loss.is_finite());
        let score = scoring.map(|scoring| greedy_score(model, &self.pairs, scoring));
        let score = score.transpose()?;
        let accuracy = (self.criterion == Criterion::Accuracy && loss.is_finite())
            .then(|| accuracy(model, &self.pairs));
        Ok(Validation {
            loss,
            accuracy: accuracy.transpose()?,
            chrf: score.as_ref().map(|score| score.chrf),
            bleu: score.map(|score| score.bleu),
        })
    }
}

fn greedy_score(
    model: &Transformer,
    dev: &Batch,
    (tokenizer, options): &(Tokenizer, score::Options),
) -> Result<Score> {
    let greedy = SearchSettings {
        beam: 1,
        ..SearchSettings::default()
    };
    let sources: Vec<_> = dev.sources.iter().map(<[u32]>::to_vec).collect();
    let translations = Search::new(model, greedy)?.translate(&sources)?;
    let hypotheses: Vec<_> = translations
        .iter()
        .map(|found| tokenizer.decode(&found.tokens))
        .collect();
    let references: Vec<_> = dev
        .targets
        .iter()
        .map(|tokens| tokenizer.decode(tokens))
        .collect();
    Ok(score(&hypotheses, &references, *options))
}

/// Cross-entropy a target token, in nats, with no dropout or label smoothing.
fn dev_loss(model: &Transformer, dev: &Batch) -> Result<f64> {
    let mut total = Loss::default();
    for loss in by_parts(model, dev, |part| model.loss(part)) {
        total += loss?;
    }
    Ok(total.mean())
}

fn accuracy(model: &Transformer, dev: &Batch) -> Result<f64> {
    let (mut hits, mut tokens) = (0, 0);
    for (part_hits, part_tokens) in by_parts(model, dev, |part| {
        (model.hits(part), model.blueprint().predicted_tokens(part))
    }) {
        (hits, tokens) = (hits + part_hits?, tokens + part_tokens);
    }
    Ok(100.0 * hits as f64 / tokens as f64)
}

fn by_parts<T: Send>(
    model: &Transformer,
    dev: &Batch,
    measure: impl Fn(&[Example]) -> T + Sync + Send,
) -> Vec<T> {
    let device = model.device();
    device.run_jobs(
        parts(dev, largest_part(device), device.concurrent_jobs()),
        |part| measure(&part),
    )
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

/// `matched` is the dev loss. `None` where the dev set has no other sentence to swap in.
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
