//! A manifest to and from TOML.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use crate::{Error, FORMAT, MANIFEST_FILE, Manifest, Result};

const LONGEST: usize = 1 << 20;

/// The one key that every format has.
#[derive(Deserialize)]
struct Preamble {
    format: u32,
}

impl Manifest {
    /// Parses and validates the text of a `block.toml`.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST {
            return Err(Error::TooLarge { limit: LONGEST });
        }
        // Asked first, because a newer format's new keys would otherwise be reported as typos.
        let Preamble { format } = toml::from_str(text).map_err(Box::new)?;
        if format > FORMAT {
            return Err(Error::NewerFormat(format));
        }
        let manifest: Self = toml::from_str(text).map_err(Box::new)?;
        manifest.validate()?;
        Ok(manifest)
    }

    /// Reads the manifest of the block in the folder `dir`.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(MANIFEST_FILE);
        if !path.is_file() {
            return Err(Error::NotABlock(dir.to_owned()));
        }
        Self::read_file(&path)
    }

    /// Reads a manifest whatever its file is called.
    pub fn read_file(path: &Path) -> Result<Self> {
        let mut text = String::new();
        File::open(path)
            .and_then(|file| file.take(LONGEST as u64 + 1).read_to_string(&mut text))
            .map_err(Error::io("read", path))?;
        Self::parse(&text).map_err(|cause| Error::InFile {
            path: path.to_owned(),
            cause: Box::new(cause),
        })
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(toml::to_string(self)?)
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::fixture::{self, TRANSLATOR};

    fn complaint(text: &str) -> String {
        Manifest::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn survives_a_round_trip_with_any_seed() {
        let mut manifest = fixture::translator();
        manifest.training.as_mut().unwrap().seed = u64::MAX;
        assert_eq!(
            Manifest::parse(&manifest.to_toml().unwrap()).unwrap(),
            manifest
        );
    }

    #[test]
    fn an_edited_manifest_is_refused_or_survives_a_round_trip_with_its_digest() {
        let values = [
            "0",
            "1",
            "-1",
            "7",
            "0.5",
            "nan",
            "9223372036854775807",
            "true",
            "[]",
            "\"\"",
            "\"../a\"",
            "\"de\"",
            "\"a\\n\\\"b\"",
        ];
        let (mut random, mut accepted) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
        for _ in 0..2000 {
            let mut lines = Vec::from_iter(TRANSLATOR.lines().map(str::to_owned));
            let at = random.random_range(0..lines.len());
            lines[at] = match lines[at].split_once('=') {
                Some((key, _)) if random.random_bool(0.9) => {
                    format!("{key}= {}", values.choose(&mut random).unwrap())
                }
                _ => String::new(),
            };
            if let Ok(manifest) = Manifest::parse(&lines.join("\n")) {
                let again = Manifest::parse(&manifest.to_toml().unwrap()).unwrap();
                assert_eq!(again.digest(), manifest.digest(), "{}", lines[at]);
                accepted += 1;
            }
        }
        assert!((100..1900).contains(&accepted), "{accepted}");
    }

    #[test]
    fn refuses_deep_nesting() {
        assert!(complaint(&format!("format = {}", "[".repeat(100_000))).contains("recurs"));
    }

    #[test]
    fn refuses_a_huge_manifest() {
        assert!(complaint(&"#".repeat(LONGEST + 1)).contains("longer than the limit"));
    }

    #[test]
    fn broken_toml_is_placed() {
        assert!(complaint("format = 1\nname = ").contains("line 2"));
    }

    #[test]
    fn refuses_a_missing_key() {
        assert!(
            complaint(&TRANSLATOR.replace("sample = false", "")).contains("missing field `sample`")
        );
    }

    #[test]
    fn refuses_an_unknown_key() {
        assert!(complaint(&format!("colour = 1\n{TRANSLATOR}")).contains("unknown field `colour`"));
    }

    #[test]
    fn a_bad_choice_lists_the_good_ones() {
        assert!(complaint(&TRANSLATOR.replace("\"relu\"", "\"tanh\"")).contains("`gelu-tanh`"));
    }

    #[test]
    fn a_newer_format_is_reported_before_its_new_keys() {
        let newer = TRANSLATOR.replace("format = 1", "colour = 1\nformat = 2");
        assert!(matches!(
            Manifest::parse(&newer),
            Err(Error::NewerFormat(2))
        ));
    }
}
