"""A GLSL kernel in a host's process."""

import os

import pytest

import helpers

CODE = """
import os, re, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
import gpuenh, numpy as np

def caught():
    mask = int(re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
    return mask & 0x7fffffff  # the rest are the C library's

def blend(engine):
    pixels = np.float32([np.full((9, 9), 2), np.full((9, 9), 6)])
    return engine.enhance(pixels, "blend_glsl", kernels=SHADER)

with gpuenh.Engine(devices="cpu") as engine:
    before = caught()
    try:
        assert (blend(engine) == 4).all() and caught() == before
    except gpuenh.Error as error:
        sys.exit(print(error))
if os.fork() == 0:
    try:
        blend(gpuenh.Engine(devices="cpu"))
    except gpuenh.Error as error:
        os._exit("OpenGL" not in str(error))
    os._exit(1)
assert os.wait()[1] == 0
"""


def test_it_takes_no_signal_and_is_refused_after_a_fork(script):
    shader = str(helpers.ROOT / "kernels/examples/blend_glsl.glsl")
    error = script(f"SHADER = {shader!r}\n{CODE}")
    if "GLSL needs" in error and not os.environ.get("GPUENH_REQUIRE_GLSL"):
        pytest.skip(error)
    assert error == ""
