"""Imported blocks against transformers: the catalogue's real models, and small random ones."""

import itertools
import json
import subprocess
import tomllib
from pathlib import Path

import pytest
import safetensors.torch
import small_models
import tokenizers
import torch
import transformers as tf

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

ROOT = Path(__file__).parents[2]
CATALOGUE = tomllib.loads((ROOT / "registry/catalogue.toml").read_text())["checkpoint"]
TOLERANCE = 1e-3
SOURCES = ["Der König sieht die Katze.", "Ja!", "Wir haben 3,50 Euro für das Brot bezahlt. " * 4]
TARGETS = ["The king sees the cat.", "Yes, he said (twice).", "We paid for the bread. " * 7]


class Imported:
    """Pulled blocks, joined with nothing between. A half that is missing is a small random one."""

    def __init__(self, programs, workspace, source, width):
        self.programs, self.workspace = programs, workspace
        self.blocks = workspace.json(f"pull {source}")["blocks"]
        self.roles = [block["role"] for block in self.blocks]
        halves = {block["role"]: block["name"] for block in self.blocks}
        partners = {"encoder": ("bert", "hidden_size"), "decoder": ("gpt2", "n_embd")}
        for role in partners.keys() - halves.keys():
            family, key = partners[role]
            small_models.write(family, workspace.root / "partner", **{key: width})
            workspace.ok("pull ./partner --lang it")
            halves[role] = f"local/partner-{role}"
        parts = f"--src {halves['encoder']} --tgt {halves['decoder']}"
        workspace.ok(f"compose {parts} --il none --max-steps 0 --name joined")
        self.folder = workspace.root / "blocks/joined"

    def ids(self, side, line, special):
        tokenizer = tokenizers.Tokenizer.from_file(str(self.folder / f"{side}.tokenizer.json"))
        return tokenizer.encode(line, add_special_tokens=special).ids

    def values(self, *flags):
        pairs = [
            (self.ids("source", source, False), self.ids("target", target, False))
            for source, target in zip(SOURCES, TARGETS, strict=True)
        ]
        command = [self.programs["logits"], self.folder, *flags]
        printed = subprocess.check_output(command, input=json.dumps(pairs).encode())
        return torch.frombuffer(bytearray(printed), dtype=torch.float32)

    @torch.no_grad()
    def differences(self, model, tokenizer):
        """The largest, of the encoder's states and of the decoder's logits."""
        if hasattr(tokenizer, "src_lang"):
            tokenizer.src_lang = tokenizer.tgt_lang = "de_DE"
        sources = [tokenizer(line, return_tensors="pt").input_ids for line in SOURCES]
        expected = {}
        if "encoder" in self.roles:
            assert [[self.ids("source", line, True)] for line in SOURCES] == [
                ids.tolist() for ids in sources
            ]
            encoder = getattr(model.base_model, "encoder", None)
            encoder = encoder if hasattr(encoder, "embed_tokens") else model.base_model
            expected["encoder"] = [encoder(ids).last_hidden_state[0] for ids in sources]
        if self.roles == ["decoder"]:
            inputs = [[tokenizer.bos_token_id, *tokenizer(line).input_ids] for line in TARGETS]
            expected["decoder"] = [model(torch.tensor([ids])).logits[0] for ids in inputs]
        elif "decoder" in self.roles:
            expected["decoder"] = []
            for ids, line in zip(sources, TARGETS, strict=True):
                labels = tokenizer(text_target=line).input_ids
                logits = model(ids, labels=torch.tensor([labels])).logits[0]
                # mBART-25 goes on to predict its language, after the end.
                expected["decoder"].append(logits[: labels.index(tokenizer.eos_token_id) + 1])
        differences = {}
        for role, rows in expected.items():
            theirs = torch.cat(rows)
            ours = self.values(*["--encoder"] * (role == "encoder")).view(len(theirs), -1)
            assert ours.shape[1] == (len(tokenizer) if role == "decoder" else theirs.shape[1])
            differences[role] = (ours - theirs[:, : ours.shape[1]]).abs().max().item()
        return differences


