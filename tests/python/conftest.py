"""Tests of the package that `import gpuenh` finds, against the command that it carries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpuenh

os.environ.setdefault("GPUENH_BIN", str(Path(gpuenh.__file__).parent / "bin"))
sys.path.append(str(Path(__file__).parents[1] / "e2e"))
pytest.register_assert_rewrite("helpers")

import helpers  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU; skipped without, but for `make test-gpu`")
    config.addinivalue_line("filterwarnings", "ignore:.*georeferenc:gpuenh.Warning")


def pytest_runtest_setup(item):
    helpers.skip_without_gpu(item)


@pytest.fixture(scope="session")
def engine():
    with gpuenh.Engine(devices=helpers.DEVICES) as made:
        yield made


@pytest.fixture
def pixels():
    """Three bands of uint16, with no two sides alike."""
    return helpers.picture(96, 80, 3)


@pytest.fixture
def scene(tmp_path, pixels):
    return helpers.write_tiff(tmp_path / "scene.tif", pixels)


@pytest.fixture
def script(tmp_path):
    """A function that runs Python in a new process, which must end well and give no errors."""

    def run(code):
        found = str(Path(gpuenh.__file__).parents[1])
        done = subprocess.run(
            [sys.executable, "-c", f"import sys; sys.path.insert(0, {found!r})\n{code}"],
            capture_output=True,
            text=True,
            timeout=300,
            cwd=tmp_path,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
