//! Worked examples of the joint objectives.
//!
//! A sample is shown as what the encoder reads, then what the decoder reads. A token is written
//! `text/type`, and in the decoder `text/type@soft position`.

use std::collections::{BTreeMap, BTreeSet};

use blocks_dictionary::{Information, Joint, JointObjective, JointText, Result, markers};
use blocks_manifest::TokenType;
use blocks_text::{LearnedKind, Pair, Sample, Sampler, Tokenizer, Usage};

use crate::{draws, read_with_text};

const CHINESE: &str = "她聪明开朗。";
const ENGLISH: &str = "She is clever and cheerful, outgoing, in New York City.";
const TRANSLATIONS: &str = "zh,en\n聪明开朗,clever and cheerful; absent; outgoing\n聪明,clever\n";
const RLM: &str = "1,0,0";
const IPLM: &str = "0,1,0";
const MLM: &str = "0,0,1";

struct Run {
    samples: Joint,
    tokenizer: Tokenizer,
}

/// Each word of the text is one token.
fn run(objective: JointObjective, [source, target]: [&str; 2]) -> Result<Run> {
    let lines = [source, source, target, target].map(String::from);
    let tokenizer =
        Tokenizer::learn_joint(LearnedKind::Bpe, 2000, ["zh", "en"], &lines, &markers()).unwrap();
    let pair = Pair {
        source: source.into(),
        target: target.into(),
    };
    let text = JointText {
        pairs: vec![pair],
        ..JointText::default()
    };
    let usage = [source, target].map(|line| Usage::of(&[line]));
    let (samples, _) = Joint::new(
        objective,
        (&text, usage.each_ref()),
        ["zh", "en"],
        &tokenizer,
        [60, 60],
    )?;
    Ok(Run { samples, tokenizer })
}

fn bdlm_on(text: [&str; 2], table: &str, information: Information, mix: &str) -> Result<Run> {
    let dictionary = &read_with_text("zh+en", text, &[("words.csv", table.as_bytes())])?;
    let mix = mix.parse().unwrap();
    run(
        JointObjective::Bdlm {
            dictionary,
            information,
            mix,
        },
        text,
    )
}

fn bdlm(table: &str, information: Information, mix: &str) -> Run {
    bdlm_on([CHINESE, ENGLISH], table, information, mix).unwrap()
}

impl Run {
    fn show(
        &self,
        Sample {
            source,
            target,
            marks,
        }: Sample,
    ) -> String {
        let marks = marks.unwrap();
        let token = |(id, of_type): (&u32, &TokenType)| {
            let name = ["zh", "en", "pos", "syn", "def", "ent"][*of_type as usize];
            format!("{}/{name}", self.tokenizer.spell(*id).trim())
        };
        let [start, end] = marks.frame;
        let (read, written) = (
            [&[start], &source[..], &[end]].concat(),
            [&[start], &target[..]].concat(),
        );
        let lengths = [
            marks.source_types.len(),
            marks.target_types.len(),
            marks.soft_positions.len(),
        ];
        assert_eq!(lengths, [read.len(), written.len(), written.len()]);
        let read = Vec::from_iter(read.iter().zip(&marks.source_types).map(token));
        let written = written
            .iter()
            .zip(&marks.target_types)
            .map(token)
            .zip(&marks.soft_positions);
        let written =
            Vec::from_iter(written.map(|(token, position)| format!("{token}@{position}")));
        format!("{} => {}", read.join(" "), written.join(" "))
    }

    fn counts(&self, sentence: usize) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for sample in draws(&self.samples, sentence) {
            *counts.entry(self.show(sample)).or_default() += 1;
        }
        counts
    }

    /// Asserts that these are all the samples of the first sentence that has any.
    #[track_caller]
    fn assert_samples(&self, expected: &[&str]) {
        let found = self.counts(0);
        assert_eq!(
            BTreeSet::from_iter(found.keys().map(String::as_str)),
            expected.iter().copied().collect()
        );
    }

    /// The distinct targets of a sentence, as text.
    fn targets(&self, sentence: usize) -> Vec<String> {
        let targets = draws(&self.samples, sentence).map(|it| self.tokenizer.decode(&it.target));
        BTreeSet::from_iter(targets).into_iter().collect()
    }
}

