"""A scene that the GPU decodes and keeps gives the very result of one that the host decodes."""

import os
import re

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from helpers import fails, gpuenh, picture, read_tiff, sets, succeeds, write_tiff

pytestmark = pytest.mark.gpu

METADATA_TAG = 42112
W, H = 777, 600
Y, X = np.mgrid[:H, :W]
OUTSIDE = (abs(X - 450 + 0.2 * (Y - 300)) > 190) | (abs(Y - 300 - 0.2 * (X - 450)) > 280)
PLAIN = {"output.compress": "none", "output.block": 256, "engine.tile": 256}
TILES = {"tile": (128, 256), "compression": "zlib"}
STRIPS = {"rowsperstrip": 37, "compression": "zlib"}


def ground(dtype="uint16", bands=1, gain=1):
    return (picture(W, H, bands, "float64") * gain).astype(dtype)


def where(place, value, pixels):
    return np.where(place, value, pixels).astype(pixels.dtype)


def assert_decoders_agree(source, settings=None, pipeline="stretch", **options):
    """Returns the plan and the warnings of the job that the GPU decoded."""
    results = []
    target, job = source.with_name("out.tif"), source.with_name("job.ini")
    job.write_text(f"[job]\npipeline = {pipeline}\n[engine]\ndevices = cuda\n")
    for decoder in ("host", "device"):
        chosen = sets(PLAIN | {"engine.decode": decoder} | (settings or {}))
        plan = succeeds("check", job, source, *chosen, **options).stdout
        assert bool(re.search("input .* on the GPU", plan)) == (decoder == "device")
        said = succeeds("run", source, target, "-f", "-c", job, *chosen, **options).stderr
        warnings = [line for line in said.splitlines() if "warning" in line]
        with tifffile.TiffFile(target) as file:
            ranges = file.pages[0].tags[METADATA_TAG].value
        results.append((read_tiff(target), ranges, warnings))
    assert_array_equal(results[1][0], results[0][0])
    assert results[1][1:] == results[0][1:]
    return plan + said


SPOT = (abs(X - 400) < 9) & (abs(Y - 300) < 9)
FILLED = {
    "collar": (where(OUTSIDE, 0, ground(gain=20)), TILES | {"predictor": 2}),
    "white_collar": (where(OUTSIDE, 255, ground("uint8", 3, 0.5)), STRIPS),
    "collar_among_values": (where(OUTSIDE, 0, 2 * ground("int16") - 401), STRIPS),
    "sentinel": (where(SPOT, -9999, ground("int16")), TILES | {"byteorder": ">"}),
    "huge_beside_nan": (where(SPOT, -3e38, where(OUTSIDE, np.nan, ground("float32"))), TILES),
}


@pytest.mark.parametrize("name", FILLED)
def test_the_same_fill_is_found(tmp_path, name):
    pixels, layout = FILLED[name]
    said = assert_decoders_agree(write_tiff(tmp_path / "in.tif", pixels, **layout))
    assert name == "collar_among_values" or "undeclared fill" in said


def test_a_sparse_lattice_gets_its_census(tmp_path):
    pixels = where(~SPOT, 7, ground(gain=3))
    assert_decoders_agree(write_tiff(tmp_path / "in.tif", pixels, nodata=7, **TILES))


def test_interleaved_bands_and_alpha(tmp_path):
    pixels = ground("uint8", 4)
    pixels[3] = np.where(X < 300, 0, 255)
    source = tmp_path / "in.tif"
    options = {"photometric": "rgb", "extrasamples": ["unassalpha"], "predictor": 2}
    tifffile.imwrite(source, pixels.transpose(1, 2, 0), **options, **TILES)
    assert_decoders_agree(source, {"input.bands": "3,1,4"})


def test_a_folder_of_bands_in_different_layouts(tmp_path):
    (tmp_path / "in").mkdir()
    for band, layout in enumerate((TILES, STRIPS, {"rowsperstrip": 5})):
        write_tiff(tmp_path / f"in/b{band}.tif", ground(gain=band + 1), **layout)
    assert_decoders_agree(tmp_path / "in", {"input.files": "b*.tif"})


@pytest.mark.parametrize("cards", [1, 2])
def test_a_scene_past_the_budget(tmp_path, cards):
    source = write_tiff(tmp_path / "in.tif", picture(300, 2600), **TILES)
    env = os.environ | {"GPUENH_EMULATE_DEVICES": str(cards)}
    settings = {"engine.device_memory": "5M"}
    assert "streamed" in assert_decoders_agree(source, settings, "wallis", env=env)


def test_damage_gets_the_hosts_message(tmp_path):
    source = write_tiff(tmp_path / "in.tif", ground(), **TILES)
    with tifffile.TiffFile(source) as file:
        at = file.pages[0].dataoffsets[9] + 500
    with source.open("r+b") as file:
        file.seek(at)
        file.write(bytes(64))
    command = ("run", source, tmp_path / "out.tif", "-d", "cuda")
    wanted = gpuenh(*command, "--set=engine.decode=host").stderr
    assert fails(65, *command, "--set=engine.decode=device") == wanted
    assert not (tmp_path / "out.tif").exists()


@pytest.mark.parametrize(("side", "on_gpu"), [(700, False), (1100, True)])
def test_auto_leaves_small_scenes_to_the_host(tmp_path, side, on_gpu):
    source = write_tiff(tmp_path / "in.tif", np.ones((1, side, side), "uint16"), **TILES)
    (tmp_path / "job.ini").write_text("[engine]\ndevices = cuda\nthreads = 4\n")
    plan = succeeds("check", tmp_path / "job.ini", source).stdout
    assert ("decoded once on the GPU" in plan) == on_gpu


def test_a_result_kept_on_the_gpu_equals_one_kept_by_the_cpu(tmp_path):
    pixels = ground("uint8", 2, 0.5)[:, 200:330, :300]
    pixels[1] = np.where(OUTSIDE[200:330, :300], 0, 255)
    source = write_tiff(tmp_path / "in.tif", pixels, extrasamples=[2], **TILES)
    job = ["-p", "nlm,stretch", *sets(PLAIN | {"output.type": "float32", "nlm.search_radius": 6})]
    results = []
    for devices in ("cuda", "cpu"):
        plan = succeeds("check", os.devnull, source, *job, "-d", devices).stdout
        assert "nlm > store" in plan
        succeeds("run", source, tmp_path / "out.tif", "-f", *job, "-d", devices)
        results.append(read_tiff(tmp_path / "out.tif"))
    assert_array_equal(results[0][1], pixels[1])
    np.testing.assert_allclose(results[0], results[1], atol=0.1)


def test_a_result_kept_on_the_gpu_serves_a_census(tmp_path):
    """All samples lie above the range, so msr finds its limits equal and seeks the extremes."""
    source = write_tiff(tmp_path / "in.tif", ground()[:, :130, :300] + 1000, **TILES)
    job = ["-p", "nlm,msr", *sets(PLAIN | {"nlm.search_radius": 6, "input.range": "0 200"})]
    assert "nlm > store" in succeeds("check", os.devnull, source, *job, "-d", "cuda").stdout
    for devices in ("cuda", "cpu"):
        succeeds("run", source, tmp_path / f"{devices}.tif", *job, "-d", devices)
    assert_array_equal(read_tiff(tmp_path / "cuda.tif"), read_tiff(tmp_path / "cpu.tif"))
