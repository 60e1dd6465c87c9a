//! Gives libFuzzer's bytes to the parser that `PARSER` names.
//!
//! An input is a digit, and then up to that many files with `SEPARATOR` between them. Each starts
//! with a line that has its name.

#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use blocks_corpus::{Corpus, Fingerprints, Sifted, read_monolingual};
use blocks_dictionary::Dictionary;
use blocks_import::{Checkpoint, Folder, import_tokenizer};
use blocks_manifest::{Manifest, Role, WeightsFile};
use blocks_text::Usage;

const SEPARATOR: u8 = 0x1c;
static PARSER: LazyLock<String> = LazyLock::new(|| env::var("PARSER").expect("PARSER is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let dir = tempfile::tempdir().expect("there is a temporary folder");
    if let Some(files) = write_files(bytes, dir.path()) {
        parse(&files, dir.path());
    }
});

fn write_files(bytes: &[u8], dir: &Path) -> Option<Vec<PathBuf>> {
    let write = |file: &[u8]| {
        let (name, content) = file.split_at(file.iter().position(|&byte| byte == b'\n')?);
        let path = dir.join(Path::new(str::from_utf8(name).ok()?).file_name()?);
        fs::write(&path, &content[1..]).ok().map(|()| path)
    };
    let most = usize::from(*bytes.first()? % 4);
    bytes[1..]
        .splitn(most.max(1), |&byte| byte == SEPARATOR)
        .map(write)
        .collect()
}

/// An error is as good as a result: only a panic, or a hang, is a fault.
fn parse(files: &[PathBuf], dir: &Path) -> Option<()> {
    match PARSER.as_str() {
        "corpus" => {
            let _ = read_monolingual(&files[0], "de", |_| Ok(()));
            let corpus = Corpus::new(files, ["en", "de"]).ok()?;
            let is_one_line = |side: &str| !side.contains(char::is_control);
            corpus
                .for_each(|_, sides| {
                    assert!(sides.into_iter().all(is_one_line));
                    Ok(())
                })
                .ok()?;
        }
        "rules" => {
            let corpus = Corpus::new(files, ["en", "de"]).ok()?;
            Sifted::read(&[corpus], &Fingerprints::default(), dir).ok()?;
        }
        "dictionary" => {
            let usage = [
                Usage::of(&["the house is green"]),
                Usage::of(&["das Haus ist grün"]),
            ];
            Dictionary::read(files, ["en", "de"], usage.each_ref()).ok()?;
        }
        "block" => {
            let _ = WeightsFile::open(&files[0]).and_then(WeightsFile::check_finite);
            let manifest = Manifest::read_file(&files[0]).ok()?;
            manifest.card(&manifest.name);
            let again = Manifest::parse(&manifest.to_toml().expect("it can be written"));
            assert_eq!(
                again.expect("what was written is read").digest(),
                manifest.digest()
            );
        }
        "tokenizer" => {
            let checkpoint = Checkpoint::open(Box::new(Folder::open(dir).ok()?)).ok()?;
            let tokenizer = import_tokenizer(&checkpoint, Role::Encoder, "de").ok()?;
            tokenizer.decode(&tokenizer.encode("Das Haus <s> ist grün, 好."));
        }
        other => panic!("there is no parser `{other}`"),
    }
    Some(())
}
