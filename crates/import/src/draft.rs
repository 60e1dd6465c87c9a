//! One half of a checkpoint as a block, first described and only then written.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use blocks_manifest::{
    Block, FORMAT, FileRecord, Imported, Manifest, Role, Side, TOKENIZER_FILE, UNPUBLISHED,
    WEIGHTS_FILE,
};
use blocks_model::{last_gain, loudness, tensors_of};
use blocks_text::Tokenizer;

use crate::checkpoint::CONFIG_FILE;
use crate::tokenizer::embedding_rows;
use crate::weights::Conversion;
use crate::{Checkpoint, Error, Result, import_tokenizer};

/// Enough to judge whether it fits, with no weights fetched.
#[derive(Debug, Clone)]
pub struct Draft {
    /// What only the weights can tell is left blank.
    pub manifest: Manifest,
    pub tokenizer: Tokenizer,
}

impl Draft {
    /// Whether `block` is what this becomes, under any version.
    pub fn describes(&self, mut block: Manifest) -> bool {
        block.version = UNPUBLISHED;
        let blank = self.manifest.files[WEIGHTS_FILE].clone();
        block.files.insert(WEIGHTS_FILE.to_owned(), blank);
        if let Some(imported) = &mut block.imported {
            imported.encoder_loudness = None;
        }
        block == self.manifest
    }
}

impl Checkpoint {
    /// `role` is one of [`roles`](Self::roles). `source` is for [`Imported::source`].
    pub fn draft(
        &self,
        name: &str,
        role: Role,
        language: &str,
        source: Option<String>,
    ) -> Result<Draft> {
        let architecture = self.architecture(role)?;
        self.shard_names()?;
        let tokenizer = import_tokenizer(self, role, language)?;
        let side = Side {
            language: language.to_owned(),
            pair: None,
            vocabulary: tokenizer.vocabulary(TOKENIZER_FILE),
            architecture,
        };
        let files = [(TOKENIZER_FILE, tokenizer.json()), (WEIGHTS_FILE, "")]
            .map(|(file, text)| (file.to_owned(), FileRecord::of_bytes(text.as_bytes())));
        let manifest = Manifest {
            format: FORMAT,
            name: name.to_owned(),
            version: UNPUBLISHED,
            role,
            license: self.card()?.license,
            sample: false,
            intermediate: None,
            encoder: (role == Role::Encoder).then(|| side.clone()),
            decoder: (role == Role::Decoder).then_some(side),
            imported: Some(Imported {
                family: self.family.to_string(),
                source,
                encoder_loudness: None,
            }),
            training: None,
            parents: Vec::new(),
            scores: None,
            files: BTreeMap::from(files),
        };
        (manifest.validate()).map_err(|cause| self.fault(CONFIG_FILE, cause))?;
        Ok(Draft {
            manifest,
            tokenizer,
        })
    }

    /// The rows of its token table, if the draft's tokenizer leaves over a tenth of them unused.
    /// Some models are made so; more often the tokenizer is cut short, or another model's.
    pub fn far_longer_table(&self, draft: &Draft) -> Option<usize> {
        let rows = embedding_rows(self, draft.manifest.role)?;
        (draft.tokenizer.size() < rows - rows / 10).then_some(rows)
    }

    /// `None` unless `manifest` is of a decoder that has an encoder of its own.
    fn encoder_loudness(&self, manifest: &Manifest) -> Result<Option<f64>> {
        let has_encoder = self.roles().contains(&Role::Encoder);
        let Some(decoder) = manifest.decoder.clone().filter(|_| has_encoder) else {
            return Ok(None);
        };
        let architecture = self.architecture(Role::Encoder)?;
        let encoder = Manifest {
            role: Role::Encoder,
            encoder: Some(Side {
                architecture: architecture.clone(),
                ..decoder
            }),
            decoder: None,
            ..manifest.clone()
        };
        (encoder.validate()).map_err(|cause| self.fault(CONFIG_FILE, cause))?;
        let (name, specs) = (last_gain(&architecture), tensors_of(&encoder)?);
        let gain = specs.iter().find(|spec| Some(&spec.name) == name.as_ref());
        let mut conversion = Conversion::new(self, &encoder)?;
        gain.map(|spec| Ok(loudness(&conversion.values(spec)?)))
            .transpose()
    }

    /// Fetches the weights, and writes the block to `dir` one tensor at a time.
    pub fn write(&self, draft: &Draft, dir: &Path) -> Result<Block> {
        let mut manifest = draft.manifest.clone();
        if let Some(imported) = &mut manifest.imported {
            imported.encoder_loudness = self.encoder_loudness(&draft.manifest)?;
        }
        let manifest = &manifest;
        let mut conversion = Conversion::new(self, manifest)?;
        let written = Block::write(dir, manifest.clone(), |dir| {
            fs::write(dir.join(TOKENIZER_FILE), draft.tokenizer.json())?;
            blocks_model::write_weights(manifest, &dir.join(WEIGHTS_FILE), |spec| {
                conversion.values(spec).map_err(io::Error::other)
            })?;
            conversion.check_all_used().map_err(io::Error::other)
        });
        // A fault of the checkpoint's is not a failure to write.
        written.map_err(|error| match error {
            blocks_manifest::Error::Io { cause, .. }
                if cause.get_ref().is_some_and(|inner| inner.is::<Error>()) =>
            {
                cause.downcast().expect("its type was checked")
            }
            other => other.into(),
        })
    }
}
