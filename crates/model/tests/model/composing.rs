//! Every intermediate layer with every initialisation: what each tensor starts from.

use std::collections::{BTreeSet, HashMap};

use blocks_kernels::Device;
use blocks_manifest::{Block, Init, Intermediate, Origin, Role};
use blocks_model::{Blueprint, Noise, Transformer};
use tempfile::TempDir;

use crate::equivalence::gradients;
use crate::fixture::{BATCH, LAYERS, all_values, model, own_model, paper};
use crate::storage::save;

/// For the encoder, the decoder and its cross-attention: the block that each is taken from.
const MODES: [(Init, bool, [Option<&str>; 3]); 8] = {
    let [source, encoder, decoder] = [Some("it-encoder"), Some("de-encoder"), Some("de-decoder")];
    [
        (Init::Enc2dec, false, [source, decoder, decoder]),
        (Init::Enc2dec, true, [source, decoder, None]),
        (Init::Enc2enc, false, [source, encoder, None]),
        (Init::Enc2rnd, false, [source, None, None]),
        (Init::Rnd2dec, false, [None, decoder, decoder]),
        (Init::Rnd2dec, true, [None, decoder, None]),
        (Init::Rnd2enc, false, [None, encoder, None]),
        (Init::Rnd2rnd, false, [None, None, None]),
    ]
};

fn by_name(model: &Transformer) -> HashMap<String, Vec<f32>> {
    let names = model
        .parameters
        .layout()
        .tensors()
        .iter()
        .map(|spec| spec.name.clone());
    names.zip(all_values(model)).collect()
}

/// Blocks by name, each with the tensors of the model that it was cut from.
struct Shelf {
    blocks: HashMap<&'static str, (Block, HashMap<String, Vec<f32>>)>,
    _dir: TempDir,
}

impl Shelf {
    fn new(source_width: usize) -> Self {
        let dir = TempDir::new().unwrap();
        let [italian, german] = [("it", 19, source_width), ("de", 23, 32)]
            .map(|(language, size, width)| model(own_model(language, size, width)));
        let cuts = [
            ("it-encoder", &italian, Role::Encoder),
            ("de-encoder", &german, Role::Encoder),
            ("de-decoder", &german, Role::Decoder),
        ];
        let cut = |(name, model, role)| {
            (
                name,
                (save(model, role, &dir.path().join(name)), by_name(model)),
            )
        };
        Self {
            blocks: cuts.map(cut).into(),
            _dir: dir,
        }
    }

    fn compose(
        &self,
        origin: Origin,
        halves: &[Option<&str>],
        layer: Intermediate,
    ) -> blocks_model::Result<Transformer> {
        let side = |name: &str| self.blocks[name].0.manifest.sides().next().unwrap().1;
        let (encoder, target) = (side("it-encoder"), side(halves[1].unwrap_or("de-decoder")));
        let blueprint = Blueprint {
            encoder: encoder.clone(),
            intermediate: layer,
            decoder: origin.decoder(target, encoder, layer),
        };
        let parents = Vec::from_iter(
            halves[..2]
                .iter()
                .flatten()
                .map(|name| &self.blocks[name].0),
        );
        Transformer::composed(&Device::cpu(), blueprint, origin, 3, &parents)
    }
}

/// Counted from the paper's description, for two layers a stack, a filter of 40 and a decoder 32 wide.
fn expected_count(hidden: usize, layer: Intermediate) -> usize {
    let norm = |d: usize| 2 * d;
    let attention = |d: usize, reads: usize| 2 * d * d + 2 * reads * d + norm(d);
    let feed_forward = |d: usize, filter: usize| 2 * d * filter + filter + d + norm(d);
    let stack = |d, tokens| tokens * d + 2 * (attention(d, d) + feed_forward(d, 40)) + norm(d);
    let between = match layer {
        Intermediate::None => 0,
        Intermediate::Ffn(filter) => feed_forward(hidden, filter),
        Intermediate::TwoFfn(filter) => 2 * feed_forward(hidden, filter),
        Intermediate::Attention => attention(hidden, hidden),
        Intermediate::Encoder(filter) => attention(hidden, hidden) + feed_forward(hidden, filter),
        Intermediate::Dense => hidden * hidden + hidden + norm(hidden),
    };
    let (projection, reads) = match hidden != 32 && layer != Intermediate::None {
        true => (hidden * 32 + 32, 32),
        false => (0, hidden),
    };
    stack(hidden, 19) + between + projection + stack(32, 23) + 2 * attention(32, reads)
}

