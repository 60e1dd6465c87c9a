//! Putting a published block into a Hub repository: one commit, and then its tag.

use std::cmp::Reverse;
use std::fs;

use blocks_hub::{Commit, Content, Error as HubError, Hub, RepoId, Snapshot};
use blocks_manifest::{
    Block, CARD_FILE, Error as BlockError, MANIFEST_FILE, Manifest, without_owner,
};

use super::{HubReference, RemoteBlock, block_names, card, newest_blocks, tag, tag_version};
use crate::requirement::rank;
use crate::{Error, Result};

/// Each lost race means that another publisher got through, so this many can push at once.
const MOST_ATTEMPTS: usize = 16;

/// A repository to publish to, which need not exist yet.
pub struct Remote {
    hub: Hub,
    pub repo: RepoId,
    /// `None` until it exists.
    pub is_private: Option<bool>,
}

pub struct Pushed {
    pub source: HubReference,
    pub tag: String,
    /// False when the repository had this version already.
    pub is_new: bool,
}

impl Remote {
    pub fn open(hub: Hub, repo: RepoId) -> Result<Self> {
        Ok(Self {
            is_private: hub.is_private(&repo)?,
            hub,
            repo,
        })
    }

    /// Every version of a block that it holds.
    pub fn history(&self, name: &str) -> Result<Vec<Manifest>> {
        if name.contains("..") {
            return Err(Error::Remote {
                reference: format!("the name {name} on the Hub"),
                problem: "a tag cannot hold `..`\nhint: rename the block's folder".to_owned(),
            });
        }
        if self.is_private.is_none() {
            return Ok(Vec::new());
        }
        let (name, mut history) = (without_owner(name), Vec::new());
        for tag in self.hub.tags(&self.repo)? {
            if let Some(version) = tag_version(&tag, name) {
                let snapshot = self.hub.snapshot(&self.repo, Some(&tag))?;
                let manifest = RemoteBlock::open(&snapshot, name)?.manifest;
                history.push(Manifest {
                    version,
                    ..manifest
                });
            }
        }
        // A push that was killed before its tag has still claimed its version.
        let main = self.hub.snapshot(&self.repo, None)?;
        let is_untagged = |it: &Manifest| history.iter().all(|other| other.version != it.version);
        let untagged = held(&main, name)?.filter(is_untagged);
        history.extend(untagged);
        Ok(history)
    }

    /// `public` matters only to a repository that this makes.
    pub fn push(&mut self, block: &Block, public: bool) -> Result<Pushed> {
        if self.is_private.is_none() {
            self.hub.create(&self.repo, !public)?;
            self.is_private = self.hub.is_private(&self.repo)?;
            if !public && self.is_private == Some(false) {
                return Err(Error::Remote {
                    reference: format!("{}{}", HubReference::PREFIX, self.repo),
                    problem: "someone else has just made it, as a public repository\nhint: to publish there all the same, run the command again".to_owned(),
                });
            }
        }
        let mut block = block.clone();
        block.manifest.name = without_owner(&block.manifest.name).to_owned();
        let mut attempts = 1..MOST_ATTEMPTS;
        loop {
            match self.attempt(&block) {
                Err(Error::Hub(HubError::Conflict { .. })) if attempts.next().is_some() => {}
                result => return result,
            }
        }
    }

    fn attempt(&self, block: &Block) -> Result<Pushed> {
        let Manifest { name, version, .. } = &block.manifest;
        let (hub, repo, tag) = (&self.hub, &self.repo, tag(name, version));
        // Main is read first: a racer who commits after this makes our commit fail.
        let main = hub.snapshot(repo, None)?;
        let is_new = !hub.tags(repo)?.contains(&tag);
        let snapshot = match is_new {
            true => main,
            false => hub.snapshot(repo, Some(&tag))?,
        };
        let claimed = held(&snapshot, name)?.filter(|held| held.version == *version);
        let commit = match claimed {
            Some(held) if held.digest() == block.manifest.digest() => snapshot.commit().to_owned(),
            None if is_new => hub.commit(repo, self.commit(&snapshot, block)?)?,
            _ => {
                return Err(Error::Taken {
                    name: format!("{}{repo}/{name}", HubReference::PREFIX),
                    version: version.clone(),
                });
            }
        };
        if is_new {
            hub.tag(repo, &tag, &commit)?;
        }
        Ok(Pushed {
            source: HubReference::pinned(repo, Some(name), &commit),
            tag,
            is_new,
        })
    }

    /// Only what the manifest lists, and what is made from the manifest, is uploaded.
    fn commit(&self, main: &Snapshot, block: &Block) -> Result<Commit> {
        let (manifest, name) = (&block.manifest, &block.manifest.name);
        let text = |text: String| Content::Bytes(text.into_bytes());
        let reference = HubReference::pinned(&self.repo, Some(name), &manifest.version.to_string());
        let listed = (manifest.files.keys()).map(|it| (it.as_str(), Content::File(block.path(it))));
        let generated = [
            (MANIFEST_FILE, text(manifest.to_toml()?)),
            (CARD_FILE, text(manifest.card(&reference.to_string()))),
        ];
        let in_folder = |file: &str| format!("{name}/{file}");
        let files = listed.chain(generated);
        let mut add: Vec<_> = files.map(|(file, it)| (in_folder(file), it)).collect();

        let previous = held(main, name)?;
        let is_occupied = |(file, _): &&(String, Content)| main.files().contains(file);
        if let Some((file, _)) = add.iter().find(is_occupied).filter(|_| previous.is_none()) {
            return Err(reference.fault(format_args!(
                "the repository has {file}, which is not a block's and would be replaced\nhint: publish to another repository"
            )));
        }
        let outdated = (previous.iter().flat_map(|previous| previous.files.keys()))
            .filter(|file| !manifest.files.contains_key(*file))
            .map(|file| in_folder(file));
        let delete = outdated.filter(|it| main.files().contains(it)).collect();

        if has_our_card_or_none(main)? {
            // It lists what `pull` takes, which is not this block if that mends an older version.
            let newest = newest_blocks(&self.hub, main, &block_names(main), None)?;
            let mut blocks = Vec::from_iter(newest.into_iter().map(|block| block.manifest));
            blocks.push(manifest.clone());
            blocks.sort_by_key(|it| (it.name.clone(), Reverse(rank(&it.version))));
            blocks.dedup_by(|a, b| a.name == b.name);
            add.push((
                CARD_FILE.to_owned(),
                text(card::render(&self.repo, &blocks)),
            ));
        }
        Ok(Commit {
            message: format!("Publish {}", manifest.label()),
            parent: main.commit().to_owned(),
            add,
            delete,
        })
    }
}

fn held(snapshot: &Snapshot, name: &str) -> Result<Option<Manifest>> {
    let is_there = block_names(snapshot).iter().any(|other| other == name);
    let block = is_there.then(|| RemoteBlock::open(snapshot, name));
    Ok(block.transpose()?.map(|block| block.manifest))
}

fn has_our_card_or_none(main: &Snapshot) -> Result<bool> {
    if !main.files().contains(CARD_FILE) {
        return Ok(true);
    }
    let path = main.fetch(CARD_FILE)?;
    let bytes = fs::read(&path).map_err(BlockError::io("read", &path))?;
    Ok(String::from_utf8_lossy(&bytes).contains(card::MARK))
}
