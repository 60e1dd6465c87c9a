//! Weights to and from a block's `model.safetensors`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use blocks_kernels::Device;
use blocks_manifest::{Block, Intermediate, Role, Side, WEIGHTS_FILE, tokenizer_binding_key};
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::{Blueprint, Error, Result, TensorSpec, Transformer};

/// Whether a block of this role holds the tensor.
fn holds(role: Role, spec: &TensorSpec) -> bool {
    role == Role::Translator || spec.name.starts_with(&format!("{role}."))
}

impl Transformer {
    /// A composed model, whole.
    pub fn open(device: &Device, block: &Block) -> Result<Self> {
        let manifest = &block.manifest;
        let side = |side: &Option<Side>, missing| {
            side.clone().ok_or_else(|| Error::NotATranslator {
                block: manifest.label(),
                missing,
            })
        };
        let blueprint = Blueprint {
            encoder: side(&manifest.encoder, "encoder")?,
            intermediate: manifest.intermediate.unwrap_or(Intermediate::None),
            decoder: side(&manifest.decoder, "decoder")?,
        };
        let mut model = Self::zeros(device, blueprint)?;
        model.take_weights(block)?;
        Ok(model)
    }

    /// Takes every tensor of `block`, which must be just those that its role calls for.
    pub fn take_weights(&mut self, block: &Block) -> Result<()> {
        let role = block.manifest.role;
        if let Some((role, _)) =
            (block.manifest.sides()).find(|&(role, side)| !interchangeable(side, self.side(role)))
        {
            let block = block.manifest.label();
            return Err(Error::OtherSide { block, role });
        }
        block.check_tokenizers()?;
        let path = block.path(WEIGHTS_FILE);
        let unreadable = |cause: Box<_>| Error::Read {
            path: path.clone(),
            cause,
        };
        let bytes = std::fs::read(&path).map_err(|cause| unreadable(cause.into()))?;
        let file = SafeTensors::deserialize(&bytes).map_err(|cause| unreadable(cause.into()))?;
        let wanted = self.parameters.layout().tensors().iter();
        check_tensors(&file, wanted.filter(|spec| holds(role, spec)))
            .map_err(|fault| Error::Tensors { path, fault })?;
        self.parameters.assign(|spec| {
            let tensor = file.tensor(&spec.name).ok()?;
            Some(
                tensor
                    .data()
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(f32::from_le_bytes)
                    .collect(),
            )
        })
    }

    /// Writes the tensors that a block of `role` holds, bound to their tokenizers.
    pub fn write_weights(&self, role: Role, path: &Path) -> io::Result<()> {
        let specs = self.parameters.layout().tensors().iter();
        let specs: Vec<_> = specs.filter(|spec| holds(role, spec)).collect();
        let bindings: BTreeMap<_, _> = [Role::Encoder, Role::Decoder]
            .into_iter()
            .filter(|&side| role == side || role == Role::Translator)
            .map(|side| {
                (
                    tokenizer_binding_key(side),
                    &self.side(side).vocabulary.sha256,
                )
            })
            .collect();
        // The library writes metadata in a random order, and equal weights must hash alike.
        let mut header = BTreeMap::from([("__metadata__", json!(bindings))]);
        let mut end = 0;
        for spec in &specs {
            let start = end;
            end += spec.elements() * size_of::<f32>();
            let entry =
                json!({"data_offsets": [start, end], "dtype": Dtype::F32, "shape": spec.shape()});
            header.insert(&spec.name, entry);
        }
        let mut header = serde_json::to_vec(&header)?;
        // Spaces put the tensors on a cache line, for readers that map the file.
        header.resize((header.len() + 8).next_multiple_of(64) - 8, b' ');

        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        for spec in specs {
            let values = self.parameters.values(spec).map_err(io::Error::other)?;
            let bytes: Vec<_> = values.into_iter().map(f32::to_le_bytes).collect();
            file.write_all(bytes.as_flattened())?;
        }
        file.flush()
    }

    fn side(&self, role: Role) -> &Side {
        match role {
            Role::Encoder => &self.blueprint().encoder,
            _ => &self.blueprint().decoder,
        }
    }
}

/// A translator keeps a block's tokenizer under another file name; nothing else may differ.
fn interchangeable(a: &Side, b: &Side) -> bool {
    a.architecture == b.architecture && a.vocabulary.sha256 == b.vocabulary.sha256
}

fn check_tensors<'a>(
    file: &SafeTensors,
    wanted: impl Iterator<Item = &'a TensorSpec>,
) -> Result<(), String> {
    let mut unclaimed: BTreeSet<&str> = file.names().into_iter().collect();
    for spec in wanted {
        let (name, expected) = (spec.name.as_str(), spec.shape());
        let tensor = file
            .tensor(name)
            .map_err(|_| format!("it lacks the tensor `{name}`"))?;
        if (tensor.dtype(), tensor.shape()) != (Dtype::F32, &expected) {
            let (dtype, shape) = (tensor.dtype(), tensor.shape());
            return Err(format!(
                "`{name}` is {dtype} {shape:?}, not F32 {expected:?}"
            ));
        }
        unclaimed.remove(name);
    }
    match unclaimed.first() {
        Some(name) => Err(format!("the model has no place for its tensor `{name}`")),
        None => Ok(()),
    }
}
