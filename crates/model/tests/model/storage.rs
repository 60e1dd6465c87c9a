use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use blocks_kernels::Device;
use blocks_manifest::{Block, FORMAT, Intermediate, Manifest, Role, UNPUBLISHED, WEIGHTS_FILE};
use blocks_model::{
    Blueprint, Error, TensorSpec, Transformer, check_tensors, tensors_of, write_weights,
};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

use crate::fixture::{BATCH, all_blueprints, all_values, model, paper};

fn manifest(blueprint: Blueprint, role: Role) -> Manifest {
    Manifest {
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
    }
}

pub fn save(model: &Transformer, role: Role, dir: &Path) -> Block {
    let manifest = manifest(model.blueprint().clone(), role);
    let write = |dir: &Path| {
        for (_, side) in manifest.sides() {
            let file = &side.vocabulary.file;
            fs::write(dir.join(file), file.trim_end_matches(".json"))?;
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
fn a_manifest_alone_writes_the_file_that_its_model_does() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join(WEIGHTS_FILE);
    for blueprint in all_blueprints() {
        let model = Transformer::random(&Device::cpu(), blueprint, 7).unwrap();
        for role in [Role::Encoder, Role::Decoder, Role::Translator] {
            let block = save(&model, role, dir.path());
            check_tensors(&block).unwrap();
            let values = |spec: &TensorSpec| {
                let mut spec = spec.clone();
                if model.blueprint().decoder.shares_embeddings() {
                    spec.name = spec.name.replace("decoder.embedding", "encoder.embedding");
                }
                Ok(spec.initial_values(7))
            };
            write_weights(&block.manifest, &path, values).unwrap();
            let written = fs::read(&path).unwrap();
            assert!(written == fs::read(block.path(WEIGHTS_FILE)).unwrap());
            assert_eq!(
                SafeTensors::deserialize(&written).unwrap().len(),
                tensors_of(&block.manifest).unwrap().len()
            );
        }
    }
}

#[test]
fn a_wrong_count_of_values_is_an_error() {
    let dir = TempDir::new().unwrap();
    let manifest = manifest(paper(Intermediate::None), Role::Encoder);
    let error = write_weights(&manifest, &dir.path().join(WEIGHTS_FILE), |_| {
        Ok(vec![0.0; 5])
    });
    assert_eq!(
        error.unwrap_err().to_string(),
        "`encoder.embedding.tokens` is [19, 32], and was given 5 values"
    );
}

#[test]
fn a_tensor_of_several_chunks_is_loaded_whole() {
    let mut blueprint = paper(Intermediate::None);
    blueprint.decoder.vocabulary.size = 5003;
    let (dir, model) = (TempDir::new().unwrap(), model(blueprint));
    let block = save(&model, Role::Translator, dir.path());
    let loaded = Transformer::open(&Device::cpu(), &block).unwrap();
    assert!(all_values(&loaded) == all_values(&model));
}

#[test]
fn a_manifest_that_claims_huge_tensors_is_refused_before_they_are_allocated() {
    let dir = TempDir::new().unwrap();
    let mut block = save(
        &model(paper(Intermediate::Ffn(12))),
        Role::Translator,
        dir.path(),
    );
    let side = block.manifest.encoder.as_mut().unwrap();
    (side.vocabulary.size, side.architecture.hidden) = (1 << 22, 1 << 17);
    (side.architecture.layers, side.architecture.max_tokens) = (1 << 10, 1 << 20);
    block.manifest.validate().unwrap();
    let error = Transformer::open(&Device::cpu(), &block).err().unwrap();
    assert!(
        error.to_string().ends_with("not F32 [4194304, 131072]"),
        "{error}"
    );
}

/// A table of all the positions that this manifest allows would take 128 GB.
#[test]
fn sinusoids_take_memory_only_for_the_positions_in_use() {
    let mut blueprint = paper(Intermediate::Ffn(1));
    let stack = &mut blueprint.encoder.architecture;
    (stack.hidden, stack.layers, stack.head_width, stack.filter) = (1 << 14, 1, 1, 1);
    (stack.max_tokens, stack.position_offset) = (1 << 20, 1 << 20);
    let model = Transformer::random(&Device::cpu(), blueprint, 1).unwrap();
    assert!(model.loss(&BATCH).unwrap().plain.is_finite());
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
    let error = Transformer::open(&Device::cpu(), &block).err().unwrap();
    if let Error::Tensors { .. } = error {
        assert_eq!(
            check_tensors(&block).unwrap_err().to_string(),
            error.to_string()
        );
    }
    error.to_string()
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
fn a_tensor_of_another_type_is_an_error() {
    let halves = TensorView::new(Dtype::F16, vec![32], &[0; 64]).unwrap();
    let error = error_after(|tensors, _| drop(tensors.insert("decoder.norm.gain".into(), halves)));
    assert!(error.ends_with("is F16 [32], not F32 [32]"), "{error}");
}

#[test]
fn weights_of_another_tokenizer_are_an_error() {
    let error = error_after(|_, metadata| {
        drop(metadata.insert("decoder.tokenizer_sha256".into(), "0".repeat(64)))
    });
    assert!(error.contains("is bound to the tokenizer 0000"), "{error}");
}
