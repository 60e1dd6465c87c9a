//! Blocks in a Hub repository: each in its folder `NAME/`, each version tagged `NAME-vX.Y.Z`.

mod card;
mod push;
mod reference;

use std::path::PathBuf;

use blocks_hub::{Hub, Snapshot};
use blocks_manifest::{Block, MANIFEST_FILE, Manifest, check_name};
pub use push::{Pushed, Remote};
pub use reference::HubReference;
use semver::{Version, VersionReq};

use crate::requirement::rank;
use crate::{Result, parse_requirement};

/// What a reference leads to.
pub enum Holdings {
    /// At least one.
    Blocks(Vec<RemoteBlock>),
    /// A repository that has no blocks, and may hold a checkpoint to import.
    Other(Box<Snapshot>),
}

/// A block of which only the manifest has been fetched.
#[derive(Clone)]
pub struct RemoteBlock {
    /// It goes by its folder's name.
    pub manifest: Manifest,
    snapshot: Snapshot,
}

impl RemoteBlock {
    fn open(snapshot: &Snapshot, name: &str) -> Result<Self> {
        let place = HubReference::pinned(snapshot.repo(), Some(name), snapshot.commit());
        let path = snapshot.fetch(&format!("{name}/{MANIFEST_FILE}"))?;
        let mut manifest = Manifest::read_file(&path).map_err(|cause| place.fault(cause))?;
        manifest.name = name.to_owned();
        Ok(Self {
            manifest,
            snapshot: snapshot.clone(),
        })
    }

    pub fn source(&self) -> HubReference {
        let snapshot = &self.snapshot;
        HubReference::pinned(
            snapshot.repo(),
            Some(&self.manifest.name),
            snapshot.commit(),
        )
    }

    pub fn fetch_file(&self, file: &str) -> Result<PathBuf> {
        Ok(self
            .snapshot
            .fetch(&format!("{}/{file}", self.manifest.name))?)
    }

    /// Downloads every file. They are yet to be checked against the manifest.
    pub fn fetch(&self) -> Result<Block> {
        Block::from_files(self.manifest.clone(), |file| self.fetch_file(file))
    }
}

impl HubReference {
    /// With no revision or with a requirement, each block is taken at its newest tag that suits.
    pub fn open(&self, hub: &Hub) -> Result<Holdings> {
        // A short commit hash can be all digits.
        let is_hash = |text: &&str| text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit());
        let revision = self.revision.as_deref();
        let requirement =
            (revision.filter(|text| !is_hash(text))).and_then(|text| parse_requirement(text).ok());
        let exact = revision.filter(|_| requirement.is_none());
        let snapshot = hub.snapshot(&self.repo, exact)?;

        let mut names = block_names(&snapshot);
        if names.is_empty() {
            return Ok(Holdings::Other(Box::new(match requirement {
                Some(_) => hub.snapshot(&self.repo, revision)?,
                None => snapshot,
            })));
        }
        let tagged = |name: &&String| exact.is_some_and(|tag| tag_version(tag, name).is_some());
        match (self.name.as_ref()).or(names.iter().find(tagged)) {
            Some(name) if names.contains(name) => names = vec![name.clone()],
            Some(name) => {
                let names = names.join(", ");
                return Err(self.fault(format_args!("there is no block {name}, only {names}")));
            }
            None => {}
        }
        if exact.is_some() {
            let blocks = names.iter().map(|name| RemoteBlock::open(&snapshot, name));
            return Ok(Holdings::Blocks(blocks.collect::<Result<_>>()?));
        }
        let blocks = newest_blocks(hub, &snapshot, &names, requirement.as_ref())?;
        if blocks.is_empty() {
            let tags = hub.tags(&self.repo)?.join(", ");
            return Err(self.fault(format_args!(
                "no version meets the requirement\nthe repository's tags: {tags}"
            )));
        }
        Ok(Holdings::Blocks(blocks))
    }
}

/// A block that has no tags is taken from `main`, and meets no requirement.
fn newest_blocks(
    hub: &Hub,
    main: &Snapshot,
    names: &[String],
    requirement: Option<&VersionReq>,
) -> Result<Vec<RemoteBlock>> {
    let (tags, mut blocks) = (hub.tags(main.repo())?, Vec::new());
    for name in names {
        let versions = tags.iter().filter_map(|tag| tag_version(tag, name));
        let suiting = versions.filter(|it| requirement.is_none_or(|wanted| wanted.matches(it)));
        let snapshot = match (suiting.max_by_key(rank), requirement) {
            (Some(version), _) => hub.snapshot(main.repo(), Some(&tag(name, &version)))?,
            (None, None) => main.clone(),
            (None, Some(_)) => continue,
        };
        blocks.push(RemoteBlock::open(&snapshot, name)?);
    }
    Ok(blocks)
}

fn block_names(snapshot: &Snapshot) -> Vec<String> {
    let folders = (snapshot.files().iter()).filter_map(|file| file.split_once('/'));
    folders
        .filter(|(name, file)| *file == MANIFEST_FILE && check_name(name).is_ok())
        .map(|(name, _)| name.to_owned())
        .collect()
}

fn tag(name: &str, version: &Version) -> String {
    format!("{name}-v{version}")
}

fn tag_version(tag: &str, name: &str) -> Option<Version> {
    tag.strip_prefix(name)?.strip_prefix("-v")?.parse().ok()
}
