"""gpuenh batch when it is killed, crashes or finds the disk full."""

import contextlib
import errno
import itertools
import shutil
import signal
import subprocess

import pytest

from batching import counts
from helpers import picture, sets, wait_until, write_tiff

pytestmark = pytest.mark.unsanitized

EVERYTHING = sets({"log.csv": "log.csv", "log.baseline": "off", "output.quicklook": "yes"})
CHANGES = "@(create|write|truncate|sync|rename|unlink) *@(/out*|log.csv)"


@contextlib.contextmanager
def held(archive, on, *args, at="", times=1):
    """A batch that is stuck at a system call, unless it ended first. It is killed afterwards."""
    options = {"env": archive.fault(on, "hold", at), "cwd": archive.root, "text": True}
    with subprocess.Popen(archive.command(*args), stdout=subprocess.PIPE, **options) as process:
        try:
            wait_until(lambda: archive.struck() >= times or process.poll() is not None)
            yield process
        finally:
            process.kill()
            process.stdout.read()  # until the worker, which shares the pipe, has died too


def assert_complete(archive, names):
    previews = [name.replace(".tif", ".preview.png") for name in names]
    assert archive.results() == sorted(names + previews)
    assert all(map(archive.is_right, names))
    assert archive.logged() == dict.fromkeys(names, 3)


def test_kill_at_every_change_to_the_disk(archive):
    names = archive.fill(1)
    for at in itertools.count(1):
        with held(archive, CHANGES, *EVERYTHING, at=at):
            pass
        assert all(archive.is_right(name) for name in names if name in archive.results())
        archive.batch(*EVERYTHING)
        assert_complete(archive, names)
        if not archive.struck():
            break
        shutil.rmtree(archive.out)
        (archive.root / "log.csv").unlink()
    assert at > 12


def test_kill_while_writing_leaves_nothing(archive):
    archive.fill(3)
    with held(archive, "write */out/*", *EVERYTHING, times=2):
        pass
    assert archive.struck()
    assert archive.results() == []


def test_scenes_overlap(archive):
    names = archive.fill(4)
    with held(archive, "rename *", times=3) as process:
        archive.lift()
        assert process.wait(60) == 0
    assert archive.struck() == 3
    assert archive.results() == names


def test_sidecar_that_arrives_meanwhile_is_read(archive, tmp_path):
    gis = pytest.importorskip("gis")
    archive.fill(2)
    with held(archive, "rename * */s0.tif", "-j", "1") as process:
        (tmp_path / "in/s1.tfw").write_text("2\n0\n0\n-2\n71\n9\n")
        archive.lift()
        assert process.wait(60) == 0
    assert gis.load(archive.out / "s1.tif").GetGeoTransform()[0] == 70


def test_leftovers_of_other_shards_are_left_alone(archive):
    archive.fill(2)
    with held(archive, "rename * */s0.tif", "-j", "1"):
        pass
    (draft,) = archive.results()
    archive.listed("in/s1.tif")
    assert archive.results() == [draft, "s1.tif"]
    archive.listed("in/s0.tif")
    assert archive.results() == ["s0.tif", "s1.tif"]


def test_two_runs_of_one_scene_give_one_result(archive):
    names = archive.fill(1)
    with held(archive, "rename * */s0.tif", *EVERYTHING) as slower:
        assert counts(archive.batch(*EVERYTHING)) == (1, 0, 0)
        assert len(archive.results()) == 4  # the slower one's draft and note are in use
        archive.lift()
        assert "0 enhanced, 1 skipped, 0 failed" in slower.stdout.read()
    assert_complete(archive, names)


def test_sigterm_stops_it_cleanly(archive, tmp_path):
    archive.fill(1)
    write_tiff(tmp_path / "in/slow.tif", picture(2048, 1024))
    slow = ["-p", "nlm", "-j", "1", "-d", "cpu", "-s", "nlm.search_radius=24"]
    slow += sets({"output.block": 256, "engine.tile": 256})
    with subprocess.Popen(archive.command(*slow), cwd=tmp_path, stdout=subprocess.PIPE) as process:
        wait_until((archive.out / "s0.tif").exists)
        process.terminate()
        assert b"1 enhanced, 0 skipped, 0 failed, 1 left" in process.stdout.read()
    assert process.returncode == -signal.SIGTERM
    assert archive.results() == ["s0.tif"]


@pytest.mark.parametrize(("fault", "code"), [("crash", 65), ("kill", 75)])
def test_scene_that_kills_the_worker_fails_alone(archive, fault, code):
    names = archive.fill(6)
    done = archive.batch(*EVERYTHING, code=code, env=archive.fault("read */s2.tif", fault))
    assert counts(done) == (5, 0, 1)
    assert "in/s2.tif: the worker process died on it" in done.stderr
    assert_complete(archive, [name for name in names if name != "s2.tif"])


def test_torn_row_is_mended(archive):
    names = archive.fill(1)
    with held(archive, "sync */log.csv", *EVERYTHING):
        pass
    log = archive.root / "log.csv"
    log.write_bytes(log.read_bytes()[:-30])
    archive.batch(*EVERYTHING)
    assert_complete(archive, names)


@pytest.mark.parametrize("on", ["write */out/*", "write */log.csv"])
def test_full_disk_ends_the_batch(archive, on):
    names = archive.fill(5)
    done = archive.batch(*EVERYTHING, "-j", "1", code=74, env=archive.fault(on, errno.ENOSPC))
    assert "No space left" in done.stderr
    assert " 0 failed" in done.stdout
    assert "s1.tif" not in archive.results()
    archive.batch(*EVERYTHING)
    assert_complete(archive, names)
