//! Reads dictionaries for a pair of languages, and prints what they hold and how long that took.
//!
//! `load LANG[=TEXT] LANG[=TEXT] [--list] PATH...`, where TEXT is a file of text in that language.
//! `--list` prints every fact instead.

use std::error::Error;
use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use blocks_dictionary::{Dictionary, Information};
use blocks_text::{Usage, read_lines};
use strum::VariantNames;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn side(argument: &str) -> blocks_text::Result<(&str, Usage)> {
    Ok(match argument.split_once('=') {
        Some((language, text)) => (language, Usage::of(&read_lines(Path::new(text))?)),
        None => (argument, Usage::default()),
    })
}

fn run() -> Result<(), Box<dyn Error>> {
    let (list, arguments): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word == "--list");
    let [first, second, paths @ ..] = &arguments[..] else {
        return Err("usage: load LANG[=TEXT] LANG[=TEXT] [--list] PATH...".into());
    };
    let (first, second) = (side(first)?, side(second)?);
    let languages = [first.0, second.0];
    let paths: Vec<PathBuf> = paths.iter().map(PathBuf::from).collect();
    let started = Instant::now();
    let dictionary = Dictionary::read(&paths, languages, [&first.1, &second.1])?;
    let seconds = started.elapsed().as_secs_f64();

    let mut out = BufWriter::new(stdout().lock());
    for (side, language) in languages.into_iter().enumerate() {
        for name in Information::VARIANTS {
            let facts = dictionary.facts(side, name.parse()?);
            if list.is_empty() {
                writeln!(out, "{language} {name}: {}", facts.count())?;
                continue;
            }
            for (headword, value) in facts {
                writeln!(out, "{language}\t{name}\t{headword}\t{value}")?;
            }
        }
        writeln!(
            out,
            "{language} inflection: {}",
            dictionary.inflections(side).count()
        )?;
    }
    if list.is_empty() {
        for source in dictionary.sources() {
            let turned = if source.is_turned {
                ", turned round"
            } else {
                ""
            };
            let (path, format) = (source.path.display(), source.format);
            writeln!(out, "{path}: {format}, {} entries{turned}", source.entries)?;
        }
        writeln!(out, "read in {seconds:.2} s")?;
    }
    Ok(out.flush()?)
}
