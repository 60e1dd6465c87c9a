//! The TOML files that people write: recipes, presets and sweeps.

use std::path::Path;

use anyhow::{Result, ensure};
use blocks_text::Lines;

/// In bytes.
const LARGEST: usize = 1 << 20;

pub fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    for line in Lines::open(path)? {
        text.extend([&line?, "\n"]);
        ensure!(
            text.len() <= LARGEST,
            "it is larger than the limit of {} MiB",
            LARGEST >> 20
        );
    }
    Ok(text)
}

/// For serde's "unknown field `a`, expected one of `b`, `c`": the one that was probably meant.
pub fn suggestion(message: &str) -> Option<String> {
    const CLOSE_ENOUGH: f64 = 0.7;
    let (_, rest) = (message.split_once("unknown field "))
        .or_else(|| message.split_once("unknown variant "))?;
    let mut words = rest.split('`').skip(1).step_by(2);
    let typed = words.next()?.to_lowercase();
    let likeness = |known: &str| {
        strsim::jaro_winkler(&typed, known)
            .max(strsim::normalized_damerau_levenshtein(&typed, known))
    };
    let best = words.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > CLOSE_ENOUGH).then(|| format!("did you mean `{best}`?"))
}
