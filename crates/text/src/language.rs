//! BCP 47 language tags.

/// Whether `tag` is `language` or a variety of it, as `ro-MD` is of `ro`.
pub fn is_variety_of(tag: &str, language: &str) -> bool {
    let primary = tag.split_once('-').map_or(tag, |(primary, _)| primary);
    primary.eq_ignore_ascii_case(language)
}
