//! Blocks on the Hub or in a folder: described at once, and brought into the registry on demand.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use blocks_hub::Snapshot;
use blocks_import::{Checkpoint, Draft, Files, Folder};
use blocks_manifest::{
    Block, Manifest, Role, Side, WEIGHTS_FILE, check_name, same_language, without_owner,
};
use blocks_registry::{
    Error as RegistryError, Holdings, HubReference, Publication, Registry, RemoteBlock, Submission,
};
use blocks_text::Tokenizer;

use crate::inspect::check_contents;
use crate::resolve::listing;
use crate::translator::{open_tokenizer, read_tokenizer};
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

pub struct Offer {
    /// Under the name that it will have here.
    pub manifest: Manifest,
    /// Pinned to a commit. `None` for a folder.
    pub source: Option<String>,
    content: Content,
}

enum Content {
    Folder(Block),
    Hub(RemoteBlock),
    Checkpoint(Rc<Checkpoint>, Draft),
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
                    content: Content::Hub(block),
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
                self.import(Box::new(files), &repo.to_string(), Some(source), language)
            }
        }
    }

    pub fn in_folder(self, dir: &Path) -> Result<Vec<Offer>> {
        if Block::exists(dir) {
            let block = Block::open(dir)?;
            let offer = Offer {
                manifest: block.manifest.clone(),
                source: None,
                content: Content::Folder(block),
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
            offers.push(Offer {
                manifest: draft.manifest.clone(),
                source: source.clone(),
                content: Content::Checkpoint(checkpoint.clone(), draft),
            });
        }
        Ok(offers)
    }
}

impl Offer {
    /// The only one, where a command takes one block.
    pub fn only(mut offers: Vec<Self>, reference: &HubReference) -> Result<Self> {
        let names = offers
            .iter()
            .map(|it| without_owner(&it.manifest.name).to_owned());
        ensure!(
            offers.len() == 1,
            "{reference} has several blocks that could be meant: {}\nhint: name one, as `hf:{}/NAME`",
            listing(names),
            reference.repo
        );
        Ok(offers.remove(0))
    }

    /// Whether its weights are yet to be converted, so that it has no digest.
    pub fn is_draft(&self) -> bool {
        matches!(self.content, Content::Checkpoint(..))
    }

    pub fn tokenizer(&self, side: &Side) -> Result<Tokenizer> {
        match &self.content {
            Content::Folder(block) => open_tokenizer(block, side),
            Content::Hub(block) => read_tokenizer(&block.fetch_file(&side.vocabulary.file)?, side),
            Content::Checkpoint(_, draft) => Ok(draft.tokenizer.clone()),
        }
    }

    /// The block where its files lie or were downloaded to, not yet hashed against its manifest.
    pub fn download(&self) -> Result<Block> {
        let mut block = match &self.content {
            Content::Folder(block) => block.clone(),
            Content::Hub(block) => block.fetch()?,
            Content::Checkpoint(..) => bail!(
                "{} is a checkpoint that has not been imported\nhint: `blocks pull` imports it",
                self.manifest.name
            ),
        };
        block.manifest.name.clone_from(&self.manifest.name);
        Ok(block)
    }

    pub fn pull(&self, registry: &Registry) -> Result<Publication> {
        let name = &self.manifest.name;
        let publication = self.publish(registry).map_err(|error| match error.downcast_ref() {
            Some(RegistryError::Taken { version, .. } | RegistryError::Understated { version, .. }) => anyhow!(
                "its version, {version}, conflicts with what the registry already has under that name\n\
                 hint: pull it under another, with `--name STEM`"
            ),
            _ => error,
        });
        let publication = publication.with_context(|| format!("cannot pull {name}"))?;
        let release = &publication.release;
        let source = self.source.iter().map(|source| format!(" from {source}"));
        ui::status(
            if publication.is_new {
                "Pulled"
            } else {
                "Unchanged"
            },
            format_args!(
                "{} ({}){}",
                release.label(),
                release.languages.join(" -> "),
                source.collect::<String>()
            ),
        );
        Ok(publication)
    }

    fn publish(&self, registry: &Registry) -> Result<Publication> {
        let submission = Submission {
            source: self.source.as_deref(),
            ..Submission::default()
        };
        if let Some(publication) = self.already_in(registry)? {
            return Ok(publication);
        }
        if let Content::Checkpoint(checkpoint, draft) = &self.content {
            // Before the registry is locked, since others would wait for the download.
            checkpoint.fetch_weights()?;
            return registry.publish_new(submission, |dir| Ok(checkpoint.write(draft, dir)?));
        }
        let block = self.download()?;
        check_contents(&block)?;
        Ok(registry.publish(&block, submission)?)
    }

    /// A sound copy of just this, which spares the download.
    fn already_in(&self, registry: &Registry) -> Result<Option<Publication>> {
        let index = registry.index()?;
        let is_this = |mut stored: Manifest| {
            if self.is_draft() {
                stored.version.clone_from(&self.manifest.version);
                let blank = self.manifest.files[WEIGHTS_FILE].clone();
                stored.files.insert(WEIGHTS_FILE.to_owned(), blank);
            }
            stored == self.manifest
        };
        let release = (index.versions(&self.manifest.name))
            .filter(|release| self.source.is_some() && release.source == self.source)
            .find(|release| {
                let stored = registry.open(release);
                stored.is_ok_and(|it| is_this(it.manifest.clone()) && it.verify().is_ok())
            });
        Ok(release.map(|release| Publication {
            release: release.clone(),
            is_new: false,
        }))
    }
}

struct HubFiles {
    label: String,
    snapshot: Snapshot,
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
