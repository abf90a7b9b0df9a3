#!/usr/bin/env python3
"""Runs `gpuenh bench`, times the peers of peers.py on the same machine, and draws plots.

FOLDER gets bench.csv, peers.csv and speedup-{size,grid,radius}.png. A library that is not
installed is skipped. Options that are not listed here go to `gpuenh bench`.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# As in `gpuenh bench`, each thread gets a plane of its own, so no library starts more.
os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")

import numpy as np
import peers
import plots

ROOT = Path(__file__).resolve().parents[1]
MODULES = {"OpenCV": "cv2", "scikit-image": "skimage"}


class Result(NamedTuple):
    stage: str
    settings: str
    peer: str
    device: str
    side: int
    peer_gpx_per_s: float
    gpuenh_gpx_per_s: float


def installed(library: str) -> bool:
    found = find_spec(MODULES.get(library, library.lower())) is not None
    if not found:
        print(f"skipping {library}, which is not installed", file=sys.stderr)
    return found


@cache
def picture(side: int) -> peers.Array:
    waves = np.sin(np.arange(side, dtype="f4") / 40)
    noise = np.random.default_rng(1).random((side, side), dtype="f4")
    return 1000 + 600 * waves[:, None] * waves + 3 * peers.NOISE * noise


def cpu_seconds(calls: list[peers.Call]) -> float:
    times = []
    with ThreadPoolExecutor(len(calls)) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(lambda call: call(), calls))
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_peer(peer: peers.Peer, row: plots.Row) -> Iterator[Result]:
    """On each device that `row` has a time for."""

    def result(device: str, side: int, seconds: float, column: str) -> Result:
        ours = int(row["width"]) * int(row["height"]) / float(row[column])
        return Result(
            peer.stage,
            peer.settings,
            peer.library,
            device,
            side,
            side**2 / seconds / 1e9,
            ours / 1e9,
        )

    side = 1 << (int(row["width"]).bit_length() - 1)
    if peer.library != "CuPy":
        side = min(side, peer.side)
        columns = {int(row["threads"]): "all_threads_seconds", 1: "one_thread_seconds"}
        for threads, column in sorted(columns.items()):
            if row[column] and installed(peer.library):
                calls = [peer.maker(picture(side).copy()) for _ in range(threads)]
                yield result(f"CPU x {threads}", side, cpu_seconds(calls) / threads, column)
    elif row["gpu_seconds"] and installed(peer.library):
        import cupy
        from cupyx.profiler import benchmark

        times = benchmark(peer.maker(cupy.asarray(picture(side))), n_repeat=9, n_warmup=2).gpu_times
        yield result(row["gpu"], side, float(np.median(times)), "gpu_seconds")


def time_peers(rows: list[plots.Row], path: Path) -> None:
    plain = (row for row in rows if row["group"] in ("defaults", "grid", "kernels"))
    ours = {(row["stage"], row["settings"]): row for row in plain}
    print(f"\n{'stage':22} {'peer':13} {'on':24}  side  its Gpx/s       ours ratio")
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Result._fields)
        for peer in peers.PEERS:
            row = ours.get((peer.stage, peer.settings))
            for result in time_peer(peer, row) if row else ():
                writer.writerow(result)
                stage, settings, library, device, side, theirs, rate = result
                print(
                    f"{f'{stage} {settings}':22} {library:13} {device:24} {side:5} {theirs:10.3g}"
                    f" {rate:10.3g} {rate / theirs:5.1f}",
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
    if installed("Matplotlib"):
        for path in plots.draw_all(rows, args.folder):
            print(f"wrote {path}")


if __name__ == "__main__":
    main()
