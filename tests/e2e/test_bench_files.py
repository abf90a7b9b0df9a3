"""gpuenh bench files, on scenes too small to say anything of speed."""

import re

from helpers import DEVICES, fails, succeeds

SIZES = ["--size", 300, "--scenes", 2, "--small", 2, "--large", 600]


def test_every_row_is_measured_and_nothing_is_left(tmp_path):
    first, second, script = tmp_path / "first", tmp_path / "second", tmp_path / "peer.py"
    first.mkdir()
    second.mkdir()
    script.write_text("print('1000 s')")
    rows = "encoder,wallis,script,small,baseline,large"
    options = ["--rows", rows, "--script", script, "-d", DEVICES, *SIZES]
    text = succeeds("bench", "files", first, second, *options).stdout
    measured = re.findall(r"^(\S.{45}) +-?[\d.]+ \S", text, re.MULTILINE)
    measured = [row.strip() for row in measured]
    assert measured.count("Queue, wallis") == 2
    assert len([row for row in measured if "GPU" not in row]) == 10
    assert re.search(r"CuPy script +\d{3,} x faster", text)
    assert re.search(r"seconds in the log: read \S+, wallis \S+, write \S+, total", text)
    assert not [*first.iterdir(), *second.iterdir()]


def test_a_missing_peer_costs_only_its_row(tmp_path):
    options = ["--rows", "script", "--script", tmp_path / "absent.py", *SIZES]
    assert "skipped" in succeeds("bench", "files", tmp_path, *options).stdout


def test_mistakes_are_named(tmp_path):
    assert "walis" in fails(64, "bench", "files", tmp_path, "--rows", "small,walis")
    assert "absent" in fails(73, "bench", "files", tmp_path / "absent")
    options = ["--rows", "wallis", "-s", "wallis.window=20", *SIZES]
    assert "window" in fails(74, "bench", "files", tmp_path, *options)
    assert not list(tmp_path.iterdir())
