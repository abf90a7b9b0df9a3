"""Runs docs/deliveries.md as a reader would, on small deliveries with the vendors' layouts.

For each `##` section that has blocks, a function marked @recipe(HEADING) makes the delivery in an
empty folder, yields while the blocks run there, and then checks the results. An `ini` block is
saved under the name in its first line, `; NAME.ini`, and an `sh` block goes to the shell.
"""

import contextlib
import os
import re
import subprocess

import numpy as np
import pytest

from gis import make, samples, valid
from helpers import BIN, ROOT, picture

pytestmark = pytest.mark.unsanitized

PAGE = (ROOT / "docs/deliveries.md").read_text()
BLOCKS = {
    section.split("\n")[0]: blocks
    for section in re.split(r"^## ", PAGE, flags=re.MULTILINE)
    if (blocks := re.findall(r"```(ini|sh)\n(.*?)```", section, re.DOTALL))
}
RECIPES = {}


def recipe(heading):
    def register(function):
        RECIPES[heading] = contextlib.contextmanager(function)

    return register


@pytest.mark.parametrize("heading", BLOCKS)
def test_recipe(tmp_path, heading):
    with RECIPES[heading](tmp_path):
        environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        for language, text in BLOCKS[heading]:
            if language == "ini":
                (tmp_path / re.match(r"; (\S+\.ini)", text)[1]).write_text(text)
            else:
                subprocess.run(["sh", "-ec", text], cwd=tmp_path, env=environment, check=True)


def test_every_recipe_is_in_the_manual():
    assert RECIPES.keys() == BLOCKS.keys()


@recipe("Landsat")
def landsat(folder):
    name = "LC09_L2SP_190031_20240712_20240713_02_T1"
    (folder / name).mkdir()
    bands = 7000 + 20 * picture(bands=7)
    for number, band in enumerate(bands, 1):
        make(folder / name / f"{name}_SR_B{number}.TIF", band[None], nodata=0)
    yield
    assert valid(folder / "map.tif").all()
    for got, band in zip(samples(folder / "map.tif"), bands[[3, 2, 1]], strict=True):
        assert np.corrcoef(got.ravel(), band.ravel())[0, 1] > 0.9
