//! Block names and language tags.

use language_tags::LanguageTag;

use crate::{Error, Result};

/// Accepts `NAME` and `OWNER/NAME`, in characters that are safe in a path and in a shell.
pub fn check_name(name: &str) -> Result<()> {
    let problem = if name.matches('/').count() > 1 {
        "only one `/` is allowed, as in OWNER/NAME"
    } else if !name.split('/').all(is_plain_name) {
        "use 1 to 100 ASCII letters, digits and `-_.+`, starting with a letter or digit"
    } else {
        return Ok(());
    };
    Err(Error::Name {
        name: name.to_owned(),
        problem,
    })
}

/// `it-encoder` for `alice/it-encoder`.
pub fn without_owner(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, name)| name)
}

/// Whether `text` is one ordinary component of a path.
pub(crate) fn is_plain_name(text: &str) -> bool {
    text.len() <= 100
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}

/// Checks a BCP 47 tag and returns it in canonical casing: `pt-br` gives `pt-BR`.
///
/// Any code of two or three letters is a language, since new ones are assigned every year.
/// Variants must be registered, or names such as `it-encoder` would pass as tags.
pub fn parse_language(text: &str) -> Result<String> {
    let acceptable = |tag: &LanguageTag| {
        let code = tag.primary_language();
        let is_plain = tag.variant().is_none() && tag.extended_language().is_none();
        (2..=3).contains(&code.len()) && !code.contains('-') && (is_plain || tag.is_valid())
    };
    LanguageTag::parse(text)
        .ok()
        .filter(acceptable)
        .map(LanguageTag::into_string)
        .ok_or_else(|| Error::Language(text.to_owned()))
}

/// Whether two tags agree wherever both are specific: `de` and `de-DE`, not `pt-BR` and `pt-PT`.
pub fn same_language(a: &str, b: &str) -> bool {
    let (Ok(a), Ok(b)) = (LanguageTag::parse(a), LanguageTag::parse(b)) else {
        return false;
    };
    let subtags = [
        LanguageTag::extended_language,
        LanguageTag::script,
        LanguageTag::region,
        LanguageTag::variant,
        LanguageTag::private_use,
    ];
    a.primary_language() == b.primary_language()
        && subtags
            .iter()
            .all(|subtag| subtag(&a).zip(subtag(&b)).is_none_or(|(a, b)| a == b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_their_folder() {
        for name in [
            "it-encoder",
            "pt-BR-decoder",
            "zh+en-encoder",
            "google/t5-v1_1.x",
        ] {
            assert!(check_name(name).is_ok(), "{name}");
        }
        for name in [
            "", "..", "../x", "/x", "a/", "a/b/c", "a\\b", "-x", "a b", "a@1",
        ] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn tags_get_canonical_casing() {
        for (text, tag) in [
            ("IT", "it"),
            ("pt-br", "pt-BR"),
            ("zh-hant", "zh-Hant"),
            ("tok", "tok"),
            ("ca-valencia", "ca-valencia"),
        ] {
            assert_eq!(parse_language(text).unwrap(), tag);
        }
        for text in [
            "",
            "italian",
            "pt_BR",
            "it-encoder",
            "my-enc",
            "x-a",
            "../it",
        ] {
            assert!(parse_language(text).is_err(), "{text}");
        }
    }

    #[test]
    fn tags_agree_unless_they_conflict() {
        assert!(same_language("de", "de-DE") && same_language("zh-Hant", "ZH-tw"));
        assert!(!same_language("pt-BR", "pt-PT"));
        assert!(!same_language("zh-Hans", "zh-Hant"));
        assert!(!same_language("de", "it"));
    }
}
