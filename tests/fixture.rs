//! Blocks of a few bytes, for commands that run no model.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io;
use std::path::Path;

use blocks_manifest::{
    Block, FORMAT, Manifest, Role, Side, Size, SpecialIds, TOKENIZER_FILE, UNPUBLISHED, Vocabulary,
    VocabularyKind, WEIGHTS_FILE, sha256_hex, tokenizer_binding_key,
};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::common::Sandbox;

/// An Italian encoder with a single weight.
#[derive(Clone, Copy)]
pub struct Toy {
    pub name: &'static str,
    pub weight: f32,
    pub tokenizer: &'static str,
    /// The tokenizer that the weights say they were trained with, if not `tokenizer`.
    pub trained_with: Option<&'static str>,
    pub sample: bool,
}

pub const TOY: Toy = Toy {
    name: "it-encoder",
    weight: 1.0,
    tokenizer: "a b",
    trained_with: None,
    sample: false,
};

impl Toy {
    pub fn write(self, sandbox: &Sandbox) -> Block {
        let dir = sandbox.path("blocks").join(self.name);
        Block::write(&dir, self.manifest(), |dir| self.write_files(dir)).unwrap()
    }

    /// Writes and publishes it, and returns its version.
    #[track_caller]
    pub fn publish(self, sandbox: &Sandbox, flags: &str) -> String {
        self.write(sandbox);
        let published = sandbox.json(&format!("publish {} {flags}", self.name));
        published["version"].as_str().unwrap().to_owned()
    }

    pub fn manifest(self) -> Manifest {
        let vocabulary = Vocabulary {
            kind: VocabularyKind::Bpe,
            size: 2,
            normalization: Vec::new(),
            file: TOKENIZER_FILE.into(),
            sha256: sha256_hex(self.tokenizer.as_bytes()),
            special: SpecialIds {
                start: 0,
                end: 1,
                opening: None,
                closing: None,
                mask: None,
                unknown: None,
                pad: None,
            },
        };
        Manifest {
            format: FORMAT,
            name: self.name.into(),
            version: UNPUBLISHED,
            role: Role::Encoder,
            license: None,
            sample: self.sample,
            intermediate: None,
            encoder: Some(Side {
                language: "it".into(),
                vocabulary,
                architecture: Size::Tiny.encoder(),
            }),
            decoder: None,
            imported: None,
            training: None,
            parents: Vec::new(),
            scores: None,
            files: BTreeMap::new(),
        }
    }

    fn write_files(self, dir: &Path) -> io::Result<()> {
        let bytes = self.weight.to_le_bytes();
        let tensor = TensorView::new(Dtype::F32, vec![1], &bytes).unwrap();
        let bound = sha256_hex(self.trained_with.unwrap_or(self.tokenizer).as_bytes());
        let metadata = HashMap::from([(tokenizer_binding_key(Role::Encoder), bound)]);
        safetensors::serialize_to_file(
            [("weight", tensor)],
            Some(metadata),
            &dir.join(WEIGHTS_FILE),
        )
        .unwrap();
        fs::write(dir.join(TOKENIZER_FILE), self.tokenizer)
    }
}

/// Changes a file's last byte, and not its size.
pub fn flip_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}
