import os
import shutil
from pathlib import Path

# Before numpy and torch load: test files run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from click.testing import CliRunner
from support import Checkout, blobs, save_tiny_checkpoints

from corregen.cli import main


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CORREGEN_DATA")
    if not folder:
        pytest.skip("CORREGEN_DATA is not set")

    def find(name):
        if not (path := Path(folder, name)).exists():
            pytest.skip(f"CORREGEN_DATA has no {name}")
        return path

    return find


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "it's a checkout")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Runs the command in this process, which saves the imports' seconds."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the command sets both, and this undoes that afterwards

    def run(line, *more, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def data():
    return blobs()


@pytest.fixture(scope="session")
def tiny_checkpoints(tmp_path_factory):
    return save_tiny_checkpoints(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
