//! What a dev set says of a model.

use blocks_model::{Example, Loss, Search, SearchSettings, Transformer};
use blocks_text::score::{self, score};
use blocks_text::{Batch, Tokenizer};
use serde::{Deserialize, Serialize};

use crate::ranks::StoredLoss;
use crate::step::{largest_part, parts};
use crate::{Ranks, Result};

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

    pub(crate) fn validate(&self, model: &Transformer, ranks: &Ranks) -> Result<Validation> {
        let wanted = Wanted {
            hits: self.criterion == Criterion::Accuracy,
            translations: self.scored_with.is_some(),
        };
        let found = ranks.measure(model, &self.pairs, wanted)?;
        let loss = found.loss.mean();
        let scoring = self.scored_with.as_ref().filter(|_| loss.is_finite());
        let score = scoring.map(|(tokenizer, options)| {
            let hypotheses = found.translations.iter().map(|it| tokenizer.decode(it));
            let references = self.pairs.targets.iter().map(|it| tokenizer.decode(it));
            score(
                &Vec::from_iter(hypotheses),
                &Vec::from_iter(references),
                *options,
            )
        });
        Ok(Validation {
            loss,
            accuracy: (wanted.hits).then(|| 100.0 * found.hits as f64 / found.loss.tokens as f64),
            chrf: score.as_ref().map(|score| score.chrf),
            bleu: score.map(|score| score.bleu),
        })
    }
}

/// What is measured beside the loss.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Wanted {
    hits: bool,
    translations: bool,
}

/// Of some pairs, so that each rank can take its own.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Measures {
    #[serde(with = "StoredLoss")]
    loss: Loss,
    hits: usize,
    /// By greedy search.
    translations: Vec<Vec<u32>>,
}

impl Measures {
    pub fn of(model: &Transformer, pairs: &Batch, wanted: Wanted) -> Result<Self> {
        let mut found = Self {
            loss: dev_loss(model, pairs)?,
            ..Self::default()
        };
        // Also where there are no pairs.
        if !found.loss.mean().is_finite() {
            return Ok(found);
        }
        if wanted.hits {
            for hits in by_parts(model, pairs, |part| model.hits(part)) {
                found.hits += hits?;
            }
        }
        if wanted.translations {
            let greedy = SearchSettings {
                beam: 1,
                ..SearchSettings::default()
            };
            let sources = Vec::from_iter(pairs.sources.iter().map(<[u32]>::to_vec));
            let translations = Search::new(model, greedy)?.translate(&sources)?;
            found.translations = translations.into_iter().map(|it| it.tokens).collect();
        }
        Ok(found)
    }

    /// `next` is of the pairs that follow these.
    pub fn append(&mut self, next: Self) {
        self.loss += next.loss;
        self.hits += next.hits;
        self.translations.extend(next.translations);
    }
}

/// With no dropout or label smoothing.
fn dev_loss(model: &Transformer, dev: &Batch) -> Result<Loss> {
    let mut total = Loss::default();
    for loss in by_parts(model, dev, |part| model.loss(part)) {
        total += loss?;
    }
    Ok(total)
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
        mismatched: dev_loss(model, &(0..count).map(swapped).collect())?.mean(),
    }))
}
