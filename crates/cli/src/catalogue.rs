//! The public checkpoints that this release was checked with.

use blocks_manifest::Role;
use blocks_registry::HubReference;
use serde::{Deserialize, Serialize};

const CATALOGUE: &str = include_str!("../../../registry/catalogue.toml");

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub repository: String,
    pub commit: String,
    pub family: String,
    /// `None` for a model of many languages, of which the user names one.
    pub language: Option<String>,
    pub roles: Vec<Role>,
    pub license: String,
    /// The bytes in its weights.
    pub size: u64,
}

impl Entry {
    pub fn reference(&self) -> String {
        format!("{}{}", HubReference::PREFIX, self.repository)
    }
}

#[derive(Deserialize)]
struct Catalogue {
    checkpoint: Vec<Entry>,
}

pub fn entries() -> Vec<Entry> {
    let catalogue: Catalogue = toml::from_str(CATALOGUE).expect("the catalogue is tested");
    catalogue.checkpoint
}

pub fn find(reference: &HubReference) -> Option<Entry> {
    let repository = reference.repo.to_string();
    entries().into_iter().find(|it| it.repository == repository)
}

#[cfg(test)]
mod tests {
    use blocks_manifest::{parse_language, parse_license};

    use super::*;

    #[test]
    fn every_entry_is_well_formed_and_pinned() {
        for entry in entries() {
            let reference = entry.reference().parse().unwrap();
            assert_eq!(find(&reference).unwrap().commit.len(), 40);
            assert_eq!(parse_license(&entry.license).unwrap(), entry.license);
            assert!(entry.language.is_none_or(|it| parse_language(&it).is_ok()));
        }
    }
}
