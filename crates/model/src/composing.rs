//! A new model from blocks: the cross-connection, and the paper's other initialisations.

use blocks_kernels::Device;
use blocks_manifest::{Block, Init, Origin, Role, Side, WeightsFile};

use crate::weights::open_checked;
use crate::{Blueprint, Error, Result, Transformer};

impl Transformer {
    pub fn random(device: &Device, blueprint: Blueprint, seed: u64) -> Result<Self> {
        Self::composed(device, blueprint, Init::Rnd2rnd.into(), seed, &[])
    }

    /// A model with its parents' tensors, and new ones where `origin` takes none. `parents` has a
    /// block for each half that is not random, the encoder's first. Their files are checked before
    /// anything is allocated, so a manifest alone cannot exhaust memory.
    pub fn composed(
        device: &Device,
        blueprint: Blueprint,
        origin: Origin,
        seed: u64,
        parents: &[&Block],
    ) -> Result<Self> {
        let halves = [Role::Encoder, Role::Decoder].into_iter();
        let halves = Vec::from_iter(halves.filter(|&half| origin.init.parent_role(half).is_some()));
        assert_eq!(
            halves.len(),
            parents.len(),
            "{} has a parent for each half that is not random",
            origin.init
        );
        let open = |(&half, block): (&Role, &&Block)| open_parent(&blueprint, origin, half, block);
        let files: Vec<_> = halves
            .iter()
            .zip(parents)
            .map(open)
            .collect::<Result<_>>()?;

        let mut model = Self::zeros(device, blueprint)?;
        model.parameters.assign(|spec| {
            let is_new = origin.source_of(&spec.name).is_none();
            is_new.then(|| match origin.random_layer {
                true => spec.random_values(seed),
                false => spec.initial_values(seed),
            })
        })?;
        for (half, mut file) in halves.into_iter().zip(files) {
            model.parameters.load(&mut file, |spec| {
                let (its_half, name) = origin.source_of(&spec.name)?;
                (its_half == half).then_some(name)
            })?;
        }
        Ok(model)
    }
}

/// The weights of a block, if it can be this half of the model.
fn open_parent(
    blueprint: &Blueprint,
    origin: Origin,
    half: Role,
    block: &Block,
) -> Result<WeightsFile> {
    let mut sides = block.manifest.sides();
    let side = sides.find(|&(role, _)| role == origin.init.block_role(half));
    let fits = side.is_some_and(|(_, side)| match half {
        Role::Encoder => interchangeable(side, &blueprint.encoder),
        _ => {
            let mut decoder = origin.decoder(side, &blueprint.encoder, blueprint.intermediate);
            decoder.share_embeddings(blueprint.decoder.shares_embeddings());
            interchangeable(&decoder, &blueprint.decoder)
        }
    });
    if !fits {
        let block = block.manifest.label();
        return Err(Error::OtherSide { block, role: half });
    }
    block.check_tokenizers()?;
    open_checked(block)
}

/// A translator keeps a block's tokenizer under another file name, and may take either language
/// of a joint block; nothing else may differ.
fn interchangeable(a: &Side, b: &Side) -> bool {
    a.architecture == b.architecture
        && a.vocabulary.sha256 == b.vocabulary.sha256
        && a.pair == b.pair
}
