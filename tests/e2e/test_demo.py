"""The script behind `make demo`."""

import re
import subprocess

from helpers import BIN, ROOT, read_tiff


def demo(folder, scene):
    command = [ROOT / "tools/demo.sh", BIN, folder, scene]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_demo_names_files_that_exist(tmp_path, scene):
    scene = scene.rename(tmp_path / "my bay, 2.tif")
    for _ in range(2):
        done = demo(tmp_path / "demo", scene)
        assert done.returncode == 0, done.stderr
    paths = re.findall(r"^[A-Z][\w -]+?  +(/.*)$", done.stdout, re.MULTILINE)
    assert len(paths) == 4 and all((tmp_path / path).is_file() for path in paths)
    assert read_tiff(paths[0]).shape == read_tiff(scene).shape
    assert len(re.findall(r"^total .* [\d.]+x$", done.stdout, re.MULTILINE)) == 1


def test_demo_ends_if_the_daemon_cannot_start(tmp_path, scene):
    (tmp_path / "spool").mkdir()
    (tmp_path / "spool/work").write_text("in the way")
    done = demo(tmp_path, scene)
    assert done.returncode != 0 and "work" in done.stderr
