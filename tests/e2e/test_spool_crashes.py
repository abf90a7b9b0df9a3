"""Whenever the daemon dies, each delivery ends exactly once."""

import errno
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from spooling import CHANGES, products, scene_bytes, tree

from helpers import wait_until

pytestmark = pytest.mark.unsanitized

INI = b"[job]\npipeline = stretch\n"
WORLD = b"30\n0\n0\n-30\n500000\n4000000\n"
STEPS = ["read", "stretch", "write", "total"]
CPU = {"engine.devices": "cpu"}  # hundreds of starts would take minutes on a GPU


def deliver(spool, files):
    for name, data in files.items():
        spool.drop(f"coast/{name}", data)


def assert_done_once(spool, files, want):
    assert tree(spool.output) == products("coast/bay")
    assert (spool.output / "coast/bay.tif").read_bytes() == want
    assert (spool.output / "coast/bay.preview.png").read_bytes().endswith(b"IEND\xaeB`\x82")
    (job,) = os.listdir(spool.done)
    assert spool.report("coast/bay")["job"] == job
    assert sorted(os.listdir(spool.done / job)) == sorted(files)
    assert spool.originals(spool.done) == files
    assert [(row["job"], row["step"]) for row in spool.rows()] == [(job, step) for step in STEPS]
    assert tree(spool.incoming) == os.listdir(spool.work) == os.listdir(spool.failed) == []


@pytest.fixture
def files(tiff):
    return {"bay.tif": tiff, "bay.ini": INI, "bay.tfw": WORLD}


@pytest.fixture
def clean(new_spool, files):
    """A spool after an undisturbed run, with a trace of it."""
    spool = new_spool()
    deliver(spool, files)
    spool.drain(env=spool.fault(CHANGES.replace("/spool/", "/spool?(/)")), settings=CPU)
    return spool


@pytest.fixture
def want(clean):
    return (clean.output / "coast/bay.tif").read_bytes()


def each_step(new_spool, prepare, do, **options):
    """Yields a spool for each change that a run makes, after a fault at that change."""
    for step in range(1, 500):
        spool = new_spool()
        spool.skip_syncs()
        prepare(spool)
        code = spool.once(env=spool.fault(CHANGES, do, at=step) | options, settings=CPU)
        if not spool.struck():
            assert code == 0 and step > 15
            return
        assert code == (-signal.SIGKILL if do == "kill" else 0), spool.log()
        print(step, [line for line in spool.trace() if line.startswith("!")])
        yield step, spool
    pytest.fail("the run never ends")


def test_kill_at_every_step_and_again_during_recovery(new_spool, files, want):
    for step, spool in each_step(new_spool, lambda spool: deliver(spool, files), "kill"):
        result = spool.output / "coast/bay.tif"
        assert not result.exists() or result.read_bytes() == want
        assert result.exists() or not (spool.output / "coast/bay.json").exists()
        spool.once(env=spool.fault(CHANGES, "kill", at=1 + step % 9), settings=CPU)
        spool.drain(settings=CPU)
        assert_done_once(spool, files, want)


@pytest.fixture
def prepare_elsewhere(tmp_path, files):
    """A function that delivers the files to a spool, and puts its output/ on another disk."""
    if os.stat("/dev/shm").st_dev == os.stat(tmp_path).st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:

        def prepare(spool):
            deliver(spool, files)
            target = Path(tempfile.mkdtemp(dir=elsewhere)) / "spool/output"
            target.mkdir(parents=True)
            spool.output.rmdir()
            spool.output.symlink_to(target)

        yield prepare


def test_kill_at_every_step_with_output_elsewhere_and_renames_as_on_nfs(
    new_spool, prepare_elsewhere, files, want
):
    """After each kill, a collector takes whatever has appeared, and returns it at the end."""
    for _, spool in each_step(new_spool, prepare_elsewhere, "kill", FAULT_PLAIN_RENAME="1"):
        taken = {path: path.read_bytes() for path in spool.output.glob("coast/bay.*")}
        for path in taken:
            path.unlink()
        spool.drain(settings=CPU)
        for path, data in taken.items():
            assert not path.exists()
            path.write_bytes(data)
        assert_done_once(spool, files, want)


