"""A sweep's significance against sacreBLEU's, and a run's logs through TensorBoard's own reader."""

import json

import pytest
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SWEEP = """
pairs = ["it-de"]
compose = { init = "rnd2rnd", batch-tokens = 512, max-steps = 60, beam = 1 }
rows = [
  { learning-rate = 0.007 },
  { learning-rate = 0.00701 },
  { learning-rate = 0.00702 },
  { learning-rate = 0.00705 },
  { learning-rate = 0.002 },
]
"""


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_gains_and_p_values_equal_sacrebleus_paired_bootstrap(fresh):
    (fresh.root / "sweep.toml").write_text(SWEEP)
    entries = [row["entries"][0] for row in fresh.json("sweep sweep.toml")["tables"][0]["rows"]]
    systems = []
    for [name] in (entry["models"] for entry in entries):
        [file] = fresh.root.glob(f"blocks/.runs/{name}.*/translations.jsonl")
        systems.append((name, [line["translation"] for line in json_lines(file)]))
    references = (fresh.root / "data/sample/test.it-de.de").read_text().splitlines()
    test = PairedTest(systems, {"BLEU": BLEU()}, [references], test_type="bs", n_samples=4000)
    baseline, *others = test()[1]["BLEU"]
    assert min(it.p_value for it in others) < 0.01 < max(it.p_value for it in others)
    for entry, theirs in zip(entries[1:], others, strict=True):
        assert entry["gain"]["bleu"] == pytest.approx(theirs.score - baseline.score)
        # Four standard errors of a share of 1,000 resamples.
        tolerance = 4 * (theirs.p_value * (1 - theirs.p_value) / 1000) ** 0.5 + 0.002
        assert entry["gain"]["p_value"] == pytest.approx(theirs.p_value, abs=tolerance)


def test_tensorboard_reads_what_the_json_lines_hold(fresh):
    run = fresh.json("compose --src it --tgt de --init rnd2rnd --max-steps 30 --batch-tokens 256")
    points = json_lines(fresh.root / run["logs"] / "metrics.jsonl")
    events = EventAccumulator(str(fresh.root / run["logs"])).Reload()
    assert [point["step"] for point in points] == list(range(1, 31))
    assert points[-1]["dev_loss"] == pytest.approx(run["dev_loss"])
    assert len(events.Tags()["scalars"]) == 6
    for tag in events.Tags()["scalars"]:
        key = tag.removeprefix("train/").replace("/", "_")
        expected = {point["step"]: point[key] for point in points if key in point}
        assert {it.step: it.value for it in events.Scalars(tag)} == pytest.approx(expected)
