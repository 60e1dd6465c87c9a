"""The real binary against PyTorch, safetensors, tokenizers and sacreBLEU."""

import json
import subprocess
from pathlib import Path

import pytest
import sacrebleu
import torch
from torch_model import TorchTranslator

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="module")
def blocks(programs, workspace):
    def run(args, stdin=""):
        command = [programs["blocks"], *args.split()]
        return subprocess.check_output(command, cwd=workspace, input=stdin, text=True)

    run("init")
    run("compose --src it --tgt de --il ffn512 --max-steps 60 --device cpu")
    return run


@pytest.fixture(scope="module")
def model(blocks, workspace):
    return TorchTranslator(workspace / "blocks/it-de")


def sample(language):
    return (ROOT / f"data/sample/test.it-de.{language}").read_text().splitlines()


def test_logits_equal_pytorchs_on_trained_weights(programs, workspace, model):
    lines = list(zip(sample("it"), sample("de"), strict=True))[:12]
    pairs = [(model.source.encode(it).ids, model.target.encode(de).ids) for it, de in lines]
    command = [programs["logits"], workspace / "blocks/it-de"]
    printed = subprocess.check_output(command, input=json.dumps(pairs).encode())
    found = torch.frombuffer(bytearray(printed), dtype=torch.float32)
    expected = torch.cat([model.logits(*pair) for pair in pairs]).flatten()
    assert model.weights["intermediate.layers.0.feed_forward.output.weight"].any()
    assert (found - expected).norm() / expected.norm() < 1e-5
    assert (found - expected).abs().max() < 1e-4


def test_greedy_translations_equal_pytorchs(blocks, model):
    lines = sample("it")[:12]
    found = blocks("translate it-de --beam 1 --device cpu", "\n".join(lines)).splitlines()
    assert found == [model.greedy(line) for line in lines]


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh"])
def test_scores_equal_sacrebleus(blocks, workspace, tokenize, lowercase):
    hypotheses = blocks("translate it-de data/sample/test.it-de.it").splitlines()
    hypotheses += ["„ER zahlt 3,50 € (bar)“ &amp; geht.", "他买了3本书, OK?", ""]
    references = [*sample("de"), "„Er zahlt 3,50€ (bar)“ & geht.", "他买了三本书,ok?", "Nichts."]
    for name, lines in (("hypotheses", hypotheses), ("references", references)):
        (workspace / name).write_text("\n".join(lines) + "\n")
    flags = f"--tokenize {tokenize} {'--lowercase' * lowercase}"
    found = json.loads(blocks(f"score hypotheses references --json {flags}"))
    bleu, chrf = sacrebleu.BLEU(lowercase, tokenize=tokenize), sacrebleu.CHRF(lowercase=lowercase)
    assert found["bleu"] == pytest.approx(bleu.corpus_score(hypotheses, [references]).score)
    assert found["chrf"] == pytest.approx(chrf.corpus_score(hypotheses, [references]).score)
    assert found["signature"].split("|version")[0] == str(bleu.get_signature()).split("|version")[0]
