//! `opus:CORPUS`, against a server on loopback that answers as OPUS-API's queries do.

use std::collections::BTreeSet;
use std::io::{Cursor, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use blocks_manifest::sha256_hex;
use blocks_mock_hub::http::{Incoming, Reply};
use serde_json::{Value, json};

use crate::common::{Sandbox, assert_contains};
use crate::task::{QUICK, lines};

/// Each file's corpus, version, preprocessing, source, target and name.
const FILES: [[&str; 6]; 7] = [
    ["Numbers", "v1", "moses", "de", "it", "de-it.txt.zip"],
    ["Numbers", "v2", "moses", "de", "it", "de-it.txt.zip"],
    ["Numbers", "v2", "mono", "de", "", "de.tok.gz"],
    ["Numbers", "v2", "mono", "de", "", "de.txt.gz"],
    ["Numbers", "v2", "mono", "it", "", "it.txt.gz"],
    ["Regional", "v2", "moses", "de_DE", "it", "de_DE-it.txt.zip"],
    ["Portal", "v2", "moses", "de", "it", "de-it.txt.zip"],
];

fn answer(request: &Incoming, endpoint: &str) -> Value {
    let mut languages = Vec::from_iter(
        ["source", "target"]
            .iter()
            .filter_map(|key| request.query(key)),
    );
    languages.sort_unstable();
    let version = request
        .query("version")
        .map(|it| if it == "latest" { "v2" } else { it });
    let found = FILES
        .iter()
        .filter(|[corpus, own_version, preprocessing, source, target, _]| {
            request.query("corpus").is_none_or(|it| it == *corpus)
                && version.is_none_or(|it| it == *own_version)
                && request
                    .query("preprocessing")
                    .is_none_or(|it| it == *preprocessing)
                && [*source, target].starts_with(&languages)
        });
    if request.query("corpora").is_some() {
        return json!({"corpora": BTreeSet::from_iter(found.map(|file| file[0]))});
    } else if request.query("languages").is_some() {
        return json!({"languages": BTreeSet::from_iter(found.flat_map(|file| &file[3..5]).filter(|it| !it.is_empty()))});
    }
    let rows = found.map(|[corpus, version, preprocessing, source, target, name]| {
        let url = format!("{endpoint}/{corpus}/{version}/{name}");
        json!({"corpus": corpus, "version": version, "source": source, "target": target, "url": url,
               "preprocessing": preprocessing, "alignment_pairs": "", "size": 1, "latest": "True"})
    });
    json!({"corpora": Vec::from_iter(rows)})
}

fn file(corpus: &str, version: &str, name: &str) -> Vec<u8> {
    let (pair, ending) = name.split_once('.').unwrap();
    if corpus == "Portal" {
        return b"<html>Please log in</html>".to_vec();
    } else if ending == "txt.zip" {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (language, side) in pair.split('-').zip([1, 0]) {
            archive
                .start_file(
                    format!("{corpus}.{pair}.{language}"),
                    zip::write::SimpleFileOptions::default(),
                )
                .unwrap();
            archive
                .write_all(lines(side, 0..if version == "v1" { 50 } else { 100 }).as_bytes())
                .unwrap();
        }
        return archive.finish().unwrap().into_inner();
    }
    assert_eq!(ending, "txt.gz");
    let mut text = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    text.write_all(lines(usize::from(pair == "de"), 100..150).as_bytes())
        .unwrap();
    text.finish().unwrap()
}

/// A workspace, and the requests that it makes. Every download breaks once, halfway.
fn with_opus() -> (Sandbox, Arc<Mutex<Vec<String>>>) {
    let (listener, mut sandbox) = (
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(),
        Sandbox::new(),
    );
    let (endpoint, requests) = (
        format!("http://{}", listener.local_addr().unwrap()),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    sandbox.set("OPUS_ENDPOINT", format!("{endpoint}/opusapi/"));
    sandbox.set("BLOCKS_CACHE", sandbox.path(".cache"));
    let log = requests.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let request = Incoming::read(&stream).unwrap();
            log.lock().unwrap().push(request.target.clone());
            let (reply, share_sent) = match &request.segments()[..] {
                [corpus, version, name] => {
                    let bytes = file(corpus, version, name);
                    match request.range(bytes.len()).ok().flatten() {
                        Some(range) => (Reply::new(206, &bytes[range]), 1),
                        None => (Reply::new(200, bytes), 2),
                    }
                }
                _ => (Reply::json(answer(&request, &endpoint)), 1),
            };
            reply
                .write(&stream, reply.body.len(), 0..reply.body.len() / share_sent)
                .unwrap();
        }
    });
    (sandbox, requests)
}

#[test]
fn a_newcomer_with_no_files_trains_on_opus_and_downloads_once() {
    let (sandbox, requests) = with_opus();
    let compose = format!(
        "compose --src it --tgt de --train opus:Numbers --mono de opus:Numbers {QUICK} --force"
    );
    assert_eq!(sandbox.json(&compose)["sample"], false);
    sandbox.write("manifests/it.toml", "text = [\"opus:Numbers\"]");
    sandbox.ok("pretrain it --max-steps 0 --force");
    assert_eq!(
        sandbox.manifest("it-encoder").training.unwrap().data["text"],
        sha256_hex(lines(0, 100..150).as_bytes())
    );
    requests.lock().unwrap().clear();
    assert_eq!(
        sandbox.json("corpus check opus:Numbers --src de --tgt it")["pairs"],
        100
    );
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn versions_and_other_spellings_are_found_and_mistakes_are_explained() {
    let (sandbox, _) = with_opus();
    let check =
        |corpus: &str, target: &str| format!("corpus check opus:{corpus} --src it --tgt {target}");
    assert_eq!(sandbox.json(&check("numbers@v1", "deu"))["pairs"], 50);
    assert_eq!(sandbox.json(&check("Regional", "de"))["pairs"], 100);
    for (corpus, target, cause) in [
        ("Numbrs", "de", "it has Numbers, Portal"),
        ("Numbers", "ro", "Numbers has de, it"),
        ("Numbers@v9", "de", "the version `v9`"),
        ("Portal", "de", "neither zip nor gzip"),
        ("../Numbers", "de", "does not name a corpus"),
    ] {
        assert_contains(&sandbox.fail(&check(corpus, target)), cause);
    }
    assert!(
        !sandbox
            .path(".cache/opus/portal/latest/de-it.txt.zip")
            .exists()
    );
}
