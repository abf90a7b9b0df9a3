"""Files that open, but that their writer or a transfer never finished; and whole look-alikes."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from gis import TRANSFORM, assert_reads_as, gdal, make, refused, samples
from helpers import picture, write_tiff

TILED = ["TILED=YES", "BLOCKXSIZE=128", "BLOCKYSIZE=128"]
PIXELS = picture(512, 512)


def create(path, options):
    return gdal.GetDriverByName("GTiff").Create(str(path), 512, 1024, 1, gdal.GDT_UInt16, options)


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("options", [[], [*TILED, "COMPRESS=DEFLATE"], ["COMPRESS=LZW"]])
def test_the_file_of_a_killed_writer_is_refused(tmp_path, options, flushed):
    dataset, cache = create(tmp_path / "open.tif", options), gdal.GetCacheMax()
    gdal.SetCacheMax(1 << 16)
    try:
        for row in (0, 256):
            dataset.GetRasterBand(1).WriteArray(PIXELS[0, :256], 0, row)
            if flushed and not row:
                dataset.FlushCache()
    finally:
        gdal.SetCacheMax(cache)
    source = tmp_path / "in.tif"
    shutil.copy(tmp_path / "open.tif", source)
    assert "its writer has not closed it" in refused(source)


def test_a_sparse_file_that_was_edited_is_whole(tmp_path):
    source, want = tmp_path / "in.tif", np.zeros((1, 1024, 512), "u2")
    create(source, [*TILED, "COMPRESS=DEFLATE", "SPARSE_OK=YES"]).WriteArray(PIXELS[0])
    want[:, :512] = PIXELS
    want[:, 384:512, 384:] = 5
    gdal.Open(str(source), gdal.GA_Update).WriteArray(want[0, 384:512, 384:], 384, 384)
    assert_reads_as(source, want)


@pytest.mark.parametrize("form", [[], ["BIGTIFF=YES", "ENDIANNESS=BIG"]])
def test_so_is_one_whose_overviews_were_deleted(tmp_path, form):
    source = tmp_path / "in.tif"
    create(source, [*TILED, "SPARSE_OK=YES", *form]).WriteArray(PIXELS[0])
    for levels in ([2], []):
        gdal.Open(str(source), gdal.GA_Update).BuildOverviews("NEAREST", levels)
    assert_reads_as(source, np.concatenate([PIXELS, 0 * PIXELS], 1))


def warp(source, path, margins, **options):
    west, _, _, north, _, _ = TRANSFORM
    above, below = (30 * rows for rows in margins)
    bounds = (west, north - 30 * 512 - below, west + 30 * 512, north + above)
    gdal.Warp(str(path), str(source), outputBounds=bounds, **options)
    return path


def test_gdals_blocks_of_zeros_may_be_holes(spool, tmp_path):
    source = make(tmp_path / "in.tif", PIXELS)
    warp(source, spool.incoming / "strips.tif", (0, 500))
    warp(source, spool.incoming / "tiles.tif", (300, 300), creationOptions=TILED, dstNodata=0)
    pyramid = warp(source, spool.incoming / "overviews.tif", (300, 0))
    gdal.Open(str(pyramid), gdal.GA_Update).BuildOverviews("NEAREST", [2])
    for name, options in ("mosaic.tif", []), ("tiled mosaic.tif", TILED):
        mosaic = warp(source, spool.incoming / name, (0, 1300), creationOptions=options)
        gdal.Open(str(mosaic), gdal.GA_Update).WriteArray(PIXELS[0, :200, :200], 100, 1100)
    wedge = make(tmp_path / "wedge.tif", np.triu(PIXELS, 70)[:, ::-1])
    copies = [
        warp(source, tmp_path / "copied.tif", (304, 300)),
        warp(source, tmp_path / "copied_in_order.tif", (0, 300)),
        warp(source, tmp_path / "copied_tiles.tif", (170, 300), creationOptions=TILED),
        warp(wedge, tmp_path / "copied_wedge.tif", (300, 300), creationOptions=TILED),
    ]
    subprocess.run(["cp", "--sparse=always", *copies, spool.incoming], check=True)
    want = {path.name: samples(path) for path in spool.incoming.iterdir()}
    for path in spool.incoming.iterdir():
        assert path.stat().st_blocks * 512 < path.stat().st_size
    spool.drain(settings={"job.pipeline": "none"}, incomplete_timeout=0)
    for name, pixels in want.items():
        assert np.array_equal(samples(spool.output / name), pixels)


def test_a_gap_in_a_download_of_gdals_zeros_fails(spool, tmp_path):
    mosaic = warp(make(tmp_path / "in.tif", PIXELS), tmp_path / "mosaic.tif", (0, 1300))
    gdal.Open(str(mosaic), gdal.GA_Update).WriteArray(PIXELS[0, ::-1], 0, 1100)
    data = mosaic.read_bytes()
    middle = data.rindex(PIXELS[0, 256].tobytes())
    with open(spool.incoming / "a.tif", "wb") as file:
        file.write(data[: data.index(PIXELS[0, -1].tobytes()) + 1024 + 8192])
        file.seek(middle)
        file.write(data[middle:])
    spool.drain(incomplete_timeout=0)
    assert ["never been written" in error for error in spool.errors()] == [True]


def test_a_download_that_stops_anywhere_fails(spool, tmp_path):
    source = make(tmp_path / "in.tif", PIXELS)
    files = [source, warp(source, tmp_path / "warped.tif", (300, 300))]
    random = np.random.default_rng(2)
    signed = write_tiff(tmp_path / "signed.tif", PIXELS, rowsperstrip=8)
    for index in range(40):
        # Cut between two strips, a plain file of GDAL's would be a sparse copy of a whole one.
        data = (signed if index < 20 and index % 4 == 2 else files[index % 2]).read_bytes()
        start = data.index(PIXELS[0, 0].tobytes())
        # Half stop exactly between two strips, as a writer into a preallocated file would.
        end = start + 8192 * random.integers(1, 50) + (index // 20) * random.integers(8192)
        with open(spool.incoming / f"{index}.tif", "wb") as file:
            if index % 4 < 2:
                os.posix_fallocate(file.fileno(), 0, len(data))
            file.truncate(len(data))
            file.write(data[:end])
        (spool.incoming / f"{index}.tif").read_bytes()  # as a virus scanner would
    spool.drain(incomplete_timeout=0)
    assert ["never been written" in error for error in spool.errors()] == [True] * 40


def test_a_download_that_stops_in_a_collar_or_lacks_a_piece_fails(spool, tmp_path):
    collared = make(tmp_path / "collared.tif", PIXELS * (np.arange(512) >= 100)).read_bytes()
    source = make(tmp_path / "in.tif", PIXELS)
    warped = warp(source, tmp_path / "warped.tif", (304, 304)).read_bytes()
    start = warped.index(PIXELS[0, 0].tobytes())
    end = start + PIXELS.nbytes
    pieces = {
        "collar.tif": (collared, [(0, len(collared) - 20 * 8192 + 100)]),
        "gap.tif": (warped, [(0, start + 50000), (start + 80000, end)]),
        "last.tif": (warped, [(0, end // 4096 * 4096)]),
    }
    for name, (data, ranges) in pieces.items():
        with open(spool.incoming / name, "wb") as file:
            file.truncate(len(data))
            for first, last in ranges:
                os.pwrite(file.fileno(), data[first:last], first)
    spool.drain(incomplete_timeout=0)
    assert ["never been written" in error for error in spool.errors()] == [True] * 3
