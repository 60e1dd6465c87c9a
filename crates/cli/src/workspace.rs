//! The folder that commands work in, and where things lie inside it.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use blocks_manifest::Block;
use blocks_registry::Registry;

use crate::Global;

pub const RECIPES_DIR: &str = "manifests";
pub const BLOCKS_DIR: &str = "blocks";
pub const REGISTRY_DIR: &str = "registry";
pub const SAMPLE_DIR: &str = "data/sample";

#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
    current_dir: PathBuf,
    registry: Registry,
}

impl Workspace {
    /// The nearest folder, from the current one up, that has both `manifests/` and `blocks/`.
    pub fn find(global: &Global) -> Result<Self> {
        let workspace = Self::nearest(global)?;
        ensure!(
            is_workspace(&workspace.root),
            "no workspace in {} or any folder above it\n\
             a workspace has the folders {RECIPES_DIR}/ and {BLOCKS_DIR}/\n\
             hint: run `blocks init` to make one here",
            workspace.current_dir.display()
        );
        Ok(workspace)
    }

    /// For commands that train nothing, to which a named registry is enough.
    pub fn or_registry(global: &Global) -> Result<Self> {
        match global.registry() {
            Some(_) => Self::nearest(global),
            None => Self::find(global),
        }
    }

    /// With no workspace around, the root is the current folder.
    fn nearest(global: &Global) -> Result<Self> {
        let current_dir = env::current_dir().context("cannot read the current folder")?;
        let root = current_dir.ancestors().find(|dir| is_workspace(dir));
        let root = root.unwrap_or(&current_dir).to_owned();
        let registry = global.registry().map(Path::to_owned);
        Ok(Self {
            registry: Registry::new(registry.unwrap_or_else(|| root.join(REGISTRY_DIR))),
            root,
            current_dir,
        })
    }

    /// For a command that changes its folder.
    pub fn with_absolute_registry(mut self) -> Result<Self> {
        self.registry = Registry::new(std::path::absolute(self.registry.root())?);
        Ok(self)
    }

    /// False where there is only a registry.
    pub fn exists(&self) -> bool {
        is_workspace(&self.root)
    }

    /// A mistyped `--registry` would otherwise look like an empty one.
    pub fn check_registry_exists(&self) -> Result<()> {
        let root = self.registry.root();
        ensure!(
            root.exists() || *root == self.root.join(REGISTRY_DIR),
            "the registry {} does not exist",
            root.display()
        );
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn data_dir(&self) -> PathBuf {
        self.root.join("data")
    }

    pub fn sample_dir(&self) -> PathBuf {
        self.root.join(SAMPLE_DIR)
    }

    pub fn block_dir(&self, name: &str) -> PathBuf {
        self.root.join(BLOCKS_DIR).join(name)
    }

    pub fn recipe_path(&self, language: &str) -> PathBuf {
        self.root.join(RECIPES_DIR).join(format!("{language}.toml"))
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The names of the blocks in `blocks/`.
    pub fn block_names(&self) -> Result<BTreeSet<String>> {
        if !self.exists() {
            return Ok(BTreeSet::new());
        }
        Ok(Block::names_in(&self.root.join(BLOCKS_DIR))?)
    }

    /// The block in `blocks/NAME`. It goes by its folder's name, so a copy is a block of its own.
    pub fn open_block(&self, name: &str) -> Result<Block> {
        let mut block = Block::open(&self.block_dir(name))?;
        block.manifest.name = name.to_owned();
        Ok(block)
    }

    /// Whether `name` is taken, here or in the registry, by anything but a block of the sample.
    pub fn has_real_block(&self, name: &str) -> Result<bool> {
        let is_sample = self
            .open_block(name)
            .is_ok_and(|block| block.manifest.sample);
        let is_published = self
            .registry
            .index()?
            .versions(name)
            .any(|release| !release.sample);
        Ok(is_published || (self.block_dir(name).exists() && !is_sample))
    }

    /// For messages: a path inside the workspace as it is typed from the current folder.
    pub fn display(&self, path: &Path) -> String {
        let inside = self
            .current_dir
            .ancestors()
            .take_while(|dir| dir.starts_with(&self.root));
        let relative = inside.enumerate().find_map(|(steps_up, dir)| {
            Some(Path::new(&"../".repeat(steps_up)).join(path.strip_prefix(dir).ok()?))
        });
        match relative.as_deref().unwrap_or(path).display().to_string() {
            shown if shown.is_empty() => ".".to_owned(),
            shown => shown,
        }
    }
}

fn is_workspace(dir: &Path) -> bool {
    dir.join(RECIPES_DIR).is_dir() && dir.join(BLOCKS_DIR).is_dir()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_shown_from_the_current_folder() {
        let workspace = Workspace {
            root: "/w".into(),
            current_dir: "/w/data".into(),
            registry: Registry::new("/w/registry"),
        };
        let paths = [
            "/w/data/a.txt",
            "/w/blocks/it-de",
            "/w/data",
            "/other/b",
            "c.txt",
        ];
        assert_eq!(
            paths.map(|path| workspace.display(Path::new(path))),
            ["a.txt", "../blocks/it-de", ".", "/other/b", "c.txt"]
        );
    }
}