@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry["repository"])
def test_the_catalogues_models_equal_transformers(programs, fresh, entry):
    repository, commit = entry["repository"], entry["commit"]
    kinds = {"encoder": tf.AutoModel, "decoder": tf.AutoModelForCausalLM}
    kind = kinds[entry["roles"][0]] if len(entry["roles"]) == 1 else tf.AutoModelForSeq2SeqLM
    language = "" if "language" in entry else "--lang de"
    source = f"hf:{repository}@{commit}"
    width = tf.AutoConfig.from_pretrained(repository, revision=commit).hidden_size
    imported = Imported(programs, fresh, f"{source} {language}", width)
    model = kind.from_pretrained(repository, revision=commit)
    tokenizer = tf.AutoTokenizer.from_pretrained(repository, revision=commit)
    differences = imported.differences(model, tokenizer)
    print(repository, differences)
    assert list(differences) == entry["roles"]
    assert max(differences.values()) < TOLERANCE

    info = fresh.json(f"info {imported.blocks[0]['name']}")
    assert info["license"] == entry["license"]
    assert info["imported"] == {"family": entry["family"], "source": source}
    assert repository not in [it["repository"] for it in fresh.json("list")["available"]]


@pytest.mark.parametrize("name", small_models.MODELS)
def test_small_models_of_every_family_equal_transformers(programs, fresh, name):
    model, tokenizer = small_models.write(name, fresh.root / "model")
    imported = Imported(programs, fresh, "./model --lang de", 32)
    assert max(imported.differences(model, tokenizer).values()) < TOLERANCE / 10


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_of_half_precision_equal_transformers(programs, fresh, dtype):
    model, tokenizer = small_models.write("bart", fresh.root / "model", dtype, "20KB")
    assert len(list(fresh.root.glob("model/*.safetensors"))) > 2
    imported = Imported(programs, fresh, "./model --lang de", 32)
    assert max(imported.differences(model, tokenizer).values()) < TOLERANCE / 10


def test_t5s_halves_joined_again_translate_as_transformers_does(fresh):
    repository = "google-t5/t5-small"
    lines = (ROOT / "data/sample/test.de-en.en").read_text().splitlines()[:20]
    lines += ["It costs $3,500 (or 2,900 €).", "“Go home,” she said — and left.", "Why?", "Łódź"]
    lines = [f"translate English to German: {line}" for line in lines]
    fresh.ok(f"compose --src hf:{repository} --tgt hf:{repository} --il none --max-steps 0")
    found = fresh.ok("translate en-en --beam 1", stdin="\n".join(lines)).splitlines()

    tokenizer = tf.AutoTokenizer.from_pretrained(repository)
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(repository)
    inputs = tokenizer(lines, padding=True, return_tensors="pt")
    outputs = model.generate(**inputs, num_beams=1, do_sample=False, max_new_tokens=100)
    assert found == [line.strip() for line in tokenizer.batch_decode(outputs, True)]


def test_families_and_widths_mix_and_learn_to_use_the_source(fresh):
    small_models.write("t5-1.1", fresh.root / "t5")
    small_models.write("gpt2", fresh.root / "gpt2", n_embd=64)
    fresh.ok("pull ./t5 --lang de")
    fresh.ok("pull ./gpt2 --lang en")
    halves = "--src local/t5-encoder --tgt local/gpt2-decoder"
    settings = "--max-steps 300 --batch-tokens 512 --learning-rate 0.005 --beam 1"
    assert "writes 32 values" in fresh.fail(f"compose {halves} --il none")
    run = fresh.json(f"compose {halves} {settings}")
    assert run["dev_loss_with_wrong_sources"] > run["dev_loss"] + 0.3


