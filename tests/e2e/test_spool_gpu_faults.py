"""The daemon's and batch's answers to failing GPUs. These need a build with CUDA=emulate."""

import functools
import os

import pytest
from spooling import products, tree

import helpers

GPU = {"engine.devices": "cuda"}


@functools.cache
def is_emulated():
    return "emulat" in helpers.gpuenh("devices").stdout.lower()


@pytest.fixture(autouse=True)
def _needs_the_emulator():
    if not is_emulated():
        pytest.skip("needs CUDA=emulate")


@pytest.mark.parametrize("kind", ["poison", "fail"])
def test_lost_gpu_requeues_and_exits_75(spool, tiff, kind):
    spool.drop("bay.tif", tiff)
    assert spool.once(env={"GPUENH_EMULATE_FAULT": f"0:2:{kind}"}, settings=GPU) == 75
    assert tree(spool.output) == spool.errors() == []
    spool.drain(settings=GPU)
    assert tree(spool.output) == products("bay")
    assert spool.order() == ["bay.tif"]


def test_scene_that_poisons_the_context_every_time_is_set_aside(spool, tiff):
    spool.drop("bay.tif", tiff)
    fault = {"GPUENH_EMULATE_FAULT": "0:2:poison"}
    assert [spool.once(env=fault, settings=GPU, attempts=2) for _ in range(3)] == [75, 75, 0]
    assert "illegal" in spool.errors()[0]


def test_other_gpu_carries_on_and_status_names_the_failed_one(spool, tiff):
    env = {"GPUENH_EMULATE_DEVICES": "2", "GPUENH_EMULATE_FAULT": "0:1:fail"}
    for number in range(8):
        spool.drop(f"s{number}.tif", tiff)
    spool.start(env=env, settings=GPU)
    spool.await_ended(8)
    assert len(spool.order()) == 8
    spool.await_status("devices", "'failed': True")
    assert "has failed" in helpers.succeeds("status", "--spool", spool.root).stdout
    spool.stop()


def test_batch_starts_afresh_after_a_lost_gpu(archive):
    names = archive.fill(8)
    done = archive.batch("-d", "cuda", env=os.environ | {"GPUENH_EMULATE_FAULT": "0:20:poison"})
    assert "starting the engine afresh" in done.stderr
    assert archive.results() == names
    assert all(map(archive.is_right, names))


def test_batch_gives_up_on_a_gpu_that_always_fails(archive):
    archive.fill(20)
    fault = os.environ | {"GPUENH_EMULATE_FAULT": "0:1:poison"}
    done = archive.batch("-d", "cuda", code=69, env=fault)
    assert "8 times in a row" in done.stderr
    assert " left" in done.stdout
    assert archive.results() == []
