"""help() against the command's tables, and the examples of the manual."""

import pydoc
import re

import pytest

import gpuenh
import helpers
from calls import NDVI


def test_help_has_every_stage_key_and_preset():
    text = pydoc.plain(pydoc.render_doc(gpuenh))
    stages = helpers.succeeds("stages").stdout.splitlines()
    for line in stages + helpers.succeeds("presets").stdout.splitlines():
        name, summary = line.split(maxsplit=1)
        assert re.search(f"{name} +{re.escape(summary)}", text)
    for name in [line.split()[0] for line in stages] + ["job", "input", "output", "engine"]:
        part = text.partition("Keys\n" if name == "engine" else f" {name}={{...}}\n")[2]
        keys = helpers.succeeds("stages", name).stdout
        for meaning, allowed, key in re.findall(r"; (.*)\n; allowed: (.*)\n(\w+)", keys):
            assert f"{key} : {allowed}" in part and meaning in part


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    helpers.succeeds("generate", "scene.tif", "--size", "256", "--bands", "3")
    (tmp_path / NDVI.name).write_bytes(NDVI.read_bytes())
    names, missing = {}, set()
    for example in re.findall(r"```python\n(.*?)```", (helpers.ROOT / page).read_text(), re.DOTALL):
        try:
            if "cupy" not in example or helpers.has_gpu():
                exec(example, names)
        except ModuleNotFoundError as error:
            missing.add(error.name)
    if missing:
        pytest.skip(f"ran only the examples that need none of {sorted(missing)}")
    assert "gpuenh" in names
