//! Checks SentencePiece's table of characters to normalise, which `tokenizers` indexes blindly.
//!
//! It is a length in bytes, a double-array trie of that length, and then the replacements.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) fn check(base64: &str) -> tokenizers::Result<()> {
    let table = BASE64_STANDARD.decode(base64).ok();
    Ok(table
        .and_then(|table| walk(&table))
        .ok_or("`precompiled_charsmap` is damaged")?)
}

/// Takes every step that some text could take. `None` if one leads outside the table.
fn walk(table: &[u8]) -> Option<()> {
    let (length, rest) = table.split_first_chunk()?;
    let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*length) as usize & !3)?;
    let replacements = str::from_utf8(replacements).ok()?;
    let (units, _) = trie.as_chunks();
    let unit_at = |at: u32| units.get(at as usize).copied().map(u32::from_le_bytes);
    let offset = |unit: u32| (unit >> 10) << (if unit & 0x200 == 0 { 0 } else { 8 });

    let mut nodes = vec![offset(unit_at(0)?)];
    let mut seen = HashSet::new();
    while let Some(node) = nodes.pop() {
        for byte in 1..=0xff {
            let unit = unit_at(node ^ byte)?;
            if unit & 0x8000_00ff != byte {
                continue;
            }
            let child = node ^ byte ^ offset(unit);
            let ends_a_key = unit & 0x100 != 0;
            if ends_a_key {
                replacements.get((unit_at(child)? & 0x7fff_ffff) as usize..)?;
            }
            if seen.insert(child) {
                nodes.push(child);
            }
        }
    }
    Some(())
}
