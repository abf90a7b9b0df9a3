"""gpuenh batch --slurm, against a real slurmctld and slurmd."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import batching
from cluster import MAX_ARRAY_SIZE, Cluster, missing_programs
from helpers import ROOT, fails, succeeds, wait_until

pytestmark = pytest.mark.unsanitized

SIX = ["-s", "engine.threads=6", "--"]


@pytest.fixture
def cluster():
    if missing := missing_programs():
        give_up = pytest.fail if os.environ.get("GPUENH_REQUIRE_SLURM") else pytest.skip
        give_up(f"no {', '.join(missing)}; run tools/install-packages.sh slurm")
    # Not in tmp_path: a socket's path must be short, and munged wants it open to all.
    with tempfile.TemporaryDirectory(dir="/tmp") as root, Cluster(Path(root)) as cluster:
        os.chmod(root, 0o755)
        cluster.start()
        yield cluster


def test_array_with_a_requeue_a_bad_scene_and_a_second_submission(cluster, tmp_path, shim):
    archive = batching.Archive(tmp_path, shim, out="it's 100%a; out")
    names = archive.fill(9)
    whole = (tmp_path / "in/s8.tif").read_bytes()
    (tmp_path / "in/s8.tif").write_bytes(whole[:-100])
    job_file, kernel = tmp_path / "job.ini", tmp_path / "blend.kernel"
    job_file.write_text("[log]\ncsv = log.csv\nbaseline = off\n")
    kernel.write_text((ROOT / "kernels/examples/blend.kernel").read_text())
    options = ["-c", job_file, "-j", "1", "--slurm"]

    refused = archive.arguments(*options, "--", "--partition=nowhere")
    assert "invalid partition" in fails(69, *refused, cwd=tmp_path, env=cluster.env)
    assert not list(archive.out.iterdir())

    # Task 1 has s1, s4 and s7, and gets stuck with the second nearly published.
    env = archive.fault("rename * */s4.tif", "hold")
    env = cluster.env | {key: env[key] for key in env if key.startswith(("FAULT", "LD_PRELOAD"))}
    array_options = ["--kernel", kernel, "--tasks", "50", "--gpus", "1", "--", "--partition=work"]
    done = archive.batch(*options, *array_options, env=env)
    array, merge = re.findall(r"^job (\d+):", done.stdout, re.MULTILINE)
    assert f"9 scenes in {MAX_ARRAY_SIZE} tasks" in done.stdout
    assert re.fullmatch("gres.gpu:1", cluster.job(f"{array}_1")["TresPerNode"])
    assert "TresPerNode" not in cluster.job(merge)

    wait_until(archive.struck)
    first = (archive.out / "s1.tif").stat().st_mtime_ns
    held = re.search(r"^!.*(\.gpuenh-draft-\w+)", archive.trace.read_text(), re.MULTILINE)
    draft, copy = archive.out / held[1], tmp_path / "draft"
    copy.write_bytes(draft.read_bytes())
    cluster.ask("scontrol", "requeuehold", f"{array}_1")
    wait_until(lambda: cluster.queue() == {f"{array}_1": "PENDING", merge: "PENDING"})
    assert "s4.tif" not in archive.results()
    # The second run must meet the draft, which the first clears if Slurm kills its worker first.
    copy.replace(draft)

    archive.lift()
    job_file.write_text("[edited since]")
    kernel.unlink()
    cluster.ask("scontrol", "release", f"{array}_1")
    cluster.ask("scontrol", "update", f"JobId={array}_1", "StartTime=now")
    cluster.drain()
    assert cluster.job(f"{array}_1")["Restarts"] == "1"
    assert [cluster.job(f"{array}_{n}")["ExitCode"] for n in range(3)] == ["0:0", "0:0", "65:0"]
    assert cluster.job(merge)["ExitCode"] == "65:0"
    assert archive.results() == names[:8]
    assert (archive.out / "s1.tif").stat().st_mtime_ns == first
    assert archive.logged() == dict.fromkeys(names[:8], 3)

    (folder,) = archive.out.glob("slurm-*")
    log = (folder / "batch.log").read_text()
    assert re.search(
        r"^task 1: .*REQUEUE.*^task 1: 3 scenes: 2 enhanced, 1 skipped", log, re.M | re.S
    )
    assert "task 2: gpuenh: in/s8.tif: the file is cut off" in log
    assert log.endswith("9 scenes: 8 finished, 1 unfinished\n")
    assert (folder / "unfinished.list").read_text() == "in/s8.tif\ts8.tif\n"

    (tmp_path / "in/s8.tif").write_bytes(whole)
    again = ["-s", "log.csv=log.csv", "--slurm", "--", "--partition=work", "--gres=gpu:2"]
    done = archive.batch(*again, env=cluster.env)
    array, merge = re.findall(r"^job (\d+):", done.stdout, re.MULTILINE)
    assert "1 scene in 1 task; 8 finished before" in done.stdout
    cluster.drain()
    assert cluster.job(merge)["ExitCode"] == "0:0"
    assert "TresPerNode" not in cluster.job(merge)
    assert "9 finished" in cluster.ask("sh", folder / "merge.sh")
    assert archive.results() == names
    assert all(map(archive.is_right, names))
    assert archive.logged() == dict.fromkeys(names, 3)
    assert batching.counts(archive.batch(*again, env=cluster.env)) == (0, 9, 0)


@pytest.fixture
def stand_ins(tmp_path):
    """An environment whose sbatch only takes notes, for clusters unlike the one above."""
    (tmp_path / "bin").mkdir()
    scripts = {
        "scontrol": 'printf "Configuration\\n$CONFIG"',
        "sbatch": 'echo "$*" >>calls; case $* in *$REFUSE*) exit 1;; esac; echo "7;far"',
    }
    for name, text in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    return {
        "PATH": str(tmp_path / "bin"),
        "CONFIG": "MaxArraySize = 1001",
        "REFUSE": "nothing at all",
    }


@pytest.mark.parametrize(
    ("options", "config", "wanted"),
    [
        ([], "MaxArraySize = 1001", "--gres=gpu:1 --array=0-2 "),
        (["-d", "0,3"], "MaxArraySize = 2", "--gres=gpu:4 --array=0-1 "),
        (["-d", "cpu"], "SchedulerParameters = max_array_tasks=1", "=gpuenh --array=0-0 "),
        (["-s", "engine.threads=6", "--gpus", "0"], "", "--cpus-per-task=6 --array"),
        (["--", "--gres=scratch:9"], "", "=gpuenh --gres=scratch:9,gpu:1 --array"),
        (["--gpus", "2", "--", "--gres=gpumem:9g"], "", "=gpuenh --gres=gpumem:9g,gpu:2 --array"),
        (["-d", "cpu", "--", "--gres=scratch:9"], "", "=gpuenh --gres=scratch:9 --array"),
        (["--", "--gres=gpu:2", "--gres=none"], "", "=gpuenh --gres=gpu:1 --array"),
        (["--", "--gres=scratch:9,gpu:h100:2"], "", "=gpuenh --gres=scratch:9,gpu:h100:2 --array"),
        (["--", "--gres=shard:1"], "", "=gpuenh --gres=shard:1 --array"),
        (["--", "--gres=scratch:9", "-G1"], "", "=gpuenh -G1 --gres=scratch:9 --array"),
        (["--", "--tres-per-task=gres/gpu=1"], "", "=gpuenh --tres-per-task=gres/gpu=1 --array"),
        ([*SIX, "--tres-per-task=cpu=8"], "", "=gpuenh --tres-per-task=cpu=8 --gres=gpu:1 "),
        ([*SIX, "--cpus-per-gpu=8"], "", "=gpuenh --cpus-per-gpu=8 --gres=gpu:1 "),
    ],
)
def test_what_the_array_asks_for(tmp_path, stand_ins, options, config, wanted):
    scenes = "".join(f"{number}.tif\n" for number in range(250))
    env = stand_ins | {"CONFIG": config}
    succeeds("batch", "-", "out", "--slurm", *options, input=scenes, cwd=tmp_path, env=env)
    array, merge = (tmp_path / "calls").read_text().splitlines()
    assert wanted in array
    assert "=gpuenh-merge --cpus-per-task=1 --dependency=afterany:7 " in merge
    lists = [path.read_text() for path in tmp_path.glob("out/slurm-*/tasks/*.list")]
    assert sorted(line.split()[0] for line in "".join(lists).splitlines()) == sorted(scenes.split())


def test_merge_logs_for_a_task_that_never_came_back(archive, tmp_path, stand_ins):
    names = archive.fill(3)
    archive.batch("--slurm", "--tasks", "2", "-j", "1", "-s", "log.csv=log.csv", env=stand_ins)
    (folder,) = archive.out.glob("slurm-*")
    env = archive.fault("write */tasks/0.csv", "kill") | {"SLURM_ARRAY_TASK_ID": "0"}
    assert subprocess.run(["sh", folder / "task.sh"], env=env).returncode == -signal.SIGKILL
    for _ in range(2):
        assert subprocess.run(["sh", folder / "merge.sh"]).returncode == 65
        assert archive.results() == names[:1]
        assert archive.logged() == {names[0]: 3}
    assert len((folder / "unfinished.list").read_text().splitlines()) == 2


def test_result_with_other_settings_is_unfinished(archive, stand_ins):
    archive.fill(2)
    archive.listed("in/s0.tif", "-s", "output.block=256")
    assert "2 scenes in 1 task; 0 finished" in archive.batch("--slurm", env=stand_ins).stdout
    (folder,) = archive.out.glob("slurm-*")
    for script, code in (("task.sh", 73), ("merge.sh", 65)):
        done = subprocess.run(["sh", folder / script], env={"SLURM_ARRAY_TASK_ID": "0"})
        assert done.returncode == code
    assert (folder / "unfinished.list").read_text() == "in/s0.tif\ts0.tif\n"


def test_odd_names_reach_the_tasks_as_they_are(archive, stand_ins):
    names = archive.add(" a.tif", "'b'.tif", "#c.tif", '"d.tif')
    archive.batch("--slurm", env=stand_ins)
    (folder,) = archive.out.glob("slurm-*")
    subprocess.run(["sh", folder / "task.sh"], env={"SLURM_ARRAY_TASK_ID": "0"}, check=True)
    assert archive.results() == names


def test_clusters_that_refuse(archive, tmp_path, stand_ins):
    archive.fill(1)
    arguments = archive.arguments("--slurm")
    assert "login node" in fails(69, *arguments, cwd=tmp_path, env={"PATH": "/nowhere"})
    no_arrays = stand_ins | {"CONFIG": "MaxArraySize = 0"}
    assert "--shard" in fails(69, *arguments, cwd=tmp_path, env=no_arrays)
    assert "merge.sh" in archive.batch("--slurm", env=stand_ins | {"REFUSE": "afterany"}).stderr
    archive.add("line\nbreak.tif")
    assert "rename it" in fails(64, *arguments, cwd=tmp_path, env=stand_ins)
    assert len(list(archive.out.iterdir())) == 1
