//! Prints a translator's logits, for comparison with another framework's.
//!
//! `logits MODEL_FOLDER` reads a JSON list of `[source ids, target ids]`, without start or end
//! tokens, and writes one flat JSON list: `[target tokens, vocabulary]`, end tokens included.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use blocks_kernels::Device;
use blocks_manifest::Block;
use blocks_model::{Example, Transformer};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os()
        .nth(1)
        .ok_or("give a translator's folder")?;
    let model = Transformer::open(&Device::cpu(), &Block::open(&PathBuf::from(folder))?)?;
    let pairs: Vec<(Vec<u32>, Vec<u32>)> = serde_json::from_reader(io::stdin())?;
    let batch: Vec<Example> = pairs
        .iter()
        .map(|(source, target)| (&source[..], &target[..]))
        .collect();
    Ok(serde_json::to_writer(
        io::stdout().lock(),
        &model.logits(&batch)?,
    )?)
}
