//! `blocks init`: a workspace, from files embedded in the binary.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::workspace::{BLOCKS_DIR, RECIPES_DIR, REGISTRY_DIR, SAMPLE_DIR};
use crate::{Global, ui};

pub static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../manifests");
static SAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../data/sample");
const BLOCKS_README: &[u8] = include_bytes!("../../../../blocks/README.md");
const REGISTRY_README: &[u8] = include_bytes!("../../../../registry/README.md");
const GITIGNORE: &str = "\
*.safetensors
*.report.html
/blocks/*
!/blocks/README.md
/registry/*
!/registry/README.md
/data/*
!/data/sample
";
const NEXT_COMMAND: &str = "blocks compose --src it --tgt de --il ffn512";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to make it; files that exist are kept
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(Args { dir }: Args, global: &Global) -> Result<()> {
    let (kept, created): (Vec<_>, Vec<_>) = template()
        .into_iter()
        .partition(|(file, _)| dir.join(file).exists());
    for (file, content) in &created {
        let path = dir.join(file);
        fs::create_dir_all(path.parent().unwrap_or(&dir))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    let root = dir
        .canonicalize()
        .with_context(|| format!("cannot read {}", dir.display()))?;
    if created.is_empty() {
        ui::status(
            "Unchanged",
            format_args!("{} is already a workspace", root.display()),
        );
    } else {
        ui::status("Created", format_args!("a workspace in {}", root.display()));
        if !kept.is_empty() {
            ui::note(format_args!(
                "files that were already there are unchanged: {}",
                kept.len()
            ));
        }
    }
    let place = if dir == Path::new(".") {
        ""
    } else {
        "in that folder, run "
    };
    ui::status("Next", format_args!("{place}{NEXT_COMMAND}"));

    if global.json {
        let [created, kept] =
            [created, kept].map(|files| Vec::from_iter(files.into_iter().map(|(file, _)| file)));
        ui::print_json(
            &json!({"root": root.display().to_string(), "created": created, "kept": kept}),
        )?;
    }
    Ok(())
}

/// Each file of a new workspace, by its path from the root.
fn template() -> Vec<(PathBuf, &'static [u8])> {
    let mut files = vec![
        (PathBuf::from(".gitignore"), GITIGNORE.as_bytes()),
        (Path::new(BLOCKS_DIR).join("README.md"), BLOCKS_README),
        (Path::new(REGISTRY_DIR).join("README.md"), REGISTRY_README),
    ];
    add_folder(&RECIPES, Path::new(RECIPES_DIR), &mut files);
    add_folder(&SAMPLE, Path::new(SAMPLE_DIR), &mut files);
    files
}

fn add_folder(folder: &'static Dir, place: &Path, files: &mut Vec<(PathBuf, &'static [u8])>) {
    files.extend(
        folder
            .files()
            .map(|file| (place.join(file.path()), file.contents())),
    );
    for inner in folder.dirs() {
        add_folder(inner, place, files);
    }
}