@pytest.mark.parametrize(
    ("on", "at", "folder"), [("sync */output/coast", 3, "done"), ("rename *.png", 1, "failed")]
)
def test_folder_collected_from_elsewhere_is_not_filled_again(
    spool, prepare_elsewhere, files, on, at, folder
):
    prepare_elsewhere(spool)
    spool.once(env=spool.fault(on, "kill", at=at), settings=CPU)
    assert (spool.output / "coast/bay.tif").exists()
    assert (spool.output / "coast/bay.json").exists() == (folder == "done")
    shutil.rmtree(spool.output / "coast")
    spool.drain(settings=CPU)
    assert tree(spool.output) == []
    assert spool.originals(spool.root / folder) == files
    if folder == "failed":
        assert "unless the result was collected" in spool.errors()[0]
        spool.succeeds("retry", "bay")
        spool.drain(settings=CPU)
        assert tree(spool.output) == products("coast/bay")


def test_folder_elsewhere_that_vanishes_before_publishing(spool, prepare_elsewhere, files, want):
    prepare_elsewhere(spool)
    spool.start_held("rename * */bay.tif", at=2, settings=CPU)
    shutil.rmtree(spool.output / "coast")
    spool.lift()
    spool.await_ended(1)
    assert_done_once(spool, files, want)


def test_kill_at_every_step_of_failing_and_of_a_retry(new_spool, files, want):
    bad = files | {"bay.ini": b"[job]\npipeline = strech\n"}
    for step, spool in each_step(new_spool, lambda spool: deliver(spool, bad), "kill"):
        spool.drain(settings=CPU)
        assert spool.originals(spool.failed) == bad
        assert ["strech" in error for error in spool.errors()] == [True]
        assert tree(spool.output) == tree(spool.incoming) == os.listdir(spool.work) == []

        next(spool.failed.glob("*/bay.ini")).write_bytes(INI)
        spool.succeeds("retry", "bay")
        spool.once(env=spool.fault(CHANGES, "kill", at=step), settings=CPU)
        spool.drain(settings=CPU)
        assert_done_once(spool, files, want)


@pytest.mark.parametrize("error", [errno.ENOSPC, pytest.param(errno.EIO, marks=pytest.mark.slow)])
def test_error_at_every_step_only_delays(new_spool, files, want, error):
    for _, spool in each_step(new_spool, lambda spool: deliver(spool, files), error):
        assert_done_once(spool, files, want)


def test_order_of_writes_syncs_and_renames(clean):
    """What makes the same hold after a power cut, when only synced changes are sure to stay."""
    trace = [re.sub(r"\d{8}-\d{6}-\d{6}", "ID", line) for line in clean.trace()]
    rest = iter(trace)
    for expected in [
        "sync work/ID.journal",
        "sync work",
        "rename incoming/coast/bay.tif work/ID/bay.tif",
        "rename incoming/coast/bay.tfw work/ID/bay.tfw",
        "sync work/ID",
        "sync incoming/coast",
        "sync work/ID/.ID.result.tmp",
        "sync work/ID/.ID.preview.tmp",
        "sync work/ID/.ID.report.tmp",
        "sync work/ID",
        "write work/ID.journal",
        "sync work/ID.journal",
        "rename work/ID/.ID.result.tmp output/coast/bay.tif",
        "rename work/ID/.ID.preview.tmp output/coast/bay.preview.png",
        "sync output/coast",
        "rename work/ID/.ID.report.tmp output/coast/bay.json",
        "sync output/coast",
        "write speedup.csv",
        "sync speedup.csv",
        "rename work/ID done/ID",
        "sync done",
        "sync work",
        "unlink work/ID.journal",
    ]:
        assert expected in rest, trace
    for at, line in enumerate(trace):
        if line.startswith("write") and line.endswith(".tmp"):
            assert line.replace("write", "sync") in trace[at:]
        if line.startswith("write"):
            assert "output/" not in line


def test_result_taken_away_before_the_restart_is_not_made_again(spool, files):
    deliver(spool, files)
    spool.once(env=spool.fault("create */speedup.csv", "kill"))
    shutil.rmtree(spool.output / "coast")
    spool.drain()
    assert tree(spool.output) == []
    assert spool.originals(spool.done) == files
    assert [row["step"] for row in spool.rows()] == STEPS


@pytest.mark.parametrize("copy", [False, True])
def test_rows_are_not_repeated_when_the_log_rotates_after_a_crash(spool, files, copy):
    deliver(spool, files)
    spool.once(env=spool.fault("sync */speedup.csv", "kill"))
    log = spool.root / "speedup.csv"
    (shutil.copy if copy else shutil.move)(log, spool.root / "speedup.csv.1")
    log.write_bytes(b"")
    spool.drain()
    assert [row["step"] for row in spool.rows("speedup.csv.1") + spool.rows()] == STEPS


