//! A checkpoint's tensors, in one safetensors file or several, as `f32`.

use std::collections::{BTreeMap, BTreeSet};

use blocks_manifest::{Error as BlockError, WEIGHTS_FILE, WeightsFile};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::Deserialize;

use crate::checkpoint::CONFIG_FILE;
use crate::names::WRAPPERS;
use crate::{Checkpoint, Result};

const INDEX_FILE: &str = "model.safetensors.index.json";

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    /// Downloads what [`write`](Self::write) will read.
    pub fn fetch_weights(&self) -> Result<()> {
        (self.shard_names()?.iter()).try_for_each(|name| self.path(name).map(drop))
    }

    /// The files that hold its weights. It fetches none of them.
    pub(crate) fn shard_names(&self) -> Result<BTreeSet<String>> {
        if self.has(WEIGHTS_FILE) {
            return Ok(BTreeSet::from([WEIGHTS_FILE.to_owned()]));
        }
        if self.has(INDEX_FILE) {
            let index = Index::deserialize(self.json(INDEX_FILE)?);
            let index = index.map_err(|cause| self.fault(INDEX_FILE, cause))?;
            let names: BTreeSet<_> = index.weight_map.into_values().collect();
            return match names.iter().find(|name| !self.has(name)) {
                Some(name) => Err(self.fault(INDEX_FILE, format_args!("{name} is not beside it"))),
                None => Ok(names),
            };
        }
        let is_pickle = |name: &&String| name.starts_with("pytorch_model");
        let problem = match self.names().iter().find(is_pickle) {
            Some(name) => format!(
                "its weights are a pickle, {name}, which can run code when it is opened; blocks reads only safetensors"
            ),
            None => format!("it has no {WEIGHTS_FILE}"),
        };
        Err(self.refusal(format_args!(
            "{problem}\n\
             hint: load the model and its tokenizer with transformers, call `save_pretrained(\"DIR\")` on both, and run `blocks pull ./DIR --lang LANG`\n\
             hint: on the Hub, a pull request often has them converted already; add `@refs/pr/N` to the reference"
        )))
    }
}

struct Stored {
    shard: usize,
    info: TensorInfo,
    is_read: bool,
}

pub(crate) struct Shards<'a> {
    checkpoint: &'a Checkpoint,
    files: Vec<(String, WeightsFile)>,
    /// By their names in a model with no head.
    tensors: BTreeMap<String, Stored>,
}

impl<'a> Shards<'a> {
    pub fn open(checkpoint: &'a Checkpoint) -> Result<Self> {
        let (mut files, mut tensors) = (Vec::new(), BTreeMap::new());
        for (shard, file) in checkpoint.shard_names()?.into_iter().enumerate() {
            let weights = WeightsFile::open(&checkpoint.path(&file)?)?;
            for (name, info) in weights.tensors() {
                let stored = Stored {
                    shard,
                    info: info.clone(),
                    is_read: false,
                };
                if tensors.insert(plain_name(&name), stored).is_some() {
                    let problem = format!("there is a second tensor `{}`", plain_name(&name));
                    return Err(checkpoint.fault(&file, problem));
                }
            }
            files.push((file, weights));
        }
        Ok(Self {
            checkpoint,
            files,
            tensors,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn unread(&self) -> impl Iterator<Item = &str> {
        let unread = self.tensors.iter().filter(|(_, stored)| !stored.is_read);
        unread.map(|(name, _)| name.as_str())
    }

    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        match self.tensors.get(name) {
            Some(stored) => Ok(&stored.info.shape),
            None => Err(self.checkpoint.refusal(format_args!(
                "its weights lack the tensor `{name}`, which the model in {CONFIG_FILE} has"
            ))),
        }
    }

    pub fn read(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.shape(name)?;
        let stored = self.tensors.get_mut(name).expect("it has a shape");
        stored.is_read = true;
        let ((file, weights), info) = (&self.files[stored.shard], &stored.info);
        let fault = |problem| self.checkpoint.fault(file, format!("`{name}` {problem}"));
        if info.shape != shape {
            let found = &info.shape;
            return Err(fault(format!(
                "has the shape {found:?}, and {CONFIG_FILE} calls for {shape:?}"
            )));
        }
        let append: fn(&mut Vec<f32>, &[u8]) = match info.dtype {
            Dtype::F32 => |to, bytes| to.extend(each(bytes).map(f32::from_le_bytes)),
            Dtype::F16 => |to, bytes| to.extend(each(bytes).map(f16::from_le_bytes).map(f32::from)),
            Dtype::BF16 => {
                |to, bytes| to.extend(each(bytes).map(bf16::from_le_bytes).map(f32::from))
            }
            other => return Err(fault(format!("is {other}, not F32, F16 or BF16"))),
        };
        let mut values = Vec::with_capacity(shape.iter().product());
        weights.read_chunks(info, |bytes| {
            append(&mut values, bytes);
            Ok::<_, BlockError>(())
        })?;
        match values
            .iter()
            .fold(true, |all, value| all & value.is_finite())
        {
            true => Ok(values),
            false => Err(fault("holds NaN or infinity".to_owned())),
        }
    }
}

fn each<const BYTES: usize>(bytes: &[u8]) -> impl Iterator<Item = [u8; BYTES]> {
    bytes.as_chunks().0.iter().copied()
}

/// Checkpoints converted from TensorFlow call a norm's tensors gamma and beta.
fn plain_name(name: &str) -> String {
    let bare = WRAPPERS.iter().find_map(|prefix| name.strip_prefix(prefix));
    (bare.unwrap_or(name))
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
}
