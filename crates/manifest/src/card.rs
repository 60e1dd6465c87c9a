//! A block in words: the facts that its model card and `blocks info` both give.

use crate::{Imported, Manifest, Part, Role, Side, Training};

impl Manifest {
    /// What a reader wants to know, as `(heading, text)` rows.
    pub fn facts(&self) -> Vec<(String, String)> {
        let mut facts = Vec::new();
        let mut add = |heading: &str, text: String| {
            facts.push((heading.to_owned(), text.replace(char::is_control, " ")));
        };
        add("role", self.role.to_string());
        if self.sample {
            add("sample", "trained on the synthetic sample: of no use on real text, and no measure of quality".into());
        }
        if self.is_rough() {
            add(
                "rough",
                "trained with a dictionary and no bitext: it translates much as word by word"
                    .into(),
            );
        }
        for (role, side) in self.sides() {
            add(&role.to_string(), describe(side));
        }
        if let Some(pair) = self.sides().find_map(|(_, side)| side.pair.as_ref()) {
            add("pair", pair.join("+"));
        }
        if let Some(layer) = self.intermediate {
            add("intermediate", layer.to_string());
        }
        if let Some(Imported { family, source, .. }) = &self.imported {
            let source = source.as_deref().unwrap_or("a local folder");
            add("imported", format!("a {family} model, from {source}"));
        }
        for parent in &self.parents {
            let source = parent
                .source
                .iter()
                .map(|source| format!(", from {source}"));
            let (label, source) = (parent.label(), source.collect::<String>());
            add(
                "parent",
                format!("{label} (digest {:.12}){source}", parent.digest),
            );
        }
        if let Some(run) = &self.training {
            let start = run
                .init
                .as_ref()
                .map(|init| format!(" from {init}"))
                .unwrap_or_default();
            let start = match run.random_cross_attention {
                true => start + " with random cross-attention",
                false => start,
            };
            add(
                "training",
                format!(
                    "{}{start}, {} steps of {}, {} target tokens, seed {}, dev loss {:.3}",
                    run.objective,
                    run.steps,
                    run.optimizer,
                    run.tokens_seen,
                    run.seed,
                    run.dev_loss
                ),
            );
            if let Some(hash) = run.data.get(Training::DICTIONARY) {
                let information = run.information.as_deref().unwrap_or("translation");
                add("dictionary", format!("{information} (SHA-256 {hash:.12})"));
            }
            if let Some(bridge) = &run.bridge
                && let Some(hash) = bridge.data.get(Training::DICTIONARY)
            {
                add(
                    "bridge",
                    format!(
                        "{} steps with a dictionary (SHA-256 {hash:.12})",
                        bridge.steps
                    ),
                );
            }
            if !run.frozen.is_empty() {
                let parts = Vec::from_iter(run.frozen.iter().map(Part::to_string)).join(", ");
                let span = (run.frozen_steps).map(|steps| format!("for the first {steps} steps"));
                let span = span.as_deref().unwrap_or("throughout");
                add("frozen", format!("{parts}, {span}"));
            }
        }
        if let Some(scores) = self.scores.as_ref().filter(|_| !self.sample) {
            add(
                "scores",
                format!(
                    "BLEU {:.2}, chrF {:.2} on {} sentences",
                    scores.bleu, scores.chrf, scores.sentences
                ),
            );
            add("signature", scores.signature.clone());
        }
        let stated = |license: &Option<String>| license.clone().unwrap_or("not stated".into());
        add("license", stated(&self.license));
        for parent in &self.parents {
            let (license, label) = (stated(&parent.license), parent.label());
            add("inherited license", format!("{license} ({label})"));
        }
        add("digest", self.digest());
        facts
    }
}

fn describe(side: &Side) -> String {
    let (stack, vocabulary) = (&side.architecture, &side.vocabulary);
    format!(
        "{}: {} {}, hidden {}, {} heads, filter {}; {} {} tokens",
        side.language,
        stack.layers,
        if stack.layers == 1 { "layer" } else { "layers" },
        stack.hidden,
        stack.heads,
        stack.filter,
        vocabulary.size,
        vocabulary.kind
    )
}

impl Manifest {
    /// The block's `README.md`. Its example calls the block `reference`.
    pub fn card(&self, reference: &str) -> String {
        let (name, languages) = (&self.name, self.languages().join("` to `"));
        let (summary, command) = match self.role {
            Role::Encoder => (
                "An encoder for",
                format!("compose --src {reference} --tgt LANG --il ffn512"),
            ),
            Role::Decoder => (
                "A decoder for",
                format!("compose --src LANG --tgt {reference} --il ffn512"),
            ),
            Role::Translator => (
                "A translator from",
                format!("translate {reference} < input.txt"),
            ),
        };
        let rows: String = (self.facts().iter())
            .map(|(heading, text)| format!("| {heading} | {} |\n", markdown_text(text)))
            .collect();
        format!(
            "# {name}\n\n{summary} `{languages}`. This card is generated from `block.toml`.\n\n\
             ```sh\nblocks {command}\n```\n\n| | |\n|---|---|\n{rows}"
        )
    }
}

/// Text that Markdown shows as it is, within one cell of a table.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        escaped.extend(r"\`*_[]<>|&~$".contains(c).then_some('\\'));
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use crate::fixture;

    #[test]
    fn only_real_scores_are_quoted() {
        let mut manifest = fixture::translator();
        assert!(manifest.card("it-de").contains("BLEU 21.50"));
        manifest.sample = true;
        let card = manifest.card("it-de");
        assert!(
            card.contains("synthetic sample") && !card.contains("BLEU"),
            "{card}"
        );
    }

    #[test]
    fn a_manifests_text_stays_text() {
        let mut manifest = fixture::translator();
        manifest.license = Some("<b>|\n# [x](y)".into());
        assert!(
            manifest
                .card("it-de")
                .contains(r"| license | \<b\>\| # \[x\](y) |")
        );
    }
}
