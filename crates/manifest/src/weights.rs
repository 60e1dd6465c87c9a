//! What can be learned from a safetensors file without loading a tensor.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::{Error, Result, Role};

const LONGEST_HEADER: u64 = 16 << 20;
/// A multiple of every element's size.
const CHUNK: usize = 1 << 18;

/// The key in the weights' `__metadata__` that holds the hash of that side's tokenizer.
pub fn tokenizer_binding_key(role: Role) -> String {
    format!("{role}.tokenizer_sha256")
}

/// A safetensors file that has been read as far as its first tensor.
pub(crate) struct WeightsFile {
    path: PathBuf,
    file: File,
    header: Metadata,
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
        })
    }

    /// The hash of the tokenizer that this side's weights were trained with.
    pub fn bound_tokenizer(&self, role: Role) -> Option<&String> {
        self.header
            .metadata()
            .as_ref()?
            .get(&tokenizer_binding_key(role))
    }

    /// Refuses NaN and infinity in `f32` tensors, in constant memory.
    pub fn check_finite(mut self) -> Result<()> {
        let mut tensors: Vec<_> = self.header.tensors().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        let mut buffer = vec![0; CHUNK];
        for (tensor, info) in tensors {
            let (start, end) = info.data_offsets;
            for offset in (start..end).step_by(CHUNK) {
                let chunk = &mut buffer[..CHUNK.min(end - offset)];
                self.file
                    .read_exact(chunk)
                    .map_err(Error::io("read", &self.path))?;
                if info.dtype == Dtype::F32 && !all_finite(chunk) {
                    return Err(Error::NotFinite {
                        path: self.path,
                        tensor,
                    });
                }
            }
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
