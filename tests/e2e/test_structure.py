"""The structure check, on small trees with one fault each. `make lint` runs it on the source."""

import runpy

import pytest

from helpers import ROOT

faults = runpy.run_path(str(ROOT / "tools/check_structure.py"))["faults"]

SOUND = {
    "base/a.c": "struct point {\n};\nint ge_a(void)\n{\n    /* ge_b() */\n}\n",
    "io/b.c": '#include "base/a.h"\nint ge_b(struct point *p)\n{\n    return ge_a();\n}\n',
}


def test_a_sound_tree_has_no_fault():
    assert faults(SOUND) == []


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("base/c.c", '#include "io/b.h"', "may not include io/b.h"),
        ("kernels/c.c", '#include "io/b.h"', "may not include io/b.h"),
        ("scheduler/plan/c.c", '#include "scheduler/run/tile.h"', "may not include scheduler/run"),
        ("job/c.c", '#include "../spool/scan.h"', "may not include ../spool"),
        ("job/c.cu", "enum point { A };", "type point is defined in base/a.c and job/c.cu"),
        ("job/c.c", "typedef struct other point;", "type point is defined in"),
        ("job/c.c", "typedef int point(void);", "type point is defined in"),
        ("job/c.cu", "using point = float2;", "type point is defined in"),
        ("base/a.c", "int ge_a(void)\n{\n    return ge_b(0);\n}\n", "circle: "),
    ],
)
def test_each_kind_of_fault_is_found(file, text, fault):
    (found,) = faults(SOUND | {file: text})
    assert fault in found
