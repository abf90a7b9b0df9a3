"""The programs stay within engine.memory over many jobs, and within the limits of the shell."""

import os
import re
import resource
import subprocess
import sys

import numpy as np
import pytest

import helpers

pytestmark = pytest.mark.unsanitized

MIB = 1 << 20
BUDGET = {"engine.devices": "cpu", "engine.memory": "128M", "engine.threads": 16}
SCENES = 48
LIMIT = 240 * MIB

# From a small parent, since a child's peak starts at its parent's.
PEAK = """import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"""


def fill(folder, scenes=SCENES):
    """Scenes of many shapes, so that few buffers suit the next job."""
    folder.mkdir(exist_ok=True)
    for i in range(scenes):
        pixels = helpers.picture(100 + 60 * (i % 12), 750 - 45 * (i % 12), bands=1 + i % 5)
        helpers.write_tiff(folder / f"{i}.tif", pixels)


def peak_of(program, *args, **settings):
    command = [sys.executable, "-S", "-c", PEAK, helpers.BIN / program, *args]
    command += helpers.sets(BUDGET | settings)
    done = subprocess.run(command, capture_output=True, check=True)
    return 1024 * int(done.stdout.split()[-1])


def test_daemon_keeps_its_budget(spool):
    fill(spool.incoming)
    options = ["-c", os.devnull, "--once", "-s", "spool.settle=0", "-p", "msr, highboost"]
    assert peak_of("gpuenhd", "--spool", spool.root, *options) < 128 * MIB
    assert len(spool.order()) == SCENES


def test_batch_keeps_its_budget(tmp_path):
    fill(tmp_path / "in")
    peak = peak_of("gpuenh", "batch", tmp_path / "in", tmp_path / "out", "-p", "msr, highboost")
    assert peak < 128 * MIB
    assert len(list((tmp_path / "out").glob("*.tif"))) == SCENES


@pytest.mark.parametrize(
    ("mib", "output"), [(64, {}), (128, {"output.compress": "zstd", "output.level": 9})]
)
def test_threads_and_their_codecs_fit_a_tight_budget(tmp_path, mib, output):
    fill(tmp_path / "in", 24)
    args = ["batch", tmp_path / "in", tmp_path / "out", "-p", "msr, highboost"]
    assert peak_of("gpuenh", *args, **output, **{"engine.memory": f"{mib}M"}) < mib * MIB
    assert len(list((tmp_path / "out").glob("*.tif"))) == 24


def test_a_cube_is_denoised_in_less_than_a_block_of_all_its_bands(tmp_path):
    pixels = np.random.default_rng(1).integers(1, 4000, (200, 130, 300), "u2")
    args = ["run", helpers.write_tiff(tmp_path / "in.tif", pixels), tmp_path / "out.tif"]
    assert peak_of("gpuenh", *args, "-p", "denoise") < 128 * MIB
    assert helpers.read_tiff(tmp_path / "out.tif").shape == pixels.shape


@pytest.fixture(scope="module")
def large_scene(tmp_path_factory):
    """Larger than LIMIT once it is decoded."""
    pixels = np.broadcast_to(np.arange(8192, dtype="float32") % 7, (1, 8192, 8192))
    path = tmp_path_factory.mktemp("large") / "scene.tif"
    return helpers.write_tiff(path, pixels, tile=(512, 512), compression="zlib")


@pytest.mark.parametrize(
    ("kind", "threads"), [(resource.RLIMIT_AS, 8), (resource.RLIMIT_DATA, "auto")], ids=["v", "d"]
)
def test_auto_fits_within_ulimit(tmp_path, large_scene, kind, threads):
    limited = {"preexec_fn": lambda: resource.setrlimit(kind, (LIMIT, LIMIT))}
    options = ["-d", "cpu", "-s", f"engine.threads={threads}"]
    shown = helpers.succeeds("devices", *options, **limited).stdout
    assert float(re.search(r"memory budget of ([\d.]+) MiB", shown)[1]) * MIB < LIMIT / 2
    helpers.succeeds("run", large_scene, tmp_path / "out.tif", "-p", "stretch", *options, **limited)
