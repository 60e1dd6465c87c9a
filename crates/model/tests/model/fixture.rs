//! Small models that between them use every setting of the architecture table.

use blocks_kernels::Device;
use blocks_manifest::{
    Activation, Architecture, Decoding, Distances, Intermediate, NormKind, NormPlace, Positions,
    Side, Size, SpecialIds, Vocabulary, VocabularyKind, sha256_hex,
};
use blocks_model::{Blueprint, Example, Transformer};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const START: u32 = 1;
pub const END: u32 = 2;

pub const BATCH: [Example; 4] = [
    Example::new(&[5, 9, 4, 17, 5], &[6, 7, 8]),
    Example::new(&[11], &[20, 4, 4, 13, 9, 21, 5]),
    Example::new(&[], &[12]),
    Example::new(
        &[
            4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 4, 5, 6,
        ],
        &[],
    ),
];

pub const LAYERS: [Intermediate; 6] = [
    Intermediate::None,
    Intermediate::Ffn(12),
    Intermediate::TwoFfn(12),
    Intermediate::Attention,
    Intermediate::Encoder(12),
    Intermediate::Dense,
];

/// A side's stand-in for a tokenizer is a file that holds its language.
fn side(language: &str, size: usize, architecture: Architecture) -> Side {
    let vocabulary = Vocabulary {
        kind: VocabularyKind::Bpe,
        size,
        normalization: Vec::new(),
        file: format!("{language}.json"),
        sha256: sha256_hex(language.as_bytes()),
        special: SpecialIds {
            start: START,
            end: END,
            opening: None,
            closing: None,
            mask: Some(3),
            unknown: None,
            pad: Some(0),
            markers: None,
        },
    };
    Side {
        language: language.to_owned(),
        pair: None,
        vocabulary,
        architecture,
    }
}

fn narrow(hidden: usize) -> Architecture {
    Architecture {
        hidden,
        layers: 2,
        heads: 2,
        head_width: hidden / 2,
        filter: 40,
        embedding_scale: (hidden as f64).sqrt(),
        max_tokens: 24,
        distances: None,
        ..Size::Tiny.encoder()
    }
}

fn blueprint(
    encoder: Architecture,
    intermediate: Intermediate,
    decoder: Architecture,
    tied: bool,
) -> Blueprint {
    let decoding = Some(Decoding {
        output_scale: None,
        shared_embeddings: false,
        cross_width: decoder.hidden,
        tied_output: tied,
        output_bias: !tied,
    });
    Blueprint {
        encoder: side("it", 19, encoder),
        intermediate,
        decoder: side(
            "de",
            23,
            Architecture {
                decoding,
                ..decoder
            },
        ),
    }
}

pub fn paper(intermediate: Intermediate) -> Blueprint {
    blueprint(narrow(32), intermediate, narrow(32), true)
}

/// What one language is pre-trained as.
pub fn own_model(language: &str, size: usize, hidden: usize) -> Blueprint {
    let pair = blueprint(narrow(hidden), Intermediate::None, narrow(hidden), true);
    Blueprint {
        encoder: side(language, size, pair.encoder.architecture),
        decoder: side(language, size, pair.decoder.architecture),
        ..pair
    }
}

/// Relative positions, a scaled output, and a start token that is the padding.
pub fn like_t5(distances: Distances) -> Blueprint {
    let stack = Architecture {
        activation: Activation::GeluTanh,
        gated: true,
        norm: NormKind::Rms,
        positions: Positions::Relative,
        distances: Some(distances),
        attention_bias: false,
        filter_bias: false,
        scaled_attention: false,
        embedding_scale: 1.0,
        heads: 3,
        head_width: 4,
        ..narrow(16)
    };
    let mut blueprint = blueprint(stack.clone(), Intermediate::None, stack, true);
    let decoder = &mut blueprint.decoder;
    decoder.architecture.decoding.as_mut().unwrap().output_scale = Some(0.25);
    let special = &mut decoder.vocabulary.special;
    (special.start, special.unknown) = (special.pad.unwrap(), Some(START));
    blueprint
}

