//! Shows some samples of BDLM and of the bridge, and times their making.
//!
//! `samples LANG LANG SOURCE TARGET MONO_SOURCE MONO_TARGET DICTIONARY...`, where SOURCE and
//! TARGET are the two sides of a bitext.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use blocks_corpus::Corpus;
use blocks_dictionary::{Bridge, Dictionary, Joint, JointObjective, JointText, markers};
use blocks_text::{Batches, Dataset, LearnedKind, Position, Tokenizer, Usage, read_lines};

const STEPS: u32 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let ([first, second, ..], true) = (&arguments[..], arguments.len() > 6) else {
        return Err(
            "usage: samples LANG LANG SOURCE TARGET MONO_SOURCE MONO_TARGET DICTIONARY...".into(),
        );
    };
    let (languages, paths) = (
        [first.as_str(), second],
        Vec::from_iter(arguments[2..].iter().map(PathBuf::from)),
    );
    let text = JointText {
        pairs: Corpus::new(&paths[..2], languages)?.read_scored()?,
        ..JointText::default()
    };

    let lines = Vec::from_iter(
        [text.lines(0), text.lines(1)]
            .concat()
            .into_iter()
            .map(String::from),
    );
    let tokenizer = Tokenizer::learn_joint(LearnedKind::Bpe, 8000, languages, &lines, &markers())?;
    let started = Instant::now();
    let usage = [0, 1].map(|side| Usage::of(&text.lines(side)));
    let dictionary = &Dictionary::read(&paths[4..], languages, usage.each_ref())?;
    let objective = JointObjective::Bdlm {
        dictionary,
        information: Default::default(),
        mix: Default::default(),
    };
    let (joint, _) = Joint::new(
        objective,
        (&text, usage.each_ref()),
        languages,
        &tokenizer,
        [254; 2],
    )?;
    measure("BDLM", Dataset::new(joint), started, [&tokenizer; 2]);

    let mono = [read_lines(&paths[2])?, read_lines(&paths[3])?];
    let learn =
        |side: usize| Tokenizer::learn(LearnedKind::Bpe, 4000, languages[side], &mono[side]);
    let (tokenizers, started) = ([learn(0)?, learn(1)?], Instant::now());
    let usage = mono.each_ref().map(|lines| Usage::of(lines));
    let dictionary = &Dictionary::read(&paths[4..], languages, usage.each_ref())?;
    let mono = (mono.each_ref().map(Vec::as_slice), usage.each_ref());
    let (bridge, _) = Bridge::new(
        dictionary,
        mono,
        &text.pairs,
        languages,
        &tokenizers,
        [255; 2],
    )?;
    measure(
        "The bridge",
        Dataset::new(bridge),
        started,
        tokenizers.each_ref(),
    );
    Ok(())
}

fn measure(name: &str, data: Dataset, started: Instant, tokenizers: [&Tokenizer; 2]) {
    let (preparing, started) = (started.elapsed(), Instant::now());
    let (mut batches, mut position) = (Batches::new(&data, 1, 2048), Position::default());
    let last = (0..STEPS)
        .fold(None, |_, _| Some(batches.take(&mut position)))
        .unwrap_or_default();
    println!(
        "{name}: {preparing:.2?} to prepare, {:.2?} for a batch of 2,048 tokens",
        started.elapsed() / STEPS
    );
    for (source, target) in last.pairs().into_iter().take(20) {
        let spelled = |side: usize, tokens: &[u32]| {
            String::from_iter(tokens.iter().map(|&id| tokenizers[side].spell(id)))
        };
        println!(" {} =>{}", spelled(0, source), spelled(1, target));
    }
}
