#!/usr/bin/env python3
"""Runs `gpuenh bench`, times OpenCV, scikit-image and CuPy on the same machine, and draws plots.

FOLDER gets bench.csv, peers.csv and speedup-{size,grid,radius}.png. A library that is not
installed is skipped. Options that are not listed here go to `gpuenh bench`.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import peers
import plots

ROOT = Path(__file__).resolve().parents[1]
MODULES = {"OpenCV": "cv2", "scikit-image": "skimage", "CuPy": "cupy", "plots": "matplotlib"}


class Result(NamedTuple):
    stage: str
    peer: str
    device: str
    side: int
    peer_gpx_per_s: float
    gpuenh_gpx_per_s: float


def installed(name: str) -> bool:
    found = find_spec(MODULES[name]) is not None
    if not found:
        print(f"skipping {name}: the module {MODULES[name]} is not installed", file=sys.stderr)
    return found


def picture(side: int) -> peers.Array:
    """No peer's time depends on what the plane shows."""
    waves = np.sin(np.arange(side, dtype="f4") / 40)
    noise = np.random.default_rng(1).random((side, side), dtype="f4")
    return 1000 + 600 * waves[:, None] * waves + 3 * peers.NOISE * noise


def cpu_seconds(call: peers.Call) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def gpu_seconds(call: peers.Call) -> float:
    from cupyx.profiler import benchmark

    if not np.isfinite(call()[::7, ::7].get()).all():
        sys.exit("a CuPy peer's result is not finite")
    return float(np.median(benchmark(call, n_repeat=5, n_warmup=1).gpu_times))


def our_rate(row: plots.Row, column: str) -> float:
    return int(row["width"]) * int(row["height"]) / float(row[column]) / 1e9


def time_cpu_peers(ours: dict[str, plots.Row]) -> Iterator[Result]:
    for stage, peer, maker, largest in peers.CPU_PEERS:
        row = ours.get(stage)
        if not row or not row["one_thread_seconds"] or not installed(peer):
            continue
        side = min(int(row["width"]), largest)
        columns = {1: "one_thread_seconds"}
        if peer == "OpenCV":
            columns.setdefault(int(row["threads"]), "all_threads_seconds")
        for threads, column in columns.items():
            if peer == "OpenCV":
                peers.opencv_threads(threads)
            rate = side**2 / cpu_seconds(maker(picture(side))) / 1e9
            yield Result(stage, peer, f"CPU x {threads}", side, rate, our_rate(row, column))


def time_gpu_peers(ours: dict[str, plots.Row]) -> Iterator[Result]:
    rows = [row for row in ours.values() if row["gpu_seconds"] and row["stage"] in peers.GPU_PEERS]
    if not rows or not installed("CuPy"):
        return
    import cupy

    side = 1 << (int(rows[0]["width"]).bit_length() - 1)
    plane = cupy.asarray(picture(side))
    for row in rows:
        rate = side**2 / gpu_seconds(peers.GPU_PEERS[row["stage"]](plane)) / 1e9
        yield Result(row["stage"], "CuPy", row["gpu"], side, rate, our_rate(row, "gpu_seconds"))


def time_peers(rows: list[plots.Row], path: Path) -> None:
    ours = {row["stage"]: row for row in rows if row["group"] in ("defaults", "kernels")}
    print(f"\n{'stage':22} {'peer':13} {'on':24}  side  its Gpx/s       ours ratio")
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Result._fields)
        for timer in (time_gpu_peers, time_cpu_peers):
            for result in timer(ours):
                writer.writerow(result)
                stage, peer, device, side, theirs, rate = result
                print(
                    f"{stage:22} {peer:13} {device:24} {side:5} {theirs:10.3g} {rate:10.3g}"
                    f" {rate / theirs:5.1f}",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--gpuenh", default=ROOT / "build/bin/gpuenh")
    parser.add_argument("--redraw", action="store_true", help="only plot FOLDER/bench.csv")
    args, bench_options = parser.parse_known_args()
    if (examples := ROOT / "kernels/examples").is_dir():
        bench_options.insert(0, f"--set=engine.kernel_dir={examples}")
    table = args.folder / "bench.csv"
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        if not args.redraw:
            subprocess.run([args.gpuenh, "bench", "--csv", table, *bench_options], check=True)
        with table.open(newline="") as file:
            rows = list(csv.DictReader(file))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    if not args.redraw:
        time_peers(rows, args.folder / "peers.csv")
    if installed("plots"):
        for path in plots.draw_all(rows, args.folder):
            print(f"wrote {path}")


if __name__ == "__main__":
    main()
