use blocks_kernels::Device;
use blocks_manifest::{Distances, Intermediate, Marks, Size, TokenType};
use blocks_model::{
    Blueprint, DropoutRates, Example, Gradients, Loss, LossSettings, Noise, Transformer,
};
use candle_core::Tensor;

use crate::fixture::{
    BATCH, all_blueprints, all_values, framed, joint, like_t5, model, paper, relative_error,
};
use crate::plain::Plain;

pub const SETTINGS: LossSettings = LossSettings {
    label_smoothing: 0.1,
    token_weight: 0.125,
};

pub const NOISE: Noise = Noise {
    rates: DropoutRates {
        residual: 0.2,
        attention: 0.2,
        activation: 0.2,
    },
    key: 5,
    first_rows: [0, 0],
};

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

pub fn gradients(
    model: &Transformer,
    parts: &[&[Example]],
    mut noise: Noise,
) -> (Loss, Vec<Vec<f32>>) {
    let (mut loss, mut gradients) = (
        Loss::default(),
        Gradients::zeros(&model.parameters, &Default::default()).unwrap(),
    );
    for part in parts {
        loss += model
            .add_gradients(part, noise, SETTINGS, &mut gradients)
            .and_then(|losses| losses.sum())
            .unwrap();
        noise = noise.after(part, model.blueprint());
    }
    let specs = model.parameters.layout().tensors().iter();
    (
        loss,
        specs
            .map(|spec| model.device().read(gradients.view(spec).unwrap()).unwrap())
            .collect(),
    )
}

fn assert_equals_plain_candle(model: &Transformer, batch: &[Example]) {
    let plain = Plain::of(model);
    let logits: Vec<f32> = batch
        .iter()
        .flat_map(|&pair| flat(&plain.logits(pair).unwrap()))
        .collect();
    assert!(relative_error(&model.logits(batch).unwrap(), &logits) < 1e-5);

    let sources: Vec<_> = batch.iter().map(|pair| pair.source).collect();
    let encoded: Vec<f32> = (sources.iter())
        .flat_map(|source| flat(&plain.encoded(source, None).unwrap()))
        .collect();
    assert!(relative_error(&model.encoded(&sources).unwrap(), &encoded) < 1e-5);

    let total = |smoothing| {
        let losses: Vec<_> = batch
            .iter()
            .map(|&pair| plain.loss(pair, smoothing).unwrap())
            .collect();
        Tensor::stack(&losses, 0).unwrap().sum_all().unwrap()
    };
    let (loss, found) = gradients(model, &[batch], Noise::default());
    let predicted = logits.len() / model.blueprint().decoder.vocabulary.size;
    assert_eq!(loss.tokens, predicted);
    assert_eq!(model.blueprint().predicted_tokens(batch), predicted);
    for (found, smoothing) in [
        (loss.smoothed, 0.1),
        (loss.plain, 0.0),
        (model.loss(batch).unwrap().plain, 0.0),
    ] {
        assert!(relative_error(&[found as f32], &flat(&total(smoothing))) < 1e-5);
    }
    let expected = (total(0.1) * 0.125).unwrap().backward().unwrap();
    for (spec, found) in model.parameters.layout().tensors().iter().zip(found) {
        let expected = expected.get(&plain.weights[&spec.name]);
        // A zero reference gives NaN here, so this also asserts that each tensor has a gradient.
        let error = relative_error(&found, &flat(expected.expect(&spec.name)));
        assert!(error < 1e-4, "{}: {error}", spec.name);
    }
}

#[test]
fn logits_loss_and_every_gradient_equal_plain_candle() {
    for blueprint in all_blueprints() {
        assert_equals_plain_candle(&model(blueprint), &BATCH);
    }
}

#[test]
fn so_do_those_with_an_objectives_frame_types_and_soft_positions() {
    use TokenType::{Entity, FirstLanguage as A, SecondLanguage as B};
    let marks = [
        Marks {
            frame: [20, 21],
            source_types: vec![A, A, B, B, A],
            target_types: vec![A; 3],
            soft_positions: vec![0, 2, 2],
        },
        Marks {
            frame: [18, 19],
            source_types: vec![B, Entity, B],
            target_types: vec![Entity; 2],
            soft_positions: vec![0, 9],
        },
    ];
    let batch = [
        Example {
            marks: Some(&marks[0]),
            ..Example::new(&[5, 6, 7], &[8, 9])
        },
        Example {
            marks: Some(&marks[1]),
            ..Example::new(&[3], &[10])
        },
    ];
    for shares_embeddings in [true, false] {
        assert_equals_plain_candle(&model(joint(shares_embeddings)), &batch);
    }
}

#[test]
fn hits_are_the_rows_whose_highest_logit_is_the_targets() {
    let (model, mut target) = (model(paper(Intermediate::None)), vec![6, 7, 8, 9, 10]);
    let best = |target: &[u32]| -> Vec<u32> {
        let logits = Plain::of(&model)
            .logits(Example::new(&[5], target))
            .unwrap();
        logits.argmax(1).unwrap().to_vec1().unwrap()
    };
    for at in [0, 2] {
        target[at] = best(&target)[at];
    }
    let wanted = target.iter().chain([&crate::fixture::END]);
    let expected = best(&target)
        .iter()
        .zip(wanted)
        .filter(|(a, b)| a == b)
        .count();
    assert!((2..6).contains(&expected));
    assert_eq!(
        model.hits(&[Example::new(&[5], &target)]).unwrap(),
        expected
    );
}

