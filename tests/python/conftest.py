"""Fixtures that several test files share."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Some machines give years for "never", which overflows httpcore2's wait for a connection.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", "0")) > (DAY := 86_400):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(DAY)


@pytest.fixture(scope="session")
def programs():
    """Built now, unless PROGRAMS names a folder that has them."""
    if folder := os.environ.get("PROGRAMS"):
        return {path.stem: path for path in Path(folder).iterdir()}
    build = "cargo build --release --locked --bins --examples --message-format json"
    lines = subprocess.check_output(build.split(), cwd=ROOT, text=True).splitlines()
    paths = [Path(path) for line in lines if (path := json.loads(line).get("executable"))]
    return {path.stem: path for path in paths}


@dataclass(frozen=True)
class MockHub:
    """A running mock Hub. The owner and tokens are the constants of `crates/mock-hub`."""

    endpoint: str
    owner: str = "tester"
    write_token: str = "hf_mock_write"
    read_token: str = "hf_mock_read"

    def environment(self, home, **variables):
        """For a process that is to use this Hub, with the write token and `home` as HF_HOME."""
        inherited = {name: value for name, value in os.environ.items() if name[:3] != "HF_"}
        hub = {"HF_ENDPOINT": self.endpoint, "HF_TOKEN": self.write_token, "HF_HOME": str(home)}
        return inherited | hub | variables


@pytest.fixture
def mock_hub(programs):
    """An empty mock Hub, which stops when its standard input closes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([programs["blocks-mock-hub"]], text=True, **pipes) as server:
        yield MockHub(server.stdout.readline().strip())


@dataclass(frozen=True)
class Workspace:
    """A folder to run the binary in."""

    binary: Path
    root: Path

    def run(self, args, stdin="", env=None):
        command = [self.binary, *args.split()]
        pipes = {"input": stdin, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=self.root, env=env, check=False, **pipes)

    def ok(self, args, **options):
        result = self.run(args, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, args, **options):
        return json.loads(self.ok(f"{args} --json", **options))

    def fail(self, args, **options):
        result = self.run(args, **options)
        assert result.returncode == 1, result.stderr
        return result.stderr


@pytest.fixture
def fresh(programs):
    """A new workspace, removed afterwards because real models fill gigabytes."""
    with tempfile.TemporaryDirectory() as root:
        workspace = Workspace(programs["blocks"], Path(root))
        workspace.ok("init")
        yield workspace
