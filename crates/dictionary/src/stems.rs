//! Snowball stemmers, by language.

use blocks_text::language::{likeness, normal_tag};
use rust_stemmers::{Algorithm, Stemmer};

pub fn stemmer(language: &str) -> Option<Stemmer> {
    use Algorithm::*;
    #[rustfmt::skip]
    let known = [
        ("ar", Arabic), ("da", Danish), ("de", German), ("el", Greek), ("en", English),
        ("es", Spanish), ("fi", Finnish), ("fr", French), ("hu", Hungarian), ("it", Italian),
        ("nb", Norwegian), ("nl", Dutch), ("no", Norwegian), ("pt", Portuguese), ("ro", Romanian),
        ("ru", Russian), ("sv", Swedish), ("ta", Tamil), ("tr", Turkish),
    ];
    let tag = normal_tag(language);
    let (_, algorithm) = known
        .into_iter()
        .find(|(code, _)| likeness(code, &tag) > 0)?;
    Some(Stemmer::create(algorithm))
}

/// Of a folded word. `None` for a stem so short that unrelated words share it.
pub fn stem(stemmer: Option<&Stemmer>, word: &str) -> Option<String> {
    // The Romanian rules are written with cedillas.
    let word = word.replace('ș', "ş").replace('ț', "ţ");
    let stem = stemmer?.stem(&word);
    (stem.chars().count() >= 3).then(|| stem.into_owned())
}