#[test]
fn mlm_masks_each_subword_of_a_phrase_four_times_in_five() {
    let run = bdlm(TRANSLATIONS, Information::Translation, MLM);
    let masked =
        "<mlm>/zh 她/zh <mask>/zh <mask>/zh 。/zh </mlm>/zh => <mlm>/zh@0 聪明/zh@2 开朗/zh@2";
    let unmasked =
        "<mlm>/zh 她/zh 聪明/zh 开朗/zh 。/zh </mlm>/zh => <mlm>/zh@0 聪明/zh@2 开朗/zh@2";
    run.assert_samples(&[masked, unmasked]);
    assert!((60..100).contains(&run.counts(0)[unmasked]));
}

#[test]
fn rlm_reads_one_translation_of_those_in_the_other_text_and_restores_the_phrase() {
    bdlm(TRANSLATIONS, Information::Translation, RLM).assert_samples(&[
        "<rlm>/zh 她/zh clever/en and/en cheerful/en 。/zh </rlm>/zh => <rlm>/zh@0 聪明/zh@2 开朗/zh@2",
        "<rlm>/zh 她/zh outgoing/en 。/zh </rlm>/zh => <rlm>/zh@0 聪明/zh@2 开朗/zh@2",
    ]);
}

#[test]
fn iplm_writes_the_translations_with_a_separator_between() {
    let target = "<iplm>/en@0 clever/en@2 and/en@2 cheerful/en@2 [sep]/en@2 outgoing/en@2";
    bdlm(TRANSLATIONS, Information::Translation, IPLM).assert_samples(&[
        &format!("<iplm>/zh 她/zh <mask>/en <mask>/en 。/zh </iplm>/zh => {target}"),
        &format!("<iplm>/zh 她/zh 聪明/en 开朗/en 。/zh </iplm>/zh => {target}"),
    ]);
}

#[test]
fn the_second_language_is_replaced_too_and_each_span_has_its_own_soft_position() {
    let counts = bdlm(TRANSLATIONS, Information::Translation, RLM).counts(1);
    let both = "<rlm>/en She/en is/en 聪明/zh 开朗/zh ,/en 聪明/zh 开朗/zh ,/en in/en New/en York/en City/en ./en </rlm>/en \
        => <rlm>/en@0 clever/en@3 and/en@3 cheerful/en@3 outgoing/en@6";
    // One span or two, equally often.
    assert!(
        (160..240).contains(&counts[both]) && counts.len() == 3,
        "{counts:#?}"
    );
}

#[test]
fn parts_of_speech_are_a_tag_for_each_subword() {
    let table = "zh,pos\n聪明开朗,adjective\n聪明开朗,verb\n";
    bdlm(table, Information::Pos, RLM).assert_samples(&[
        "<rlm>/zh 她/zh <B-adjective>/pos <E-adjective>/pos 。/zh </rlm>/zh => <rlm>/zh@0 聪明/zh@2 开朗/zh@2",
        "<rlm>/zh 她/zh <B-verb>/pos <E-verb>/pos 。/zh </rlm>/zh => <rlm>/zh@0 聪明/zh@2 开朗/zh@2",
    ]);
    let target = "<iplm>/pos@0 <O-pronoun>/pos@1";
    bdlm("zh,pos\n她,pronoun\n", Information::Pos, IPLM).assert_samples(&[
        &format!("<iplm>/zh <mask>/pos 聪明/zh 开朗/zh 。/zh </iplm>/zh => {target}"),
        &format!("<iplm>/zh 她/pos 聪明/zh 开朗/zh 。/zh </iplm>/zh => {target}"),
    ]);
}

#[test]
fn an_entity_is_tagged_likewise_and_a_common_word_is_no_name() {
    let table = "en,entity\nNew York City,place\nClever,person\n";
    let run = |mix| {
        bdlm_on(
            [CHINESE, "So clever, New York City"],
            table,
            Information::Entity,
            mix,
        )
        .unwrap()
    };
    run(RLM).assert_samples(&[
        "<rlm>/en So/en clever/en ,/en <B-place>/ent <M-place>/ent <E-place>/ent </rlm>/en => <rlm>/en@0 New/en@4 York/en@4 City/en@4",
    ]);
    let target = "<iplm>/ent@0 <B-place>/ent@4 <M-place>/ent@4 <E-place>/ent@4";
    run(IPLM).assert_samples(&[
        &format!(
            "<iplm>/en So/en clever/en ,/en <mask>/ent <mask>/ent <mask>/ent </iplm>/en => {target}"
        ),
        &format!("<iplm>/en So/en clever/en ,/en New/ent York/ent City/ent </iplm>/en => {target}"),
    ]);
}

