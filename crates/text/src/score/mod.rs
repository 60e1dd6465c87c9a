//! Corpus BLEU and chrF against one reference, equal to sacreBLEU's with its default settings;
//! and word precision.

mod bleu;
mod bootstrap;
mod chrf;
mod ngrams;
mod precision;
mod words;

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use bleu::Bleu;
pub use bootstrap::{Contest, Gain, Matches, mean, paired_bootstrap};
pub use precision::{FREQUENCY_GROUPS, FrequencyGroup, Precision, RARE_BELOW, WordMatches};
pub use words::BleuTokenizer;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub tokenizer: BleuTokenizer,
    /// Applies to both BLEU and chrF.
    pub lowercase: bool,
}

/// Scores and precisions run from 0 to 100.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub bleu: f64,
    pub chrf: f64,
    /// BLEU's settings, in sacreBLEU's form.
    pub signature: String,
    pub chrf_signature: String,
    /// Of 1- to 4-grams.
    pub precisions: [f64; 4],
    pub brevity_penalty: f64,
    /// In BLEU's tokens.
    pub hypothesis_length: usize,
    pub reference_length: usize,
}

/// Scores each hypothesis against the reference at the same index.
///
/// # Panics
/// If the two differ in length. [`Corpus::read`](crate::Corpus::read) refuses such files.
pub fn score(hypotheses: &[String], references: &[String], options: Options) -> Score {
    let (words, characters) = hypotheses
        .par_iter()
        .zip_eq(references)
        .map(|(hypothesis, reference)| {
            let (hypothesis, reference) = (options.cased(hypothesis), options.cased(reference));
            let words = bleu::overlap(&hypothesis, &reference, options.tokenizer);
            (words, chrf::overlap(&hypothesis, &reference))
        })
        .reduce(Default::default, |a, b| (a.0 + b.0, a.1 + b.1));
    let bleu = Bleu::new(&words);
    let tokenizer = options.tokenizer;
    Score {
        bleu: bleu.score,
        chrf: chrf::score(&characters),
        signature: options.signature(&format!("eff:no|tok:{tokenizer}|smooth:exp")),
        chrf_signature: options.signature(&format!("eff:yes|nc:{}|nw:0|space:no", chrf::ORDER)),
        precisions: bleu.precisions,
        brevity_penalty: bleu.brevity_penalty,
        hypothesis_length: words.0[0].hypothesis,
        reference_length: words.0[0].reference,
    }
}

impl Options {
    fn cased(self, line: &str) -> Cow<'_, str> {
        if self.lowercase {
            line.to_lowercase().into()
        } else {
            line.into()
        }
    }

    fn signature(self, settings: &str) -> String {
        let case = if self.lowercase { "lc" } else { "mixed" };
        let version = env!("CARGO_PKG_VERSION");
        format!("nrefs:1|case:{case}|{settings}|version:blocks-{version}")
    }
}
