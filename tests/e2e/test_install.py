"""make install, uninstall and deb, and what they ship."""

import os
import re
import shutil
import subprocess
import zlib

import pytest
from spooling import products, tree

import helpers

pytestmark = pytest.mark.unsanitized

EXAMPLES = sorted((helpers.ROOT / "config/examples").glob("*.ini"))
BUILT = ("build/bin", "build/thin", "build/lib")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"no {program}")


def make(checkout, *args):
    """Takes the programs under test as they are."""
    # An outer make exports its BUILD, DESTDIR and the like, which must not steer this one.
    env = {key: os.environ[key] for key in ("PATH", "LD_LIBRARY_PATH") if key in os.environ}
    built = (path for folder in BUILT for path in (checkout / folder).rglob("*") if path.is_file())
    keep = " ".join(["make", *(f"-o {path.relative_to(checkout)}" for path in built)])
    output_of(*keep.split(), "-s", f"MAKE={keep}", "SETUP=no", *args, cwd=checkout, env=env)


@pytest.fixture
def checkout(tmp_path):
    """What installing needs of a built checkout."""
    copy = tmp_path / "checkout"
    for folder in (
        "mk",
        "systemd",
        "docs",
        "config/examples",
        "kernels/examples",
        "packaging",
        "include",
    ):
        shutil.copytree(helpers.ROOT / folder, copy / folder)
    for file in ("Makefile", "LICENSE"):
        shutil.copy(helpers.ROOT / file, copy)
    for folder in BUILT:
        built = helpers.BIN.parent / folder.removeprefix("build/")
        shutil.copytree(built, copy / folder, symlinks=True)
    return copy


@pytest.fixture
def prefix(checkout, tmp_path):
    """An installation whose checkout is gone."""
    make(checkout, "install", f"PREFIX={tmp_path}/prefix")
    shutil.rmtree(checkout)
    return tmp_path / "prefix"


def assert_runs_the_main_job(usr, etc, scene):
    spool, options = scene.parent / "spool", {"cwd": "/"}
    example = usr / "share/doc/gpuenhd/examples/matching.ini"
    output_of(usr / "bin/gpuenh", "submit", scene, "-c", example, "--spool", spool, **options)
    settings = ["-c", etc / "gpuenhd/gpuenhd.ini", "-d", helpers.DEVICES]
    output_of(usr / "bin/gpuenhd", *settings, "--spool", spool, "--once", **options)
    assert tree(spool / "output") == products("scene")
    assert helpers.read_tiff(spool / "output/scene.tif").dtype == "uint8"


def test_installed_copy_runs_without_the_checkout(prefix, scene):
    assert_runs_the_main_job(prefix, prefix / "etc", scene)
    check = ["check", prefix / "etc/gpuenhd/gpuenhd.ini", "-p", "box_blur"]
    assert "[box_blur]" in output_of(prefix / "bin/gpuenh", *check)
    page = (prefix / "share/man/man1/gpuenh.1").read_text()
    assert ".SS submit" in page and r"\-\-wait" in page
    page = (prefix / "share/man/man5/gpuenhd.ini.5").read_text()
    assert "search_radius = 8" in page and "keep_done = forever" in page


