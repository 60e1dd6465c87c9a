//! Small blocks whose weights are all the same, for commands that train nothing.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use blocks_manifest::{
    Architecture, Block, FORMAT, Manifest, Role, Side, Size, SpecialIds, TOKENIZER_FILE,
    UNPUBLISHED, Vocabulary, VocabularyKind, WEIGHTS_FILE, sha256_hex,
};
use serde_json::json;

use crate::common::Sandbox;

/// Its name gives its language and its role.
#[derive(Clone, Copy)]
pub struct Toy {
    pub name: &'static str,
    pub weight: f32,
    pub hidden: usize,
    pub filter: usize,
    /// The two words of its vocabulary.
    pub words: [&'static str; 2],
    /// The words that the weights say they were trained with, if not those.
    pub trained_with: Option<[&'static str; 2]>,
    pub license: Option<&'static str>,
    pub sample: bool,
}

pub const TOY: Toy = Toy {
    name: "it-encoder",
    weight: 1.0,
    hidden: 8,
    filter: 8,
    words: ["a", "b"],
    trained_with: None,
    license: None,
    sample: false,
};
pub const DECODER: Toy = Toy {
    name: "de-decoder",
    ..TOY
};
pub const RETRAINED: Toy = Toy { weight: 2.0, ..TOY };
pub const NEW_TOKENIZER: Toy = Toy {
    words: ["b", "a"],
    ..TOY
};
/// Four megabytes, which take a while to move.
pub const LARGE: Toy = Toy {
    filter: 60_000,
    ..TOY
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

    pub fn tokenizer(self) -> String {
        let [first, second] = self.words;
        let model = json!({
            "type": "WordPiece",
            "unk_token": "?",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {"<s>": 0, "</s>": 1, "?": 2, first: 3, second: 4},
        });
        json!({"pre_tokenizer": {"type": "Whitespace"}, "model": model}).to_string()
    }

    pub fn manifest(self) -> Manifest {
        let vocabulary = Vocabulary {
            kind: VocabularyKind::WordPiece,
            size: 5,
            normalization: Vec::new(),
            file: TOKENIZER_FILE.into(),
            sha256: sha256_hex(self.tokenizer().as_bytes()),
            special: SpecialIds {
                start: 0,
                end: 1,
                opening: None,
                closing: None,
                mask: None,
                unknown: Some(2),
                pad: None,
                markers: None,
            },
        };
        let (role, tiny) = match self.name.ends_with("-decoder") {
            true => (Role::Decoder, Size::Tiny.decoder()),
            false => (Role::Encoder, Size::Tiny.encoder()),
        };
        let mut architecture = Architecture {
            hidden: self.hidden,
            layers: 1,
            head_width: 2,
            filter: self.filter,
            ..tiny
        };
        if let Some(decoding) = &mut architecture.decoding {
            decoding.cross_width = self.hidden;
        }
        let side = Side {
            language: self.name[..2].into(),
            pair: None,
            vocabulary,
            architecture,
        };
        Manifest {
            format: FORMAT,
            name: self.name.into(),
            version: UNPUBLISHED,
            role,
            license: self.license.map(str::to_owned),
            sample: self.sample,
            intermediate: None,
            encoder: (role == Role::Encoder).then(|| side.clone()),
            decoder: (role == Role::Decoder).then_some(side),
            imported: None,
            training: None,
            parents: Vec::new(),
            scores: None,
            files: BTreeMap::new(),
        }
    }

    pub fn write_files(self, dir: &Path) -> io::Result<()> {
        let words = self.trained_with.unwrap_or(self.words);
        let (bound, path) = (Self { words, ..self }.manifest(), dir.join(WEIGHTS_FILE));
        blocks_model::write_weights(&bound, &path, |spec| Ok(vec![self.weight; spec.elements()]))?;
        fs::write(dir.join(TOKENIZER_FILE), self.tokenizer())
    }
}

/// Changes a file's last byte, and not its size.
pub fn flip_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}
