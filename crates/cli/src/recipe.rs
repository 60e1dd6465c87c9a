//! `manifests/LANG.toml`: how a language's blocks are made. Every key is optional.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use blocks_manifest::{Role, Side, Size, Vocabulary};
use blocks_text::{LearnedKind, Tokenizer};
use serde::Deserialize;
use strum::{Display, EnumString, VariantNames};

use crate::options::TrainArgs;
use crate::preset::Preset;
use crate::workspace::Workspace;
use crate::{settings_file, ui};

/// A vocabulary is learned from evenly spaced lines of at most this many bytes.
pub const VOCABULARY_TEXT: usize = 16 << 20;
pub const VOCABULARY_SIZES: std::ops::RangeInclusive<u64> = 260..=1_000_000;

/// The first two are for a language, and the others for a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Objective {
    Denoise,
    TokenDrop,
    Bdlm,
    Mlm,
    Tlm,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub size: Option<Size>,
    pub objective: Option<Objective>,
    pub text: Vec<PathBuf>,
    pub license: Option<String>,
    pub vocabulary: VocabularyRecipe,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VocabularyRecipe {
    pub kind: Option<LearnedKind>,
    pub size: Option<usize>,
}

impl VocabularyRecipe {
    pub fn check(&self) -> Result<()> {
        let (least, most) = VOCABULARY_SIZES.into_inner();
        match self.size {
            Some(size) if !VOCABULARY_SIZES.contains(&(size as u64)) => {
                bail!("`vocabulary.size` is {size}; it must be from {least} to {most}")
            }
            _ => Ok(()),
        }
    }
}

impl Recipe {
    /// A language with no recipe gets the defaults. A preset outranks it.
    pub fn read(workspace: &Workspace, language: &str, preset: &Preset) -> Result<Self> {
        let path = workspace.recipe_path(language);
        let recipe = match path.exists() {
            true => settings_file::read(&path).and_then(|text| Self::parse(&text)),
            false => Ok(Self::default()),
        };
        let mut recipe = recipe
            .with_context(|| format!("cannot use the recipe {}", workspace.display(&path)))?;
        for file in recipe
            .text
            .iter_mut()
            .filter(|it| !blocks_opus::Reference::is_one(it))
        {
            *file = workspace.root().join(&file);
        }
        recipe.size = preset.size.or(recipe.size);
        recipe.objective = preset.objective.or(recipe.objective);
        recipe.vocabulary = preset.vocabulary.clone().unwrap_or(recipe.vocabulary);
        Ok(recipe)
    }

    /// `--size` outranks the recipe.
    fn size(&self, args: &TrainArgs) -> Size {
        args.size.or(self.size).unwrap_or(Size::Tiny)
    }

    /// For a language, or for a pair.
    pub fn learn_tokenizer(
        &self,
        languages: &[&str],
        args: &TrainArgs,
        lines: &[&str],
    ) -> Result<Tokenizer> {
        let kind = self.vocabulary.kind.unwrap_or(LearnedKind::Bpe);
        let size = self
            .vocabulary
            .size
            .unwrap_or(languages.len() * self.size(args).vocabulary());
        let language = languages.join("+");
        let tokenizer = match *languages {
            [first, second] => Tokenizer::learn_joint(
                kind,
                size,
                [first, second],
                lines,
                &blocks_dictionary::markers(),
            )?,
            _ => Tokenizer::learn(kind, size, &language, lines)?,
        };
        let (tokens, lines) = (
            ui::count(tokenizer.size() as u64),
            ui::count(lines.len() as u64),
        );
        ui::status(
            "Learned",
            format_args!("{tokens} {kind} tokens for {language} from {lines} lines"),
        );
        Ok(tokenizer)
    }

    pub fn side(
        &self,
        language: &str,
        role: Role,
        args: &TrainArgs,
        vocabulary: Vocabulary,
    ) -> Side {
        Side {
            language: language.to_owned(),
            pair: None,
            vocabulary,
            architecture: match role {
                Role::Encoder => self.size(args).encoder(),
                _ => self.size(args).decoder(),
            },
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let recipe: Self = toml::from_str(text)?;
        recipe.vocabulary.check()?;
        Ok(recipe)
    }
}
