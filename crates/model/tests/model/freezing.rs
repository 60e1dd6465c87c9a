use std::collections::BTreeSet;

use blocks_manifest::{Origin, Part};
use blocks_model::{Gradients, Transformer};

use crate::equivalence::{NOISE, SETTINGS, gradients};
use crate::fixture::{BATCH, all_blueprints, model, relative_error};

/// Each choice of parts leaves the others' gradients as they were, and takes no room for its own.
pub fn assert_freezing_only_leaves_out(model: &Transformer, tolerance: f32) {
    let (specs, whole) = (
        model.parameters.layout().tensors(),
        gradients(model, &[&BATCH], NOISE).1,
    );
    let choices: [&[Part]; 5] = [
        &[Part::Embeddings],
        &[Part::Encoder],
        &[Part::Decoder],
        &[Part::AllButCross],
        &[Part::Encoder, Part::Embeddings],
    ];
    for parts in choices {
        let names = specs.iter().map(|spec| spec.name.clone());
        let frozen: BTreeSet<_> = names
            .filter(|name| Origin::default().freezes(parts, name))
            .collect();
        let mut found = Gradients::zeros(&model.parameters, &frozen).unwrap();
        model
            .add_gradients(&BATCH, NOISE, SETTINGS, &mut found)
            .unwrap();
        let mut room = 0;
        for (spec, expected) in specs.iter().zip(&whole) {
            assert_eq!(found.view(spec).is_none(), frozen.contains(&spec.name));
            if let Some(gradient) = found.view(spec) {
                let error = relative_error(&model.device().read(gradient).unwrap(), expected);
                assert!(error <= tolerance, "{} with {parts:?}: {error}", spec.name);
                room += spec.elements().next_multiple_of(64);
            }
        }
        // The optimiser has state for these stretches alone.
        let stretches = (model.parameters.layout()).stretches(|spec| !frozen.contains(&spec.name));
        assert_eq!(
            stretches.iter().map(|it| it.range.len()).sum::<usize>(),
            room
        );
        assert!(
            !frozen.is_empty() && found.flat().cols() == room,
            "{parts:?}"
        );
    }
}

#[test]
fn frozen_tensors_have_no_gradient_and_the_others_have_the_same() {
    for model in all_blueprints().map(model) {
        assert_freezing_only_leaves_out(&model, 0.0);
    }
}