#[test]
fn synonyms_and_definitions_are_text_of_their_own_types() {
    let table = "zh,synonym,definition\n开朗,聪明,clever and outgoing\n";
    bdlm(table, Information::Synonym, RLM).assert_samples(&[
        "<rlm>/zh 她/zh 聪明/zh 聪明/syn 。/zh </rlm>/zh => <rlm>/zh@0 开朗/zh@3",
    ]);
    bdlm(table, Information::Definition, RLM).assert_samples(&[
        "<rlm>/zh 她/zh 聪明/zh clever/def and/def outgoing/def 。/zh </rlm>/zh => <rlm>/zh@0 开朗/zh@3",
    ]);
    for (information, sample) in [
        (
            Information::Synonym,
            "<mask>/syn 。/zh </iplm>/zh => <iplm>/syn@0 聪明/syn@3",
        ),
        (
            Information::Definition,
            "<mask>/def 。/zh </iplm>/zh => <iplm>/def@0 clever/def@3 and/def@3 outgoing/def@3",
        ),
    ] {
        let sample = format!("<iplm>/zh 她/zh 聪明/zh {sample}");
        bdlm(table, information, IPLM)
            .assert_samples(&[&sample, &sample.replace("<mask>", "开朗")]);
    }
}

#[test]
fn the_mlm_baseline_masks_any_word() {
    let run = run(JointObjective::Mlm, [CHINESE, "Go on!"]).unwrap();
    assert_eq!(
        (run.samples.count(), run.targets(1)),
        (2, vec!["Go".into(), "on".into()])
    );
    assert!(
        run.counts(1)
            .contains_key("<mlm>/en Go/en <mask>/en !/en </mlm>/en => <mlm>/en@0 on/en@2")
    );
}

#[test]
fn tlm_reads_a_pair_and_masks_in_both_sentences() {
    let run = run(JointObjective::Tlm, ["走。", "Go!"]).unwrap();
    let sample = |[first, second]: [&str; 2]| {
        format!(
            "<tlm>/zh {first}/zh 。/zh [sep]/en {second}/en !/en </tlm>/en => <tlm>/zh@0 走/zh@1 Go/en@4"
        )
    };
    let samples = [
        ["<mask>", "<mask>"],
        ["走", "<mask>"],
        ["<mask>", "Go"],
        ["走", "Go"],
    ]
    .map(sample);
    run.assert_samples(&samples.each_ref().map(String::as_str));
    assert_eq!(run.samples.count(), 1);
}

#[test]
fn the_objectives_come_in_their_ratio() {
    let counts = bdlm(TRANSLATIONS, Information::Translation, "55,30,15").counts(0);
    for (start, expected) in [("<rlm>", 220), ("<iplm>", 120), ("<mlm>", 60)] {
        let found: usize = counts
            .iter()
            .filter(|(it, _)| it.starts_with(start))
            .map(|(_, count)| count)
            .sum();
        assert!(found.abs_diff(expected) < 25, "{start}: {found}");
    }
}

#[test]
fn a_word_matches_by_its_stem_and_numbers_and_short_words_are_skipped() {
    let table = "en,zh\nwalk,走\n2000,走\nwe,走\n";
    let run = bdlm_on(
        ["走", "We walked 2000 miles"],
        table,
        Information::Translation,
        MLM,
    )
    .unwrap();
    assert_eq!(run.targets(run.samples.count() - 1), ["walked"]);
}

#[test]
fn the_longest_phrase_wins_even_if_a_shorter_one_starts_before_it() {
    let table = "en,pos\nold New,noun\nNew York City,noun\nCity,noun\n";
    let run = bdlm_on([CHINESE, "old New York City"], table, Information::Pos, MLM).unwrap();
    assert_eq!(
        (run.targets(0), run.samples.unmatched),
        (vec!["New York City".into()], 1)
    );
}

#[test]
fn almost_no_coverage_is_an_error_that_names_the_likely_cause() {
    let foreign =
        String::from_iter((0..3000).map(|number| format!("слово{number},word{number}\n")));
    for (table, information, cause) in [
        (TRANSLATIONS, Information::Pos, "has no `pos` entries"),
        (
            "zh,en\n聪明,vivace\n",
            Information::Translation,
            "translations are not in the other language's",
        ),
        (
            "zh,en\n狗,dog\n",
            Information::Translation,
            "only 1 such entries",
        ),
        (
            &format!("zh,en\n{foreign}"),
            Information::Translation,
            "another language or script",
        ),
    ] {
        let error = bdlm_on([CHINESE, ENGLISH], table, information, RLM)
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains("0.0% of the words in `zh`") && error.contains(cause),
            "{error}"
        );
    }
}
