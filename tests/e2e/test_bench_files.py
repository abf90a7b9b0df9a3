"""gpuenh bench files, on scenes too small to say anything of speed."""

import re
import shutil

import pytest
import tifffile

from helpers import DEVICES, fails, has_gpu, succeeds

RESULT = r"^(\S.{45}) +-?[\d.]+ \S"
SIZES = ["--size", 300, "--scenes", 2, "--small", 2, "--large", 600]


def test_every_row_is_measured_and_nothing_is_left(tmp_path):
    first, second, script = tmp_path / "first", tmp_path / "second", tmp_path / "peer.py"
    first.mkdir()
    second.mkdir()
    script.write_text("print('1000 s')")
    rows = "encoder,wallis,script,small,baseline,large"
    options = ["--rows", rows, "--script", script, "-d", DEVICES, *SIZES]
    text = succeeds("bench", "files", first, second, *options).stdout
    measured = re.findall(RESULT, text, re.MULTILINE)
    measured = [row.strip() for row in measured]
    assert measured.count("Queue, wallis") == 2
    assert len([row for row in measured if "GPU" not in row]) == 10
    assert re.search(r"CuPy script +\d{3,} x faster", text)
    assert re.search(r"seconds in the log: read \S+, wallis \S+, write \S+, total", text)
    assert not [*first.iterdir(), *second.iterdir()]


def test_queues_are_timed_beside_bare_steps_and_single_runs(tmp_path):
    rows = "wallis,write,copy,cores,lzw,host,host-cores,host-lzw,auto,archives"
    options = ["--rows", rows, "--cores", 1, "-d", DEVICES, *SIZES]
    text = succeeds("bench", "files", tmp_path, *options).stdout
    assert [row.strip() for row in re.findall(RESULT, text, re.MULTILINE)] == [
        "Queue, wallis",
        "Plain synced writes of as many files",
        "cp of the input",
        "Queue, wallis, 1 core",
        "Queue, wallis, LZW",
        "Queue, wallis, decoded on the host",
        "Queue, wallis, 1 core, decoded on the host",
        "Queue, wallis, LZW, decoded on the host",
        "One run under auto, 150 x 150",
        "One run under auto, 300 x 300",
        "One run from scene.tar",
        "One run from scene.tar.gz",
    ]
    assert len(re.findall(r"CPU seconds a scene: \d", text)) == 6
    assert ("and no GPU" in text) != has_gpu()
    assert not list(tmp_path.iterdir())


def test_inputs_are_encoded_as_other_programs_do(tmp_path):
    """The peer script is the way to get hold of them. The settings being timed do not count."""
    kept, script = tmp_path / "kept", tmp_path / "peer.py"
    script.write_text(
        "import os, shutil, sys\n"
        f"shutil.copytree(os.path.dirname(sys.argv[1]), {str(kept)!r})\n"
        "print(1)"
    )
    options = ["--rows", "lzw,script", "--script", script, "-s", "output.type=uint8", *SIZES]
    succeeds("bench", "files", tmp_path, *options, "-d", DEVICES)
    with tifffile.TiffFile(kept / "scene-300-lzw.tif") as tiff:
        assert (tiff.pages[0].compression, tiff.pages[0].dtype) == (5, "uint16")
    with tifffile.TiffFile(kept / "scene-300-deflate.tif") as tiff:
        page = tiff.pages[0]
        assert (page.tilewidth, page.predictor, page.dtype) == (512, 2, "uint16")
        tiff.filehandle.seek(page.dataoffsets[0])
        assert tiff.filehandle.read(2) == b"\x78\x9c"  # zlib's header for level 6


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("gdal_translate"), reason="needs GDAL")
def test_jpeg_is_timed_against_a_file_of_the_same_size(tmp_path):
    text = succeeds("bench", "files", tmp_path, "--rows", "jpeg", "--size", 1400).stdout
    assert re.search(r"JPEG COG against gdal_translate +[\d.]+ x faster", text)
    ours, theirs = map(float, re.findall(r"([\d.]+) MB out", text))
    assert ours > 0 and abs(ours - theirs) < 0.15


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("gdal_pansharpen.py"), reason="needs GDAL")
def test_a_pair_is_timed_against_a_file_of_about_the_same_size(tmp_path):
    text = succeeds("bench", "files", tmp_path, "--rows", "pair", "--size", 800).stdout
    assert re.search(r"against gdal_pansharpen.py +[\d.]+ x faster", text)
    ours, theirs = map(float, re.findall(r"([\d.]+) MB out", text))
    assert 0.7 < ours / theirs < 1.3


def test_a_missing_peer_costs_only_its_row(tmp_path):
    options = ["--rows", "script", "--script", tmp_path / "absent.py", *SIZES]
    assert "skipped" in succeeds("bench", "files", tmp_path, *options).stdout


def test_mistakes_are_named(tmp_path):
    assert "walis" in fails(64, "bench", "files", tmp_path, "--rows", "small,walis")
    assert "absent" in fails(73, "bench", "files", tmp_path / "absent")
    options = ["--rows", "wallis", "-s", "wallis.window=20", *SIZES]
    assert "window" in fails(74, "bench", "files", tmp_path, *options)
    assert not list(tmp_path.iterdir())
