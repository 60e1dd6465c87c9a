//! A block's tensors, each made from those of a checkpoint.

use blocks_manifest::{Manifest, Role, Side};
use blocks_model::{TensorKind, TensorSpec};

use crate::checkpoint::CONFIG_FILE;
use crate::names::{Names, OUTPUT_BIAS, OUTPUT_TOKENS, TOKEN_TYPES, UNUSED};
use crate::shards::Shards;
use crate::{Checkpoint, Family, Result};

/// Fixed, so that everyone who imports a checkpoint gets the same digest.
const SEED: u64 = 1;

pub(crate) struct Conversion<'a> {
    checkpoint: &'a Checkpoint,
    shards: Shards<'a>,
    names: &'static Names,
    role: Role,
    side: &'a Side,
    has_new_cross_attention: bool,
}

impl<'a> Conversion<'a> {
    pub fn new(checkpoint: &'a Checkpoint, manifest: &'a Manifest) -> Result<Self> {
        let (role, side) = manifest.sides().next().expect("a block has a side");
        Ok(Self {
            checkpoint,
            shards: Shards::open(checkpoint)?,
            names: Names::of(checkpoint.family, role),
            role,
            side,
            has_new_cross_attention: checkpoint.family == Family::Gpt2
                && !checkpoint.setting("add_cross_attention", false)?,
        })
    }

    pub fn values(&mut self, spec: &TensorSpec) -> Result<Vec<f32>> {
        let (_, name) = spec.name.split_once('.').expect("a stack's name leads");
        match name {
            "embedding.tokens" => self.token_table(spec),
            "embedding.positions" => self.positions(name, spec),
            "position_bias" => self.table(name, spec),
            // Some releases of transformers save T5 1.1 with a tied table after all.
            "output.tokens"
                if !self.shards.has(OUTPUT_TOKENS)
                    && self.checkpoint.setting("tie_word_embeddings", true)? =>
            {
                self.token_table(spec)
            }
            "output.tokens" => self.a_row_a_token(OUTPUT_TOKENS, spec.cols),
            "output.bias" if self.shards.has(OUTPUT_BIAS) => self.a_row_a_token(OUTPUT_BIAS, 1),
            "output.bias" => Ok(vec![0.0; spec.cols]),
            // It starts by adding nothing, so the decoder is still the language model that it was.
            _ if self.has_new_cross_attention && name.contains(".cross_attention.") => {
                Ok(match name.contains(".output.") {
                    true => vec![0.0; spec.elements()],
                    false => spec.initial_values(SEED),
                })
            }
            _ => self.of_module(name, spec),
        }
    }

    /// A layer's tensor that has no place here means that the model computes something else.
    pub fn check_all_used(&self) -> Result<()> {
        let layers = self.for_stack(self.names.layers);
        let matters = |name: &&str| {
            name.starts_with(&layers) && !UNUSED.iter().any(|unused| name.ends_with(unused))
        };
        match self.shards.unread().find(matters) {
            None => Ok(()),
            Some(name) => Err(self.checkpoint.refusal(format_args!(
                "its weights have a tensor `{name}`, for which the model in {CONFIG_FILE} has no place"
            ))),
        }
    }

    fn for_stack(&self, name: &str) -> String {
        name.replace("{stack}", &self.role.to_string())
    }

    /// Their modules that make up one of ours.
    fn modules(&self, ours: &str) -> Vec<String> {
        const COMPLETE: &str = "a family's table names each of its modules";
        let in_layer = ours.strip_prefix("layers.");
        let Some((number, ours)) = in_layer.and_then(|rest| rest.split_once('.')) else {
            let row = self.names.outside.iter().find(|row| row.0 == ours);
            return vec![self.for_stack(row.expect(COMPLETE).1)];
        };
        let row = self.names.in_layer.iter().find(|row| row.0 == ours);
        let layers = self.for_stack(self.names.layers);
        let suffixes: &[&str] = match ours {
            "feed_forward.input" if self.side.architecture.gated => &["_0", "_1"],
            _ => &[""],
        };
        let mut modules = Vec::new();
        for theirs in row.expect(COMPLETE).1 {
            let name = |suffix| format!("{layers}{number}.{theirs}{suffix}");
            modules.extend(suffixes.iter().map(name));
        }
        modules
    }

