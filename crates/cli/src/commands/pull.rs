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
    #[arg(long, value_name = "LANG", value_delimiter = ',')]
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
    // `en-de` is English as spoken in Germany, and far more likely meant as a pair.
    for typed in &args.lang {
        if let Some((first, second)) = typed.split_once('-') {
            ensure!(
                second.len() != 2 || second != second.to_lowercase(),
                "`--lang {typed}` could be a pair or a region\nhint: write `{first},{second}` for an encoder's and a decoder's languages, or `{first}-{}`",
                second.to_uppercase()
            );
        }
    }
    let languages = args.lang.iter().map(|typed| parse_language(typed));
    let wish = Wish {
        role: None,
        languages: &languages.collect::<Result<Vec<_>, _>>()?,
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
