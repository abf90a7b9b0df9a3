"""Shortages and broken surroundings delay jobs, and lose none."""

import errno
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from spooling import products, scene_bytes, tree

import helpers
from helpers import wait_until

unsanitized = pytest.mark.unsanitized


@unsanitized
@pytest.mark.parametrize(
    ("on", "error"),
    [
        ("create */work/*", errno.ENOSPC),
        ("write *.result.tmp", errno.ENOSPC),
        ("write *.result.tmp", errno.EDQUOT),
        ("create */output/*", errno.EROFS),
        ("rename */incoming/*", errno.EACCES),
        ("create */speedup.csv", errno.EROFS),
        ("rename * */done/*", errno.EROFS),
    ],
)
def test_job_waits_and_says_why(spool, tiff, on, error):
    spool.drop("bay.tif", tiff)
    spool.start(env=spool.fault(on, error, gated=True), attempts=1)
    spool.await_status("waiting", os.strerror(error))
    wait_until(lambda: spool.struck() >= 3)
    assert spool.log().count(os.strerror(error)) == 1
    spool.lift()
    spool.await_ended(1)
    assert tree(spool.output) == products("bay")
    assert spool.order() == ["bay.tif"]


@unsanitized
def test_unclaimed_delivery_shows_no_id_while_it_is_tried_again(spool, tiff):
    spool.drop("bay.tif", tiff)
    spool.start(env=spool.fault("create */work/*", errno.ENOSPC, gated=True) | {"FAULT_HOLD": "2"})
    wait_until(lambda: len(spool.trace()) == 2)
    spool.drop("lonely.tfw", "")
    spool.await_status("unclaimed", "lonely.tfw")  # so the status is newer than the hold
    assert [sorted(entry) for entry in spool.status()["waiting"]] == [["scene", "why"]]
    spool.lift()
    spool.await_ended(1)
    assert tree(spool.output) == products("bay")


