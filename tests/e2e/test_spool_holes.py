"""Files that have their whole size, but not all of their data."""

import os

import numpy as np
import pytest
from spooling import products, scene_bytes, tree

import helpers

NONE = "[job]\npipeline = none\n"
HEADER = "ENVI\nsamples = 512\nlines = 512\nbands = 1\ndata type = 12\ninterleave = bsq\n"


def write_with_hole(path, data, start=131072, end=196608, preallocate=False):
    path.parent.mkdir(exist_ok=True)
    with open(path, "wb", buffering=0) as file:
        if preallocate:
            os.posix_fallocate(file.fileno(), 0, len(data))
        file.truncate(len(data))
        os.pwrite(file.fileno(), data[:start], 0)
        os.pwrite(file.fileno(), data[end:], end)
    return path


@pytest.fixture
def large(tmp_path):
    return scene_bytes(tmp_path, size=(512, 512))


@pytest.fixture
def mask(tmp_path):
    return helpers.write_tiff(tmp_path / "mask.tif", np.ones((1, 512, 512), "uint8")).read_bytes()


def test_unfinished_transfers_fail_after_the_timeout(spool, large, mask):
    for name in ("hole.tif", "unknown.foo", "one.job/x.tif", "stack.job/b2.tif"):
        write_with_hole(spool.incoming / name, large)
    write_with_hole(spool.incoming / "allocated.tif", large, end=len(large), preallocate=True)
    for name in ("masked.tif", "masked.job/x.tif"):
        spool.drop(name, large)
        write_with_hole(spool.incoming / f"{name}.msk", mask)
    for name in ("stack.job/b1.tif", "text.tif", "aria.tif"):
        spool.drop(name, large)
    spool.drop("text.tif.aux.xml", b"<PAMDataset>".ljust(500, b"\0"))
    spool.drop("aria.tif.aria2", "which pieces it has")
    spool.drop("stack.job/job.ini", "[input]\nfiles = b1.tif, b2.tif\n")
    for job in ("one", "masked"):
        spool.drop(f"{job}.job/job.ini", NONE)
    spool.drain()
    assert not spool.errors()
    spool.drain(incomplete_timeout=0)
    assert tree(spool.output) == tree(spool.incoming) == []
    assert sum("never been written" in error for error in spool.errors()) == 8
    assert sum("download is unfinished" in error for error in spool.errors()) == 1


def test_raw_scene_with_a_hole_fails(spool):
    pytest.importorskip("gis")
    write_with_hole(spool.incoming / "x.dat", helpers.picture(512, 512).tobytes())
    spool.drop("x.hdr", HEADER)
    spool.drain(incomplete_timeout=0)
    assert ["never been written" in error for error in spool.errors()] == [True]


def test_marker_vouches_for_holes(spool, large):
    write_with_hole(spool.incoming / "x.tif", large)
    spool.drain(incomplete_timeout=0)
    spool.succeeds("retry", "x")
    spool.drain()
    (next(spool.failed.iterdir()) / "x.ready").touch()
    spool.succeeds("retry", "x")
    write_with_hole(spool.incoming / "y.tif", large)
    spool.drop("y.ready", "")
    spool.drain()
    assert tree(spool.output) == products("x", "y")


def test_whole_output_of_gdalwarp_runs_at_once(spool, tmp_path):
    gis = pytest.importorskip("gis")
    source = gis.gdal.Translate(
        str(tmp_path / "placed.tif"),
        str(helpers.write_tiff(tmp_path / "a.tif", helpers.picture(512, 512))),
        outputBounds=(0, 512, 512, 0),
        outputSRS="EPSG:32633",
    )
    path = spool.incoming / "x.tif"
    gis.gdal.Warp(str(path), source, outputBounds=(0, -512, 512, 512), dstNodata=0)
    assert path.stat().st_blocks * 512 < path.stat().st_size
    spool.drain()
    assert spool.report("x")["warnings"] == []


def test_file_that_stays_open_fails(spool, tiff):
    with open(spool.drop("x.tif", tiff), "r+b"):
        spool.drain(incomplete_timeout=0.2)
    assert ["still open for writing" in error for error in spool.errors()] == [True]


def test_submit_vouches_for_no_unfinished_transfer_unless_told_to(spool, large, mask, tmp_path):
    holed = write_with_hole(tmp_path / "folder/hole.tif", large)
    whole = {name: tmp_path / f"{name}.tif" for name in ("masked", "aria", "open")}
    for path in whole.values():
        path.write_bytes(large)
    write_with_hole(tmp_path / "masked.tif.msk", mask)
    (tmp_path / "aria.tif.aria2").touch()
    for path in (holed, holed.parent, whole["masked"]):
        assert "never been written" in spool.fails(65, "submit", path)
    assert "download is unfinished" in spool.fails(65, "submit", whole["aria"])
    with open(whole["open"], "r+b"):
        assert "still open" in spool.fails(65, "submit", whole["open"])
    assert os.listdir(spool.incoming) == []
    spool.succeeds("submit", holed, "--ready")
    spool.drain()
    assert tree(spool.output) == products("hole")
