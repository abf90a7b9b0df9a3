"""A job in a Dask task: its worker's share of the machine, and the files that travel with it."""

import ctypes
import dataclasses
import fcntl
import hashlib
import itertools
import logging
import math
import os
import re
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ._engine import Engine, lent_or_shared, shared
from ._errors import DEVICE, NO_INPUT, Error, Warning
from ._job import Job, open_job
from ._settings import Settings, engine_ini

_LARGEST_KERNEL = 256 << 10
_TRY_AGAIN = 75


def _current_worker() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_worker()
    except ValueError:
        return None


def _gpu_memories() -> list[int]:
    """Of each visible GPU. The driver tells without a context, which would take memory on each."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, total, found = ctypes.c_int(), ctypes.c_size_t(), []
    if cuda.cuInit(0) == 0:
        cuda.cuDeviceGetCount(ctypes.byref(count))
    for ordinal in range(count.value):
        device = ctypes.c_int()
        cuda.cuDeviceGet(ctypes.byref(device), ordinal)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(total), device)
        found.append(total.value)
    return found


def _take_turn(folder: str) -> int:
    """The lowest number that no live worker of this host has, among those that list the GPUs in the
    same order. dask-cuda gives each worker another order, so there it is always 0."""
    group = f"{os.getuid()} {socket.gethostname()} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
    stem = os.path.join(folder, "gpuenh-" + hashlib.sha256(os.fsencode(group)).hexdigest()[:16])
    for turn in itertools.count():
        lock = os.open(f"{stem}-{turn}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until the process ends
            break
        except BlockingIOError:
            os.close(lock)
    return turn


def _share_out(
    *, cores: int, threads: int, memory: int, peers: int, gpus: list[int], turn: int
) -> dict[str, object]:
    """A worker's keys. `threads` and `memory` are Dask's for it; `peers` are its host's workers."""
    keys: dict[str, object] = {
        "threads": min(max(threads, cores // peers), cores),
        "memory": f"{max(memory // 3 >> 20, 64)}M",  # the rest is for Dask's own data
    }
    if gpus:
        keys["devices"] = gpu = turn % len(gpus)
        if (sharers := math.ceil(peers / len(gpus))) > 1:
            keys["device_memory"] = f"{gpus[gpu] * 4 // 5 // sharers >> 20}M"
    return keys


def _measure_share(worker: Any) -> dict[str, object]:
    from dask.system import CPU_COUNT
    from distributed import get_client
    from distributed.comm import get_address_host
    from distributed.system import MEMORY_LIMIT

    hosts = [get_address_host(address) for address in get_client().nthreads()]
    peers = max(hosts.count(get_address_host(worker.address)), 1)
    gpus = _gpu_memories()
    return _share_out(
        cores=CPU_COUNT,
        threads=worker.state.nthreads,
        memory=worker.memory_manager.memory_limit or MEMORY_LIMIT // peers,
        peers=peers,
        gpus=gpus,
        turn=_take_turn(os.path.dirname(worker.local_directory)) if len(gpus) > 1 else 0,
    )


_share: dict[str, object] = {}
_engines: dict[bytes, Engine] = {}
_opening = threading.Lock()


def _open_on(worker: Any, ini: bytes) -> Engine:
    """The user's keys outrank the share, but `auto` and `cuda` still mean the worker's own."""
    if not _share:
        _share.update(_measure_share(worker))
    given = dict(re.findall(r'^(\w+) = "(.*)"$', os.fsdecode(ini), re.MULTILINE))
    given = {key: value.replace('""', '"') for key, value in given.items() if value != "auto"}
    keys = {**_share, **given}
    if given.get("devices") == "cuda":
        keys["devices"] = _share.get("devices", "cuda")
    try:
        return shared(engine_ini(keys))
    except Error as error:
        if error.code != DEVICE or "devices" in given or "devices" not in keys:
            raise
    return shared(engine_ini({**keys, "devices": "auto"}))  # as in a build without CUDA


def task_engine(ini: bytes) -> Engine:
    worker = _current_worker()
    if not worker:
        return lent_or_shared(ini)
    with _opening:
        if ini not in _engines:
            _engines[ini] = _open_on(worker, ini)
        return _engines[ini]


def _restart_if_broken(engine: Engine) -> None:
    """Only a new process gets a failed GPU back. Until then, its worker would fail scene after
    scene, and faster than the others finish any. Dask repeats the tasks that it had."""
    worker = _current_worker()
    if not worker or not worker.nanny:
        return
    try:
        engine.enhance([[1.0]], "stretch", nodata="none")
    except Error as error:
        if error.code in (DEVICE, _TRY_AGAIN):
            logging.getLogger("gpuenh").error("restarting this worker: %s", error)
            os._exit(error.code)


def _read_kernel(path: bytes) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_LARGEST_KERNEL + 1)  # the library refuses more
    except OSError as error:
        message = f"{os.fsdecode(path)}: cannot open this kernel: {error.strerror}"
        raise Error(message, NO_INPUT) from error


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A job's settings with all the files that they name, for a process that may not see those."""

    settings: Settings
    engine: bytes
    kernels: tuple[bytes, ...]

    @classmethod
    def pack(cls, settings: Settings, engine: bytes) -> "Parcel":
        return cls(settings, engine, tuple(map(_read_kernel, settings.kernels)))

    @contextmanager
    def job(self) -> Iterator[Job]:
        with ExitStack() as stack:
            paths = []
            for path, text in zip(self.settings.kernels, self.kernels, strict=True):
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=b"gpuenh-"))
                paths.append(os.path.join(folder, os.path.basename(path)))
                with open(paths[-1], "wb") as file:
                    file.write(text)
            settings = dataclasses.replace(self.settings, kernels=tuple(paths))
            engine = task_engine(self.engine)
            try:
                yield stack.enter_context(open_job(engine._handle, settings))
            except Error as error:
                if error.code in (DEVICE, _TRY_AGAIN):
                    _restart_if_broken(engine)
                raise


def relay_warnings(job: Job) -> None:
    """From a worker, they go to the client."""
    warn = sys.modules["distributed"].warn if _current_worker() else warnings.warn
    for line in job.warnings():
        warn(line, Warning)
