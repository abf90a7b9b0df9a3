"""The calls of gpuenh.h. ctypes releases the GIL for each."""

import ctypes
import logging
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from typing import Any

from ._errors import Error

HOST = -1
RUNNING = -1

Triple = c_int64 * 3
LogFunction = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)

lib = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libgpuenh.so.1"))


def declare(name: str, result: Any, *arguments: Any) -> None:
    function = getattr(lib, name)
    function.restype, function.argtypes = result, arguments


declare("gpuenh_version", c_char_p)
declare("gpuenh_last_error", c_char_p)
declare("gpuenh_set_log", None, LogFunction, c_void_p)
declare("gpuenh_reference", c_char_p)
declare("gpuenh_engine_open", c_int, POINTER(c_void_p), c_char_p)
declare("gpuenh_engine_info", c_char_p, c_void_p)
declare("gpuenh_engine_close", None, c_void_p)
declare("gpuenh_job_new", c_int, POINTER(c_void_p), c_void_p)
declare("gpuenh_job_free", None, c_void_p)
declare("gpuenh_job_configure", c_int, c_void_p, c_char_p, c_char_p, c_int64)
declare("gpuenh_job_set", c_int, c_void_p, c_char_p, c_char_p)
declare("gpuenh_job_add_kernel", c_int, c_void_p, c_char_p)
declare("gpuenh_job_input_file", c_int, c_void_p, c_char_p)
declare("gpuenh_job_output_file", c_int, c_void_p, c_char_p, c_int)
declare("gpuenh_job_input_array", c_int, c_void_p, c_void_p, c_char_p, Triple, Triple, c_int)
declare(
    "gpuenh_job_input_band", c_int, c_void_p, c_int, c_char_p, POINTER(c_double), c_double, c_double
)
declare("gpuenh_job_output_shape", c_int, c_void_p, POINTER(c_char_p), Triple)
declare("gpuenh_job_output_array", c_int, c_void_p, c_void_p, Triple, c_int)
declare("gpuenh_job_input_mask", c_int, c_void_p, c_void_p, Triple)
declare("gpuenh_job_output_mask", c_int, c_void_p, c_void_p, Triple)
declare("gpuenh_job_start", c_int, c_void_p, c_void_p)
declare("gpuenh_job_wait", c_int, c_void_p, c_double)
declare("gpuenh_job_progress", c_double, c_void_p)
declare("gpuenh_job_report", c_char_p, c_void_p)
declare("gpuenh_job_warning", c_char_p, c_void_p, c_int)


def text(raw: bytes) -> str:
    """For people: a file's name in it may hold any bytes."""
    return raw.decode(errors="backslashreplace")


def check(code: int) -> int:
    if code > 0:
        message = text(lib.gpuenh_last_error())
        # The library does not know what the argument is called.
        raise Error(message.replace("allow replacing it", "pass overwrite=True"), code)
    return code


_logger = logging.getLogger("gpuenh")
_SYSLOG_LEVELS = {3: logging.ERROR, 4: logging.WARNING}


def _log(_context: int | None, level: int, line: bytes) -> None:
    _logger.log(_SYSLOG_LEVELS.get(level, logging.INFO), "%s", text(line))


_log_function = LogFunction(_log)
lib.gpuenh_set_log(_log_function, None)


def end_log() -> None:
    """The library's threads must not call into an interpreter that is shutting down."""
    lib.gpuenh_set_log(LogFunction(), None)
