//! Worked examples of the bridge, from Italian into German.

use std::collections::BTreeMap;

use blocks_dictionary::Bridge;
use blocks_text::{LearnedKind, Pair, Sampler, Tokenizer, Usage};

use crate::{draws, read_with_text};

struct Run {
    bridge: Bridge,
    tokenizers: [Tokenizer; 2],
}

fn run(entries: &str, text: [&[&str]; 2], pairs: &[[&str; 2]]) -> Run {
    let text = text.map(|lines| Vec::from_iter(lines.iter().map(|line| line.to_string())));
    let usage = text.each_ref().map(|lines| Usage::of(lines));
    let dictionary =
        read_with_text("it+de", ["", ""], &[("it-de.txt", entries.as_bytes())]).unwrap();
    let tokenizers =
        [0, 1].map(|side| Tokenizer::learn(LearnedKind::Bpe, 300, "it", &text[side]).unwrap());
    let pairs = Vec::from_iter(pairs.iter().map(|&[source, target]| Pair {
        source: source.into(),
        target: target.into(),
    }));
    let text = (text.each_ref().map(Vec::as_slice), usage.each_ref());
    let (bridge, _) = Bridge::new(
        &dictionary,
        text,
        &pairs,
        ["it", "de"],
        &tokenizers,
        [99; 2],
    )
    .unwrap();
    Run { bridge, tokenizers }
}

impl Run {
    /// A sentence's samples as `source => target`, the most frequent first.
    fn samples(&self, at: usize) -> Vec<String> {
        let mut counts = BTreeMap::<String, usize>::new();
        for sample in draws(&self.bridge, at) {
            let [source, target] = &self.tokenizers;
            let shown = format!(
                "{} => {}",
                source.decode(&sample.source),
                target.decode(&sample.target)
            );
            assert_eq!(
                (source.encode(&source.decode(&sample.source)), sample.marks),
                (sample.source, None),
                "{shown}"
            );
            *counts.entry(shown).or_default() += 1;
        }
        let mut samples = Vec::from_iter(counts.keys().cloned());
        samples.sort_by_key(|sample| std::cmp::Reverse(counts[sample]));
        samples
    }
}

#[test]
fn a_target_sentence_is_restored_from_its_words_in_the_source_language() {
    let entries = "oggi heute\nmagione haus\ncasa haus\ngrande groß\nroma rom\n";
    let run = run(
        entries,
        [
            &["Oggi la casa grande, oggi a Roma"],
            &["Heute Tom, große Häuser in Rom!"],
        ],
        &[],
    );
    // A name, a sign and an unknown word are copied. `große` and `Häuser` are found by their stems.
    assert_eq!(
        run.samples(0)[0],
        "Oggi Tom, grande casa in Roma! => Heute Tom, große Häuser in Rom!"
    );
}

#[test]
fn a_source_phrase_is_decoded_into_its_translation() {
    let run = run("casa haus\n", [&["la casa"], &["das Haus"; 20]], &[]);
    assert_eq!(run.samples(run.bridge.count() - 1), ["casa => Haus"]);
}

#[test]
fn the_pairs_add_the_words_that_the_dictionary_lacks_and_drop_those_with_no_counterpart() {
    let nouns = [
        ["pane", "Brot"],
        ["vino", "Wein"],
        ["latte", "Milch"],
        ["sale", "Salz"],
    ];
    let verbs = [
        ["Vedo", "Ich sehe"],
        ["Compro", "Ich kaufe"],
        ["Cerco", "Ich suche"],
    ];
    let pairs = verbs
        .map(|verb| nouns.map(|noun| [0, 1].map(|side| format!("{} {}.", verb[side], noun[side]))));
    let pairs = Vec::from_iter(
        pairs
            .as_flattened()
            .iter()
            .map(|pair| pair.each_ref().map(String::as_str)),
    );
    let run = run(
        "miele honig\n",
        [&["il miele"], &["Ich kaufe Honig."]],
        &pairs,
    );
    assert_eq!(run.samples(0)[0], "Compro miele. => Ich kaufe Honig.");
}

#[test]
fn a_paragraph_that_is_too_long_is_taken_sentence_by_sentence() {
    let paragraph = "Das Haus. ".repeat(50) + &"Haus ".repeat(100);
    let run = run("casa haus\n", [&["la casa"], &[&paragraph]], &[]);
    assert_eq!((run.bridge.lines(), run.bridge.too_long), (50, 1));
    assert_eq!(run.samples(0)[0], "Das casa. => Das Haus.");
}
