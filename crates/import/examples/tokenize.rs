//! Imports a checkpoint's tokenizer and applies it, for comparison with transformers.
//!
//! `tokenize CHECKPOINT_FOLDER ROLE LANGUAGE` reads a JSON list of lines, and writes a JSON object:
//! the `tokenizer` file, the manifest's `vocabulary`, each line's `ids`, and the `texts` that those
//! decode to.

use std::error::Error;
use std::io::{self, BufWriter};
use std::path::Path;

use blocks_import::{Checkpoint, Folder, import_tokenizer};
use blocks_text::Tokenizer;
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, role, language] = &arguments[..] else {
        return Err("give a checkpoint's folder, a role and a language".into());
    };
    let checkpoint = Checkpoint::open(Box::new(Folder::open(Path::new(folder))?))?;
    let imported = import_tokenizer(&checkpoint, serde_json::from_value(json!(role))?, language)?;
    let (file, vocabulary) = (
        imported.json().to_owned(),
        imported.vocabulary("tokenizer.json"),
    );
    drop(imported);
    let tokenizer = Tokenizer::from_json(file, &vocabulary)?;

    let lines: Vec<String> = serde_json::from_reader(io::stdin().lock())?;
    let ids = tokenizer.encode_all(&lines);
    let texts: Vec<String> = ids.iter().map(|ids| tokenizer.decode(ids)).collect();
    let found = json!({"tokenizer": tokenizer.json(), "vocabulary": vocabulary, "ids": ids, "texts": texts});
    Ok(serde_json::to_writer(
        BufWriter::new(io::stdout().lock()),
        &found,
    )?)
}
