#!/usr/bin/env python3
"""Checks that includes point down, no files call each other, and no type has two meanings."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# What each folder may include, besides itself and what those may. The longest match counts.
MAY_INCLUDE = {
    "base": [],
    "config": ["base"],
    "io": ["config"],
    "kernels": ["config"],
    "scheduler/store": ["io", "kernels"],
    "scheduler/fill": ["scheduler/store"],
    "scheduler/plan": ["scheduler/fill"],
    "scheduler": ["scheduler/plan"],
    "job": ["scheduler"],
    "include": [],
    "library": ["job", "include"],
    "spool": ["job"],
    "web": ["job"],
    "daemon": ["spool", "web"],
    "tools": ["spool", "web"],
    "bench": ["tools"],
    "tests": ["daemon", "bench", "library"],
}

COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
TYPE = re.compile(r"\b(?:struct|union|enum|class)\s+(?:__align__\(\d+\)\s+)?(\w+)\s*(?::[^;{]*)?\{")
ALIAS = re.compile(r"^(?:typedef\b[^;({]*?|using )(\w+)(?:[;(]| =| __attribute__)", re.M)
OPAQUE = re.compile(r"typedef struct (\w+) \1;")
DEFINITION = re.compile(
    r"^(?!static|typedef)\w[^;{}()=]*?\b(ge_\w+)(?:\([^;{}]*\)\s*\{|\S* =)", re.M
)

Tree = dict[str, str]


def read_tree(root: Path) -> Tree:
    return {
        str(path.relative_to(root)): path.read_text()
        for folder in MAY_INCLUDE
        for path in sorted((root / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".cu", ".cuh", ".cpp")
    }


def layer_of(file: str) -> str | None:
    return max((name for name in MAY_INCLUDE if file.startswith(name + "/")), key=len, default=None)


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, MAY_INCLUDE[layer]))


def upward_includes(tree: Tree) -> Iterator[str]:
    for file, text in tree.items():
        for header in re.findall(r'^\s*#\s*include "(.*)"', text, re.M):
            layer, other = layer_of(file), layer_of(header)
            if layer and other not in reach(layer):
                yield f"{file}: {layer}/ may not include {header}"


def repeated_types(code: Tree) -> Iterator[str]:
    places = defaultdict(set)
    for file, text in code.items():
        for name in TYPE.findall(text) + ALIAS.findall(OPAQUE.sub("", text)):
            places[name].add(file)
    for name, files in places.items():
        if len(files) > 1:
            yield f"type {name} is defined in {' and '.join(sorted(files))}"


def circles(code: Tree) -> Iterator[str]:
    units = {file: text for file, text in code.items() if file.endswith((".c", ".cu"))}
    home = {name: file for file, text in units.items() for name in DEFINITION.findall(text)}
    uses = {}
    for file, text in units.items():
        used = {home[name] for name in re.findall(r"(?<!struct )\bge_\w+", text) if name in home}
        uses[file] = sorted(used - {file})
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            uses[circle[0]].remove(circle[1])
            yield "circle: " + " > ".join(circle)


def faults(tree: Tree) -> list[str]:
    code = {file: COMMENT_OR_STRING.sub(" ", text) for file, text in tree.items()}
    return [*upward_includes(tree), *repeated_types(code), *circles(code)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(read_tree(Path(__file__).resolve().parents[1]))) or 0)