/// Takes small steps down the gradient, and returns the names of the tensors that never moved.
fn descend(model: &mut Transformer) -> BTreeSet<String> {
    let before = by_name(model);
    for _ in 0..4 {
        let (weights, (_, slopes)) = (
            all_values(model),
            gradients(model, &[&BATCH], Noise::default()),
        );
        let step = |(weights, slopes): (&Vec<f32>, Vec<f32>)| {
            weights
                .iter()
                .zip(slopes)
                .map(|(w, g)| w - 0.01 * g)
                .collect()
        };
        let mut moved = weights.iter().zip(slopes).map(step);
        model.parameters.assign(|_| moved.next()).unwrap();
    }
    let unmoved = by_name(model)
        .into_iter()
        .filter(|(name, values)| before[name] == *values);
    unmoved.map(|(name, _)| name).collect()
}

#[test]
fn each_tensor_is_its_blocks_bit_for_bit_or_new_and_all_are_counted_and_train() {
    for width in [32, 16] {
        let shelf = Shelf::new(width);
        for ((init, random_cross_attention, from), layer) in MODES
            .iter()
            .flat_map(|&mode| LAYERS.map(|layer| (mode, layer)))
        {
            let origin = Origin {
                init,
                random_cross_attention,
                random_layer: false,
            };
            let (case, composed) = (
                format!("{origin:?}, {layer}, {width} wide"),
                shelf.compose(origin, &from, layer),
            );
            if width != 32 && layer == Intermediate::None && from[2].is_some() {
                assert!(
                    matches!(composed, Err(blocks_model::Error::Widths { .. })),
                    "{case}"
                );
                continue;
            }
            let mut composed = composed.unwrap();
            let new = by_name(
                &Transformer::random(&Device::cpu(), composed.blueprint().clone(), 3).unwrap(),
            );
            for (name, values) in by_name(&composed) {
                let (stack, rest) = name.split_once('.').unwrap();
                let block = match stack {
                    "encoder" => from[0],
                    "decoder" if rest.contains("cross_attention") => from[2],
                    "decoder" => from[1],
                    _ => None,
                };
                let expected = match block {
                    Some(block) => &shelf.blocks[block].1[&format!("{}.{rest}", &block[3..])],
                    None => &new[&name],
                };
                assert!(values == *expected, "{name} in {case}");
                assert_eq!(values == new[&name], block.is_none(), "{name} in {case}");
            }
            assert_eq!(
                composed.parameters.layout().parameter_count(),
                expected_count(width, layer),
                "{case}"
            );

            let before = composed.loss(&BATCH).unwrap().mean();
            assert_eq!(descend(&mut composed), BTreeSet::new(), "{case}");
            assert!(
                composed.loss(&BATCH).unwrap().mean() < 0.95 * before,
                "{case}"
            );
        }
    }
}

#[test]
fn a_new_layer_changes_nothing_unless_it_is_to_start_at_random() {
    let (shelf, from) = (Shelf::new(32), MODES[0].2);
    let logits = |layer, random_layer| {
        let origin = Origin {
            random_layer,
            ..Origin::default()
        };
        shelf
            .compose(origin, &from, layer)
            .unwrap()
            .logits(&BATCH)
            .unwrap()
    };
    let plain = logits(Intermediate::None, false);
    for layer in LAYERS.into_iter().filter(|layer| layer.projects()) {
        let [neutral, random] =
            [false, true].map(|it| crate::fixture::relative_error(&logits(layer, it), &plain));
        assert!(
            neutral < 1e-5 && random > 1e-2,
            "{layer}: {neutral}, {random}"
        );
    }
}

#[test]
fn a_block_of_another_shape_is_refused() {
    let (shelf, origin) = (Shelf::new(16), Init::Enc2rnd.into());
    let parents = [&shelf.blocks["it-encoder"].0];
    let error = Transformer::composed(
        &Device::cpu(),
        paper(Intermediate::None),
        origin,
        1,
        &parents,
    );
    assert!(matches!(error, Err(blocks_model::Error::OtherSide { .. })));
}
