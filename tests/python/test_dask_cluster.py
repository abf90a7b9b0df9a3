"""Scenes and arrays on a cluster of processes, some of which are killed."""

import os
import signal
from functools import partial

import numpy as np
import pytest

import gpuenh
import helpers
from calls import NDVI

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402

import gpuenh.dask  # noqa: E402
from gpuenh import _chunks, _workers  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::gpuenh.Warning")

ENGINE = {"devices": helpers.DEVICES}
run = partial(gpuenh.dask.run, engine=ENGINE)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            memory_limit="3GiB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as made,
    ):
        yield made


def test_one_bad_scene_fails_alone(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"{seed}.tif" for seed in range(6)]
    for seed, name in enumerate(names):
        helpers.write_tiff(name, helpers.picture(64, 48, 2, seed=seed))
    os.truncate("2.tif", 4000)
    (tmp_path / "job.ini").write_text("[job]\npipeline = highboost, ndvi\n")
    (tmp_path / "own.kernel").write_bytes(NDVI.read_bytes())
    settings = {"config": "job.ini", "kernels": "own.kernel"}
    gpuenh.Engine(**ENGINE).run("5.tif", "want.tif", **settings)
    tasks = [run(name, f"out-{name}", **settings) for name in names]
    os.remove("job.ini")
    os.remove("own.kernel")

    futures = client.compute(tasks)
    reports = client.gather(futures, errors="skip")
    assert [report["scene"]["name"] for report in reports] == names[:2] + names[3:]
    assert futures[2].exception().code == 65 and not os.path.exists("out-2.tif")
    assert helpers.recorded_settings("out-5.tif") == helpers.recorded_settings("want.tif")
    assert (tmp_path / "out-5.tif").read_bytes().startswith((tmp_path / "want.tif").read_bytes())
    assert {report["settings"]["engine"]["memory"] for report in reports} == {"1G"}
    engines = client.run(lambda: len(__import__("gpuenh._engine")._engine._shared))
    assert max(engines.values()) == 1


def test_only_the_same_result_is_kept(scene, tmp_path, pixels):
    out = tmp_path / "out" / "scene.tif"
    out.parent.mkdir()
    assert "kept" not in run(scene, out).compute()
    made = out.stat()
    assert run(scene, out).compute()["kept"]
    (tmp_path / "list").write_text(f"{scene}\n")
    done = helpers.succeeds("batch", tmp_path / "list", out.parent, "--devices", "cpu")
    assert "1 skipped" in done.stdout + done.stderr

    other = helpers.write_tiff(tmp_path / "other.tif", pixels + 1)
    for task, why in [
        (run(scene, out, "stretch"), "other settings.*overwrite=True$"),
        (run(other, out), "was made from.*overwrite=True$"),
        (run(scene, other), "other.tif"),
    ]:
        with pytest.raises(gpuenh.Error, match=why) as refused:
            task.compute()
        assert refused.value.code == 73
    assert (out.stat().st_ino, out.stat().st_mtime_ns) == (made.st_ino, made.st_mtime_ns)
    assert np.array_equal(helpers.read_tiff(other), pixels + 1)
    run(scene, out, "stretch", overwrite=True).compute()
    assert out.stat().st_ino != made.st_ino


def arm(client, trigger, fault):
    """The first worker to end a job after `trigger` appears has a fault before its task returns."""

    def install():
        job = __import__("gpuenh._job")._job.Job
        whole_run = job.run

        def fail(*_):
            raise gpuenh.Error("the GPU failed; restart the program", 75)

        def run_and_fail(*arguments):
            whole_run(*arguments)
            try:
                os.remove(trigger)
            except FileNotFoundError:
                return
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            job.run = fail
            fail()

        job.run = run_and_fail

    client.wait_for_workers(2)
    client.run(install)


def test_a_worker_is_killed_just_after_publishing(client, scene, tmp_path):
    trigger = tmp_path / "kill"
    arm(client, str(trigger), "kill")
    out = tmp_path / "out"
    out.mkdir()
    trigger.touch()
    task = run(scene, out / "a.tif", output={"quicklook": True}, log={"csv": out / "log.csv"})
    assert client.compute(task).result()["kept"] and not trigger.exists()
    assert sorted(os.listdir(out)) == ["a.preview.png", "a.tif", "log.csv"]
    assert (out / "log.csv").read_text().count("total") == 1


def test_an_array_outlives_a_workers_gpu(client, engine, tmp_path):
    pixels = helpers.picture(1100, 120, 2)
    pixels[:, :, :90] = 0
    trigger = tmp_path / "kill"
    want = engine.enhance(pixels, "highboost, stretch")
    chunked = da.from_array(pixels, (1, 120, 300))
    arm(client, str(trigger), "gpu")
    trigger.touch()
    for array in client.persist(chunked) * 1, chunked.rechunk((2, 60, 500), method="p2p"):
        got = client.compute(engine.enhance(array, "highboost, stretch")).result()
        np.testing.assert_array_equal(got, want)
    assert not trigger.exists()
    helpers.wait_until(lambda: "undeclared fill" in str(client.get_events("warn")))


def test_what_is_made_of_persisted_chunks_is_not_kept_too(client):
    derived = client.persist(da.from_array(helpers.picture(), 100)) * 2
    assert len(_chunks._repeatable_tasks(derived)) == derived.npartitions


def test_each_worker_takes_its_own_gpu(tmp_path, monkeypatch):
    def turns(*orders):
        for order in orders:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", order)
            yield _workers._take_turn(str(tmp_path))

    assert list(turns("0,1,2", "1,2,0", "2,0,1")) == [0, 0, 0]  # as dask-cuda lists them
    assert list(turns("3,4", "3,4", "3,4")) == [0, 1, 2]


def test_the_machine_is_shared_out():
    gib = 1 << 30
    share = partial(_workers._share_out, cores=32, memory=12 * gib)
    assert share(threads=1, peers=4, gpus=[], turn=0) == {"threads": 8, "memory": "4096M"}
    two = partial(share, threads=1, gpus=[10 * gib, 20 * gib])
    assert two(peers=2, turn=1) == {"threads": 16, "memory": "4096M", "devices": 1}
    crowded = two(peers=4, turn=3)
    assert (crowded["devices"], crowded["device_memory"]) == (1, "8192M")


@pytest.mark.gpu
def test_workers_use_one_gpu_each(client, scene, tmp_path):
    report = client.compute(gpuenh.dask.run(scene, tmp_path / "out.tif")).result()
    assert len(report["devices"]) == 1 and report["settings"]["engine"]["devices"] != "cpu"
