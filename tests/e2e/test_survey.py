"""gpuenh survey: pooled statistics, and mosaics without seams."""

import subprocess
import sys

import numpy as np
import pytest

from helpers import BIN, DEVICES, fails, numbers, picture, read_tiff, sets, succeeds, write_tiff

CHAIN = "nlm, highboost, stretch"
TELL_PEAK = """import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss, file=sys.stderr)
"""


def survey(*args, **options):
    return succeeds("survey", *args, "-d", DEVICES, **options).stdout


def enhance(scene, *options):
    out = scene.with_name("result.tiff")
    floats = sets({"output.type": "float32", "output.compress": "none"})
    succeeds("run", scene, out, "--force", "-d", DEVICES, *floats, *options)
    return read_tiff(out)


def landscape(width=600, height=200, bands=2):
    """Brighter and noisier to the right, so that no two cuts have the same statistics."""
    ramp = np.linspace(0, 1, width)
    noise = np.random.default_rng(3).normal(0, 1, (bands, height, width)) * (10 + 150 * ramp)
    return (picture(width, height, bands, "float64") * 8 + 1000 + 3000 * ramp + noise).astype(
        "uint16"
    )


@pytest.mark.parametrize(
    ("pipeline", "x", "y", "reach"), [(CHAIN, 201, 7, 8 + 2 + 32), ("wallis", 208, 16, 31 + 16)]
)
def test_overlapping_cuts_agree_only_when_pooled(tmp_path, pipeline, x, y, reach):
    whole = landscape()
    left = write_tiff(tmp_path / "left.tif", whole[:, :, :400])
    right = write_tiff(tmp_path / "right.tif", whole[:, y:, x:])
    text = survey(left, right, "-p", pipeline)
    (tmp_path / "pooled.ini").write_text(text)
    span = np.diff(numbers(text, "input", "range")).reshape(-1, 1, 1)

    def seam(*options):
        a, b = enhance(left, *options)[:, y:, x:], enhance(right, *options)[:, :, : 400 - x]
        assert (a.std(axis=(1, 2)) > 0.05 * span.ravel()).all()
        return (abs(a - b) / span)[:, reach:, reach:-reach].max()

    assert seam("-c", tmp_path / "pooled.ini") < 2e-4  # the bound between tile sizes
    assert seam("-p", pipeline) > 0.1


@pytest.mark.parametrize(
    "options",
    [
        ["-p", CHAIN, "-s", "nlm.strength=0.7", "-s", "stretch.low=10"],
        ["-p", "nlm,stretch:a,nlm:b,stretch", "-s", "input.range=shared", "-s", "stretch:a.low=20"],
        ["-p", "msr", "-s", "msr.color=preserve", "-s", "input.transform=db"],
        ["-p", "nlm,stretch", "-s", "input.range=0 9000", "-s", "nlm.h=2%", "-s", "input.bands=2"],
    ],
)
def test_one_scene_gets_what_auto_gives(tmp_path, options):
    scene = write_tiff(tmp_path / "a.tif", landscape(200, 120, 3))
    text = survey(scene, *options)
    assert "auto" not in text
    (tmp_path / "pooled.ini").write_text(text)
    auto, pooled = enhance(scene, *options), enhance(scene, "-c", tmp_path / "pooled.ini")
    assert abs(auto - pooled).max() < 1e-4 * np.ptp(auto)


def test_small_scenes_pool_exactly_and_without_their_collars(tmp_path):
    a, b = landscape(150, 100), landscape(90, 70) * 2
    a[:, :40] = 0
    write_tiff(tmp_path / "a.tif", a, nodata=0)
    write_tiff(tmp_path / "b.tif", b)
    text = survey(tmp_path, "-p", "stretch")
    valid = np.sort(np.hstack([a[:, 40:].reshape(2, -1), b.reshape(2, -1)]))
    for section, key, shares in (
        ("input", "range", [0.001, 0.999]),
        ("stretch", "limits", [0.02, 0.98]),
    ):
        ranks = (np.array(shares) * (valid.shape[1] - 1) + 0.5).astype(int)
        assert (numbers(text, section, key) == valid[:, ranks]).all()


