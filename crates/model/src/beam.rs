//! Batched beam search, with the length penalty of the cross-connection paper.

use std::cmp::Reverse;

use blocks_kernels::{Candidate, Device, Dtype, Tensor, View};

use crate::cache::{Cache, Query};
use crate::output::most_logit_rows;
use crate::{Error, Result, Transformer, transpose};

#[derive(Debug, Clone, Copy)]
pub struct SearchSettings {
    /// One is greedy search.
    pub beam: usize,
    /// A translation's log-probability is divided by `((5 + length) / 6)` to this power.
    pub length_penalty: f32,
    /// How many tokens longer than its source a translation may be.
    pub extra_tokens: usize,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            beam: 4,
            length_penalty: 0.6,
            extra_tokens: 50,
        }
    }
}

impl SearchSettings {
    fn score(&self, log_probability: f32, length: usize) -> f32 {
        log_probability / ((5.0 + length as f32) / 6.0).powf(self.length_penalty)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Translation {
    /// Without the start, opening and end tokens.
    pub tokens: Vec<u32>,
    /// Of the end token too, unless the length limit came first. The opening token is forced.
    pub log_probability: f32,
}

struct Hypothesis {
    so_far: Translation,
    cache_rows: Vec<u32>,
}

/// The search for one sentence.
struct Beam {
    alive: Vec<Hypothesis>,
    /// The best finished translation, and its score.
    best: Option<(f32, Translation)>,
    finished: usize,
    longest: usize,
}

impl Beam {
    /// `candidates` has as many for each living hypothesis, whose cache rows start at `first_row`.
    fn advance(
        &mut self,
        candidates: &[Candidate],
        first_row: u32,
        end: u32,
        settings: &SearchSettings,
    ) {
        let parents = std::mem::take(&mut self.alive);
        let (each, length) = (
            candidates.len() / parents.len(),
            parents[0].so_far.tokens.len() + 1,
        );
        let mut ranked: Vec<(f32, usize, u32)> = (candidates.iter().enumerate())
            .map(|(at, next)| {
                let total = parents[at / each].so_far.log_probability + next.log_probability;
                (total, at / each, next.token)
            })
            .filter(|&(total, _, token)| total.is_finite() && (token != end || length > 1))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        for (rank, (log_probability, parent, token)) in ranked.into_iter().enumerate() {
            let extended = |token: Option<u32>| Translation {
                tokens: parents[parent]
                    .so_far
                    .tokens
                    .iter()
                    .copied()
                    .chain(token)
                    .collect(),
                log_probability,
            };
            if token == end || length == self.longest {
                if rank < settings.beam {
                    let score = settings.score(log_probability, length);
                    self.finish(score, || extended((token != end).then_some(token)));
                }
            } else if self.alive.len() < settings.beam {
                let past = parents[parent].cache_rows.iter().copied();
                self.alive.push(Hypothesis {
                    so_far: extended(Some(token)),
                    cache_rows: past.chain([first_row + parent as u32]).collect(),
                });
            }
        }

        if let Some((best, _)) = self.best {
            // Probabilities only fall, so the mildest penalty bounds what a hypothesis can score.
            // Once a beam's worth have finished, only those that lead right now go on.
            let mildest = if self.finished < settings.beam {
                self.longest
            } else {
                length
            };
            (self.alive)
                .retain(|alive| settings.score(alive.so_far.log_probability, mildest) > best);
        }
    }

    fn finish(&mut self, score: f32, translation: impl FnOnce() -> Translation) {
        self.finished += 1;
        if self.best.as_ref().is_none_or(|(best, _)| score > *best) {
            self.best = Some((score, translation()));
        }
    }
}

/// A model made ready to translate.
pub struct Search<'m> {
    model: &'m Transformer,
    settings: SearchSettings,
    /// The output layer as `[hidden, vocabulary]`, which a CPU's products with few rows need.
    output_weights: Option<Tensor>,
    /// Minus infinity for the tokens that are never written.
    penalty: Tensor,
}

impl<'m> Search<'m> {
    pub fn new(model: &'m Transformer, settings: SearchSettings) -> Result<Self> {
        let (device, vocabulary) = (model.device(), &model.blueprint().decoder.vocabulary);
        let table = model.parameters.exact(model.network.output.table);
        let output_weights = (!device.is_gpu())
            .then(|| transposed_copy(device, table))
            .transpose()?;

        let mut bans = vec![0.0; vocabulary.size];
        for id in vocabulary.never_written() {
            bans[id as usize] = f32::NEG_INFINITY;
        }
        let mut penalty = device.zeros(1, vocabulary.size)?;
        device.write(penalty.view_mut(), &bans)?;
        Ok(Self {
            model,
            settings,
            output_weights,
            penalty,
        })
    }

