//! `blocks info`: one block, from its manifest alone.

use anyhow::Result;
use blocks_manifest::Manifest;
use indicatif::DecimalBytes;
use serde::Serialize;

use crate::resolve::{self, Resolved};
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name such as `it-encoder` or `it-de@^0.1`, or a folder
    #[arg(value_name = "REF")]
    reference: String,
}

#[derive(Serialize)]
struct Info<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    digest: String,
    size: u64,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let Resolved { block, why } = resolve::find(&args.reference, global)?;
    let manifest = &block.manifest;
    if global.json {
        return ui::print_json(&Info {
            manifest,
            digest: manifest.digest(),
            size: manifest.size(),
        });
    }
    ui::print(format_args!("{} ({why})", manifest.label()))?;
    let files = manifest.files.iter().map(|(file, record)| {
        (
            "file".to_owned(),
            format!("{file}, {}", DecimalBytes(record.size)),
        )
    });
    let rows = manifest
        .facts()
        .into_iter()
        .chain(files)
        .map(|(heading, text)| [format!("  {heading}"), text]);
    ui::print_table(&Vec::from_iter(rows))
}
