"""The library's tables of stages, keys and presets, and the help that is made of them."""

import json
import textwrap
from typing import Any

from ._library import lib

_TABLES = json.loads(lib.gpuenh_reference())
_STAGES = {stage["name"]: stage for stage in _TABLES["stages"]}
_SECTIONS = {section["name"]: section for section in _TABLES["sections"]}

# {section: {key: its row of the table}}, for all that a job can set.
JOB_KEYS: dict[str, dict[str, Any]] = {
    section["name"]: {key["name"]: key for key in section["params"]}
    for section in (*_STAGES.values(), *map(_SECTIONS.__getitem__, ("job", "input", "output")))
}
ENGINE_KEYS: dict[str, Any] = {key["name"]: key for key in _SECTIONS["engine"]["params"]}


def _heading(title: str) -> str:
    return f"\n{title}\n{'-' * len(title)}\n"


def _listing(title: str, entries: list[dict[str, Any]]) -> str:
    return _heading(title) + "".join(f"{it['name']:<14} {it['summary']}\n" for it in entries)


def _keys(title: str, keys: dict[str, Any], summary: str = "") -> str:
    rows = (
        f"{name} : {key['allowed']}; default {key['default'] or 'empty'}\n    {key['help']}\n"
        for name, key in keys.items()
    )
    return _heading(title) + (summary and f"{summary}\n\n") + "".join(rows)


def overview() -> str:
    return _listing("Stages", _TABLES["stages"]) + _listing("Presets", _TABLES["presets"])


def job_keys() -> str:
    return _listing("Presets", _TABLES["presets"]) + "".join(
        _keys(f"{name}={{...}}", keys, _STAGES.get(name, {}).get("summary", ""))
        for name, keys in JOB_KEYS.items()
    )


def engine_keys() -> str:
    return _keys("Keys", ENGINE_KEYS)


def extend(docstring: str | None, addition: str) -> str:
    first, _, rest = (docstring or "").partition("\n")
    return f"{first}\n{textwrap.dedent(rest).rstrip()}\n{addition}"
