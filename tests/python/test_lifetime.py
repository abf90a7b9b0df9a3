"""Threads, Ctrl-C, forks and the exit."""

import contextlib
import copy
import itertools
import logging
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuenh
import helpers
from calls import ENDLESS, refused
from gpuenh import _handle


def test_threads_share_an_engine(engine, pixels):
    def enhance(window):
        return engine.enhance(pixels, wallis={"window": window})

    windows = [7, 15, 31] * 4
    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(enhance, windows)), list(map(enhance, windows)))


@pytest.mark.parametrize("kind", ["file", "array"])
def test_ctrl_c_leaves_no_file_and_a_usable_engine(engine, tmp_path, pixels, kind):
    large = helpers.picture(1024, 1024)
    scene = helpers.write_tiff(tmp_path / "scene.tif", large)
    started = threading.Event()

    def interrupt():
        started.wait()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        if kind == "file":
            engine.run(scene, tmp_path / "out.tif", progress=lambda _: started.set(), **ENDLESS)
        else:
            engine.enhance(large, progress=lambda _: started.set(), **ENDLESS)
    signal.signal(signal.SIGINT, handler)
    assert list(tmp_path.iterdir()) == [scene]
    assert np.array_equal(engine.enhance(pixels, "none"), pixels)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_call_leaves_no_job_open(engine, pixels):
    """Python runs a signal's handler as a function is entered, or as one in C returns."""
    engine.enhance(pixels[0, :4, :4], "none")
    for strike in itertools.count():
        moments = itertools.count()

        def interrupt(_frame, event, _argument, moments=moments, strike=strike):
            if event in ("call", "c_return") and next(moments) == strike:
                raise KeyboardInterrupt

        before = set(_handle._unclosed)
        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            engine.enhance(pixels[0, :4, :4], "none")
            sys.setprofile(None)
        assert not any(handle.pointer for handle in _handle._unclosed - before), strike
        if next(moments) <= strike:
            break


def test_what_progress_raises_cancels_the_job(engine):
    with pytest.raises(ZeroDivisionError):
        engine.enhance(helpers.picture(1024, 1024), progress=lambda _: 1 / 0, **ENDLESS)


def test_closing_lets_calls_in_progress_end(engine, pixels):
    own = gpuenh.Engine(devices=helpers.DEVICES, threads=2)
    started, closed = threading.Event(), threading.Event()

    def hold(_):
        started.set()
        closed.wait()

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(own.enhance, pixels, progress=hold)
        started.wait()
        own.close()
        own.close()
        closed.set()
        assert np.array_equal(call.result(), engine.enhance(pixels))
    with refused(64, "closed"):
        own.enhance(pixels)
    assert repr(own) == "<gpuenh.Engine closed>"


def test_an_engine_has_one_owner(engine):
    assert engine.devices[0] in repr(engine)
    with pytest.raises(TypeError, match="each process"):
        copy.copy(engine)


def test_the_log_goes_to_logging(tmp_path, caplog, capfd):
    (tmp_path / "100%s.kernel").write_text("no header")
    gpuenh.Engine(devices="cpu", kernel_dir=tmp_path).close()
    name, level, message = caplog.record_tuples[0]
    assert (name, level) == ("gpuenh", logging.WARNING) and "100%s.kernel" in message
    assert capfd.readouterr() == ("", "")


def test_import_starts_nothing_and_a_dropped_engine_ends(script):
    script("""
import os, time, gpuenh
threads = lambda: len(os.listdir("/proc/self/task"))
assert threads() == 1 and "numpy" not in sys.modules
engine = gpuenh.Engine(devices="cpu", threads=2)
assert threads() > 1
del engine
while threads() > 1:  # a thread that was joined is listed a moment longer
    time.sleep(0.01)
""")


def test_the_shared_engine_is_made_once_and_anew_after_a_fork(script):
    script("""
import os, threading, warnings
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # CUDA does not survive a fork
warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
import gpuenh, numpy as np

opened, open_engine = [], gpuenh.Engine._open
gpuenh.Engine._open = lambda *arguments: opened.append(open_engine(*arguments))
pixels = np.arange(1, 4097, dtype="u2").reshape(64, 64)
threads = [threading.Thread(target=gpuenh.enhance, args=[pixels]) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert len(opened) == 1

own, want = gpuenh.Engine(), gpuenh.enhance(pixels)
if os.fork() == 0:
    assert np.array_equal(gpuenh.enhance(pixels), want)
    try:
        own.enhance(pixels)
    except gpuenh.Error as error:
        own.close()
        sys.exit("fork" not in str(error))
    sys.exit(1)
assert os.wait()[1] == 0
assert np.array_equal(own.enhance(pixels), want)
""")


def test_the_exit_ends_jobs_on_daemon_threads(script, tmp_path):
    scene = helpers.write_tiff(tmp_path / "scene.tif", helpers.picture(1024, 1024))
    script(f"""
import threading, gpuenh, numpy as np

def start(function, *arguments, stuck=False):
    started = threading.Event()
    def progress(_):
        started.set()
        if stuck:
            threading.Event().wait()
    keywords = dict({ENDLESS!r}, progress=progress)
    threading.Thread(target=function, args=arguments, kwargs=keywords, daemon=True).start()
    started.wait()

pixels = np.random.default_rng(1).integers(1, 255, (1024, 1024), "u2")
start(gpuenh.enhance, pixels)
start(gpuenh.enhance, pixels, stuck=True)
start(gpuenh.Engine(devices="cpu").run, "scene.tif", "out.tif")
""")
    assert list(tmp_path.iterdir()) == [scene]
