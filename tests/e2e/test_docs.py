"""The manual against the program's own tables."""

import re

import pytest

from helpers import ROOT, fails, succeeds

MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PAGES = {name: (ROOT / f"docs/{name}.md").read_text() for name in ("configuration", "stages")}


def documented(page):
    """{section: {key: default}}, from the tables of keys under each heading."""
    sections = {}
    for part in re.split(r"^#+ ", PAGES[page], flags=re.MULTILINE):
        if table := re.search(r"^\| Key \| Default .*\n.*\n((?:\|.*\n)+)", part, re.MULTILINE):
            rows = ([cell.strip(" `") for cell in row.split("|")] for row in table[1].splitlines())
            sections[part.split()[0].strip("[]")] = {row[1]: row[2] for row in rows}
    return sections


def test_every_key_is_listed_with_its_default():
    names = fails(64, "stages", "?").split("choose from ")[1].strip().split(", ")
    built_in = {
        name: dict(re.findall(r"^(\w+) = ?(.*)$", succeeds("stages", name).stdout, re.MULTILINE))
        for name in names
    }
    assert documented("configuration") | documented("stages") == built_in


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_and_source_paths_lead_somewhere(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]
    for path in re.findall(r"`((?:[a-z0-9]+/)+[a-z_-]+\.(?:c|h|cu|py|sh))`", text):
        assert page.name == "CHANGELOG.md" or (ROOT / path).exists(), path


def test_every_command_is_listed():
    listing = succeeds("--help").stdout.split("\n\n")[2]
    for line in listing.splitlines():
        assert f"`gpuenh {line.strip().split('  ')[0]}" in PAGES["configuration"]


@pytest.mark.parametrize("text", re.findall(r"```ini\n(.*?)```", PAGES["configuration"], re.DOTALL))
def test_example_is_valid(tmp_path, scene, text):
    (tmp_path / "job.ini").write_text(text)
    succeeds("check", tmp_path / "job.ini", scene, "-d", "cpu")
