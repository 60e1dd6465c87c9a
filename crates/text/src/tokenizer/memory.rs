//! Text that has been encoded before.

use std::ops::Range;

use foldhash::HashMap;

/// Bounds the memory of the tables of words, which the threads divide among them.
const REMEMBERED: usize = 1_800_000;
const FEWEST_REMEMBERED: usize = 50_000;
/// Longer runs, in bytes, are not words, and seldom come again.
const LONGEST_REMEMBERED: usize = 48;

/// A short text's first and last bytes, which overlap, and its length. Comparing two needs no
/// look at other memory.
type Key = (u64, u64, u8);

fn short_key(text: &[u8]) -> Option<Key> {
    let length = u8::try_from(text.len())
        .ok()
        .filter(|&length| length <= 16)?;
    if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        Some((
            u64::from_ne_bytes(*first),
            u64::from_ne_bytes(*last),
            length,
        ))
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        Some((
            u32::from_ne_bytes(*first).into(),
            u32::from_ne_bytes(*last).into(),
            length,
        ))
    } else {
        let bytes = [
            *text.first()?,
            text[text.len() / 2],
            text[text.len() - 1],
            0,
        ];
        Some((u32::from_ne_bytes(bytes).into(), 0, length))
    }
}

/// Where in a [`Memory`]'s ids a text's are.
type Place = Range<u32>;

/// The ids of the words, or of the pieces, that one thread has met.
#[derive(Default)]
pub(super) struct Memory {
    short: HashMap<Key, Place>,
    long: HashMap<Box<str>, Place>,
    ids: Vec<u32>,
}

impl Memory {
    /// Appends the ids of `text`, which `encode` does if they are not known.
    pub fn extend(&mut self, ids: &mut Vec<u32>, text: &str, encode: impl FnOnce(&mut Vec<u32>)) {
        let key = short_key(text.as_bytes());
        if let Some(place) = key.map_or_else(|| self.long.get(text), |key| self.short.get(&key)) {
            return ids.extend(&self.ids[place.start as usize..place.end as usize]);
        }
        let before = ids.len();
        encode(ids);
        if text.len() > LONGEST_REMEMBERED {
            return;
        }
        if self.short.len() + self.long.len()
            >= (REMEMBERED / rayon::current_num_threads()).max(FEWEST_REMEMBERED)
        {
            *self = Self::default();
        }
        let start = self.ids.len() as u32;
        self.ids.extend(&ids[before..]);
        match key {
            Some(key) => self.short.insert(key, start..self.ids.len() as u32),
            None => self.long.insert(text.into(), start..self.ids.len() as u32),
        };
    }
}
