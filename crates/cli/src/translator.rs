//! A model with its tokenizers: text in, text out.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use blocks_kernels::Device;
use blocks_manifest::{Block, Side};
use blocks_model::{Search, SearchSettings, Transformer};
use blocks_text::score::{self, Score};
use blocks_text::{Pair, Tokenizer};

pub fn open_tokenizer(block: &Block, side: &Side) -> Result<Tokenizer> {
    read_tokenizer(&block.path(&side.vocabulary.file), side)
}

pub fn read_tokenizer(path: &Path, side: &Side) -> Result<Tokenizer> {
    let open = || -> Result<_> {
        Ok(Tokenizer::from_json(
            fs::read_to_string(path)?,
            &side.vocabulary,
        )?)
    };
    open().with_context(|| format!("cannot use the tokenizer {}", path.display()))
}

pub struct Translator {
    pub model: Transformer,
    /// Source, then target.
    pub tokenizers: [Tokenizer; 2],
}

impl Translator {
    pub fn open(device: &Device, block: &Block) -> Result<Self> {
        let model = Transformer::open(device, block)?;
        let (source, target) = (&model.blueprint().encoder, &model.blueprint().decoder);
        let (source, target) = rayon::join(
            || open_tokenizer(block, source),
            || open_tokenizer(block, target),
        );
        Ok(Self {
            tokenizers: [source?, target?],
            model,
        })
    }

    pub fn languages(&self) -> [&str; 2] {
        let blueprint = self.model.blueprint();
        [&blueprint.encoder.language, &blueprint.decoder.language]
    }

    /// One line for each line, and a blank one for a blank one.
    pub fn translate(&self, search: &Search, lines: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let [source, target] = &self.tokenizers;
        let lines: Vec<&str> = lines.iter().map(|line| line.as_ref().trim()).collect();
        let pieces = source.encode_in_pieces(&lines, self.model.blueprint().longest_source());
        let counts: Vec<usize> = pieces.iter().map(Vec::len).collect();
        let pieces: Vec<Vec<u32>> = pieces.into_iter().flatten().collect();
        let mut translations = search.translate(&pieces)?.into_iter();
        let line = |count| {
            let pieces = translations
                .by_ref()
                .take(count)
                .map(|piece| target.decode(&piece.tokens));
            on_one_line(&pieces.collect::<Vec<_>>().join(" "))
        };
        Ok(counts.into_iter().map(line).collect())
    }

    /// The translations of a test set's sources, and their score.
    pub fn evaluate(
        &self,
        pairs: &[Pair],
        search: SearchSettings,
        scoring: score::Options,
    ) -> Result<(Vec<String>, Score)> {
        let (sources, references): (Vec<_>, Vec<_>) = pairs
            .iter()
            .map(|pair| (&pair.source, pair.target.clone()))
            .unzip();
        let translations = self.translate(&Search::new(&self.model, search)?, &sources)?;
        let score = score::score(&translations, &references, scoring);
        Ok((translations, score))
    }
}

/// A byte-level model can write any character, including those that some reader takes for a line's end.
fn on_one_line(text: &str) -> String {
    let breaks_line =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
    text.replace(breaks_line, " ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_in_a_translation_ends_its_line() {
        assert_eq!(
            super::on_one_line(" a\nb\rc\u{85}d\u{2028}ș\te\n"),
            "a b c d ș\te"
        );
    }
}