/// Opening and closing tokens, and a start token that is the end token.
pub fn framed(mut blueprint: Blueprint) -> Blueprint {
    let special = &mut blueprint.encoder.vocabulary.special;
    (special.opening, special.closing) = (Some(START), Some(3));
    let special = &mut blueprint.decoder.vocabulary.special;
    (special.start, special.opening) = (END, Some(START));
    blueprint
}

/// A pair's model, from its second language into its first.
pub fn joint(shares_embeddings: bool) -> Blueprint {
    let mut blueprint = own_model("it", 23, 32);
    blueprint.decoder.language = "de".to_owned();
    blueprint.encoder.vocabulary.special.opening = Some(START);
    for side in [&mut blueprint.encoder, &mut blueprint.decoder] {
        side.pair = Some(["de", "it"].map(String::from));
    }
    blueprint.decoder.share_embeddings(shares_embeddings);
    blueprint
}

pub fn all_blueprints() -> [Blueprint; 10] {
    let post_norm = Architecture {
        activation: Activation::Gelu,
        norm_place: NormPlace::Post,
        embedding_norm: true,
        closing_norm: false,
        positions: Positions::Learned,
        position_offset: 2,
        attention_bias: true,
        embedding_scale: 1.0,
        ..narrow(24)
    };
    let gated = Architecture {
        activation: Activation::Silu,
        gated: true,
        norm: NormKind::Rms,
        positions: Positions::SinusoidInterleaved,
        filter_bias: false,
        scaled_attention: false,
        heads: 3,
        head_width: 6,
        ..narrow(16)
    };
    let split = Architecture {
        activation: Activation::GeluTanh,
        positions: Positions::SinusoidSplit,
        position_offset: 3,
        ..post_norm.clone()
    };
    // The scale must not reach the output's bias.
    let mut scaled = blueprint(split, Intermediate::None, post_norm.clone(), false);
    scaled
        .decoder
        .architecture
        .decoding
        .as_mut()
        .unwrap()
        .output_scale = Some(1.5);
    let relative = like_t5(Distances {
        buckets: 8,
        farthest: 12,
    });
    // One more layer of unscaled random scores would be too sharp to compare in bf16.
    let mut attending = relative.clone();
    attending.intermediate = Intermediate::Attention;
    for side in [&mut attending.encoder, &mut attending.decoder] {
        side.architecture.scaled_attention = true;
    }
    [
        framed(scaled),
        joint(true),
        framed(relative.clone()),
        relative,
        attending,
        paper(Intermediate::None),
        paper(Intermediate::Ffn(12)),
        paper(Intermediate::Dense),
        blueprint(
            post_norm.clone(),
            Intermediate::Encoder(12),
            gated.clone(),
            false,
        ),
        blueprint(gated, Intermediate::TwoFfn(12), post_norm, true),
    ]
}

/// Every weight is moved off its start, so that no zero or one hides a mistake.
pub fn model(blueprint: Blueprint) -> Transformer {
    let mut model = Transformer::random(&Device::cpu(), blueprint, 1).unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut values = all_values(&model).into_iter();
    let mut nudged = |values: Vec<f32>| {
        values
            .iter()
            .map(|x| x + random.random_range(-0.2..0.2))
            .collect()
    };
    model
        .parameters
        .assign(|_| values.next().map(&mut nudged))
        .unwrap();
    model
}

pub fn all_values(model: &Transformer) -> Vec<Vec<f32>> {
    let specs = model.parameters.layout().tensors().iter();
    specs
        .map(|spec| model.parameters.values(spec).unwrap())
        .collect()
}

pub fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let distance: f32 = found
        .iter()
        .zip(expected)
        .map(|(a, b)| (a - b).powi(2))
        .sum();
    (distance / expected.iter().map(|x| x * x).sum::<f32>()).sqrt()
}
