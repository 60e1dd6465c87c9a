//! Weights to and from a block's `model.safetensors`.

use std::fs::File;
use std::io;
use std::path::Path;

use blocks_kernels::Device;
use blocks_manifest::{
    Block, Intermediate, Manifest, Role, Side, WEIGHTS_FILE, WeightsFile, tokenizer_binding_key,
};
use safetensors::Dtype;

use crate::stack::Stack;
use crate::transformer::decoder_and_output;
use crate::{Blueprint, Error, Layout, Result, TensorSpec, TensorWriter, Transformer};

/// The tensors that a block with this manifest holds, in the order of its file.
pub fn tensors_of(manifest: &Manifest) -> Result<Vec<TensorSpec>> {
    let layout = match manifest.role {
        Role::Encoder => {
            let side = (manifest.encoder.as_ref()).ok_or(Error::Incomplete("encoder"))?;
            Layout::build(|layout| Ok(Stack::new(layout, Role::Encoder, side, None)))?.1
        }
        Role::Decoder => {
            let side = (manifest.decoder.as_ref()).ok_or(Error::Incomplete("decoder"))?;
            Layout::build(|layout| decoder_and_output(layout, side, None))?.1
        }
        Role::Translator => blueprint_of(manifest)?.layout()?,
    };
    Ok(layout.tensors().to_vec())
}

/// Refuses missing, extra, misshapen and non-F32 tensors. It reads the file's header alone.
pub fn check_tensors(block: &Block) -> Result<()> {
    open_checked(block).map(drop)
}

/// Writes the weights of a block with this manifest, bound to its tokenizers. `values` is asked
/// for each of [`tensors_of`] in turn, and only one is in memory at a time.
pub fn write_weights(
    manifest: &Manifest,
    path: &Path,
    values: impl FnMut(&TensorSpec) -> io::Result<Vec<f32>>,
) -> io::Result<()> {
    let specs = tensors_of(manifest).map_err(io::Error::other)?;
    write_file(path, manifest.sides(), &specs, values)
}

impl Transformer {
    /// A composed model, whole.
    pub fn open(device: &Device, block: &Block) -> Result<Self> {
        let blueprint = blueprint_of(&block.manifest)?;
        block.check_tokenizers()?;
        let mut file = open_checked(block)?;
        let mut model = Self::zeros(device, blueprint)?;
        (model.parameters).load(&mut file, |spec| Some(spec.name.clone()))?;
        Ok(model)
    }

    /// Writes the tensors that a block of `role` holds, bound to their tokenizers.
    pub fn write_weights(&self, role: Role, path: &Path) -> io::Result<()> {
        let sides = self.blueprint().sides().into_iter();
        let sides = sides.filter(|&(side, _)| role == side || role == Role::Translator);
        write_file(path, sides, &self.held(role), |spec| {
            self.parameters.values(spec).map_err(io::Error::other)
        })
    }

    /// The tensors that a block of this role holds, under the names that they have there.
    fn held(&self, role: Role) -> Vec<TensorSpec> {
        let is_copied = |part: &&str| {
            role == Role::Decoder
                && self.blueprint().decoder.shares_embeddings()
                && ["tokens", "types"].contains(part)
        };
        let held = |spec: &TensorSpec| {
            let mut spec = spec.clone();
            if let Some(part) = spec
                .name
                .strip_prefix("encoder.embedding.")
                .filter(is_copied)
            {
                spec.name = format!("decoder.embedding.{part}");
            }
            (role == Role::Translator || spec.name.starts_with(&format!("{role}."))).then_some(spec)
        };
        self.parameters
            .layout()
            .tensors()
            .iter()
            .filter_map(held)
            .collect()
    }
}

fn blueprint_of(manifest: &Manifest) -> Result<Blueprint> {
    let side = |side: &Option<Side>, missing| {
        side.clone().ok_or_else(|| Error::NotATranslator {
            block: manifest.label(),
            missing,
        })
    };
    Ok(Blueprint {
        encoder: side(&manifest.encoder, "encoder")?,
        intermediate: manifest.intermediate.unwrap_or(Intermediate::None),
        decoder: side(&manifest.decoder, "decoder")?,
    })
}

/// A block's weights, if they are the tensors that its manifest calls for.
pub(crate) fn open_checked(block: &Block) -> Result<WeightsFile> {
    let (wanted, path) = (tensors_of(&block.manifest)?, block.path(WEIGHTS_FILE));
    let file = WeightsFile::open(&path)?;
    compare_tensors(&file, &wanted).map_err(|fault| Error::Tensors { path, fault })?;
    Ok(file)
}

fn compare_tensors(file: &WeightsFile, wanted: &[TensorSpec]) -> Result<(), String> {
    let mut unclaimed = file.tensors();
    for spec in wanted {
        let (name, expected) = (&spec.name, spec.shape());
        let tensor =
            (unclaimed.remove(name)).ok_or_else(|| format!("it lacks the tensor `{name}`"))?;
        let (dtype, shape) = (tensor.dtype, &tensor.shape);
        if (dtype, shape) != (Dtype::F32, &expected) {
            return Err(format!(
                "`{name}` is {dtype} {shape:?}, not F32 {expected:?}"
            ));
        }
    }
    match unclaimed.keys().min() {
        Some(name) => Err(format!("the model has no place for its tensor `{name}`")),
        None => Ok(()),
    }
}

fn write_file<'a>(
    path: &Path,
    sides: impl Iterator<Item = (Role, &'a Side)>,
    specs: &[TensorSpec],
    mut values: impl FnMut(&TensorSpec) -> io::Result<Vec<f32>>,
) -> io::Result<()> {
    let bindings =
        sides.map(|(role, side)| (tokenizer_binding_key(role), side.vocabulary.sha256.clone()));
    let shapes = specs.iter().map(|spec| (spec.name.clone(), spec.shape()));
    let mut file = TensorWriter::new(File::create(path)?, bindings.collect(), shapes.collect())?;
    specs
        .iter()
        .try_for_each(|spec| file.write(&values(spec)?))?;
    file.finish().map(drop)
}
