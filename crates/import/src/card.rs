//! What a checkpoint says of its own languages and licence.

use blocks_manifest::{CARD_FILE, Role, parse_language, spdx_of_hub_id};
use serde::Deserialize;

use crate::{Checkpoint, Family, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Card {
    /// As written: there may be words such as `multilingual` among the tags.
    pub languages: Vec<String>,
    /// An SPDX expression.
    pub license: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    language: Option<Words>,
    license: Option<Words>,
    license_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Words {
    One(String),
    Several(Vec<String>),
}

fn words(value: Option<Words>) -> Vec<String> {
    match value {
        None => Vec::new(),
        Some(Words::One(word)) => vec![word],
        Some(Words::Several(words)) => words,
    }
}

impl Card {
    /// A card that cannot be read states nothing, as on the Hub.
    fn parse(text: &str) -> Self {
        let mut lines = text.trim_start().lines();
        let is_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_fence) {
            return Self::default();
        }
        let yaml: Vec<_> = lines.take_while(|line| !is_fence(line)).collect();
        // `no` is Norwegian.
        let options = serde_saphyr::options! { strict_booleans: true };
        let matter: FrontMatter =
            serde_saphyr::from_str_with_options(&yaml.join("\n"), options).unwrap_or_default();
        let spdx = |id: &String| match &matter.license_name {
            Some(name) if id == "other" => spdx_of_hub_id(name),
            _ => spdx_of_hub_id(id),
        };
        let licenses: Vec<_> = words(matter.license).iter().filter_map(spdx).collect();
        Self {
            languages: words(matter.language),
            // The Hub does not say whether several are a choice, so the stricter reading holds.
            license: (!licenses.is_empty()).then(|| licenses.join(" AND ")),
        }
    }
}

impl Checkpoint {
    pub fn card(&self) -> Result<Card> {
        if !self.has(CARD_FILE) {
            return Ok(Card::default());
        }
        let text = String::from_utf8_lossy(&self.bytes(CARD_FILE)?).into_owned();
        Ok(Card::parse(text.trim_start_matches('\u{feff}')))
    }

    /// The language of one half, where the checkpoint names just one.
    pub fn language(&self, role: Role) -> Result<Option<String>> {
        const SETTINGS: &str = "tokenizer_config.json";
        let named = match self.family {
            Family::Marian if self.has(SETTINGS) => {
                let key = match role {
                    Role::Encoder => "source_lang",
                    _ => "target_lang",
                };
                self.json(SETTINGS)?[key].as_str().map(str::to_owned)
            }
            _ => {
                let only = <[String; 1]>::try_from(self.card()?.languages);
                only.ok().map(|[language]| language)
            }
        };
        Ok(named.and_then(|language| parse_language(&language).ok()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_gives_languages_and_an_spdx_licence() {
        for (text, languages, license) in [
            ("---\nlanguage: de\nlicense: mit\n---\n", "de", Some("MIT")),
            (
                "---\r\nlanguage:\r\n- no\r\n- en\r\nlicense: [cc-by-nc-4.0, openrail]\r\n---",
                "no en",
                Some("CC-BY-NC-4.0 AND LicenseRef-openrail"),
            ),
            (
                "---\nlicense: other\nlicense_name: house rules\n---",
                "",
                Some("LicenseRef-house-rules"),
            ),
            ("---\nlicense: unknown\n---", "", None),
            ("# Title\nlicense: mit", "", None),
            ("---\nlanguage: [\n---", "", None),
        ] {
            let card = Card::parse(text);
            assert_eq!(card.languages.join(" "), languages);
            assert_eq!(card.license.as_deref(), license);
        }
    }
}
