//! The cross-connection paper's layers and initialisations, freezing, and the baseline.

use std::collections::BTreeMap;
use std::fs;

use safetensors::SafeTensors;

use crate::common::{Sandbox, assert_contains};
use crate::task::QUICK;

const COMPOSE: &str = "compose --src it --tgt de";

impl Sandbox {
    /// The bytes of each tensor of a block.
    fn tensors(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let file = fs::read(self.path(&format!("blocks/{name}/model.safetensors"))).unwrap();
        let tensors = SafeTensors::deserialize(&file)
            .unwrap()
            .tensors()
            .into_iter();
        tensors
            .map(|(name, view)| (name, view.data().to_vec()))
            .collect()
    }

    /// The names of a translator's tensors that equal those of `it-encoder` and `de-decoder`, and of the others.
    fn kept_and_changed(&self, name: &str) -> (Vec<String>, Vec<String>) {
        let mut blocks = self.tensors("it-encoder");
        blocks.extend(self.tensors("de-decoder"));
        let model = self.tensors(name);
        model
            .keys()
            .cloned()
            .partition(|name| blocks.get(name) == model.get(name))
    }
}

#[test]
fn every_layer_and_every_initialisation_learns_the_task() {
    let sandbox = Sandbox::with_blocks(20);
    for flags in [
        "--il ffn64 --init enc2enc",
        "--il 2ffn64 --init enc2rnd",
        "--il attn --init rnd2dec",
        "--il encoder64 --init rnd2enc",
        "--il dense --random-cross-attention",
    ] {
        let run = sandbox.json(&format!(
            "{COMPOSE} {flags} --max-steps 70 --dropout 0 --beam 1 --force"
        ));
        let [right, wrong] =
            ["dev_loss", "dev_loss_with_wrong_sources"].map(|key| run[key].as_f64().unwrap());
        assert!(wrong > right + 0.5, "{flags}: {run}");
    }
}

#[test]
fn an_encoder_serves_as_the_decoder_and_only_what_is_needed_is_pretrained() {
    let sandbox = Sandbox::with_task();
    let run = sandbox.json(&format!("{COMPOSE} --init enc2rnd {QUICK}"));
    assert_eq!(
        Vec::from_iter(run["pretraining"].as_object().unwrap().keys()),
        ["it"]
    );
    assert!(!sandbox.has_block("de-decoder"));

    sandbox.ok(&format!(
        "{COMPOSE} --init enc2enc {QUICK} --freeze decoder"
    ));
    let (block, model) = (
        sandbox.tensors("de-encoder"),
        sandbox.tensors("it-de-enc2enc"),
    );
    for (name, values) in &block {
        assert!(
            model[&name.replace("encoder.", "decoder.")] == *values,
            "{name}"
        );
    }
    let parents = sandbox.manifest("it-de-enc2enc").parents;
    let parents = Vec::from_iter(
        parents
            .iter()
            .map(|it| format!("{} as {}", it.name, it.role)),
    );
    assert_eq!(parents, ["it-encoder as encoder", "de-encoder as decoder"]);
    assert_contains(
        &sandbox.fail("compose --src it --tgt de-encoder"),
        "`--init enc2enc` makes a decoder of an encoder",
    );
}

#[test]
fn a_translator_of_any_mode_is_composed_again_bit_for_bit() {
    let sandbox = Sandbox::with_blocks(1);
    for flags in [
        "--init enc2enc --il attn --freeze embeddings,encoder --freeze-steps 1",
        "--init rnd2dec --random-cross-attention --max-pairs 90",
        "--init rnd2rnd --il 2ffn8",
        "--init enc2rnd --il dense --preset paper --batch-tokens 64",
    ] {
        sandbox.ok(&format!(
            "{COMPOSE} {flags} --max-steps 3 --beam 1 --name first --force"
        ));
        sandbox.ok("compose --like first --beam 1 --name again --force");
        let [first, again] = ["first", "again"].map(|name| sandbox.manifest(name));
        assert_eq!(
            (first.files, first.training),
            (again.files, again.training),
            "{flags}"
        );
    }
    assert_contains(
        &sandbox.fail("compose --like first --init enc2dec"),
        "came from no block",
    );
}

