//! The model card at the top of a repository, which the Hub shows and searches.

use std::collections::BTreeSet;

use blocks_hub::RepoId;
use blocks_manifest::{Manifest, Role, markdown_text};
use serde_json::json;

/// A card without this line is someone's own writing, and is left alone.
pub(super) const MARK: &str =
    "<!-- Written by `blocks publish`. Delete this line to keep your own edits. -->";

/// The Hub refuses a card whose licence is not on its list, where `other` stands for the rest.
const HUB_LICENSES: [&str; 14] = [
    "agpl-3.0",
    "apache-2.0",
    "bsd-2-clause",
    "bsd-3-clause",
    "cc-by-4.0",
    "cc-by-nc-4.0",
    "cc-by-nc-sa-4.0",
    "cc-by-sa-4.0",
    "cc0-1.0",
    "gpl-3.0",
    "lgpl-3.0",
    "mit",
    "mpl-2.0",
    "unlicense",
];

pub(super) fn render(repo: &RepoId, blocks: &[Manifest]) -> String {
    let tags = blocks.iter().flat_map(Manifest::languages);
    let primary = |tag: String| tag.split('-').next().map(str::to_lowercase);
    let languages: BTreeSet<_> = tags.filter_map(primary).collect();
    // JSON is YAML, and its quotes keep Norwegian from being `false`.
    let mut header = format!("library_name: blocks\nlanguage: {}\n", json!(languages));
    if blocks.iter().any(|block| block.role == Role::Translator) {
        header += "pipeline_tag: translation\n";
    }
    if let Some(license) = common_license(blocks) {
        header += &format!("license: {license}\n");
    }
    let rows: String = blocks.iter().map(row).collect();
    format!(
        "---\n{header}---\n{MARK}\n\n# {}\n\n\
         Pre-trained encoders, decoders and translators for `blocks`. Each folder has a block and its own card.\n\n\
         ```sh\nblocks pull hf:{repo}\n```\n\n\
         | Block | Version | Role | Languages | Licence |\n|---|---|---|---|---|\n{rows}",
        markdown_text(repo.name())
    )
}

/// One licence stands for the repository only if every block and every parent has it.
fn common_license(blocks: &[Manifest]) -> Option<&'static str> {
    let parents = blocks.iter().flat_map(|block| &block.parents);
    let inherited = parents
        .filter_map(|parent| parent.license.as_ref())
        .map(Some);
    let own = blocks.iter().map(|block| block.license.as_ref());
    let licenses: BTreeSet<_> = own.chain(inherited).collect();
    match Vec::from_iter(licenses).as_slice() {
        [None] => None,
        [Some(only)] => (HUB_LICENSES.into_iter())
            .find(|id| id.eq_ignore_ascii_case(only))
            .or(Some("other")),
        _ => Some("other"),
    }
}

fn row(block: &Manifest) -> String {
    let Manifest {
        name,
        version,
        role,
        ..
    } = block;
    format!(
        "| [{}](./{name}/README.md) | {version} | {role} | {} | {} |\n",
        markdown_text(name),
        block.languages().join(" to "),
        markdown_text(block.license.as_deref().unwrap_or("not stated"))
    )
}
