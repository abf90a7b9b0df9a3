"""Markers and fixtures for all end-to-end tests."""

import os

import pytest

pytest.register_assert_rewrite("helpers")

import helpers  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make test`; run by `make test-slow`")
    config.addinivalue_line("markers", "gpu: needs a GPU; skipped without, but for `make test-gpu`")
    config.addinivalue_line("markers", "unsanitized: cannot run on a build with sanitizers")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not helpers.has_gpu():
        if os.environ.get("GPUENH_REQUIRE_GPU"):
            pytest.fail("no usable GPU")
        pytest.skip("no usable GPU")


@pytest.fixture
def scene(tmp_path):
    """A small uint16 scene of one band."""
    return helpers.write_tiff(tmp_path / "scene.tif", helpers.picture())
