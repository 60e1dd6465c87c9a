//! `blocks info`: one block, from its manifest alone.

use anyhow::Result;
use blocks_manifest::{Manifest, WEIGHTS_FILE};
use indicatif::DecimalBytes;
use serde::Serialize;

use crate::resolve::{self, Found};
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name such as `it-encoder` or `it-de@^0.1`, a folder, or `hf:OWNER/REPO[/NAME]`
    #[arg(value_name = "REF")]
    reference: String,
}

#[derive(Serialize)]
struct Info<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    /// `None` for a checkpoint that has not been imported, as is the size.
    digest: Option<String>,
    size: Option<u64>,
    yanked: bool,
    source: Option<&'a str>,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let found = resolve::find(&args.reference, None, global)?;
    let mut manifest = found.manifest().clone();
    let (is_whole, yanked) = match &found {
        Found::Here(resolved) => (true, resolved.release.as_ref().is_some_and(|it| it.yanked)),
        Found::Offered(offer) => (!offer.is_draft(), false),
    };
    if !is_whole {
        manifest.files.remove(WEIGHTS_FILE);
    }
    if global.json {
        return ui::print_json(&Info {
            manifest: &manifest,
            digest: is_whole.then(|| manifest.digest()),
            size: is_whole.then(|| manifest.size()),
            yanked,
            source: found.source(),
        });
    }
    let mark = if yanked { ", yanked" } else { "" };
    ui::print(format_args!("{} ({}{mark})", manifest.label(), found.why()))?;
    let mut facts = manifest.facts();
    facts.retain(|(heading, _)| is_whole || heading != "digest");
    let source = found.source().filter(|_| manifest.imported.is_none());
    facts.extend(source.map(|source| ("source".to_owned(), source.to_owned())));
    for (file, record) in &manifest.files {
        let text = format!("{file}, {}", DecimalBytes(record.size));
        facts.push(("file".to_owned(), text));
    }
    let rows = (facts.into_iter()).map(|(heading, text)| [format!("  {heading}"), text]);
    ui::print_table(&Vec::from_iter(rows))
}