#[test]
fn attention_maps_are_plain_candles_weights() {
    for model in all_blueprints().map(model) {
        let (plain, maps) = (Plain::of(&model), model.attention_maps(BATCH[0]).unwrap());
        plain.logits(BATCH[0]).unwrap();
        assert!(relative_error(&maps.layers.concat(), &plain.cross_weights.take().concat()) < 1e-5);
        assert_eq!(
            maps.layers[0].len(),
            maps.sources.len() * maps.targets.len()
        );
    }
}

fn sized(size: Size, intermediate: Intermediate) -> Blueprint {
    let mut blueprint = paper(intermediate);
    (
        blueprint.encoder.architecture,
        blueprint.decoder.architecture,
    ) = (size.encoder(), size.decoder());
    blueprint.encoder.vocabulary.size = size.vocabulary();
    blueprint.decoder.vocabulary.size = size.vocabulary();
    blueprint
}

/// Large enough for the threads, and for the output layer to take several chunks.
#[test]
fn so_do_those_of_the_tiny_size() {
    let tokens: Vec<u32> = (0..400).map(|at| 4 + at * 7919 % 3990).collect();
    let batch: Vec<Example> = tokens
        .chunks(100)
        .map(|tokens| Example::new(&tokens[..30], &tokens[30..]))
        .collect();
    let model = Transformer::random(&Device::cpu(), sized(Size::Tiny, Intermediate::None), 1);
    assert_equals_plain_candle(&model.unwrap(), &batch);
}

#[test]
fn so_do_those_of_sentences_of_1024_tokens_with_relative_positions() {
    let mut blueprint = like_t5(Distances {
        buckets: 32,
        farthest: 128,
    });
    for side in [&mut blueprint.encoder, &mut blueprint.decoder] {
        let stack = &mut side.architecture;
        (stack.max_tokens, stack.layers, stack.heads) = (1024, 1, 2);
    }
    let tokens: Vec<u32> = (0..1023).map(|at| 4 + at * at % 7919 % 15).collect();
    assert_equals_plain_candle(
        &model(blueprint),
        &[Example::new(&tokens, &tokens), BATCH[0]],
    );
}

#[test]
fn the_base_size_has_the_papers_parameter_count() {
    for (layer, expected) in [(Intermediate::None, 543), (Intermediate::Ffn(512), 549)] {
        let count = sized(Size::Base, layer).layout().unwrap().parameter_count();
        assert_eq!((count as f64 / 1e5).round() as usize, expected);
    }
}

/// With the masks fixed, the loss is a function of the weights, whose slope can be measured.
#[test]
fn with_dropout_the_gradient_is_the_slope_of_the_loss() {
    for blueprint in all_blueprints() {
        let mut model = model(blueprint);
        let (start, (loss, gradient)) = (all_values(&model), gradients(&model, &[&BATCH], NOISE));
        assert!((loss.plain - model.loss(&BATCH).unwrap().plain).abs() > 0.01);
        let length = gradient.iter().flatten().map(|g| g * g).sum::<f32>().sqrt();
        let mut loss_at = |distance: f32| {
            let mut moved = start.iter().zip(&gradient).map(|(weights, gradient)| {
                weights
                    .iter()
                    .zip(gradient)
                    .map(|(w, g)| w + distance * g / length)
                    .collect()
            });
            model.parameters.assign(|_| moved.next()).unwrap();
            gradients(&model, &[&BATCH], NOISE).0.smoothed as f32 * SETTINGS.token_weight
        };
        let slope = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3;
        assert!(
            (slope / length - 1.0).abs() < 0.01,
            "{slope} against {length}"
        );
    }
}

#[test]
fn a_batch_in_parts_drops_the_same_units_and_has_the_same_gradients() {
    for model in all_blueprints().map(model) {
        let whole = gradients(&model, &[&BATCH], NOISE).1;
        let parts = gradients(&model, &[&BATCH[..1], &BATCH[1..3], &BATCH[3..]], NOISE).1;
        assert!(relative_error(&parts.concat(), &whole.concat()) < 1e-5);
    }
}

#[test]
fn a_sentences_loss_does_not_depend_on_its_batch() {
    for model in all_blueprints().map(model) {
        let alone: f64 = BATCH
            .iter()
            .map(|&pair| model.loss(&[pair]).unwrap().plain)
            .sum();
        assert!((model.loss(&BATCH).unwrap().plain / alone - 1.0).abs() < 1e-6);
    }
}

#[test]
fn a_target_token_affects_the_next_prediction_and_no_earlier_one() {
    let model = model(paper(Intermediate::None));
    let [a, b] = [8, 9].map(|third| {
        model
            .logits(&[Example::new(&[5, 6], &[6, 7, third, 10])])
            .unwrap()
    });
    let is_same: Vec<bool> = a
        .chunks(23)
        .zip(b.chunks(23))
        .map(|(a, b)| a == b)
        .collect();
    assert_eq!(is_same, [true, true, true, false, false]);
}

#[test]
fn a_sentence_past_the_limit_is_an_error() {
    let error = model(paper(Intermediate::None))
        .loss(&[Example::new(&[5; 24], &[5])])
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "a sentence of 24 tokens is over this model's limit of 23"
    );
}

#[test]
fn opening_and_closing_tokens_count_towards_the_limit() {
    let model = model(framed(paper(Intermediate::None)));
    let blueprint = model.blueprint();
    assert_eq!(
        (blueprint.longest_source(), blueprint.longest_target()),
        (21, 22)
    );
    let fits = |source, target| {
        model
            .loss(&[Example::new(&vec![5; source], &vec![5; target])])
            .is_ok()
    };
    assert_eq!(
        [fits(21, 22), fits(22, 22), fits(21, 23)],
        [true, false, false]
    );
}
