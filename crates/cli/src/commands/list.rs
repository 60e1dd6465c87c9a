//! `blocks list`: what is in `blocks/` and in the registry. It reads no weights.

use anyhow::Result;
use blocks_manifest::{Manifest, Role, UNPUBLISHED};
use blocks_registry::Release;
use indicatif::DecimalBytes;
use semver::Version;
use serde::Serialize;
use serde_json::json;

use crate::resolve::take_published_version;
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {}

#[derive(Serialize)]
struct Entry {
    name: String,
    /// `None` until it is published.
    version: Option<Version>,
    role: Role,
    languages: Vec<String>,
    size: u64,
    sample: bool,
    digest: String,
}

pub fn run(_: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::find(global)?;
    let index = workspace.registry().index()?;
    let published: Vec<_> = index.releases().iter().map(Entry::published).collect();
    let mut local = Vec::new();
    for name in workspace.block_names()? {
        match workspace.open_block(&name) {
            Ok(mut block) => {
                take_published_version(&mut block, &index);
                local.push(Entry::local(&block.manifest));
            }
            Err(_) => ui::warn(format_args!(
                "the manifest of {name} cannot be used; `blocks info {name}` says why"
            )),
        }
    }

    if global.json {
        return ui::print_json(&json!({"workspace": local, "published": published}));
    }
    if local.is_empty() && published.is_empty() {
        ui::note("no blocks yet; `blocks pretrain LANG` makes two");
        return Ok(());
    }
    let mut rows =
        vec![["NAME", "VERSION", "WHERE", "ROLE", "LANGUAGES", "SIZE", ""].map(String::from)];
    rows.extend(local.iter().map(|entry| entry.row("workspace")));
    rows.extend(published.iter().map(|entry| entry.row("published")));
    ui::print_table(&rows)
}

impl Entry {
    fn local(manifest: &Manifest) -> Self {
        Self {
            name: manifest.name.clone(),
            version: Some(manifest.version.clone()).filter(|version| *version != UNPUBLISHED),
            role: manifest.role,
            languages: manifest.languages(),
            size: manifest.size(),
            sample: manifest.sample,
            digest: manifest.digest(),
        }
    }

    fn published(release: &Release) -> Self {
        let Release {
            name,
            version,
            role,
            languages,
            size,
            sample,
            digest,
            ..
        } = release.clone();
        Self {
            name,
            version: Some(version),
            role,
            languages,
            size,
            sample,
            digest,
        }
    }

    fn row(&self, place: &str) -> [String; 7] {
        [
            self.name.clone(),
            self.version
                .as_ref()
                .map_or("-".to_owned(), Version::to_string),
            place.to_owned(),
            self.role.to_string(),
            self.languages.join(" -> "),
            DecimalBytes(self.size).to_string(),
            if self.sample { "(sample)" } else { "" }.to_owned(),
        ]
    }
}
