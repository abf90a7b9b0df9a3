"""Wallis from file to file as a user would script it: the peer of `gpuenh bench files`.

    python3 wallis_cupy.py IN OUT

The last line starts with the seconds taken. Imports and compiling kernels are not counted.
"""

import os
import sys
import time

import cupy as cp
import numpy as np
import tifffile
from cupyx.scipy.ndimage import uniform_filter

WINDOW = 63
MEAN, STDDEV = 0.5, 0.3
CONTRAST, BRIGHTNESS = 0.85, 0.8


def wallis(pixels: np.ndarray) -> np.ndarray:
    x = cp.asarray(pixels).astype(cp.float32)
    lo, hi = (float(end) for end in np.percentile(pixels[::16, ::16], [0.1, 99.9]))
    x = (x - lo) / (hi - lo)
    mean = uniform_filter(x, WINDOW)
    deviation = cp.sqrt(cp.maximum(uniform_filter(x * x, WINDOW) - mean * mean, 0))
    gain = CONTRAST * STDDEV / (CONTRAST * deviation + (1 - CONTRAST) * STDDEV)
    x = gain * (x - mean) + BRIGHTNESS * MEAN + (1 - BRIGHTNESS) * mean
    return cp.rint(x * (hi - lo) + lo).clip(0, 65535).astype(cp.uint16).get()


def main(source: str, target: str) -> None:
    threads = len(os.sched_getaffinity(0))
    wallis(np.arange(256 * 256, dtype=np.uint16).reshape(256, 256))

    start = time.perf_counter()
    pixels = tifffile.imread(source, maxworkers=threads)
    read = time.perf_counter()
    pixels = wallis(pixels)
    filtered = time.perf_counter()
    with open(target, "wb") as file:
        tifffile.imwrite(
            file,
            pixels,
            tile=(512, 512),
            compression="zlib",
            compressionargs={"level": 1},
            predictor=True,
            maxworkers=threads,
        )
        file.flush()
        os.fsync(file.fileno())
    end = time.perf_counter()
    print(
        f"{end - start:.3f} s (read {read - start:.2f}, filter {filtered - read:.2f},"
        f" write {end - filtered:.2f})"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
