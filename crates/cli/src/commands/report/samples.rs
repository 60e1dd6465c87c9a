//! Translations, each with what the decoder's cross-attention looked at.

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::Block;
use blocks_model::{AttentionMaps, Search, SearchSettings};
use blocks_text::Tokenizer;
use maud::{Markup, html};

use crate::runs::Example;
use crate::translator::Translator;
use crate::ui::printable;

/// Maps of sentences with this many tokens say something, and fit a page.
const TELLING: std::ops::RangeInclusive<usize> = 6..=32;
const LONGEST: usize = 100;

/// Translates `count` of the examples again, evenly spaced and so not picked for being good.
/// `baseline` has another model's translations of the same sources.
pub fn samples(
    device: &Device,
    block: &Block,
    examples: &[Example],
    baseline: &[Example],
    count: usize,
) -> Result<Markup> {
    let translator = Translator::open(device, block)?;
    let ([source, target], model) = (&translator.tokenizers, &translator.model);
    let sources = Vec::from_iter(examples.iter().map(|it| it.source.trim()));
    let mut encoded = Vec::from_iter(source.encode_all(&sources).into_iter().enumerate());
    encoded.retain(|(_, tokens)| (1..=model.blueprint().longest_source()).contains(&tokens.len()));
    if encoded
        .iter()
        .filter(|(_, tokens)| TELLING.contains(&tokens.len()))
        .count()
        >= count
    {
        encoded.retain(|(_, tokens)| TELLING.contains(&tokens.len()));
    }
    let (numbers, sources): (Vec<_>, Vec<_>) = Example::spread(encoded, count).into_iter().unzip();
    let translations = Search::new(model, SearchSettings::default())?.translate(&sources)?;

    let mut figures = Vec::new();
    for ((number, tokens), translation) in numbers.into_iter().zip(&sources).zip(translations) {
        let longest = LONGEST.min(model.blueprint().longest_target());
        let fits = tokens.len().max(translation.tokens.len()) <= longest;
        let maps = fits
            .then(|| model.attention_maps(blocks_model::Example::new(tokens, &translation.tokens)))
            .transpose()?;
        let lines = [
            ("Source", Some(examples[number].source.clone())),
            ("Translation", Some(target.decode(&translation.tokens))),
            (
                "Baseline",
                baseline.get(number).map(|it| it.translation.clone()),
            ),
            ("Reference", Some(examples[number].reference.clone())),
        ];
        figures.push(html! {
            figure.sample {
                dl {
                    @for (heading, text) in lines {
                        @if let Some(text) = text { dt { (heading) } dd dir="auto" { (printable(&text)) } }
                    }
                }
                @if let Some(maps) = maps { (layers(&maps, [source, target])) }
            }
        });
    }
    Ok(html! { div.grid { @for figure in figures { (figure) } } })
}

/// The mean of the layers, and behind it each layer on its own.
fn layers(maps: &AttentionMaps, tokenizers: [&Tokenizer; 2]) -> Markup {
    let sum = |at: usize| maps.layers.iter().map(|layer| layer[at]).sum::<f32>();
    let mean = (0..maps.layers[0].len()).map(|at| sum(at) / maps.layers.len() as f32);
    html! {
        (map(maps, &mean.collect::<Vec<_>>(), tokenizers))
        details {
            summary { "Each layer" }
            @for (number, layer) in (1..).zip(&maps.layers) {
                p.note { "Layer " (number) }
                (map(maps, layer, tokenizers))
            }
        }
    }
}

/// A row for each target token, and a column for each source token.
fn map(maps: &AttentionMaps, weights: &[f32], [source, target]: [&Tokenizer; 2]) -> Markup {
    html! {
        div.scroll {
            table.map {
                tr { td {} @for &token in &maps.sources { th { bdi { (printable(&source.spell(token))) } } } }
                @for (&token, row) in maps.targets.iter().zip(weights.chunks(maps.sources.len())) {
                    tr {
                        th { bdi { (printable(&target.spell(token))) } }
                        @for weight in row {
                            @let weight = format!("{weight:.2}");
                            td style={ "--w:" (weight) } title=(weight) {}
                        }
                    }
                }
            }
        }
    }
}
