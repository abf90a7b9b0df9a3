"""The daemon as systemd and logrotate see it. A socket of the test's own stands in for systemd."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
import uuid

import numpy as np
import pytest
from spooling import products, scene_bytes, tree

import helpers
from helpers import wait_until, write_tiff


class Manager:
    def __init__(self):
        name = f"gpuenhd-test-{uuid.uuid4()}"
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(f"\0{name}")
        self.env = {"NOTIFY_SOCKET": f"@{name}"}

    def expect(self, text):
        self.socket.settimeout(30)
        while text not in (message := self.socket.recv(4096).decode()):
            pass
        return message

    def listen(self, seconds):
        """All that has been sent, and is sent for so long."""
        time.sleep(seconds)
        self.socket.setblocking(False)
        messages = []
        try:
            while True:
                messages.append(self.socket.recv(4096).decode())
        except BlockingIOError:
            return messages


@pytest.fixture
def manager():
    manager = Manager()
    yield manager
    manager.socket.close()


def test_ready_status_reload_and_stop(spool, manager, tiff, tmp_path):
    ini = tmp_path / "gpuenhd.ini"
    ini.write_text("[job]\npipeline = none\n")
    daemon = spool.start("-c", ini, env=manager.env)
    manager.expect("READY=1")
    texts = ["[job]\npipeline = stretch\n[engine]\nmemory = 1G\n", "[job]\npipelin = msr\n"]
    for count, text in enumerate(texts, 1):
        ini.write_text(text)
        daemon.send_signal(signal.SIGHUP)
        manager.expect("RELOADING=1")
        manager.expect("READY=1")
        spool.drop(f"s{count}.tif", tiff)
        assert manager.expect(f"{count} done").startswith("STATUS=")
        assert spool.report(f"s{count}")["settings"]["job"]["pipeline"] == "stretch"
    assert "engine.memory has changed, which takes a restart" in spool.log()
    assert re.search(r"gpuenhd\.ini:2: .*the old settings stay", spool.log())
    daemon.terminate()
    manager.expect("STOPPING=1")
    assert daemon.wait(30) == 0


@pytest.mark.unsanitized
@pytest.mark.parametrize("stuck", ["read */work/*", "watch */incoming/"])
def test_watchdog_follows_progress(spool, manager, tiff, stuck):
    fault = spool.fault(stuck, "hold", gated=True)
    spool.lift()
    spool.start(env=manager.env | fault | {"WATCHDOG_USEC": "200000"})
    for _ in range(2):
        manager.expect("WATCHDOG=1")
    spool.gate.touch()
    spool.drop("x.tif", tiff)
    wait_until(spool.struck)
    wait_until(lambda: "WATCHDOG=1" not in manager.listen(0.2), 5)
    assert "WATCHDOG=1" not in manager.listen(0.3)
    spool.lift()
    manager.expect("WATCHDOG=1")


def start_on_slow_scene(spool, manager, tile, settle):
    """On one thread, once the watchdog has been seen to hear from it during slow.tif."""
    cpu = {"engine.devices": "cpu", "engine.tile": tile, "engine.threads": 1}
    daemon = spool.start(env=manager.env | {"WATCHDOG_USEC": "400000"}, settings=cpu)
    spool.await_status("running", "slow.tif")
    manager.listen(settle)
    for _ in range(3):
        manager.expect("WATCHDOG=1")
    return daemon


def test_slow_tile_beats_and_yields_to_an_urgent_job_or_a_stop(spool, manager, tiff, tmp_path):
    spool.drop("slow.ini", "[job]\npipeline = nlm\n[nlm]\nh = 50\nsearch_radius = 256\n")
    spool.drop("slow.tif", scene_bytes(tmp_path, size=(512, 512)))  # one tile, and minutes of work
    daemon = start_on_slow_scene(spool, manager, tile=512, settle=0.3)
    spool.drop("urgent.ini", "[job]\npriority = 1\n")
    spool.drop("urgent.tif", tiff)
    wait_until((spool.output / "urgent.json").exists, 10)
    daemon.terminate()
    assert daemon.wait(10) == 0
    assert tree(spool.output) == products("urgent") and spool.errors() == []


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "output", ["format = png\nlevel = 9", "compress = zstd\nlevel = 19\nblock = 256"]
)
def test_slow_encoding_beats_and_yields_to_a_stop(spool, manager, tmp_path, output):
    noise = np.random.default_rng(1).integers(0, 3, (1, 4096, 4096), "uint8")
    write_tiff(spool.incoming / "slow.tif", noise)  # one tile, and many seconds of encoding
    spool.drop("slow.ini", f"[job]\npipeline = none\n[output]\n{output}\n")
    daemon = start_on_slow_scene(spool, manager, tile=4096, settle=1)
    daemon.terminate()
    assert daemon.wait(10) == 0
    assert tree(spool.output) == spool.errors() == []


@pytest.mark.unsanitized
def test_urgent_job_needs_no_free_place(spool, tiff):
    spool.drop("long.tif", tiff)
    spool.start_held("read */work/*/long.tif", jobs=1)
    spool.drop("usual.tif", tiff)
    spool.drop("urgent.ini", "[job]\npriority = 1\n")
    spool.drop("urgent.tif", tiff)
    wait_until((spool.output / "urgent.json").exists)
    spool.lift()
    spool.await_ended(3)
    assert spool.order() == ["urgent.tif", "long.tif", "usual.tif"]


def test_lines_carry_priorities_in_the_journal(spool, tiff):
    spool.log_file.touch()
    stream = spool.log_file.stat()
    spool.drop("good.tif", tiff)
    spool.drop("bad.tif", "this is not an image")
    env = {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}", "CUDA_VISIBLE_DEVICES": ""}
    env["GPUENH_EMULATE_DEVICES"] = "0"
    spool.drain(env=env, settings={"engine.devices": "auto"})
    for line in ("<6>good.tif: done", "<3>bad.tif: failed", "<4>using the CPU"):
        assert f"\n{line}" in spool.log()


@pytest.mark.unsanitized
def test_a_stop_while_the_libraries_start_is_clean(spool, tmp_path):
    source = "#include <signal.h>\n__attribute__((constructor)) void stop(void) {raise(SIGTERM);}"
    library = tmp_path / "stop.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    assert spool.start(env={"LD_PRELOAD": str(library)}).wait(60) == 0


def test_one_daemon_holds_a_spool(spool):
    spool.start()
    spool.await_running()
    command = [helpers.BIN / "gpuenhd", "-c", os.devnull, "--spool", spool.root, "--once"]
    second = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    assert second.returncode == 75 and "another gpuenhd" in second.stderr
    spool.stop()


@pytest.mark.parametrize(
    ("args", "code"),
    [(["--onse"], 64), (["extra"], 64), (["-s", "spool.settle=soon"], 78), (["-d", "63"], 69)],
)
def test_refusals_at_the_start(spool, args, code):
    assert spool.once(*args) == code
    assert re.fullmatch(r"gpuenhd: [^\n]+\n", spool.log())


def test_log_survives_logrotate(spool, tiff, tmp_path):
    logrotate = shutil.which("logrotate", path=f"{os.environ['PATH']}:/usr/sbin")
    if not logrotate:
        pytest.skip("no logrotate")
    rules = (helpers.ROOT / "systemd/gpuenhd.logrotate").read_text()
    rules = re.sub(r" *su .*\n", "", rules.replace("/var/spool/gpuenhd", str(spool.root)))
    (tmp_path / "rules").write_text(rules)
    (tmp_path / "rules").chmod(0o644)
    spool.root.chmod(0o755)
    spool.start()
    spool.drop("a.tif", tiff)
    spool.await_ended(1)
    subprocess.run([logrotate, "-f", "-s", tmp_path / "state", tmp_path / "rules"], check=True)
    spool.drop("b.tif", tiff)
    spool.await_ended(2)
    assert {row["scene"] for row in spool.rows("speedup.csv.1")} == {"a.tif"}
    assert spool.order() == ["b.tif"]
    assert tree(spool.output) == products("a", "b")
