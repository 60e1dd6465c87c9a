//! A safetensors file, read in constant memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::{Error, Result, Role};

const LONGEST_HEADER: u64 = 16 << 20;
/// A multiple of every element's size.
const CHUNK: usize = 1 << 18;

/// The key in the weights' `__metadata__` that holds the hash of that side's tokenizer.
pub fn tokenizer_binding_key(role: Role) -> String {
    format!("{role}.tokenizer_sha256")
}

/// A safetensors file whose header has been read. Its tensors' shapes account for its size.
pub struct WeightsFile {
    path: PathBuf,
    file: File,
    header: Metadata,
    /// Where the first tensor's bytes start.
    data_start: u64,
}

impl WeightsFile {
    pub fn open(path: &Path) -> Result<Self> {
        let malformed = |problem: String| Error::Weights {
            path: path.to_owned(),
            problem,
        };
        let mut file = File::open(path).map_err(Error::io("read", path))?;
        let size = file.metadata().map_err(Error::io("read", path))?.len();

        let mut prefix = [0; 8];
        file.read_exact(&mut prefix)
            .map_err(|error| malformed(error.to_string()))?;
        if &prefix == b"version " {
            return Err(malformed(
                "it is a Git LFS pointer to one\nhint: run `git lfs pull` in its folder".to_owned(),
            ));
        }
        let length = u64::from_le_bytes(prefix);
        if length > LONGEST_HEADER {
            return Err(malformed(format!("its header claims {length} bytes")));
        }
        let mut json = vec![0; length as usize];
        file.read_exact(&mut json)
            .map_err(|error| malformed(error.to_string()))?;
        let header: Metadata =
            serde_json::from_slice(&json).map_err(|error| malformed(error.to_string()))?;

        let described = (8 + length).saturating_add(header.data_len() as u64);
        if described != size {
            return Err(malformed(format!(
                "its header describes {described} bytes, and it has {size}"
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            file,
            header,
            data_start: 8 + length,
        })
    }

    /// The hash of the tokenizer that this side's weights were trained with.
    pub fn bound_tokenizer(&self, role: Role) -> Option<&String> {
        self.metadata(&tokenizer_binding_key(role))
    }

    pub fn metadata(&self, key: &str) -> Option<&String> {
        self.header.metadata().as_ref()?.get(key)
    }

    /// Each tensor's type and shape, by its name.
    pub fn tensors(&self) -> HashMap<String, &TensorInfo> {
        self.header.tensors()
    }

    /// Gives `take` the values of an `f32` tensor in order, a chunk at a time.
    pub fn read_f32<E: From<Error>>(
        &mut self,
        tensor: &str,
        mut take: impl FnMut(&[f32]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let info = (self.header.info(tensor)).filter(|info| info.dtype == Dtype::F32);
        let info = info.ok_or_else(|| Error::Weights {
            path: self.path.clone(),
            problem: format!("it has no F32 tensor `{tensor}`"),
        })?;
        let mut values = Vec::new();
        self.read_chunks(info, |bytes| {
            values.clear();
            values.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
            take(&values)
        })
    }

    /// Refuses NaN and infinity in `f32` tensors, in constant memory.
    pub fn check_finite(self) -> Result<()> {
        let mut tensors: Vec<_> = self.tensors().into_iter().collect();
        tensors.retain(|(_, info)| info.dtype == Dtype::F32);
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        tensors.into_iter().try_for_each(|(tensor, info)| {
            self.read_chunks(info, |bytes| match all_finite(bytes) {
                true => Ok(()),
                false => Err(Error::NotFinite {
                    path: self.path.clone(),
                    tensor: tensor.clone(),
                }),
            })
        })
    }

    /// Gives `take` the bytes of one of its tensors in order, a chunk at a time.
    pub fn read_chunks<E: From<Error>>(
        &self,
        tensor: &TensorInfo,
        mut take: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let ((start, end), mut file) = (tensor.data_offsets, &self.file);
        let mut buffer = vec![0; CHUNK.min(end - start)];
        for offset in (start..end).step_by(CHUNK) {
            let chunk = &mut buffer[..CHUNK.min(end - offset)];
            file.seek(SeekFrom::Start(self.data_start + offset as u64))
                .and_then(|_| file.read_exact(chunk))
                .map_err(Error::io("read", &self.path))?;
            take(chunk)?;
        }
        Ok(())
    }
}

fn all_finite(bytes: &[u8]) -> bool {
    // With no early exit, the loop vectorises.
    let (values, _) = bytes.as_chunks();
    values.iter().fold(true, |all, &value| {
        all & f32::from_le_bytes(value).is_finite()
    })
}