#[test]
fn what_is_frozen_stays_as_its_block_has_it_until_it_thaws() {
    let sandbox = Sandbox::with_blocks(1);
    type IsFrozen = fn(&str) -> bool;
    let cases: [(&str, IsFrozen); 5] = [
        ("embeddings", |name| name.ends_with("embedding.tokens")),
        ("encoder", |name| name.starts_with("encoder")),
        ("decoder --optimizer adam", |name| {
            name.starts_with("decoder")
        }),
        ("all-but-cross", |name| {
            !name.contains("cross") && !name.starts_with("intermediate")
        }),
        ("encoder,decoder --freeze-steps 2", |_| false),
    ];
    for (flags, is_frozen) in cases {
        sandbox.ok(&format!(
            "{COMPOSE} --freeze {flags} --max-steps 6 --beam 1 --force"
        ));
        let (kept, changed) = sandbox.kept_and_changed("it-de");
        assert!(kept.iter().all(|name| is_frozen(name)), "{flags}: {kept:?}");
        assert!(
            !changed.iter().any(|name| is_frozen(name)),
            "{flags}: {changed:?}"
        );
    }
    assert_contains(
        &sandbox.ok("info it-de").stdout,
        "encoder, decoder, for the first 2 steps",
    );
    for (flags, error) in [
        (
            "--freeze encoder,decoder --il none",
            "leaves nothing to train",
        ),
        ("--freeze decoder --init enc2rnd", "has nothing to freeze"),
    ] {
        assert_contains(&sandbox.fail(&format!("{COMPOSE} {flags} --force")), error);
    }
}

#[test]
fn the_baseline_is_the_run_from_random_weights_and_the_gain_is_over_it() {
    let sandbox = Sandbox::with_blocks(20);
    let flags = "--max-steps 40 --beam 1";
    let run = sandbox.json(&format!("{COMPOSE} --baseline {flags}"));
    let alone = sandbox.json(&format!("{COMPOSE} --init rnd2rnd --name alone {flags}"));
    assert_eq!(
        sandbox.manifest("it-de-rnd2rnd").digest(),
        sandbox.manifest("alone").digest()
    );
    assert_eq!(run["baseline"]["bleu"], alone["bleu"]);
    let figure = |pointer| run.pointer(pointer).unwrap().as_f64().unwrap();
    assert_eq!(
        figure("/baseline/gain/bleu"),
        figure("/bleu") - figure("/baseline/bleu")
    );

    for side in ["it", "de"] {
        fs::remove_file(sandbox.path(&format!("data/test.it-de.{side}"))).unwrap();
    }
    assert_contains(
        &sandbox.fail(&format!("{COMPOSE} --baseline {QUICK}")),
        "already holds work",
    );
    let said = sandbox
        .ok(&format!("{COMPOSE} --baseline {QUICK} --name b"))
        .stdout;
    assert_contains(&said, "From random weights (b-rnd2rnd)");
    assert_contains(&said, "on the dev set\nThe blocks ");
}

#[test]
fn pairs_and_epochs_can_be_limited() {
    let sandbox = Sandbox::with_task();
    let plan = |flags| {
        let command =
            format!("{COMPOSE} --init rnd2rnd --batch-tokens 50 --max-epochs 3 --dry-run {flags}");
        let stage = sandbox.json(&command)["plan"]["stages"][0].take();
        [&stage["sentences"], &stage["steps"]].map(|count| count.as_u64().unwrap())
    };
    // Each sentence is four words and an end token.
    assert_eq!(
        [plan(""), plan("--max-pairs 200"), plan("--max-steps 7")],
        [[600, 180], [200, 60], [600, 7]]
    );
}