def test_really_full_disk(spool, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", spool.root]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("may not mount")
    try:
        spool.drop("bay.tif", scene_bytes(tmp_path, size=(512, 512)))
        spool.start(require_ready="yes", settings={"output.compress": "none"})
        spool.await_status("waiting", "ready marker")
        with pytest.raises(OSError), open(spool.root / "filler", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(65536))
        spool.drop("bay.ready", "")
        assert "job" not in spool.await_status("waiting", "No space left")
        os.truncate(spool.root / "filler", (spool.root / "filler").stat().st_size - 300_000)
        assert "job" in spool.await_status("waiting", "the result needs more than")
        (spool.root / "filler").unlink()
        spool.await_ended(1)
        assert tree(spool.output) == products("bay")
    finally:
        spool.close()
        subprocess.run(["umount", spool.root], check=True)


@pytest.mark.parametrize("folder", ["incoming", "work", "output", "done", "failed", "."])
def test_vanished_folder_comes_back(spool, tiff, folder):
    spool.start()
    spool.await_running()
    (spool.root / folder).rename(spool.root.parent / "gone")
    wait_until(lambda: (spool.root / folder).exists() and spool.incoming.exists())
    spool.drop("bay.tif", tiff)
    spool.await_ended(1)
    assert tree(spool.output) == products("bay")
    assert spool.status()["state"] == "running"


@unsanitized
def test_output_folder_that_vanishes_under_a_job(spool, tiff):
    spool.drop("coast/bay.tif", tiff)
    spool.start_held("sync *.report.tmp")
    shutil.rmtree(spool.output)
    spool.lift()
    spool.await_ended(1)
    assert tree(spool.output) == products("coast/bay")


@unsanitized
def test_name_taken_at_the_last_moment_is_not_overwritten(spool, tiff):
    spool.drop("bay.tif", tiff)
    spool.start_held("sync *.report.tmp")
    (spool.output / "bay.tif").write_text("mine")
    spool.lift()
    spool.await_ended(1)
    assert (spool.output / "bay.tif").read_text() == "mine"
    assert tree(spool.output) == sorted(["bay.tif", *products("bay.2")])
    assert spool.order() == ["bay.tif"]


@unsanitized
@pytest.mark.parametrize("stride", [37, pytest.param(1, marks=pytest.mark.slow)])
def test_any_allocation_may_fail(new_spool, tmp_path, stride):
    tiff = scene_bytes(tmp_path, nodata=128, compression="zlib")
    cpu, want = {"engine.devices": "cpu"}, None
    for nth in range(-stride, 100_000, stride):
        spool = new_spool()
        spool.drop("bay.tif", tiff)
        spool.drop("bay.tfw", "2\n0\n0\n-2\n1\n-1\n")
        spool.drop("bay.ini", "[wallis]\nwindow = 31\n")
        code = spool.once(env=spool.fault("alloc", errno.ENOMEM, at=nth or -1), settings=cpu)
        if nth > 0 and not spool.struck():
            break
        # libtiff 4.5 does not survive all of its own; that is then a crash like any other.
        in_libtiff = any(re.match("!.*libtiff", line) for line in spool.trace())
        assert code in (0, 75) or (in_libtiff and code < 0), (nth, spool.log())
        if code:
            spool.drain(settings=cpu)
        assert spool.errors() == [], nth
        want = want or (spool.output / "bay.tif").read_bytes()
        assert (spool.output / "bay.tif").read_bytes() == want, nth
        assert tree(spool.output) == products("bay"), nth
        assert spool.order() == ["bay.tif"], nth
        shutil.rmtree(spool.root)
    assert nth > 200


@unsanitized
def test_scene_that_changes_after_the_claim_is_run_again(spool, tiff, tmp_path):
    spool.drop("bay.tif", tiff)
    spool.start_held("sync *.result.tmp")
    (claimed,) = spool.work.glob("*/bay.tif")
    before, second = claimed.stat(), scene_bytes(tmp_path, seed=2)
    time.sleep(0.02)  # a tick of the file system's clock
    claimed.write_bytes(second)
    os.utime(claimed, ns=(before.st_atime_ns, before.st_mtime_ns))
    spool.lift()
    spool.await_ended(1)
    want = helpers.run(tmp_path / "made.tif", tmp_path / "want.tif", "wallis")
    assert np.array_equal(helpers.read_tiff(spool.output / "bay.tif"), helpers.read_tiff(want))
    assert tree(spool.output) == products("bay")
    assert "changed after it was claimed" in spool.log()


@unsanitized
def test_scanning_works_without_inotify(spool, tiff):
    spool.start(env=spool.fault("watch *", errno.ENOSPC))
    wait_until(spool.struck)
    spool.drop("coast/bay.tif", tiff)
    spool.await_ended(1)
    assert tree(spool.output) == products("coast/bay")


def test_inotify_wakes_the_scanner_even_when_its_queue_overflows(spool, tiff):
    events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if events > 100_000:
        pytest.skip("the queue is too long to fill")
    daemon = spool.start(scan_interval=3600)
    spool.drop("deep/er/a.tif", tiff)
    spool.await_ended(1)
    noise = [spool.drop(f"{name}.tmp", "") for name in "xy"]
    daemon.send_signal(signal.SIGSTOP)
    for count in range(events + 10):
        noise[count % 2].chmod(0o644)
    spool.drop("b.tif", tiff)
    daemon.send_signal(signal.SIGCONT)
    spool.await_ended(2)
    assert tree(spool.output) == products("b", "deep/er/a")


def cost_of_draining(spool, tiff, count):
    """CPU seconds, and the descriptors and the KiB of heap at the end."""
    for number in range(count):
        spool.drop(f"s{number}.tif", tiff)
        spool.drop(f"s{number}.ini", "[job]\npipeline = none\n")
    spool.skip_syncs()
    daemon = spool.start(settings={"output.block": 256})
    process = Path(f"/proc/{daemon.pid}")
    while len(os.listdir(spool.done)) < count or os.listdir(spool.work):
        assert daemon.poll() is None and not os.listdir(spool.failed)
        time.sleep(0.1)
    descriptors = min(len(os.listdir(process / "fd")) for _ in range(20))
    status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
    spool.stop()
    assert len(spool.order()) == count
    return ticks / os.sysconf("SC_CLK_TCK"), descriptors, int(status["RssAnon"].split()[0])


@unsanitized
@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_flood_drains_in_linear_time_and_flat_memory(new_spool, tmp_path, count):
    tiff = scene_bytes(tmp_path, size=(16, 16))
    few, many = (cost_of_draining(new_spool(), tiff, files) for files in (count // 10, count))
    print(few, many)
    assert many[1] <= few[1] + 4  # a scan may be under way
    assert many[2] <= few[2] + 16384 + count  # a KiB for each place in the queue
    if count > 1000:
        assert many[0] < 2 * 10 * few[0]
