"""Runs docs/deliveries.md as a reader would, on small deliveries with the vendors' layouts.

For each `##` section that has blocks, a function marked @recipe(HEADING) makes the delivery in an
empty folder, yields while the blocks run there, and then checks the results. An `ini` block is
saved under the name in its first line, `; NAME.ini`, and an `sh` block goes to the shell.
"""

import contextlib
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from gis import load, make, samples, valid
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


def cloudy_bands(count):
    """Reflectances with a collar, and masks of the footprint and of a cloud on a third of it."""
    y, x = np.ogrid[:200, :300]
    footprint, cloud = x + y // 2 * 2 >= 60 + x % 2, (x >= 200) & (y >= 0)
    bands = 1000 + 4 * picture(bands=count) + cloud * np.uint16(8000)
    return bands * footprint, footprint, cloud


def assert_is_map(path, bands, footprint, cloud):
    assert np.array_equal(valid(path), footprint)
    land = footprint & ~cloud
    for got, band in zip(samples(path), bands, strict=True):
        assert np.corrcoef(got[land], band[land])[0, 1] > 0.9
        assert got[land].std() > 35 and got[cloud].min() > 240


@recipe("Landsat")
def landsat(folder):
    name = "LC09_L2SP_190031_20240712_20240713_02_T1"
    (product := folder / "product").mkdir()
    bands, footprint, cloud = cloudy_bands(7)
    options = "COMPRESS=DEFLATE TILED=YES"
    for number, band in enumerate(bands, 1):
        make(product / f"{name}_SR_B{number}.TIF", band[None], options, nodata=0)
    flags = np.select([~footprint, cloud], [1, 22280], 21824).astype("uint16")[None]
    for kind, plane in [("QA_PIXEL", flags), ("QA_RADSAT", 0 * flags), ("ST_B10", bands[:1])]:
        make(product / f"{name}_{kind}.TIF", plane, options, nodata=1)
    (product / f"{name}_MTL.txt").write_text("GROUP = LANDSAT_METADATA_FILE\n")
    shutil.make_archive(folder / name, "tar", product)
    yield
    assert_is_map(folder / "map.tif", bands[[3, 2, 1]], footprint, cloud)
    assert np.array_equal(valid(folder / "clear.tif"), footprint & ~cloud)


@recipe("Sentinel-2")
def sentinel(folder):
    name = "S2B_MSIL2A_20240712T100559_N0510_R022_T33TUG_20240712T130217.SAFE"
    images = folder / "product" / name / "GRANULE/L2A_T33TUG_A038387_20240712T101025/IMG_DATA"
    bands, footprint, cloud = cloudy_bands(4)
    layers = dict(zip(["B02", "B03", "B04", "B12"], bands, strict=True))
    layers["SCL"] = np.select([~footprint, cloud], [0, 9], 4).astype("uint8")
    for metres, kinds in {
        10: ["B02", "B03", "B04"],
        20: ["B04", "B12", "SCL"],
        60: ["SCL"],
    }.items():
        (images / f"R{metres}m").mkdir(parents=True)
        grid = (300000, metres, 0, 4700040, 0, -metres)
        for kind in kinds:
            make(
                images / f"R{metres}m/T33TUG_20240712T100559_{kind}_{metres}m.jp2",
                layers[kind][None, :: metres // 10, :: metres // 10],
                "REVERSIBLE=YES QUALITY=100",
                driver="JP2OpenJPEG",
                edit=lambda dataset, grid=grid: dataset.SetGeoTransform(grid),
            )
    shutil.make_archive(folder / name, "zip", folder / "product")
    yield
    assert_is_map(folder / "map.tif", bands[[2, 1, 0]], footprint, cloud)
    assert np.array_equal(valid(folder / "infrared.tif"), footprint)
    assert (
        np.corrcoef(
            samples(folder / "infrared.tif")[0, :, 70:190].ravel(), bands[3, :, 70:190].ravel()
        )[0, 1]
        > 0.85
    )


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


@recipe("Web maps")
def web_maps(folder):
    inside = np.add(*np.indices((200, 600))) > 100
    make(folder / "scene.tif", 20 * picture(600, bands=4) * inside, nodata=0)
    classes = picture(600, dtype="uint8") // 64 * 10
    make(folder / "classes.tif", classes)
    yield
    result, cog = load(folder / "map.tif"), load(folder / "classes-cog.tif")
    assert "JPEG" in result.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE")
    assert np.array_equal(valid(folder / "map.tif"), inside)
    assert np.array_equal(cog.GetRasterBand(1).GetOverview(0).ReadAsArray(), classes[0, ::2, ::2])


@recipe("A pan and its bands")
def pair(folder):
    fine = picture(bands=1) * np.reshape([3, 4, 5, 9], (4, 1, 1))
    fine[0, :, :148] *= 2
    coarse = fine.reshape(4, 50, 4, 75, 4).mean((2, 4)).astype("uint16")
    (folder / "order").mkdir()
    for kind, bands, metres in [("M", coarse, 2), ("P", fine[3:].astype("uint16"), 0.5)]:
        path = folder / f"order/24JUL12101025-{kind}2AS-016_01_P001.TIF"
        grid = (500000, metres, 0, 4100000, 0, -metres)
        make(path, bands, edit=lambda dataset, grid=grid: dataset.SetGeoTransform(grid))
    yield
    assert np.abs(samples(folder / "sharp.tif") - fine).mean() < 0.02 * fine.mean()
    got = samples(folder / "map.tif")
    assert got.dtype == "uint8" and len(got) == 3
    assert load(folder / "map.tif").GetRasterBand(1).GetColorInterpretation() == 3  # red
    assert np.corrcoef(np.diff(got[0].astype(int)).flat, np.diff(fine[2]).flat)[0, 1] > 0.8
    assert got[2, :, :148].mean() > got[2, :, 148:].mean() + 20
