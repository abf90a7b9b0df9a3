"""Markers and fixtures for all end-to-end tests."""

import functools
import subprocess

import pytest

pytest.register_assert_rewrite("helpers", "spooling", "tuning", "batching")

import spooling  # noqa: E402

import batching  # noqa: E402
import browsing  # noqa: E402
import helpers  # noqa: E402
import tuning  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`; run by `make test-slow`")
    config.addinivalue_line("markers", "gpu: needs a GPU; skipped without, but for `make test-gpu`")
    config.addinivalue_line("markers", "unsanitized: cannot run on a build with sanitizers")


def pytest_runtest_setup(item):
    helpers.skip_without_gpu(item)


@pytest.fixture
def scene(tmp_path):
    """A small uint16 scene of one band."""
    return helpers.write_tiff(tmp_path / "scene.tif", helpers.picture())


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """A function that gives the library of tests/faults, building it the first time."""

    @functools.cache
    def build():
        library = tmp_path_factory.mktemp("shim") / "shim.so"
        source = helpers.ROOT / "tests/faults/shim.c"
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra"]
        subprocess.run(["cc", *flags, source, "-o", library, "-ldl"], check=True)
        return library

    return build


@pytest.fixture
def new_spool(tmp_path, shim):
    """A function that makes a spool. Its daemon is killed at the end of the test."""
    spools = []

    def make():
        spools.append(spooling.Spool(tmp_path / f"run{len(spools)}" / "spool", shim))
        return spools[-1]

    yield make
    for spool in spools:
        spool.close()


@pytest.fixture
def spool(new_spool):
    return new_spool()


@pytest.fixture
def archive(tmp_path, shim):
    return batching.Archive(tmp_path, shim)


@pytest.fixture
def tiff(tmp_path):
    """The bytes of a tiny scene."""
    return spooling.scene_bytes(tmp_path)


@pytest.fixture
def tune(tmp_path):
    """A function that starts gpuenh tune. It must end cleanly when the test does."""
    tuners = []

    def start(*args, **options):
        tuners.append(tuning.Tuner(tmp_path, *args, **options))
        return tuners[-1]

    yield start
    for tuner in tuners:
        tuner.stop()


@pytest.fixture(scope="session")
def chromium():
    with browsing.start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium):
    """The browser's tab. No script in it may fail."""
    page = browsing.Page(chromium)
    yield page
    errors = page.script_errors()
    chromium.get("about:blank")
    assert not errors
