//! What a repository or a folder offers, narrowed to what is wanted and given its name here.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail, ensure};
use blocks_hub::Snapshot;
use blocks_import::{Checkpoint, Files, Folder};
use blocks_manifest::{Block, Role, Side, check_name, same_language, without_owner};
use blocks_registry::{Holdings, HubReference};

use super::{Content, Offer};
use crate::resolve::listing;
use crate::{catalogue, hub, ui};

/// The owner of what is pulled from a folder.
const LOCAL: &str = "local";

/// What is wanted of a repository or a folder.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wish<'a> {
    /// `None` for all that it has.
    pub role: Option<Role>,
    /// None, one for both halves, or the encoder's and the decoder's.
    pub languages: &'a [String],
    /// What to call the blocks, before `-encoder` or `-decoder`.
    pub stem: Option<&'a str>,
}

impl Wish<'_> {
    /// It fetches no weights.
    pub fn on_hub(self, reference: &HubReference) -> Result<Vec<Offer>> {
        let holdings = reference.open(&hub::connect("Downloading")?)?;
        self.among(reference, holdings)
    }

    pub fn among(self, reference: &HubReference, holdings: Holdings) -> Result<Vec<Offer>> {
        let repo = &reference.repo;
        match holdings {
            Holdings::Blocks(blocks) => {
                let offers = blocks.into_iter().map(|block| Offer {
                    manifest: block.manifest.clone(),
                    source: Some(block.source().to_string()),
                    content: Content::Hub(block).into(),
                });
                self.choose(&reference.to_string(), repo.owner(), offers.collect())
            }
            Holdings::Other(snapshot) => {
                let source = HubReference::pinned(repo, None, snapshot.commit()).to_string();
                let files = HubFiles {
                    label: reference.to_string(),
                    snapshot,
                    fetched: RefCell::default(),
                };
                let language = catalogue::find(reference).and_then(|entry| entry.language);
                let offers =
                    self.import(Box::new(files), &repo.to_string(), Some(source), language)?;
                let name = |offer: &Offer| format!("{}-{}", repo.name(), offer.manifest.role);
                let (all, wanted) = (listing(offers.iter().map(name)), reference.name.as_ref());
                let offers: Vec<_> = (offers.into_iter())
                    .filter(|offer| wanted.is_none_or(|wanted| *wanted == name(offer)))
                    .collect();
                ensure!(
                    !offers.is_empty(),
                    "there is no {reference}\nthe repository yields {all}"
                );
                Ok(offers)
            }
        }
    }

    pub fn in_folder(self, dir: &Path) -> Result<Vec<Offer>> {
        if Block::exists(dir) {
            let block = Block::open(dir)?;
            let offer = Offer {
                manifest: block.manifest.clone(),
                source: None,
                content: Content::Folder(block).into(),
            };
            return self.choose(&dir.display().to_string(), LOCAL, vec![offer]);
        }
        let files = Box::new(Folder::open(dir)?);
        let name = dir.canonicalize()?;
        let name = name.file_name().unwrap_or_default().display();
        self.import(files, &format!("{LOCAL}/{name}"), None, None)
    }

    /// Takes the blocks that are wished for, and names them.
    fn choose(self, place: &str, owner: &str, mut offers: Vec<Offer>) -> Result<Vec<Offer>> {
        let describe = |it: &Offer| format!("{} ({})", it.manifest.name, it.manifest.role);
        let all = listing(offers.iter().map(describe));
        let is_wished = |(role, side): (Role, &Side)| {
            (self.language(role)).is_none_or(|wanted| same_language(&wanted, &side.language))
        };
        offers.retain(|Offer { manifest, .. }| {
            self.role.is_none_or(|role| role == manifest.role) && manifest.sides().all(is_wished)
        });
        let languages = self.languages.iter().map(|it| format!(" for `{it}`"));
        ensure!(
            !offers.is_empty(),
            "{place} has no {}{}\nit holds: {all}",
            self.role
                .map_or("block".to_owned(), |role| role.to_string()),
            languages.collect::<String>()
        );
        let mut names = BTreeSet::new();
        for Offer { manifest, .. } in &mut offers {
            manifest.name = match (self.stem, manifest.role) {
                (None, _) => format!("{owner}/{}", without_owner(&manifest.name)),
                (Some(stem), Role::Translator) => stem.to_owned(),
                (Some(stem), role) => format!("{stem}-{role}"),
            };
            check_name(&manifest.name)?;
            ensure!(
                names.insert(manifest.name.clone()),
                "`--name` would give two blocks of {place} the name {}\nit holds: {all}\nhint: pull one at a time, as `hf:OWNER/REPO/NAME`",
                manifest.name
            );
        }
        Ok(offers)
    }

    fn language(self, role: Role) -> Option<String> {
        match role {
            Role::Encoder => self.languages.first().cloned(),
            _ => self.languages.last().cloned(),
        }
    }

    fn import(
        self,
        files: Box<dyn Files>,
        stem: &str,
        source: Option<String>,
        catalogued: Option<String>,
    ) -> Result<Vec<Offer>> {
        let place = files.label();
        let checkpoint = Rc::new(Checkpoint::open(files)?);
        let (family, mut roles) = (checkpoint.family, checkpoint.roles());
        if let Some(role) = &self.role {
            ensure!(
                roles.contains(role),
                "{place} has no {role}: a {family} model yields {}",
                listing(roles.iter().map(|role| format!("one {role}")))
            );
            roles = std::slice::from_ref(role);
        }
        ensure!(
            self.languages.len() <= checkpoint.roles().len(),
            "{place} yields only one block, so `--lang` takes one language"
        );
        let mut offers = Vec::new();
        for &role in roles {
            let name = format!("{}-{role}", self.stem.unwrap_or(stem));
            check_name(&name).map_err(|cause| {
                anyhow!("{cause}\nhint: choose a name with `blocks pull --name STEM`")
            })?;
            let stated = match self.language(role).or(catalogued.clone()) {
                None => checkpoint.language(role)?,
                given => given,
            };
            let Some(language) = stated else {
                bail!(
                    "{place} does not say which one language its {role} is for\n\
                     its card names: {}\n\
                     hint: name one, with `blocks pull {place} --lang LANG`",
                    listing(checkpoint.card()?.languages)
                );
            };
            let draft = checkpoint.draft(&name, role, &language, source.clone())?;
            if let Some(rows) = checkpoint.far_longer_table(&draft) {
                ui::warn(format_args!(
                    "{place} has weights for {rows} tokens, and its tokenizer only {}; check that the tokenizer's files are whole, and this model's own",
                    draft.tokenizer.size()
                ));
            }
            offers.push(Offer {
                manifest: draft.manifest.clone(),
                source: source.clone(),
                content: Content::Checkpoint(checkpoint.clone(), draft).into(),
            });
        }
        Ok(offers)
    }
}

struct HubFiles {
    label: String,
    snapshot: Box<Snapshot>,
    /// Each fetch hashes the file, and both halves of a model read the same weights.
    fetched: RefCell<HashMap<String, PathBuf>>,
}

impl Files for HubFiles {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn names(&self) -> &BTreeSet<String> {
        self.snapshot.files()
    }

    fn fetch(&self, name: &str) -> blocks_import::Result<PathBuf> {
        let mut fetched = self.fetched.borrow_mut();
        if !fetched.contains_key(name) {
            let path = self.snapshot.fetch(name);
            let path = path.map_err(|cause| blocks_import::Error::Fetch(cause.into()))?;
            fetched.insert(name.to_owned(), path);
        }
        Ok(fetched[name].clone())
    }
}