def test_the_bridge_trains_imported_blocks_with_no_bitext(fresh):
    small_models.write("t5-1.1", fresh.root / "t5")
    small_models.write("gpt2", fresh.root / "gpt2", n_embd=64)
    fresh.ok("pull ./t5 --lang de")
    fresh.ok("pull ./gpt2 --lang en")
    words = {"Katze": "cat", "König": "king", "Brot": "bread", "sieht": "sees", "und": "and"}
    (fresh.root / "words.tsv").write_text("".join(f"{de}\t{en}\n" for de, en in words.items()))
    lines = [" ".join(line) + "\n" for line in itertools.product(words.values(), repeat=4)]
    (fresh.root / "english.txt").write_text("".join(lines))
    halves = "--src local/t5-encoder --tgt local/gpt2-decoder"
    settings = "--max-steps 300 --batch-tokens 512 --learning-rate 0.005 --beam 1"
    run = fresh.json(f"compose {halves} --dict words.tsv --mono en english.txt {settings}")
    assert run["rough"] and run["coverage"] == {"en": 100}
    assert run["dev_loss_with_wrong_sources"] > run["dev_loss"] + 0.3


def test_bert_as_a_decoder_equals_transformers_bert2bert(programs, fresh):
    bert, tokenizer = small_models.write("bert-headless", fresh.root / "bert")
    fresh.ok("pull ./bert --lang de")
    fresh.ok("pull ./bert --lang en --name english")
    halves = "--src local/bert-encoder --tgt english-encoder --init enc2enc"
    fresh.ok(f"compose {halves} --data data/sample --max-steps 0 --beam 1 --name both")
    ours = safetensors.torch.load_file(fresh.root / "blocks/both/model.safetensors")
    decoder = tf.BertModel.from_pretrained(
        fresh.root / "bert", is_decoder=True, add_cross_attention=True
    )
    for number, layer in enumerate(decoder.encoder.layer):
        new, name = layer.crossattention, f"decoder.layers.{number}.cross_attention"
        weights = [ours[f"{name}.{part}.weight"] for part in ("q", "kv", "output")]
        linears = [new.self.query, new.self.key, new.self.value, new.output.dense]
        for linear, weight in zip(linears, torch.cat(weights, 1).chunk(4, 1), strict=True):
            linear.weight.data = weight.T

    source, target = (tokenizer(line).input_ids for line in (SOURCES[0], TARGETS[0]))
    memory = bert(torch.tensor([source])).last_hidden_state
    hidden = decoder(torch.tensor([target[:-1]]), encoder_hidden_states=memory).last_hidden_state
    expected = hidden[0] @ bert.embeddings.word_embeddings.weight[: len(tokenizer)].T
    command = [programs["logits"], fresh.root / "blocks/both"]
    pairs = json.dumps([(source[1:-1], target[1:-1])]).encode()
    printed = bytearray(subprocess.check_output(command, input=pairs))
    assert (torch.frombuffer(printed, dtype=torch.float32) - expected.flatten()).abs().max() < 1e-4


@pytest.mark.parametrize("family", ["bert", "t5", "mbart"])
def test_an_imported_encoder_learns_to_decode(fresh, family):
    small_models.write(family, fresh.root / "model")
    fresh.ok("pull ./model --lang en")
    halves = "--src de --tgt local/model-encoder --init rnd2enc --il dense"
    settings = "--max-steps 200 --batch-tokens 512 --learning-rate 0.005 --beam 1"
    run = fresh.json(f"compose {halves} {settings}")
    assert run["dev_loss_with_wrong_sources"] > run["dev_loss"] + 0.2


def test_fine_tuning_starts_with_the_encoder_as_loud_as_the_decoders_own(fresh):
    bart, _ = small_models.write("bart", fresh.root / "bart")
    bert, _ = small_models.write("bert", fresh.root / "bert")
    own, other = bart.model.encoder.layers[-1].final_layer_norm, bert.bert.encoder.layer[-1].output
    own.weight.data *= 0.2
    bart.save_pretrained(fresh.root / "bart")
    fresh.ok("pull ./bart --lang de,en")
    fresh.ok("pull ./bert --lang de")
    factor = own.weight.norm() / other.LayerNorm.weight.norm()
    for encoder, norm, scale in [("bert", other.LayerNorm, factor), ("bart", own, 1)]:
        halves = f"--src local/{encoder}-encoder --tgt local/bart-decoder"
        fresh.ok(f"compose {halves} --max-steps 1 --learning-rate 0 --beam 1")
        tensors = safetensors.torch.load_file(fresh.root / "blocks/de-en/model.safetensors")
        for name, theirs in [("gain", norm.weight), ("shift", norm.bias)]:
            ours = tensors[f"encoder.layers.1.feed_forward.norm.{name}"]
            assert torch.allclose(ours, theirs * scale)


