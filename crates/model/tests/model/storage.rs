use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use blocks_kernels::Device;
use blocks_manifest::{Block, FORMAT, Intermediate, Manifest, Role, UNPUBLISHED, WEIGHTS_FILE};
use blocks_model::Transformer;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

use crate::fixture::{BATCH, all_blueprints, all_values, model, paper};

fn save(model: &Transformer, role: Role, dir: &Path) -> Block {
    let blueprint = model.blueprint().clone();
    let manifest = Manifest {
        format: FORMAT,
        name: role.to_string(),
        version: UNPUBLISHED,
        role,
        license: None,
        sample: false,
        intermediate: (role == Role::Translator).then_some(blueprint.intermediate),
        encoder: (role != Role::Decoder).then_some(blueprint.encoder),
        decoder: (role != Role::Encoder).then_some(blueprint.decoder),
        imported: None,
        training: None,
        parents: Vec::new(),
        scores: None,
        files: BTreeMap::new(),
    };
    let write = |dir: &Path| {
        for (_, side) in manifest.sides() {
            fs::write(dir.join(&side.vocabulary.file), &side.language)?;
        }
        model.write_weights(role, &dir.join(WEIGHTS_FILE))
    };
    Block::write(&dir.join(&manifest.name), manifest.clone(), write).unwrap()
}

#[test]
fn logits_survive_saving_and_loading_and_so_does_the_digest() {
    for model in all_blueprints().map(model) {
        let dir = TempDir::new().unwrap();
        let block = save(&model, Role::Translator, dir.path());
        let loaded = Transformer::open(&Device::cpu(), &block).unwrap();
        assert_eq!(
            loaded.logits(&BATCH).unwrap(),
            model.logits(&BATCH).unwrap()
        );
        assert_eq!(
            save(&loaded, Role::Translator, dir.path())
                .manifest
                .digest(),
            block.manifest.digest()
        );
    }
}

#[test]
fn a_composed_model_has_each_blocks_tensors_bit_for_bit_and_new_ones_between() {
    let (dir, layer) = (TempDir::new().unwrap(), Intermediate::Ffn(12));
    let seeded = |seed| Transformer::random(&Device::cpu(), paper(layer), seed).unwrap();
    let mut composed = seeded(3);
    composed
        .take_weights(&save(&seeded(1), Role::Encoder, dir.path()))
        .unwrap();
    composed
        .take_weights(&save(&seeded(2), Role::Decoder, dir.path()))
        .unwrap();
    let origins = [("encoder.", 1), ("decoder.", 2), ("intermediate.", 3)]
        .map(|(part, seed)| (part, all_values(&seeded(seed))));
    for (at, (spec, values)) in composed
        .parameters
        .layout()
        .tensors()
        .iter()
        .zip(all_values(&composed))
        .enumerate()
    {
        let (_, origin) = origins
            .iter()
            .find(|(part, _)| spec.name.starts_with(part))
            .unwrap();
        assert_eq!(values, origin[at], "{}", spec.name);
    }
}

/// The error from opening a model whose file was rewritten by `change`.
fn error_after(
    change: impl FnOnce(&mut HashMap<String, TensorView>, &mut HashMap<String, String>),
) -> String {
    let dir = TempDir::new().unwrap();
    let block = save(
        &model(paper(Intermediate::None)),
        Role::Translator,
        dir.path(),
    );
    let bytes = fs::read(block.path(WEIGHTS_FILE)).unwrap();
    let mut tensors = SafeTensors::deserialize(&bytes)
        .unwrap()
        .tensors()
        .into_iter()
        .collect();
    let mut metadata = SafeTensors::read_metadata(&bytes)
        .unwrap()
        .1
        .metadata()
        .clone()
        .unwrap();
    change(&mut tensors, &mut metadata);
    safetensors::serialize_to_file(tensors, Some(metadata), &block.path(WEIGHTS_FILE)).unwrap();
    Transformer::open(&Device::cpu(), &block)
        .err()
        .unwrap()
        .to_string()
}

fn scalar() -> TensorView<'static> {
    TensorView::new(Dtype::F32, vec![1], &[0; 4]).unwrap()
}

#[test]
fn a_missing_tensor_is_an_error() {
    let error = error_after(|tensors, _| drop(tensors.remove("decoder.norm.gain")));
    assert!(
        error.ends_with(
            "model.safetensors does not match its manifest: it lacks the tensor `decoder.norm.gain`"
        ),
        "{error}"
    );
}

#[test]
fn an_extra_tensor_is_an_error() {
    let error = error_after(|tensors, _| drop(tensors.insert("pooler".into(), scalar())));
    assert!(
        error.ends_with("no place for its tensor `pooler`"),
        "{error}"
    );
}

#[test]
fn a_misshapen_tensor_is_an_error() {
    let error =
        error_after(|tensors, _| drop(tensors.insert("encoder.embedding.tokens".into(), scalar())));
    assert!(
        error.ends_with("`encoder.embedding.tokens` is F32 [1], not F32 [19, 32]"),
        "{error}"
    );
}

#[test]
fn weights_of_another_tokenizer_are_an_error() {
    let error = error_after(|_, metadata| {
        drop(metadata.insert("decoder.tokenizer_sha256".into(), "0".repeat(64)))
    });
    assert!(error.contains("is bound to the tokenizer 0000"), "{error}");
}
