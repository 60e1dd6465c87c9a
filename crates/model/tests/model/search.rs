use blocks_manifest::Intermediate;
use blocks_model::{Search, SearchSettings, Transformer, Translation};

use crate::fixture::{BATCH, END, all_blueprints, model, paper};
use crate::plain::{Plain, log_softmax};

fn sources() -> Vec<Vec<u32>> {
    BATCH.iter().map(|pair| pair.0.to_vec()).collect()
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
    log_softmax(&plain.logits((source, target)).unwrap())
        .unwrap()
        .to_vec2()
        .unwrap()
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
            while expected.len() < source.len() + 5 {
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
            let expected = log_probability(&plain, source, &found.tokens, source.len() + 5);
            assert!(
                (found.log_probability - expected).abs() < 1e-4,
                "{found:?} against {expected}"
            );
        }
    }
}

#[test]
fn a_beam_that_holds_everything_finds_the_best_under_the_papers_length_penalty() {
    let mut blueprint = paper(Intermediate::None);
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
    let model = model(paper(Intermediate::Ffn(12)));
    let sources: Vec<Vec<u32>> = (0..150)
        .map(|n| {
            (0..1 + n % 11)
                .map(|at| 4 + (n * 7 + at * 3) % 15)
                .collect()
        })
        .collect();
    let together = translate(&model, &sources, 4, 4);
    for (source, together) in sources.iter().zip(&together) {
        assert_eq!(
            translate(&model, std::slice::from_ref(source), 4, 4)[0].tokens,
            together.tokens
        );
    }
    assert!(
        together
            .iter()
            .any(|other| other.tokens != together[0].tokens)
    );
}