    /// One translation for each source, in order. None is empty.
    pub fn translate(&self, sources: &[Vec<u32>]) -> Result<Vec<Translation>> {
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|&at| Reverse(sources[at].len()));
        let batches = self.batches(&order, sources);
        let searched = self.model.device().run_waiting_jobs(batches, |batch| {
            self.search(batch.iter().map(|&at| sources[at].as_slice()))
        });
        let searched: Vec<_> = searched.into_iter().collect::<Result<_>>()?;
        let mut translations = vec![Translation::default(); sources.len()];
        for (at, translation) in order.iter().zip(searched.into_iter().flatten()) {
            translations[*at] = translation;
        }
        Ok(translations)
    }

    /// Sentences of like length, which finish together. `order` is longest first.
    fn batches<'a>(&self, mut order: &'a [usize], sources: &[Vec<u32>]) -> Vec<&'a [usize]> {
        let device = self.model.device();
        let wanted = if device.is_gpu() { 4096 } else { 192 };
        let most_rows = most_logit_rows(device, self.penalty.cols(), wanted);
        const TYPICAL_TOKENS: usize = 32;
        let mut batches = Vec::new();
        while let Some(&longest) = order.first() {
            let rows = most_rows * TYPICAL_TOKENS / sources[longest].len().max(TYPICAL_TOKENS);
            let (batch, rest) = order.split_at((rows / self.settings.beam).clamp(1, order.len()));
            batches.push(batch);
            order = rest;
        }
        batches
    }

    fn search<'a>(
        &self,
        sources: impl Iterator<Item = &'a [u32]> + Clone,
    ) -> Result<Vec<Translation>> {
        let (model, settings) = (self.model, &self.settings);
        let vocabulary = &model.blueprint().decoder.vocabulary;
        let mut cache = Cache::new(model, sources.clone())?;
        let first_token = self.read_forced_tokens(&mut cache, sources.clone().count())?;
        let has_past = cache.next_row() > 0;
        let start = |(source, row): (&[u32], u32)| Beam {
            alive: vec![Hypothesis {
                so_far: Translation::default(),
                cache_rows: has_past.then_some(row).into_iter().collect(),
            }],
            best: None,
            finished: 0,
            longest: (source.len() + settings.extra_tokens)
                .clamp(1, model.blueprint().longest_target().max(1)),
        };
        let mut beams: Vec<Beam> = sources.zip(0..).map(start).collect();
        // At most one of a hypothesis's candidates ends it, so this many can fill the beam alone.
        let each = (settings.beam + 1).min(vocabulary.size);
        loop {
            let queries: Vec<Query> = (beams.iter().enumerate())
                .flat_map(|(sentence, beam)| {
                    beam.alive.iter().map(move |alive| Query {
                        sentence,
                        last_token: *alive.so_far.tokens.last().unwrap_or(&first_token),
                        past: &alive.cache_rows,
                    })
                })
                .collect();
            if queries.is_empty() {
                break;
            }
            let first_row = cache.next_row();
            let hidden = cache.step(model, &queries)?;
            let weights = match &self.output_weights {
                Some(copy) => copy.view().into(),
                None => model.network.output.operand(&model.parameters),
            };
            let logits = (model.network.output).logits(
                &model.parameters,
                hidden.view(),
                weights,
                Dtype::F32,
            )?;
            let candidates = model
                .device()
                .top_k(logits.view(), self.penalty.view(), each)?;
            let mut row = 0;
            for beam in beams.iter_mut().filter(|beam| !beam.alive.is_empty()) {
                let rows = row..row + beam.alive.len();
                let candidates = &candidates[rows.start * each..rows.end * each];
                beam.advance(
                    candidates,
                    first_row + row as u32,
                    vocabulary.special.end,
                    settings,
                );
                row = rows.end;
            }
        }
        let best = |beam: Beam| beam.best.map(|(_, best)| best).ok_or(Error::NoCandidates);
        beams.into_iter().map(best).collect()
    }

    /// Returns the token after which the model first chooses. Where that is the opening token,
    /// each sentence's start token is read first, into the cache's row of the sentence's number.
    fn read_forced_tokens(&self, cache: &mut Cache, sentences: usize) -> Result<u32> {
        let special = self.model.blueprint().decoder.vocabulary.special;
        let Some(opening) = special.opening else {
            return Ok(special.start);
        };
        let start = |sentence| Query {
            sentence,
            last_token: special.start,
            past: &[],
        };
        cache.step(self.model, &(0..sentences).map(start).collect::<Vec<_>>())?;
        Ok(opening)
    }
}

/// A slice at a time, so that a large table is not held three times.
fn transposed_copy(device: &Device, table: View) -> Result<Tensor> {
    const SLICE: usize = 2048;
    let mut copy = device.activations(table.cols(), table.rows())?;
    let mut rest = copy.view_mut();
    for first in (0..table.rows()).step_by(SLICE) {
        let slice = table.slice_rows(first..table.rows().min(first + SLICE));
        let mut turned = device.activations(slice.cols(), slice.rows())?;
        device.write(
            turned.view_mut(),
            &transpose(&device.read(slice)?, slice.cols()),
        )?;
        device.blend(rest.take_cols(slice.rows()), 0.0, turned.view(), 1.0)?;
    }
    Ok(copy)
}
