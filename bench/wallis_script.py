"""Wallis from file to file as a user would script it: the peer of `gpuenh bench files`.

    python3 wallis_script.py IN OUT

The last line starts with the seconds taken. Imports and compiling kernels are not counted.
"""

import os
import sys
import time

import cupy as cp
import numpy as np
import peers
import tifffile


def wallis(pixels: np.ndarray) -> np.ndarray:
    step = -(-len(pixels) // 512)
    lo, hi = (float(end) for end in np.percentile(pixels[::step, ::step], [0.1, 99.9]))
    scale = peers.WHITE / (hi - lo)
    out = peers.cupy_wallis((cp.asarray(pixels).astype(cp.float32) - lo) * scale)()
    return cp.rint(out / scale + lo).clip(0, 65535).astype(cp.uint16).get()


def main(source: str, target: str) -> None:
    threads = len(os.sched_getaffinity(0))
    with tifffile.TiffFile(source) as tiff:  # the kernels are compiled for the scene's size
        wallis(np.resize(np.arange(2047, dtype=np.uint16), tiff.series[0].shape))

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
