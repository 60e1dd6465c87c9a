use blocks_manifest::{Distances, Intermediate};
use blocks_model::{
    Blueprint, Example, Search, SearchSettings, TensorSpec, Transformer, Translation,
};

use crate::fixture::{BATCH, END, all_blueprints, framed, like_t5, model, paper};
use crate::plain::{Plain, log_softmax};

fn sources() -> Vec<Vec<u32>> {
    BATCH.iter().map(|pair| pair.source.to_vec()).collect()
}

fn translate(
    model: &Transformer,
    sources: &[Vec<u32>],
    beam: usize,
    extra_tokens: usize,
) -> Vec<Translation> {
    let settings = SearchSettings {
        beam,
        extra_tokens,
        ..SearchSettings::default()
    };
    Search::new(model, settings)
        .unwrap()
        .translate(sources)
        .unwrap()
}

/// From a full forward pass with no cache: a row for each token of `target`, and one more.
fn log_probabilities(plain: &Plain, source: &[u32], target: &[u32]) -> Vec<Vec<f32>> {
    log_softmax(&plain.logits(Example::new(source, target)).unwrap())
        .unwrap()
        .to_vec2()
        .unwrap()
        .split_off(plain.opening().len())
}

/// Five more than the source, within the decoder's 24 positions.
fn limit(plain: &Plain, source: &[u32]) -> usize {
    (source.len() + 5).min(23 - plain.opening().len())
}

/// A translation that reached the limit has no end token.
fn log_probability(plain: &Plain, source: &[u32], target: &[u32], limit: usize) -> f32 {
    let tokens = target.iter().chain([&END]).take(limit);
    tokens
        .zip(log_probabilities(plain, source, target))
        .map(|(&token, row)| row[token as usize])
        .sum()
}

#[test]
fn cached_greedy_search_equals_full_forward_passes() {
    for model in all_blueprints().map(model) {
        let plain = Plain::of(&model);
        for (source, found) in sources().iter().zip(translate(&model, &sources(), 1, 5)) {
            let mut expected = Vec::new();
            while expected.len() < limit(&plain, source) {
                let row = log_probabilities(&plain, source, &expected).pop().unwrap();
                let allowed = (4..23).chain((!expected.is_empty()).then_some(END));
                match allowed
                    .max_by(|&a, &b| row[a as usize].total_cmp(&row[b as usize]))
                    .unwrap()
                {
                    END => break,
                    token => expected.push(token),
                }
            }
            assert_eq!(found.tokens, expected);
        }
    }
}

#[test]
fn a_beams_probability_is_that_of_a_full_forward_pass() {
    for model in all_blueprints().map(model) {
        let plain = Plain::of(&model);
        for (source, found) in sources().iter().zip(translate(&model, &sources(), 4, 5)) {
            let expected = log_probability(&plain, source, &found.tokens, limit(&plain, source));
            assert!(
                (found.log_probability - expected).abs() < 1e-4,
                "{found:?} against {expected}"
            );
        }
    }
}

#[test]
fn a_beam_that_holds_everything_finds_the_best_under_the_papers_length_penalty() {
    assert_finds_the_best(paper(Intermediate::None));
}

#[test]
fn a_forced_opening_token_counts_in_neither_probability_nor_length() {
    assert_finds_the_best(framed(paper(Intermediate::None)));
}

fn assert_finds_the_best(mut blueprint: Blueprint) {
    blueprint.decoder.vocabulary.size = 7;
    let model = model(blueprint);
    let (plain, limit) = (Plain::of(&model), 4);
    let mut all = vec![Vec::new()];
    for at in 0..(1 + 3 + 9 + 27) {
        let longer = (4..7).map(|token| [all[at].as_slice(), &[token]].concat());
        all.extend(longer.collect::<Vec<_>>());
    }
    for source in (4..10).map(|token| vec![token]) {
        let score = |target: &Vec<u32>| {
            let length = (target.len() + 1).min(limit) as f32;
            log_probability(&plain, &source, target, limit) / ((5.0 + length) / 6.0).powf(0.6)
        };
        let scored = all[1..].iter().map(|target| (score(target), target));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
        assert_eq!(
            &translate(&model, std::slice::from_ref(&source), 200, limit - 1)[0].tokens,
            best
        );
    }
}

#[test]
fn a_translation_does_not_depend_on_its_batch() {
    let distances = Distances {
        buckets: 8,
        farthest: 12,
    };
    for blueprint in [paper(Intermediate::Ffn(12)), framed(like_t5(distances))] {
        assert_batches_do_not_matter(&model(blueprint));
    }
}

fn assert_batches_do_not_matter(model: &Transformer) {
    let sources: Vec<Vec<u32>> = (0..150)
        .map(|n| {
            (0..1 + n % 11)
                .map(|at| 4 + (n * 7 + at * 3) % 15)
                .collect()
        })
        .collect();
    let together = translate(model, &sources, 4, 4);
    for (source, together) in sources.iter().zip(&together) {
        assert_eq!(
            translate(model, std::slice::from_ref(source), 4, 4)[0].tokens,
            together.tokens
        );
    }
    assert!(
        together
            .iter()
            .any(|other| other.tokens != together[0].tokens)
    );
}

#[test]
fn a_model_that_wants_to_end_at_once_still_writes_one_token() {
    for mut blueprint in all_blueprints() {
        let decoding = blueprint.decoder.architecture.decoding.as_mut().unwrap();
        decoding.output_bias = true;
        let mut model = model(blueprint);
        let mut bias = vec![0.0; 23];
        bias[END as usize] = 40.0;
        let eager = |spec: &TensorSpec| (spec.name == "decoder.output.bias").then(|| bias.clone());
        model.parameters.assign(eager).unwrap();
        for beam in [1, 4] {
            for found in translate(&model, &sources(), beam, 5) {
                assert!(matches!(found.tokens[..], [4..23]), "{found:?}");
            }
        }
    }
}

/// Its output layer is transposed in many slices.
#[test]
fn search_takes_a_vocabulary_of_250_thousand() {
    let mut blueprint = paper(Intermediate::None);
    blueprint.decoder.vocabulary.size = 250_002;
    blueprint.decoder.architecture.hidden = 8;
    let model = model(blueprint);
    let (plain, source) = (Plain::of(&model), vec![5, 9]);
    for found in translate(&model, std::slice::from_ref(&source), 4, 0) {
        let expected = log_probability(&plain, &source, &found.tokens, 2);
        assert!(
            (found.log_probability - expected).abs() < 2e-3,
            "{found:?} against {expected}"
        );
    }
}
