"""Scenes whose describing files are slow to arrive."""

import numpy as np
import pytest

from gis import load, samples
from helpers import picture, wait_until


@pytest.mark.parametrize("folder", ["", "x.job/"])
def test_envi_scene_waits_for_all_of_its_header(spool, folder):
    cube = picture(40, 30, 2)
    header = "ENVI\nsamples = 40\nlines = 30\nbands = 2\ndata type = 12\ninterleave = bip\n"
    spool.drop(folder + ("job.ini" if folder else "x.ini"), "[job]\npipeline = none\n")
    spool.drop(f"{folder}x.img", np.moveaxis(cube, 0, 2).tobytes())
    for end, said in ((0, "has no ENVI header"), (45, "no data type"), (-17, "no interleave")):
        if end:
            spool.drop(f"{folder}x.hdr", header[:end])
        spool.drain()
        assert said in spool.log() and not spool.errors()
    spool.drop(f"{folder}x.hdr", header)
    spool.drain()
    assert np.array_equal(samples(spool.output / "x.tif"), cube)


def test_empty_sidecar_is_waited_for_but_not_for_ever(spool, tiff):
    for name in ("x", "y"):
        spool.drop(f"{name}.tfw", "")
        spool.drop(f"{name}.tif", tiff)
    spool.start(settle=0.5)
    wait_until(lambda: "x.tfw is still empty" in spool.log())
    spool.drop("x.tfw", "2\n0\n0\n-2\n11\n19\n")
    spool.await_ended(2)
    assert load(spool.output / "x.tif").GetGeoTransform() == (10, 2, 0, 20, 0, -2)
    assert "y.tfw: this sidecar is damaged" in str(spool.report("y")["warnings"])
