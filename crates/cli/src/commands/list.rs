//! `blocks list`: what is in `blocks/`, in the registry and in the catalogue. It reads no weights.

use anyhow::Result;
use blocks_manifest::{Role, UNPUBLISHED};
use blocks_registry::Release;
use indicatif::DecimalBytes;
use semver::Version;
use serde::Serialize;
use serde_json::json;

use crate::resolve::Resolved;
use crate::workspace::Workspace;
use crate::{Global, catalogue, ui};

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
    yanked: bool,
    source: Option<String>,
}

pub fn run(_: Args, global: &Global) -> Result<()> {
    let workspace = Workspace::or_registry(global)?;
    workspace.check_registry_exists().unwrap_or_else(ui::warn);
    let index = workspace.registry().index()?;
    let published: Vec<_> = index.releases().iter().map(Entry::published).collect();
    let mut local = Vec::new();
    for name in workspace.block_names()? {
        match workspace.local(&name, &index) {
            Ok(found) => local.extend(found.map(|it| Entry::local(&it))),
            Err(_) => ui::warn_of_unusable(&name),
        }
    }
    let mut available = catalogue::entries();
    available.retain(|entry| {
        let mut sources = published.iter().filter_map(|it| it.source.as_ref());
        let prefix = format!("{}@", entry.reference());
        !sources.any(|source| source.starts_with(&prefix))
    });

    if global.json {
        return ui::print_json(
            &json!({"workspace": local, "published": published, "available": available}),
        );
    }
    let mut rows =
        vec![["NAME", "VERSION", "WHERE", "ROLE", "LANGUAGES", "SIZE", ""].map(String::from)];
    rows.extend(local.iter().map(|entry| entry.row("workspace")));
    rows.extend(published.iter().map(|entry| entry.row("published")));
    rows.extend(available.iter().map(available_row));
    ui::print_table(&rows)?;
    if local.is_empty() && published.is_empty() {
        ui::note(
            "no blocks yet; `blocks pretrain LANG` makes two, and `blocks pull hf:…` fetches an available model",
        );
    }
    Ok(())
}

impl Entry {
    fn local(Resolved { block, release, .. }: &Resolved) -> Self {
        let manifest = &block.manifest;
        Self {
            name: manifest.name.clone(),
            version: Some(manifest.version.clone()).filter(|version| *version != UNPUBLISHED),
            role: manifest.role,
            languages: manifest.languages(),
            size: manifest.size(),
            sample: manifest.sample,
            digest: manifest.digest(),
            yanked: release.as_ref().is_some_and(|release| release.yanked),
            source: None,
        }
    }

    fn published(release: &Release) -> Self {
        let release = release.clone();
        Self {
            name: release.name,
            version: Some(release.version),
            role: release.role,
            languages: release.languages,
            size: release.size,
            sample: release.sample,
            digest: release.digest,
            yanked: release.yanked,
            source: release.source,
        }
    }

    fn row(&self, place: &str) -> [String; 7] {
        let marks = [(self.sample, "(sample) "), (self.yanked, "(yanked)")];
        [
            self.name.clone(),
            (self.version.as_ref()).map_or("-".to_owned(), Version::to_string),
            place.to_owned(),
            self.role.to_string(),
            self.languages.join(" -> "),
            DecimalBytes(self.size).to_string(),
            marks.iter().filter(|it| it.0).map(|it| it.1).collect(),
        ]
    }
}

fn available_row(entry: &catalogue::Entry) -> [String; 7] {
    let roles: Vec<_> = entry.roles.iter().map(Role::to_string).collect();
    [
        entry.reference(),
        format!("{:.7}", entry.commit),
        "available".to_owned(),
        roles.join("+"),
        entry.language.clone().unwrap_or("many".to_owned()),
        DecimalBytes(entry.size).to_string(),
        format!("({})", entry.license),
    ]
}