def test_importing_again_changes_nothing_and_records_no_path(fresh):
    small_models.write("gpt2", fresh.root / "model")
    first, second = (fresh.json("pull ./model --lang de --name own")["blocks"] for _ in range(2))
    assert second == [first[0] | {"new": False}]
    assert fresh.json("info own-decoder")["imported"] == {"family": "gpt2"}


def set_config(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def set_tensor(name, make):
    def change(folder):
        tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
        tensors[name] = make(tensors[name])
        safetensors.torch.save_file(tensors, folder / "model.safetensors")

    return change


def pickle_only(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def shard_outside(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    index = {"weight_map": {"any": "../outside.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def cut_short(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4])


BIAS = "bert.encoder.layer.1.output.dense.bias"
REFUSALS = {
    "the families are bert, roberta": set_config(model_type="llama"),
    "`position_embedding_type`": set_config(position_embedding_type="relative_key"),
    "`hidden_act` is `mish`": set_config(hidden_act="mish"),
    "`hidden_size`: invalid type": set_config(hidden_size="wide"),
    "not a multiple of `num_attention_heads`": set_config(num_attention_heads=0),
    "must be from 1 to 1024": set_config(num_hidden_layers=10**9),
    "lack the tensor `encoder.layer.2.": set_config(num_hidden_layers=3),
    "have a tensor `encoder.layer.1.": set_config(num_hidden_layers=1),
    "config.json calls for [64, 32]": set_config(intermediate_size=64),
    "holds NaN or infinity": set_tensor(BIAS, lambda tensor: tensor / 0),
    "is I8, not F32": set_tensor(BIAS, lambda tensor: tensor.to(torch.int8)),
    "save_pretrained": pickle_only,
    "../outside.safetensors is not beside it": shard_outside,
    "is not a safetensors file": cut_short,
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_checkpoint_that_would_not_compute_the_same_is_refused(fresh, reason):
    small_models.write("bert", fresh.root / "model")
    REFUSALS[reason](fresh.root / "model")
    assert reason in fresh.fail("pull ./model --lang de")
    assert fresh.json("list")["published"] == []


def test_a_tokenizer_that_is_cut_short_does_not_pass_in_silence(fresh):
    for family, file, said in [("gpt2", "merges.txt", "too few"), ("bert", "vocab.txt", "warning")]:
        folder = fresh.root / family
        small_models.write(family, folder)
        (folder / "tokenizer.json").unlink()
        whole = (folder / file).read_text()
        digest = fresh.json(f"pull ./{family} --lang de")["blocks"][0]["digest"]
        (folder / file).write_text(whole + "\n\n")
        assert fresh.json(f"pull ./{family} --lang de")["blocks"][0]["digest"] == digest
        (folder / file).write_text("".join(whole.splitlines(True)[:20]))
        assert said in fresh.run(f"pull ./{family} --lang de").stderr


def test_one_half_of_a_checkpoint_can_be_named(fresh):
    assert "t5-small-decoder" in fresh.fail("info hf:google-t5/t5-small")
    assert fresh.json("info hf:google-t5/t5-small/t5-small-decoder")["role"] == "decoder"


def test_a_language_comes_from_the_card_or_from_the_user(fresh):
    small_models.write("bart", fresh.root / "model")
    assert "--lang LANG" in fresh.fail("pull ./model")
    card = "\ufeff---\r\nlanguage:\r\n- ro\r\nlicense: cc-by-4.0\r\n---\r\n"
    (fresh.root / "model/README.md").write_text(card, newline="")
    assert "`en,de`" in fresh.fail("pull ./model --lang en-de")
    for flags, languages in [("", "ro ro"), ("--lang en,de", "en de"), ("", "ro ro")]:
        fresh.ok(f"pull ./model {flags}")
        sides = [fresh.json(f"info local/model-{role}")[role] for role in ("encoder", "decoder")]
        assert [side["language"] for side in sides] == languages.split()
    assert fresh.json("info local/model-decoder")["license"] == "CC-BY-4.0"
