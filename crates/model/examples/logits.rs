//! Prints a translator's logits, for comparison with another framework's.
//!
//! `logits MODEL_FOLDER` reads a JSON list of `[source ids, target ids]`, without special tokens,
//! and writes little-endian f32: `[target tokens, vocabulary]`, special tokens included. With
//! `--encoder` after the folder, it writes what the decoder reads: `[source tokens, cross width]`.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;

use blocks_kernels::Device;
use blocks_manifest::Block;
use blocks_model::{Example, Transformer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (folder, only_encoder) = match &arguments[..] {
        [folder] => (folder, false),
        [folder, flag] if flag == "--encoder" => (folder, true),
        _ => return Err("usage: logits MODEL_FOLDER [--encoder]".into()),
    };
    let model = Transformer::open(&Device::cpu(), &Block::open(Path::new(folder))?)?;
    let pairs: Vec<(Vec<u32>, Vec<u32>)> = serde_json::from_reader(io::stdin())?;
    let batch: Vec<Example> = pairs
        .iter()
        .map(|(source, target)| Example::new(source, target))
        .collect();
    let values = match only_encoder {
        true => model.encoded(&batch.iter().map(|pair| pair.source).collect::<Vec<_>>())?,
        false => model.logits(&batch)?,
    };
    let bytes: Vec<_> = values.into_iter().map(f32::to_le_bytes).collect();
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_flattened())?;
    Ok(out.flush()?)
}
