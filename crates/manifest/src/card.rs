//! A block in words: the facts that its model card and `blocks info` both give.

use crate::{Manifest, Role, Side};

impl Manifest {
    /// What a reader wants to know, as `(heading, text)` rows.
    pub fn facts(&self) -> Vec<(String, String)> {
        let mut facts = Vec::new();
        let mut add = |heading: &str, text: String| facts.push((heading.to_owned(), text));
        add("role", self.role.to_string());
        if self.sample {
            add("sample", "trained on the synthetic sample: of no use on real text, and no measure of quality".into());
        }
        for (role, side) in self.sides() {
            add(&role.to_string(), describe(side));
        }
        if let Some(layer) = self.intermediate {
            add("intermediate", layer.to_string());
        }
        for parent in &self.parents {
            add(
                "parent",
                format!("{} (digest {:.12})", parent.label(), parent.digest),
            );
        }
        if let Some(run) = &self.training {
            let start = run
                .init
                .as_ref()
                .map(|init| format!(" from {init}"))
                .unwrap_or_default();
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
        add(
            "license",
            self.license.as_deref().unwrap_or("not stated").to_owned(),
        );
        add("digest", self.digest());
        facts
    }
}

fn describe(side: &Side) -> String {
    let (stack, vocabulary) = (&side.architecture, &side.vocabulary);
    format!(
        "{}: {} layers, hidden {}, {} heads, filter {}; {} {} tokens",
        side.language,
        stack.layers,
        stack.hidden,
        stack.heads,
        stack.filter,
        vocabulary.size,
        vocabulary.kind
    )
}

/// The block's `README.md`.
pub(crate) fn render(manifest: &Manifest) -> String {
    let name = &manifest.name;
    let languages = manifest.languages().join("` to `");
    let (summary, command) = match manifest.role {
        Role::Encoder => (
            "An encoder for",
            format!("compose --src {name} --tgt LANG --il ffn512"),
        ),
        Role::Decoder => (
            "A decoder for",
            format!("compose --src LANG --tgt {name} --il ffn512"),
        ),
        Role::Translator => ("A translator from", format!("translate {name} < input.txt")),
    };
    let rows: String = manifest
        .facts()
        .iter()
        .map(|(heading, text)| format!("| {heading} | {} |\n", text.replace('|', "\\|")))
        .collect();
    format!(
        "# {name}\n\n{summary} `{languages}`. This card is generated from `block.toml`.\n\n\
         ```sh\nblocks {command}\n```\n\n| | |\n|---|---|\n{rows}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture;

    #[test]
    fn only_real_scores_are_quoted() {
        let mut manifest = fixture::translator();
        assert!(render(&manifest).contains("BLEU 21.50"));
        manifest.sample = true;
        let card = render(&manifest);
        assert!(
            card.contains("synthetic sample") && !card.contains("BLEU"),
            "{card}"
        );
    }
}
