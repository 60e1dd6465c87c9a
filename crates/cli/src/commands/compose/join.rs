//! `--max-steps 0` with no text: two blocks put together as they are.

use anyhow::Result;
use blocks_kernels::Device;
use blocks_manifest::{Manifest, Role};
use blocks_model::Transformer;
use serde_json::json;

use super::halves::{Half, assemble};
use super::parents::Parents;
use super::parts::Parts;
use super::unused::check_unused_flags;
use super::{Args, results};
use crate::data::Seen;
use crate::training::{DEFAULT_SEED, Destination, Overwrite, new_manifest};
use crate::workspace::Workspace;
use crate::{Global, ui};

pub fn run(
    parts: Parts,
    args: &Args,
    workspace: &Workspace,
    device: &Device,
    global: &Global,
) -> Result<()> {
    check_unused_flags(args, &parts.wanted)?;
    let name = args.name(parts.languages())?;
    let destination = Destination::claim(
        workspace,
        &name,
        &Overwrite::new(&args.training, false, Vec::new()),
    )?;
    let open = |at: usize| {
        let half = &parts.wanted[at];
        Half::open(half.found.as_ref().expect("both are blocks"), half)
    };
    let (blueprint, tokenizers) = assemble([open(0)?, open(1)?], args, &parts.wanted);
    let parents = Parents::fetch(&parts.wanted, workspace)?;
    let manifest = Manifest {
        license: args.training.license.clone(),
        parents: parents.records.clone(),
        ..new_manifest(&name, Role::Translator, &blueprint, false)
    };
    let seed = args.training.seed.unwrap_or(DEFAULT_SEED);
    let model = Transformer::composed(device, blueprint, args.origin(), seed, &parents.blocks())?;
    let seen = Seen::by(workspace, parents.manifests());
    destination.write(
        workspace,
        manifest,
        &model,
        &tokenizers.each_ref(),
        |block| seen.record(workspace, block),
    )?;
    ui::note("it is not fine-tuned, so it translates only if its halves were trained together");
    results::suggest_translating(&name);
    if global.json {
        ui::print_json(
            &json!({"name": name, "sample": false, "parents": parents.records, "steps": 0}),
        )?;
    }
    Ok(())
}
