"""Both ways of installing the Python package. `make test-python` runs this beside the first."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import tifffile

import gpuenh

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(gpuenh.__file__).parent
COMMAND = Path(sys.executable).with_name("gpuenh")
LIBRARIES = sorted((PACKAGE / "lib").iterdir())
PIXELS = np.random.default_rng(1).integers(100, 4000, (64, 96), dtype="uint16")


def run(*command, code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def scene(tmp_path):
    tifffile.imwrite(tmp_path / "scene.tif", PIXELS, compression="zlib")
    return tmp_path / "scene.tif"


@pytest.fixture
def repository(tmp_path):
    """The checkout as it is now, committed."""
    clone = tmp_path / "repository"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "build", "demo", "tests"))
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *step)
    return clone


def test_package_is_typed_and_portable():
    assert "site-packages" in PACKAGE.parts and (PACKAGE / "py.typed").exists()
    assert "Tag: py3-none-manylinux_2_" in metadata.distribution("gpuenh").read_text("WHEEL")
    assert f"gpuenh {metadata.version('gpuenh')} " in run(COMMAND, "--version")


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_only_the_c_runtime_and_zlib_come_from_the_system(library):
    loaded = dict(re.findall(r"(\S+) => (\S+)", run("ldd", library)))
    outside = {name for name, path in loaded.items() if PACKAGE not in Path(path).parents}
    runtime = {"libc", "libm", "libz", "libgcc_s", "libstdc++"}
    assert {name.split(".")[0] for name in outside} <= runtime


def test_each_carried_library_has_its_licence():
    licences = {path.name.lower(): path.read_text() for path in (PACKAGE / "licenses").iterdir()}
    stems = {re.match(r"lib(gpuenh-)?([a-z]+)", path.name.lower())[2] for path in LIBRARIES}
    assert {"tiff", "png", "inih", "archive", "microhttpd"} <= stems
    for stem in stems - {"gpuenh", "command", "jbig"}:
        # A package's name may end otherwise, as libicu72 does for libicudata.
        assert any(name.startswith(f"lib{stem[:3]}") and text for name, text in licences.items())
    assert "apache-2.0" in licences  # which LERC's notice only cites


def test_jbig_is_not_carried_and_is_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "fax.tif", np.zeros((8, 64), bool), rowsperstrip=8)
    with tifffile.TiffFile(tmp_path / "fax.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34661)
    message = run(COMMAND, "run", tmp_path / "fax.tif", tmp_path / "out.tif", code=65)
    assert "cannot read JBIG" in message


def test_command_and_module_agree(scene, tmp_path):
    run(COMMAND, "run", scene, tmp_path / "out.tif", "-p", "wallis", "-d", "cpu", cwd="/")
    with gpuenh.Engine(devices="cpu") as engine:
        want = engine.enhance(PIXELS, "wallis")
    assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), want)


def test_system_s_gdal_keeps_its_own_libraries(scene, tmp_path):
    run("gdal_translate", "-of", "ENVI", scene, tmp_path / "scene.img")
    env = os.environ | {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": tmp_path / "bindings"}
    run(COMMAND, "info", tmp_path / "scene.img", env=env)
    log = "".join(path.read_text() for path in tmp_path.glob("bindings.*"))
    served = set(re.findall(r"binding file \S*/libgdal\S* \[0\] to (\S+)", log))
    assert any("libtiff" in path for path in served)
    assert not any(str(PACKAGE) in path for path in served)


def test_install_from_a_git_url_without_nvcc(repository, scene, tmp_path):
    """Into a bare environment, which also gets the newest NumPy."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    env = {key: value for key, value in os.environ.items() if key not in ("BUILD", "CUDA")}
    env |= {"NVCC": "", "MAKEFLAGS": f"-j{os.cpu_count()}"}
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    run(*pip, f"git+{repository.as_uri()}", cwd="/", env=env)
    shutil.rmtree(repository)

    assert "without CUDA" in run(python.with_name("gpuenh"), "--version")
    script = """import gpuenh, json, numpy, sys
out = gpuenh.enhance(numpy.array(json.load(sys.stdin), "uint16"), "wallis")
json.dump(out.tolist(), sys.stdout)"""
    got = json.loads(run(python, "-c", script, input=json.dumps(PIXELS.tolist()), cwd="/"))
    with gpuenh.Engine(devices="cpu") as engine:
        assert np.array_equal(got, engine.enhance(PIXELS, "wallis"))


def test_source_build_names_what_is_missing(repository, tmp_path):
    known = tmp_path / "pkgconfig"
    known.mkdir()
    for folder in run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for file in Path(folder).glob("*.pc"):
            if file.name != "inih.pc":
                shutil.copy(file, known)
    env = os.environ | {"PKG_CONFIG_LIBDIR": known}
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path]
    assert "apt-get install libinih-dev\n" in run(*pip, repository, code=1, env=env)


def test_a_cuda_build_names_a_missing_cpp_compiler():
    make = ["make", "-C", ROOT, "have-libraries", "CUDA_ARCHS=90", "CXX=g++-0"]
    assert "apt-get install g++-0\n" in run(*make, "CUDA=yes", code=2)
    run(*make, "CUDA=no")
