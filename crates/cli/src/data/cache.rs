//! `blocks/.cache/`: text that has been tokenised, under the hashes of the text and the tokenizer.

use std::path::PathBuf;

use anyhow::Result;
use blocks_manifest::sha256_hex;
use blocks_text::{RowWriter, Rows, SMALLEST_ON_DISK, Text, Tokenizer};

use crate::ui;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct Cache {
    /// Where large text lies while a command runs, in files that have no name.
    pub scratch: PathBuf,
    dir: PathBuf,
    pub is_read_only: bool,
}

impl Cache {
    pub fn dir(workspace: &Workspace) -> PathBuf {
        workspace.block_dir(".cache")
    }

    pub fn of(workspace: &Workspace) -> Self {
        Self {
            scratch: workspace.block_dir(""),
            dir: Self::dir(workspace),
            is_read_only: false,
        }
    }

    /// As [`Tokenizer::encode_text`].
    pub fn tokens(
        &self,
        text: &Text,
        tokenizer: &Tokenizer,
        limit: Option<usize>,
    ) -> Result<Rows<u32>> {
        // Another release may cut lines, or lay the file out, in another way.
        let key = [
            env!("CARGO_PKG_VERSION"),
            text.sha256(),
            tokenizer.json(),
            &limit.unwrap_or(0).to_string(),
        ];
        let (path, lines) = (
            self.dir.join(sha256_hex(key.join("\n").as_bytes())),
            ui::count(text.count() as u64),
        );
        if let Some(tokens) = Rows::open(&path) {
            ui::status(
                "Cached",
                format_args!("the tokens of {lines} lines are used again"),
            );
            return Ok(tokens);
        }
        if self.is_read_only || text.lengths().sum::<usize>() < SMALLEST_ON_DISK {
            return Ok(tokenizer.encode_text(text, limit, RowWriter::new(&self.scratch))?);
        }
        let tokens = tokenizer.encode_text(text, limit, RowWriter::saving(&path)?)?;
        let count = ui::count(tokens.values().len() as u64);
        ui::status(
            "Tokenised",
            format_args!("{lines} lines into {count} tokens"),
        );
        Ok(tokens)
    }
}
