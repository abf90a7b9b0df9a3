"""The files that describe a scene: slow, early, late, and leaving with it."""

import os
import time

import numpy as np
import pytest
from spooling import products, tree

from gis import load, samples
from helpers import picture, wait_until

NONE = "[job]\npipeline = none\n"
WORLD = "2\n0\n0\n-2\n11\n19\n"
TOO_EARLY = 1.2  # seconds ahead of a scene, with spool.settle = 0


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
    spool.drop("x.tfw", WORLD)
    spool.await_ended(2)
    assert load(spool.output / "x.tif").GetGeoTransform() == (10, 2, 0, 20, 0, -2)
    assert ["y.tfw: this sidecar is not a world file" in e for e in spool.errors()] == [True]


def test_companions_leave_with_their_scene_and_no_other(spool, tiff):
    own = {"a.tif.aux.xml": "<PAMDataset/>", "a.tif.ini": NONE, "a.json": "{}", "a.tif.asc": "sig"}
    own |= dict.fromkeys(["a.tif.md5", "a.SHA256", "a.tif.vat.dbf"], "0" * 32)
    others = {"a.tif.foo": "some words", "b.log": "some words", "b.ini": NONE}
    for name, data in (own | others | dict.fromkeys(["a.tif", "a.tif.tif", "b.foo"], tiff)).items():
        spool.drop(name, data)
    spool.drain()
    assert sorted(map(tree, spool.done.iterdir())) == [
        sorted([*own, "a.tif"]),
        ["a.tif.tif"],
        ["b.foo", "b.ini"],
    ]
    assert tree(spool.incoming) == ["a.tif.foo", "b.log"]


def test_sidecars_with_names_of_their_own_are_claimed_too(spool, tiff):
    names = ["HDR-P1.txt", "IMG-01-P1.tif", "RPC-P1.txt", "x.btf", "x.btfw", "x.tab"]
    for name in names:
        spool.drop(name, tiff if name.endswith(("tif", "btf")) else "")
    spool.drain()
    assert sorted(spool.originals(spool.done) | spool.originals(spool.failed)) == names


def test_late_companions_are_not_put_on_the_next_scene(spool, tiff):
    """Nothing of the first scenes is left to tell of them, and no daemon sees the rest arrive."""
    late = {"a.tfw": WORLD, "b.INI": NONE, "c.tif.md5": "0" * 32, "d.tfw": WORLD}
    for name in "abc":
        spool.drop(f"{name}.tif", tiff)
    spool.drain(keep_done=0)
    for path in spool.output.iterdir():
        path.unlink()
    for name, data in late.items():
        spool.drop(name, data)
    time.sleep(TOO_EARLY)
    for name in "abcd":
        spool.drop(f"{name}.tif", tiff)
    spool.drain()
    assert tree(spool.output) == products("c", "d")
    assert load(spool.output / "d.tif").GetGeoTransform()[0] == 10  # it follows no scene
    assert tree(spool.incoming) == ["c.tif.md5"]
    assert sorted(spool.originals(spool.failed)) == ["a.tfw", "a.tif", "b.INI", "b.tif"]
    assert [error.split()[0] for error in sorted(spool.errors())] == ["a.tfw", "b.INI"]

    next(spool.failed.glob("*/a.tfw")).unlink()
    spool.succeeds("retry", "a", "b")
    spool.drain()
    assert not load(spool.output / "a.tif").GetGeoTransform(can_return_null=True)
    assert spool.report("b")["settings"]["job"]["pipeline"] == "none"


def test_late_sidecar_that_made_its_job_folder_anew(spool, tiff):
    def fill(job):
        spool.drop(f"{job}/x.tif", tiff)
        spool.drop(f"{job}/job.ini", NONE)

    for job in ("a.job", "b.job"):
        fill(job)
    spool.drain()
    for job in ("a.job", ".b.job"):
        spool.drop(f"{job}/x.tfw", WORLD)
    time.sleep(TOO_EARLY)
    for job in (".b.job", "a.job"):
        fill(job)
    time.sleep(0.02)  # a tick of the file system's clock
    (spool.incoming / ".b.job").rename(spool.incoming / "b.job")
    spool.drain()
    assert [error.split()[0] for error in spool.errors()] == ["a.job/x.tfw"]
    assert load(spool.output / "b.2.tif").GetGeoTransform()[0] == 10


def test_early_companions_of_a_repeated_name_count(spool, tiff):
    names = ("copied", "renamed", "yesterdays")
    spool.drop("yesterdays.tif", tiff)
    spool.drain()
    (note,) = (spool.root / ".claimed").iterdir()
    os.utime(note, (time.time() - 86400,) * 2)
    for name in names[:2]:
        spool.drop(f"{name}.tif", tiff)
    spool.drain()
    slow = [spool.incoming / "copied.tif", spool.incoming / ".renamed.tif.Ab12Cd"]
    for name in names:
        spool.drop(f"{name}.ini", NONE)
    for path in slow:
        path.write_bytes(tiff[:100])
    time.sleep(TOO_EARLY)
    for path in slow:
        path.write_bytes(tiff)
    os.utime(slow[1], (1e9, 1e9))  # as rsync -t does
    slow[1].rename(spool.incoming / "renamed.tif")
    spool.drop("yesterdays.tif", tiff)
    spool.drain()
    assert [spool.report(f"{n}.2")["settings"]["job"]["pipeline"] for n in names] == ["none"] * 3


def test_old_claims_are_forgotten_unless_a_late_file_waits(spool, tiff):
    for name in "ab":
        spool.drop(f"{name}.tif", tiff)
    spool.drain()
    spool.drop("a.tfw", WORLD)
    for note in (spool.root / ".claimed").iterdir():
        os.utime(note, (1e9, 1e9))
    spool.drain()
    assert len(os.listdir(spool.root / ".claimed")) == 1


def test_browse_image_that_is_claimed_first_makes_no_sidecar_late(spool, tiff):
    slow = spool.incoming / ".a.tif.Ab12Cd"
    spool.drop("a.tfw", WORLD)
    slow.write_bytes(tiff[:100])
    spool.drop("a.btf", tiff)
    time.sleep(0.02)  # a tick of the file system's clock
    spool.drain()
    time.sleep(TOO_EARLY)
    slow.write_bytes(tiff)
    os.utime(slow, (1e9, 1e9))  # as rsync -t does
    slow.rename(spool.incoming / "a.tif")
    spool.drain()
    assert spool.errors() == []
    assert load(spool.output / "a.2.tif").GetGeoTransform()[0] == 10
