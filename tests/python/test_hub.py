"""Blocks between the real binary and huggingface_hub, both ways, through the mock Hub."""

import subprocess
import sys

DOWNLOAD = """
import huggingface_hub as hub
hub.snapshot_download("tester/pushed", revision="it-encoder-v0.1.0", local_dir="downloaded")
card = hub.ModelCard.load("tester/pushed").data
assert (card.language, card.license) == (["it"], "mit"), card
assert hub.model_info("tester/pushed").private
"""
UPLOAD = """
import huggingface_hub as hub
hub.create_repo("tester/uploaded")
hub.upload_folder(repo_id="tester/uploaded", folder_path="downloaded")
"""


def test_a_block_keeps_its_digest_through_huggingface_hub(fresh, mock_hub):
    def python(script, home):
        environment = mock_hub.environment(fresh.root / home)
        subprocess.run([sys.executable, "-c", script], cwd=fresh.root, env=environment, check=True)

    ours = mock_hub.environment(fresh.root / "ours")
    (fresh.root / "text.txt").write_text("Buon giorno.\nBuona sera.\nBuona notte.\n")
    fresh.ok("pretrain it --text text.txt --max-steps 0 --license MIT")
    digest = fresh.json("publish it-encoder --to hf:tester/pushed", env=ours)["digest"]

    python(DOWNLOAD, "theirs")
    fresh.ok("verify downloaded/it-encoder")
    assert fresh.json("info downloaded/it-encoder")["digest"] == digest

    python(UPLOAD, "theirs")
    pulled = fresh.json("pull hf:tester/uploaded", env=ours)["blocks"]
    assert [(block["name"], block["digest"]) for block in pulled] == [("tester/it-encoder", digest)]
