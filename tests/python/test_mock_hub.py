"""huggingface_hub against the mock Hub that the Rust tests rely on.

huggingface_hub reads its environment when it is imported, so each test runs this file as a script.
"""

import hashlib
import logging
import random
import subprocess
import sys
from pathlib import Path

import huggingface_hub as hub
import pytest
from huggingface_hub import errors

WEIGHTS = "it-encoder/model.safetensors"
CARD = b"---\nlicense: mit\n---\n# A block\n"


@pytest.mark.parametrize("transfer", ["xet", "lfs"])
def test_huggingface_hub_creates_uploads_tags_and_downloads(mock_hub, tmp_path, transfer):
    variables = {"HF_HUB_DISABLE_XET": "1"} if transfer == "lfs" else {}
    command = [sys.executable, __file__, transfer, mock_hub.owner, mock_hub.read_token]
    environment = mock_hub.environment(tmp_path / "home", **variables)
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)


def upload(repo, weights):
    """Makes two commits, of which the second reuses most chunks; returns the first."""
    for name, content in {WEIGHTS: weights, "README.md": CARD}.items():
        path = Path("folder", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    first = hub.upload_folder(repo_id=repo, folder_path="folder").oid
    changes = [
        hub.CommitOperationAdd(WEIGHTS, weights + b"more"),
        hub.CommitOperationDelete("README.md"),
    ]
    hub.create_commit(repo, changes, commit_message="Second", parent_commit=first)
    return first


def check_downloads(repo, weights, by_xet):
    entries = hub.list_repo_tree(repo, recursive=True, revision="v1")
    (entry,) = (entry for entry in entries if entry.path == WEIGHTS)
    assert entry.lfs.sha256 == hashlib.sha256(weights).hexdigest()
    assert bool(entry.xet_hash) == by_xet

    messages = []
    logger = logging.getLogger("huggingface_hub.file_download")
    logger.setLevel(logging.DEBUG)
    logger.addFilter(lambda record: messages.append(record.getMessage()))
    tagged = Path(hub.snapshot_download(repo, revision="v1"))
    assert (tagged / WEIGHTS).read_bytes() == weights
    assert (tagged / "README.md").read_bytes() == CARD
    assert Path(hub.hf_hub_download(repo, WEIGHTS)).read_bytes() == weights + b"more"
    assert any("Downloading file from Xet" in message for message in messages) == by_xet


def check_refusals(repo, first, read_token):
    def status(action, **arguments):
        with pytest.raises(errors.HfHubHTTPError) as refusal:
            action(repo_id=repo, **arguments)
        return refusal.value.response.status_code

    late = {"path_or_fileobj": b"late", "path_in_repo": "late.txt"}
    assert status(hub.upload_file, **late, parent_commit=first) == 412
    assert status(hub.upload_file, **late, token=read_token) == 403
    assert status(hub.create_tag, tag="v1") == 409
    assert status(hub.create_repo) == 409
    assert status(hub.model_info, token=False) == 401
    with pytest.raises(errors.RepositoryNotFoundError):
        hub.model_info(f"{repo}-absent")
    with pytest.raises(errors.RevisionNotFoundError):
        hub.model_info(repo, revision="v2")
    with pytest.raises(errors.EntryNotFoundError):
        hub.hf_hub_download(repo, "README.md")


def main(transfer, owner, read_token):
    repo, weights = f"{owner}/model", random.Random(1).randbytes(3_000_000)
    assert hub.whoami()["name"] == owner
    hub.create_repo(repo, private=True)
    hub.create_repo(repo, exist_ok=True)
    assert hub.model_info(repo).private
    first = upload(repo, weights)
    hub.create_tag(repo, tag="v1", revision=first)
    assert [(tag.name, tag.target_commit) for tag in hub.list_repo_refs(repo).tags] == [
        ("v1", first)
    ]
    assert hub.list_repo_commits(repo)[1].commit_id == first
    check_downloads(repo, weights, by_xet=transfer == "xet")
    check_refusals(repo, first, read_token)


if __name__ == "__main__":
    main(*sys.argv[1:])