def test_new_delivery_of_the_same_name_during_a_cut_off_claim(spool, files, tmp_path):
    deliver(spool, files)
    spool.once(env=spool.fault("rename */bay.tfw *", "kill"))
    second = scene_bytes(tmp_path, seed=2)
    deliver(spool, {"bay.tif": second, "bay.ini": "[job]\npipeline = none\n"})
    spool.drain()
    assert [path.read_bytes() for path in sorted(spool.done.glob("*/bay.tif"))] == [
        files["bay.tif"],
        second,
    ]
    assert spool.report("coast/bay")["settings"]["job"]["pipeline"] == "stretch"
    assert spool.report("coast/bay.2")["settings"]["job"]["pipeline"] == "none"


def test_folder_defaults_are_those_of_the_claim(spool, tiff):
    deliver(spool, {"bay.tif": tiff, "default.ini": INI})
    spool.once(env=spool.fault("read */work/*", "kill"))
    shutil.rmtree(spool.incoming / "coast")
    spool.drain()
    assert [row["step"] for row in spool.rows()] == STEPS


@pytest.mark.parametrize(("where", "attempts"), [("incoming", 3), ("work/*", 3), ("work/*", 1)])
def test_scene_that_crashes_the_process_is_set_aside_alone(spool, tiff, where, attempts):
    others = [f"{letter}.tif" for letter in "abcxyz"]
    for name in sorted([*others, "poison.tif"]):
        spool.drop(name, tiff)
    fault = spool.fault(f"read */{where}/poison.tif", "crash")
    crashes = 0
    while code := spool.once(env=fault, attempts=attempts, jobs=7):
        crashes += 1
        assert code == -signal.SIGSEGV and crashes <= max(attempts, 2)
    assert crashes >= attempts
    assert spool.originals(spool.failed) == {"poison.tif": tiff}
    assert f"crashed or was killed {crashes} time" in spool.errors()[0]
    assert sorted(spool.order()) == others


def test_sigterm_requeues_and_is_not_a_crash(spool, tiff):
    spool.drop("bay.tif", tiff)
    daemon = spool.start(env=spool.fault("read */work/*", "hold", gated=True), attempts=1)
    spool.await_status("running")
    daemon.terminate()
    wait_until(lambda: "stopping" in spool.log())
    spool.lift()
    assert daemon.wait(30) == 0
    assert tree(spool.output) == []
    assert [entry["scene"] for entry in spool.status()["waiting"]] == ["bay.tif"]
    spool.drain(attempts=1)
    assert tree(spool.output) == products("bay")


def test_journal_of_version_1_opens_and_a_later_one_is_left_alone(spool, tiff):
    """Spools outlive releases: this text must keep working."""
    for job, version in (("20260101-000000-000001", 1), ("20260101-000000-000002", 99)):
        (spool.work / job).mkdir()
        (spool.work / job / "a b.tif").write_bytes(tiff)
        (spool.work / f"{job}.journal").write_text(
            f"gpuenhd-journal {version}\ndelivery scene 1f coast/\nmove a%20b.tif\n"
            "defaults incoming/default.ini [job]%0Apipeline=stretch\n"
            "check\nstart\nclaim\nclaimed\ncrash\nstart\npause\npubl"
        )
    spool.drain()
    assert tree(spool.output) == products("coast/a b")
    assert [row["step"] for row in spool.rows()] == STEPS
    assert tree(spool.work) == [f"{job}.journal", f"{job}/a b.tif"]
    assert "later release" in spool.log()


@pytest.mark.parametrize("last", ["", "published\n"])
def test_journal_of_version_1_that_ends_in_publishing(spool, tiff, last):
    job = "20260101-000000-000001"
    (spool.work / job).mkdir()
    (spool.work / job / "a.tif").write_bytes(tiff)
    (spool.output / "a.tif").write_text("result")
    (spool.output / ("a.json" if last else f".{job}.report.tmp")).write_text("report")
    (spool.work / f"{job}.journal").write_text(
        "gpuenhd-journal 1\ndelivery scene 1f \nmove a.tif\ncheck\nstart\nclaim\nclaimed\n"
        f"publish a.tif replace output \n{last}"
    )
    spool.drain()
    assert {p.name: p.read_text() for p in spool.output.iterdir()} == {
        "a.tif": "result",
        "a.json": "report",
    }
    assert tree(spool.done) == [f"{job}/a.tif"]