def test_the_manuals_c_example_builds_by_pkg_config(prefix, tmp_path):
    page = (prefix / "share/doc/gpuenhd/docs/library.md").read_text()
    example, command = (re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("c", "sh"))
    (tmp_path / "example.c").write_text(example)
    env = os.environ | {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    output_of("sh", "-c", command, cwd=tmp_path, env=env)
    assert '"window": "31"' in output_of(tmp_path / "a.out")
    version = output_of("pkg-config", "--modversion", "gpuenh", env=env)
    assert output_of(prefix / "bin/gpuenhd", "--version") == f"gpuenhd {version}"


def test_installation_is_small(prefix, tmp_path):
    """Only a build for every GPU comes near the limit, so its causes are checked too."""
    assert sum(path.lstat().st_size for path in prefix.rglob("*")) < 30e6
    program, device_code = prefix / "lib/gpuenhd/libgpuenh-programs.so", tmp_path / "device_code"
    assert ".symtab" not in output_of("readelf", "--sections", program)
    output_of("objcopy", "-O", "binary", "--only-section=.nv_fatbin", program, device_code)
    code = device_code.read_bytes()  # empty without CUDA
    assert len(zlib.compress(code, 1)) >= 0.6 * len(code), "device code is not compressed"


def test_package_runs_without_the_checkout(checkout, scene, tmp_path):
    needs("dpkg-shlibdeps")
    make(checkout, "deb")
    (package,) = checkout.glob("build/gpuenhd_*.deb")
    assert output_of("dpkg-deb", "-f", package, "Package") == "gpuenhd\n"
    depends = output_of("dpkg-deb", "-f", package, "Depends")
    assert "libtiff" in depends and "libgdal" in depends
    assert "/etc/gpuenhd/gpuenhd.ini" in output_of("dpkg-deb", "-I", package, "conffiles")
    output_of("dpkg-deb", "-x", package, tmp_path / "root")
    shutil.rmtree(checkout)
    assert_runs_the_main_job(tmp_path / "root/usr", tmp_path / "root/etc", scene)


def test_uninstall_leaves_only_edited_settings(checkout, tmp_path):
    root = tmp_path / "a root"
    make(checkout, "install", f"DESTDIR={root}")
    unit = (root / "usr/local/lib/systemd/system/gpuenhd.service").read_text()
    assert "ExecStart=/usr/local/bin/gpuenhd -c /etc/gpuenhd/gpuenhd.ini" in unit
    (root / "etc/gpuenhd/gpuenhd.ini").write_text("; mine")
    make(checkout, "install", f"DESTDIR={root}")
    make(checkout, "uninstall", f"DESTDIR={root}")
    assert tree(root) == ["etc/gpuenhd/gpuenhd.ini"]
    assert (root / "etc/gpuenhd/gpuenhd.ini").read_text() == "; mine"


def test_unit_is_valid_and_hardened(prefix):
    needs("systemd-analyze")
    unit = prefix / "lib/systemd/system/gpuenhd.service"
    assert "gpuenhd" not in output_of("systemd-analyze", "verify", "--man=no", unit)
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=30", unit)
    assert not re.search(r"^(PrivateDevices|ProtectClock|ProcSubset)=", unit.read_text(), re.M)


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("gpuenh su", ["submit", "survey"]),
        ("gpuenh bench f", ["files"]),
        ("gpuenh submit --w", ["--wait"]),
        ("gpuenh run a b -p nlm,wa", ["nlm,wallis"]),
        ("gpuenhd --on", ["--once"]),
        ("gpuenhd -p ret", ["retinex"]),
        ("gpuenh run sce", []),
    ],
)
def test_completion(line, offers):
    script = f"""source {helpers.ROOT}/packaging/gpuenh.bash
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _gpuenh "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[*]}}" """
    env = os.environ | {"PATH": f"{helpers.BIN}:{os.environ['PATH']}"}
    assert output_of("bash", "-c", script, env=env).split() == offers


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs(example, tmp_path):
    scene = helpers.write_tiff(tmp_path / "rgb.tif", helpers.picture(96, 64, bands=3))
    helpers.succeeds("check", example, scene)
    helpers.succeeds("run", scene, tmp_path / "out.tif", "-c", example, "-d", helpers.DEVICES)


def test_daemon_s_file_shows_the_true_defaults():
    shipped = helpers.ROOT / "systemd/gpuenhd.ini"
    lines = re.sub(r"(?m)^;(?=\w)", "", shipped.read_text()).splitlines()
    sections = [line[1:-1] for line in lines if line.startswith("[")]
    defaults = "".join(helpers.succeeds("stages", name).stdout for name in sections).splitlines()
    settings = [line.split(";")[0].strip() for line in lines if re.match(r"\w+ =", line)]
    assert len(settings) > 5 and set(settings) <= set(defaults)