    /// A weight, a bias, or a norm's gain or shift.
    fn of_module(&mut self, name: &str, spec: &TensorSpec) -> Result<Vec<f32>> {
        let (module, leaf) = name.rsplit_once('.').expect("a module's name leads");
        let leaf = match leaf {
            "weight" | "gain" => "weight",
            _ => "bias",
        };
        let modules = self.modules(module);
        let (rows, cols) = (spec.rows, spec.cols / modules.len());
        let (shape, turned) = match spec.kind {
            TensorKind::Vector => (vec![cols], false),
            _ if self.names.turned => (vec![cols, rows], true),
            _ => (vec![rows, cols], false),
        };
        let mut parts = Vec::new();
        for module in modules {
            let part = self.shards.read(&format!("{module}.{leaf}"), &shape)?;
            parts.push(match turned {
                true => blocks_model::transpose(&part, rows),
                false => part,
            });
        }
        let mut values = Vec::with_capacity(spec.elements());
        for row in 0..rows {
            for part in &parts {
                values.extend_from_slice(&part[row * cols..][..cols]);
            }
        }
        Ok(values)
    }

    fn table(&mut self, name: &str, spec: &TensorSpec) -> Result<Vec<f32>> {
        let theirs = format!("{}.weight", self.modules(name)[0]);
        self.shards.read(&theirs, &spec.shape())
    }

    /// A sentence's tokens are all of the first type, so that vector joins each position's.
    fn positions(&mut self, name: &str, spec: &TensorSpec) -> Result<Vec<f32>> {
        let mut positions = self.table(name, spec)?;
        if self.shards.has(TOKEN_TYPES) {
            let count = self.checkpoint.setting("type_vocab_size", 2)?;
            let types = self.shards.read(TOKEN_TYPES, &[count, spec.cols])?;
            for position in positions.chunks_mut(spec.cols) {
                (position.iter_mut().zip(&types)).for_each(|(sum, added)| *sum += added);
            }
        }
        Ok(positions)
    }

    fn token_table(&mut self, spec: &TensorSpec) -> Result<Vec<f32>> {
        let names = self.names.tokens.iter().map(|name| self.for_stack(name));
        let names: Vec<_> = names.collect();
        let name = names.iter().find(|name| self.shards.has(name));
        let name = name.unwrap_or(&names[0]);
        let table = self.a_row_a_token(name, spec.cols)?;
        let decoding = self.side.architecture.decoding.as_ref();
        if decoding.is_some_and(|decoding| decoding.tied_output)
            && self.shards.has(OUTPUT_TOKENS)
            && self.a_row_a_token(OUTPUT_TOKENS, spec.cols)? != table
        {
            return Err(self.checkpoint.refusal(format_args!(
                "{CONFIG_FILE} ties `{OUTPUT_TOKENS}` to `{name}`, and the two differ\n\
                 hint: if they were trained apart, set `tie_word_embeddings` to false in a copy of the folder"
            )));
        }
        Ok(table)
    }

    /// Tables are often rounded up past the tokenizer's last id. A few lack a row for a final
    /// mask or padding token, which nothing here reads; it gets the mean row.
    fn a_row_a_token(&mut self, name: &str, width: usize) -> Result<Vec<f32>> {
        let vocabulary = &self.side.vocabulary;
        let shape = self.shards.shape(name)?;
        let rows = shape.iter().product::<usize>() / width;
        let expected = match width {
            1 => [1, rows],
            _ => [shape.first().copied().unwrap_or(0), width],
        };
        let mut values = self.shards.read(name, &expected)?;
        let idle = [vocabulary.special.mask, vocabulary.special.pad];
        if !(rows..vocabulary.size).all(|id| idle.contains(&Some(id as u32))) {
            return Err(self.checkpoint.refusal(format_args!(
                "its tokenizer has {} tokens, and `{name}` has values for {rows}\n\
                 hint: check that the tokenizer's files are this model's own",
                vocabulary.size
            )));
        }
        if rows < vocabulary.size {
            let sum = |col: usize| values.iter().skip(col).step_by(width).sum::<f32>();
            let mean: Vec<_> = (0..width).map(|col| sum(col) / rows as f32).collect();
            values.extend(mean.repeat(vocabulary.size - rows));
        }
        values.truncate(vocabulary.size * width);
        Ok(values)
    }
}
