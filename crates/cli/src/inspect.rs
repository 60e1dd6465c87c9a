//! Whether a block's files are what its manifest describes, beyond their hashes.

use anyhow::Result;
use blocks_manifest::Block;

use crate::translator::open_tokenizer;

/// Checks the tensors' names and shapes, and that each tokenizer opens. It hashes no weights.
pub fn check_contents(block: &Block) -> Result<()> {
    let check = || -> Result<()> {
        blocks_model::check_tensors(block)?;
        let mut sides = block.manifest.sides();
        sides.try_for_each(|(_, side)| open_tokenizer(block, side).map(drop))
    };
    // Damage explains such a fault better than its symptom does.
    check().map_err(|fault| block.verify().map_or_else(Into::into, |()| fault))
}
