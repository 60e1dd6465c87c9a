//! Writing a safetensors file, one tensor at a time.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Write};

use safetensors::Dtype;
use serde_json::json;

pub struct TensorWriter {
    file: BufWriter<File>,
    /// The names and shapes of those that are still to come.
    awaited: VecDeque<(String, Vec<usize>)>,
}

impl TensorWriter {
    /// The library writes metadata in a random order, and equal weights must hash alike.
    pub fn new(
        file: File,
        metadata: BTreeMap<String, String>,
        tensors: VecDeque<(String, Vec<usize>)>,
    ) -> io::Result<Self> {
        let (mut header, mut end) = (BTreeMap::from([("__metadata__", json!(metadata))]), 0);
        for (name, shape) in &tensors {
            let start = end;
            end += shape.iter().product::<usize>() * size_of::<f32>();
            header.insert(
                name,
                json!({"data_offsets": [start, end], "dtype": Dtype::F32, "shape": shape}),
            );
        }
        let mut header = serde_json::to_vec(&header)?;
        // Spaces put the tensors on a cache line, for readers that map the file.
        header.resize((header.len() + 8).next_multiple_of(64) - 8, b' ');
        let mut file = BufWriter::new(file);
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        Ok(Self {
            file,
            awaited: tensors,
        })
    }

    /// The values of the next tensor.
    pub fn write(&mut self, values: &[f32]) -> io::Result<()> {
        const CHUNK: usize = 1 << 16;
        let (name, shape) = self.awaited.pop_front().expect("each tensor is announced");
        if values.len() != shape.iter().product::<usize>() {
            let problem = format!(
                "`{name}` is {shape:?}, and was given {} values",
                values.len()
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        values.chunks(CHUNK).try_for_each(|chunk| {
            let bytes: Vec<_> = chunk.iter().map(|value| value.to_le_bytes()).collect();
            self.file.write_all(bytes.as_flattened())
        })
    }

    pub fn finish(self) -> io::Result<File> {
        Ok(self.file.into_inner()?)
    }
}