def test_scenes_count_by_area_in_any_order(tmp_path):
    """Both surveys have as many points, but the large scene has nine tenths of the pixels."""
    random = np.random.default_rng(1)
    large = write_tiff(tmp_path / "a.tif", random.integers(0, 9000, (1, 1500, 1500), "uint16"))
    small = write_tiff(tmp_path / "b.tif", random.integers(9000, 10000, (1, 500, 500), "uint16"))
    options = ["-p", "stretch", *sets({"stretch.low": 50, "stretch.high": 95})]
    text = survey(large, small, *options)
    assert numbers(text, "stretch", "limits")[0] == pytest.approx([5000, 9500], abs=40)
    assert survey("--list", "-", small, *options, input=f"{small}\n{large}\n") == text


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_scenes(tmp_path):
    pixels = np.random.default_rng(1).integers(0, 10000, (1, 512, 512), "uint16")
    scene = write_tiff(tmp_path / "a.tif", pixels)
    for number in range(120):
        (tmp_path / f"{number}.tif").symlink_to(scene)

    def peak(*scenes):
        # A process starts with its parent's peak, so it needs a small parent.
        command = [sys.executable, "-S", "-c", TELL_PEAK, BIN / "gpuenh", "survey", *scenes]
        command += ["-p", "stretch", "-d", "cpu", "-s", "engine.threads=2"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert numbers(done.stdout, "stretch", "limits")[0] == pytest.approx([200, 9800], abs=15)
        return int(done.stderr.split()[-1]) / 1024

    # All their surveys would take 120 MiB.
    assert peak(*tmp_path.iterdir()) < peak(scene) + 30


def test_output_stands_in_for_the_job_file(tmp_path):
    scene = write_tiff(tmp_path / "a.tif", picture(dtype="uint8"))
    (tmp_path / "job.ini").write_text("[output]\ncompress = lzw\n[engine]\nmemory = 1G\n")
    text = survey(scene, "-c", tmp_path / "job.ini")
    assert {"pipeline = wallis", "range = 0 255", "compress = lzw", "memory = 1G"} < {
        *text.split("\n")
    }
    assert "devices" not in text


def test_what_cannot_be_pooled_is_said(scene):
    assert "retinex depends on" in succeeds("survey", scene, "-p", "retinex", "-d", DEVICES).stderr


def test_a_band_with_no_samples_is_named(tmp_path):
    pixels = picture(bands=2)
    pixels[1] = 0
    said = succeeds("survey", write_tiff(tmp_path / "a.tif", pixels, 0), "-d", DEVICES).stderr
    assert "band 2 has no valid sample" in said and "band 1" not in said


def test_bad_scenes(tmp_path, scene):
    other = tmp_path / "z.tif"
    assert "IN..." in fails(64, "survey")
    assert "z.tif" in fails(66, "survey", scene, other)
    write_tiff(other, picture(bands=2))
    assert "has 2 bands" in fails(65, "survey", scene, other)
    write_tiff(other, picture(dtype="uint8"))
    assert "8-bit" in fails(65, "survey", scene, other)

    whole = write_tiff(other, picture() * 9, compression="zlib").read_bytes()
    other.write_bytes(whole[:-2000] + b"\xff" * 2000)  # shows only when it is decoded
    assert "--keep-going" in fails(65, "survey", scene, other, "-d", DEVICES)
    done = succeeds("survey", scene, other, tmp_path / "gone.tif", "--keep-going", "-d", DEVICES)
    assert done.stderr.count("leaving out") == 2
    assert done.stdout == survey(scene)
    assert fails(66, "survey", tmp_path / "gone.tif", "--keep-going")
