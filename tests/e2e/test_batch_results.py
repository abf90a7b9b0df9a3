"""gpuenh batch: which files at a result's name count as done."""

import os
import shutil
import time
import zlib

import pytest

from batching import counts
from helpers import DEVICES, ROOT, picture, read_tiff, sets, succeeds, write_tiff

ATTRIBUTE = "user.gpuenh.batch"
ALL_STAGES = ["-p", "nlm,wallis:x,highboost,retinex,msr,stretch"]
SOME_KEYS = sets({"wallis:b.window": 15, "output.type": "uint8", "input.bands": 1})


@pytest.fixture(params=["with attributes", "without"])
def keep(request, archive):
    """A function to call once there are results: it may leave them as a plain copy would."""

    def strip():
        for path in archive.out.rglob("*.*") if request.param == "without" else ():
            for name in os.listxattr(path):
                os.removexattr(path, name)

    return strip


def skips(done):
    return (counts(done), done.stderr) == ((0, 1, 0), "")


@pytest.mark.parametrize("options", [[], ["-s", "output.format=png"]])
def test_namesake_of_the_same_size_and_age_is_told_apart(archive, keep, tmp_path, options):
    for name in archive.add("jan/a.tif", "feb/a.tif"):
        os.utime(tmp_path / "in" / name, (1e9, 1e9))
    archive.batch(*options, scenes="in/jan")
    keep()
    assert "was made from" in archive.batch(*options, scenes="in/feb", code=73).stderr
    shutil.copytree(tmp_path / "in/jan", tmp_path / "moved", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "in/jan")
    assert skips(archive.batch(*options, scenes="moved"))
    assert "was made from" in archive.batch(*options, scenes="in/feb", code=73).stderr
    (tmp_path / "in/feb").rename(tmp_path / "in/jan")
    assert "was made from" in archive.batch(*options, scenes="in/jan", code=73).stderr


def test_folders_of_bands_are_told_apart_by_the_files_used(archive, keep, tmp_path):
    archive.add("jan/x/B1.tif", "jan/x/B2.tif", "feb/x/B2.tif")
    shutil.copy(tmp_path / "in/jan/x/B1.tif", tmp_path / "in/feb/x")
    bands = sets({"input.files": "B*.tif"})
    archive.batch(*bands, scenes="in/jan")
    keep()
    (tmp_path / "in/jan/x/notes.md").write_text("added since")
    assert skips(archive.batch(*bands, scenes="in/jan"))
    shutil.rmtree(tmp_path / "in/jan")
    archive.batch(*bands, scenes="in/feb", code=73)


def test_same_bytes_at_another_place_are_another_scene(archive, keep, tmp_path):
    archive.add("jan/a.tif")
    (tmp_path / "in/jan/a.tfw").write_text("2\n0\n0\n-2\n1\n9\n")
    archive.batch(scenes="in/jan")
    keep()
    (tmp_path / "in/jan").rename(tmp_path / "in/feb")
    (tmp_path / "in/feb/a.tfw").write_text("2\n0\n0\n-2\n101\n9\n")
    archive.batch(scenes="in/feb", code=73)


def test_large_scene_that_was_edited_since(archive, keep, tmp_path):
    scene = write_tiff(tmp_path / "a.tif", picture(1024, 600))
    archive.listed("a.tif")
    keep()
    with open(scene, "r+b") as file:
        file.seek(50_000)  # between two pieces of the fingerprint
        file.write(b"edit")
    os.utime(archive.out / "a.tif", (time.time() - 5,) * 2)
    assert "older than the scene" in archive.listed("a.tif", code=73).stderr
    (archive.out / "a.tif").touch()
    assert skips(archive.listed("a.tif"))


def test_deleted_scene_stays_done(archive, keep, tmp_path):
    archive.add("x/a.tif")
    archive.listed("in/x/a.tif")
    keep()
    shutil.rmtree(tmp_path / "in")
    assert skips(archive.listed("./in/x/a.tif"))


def test_other_settings_fail_by_name(archive, keep):
    archive.add("a.tif")
    made = ["-p", "wallis", "-s", "wallis.window=15"]
    archive.batch(*made)
    keep()
    before = (archive.out / "a.tif").read_bytes()
    for options, was in [
        ([], "job.pipeline = wallis"),
        (["-p", "wallis"], "wallis.window = 15"),
        ([*made, "-s", "output.type=uint8"], "output.type = same"),
        ([*made, "-s", "output.quicklook=yes"], "output.quicklook = no"),
    ]:
        assert f"other settings ({was})" in archive.batch(*options, code=73).stderr
    alike = {"wallis:x.window": "15 px", "wallis.contrast": "0,85", "engine.threads": 1}
    assert skips(archive.batch("-p", "wallis:x", *sets(alike | {"output.exists": "fail"})))
    assert (archive.out / "a.tif").read_bytes() == before


