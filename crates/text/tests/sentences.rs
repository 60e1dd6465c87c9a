//! Telling sentences apart.

use blocks_text::{fingerprint, split_sentences};

#[test]
fn fingerprints_ignore_how_a_sentence_is_typed() {
    for (first, second) in [
        ("L'uomo è qui.", " l’ uomo E\u{300} QUI!"),
        ("Şi ţara", "și țara"),
        ("Große Straße", "GROSSE STRAẞE"),
        ("Hello, you", "„hello“ you ❤\u{fe0f}"),
    ] {
        assert_eq!(fingerprint(first), fingerprint(second), "{first}");
    }
    for (first, second) in [("e qui", "è qui"), ("1 Tag", "2 Tag"), ("...", "?!")] {
        assert_ne!(fingerprint(first), fingerprint(second), "{first}");
    }
}

#[test]
fn fingerprints_do_not_change_between_releases() {
    assert_eq!(fingerprint("Și țara e 1!"), 0x1d2b_dd56_81cf_e3b0);
}

#[test]
fn paragraphs_split_at_sentences_and_lose_nothing() {
    let sentences = split_sentences(" Costa 3.5 euro.  Davvero? 好。好！ ");
    assert_eq!(sentences, ["Costa 3.5 euro.", "Davvero?", "好。", "好！"]);
    assert_eq!(split_sentences("***"), ["***"]);
}
