//! `blocks pull`: from the Hub, or a folder, into the registry.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use blocks_manifest::{Role, parse_language};
use blocks_registry::{HubReference, Release};
use serde::Serialize;
use serde_json::json;

use crate::offer::Wish;
use crate::workspace::Workspace;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// `hf:OWNER/REPO[/NAME][@REV]` or a folder, with blocks or a transformers model in it
    source: String,
    /// The model's language, or its encoder's and its decoder's, as `en,de` [default: its card's]
    #[arg(long, value_name = "LANG", value_delimiter = ',', value_parser = parse_language)]
    lang: Vec<String>,
    /// Name the blocks STEM-encoder and STEM-decoder [default: OWNER/REPO]
    #[arg(long, value_name = "STEM")]
    name: Option<String>,
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    release: Release,
    new: bool,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let (workspace, source) = (Workspace::or_registry(global)?, &args.source);
    ensure!(
        args.lang.len() <= 2,
        "`--lang` takes one language, or the encoder's and the decoder's"
    );
    let wish = Wish {
        role: None,
        languages: &args.lang,
        stem: args.name.as_deref(),
    };
    let offers = if source.starts_with(HubReference::PREFIX) {
        wish.on_hub(&source.parse()?)?
    } else if Path::new(source).is_dir() {
        wish.in_folder(Path::new(source))?
    } else {
        bail!(
            "`{source}` is neither a folder nor a reference to the Hub\nhint: write a repository as `hf:OWNER/REPO`"
        );
    };
    let mut pulled = Vec::new();
    for offer in offers {
        let publication = offer.pull(workspace.registry())?;
        ui::warn_if_yanked(&publication.release);
        pulled.push(Outcome {
            release: publication.release,
            new: publication.is_new,
        });
    }
    ui::status("Next", next_command(&pulled));
    if global.json {
        ui::print_json(&json!({"blocks": pulled}))?;
    }
    Ok(())
}

fn next_command(pulled: &[Outcome]) -> String {
    let label = |role| {
        let found = pulled.iter().find(|it| it.release.role == role);
        found.map(|it| it.release.label())
    };
    if let Some(translator) = label(Role::Translator) {
        return format!("blocks translate {translator} < input.txt");
    }
    let [source, target] =
        [Role::Encoder, Role::Decoder].map(|role| label(role).unwrap_or("LANG".to_owned()));
    format!("blocks compose --src {source} --tgt {target} --train SOURCE TARGET")
}
