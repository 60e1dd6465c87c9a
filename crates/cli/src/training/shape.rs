//! What a stage trains: which tensors there are, where they start, and which stay there.

use anyhow::{Result, ensure};
use blocks_manifest::{Init, Origin, Part};
use blocks_model::Blueprint;
use blocks_train::Frozen;

#[derive(Clone)]
pub struct Shape {
    pub blueprint: Blueprint,
    pub origin: Origin,
    pub frozen_parts: Vec<Part>,
    /// `None` for the whole run.
    pub frozen_steps: Option<u64>,
}

impl Shape {
    pub fn random(blueprint: Blueprint) -> Self {
        Self {
            blueprint,
            origin: Init::Rnd2rnd.into(),
            frozen_parts: Vec::new(),
            frozen_steps: None,
        }
    }

    pub fn frozen(&self) -> Result<Frozen> {
        let layout = self.blueprint.layout()?;
        let names = layout.tensors().iter().map(|spec| spec.name.clone());
        let held = names
            .clone()
            .filter(|name| self.origin.freezes(&self.frozen_parts, name));
        let frozen = Frozen {
            tensors: held.collect(),
            steps: self.frozen_steps,
        };
        ensure!(
            frozen.tensors.len() < names.len(),
            "`--freeze` leaves nothing to train\nhint: add a layer, such as `--il ffn512`, or freeze `all-but-cross`"
        );
        Ok(frozen)
    }
}
