#!/usr/bin/env python3
"""Times NVIDIA's decoders on TIFFs of one band, beside `gpuenh bench files --rows decoder --tiff`.

    pip install cupy-cuda13x tifffile 'nvidia-libnvcomp-cu13==5.*' 'nvidia-nvtiff-cu13==0.8.*'
    bench/nvidia_decoders.py scene.tif

nvCOMP only inflates, from and to the GPU's memory, with no checksum and no predictor. nvTIFF
starts from the file, so its time includes reading and uploading.
"""

import argparse
import ctypes
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import cupy
import numpy as np
import tifffile


class InflateOptions(ctypes.Structure):
    """nvcompBatchedDeflateDecompressOpts_t, whose defaults are zeros."""

    _fields_ = (("words", ctypes.c_int * 16),)


class TiffImage(ctypes.Structure):
    """nvtiffImage_t."""

    _fields_ = (
        ("planes", ctypes.POINTER(c_void_p)),
        ("pitches", ctypes.POINTER(c_size_t)),
        ("count", ctypes.c_uint32),
    )


def load(pattern: str) -> Callable[..., None]:
    """Finds a library among the installed wheels, and gives a way to call its functions."""
    found = [path for folder in sys.path for path in Path(folder).glob(pattern)]
    if not found:
        sys.exit(f"{pattern} is not installed")
    library = ctypes.CDLL(str(found[0]))

    def call(name: str, *arguments: object) -> None:
        if status := library[name](*arguments):
            sys.exit(f"{name} failed with status {status}")

    return call


def median_seconds(work: Callable[[], None]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        work()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_nvcomp(path: Path, page: tifffile.TiffPage) -> float:
    call = load("nvidia/libnvcomp/lib64/libnvcomp.so.5")
    file = path.read_bytes()
    places = zip(page.dataoffsets, page.databytecounts, strict=True)
    streams = [file[at : at + size] for at, size in places if size]
    # Without zlib's header and checksum, and aligned.
    bare = [stream[2:-4] + bytes(-(len(stream) - 6) % 16) for stream in streams]
    stored = cupy.asarray(np.frombuffer(b"".join(bare), "u1"))
    count, each = len(streams), int(np.prod(page.chunks)) * page.bitspersample // 8
    out = cupy.empty((count, each), "u1")
    sources, sizes, rooms, made, targets, statuses = (
        cupy.asarray(np.array(values, "u8"))
        for values in (
            stored.data.ptr + np.cumsum([0, *map(len, bare[:-1])]),
            [len(stream) - 6 for stream in streams],
            [each] * count,
            [0] * count,
            out.data.ptr + each * np.arange(count),
            [0] * count,
        )
    )
    needed, total = c_size_t(), c_size_t(out.size)
    shape = c_size_t(count), c_size_t(each), InflateOptions()
    call("nvcompBatchedDeflateDecompressGetTempSizeAsync", *shape, byref(needed), total)
    scratch = cupy.empty(needed.value + 1, "u1")
    arguments = (
        *(c_void_p(array.data.ptr) for array in (sources, sizes, rooms, made)),
        *(c_size_t(count), c_void_p(scratch.data.ptr), needed, c_void_p(targets.data.ptr)),
        *(InflateOptions(), c_void_p(statuses.data.ptr), None),
    )
    seconds = median_seconds(lambda: call("nvcompBatchedDeflateDecompressAsync", *arguments))
    if statuses.get().any() or not out[-1].get().tobytes().startswith(zlib.decompress(streams[-1])):
        sys.exit(f"{path}: nvCOMP gave other bytes than zlib")
    return seconds


def time_nvtiff(path: Path, page: tifffile.TiffPage) -> float:
    call = load("nvidia/nvtiff/lib/libnvtiff.so.0")
    out = cupy.empty(page.shape, page.dtype)
    plane, pitch = c_void_p(out.data.ptr), c_size_t(out.strides[0])
    image = TiffImage(ctypes.pointer(plane), ctypes.pointer(pitch), 1)
    stream, decoder, settings = c_void_p(), c_void_p(), c_void_p()
    call("nvtiffStreamOpenFromFile", bytes(path), byref(stream))
    call("nvtiffDecoderCreateSimple", byref(decoder), None)
    call("nvtiffDecodeParamsCreate", byref(settings))
    seconds = median_seconds(
        lambda: call("nvtiffDecode", stream, decoder, settings, byref(image), None)
    )
    call("nvtiffDecodeParamsDestroy", settings)
    call("nvtiffDecoderDestroy", decoder, None)
    call("nvtiffStreamClose", stream)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    for path in parser.parse_args().files:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            if page.compression != tifffile.COMPRESSION.LZW:
                print(f"{path}: nvCOMP {1e-9 * page.nbytes / time_nvcomp(path, page):.1f} GB/s")
            print(f"{path}: nvTIFF {1e-9 * page.nbytes / time_nvtiff(path, page):.1f} GB/s")


if __name__ == "__main__":
    main()
