"""The daemon's and batch's answers to failing GPUs. These need a build with CUDA=emulate."""

import functools
import os

import numpy as np
import pytest
from spooling import products, tree

import helpers

GPU = {"engine.devices": "cuda"}

TRAP = 65000


@functools.cache
def is_emulated():
    return "emulat" in helpers.gpuenh("devices").stdout.lower()


@pytest.fixture(autouse=True)
def _needs_the_emulator():
    if not is_emulated():
        pytest.skip("needs CUDA=emulate")


def uuid(card):
    return f"GPU-00000000-0000-0000-0000-{card:012x}"


def machine(cards, fault=""):
    env = {"DEVICES": cards, "FAULT": fault, "TRAP": TRAP}
    return {f"GPUENH_EMULATE_{key}": str(value) for key, value in env.items()}


def fill(spool, tiff, count=4):
    for number in range(count):
        spool.drop(f"s{number}.tif", tiff)


def write_trap(path):
    """A scene that makes any card fail."""
    return helpers.write_tiff(path, np.full((1, 32, 48), TRAP, "uint16"))


def restart_until_settled(spool, env, settings=GPU, **options):
    """Does as systemd would, and returns the last exit code."""
    for _ in range(20):
        if (code := spool.once(env=env, settings=settings, **options)) != 75:
            return code
    pytest.fail(spool.log())


def left_out(spool):
    return [gpu["uuid"] for gpu in spool.status()["bad_gpus"]]


@pytest.mark.parametrize("kind", ["poison", "fail", "lost"])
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
    fill(spool, tiff, 8)
    spool.start(env=env, settings=GPU)
    spool.await_ended(8)
    assert len(spool.order()) == 8
    spool.await_status("devices", "'failed': True")
    assert "has failed" in spool.succeeds("status").stdout
    spool.stop()


@pytest.mark.parametrize("code", [226, 721, 810, 911])
def test_error_that_needs_a_new_process_says_so(scene, tmp_path, code):
    env = os.environ | machine(1, f"0:1:{code}")
    assert "restart" in helpers.fails(75, "run", scene, tmp_path / "out.tif", "-d", "0", env=env)


@pytest.mark.parametrize("env", [{"GPUENH_EMULATE_START": "802"}, machine(2, "0:0:802,1:0:lost")])
def test_system_that_is_not_ready_is_no_reason_to_take_the_cpu(spool, tiff, env):
    spool.drop("bay.tif", tiff)
    assert spool.once(env=env, settings={"engine.devices": "auto"}) == 75
    assert "nvidia-fabricmanager" in spool.log()
    assert tree(spool.incoming) == ["bay.tif"]


def test_card_that_is_broken_from_the_start_is_not_waited_for(spool, tiff):
    spool.drop("bay.tif", tiff)
    spool.drain(env=machine(1, "0:0:poison"), settings={"engine.devices": "auto"})
    assert "no GPU is usable" in spool.report("bay")["device_choice"]


@pytest.mark.parametrize(("card", "kind"), [(0, "poison"), (1, "poison"), (0, "fail"), (1, "lost")])
def test_faulty_card_is_left_out_until_the_operator_takes_it_back(spool, tiff, card, kind):
    env, settings = machine(2, f"{card}:1:{kind}"), GPU | {"job.pipeline": "stretch"}
    fill(spool, tiff, 12)
    assert restart_until_settled(spool, env, settings, attempts=1) == 0
    assert len(spool.order()) == 12 and spool.errors() == []
    assert left_out(spool) == [uuid(card)]
    assert f"{uuid(card)} is left out" in spool.log()
    assert f"Left out: {uuid(card)}" in spool.succeeds("status").stdout

    spool.drop("next.tif", tiff)
    spool.drain(env=env, settings={"engine.devices": "0,1"})
    assert [gpu["uuid"] for gpu in spool.report("next")["devices"]] == [uuid(1 - card)]

    (spool.root / "bad-gpus" / uuid(card)).unlink()
    spool.drop("last.tif", tiff)
    spool.drain(env=machine(2), settings=GPU)
    assert len(spool.report("last")["devices"]) == 2 and left_out(spool) == []


