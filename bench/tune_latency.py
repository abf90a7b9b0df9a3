"""Times how soon `gpuenh tune` answers a slider: from the request to the last byte of the view.

    build/bin/gpuenh generate scene.tif --size 6000 --collar 0
    python3 bench/tune_latency.py build/bin/gpuenh scene.tif -d cuda

"first" includes what happens once: decoding, whole-scene statistics and compiling.
"""

import http.client
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

SIDE = 1024
MOVES = 7
KERNELS = Path(__file__).resolve().parents[1] / "kernels/examples"

# A pipeline, and the key that moves. Each move gives it a value that it has not had.
SLIDERS = [
    ("wallis", "wallis", "contrast", 0.5, 0.05),
    ("wallis", "wallis", "window", 65, 16),
    ("nlm", "nlm", "strength", 0.6, 0.1),
    ("highboost", "highboost", "boost", 0.5, 0.25),
    ("highboost", "highboost", "cutoff", 0.1, 0.01),
    ("stretch", "stretch", "gamma", 1.1, 0.1),
    ("unsharp", "unsharp", "amount", 0.5, 0.25),
    ("nlm, highboost, wallis", "nlm", "strength", 0.6, 0.1),
]


def ask(connection: http.client.HTTPConnection, path: str, job: str | None = None) -> bytes:
    connection.request("GET" if job is None else "POST", path, job)
    reply = connection.getresponse()
    body = reply.read()
    if reply.status != 200:
        sys.exit(body.decode())
    return body


def measure(url: str) -> None:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    scene = json.loads(ask(connection, f"/api/scene?{parts.query}"))["scene"]
    width, height = min(SIDE, scene["width"]), min(SIDE, scene["height"])
    # Off the grid of tiles, as a view nearly always is.
    x, y = (scene["width"] - width) * 3 // 7, (scene["height"] - height) * 3 // 7
    bands = "red=0&green=1&blue=2" if len(scene["bands"]) >= 3 else "grey=0"
    path = f"/api/view?{parts.query}&x={x}&y={y}&w={width}&h={height}&{bands}"
    print(f"{scene['width']} x {scene['height']} x {len(scene['bands'])}; a {width} px view, in ms")
    print(f"{'pipeline':24}{'slider':20}{'first':>8}{'median':>8}{'worst':>8}")
    for pipeline, stage, key, start, step in SLIDERS:
        times = []
        for move in range(MOVES + 1):
            job = f"[job]\npipeline = {pipeline}\n[{stage}]\n{key} = {start + move * step:g}\n"
            began = time.perf_counter()
            ask(connection, path, job)
            times.append(1000 * (time.perf_counter() - began))
        figures = (times[0], statistics.median(times[1:]), max(times[1:]))
        print(f"{pipeline:24}{f'{stage}.{key}':20}" + "".join(f"{ms:8.0f}" for ms in figures))


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    command = [sys.argv[1], "tune", f"--set=engine.kernel_dir={KERNELS}", *sys.argv[2:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip() if server.stdout else ""
            if not url:
                sys.exit(server.wait())
            measure(url)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
