"""What several of the package's tests share."""

import contextlib

import pytest

import gpuenh
from helpers import ROOT

NDVI = ROOT / "kernels/examples/ndvi.kernel"
THREE_BANDS = """//! name: three
//! bands: 1 -> 3
float pixel(PIXEL) { return in_band(0, 0, 0) + BAND; }
"""

# On 1024 x 1024 pixels this takes a processor many minutes, so only cancelling ends it.
ENDLESS = {
    "pipeline": [f"nlm:{use}" for use in range(8)],
    "nlm": {"search_radius": 256, "patch_radius": 3},
}


@contextlib.contextmanager
def refused(code, message):
    with pytest.raises(gpuenh.Error, match=message) as caught:
        yield
    assert caught.value.code == code