def test_lone_scene_is_enough_to_find_the_faulty_card(spool, tiff):
    spool.drop("bay.tif", tiff)
    assert spool.once(env=machine(2, "0:1:poison,1:1:poison"), settings=GPU) == 75
    card = int(uuid(1) in spool.log().splitlines()[-1])
    assert restart_until_settled(spool, machine(2, f"{card}:1:poison")) == 0
    assert spool.order() == ["bay.tif"] and left_out(spool) == [uuid(card)]


def test_one_fault_leaves_no_card_out(spool, tiff):
    fill(spool, tiff)
    assert spool.once(env=machine(2, "0:1:poison,1:1:poison"), settings=GPU) == 75
    spool.drain(env=machine(2), settings=GPU)
    assert len(spool.order()) == 4 and left_out(spool) == []


@pytest.mark.parametrize("jobs", [1, 3])
def test_faulty_last_card_costs_no_scene(spool, tiff, jobs):
    fill(spool, tiff)
    env = machine(1, "0:2:poison")
    assert restart_until_settled(spool, env, jobs=jobs) == 69
    assert spool.errors() == [] and left_out(spool) == [uuid(0)]
    spool.drain(env=env, settings={"engine.devices": "auto"})
    assert len(spool.order()) == 4


@pytest.mark.parametrize("cards", [1, 2])
def test_scenes_that_break_every_card_fail_alone(spool, tiff, tmp_path, cards):
    trap = write_trap(tmp_path / "trap.tif").read_bytes()
    spool.drop("a_trap.tif", trap)
    fill(spool, tiff)
    spool.drop("z_trap.tif", trap)
    assert restart_until_settled(spool, machine(cards)) == 0
    assert sorted(spool.originals(spool.failed)) == ["a_trap.tif", "z_trap.tif"]
    assert all("GPU fail" in error and "illegal" in error for error in spool.errors())
    assert len(spool.order()) == 4 and left_out(spool) == []


@pytest.mark.parametrize("devices", ["auto", "0,1"])
def test_first_card_may_be_lost_from_the_start(spool, tiff, devices):
    spool.drop("bay.tif", tiff)
    spool.drain(env=machine(2, "0:0:lost"), settings={"engine.devices": devices})
    assert f"not GPU 0: {uuid(0)}" in spool.report("bay")["device_choice"]


def test_busy_card_changes_neither_the_tiles_nor_the_pixels(tmp_path):
    scene = helpers.write_tiff(tmp_path / "scene.tif", helpers.picture(700, 600))
    for name, memory in [("idle.tif", "1024"), ("busy.tif", "4,1024")]:
        env = os.environ | machine(2) | {"GPUENH_EMULATE_MEMORY": memory}
        options = ["-p", "stretch", "-d", "cuda", "-s", "engine.tile=1024"]
        helpers.succeeds("run", scene, tmp_path / name, *options, env=env)
    assert (helpers.read_tiff(tmp_path / "idle.tif") == helpers.read_tiff(tmp_path / name)).all()


def test_batch_leaves_a_faulty_card_out_and_fails_only_the_bad_scene(archive):
    names = archive.fill(12)
    write_trap(archive.root / "in/trap.tif")
    done = archive.batch("-d", "cuda", code=65, env=os.environ | machine(3, "0:1:poison"))
    assert done.stderr.count("is left out") == 1 and f"{uuid(0)} is left out" in done.stderr
    assert "trap.tif: set aside" in done.stderr
    assert archive.results() == names
    assert all(map(archive.is_right, names))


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
    assert f"{uuid(0)} is left out" in done.stderr
    assert " 0 failed" in done.stdout and " left" in done.stdout
    assert archive.results() == []
