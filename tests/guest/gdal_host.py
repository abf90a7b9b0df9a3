"""A host that uses GDAL itself: gdal_host.py LIBRARY before|after OUT GOOD DAMAGED.

It imports GDAL before or after the library has first used it, and prints nothing.
"""

import ctypes
import os
import sys

path, order, out, good, damaged = sys.argv[1:]
library = ctypes.CDLL(path)
engine = ctypes.c_void_p()
assert not library.gpuenh_engine_open(ctypes.byref(engine), b"[engine]\ndevices = cpu")


def run(scene):
    job = ctypes.c_void_p()
    code = (
        library.gpuenh_job_new(ctypes.byref(job), engine)
        or library.gpuenh_job_input_file(job, os.fsencode(scene))
        or library.gpuenh_job_output_file(job, os.fsencode(out), 1)
        or library.gpuenh_job_start(job, None)
        or library.gpuenh_job_wait(job, ctypes.c_double(-1))
    )
    library.gpuenh_job_free(job)
    return code


if order == "after":
    assert run(good) == 0

from osgeo import gdal  # noqa: E402

assert gdal.GetCacheMax() == 77 << 20  # as the environment says
heard = []
gdal.SetErrorHandler(lambda level, code, text: heard.append(text))
gdal.GetDriverByName("PNM").Deregister()
gdal.SetThreadLocalConfigOption("GDAL_NUM_THREADS", "3")
gdal.Error(gdal.CE_Failure, 1, "before")

assert run(good) == 0
assert run(damaged) == 65

assert gdal.GetLastErrorMsg() == "before"
gdal.Error(gdal.CE_Failure, 1, "after")
assert heard == ["before", "after"], heard
assert gdal.GetCacheMax() == 77 << 20
assert gdal.GetDriverByName("PNM") is None
assert gdal.GetConfigOption("GDAL_NUM_THREADS") == "3"
for name in ["CPL_DEBUG", "GDAL_ERROR_ON_LIBJPEG_WARNING", "GDAL_HTTP_MAX_RETRY"]:
    assert gdal.GetConfigOption(name) is None, name
gdal.SetErrorHandler(None)
