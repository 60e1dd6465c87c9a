//! Every expected value here is what sacreBLEU 2.6.0 gives for the same lines.

use blocks_text::score::BleuTokenizer::{self, Intl, V13a, Zh};
use blocks_text::score::{Options, Score, score};

const HYPOTHESES: &str = "Der Zug fährt um 10.30 Uhr ab, nicht früher.
Sie sagte: „Das kostet 1,50 €“ – und ging.
Tom &amp; Anna wohnen (seit 2019) in Haus 4-b.
我们明天去北京，好吗？";
const REFERENCES: &str = "Der Zug fährt um 10.30 Uhr ab und nicht früher.
Sie sagte: „Es kostet 1,50€“ und ging.
TOM & Anna wohnen seit 2019 in Haus 4-B.
我们明天要去北京，好不好？";

fn scored(hypotheses: &str, references: &str, tokenizer: BleuTokenizer, lowercase: bool) -> Score {
    let lines = |text: &str| text.split('\n').map(String::from).collect::<Vec<_>>();
    let options = Options {
        tokenizer,
        lowercase,
    };
    score(&lines(hypotheses), &lines(references), options)
}

fn rounded(score: &Score) -> String {
    format!("{:.4} {:.4}", score.bleu, score.chrf)
}

#[test]
fn each_tokenizer_equals_sacrebleu_cased_or_not() {
    for (tokenizer, lowercase, expected, lengths) in [
        (V13a, false, "40.5461 71.8352", (37, 33)),
        (V13a, true, "51.2458 75.4257", (37, 33)),
        (Intl, false, "41.9955 71.8352", (44, 39)),
        (Intl, true, "48.6309 75.4257", (44, 39)),
        (Zh, false, "47.6160 71.8352", (51, 48)),
        (Zh, true, "53.1141 75.4257", (51, 48)),
    ] {
        let score = scored(HYPOTHESES, REFERENCES, tokenizer, lowercase);
        assert_eq!(rounded(&score), expected, "{}", score.signature);
        assert_eq!((score.hypothesis_length, score.reference_length), lengths);
    }
}

#[test]
fn smoothing_short_lines_empty_lines_and_odd_spaces_equal_sacrebleu() {
    for (hypotheses, references, expected) in [
        (
            "the cat sat down here",
            "the dog sat up here",
            "14.0585 28.5658",
        ),
        ("a b c", "a b c", "0.0000 100.0000"),
        ("x y z w", "a b c d", "0.0000 0.0000"),
        ("", "a b", "0.0000 0.0000"),
        (
            "one two three four\n\nfive six",
            "one two three four\nseven\n",
            "84.0896 87.8284",
        ),
        (
            "a\x1cb\u{a0}c\u{2028}d <skipped>e",
            "a b c d e",
            "100.0000 39.1515",
        ),
    ] {
        let score = scored(hypotheses, references, V13a, false);
        assert_eq!(rounded(&score), expected, "{hypotheses:?}");
    }
}

#[test]
fn zh_separates_dashes_but_not_rare_characters_or_a_final_stop_after_a_number() {
    let score = scored("a—b 𠀀𠀁 c in 2020.", "a — b 𠀀 𠀁 c in 2020 .", Zh, false);
    assert_eq!(rounded(&score), "23.1000 100.0000");
    assert_eq!(format!("{:.4}", score.brevity_penalty), "0.7515");
    assert_eq!(score.precisions[1..], [50.0, 20.0, 12.5]);
}

#[test]
fn accents_count_even_when_case_does_not() {
    let stripped = "Fata si baiatul merg la scoala azi";
    let score = scored(stripped, "Fata și băiatul merg la școală azi", V13a, true);
    assert_eq!(rounded(&score), "15.6197 50.8641");
}

#[test]
fn signatures_name_the_settings() {
    let version = concat!("version:blocks-", env!("CARGO_PKG_VERSION"));
    let bleu = scored("a", "a", BleuTokenizer::for_language("de"), false).signature;
    let expected = format!("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|{version}");
    assert_eq!(bleu, expected);
    let chinese = scored("a", "a", BleuTokenizer::for_language("zh-Hans"), true);
    assert!(chinese.signature.contains("case:lc|eff:no|tok:zh"));
    let expected = format!("nrefs:1|case:lc|eff:yes|nc:6|nw:0|space:no|{version}");
    assert_eq!(chinese.chrf_signature, expected);
}
