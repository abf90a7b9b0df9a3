"""Runs the built programs. GPUENH_BIN is their folder; GPUENH_DEVICES picks the back end.

Nothing here needs GDAL, which GPU hosts often lack.
"""

import configparser
import contextlib
import functools
import os
import pty
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GPUENH_BIN", ROOT / "build/bin")).resolve()
DEVICES = os.environ.get("GPUENH_DEVICES", "cpu")
NODATA_TAG = 42113


def gpuenh(*args, timeout=300, **options):
    """The finished process, whatever its exit code."""
    command = [BIN / "gpuenh", *map(str, args)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, **options
    )


def succeeds(*args, **options):
    """The finished process, which must have exited with 0."""
    done = gpuenh(*args, **options)
    assert done.returncode == 0, done.stderr
    return done


def fails(code, *args, **options):
    """The error, which must be one line and come with this exit code."""
    done = gpuenh(*args, **options)
    assert done.returncode == code, done.stderr
    assert re.fullmatch(r"gpuenh: [^\n]+\n", done.stderr), done.stderr
    return done.stderr


def on_terminal(command, **options):
    """The exit code, and the bytes shown, with a terminal as standard error."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stderr=theirs, **options) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that the other side has closed
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return process.returncode, shown


def sets(settings):
    """{"output.type": "uint8"} as -s options."""
    return [f"--set={key}={value}" for key, value in (settings or {}).items()]


def run(source, target, pipeline="none", settings=None, devices=DEVICES):
    """Runs a job that must succeed, and returns `target`."""
    succeeds("run", source, target, "-p", pipeline, "-d", devices, *sets(settings))
    return target


@functools.cache
def has_gpu():
    return gpuenh("devices", "-d", "cuda").returncode == 0


def skip_without_gpu(item):
    """Acts on a test's marker `gpu`."""
    if item.get_closest_marker("gpu") and not has_gpu():
        if os.environ.get("GPUENH_REQUIRE_GPU"):
            pytest.fail("no usable GPU")
        pytest.skip("no usable GPU")


def picture(width=300, height=200, bands=1, dtype="uint16", seed=1):
    """Waves and noise as (bands, rows, columns), within 1..255 so that any type holds them."""
    band, y, x = np.ogrid[:bands, :height, :width]
    waves = 128 + 60 * np.sin(x / 31 + band) * np.cos(y / 23) + 25 * np.sin((x + 2 * y) / 5)
    return (waves + np.random.default_rng(seed).uniform(-20, 20, waves.shape)).astype(dtype)


def write_tiff(path, pixels, nodata=None, **options):
    """Writes (bands, rows, columns), and returns `path`. Options go to tifffile."""
    if nodata is not None:
        options["extratags"] = [(NODATA_TAG, "s", 0, str(nodata), True)]
    if len(pixels) > 1:
        options["planarconfig"] = "separate"
    options.setdefault("photometric", "minisblack")
    tifffile.imwrite(path, pixels if len(pixels) > 1 else pixels[0], metadata=None, **options)
    return path


def read_tiff(path):
    """The first page as (bands, rows, columns). Without imagecodecs, tifffile cannot decode LZW,
    ZSTD or compressed floats: read those with GDAL."""
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        planes, _, rows, columns, samples = page.shaped
        pixels = page.asarray().reshape(planes, rows, columns, samples)
    return pixels.transpose(0, 3, 1, 2).reshape(planes * samples, rows, columns)


def recorded_settings(path):
    """The job file in a result's tag."""
    with tifffile.TiffFile(path) as file:
        xml = file.pages[0].tags["GDAL_METADATA"].value
    return xml.split('"GPUENH_SETTINGS">')[1].split("<")[0]


def as_ini(text):
    parser = configparser.ConfigParser(inline_comment_prefixes=";", interpolation=None)
    parser.read_string(text)
    return parser


def numbers(text, section, key):
    """A setting of a job file, with a row for each band."""
    return np.array([band.split() for band in as_ini(text)[section][key].split(",")], float)


def wait_until(condition, seconds=60):
    """Polls until `condition()` is true, and returns its value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value
