//! `blocks corpus`: what a corpus holds, as training would read it.

mod check;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use blocks_corpus::{Corpus, DataFolder, Split};
use blocks_manifest::parse_language;
use serde_json::json;

use crate::{Global, data, ui};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Count the pairs, and those that training would leave out
    Check(check::Args),
    /// Print the pairs as they are read, with a tab between the sides
    Cat(Named),
}

#[derive(Debug, clap::Args)]
pub struct Named {
    /// A source and a target file, one file with both, opus:CORPUS, or a folder with train.SRC-TGT.…
    #[arg(required = true, num_args = 1..=2)]
    corpus: Vec<PathBuf>,
    /// The source's language, such as `it`
    #[arg(long, value_name = "LANG", value_parser = parse_language)]
    src: String,
    /// The target's language
    #[arg(long, value_name = "LANG", value_parser = parse_language)]
    tgt: String,
}

impl Named {
    fn find(&self) -> Result<Corpus> {
        let languages @ [source, target] = [&*self.src, &self.tgt];
        match &self.corpus[..] {
            [dir] if dir.is_dir() => DataFolder::new(dir).corpus(Split::Train, languages)?.with_context(|| {
                format!("no training pairs for {source}-{target} in {}\nhint: name the corpus's files", dir.display())
            }),
            files => data::corpus(files, languages),
        }
    }
}

pub fn run(command: Command, global: &Global) -> Result<()> {
    match command {
        Command::Check(args) => check::run(args, global),
        Command::Cat(named) => cat(&named.find()?, global),
    }
}

fn cat(corpus: &Corpus, global: &Global) -> Result<()> {
    let (mut output, mut listed) = (BufWriter::new(io::stdout().lock()), Vec::new());
    let mut is_empty = true;
    // A side has no tab, and nothing that a terminal would obey.
    let read = corpus.for_each(|_, [source, target]| {
        is_empty = false;
        if global.json {
            listed.push(json!({"source": source, "target": target}));
            return Ok(());
        }
        writeln!(output, "{source}\t{target}").map_err(blocks_corpus::Error::Write)
    })?;
    output.flush().map_err(blocks_corpus::Error::Write)?;
    ui::left_out(read.unpaired, "entries", "have no translation");
    ensure!(!is_empty, "there is no pair of sentences in {corpus}");
    if global.json {
        ui::print_json(&json!({"pairs": listed}))?;
    }
    Ok(())
}
