"""The lifetime of the library's engines and jobs: across threads, forks and the exit."""

import atexit
import os
import threading
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from . import _library
from ._errors import USAGE, Error

_unclosed: set["Handle"] = set()
_exiting_thread: int | None = None


class Handle:
    """A pointer of the library's. Any thread may close it while another uses it."""

    def __init__(self, free: Callable[[c_void_p], None]) -> None:
        self.pointer = c_void_p()
        self._free = free
        self._lock = threading.RLock()
        self._closed = ""  # why
        _unclosed.add(self)

    @property
    def closed(self) -> bool:
        return bool(self._closed)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Gives function(pointer, *arguments)."""
        with self._lock:
            if _exiting_thread is not None and _exiting_thread != threading.get_ident():
                raise SystemExit  # ends a daemon thread without a word
            if self._closed:
                raise Error(self._closed, USAGE)
            return function(self.pointer, *arguments)

    def call(self, function: Callable[..., int], *arguments: Any) -> int:
        """The same for a function that can fail."""
        return _library.check(self.ask(function, *arguments))

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            try:
                self._closed = "this engine is closed; make another"
                self._free(self.pointer)
            finally:  # a second Ctrl-C is raised as that returns
                _unclosed.discard(self)


def _disown_all() -> None:
    """A child has none of the threads, and its copies of the locks may be held."""
    for handle in _unclosed:
        handle._lock = threading.RLock()
        handle._closed = "this engine was made before a fork; make another in the new process"
    _unclosed.clear()


def _close_all() -> None:
    """Daemon threads' jobs must end while their arrays still exist."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    for handle in _unclosed.copy():
        handle.close()
    _library.end_log()


os.register_at_fork(after_in_child=_disown_all)
atexit.register(_close_all)
