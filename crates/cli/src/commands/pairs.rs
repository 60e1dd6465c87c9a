//! `blocks pairs`: the directions that the blocks at hand can make, and which are trained.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use blocks_manifest::{Manifest, Role, same_language};
use serde::Serialize;
use serde_json::json;

use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {}

#[derive(Default, Serialize)]
struct Direction {
    source: String,
    target: String,
    /// `None` where only a translator is at hand.
    encoder: Option<String>,
    decoder: Option<String>,
    trained: bool,
    translators: Vec<Translator>,
}

#[derive(Serialize)]
struct Translator {
    name: String,
    trained: bool,
    sample: bool,
    bleu: Option<f64>,
}

pub fn run(_: Args, global: &Global) -> Result<()> {
    let directions = directions(&at_hand(&Workspace::or_registry(global)?)?);
    if global.json {
        return ui::print_json(&json!({"pairs": directions}));
    }
    if directions.is_empty() {
        ui::note(
            "a direction takes one language's encoder and another's decoder; `blocks pretrain` and `blocks pull` bring them",
        );
        return Ok(());
    }
    let mut rows = vec![["PAIR", "ENCODER", "DECODER", "TRANSLATORS"].map(String::from)];
    rows.extend(directions.iter().map(Direction::row));
    ui::print_table(&rows)?;
    let trained = directions.iter().filter(|it| it.trained).count();
    ui::note(format_args!("trained: {trained} of {}", directions.len()));
    Ok(())
}

/// What each name means, where it means anything.
fn at_hand(workspace: &Workspace) -> Result<Vec<Manifest>> {
    let index = workspace.registry().index()?;
    let mut names: BTreeSet<_> = workspace.block_names()?;
    let usable = index.releases().iter().filter(|release| !release.yanked);
    names.extend(usable.map(|release| release.name.clone()));
    let open = |name: &String| match workspace.by_name(name, None, &index) {
        Ok(resolved) => Some(resolved.block.manifest),
        Err(_) => {
            ui::warn_of_unusable(name);
            None
        }
    };
    Ok(names.iter().filter_map(open).collect())
}

fn directions(blocks: &[Manifest]) -> Vec<Direction> {
    let [encoders, decoders] = [Role::Encoder, Role::Decoder].map(|role| by_language(blocks, role));
    let mut directions = BTreeMap::new();
    let new = |source: &String, target: &String| Direction {
        source: source.clone(),
        target: target.clone(),
        encoder: encoders.get(source).cloned(),
        decoder: decoders.get(target).cloned(),
        ..Direction::default()
    };
    for source in encoders.keys() {
        for target in decoders.keys().filter(|it| !same_language(source, it)) {
            directions.insert(vec![source.clone(), target.clone()], new(source, target));
        }
    }
    for model in blocks.iter().filter(|it| it.role == Role::Translator) {
        let entry = directions.entry(model.languages());
        let direction = entry.or_insert_with_key(|languages| new(&languages[0], &languages[1]));
        direction.trained |= !model.is_untrained();
        direction.translators.push(Translator {
            name: model.label(),
            trained: !model.is_untrained(),
            sample: model.sample,
            bleu: model.scores.as_ref().map(|scores| scores.bleu),
        });
    }
    directions.into_values().collect()
}

/// One block a language: a real one before the sample's, then the one that `--src LANG` takes,
/// then the one that `--src A+B` does.
fn by_language(blocks: &[Manifest], role: Role) -> BTreeMap<String, String> {
    let mut blocks: Vec<_> = blocks.iter().filter(|it| it.role == role).collect();
    let language = |block: &Manifest| block.languages().remove(0);
    let pair = |block: &Manifest| {
        block
            .sides()
            .find_map(|(_, side)| Some(side.pair.as_ref()?.join("+")))
    };
    blocks.sort_by_cached_key(|it| {
        let is_named = |stem: String| it.name == format!("{stem}-{role}");
        (
            !it.sample,
            is_named(language(it)),
            pair(it).is_some_and(is_named),
        )
    });
    blocks.iter().map(|it| (language(it), it.label())).collect()
}

impl Direction {
    fn row(&self) -> [String; 4] {
        let translators = self.translators.iter().map(|it| match it {
            Translator { trained: false, .. } => format!("{} (not fine-tuned)", it.name),
            Translator { sample: true, .. } => format!("{} (sample)", it.name),
            Translator {
                bleu: Some(bleu), ..
            } => format!("{} (BLEU {bleu:.1})", it.name),
            _ => it.name.clone(),
        });
        let translators = translators.reduce(|all, next| format!("{all}, {next}"));
        let [encoder, decoder, translators] =
            [self.encoder.clone(), self.decoder.clone(), translators]
                .map(|cell| cell.unwrap_or("-".to_owned()));
        [
            format!("{}-{}", self.source, self.target),
            encoder,
            decoder,
            translators,
        ]
    }
}
