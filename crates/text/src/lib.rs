//! Corpora, tokenizers, noise, batches, BLEU and chrF.
