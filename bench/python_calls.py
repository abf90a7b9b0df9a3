"""Times whole calls of gpuenh.enhance with `wallis`.

    python3 bench/python_calls.py [DEVICES]

Each figure is the median after two calls to warm up, and includes allocating the result. Rows for
CuPy are left out if it is not installed. "outside the library" is the time of a call in which
Python, ctypes and the array's own library run.
"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import gpuenh
from gpuenh._library import lib

LARGE, SMALL = 8192, 256


def ground(side: int, dtype: str) -> Any:
    y, x = np.ogrid[:side, :side]
    noise = np.random.default_rng(1).integers(0, 200, (side, side), np.uint16)
    return (
        2000 + (900 * np.sin(x / 97)).astype("f4") * np.cos(y / 61).astype("f4") + noise
    ).astype(dtype)


def median_seconds(call: Callable[[], float], repeats: int) -> float:
    return statistics.median([call() for _ in range(2 + repeats)][2:])


def whole_call(engine: gpuenh.Engine, array: Any) -> float:
    start = time.perf_counter()
    engine.enhance(array, "wallis", nodata=0)  # returns when the result is complete
    return time.perf_counter() - start


def outside_library(engine: gpuenh.Engine, array: Any) -> float:
    inside = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal inside
            start = time.perf_counter()
            result = function(*arguments)
            inside += time.perf_counter() - start
            return result

        return call

    # The calls that only take note of their arguments stay counted, for ctypes' sake.
    names = [f"gpuenh_job_{name}" for name in ("new", "output_shape", "start", "wait", "free")]
    plain = {name: getattr(lib, name) for name in names}
    vars(lib).update({name: timed(function) for name, function in plain.items()})
    seconds = whole_call(engine, array)
    vars(lib).update(plain)
    return seconds - inside


def time_large(engine: gpuenh.Engine, name: str, array: Any) -> None:
    rate = array.size / median_seconds(lambda: whole_call(engine, array), 9) / 1e9
    print(f"{f'{name} {array.dtype}, {LARGE}²':32}{rate:8.2f} Gpx/s")


def time_small(engine: gpuenh.Engine, name: str, array: Any) -> None:
    whole = median_seconds(lambda: whole_call(engine, array), 500) * 1e3
    share = median_seconds(lambda: outside_library(engine, array), 500) * 1e3
    print(f"{f'{name} {array.dtype}, {SMALL}²':32}{whole:8.3f} ms")
    print(f"{'  outside the library':32}{share:8.3f} ms")


def main(devices: str = "auto") -> None:
    with gpuenh.Engine(devices=devices) as engine:
        print(", ".join(engine.devices))
        if devices != "cpu" and importlib.util.find_spec("cupy"):
            import cupy

            large, small = (cupy.asarray(ground(side, "f4")) for side in (LARGE, SMALL))
            time_large(engine, "CuPy", large)
            time_small(engine, "CuPy", small)
        time_large(engine, "NumPy", ground(LARGE, "u2"))
        time_small(engine, "NumPy", ground(SMALL, "u2"))


if __name__ == "__main__":
    main(*sys.argv[1:])
