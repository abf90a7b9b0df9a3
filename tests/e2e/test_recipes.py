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


@recipe("An area of interest")
def area_of_interest(folder):
    (folder / "T33UUP").mkdir()
    for band, size in ("B04", 10), ("B08", 10), ("B12", 20):
        grid = (500000, size, 0, 4100000, 0, -size)
        pixels = picture(3000 // size, 2000 // size)
        make(
            folder / f"T33UUP/T33UUP_{band}.tif",
            pixels,
            edit=lambda d, g=grid: d.SetGeoTransform(g),
        )
    yield
    assert samples(folder / "town.tif").shape == (3, 100, 200)
    assert np.array_equal(samples(folder / "corner.tif"), picture()[:, :64, :128])
