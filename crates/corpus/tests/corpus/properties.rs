//! Seeded random pairs, written in every format and saved in every way.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use crate::{gzip, pairs, zip};

const WORDS: [&str; 20] = [
    "più",
    "Grüße",
    "好",
    "😀",
    "\"",
    "\"a\"",
    "a,b",
    ";",
    "<s>",
    "</seg>",
    "&amp;",
    "&",
    "\\n",
    "\\",
    "#",
    "]]>",
    "l'uomo",
    "msgid",
    "{}",
    "10\u{a0}€",
];

type Sides = [String; 2];
type Files = Vec<(&'static str, String)>;

fn random_pairs(random: &mut ChaCha8Rng) -> Vec<Sides> {
    let count = random.random_range(1..8);
    let mut side = |_| {
        let (before, after) = (random.random_range(0..3), random.random_range(0..3));
        let words = (0..before + 1 + after).map(|at| {
            if at == before {
                "parola"
            } else {
                WORDS.choose(random).unwrap()
            }
        });
        Vec::from_iter(words).join(" ")
    };
    Vec::from_iter((0..count).map(|_| [0, 1].map(&mut side)))
}

fn in_every_format(pairs: &[Sides]) -> Vec<Files> {
    let each = |row: &dyn Fn(usize, &Sides) -> String| {
        String::from_iter(pairs.iter().enumerate().map(|(at, it)| row(at, it) + "\n"))
    };
    let xml = |text: &String| quick_xml::escape::escape(text).into_owned();
    let cell = |text: &String| match text.contains(['"', ',', ';']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.clone(),
    };
    let string = |text: &String| text.replace('\\', "\\\\").replace('"', "\\\"");
    let segments =
        |side: usize| each(&|at, sides| format!("<seg id=\"{at}\">{}</seg>", xml(&sides[side])));
    let tmx = each(&|_, [a, b]| {
        format!(
            r#"<tu><tuv xml:lang="it-IT"><seg>{}</seg></tuv><tuv xml:lang="deu"><seg>{}</seg></tuv></tu>"#,
            xml(a),
            xml(b)
        )
    });
    let xliff = each(&|_, [a, b]| {
        format!(
            "<trans-unit><source>{}</source><target>{}</target></trans-unit>",
            xml(a),
            xml(b)
        )
    });
    let po = each(&|_, [a, b]| format!("msgid \"{}\"\nmsgstr \"{}\"\n", string(a), string(b)));
    let (italian, german) = (segments(0), segments(1));
    vec![
        vec![
            ("a.it", each(&|_, sides| sides[0].clone())),
            ("a.de", each(&|_, sides| sides[1].clone())),
        ],
        vec![(
            "a.tsv",
            "it\tde\n".to_owned() + &each(&|_, sides| sides.join("\t")),
        )],
        vec![(
            "a.csv",
            each(&|_, [a, b]| format!("{},{}", cell(a), cell(b))),
        )],
        vec![(
            "a.csv",
            "German;Italian\n".to_owned() + &each(&|_, [a, b]| format!("{};{}", cell(b), cell(a))),
        )],
        vec![(
            "a.jsonl",
            each(&|_, [a, b]| json!({"translation": {"it": a, "de": b}}).to_string()),
        )],
        vec![(
            "a.tmx",
            format!("<?xml version=\"1.0\"?>\n<tmx><body>\n{tmx}</body></tmx>\n"),
        )],
        vec![(
            "a.xlf",
            format!(
                "<xliff><file source-language=\"it\" target-language=\"de\">\n{xliff}</file></xliff>\n"
            ),
        )],
        vec![(
            "a.po",
            format!("msgid \"\"\nmsgstr \"Language: de\\nX-Source-Language: it\\n\"\n\n{po}"),
        )],
        vec![(
            "a.xml",
            format!(
                "<dataset><doc><src lang=\"it\">{italian}</src><ref lang=\"de\">{german}</ref></doc></dataset>\n"
            ),
        )],
        vec![
            (
                "a.xml",
                format!("<srcset srclang=\"italian\">{italian}</srcset>\n"),
            ),
            (
                "b.xml",
                format!("<refset trglang=\"german\">{german}</refset>\n"),
            ),
        ],
    ]
}

fn saved(name: &str, mut text: String, has_blank_rows: bool, random: &mut ChaCha8Rng) -> Vec<u8> {
    if random.random() {
        text = text.nfd().collect();
    }
    if has_blank_rows {
        text = text.replace('\n', "\n\n");
    }
    if random.random() {
        text.truncate(text.trim_end_matches('\n').len());
    }
    if random.random() {
        text = text.replace('\n', "\r\n");
    }
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let bytes: Vec<u8> = match random.random_range(0..4) {
        0 => utf16(u16::to_le_bytes),
        1 => utf16(u16::to_be_bytes),
        2 => format!("\u{feff}{text}").into(),
        _ => text.into(),
    };
    match random.random_range(0..3) {
        0 => gzip(&bytes),
        1 => zip(&[(name, bytes)]),
        _ => bytes,
    }
}

#[test]
fn any_pairs_survive_every_format_however_it_is_saved() {
    for seed in 0..100 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let written = random_pairs(random);
        let expected = Vec::from_iter(written.iter().map(|sides| sides.join(">")));
        for files in in_every_format(&written) {
            let has_blank_rows = random.random();
            let bytes = files
                .iter()
                .map(|(name, text)| (*name, saved(name, text.clone(), has_blank_rows, random)));
            let read = pairs(&Vec::from_iter(bytes)).map_err(|error| error.to_string());
            assert_eq!(read.as_ref(), Ok(&expected), "seed {seed}: {files:?}");
        }
    }
}

#[test]
fn a_damaged_file_is_read_or_is_named_in_an_error() {
    for seed in 0..100 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        for files in in_every_format(&random_pairs(random)) {
            let mut files = Vec::from_iter(
                files
                    .into_iter()
                    .map(|(name, text)| (name, text.into_bytes())),
            );
            let (name, bytes) = &mut files[0];
            let (name, at) = (*name, random.random_range(0..bytes.len()));
            match random.random_range(0..3) {
                0 => bytes.truncate(at),
                1 => bytes[at] = random.random(),
                _ => bytes.insert(at, *b"\"<>&\n\t,\\".choose(random).unwrap()),
            }
            match pairs(&files) {
                Ok(read) => assert!(read.iter().all(|pair| !pair.contains(char::is_control))),
                Err(error) => assert!(error.to_string().contains(name), "seed {seed}: {error}"),
            }
        }
    }
}