def test_edited_kernel_is_another_setting(archive, tmp_path):
    archive.add("a.tif", bands=2)
    text = (ROOT / "kernels/examples/blend.kernel").read_text()
    for ending, code in (("", 0), ("", 0), ("// edited", 73)):
        (tmp_path / "blend.kernel").write_text(text + ending)
        archive.batch("--kernel", "blend.kernel", "-p", "blend", code=code)


def test_defaults_and_keys_of_another_release(archive):
    """The trailer is edited to tell of a release with another default, and another key."""
    archive.add("a.tif")
    archive.batch("-p", "wallis")
    result = archive.out / "a.tif"
    data = result.read_bytes().replace(b";wallis.window = 63", b";wallis.window = 31")
    result.write_bytes(data.replace(b";wallis.contrast", b";wallis.unknown_"))
    for keys in ({}, {"wallis.window": 31}, {"wallis.contrast": 0.85}):
        assert skips(archive.batch("-p", "wallis", *sets(keys)))
    for keys in ({"wallis.window": 63}, {"wallis.contrast": 0.5}):
        archive.batch("-p", "wallis", *sets(keys), code=73)


def test_png_with_a_trailer_is_a_valid_one(archive):
    archive.add("a.tif", dtype="uint8")
    archive.batch("-s", "output.format=png")
    rest, kinds = (archive.out / "a.png").read_bytes()[8:], []
    while rest:
        end = 8 + int.from_bytes(rest[:4], "big")
        assert zlib.crc32(rest[4:end]).to_bytes(4, "big") == rest[end : end + 4]
        kinds.append(rest[4:8])
        rest = rest[end + 4 :]
    assert kinds[-3:] == [b"IDAT", b"geBT", b"IEND"]


def make_with_run(archive, *options, name="a.tif"):
    archive.out.mkdir()
    succeeds("run", "in/a.tif", f"out/{name}", "-d", DEVICES, *options, cwd=archive.root)
    return archive.out / name


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["-p", "none"], "c32a3130b233be75"),
        (["-p", "wallis"], "1240eb8bd882343f"),
        (ALL_STAGES, "b62ad42d5d05f3f9"),
        (["-p", "wallis,wallis:b", *SOME_KEYS, "-s", "output.quicklook=yes"], "71541823b0d8910"),
    ],
)
def test_attribute_of_the_first_release(archive, tmp_path, options, settings):
    """These hashes are on users' disks, and must keep working."""
    archive.add("a.tif", "x/a.tif")
    result = make_with_run(archive, "-p", "none")
    value = f"{result.stat().st_size:x} {settings} {tmp_path / 'in/a.tif'}"
    try:
        os.setxattr(result, ATTRIBUTE, value.encode())
    except OSError:
        pytest.skip("no extended attributes here")
    assert skips(archive.listed("in/a.tif", *options))
    assert "other settings" in archive.listed("in/a.tif", "-p", "stretch", code=73).stderr
    for other in ("in/x/a.tif", "in/gone/a.tif"):
        assert "in/a.tif; delete it" in archive.listed(other, *options, code=73).stderr
    (tmp_path / "in/a.tif").rename(tmp_path / "a.tif")
    assert skips(archive.listed("a.tif", *options))
    write_tiff(tmp_path / "a.tif", picture(40, 40))
    os.utime(tmp_path / "a.tif", (1e9, 1e9))
    assert "was made from" in archive.listed("a.tif", *options, code=73).stderr


def test_result_with_nothing_but_its_tags(archive):
    archive.add("a.tif", bands=3)
    made = [*ALL_STAGES, *sets({"input.range": "0 4000", "nlm.h": "2%", "wallis.window": 15})]
    made += sets({"output.rescale": "yes", "output.interleave": "band"})
    result = make_with_run(archive, *made, "-s", "output.type=uint8")
    archive.batch(*made, code=73)
    made += ["-s", "output.type=uint8"]
    assert skips(archive.batch(*made))
    for other in (["-p", "nlm"], ["-s", "wallis.window=17"], ["-s", "input.range=0 400"]):
        assert "other settings" in archive.batch(*made, *other, code=73).stderr
    os.utime(result, (1e9, 1e9))
    assert "older than the scene" in archive.batch(*made, code=73).stderr
    write_tiff(result, read_tiff(result))
    assert "another program" in archive.batch(*made, code=73).stderr


def test_png_with_no_record_at_all(archive):
    archive.add("a.tif")
    make_with_run(archive, "-p", "none", name="a.png")
    assert skips(archive.batch("-s", "output.format=png"))
