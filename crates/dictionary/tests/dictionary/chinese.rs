use blocks_dictionary::Information::{Definition, Entity, Pos};

use crate::{assert_refused, facts, listed, read, translations};

const CEDICT: &str = "# CC-CEDICT\n\
    書 书 [shu1] /book (bound)/CL:本[ben3]/to write; to pen/Taiwan pr. [su1]/\n\
    回見 回见 [hui2 jian4] /see you later/see also 再見|再见[zai4 jian4]/\n\
    殸 殸 [qing4] /old variant of 磬[qing4]/\n\
    王 王 [Wang2] /surname Wang/\n\
    成都 成都 [Cheng2 du1] /Chengdu, capital of Sichuan 四川[Si4 chuan1], China/\n\
    T恤 T恤 [T xu4] /T-shirt/a light top with short sleeves/\n";

#[test]
fn cedict_glosses_become_translations_definitions_and_labels() {
    let dictionary = read("zh+en", "cedict.u8", CEDICT);
    assert_eq!(
        translations(&dictionary),
        "书=book, 書=book, 书=write, 書=write, 书=pen, 書=pen, 回见=see you later, \
         回見=see you later, 王=Wang, 成都=Chengdu, T恤=T-shirt"
    );
    assert_eq!(
        facts(&dictionary, 0, Definition),
        "成都=Chengdu, capital of Sichuan, China, T恤=a light top with short sleeves"
    );
    assert_eq!(facts(&dictionary, 0, Pos), "书=verb, 書=verb");
    assert_eq!(facts(&dictionary, 0, Entity), "王=person, 成都=place");
    assert_eq!(facts(&dictionary, 1, Entity), "Wang=person, Chengdu=place");
    assert_eq!(dictionary.sources()[0].entries, 6);
}

#[test]
fn cedict_is_turned_or_refused_by_its_languages() {
    assert!(translations(&read("en+zh-Hant", "cedict.u8", CEDICT)).starts_with("book=书"));
    assert_refused("it+en", "cedict.u8", CEDICT, "of zh and en");
    assert_refused(
        "zh+en",
        "cedict.u8",
        format!("{CEDICT}書 书 [shu"),
        "line 8: not a line of CC-CEDICT",
    );
}

#[test]
fn ecdict_cells_are_taken_apart() {
    let table = r#"word,phonetic,definition,translation,pos,collins,oxford,tag,bnc,frq,exchange,detail,audio
gate,geɪt,n. a door in a fence\n> Shut the gate.,"n. 大门, (机场)登机口\nvt.& vi. 装门\nn. (Gate)人名；(英)盖特\n[网络] 门电路",,,,,0,0,s:gates/p:gated,,
went,,,v. 去；go的过去式,,,,,0,0,0:go/1:p,,
"#;
    let dictionary = read("zh+en", "stardict.csv", table);
    assert_eq!(
        translations(&dictionary),
        "大门=gate, 登机口=gate, 装门=gate, 门电路=gate, 去=went"
    );
    assert_eq!(
        facts(&dictionary, 1, Pos),
        "gate=noun, gate=verb, went=verb"
    );
    assert_eq!(facts(&dictionary, 1, Definition), "gate=a door in a fence");
    assert_eq!(
        listed(dictionary.inflections(1)),
        "gates=gate, gated=gate, went=go"
    );
    assert_eq!(listed(dictionary.inflections(0)), "");
}

#[test]
fn the_lemma_list_gives_inflections_for_any_pair_with_english() {
    let dictionary = read(
        "ro+en",
        "forms.txt",
        "; Lemmas\ngo/22 -> went,gone\nox -> oxen\n",
    );
    assert_eq!(
        listed(dictionary.inflections(1)),
        "went=go, gone=go, oxen=ox"
    );
}
